//! Every variant against every profile, context and device.

mod axes;
mod price;
mod profile;

pub use axes::{Axes, Ladder};
pub use price::{Limit, Need, Offload, Priced, Run, SPLITS};
pub use profile::Profile;
