//! Whether an engine runs a format on a device, which is a question apart from memory.

use super::engines::{loads, runs_on};
use super::{Engine, Platform};
use crate::variant::Format;

/// `target` is a compute capability ("8.9") or a gfx name ("gfx1100"). `None` means that we do not know.
pub fn supported(engine: Engine, format: Format, platform: Platform, _target: Option<&str>) -> Option<bool> {
    Some(loads(engine, format) && runs_on(engine, platform))
}
