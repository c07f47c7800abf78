//! Compares the two readers on the GGUF files named as arguments.

use std::fs::File;
use std::io::{self, BufRead, BufReader};

use vramdex::formats::gguf;
use vramdex_fuzz::{compare, is_big_endian};

fn main() -> io::Result<()> {
    for path in std::env::args().skip(1) {
        let mut file = BufReader::new(File::open(&path)?);
        let big_endian = is_big_endian(file.fill_buf()?);
        match gguf::read(File::open(&path)?, file.get_ref().metadata()?.len()) {
            Ok(header) if compare(&header, file, big_endian) => println!("equal: {path}"),
            Ok(_) => println!("beyond gguf-rs: {path}"),
            Err(error) => println!("refused: {path}: {error}"),
        }
    }
    Ok(())
}
