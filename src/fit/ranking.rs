//! What runs on a machine.

use std::cmp::Reverse;
use std::collections::HashSet;

use hashlink::LinkedHashMap;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::best::{EngineOrder, Preference, Tier, best, usual_order};
use super::names::is_named_as_base;
use super::{Answer, Question, Request};
use crate::estimate::{Constants, Engine, Feature, OffloadLimits, Refusal, last_that_holds};
use crate::evidence::Listing;
use crate::model::{Model, Variant};
use crate::shape::{Basis, ModelKind, Shape};

/// The context of a list that names none.
const LIST_CONTEXT: u64 = 8192;
/// A mixture with experts in RAM is listed only if it still generates faster than most people read.
const LEAST_OFFLOADED_TOKENS_PER_S: f64 = 10.0;
/// A model is current for so many months, counted back from the newest one that runs.
const CURRENT_MONTHS: u32 = 12;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[derive(strum::Display, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum ListOrder {
    /// Exact shapes first, then the models of the last year before older ones, and then the most downloaded.
    #[default]
    Current,
    Downloads,
    Size,
    Speed,
    Newest,
    Name,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ListOptions {
    /// The most rows. Absent for all.
    pub top: Option<usize>,
    pub order: ListOrder,
    pub min_params: Option<u64>,
    pub max_params: Option<u64>,
    pub min_tokens_per_s: Option<f64>,
    /// The earliest date of creation, as YYYY, YYYY-MM or YYYY-MM-DD.
    pub since: Option<String>,
    /// Lists only models that can see images.
    pub only_vision: bool,
    /// Pieces of text, apart by spaces, that the repo's id must all hold.
    pub name: Option<String>,
    /// Also lists the models that are not tuned for chat.
    pub with_base_models: bool,
}

/// A model that leaves headroom, in its best variant.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Runnable {
    pub model: String,
    /// The day on which the earliest of the model's listed repos was created.
    pub created_on: Option<String>,
    /// Of the model's most downloaded repo.
    pub downloads: Option<u64>,
    pub has_vision: bool,
    /// The layers whose experts are in RAM.
    pub n_cpu_moe: u64,
    #[serde(flatten)]
    pub answer: Answer,
}

/// One model, over all its uploads so far.
#[derive(Default)]
struct ModelGroup {
    created_on: Option<String>,
    downloads: Option<u64>,
    pick: Option<Pick>,
}

struct Pick {
    repo: String,
    tier: Tier,
    variant: Variant,
    engine: Engine,
    cpu_moe_layers: u64,
    tokens_per_s: Option<f64>,
}

/// Takes repos one at a time, the most downloaded first, and lists each model once.
pub struct Ranking<'a> {
    request: Request,
    options: &'a ListOptions,
    constants: &'a Constants,
    engines: EngineOrder,
    /// The ids of all repos that will be added, in lower case.
    repos: HashSet<String>,
    /// By the model that the repo is, or is a quantized re-upload of.
    groups: LinkedHashMap<String, ModelGroup>,
}

impl<'a> Ranking<'a> {
    /// `repos` are the ids of all that will be added. They show which models have a chat-tuned edition.
    pub fn new(request: &Request, options: &'a ListOptions, repos: &[String], constants: &'a Constants) -> Self {
        let mut request = Request { context: request.context.or(Some(LIST_CONTEXT)), ..request.clone() };
        request.machine.ram = request.machine.ram.or_assumed();
        Self {
            engines: EngineOrder::for_offers(request.machine.cards.first(), request.engine),
            request,
            options,
            constants,
            repos: repos.iter().map(|repo| repo.to_lowercase()).collect(),
            groups: LinkedHashMap::new(),
        }
    }

    /// A re-upload takes the place of its `original`, or of an earlier re-upload, only if its best variant is of a
    /// better tier: a real file for a computed one, or one for an engine that suits the machine better.
    pub fn add(&mut self, listing: &Listing, original: &str, model: &Model) {
        let mut group = self.groups.get_mut(original).map(std::mem::take).unwrap_or_default();
        let created_on = listing.created_at.as_deref().and_then(|time| time.get(.."YYYY-MM-DD".len()));
        group.created_on = created_on.map(str::to_owned).into_iter().chain(group.created_on).min();
        group.downloads = group.downloads.max(listing.downloads);

        let listed_tier = group.pick.as_ref().map(|pick| pick.tier);
        if listed_tier != Some(Tier::BEST)
            && self.is_wanted(listing, original, model)
            && let Some(pick) = self.pick(&listing.repo, model)
            && listed_tier.is_none_or(|listed| pick.tier < listed)
        {
            group.pick = Some(pick);
        }
        self.groups.replace(original.into(), group);
    }

    pub fn finish(self) -> Result<Vec<Runnable>, Refusal> {
        let is_recent = |group: &ModelGroup| self.options.since.is_none() || group.created_on >= self.options.since;
        let groups = self.groups.values().filter(|group| is_recent(group));
        let mut rows = groups.filter_map(|group| Some((group, group.pick.as_ref()?))).collect_vec();
        // Each sort is stable, so equal rows stay in order of downloads.
        match self.options.order {
            ListOrder::Current => {
                let newest = rows.iter().filter_map(|(group, _)| group.month()).max().unwrap_or(0);
                let years_old = |group: &ModelGroup| group.month().map(|month| (newest - month) / CURRENT_MONTHS);
                rows.sort_by_key(|(group, pick)| {
                    (pick.variant.record.reasons.basis() != Basis::Exact, years_old(group).unwrap_or(u32::MAX))
                });
            }
            ListOrder::Downloads => {}
            ListOrder::Size => rows.sort_by_cached_key(|(_, pick)| Reverse(params(&pick.variant))),
            ListOrder::Speed => {
                rows.sort_by(|(_, a), (_, b)| b.tokens_per_s.unwrap_or(0.0).total_cmp(&a.tokens_per_s.unwrap_or(0.0)))
            }
            ListOrder::Newest => rows.sort_by_key(|(group, _)| Reverse(&group.created_on)),
            ListOrder::Name => rows.sort_by_cached_key(|(_, pick)| pick.repo.to_lowercase()),
        }

        let mut runnables = Vec::new();
        for (group, pick) in rows.into_iter().take(self.options.top.unwrap_or(usize::MAX)) {
            let question = self.request.question(&pick.variant, pick.engine, self.constants);
            runnables.push(Runnable {
                model: pick.repo.clone(),
                created_on: group.created_on.clone(),
                downloads: group.downloads,
                has_vision: pick.variant.has_vision(),
                n_cpu_moe: pick.cpu_moe_layers,
                answer: question.with(|options| options.cpu_moe_layers = pick.cpu_moe_layers).answer()?,
            });
        }
        Ok(runnables)
    }

    fn is_wanted(&self, listing: &Listing, original: &str, model: &Model) -> bool {
        let options = self.options;
        let Some(params) = model.record.shape.as_ref().map(Shape::params) else { return false };
        let id = listing.repo.to_lowercase();
        let is_base =
            || listing.is_conversational == Some(false) || is_named_as_base(original, |repo| self.repos.contains(repo));
        model.record.kind == ModelKind::Generative
            && (options.min_params.unwrap_or(0)..=options.max_params.unwrap_or(u64::MAX)).contains(&params)
            && options
                .name
                .iter()
                .flat_map(|name| name.split_whitespace())
                .all(|piece| id.contains(&piece.to_lowercase()))
            && (options.with_base_models || !is_base())
    }

    fn pick(&self, repo: &str, model: &Model) -> Option<Pick> {
        let is_eligible = |variant: &&Variant| {
            variant.record.native_context.is_none_or(|native| Some(native) >= self.request.context)
                && (!self.options.only_vision || variant.has_vision())
        };
        let candidates = self.request.offered(model.variants.iter().filter(is_eligible), &self.engines, self.constants);
        let is_fast_enough = |question: &Question| question.reaches_speed(self.options.min_tokens_per_s);
        let whole = best(candidates.clone(), |question| question.has_headroom() && is_fast_enough(question));
        let (preference, question) =
            whole.or_else(|| with_experts_in_ram(candidates).filter(|(_, it)| is_fast_enough(it)))?;
        let speed = (self.options.order == ListOrder::Speed).then(|| question.decode_speed()).flatten();
        Some(Pick {
            repo: repo.into(),
            tier: preference.tier,
            variant: question.variant.clone(),
            engine: question.settings.engine,
            cpu_moe_layers: question.settings.options.cpu_moe_layers,
            tokens_per_s: speed.map(|speed| speed.typical),
        })
    }
}

/// The usual quantization of a mixture, with the experts of as few layers in RAM as leave headroom.
fn with_experts_in_ram(candidates: Vec<(Preference, Question)>) -> Option<(Preference, Question)> {
    let can_offload = |question: &Question| {
        question.settings.engine.rules().features().contains(&Feature::ExpertOffload)
            && OffloadLimits::of(question.variant).cpu_moe_layers > 0
    };
    let offloading = candidates.into_iter().filter(|(_, question)| can_offload(question));
    let (preference, question) = offloading.min_by_key(|(_, question)| usual_order(question.variant, None))?;

    let with_layers = |layers| question.with(|options| options.cpu_moe_layers = layers);
    let overflows_a_card = |layers| !with_layers(layers).fits_cards();
    let fewest = last_that_holds(OffloadLimits::of(question.variant).cpu_moe_layers, overflows_a_card) + 1;
    let offloaded = with_layers(fewest);
    let runs_well = offloaded.has_headroom() && offloaded.reaches_speed(Some(LEAST_OFFLOADED_TOKENS_PER_S));
    runs_well.then_some((preference, offloaded))
}

fn params(variant: &Variant) -> Option<u64> {
    variant.record.shape.as_ref().map(Shape::params)
}

impl ModelGroup {
    /// The month of creation, counted from the year 0.
    fn month(&self) -> Option<u32> {
        let mut parts = self.created_on.as_deref()?.split('-').map(|part| part.parse::<u16>().map(u32::from));
        Some(12 * parts.next()?.ok()? + parts.next()?.ok()?)
    }
}
