//! `fit`: the needs of each platform, joined with its devices.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;
use polars::prelude::{Column, CrossJoin, DataFrame, Int8Chunked, Int32Chunked, MaintainOrderJoin, arity, df};
use strum::VariantNames;

use super::platform::{PlatformRows, on_platform, speed_key};
use super::{DeviceGroup, MatrixPart};
use crate::device::{Device, Platform};
use crate::estimate::Verdict;
use crate::matrix::DeviceClass;
use crate::publish::files::{BatchColumn, MAX_MEASURE};
use crate::publish::frames::{THRESHOLD_COLUMNS, verdict_codes};

const USABLE: &str = "usable_bytes";
const MIB_SHIFT: u32 = 20;

/// What the devices of one class share.
struct ClassColumns {
    usable: u64,
    verdict: Arc<BatchColumn>,
    headroom_mib: Arc<BatchColumn>,
}

impl MatrixPart<'_> {
    /// The rows of one platform, by device.
    pub fn fit(&self, platform: Platform) -> Result<Vec<DeviceGroup>> {
        let devices = &self.axes.devices[&platform];
        let needs = on_platform(&self.needs, platform, &sizes_of_needs())?;
        if needs.height() == 0 {
            return Ok(Vec::new());
        }

        let classes = by_class(&needs, &self.axes.classes()[&platform])?;
        let whole_cards = whole_card_verdicts(&needs, devices, &classes)?;
        let mut rows = PlatformRows::new(self, &needs, &self.footprints.need_sources)?;
        let (mut speeds, mut answers) = (HashMap::new(), Vec::new());
        for device in devices {
            let [speed] =
                speeds.entry(speed_key(device)).or_insert_with(|| rows.tokens_per_s(device, |it| [it.typical]));
            let ClassColumns { verdict, headroom_mib, .. } = &classes[self.axes.class_place(device)];
            let (supported, whole_card) = (rows.supported(device)?, &whole_cards[&device.whole()]);
            answers.push([verdict, headroom_mib, &*speed, &supported, whole_card].map(Arc::clone).into());
        }
        Ok(rows.into_groups(devices, &answers))
    }
}

/// Joins every class with every need.
fn by_class(needs: &DataFrame, classes: &[DeviceClass]) -> Result<Vec<ClassColumns>> {
    let sizes = df!(USABLE => classes.iter().map(|class| class.usable.cast_signed()).collect_vec())?;
    let cells = sizes.cross_join(&needs.select(sizes_of_needs())?, None, None, MaintainOrderJoin::LeftRight)?;
    let verdicts = verdict_codes(&cells.select_to_vec(THRESHOLD_COLUMNS)?, &cells[USABLE])?;
    let headroom = cells[USABLE].i64()? - cells["high_bytes"].i64()?;
    let to_mib = |bytes: i64| (bytes >> MIB_SHIFT).max((-MAX_MEASURE).into()) as i32;
    let headroom_mib: Int32Chunked = arity::unary_elementwise_values(&headroom, to_mib);

    // The join has all the needs with the first class, then all with the second, and so on.
    let mut columns = Vec::new();
    for (class, start) in classes.iter().zip((0..).step_by(needs.height())) {
        columns.push(ClassColumns {
            usable: class.usable,
            verdict: verdict_column(&verdicts.slice(start, needs.height()))?,
            headroom_mib: BatchColumn::measures(&headroom_mib.slice(start, needs.height())),
        });
    }
    Ok(columns)
}

/// By the size of the whole card, which differs within a class. Many such sizes are the usable memory of some class.
fn whole_card_verdicts(
    needs: &DataFrame,
    devices: &[Device],
    classes: &[ClassColumns],
) -> Result<HashMap<u64, Arc<BatchColumn>>> {
    let thresholds = needs.select_to_vec(THRESHOLD_COLUMNS)?;
    let mut by_size: HashMap<_, _> = classes.iter().map(|class| (class.usable, class.verdict.clone())).collect();
    for size in devices.iter().map(Device::whole) {
        if let Entry::Vacant(entry) = by_size.entry(size) {
            let memory = Column::new("whole_card_bytes".into(), [size.cast_signed()]);
            entry.insert(verdict_column(&verdict_codes(&thresholds, &memory)?)?);
        }
    }
    Ok(by_size)
}

fn verdict_column(codes: &Int8Chunked) -> Result<Arc<BatchColumn>> {
    let codes = codes.rechunk().cont_slice()?.iter().map(|code| *code as u32).collect();
    Ok(BatchColumn::coded(Verdict::VARIANTS, codes))
}

fn sizes_of_needs() -> Vec<&'static str> {
    [&THRESHOLD_COLUMNS[..], &["high_bytes"]].concat()
}
