//! What would fit when a question does not. Each piece changes one thing, by as little as leaves headroom.

use std::cmp::Reverse;

use itertools::Itertools;
use serde::Serialize;

use super::{CARD_COUNTS, Question};
use crate::estimate::CacheType;
use crate::estimate::engines::{loads, offload_steps};
use crate::variant::Variant;

/// A shorter context is of no use.
const LEAST_CONTEXT: u64 = 256;
/// Finest first. Each engine refuses the ones that it lacks.
const SMALLER_CACHES: [CacheType; 3] = [CacheType::Q8_0, CacheType::Fp8, CacheType::Q4_0];

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "change", content = "to", rename_all = "snake_case")]
pub enum Change {
    Context(u64),
    Variant(String),
    CacheType(CacheType),
    CpuMoeLayers(u64),
    GpuLayers(u64),
    Gpus(u64),
}

impl Change {
    /// The arguments of `vramdex fit` that make this change.
    pub fn arguments(&self) -> Vec<String> {
        let (flags, value): (&[&str], _) = match self {
            Self::Context(tokens) => (&["--context"], tokens.to_string()),
            Self::Variant(name) => (&["--variant"], name.clone()),
            Self::CacheType(kind) => (&["--cache-type-k", "--cache-type-v"], kind.to_string()),
            Self::CpuMoeLayers(layers) => (&["--n-cpu-moe"], layers.to_string()),
            Self::GpuLayers(layers) => (&["--gpu-layers"], layers.to_string()),
            Self::Gpus(cards) => (&["--gpus"], cards.to_string()),
        };
        flags.iter().flat_map(|flag| [(*flag).to_owned(), value.clone()]).collect()
    }
}

#[derive(Debug, Clone)]
pub struct Advice<'a> {
    pub change: Change,
    /// The question with the change made.
    pub question: Question<'a>,
}

impl<'a> Question<'a> {
    /// Empty where there is headroom already. `variants` are the model's others.
    pub fn advice(&self, variants: &'a [Variant]) -> Vec<Advice<'a>> {
        if self.device.is_none() || self.has_headroom() {
            return Vec::new();
        }
        let (most_layers, most_moe_layers) = offload_steps(self.variant);
        let layers_now = self.settings.gpu_layers.map_or(most_layers, |layers| layers.min(most_layers));
        let more_moe_layers = self.settings.cpu_moe_layers.saturating_add(1)..=most_moe_layers;
        let more_cards = CARD_COUNTS.into_iter().filter(|cards| *cards > self.settings.gpus);
        let pieces = [
            self.first_with_headroom(self.shorter_context(), variants),
            self.first_with_headroom(self.smaller_variants(variants), variants),
            self.first_with_headroom(SMALLER_CACHES.map(Change::CacheType), variants),
            self.first_with_headroom(more_moe_layers.map(Change::CpuMoeLayers), variants),
            self.first_with_headroom((1..layers_now).rev().map(Change::GpuLayers), variants),
            self.first_with_headroom(more_cards.map(Change::Gpus), variants),
        ];
        pieces.into_iter().flatten().collect()
    }

    fn shorter_context(&self) -> Option<Change> {
        let longest = self.estimator().ok()?.max_context(self.device?.usable());
        (longest >= LEAST_CONTEXT).then_some(Change::Context(longest))
    }

    /// Largest first, and published files before computed ones.
    fn smaller_variants(&self, variants: &[Variant]) -> impl Iterator<Item = Change> {
        let is_candidate = |variant: &&Variant| {
            loads(self.settings.engine, variant.format) && variant.weight_bytes() < self.variant.weight_bytes()
        };
        let ranked =
            variants.iter().filter(is_candidate).sorted_by_key(|v| (v.is_computed(), Reverse(v.weight_bytes())));
        ranked.map(|variant| Change::Variant(variant.name.clone()))
    }

    fn first_with_headroom(
        &self,
        changes: impl IntoIterator<Item = Change>,
        variants: &'a [Variant],
    ) -> Option<Advice<'a>> {
        let mut pieces = changes.into_iter().map(|change| Advice { question: self.changed(&change, variants), change });
        pieces.find(|advice| advice.question.has_headroom())
    }

    fn changed(&self, change: &Change, variants: &'a [Variant]) -> Self {
        match *change {
            Change::Context(context) => Self { context, ..self.clone() },
            Change::Variant(ref name) => {
                let variant = variants.iter().find(|variant| variant.name == *name).unwrap_or(self.variant);
                Self { variant, ..self.clone() }
            }
            Change::CacheType(kind) => {
                self.with(|settings| (settings.cache_type_k, settings.cache_type_v) = (kind, kind))
            }
            Change::CpuMoeLayers(layers) => self.with(|settings| settings.cpu_moe_layers = layers),
            Change::GpuLayers(layers) => self.with(|settings| settings.gpu_layers = Some(layers)),
            Change::Gpus(cards) => self.with(|settings| settings.gpus = cards),
        }
    }
}
