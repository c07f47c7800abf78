//! The `limits` and `fit` tables of some models: one batch for each device.
//!
//! The devices of a platform share the columns that name the rows, and those of one size share their verdicts.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;
use strum::VariantNames;

use super::files::{Batch, TableFiles, Values};
use super::rows::MatrixModel;
use crate::basis::Basis;
use crate::device::Device;
use crate::estimate::speed::Speed;
use crate::estimate::{Platform, Verdict};
use crate::matrix::{Axes, Cells, Need, Run};
use crate::table::{Cell, Field, Kind};

/// What one row stands for, but for the device.
struct Subject<'a> {
    repo: &'a str,
    variant: &'a str,
    run: &'a Run,
    need: &'a Need,
}

/// The rows of one platform.
struct Grid<'a> {
    subjects: Vec<Subject<'a>>,
    /// `repo`, `variant`, `profile`, `basis` and `context`, with which both tables begin.
    names: [Arc<Values>; 5],
    cells: Cells,
}

impl<'a> Grid<'a> {
    fn new(models: &[&'a MatrixModel], platform: Platform, needs: impl Fn(&Run) -> &[Need]) -> Self {
        let runs = models.iter().flat_map(|model| model.runs().map(|(variant, run)| (&*model.repo, &**variant, run)));
        let subjects = runs
            .filter(|(.., run)| run.platform == platform)
            .flat_map(|(repo, variant, run)| needs(run).iter().map(move |need| Subject { repo, variant, run, need }));
        let subjects = subjects.collect_vec();
        let text =
            |text: fn(&Subject<'a>) -> &'a str| Values::of_cells(Kind::Text, subjects.iter().map(text).map(Cell::Text));
        let names = [
            text(|it| it.repo),
            text(|it| it.variant),
            text(|it| it.run.profile.id),
            text(|it| it.need.estimate.map_or(Basis::Unknown, |estimate| estimate.basis).into()),
            Values::of_cells(Kind::Int32, subjects.iter().map(|it| it.need.context.cell())),
        ];
        Self { cells: Cells::new(&subjects.iter().map(|it| it.need).collect_vec()), subjects, names }
    }

    fn speed(&self, device: &Device, end: impl Fn(Speed) -> f64) -> Arc<Values> {
        Values::of_integers(&self.cells.tokens_per_s(device.usable(), device.bandwidth(), end))
    }

    fn batch(&self, device: &Device, answers: impl IntoIterator<Item = Arc<Values>>) -> Batch {
        let device = Values::repeated(&device.id, self.subjects.len());
        Batch(self.names.iter().cloned().chain([device]).chain(answers).collect())
    }
}

pub fn write_fit(files: &mut TableFiles, models: &[&MatrixModel], axes: &Axes) -> Result<()> {
    for (platform, devices) in &axes.devices {
        let grid = Grid::new(models, *platform, |run| &run.needs);
        let mut by_size = BTreeMap::new();
        for usable in devices.iter().map(Device::usable).unique() {
            let verdicts = Values::of_places(Verdict::VARIANTS, &grid.cells.verdicts(usable)?);
            by_size.insert(usable, [verdicts, Values::of_integers(&grid.cells.headroom_mib(usable))]);
        }
        for device in devices {
            let speed = grid.speed(device, |speed| speed.typical);
            files.write(&grid.batch(device, by_size[&device.usable()].iter().cloned().chain([speed])))?;
        }
    }
    Ok(())
}

pub fn write_limits(files: &mut TableFiles, models: &[&MatrixModel], axes: &Axes) -> Result<()> {
    for (platform, devices) in &axes.devices {
        let grid = Grid::new(models, *platform, |run| std::slice::from_ref(&run.usual));
        let mut by_size = BTreeMap::new();
        for (place, device) in devices.iter().enumerate() {
            let limits = || grid.subjects.iter().map(|it| &it.run.limits[place]);
            let [max_context, cards_needed] = by_size.entry(device.usable()).or_insert_with(|| {
                [
                    Values::of_cells(Kind::Int32, limits().map(|limit| limit.max_context.cell())),
                    Values::of_cells(Kind::Int32, limits().map(|limit| limit.cards_needed.cell())),
                ]
            });
            let answers = [
                max_context.clone(),
                cards_needed.clone(),
                Values::of_cells(Kind::Bool, limits().map(|limit| limit.supported.cell())),
                grid.speed(device, |speed| speed.low),
                grid.speed(device, |speed| speed.typical),
                grid.speed(device, |speed| speed.high),
            ];
            files.write(&grid.batch(device, answers))?;
        }
    }
    Ok(())
}
