//! Bytes by role: read from a file's tensor table, spread from a file's size, or computed from a shape.

use crate::formats::gguf::GgufHeader;
use crate::shape::Shape;
use crate::variant::Format;

/// Where a variant's bytes go. Equal values cost the same in every engine.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Weights {
    pub total: u64,
}

impl Weights {
    pub fn from_gguf(shards: &[&GgufHeader]) -> Self {
        Self { total: shards.iter().flat_map(|shard| &shard.tensors).map(|t| t.bytes).fold(0, u64::saturating_add) }
    }

    pub fn from_checkpoint(_shape: &Shape, _format: Format, file_bytes: u64) -> Self {
        Self { total: file_bytes }
    }
}

/// A format whose size we can work out from a shape.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Hash, strum::Display, strum::EnumString, strum::VariantArray, strum::VariantNames,
)]
#[strum(ascii_case_insensitive)]
pub enum Computed {
    #[strum(serialize = "bf16")]
    Bf16,
    #[strum(serialize = "f16")]
    F16,
    #[strum(serialize = "fp8")]
    Fp8,
    #[strum(serialize = "int8")]
    Int8,
    #[strum(serialize = "int4")]
    Int4,
    #[strum(serialize = "mlx-8bit")]
    Mlx8,
    #[strum(serialize = "mlx-4bit")]
    Mlx4,
    #[strum(serialize = "Q8_0")]
    Q8_0,
    #[strum(serialize = "Q6_K")]
    Q6K,
    #[strum(serialize = "Q5_K_M")]
    Q5KM,
    #[strum(serialize = "Q4_K_M")]
    Q4KM,
    #[strum(serialize = "Q4_0")]
    Q4_0,
    #[strum(serialize = "Q3_K_M")]
    Q3KM,
    #[strum(serialize = "Q2_K")]
    Q2K,
}

impl Computed {
    pub fn format(self) -> Format {
        match self {
            Self::Bf16 => Format::Bf16,
            Self::F16 => Format::F16,
            Self::Fp8 => Format::Fp8,
            Self::Int8 => Format::Int8,
            Self::Int4 => Format::Int4,
            Self::Mlx8 | Self::Mlx4 => Format::Mlx,
            _ => Format::Gguf,
        }
    }

    pub fn weights(self, shape: &Shape, _quantize_embeddings: bool) -> Weights {
        let tenths_of_bits = match self {
            Self::Bf16 | Self::F16 => 160,
            Self::Fp8 | Self::Int8 | Self::Mlx8 | Self::Q8_0 => 85,
            _ => 49,
        };
        Weights { total: shape.params().saturating_mul(tenths_of_bits) / 80 }
    }
}
