//! Every variant against every profile, context and device.

mod axes;
mod price;
mod profile;

pub use axes::{Axes, Ladder};
pub use price::{Limit, Need, Offload, Priced, Run, SPLITS};
pub use profile::Profile;

use std::sync::Arc;

use crate::variant::Variant;

/// A variant with its estimates.
#[derive(Debug, Clone)]
pub struct PricedVariant {
    pub variant: Variant,
    pub priced: Arc<Priced>,
}
