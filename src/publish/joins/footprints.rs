//! The estimates of some footprints, as DataFrames.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;
use polars::prelude::{Column, DataFrame, IdxCa, df};

use crate::estimate::speed::DecodeStep;
use crate::matrix::{Axes, ClassLimit, Need, PricedRun, PricedVariant, SupportSet, SupportSets};
use crate::publish::frames::FrameBuilder;
use crate::publish::rows::footprint_row;
use crate::publish::table::Table;
use crate::publish::tables::FootprintRow;

/// The column that numbers a frame's rows, so that their [`RowSource`] can be found after a join.
pub(super) const SOURCE: &str = "source";

pub struct FootprintFrames<'a> {
    axes: &'a Axes,
    /// The rows of `footprints`.
    pub(super) needs: DataFrame,
    pub(super) need_sources: Vec<RowSource<'a>>,
    /// One row for each footprint, profile and platform, at its usual context.
    pub(super) runs: DataFrame,
    pub(super) run_sources: Vec<RowSource<'a>>,
    pub(super) support_sets: Vec<Arc<SupportSet>>,
    /// How many needs and runs there were before each footprint, and at the end.
    heights: Vec<(usize, usize)>,
}

/// What a row was made from. Speeds are worked out from this, so that their formula stays in the core.
#[derive(Clone, Copy)]
pub(super) struct RowSource<'a> {
    pub run: &'a PricedRun,
    /// Absent where the basis is unknown, or the model generates no text.
    pub speed: Option<SpeedSource>,
    /// A place in [`FootprintFrames::support_sets`].
    pub support_set: u32,
}

#[derive(Clone, Copy)]
pub(super) struct SpeedSource {
    pub step: DecodeStep,
    /// A device with less usable memory has no speed.
    pub low_bytes: u64,
}

impl<'a> RowSource<'a> {
    fn new(run: &'a PricedRun, need: &Need, support_set: u32) -> Self {
        let speed = need.step.zip(need.estimate);
        let speed = speed.map(|(step, estimate)| SpeedSource { step, low_bytes: estimate.thresholds.unknown });
        Self { run, speed, support_set }
    }
}

impl<'a> FootprintFrames<'a> {
    /// Takes one variant for each footprint.
    pub fn new(footprints: &'a [PricedVariant], axes: &'a Axes, support: &SupportSets) -> Result<Self> {
        let rows = footprints.iter().flat_map(|it| &it.priced.runs).map(|run| run.needs.len()).sum();
        let (mut needs, mut need_sources) = (FrameBuilder::new(FootprintRow::COLUMNS, rows), Vec::with_capacity(rows));
        let (mut run_sources, mut first_needs) = (Vec::new(), Vec::new());
        let (mut support_sets, mut heights) = (Vec::new(), vec![(0, 0)]);
        for PricedVariant { variant, footprint, priced } in footprints {
            let footprint_id = Arc::from(footprint.to_string());
            for runs in priced.runs.chunk_by(|a, b| a.profile.engine == b.profile.engine) {
                let set = support.of(variant, runs[0].profile.engine);
                let support_set = place_of(&set, &mut support_sets);
                for run in runs {
                    run_sources.push(RowSource::new(run, &run.usual, support_set));
                    first_needs.push(need_sources.len() as u32);
                    for need in &run.needs {
                        needs.push_row(&footprint_row(&footprint_id, &set, run, need));
                        need_sources.push(RowSource::new(run, need, support_set));
                    }
                }
            }
            heights.push((need_sources.len(), run_sources.len()));
        }
        let needs = needs.finish()?.with_row_index(SOURCE.into(), None)?;

        let usual = run_sources.iter().map(|source| &source.run.usual);
        let runs = needs.select(["footprint_id", "support_id", "profile", "platform"])?;
        let runs = runs.take(&IdxCa::from_vec("".into(), first_needs))?.hstack(&[
            Column::new("basis".into(), usual.clone().map(|need| <&str>::from(need.basis())).collect_vec()),
            Column::new("context".into(), usual.map(|need| need.context as i32).collect_vec()),
        ])?;
        let runs = runs.with_row_index(SOURCE.into(), None)?;
        Ok(Self { axes, needs, need_sources, runs, run_sources, support_sets, heights })
    }

    /// The rows of `footprints` for the first so many footprints.
    pub fn first_needs(&self, footprints: usize) -> DataFrame {
        self.needs.head(Some(self.heights[footprints].0))
    }

    /// The rows of `footprint_limits` for the first so many footprints: each run with each class of its platform.
    pub fn first_limits(&self, footprints: usize) -> Result<DataFrame> {
        let (mut class_names, mut first_classes) = (Vec::new(), BTreeMap::new());
        for (platform, classes) in self.axes.classes() {
            first_classes.insert(platform, class_names.len() as u32);
            class_names.extend(classes.iter().map(ToString::to_string));
        }
        let (mut run_rows, mut class_rows, mut limits) = (Vec::new(), Vec::new(), Vec::new());
        for (run_row, RowSource { run, .. }) in (0..).zip(&self.run_sources[..self.heights[footprints].1]) {
            for (class_row, limit) in (first_classes[&run.platform]..).zip(&run.limits) {
                run_rows.push(run_row);
                class_rows.push(class_row);
                limits.push(*limit);
            }
        }
        let runs = self.runs.drop_many(["platform", SOURCE]).take(&IdxCa::from_vec("".into(), run_rows))?;
        let classes = Column::new("device_class".into(), class_names).take_slice(&class_rows)?;
        Ok(runs.hstack(&[classes])?.hstack(limit_columns(&limits)?.columns())?)
    }
}

/// `max_context` and `cards_needed`.
pub(super) fn limit_columns(limits: &[ClassLimit]) -> Result<DataFrame> {
    let max_context = |limit: &ClassLimit| limit.max_context.map(|tokens| tokens.try_into().unwrap_or(i32::MAX));
    Ok(df!(
        "max_context" => limits.iter().map(max_context).collect_vec(),
        "cards_needed" => limits.iter().map(|limit| limit.cards_needed.map(i32::from)).collect_vec(),
    )?)
}

/// Adds the set if it is new.
fn place_of(set: &Arc<SupportSet>, sets: &mut Vec<Arc<SupportSet>>) -> u32 {
    let place = sets.iter().position(|other| other.id == set.id).unwrap_or(sets.len());
    if place == sets.len() {
        sets.push(set.clone());
    }
    place as u32
}
