//! The reverse of a request: which devices serve a model, and with how many cards.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::best::{EngineOrder, Preference, usual_order};
use super::subject::Offer;
use super::{Report, Request, RequestError, Subject};
use crate::device::{Device, Machine, Platform};
use crate::estimate::{CacheType, Constants, Engine, Options};

/// The most cards of one kind that a plan tries: two servers' worth.
const MOST_CARDS: u64 = 16;
/// Each engine has one of these.
const EIGHT_BIT_CACHES: [CacheType; 2] = [CacheType::Fp8, CacheType::Q8_0];
/// A variant counts as smaller weights if it has at most this share of the last one's bytes, which takes 16 bits to 8
/// and 8 bits to 4 or 5.
const SMALLER_WEIGHTS: f64 = 0.7;
/// Below this, a plan would trade too much quality for a card.
const LEAST_BITS_PER_WEIGHT: f64 = 4.0;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PlanRequest {
    /// What is to be served. Its cards are left out, and its number of GPUs is not read.
    pub request: Request,
    /// The typical speed that each sequence must reach while all are generating.
    pub min_tokens_per_s: Option<f64>,
    /// Also tries smaller weights and an 8-bit cache, alone and together, and takes them where they save cards.
    pub quantize: bool,
}

/// One device, with the fewest cards that leave headroom.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct PlanLine {
    #[serde(flatten)]
    pub report: Report,
    pub device_name: String,
    pub cards: u64,
    /// Of all the cards together.
    pub memory_bytes: u64,
    /// Of all the cards together, where the device table has a price.
    pub price: Option<f64>,
}

/// One way to serve the model, apart from the hardware.
#[derive(Clone, Copy)]
struct Setup<'a> {
    offer: Offer<'a>,
    engine: Engine,
    /// In place of the request's own.
    cache_type: Option<CacheType>,
}

/// What decides the memory of a setup: its variant's name, engine and cache, the platform and the number of cards.
type NeedKey<'a> = (&'a str, Engine, Option<CacheType>, Platform, u64);

struct Planner<'a> {
    plan: &'a PlanRequest,
    subject: &'a Subject,
    offers: Vec<Offer<'a>>,
    constants: &'a Constants,
    /// Hundreds of devices share a few platforms. The high end is absent where the engine refuses the setup.
    high_ends: HashMap<NeedKey<'a>, Option<u64>>,
}

impl PlanRequest {
    /// The devices with a price come first, cheapest first, and then the others, with the least memory first.
    pub fn plan(
        &self,
        subject: &Subject,
        devices: &[Device],
        constants: &Constants,
    ) -> Result<Vec<PlanLine>, RequestError> {
        // A request that is wrong on any device is reported, and not answered with an empty plan.
        let anywhere = Request { machine: Machine::default(), ..self.request.clone() };
        let mut offers = subject.offers();
        let (variant, upload) = anywhere.chosen_variant(subject, &offers, constants)?;
        let answer = anywhere.question_about(subject, &variant, constants)?.answer();
        if self.request.variant.is_some() {
            // The first offer is the named one, even if it is a computed format that the model does not list.
            offers.insert(0, Offer { variant: &variant, upload, publisher: 0 });
        }

        let mut planner = Planner { plan: self, subject, offers, constants, high_ends: HashMap::new() };
        let mut lines = Vec::new();
        for device in devices.iter().filter(|device| !device.is_sized_by_ram()) {
            lines.extend(planner.line_for(device)?);
        }
        if lines.is_empty() {
            answer?;
        }
        let price = |line: &PlanLine| line.price.unwrap_or(f64::INFINITY);
        lines.sort_by(|a, b| {
            price(a).total_cmp(&price(b)).then((a.memory_bytes, a.cards).cmp(&(b.memory_bytes, b.cards)))
        });
        Ok(lines)
    }
}

impl<'a> Planner<'a> {
    fn line_for(&mut self, device: &Device) -> Result<Option<PlanLine>, RequestError> {
        let setups = self.setups_on(device);
        // Several unified devices are separate machines, which no printed command joins.
        let most_cards = if device.platform.is_unified() { 1 } else { MOST_CARDS };
        for cards in 1..=most_cards {
            for &setup in &setups {
                if let Some(line) = self.try_setup(setup, device, cards)? {
                    return Ok(Some(line));
                }
            }
        }
        Ok(None)
    }

    /// From the highest quality down.
    fn setups_on(&self, device: &Device) -> Vec<Setup<'a>> {
        let request = &self.plan.request;
        let engines = EngineOrder::for_offers(Some(device), request.engine);
        let with_engine = |offer: &Offer<'a>| {
            let choice = engines.choose(|engine| Some(engine.support(offer.variant, Some(device))))?;
            Some((*offer, choice.engine, Preference::new(offer.variant, choice, offer.publisher).tier))
        };
        let considered = if request.variant.is_some() { &self.offers[..1] } else { &self.offers };
        let usual = considered.iter().filter_map(with_engine);
        let Some((first, engine, _)) = usual.min_by_key(|(offer, _, tier)| (*tier, usual_order(offer.variant, None)))
        else {
            return Vec::new();
        };
        if !self.plan.quantize {
            return vec![Setup { offer: first, engine, cache_type: None }];
        }

        let has_type =
            |kind: &CacheType| engine.rules().cache_types().contains(kind) && request.options.cache_type_k.is_none();
        let eight_bits = EIGHT_BIT_CACHES.into_iter().rfind(has_type);
        let mut setups = Vec::new();
        let mut next = Some(first);
        while let Some(offer) = next {
            setups.push(Setup { offer, engine, cache_type: None });
            setups.extend(eight_bits.map(|kind| Setup { offer, engine, cache_type: Some(kind) }));
            next = self.smaller_than(offer, engine, device);
        }
        setups
    }

    /// The largest variant that is clearly smaller, a published one if there is any.
    fn smaller_than(&self, last: Offer, engine: Engine, device: &Device) -> Option<Offer<'a>> {
        let most_bytes = (SMALLER_WEIGHTS * last.variant.weight_bytes()? as f64) as u64;
        let is_usable = |offer: &&Offer| {
            offer.variant.weight_bytes().is_some_and(|bytes| bytes < most_bytes)
                && engine.support(offer.variant, Some(device)).lack().is_none()
                && offer.variant.bits_per_weight().is_some_and(|bits| bits >= LEAST_BITS_PER_WEIGHT)
        };
        self.offers
            .iter()
            .filter(is_usable)
            .max_by_key(|it| (!it.variant.is_computed(), it.variant.weight_bytes()))
            .copied()
    }

    fn try_setup(&mut self, setup: Setup<'a>, device: &Device, cards: u64) -> Result<Option<PlanLine>, RequestError> {
        let variant = setup.offer.variant;
        let key = (variant.name.as_str(), setup.engine, setup.cache_type, device.platform, cards);
        // A second model's engine, and so its memory, depends on the device and not only on the platform.
        let known_high = self.high_ends.get(&key).filter(|_| self.subject.beside.is_none());
        if known_high.is_some_and(|high| high.is_none_or(|high| high > device.usable())) {
            return Ok(None);
        }

        let asked = &self.plan.request;
        let options = Options {
            gpus: cards,
            cache_type_k: setup.cache_type.or(asked.options.cache_type_k),
            cache_type_v: setup.cache_type.or(asked.options.cache_type_v),
            ..asked.options
        };
        let machine = Machine { cards: vec![device.clone()], ram: asked.machine.ram };
        let request = Request { engine: Some(setup.engine), options, machine, ..asked.clone() };
        let question = request.question_about(self.subject, variant, self.constants)?;
        self.high_ends.entry(key).or_insert_with(|| Some(question.estimator().ok()?.at(question.context).fullest.high));
        if !question.has_headroom() || !question.reaches_speed(self.plan.min_tokens_per_s) {
            return Ok(None);
        }
        let report = Report::without_advice(&question, self.subject, setup.offer.upload)?;
        if report.beside.as_ref().is_some_and(|resident| resident.supported == Some(false)) {
            return Ok(None);
        }
        Ok(Some(PlanLine {
            report,
            device_name: device.label(),
            cards,
            memory_bytes: cards.saturating_mul(device.capacity()),
            price: device.price_of(cards),
        }))
    }
}
