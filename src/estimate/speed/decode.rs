//! Generating. One step gives each sequence a token: it reads the weights once and each sequence's cache, and each layer
//! takes a fixed time.

use serde::{Deserialize, Serialize};

use super::workload::Reads;
use super::{GB, Hardware, MICROSECOND, Speed, SpeedConstants, TERA, Workload};

/// One step for one stream, on a card of any bandwidth: it typically takes `gpu_bytes / bandwidth + fixed_seconds`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct DecodeStep {
    /// The bytes read on the card, raised by how far short of the bandwidth the reading falls.
    pub gpu_bytes: f64,
    /// The layers' own time, and whatever the CPU does.
    pub fixed_seconds: f64,
    range_percent: [u16; 2],
}

impl DecodeStep {
    pub fn tokens_per_s(self, bandwidth_gb_s: f64) -> Speed {
        let bandwidth = bandwidth_gb_s * GB;
        Speed::around(bandwidth / (self.gpu_bytes + self.fixed_seconds * bandwidth), self.range_percent)
    }
}

impl Workload {
    /// For one stream with `context` tokens in its cache, beside a usual desktop's RAM.
    pub fn single_stream(&self, context: u64, constants: &SpeedConstants) -> DecodeStep {
        self.step(context, 1.0, constants.host_gb_s, constants)
    }

    /// The tokens per second of each of `sequences`, while all generate with `context` tokens in their caches.
    pub fn decode_speed(&self, context: u64, sequences: u64, hardware: &Hardware, constants: &SpeedConstants) -> Speed {
        let mut step =
            self.step(context, sequences as f64, hardware.ram_gb_s.unwrap_or(constants.host_gb_s), constants);
        if sequences > 1 {
            // The first sequence's arithmetic hides behind the reading of the weights, but the others' does not.
            let batch = constants.batch;
            let flops = (sequences - 1) as f64 * (self.layer_flops + self.output_flops);
            let peak = hardware.tflops.map_or(batch.flops_per_byte * hardware.bandwidth_gb_s * GB, |it| it * TERA);
            let percent =
                if self.execution.is_serving_engine { batch.serving_flops_percent } else { batch.flops_percent };
            step.fixed_seconds += flops / (self.parallel_cards() * peak * percent / 100.0);
            step.range_percent = widest(step.range_percent, batch.range_percent);
        }
        step.tokens_per_s(hardware.bandwidth_gb_s)
    }

    pub(super) fn parallel_cards(&self) -> f64 {
        self.execution.parallel_cards.max(1) as f64
    }

    fn step(&self, context: u64, sequences: f64, ram_gb_s: f64, constants: &SpeedConstants) -> DecodeStep {
        let all_bytes = |reads: &Reads| {
            reads.dense
                + reads.experts * self.experts_touched(sequences)
                + sequences * (reads.state + reads.cache(context))
        };
        let Some(layer_us) = constants.layer_us.on(self.platform) else {
            // On a CPU the RAM is the device, and a fast one outruns the cores that have to unpack what they read.
            let (cpu, bytes) = (constants.cpu, all_bytes(&self.card));
            let fixed_seconds = bytes / (cpu.cores_gb_s * GB);
            return DecodeStep {
                gpu_bytes: 100.0 * bytes / cpu.ram_percent,
                fixed_seconds,
                range_percent: cpu.range_percent,
            };
        };

        let mut step = DecodeStep {
            gpu_bytes: self.card_bytes(context, sequences, constants) / self.parallel_cards(),
            fixed_seconds: self.layers * (layer_us + f64::from(self.execution.extra_layer_us)) * MICROSECOND,
            range_percent: constants.range_percent,
        };
        if all_bytes(&self.host) > 0.0 {
            let offload = constants.offload;
            step.fixed_seconds += all_bytes(&self.host) / (ram_gb_s * GB * offload.ram_percent / 100.0);
            step.range_percent = offload.range_percent;
        }
        step
    }

    /// The bytes that one step reads on the cards, each kind raised by how far short of the bandwidth it is read.
    fn card_bytes(&self, context: u64, sequences: f64, constants: &SpeedConstants) -> f64 {
        let card = &self.card;
        let weights_percent =
            if self.expert_share.is_some() { constants.mixture_percent } else { constants.dense_percent };
        let first_sequence = (card.dense + card.experts * self.experts_touched(1.0) + card.state) / weights_percent
            + card.cache(context) / constants.cache_percent;
        if sequences == 1.0 {
            return 100.0 * first_sequence;
        }

        let (experts_percent, cache_percent) = if self.execution.is_serving_engine {
            // Its kernels read a batch's experts and paged caches as well as they read dense weights.
            (constants.dense_percent, constants.dense_percent)
        } else {
            (weights_percent, constants.cache_percent)
        };
        let further_experts = card.experts * (self.experts_touched(sequences) - self.experts_touched(1.0));
        let further_caches = (sequences - 1.0) * (card.state + card.cache(context));
        100.0 * (first_sequence + further_experts / experts_percent + further_caches / cache_percent)
    }
}

fn widest([low, high]: [u16; 2], [other_low, other_high]: [u16; 2]) -> [u16; 2] {
    [low.min(other_low), high.max(other_high)]
}
