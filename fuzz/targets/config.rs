//! Any bytes, as a config.json: from there to a shape.
#![no_main]

use vramdex::shape::config::{Families, read};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(config) = vramdex::formats::config::parse(bytes) {
        read(&config, Families::builtin());
    }
});
