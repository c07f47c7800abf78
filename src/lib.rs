//! Does this model fit on this GPU, at what context, how fast?

pub mod accuracy;
pub mod basis;
pub mod device;
pub mod estimate;
pub mod evidence;
pub mod fit;
pub mod formats;
pub mod model;
pub mod shape;
pub mod suggest;
pub mod table;
pub mod units;
pub mod variant;
pub mod weights;

#[cfg(feature = "pipeline")]
pub mod catalog;
#[cfg(feature = "pipeline")]
pub mod hub;
#[cfg(feature = "pipeline")]
pub mod job;
#[cfg(feature = "pipeline")]
pub mod matrix;
#[cfg(feature = "pipeline")]
pub mod publish;
