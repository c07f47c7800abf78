//! A shape with its weights, as engines see it.

use std::ops::Range;

use crate::estimate::Refusal;
use crate::formats::Format;
use crate::model::Variant;
use crate::shape::{Attention, Cache, Dim, Layer, Role, Shape, Span, Trait, Traits};
use crate::weights::{Block, Part, Weights};

#[derive(Clone, Copy)]
pub struct LoadedModel<'a> {
    pub shape: &'a Shape,
    pub weights: &'a Weights,
    pub traits: &'a Traits,
    pub format: Format,
}

/// Layers that compute and cache alike. Their parts hold the bytes of all of them.
pub struct LayerGroup<'a> {
    pub layer: &'a Layer,
    pub count: u128,
    pub dense: Part,
    pub experts: Part,
}

impl<'a> LoadedModel<'a> {
    pub fn of(variant: &'a Variant) -> Result<Self, Refusal> {
        let (Some(shape), Some(weights)) = (&variant.record.shape, &variant.weights) else {
            return Err(Refusal::Settings(format!("{} has no shape or no weights to price", variant.name)));
        };
        Ok(Self { shape, weights, traits: &variant.record.traits, format: variant.format })
    }

    /// The positions that are on the cards. They count back from the output layer, through the MTP blocks, to the
    /// first block, so the start may lie past the last block.
    pub fn positions_on_cards(self, gpu_layers: Option<u64>) -> Range<usize> {
        let all = self.shape.layers.len() + self.weights.mtp_blocks as usize + 1;
        let on_cards = gpu_layers.map_or(all, |asked| all.min(asked.try_into().unwrap_or(all)));
        all - on_cards..all
    }

    pub fn groups(self, layers: Range<usize>) -> Vec<LayerGroup<'a>> {
        let mut blocks = self.weights.blocks.iter_from(layers.start);
        let mut groups: Vec<LayerGroup> = Vec::new();
        for run in self.shape.layers[layers].chunk_by(are_alike) {
            let place = groups.iter().position(|group| are_alike(group.layer, &run[0])).unwrap_or_else(|| {
                groups.push(LayerGroup::empty(&run[0]));
                groups.len() - 1
            });
            groups[place].add(run.len(), blocks.by_ref());
        }
        groups
    }

    /// The same as [`Self::groups`], but quicker where `all_groups` shows that all layers are alike, as they mostly are.
    pub fn groups_among(self, all_groups: &[LayerGroup], layers: Range<usize>) -> Vec<LayerGroup<'a>> {
        if all_groups.len() != 1 || layers.is_empty() {
            return self.groups(layers);
        }
        let mut group = LayerGroup::empty(&self.shape.layers[layers.start]);
        group.add(layers.len(), self.weights.blocks.iter_from(layers.start));
        vec![group]
    }

    pub fn all_groups(self) -> Vec<LayerGroup<'a>> {
        self.groups(0..self.shape.layers.len())
    }

    /// Whether the shape lacks the widths that buffers are sized by.
    pub fn is_thin(self, groups: &[LayerGroup]) -> bool {
        let has_widths = |layer: &Layer| layer.feed_forward > 0 || layer.experts.is_some() || layer.recurrent.is_some();
        let is_guessed = |layer: &Layer| layer.attention.is_some_and(|a| matches!(a.cache, Cache::FullWidth { .. }));
        let mut layers = groups.iter().map(|group| group.layer);
        self.shape.vocabulary == 0 || !layers.clone().any(has_widths) || layers.any(is_guessed)
    }

    /// The 16-bit activations of one token in the widest layer, when its feed-forward is cut into `shards`.
    pub fn activation_bytes_per_token(self, groups: &[LayerGroup], shards: u128) -> u128 {
        let widest = groups.iter().map(|group| group.widest_activation()).max().unwrap_or(0);
        2 * (3 * widest / shards + 4 * u128::from(self.shape.width))
    }

    /// How an engine caches this model's layers, given the traits that say where it departs from the shape.
    pub fn cache_quirks(self, ignores_window: Trait, expands_latent: Trait) -> CacheQuirks {
        CacheQuirks {
            ignores_window: self.traits.contains(&ignores_window),
            expands_latent: self.traits.contains(&expands_latent),
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct CacheQuirks {
    ignores_window: bool,
    expands_latent: bool,
}

impl CacheQuirks {
    /// The layer's attention as the engine caches it.
    pub fn attention(self, layer: &Layer) -> Option<Attention> {
        let mut attention = layer.attention?;
        if self.ignores_window {
            attention.span = Span::Full;
        }
        if let Cache::Latent { key, value, .. } = attention.cache
            && self.expands_latent
        {
            attention.cache = Cache::Heads { kv_heads: attention.heads, key, value };
        }
        Some(attention)
    }
}

/// The largest values of the two offload options that change anything for a variant.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct OffloadLimits {
    /// The blocks, then the MTP blocks, then the output layer.
    pub gpu_layers: u64,
    /// The blocks up to the last one with experts.
    pub cpu_moe_layers: u64,
}

impl OffloadLimits {
    pub fn of(variant: &Variant) -> Self {
        let layers = variant.record.shape.as_ref().map_or(&[][..], |shape| &shape.layers);
        let mtp_blocks = variant.weights.as_ref().map_or(0, |weights| weights.mtp_blocks);
        let last_mixture = layers.iter().rposition(|layer| layer.experts.is_some());
        Self {
            gpu_layers: layers.len() as u64 + mtp_blocks + 1,
            cpu_moe_layers: last_mixture.map_or(0, |index| index as u64 + 1),
        }
    }
}

#[inline]
fn are_alike(a: &Layer, b: &Layer) -> bool {
    a.feed_forward == b.feed_forward
        && a.attention == b.attention
        && a.recurrent == b.recurrent
        && a.experts == b.experts
        && a.tail_bytes == b.tail_bytes
}

/// Whether two cards hold the same kinds and numbers of layers, whatever their weights.
pub fn hold_alike(a: &[LayerGroup], b: &[LayerGroup]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.count == b.count && are_alike(a.layer, b.layer))
}

impl<'a> LayerGroup<'a> {
    fn empty(layer: &'a Layer) -> Self {
        Self { layer, count: 0, dense: Part::default(), experts: Part::default() }
    }

    fn add(&mut self, count: usize, blocks: impl Iterator<Item = Block>) {
        self.count += count as u128;
        let add = |(dense, experts): (Part, Part), block: Block| (dense.plus(block.dense), experts.plus(block.experts));
        (self.dense, self.experts) = blocks.take(count).fold((self.dense, self.experts), add);
    }

    pub fn bytes(&self) -> u128 {
        u128::from(self.dense.bytes) + u128::from(self.experts.bytes)
    }

    /// The elements of one token in the widest tensor that the layer computes.
    pub fn widest_activation(&self) -> u128 {
        let Layer { feed_forward, experts, recurrent, .. } = *self.layer;
        let routed = experts.map_or(0, |experts| experts.used.get() * experts.width.get());
        u128::from(feed_forward.max(routed).max(recurrent.map_or(0, |mixer| mixer.inner)))
    }

    /// Whether one matrix leads into the feed-forward, where most models have a gate beside it.
    pub fn is_gateless(&self) -> bool {
        let params = |roles: &[Role]| -> u64 {
            self.layer.tensors.iter().filter(|tensor| roles.contains(&tensor.role)).map(|t| t.params()).sum()
        };
        let down = params(&[Role::Down, Role::ExpertDown]);
        down > 0 && params(&[Role::Gate, Role::Up, Role::ExpertGate, Role::ExpertUp]) <= down
    }
}

impl From<Dim> for u128 {
    fn from(dim: Dim) -> Self {
        dim.get().into()
    }
}
