//! Asks the estimator everything that the tables say about one footprint.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use itertools::Itertools;

use super::{Axes, ClassLimit, DeviceClass, Need, OffloadNeed, PricedFootprint, PricedRun, SPLITS};
use crate::device::Platform;
use crate::estimate::speed::Workload;
use crate::estimate::{
    Capacity, Constants, Estimator, Feature, Launch, NoEstimate, OffloadLimits, Options, Profile, Settings,
};
use crate::fit::{CARD_COUNTS, usual_context};
use crate::model::Variant;
use crate::shape::ModelKind;

/// Offload is priced for these quarters of the layers.
const OFFLOAD_QUARTERS: [u64; 4] = [1, 2, 3, 4];

#[derive(Clone, Copy)]
pub struct Pricer<'a> {
    pub axes: &'a Axes,
    pub constants: &'a Constants,
    /// The platforms on which offload is priced too. It is a third of the work, and not every output shows it.
    pub offload_on: &'a [Platform],
}

impl Pricer<'_> {
    pub fn price(self, variant: &Variant) -> PricedFootprint {
        let contexts = self.axes.ladder.contexts(&variant.record);
        let mut runs = Vec::new();
        for &profile in self.axes.profiles.iter().filter(|profile| profile.engine.loads(variant)) {
            let mut memories = BTreeMap::new();
            for (&platform, classes) in self.axes.classes() {
                if !profile.engine.rules().runs_on(platform) {
                    continue;
                }
                let pricer = RunPricer { pricer: self, variant, profile, platform, contexts: &contexts };
                let memory = memories.entry(self.priced_as(profile, platform)).or_insert_with(|| pricer.memory());
                runs.extend(memory.as_ref().map(|memory| pricer.run(memory, classes)));
            }
        }
        PricedFootprint { runs }
    }

    /// Platforms share their estimates where both the engine's buffers and the runtime's context are the same.
    fn priced_as(self, profile: Profile, platform: Platform) -> Platform {
        let twin = profile.engine.rules().allocates_like(platform);
        if self.constants.runtime(twin) == self.constants.runtime(platform) { twin } else { platform }
    }
}

/// One variant under one profile on one platform.
struct RunPricer<'a> {
    pricer: Pricer<'a>,
    variant: &'a Variant,
    profile: Profile,
    platform: Platform,
    contexts: &'a [u64],
}

/// What a run takes in memory. Its needs have no speeds yet, since those differ between platforms that share it.
struct RunMemory {
    one_card: Option<Estimator>,
    needs: Vec<Need>,
    usual: Need,
    /// The high end at the usual context for each of [`CARD_COUNTS`], worked out when a class first needs it.
    high_by_cards: [OnceCell<Option<u64>>; CARD_COUNTS.len()],
}

impl RunPricer<'_> {
    /// Absent where the engine refuses the profile's settings for this model.
    fn memory(&self) -> Option<RunMemory> {
        let one_card = match self.estimator(|_| {}) {
            Err(NoEstimate::Refused(_)) => return None,
            result => result.ok(),
        };
        let splits = SPLITS.map(|cards| self.on_cards(cards));
        let with_sequences = |count| self.estimator(|options| options.sequences = Some(count)).ok();
        let one_and_two_sequences = with_sequences(1).zip(with_sequences(2));
        let need_at = |context| {
            let high = |estimator: &Estimator| estimator.at(context).fullest.high;
            Need {
                context,
                estimate: one_card.as_ref().map(|estimator| estimator.at(context)),
                step: None,
                split_high: splits.each_ref().map(|split| split.as_ref().map(high)),
                sequence_bytes: one_and_two_sequences.as_ref().map(|(one, two)| high(two).saturating_sub(high(one))),
            }
        };

        let needs = self.contexts.iter().map(|&context| need_at(context)).collect_vec();
        let context = usual_context(self.variant);
        let usual = needs.iter().find(|need| need.context == context).copied().unwrap_or_else(|| need_at(context));
        Some(RunMemory { one_card, needs, usual, high_by_cards: Default::default() })
    }

    fn run(&self, memory: &RunMemory, classes: &[DeviceClass]) -> PricedRun {
        let settings = self.profile.settings();
        let generates = self.variant.record.kind == ModelKind::Generative;
        let workload = self.launch(&settings).ok().filter(|_| generates).map(Workload::new);
        let with_speed = |need: &Need| Need {
            step: workload.as_ref().map(|workload| workload.single_stream(need.context, &self.pricer.constants.speed)),
            ..*need
        };
        PricedRun {
            profile: self.profile,
            platform: self.platform,
            limits: self.limits(classes, memory),
            needs: memory.needs.iter().map(with_speed).collect(),
            usual: with_speed(&memory.usual),
            offload: self.offload(),
        }
    }

    fn launch<'s>(&'s self, settings: &'s Settings) -> Result<Launch<'s>, NoEstimate> {
        Launch::new(self.variant, settings, self.platform, self.pricer.constants)
    }

    /// For the profile's settings with one change.
    fn estimator(&self, change: impl FnOnce(&mut Options)) -> Result<Estimator, NoEstimate> {
        let mut settings = self.profile.settings();
        change(&mut settings.options);
        Ok(Estimator::new(self.launch(&settings)?)?)
    }

    fn on_cards(&self, cards: u64) -> Option<Estimator> {
        // Several unified devices are separate machines, which no printed command joins.
        if self.platform.is_unified() { None } else { self.estimator(|options| options.gpus = cards).ok() }
    }

    fn limits(&self, classes: &[DeviceClass], memory: &RunMemory) -> Vec<ClassLimit> {
        let (estimator, high_by_cards) = (memory.one_card.as_ref(), self.high_by_cards(memory, classes));
        let (mut limits, mut max_context) = (Vec::with_capacity(classes.len()), None);
        for class in classes {
            // Once a class holds the native context, so do all the larger ones.
            if max_context.is_none() || max_context != self.variant.record.native_context {
                max_context = estimator.map(|estimator| estimator.max_context(&Capacity::of_card(class.usable)));
            }
            let fewest_cards = high_by_cards.iter().find(|(_, high)| *high <= class.usable);
            limits.push(ClassLimit {
                max_context: max_context.map(|context| context.try_into().unwrap_or(u32::MAX)),
                cards_needed: fewest_cards.map(|(cards, _)| *cards as u8),
            });
        }
        limits
    }

    /// Rising numbers of cards, each with its high end. Only those that could be the fewest for some class are priced.
    fn high_by_cards(&self, memory: &RunMemory, classes: &[DeviceClass]) -> Vec<(u64, u64)> {
        let need = &memory.usual;
        let Some(on_one) = need.estimate.map(|estimate| estimate.fullest) else { return Vec::new() };
        let (mut highs, mut least_high) = (vec![(1, on_one.high)], on_one.high);
        // The fullest card has at least an equal share of the weights and the cache, and a runtime of its own.
        let shared = on_one.weights.saturating_add(on_one.kv_cache);
        let least_on_fullest = |cards: u64| (shared / cards).saturating_add(on_one.reserve);
        for (cards, known_high) in CARD_COUNTS.into_iter().zip(&memory.high_by_cards) {
            let Some(largest_left) = classes.iter().rfind(|class| class.usable < least_high) else { break };
            let high = match SPLITS.iter().position(|split| *split == cards) {
                Some(place) => need.split_high[place],
                None if least_on_fullest(cards) > largest_left.usable => None,
                None => *known_high.get_or_init(|| Some(self.on_cards(cards)?.at(need.context).fullest.high)),
            };
            if let Some(high) = high {
                highs.push((cards, high));
                least_high = least_high.min(high);
            }
        }
        highs
    }

    fn offload(&self) -> Vec<OffloadNeed> {
        let engine_offloads = self.profile.engine.rules().features().contains(&Feature::ExpertOffload);
        let is_wanted = self.profile.cache_type.is_none() && self.pricer.offload_on.contains(&self.platform);
        if !engine_offloads || !is_wanted || self.platform.is_unified() {
            return Vec::new();
        }
        let mut needs = Vec::new();
        for (gpu_layers, cpu_moe_layers) in offload_steps(OffloadLimits::of(self.variant)) {
            let offloading = |options: &mut Options| {
                options.gpu_layers = gpu_layers;
                options.cpu_moe_layers = cpu_moe_layers.unwrap_or(0);
            };
            let Ok(estimator) = self.estimator(offloading) else { continue };
            for &context in self.contexts {
                needs.push(OffloadNeed { context, gpu_layers, cpu_moe_layers, estimate: estimator.at(context) });
            }
        }
        needs.sort_by_key(|need| need.context);
        needs
    }
}

/// The layers on the card and the layers whose experts are on the host: first the experts leave, then whole layers.
fn offload_steps(limits: OffloadLimits) -> Vec<(Option<u64>, Option<u64>)> {
    let mut steps = Vec::new();
    for on_host in quarters_of(limits.cpu_moe_layers) {
        steps.push((None, Some(on_host)));
    }
    for on_host in quarters_of(limits.gpu_layers).filter(|on_host| *on_host < limits.gpu_layers) {
        steps.push((Some(limits.gpu_layers - on_host), None));
    }
    steps
}

fn quarters_of(layers: u64) -> impl Iterator<Item = u64> {
    OFFLOAD_QUARTERS.map(|quarters| layers * quarters / 4).into_iter().filter(|count| *count > 0).dedup()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::Devices;
    use crate::job::MatrixJob;
    use crate::model::Model;
    use crate::shape::config::Families;
    use crate::shape::starter;

    #[test]
    fn a_platform_with_a_runtime_of_its_own_is_priced_on_its_own() {
        let (_, record) = starter::find("openai-community/gpt2", Families::builtin()).unwrap();
        let variant = Model::from_shape(record).variant("Q8_0", false).unwrap();
        let axes = MatrixJob::default().axes(&Devices::builtin()).unwrap();
        let constants = Constants::parse("[platforms]\nrocm.context_mib = [1, 2]").unwrap();
        let priced = Pricer { axes: &axes, constants: &constants, offload_on: &[] }.price(&variant);
        let on_rocm = priced.runs.iter().find(|run| run.platform == Platform::Rocm).unwrap();
        assert_eq!(on_rocm.usual.estimate.unwrap().fullest.reserve, 2 << 20);
    }
}
