//! What layers cache, in the terms that all engines share.

use crate::estimate::{CacheType, Settings};
use crate::formats::gguf::GgmlType;
use crate::shape::{Attention, Cache, Recurrent, Span};

pub const F16: u128 = 2;
pub const F32: u128 = 4;

pub fn wide(number: impl Into<u128>) -> u128 {
    number.into()
}

/// Which tokens of the context a cache has entries for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Reach {
    #[default]
    Full,
    Window(u64),
    Chunk(u64),
    /// One entry for so many tokens.
    Every(u64),
}

impl Reach {
    /// The entries that `context` tokens leave, when a window holds `beyond` more than its size.
    pub fn entries(self, context: u64, beyond: u64) -> u64 {
        match self {
            Self::Full => context,
            Self::Window(size) | Self::Chunk(size) => context.min(size + beyond),
            Self::Every(tokens) => context.div_ceil(tokens),
        }
    }
}

impl From<Span> for Reach {
    fn from(span: Span) -> Self {
        match span {
            Span::Full => Self::Full,
            Span::Window(size) => Self::Window(size.get()),
            Span::Chunk(size) => Self::Chunk(size.get()),
        }
    }
}

/// Keys and values of one kind. A latent is a key with no value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Store {
    pub reach: Reach,
    pub heads: u64,
    pub key: u64,
    pub value: u64,
}

impl Store {
    /// What a layer attends to, even if another layer keeps it.
    pub fn attended(attention: Attention) -> Self {
        let (heads, key, value) = match attention.cache {
            Cache::Heads { kv_heads, key, value } | Cache::Shared { kv_heads, key, value } => {
                (kv_heads.get(), key.get(), value.get())
            }
            Cache::FullWidth { width } => (1, width.get(), width.get()),
            latent => (1, latent.elements(), 0),
        };
        Self { reach: attention.span.into(), heads, key, value }
    }

    /// A layer's own keys and values: the plain ones, and the compressed ones.
    pub fn kept(attention: Attention) -> impl Iterator<Item = Self> {
        let own = Some(Self::attended(attention)).filter(|_| !matches!(attention.cache, Cache::Shared { .. }));
        own.into_iter().chain(own.zip(compression(attention)).map(|(own, reach)| Self { reach, ..own }))
    }

    /// A sparse layer's index keys.
    pub fn index(attention: Attention) -> Option<Self> {
        let indexer = attention.indexer?;
        let pooled = indexer.pool.map(|tokens| Reach::Every(tokens.get()));
        let reach = pooled.or(compression(attention)).unwrap_or(attention.span.into());
        Some(Self { reach, heads: 1, key: indexer.key.get(), value: 0 })
    }

    /// Bytes an entry.
    pub fn bytes(self, types: CacheTypes) -> u128 {
        wide(types.key.bytes(self.heads * self.key)) + wide(types.value.bytes(self.heads * self.value))
    }
}

fn compression(attention: Attention) -> Option<Reach> {
    let Cache::Compressed { ratio, .. } = attention.cache else { return None };
    Some(Reach::Every(ratio?.get()))
}

#[derive(Debug, Clone, Copy)]
pub struct CacheTypes {
    pub key: GgmlType,
    pub value: GgmlType,
}

impl CacheTypes {
    /// MLX's groups of 64 with a scale and a bias come to the size of ggml's blocks of 32 with a scale.
    pub fn of(settings: &Settings) -> Self {
        let ggml = |kind| match kind {
            CacheType::F32 => GgmlType::F32,
            CacheType::F16 => GgmlType::F16,
            CacheType::Bf16 => GgmlType::BF16,
            CacheType::Fp8 => GgmlType::F8_E4M3,
            CacheType::Q8_0 => GgmlType::Q8_0,
            CacheType::Q5_1 => GgmlType::Q5_1,
            CacheType::Q5_0 => GgmlType::Q5_0,
            CacheType::Q4_1 => GgmlType::Q4_1,
            CacheType::Q4_0 => GgmlType::Q4_0,
            CacheType::Iq4Nl => GgmlType::IQ4_NL,
        };
        Self { key: ggml(settings.cache_type_k), value: ggml(settings.cache_type_v) }
    }
}

/// Bytes an entry, summed over the layers of each reach.
#[derive(Debug, Clone, Default)]
pub struct Caches(Vec<(Reach, u128)>);

impl Caches {
    pub fn add(&mut self, reach: Reach, bytes: u128) {
        match self.0.iter_mut().find(|(known, _)| *known == reach) {
            Some((_, sum)) => *sum += bytes,
            None => self.0.push((reach, bytes)),
        }
    }

    /// Everything that `count` such layers keep.
    pub fn add_layers(&mut self, attention: Attention, count: u128, types: CacheTypes) {
        for store in Store::kept(attention).chain(Store::index(attention)) {
            self.add(store.reach, count * store.bytes(types));
        }
    }

    pub fn bytes(&self, entries: impl Fn(Reach) -> u64) -> u128 {
        self.0.iter().map(|(reach, bytes)| bytes * wide(entries(*reach))).sum()
    }
}

/// One sequence's state in one layer. Serving engines drop the convolution's oldest column.
pub fn state_bytes(mixer: Recurrent, convolution_element: u128, matrix_element: u128) -> u128 {
    let columns = mixer.conv_kernel.saturating_sub(1).max(1);
    convolution_element * wide(mixer.conv_channels) * wide(columns) + matrix_element * wide(mixer.state)
}
