//! llama-server, and Ollama, which runs it with one slot.

mod cache;
mod compute;
mod context;

use std::ops::Range as Layers;

use cache::Cache;
use compute::Compute;
use context::{Cells, Context};

use super::layout::wide;
use super::model::{Group, Model};
use super::{Allocation, Allocator, Buffers, Range, Refusal, Run, narrow};
use crate::estimate::Settings;
use crate::estimate::constants::Allowances;

pub struct LlamaCpp<'a> {
    cells: Cells,
    cards: Vec<Device>,
    host: Device,
    reserve: Range,
    is_unified: bool,
    /// Where the shape is too thin to model the compute buffer.
    thin: Option<&'a Allowances>,
}

struct Device {
    weights: u128,
    cache: Cache,
    compute: Compute,
}

/// `-ngl` counts back from the output layer, through the MTP blocks, to the first block.
fn positions(model: Model, settings: &Settings) -> Layers<usize> {
    let all = model.shape.layers.len() + model.weights.mtp_blocks as usize + 1;
    all - settings.gpu_layers.map_or(all, |asked| all.min(asked.try_into().unwrap_or(all)))..all
}

/// The layers before this one stay on the host. It may lie past the last one.
pub fn first_layer_on_cards(model: Model, settings: &Settings) -> usize {
    positions(model, settings).start
}

impl<'a> LlamaCpp<'a> {
    pub(super) fn new(model: Model, run: Run<'_, 'a>) -> Result<Self, Refusal> {
        let (settings, weights, layers) = (run.settings, model.weights, model.shape.layers.len());
        let positions = positions(model, settings);
        let all = model.all_groups();
        let context = Context::new(model, &all, positions.start, run)?;
        let expert_layers = layers.min(settings.cpu_moe_layers.try_into().unwrap_or(layers));

        let on_host = model.groups(0..positions.start.min(layers));
        let mut host = Device::holding(&on_host, &context, Compute::of_host(&context));
        host.weights += wide(weights.embedding) + wide(weights.lookups);
        if positions.is_empty() {
            host.weights += wide(weights.output);
        }

        let count = settings.gpus as usize;
        let start = |card: usize| positions.start + (card * positions.len()).div_ceil(count);
        let mut cards = Vec::with_capacity(count);
        for index in 0..count {
            let own = start(index).min(layers)..start(index + 1).min(layers);
            let regrouped = (own.len() < layers).then(|| model.groups(own.clone()));
            let groups = regrouped.as_deref().unwrap_or(&all);
            let lent = model.groups(own.start..expert_layers.clamp(own.start, own.end));
            let has_output = start(index) < start(index + 1) && start(index + 1) == positions.end;

            let mut compute = Compute::of_card(&context, groups, index, own.start, has_output);
            compute.borrow_experts(&context, &lent);
            if index == 0 {
                compute.borrow_layers(&context, &on_host);
            }
            let mut card = Device::holding(groups, &context, compute);
            let experts_on_host: u128 = lent.iter().map(|group| wide(group.experts.bytes)).sum();
            card.weights = card.weights.saturating_sub(experts_on_host);
            host.weights += experts_on_host;
            if has_output {
                // Where host and card are one memory, the mapped embedding serves both.
                let is_copied = weights.tied && !(run.platform.is_unified() && index == 0);
                card.weights += wide(weights.output) + if is_copied { wide(weights.embedding) } else { 0 };
            }
            cards.push(card);
        }
        let thin = model.is_thin(&all).then_some(&run.constants.allowances);
        Ok(Self {
            cells: context.cells,
            cards,
            host,
            reserve: run.reserve(),
            is_unified: run.platform.is_unified(),
            thin,
        })
    }
}

impl Allocator for LlamaCpp<'_> {
    fn allocate(&self, context: u64) -> Allocation {
        let cells = self.cells.at(context);
        let buffers = |device: &Device| {
            let (compute, compute_range) = device.compute.bytes(&cells);
            Buffers {
                weights: narrow(device.weights),
                kv_cache: narrow(device.cache.bytes(&cells)),
                state: narrow(device.cache.state),
                compute,
                compute_range,
                reserve: Range::default(),
            }
        };
        let mut cards: Vec<_> =
            self.cards.iter().map(|card| Buffers { reserve: self.reserve, ..buffers(card) }).collect();
        let mut host = buffers(&self.host);
        if self.is_unified {
            cards[0] = cards[0].plus(std::mem::take(&mut host));
        }
        if let Some(allowances) = self.thin {
            cards.iter_mut().for_each(|card| allow_for_compute(card, context, allowances));
        }
        Allocation { cards, host }
    }
}

impl Device {
    fn holding(groups: &[Group], context: &Context, compute: Compute) -> Self {
        Self { weights: groups.iter().map(Group::bytes).sum(), cache: Cache::new(context, groups), compute }
    }
}

fn allow_for_compute(card: &mut Buffers, context: u64, allowances: &Allowances) {
    let cache = wide(card.kv_cache) + wide(card.state);
    let mut most = allowances.thin_mib.bytes() + (wide(card.weights) + cache) * wide(allowances.thin_percent) / 100;
    if context >= allowances.thin_long_context {
        most += (cache * wide(allowances.thin_long_percent) / 100).min(allowances.thin_long_most_mib.bytes());
    }
    let least = allowances.least_compute_mib.bytes().min(most);
    (card.compute, card.compute_range) = (narrow(least.midpoint(most)), Range::new(least, most));
}
