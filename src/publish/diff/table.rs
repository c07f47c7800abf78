//! A diff as one Parquet table, for people who query the changes of many nights.

use std::path::Path;

use anyhow::{Context, Result};

use super::{Diff, FieldChange, Flip, FlippedModel, ModelChanges};
use crate::job::OutputFormat;
use crate::publish::files::Destination;
use crate::publish::table::table;

table! {
    /// One row for each change between two outputs.
    pub struct ChangeRow in "changes" {
        /// The repo, by its latest name.
        repo: String,
        /// `added`, `removed`, `renamed`, `changed` or `flipped`.
        change: &'static str,
        /// The field that changed, or one of the cells whose verdict flipped.
        field: Option<String>,
        /// The name, value or verdict in the earlier output.
        old: Option<String>,
        /// The same in the later output.
        new: Option<String>,
        /// How many of the repo's verdicts flipped.
        verdicts: Option<u64>,
    }
}

impl ChangeRow {
    fn of(repo: &str, change: &'static str) -> Self {
        Self { repo: repo.to_owned(), change, field: None, old: None, new: None, verdicts: None }
    }
}

impl Diff {
    /// Replaces `file` only once the table is whole.
    pub fn write_parquet(&self, file: &Path) -> Result<()> {
        let staging = tempfile::tempdir_in(std::path::absolute(file)?.parent().unwrap_or(file));
        let staging = staging.with_context(|| format!("{}: cannot be written", file.display()))?;
        let (name, _) = Destination::new(staging.path(), &[OutputFormat::Parquet]).compact().write_rows(self.rows())?;
        Ok(fs_err::rename(staging.path().join(format!("parquet/{name}.parquet")), file)?)
    }

    fn rows(&self) -> Vec<ChangeRow> {
        let ModelChanges { added, removed, renamed, changed } = &self.models;
        let mut rows = Vec::new();
        rows.extend(added.iter().map(|repo| ChangeRow::of(repo, "added")));
        rows.extend(removed.iter().map(|repo| ChangeRow::of(repo, "removed")));
        for rename in renamed {
            let (old, new) = (Some(rename.old.clone()), Some(rename.new.clone()));
            rows.push(ChangeRow { old, new, ..ChangeRow::of(&rename.new, "renamed") });
        }
        for model in changed {
            for FieldChange { field, old, new } in model.changes.iter().cloned() {
                rows.push(ChangeRow { field: Some(field), old, new, ..ChangeRow::of(&model.repo, "changed") });
            }
        }
        for FlippedModel { repo, verdicts, example } in &self.verdicts.flipped {
            let Flip { old, new, .. } = example;
            rows.push(ChangeRow {
                field: Some(example.cell()),
                old: Some(old.to_string()),
                new: Some(new.to_string()),
                verdicts: Some(*verdicts),
                ..ChangeRow::of(repo, "flipped")
            });
        }
        rows
    }
}
