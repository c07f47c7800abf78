//! What `limits` and `fit` have in common: the rows of one platform, repeated for each of its devices.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;
use polars::prelude::{
    BooleanChunked, ChunkCompareEq, ChunkCompareIneq, ChunkFullNull, ChunkTake, DataFrame, IdxCa, Int32Chunked,
    Int64Chunked, IntoColumn,
};
use polars_arrow::bitmap::Bitmap;

use super::footprints::{RowSource, SOURCE};
use super::{DeviceGroup, MatrixPart};
use crate::device::{Device, Platform};
use crate::estimate::speed::{DecodeStep, Speed};
use crate::publish::files::{Batch, BatchColumn, MAX_MEASURE};

/// Readers pay for each row group, in the footer of every part, and for each row of the groups that they cannot skip.
const DEVICES_PER_GROUP: usize = 10;
/// Both tables begin with these columns, and `device` follows them.
const LEADING_COLUMNS: [&str; 5] = ["repo", "variant", "profile", "basis", "context"];

/// The rows that each device of one platform has.
pub(super) struct PlatformRows<'a> {
    part: &'a MatrixPart<'a>,
    pub sources: Vec<RowSource<'a>>,
    leading: Batch,
    /// Null where there is no speed: the basis is unknown, or the model generates no text.
    low_bytes: Int64Chunked,
    /// Meaningless where the basis is unknown.
    steps: Vec<DecodeStep>,
    support_sets: IdxCa,
    /// By usable memory, the rows that have a speed.
    known_running: HashMap<u64, Bitmap>,
    /// By the device's answer in each support set.
    known_support: HashMap<Vec<Option<bool>>, Arc<BatchColumn>>,
}

impl<'a> PlatformRows<'a> {
    pub fn new(part: &'a MatrixPart, frame: &DataFrame, sources: &[RowSource<'a>]) -> Result<Self> {
        let sources = frame[SOURCE].idx()?.into_no_null_iter().map(|row| sources[row as usize]).collect_vec();
        let low_bytes = |source: &RowSource| Some(source.speed?.low_bytes.try_into().unwrap_or(i64::MAX));
        Ok(Self {
            part,
            leading: Batch::of_frame(&frame.select(LEADING_COLUMNS)?)?,
            low_bytes: sources.iter().map(low_bytes).collect(),
            steps: sources.iter().map(|source| source.speed.map(|speed| speed.step).unwrap_or_default()).collect(),
            support_sets: IdxCa::from_vec("".into(), sources.iter().map(|source| source.support_set).collect()),
            known_running: HashMap::new(),
            known_support: HashMap::new(),
            sources,
        })
    }

    /// The `supported` column of one device.
    pub fn supported(&mut self, device: &Device) -> Result<Arc<BatchColumn>> {
        let place = self.part.axes.device_place(device);
        let flags = self.part.footprints.support_sets.iter().map(|set| set.flags[place]).collect_vec();
        if let Some(column) = self.known_support.get(&flags) {
            return Ok(column.clone());
        }
        let by_set: BooleanChunked = flags.iter().copied().collect();
        let column = BatchColumn::new(&by_set.take(&self.support_sets)?.into_column())?;
        self.known_support.insert(flags, column.clone());
        Ok(column)
    }

    /// Some ends of the speed range on one device, in whole tokens a second. They are null where the model won't fit.
    pub fn tokens_per_s<const N: usize>(
        &mut self,
        device: &Device,
        ends: impl Fn(Speed) -> [f64; N],
    ) -> [Arc<BatchColumn>; N] {
        let rows = self.steps.len();
        let Some(bandwidth) = device.bandwidth() else {
            return std::array::repeat(BatchColumn::measures(&Int32Chunked::full_null("".into(), rows)));
        };
        let running = self.known_running.entry(device.usable()).or_insert_with(|| {
            let runs = &self.low_bytes.lt_eq(device.usable()) & &self.low_bytes.is_not_null();
            runs.rechunk().downcast_as_array().values().clone()
        });
        let mut columns: [Vec<i32>; N] = std::array::repeat(vec![0; rows]);
        for row in running.true_idx_iter() {
            for (column, speed) in columns.iter_mut().zip(ends(self.steps[row].tokens_per_s(bandwidth))) {
                column[row] = ((speed + 0.5) as i32).min(MAX_MEASURE);
            }
        }
        let with_nulls = |speeds| Int32Chunked::from_vec_validity("".into(), speeds, Some(running.clone()));
        columns.map(|speeds| BatchColumn::measures(&with_nulls(speeds)))
    }

    /// `answers` has, for each device, the columns that follow `device`.
    pub fn into_groups(self, devices: &[Device], answers: &[Vec<Arc<BatchColumn>>]) -> Vec<DeviceGroup> {
        let mut groups = Vec::new();
        for (devices, answers) in devices.chunks(DEVICES_PER_GROUP).zip(answers.chunks(DEVICES_PER_GROUP)) {
            let ids = devices.iter().map(|device| device.id.as_str()).collect_vec();
            let mut group = DeviceGroup::new();
            for (device, answers) in BatchColumn::repeated(&ids, self.steps.len()).into_iter().zip(answers) {
                let mut batch = self.leading.clone();
                batch.0.push(device);
                batch.0.extend_from_slice(answers);
                group.push(batch);
            }
            groups.push(group);
        }
        groups
    }
}

/// The rows of one platform, with the columns that [`PlatformRows`] takes and some `others`.
pub(super) fn on_platform(frame: &DataFrame, platform: Platform, others: &[&str]) -> Result<DataFrame> {
    let columns = frame.select([&LEADING_COLUMNS[..], &[SOURCE], others].concat())?;
    Ok(columns.filter_seq(&frame["platform"].str()?.equal(<&str>::from(platform)))?)
}

/// Equal for the devices that have the same speeds.
pub(super) fn speed_key(device: &Device) -> (u64, Option<u64>) {
    (device.usable(), device.bandwidth().map(f64::to_bits))
}
