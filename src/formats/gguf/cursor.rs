//! GGUF's primitives, read from the part of a file that is at hand.

use super::error::within;
use super::{GgufError, GgufValue};

pub(super) const STRING: u32 = 8;
pub(super) const ARRAY: u32 = 9;
/// The specification's limit for a key.
const MAX_NAME_BYTES: u64 = 65_535;

pub(super) enum Halt {
    /// The bytes at hand ran out.
    Short,
    Bad(GgufError),
}

impl From<GgufError> for Halt {
    fn from(error: GgufError) -> Self {
        Self::Bad(error)
    }
}

pub(super) struct Cursor<'a> {
    /// The bytes at hand from `position` on.
    pub rest: &'a [u8],
    pub position: u64,
    pub big_endian: bool,
}

impl Cursor<'_> {
    /// The skipped bytes need not be at hand.
    pub fn skip(&mut self, bytes: u64) {
        self.rest = usize::try_from(bytes).ok().and_then(|bytes| self.rest.get(bytes..)).unwrap_or_default();
        self.position = self.position.saturating_add(bytes);
    }

    /// The bytes of a number, least significant first.
    fn number<const N: usize>(&mut self) -> Result<[u8; N], Halt> {
        let (bytes, rest) = self.rest.split_first_chunk().ok_or(Halt::Short)?;
        let mut bytes = *bytes;
        if self.big_endian {
            bytes.reverse();
        }
        self.rest = rest;
        self.position += N as u64;
        Ok(bytes)
    }

    pub fn u32(&mut self) -> Result<u32, Halt> {
        self.number().map(u32::from_le_bytes)
    }

    pub fn u64(&mut self) -> Result<u64, Halt> {
        self.number().map(u64::from_le_bytes)
    }

    pub fn name(&mut self) -> Result<String, Halt> {
        let length = within(self.u64()?, MAX_NAME_BYTES, "bytes in a name")?;
        self.text(length)
    }

    pub fn text(&mut self, length: u64) -> Result<String, Halt> {
        let text = String::from_utf8_lossy(self.rest.get(..length as usize).ok_or(Halt::Short)?).into_owned();
        self.skip(length);
        Ok(text)
    }

    pub fn scalar(&mut self, kind: u32) -> Result<GgufValue, Halt> {
        use GgufValue::{Float, Integer};
        Ok(match kind {
            0 => Integer(u8::from_le_bytes(self.number()?).into()),
            1 => Integer(i8::from_le_bytes(self.number()?).into()),
            2 => Integer(u16::from_le_bytes(self.number()?).into()),
            3 => Integer(i16::from_le_bytes(self.number()?).into()),
            4 => Integer(self.u32()?.into()),
            5 => Integer(i32::from_le_bytes(self.number()?).into()),
            6 => Float(f32::from_le_bytes(self.number()?).into()),
            7 => Integer((self.number()? != [0]).into()),
            10 => Integer(self.u64()?.try_into().unwrap_or(i64::MAX)),
            11 => Integer(i64::from_le_bytes(self.number()?)),
            12 => Float(f64::from_le_bytes(self.number()?)),
            _ => return Err(unknown_kind(kind).into()),
        })
    }

    /// Passes over up to `count` strings, and says how many were at hand. Nearly all of a header goes through here.
    pub fn skip_strings(&mut self, count: u64) -> u64 {
        let mut skipped = 0;
        while skipped < count
            && let Ok(length) = self.u64()
        {
            self.skip(length);
            skipped += 1;
        }
        skipped
    }
}

pub(super) fn scalar_width(kind: u32) -> Result<u64, GgufError> {
    match kind {
        0 | 1 | 7 => Ok(1),
        2 | 3 => Ok(2),
        4..=6 => Ok(4),
        10..=12 => Ok(8),
        _ => Err(unknown_kind(kind)),
    }
}

fn unknown_kind(kind: u32) -> GgufError {
    GgufError::Malformed(format!("a value of type {kind}"))
}
