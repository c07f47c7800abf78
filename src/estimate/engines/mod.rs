//! What each engine allocates, buffer by buffer.

mod generic;
pub mod transformers;

use super::{Constants, Engine, Platform, Settings};
use crate::variant::{Format, Variant};

/// A pair of scenarios, in bytes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Range {
    pub low: u64,
    pub high: u64,
}

/// What an engine holds on one card, or on the host, in bytes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Buffers {
    pub weights: u64,
    pub kv_cache: u64,
    pub state: u64,
    /// The best figure for the compute buffer.
    pub compute: u64,
    /// What it may turn out to be, with the pools that grow during a run. Holds `compute`.
    pub compute_range: Range,
    /// The runtime's own context.
    pub reserve: Range,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Allocation {
    pub cards: Vec<Buffers>,
    /// All zero on unified memory, where the one card holds everything.
    pub host: Buffers,
}

/// One variant in one engine on one platform, with all that does not depend on the context worked out.
pub trait Allocator {
    /// Memory never falls as `context`, the tokens a sequence, grows.
    fn allocate(&self, context: u64) -> Allocation;
}

/// Why an engine has no allocation to offer.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// The engine has no way to split this model over these cards.
    #[error("{0}")]
    NoSplit(String),
    /// The engine has no such setting, or refuses it for this model.
    #[error("{0}")]
    Settings(String),
}

/// Prepares a variant that has a shape and weights.
pub fn allocator<'a>(
    variant: &'a Variant,
    settings: &'a Settings,
    _platform: Platform,
    _constants: &'a Constants,
) -> Result<Box<dyn Allocator + 'a>, Refusal> {
    let (Some(shape), Some(weights)) = (&variant.record.shape, &variant.weights) else {
        return Err(Refusal::Settings("this variant has no shape or no weights".into()));
    };
    Ok(Box::new(generic::Generic { shape, weights, sequences: settings.sequences.unwrap_or(1) }))
}

/// The most `gpu_layers` and the most `cpu_moe_layers` that change anything.
pub fn offload_steps(variant: &Variant) -> (u64, u64) {
    let layers = variant.record.shape.as_ref().map_or(&[][..], |shape| &shape.layers);
    let last_mixture = layers.iter().rposition(|layer| layer.experts.is_some());
    (layers.len() as u64 + 1, last_mixture.map_or(0, |index| index as u64 + 1))
}

pub fn loads(engine: Engine, format: Format) -> bool {
    use Format::*;
    match engine {
        Engine::LlamaCpp | Engine::Ollama => format == Gguf,
        Engine::Vllm => !matches!(format, Gguf | Mlx | Bitsandbytes | Ternary | Other),
        Engine::Mlx => matches!(format, Mlx | F32 | F16 | Bf16 | Mxfp4),
        Engine::Transformers => !matches!(format, Gguf | Mlx | Other),
        Engine::Generic => true,
    }
}

pub fn runs_on(engine: Engine, platform: Platform) -> bool {
    match engine {
        Engine::LlamaCpp | Engine::Ollama | Engine::Generic => true,
        Engine::Vllm => !matches!(platform, Platform::Metal | Platform::Vulkan),
        Engine::Mlx => platform == Platform::Metal,
        Engine::Transformers => platform != Platform::Vulkan,
    }
}

pub fn default_engine(format: Format) -> Engine {
    let usual = [Engine::LlamaCpp, Engine::Vllm, Engine::Mlx, Engine::Transformers];
    usual.into_iter().find(|engine| loads(*engine, format)).unwrap_or(Engine::Generic)
}
