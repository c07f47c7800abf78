//! The table of measured runs.

use std::sync::Arc;

use crate::accuracy::Score;
use crate::device::Platform;
use crate::estimate::Engine;
use crate::publish::table::table;

table! {
    /// One row for each measured run and term, with our prediction.
    pub struct AccuracyRow in "accuracy" {
        /// The file in catalog/builtin/measurements that holds the run.
        set: Arc<str>,
        /// The run's line in that file.
        line: u32,
        /// The model, or one with the same shape.
        model: Arc<str>,
        /// The variant that was estimated.
        variant: Option<Arc<str>>,
        /// The engine.
        engine: Engine,
        /// The kind of device.
        platform: Platform,
        /// The device, where the source names it.
        device: Option<Arc<str>>,
        /// Tokens per sequence. For a speed, the tokens in the cache.
        context: u64,
        /// A buffer (`weights`, `kv_cache`, `state`, `compute`, or `least_compute` when memory is short),
        /// `longest_context`, `concurrency`, `decode_speed`, an outcome (`ran`, `out_of_memory`) or a sum. The sums are
        /// `cache_and_state`, then `peak_over_weights` (adding compute), `buffers` (adding weights), `peak_buffers`
        /// (adding pools) and `peak` (adding the runtime).
        term: &'static str,
        /// The unit of the next four columns: bytes, tokens, sequences or tokens_per_s.
        unit: &'static str,
        /// The measured figure. For an outcome it is the usable memory.
        measured: f64,
        /// Our best estimate, or the middle of the range for `peak` and `peak_buffers`. For an outcome it is
        /// `measured`, or our range's nearest end if we disagree.
        predicted: f64,
        /// The low end of our range.
        low: Option<f64>,
        /// The high end of our range.
        high: Option<f64>,
        /// 100 × (predicted - measured) / measured.
        error_percent: f64,
        /// Whether the range holds the measured figure, or allows the outcome.
        inside_range: Option<bool>,
        /// How the figure was obtained.
        method: &'static str,
        /// Whether this term's constants were fitted to this row.
        fitted: bool,
        /// Where the figure was published.
        source: Option<Arc<str>>,
    }
}

impl From<&Score> for AccuracyRow {
    fn from(score: &Score) -> Self {
        Self {
            set: score.set.clone(),
            line: score.line,
            model: score.model.clone(),
            variant: score.variant.clone(),
            engine: score.engine,
            platform: score.platform,
            device: score.device.clone(),
            context: score.context,
            term: score.term.into(),
            unit: score.term.unit(),
            measured: score.measured,
            predicted: score.predicted,
            low: score.low,
            high: score.high,
            error_percent: score.error_percent,
            inside_range: score.inside_range,
            method: score.method,
            fitted: score.fitted,
            source: score.source.clone(),
        }
    }
}
