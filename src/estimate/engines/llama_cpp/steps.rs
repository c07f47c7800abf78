//! What each step of a layer holds at once in the compute buffer.
//!
//! The steps follow the graphs in llama-graph.cpp. Where a count is "fitted", it depends on how ggml's allocator
//! fragments the buffer, and was chosen to match llama-cpp-one-card.csv and llama-cpp-loads.csv in
//! catalog/builtin/measurements.

use super::settings::{CellCounts, ServerSettings, is_quantized};
use crate::device::Platform;
use crate::estimate::parts::cache::{CacheTypes, F16, F32, KvLayout, Retention, state_bytes};
use crate::estimate::parts::layers::LayerGroup;
use crate::shape::{Attention, Cache, Experts, Recurrent, RecurrentKind, Role};

/// The gate, the up projection and their product (`build_ffn`, `build_moe_ffn`).
const GATED_TENSORS: u128 = 3;
/// The experts' outputs, before and after they are weighted (`build_moe_ffn`).
const EXPERT_OUTPUT_TENSORS: u128 = 2;
/// Tensors of a recurrent mixer's inner size. Fitted.
const MIXER_TENSORS: u128 = 4;
/// A mixer's state before and after the micro-batch (`build_rs`).
const MIXER_STATES: u128 = 2;
/// The hidden states of RWKV's time mixing, which has one for each of its many projections. Fitted.
const RWKV_HIDDEN_STATES: u128 = 15;
/// The queries of a latent or compressed cache, before and after their rotary part is joined on. Fitted.
const JOINED_QUERY_TENSORS: u128 = 2;
/// With `--swa-full`, a compressed layer joins the whole context to its compressed cells. These are the bytes of its masks
/// for each pair of a token and a cell. Fitted, on DeepSeek-V4-Flash.
const JOINED_MASK_BYTES: u128 = 4;
/// Block-sparse attention, as in MiniMax-M3: tensors of the queries' size, and bytes for each pair of a token and a
/// cell when the buffer is reserved. Fitted.
const SPARSE_QUERY_TENSORS: u128 = 4;
const SPARSE_SCORE_BYTES: u128 = 37;
/// The factor by which those scores were seen to grow during a run. Fitted.
const SPARSE_GROWTH_ON_ONE_CARD: u128 = 7;
const SPARSE_GROWTH_ON_SEVERAL_CARDS: u128 = 14;

/// Bytes as a function of the micro-batch's tokens and of one cache's cells.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct StepSize {
    pub fixed: u128,
    pub bytes_per_token: u128,
    /// The cache whose cells are counted.
    pub retention: Retention,
    pub bytes_per_cell: u128,
    /// For each pair of a token and a cell.
    pub bytes_per_score: u128,
    /// Until the part that grows with the cells is this large, it fits in a gap that another step has left.
    pub gap: u128,
}

impl StepSize {
    pub fn per_token(bytes_per_token: u128) -> Self {
        Self { bytes_per_token, ..Self::default() }
    }

    pub fn bytes(&self, cells: &CellCounts) -> u128 {
        let bytes_per_cell = self.bytes_per_cell + self.bytes_per_score * cells.tokens;
        let growing = u128::from(cells.of(self.retention)) * bytes_per_cell;
        if growing < self.gap { 0 } else { self.fixed + self.bytes_per_token * cells.tokens + growing }
    }
}

/// Steps that are alive one at a time, so that only the largest counts.
#[derive(Default)]
pub struct LargestStep {
    /// Most steps grow with the tokens alone, and the largest of those is the same at every context.
    bytes_per_token: u128,
    others: Vec<StepSize>,
}

impl LargestStep {
    pub fn add(&mut self, step: StepSize) {
        match step {
            StepSize { fixed: 0, bytes_per_cell: 0, bytes_per_score: 0, gap: 0, bytes_per_token, .. } => {
                self.bytes_per_token = self.bytes_per_token.max(bytes_per_token);
            }
            _ => self.others.push(step),
        }
    }

    pub fn bytes(&self, cells: &CellCounts) -> u128 {
        self.others.iter().map(|step| step.bytes(cells)).fold(self.bytes_per_token * cells.tokens, u128::max)
    }

    /// The largest of the steps that could use a gap, if none finds its gap.
    pub fn bytes_without_gaps(&self, cells: &CellCounts) -> u128 {
        let with_gaps = self.others.iter().filter(|step| step.gap > 0);
        with_gaps.map(|step| StepSize { gap: 0, ..*step }.bytes(cells)).fold(0, u128::max)
    }
}

impl Extend<StepSize> for LargestStep {
    fn extend<Steps: IntoIterator<Item = StepSize>>(&mut self, steps: Steps) {
        steps.into_iter().for_each(|step| self.add(step));
    }
}

/// The larger of the layer's dense feed-forward and its experts.
pub fn feed_forward_step(server: &ServerSettings, group: &LayerGroup) -> StepSize {
    let tensors = if group.is_gateless() { 1 } else { GATED_TENSORS };
    let dense = tensors * F32 * u128::from(group.layer.feed_forward);
    let routed = group.layer.experts.map_or(0, |experts| expert_bytes_per_token(server, group, experts));
    StepSize::per_token(dense.max(routed))
}

/// The outputs take new room unless they fit where the gate and the up projection were.
fn expert_bytes_per_token(server: &ServerSettings, group: &LayerGroup, experts: Experts) -> u128 {
    // Latent experts work at less than the model's width.
    let down = group.layer.tensors.iter().find(|tensor| tensor.role == Role::ExpertDown);
    let stored_bytes = down.map(|down| F32 * u128::from(down.rows) / u128::from(experts.count));
    let output_bytes = stored_bytes.unwrap_or(u128::MAX).min(F32 * server.width);
    let outputs = u128::from(experts.used) * output_bytes;
    let inner = F32 * u128::from(experts.used) * u128::from(experts.width);
    let gated = GATED_TENSORS * inner;

    if group.is_gateless() && outputs <= inner {
        inner + outputs
    } else if outputs <= gated - inner {
        gated
    } else if outputs + F32 * u128::from(experts.shared_width) <= gated {
        gated + outputs
    } else {
        gated + EXPERT_OUTPUT_TENSORS * outputs
    }
}

pub fn recurrent_step(server: &ServerSettings, mixer: Recurrent) -> StepSize {
    let state = server.slots * state_bytes(mixer, F32, F32);
    let (fixed, elements_per_token) = match mixer.kind {
        RecurrentKind::Rwkv => (state, RWKV_HIDDEN_STATES * server.width),
        _ => (MIXER_STATES * state, MIXER_TENSORS * u128::from(mixer.inner)),
    };
    StepSize { fixed, ..StepSize::per_token(F32 * elements_per_token) }
}

/// The first is the one that every context takes.
pub fn attention_steps(server: &ServerSettings, attention: Attention) -> Vec<StepSize> {
    let sizes = AttentionSizes::new(server, attention);
    let mut steps = match attention.cache {
        Cache::Compressed { ratio, .. } => vec![sizes.compressed_step(ratio.map(|ratio| ratio.get()))],
        Cache::Latent { rank, key, .. } => sizes.latent_steps(rank.get(), key.get()),
        _ => sizes.plain_steps(),
    };
    steps.extend(step_with_further_scores(server, attention, steps[0]));
    steps
}

/// What the steps of one kind of attention are made of.
struct AttentionSizes<'a> {
    server: &'a ServerSettings<'a>,
    attention: Attention,
    layout: KvLayout,
    /// Bytes of one token's queries.
    queries: u128,
    /// Bytes of all heads' scores for one pair of a token and a cell.
    scores: u128,
    /// Bytes for each cell of the 16-bit copy that flash attention makes of a quantized cache.
    converted_cell: u128,
}

impl<'a> AttentionSizes<'a> {
    fn new(server: &'a ServerSettings, attention: Attention) -> Self {
        let layout = KvLayout::attended(attention);
        let CacheTypes { key, value } = server.types;
        let mut converted_elements = 0;
        for (kind, head_size) in [(key, layout.key), (value, layout.value)] {
            // The CPU reads quantized rows as they are, and Vulkan makes its copy outside the buffer.
            if is_quantized(kind) && server.platform != Platform::Cpu && !server.platform.is_vulkan() {
                converted_elements += u128::from(layout.heads) * u128::from(head_size);
            }
        }
        let scores = F32 * u128::from(attention.heads);
        let (queries, converted_cell) = (scores * u128::from(layout.key), server.streams * F16 * converted_elements);
        Self { server, attention, layout, queries, scores, converted_cell }
    }

    /// Bytes of one token in a tensor with this many elements for each head.
    fn of_heads(&self, head_size: u64) -> u128 {
        F32 * u128::from(self.attention.heads) * u128::from(head_size)
    }

    fn step(&self, bytes_per_token: u128) -> StepSize {
        StepSize { retention: self.layout.retention, ..StepSize::per_token(bytes_per_token) }
    }

    fn plain_steps(&self) -> Vec<StepSize> {
        if !self.server.flash_attention {
            return vec![StepSize { bytes_per_score: self.scores, ..self.step(self.queries) }];
        }
        // Queries no wider than the hidden state take its place, unless they are rotated for a quantized cache.
        let takes_new_room = self.queries > F32 * self.server.width || is_quantized(self.server.types.key);
        let bytes_per_token = self.of_heads(self.layout.value) + if takes_new_room { self.queries } else { 0 };
        let mut steps = vec![StepSize { bytes_per_cell: self.converted_cell, ..self.step(bytes_per_token) }];
        if let Some(scores) = sparse_scores(self.server, self.attention) {
            steps.push(StepSize { bytes_per_token: SPARSE_QUERY_TENSORS * self.queries, ..scores });
        }
        steps
    }

    fn latent_steps(&self, rank: u64, expanded_key: u64) -> Vec<StepSize> {
        let projections = JOINED_QUERY_TENSORS * self.queries + self.of_heads(expanded_key);
        // Only the final queries outlive the projections, so what follows may fit in the room of the others.
        let freed_per_token = projections - self.queries;
        let gap_beside = |taken: u128| {
            let free_bytes = freed_per_token.saturating_sub(taken) * u128::from(self.server.cell_rule.ubatch);
            free_bytes + 1
        };

        let mut steps = vec![self.step(projections)];
        if self.server.flash_attention {
            let outputs = self.of_heads(rank);
            let (bytes_per_cell, gap) = (self.converted_cell, gap_beside(outputs));
            steps.push(StepSize { bytes_per_cell, gap, ..self.step(projections + outputs) });
        } else {
            steps.push(StepSize { bytes_per_score: self.scores, gap: gap_beside(0), ..self.step(projections) });
        }
        if self.attention.indexer.is_some() {
            steps.push(StepSize { bytes_per_score: F32, gap: gap_beside(0), ..self.step(projections) });
        }
        steps
    }

    /// The window's keys and the compressed ones are joined into one tensor.
    fn compressed_step(&self, ratio: Option<u64>) -> StepSize {
        let bytes_per_score = if self.server.flash_attention { 0 } else { self.scores };
        let bytes_per_cell = cache_copy(self.server, self.attention).bytes_per_cell + self.converted_cell;
        if let Some(ratio) = ratio.map(u128::from).filter(|_| self.server.cell_rule.keeps_full_windows()) {
            let joined = |bytes: u128| bytes + bytes / ratio;
            return StepSize {
                bytes_per_cell: joined(bytes_per_cell),
                bytes_per_score: joined(bytes_per_score) + JOINED_MASK_BYTES,
                ..self.step(JOINED_QUERY_TENSORS * self.queries)
            };
        }
        let window_cells = match self.layout.retention {
            Retention::Window(size) => u128::from(size + self.server.cell_rule.ubatch),
            _ => 0,
        };
        StepSize {
            retention: ratio.map_or(self.layout.retention, Retention::Every),
            bytes_per_cell,
            bytes_per_score,
            ..StepSize::per_token(JOINED_QUERY_TENSORS * self.queries + bytes_per_score * window_cells)
        }
    }
}

/// A few architectures hold more beside their attention, for each pair of a token and a cell. The constants are fitted
/// to runs on one card, at 8,192 to 131,072 tokens, of Inkling 2, GLM-5-Next and Qwen3.8-Flash-Next.
fn step_with_further_scores(server: &ServerSettings, attention: Attention, step: StepSize) -> Option<StepSize> {
    /// The tables that a score bias is looked up in, for each head and token.
    const BIAS_TABLE_BYTES: u128 = 12 << 10;
    /// The scores and masks with which a pooling indexer selects cells, over a latent cache and over heads.
    const LATENT_SELECTION_BYTES: u128 = 14;
    const HEADS_SELECTION_BYTES: u128 = 8;

    let heads = u128::from(attention.heads);
    let (bytes_per_token, bytes_per_score) = match (attention.indexer.and_then(|it| it.pool), attention.cache) {
        // There are two f32 copies of each head's bias, and the distances that it is looked up by.
        _ if server.has_score_bias => (BIAS_TABLE_BYTES * heads, 2 * F32 * heads + F32),
        (Some(_), Cache::Latent { .. }) => (0, LATENT_SELECTION_BYTES),
        (Some(_), _) => (0, HEADS_SELECTION_BYTES),
        (None, _) => return None,
    };
    Some(StepSize {
        bytes_per_token: step.bytes_per_token + bytes_per_token,
        bytes_per_score: step.bytes_per_score + bytes_per_score,
        ..step
    })
}

/// MiniMax-M3 attends to selected blocks when each slot has its own stream.
fn sparse_scores(server: &ServerSettings, attention: Attention) -> Option<StepSize> {
    let is_sparse = attention.indexer.is_some_and(|indexer| indexer.pool.is_none())
        && matches!(attention.cache, Cache::Heads { .. });
    let scores = StepSize { bytes_per_score: SPARSE_SCORE_BYTES.div_ceil(server.streams), ..StepSize::default() };
    (is_sparse && server.streams == server.slots).then_some(scores)
}

/// What attention takes from CUDA's pool, beyond the reserved buffer, as the context fills.
pub fn cuda_attention_scratch(server: &ServerSettings, attention: Attention) -> Option<StepSize> {
    if !server.flash_attention {
        // cuBLAS multiplies a 16-bit copy of the scores.
        let retention = attention_steps(server, attention)[0].retention;
        return Some(StepSize { retention, bytes_per_score: F16 * u128::from(attention.heads), ..StepSize::default() });
    }
    let growth = if server.cards == 1 { SPARSE_GROWTH_ON_ONE_CARD } else { SPARSE_GROWTH_ON_SEVERAL_CARDS };
    let scores = sparse_scores(server, attention)?;
    Some(StepSize { bytes_per_score: growth * scores.bytes_per_score, ..scores })
}

/// On some cards Vulkan's flash attention reads a 16-bit copy of the filled cells: of a quantized cache, and on most
/// Radeons of any cache (`ggml_vk_flash_attn`). Other cards make none, so it counts in the high end only.
pub fn vulkan_attention_scratch(server: &ServerSettings, attention: Attention) -> Option<StepSize> {
    let layout = KvLayout::attended(attention);
    server.flash_attention.then(|| for_every_cell(server, layout, bytes_at_16_bits(layout)))
}

/// One layer's cache, as it is stored.
pub fn cache_copy(server: &ServerSettings, attention: Attention) -> StepSize {
    let layout = KvLayout::attended(attention);
    for_every_cell(server, layout, layout.bytes(server.types))
}

/// One layer's keys, which are a tensor of their own. Quantized ones count at the size of their 16-bit copy.
pub fn keys_copy(server: &ServerSettings, attention: Attention) -> StepSize {
    let keys = KvLayout { value: 0, ..KvLayout::attended(attention) };
    for_every_cell(server, keys, keys.bytes(server.types).max(bytes_at_16_bits(keys)))
}

/// So many bytes for each cell that such a cache has, in every stream.
fn for_every_cell(server: &ServerSettings, layout: KvLayout, bytes: u128) -> StepSize {
    StepSize { retention: layout.retention, bytes_per_cell: server.streams * bytes, ..StepSize::default() }
}

fn bytes_at_16_bits(layout: KvLayout) -> u128 {
    F16 * u128::from(layout.heads * (layout.key + layout.value))
}
