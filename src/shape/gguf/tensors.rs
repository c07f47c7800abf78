//! What each tensor of a GGUF file is for, and where llama.cpp puts it.

use std::collections::HashMap;

use super::architectures::Architectures;
use super::loops::blocks_by_layer;
use super::metadata::Metadata;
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
    /// A vision or audio tower inside the model's own file, as Ollama stores some.
    Tower,
}

pub struct PlacedTensor<'a> {
    pub place: Place,
    /// Absent for what is stored but not learned, such as RoPE frequencies.
    pub role: Option<Role>,
    pub tensor: &'a GgufTensor,
}

/// The tensors of all shards.
pub struct TensorTable<'a> {
    /// Layers of the decoder, where each pass of a loop counts; 0 if their number is missing or absurd.
    pub layers: usize,
    /// For each layer, the block whose weights it runs. They are placed with the first such layer.
    pub(super) blocks_by_layer: Vec<usize>,
    /// Multi-token-prediction blocks, which follow them.
    pub mtp_blocks: usize,
    pub entries: Vec<PlacedTensor<'a>>,
}

impl<'a> TensorTable<'a> {
    pub fn new(shards: &[&'a GgufHeader]) -> Self {
        let (blocks_by_layer, mtp_blocks) = Self::layers_and_mtp_blocks(shards);
        Self::of_blocks(shards, blocks_by_layer, mtp_blocks)
    }

    /// The block that each layer runs, and the number of MTP blocks.
    pub(super) fn layers_and_mtp_blocks(shards: &[&GgufHeader]) -> (Vec<usize>, usize) {
        let metadata = Metadata::new(shards);
        let count = |key| metadata.number(key).filter(|count| *count <= Shape::MAX_LAYERS).unwrap_or(0) as usize;
        let blocks = count("block_count");
        let declared_mtp = count("nextn_predict_layers").min(blocks);
        let mtp_blocks =
            if declared_mtp > 0 && are_mtp_blocks(shards, blocks - declared_mtp) { declared_mtp } else { 0 };
        let loops = Architectures::builtin().decoder(metadata.architecture.unwrap_or_default()).loops;
        (blocks_by_layer(loops, &metadata, blocks - mtp_blocks).unwrap_or_default(), mtp_blocks)
    }

    /// Takes the blocks with these numbers as the layers.
    pub(super) fn of_blocks(shards: &[&'a GgufHeader], blocks_by_layer: Vec<usize>, mtp_blocks: usize) -> Self {
        let mut first_layers = HashMap::new();
        for (layer, block) in blocks_by_layer.iter().enumerate() {
            first_layers.entry(*block).or_insert(layer);
        }
        let mut entries = Vec::new();
        for tensor in shards.iter().flat_map(|shard| &shard.tensors) {
            let (block, name) = split_block(&tensor.name);
            let place = match block {
                Some(block) => first_layers.get(&block).map_or(Place::Mtp, |layer| Place::Block(*layer)),
                None => place_outside_blocks(name),
            };
            entries.push(PlacedTensor { place, role: role(name, tensor), tensor });
        }
        Self { layers: blocks_by_layer.len(), blocks_by_layer, mtp_blocks, entries }
    }

    /// A head that is published apart from its model.
    pub(super) fn holds_only_mtp(&self) -> bool {
        let has_mtp = self.entries.iter().any(|entry| entry.place == Place::Mtp);
        let has_layers = self.entries.iter().any(|entry| matches!(entry.place, Place::Block(_)));
        self.mtp_blocks > 0 && has_mtp && !has_layers
    }

    pub(super) fn mtp_params(&self) -> u64 {
        let mtp = self.entries.iter().filter(|entry| entry.place == Place::Mtp);
        Tensor::total_params(&mtp.filter_map(PlacedTensor::learned).collect::<Vec<_>>())
    }

    /// What lies outside the layers, and each layer's share.
    pub(super) fn by_role(&self) -> (Vec<Tensor>, Vec<BlockTensors>) {
        let (mut outside, mut blocks) = (Vec::new(), vec![BlockTensors::default(); self.layers]);
        for entry in &self.entries {
            match (entry.place, entry.learned()) {
                (Place::Mtp | Place::Tower, _) | (_, None) => {}
                (Place::Block(index), Some(tensor)) => blocks[index].add(tensor, entry.tensor),
                (_, Some(tensor)) => outside.push(tensor),
            }
        }
        // A later pass has the widths of the first, and no tensors of its own.
        for (layer, block) in self.blocks_by_layer.iter().enumerate() {
            if let Some(first) = self.blocks_by_layer[..layer].iter().position(|earlier| earlier == block) {
                blocks[layer] = BlockTensors { tensors: Vec::new(), ..blocks[first] };
            }
        }
        (normalize(outside), blocks)
    }
}

impl PlacedTensor<'_> {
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
        normalize(self.tensors)
    }
}

/// Sorts them, so that the order in the file does not change the shape, and merges the small ones into one.
fn normalize(tensors: Vec<Tensor>) -> Vec<Tensor> {
    let (small, mut tensors): (Vec<_>, Vec<_>) = tensors.into_iter().partition(|tensor| tensor.role == Role::Small);
    let small_params = Tensor::total_params(&small);
    if small_params > 0 {
        tensors.push(Tensor { role: Role::Small, row_length: small_params, rows: 1 });
    }
    tensors.sort_unstable_by_key(|tensor| (tensor.role, tensor.row_length, tensor.rows));
    tensors
}

/// Some files declare MTP blocks that their block count leaves out, so the blocks from `first` on are ordinary ones.
/// Those have tensors, but none of a prediction layer's own.
fn are_mtp_blocks(shards: &[&GgufHeader], first: usize) -> bool {
    let mut has_tensors = false;
    for tensor in shards.iter().flat_map(|shard| &shard.tensors) {
        if let (Some(block), name) = split_block(&tensor.name)
            && block >= first
        {
            if name.starts_with("nextn.") {
                return true;
            }
            has_tensors = true;
        }
    }
    !has_tensors
}

/// `blk.3.attn_q.weight` is block 3's `attn_q.weight`.
fn split_block(name: &str) -> (Option<usize>, &str) {
    if let Some((index, rest)) = name.strip_prefix("blk.").and_then(|rest| rest.split_once('.'))
        && let Ok(index) = index.parse()
    {
        return (Some(index), rest);
    }
    (None, name)
}

/// As `LLM_TENSOR_INFOS` in llama-arch.cpp has it.
fn place_outside_blocks(name: &str) -> Place {
    match name.split('.').next().unwrap_or(name) {
        "token_embd" | "per_layer_token_embd" | "position_embd" | "token_types" | "value_embd" => Place::Input,
        "v" | "a" | "mm" => Place::Tower,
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
