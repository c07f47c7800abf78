//! GGUF headers.

mod cursor;
mod error;
mod header;
mod parser;
mod scan;
mod table;
#[cfg(test)]
mod tests;
mod types;
mod writer;

pub use error::GgufError;
pub use header::{GgufHeader, GgufTensor, GgufValue, VOCABULARY_KEY};
pub use parser::TokenizerSpan;
pub use scan::{Fingerprint, Scan, Step, read};
pub use types::GgmlType;
pub use writer::{GgufFile, GgufWriter};
