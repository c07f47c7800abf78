//! Contents as rows of `blobs`: compressed, and each stored once.

use std::borrow::Cow;
use std::collections::BTreeMap;

use rusqlite::{Connection, OptionalExtension};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Problem;
use crate::evidence::{Content, ContentId};
use crate::formats::gguf::{GgufHeader, GgufTensor, GgufValue};

const COMPRESSION_LEVEL: i32 = 6;
const HASH_BYTES: usize = 16;

/// Part of the store's format.
#[derive(Serialize, Deserialize)]
enum Stored<'a> {
    Document(Cow<'a, [u8]>),
    /// With each tensor's type and size.
    Gguf(Cow<'a, BTreeMap<String, GgufValue>>, Vec<(u32, u64)>),
    Damaged(Cow<'a, str>),
}

pub(super) fn put(db: &Connection, content: &Content) -> Result<ContentId, Problem> {
    let id = match content {
        Content::Document(bytes) => insert(db, &Stored::Document(bytes.into()), None),
        Content::Damaged(cause) => insert(db, &Stored::Damaged(cause.into()), None),
        Content::Gguf(GgufHeader { values, tensors }) => {
            let layout: Vec<_> = tensors.iter().map(|tensor| (&tensor.name, &tensor.dims)).collect();
            let widths = tensors.iter().map(|tensor| (tensor.ggml_type, tensor.bytes)).collect();
            insert(db, &Stored::Gguf(Cow::Borrowed(values), widths), Some(insert(db, &layout, None)?))
        }
    };
    id.map(ContentId)
}

pub(super) fn get(db: &Connection, id: ContentId) -> Result<Content, Problem> {
    let (stored, layout) = select(db, Some(id.0))?;
    Ok(match stored {
        Stored::Document(bytes) => Content::Document(bytes.into_owned()),
        Stored::Damaged(cause) => Content::Damaged(cause.into_owned()),
        Stored::Gguf(values, widths) => {
            let (layout, _) = select::<Vec<(String, Vec<u64>)>>(db, layout)?;
            let tensor = |((name, dims), (ggml_type, bytes))| GgufTensor { name, dims, ggml_type, bytes };
            let tensors = layout.into_iter().zip(widths).map(tensor).collect();
            Content::Gguf(GgufHeader { values: values.into_owned(), tensors })
        }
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
    let hash = &Sha256::new().chain_update(encode(&layout)?).chain_update(&bytes).finalize()[..HASH_BYTES];
    let mut held = db.prepare_cached("SELECT id FROM blobs WHERE hash = ?")?;
    if let Some(id) = held.query_one([hash], |row| row.get(0)).optional()? {
        return Ok(id);
    }
    let data = zstd::bulk::compress(&bytes, COMPRESSION_LEVEL)?;
    Ok(db.prepare_cached("INSERT INTO blobs (hash, layout, data) VALUES (?, ?, ?)")?.insert((hash, layout, data))?)
}

/// A blob's value and its layout.
fn select<T: DeserializeOwned>(db: &Connection, id: Option<i64>) -> Result<(T, Option<i64>), Problem> {
    let mut select = db.prepare_cached("SELECT data, layout FROM blobs WHERE id = ?")?;
    let (data, layout): (Vec<u8>, _) = select.query_one([id], |row| row.try_into())?;
    Ok((decode(&zstd::decode_all(&*data).map_err(Problem::damaged)?)?, layout))
}
