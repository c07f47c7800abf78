//! What llama.cpp settles on for a model before it allocates: slots, cells, cache types and flash attention.

use super::{LlamaCppConstants, pooling, registry};
use crate::device::Platform;
use crate::estimate::parts::cache::{CacheTypes, KvLayout, Retention};
use crate::estimate::parts::layers::{CacheQuirks, LayerGroup};
use crate::estimate::{CacheType, FlashAttention, Launch, Refusal};
use crate::formats::gguf::GgmlType;
use crate::shape::{Attention, Cache, Layer, Role, Trait};

/// A cache's cells are rounded up to a multiple of this (llama-context.cpp).
const CELL_PADDING: u64 = 256;
/// `LLAMA_MAX_SEQ`.
const MAX_SLOTS: u64 = 256;

pub struct ServerSettings<'a> {
    pub constants: &'a LlamaCppConstants,
    pub platform: Platform,
    pub cell_rule: CellRule,
    pub types: CacheTypes,
    /// Whether the keys or the values are quantized.
    pub has_quantized_cache: bool,
    pub slots: u128,
    /// Separate caches: one for each slot, or one that all slots share.
    pub streams: u128,
    /// Copies of a slot's recurrent state. Rejected draft tokens are undone from the further ones.
    pub state_copies: u128,
    pub flash_attention: bool,
    pub cards: usize,
    /// Whether the cards work on successive micro-batches at once.
    pub is_pipelined: bool,
    pub width: u128,
    /// The logits of one token, which an encoder lacks.
    pub vocabulary: u128,
    /// Elements of all layers' per-layer inputs, for one token.
    pub per_layer_inputs: u128,
    /// Each kind of attention in the model.
    pub attentions: Vec<Attention>,
    pub has_state: bool,
    /// Keys that a pooling indexer caches for every token: its own, the pooled one, and in some models a gate.
    pub pooled_index_keys: u64,
    pub has_score_bias: bool,
    /// The layers after this one keep no cache of their own.
    pub last_caching_layer: usize,
    /// Whether flash attention's copy of a quantized cache keeps its room while the feed-forward runs.
    pub strands_cache_copy: bool,
    quirks: CacheQuirks,
}

/// How a context length turns into cache cells.
#[derive(Clone, Copy)]
pub struct CellRule {
    pub ubatch: u64,
    /// Sequences with a context each.
    sequences: u64,
    /// Windows that one stream holds. Absent with `--swa-full`.
    windows: Option<u64>,
    /// The micro-batch grows to hold a whole input.
    takes_whole_inputs: bool,
    /// An encoder has no cells, and attends over the tokens of the micro-batch.
    is_encoder: bool,
}

/// The cells of each kind of cache at one context length.
pub struct CellCounts {
    /// Tokens in a micro-batch.
    pub tokens: u128,
    rule: CellRule,
    full: u64,
}

impl<'a> ServerSettings<'a> {
    /// `first_on_cards` is the first layer that is not left on the host.
    pub(super) fn new(groups: &[LayerGroup], first_on_cards: usize, launch: Launch<'a>) -> Result<Self, Refusal> {
        let (model, options, constants) = (launch.model, launch.options(), &launch.constants.engines.llama_cpp);
        let quirks = model.cache_quirks(Trait::LlamaCppIgnoresWindow, Trait::LlamaCppExpandsLatent);
        let attentions: Vec<_> = groups.iter().filter_map(|group| quirks.attention(group.layer)).collect();

        let slots = options.sequences.unwrap_or(constants.slots.get().into());
        if slots > MAX_SLOTS {
            return Err(Refusal::Settings(format!("llama.cpp serves at most {MAX_SLOTS} sequences")));
        }
        // The default slots share one cache, except in DeepSeek-V4. With `-np` they never do.
        let streams = if options.sequences.is_some() || has_compressed_cache(&attentions) { slots } else { 1 };

        let layers = &model.shape.layers;
        let last_caching_layer = layers.iter().rposition(|layer| !shares_cache(layer)).unwrap_or(0);
        let shares_host_cache = !launch.variant.record.is_encoder()
            && last_caching_layer + 1 < layers.len()
            && last_caching_layer < first_on_cards;
        let per_layer_table = model.shape.tensors.iter().find(|tensor| tensor.role == Role::PerLayerEmbedding);
        let has_draft_head = launch.settings.draft.as_ref().is_some_and(|draft| draft.variant.draft_head().is_some());
        let types = launch.cache_elements();
        let has_quantized_cache = is_quantized(types.key) || is_quantized(types.value);
        let is_encoder = launch.variant.record.is_encoder();

        let settings = Self {
            constants,
            platform: launch.platform,
            cell_rule: CellRule {
                ubatch: options.ubatch.unwrap_or(constants.ubatch.get().into()),
                sequences: if is_encoder { slots } else { options.sequences.unwrap_or(1) },
                windows: (!options.swa_full && !is_encoder).then_some(slots / streams),
                takes_whole_inputs: pooling::needs_whole_inputs(launch),
                is_encoder,
            },
            types,
            has_quantized_cache,
            slots: u128::from(slots),
            streams: u128::from(streams),
            state_copies: 1 + if options.mtp || has_draft_head { u128::from(constants.draft_tokens) } else { 0 },
            flash_attention: uses_flash_attention(launch, &attentions, shares_host_cache),
            cards: options.gpus as usize,
            is_pipelined: options.gpus > 1 && first_on_cards == 0 && options.cpu_moe_layers == 0,
            width: u128::from(model.shape.width),
            vocabulary: if is_encoder { 0 } else { u128::from(model.shape.vocabulary) },
            per_layer_inputs: per_layer_table.map_or(0, |table| u128::from(table.row_length)),
            attentions,
            has_state: groups.iter().any(|group| group.layer.recurrent.is_some()),
            pooled_index_keys: if model.traits.contains(&Trait::LlamaCppCachesIndexGates) { 3 } else { 2 },
            has_score_bias: model.traits.contains(&Trait::LlamaCppBuildsScoreBias),
            last_caching_layer,
            strands_cache_copy: has_quantized_cache
                && registry::is_one_of(launch.variant, &constants.parallel_block_architectures),
            quirks,
        };
        settings.check(launch.cache_types()[0]).map_err(Refusal::Settings)?;
        Ok(settings)
    }

    pub fn attention(&self, layer: &Layer) -> Option<Attention> {
        self.quirks.attention(layer)
    }

    pub fn keeps_cache(&self) -> bool {
        !self.cell_rule.is_encoder
    }

    pub fn is_compressed(&self) -> bool {
        has_compressed_cache(&self.attentions)
    }

    /// Elements of the widest layer's V.
    pub fn widest_value(&self) -> u64 {
        let layouts = self.attentions.iter().flat_map(|attention| KvLayout::kept(*attention));
        layouts.map(|layout| layout.heads * layout.value).max().unwrap_or(0)
    }

    /// Fails for what `llama_init_from_model` refuses.
    fn check(&self, key_type: CacheType) -> Result<(), String> {
        let CacheTypes { key, value } = self.types;
        if is_quantized(value) && !self.flash_attention {
            return Err("llama.cpp needs flash attention for a quantized V cache".into());
        }
        for attention in &self.attentions {
            // The head sizes of such a cache are a guess, which must not cause a refusal.
            if matches!(attention.cache, Cache::FullWidth { .. }) {
                continue;
            }
            let layout = KvLayout::attended(*attention);
            if layout.value == 0 && (key != value || key_type == CacheType::Fp8) {
                return Err("llama.cpp needs equal K and V cache types, other than fp8, for this model".into());
            }
            for (size, kind) in [(layout.key, key), (layout.value, value)] {
                if self.flash_attention && !size.is_multiple_of(kind.block_elements) {
                    return Err(format!("llama.cpp cannot cut a head of {size} into {} blocks", kind.name));
                }
            }
        }
        Ok(())
    }
}

pub fn is_quantized(kind: GgmlType) -> bool {
    kind.block_elements > 1
}

/// ROCm runs the CUDA back end's code, with its kernels and its pool of scratch memory.
pub fn uses_cuda_back_end(platform: Platform) -> bool {
    platform.is_cuda() || platform.is_rocm()
}

fn has_compressed_cache(attentions: &[Attention]) -> bool {
    attentions.iter().any(|attention| matches!(attention.cache, Cache::Compressed { .. }))
}

fn shares_cache(layer: &Layer) -> bool {
    layer.attention.is_some_and(|attention| matches!(attention.cache, Cache::Shared { .. }))
}

fn uses_flash_attention(launch: Launch, attentions: &[Attention], shares_host_cache: bool) -> bool {
    match launch.options().flash_attention {
        _ if launch.model.traits.contains(&Trait::LlamaCppLacksFlashAttention) => false,
        FlashAttention::On => true,
        FlashAttention::Off => false,
        // A quantized V cache forces it on.
        FlashAttention::Auto if is_quantized(launch.cache_elements().value) => true,
        FlashAttention::Auto => {
            !shares_host_cache && attentions.iter().all(|attention| can_attend_with_flash(*attention, launch))
        }
    }
}

fn can_attend_with_flash(attention: Attention, launch: Launch) -> bool {
    let layout = KvLayout::attended(attention);
    let value = match attention.cache {
        Cache::FullWidth { .. } => return true,
        Cache::Latent { rank: value, .. } | Cache::Compressed { size: value, .. } => value.get(),
        _ => layout.value,
    };
    has_flash_kernel([layout.key, value], attention.heads.get() / layout.heads, launch)
}

/// Whether the back end has a kernel for heads with these sizes of K and V.
pub fn has_flash_kernel(head_sizes: [u64; 2], queries_per_kv_head: u64, launch: Launch) -> bool {
    let mut kernels = launch.constants.engines.llama_cpp.flash_heads.iter();
    !uses_cuda_back_end(launch.platform)
        || kernels.any(|&[key, value, group]| [key, value] == head_sizes && queries_per_kv_head.is_multiple_of(group))
}

impl CellRule {
    pub fn keeps_full_windows(&self) -> bool {
        self.windows.is_none()
    }

    pub fn at(self, context: u64) -> CellCounts {
        let whole_input = if self.takes_whole_inputs { context } else { 0 };
        let tokens = self.ubatch.min(context.saturating_mul(self.sequences)).max(whole_input);
        let cells = if self.is_encoder { tokens } else { context };
        CellCounts { tokens: tokens.into(), rule: self, full: cells.next_multiple_of(CELL_PADDING) }
    }
}

impl CellCounts {
    /// The size of the micro-batch, which a short context may not fill.
    pub fn ubatch(&self) -> u128 {
        self.tokens.max(self.rule.ubatch.into())
    }

    /// Cells in one stream.
    pub fn of(&self, retention: Retention) -> u64 {
        let cells = match (retention, self.rule.windows) {
            (Retention::Window(size) | Retention::Chunk(size), Some(windows)) => size * windows + self.tokens as u64,
            (Retention::Every(tokens), _) => self.full.div_ceil(tokens),
            _ => return self.full,
        };
        self.full.min(cells.next_multiple_of(CELL_PADDING))
    }

    /// Whether such a cache forgets old tokens, so that the server cannot roll it back.
    pub fn forgets(&self, retention: Retention) -> bool {
        !self.rule.keeps_full_windows() && matches!(retention, Retention::Window(_) | Retention::Chunk(_))
    }
}
