//! One measured run, as a line of a CSV file. Each field of [`Measurement`] is a column.

use std::sync::Arc;

use serde::Deserialize;

use crate::device::{LookupError, Platform};
use crate::estimate::speed::Outline;
use crate::estimate::{CacheType, Engine, FlashAttention, NoEstimate, Options, Refusal};

#[derive(Debug, Deserialize)]
pub struct Measurement {
    /// A repo in the catalog.
    pub model: Arc<str>,
    pub variant: Option<Arc<str>>,
    /// The size of the files that were run, where the variant only stands in for them. It scales the weights in a
    /// peak, an outcome and a longest context.
    pub weight_bytes: Option<u64>,
    /// The variant that is the projector.
    pub mmproj: Option<String>,
    /// A speed, an outcome and a longest context need a device.
    pub device: Option<Arc<str>>,
    /// The default is the device's platform, or else `cuda`.
    pub platform: Option<Platform>,
    /// This has the meaning of `--reserve`.
    pub reserve_mib: Option<u32>,
    /// The card that was measured, counted from 0. A row with an outcome has the peak of the fullest card.
    pub card: Option<usize>,
    pub context: u64,
    /// Where the figures were published.
    pub source: Option<Arc<str>>,

    // The engine, which is llama.cpp by default, and its options, named as in `vramdex fit`.
    engine: Option<Engine>,
    sequences: Option<u64>,
    cache_type_k: Option<CacheType>,
    cache_type_v: Option<CacheType>,
    flash_attn: Option<FlashAttention>,
    ubatch_size: Option<u64>,
    swa_full: Option<bool>,
    gpu_layers: Option<i64>,
    n_cpu_moe: Option<u64>,
    gpus: Option<u64>,
    /// Whether the vision tower was loaded, as by `--mmproj` without a file.
    tower: Option<bool>,

    // What was measured. The first four are buffers as the engine logs them; on unified memory they include the host's.
    pub weights_mib: Option<f64>,
    pub kv_cache_mib: Option<f64>,
    pub state_mib: Option<f64>,
    pub compute_mib: Option<f64>,
    /// The compute buffer of llama.cpp's second try, after that of a pipeline did not fit.
    pub least_compute_mib: Option<f64>,
    /// The cache and the recurrent state together.
    pub cache_and_state_mib: Option<f64>,
    /// The peak of all buffers except the weights.
    pub peak_over_weights_mib: Option<f64>,
    /// The peak of all buffers and pools.
    pub peak_buffers_mib: Option<f64>,
    /// The peak of the whole process, as `nvidia-smi` shows it.
    pub peak_mib: Option<f64>,
    /// `ran` or `out_of_memory`.
    pub outcome: Option<RunOutcome>,
    /// The longest context that the engine says it can hold.
    pub longest_context: Option<u64>,
    /// The memory of vLLM's cache.
    pub pool_mib: Option<f64>,
    /// The maximum concurrency that vLLM logs.
    pub concurrency: Option<f64>,
    /// The decode speed with `context` tokens in the cache.
    pub tokens_per_s: Option<f64>,

    // A speed can be predicted from these, without a variant.
    active_bytes: Option<u64>,
    layers: Option<u64>,
    mixture: Option<bool>,
    cache_bytes_a_token: Option<u64>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunOutcome {
    Ran,
    OutOfMemory,
}

/// Why a line cannot be scored.
#[derive(Debug, thiserror::Error)]
pub enum MeasurementError {
    #[error("it names no variant")]
    NoVariant,
    #[error("{model} has no variant {variant}")]
    UnknownVariant { model: Arc<str>, variant: String },
    #[error("there is no card {0}; the first is 0")]
    NoSuchCard(usize),
    #[error("an outcome or a longest context needs a device")]
    NoDevice,
    #[error("a speed needs a device with a bandwidth")]
    NoBandwidth,
    #[error("it holds no measured figure")]
    NoFigure,
    #[error("a measured figure is negative or not a number")]
    BadFigure,
    #[error(transparent)]
    UnknownDevice(#[from] LookupError),
    #[error(transparent)]
    NoEstimate(#[from] NoEstimate),
    #[error(transparent)]
    Refused(#[from] Refusal),
}

impl Measurement {
    pub fn engine(&self) -> Engine {
        self.engine.unwrap_or(Engine::LlamaCpp)
    }

    pub fn options(&self) -> Options {
        Options {
            sequences: self.sequences,
            cache_type_k: self.cache_type_k,
            cache_type_v: self.cache_type_v,
            flash_attention: self.flash_attn.unwrap_or_default(),
            ubatch: self.ubatch_size,
            swa_full: self.swa_full.unwrap_or(false),
            // A negative number means all layers, as it does in llama.cpp.
            gpu_layers: self.gpu_layers.and_then(|layers| layers.try_into().ok()),
            cpu_moe_layers: self.n_cpu_moe.unwrap_or(0),
            gpus: self.gpus.unwrap_or(1),
            vision: self.tower.unwrap_or(false),
            ..Options::default()
        }
    }

    pub fn outline(&self) -> Option<Outline> {
        Some(Outline {
            active_bytes: self.active_bytes?,
            layers: self.layers?,
            is_mixture: self.mixture.unwrap_or(false),
            cache_bytes_per_token: self.cache_bytes_a_token.unwrap_or(0),
        })
    }
}
