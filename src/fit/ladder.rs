//! The contexts at which a model is shown, in the matrix and in the calculator alike.

use std::iter::successors;

pub const FIRST_RUNG: u64 = 2048;
/// The top of the ladder for a model that states no native context.
const OPEN_ENDED_TOP: u64 = 131_072;

/// Doubles from 2K, and ends on the native context.
pub fn context_ladder(native_context: Option<u64>) -> Vec<u64> {
    let top = native_context.unwrap_or(OPEN_ENDED_TOP);
    let doublings = successors(Some(FIRST_RUNG), |rung| rung.checked_mul(2));
    doublings.take_while(|rung| *rung < top).chain([top]).collect()
}
