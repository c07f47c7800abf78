//! A whole shape, and the record that says how far to trust it.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Dim, Layer, Tensor};
use crate::basis::{Reason, Reasons};

/// The text decoder. Towers and multi-token-prediction layers are counted apart.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Shape {
    pub width: Dim,
    pub vocabulary: u64,
    pub layers: Vec<Layer>,
    /// What lies outside the layers: embeddings, the last norm, the output.
    pub tensors: Vec<Tensor>,
    /// Vision and audio towers, where their size is known.
    pub tower_params: u64,
    pub mtp_params: u64,
}

impl Shape {
    fn all_tensors(&self) -> impl Iterator<Item = &Tensor> {
        self.tensors.iter().chain(self.layers.iter().flat_map(|layer| &layer.tensors))
    }

    pub fn params(&self) -> u64 {
        self.all_tensors().map(Tensor::params).fold(0, u64::saturating_add)
    }

    /// All parameters less the routed experts that a token does not visit.
    pub fn params_active(&self) -> u64 {
        let idle = |layer: &Layer| {
            let experts = layer.experts?;
            let routed: u64 = layer.tensors.iter().filter(|t| t.role.is_routed_expert()).map(Tensor::params).sum();
            Some(routed / experts.count.get() * experts.count.get().saturating_sub(experts.used.get()))
        };
        self.params() - self.layers.iter().filter_map(idle).sum::<u64>()
    }

    /// Equal shapes share it.
    pub fn id(&self) -> String {
        let mut hash = Sha256::new();
        hash.update(serde_json::to_vec(self).expect("a shape holds only numbers and names"));
        hash.finalize()[..8].iter().map(|byte| format!("{byte:02x}")).collect()
    }

    /// Whether two shapes have the same width and cache the same, whatever their files' tensors are called.
    pub fn same_layout(&self, other: &Self) -> bool {
        let cached = |layer: &Layer| (layer.attention.map(|a| a.cache.elements()), layer.recurrent.is_some());
        self.width == other.width && self.layers.iter().map(cached).eq(other.layers.iter().map(cached))
    }
}

/// What was read about a model: a shape, or the reasons why there is none.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ShapeRecord {
    /// The `model_type` or the GGUF architecture.
    pub family: Option<String>,
    pub native_context: Option<u64>,
    pub reasons: Reasons,
    pub shape: Option<Shape>,
}

impl ShapeRecord {
    pub fn unknown(reason: Reason) -> Self {
        Self { family: None, native_context: None, reasons: Reasons::from_iter([reason]), shape: None }
    }
}
