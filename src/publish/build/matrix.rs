//! The pass over the models of the matrix, one part at a time: `needs`, `limits`, `fit`, `offload` and the site's files.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::thread;

use anyhow::Result;
use itertools::Itertools;

use super::background::Background;
use super::{BuildPlan, footprints};
use crate::device::Platform;
use crate::fit::FootprintId;
use crate::job::OutputFormat;
use crate::job::progress::Progress;
use crate::matrix::{FootprintShelf, PricedVariant, Pricer};
use crate::model::{Model, Variant};
use crate::publish::files::{Destination, RowCounts, RowFiles, TableFiles};
use crate::publish::joins::{FootprintFrames, MatrixPart};
use crate::publish::rows::offload_rows;
use crate::publish::site::Site;
use crate::publish::table::Table;
use crate::publish::tables::{FitRow, LimitRow, ModelRow, NeedRow};

/// The whole of `fit` would be gigabytes of text.
const MODELS_IN_CSV_FIT: usize = 50;

/// The models of one part, priced.
pub(super) struct PricedPart {
    pub models: Vec<MatrixModel>,
    /// One variant for each footprint of the models. Those that no earlier part has come first.
    pub footprints: Vec<PricedVariant>,
    new_footprints: usize,
}

pub(super) struct MatrixModel {
    repo: Arc<str>,
    variants: Vec<PricedVariant>,
    projectors: Vec<Variant>,
}

impl MatrixModel {
    fn variants_by_name(&self) -> impl Iterator<Item = &PricedVariant> {
        self.variants.iter().sorted_by_key(|priced| &priced.variant.name)
    }
}

pub fn write(plan: &BuildPlan, mut site: Option<(&mut Site, &HashMap<String, ModelRow>)>) -> Result<RowCounts> {
    let parts = &plan.build.parts;
    let is_shard = parts.shard().is_some();
    // The `offload` table is about CUDA, and the site shows every platform.
    let offload_on = if site.is_some() { plan.axes.devices.keys().copied().collect() } else { vec![Platform::Cuda] };
    let mut pricer = PartPricer::new(plan, if is_shard { &[] } else { &offload_on })?;
    let mut offload = if is_shard { None } else { Some(RowFiles::create(plan.destination())?) };

    let progress = Progress::new("models priced", (!is_shard).then_some(plan.selection.ranked.len()));
    let mut rows = thread::scope(|scope| {
        let mut background = Background::new(scope);
        // A join writes none of the parts, but needs them all for the rest of the output.
        for number in (0..plan.selection.parts.len()).filter(|number| !is_shard || parts.includes(*number)) {
            plan.check_interrupt()?;
            let part = Arc::new(pricer.price(number)?);
            if parts.includes(number) {
                let part = part.clone();
                background.start(move || write_part(plan, number, &part))?;
            } else {
                note_support_sets(plan, &part);
            }
            for model in &part.models {
                if let Some(offload) = &mut offload {
                    for row in model.variants_by_name().flat_map(|variant| offload_rows(&model.repo, variant)) {
                        offload.push(row)?;
                    }
                }
                if let Some((site, rows)) = &mut site {
                    site.add(&rows[&*model.repo], &model.variants, &model.projectors)?;
                }
            }
            progress.advance(part.models.len());
            progress.show("");
        }
        background.finish()
    })?;
    rows.extend(offload.map(RowFiles::finish).transpose()?);
    Ok(rows)
}

/// The `support` table must also have the sets that the shards' rows name.
fn note_support_sets(plan: &BuildPlan, part: &PricedPart) {
    for PricedVariant { variant, priced, .. } in &part.footprints {
        for engine in priced.runs.iter().map(|run| run.profile.engine).dedup() {
            plan.support.of(variant, engine);
        }
    }
}

/// Prices the parts in order, and each footprint only the first time that it comes up.
pub(super) struct PartPricer<'a> {
    plan: &'a BuildPlan<'a>,
    pricer: Pricer<'a>,
    /// From the first part that has a footprint to the last.
    used_in: HashMap<FootprintId, RangeInclusive<usize>>,
    shelf: FootprintShelf,
}

impl<'a> PartPricer<'a> {
    pub fn new(plan: &'a BuildPlan, offload_on: &'a [Platform]) -> Result<Self> {
        let mut used_in = HashMap::new();
        for part in 0..plan.selection.parts.len() {
            for id in plan.selection.part(part).flat_map(|(_, ids)| ids) {
                let parts = used_in.entry(*id).or_insert(part..=part);
                *parts = *parts.start()..=part;
            }
        }
        let pricer = Pricer { axes: plan.axes, constants: plan.constants(), offload_on };
        Ok(Self { plan, pricer, used_in, shelf: FootprintShelf::create_in(plan.folder)? })
    }

    pub fn price(&mut self, number: usize) -> Result<PricedPart> {
        let mut models = Vec::new();
        for (repo, ids) in self.plan.selection.part(number) {
            let entry = self.plan.selection.entry(repo, self.plan.build.catalog)?;
            models.push((repo, ids, entry.model));
        }
        let variants = models.iter().flat_map(|(_, ids, model)| ids.iter().copied().zip(&model.variants));
        let mut footprints = self.price_footprints(number, variants.unique_by(|(id, _)| *id))?;
        let is_new = |priced: &PricedVariant| *self.used_in[&priced.footprint].start() == number;
        footprints.sort_by_key(|priced| !is_new(priced));

        let by_id: HashMap<_, _> = footprints.iter().map(|it| (it.footprint, it.priced.clone())).collect();
        let mut priced_models = Vec::new();
        for (repo, ids, Model { variants, projectors, .. }) in models {
            let with_estimates =
                |(&footprint, variant)| PricedVariant { variant, footprint, priced: by_id[&footprint].clone() };
            let variants = ids.iter().zip(variants).map(with_estimates).collect();
            priced_models.push(MatrixModel { repo: repo.as_str().into(), variants, projectors });
        }
        Ok(PricedPart { models: priced_models, new_footprints: footprints.partition_point(is_new), footprints })
    }

    fn price_footprints<'v>(
        &mut self,
        number: usize,
        variants: impl Iterator<Item = (FootprintId, &'v Variant)>,
    ) -> Result<Vec<PricedVariant>> {
        let (mut footprints, mut unpriced) = (Vec::new(), Vec::new());
        for (footprint, variant) in variants {
            let variant = variant.clone();
            match self.shelf.take(footprint)? {
                Some(priced) => footprints.push(PricedVariant { variant, footprint, priced }),
                None => unpriced.push((footprint, variant)),
            }
        }
        footprints.extend(footprints::price(self.pricer, unpriced));
        for PricedVariant { footprint, priced, .. } in &footprints {
            if *self.used_in[footprint].end() > number {
                self.shelf.put(*footprint, priced.clone())?;
            }
        }
        Ok(footprints)
    }
}

fn write_part(plan: &BuildPlan, number: usize, part: &PricedPart) -> Result<RowCounts> {
    let mut rows = count_rows(plan, part);
    if !plan.has_format(OutputFormat::Parquet) && !plan.has_format(OutputFormat::Csv) {
        return Ok(rows);
    }
    let to = plan.destination().for_part(number);
    let frames = FootprintFrames::new(&part.footprints, plan.axes, &plan.support)?;
    rows.extend(footprints::write(to, &frames, part.new_footprints)?);

    let all = join_models(plan, &part.models, &frames)?;
    to.write_frame::<NeedRow>(&all.needs)?;
    write_limits(to, &all)?;
    if plan.has_format(OutputFormat::Parquet) {
        write_fit(plan, to.only(OutputFormat::Parquet), &all)?;
    }
    let in_csv: HashSet<&str> = plan.selection.ranked.iter().take(MODELS_IN_CSV_FIT).map(String::as_str).collect();
    let popular = part.models.iter().filter(|model| in_csv.contains(&*model.repo)).collect_vec();
    if plan.has_format(OutputFormat::Csv) && (number == 0 || !popular.is_empty()) {
        write_fit(plan, to.only(OutputFormat::Csv), &join_models(plan, popular, &frames)?)?;
    }
    Ok(rows)
}

/// The manifest gives the size of each whole table, also where a job writes only some of it or none.
fn count_rows(plan: &BuildPlan, part: &PricedPart) -> RowCounts {
    let (mut needs, mut limits, mut fit) = (0, 0, 0);
    for variant in part.models.iter().flat_map(|model| &model.variants) {
        for run in &variant.priced.runs {
            let (contexts, devices) = (run.needs.len() as u64, plan.axes.devices[&run.platform].len() as u64);
            needs += contexts;
            limits += devices;
            fit += contexts * devices;
        }
    }
    [(NeedRow::NAME.into(), needs), (LimitRow::NAME.into(), limits), (FitRow::NAME.into(), fit)].into()
}

pub(super) fn join_models<'a, 'm>(
    plan: &'a BuildPlan,
    models: impl IntoIterator<Item = &'m MatrixModel>,
    frames: &'a FootprintFrames,
) -> Result<MatrixPart<'a>> {
    let mut variants = Vec::new();
    for model in models {
        for PricedVariant { variant, footprint, .. } in model.variants_by_name() {
            variants.push((&*model.repo, variant.name.as_str(), *footprint));
        }
    }
    MatrixPart::new(variants, frames, plan.axes)
}

fn write_limits(to: Destination, part: &MatrixPart) -> Result<()> {
    let mut files = TableFiles::create::<LimitRow>(to)?;
    for group in part.limits()? {
        files.write_batches(&group)?;
    }
    files.finish().map(drop)
}

fn write_fit(plan: &BuildPlan, to: Destination, part: &MatrixPart) -> Result<()> {
    let mut files = TableFiles::create::<FitRow>(to)?;
    for &platform in plan.axes.devices.keys() {
        for group in part.fit(platform)? {
            files.write_batches(&group)?;
        }
    }
    files.finish().map(drop)
}
