//! What one layer caches and computes.

use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

use super::Tensor;

/// A dimension that was really stated: whole, positive and not absurd.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Dim(NonZeroU32);

impl Dim {
    pub const MAX: u32 = 1 << 24;

    /// Zero, negative and absurd values are missing ones.
    pub fn new(value: impl TryInto<u32>) -> Option<Self> {
        value.try_into().ok().filter(|value| *value <= Self::MAX).and_then(NonZeroU32::new).map(Self)
    }

    pub fn get(self) -> u64 {
        self.0.get().into()
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Layer {
    /// Some layers have both attention and a recurrent mixer, and some neither.
    pub attention: Option<Attention>,
    pub recurrent: Option<Recurrent>,
    /// What else a sequence keeps here, whatever its length: a compressor's unfinished group, a short convolution.
    pub tail_bytes: u64,
    /// Width of the dense feed-forward; 0 without one.
    pub feed_forward: u64,
    pub experts: Option<Experts>,
    pub tensors: Vec<Tensor>,
}

impl Layer {
    /// The most elements that one token adds to the cache.
    pub(super) fn elements_a_token(&self) -> u64 {
        let indexed = |attention: Attention| attention.indexer.map_or(0, |indexer| indexer.key.get());
        self.attention.map_or(0, |attention| attention.cache.elements().saturating_add(indexed(attention)))
    }

    /// The most elements that one sequence keeps whatever its length.
    pub(super) fn state_elements(&self) -> u64 {
        let mixer =
            |mixer: Recurrent| mixer.conv_channels.saturating_mul(mixer.conv_kernel).saturating_add(mixer.state);
        self.recurrent.map_or(0, mixer).saturating_add(self.tail_bytes)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Attention {
    /// Query heads.
    pub heads: Dim,
    pub span: Span,
    pub cache: Cache,
    pub indexer: Option<Indexer>,
}

/// How far back a layer attends, in tokens.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Span {
    Full,
    Window(Dim),
    Chunk(Dim),
}

/// What a layer keeps for each token, in elements.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Cache {
    /// MHA, MQA and GQA.
    Heads { kv_heads: Dim, key: Dim, value: Dim },
    /// MLA: one latent of `rank + rope`. `key` and `value` are the head sizes that it expands to.
    Latent { rank: Dim, rope: u64, key: Dim, value: Dim },
    /// DeepSeek-V4: one head of `size` in the layer's window, and one entry for every `ratio` tokens of the context.
    Compressed { size: Dim, ratio: Option<Dim> },
    /// Reads an earlier layer's cache and keeps none.
    Shared { kv_heads: Dim, key: Dim, value: Dim },
    /// Half a specification: K and V are each priced at `width`.
    FullWidth { width: Dim },
}

impl Cache {
    /// Elements that one cached token takes.
    pub fn elements(self) -> u64 {
        match self {
            Self::Heads { kv_heads, key, value } => kv_heads.get() * (key.get() + value.get()),
            Self::Latent { rank, rope, .. } => rank.get().saturating_add(rope),
            Self::Compressed { size, .. } => size.get(),
            Self::Shared { .. } => 0,
            Self::FullWidth { width } => 2 * width.get(),
        }
    }
}

/// Sparse attention's extra key.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Indexer {
    pub key: Dim,
    /// How many tokens share one key. Without it, each cached (or compressed) entry has its own.
    pub pool: Option<Dim>,
}

/// State that does not grow with the context, for one sequence.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Recurrent {
    pub kind: RecurrentKind,
    /// Width of the mixer's activations.
    pub inner: u64,
    /// Engines keep `conv_kernel` or `conv_kernel - 1` columns of `conv_channels`.
    pub conv_channels: u64,
    pub conv_kernel: u64,
    /// Elements of the state matrix.
    pub state: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum RecurrentKind {
    Mamba1,
    Mamba2,
    GatedDeltaNet,
    KimiLinear,
    ShortConv,
    Rwkv,
    /// Plain linear attention: MiniMax's lightning attention and xLSTM's matrix memory.
    Lightning,
    /// RecurrentGemma's gated linear recurrence.
    RgLru,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Experts {
    pub count: Dim,
    /// Routed experts that one token visits.
    pub used: Dim,
    pub width: Dim,
    /// Total width of the shared experts; 0 without any.
    pub shared_width: u64,
}
