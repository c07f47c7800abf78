//! The figures of a run that can be measured.

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Term {
    Weights,
    KvCache,
    State,
    Compute,
    /// The compute buffer that the engine makes do with when memory is short, beside the low end of ours.
    LeastCompute,
    /// The KV cache and the recurrent state, for an engine that does not tell them apart.
    CacheAndState,
    /// The cache, the state and the compute buffer at their largest.
    PeakOverWeights,
    /// The weights, the cache, the state and the compute buffer.
    Buffers,
    /// The most that the buffers and the pools held.
    PeakBuffers,
    /// The most that the process held, with the runtime's context.
    Peak,
    /// The run worked, so it needed at most the usable memory, which is the measured figure.
    Ran,
    /// The run failed, so it needed more than the usable memory, which is the measured figure.
    OutOfMemory,
    LongestContext,
    Concurrency,
    DecodeSpeed,
}

impl Term {
    pub fn unit(self) -> &'static str {
        match self {
            Self::LongestContext => "tokens",
            Self::Concurrency => "sequences",
            Self::DecodeSpeed => "tokens_per_s",
            _ => "bytes",
        }
    }

    /// Whether the measured figure is only a bound on what the run needed.
    pub fn is_outcome(self) -> bool {
        matches!(self, Self::Ran | Self::OutOfMemory)
    }

    /// Whether our range allows what was measured. We must neither refuse a run that worked nor promise one that failed.
    pub(super) fn agrees(self, measured: f64, [low, high]: [f64; 2]) -> bool {
        match self {
            Self::Ran => low <= measured,
            Self::OutOfMemory => high > measured,
            _ => (low..=high).contains(&measured),
        }
    }
}
