//! The compute buffer of one device. Layers reuse it, so it holds the graph's inputs and the largest step of any layer.
//!
//! Where a count is "fitted", it depends on how ggml's allocator fragments the buffer, and was chosen to match
//! llama-cpp-one-card.csv and llama-cpp-placement.csv in catalog/builtin/measurements.

use itertools::Itertools;

use super::settings::{CellCounts, ServerSettings, uses_cuda_back_end};
use super::steps::{
    LargestStep, StepSize, attention_steps, cache_copy, cuda_attention_scratch, feed_forward_step, keys_copy,
    recurrent_step, vulkan_attention_scratch,
};
use crate::device::Platform;
use crate::estimate::ByteRange;
use crate::estimate::allocation::saturating_u64;
use crate::estimate::parts::cache::{F16, F32};
use crate::estimate::parts::layers::LayerGroup;
use crate::shape::{Recurrent, RecurrentKind};

const I32: u128 = 4;
const I64: u128 = 8;
/// `block_q8_1` in ggml-common.h, into which a quantized product first turns its input.
const Q8_1_BLOCK_BYTES: u128 = 36;
const Q8_1_BLOCK_ELEMENTS: u128 = 32;
/// `GGML_SCHED_MAX_COPIES`: a pipelined card holds each of its inputs this many times.
const PIPELINE_COPIES: u128 = 4;

/// Hidden states that live through every layer: the paths of `build_inp_embd`, and the residual. Fitted.
const LASTING_STATES: LastingStates = LastingStates { alone: 4, first_of_pipeline: 16, later_in_pipeline: 11 };
/// The same for DeepSeek-V4, which has four residual streams. Fitted.
const LASTING_STATES_OF_FOUR_STREAMS: LastingStates =
    LastingStates { alone: 13, first_of_pipeline: 15, later_in_pipeline: 34 };
/// Gemma's per-layer inputs, as they are looked up and as they are projected.
const PER_LAYER_INPUT_TENSORS: u128 = 2;
/// The last hidden state and its norm, which are alive beside the logits.
const OUTPUT_STATES: u128 = 2;
/// The gate and the up projection, which are alive while a borrowed matrix multiplies.
const BORROWED_GATED_TENSORS: u128 = 2;
/// Tensors of a mixer's inner size that come back from, and that come from, a neighbouring card. Fitted.
const CROSSINGS_FROM_NEXT_CARD: u128 = 1;
const CROSSINGS_FROM_PREVIOUS_CARD: u128 = 2;

/// Hidden states by which fragmentation may move the buffer down, and up. Fitted.
const STATES_BELOW: u128 = 3;
const STATES_ABOVE: u128 = 6;
/// A borrowed weight moves it either way by up to its size over this. Fitted.
const BORROWED_DOUBT_DIVISOR: u128 = 4;
/// The low end is at least the best figure over this, which matters where the context is less than a micro-batch.
const LEAST_SHARE_DIVISOR: u128 = 2;

struct LastingStates {
    alone: u128,
    first_of_pipeline: u128,
    later_in_pipeline: u128,
}

/// Where a card stands among the others.
#[derive(Clone, Copy)]
pub struct CardPosition {
    pub index: usize,
    pub first_layer: usize,
    pub has_output: bool,
}

#[derive(Default)]
pub struct ComputeBuffer {
    /// Alive throughout.
    lasting: StepSize,
    /// Alive throughout, once for each micro-batch in flight.
    masks: Vec<StepSize>,
    /// The same, for what comes from other cards. The scheduler may leave it there, so the low end has none of it.
    handovers: Vec<StepSize>,
    /// The card's layers may leave their attention to an earlier card, so that only the logits are certain.
    may_stay_empty: bool,
    /// The micro-batches that are in flight beside the first, and the hidden states that they add.
    further_micro_batches: u128,
    pipeline_bytes_per_token: u128,
    steps: LargestStep,
    /// The logits, which come when the inputs are no longer needed.
    output: StepSize,
    /// Taken outside the buffer during a run, on top of `workspace`.
    scratch: LargestStep,
    workspace: u128,
    /// Bytes for each token of the micro-batch by which fragmentation may move the buffer down, and up.
    doubt_below: u128,
    doubt_above: u128,
    /// The largest weight tensor and the caches that the card copies from the host.
    borrowed_weight: u128,
    borrowed_caches: LargestStep,
    /// At long contexts, the room of one layer's borrowed keys may be split before the next layer's come.
    stranded_keys: LargestStep,
    /// Unlike layers can leave one borrowed expert tensor's room unfit for the next one.
    stranded_weight: u128,
}

impl ComputeBuffer {
    /// The host holds the logits, and a GPU's inputs before they are copied to it.
    pub fn of_host(server: &ServerSettings) -> Self {
        let logits = StepSize { fixed: F32 * server.vocabulary * server.slots, ..StepSize::default() };
        if server.platform == Platform::Cpu {
            return Self { lasting: logits, ..Self::default() };
        }
        Self {
            lasting: StepSize { bytes_per_token: LASTING_STATES.alone * F32 * server.width, ..logits },
            ..Self::with_masks(server)
        }
    }

    /// With no GPU, the CPU is the one card.
    pub fn of_card(server: &ServerSettings, groups: &[LayerGroup], position: CardPosition) -> Self {
        let hidden_state = F32 * server.width;
        let states = if server.is_compressed() { LASTING_STATES_OF_FOUR_STREAMS } else { LASTING_STATES };
        let per_layer_inputs = PER_LAYER_INPUT_TENSORS * F32 * server.per_layer_inputs;
        let mut buffer = Self {
            lasting: StepSize::per_token(states.alone * hidden_state + per_layer_inputs),
            workspace: if uses_cuda_back_end(server.platform) { server.constants.pool_mib.bytes() } else { 0 },
            doubt_below: STATES_BELOW * hidden_state,
            doubt_above: states_above(server, groups) * hidden_state,
            ..Self::with_masks(server)
        };
        if server.is_pipelined {
            let in_pipeline = if position.index == 0 { states.first_of_pipeline } else { states.later_in_pipeline };
            buffer.pipeline_bytes_per_token = (in_pipeline - states.alone) * hidden_state;
            if position.index == 0 {
                // The host looks the per-layer inputs up, so they are among the first card's inputs.
                buffer.pipeline_bytes_per_token += buffer.further_micro_batches * F32 * server.per_layer_inputs;
            }
        }
        buffer.add_handovers(server, groups, position);
        for group in groups {
            buffer.add_steps(server, group);
        }
        if server.strands_cache_copy {
            buffer.steps.extend(groups.first().and_then(|first| step_above_cache_copy(server, first)));
        }
        if position.has_output {
            let logits = F32 * server.vocabulary;
            buffer.output = StepSize::per_token(OUTPUT_STATES * hidden_state);
            if server.constants.logits_for_every_token {
                buffer.output.bytes_per_token += logits;
            } else {
                buffer.output.fixed = logits * server.slots;
            }
        }
        buffer
    }

    /// Memory that the run may or may not take, so that it counts in the high end only.
    pub fn allow_for(&mut self, bytes: u128) {
        self.workspace += bytes;
    }

    /// Prompts run on the first card even in the host's layers, with copies of their weights and caches.
    pub fn borrow_layers(&mut self, server: &ServerSettings, groups: &[LayerGroup]) {
        for group in groups {
            self.add_steps(server, group);
            let tensors = if group.is_gateless() { 1 } else { BORROWED_GATED_TENSORS };
            let bytes_per_token = F32 * (tensors * u128::from(group.layer.feed_forward) + server.width);
            self.borrow_weight(u128::from(group.dense.largest), bytes_per_token);
            self.borrow_expert_tensor(server, group);
            if let Some(attention) = server.attention(group.layer).filter(|_| !server.is_compressed()) {
                let copy = cache_copy(server, attention);
                for step in attention_steps(server, attention) {
                    self.steps.add(StepSize { bytes_per_cell: step.bytes_per_cell + copy.bytes_per_cell, ..step });
                }
                self.borrowed_caches.add(copy);
                self.stranded_keys.add(keys_copy(server, attention));
            }
        }
    }

    /// The routed experts that are on the host also run on the first card, whichever card has the rest of their layer.
    pub fn borrow_experts(&mut self, server: &ServerSettings, groups: &[LayerGroup]) {
        for group in groups {
            self.borrow_expert_tensor(server, group);
        }
        let attends_alike = server.attentions.iter().map(|attention| (attention.span, attention.cache)).all_equal();
        if server.has_state || !attends_alike {
            let gated = groups.iter().filter(|group| !group.is_gateless());
            self.stranded_weight = gated.map(|group| u128::from(group.experts.largest)).max().unwrap_or(0);
        }
    }

    /// The best figure, and the range with what a run adds.
    pub fn bytes(&self, cells: &CellCounts) -> (u64, ByteRange) {
        let (step, output) = (self.steps.bytes(cells), self.output.bytes(cells));
        let total = |sizes: &[StepSize]| sizes.iter().map(|size| size.bytes(cells)).sum::<u128>();
        let (lasting, masks) = (self.lasting.bytes(cells), total(&self.masks));
        // If a pipeline's buffers do not fit, llama.cpp tries again without one (llama-context.cpp).
        let least = if self.may_stay_empty { output } else { (lasting + masks + step).max(output) };
        let in_flight = (1 + self.further_micro_batches) * (masks + total(&self.handovers));
        let inputs = lasting + in_flight + self.pipeline_bytes_per_token * cells.tokens;
        let packed = (inputs + step).max(output);

        // At worst, no step finds the gap that it would fit in.
        let loose = packed.max(inputs + self.steps.bytes_without_gaps(cells));
        // A borrowed cache and a borrowed weight can share their room, but about half the time they do not.
        let unshared = self.borrowed_caches.bytes(cells).min(self.borrowed_weight) + self.stranded_weight;
        let borrowed_doubt = self.borrowed_weight / BORROWED_DOUBT_DIVISOR;

        let [doubt_below, doubt_above] = [self.doubt_below, self.doubt_above].map(|bytes| bytes * cells.ubatch());
        let low = least.saturating_sub(doubt_below + borrowed_doubt).max(least / LEAST_SHARE_DIVISOR);
        let stranded = unshared.max(self.stranded_keys.bytes(cells) + self.stranded_weight);
        let high = loose + stranded + doubt_above + borrowed_doubt + self.workspace + self.scratch.bytes(cells);
        (saturating_u64(packed.midpoint(packed + unshared)), ByteRange::new(low, high))
    }

    fn with_masks(server: &ServerSettings) -> Self {
        let further_micro_batches = if server.is_pipelined { PIPELINE_COPIES - 1 } else { 0 };
        Self { masks: masks(server), further_micro_batches, ..Self::default() }
    }

    fn add_steps(&mut self, server: &ServerSettings, group: &LayerGroup) {
        self.steps.add(feed_forward_step(server, group));
        let attention = server.attention(group.layer);
        let attention_steps = attention.map_or_else(Vec::new, |attention| attention_steps(server, attention));
        if let Some(mixer) = group.layer.recurrent {
            // Attention that runs beside the mixer is alive with it.
            let beside = attention_steps.first().copied().unwrap_or_default();
            let StepSize { fixed, bytes_per_token, .. } = recurrent_step(server, mixer);
            self.steps.add(StepSize { fixed, bytes_per_token: bytes_per_token + beside.bytes_per_token, ..beside });
        }
        self.steps.extend(attention_steps);

        let routed_inputs = group.layer.experts.map_or(0, |experts| u128::from(experts.used) * server.width);
        let widest_input = group.widest_activation().max(routed_inputs);
        if uses_cuda_back_end(server.platform) {
            self.scratch.add(StepSize::per_token(widest_input * Q8_1_BLOCK_BYTES / Q8_1_BLOCK_ELEMENTS));
            self.scratch.extend(attention.and_then(|attention| cuda_attention_scratch(server, attention)));
        } else if server.platform.is_vulkan() {
            self.scratch.extend(attention.and_then(|attention| vulkan_attention_scratch(server, attention)));
        } else if server.platform == Platform::Cpu {
            // The CPU converts a product's input to at most 16 bits (`ggml_graph_plan`). A build with BLAS also expands
            // one matrix at a time to f32 (ggml-blas.cpp).
            let expanded_matrix = F32 * server.width * u128::from(group.layer.feed_forward).max(server.width);
            self.scratch.add(StepSize { fixed: expanded_matrix, ..StepSize::per_token(F16 * widest_input) });
        }
    }

    /// What crosses from one card to the next, beside the hidden state.
    fn add_handovers(&mut self, server: &ServerSettings, groups: &[LayerGroup], position: CardPosition) {
        let (has_previous, has_next) = (position.index > 0, position.index + 1 < server.cards);
        let mut elements_per_token = 0;
        // The first operations of these mixers have no weights to hold them to their own card.
        let straddles_cards = |mixer: &Recurrent| matches!(mixer.kind, RecurrentKind::Mamba1 | RecurrentKind::Rwkv);
        if let Some(mixer) = groups.iter().filter_map(|group| group.layer.recurrent).find(straddles_cards) {
            let crossings = u128::from(has_next) * CROSSINGS_FROM_NEXT_CARD
                + u128::from(has_previous) * CROSSINGS_FROM_PREVIOUS_CARD;
            elements_per_token += crossings * u128::from(mixer.inner);
        }
        if has_previous {
            let layers: u128 = groups.iter().map(|group| group.count).sum();
            elements_per_token += layers * server.per_layer_inputs;
        }
        if elements_per_token > 0 {
            self.handovers.push(StepSize::per_token(F32 * elements_per_token));
        }

        // Layers that read a cache on an earlier card each get a copy of it.
        if has_previous && position.first_layer > server.last_caching_layer && server.keeps_cache() {
            // Without a pipeline, a quantized cache was seen to be read where it is instead.
            self.may_stay_empty = server.has_quantized_cache;
            for group in groups {
                let Some(attention) = server.attention(group.layer) else { continue };
                let copy = cache_copy(server, attention);
                self.handovers.push(StepSize { bytes_per_cell: group.count * copy.bytes_per_cell, ..copy });
            }
        }
    }

    fn borrow_expert_tensor(&mut self, server: &ServerSettings, group: &LayerGroup) {
        let Some(experts) = group.layer.experts else { return };
        let inner = F32 * u128::from(experts.used) * u128::from(experts.width);
        let largest = u128::from(group.experts.largest);
        if group.is_gateless() {
            // Both of its matrices are copied before the first is freed.
            let both = u128::from(group.experts.bytes) / group.count;
            self.borrow_weight(both.max(largest), inner);
        } else {
            self.borrow_weight(largest, inner + F32 * u128::from(experts.used) * server.width);
        }
    }

    fn borrow_weight(&mut self, weight: u128, bytes_per_token: u128) {
        self.steps.add(StepSize { fixed: weight, ..StepSize::per_token(bytes_per_token) });
        self.borrowed_weight = self.borrowed_weight.max(weight);
    }
}

/// Where attention and the feed-forward run side by side, attention's output splits the free room in two. The
/// feed-forward then goes above the 16-bit copy that the first layer made of a quantized cache, and not in its place.
fn step_above_cache_copy(server: &ServerSettings, first: &LayerGroup) -> Option<StepSize> {
    let attention = attention_steps(server, server.attention(first.layer)?)[0];
    let bytes_per_token = feed_forward_step(server, first).bytes_per_token + F32 * server.width;
    (attention.bytes_per_cell > 0).then_some(StepSize { bytes_per_token, ..attention })
}

/// The 16-bit copy of a quantized cache may not fit where the experts' outputs were, and then goes above them.
fn states_above(server: &ServerSettings, groups: &[LayerGroup]) -> u128 {
    if !server.has_quantized_cache {
        return STATES_ABOVE;
    }
    let experts_used = groups.iter().filter_map(|group| group.layer.experts).map(|experts| u128::from(experts.used));
    experts_used.fold(STATES_ABOVE, u128::max)
}

/// One mask for each kind of cache.
fn masks(server: &ServerSettings) -> Vec<StepSize> {
    if server.is_compressed() {
        return vec![StepSize { bytes_per_score: F16, ..StepSize::default() }];
    }
    let widest_value = u128::from(server.widest_value());
    let mask = if server.flash_attention {
        // Slots that share a cache each list their own cells in it.
        let lists = if server.streams < server.slots && widest_value > 0 { server.slots } else { 0 };
        StepSize { bytes_per_score: F16, bytes_per_cell: I32 * lists, ..StepSize::default() }
    } else {
        // V is stored transposed, which takes an index for each of its elements.
        StepSize { bytes_per_score: F32, ..StepSize::per_token(I64 * widest_value) }
    };
    let mut masks = Vec::new();
    for attention in &server.attentions {
        let mask = StepSize { retention: attention.span.into(), ..mask };
        if !masks.contains(&mask) {
            masks.push(mask);
        }
    }
    masks
}
