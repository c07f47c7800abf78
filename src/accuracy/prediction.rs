//! What the estimator predicts for each figure of a measured run.

use super::measurement::{Measurement, MeasurementError, RunOutcome};
use super::{Term, VariantLookup};
use crate::device::{Device, Devices, Platform};
use crate::estimate::speed::{Hardware, Workload};
use crate::estimate::{Attachment, Buffers, Constants, Estimator, Launch, ModelSource, Settings, last_that_holds};
use crate::model::Variant;

const MIB: u64 = 1 << 20;
/// The longest context is searched for in steps of this many tokens, and up to this many steps.
const CONTEXT_STEP: u64 = 256;
const MOST_CONTEXT_STEPS: u64 = 4096;

pub struct Prediction {
    pub term: Term,
    pub measured: f64,
    pub predicted: f64,
    /// The low and the high end, for a term that has them.
    pub range: Option<[f64; 2]>,
}

/// A measured run whose names have been looked up.
pub struct Predictor<'a> {
    pub platform: Platform,
    run: &'a Measurement,
    variant: Option<Variant>,
    settings: Settings,
    device: Option<Device>,
    constants: &'a Constants,
}

impl<'a> Predictor<'a> {
    pub fn new(
        run: &'a Measurement,
        lookup: VariantLookup,
        devices: &Devices,
        constants: &'a Constants,
    ) -> Result<Self, MeasurementError> {
        let find = |variant: &str| {
            let unknown = || MeasurementError::UnknownVariant { model: run.model.clone(), variant: variant.into() };
            lookup(&run.model, variant).ok_or_else(unknown)
        };
        // With an outline, the variant's name is only a label.
        let variant = match &run.variant {
            Some(name) if run.outline().is_none() => Some(find(name)?),
            _ => None,
        };
        let mut settings = Settings { options: run.options(), ..Settings::new(run.engine()) };
        if let Some(name) = &run.mmproj {
            settings.projector = Some(Attachment { variant: find(name)?, source: ModelSource::Unknown });
        }

        let mut device = run.device.as_deref().map(|name| devices.find(name)).transpose()?.cloned();
        if let Some(reserve_mib) = run.reserve_mib {
            device = device.map(|device| device.with_reserve(u64::from(reserve_mib) * MIB));
        }
        let platform = run.platform.or(device.as_ref().map(|device| device.platform)).unwrap_or_default();
        Ok(Self { platform, run, variant, settings, device, constants })
    }

    /// Each measured figure beside its prediction.
    pub fn predict(&self) -> Result<Vec<Prediction>, MeasurementError> {
        let mut predictions = Vec::new();
        if self.run.outline().is_none() {
            let estimator = self.estimator(&self.settings)?;
            predictions.extend(self.buffers(&estimator)?);
            predictions.extend(self.peak(&estimator)?);
            predictions.extend(self.outcome(&estimator)?);
            predictions.extend(self.longest_context(&estimator)?);
            predictions.extend(self.concurrency()?);
        }
        predictions.extend(self.decode_speed()?);

        if predictions.is_empty() {
            return Err(MeasurementError::NoFigure);
        }
        if predictions.iter().any(|it| it.measured < 0.0 || !it.measured.is_finite() || !it.predicted.is_finite()) {
            return Err(MeasurementError::BadFigure);
        }
        // An error is a share of the measured figure, so a zero has none. It still counts in the sum of the buffers.
        predictions.retain(|prediction| prediction.measured > 0.0);
        Ok(predictions)
    }

    fn buffers(&self, estimator: &Estimator) -> Result<Vec<Prediction>, MeasurementError> {
        let (run, card) = (self.run, self.measured_card(estimator)?);
        let [weights, kv_cache, state, compute] =
            [card.weights, card.kv_cache, card.state, card.compute].map(|bytes| bytes as f64);
        let compute_range = [card.compute_range.low, card.compute_range.high].map(|bytes| bytes as f64);
        let cache = kv_cache + state;
        let over_weights_range = compute_range.map(|end| cache + end);
        let peak_range = over_weights_range.map(|end| weights + end);
        let all_four_mib = [run.weights_mib, run.kv_cache_mib, run.state_mib, run.compute_mib].into_iter().sum();

        let mut predictions = Vec::new();
        for (term, measured_mib, predicted, range) in [
            (Term::Weights, run.weights_mib, weights, None),
            (Term::KvCache, run.kv_cache_mib, kv_cache, None),
            (Term::State, run.state_mib, state, None),
            (Term::Compute, run.compute_mib, compute, Some(compute_range)),
            (Term::LeastCompute, run.least_compute_mib, compute_range[0], Some(compute_range)),
            (Term::CacheAndState, run.cache_and_state_mib, cache, None),
            (Term::PeakOverWeights, run.peak_over_weights_mib, cache + compute, Some(over_weights_range)),
            (Term::Buffers, all_four_mib, weights + cache + compute, None),
            (Term::PeakBuffers, run.peak_buffers_mib, middle(peak_range), Some(peak_range)),
        ] {
            if let Some(mib) = measured_mib {
                predictions.push(Prediction { term, measured: bytes_of(mib), predicted, range });
            }
        }
        Ok(predictions)
    }

    fn peak(&self, estimator: &Estimator) -> Result<Option<Prediction>, MeasurementError> {
        let Some(mib) = self.run.peak_mib else { return Ok(None) };
        let range = match self.run.outcome {
            Some(_) => self.fullest_range(estimator, self.run.context),
            None => self.ranges(estimator, self.run.context)[self.card_index(estimator)?],
        };
        Ok(Some(Prediction { term: Term::Peak, measured: bytes_of(mib), predicted: middle(range), range: Some(range) }))
    }

    /// The error is how far our range would have to move to allow the outcome, so it is zero for a right verdict.
    fn outcome(&self, estimator: &Estimator) -> Result<Option<Prediction>, MeasurementError> {
        let Some(outcome) = self.run.outcome else { return Ok(None) };
        let (usable, [low, high]) = (self.usable()?, self.fullest_range(estimator, self.run.context));
        let (term, predicted) = match outcome {
            RunOutcome::Ran => (Term::Ran, low.max(usable)),
            RunOutcome::OutOfMemory => (Term::OutOfMemory, high.min(usable)),
        };
        Ok(Some(Prediction { term, measured: usable, predicted, range: Some([low, high]) }))
    }

    fn longest_context(&self, estimator: &Estimator) -> Result<Option<Prediction>, MeasurementError> {
        let Some(tokens) = self.run.longest_context else { return Ok(None) };
        let usable = self.usable()?;
        let has_headroom = |steps| self.fullest_range(estimator, steps * CONTEXT_STEP)[1] <= usable;
        let predicted = (CONTEXT_STEP * last_that_holds(MOST_CONTEXT_STEPS, has_headroom)) as f64;
        Ok(Some(Prediction { term: Term::LongestContext, measured: tokens as f64, predicted, range: None }))
    }

    /// How many sequences the measured pool holds, which tests the size of one sequence's cache.
    fn concurrency(&self) -> Result<Option<Prediction>, MeasurementError> {
        let Some((measured, pool_mib)) = self.run.concurrency.zip(self.run.pool_mib) else { return Ok(None) };
        let cache_for = |sequences| -> Result<f64, MeasurementError> {
            let mut settings = self.settings.clone();
            settings.options.sequences = Some(sequences);
            let card = self.measured_card(&self.estimator(&settings)?)?;
            Ok(card.kv_cache as f64 + card.state as f64)
        };
        // The difference leaves out the block that vLLM reserves.
        let predicted = bytes_of(pool_mib) / (cache_for(2)? - cache_for(1)?);
        Ok(Some(Prediction { term: Term::Concurrency, measured, predicted, range: None }))
    }

    fn decode_speed(&self) -> Result<Option<Prediction>, MeasurementError> {
        let Some(measured) = self.run.tokens_per_s else { return Ok(None) };
        let hardware = self.device.as_ref().and_then(|device| Hardware::new(device, None, &self.constants.speed));
        let hardware = hardware.ok_or(MeasurementError::NoBandwidth)?;
        let workload = match self.run.outline() {
            Some(outline) => Workload::of_outline(outline, &self.settings, self.platform, self.constants),
            None => Workload::new(self.launch(&self.settings)?),
        };
        let sequences = self.settings.options.sequences.unwrap_or(1);
        let speed = workload.decode_speed(self.run.context, sequences, &hardware, &self.constants.speed);
        let range = Some([speed.low, speed.high]);
        Ok(Some(Prediction { term: Term::DecodeSpeed, measured, predicted: speed.typical, range }))
    }

    fn launch<'s>(&'s self, settings: &'s Settings) -> Result<Launch<'s>, MeasurementError> {
        let variant = self.variant.as_ref().ok_or(MeasurementError::NoVariant)?;
        Ok(Launch::new(variant, settings, self.platform, self.constants)?)
    }

    fn estimator(&self, settings: &Settings) -> Result<Estimator, MeasurementError> {
        Ok(Estimator::new(self.launch(settings)?)?)
    }

    fn usable(&self) -> Result<f64, MeasurementError> {
        Ok(self.device.as_ref().ok_or(MeasurementError::NoDevice)?.usable() as f64)
    }

    fn card_index(&self, estimator: &Estimator) -> Result<usize, MeasurementError> {
        let index = self.run.card.unwrap_or(0);
        if index < estimator.buffers(1).cards.len() { Ok(index) } else { Err(MeasurementError::NoSuchCard(index)) }
    }

    fn measured_card(&self, estimator: &Estimator) -> Result<Buffers, MeasurementError> {
        Ok(estimator.buffers(self.run.context).cards[self.card_index(estimator)?])
    }

    /// The low and high end of each card, with its weights scaled to the files that were really run.
    fn ranges(&self, estimator: &Estimator, context: u64) -> Vec<[f64; 2]> {
        let variant_bytes = self.variant.as_ref().and_then(Variant::weight_bytes);
        let extra_share = match self.run.weight_bytes.zip(variant_bytes) {
            Some((run, variant)) => run as f64 / variant as f64 - 1.0,
            None => 0.0,
        };
        let mut ranges = Vec::new();
        for card in estimator.cards(context) {
            let extra = extra_share * card.weights as f64;
            ranges.push([card.low as f64 + extra, card.high as f64 + extra]);
        }
        ranges
    }

    fn fullest_range(&self, estimator: &Estimator, context: u64) -> [f64; 2] {
        let ranges = self.ranges(estimator, context).into_iter();
        ranges.max_by(|[_, a], [_, b]| a.total_cmp(b)).unwrap_or_default()
    }
}

fn bytes_of(mib: f64) -> f64 {
    (mib * MIB as f64).round()
}

fn middle([low, high]: [f64; 2]) -> f64 {
    low.midpoint(high)
}
