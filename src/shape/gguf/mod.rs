//! GGUF headers to shapes, read as llama.cpp reads them.
//!
//! `metadata` looks up a header's keys, and `architectures` adds what llama.cpp knows and the file does not say.
//! From those two, `layers` works out what each layer caches. The parameters come from the file's own list of
//! tensors, which `tensors` sorts by layer and role. In a looped model, `loops` says which block each layer runs.

mod architectures;
mod draft_head;
mod head;
mod layers;
mod loops;
mod metadata;
mod projector;
mod tensors;
#[cfg(test)]
pub(crate) mod tests;

use architectures::{Architectures, DecoderRules};
pub use draft_head::{DraftHead, DraftMethod};
use itertools::Itertools;
use layers::LayerReader;
use metadata::Metadata;
pub use projector::MediaEncoder;
pub(crate) use projector::{is_projector, media_encoders};
pub(crate) use tensors::{Place, TensorTable};

use super::{ArchitectureNames, Reason, Reasons, Role, Shape, ShapeRecord};
use crate::formats::gguf::GgufHeader;

/// Reads the shards of one file set, first shard first.
pub fn read(shards: &[&GgufHeader]) -> ShapeRecord {
    let metadata = Metadata::new(shards);
    let known = Architectures::builtin();
    let family = known.family(&metadata).map(str::to_owned);
    let rules = known.decoder(metadata.architecture.unwrap_or_default());
    let mut reasons = Reasons::default();
    let table = TensorTable::new(shards);
    match decoder(&metadata, rules, &table, &mut reasons) {
        Ok(shape) => {
            let native_context = metadata.number("context_length").filter(|tokens| *tokens > 0);
            let names = ArchitectureNames { gguf: metadata.architecture.map(str::to_owned), ..Default::default() };
            let traits = rules.traits.clone();
            let (kind, pooling) = head::kind_and_pooling(&metadata, &table, rules.is_encoder());
            ShapeRecord { family, names, traits, kind, pooling, native_context, reasons, shape: Some(shape) }.checked()
        }
        Err(reason) => ShapeRecord { family, ..ShapeRecord::unknown(reason) },
    }
}

fn decoder(
    metadata: &Metadata,
    rules: &DecoderRules,
    table: &TensorTable,
    reasons: &mut Reasons,
) -> Result<Shape, Reason> {
    if let Some(reason) = why_no_decoder(metadata, rules, table) {
        return Err(reason);
    }
    let width = metadata.dim("embedding_length").ok_or(Reason::NoWidth)?;
    if rules.partial {
        reasons.add(Reason::UnknownFamily);
    }
    let (tensors, blocks) = table.by_role();
    let reader = LayerReader { metadata, rules, width, count: table.layers };
    let mut layers = Vec::new();
    for (index, block) in table.blocks_by_layer.iter().zip(blocks) {
        layers.push(reader.layer(*index, block, reasons));
    }
    let embedding = tensors.iter().find(|tensor| matches!(tensor.role, Role::Embedding | Role::Output));
    Ok(Shape {
        width,
        vocabulary: embedding.map_or(metadata.vocabulary, |tensor| tensor.rows),
        layers,
        tensors,
        tower_params: 0,
        mtp_params: table.mtp_params(),
        // A file's own types are in its weights, so that all quantizations of a model share one shape.
        mxfp4_experts: false,
    })
}

/// Whether some layers run the weights of earlier ones, and so have no tensors.
pub(crate) fn repeats_layers(first: &GgufHeader) -> bool {
    !TensorTable::layers_and_mtp_blocks(&[first]).0.iter().all_unique()
}

fn why_no_decoder(metadata: &Metadata, rules: &DecoderRules, table: &TensorTable) -> Option<Reason> {
    let known = Architectures::builtin();
    Some(match (metadata.kind, metadata.architecture) {
        (Some("adapter"), _) | (_, Some("controlvector")) => Reason::Adapter,
        (Some("mmproj"), _) | (_, Some("clip")) => Reason::Projector,
        (Some("imatrix"), _) => Reason::NotADecoder,
        (_, None) => Reason::Unreadable,
        (_, Some(name)) if known.draft_heads.contains(name) || table.holds_only_mtp() => Reason::DraftHead,
        (_, Some(name)) if known.not_decoders.contains(name) => Reason::NotADecoder,
        _ if metadata.number("attention.causal") == Some(0) && !rules.is_encoder() => Reason::NotADecoder,
        _ if metadata.number("block_count").is_some_and(|count| count > Shape::MAX_LAYERS) => Reason::AbsurdShape,
        _ if table.layers == 0 => Reason::NoLayerCount,
        _ => return None,
    })
}
