//! What the matrix's variants are priced against.

use std::collections::BTreeMap;
use std::fmt;

use crate::device::{Device, Platform};
use crate::estimate::Profile;
use crate::fit::{FIRST_RUNG, context_ladder};
use crate::shape::ShapeRecord;

/// Above any model's native context, and within the tables' 32-bit column.
pub const MAX_CONTEXT: u64 = 1 << 30;
const MIB: f64 = 1024.0 * 1024.0;

#[derive(Debug, Clone)]
pub struct Axes {
    pub profiles: Vec<Profile>,
    /// Each platform's devices, in order of id.
    pub devices: BTreeMap<Platform, Vec<Device>>,
    classes: BTreeMap<Platform, Vec<DeviceClass>>,
    pub ladder: Ladder,
}

impl Axes {
    /// The devices must be in order of id.
    pub fn new(profiles: Vec<Profile>, devices: impl IntoIterator<Item = Device>, ladder: Ladder) -> Self {
        let mut axes = Self { profiles, devices: BTreeMap::new(), classes: BTreeMap::new(), ladder };
        for device in devices {
            let (class, classes) = (DeviceClass::of(&device), axes.classes.entry(device.platform).or_default());
            if let Err(place) = classes.binary_search(&class) {
                classes.insert(place, class);
            }
            axes.devices.entry(device.platform).or_default().push(device);
        }
        axes
    }

    /// By platform, then id.
    pub fn all_devices(&self) -> impl Iterator<Item = &Device> {
        self.devices.values().flatten()
    }

    /// Each platform's classes, the smallest first.
    pub fn classes(&self) -> &BTreeMap<Platform, Vec<DeviceClass>> {
        &self.classes
    }

    /// The place of a device in [`Self::all_devices`].
    pub fn device_place(&self, device: &Device) -> usize {
        let on_earlier_platforms: usize = self.devices.range(..device.platform).map(|(_, devices)| devices.len()).sum();
        on_earlier_platforms + self.devices[&device.platform].partition_point(|other| other.id < device.id)
    }

    /// The place of a device's class among the classes of its platform.
    pub fn class_place(&self, device: &Device) -> usize {
        let class = DeviceClass::of(device);
        self.classes[&device.platform].partition_point(|other| *other < class)
    }
}

/// The devices that have the same platform and the same usable memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct DeviceClass {
    pub platform: Platform,
    pub usable: u64,
}

impl DeviceClass {
    pub fn of(device: &Device) -> Self {
        Self { platform: device.platform, usable: device.usable() }
    }
}

/// The platform and the usable MiB, as in `cuda-22528`.
impl fmt::Display for DeviceClass {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}-{}", self.platform, self.usable as f64 / MIB)
    }
}

/// The contexts at which a model is priced.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ladder {
    /// Doubles from 2K, and ends on each model's native context.
    ToNative,
    /// The same rising contexts for every model.
    Fixed(Vec<u64>),
}

impl Ladder {
    pub fn contexts(&self, record: &ShapeRecord) -> Vec<u64> {
        match self {
            Self::Fixed(contexts) => contexts.clone(),
            Self::ToNative if record.shape.is_none() => vec![FIRST_RUNG],
            Self::ToNative => context_ladder(record.native_context.map(|native| native.min(MAX_CONTEXT))),
        }
    }
}
