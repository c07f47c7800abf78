//! No engine named: the layout's own cache.

use super::{Allocation, Allocator, Buffers, Range};
use crate::shape::{Shape, Span};
use crate::weights::Weights;

pub struct Generic<'a> {
    pub shape: &'a Shape,
    pub weights: &'a Weights,
    pub sequences: u64,
}

impl Allocator for Generic<'_> {
    fn allocate(&self, context: u64) -> Allocation {
        let cached = self.shape.layers.iter().filter_map(|layer| layer.attention).map(|attention| {
            let tokens = match attention.span {
                Span::Full => context,
                Span::Window(size) | Span::Chunk(size) => context.min(size.get()),
            };
            (2 * attention.cache.elements()).saturating_mul(tokens * self.sequences)
        });
        let weights = self.weights.total;
        let compute_range = Range { low: 64 << 20, high: ((512 << 20) + weights / 20).max(640 << 20) };
        let kv_cache = cached.fold(0, u64::saturating_add);
        let card = Buffers { weights, kv_cache, compute: compute_range.low, compute_range, ..Buffers::default() };
        Allocation { cards: vec![card], host: Buffers::default() }
    }
}
