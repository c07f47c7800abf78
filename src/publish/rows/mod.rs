//! Published rows, made from the internal types.

mod catalog;
mod matrix;
mod shape;

pub use self::catalog::{device_row, model_row, profile_rows, variant_row};
pub use self::matrix::MatrixModel;
pub use self::shape::ShapeRows;
