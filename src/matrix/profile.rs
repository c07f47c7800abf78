//! The engines and settings that the matrix prices.

use crate::estimate::{CacheType, Engine, Settings};

/// An engine with its settings. All that is not named here is the engine's default.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Profile {
    pub id: &'static str,
    pub engine: Engine,
    pub cache_type: CacheType,
    /// Whether a job that names no profiles prices it.
    pub by_default: bool,
}

impl Profile {
    /// In order of id.
    pub const ALL: [Self; 9] = [
        Self::new("generic", Engine::Generic, CacheType::F16, false),
        Self::new("llama.cpp", Engine::LlamaCpp, CacheType::F16, true),
        Self::new("llama.cpp-q4_0", Engine::LlamaCpp, CacheType::Q4_0, false),
        Self::new("llama.cpp-q8_0", Engine::LlamaCpp, CacheType::Q8_0, true),
        Self::new("mlx", Engine::Mlx, CacheType::F16, true),
        Self::new("ollama", Engine::Ollama, CacheType::F16, true),
        Self::new("transformers", Engine::Transformers, CacheType::F16, false),
        Self::new("vllm", Engine::Vllm, CacheType::F16, true),
        Self::new("vllm-fp8", Engine::Vllm, CacheType::Fp8, true),
    ];

    const fn new(id: &'static str, engine: Engine, cache_type: CacheType, by_default: bool) -> Self {
        Self { id, engine, cache_type, by_default }
    }

    pub fn settings(self) -> Settings {
        Settings { cache_type_k: self.cache_type, cache_type_v: self.cache_type, ..Settings::new(self.engine) }
    }
}
