//! The answer to a question, as `vramdex fit --json` prints it.

use schemars::JsonSchema;
use serde::Serialize;

use super::Question;
use crate::device::{Device, Platform};
use crate::estimate::speed::{Hardware, Speed, Workload};
use crate::estimate::{
    CacheType, Engine, Estimator, HostMemory, Launch, MAX_SEQUENCES, MAX_TOKENS, Memory, NoEstimate, Refusal, Verdict,
    last_that_holds, reasons,
};
use crate::formats::Format;
use crate::shape::Shape;
use crate::shape::{Basis, ModelKind, Reasons};

/// Sizes are bytes. What needs a device is `None` without one, and what nothing bounds is `None` too.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Answer {
    pub variant: String,
    pub format: Format,
    pub weight_bytes: Option<u64>,
    pub engine: Engine,
    pub platform: Platform,
    pub device: Option<String>,
    pub context: u64,
    pub basis: Basis,
    /// Judges the shape alone.
    pub shape_basis: Basis,
    pub reasons: Reasons,
    pub family: Option<String>,
    /// Absent where there is no shape. Only a generative model has a decode speed.
    pub kind: Option<ModelKind>,
    /// Of the text decoder.
    pub params: Option<u64>,
    pub params_active: Option<u64>,
    pub native_context: Option<u64>,
    /// Empty where the basis is unknown or there is no split.
    pub gpus: Vec<Card>,
    pub host: Option<HostMemory>,
    /// The RAM that `host` was checked against. Absent where its size is not known.
    pub ram_usable: Option<u64>,
    /// The types of K and V that were priced.
    pub cache_types: Option<[CacheType; 2]>,
    pub verdict: Option<Verdict>,
    /// The verdict if nothing else used the cards, not even a display.
    pub verdict_whole_card: Option<Verdict>,
    /// Why the verdict is `incomplete`.
    pub no_split: Option<String>,
    /// Usable memory less the high end, in the fullest pool: a card, or the RAM.
    pub headroom: Option<i64>,
    pub max_context: Option<u64>,
    /// How many sequences of this context leave headroom.
    pub max_sequences: Option<u64>,
    /// The tokens in the cache that all requests share. Absent for an engine without such a pool, and without headroom.
    pub pool_tokens: Option<u64>,
    /// The length of a typical request, and how many of those run at once in that pool.
    pub typical_request_tokens: Option<u64>,
    pub typical_requests: Option<u64>,
    /// Whether the engine runs this variant on this device, whatever the memory.
    pub supported: Option<bool>,
    /// What the engine lacks, where it does not.
    pub not_supported: Option<String>,
    /// Of each sequence while all are generating, with the context full. Like all speeds, `None` where it won't fit.
    pub tokens_per_s: Option<Speed>,
    /// Of all sequences together.
    pub total_tokens_per_s: Option<Speed>,
    /// For one prompt that fills the context. `None` where the device's TFLOPS are not known.
    pub prompt_tokens_per_s: Option<Speed>,
    /// The time that this prompt takes.
    pub seconds_to_first_token: Option<Speed>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Card {
    #[serde(flatten)]
    pub memory: Memory,
    pub usable: Option<u64>,
}

impl Answer {
    /// The card that decides the verdict.
    pub fn fullest(&self) -> Option<&Card> {
        Card::fullest(&self.gpus)
    }
}

impl Card {
    pub(super) fn fullest(cards: &[Self]) -> Option<&Self> {
        cards.iter().max_by_key(|card| i128::from(card.memory.high) - i128::from(card.usable.unwrap_or(0)))
    }
}

impl Question<'_> {
    /// Fails only for settings that are out of range, or that the engine refuses.
    pub fn answer(&self) -> Result<Answer, Refusal> {
        if self.context == 0 || self.context.saturating_mul(self.settings.options.sequences.unwrap_or(1)) > MAX_TOKENS {
            return Err(Refusal::Settings(format!("the context must be from 1 to {MAX_TOKENS} tokens in all")));
        }
        let without_estimate =
            |verdict| Answer { verdict: Some(verdict), verdict_whole_card: Some(verdict), ..self.unpriced() };
        let settings = self.resolved_settings();
        match self.launch(&settings).and_then(|launch| Ok(self.priced(launch)?)) {
            Ok(answer) => Ok(answer),
            Err(NoEstimate::Unknown) => Ok(without_estimate(Verdict::Unknown)),
            Err(NoEstimate::Refused(Refusal::NoSplit(cause))) => {
                Ok(Answer { no_split: Some(cause), ..without_estimate(Verdict::Incomplete) })
            }
            Err(NoEstimate::Refused(refusal)) => Err(refusal),
        }
    }

    fn unpriced(&self) -> Answer {
        let (variant, record, engine) = (self.variant, &self.variant.record, self.settings.engine);
        let reasons = reasons(variant, &self.settings, self.context);
        let support = self.support();
        Answer {
            variant: variant.name.clone(),
            format: variant.format,
            weight_bytes: variant.weight_bytes(),
            engine,
            platform: self.platform(),
            device: self.device.map(|device| device.id.clone()),
            context: self.context,
            basis: reasons.basis(),
            shape_basis: record.reasons.basis(),
            reasons,
            family: record.family.clone(),
            kind: record.known_kind(),
            params: record.shape.as_ref().map(Shape::params),
            params_active: record.shape.as_ref().map(Shape::params_active),
            native_context: record.native_context,
            gpus: Vec::new(),
            host: None,
            ram_usable: self.device.and_then(|device| self.ram.usable_beside(device)),
            cache_types: None,
            verdict: None,
            verdict_whole_card: None,
            no_split: None,
            headroom: None,
            max_context: None,
            max_sequences: None,
            pool_tokens: None,
            typical_request_tokens: None,
            typical_requests: None,
            supported: support.as_flag(),
            not_supported: support.lack().map(|lack| format!("{engine} {lack}")),
            tokens_per_s: None,
            total_tokens_per_s: None,
            prompt_tokens_per_s: None,
            seconds_to_first_token: None,
        }
    }

    fn priced(&self, launch: Launch) -> Result<Answer, Refusal> {
        let estimator = Estimator::new(launch)?;
        let capacity = self.capacity(Device::usable);
        let mut gpus = Vec::new();
        for (index, memory) in estimator.cards(self.context).into_iter().enumerate() {
            gpus.push(Card { memory, usable: capacity.as_ref().map(|capacity| capacity.card(index)) });
        }
        let host = Some(estimator.at(self.context).host);
        let answer = Answer { gpus, host, cache_types: Some(launch.cache_types()), ..self.unpriced() };
        let Some((capacity, whole_cards)) = capacity.zip(self.capacity(Device::whole)) else { return Ok(answer) };

        let outcome = estimator.check(self.context, &capacity);
        let hardware = self.hardware(&estimator).filter(|_| outcome.verdict != Verdict::WontFit);
        let (workload, constants) = (Workload::new(launch), &self.constants.speed);
        let sequences = launch.options().sequences.unwrap_or(1);
        let record = &self.variant.record;
        let decode = hardware
            .filter(|_| record.kind == ModelKind::Generative)
            .map(|hardware| workload.decode_speed(self.context, sequences, &hardware, constants));
        // The prompt speed is fitted to decoders alone.
        let prompt = hardware
            .filter(|_| !record.is_encoder())
            .and_then(|hardware| workload.prompt_speed(self.context, &hardware, constants));
        let pool = self.smallest_card().and_then(|card| estimator.cache_pool(self.context, card));
        Ok(Answer {
            pool_tokens: pool.map(|pool| pool.tokens),
            typical_request_tokens: pool.map(|pool| pool.typical_request_tokens),
            typical_requests: pool.map(|pool| pool.typical_requests),
            verdict: Some(outcome.verdict),
            verdict_whole_card: Some(estimator.check(self.context, &whole_cards).verdict),
            headroom: Some(outcome.headroom),
            max_context: Some(estimator.max_context(&capacity)),
            max_sequences: Some(self.max_sequences()),
            tokens_per_s: decode,
            total_tokens_per_s: decode.map(|each| each.times(sequences as f64)),
            prompt_tokens_per_s: prompt,
            seconds_to_first_token: prompt.map(|speed| speed.seconds_for(self.context as f64)),
            ..answer
        })
    }

    /// Whether each sequence typically generates so many tokens per second. With no figure, any speed will do.
    pub(super) fn reaches_speed(&self, least: Option<f64>) -> bool {
        least.is_none_or(|least| self.decode_speed().is_some_and(|speed| speed.typical >= least))
    }

    /// Of each sequence, whether or not the run fits.
    pub(super) fn decode_speed(&self) -> Option<Speed> {
        if self.variant.record.kind != ModelKind::Generative {
            return None;
        }
        let settings = self.resolved_settings();
        let launch = self.launch(&settings).ok()?;
        let hardware = self.hardware(&Estimator::new(launch).ok()?)?;
        let sequences = launch.options().sequences.unwrap_or(1);
        Some(Workload::new(launch).decode_speed(self.context, sequences, &hardware, &self.constants.speed))
    }

    /// Unequal cards take turns, and each works in proportion to the weights that it holds.
    fn hardware(&self, estimator: &Estimator) -> Option<Hardware> {
        let of_card = |device| Hardware::new(device, self.ram.bandwidth_gb_s, &self.constants.speed);
        if self.other_cards.is_empty() {
            return of_card(self.device?);
        }
        let mut shares = Vec::new();
        for (device, card) in self.cards().zip(estimator.cards(self.context)) {
            shares.push((of_card(device)?, card.weights.max(1) as f64));
        }
        Hardware::in_turn(&shares)
    }

    fn max_sequences(&self) -> u64 {
        let most = MAX_SEQUENCES.min(MAX_TOKENS / self.context);
        last_that_holds(most, |sequences| self.with(|options| options.sequences = Some(sequences)).has_headroom())
    }
}
