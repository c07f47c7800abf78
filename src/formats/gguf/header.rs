//! What is kept of a GGUF header.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The one tokenizer key that is kept, as [`GgufValue::Skipped`]: its length is the size of the vocabulary.
pub const VOCABULARY_KEY: &str = "tokenizer.ggml.tokens";

/// A header without its tokenizer text and its free-form labels, so that re-uploads of one file give equal values.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct GgufHeader {
    pub values: BTreeMap<String, GgufValue>,
    pub tensors: Vec<GgufTensor>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum GgufValue {
    /// Integers of any width, and booleans as 0 or 1.
    Integer(i64),
    Float(f64),
    Text(String),
    List(Vec<GgufValue>),
    /// The length of an array of strings, such as the vocabulary, or of one too long to keep.
    Skipped(u64),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct GgufTensor {
    pub name: String,
    /// The row length comes first.
    pub dims: Vec<u64>,
    pub ggml_type: u32,
    /// For a type that we have never seen, the gap to the next tensor or to the end of the file.
    pub bytes: u64,
}
