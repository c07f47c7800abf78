//! The pass over every repo: `models`, `variants` and `shapes`, and the footprints that no model of the matrix has.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::thread;

use anyhow::Result;
use itertools::Itertools;

use super::background::Background;
use super::{BuildPlan, footprints};
use crate::catalog::{Entry, Lineage, Source};
use crate::fit::{FootprintHasher, FootprintId};
use crate::job::OutputFormat;
use crate::job::progress::Progress;
use crate::matrix::Pricer;
use crate::model::{Model, Variant};
use crate::publish::files::{RowCounts, RowFiles};
use crate::publish::joins::FootprintFrames;
use crate::publish::manifest::Quality;
use crate::publish::report::BuildReport;
use crate::publish::rows::{ShapeRows, model_row, variant_row};
use crate::publish::site::Site;
use crate::publish::tables::{ModelRow, VariantRow};
use crate::shape::Basis;

/// While they are priced and written, so many take some 100 MB.
const FOOTPRINTS_PER_PART: usize = 1024;

/// What the rest of the build needs from this pass.
#[derive(Default)]
pub struct CatalogTotals {
    pub rows: RowCounts,
    pub quality: Quality,
    pub report: BuildReport,
    /// Kept only for a site.
    pub matrix_rows: HashMap<String, ModelRow>,
}

pub fn write(plan: &BuildPlan, site: Option<&mut Site>) -> Result<CatalogTotals> {
    let progress = Progress::new("repos written", None);
    thread::scope(|scope| {
        let mut pass = CatalogPass {
            plan,
            site,
            models: RowFiles::create(plan.destination().compact())?,
            variants: RowFiles::create(plan.destination().compact())?,
            shapes: ShapeRows::new(),
            lineage: Lineage::new(plan.build.catalog),
            hasher: FootprintHasher::default(),
            seen: HashSet::new(),
            unpriced: FootprintQueue::new(plan, Background::new(scope)),
            totals: CatalogTotals::default(),
        };
        for entry in plan.build.catalog.entries(&plan.selection.kept)? {
            plan.check_interrupt()?;
            pass.add_repo(&entry?)?;
            progress.advance(1);
            progress.show("");
        }
        pass.finish()
    })
}

struct CatalogPass<'scope, 'env, 'site, 'context> {
    plan: &'env BuildPlan<'env>,
    site: Option<&'site mut Site<'context>>,
    models: RowFiles<ModelRow>,
    variants: RowFiles<VariantRow>,
    shapes: ShapeRows,
    lineage: Lineage<'env>,
    hasher: FootprintHasher,
    seen: HashSet<FootprintId>,
    unpriced: FootprintQueue<'scope, 'env>,
    totals: CatalogTotals,
}

impl CatalogPass<'_, '_, '_, '_> {
    /// Every repo of the catalog passes by here once, in order of name.
    fn add_repo(&mut self, entry: &Entry) -> Result<()> {
        let (repo, model) = (&entry.listing.repo, &entry.model);
        let shape_id = self.shapes.add(&model.record);
        let footprints = self.footprints_of(repo, model);
        for (variant, footprint) in model.variants.iter().zip(footprints).sorted_by_key(|(variant, _)| &variant.name) {
            let has_own_shape = !Arc::ptr_eq(&variant.record, &model.record);
            let shape_id = if has_own_shape { self.shapes.add(&variant.record) } else { shape_id.clone() };
            self.variants.push(variant_row(repo, variant, shape_id, footprint))?;
            if let Some(id) = footprint.filter(|id| self.seen.insert(*id)) {
                self.unpriced.push(id, variant)?;
            }
        }

        let in_matrix = self.plan.selection.footprints.contains_key(repo);
        let row = model_row(entry, self.lineage.links(entry)?, shape_id, &self.plan.build.catalog.tables, in_matrix);
        self.totals.report.add(&row, &model.reasons())?;
        let quality = &mut self.totals.quality;
        quality.priced_repos += u64::from(entry.source == Source::Hub && row.basis != Basis::Unknown);
        quality.matrix_models += u64::from(in_matrix);
        quality.exact_shapes += u64::from(in_matrix && row.shape_basis == Basis::Exact);
        if let Some(site) = &mut self.site {
            site.list(entry, &row)?;
            if in_matrix {
                self.totals.matrix_rows.insert(repo.clone(), row.clone());
            }
        }
        self.models.push(row)
    }

    /// One for each variant. Outside the matrix, computed variants have one only if the repo has no other, since they
    /// would make the footprints of the whole Hub several times as many.
    fn footprints_of(&mut self, repo: &str, model: &Model) -> Vec<Option<FootprintId>> {
        if let Some(ids) = self.plan.selection.footprints.get(repo) {
            return ids.iter().copied().map(Some).collect();
        }
        let has_files = model.variants.iter().any(|variant| !variant.is_computed());
        let mut ids = Vec::new();
        for variant in &model.variants {
            ids.push((!variant.is_computed() || !has_files).then(|| self.hasher.id(variant)));
        }
        ids
    }

    fn finish(self) -> Result<CatalogTotals> {
        let mut rows = self.unpriced.finish()?;
        let shapes = self.plan.destination().write_rows(self.shapes.into_rows())?;
        rows.extend([self.models.finish()?, self.variants.finish()?, shapes]);
        Ok(CatalogTotals { rows, ..self.totals })
    }
}

/// Gathers footprints into parts, and has each part priced and written while the pass goes on.
struct FootprintQueue<'scope, 'env> {
    plan: &'env BuildPlan<'env>,
    background: Background<'scope, 'env>,
    /// These are left to the pass over the matrix.
    in_matrix: HashSet<FootprintId>,
    waiting: Vec<(FootprintId, Variant)>,
    next_part: usize,
}

impl<'scope, 'env> FootprintQueue<'scope, 'env> {
    fn new(plan: &'env BuildPlan<'env>, background: Background<'scope, 'env>) -> Self {
        let in_matrix = plan.selection.footprints.values().flatten().copied().collect();
        Self { plan, background, in_matrix, waiting: Vec::new(), next_part: plan.selection.parts.len() }
    }

    fn push(&mut self, id: FootprintId, variant: &Variant) -> Result<()> {
        if self.plan.has_format(OutputFormat::Parquet) && !self.in_matrix.contains(&id) {
            self.waiting.push((id, variant.clone()));
        }
        if self.waiting.len() == FOOTPRINTS_PER_PART { self.start_part() } else { Ok(()) }
    }

    fn finish(mut self) -> Result<RowCounts> {
        if !self.waiting.is_empty() {
            self.start_part()?;
        }
        self.background.finish()
    }

    fn start_part(&mut self) -> Result<()> {
        let (plan, part, unpriced) = (self.plan, self.next_part, std::mem::take(&mut self.waiting));
        self.next_part += 1;
        self.background.start(move || {
            let priced =
                footprints::price(Pricer { axes: plan.axes, constants: plan.constants(), offload_on: &[] }, unpriced);
            let frames = FootprintFrames::new(&priced, plan.axes, &plan.support)?;
            footprints::write(plan.destination().for_part(part).compact(), &frames, priced.len())
        })
    }
}
