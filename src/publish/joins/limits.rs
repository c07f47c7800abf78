//! `limits`: the variants, joined with the runs of their footprints and then with the devices of each platform.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use anyhow::Result;
use itertools::Itertools;
use polars::prelude::{DataFrame, JoinType};

use super::footprints::limit_columns;
use super::platform::{PlatformRows, on_platform, speed_key};
use super::{DeviceGroup, MatrixPart};
use crate::device::Device;
use crate::estimate::speed::Speed;
use crate::publish::files::Batch;
use crate::publish::frames::join;

impl MatrixPart<'_> {
    /// The rows of every platform, by device.
    pub fn limits(&self) -> Result<Vec<DeviceGroup>> {
        let runs = join(&self.variants, &self.footprints.runs, &["footprint_id"], JoinType::Inner)?;
        let mut groups = Vec::new();
        for (&platform, devices) in &self.axes.devices {
            groups.extend(self.limits_on(devices, &on_platform(&runs, platform, &[])?)?);
        }
        Ok(groups)
    }

    fn limits_on(&self, devices: &[Device], runs: &DataFrame) -> Result<Vec<DeviceGroup>> {
        let mut rows = PlatformRows::new(self, runs, &self.footprints.run_sources)?;
        let (mut limits, mut speeds, mut answers) = (HashMap::new(), HashMap::new(), Vec::new());
        for device in devices {
            let limits = match limits.entry(self.axes.class_place(device)) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(class) => {
                    let of_class = rows.sources.iter().map(|source| source.run.limits[*class.key()]).collect_vec();
                    class.insert(Batch::of_frame(&limit_columns(&of_class)?)?.0)
                }
            };
            let all_ends = |speed: Speed| [speed.low, speed.typical, speed.high];
            let speeds = speeds.entry(speed_key(device)).or_insert_with(|| rows.tokens_per_s(device, all_ends));
            answers.push([&limits[..], &[rows.supported(device)?], &speeds[..]].concat());
        }
        Ok(rows.into_groups(devices, &answers))
    }
}
