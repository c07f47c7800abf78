//! Shape and weights in, memory out.

pub mod engines;
mod platform;
mod settings;

pub use platform::Platform;
pub use settings::{CacheType, Engine, FlashAttention, Settings};
