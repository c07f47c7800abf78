//! The store as a crawl changes it. Each change is one transaction, so a kill or a full disk loses that one at most.

use std::fs::TryLockError;
use std::path::Path;

use rusqlite::{Connection, params};

use super::read::{column, find};
use super::{APPLICATION_ID, CrawlSummary, FILE_NAME, FORMAT_VERSION, Problem};
use super::{blobs, collect_garbage, is_initialized, queue};
use crate::evidence::{Content, Listing, Status};
use crate::formats::gguf::{Fingerprint, TokenizerSpan};

const LOCK_NAME: &str = "store.lock";
/// Each one that is tried in vain costs a request.
const SPANS_TRIED: u32 = 6;

/// The start of the Hub's hash of a file.
pub type ObjectKey = [u8; 16];

pub struct FileRecord {
    pub path: String,
    pub size: u64,
    pub object: Option<ObjectKey>,
}

/// A read of a repo that came to an answer.
pub struct Reading {
    pub status: Status,
    pub detail: Option<String>,
    pub files: Vec<FileRecord>,
}

/// What the store has of a repo.
pub struct Held {
    pub id: i64,
    /// Of the last [`Reading`].
    pub status: Option<Status>,
    pub read_sha: Option<String>,
    /// Unix time.
    pub read_with_token_at: Option<i64>,
}

pub struct Writer {
    pub(super) db: Connection,
    /// The system releases it when the process ends, however that is.
    _lock: fs_err::File,
}

impl Writer {
    pub fn open(catalog: &Path) -> Result<Self, Problem> {
        fs_err::create_dir_all(catalog)?;
        let lock = fs_err::File::create(catalog.join(LOCK_NAME))?;
        lock.file().try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Problem::Locked,
            TryLockError::Error(error) => error.into(),
        })?;
        let db = Connection::open(catalog.join(FILE_NAME))?;
        let initialized = is_initialized(&db)?;
        db.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON;
             PRAGMA cache_size = -65536; PRAGMA wal_autocheckpoint = 8192;",
        )?;
        if !initialized {
            db.execute_batch(&format!(
                "BEGIN; {} PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION}; COMMIT;",
                include_str!("schema.sql"),
            ))?;
        }
        db.execute_batch(queue::SCHEMA)?;
        db.set_prepared_statement_cache_capacity(64);
        Ok(Self { db, _lock: lock })
    }

    /// Makes all of the changes or none. Inside another such call, it joins that one.
    pub fn atomically<T>(&self, change: impl FnOnce() -> Result<T, Problem>) -> Result<T, Problem> {
        if !self.db.is_autocommit() {
            return change();
        }
        let transaction = self.db.unchecked_transaction()?;
        let value = change()?;
        transaction.commit()?;
        Ok(value)
    }

    /// Records what the Hub says of a repo, and leaves its evidence as it is.
    pub fn note(&self, listing: &Listing) -> Result<Held, Problem> {
        let mut upsert = self.db.prepare_cached(
            "INSERT INTO repos (name, sha, downloads, likes, pipeline_tag, license, base_model, base_relation,
                gated, private, created_at, modified_at, seen_at)
            VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, unixepoch())
            ON CONFLICT DO UPDATE SET (name, sha, downloads, likes, pipeline_tag, license, base_model, base_relation,
                gated, private, created_at, modified_at, seen_at)
                = (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, unixepoch())
            RETURNING id, status, read_sha, read_with_token_at",
        )?;
        let values = params![
            listing.repo,
            listing.sha,
            listing.downloads.map(u64::cast_signed),
            listing.likes.map(u64::cast_signed),
            listing.pipeline_tag,
            listing.license,
            listing.base_model,
            listing.base_relation,
            listing.gated,
            listing.private,
            listing.created_at,
            listing.modified_at,
        ];
        self.atomically(|| {
            let (id, status, read_sha, read_with_token_at): (_, Option<String>, _, _) =
                upsert.query_one(values, |row| row.try_into())?;
            self.execute("DELETE FROM redirects WHERE old_name = ?", [&listing.repo])?;
            let status = status.map(|status| status.parse().map_err(Problem::damaged)).transpose()?;
            Ok(Held { id, status, read_sha, read_with_token_at })
        })
    }

    /// The repo of this name or former name. One that the store lacks is added, as pending.
    fn id_of(&self, name: &str) -> Result<i64, Problem> {
        match find(&self.db, name)? {
            Some(id) => Ok(id),
            None => Ok(self.note(&Listing { repo: name.to_owned(), ..Listing::default() })?.id),
        }
    }

    /// Replaces a repo's evidence.
    pub fn settle(&self, name: &str, sha: Option<&str>, reading: &Reading, with_token: bool) -> Result<(), Problem> {
        self.atomically(|| {
            let id = self.id_of(name)?;
            self.execute(
                "UPDATE repos SET status = ?, detail = ?, read_sha = ?, read_with_token_at = iif(?, unixepoch(), NULL),
                    failure = NULL WHERE id = ?",
                (reading.status.to_string(), &reading.detail, sha, with_token, id),
            )?;
            self.execute("DELETE FROM files WHERE repo = ?", [id])?;
            for file in &reading.files {
                let row = (id, &file.path, file.size.cast_signed(), file.object);
                self.execute("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?)", row)?;
            }
            Ok(())
        })
    }

    /// Records a read that came to no answer, and leaves the repo's evidence as it is.
    pub fn fail(&self, name: &str, cause: &str) -> Result<(), Problem> {
        self.atomically(|| {
            self.execute("UPDATE repos SET failure = ? WHERE id = ?", (cause, self.id_of(name)?)).map(drop)
        })
    }

    pub fn remove(&self, name: &str) -> Result<(), Problem> {
        self.execute("DELETE FROM repos WHERE name = ?", [name]).map(drop)
    }

    /// Forgets the names that an earlier job asked for, and that the Hub never described.
    pub fn forget_bare_names(&self) -> Result<(), Problem> {
        self.execute("DELETE FROM repos WHERE is_bare_name", []).map(drop)
    }

    /// Hides a repo, if the store has it, from every build that does not name it.
    pub fn make_private(&self, name: &str) -> Result<bool, Problem> {
        Ok(self.execute("UPDATE repos SET private = TRUE WHERE name = ? AND NOT private", [name])? > 0)
    }

    /// Moves a repo's former names to its new one, and its evidence too unless that has some of its own.
    /// False if the rename was known.
    pub fn rename(&self, old: &str, new: &str) -> Result<bool, Problem> {
        self.atomically(|| {
            self.execute("DELETE FROM redirects WHERE old_name = ?", [new])?;
            let (old_id, new_id) = (self.id_of(old)?, self.id_of(new)?);
            if old_id == new_id {
                return Ok(false);
            }
            let inherits = self.execute(
                "UPDATE repos SET (status, detail, read_sha, read_with_token_at)
                    = (SELECT status, detail, read_sha, read_with_token_at FROM repos WHERE id = ?1)
                WHERE id = ?2 AND status IS NULL",
                [old_id, new_id],
            )?;
            if inherits > 0 {
                self.execute("UPDATE files SET repo = ?2 WHERE repo = ?1", [old_id, new_id])?;
            }
            self.execute("UPDATE redirects SET repo = ?2 WHERE repo = ?1", [old_id, new_id])?;
            self.execute(
                "INSERT OR REPLACE INTO redirects SELECT name, ?2 FROM repos WHERE id = ?1",
                [old_id, new_id],
            )?;
            self.execute("DELETE FROM repos WHERE id = ?", [old_id]).map(|_| true)
        })
    }

    pub fn holds(&self, object: &ObjectKey) -> Result<bool, Problem> {
        Ok(self.db.prepare_cached("SELECT 1 FROM objects WHERE object = ?")?.exists([object])?)
    }

    pub fn keep(&self, object: &ObjectKey, content: &Content) -> Result<(), Problem> {
        self.atomically(|| {
            let content = blobs::put(&self.db, content)?;
            self.execute("INSERT OR REPLACE INTO objects VALUES (?, ?)", (object, content.0)).map(drop)
        })
    }

    /// Where tokenizers like this one ended, the latest first.
    pub fn spans(&self, tokenizer: &Fingerprint) -> Result<Vec<TokenizerSpan>, Problem> {
        let query = "SELECT span FROM tokenizers WHERE fingerprint = ? ORDER BY rowid DESC LIMIT ?";
        column::<Vec<u8>>(&self.db, query, (tokenizer, SPANS_TRIED))?.iter().map(|span| blobs::decode(span)).collect()
    }

    pub fn keep_span(&self, tokenizer: &Fingerprint, span: &TokenizerSpan) -> Result<(), Problem> {
        self.execute("INSERT OR REPLACE INTO tokenizers VALUES (?, ?)", (tokenizer, blobs::encode(span)?)).map(drop)
    }

    pub fn record(&self, summary: &CrawlSummary) -> Result<(), Problem> {
        let json = serde_json::to_string(summary).map_err(Problem::damaged)?;
        self.execute("INSERT OR REPLACE INTO last_crawl VALUES (1, ?)", [json]).map(drop)
    }

    pub fn collect_garbage(&self) -> Result<(), Problem> {
        self.atomically(|| Ok(collect_garbage(&self.db)?))
    }

    /// The number of rows changed.
    pub(super) fn execute(&self, statement: &str, params: impl rusqlite::Params) -> Result<usize, Problem> {
        Ok(self.db.prepare_cached(statement)?.execute(params)?)
    }
}
