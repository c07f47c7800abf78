//! What changed between two outputs.
//!
//! Both are read back as DataFrames and joined. `models` finds the repos that came, went or changed, and `verdicts` the
//! cells of the matrix that flipped. `table` writes the result as Parquet.

mod models;
mod table;
mod verdicts;

use std::path::Path;

use anyhow::Result;
use serde::Serialize;

pub use self::models::{ChangedModel, FieldChange, ModelChanges, Rename};
pub use self::verdicts::{Flip, FlippedModel, VerdictChanges};
use super::Manifest;
use super::markdown::section;
use crate::text::units::grouped;

/// A step summary holds 1 MB. The JSON has every row.
const MOST_ROWS: usize = 30;

/// Each list has the most downloaded first.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Diff {
    #[serde(flatten)]
    pub models: ModelChanges,
    #[serde(flatten)]
    pub verdicts: VerdictChanges,
}

impl Diff {
    pub fn between(old: &Path, new: &Path) -> Result<Self> {
        Manifest::read(old)?;
        Manifest::read(new)?;
        Ok(Self { models: models::compare(old, new)?, verdicts: verdicts::compare(old, new)? })
    }

    pub fn markdown(&self) -> String {
        let ModelChanges { added, removed, renamed, changed } = &self.models;
        let VerdictChanges { verdicts_compared, verdicts_flipped, flipped } = &self.verdicts;
        let count = |count: usize| grouped(count as u64);
        let mut text = format!(
            "# Changes\n\nModels: {} added, {} removed, {} renamed, {} changed. Verdicts: {} flipped, of {} in both outputs.\n",
            count(added.len()),
            count(removed.len()),
            count(renamed.len()),
            count(changed.len()),
            grouped(*verdicts_flipped),
            grouped(*verdicts_compared),
        );
        text += &first_rows("Flipped verdicts", ["Repo", "Verdicts", "For example"], flipped, flipped_row);
        text += &first_rows("Changed", ["Repo", "What"], changed, changed_row);
        text += &first_rows("Removed", ["Repo"], removed, |repo| [repo.clone()]);
        text += &first_rows("Added", ["Repo"], added, |repo| [repo.clone()]);
        text + &first_rows("Renamed", ["From", "To"], renamed, |rename| [rename.old.clone(), rename.new.clone()])
    }
}

fn first_rows<T, const N: usize>(title: &str, header: [&str; N], items: &[T], row: fn(&T) -> [String; N]) -> String {
    section(title, header, items.iter().take(MOST_ROWS).map(row))
}

fn flipped_row(model: &FlippedModel) -> [String; 3] {
    let example = format!("{}: {} → {}", model.example.cell(), model.example.old, model.example.new);
    [model.repo.clone(), grouped(model.verdicts), example]
}

fn changed_row(model: &ChangedModel) -> [String; 2] {
    let mut changes = Vec::new();
    for FieldChange { field, old, new } in model.changes.iter().take(MOST_ROWS) {
        changes.push(format!("{field} {} → {}", old.as_deref().unwrap_or("none"), new.as_deref().unwrap_or("none")));
    }
    [model.repo.clone(), changes.join("; ")]
}
