//! Any bytes, as the header of a large file: from there to a shape, and against gguf-rs.
#![no_main]

use std::io::Cursor;

use vramdex::formats::gguf;
use vramdex_fuzz::{compare, is_big_endian};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = gguf::read(bytes, bytes.len() as u64);
    if let Ok(header) = gguf::read(bytes, u64::MAX) {
        compare(&header, Cursor::new(bytes.to_vec()), is_big_endian(bytes));
        vramdex::shape::gguf::read(&[&header]);
    }
});
