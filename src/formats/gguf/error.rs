//! Why a file has no usable GGUF header.

#[derive(Debug, thiserror::Error)]
pub enum GgufError {
    #[error("not a GGUF file")]
    NotGguf,
    #[error("{}", crate::formats::files::LFS_POINTER)]
    LfsPointer,
    #[error("GGUF version {0}; llama.cpp loads versions 2 and 3 only")]
    Version(u32),
    #[error("truncated: the file ends inside its header, after {size} bytes")]
    TruncatedHeader { size: u64 },
    #[error("truncated: the header describes {promised} bytes, but the file has {size}")]
    Truncated { promised: u64, size: u64 },
    #[error("damaged GGUF header: {0}")]
    Malformed(String),
    #[error("the GGUF header is past the limit of {limit} {unit}")]
    PastLimit { limit: u64, unit: &'static str },
    #[error("the tokenizer does not end where one like it did")]
    WrongJump,
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

pub(super) fn within(count: u64, limit: u64, unit: &'static str) -> Result<u64, GgufError> {
    if count <= limit { Ok(count) } else { Err(GgufError::PastLimit { limit, unit }) }
}
