//! Which layers go to which card, and what each card and the host then hold.

use std::ops::Range;

use super::cache::DeviceCache;
use super::compute::{CardPosition, ComputeBuffer};
use super::settings::{CellCounts, CellRule, ServerSettings};
use super::{ServerBuild, registry};
use crate::device::Platform;
use crate::estimate::allocation::{Allocator, saturating_u64};
use crate::estimate::constants::Allowances;
use crate::estimate::parts::layers::{LayerGroup, hold_alike};
use crate::estimate::{Allocation, Buffers, ByteRange, Launch, Refusal};
use crate::formats::gguf::GgmlType;

pub struct LlamaCppMemory {
    cell_rule: CellRule,
    cards: Vec<CardShare>,
    host: DeviceShare,
    reserve: ByteRange,
    is_unified: bool,
    experts_on_host: u64,
    /// Present where the shape is too thin to model the compute buffer.
    thin_allowances: Option<Allowances>,
    /// What the server leaves free on each card, by moving layers to the host if it has to.
    kept_free: u64,
}

/// What one card, or the host, holds.
struct DeviceShare {
    weights: u128,
    cache: DeviceCache,
    compute: ComputeBuffer,
}

enum CardShare {
    Own(Box<DeviceShare>),
    /// The middle cards of a long split mostly differ in their weights alone, so the rest is worked out once.
    LikeEarlier {
        card: usize,
        weights: u128,
    },
}

impl LlamaCppMemory {
    pub(super) fn new(launch: Launch, build: ServerBuild) -> Result<Self, Refusal> {
        let (model, options) = (launch.model, launch.options());
        let (weights, layers) = (model.weights, model.shape.layers.len());
        let on_cards = model.positions_on_cards(options.gpu_layers);
        let all_groups = model.all_groups();
        let server = ServerSettings::new(&all_groups, on_cards.start, launch)?;
        let offloaded_expert_layers = layers.min(options.cpu_moe_layers.try_into().unwrap_or(layers));

        let host_groups = model.groups(0..on_cards.start.min(layers));
        let mut host = DeviceShare::new(&host_groups, &server, ComputeBuffer::of_host(&server));
        host.weights += u128::from(weights.embedding);
        if !(build.reads_tables_from_disk && has_table_on_disk(launch)) {
            host.weights += u128::from(weights.lookups);
        }
        if on_cards.is_empty() {
            host.weights += u128::from(weights.output);
        }

        let mut experts_on_host = 0;
        let mut cards = Vec::with_capacity(server.cards);
        let mut middle_cards: Vec<(usize, Vec<LayerGroup>)> = Vec::new();
        for index in 0..server.cards {
            let positions = positions_on_card(launch, &on_cards, index);
            let own = positions.start.min(layers)..positions.end.min(layers);
            let regrouped = (own.len() < layers).then(|| model.groups_among(&all_groups, own.clone()));
            let groups = regrouped.as_deref().unwrap_or(&all_groups);
            let offloaded_groups = model.groups(own.start..offloaded_expert_layers.clamp(own.start, own.end));
            let has_output = !positions.is_empty() && positions.end == on_cards.end;

            // The other cards have inputs, outputs or borrowed tensors of their own.
            let is_plain_middle = index > 0
                && positions.end < on_cards.end
                && offloaded_groups.is_empty()
                && own.start <= server.last_caching_layer;
            if is_plain_middle && let Some(&(card, _)) = middle_cards.iter().find(|(_, it)| hold_alike(it, groups)) {
                cards.push(CardShare::LikeEarlier { card, weights: groups.iter().map(LayerGroup::bytes).sum() });
                continue;
            }

            let position = CardPosition { index, first_layer: own.start, has_output };
            let mut compute = ComputeBuffer::of_card(&server, groups, position);
            if index == 0 {
                let first_on_cards = own.start;
                compute.borrow_experts(
                    &server,
                    &model.groups(first_on_cards..offloaded_expert_layers.max(first_on_cards)),
                );
                compute.borrow_layers(&server, &host_groups);
            }
            let mut card = DeviceShare::new(groups, &server, compute);
            let offloaded_experts: u128 = offloaded_groups.iter().map(|group| u128::from(group.experts.bytes)).sum();
            card.weights = card.weights.saturating_sub(offloaded_experts);
            experts_on_host += offloaded_experts;
            if has_output {
                card.add_output_layer(launch);
            }
            cards.push(CardShare::Own(Box::new(card)));
            if is_plain_middle && let Some(groups) = regrouped {
                middle_cards.push((index, groups));
            }
        }
        Ok(Self {
            cell_rule: server.cell_rule,
            cards,
            host,
            reserve: runtime_reserve(launch),
            is_unified: launch.platform.is_unified(),
            experts_on_host: saturating_u64(experts_on_host),
            thin_allowances: model.is_thin(&all_groups).then_some(launch.constants.allowances),
            kept_free: build.kept_free,
        })
    }

    /// The most that one context checkpoint of every slot takes in RAM; 0 for a model that needs none.
    pub(super) fn checkpoint_bytes(&self, context: u64) -> u128 {
        let cells = self.cell_rule.at(context);
        let caches = (0..self.cards.len()).map(|card| self.cache_of(card));
        caches.chain([&self.host.cache]).map(|cache| cache.checkpoint_bytes(&cells)).sum()
    }

    fn cache_of(&self, card: usize) -> &DeviceCache {
        match &self.cards[card] {
            CardShare::Own(share) => &share.cache,
            CardShare::LikeEarlier { card, .. } => self.cache_of(*card),
        }
    }
}

impl Allocator for LlamaCppMemory {
    fn allocate(&self, context: u64) -> Allocation {
        let cells = self.cell_rule.at(context);
        let mut cards: Vec<Buffers> = Vec::with_capacity(self.cards.len());
        for share in &self.cards {
            cards.push(match *share {
                CardShare::Own(ref share) => Buffers { reserve: self.reserve, ..share.buffers(&cells) },
                CardShare::LikeEarlier { card, weights } => Buffers { weights: saturating_u64(weights), ..cards[card] },
            });
        }
        let mut host = self.host.buffers(&cells);
        if self.is_unified {
            cards[0] = cards[0].plus(std::mem::take(&mut host));
        }
        host.weights = host.weights.saturating_add(self.experts_on_host);
        for card in &mut cards {
            if let Some(allowances) = &self.thin_allowances {
                allow_for_compute(card, context, allowances);
            }
            // Pools grow into the memory that is kept free, so they are not counted on top of it.
            card.compute_range.high = card.compute_range.high.max(card.compute.saturating_add(self.kept_free));
        }
        Allocation { cards, host }
    }
}

impl DeviceShare {
    fn new(groups: &[LayerGroup], server: &ServerSettings, compute: ComputeBuffer) -> Self {
        Self { weights: groups.iter().map(LayerGroup::bytes).sum(), cache: DeviceCache::new(server, groups), compute }
    }

    fn add_output_layer(&mut self, launch: Launch) {
        let weights = launch.model.weights;
        self.weights += u128::from(weights.output);
        let has_tied_output = weights.tied && !launch.variant.record.is_encoder();
        let tied_matrix = if has_tied_output { u128::from(weights.embedding) } else { 0 };
        if !maps_the_file(launch.platform) {
            self.weights += tied_matrix;
        } else if launch.platform == Platform::Cpu && may_be_repacked(launch) {
            // A repacked matrix takes the place of its mapped pages, except this one, whose rows are still looked up.
            self.compute.allow_for(tied_matrix);
        }
    }

    fn buffers(&self, cells: &CellCounts) -> Buffers {
        let (compute, compute_range) = self.compute.bytes(cells);
        Buffers {
            weights: saturating_u64(self.weights),
            kv_cache: saturating_u64(self.cache.bytes(cells)),
            state: saturating_u64(self.cache.state),
            compute,
            compute_range,
            reserve: ByteRange::default(),
        }
    }
}

/// A card's part of the positions that are on the cards, in proportion to its share as `-ts` gives it.
fn positions_on_card(launch: Launch, on_cards: &Range<usize>, card: usize) -> Range<usize> {
    let start_of = |card: usize| {
        let (shares_before, all_shares) = match launch.settings.layer_split.as_slice() {
            [] => (card as u64, launch.options().gpus),
            shares => (shares.iter().take(card).sum(), shares.iter().sum()),
        };
        on_cards.start + (shares_before * on_cards.len() as u64).div_ceil(all_shares.max(1)) as usize
    };
    start_of(card)..start_of(card + 1)
}

/// Whether the device computes from the mapped file itself. Every other one holds a copy of its weights.
fn maps_the_file(platform: Platform) -> bool {
    matches!(platform, Platform::Metal | Platform::Cpu)
}

/// Which quantized types are repacked depends on the CPU's instructions (ggml-cpu/repack.cpp). Floats never are.
fn may_be_repacked(launch: Launch) -> bool {
    let floats = [GgmlType::F32.id, GgmlType::F16.id, GgmlType::BF16.id];
    launch.variant.is_computed() || launch.variant.storage.tensor_types.iter().any(|id| !floats.contains(id))
}

/// A large per-layer table is read row by row from the mapped file. With an integrated GPU, no file is mapped.
fn has_table_on_disk(launch: Launch) -> bool {
    let constants = &launch.constants.engines.llama_cpp;
    let is_integrated = launch.platform.is_unified() && !maps_the_file(launch.platform);
    u128::from(launch.model.weights.lookups) > constants.lazy_table_mib.bytes()
        && !is_integrated
        && registry::is_one_of(launch.variant, &constants.lazy_table_architectures)
}

/// A GPU's runtime context or, where the RAM is all that there is, the server's own process.
fn runtime_reserve(launch: Launch) -> ByteRange {
    if launch.platform != Platform::Cpu {
        return launch.runtime_context();
    }
    let [low, high] = launch.constants.engines.llama_cpp.cpu_process_mib;
    ByteRange::new(low.bytes().min(high.bytes()), high.bytes())
}

fn allow_for_compute(card: &mut Buffers, context: u64, allowances: &Allowances) {
    let percent_of = |bytes: u128, percent: u8| bytes * u128::from(percent) / 100;
    let cache = u128::from(card.kv_cache) + u128::from(card.state);
    let mut most = allowances.thin_mib.bytes() + percent_of(u128::from(card.weights) + cache, allowances.thin_percent);
    if context >= allowances.thin_long_context {
        most += percent_of(cache, allowances.thin_long_percent).min(allowances.thin_long_most_mib.bytes());
    }
    let least = allowances.least_compute_mib.bytes().min(most);
    (card.compute, card.compute_range) = (saturating_u64(least.midpoint(most)), ByteRange::new(least, most));
}
