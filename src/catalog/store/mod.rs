//! The crawl's evidence, in SQLite. One writer at a time, beside any number of readers.

mod blobs;
mod export;
mod queue;
mod read;
mod summary;
mod write;

use std::path::{Path, PathBuf};

use rusqlite::Connection;

pub use read::Store;
pub use summary::{CrawlSummary, Stop};
pub(crate) use write::{FileRecord, Held, ObjectKey, Reading, Writer};

pub const FILE_NAME: &str = "store.sqlite";
pub const FORMAT_VERSION: u32 = 1;
/// "vrdx", in the database's header.
const APPLICATION_ID: u32 = 0x7672_6478;

#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}", path.display())]
pub struct StoreError {
    pub path: PathBuf,
    pub problem: Problem,
}

#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("another crawl is writing to this store; wait for it, or name another --catalog")]
    Locked,
    #[error("the store has format version {0}, and this vramdex reads version {FORMAT_VERSION}; upgrade vramdex")]
    Newer(u32),
    #[error("this database is not a vramdex store")]
    Foreign,
    #[error("this is the store itself; export it to another file")]
    ExportOverItself,
    #[error("the store is damaged: {0}")]
    Damaged(String),
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl Problem {
    pub(crate) fn at(self, path: &Path) -> StoreError {
        StoreError { path: path.to_owned(), problem: self }
    }

    fn damaged(cause: impl ToString) -> Self {
        Self::Damaged(cause.to_string())
    }
}

/// Whether the database holds a store yet. Anything but nothing or our own format is refused.
fn is_initialized(db: &Connection) -> Result<bool, Problem> {
    let identity = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
        FROM pragma_application_id, pragma_user_version";
    match db.query_one(identity, [], |row| <(u32, u32, u32)>::try_from(row))? {
        (0, 0, 0) => Ok(false),
        (APPLICATION_ID, FORMAT_VERSION, _) => Ok(true),
        (APPLICATION_ID, version, _) if version > FORMAT_VERSION => Err(Problem::Newer(version)),
        _ => Err(Problem::Foreign),
    }
}

/// Deletes the contents that no file has any more.
fn collect_garbage(db: &Connection) -> rusqlite::Result<()> {
    db.execute_batch(
        "DELETE FROM objects WHERE object NOT IN (SELECT object FROM files WHERE object IS NOT NULL);
         DELETE FROM blobs WHERE id NOT IN (
             SELECT content FROM objects
             UNION SELECT layout FROM blobs WHERE layout IS NOT NULL AND id IN (SELECT content FROM objects));",
    )
}
