//! Contents as rows of `blobs`: compressed, each stored once, and checked against their hash when they are read.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::Read;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, OptionalExtension};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use zstd::zstd_safe::DCtx;

use super::Problem;
use crate::evidence::{Content, ContentId};
use crate::formats::gguf::{GgufHeader, GgufTensor, GgufValue};

const COMPRESSION_LEVEL: i32 = 6;
const HASH_BYTES: usize = 16;

/// Part of the store's format.
#[derive(Serialize, Deserialize)]
enum Stored<'a> {
    Document(Cow<'a, [u8]>),
    Gguf(StoredHeader<'a>),
    Damaged(Cow<'a, str>),
    InferredGguf(StoredHeader<'a>),
}

/// A header without its layout, which is the tensors' names and dimensions.
#[derive(Serialize, Deserialize)]
struct StoredHeader<'a> {
    values: Cow<'a, BTreeMap<String, GgufValue>>,
    /// Each tensor's type and size.
    widths: Vec<(u32, u64)>,
}

impl<'a> StoredHeader<'a> {
    fn of(header: &'a GgufHeader) -> Self {
        let widths = header.tensors.iter().map(|tensor| (tensor.ggml_type, tensor.bytes)).collect();
        Self { values: Cow::Borrowed(&header.values), widths }
    }

    fn with_layout(self, db: &Connection, layout: Option<i64>) -> Result<GgufHeader, Problem> {
        let (layout, _) = select::<Vec<(String, Vec<u64>)>>(db, layout)?;
        let tensor = |((name, dims), (ggml_type, bytes))| GgufTensor { name, dims, ggml_type, bytes };
        let tensors = layout.into_iter().zip(self.widths).map(tensor).collect();
        Ok(GgufHeader { values: self.values.into_owned(), tensors })
    }
}

fn insert_layout(db: &Connection, header: &GgufHeader) -> Result<i64, Problem> {
    let layout: Vec<_> = header.tensors.iter().map(|tensor| (&tensor.name, &tensor.dims)).collect();
    insert(db, &layout, None)
}

pub(super) fn put(db: &Connection, content: &Content) -> Result<ContentId, Problem> {
    let id = match content {
        Content::Document(bytes) => insert(db, &Stored::Document(bytes.into()), None),
        Content::Damaged(cause) => insert(db, &Stored::Damaged(cause.into()), None),
        Content::Gguf(header) => insert(db, &Stored::Gguf(StoredHeader::of(header)), Some(insert_layout(db, header)?)),
        Content::InferredGguf(header) => {
            insert(db, &Stored::InferredGguf(StoredHeader::of(header)), Some(insert_layout(db, header)?))
        }
    };
    id.map(ContentId)
}

pub(super) fn get(db: &Connection, id: ContentId) -> Result<Content, Problem> {
    let (stored, layout) = select(db, Some(id.0))?;
    Ok(match stored {
        Stored::Document(bytes) => Content::Document(bytes.into_owned()),
        Stored::Damaged(cause) => Content::Damaged(cause.into_owned()),
        Stored::Gguf(header) => Content::Gguf(header.with_layout(db, layout)?),
        Stored::InferredGguf(header) => Content::InferredGguf(header.with_layout(db, layout)?),
    })
}

pub(super) fn encode(value: &impl Serialize) -> Result<Vec<u8>, Problem> {
    postcard::to_allocvec(value).map_err(Problem::damaged)
}

pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Problem> {
    postcard::from_bytes(bytes).map_err(Problem::damaged)
}

fn insert(db: &Connection, value: &impl Serialize, layout: Option<i64>) -> Result<i64, Problem> {
    let bytes = encode(value)?;
    let hash = &hash_of(layout, &bytes)?;
    let mut existing = db.prepare_cached("SELECT id FROM blobs WHERE hash = ?")?;
    if let Some(id) = existing.query_one([hash], |row| row.get(0)).optional()? {
        return Ok(id);
    }
    let data = zstd::bulk::compress(&bytes, COMPRESSION_LEVEL)?;
    Ok(db.prepare_cached("INSERT INTO blobs (hash, layout, data) VALUES (?, ?, ?)")?.insert((hash, layout, data))?)
}

/// Whether the blob is there and matches its hash.
pub(super) fn is_intact(db: &Connection, id: i64) -> Result<bool, Problem> {
    match verified_bytes(db, Some(id)) {
        Ok(_) => Ok(true),
        Err(Problem::Damaged(_)) => Ok(false),
        Err(problem) => Err(problem),
    }
}

/// A hash of a repo's paths and sizes, whatever their order.
pub(super) fn hash_of_files(mut files: Vec<(&[u8], i64)>) -> Result<Vec<u8>, Problem> {
    files.sort_unstable();
    hash_of(None, &encode(&files)?)
}

fn hash_of(layout: Option<i64>, bytes: &[u8]) -> Result<Vec<u8>, Problem> {
    Ok(Sha256::new().chain_update(encode(&layout)?).chain_update(bytes).finalize()[..HASH_BYTES].to_vec())
}

/// A blob's value, and the id of its layout.
fn select<T: DeserializeOwned>(db: &Connection, id: Option<i64>) -> Result<(T, Option<i64>), Problem> {
    let (bytes, layout) = verified_bytes(db, id)?;
    Ok((decode(&bytes)?, layout))
}

fn verified_bytes(db: &Connection, id: Option<i64>) -> Result<(Vec<u8>, Option<i64>), Problem> {
    let mut select = db.prepare_cached("SELECT data, layout, hash FROM blobs WHERE id = ?")?;
    let mut rows = select.query([id])?;
    let row = rows.next()?.ok_or_else(|| Problem::damaged("a blob is missing"))?;
    let data = row.get_ref(0)?.as_blob().map_err(Problem::damaged)?;
    let layout = row.get(1).map_err(Problem::damaged)?;
    let bytes = decompress(data)?;
    if row.get_ref(2)? != ValueRef::Blob(&hash_of(layout, &bytes)?) {
        return Err(Problem::damaged("a blob does not match its hash"));
    }
    Ok((bytes, layout))
}

/// Setting up zstd's context takes longer than decompressing a config does, so each thread keeps one.
fn decompress(data: &[u8]) -> Result<Vec<u8>, Problem> {
    thread_local!(static CONTEXT: RefCell<DCtx<'static>> = RefCell::default());
    CONTEXT.with_borrow_mut(|context| {
        let mut bytes = Vec::new();
        zstd::Decoder::with_context(data, context).read_to_end(&mut bytes).map_err(Problem::damaged)?;
        Ok(bytes)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_blob_does_not_spoil_the_next_one() {
        let text = b"A config that is long enough to be cut in the middle of its frame.";
        let whole = zstd::bulk::compress(text, COMPRESSION_LEVEL).unwrap();
        assert!(decompress(&whole[..whole.len() / 2]).is_err());
        assert_eq!(decompress(&whole).unwrap(), text);
    }
}
