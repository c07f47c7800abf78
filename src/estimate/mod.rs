//! Shape and weights in, memory out.

pub mod command;
mod constants;
pub mod engines;
mod estimator;
mod platform;
mod settings;
pub mod speed;
pub mod support;
mod verdict;

pub use constants::Constants;
pub(crate) use estimator::last_that_holds;
pub use estimator::{Estimate, Estimator, HostMemory, MAX_SEQUENCES, MAX_TOKENS, Memory, NoEstimate, reasons};
pub use platform::Platform;
pub use settings::{CacheType, Engine, FlashAttention, Settings};
pub use verdict::{Thresholds, Verdict};
