//! Bytes by role: read from a file's tensor table, spread from a file's size, or computed from a shape.

/// Where a variant's bytes go. Equal values cost the same in every engine.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Weights {
    pub total: u64,
}
