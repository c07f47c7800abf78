//! Rows of `shapes`, gathered as the models go by.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use hashlink::LruCache;
use itertools::Itertools;

use crate::estimate::engines::transformers::cache;
use crate::publish::tables::ShapeRow;
use crate::shape::{Attention, Cache, Dim, Shape, ShapeRecord, Span};

const REMEMBERED: usize = 4096;
/// Past every window, and a multiple of every compression ratio in use.
const LONG_CONTEXT: u64 = 2 * Dim::MAX as u64;

pub struct ShapeRows {
    rows: BTreeMap<String, ShapeRow>,
    /// An id takes far longer to work out than to look up.
    ids: LruCache<Arc<ShapeRecord>, String>,
}

impl ShapeRows {
    pub fn new() -> Self {
        Self { rows: BTreeMap::new(), ids: LruCache::new(REMEMBERED) }
    }

    /// The id of the record's shape, which from now on has a row.
    pub fn add(&mut self, record: &Arc<ShapeRecord>) -> Option<String> {
        let shape = record.shape.as_ref()?;
        if let Some(id) = self.ids.get(record) {
            return Some(id.clone());
        }
        let id = shape.id();
        self.rows.entry(id.clone()).or_insert_with(|| row(id.clone(), shape));
        self.ids.insert(record.clone(), id.clone());
        Some(id)
    }

    pub fn into_rows(self) -> impl Iterator<Item = ShapeRow> {
        self.rows.into_values()
    }
}

fn row(shape_id: String, shape: &Shape) -> ShapeRow {
    let attention = shape.layers.iter().filter_map(|layer| layer.attention).collect_vec();
    let windows = attention.iter().filter_map(|attention| match attention.span {
        Span::Full => None,
        Span::Window(tokens) | Span::Chunk(tokens) => Some(tokens.get()),
    });
    let heads = attention.iter().filter_map(|attention| match attention.cache {
        Cache::Heads { kv_heads, key, .. } => Some((kv_heads.get(), key.get())),
        _ => None,
    });
    let experts = shape.layers.iter().filter_map(|layer| layer.experts).max_by_key(|experts| experts.count);
    let recurrent_layers = shape.layers.iter().filter(|layer| layer.recurrent.is_some()).count() as u64;
    let (long, twice_as_long) = (cache(shape, LONG_CONTEXT, 1), cache(shape, 2 * LONG_CONTEXT, 1));
    let growth = twice_as_long.kv_cache - long.kv_cache;
    let known = |count: u64| (count > 0).then_some(count);
    ShapeRow {
        shape_id,
        layout: layout(&attention, recurrent_layers > 0),
        layers: shape.layers.len() as u64,
        attention_layers: attention.len() as u64,
        window_layers: windows.clone().count() as u64,
        recurrent_layers,
        width: shape.width.get(),
        heads: attention.iter().map(|attention| attention.heads.get()).max(),
        kv_heads: heads.clone().map(|(kv_heads, _)| kv_heads).max(),
        head_size: heads.map(|(_, size)| size).max(),
        window_tokens: windows.max(),
        experts: experts.map(|experts| experts.count.get()),
        experts_used: experts.map(|experts| experts.used.get()),
        vocabulary: known(shape.vocabulary),
        params: shape.params(),
        params_active: shape.params_active(),
        tower_params: known(shape.tower_params),
        mtp_params: known(shape.mtp_params),
        cache_bytes_per_token: growth.div_ceil(LONG_CONTEXT),
        window_cache_bytes: long.kv_cache.saturating_sub(growth),
        state_bytes: long.state,
    }
}

fn layout(attention: &[Attention], is_recurrent: bool) -> String {
    let caches = attention.iter().map(|attention| match attention.cache {
        Cache::Heads { kv_heads, .. } if kv_heads == attention.heads => "mha",
        Cache::Heads { kv_heads, .. } if kv_heads.get() == 1 => "mqa",
        Cache::Heads { .. } => "gqa",
        Cache::Latent { .. } => "latent",
        Cache::Compressed { .. } => "compressed",
        Cache::Shared { .. } => "shared",
        Cache::FullWidth { .. } => "guessed",
    });
    let any = |holds: fn(&Attention) -> bool| attention.iter().any(holds);
    let traits = [
        ("window", any(|attention| matches!(attention.span, Span::Window(_)))),
        ("chunk", any(|attention| matches!(attention.span, Span::Chunk(_)))),
        ("indexer", any(|attention| attention.indexer.is_some())),
        ("recurrent", is_recurrent),
        ("none", attention.is_empty() && !is_recurrent),
    ];
    let traits = traits.into_iter().filter_map(|(name, holds)| holds.then_some(name));
    caches.collect::<BTreeSet<_>>().into_iter().chain(traits).join("+")
}
