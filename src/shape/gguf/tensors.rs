//! What each tensor of a GGUF file is for, and where llama.cpp puts it.

use super::Metadata;
use crate::formats::gguf::{GgufHeader, GgufTensor};
use crate::shape::{Role, Shape, Tensor};

/// The part of the model that a tensor is loaded with.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// Tables that are only looked up in, which stay on the host.
    Input,
    /// Not a part of the first block, but loaded beside it.
    WithFirstBlock,
    Block(usize),
    Mtp,
    Output,
}

pub struct Entry<'a> {
    pub place: Place,
    /// Absent for what is stored but not learned, such as RoPE frequencies.
    pub role: Option<Role>,
    pub tensor: &'a GgufTensor,
}

/// The tensors of all shards.
pub struct TensorTable<'a> {
    /// Blocks of the decoder; 0 if their count is missing or absurd.
    pub layers: usize,
    /// Multi-token-prediction blocks, which follow them.
    pub mtp_blocks: usize,
    pub entries: Vec<Entry<'a>>,
}

impl<'a> TensorTable<'a> {
    pub fn new(shards: &[&'a GgufHeader]) -> Self {
        let metadata = Metadata::new(shards);
        let count = |key| metadata.number(key).filter(|count| *count <= Shape::MAX_LAYERS).unwrap_or(0) as usize;
        let named = shards.iter().flat_map(|shard| &shard.tensors).map(|tensor| (split_block(&tensor.name), tensor));
        let blocks = count("block_count");
        let declared = count("nextn_predict_layers").min(blocks);

        // Some files declare MTP blocks that their block count leaves out, so the last blocks are ordinary ones.
        let in_last = |((block, name), _): ((Option<usize>, &'a str), _)| (block? >= blocks - declared).then_some(name);
        let mut last = named.clone().filter_map(in_last).peekable();
        let are_ordinary = declared == 0 || last.peek().is_some() && !last.any(|name| name.starts_with("nextn."));
        let layers = if are_ordinary { blocks } else { blocks - declared };

        let entry = |((block, name), tensor)| {
            let place = match block {
                Some(index) if index < layers => Place::Block(index),
                Some(_) => Place::Mtp,
                None => place_outside_blocks(name),
            };
            Entry { place, role: role(name, tensor), tensor }
        };
        Self { layers, mtp_blocks: blocks - layers, entries: named.map(entry).collect() }
    }

    /// A head that is published apart from its model.
    pub(super) fn holds_only_mtp(&self) -> bool {
        let has = |is: fn(Place) -> bool| self.entries.iter().any(|entry| is(entry.place));
        self.mtp_blocks > 0 && has(|place| place == Place::Mtp) && !has(|place| matches!(place, Place::Block(_)))
    }

    pub(super) fn mtp_params(&self) -> u64 {
        let mtp = self.entries.iter().filter(|entry| entry.place == Place::Mtp);
        mtp.filter_map(Entry::learned).map(|tensor| tensor.params()).fold(0, u64::saturating_add)
    }

    /// What lies outside the layers, and each layer's share.
    pub(super) fn by_role(&self) -> (Vec<Tensor>, Vec<BlockTensors>) {
        let (mut outside, mut blocks) = (Vec::new(), vec![BlockTensors::default(); self.layers]);
        for entry in &self.entries {
            match (entry.place, entry.learned()) {
                (Place::Mtp, _) | (_, None) => {}
                (Place::Block(index), Some(tensor)) => blocks[index].add(tensor, entry.tensor),
                (_, Some(tensor)) => outside.push(tensor),
            }
        }
        (tidy(outside), blocks)
    }
}

impl Entry<'_> {
    fn learned(&self) -> Option<Tensor> {
        let (row_length, rest) = self.tensor.dims.split_first()?;
        Some(Tensor {
            role: self.role?,
            row_length: *row_length,
            rows: rest.iter().copied().fold(1, u64::saturating_mul),
        })
    }
}

/// One block's tensors, and the widths that they show. Keys cannot tell these: they also cover blocks that lack the part.
#[derive(Debug, Clone, Default)]
pub struct BlockTensors {
    tensors: Vec<Tensor>,
    pub dense_width: u64,
    pub shared_width: u64,
    pub expert_width: u64,
    pub experts: u64,
}

impl BlockTensors {
    fn add(&mut self, tensor: Tensor, stored: &GgufTensor) {
        match tensor.role {
            Role::Down if stored.name.contains("_shexp") => self.shared_width = tensor.row_length,
            Role::Down => self.dense_width = tensor.row_length,
            Role::ExpertDown if tensor.row_length > self.expert_width => {
                (self.expert_width, self.experts) = (tensor.row_length, stored.dims.get(2).copied().unwrap_or(1));
            }
            _ => {}
        }
        self.tensors.push(tensor);
    }

    pub fn into_tensors(self) -> Vec<Tensor> {
        tidy(self.tensors)
    }
}

/// Sorted, so that the order in the file does not change the shape, and with the small ones as one.
fn tidy(mut tensors: Vec<Tensor>) -> Vec<Tensor> {
    let small = tensors.extract_if(.., |t| t.role == Role::Small).map(|t| t.params()).fold(0, u64::saturating_add);
    tensors.extend((small > 0).then_some(Tensor { role: Role::Small, row_length: small, rows: 1 }));
    tensors.sort_unstable_by_key(|tensor| (tensor.role, tensor.row_length, tensor.rows));
    tensors
}

/// `blk.3.attn_q.weight` is block 3's `attn_q.weight`.
fn split_block(name: &str) -> (Option<usize>, &str) {
    let in_block = || {
        let (index, rest) = name.strip_prefix("blk.")?.split_once('.')?;
        Some((Some(index.parse().ok()?), rest))
    };
    in_block().unwrap_or((None, name))
}

/// As `LLM_TENSOR_INFOS` in llama-arch.cpp has it.
fn place_outside_blocks(name: &str) -> Place {
    match name.split('.').next().unwrap_or(name) {
        "token_embd" | "per_layer_token_embd" | "position_embd" | "token_types" | "value_embd" => Place::Input,
        stem if ["per_layer_", "rope_", "token_embd_"].iter().any(|start| stem.starts_with(start)) => {
            Place::WithFirstBlock
        }
        _ => Place::Output,
    }
}

fn role(name: &str, tensor: &GgufTensor) -> Option<Role> {
    let (stem, suffix) = name.rsplit_once('.').unwrap_or((name, ""));
    let role = match stem {
        "rope_freqs" | "rope_factors_long" | "rope_factors_short" | "ffn_gate_tid2eid" => return None,
        "token_embd" => Role::Embedding,
        "per_layer_token_embd" => Role::PerLayerEmbedding,
        "output" => Role::Output,
        "attn_q" => Role::Query,
        "attn_k" => Role::Key,
        "attn_v" => Role::Value,
        "attn_qkv" => Role::Qkv,
        "attn_output" => Role::AttentionOutput,
        "ffn_gate" | "ffn_gate_shexp" => Role::Gate,
        "ffn_up" | "ffn_up_shexp" | "channel_mix_key" => Role::Up,
        "ffn_down" | "ffn_down_shexp" | "channel_mix_value" => Role::Down,
        "ffn_gate_exps" | "ffn_gate_chexps" => Role::ExpertGate,
        "ffn_up_exps" | "ffn_up_chexps" | "ffn_gate_up_exps" => Role::ExpertUp,
        "ffn_down_exps" | "ffn_down_chexps" => Role::ExpertDown,
        "ffn_gate_inp" => Role::Router,
        "position_embd" => Role::Small,
        _ if stem.contains("conv1d") || stem.ends_with(".conv") || stem.ends_with("norm") => Role::Small,
        _ => Role::Projection,
    };
    Some(match role {
        _ if suffix == "weight" && tensor.dims.len() > 1 => role,
        _ if role.is_routed_expert() => Role::ExpertBias,
        _ => Role::Small,
    })
}
