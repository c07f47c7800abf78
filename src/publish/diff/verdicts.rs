//! Verdicts that flipped. They follow from `needs` and `devices`, which are far smaller than `fit`.

use std::path::Path;

use anyhow::Result;
use polars::prelude::{
    BooleanChunked, ChunkAgg, ChunkCompareEq, ChunkCompareIneq, Column, DataFrame, IntoColumn, JoinType,
    UniqueKeepStrategy,
};
use serde::Serialize;
use strum::VariantArray;

use crate::estimate::Verdict;
use crate::publish::files::{read_files, read_table};
use crate::publish::frames::{THRESHOLD_COLUMNS, integer_at, join, ranked, sum_by, text_at, verdict_codes};
use crate::publish::tables::{DeviceRow, ModelRow, NeedRow};

const NEED_KEYS: [&str; 5] = ["repo", "variant", "profile", "platform", "context"];
/// So many changed needs are joined with the devices at a time, which makes up to 150 rows of each.
const NEEDS_PER_JOIN: usize = 4096;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct VerdictChanges {
    /// The cells that both outputs have.
    pub verdicts_compared: u64,
    pub verdicts_flipped: u64,
    pub flipped: Vec<FlippedModel>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct FlippedModel {
    pub repo: String,
    pub verdicts: u64,
    pub example: Flip,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Flip {
    pub variant: String,
    pub profile: String,
    pub context: i64,
    pub device: String,
    pub old: Verdict,
    pub new: Verdict,
}

impl Flip {
    /// Where in the matrix it happened, in words.
    pub(super) fn cell(&self) -> String {
        format!("{}, {}, {} tokens, {}", self.variant, self.profile, self.context, self.device)
    }
}

/// In every joined frame here, the new output's columns are those that end in `_right`.
pub fn compare(old: &Path, new: &Path) -> Result<VerdictChanges> {
    let devices = |output| read_table::<DeviceRow>(output, &["device", "platform", "usable_bytes"]);
    let devices = join(&devices(old)?, &devices(new)?, &["device", "platform"], JoinType::Inner)?;
    let platforms = platforms_of(&devices)?;

    let columns = [&NEED_KEYS[..], &THRESHOLD_COLUMNS].concat();
    let mut old_files = read_files::<NeedRow>(old, &columns)?;
    let mut before = old_files.next().expect("a table has at least one file")?;
    let (mut verdicts_compared, mut flips) = (0, DataFrame::empty());
    // Both tables are in order of repo, so they are read side by side and only a few files are held.
    for after in read_files::<NeedRow>(new, &columns)? {
        let after = after?;
        let (Some(first), Some(last)) = (after["repo"].str()?.first(), after["repo"].str()?.last()) else { continue };
        loop {
            before = before.filter(&before["repo"].str()?.gt_eq(first))?;
            if before.height() > 0 && before["repo"].str()?.last() > Some(last) {
                break;
            }
            let Some(more) = old_files.next() else { break };
            before.vstack_mut_owned(more?)?.rechunk_mut();
        }

        let needs = join(&before, &after, &NEED_KEYS, JoinType::Inner)?;
        let needs = join(&needs, &platforms, &["platform"], JoinType::Inner)?;
        verdicts_compared += needs["devices"].i64()?.sum().unwrap_or(0).cast_unsigned();
        let changed = needs.filter(&may_have_flipped(&needs)?)?;
        for start in (0..changed.height()).step_by(NEEDS_PER_JOIN) {
            flips.vstack_mut_owned(flips_of(&changed.slice(start as i64, NEEDS_PER_JOIN), &devices)?)?;
        }
    }

    let flipped = if flips.height() == 0 { Vec::new() } else { flipped_models(&flips, new)? };
    Ok(VerdictChanges {
        verdicts_compared,
        verdicts_flipped: flipped.iter().map(|model| model.verdicts).sum(),
        flipped,
    })
}

/// For each platform, how many `devices` it has, and how many of them were `resized`.
fn platforms_of(devices: &DataFrame) -> Result<DataFrame> {
    let resized = devices["usable_bytes"].not_equal(&devices["usable_bytes_right"])?;
    let counts = devices.hstack(&[ones("devices", devices), resized.with_name("resized".into()).into_column()])?;
    sum_by(&counts, &["platform"], &["devices", "resized"])
}

fn may_have_flipped(needs: &DataFrame) -> Result<BooleanChunked> {
    let mut has_changed = needs["resized"].idx()?.gt(0);
    for (old, new) in THRESHOLD_COLUMNS.into_iter().zip(new_threshold_columns()) {
        has_changed = has_changed | needs[old].not_equal_missing(&needs[new.as_str()])?;
    }
    Ok(has_changed)
}

/// One row for each repo whose verdicts flipped.
fn flips_of(needs: &DataFrame, devices: &DataFrame) -> Result<DataFrame> {
    let cells = join(needs, devices, &["platform"], JoinType::Inner)?;
    let old = verdict_codes(&cells.select_to_vec(THRESHOLD_COLUMNS)?, &cells["usable_bytes"])?;
    let new = verdict_codes(&cells.select_to_vec(new_threshold_columns())?, &cells["usable_bytes_right"])?;
    let has_flipped = old.not_equal(&new);
    let verdicts = [old.with_name("old".into()).into_column(), new.with_name("new".into()).into_column()];
    let cells = cells.select(["repo", "variant", "profile", "context", "device"])?.hstack(&verdicts)?;
    let flips = cells.filter(&has_flipped)?;
    by_repo(&flips.hstack(&[ones("verdicts", &flips)])?)
}

/// Adds up each repo's `verdicts`, and keeps its first row as the example.
fn by_repo(flips: &DataFrame) -> Result<DataFrame> {
    let examples = flips.drop("verdicts")?.unique_stable(Some(&["repo".into()]), UniqueKeepStrategy::First, None)?;
    join(&examples, &sum_by(flips, &["repo"], &["verdicts"])?, &["repo"], JoinType::Inner)
}

fn flipped_models(flips: &DataFrame, new: &Path) -> Result<Vec<FlippedModel>> {
    let downloads = read_table::<ModelRow>(new, &["repo", "downloads"])?;
    let flips = ranked(&join(&by_repo(flips)?, &downloads, &["repo"], JoinType::Left)?, &["downloads"], "repo")?;
    let mut models = Vec::new();
    for row in 0..flips.height() {
        let (text, integer) = (|column| text_at(&flips, column, row), |column| integer_at(&flips, column, row));
        let example = Flip {
            variant: text("variant")?,
            profile: text("profile")?,
            context: integer("context")?,
            device: text("device")?,
            old: Verdict::VARIANTS[integer("old")? as usize],
            new: Verdict::VARIANTS[integer("new")? as usize],
        };
        models.push(FlippedModel { repo: text("repo")?, verdicts: integer("verdicts")?.cast_unsigned(), example });
    }
    Ok(models)
}

fn new_threshold_columns() -> [String; 4] {
    THRESHOLD_COLUMNS.map(|name| format!("{name}_right"))
}

/// A column whose sum counts the frame's rows.
fn ones(name: &str, frame: &DataFrame) -> Column {
    Column::new(name.into(), vec![1i64; frame.height()])
}
