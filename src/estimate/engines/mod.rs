//! What each engine allocates, buffer by buffer.

/// A pair of scenarios, in bytes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Range {
    pub low: u64,
    pub high: u64,
}

/// What an engine holds on one card, or on the host, in bytes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Buffers {
    pub weights: u64,
    pub kv_cache: u64,
    pub state: u64,
    /// The best figure for the compute buffer.
    pub compute: u64,
    /// What it may turn out to be, with the pools that grow during a run. Holds `compute`.
    pub compute_range: Range,
    /// The runtime's own context.
    pub reserve: Range,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Allocation {
    pub cards: Vec<Buffers>,
    /// All zero on unified memory, where the one card holds everything.
    pub host: Buffers,
}

/// One variant in one engine on one platform, with all that does not depend on the context worked out.
pub trait Allocator {
    /// Memory never falls as `context`, the tokens a sequence, grows.
    fn allocate(&self, context: u64) -> Allocation;
}

/// Why an engine has no allocation to offer.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// The engine has no way to split this model over these cards.
    #[error("{0}")]
    NoSplit(String),
    /// The engine has no such setting, or refuses it for this model.
    #[error("{0}")]
    Settings(String),
}
