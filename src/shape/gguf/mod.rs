//! GGUF headers to shapes.

use super::ShapeRecord;
use crate::basis::Reason;
use crate::formats::gguf::GgufHeader;

/// Reads the shards of one file set, first shard first.
pub fn read(_shards: &[&GgufHeader]) -> ShapeRecord {
    ShapeRecord::unknown(Reason::Unreadable)
}
