//! The kinds of device that need different memory for the same model.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[derive(strum::Display, strum::EnumString, strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Platform {
    #[default]
    Cuda,
    CudaUnified,
    Metal,
    Rocm,
    RocmUnified,
    Vulkan,
}

impl Platform {
    /// Whether the GPU and the host share one pool.
    pub fn is_unified(self) -> bool {
        matches!(self, Self::CudaUnified | Self::Metal | Self::RocmUnified)
    }
}
