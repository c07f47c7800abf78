//! Shape and weights in, memory out.

pub mod command;
mod constants;
pub mod engines;
mod platform;
mod settings;
pub mod speed;
pub mod support;

pub use constants::Constants;
pub use platform::Platform;
pub use settings::{CacheType, Engine, FlashAttention, Settings};
