//! safetensors headers.

use std::collections::BTreeMap;
use std::io::{self, Read};

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::files::is_lfs_pointer;

/// The limit of the format's own library.
const MAX_HEADER_BYTES: u64 = 100_000_000;
const LENGTH_BYTES: u64 = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SafetensorsHeader {
    pub tensors: usize,
    /// As stored: a packed integer is one element, however many weights it holds.
    pub elements: u64,
    /// The size of the whole file, by its header.
    pub promised_size: u64,
}

#[derive(Debug, thiserror::Error)]
pub enum SafetensorsError {
    #[error("not a safetensors file")]
    NotSafetensors,
    #[error("{}", super::files::LFS_POINTER)]
    LfsPointer,
    #[error("truncated: the header describes at least {promised} bytes, but the file has {size}")]
    Truncated { promised: u64, size: u64 },
    #[error("damaged safetensors header: {0}")]
    Malformed(#[from] serde_json::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

#[derive(Deserialize)]
struct Table {
    #[serde(default, rename = "__metadata__")]
    _notes: IgnoredAny,
    #[serde(flatten)]
    tensors: BTreeMap<String, Tensor>,
}

#[derive(Deserialize)]
struct Tensor {
    shape: Vec<u64>,
    data_offsets: (u64, u64),
}

/// Reads the header from the start of a file of `file_size` bytes, and refuses a file shorter than it promises.
pub fn read(mut reader: impl Read, file_size: u64) -> Result<SafetensorsHeader, SafetensorsError> {
    let holds = |promised| {
        if promised <= file_size {
            Ok(promised)
        } else {
            Err(SafetensorsError::Truncated { promised, size: file_size })
        }
    };
    let mut length = [0; LENGTH_BYTES as usize];
    holds(LENGTH_BYTES)?;
    reader.read_exact(&mut length)?;
    if is_lfs_pointer(&length) {
        return Err(SafetensorsError::LfsPointer);
    }
    let length = u64::from_le_bytes(length);
    if length > MAX_HEADER_BYTES {
        return Err(SafetensorsError::NotSafetensors);
    }
    let data_start = holds(LENGTH_BYTES + length)?;
    let mut json = vec![0; length as usize];
    reader.read_exact(&mut json)?;
    let Table { tensors, .. } = serde_json::from_slice(&json)?;
    let elements = |tensor: &Tensor| tensor.shape.iter().copied().fold(1, u64::saturating_mul);
    let data_bytes = tensors.values().map(|tensor| tensor.data_offsets.1).max().unwrap_or(0);
    Ok(SafetensorsHeader {
        tensors: tensors.len(),
        elements: tensors.values().map(elements).fold(0, u64::saturating_add),
        promised_size: holds(data_start.saturating_add(data_bytes))?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const TABLE: &str = r#"{"__metadata__": {"format": "pt"},
        "a": {"dtype": "BF16", "shape": [4, 8], "data_offsets": [0, 64]},
        "b": {"dtype": "NEW", "shape": [], "data_offsets": [64, 68]}}"#;
    const SIZE: u64 = 8 + TABLE.len() as u64 + 68;

    fn file(table: &str) -> Vec<u8> {
        [&(table.len() as u64).to_le_bytes(), table.as_bytes()].concat()
    }

    #[test]
    fn counts_what_the_header_promises() {
        let header = read(&*file(TABLE), SIZE).unwrap();
        assert_eq!(header, SafetensorsHeader { tensors: 2, elements: 33, promised_size: SIZE });
    }

    #[test]
    fn bad_files_are_named() {
        let cases = [
            (file(TABLE), SIZE - 1, "truncated"),
            (file(TABLE), 20, "truncated"),
            (Vec::new(), 0, "truncated"),
            (file("[1]"), SIZE, "damaged"),
            (b"version https://git-lfs.github.com/spec/v1\n".to_vec(), 43, "Git LFS pointer"),
            (b"<!DOCTYPE html>".to_vec(), 15, "not a safetensors file"),
        ];
        for (bytes, size, cause) in cases {
            let message = read(&*bytes, size).unwrap_err().to_string();
            assert!(message.contains(cause), "{message:?} does not say {cause:?}");
        }
    }
}
