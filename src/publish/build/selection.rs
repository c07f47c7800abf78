//! Which models are in the matrix, and which footprints they have.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::catalog::{Catalog, Entry};
use crate::evidence::Status;
use crate::fit::{FootprintHasher, FootprintId};
use crate::shape::Basis;

/// Reading a repo takes a tenth of the time that pricing and writing it does, and both passes need it again. So the
/// repos are kept until their shapes have this many layers together, which take some 200 MB.
const LAYERS_KEPT: usize = 400_000;
/// Few enough that a question about one model reads little, and enough for each device's pages to be worth their headers.
/// Parts are cut by variants, since their memory is what a part takes, and a repo may have one or a hundred.
const VARIANTS_PER_PART: usize = 1536;

#[derive(Default)]
pub struct Selection {
    /// The most downloaded first.
    pub ranked: Vec<String>,
    /// By repo, the footprint of each of its variants.
    pub footprints: BTreeMap<String, Vec<FootprintId>>,
    /// The repos of each part of the tables, in order of name. An empty table has one part, which shows its columns.
    pub parts: Vec<Vec<String>>,
    /// The repos that need not be read again.
    pub kept: HashMap<String, Entry>,
    /// The addresses of their shape records, which many of them share.
    kept_records: HashSet<usize>,
    kept_layers: usize,
}

impl Selection {
    /// The `top` most downloaded models, and whatever the job names or the user has added.
    pub fn new(catalog: &Catalog, top: usize) -> Result<Self> {
        let always: HashSet<String> = catalog.most_downloaded(0)?.into_iter().collect();
        let (mut selection, mut left_out, mut hasher) = (Self::default(), HashSet::new(), FootprintHasher::default());
        // Each repo that is left out makes room for the next, which may be left out too.
        loop {
            let places_passed_on = left_out.len();
            let mut ranked = catalog.most_downloaded(top.saturating_add(places_passed_on))?;
            for name in &ranked {
                if selection.footprints.contains_key(name) || left_out.contains(name) {
                    continue;
                }
                let entry = selection.entry(name, catalog)?;
                if deserves_a_place(&entry) || always.contains(name) {
                    selection
                        .footprints
                        .insert(name.clone(), entry.model.variants.iter().map(|it| hasher.id(it)).collect());
                    selection.keep(entry);
                } else {
                    left_out.insert(name.clone());
                }
            }
            if left_out.len() == places_passed_on {
                ranked.retain(|name| !left_out.contains(name));
                return Ok(Self { ranked, parts: cut_into_parts(&selection.footprints), ..selection });
            }
        }
    }

    /// The repos of one part, each with its footprints.
    pub fn part(&self, number: usize) -> impl Iterator<Item = (&String, &Vec<FootprintId>)> {
        self.parts[number].iter().map(|repo| (repo, &self.footprints[repo]))
    }

    pub fn entry(&self, repo: &str, catalog: &Catalog) -> Result<Entry> {
        match self.kept.get(repo) {
            Some(entry) => Ok(entry.clone()),
            None => catalog.entry(repo)?.with_context(|| format!("{repo} has left the catalog")),
        }
    }

    fn keep(&mut self, entry: Entry) {
        if self.kept_layers >= LAYERS_KEPT {
            return;
        }
        for variant in &entry.model.variants {
            if self.kept_records.insert(Arc::as_ptr(&variant.record).addr()) {
                self.kept_layers += variant.record.shape.as_ref().map_or(0, |shape| shape.layers.len());
            }
        }
        // The names and files of a variant take about as much memory as a layer does.
        self.kept_layers += entry.model.variants.len();
        self.kept.insert(entry.listing.repo.clone(), entry);
    }
}

fn cut_into_parts(footprints: &BTreeMap<String, Vec<FootprintId>>) -> Vec<Vec<String>> {
    let (mut parts, mut part, mut variants) = (Vec::new(), Vec::new(), 0);
    for (repo, ids) in footprints {
        if variants >= VARIANTS_PER_PART {
            parts.push(std::mem::take(&mut part));
            variants = 0;
        }
        part.push(repo.clone());
        variants += ids.len();
    }
    parts.push(part);
    parts
}

/// An image model, an adapter or a broken upload has nothing to price. A repo whose files we could not get at keeps its
/// place, so that the tables and its page can say why it has no answer.
fn deserves_a_place(entry: &Entry) -> bool {
    let is_unread = matches!(entry.status, Status::Gated | Status::Pending | Status::Failed);
    is_unread || entry.model.reasons().basis() != Basis::Unknown
}
