//! The built-in measurements, and how each set was obtained.

use std::num::NonZeroU16;

use super::Term::{self, *};
use crate::estimate::{Constants, Engine};

/// How much a set says about a run that we have not seen.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Provenance {
    /// Someone ran it on a card or a Mac.
    RealDevice,
    /// The engine's own code ran without a card. No rule or constant may be chosen by looking at these rows.
    HeldOut,
    /// The engine's own code ran without a card, and our rules were written against these rows.
    Development,
}

#[derive(Clone, Copy)]
pub struct MeasurementSet<'a> {
    pub name: &'a str,
    pub csv: &'a [u8],
    pub provenance: Provenance,
    /// Completes the sentence "Each run is".
    pub method: &'static str,
    /// The terms whose constants were fitted to these rows.
    pub fitted: &'static [Term],
    /// Sets the defaults that the engine had when these rows were measured.
    pub restore_defaults: fn(&mut Constants),
}

impl<'a> MeasurementSet<'a> {
    const fn new(name: &'a str, csv: &'a [u8], provenance: Provenance, method: &'static str) -> Self {
        Self { name, csv, provenance, method, fitted: &[], restore_defaults: |_| {} }
    }

    pub const fn of_user(name: &'a str, csv: &'a [u8]) -> Self {
        Self::new(name, csv, Provenance::RealDevice, "measured by the catalog's owner")
    }

    const fn fitting(self, fitted: &'static [Term]) -> Self {
        Self { fitted, ..self }
    }

    const fn measured_with(self, restore_defaults: fn(&mut Constants)) -> Self {
        Self { restore_defaults, ..self }
    }
}

macro_rules! set {
    ($name:literal, $provenance:ident, $method:expr) => {
        MeasurementSet::new(
            $name,
            include_bytes!(concat!("../../catalog/builtin/measurements/", $name)),
            Provenance::$provenance,
            $method,
        )
    };
}

const REPORT: &str =
    "a public report of whether a model ran, mostly near the limit of the device; it is model-labelled";
const LLAMA_LOG: &str = "a public log of an older build, priced with logits for the whole micro-batch";
const VLLM_LOG: &str = "a public log, priced with the block rules of vLLM before 0.34";
const TIMING: &str = "a public timing, priced with computed weights";
const BENCHMARK: &str = "a public benchmark of the decode loop; layers, active share and cache size are model-labelled";
const MOCK_BUFFERS: &str =
    "llama.cpp's own breakdown on a mock CUDA runtime, from a generated header; no card was used";
const MOCK_LOAD: &str = "a full load on a mock CUDA runtime, from a generated header; no card was used";
const MOCK_RETRY: &str = "a full load on a mock CUDA runtime that is too small for a pipeline; no card was used";
const TORCH_PEAK: &str = "transformers' `generate` on a CPU, with its tensors counted; no card was used";
const MLX_CACHE: &str = "mlx-lm's own cache, sized without being evaluated; no Mac was used";

/// In the order in which they are published: the strongest evidence comes first.
///
/// In `vllm-logs.csv`, which spans vLLM 0.7 to 0.25, `compute` is the logged overhead, or else the budget less the
/// weights and the cache. Our cache figure for llama.cpp includes a few MiB of rotation matrices that its logs omit.
/// The headers of the held-out models are Q8_0. Those of the development sets also have the types that a dry run of
/// llama.cpp's quantizer chose. In `configs.jsonl`, `checkpoint_bytes` was computed from each config.
pub const BUILTIN: &[MeasurementSet] = &[
    // No constant was fitted to its peaks, but they led to the rules for Vulkan and for the retry without a pipeline.
    set!("llama-cpp-outcomes.csv", RealDevice, REPORT).fitting(&[Peak]),
    set!("llama-cpp-logs-cuda.csv", RealDevice, LLAMA_LOG).measured_with(llama_cpp_before_may_2026),
    set!("llama-cpp-logs-metal.csv", RealDevice, LLAMA_LOG).measured_with(llama_cpp_before_may_2026),
    set!("llama-cpp-logs-rocm.csv", RealDevice, LLAMA_LOG).measured_with(llama_cpp_before_may_2026),
    set!("llama-cpp-logs-vulkan.csv", RealDevice, LLAMA_LOG).measured_with(llama_cpp_before_may_2026),
    set!("vllm-outcomes.csv", RealDevice, REPORT).fitting(&[Ran, OutOfMemory, LongestContext]),
    set!("vllm-logs.csv", RealDevice, VLLM_LOG)
        .fitting(&[Compute, Weights, Concurrency])
        .measured_with(vllm_before_0_34),
    set!("mlx-outcomes.csv", RealDevice, REPORT).fitting(&[Ran, OutOfMemory, Peak]),
    set!("decode-other.csv", RealDevice, TIMING),
    set!("decode-bench.csv", RealDevice, BENCHMARK).fitting(&[DecodeSpeed]),
    set!("llama-cpp-held-out.csv", HeldOut, MOCK_BUFFERS),
    set!("llama-cpp-loads-held-out.csv", HeldOut, MOCK_LOAD),
    set!("transformers-peaks-held-out.csv", HeldOut, TORCH_PEAK),
    set!("llama-cpp-one-card.csv", Development, MOCK_BUFFERS).fitting(&[Compute, Buffers]),
    set!("llama-cpp-placement.csv", Development, MOCK_BUFFERS).fitting(&[Compute, Buffers]),
    set!("llama-cpp-offload.csv", Development, MOCK_BUFFERS).fitting(&[Compute, Buffers]),
    set!("llama-cpp-loads.csv", Development, MOCK_LOAD).fitting(&[PeakBuffers]),
    set!("llama-cpp-retries.csv", Development, MOCK_RETRY),
    set!("transformers-peaks.csv", Development, TORCH_PEAK).fitting(&[PeakOverWeights]),
    set!("mlx-caches.csv", Development, MLX_CACHE).fitting(&[CacheAndState]),
];

/// Each engine's heading, and what no row measures.
pub const ENGINES: [(Engine, &str, &str); 5] = [
    (
        Engine::LlamaCpp,
        "llama.cpp",
        "the CUDA context, which is known only from public figures; the current release on Metal and ROCm;\n\
         draft models and MTP heads; every projector but two",
    ),
    (
        Engine::Vllm,
        "vLLM",
        "releases from 0.34 on, which size blocks and margins differently, so those rules are read from the\n\
         source; speculative decoding; pipeline parallelism",
    ),
    (Engine::Mlx, "MLX", "peaks of the current release on a Mac; several sequences; a quantized cache"),
    (
        Engine::Transformers,
        "transformers",
        "anything on a card, so also the CUDA context, fragmentation and fused kernels; quantized weights;\n\
         images; several cards; speed",
    ),
    (
        Engine::Ollama,
        "Ollama",
        "everything. Ollama runs llama-server, so it is priced by llama.cpp's rules with\nOllama's defaults",
    ),
];

fn vllm_before_0_34(constants: &mut Constants) {
    let vllm = &mut constants.engines.vllm;
    vllm.block_tokens = const { NonZeroU16::new(16).unwrap() };
    vllm.batches_in_flight = 1;
    vllm.state_blocks = 1;
}

fn llama_cpp_before_may_2026(constants: &mut Constants) {
    constants.engines.llama_cpp.logits_for_every_token = true;
}
