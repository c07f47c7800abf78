//! The KV cache and recurrent state of the layers on one device (llama-kv-cache*.cpp, llama-memory-recurrent.cpp).

use super::context::{CellsAt, Context};
use crate::estimate::engines::layout::{CacheTypes, Caches, F32, Store, state_bytes, wide};
use crate::estimate::engines::model::Group;
use crate::formats::gguf::GgmlType;
use crate::shape::{self, Attention};

/// Quantized heads are first rotated by a Hadamard matrix of at least this size.
const ROTATION: u64 = 64;
/// On a card, a quantized tensor's last row is extended to a multiple of this.
const ROW_PADDING: u64 = 512;
const ALIGNMENT: u64 = 128;

#[derive(Default)]
pub struct Cache {
    cells: Caches,
    /// Rotation matrices and padding.
    fixed: u128,
    pub state: u128,
}

impl Cache {
    pub fn new(context: &Context, groups: &[Group]) -> Self {
        let mut cache = Self::default();
        for &Group { layer, count, .. } in groups {
            let attention = context.attention(layer);
            let mixer = layer.recurrent.map_or(0, |mixer| state_bytes(mixer, F32, F32));
            let state = mixer + attention.map_or(0, compressor_state);
            cache.state += count * context.slots * context.state_copies * state;
            match (attention, context.attentions.first()) {
                (Some(attention), _) => cache.add_layers(context, attention, count),
                // In a plain model, a layer without attention still has a cache, of no heads.
                (None, Some(other)) if !context.has_state => {
                    cache.add_store(context, Store { heads: 0, ..Store::attended(*other) }, count, false);
                }
                (None, _) => {}
            }
        }
        cache
    }

    pub fn bytes(&self, cells: &CellsAt) -> u128 {
        self.fixed + self.cells.bytes(|reach| cells.of(reach))
    }

    fn add_layers(&mut self, context: &Context, attention: Attention, count: u128) {
        Store::kept(attention).for_each(|store| self.add_store(context, store, count, false));
        if let Some(index) = Store::index(attention) {
            // MiniMax-M3's index is a cache like its others, with a V that nothing reads.
            let own_value = Store::attended(attention).value;
            self.add_store(
                context,
                Store { value: if context.has_state { 0 } else { own_value }, ..index },
                count,
                true,
            );
        }
    }

    fn add_store(&mut self, context: &Context, store: Store, count: u128, is_index: bool) {
        let CacheTypes { key, value } = context.types;
        let is_widened = !context.flash_attention && store.value > 0 && !is_index;
        let values = if is_widened { context.widest_value() } else { store.heads * store.value };
        let keys = store.heads * store.key;
        self.cells.add(store.reach, count * context.streams * (wide(key.bytes(keys)) + wide(value.bytes(values))));

        let mut fixed = padding(key, keys) + padding(value, values);
        // The index keys of a latent model are rotated whatever their type.
        if key.block_elements > 1 || is_index && context.widest_value() == 0 {
            fixed += rotation(store.key, 1 << store.key.trailing_zeros());
        }
        if value.block_elements > 1 {
            fixed += rotation(store.value, ROTATION);
        }
        self.fixed += count * fixed;
    }
}

fn rotation(head_size: u64, side: u64) -> u128 {
    if head_size > 0 && head_size.is_multiple_of(ROTATION) { F32 * wide(side).pow(2) } else { 0 }
}

fn padding(kind: GgmlType, row: u64) -> u128 {
    let missing = if kind.block_elements > 1 { row.next_multiple_of(ROW_PADDING) - row } else { 0 };
    wide(kind.bytes(missing).next_multiple_of(ALIGNMENT))
}

/// DeepSeek-V4 keeps the keys and scores of the group that it is compressing. Indexed layers overlap their groups,
/// which doubles both their length and their width.
fn compressor_state(attention: Attention) -> u128 {
    let shape::Cache::Compressed { size, ratio: Some(ratio) } = attention.cache else { return 0 };
    let width = attention.indexer.map_or(wide(size), |indexer| 4 * (wide(size) + wide(indexer.key)));
    2 * F32 * wide(ratio) * width
}
