//! Parsers: bytes in, values out.

pub mod files;
pub mod gguf;
