//! What is loaded only on request: a vision tower or projector, a draft model, a multi-token-prediction head.

use super::layout::wide;
use super::llama_cpp::LlamaCpp;
use super::model::Model;
use super::vllm::Vllm;
use super::{Allocation, Allocator, Buffers, Range, Refusal, Run, narrow, prepare};
use crate::estimate::{CacheType, Engine, Settings};
use crate::shape::{Layer, Shape, Span};
use crate::weights::{Block, Part, Weights};

struct WithExtras<'a> {
    model: Box<dyn Allocator + 'a>,
    /// Those on fewer cards than the model are on its last ones.
    drafters: Vec<Box<dyn Allocator + 'a>>,
    /// On the first card.
    tower: Buffers,
    /// llama.cpp gives each model a compute buffer. The other engines take turns with one.
    separate_compute: bool,
}

pub(super) fn add<'a>(
    allocator: Box<dyn Allocator + 'a>,
    model: Model<'a>,
    run: Run<'a, 'a>,
) -> Result<Box<dyn Allocator + 'a>, Refusal> {
    let settings = run.settings;
    if !settings.vision && settings.projector.is_none() && !settings.mtp && settings.draft.is_none() {
        return Ok(allocator);
    }
    let separate_compute = matches!(settings.engine, Engine::LlamaCpp | Engine::Ollama);
    // A drafter is wholly on the cards. llama.cpp gives it a 16-bit cache, whatever the model's is.
    let mut own = Settings { gpu_layers: None, cpu_moe_layers: 0, mtp: false, ..settings.clone() };
    if separate_compute {
        (own.cache_type_k, own.cache_type_v) = (CacheType::F16, CacheType::F16);
    }
    let mut drafters = Vec::new();
    if let Some(draft) = &settings.draft {
        drafters.push(prepare(Model::of(draft)?, Run { settings: &own, ..run })?);
    }
    if settings.mtp {
        drafters.push(mtp_head(model, Run { settings: &own, ..run })?);
    }
    Ok(Box::new(WithExtras { model: allocator, drafters, tower: tower(model, run)?, separate_compute }))
}

impl Allocator for WithExtras<'_> {
    fn allocate(&self, context: u64) -> Allocation {
        let mut all = self.model.allocate(context);
        for drafter in self.drafters.iter().map(|drafter| drafter.allocate(context)) {
            for (card, extra) in all.cards.iter_mut().rev().zip(drafter.cards.into_iter().rev()) {
                let shared = Buffers { compute: 0, compute_range: Range::default(), ..extra };
                *card = card.plus(if self.separate_compute { extra } else { shared });
            }
            all.host = all.host.plus(drafter.host);
        }
        all.cards[0] = all.cards[0].plus(self.tower);
        all
    }
}

fn tower(model: Model, run: Run) -> Result<Buffers, Refusal> {
    let weights = match &run.settings.projector {
        Some(projector) => projector,
        None if run.settings.vision => model.weights,
        None => return Ok(Buffers::default()),
    };
    if weights.tower == 0 {
        return Err(Refusal::Settings("there is no vision tower or projector to load".into()));
    }
    let compute = weights.tower_compute.map_or(run.constants.allowances.tower_compute_mib.bytes(), wide);
    // The buffer is sized for a sample image, and a real one may have twice its patches.
    let compute_range = Range::new(compute / 2, 2 * compute + run.constants.llama_cpp.image_mib.bytes());
    Ok(Buffers { weights: weights.tower, compute: narrow(compute), compute_range, ..Buffers::default() })
}

/// The head is a small model of its own: layers like the last one that attends, and the model's embedding and output.
fn mtp_head<'a>(model: Model, run: Run<'_, 'a>) -> Result<Box<dyn Allocator + 'a>, Refusal> {
    let Weights { mtp, mtp_blocks, .. } = *model.weights;
    let last = model.shape.layers.iter().rfind(|layer| layer.attention.is_some());
    let Some(last) = last.filter(|_| mtp > 0 && mtp_blocks > 0) else {
        return Err(Refusal::Settings("this variant has no multi-token-prediction head".into()));
    };
    let mut layer = Layer { recurrent: None, ..last.clone() };
    layer.attention.iter_mut().filter(|a| a.indexer.is_none()).for_each(|attention| attention.span = Span::Full);
    let block = Block { dense: Part { bytes: mtp / mtp_blocks, largest: 0 }, ..Block::default() };
    let shape = Shape { layers: vec![layer; mtp_blocks as usize], tensors: Vec::new(), ..*model.shape };
    let weights = Weights { blocks: shape.layers.iter().map(|_| block).collect(), ..Weights::default() };
    let head = Model { shape: &shape, weights: &weights, ..model };
    Ok(match run.settings.engine {
        Engine::Vllm => Box::new(Vllm::new(head, run)?),
        _ => Box::new(LlamaCpp::new(head, Run { settings: &Settings { gpus: 1, ..run.settings.clone() }, ..run })?),
    })
}
