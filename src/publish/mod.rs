//! Writing the outputs.

pub mod tables;
