//! GGUF headers.

mod header;

pub use header::{GgufHeader, GgufTensor, GgufValue};
