//! Writing the outputs.

pub mod site;
pub mod tables;
