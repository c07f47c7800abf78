//! Weights from a GGUF tensor table.

use super::{Block, Weights};
use crate::formats::gguf::{GgmlType, GgufHeader};
use crate::shape::Role;
use crate::shape::gguf::{Place, TensorTable, projector_activations};

impl Weights {
    /// Reads the shards of one model, or one projector.
    pub fn from_gguf(shards: &[&GgufHeader]) -> Self {
        let total = shards.iter().flat_map(|shard| &shard.tensors).map(|t| t.bytes).fold(0, u64::saturating_add);
        if let Some(elements) = projector_activations(shards) {
            let tower_compute = (elements > 0).then(|| GgmlType::F32.bytes(elements));
            return Self { total, tower: total, tower_compute, ..Self::default() };
        }
        let table = TensorTable::new(shards);
        let tied = table.entries.iter().all(|entry| entry.role != Some(Role::Output));
        let mut weights = Self { total, tied, mtp_blocks: table.mtp_blocks as u64, ..Self::default() };
        let mut blocks = vec![Block::default(); table.layers.max(1)];
        for entry in &table.entries {
            let bytes = entry.tensor.bytes;
            let add = |sum: &mut u64| *sum = sum.saturating_add(bytes);
            match entry.place {
                Place::Input if entry.role == Some(Role::Embedding) => add(&mut weights.embedding),
                Place::Input => add(&mut weights.lookups),
                Place::WithFirstBlock => add(&mut blocks[0].dense.bytes),
                Place::Block(index) => blocks[index].add(entry.role, bytes),
                Place::Mtp => add(&mut weights.mtp),
                Place::Output => add(&mut weights.output),
            }
        }
        Self { blocks: blocks.into_iter().collect(), ..weights }
    }
}
