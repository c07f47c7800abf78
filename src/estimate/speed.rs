//! Decode speed for one stream.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Constants, Platform, Settings};
use crate::variant::Variant;

/// Tokens a second, for one stream.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
pub struct Speed {
    pub low: f64,
    pub typical: f64,
    pub high: f64,
}

/// What one token costs: typically `gpu_bytes / bandwidth + fixed_seconds`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Work {
    pub gpu_bytes: f64,
    pub fixed_seconds: f64,
}

impl Work {
    pub fn tokens_per_s(self, bandwidth_gb_s: f64) -> Speed {
        let typical = 1.0 / (self.gpu_bytes / (bandwidth_gb_s * 1e9) + self.fixed_seconds);
        Speed { low: typical * 0.65, typical, high: typical * 1.3 }
    }
}

pub struct Decode {
    bytes: f64,
}

impl Decode {
    pub fn new(variant: &Variant, _settings: &Settings, _platform: Platform, _constants: &Constants) -> Self {
        Self { bytes: variant.weight_bytes().unwrap_or(0) as f64 }
    }

    pub fn at(&self, _context: u64) -> Work {
        Work { gpu_bytes: self.bytes / 0.83, fixed_seconds: 0.004 }
    }
}
