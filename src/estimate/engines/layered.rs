//! Engines that hold the whole model on the cards, and deal its layers out evenly if there are several.

use super::layout::wide;
use super::model::Model;
use super::{Allocation, Allocator, Buffers, Range, Refusal, Run, narrow, transformers};

/// Each card's weights and share of the layers.
pub struct Split(Vec<(u64, u128)>);

/// `price` gives all layers' cache and state, and one card's other buffers.
pub struct Layered<F> {
    pub split: Split,
    pub price: F,
}

impl Split {
    pub fn new(model: Model, cards: u64) -> Result<Self, Refusal> {
        let (layers, cards, weights) = (model.shape.layers.len(), cards as usize, model.weights);
        if cards > layers.max(1) {
            return Err(Refusal::NoSplit(format!("{layers} layers cannot be spread over {cards} cards")));
        }
        let mut blocks = weights.blocks.iter();
        let share = |card: usize| {
            let count = (card + 1) * layers / cards - card * layers / cards;
            let mut bytes: u128 = blocks.by_ref().take(count).map(|block| wide(block.bytes())).sum();
            if card == 0 {
                bytes += wide(weights.embedding) + wide(weights.lookups);
            }
            if card == cards - 1 {
                bytes += wide(weights.output) + if weights.tied && card > 0 { wide(weights.embedding) } else { 0 };
            }
            (narrow(bytes), count as u128)
        };
        Ok(Self((0..cards).map(share).collect()))
    }

    pub fn most_weights(&self) -> u64 {
        self.0.iter().map(|(weights, _)| *weights).max().unwrap_or(0)
    }
}

impl<F: Fn(u64) -> Buffers> Allocator for Layered<F> {
    fn allocate(&self, context: u64) -> Allocation {
        let whole = (self.price)(context);
        let all_layers = self.split.0.iter().map(|(_, layers)| layers).sum::<u128>().max(1);
        let card = |&(weights, layers): &(u64, u128)| {
            let share = |bytes| narrow((wide(bytes) * layers).div_ceil(all_layers));
            Buffers { weights, kv_cache: share(whole.kv_cache), state: share(whole.state), ..whole }
        };
        Allocation { cards: self.split.0.iter().map(card).collect(), host: Buffers::default() }
    }
}

/// The library reads a prompt in one piece. The low end has a short one, and the high end one that fills the context.
pub fn transformers<'a>(model: Model<'a>, run: Run) -> Result<Layered<impl Fn(u64) -> Buffers + use<'a>>, Refusal> {
    let (sequences, reserve) = (run.sequences(), run.reserve());
    let least = run.constants.allowances.least_compute_mib.bytes();
    let buffer_cache = run.constants.allowances.buffer_cache_mib.bytes();
    let a_token = sequences * model.activations_a_token(&model.all_groups(), 1);
    let price = move |context| {
        let transformers::CacheBytes { kv_cache, state } = transformers::cache(model.shape, context, narrow(sequences));
        let compute_range = Range::new(least, least + buffer_cache + a_token * wide(context));
        Buffers { weights: 0, kv_cache, state, compute: narrow(least), compute_range, reserve }
    };
    Ok(Layered { split: Split::new(model, run.settings.gpus)?, price })
}
