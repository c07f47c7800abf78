//! The store as a build sees it.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::types::FromSql;
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, Params, Row};

use super::{CrawlSummary, FILE_NAME, Problem, StoreError, blobs, is_initialized};
use crate::evidence::{Content, ContentId, Evidence, Listing, RepoFile, Status};

/// Of a row of `repos`, given the JSON list of named ids as `?1`.
const VISIBLE: &str = "(NOT private OR id IN (SELECT value FROM json_each(?1)))";

/// One snapshot of the store, whatever a crawl writes meanwhile. Private repos are hidden unless they are named.
pub struct Store {
    pub(super) path: PathBuf,
    db: Mutex<Connection>,
    /// The ids of the named repos, as a JSON list.
    named: String,
}

impl Store {
    /// `None` where the catalog folder has no store yet. Needs no write access.
    pub fn open_read(catalog: &Path) -> Result<Option<Self>, StoreError> {
        let path = catalog.join(FILE_NAME);
        let open = || {
            if !path.try_exists()? {
                return Ok(None);
            }
            let db = connect(&path)?;
            db.execute_batch("BEGIN")?;
            Ok(is_initialized(&db)?.then_some(db))
        };
        let db = open().map_err(|problem: Problem| problem.at(&path))?;
        Ok(db.map(|db| Self { path, db: Mutex::new(db), named: "[]".into() }))
    }

    /// Shows these repos even if they are private.
    pub fn naming(self, repos: &[String]) -> Result<Self, StoreError> {
        let ids: Vec<_> = self.with(|db| repos.iter().filter_map(|name| find(db, name).transpose()).collect())?;
        Ok(Self { named: format!("{ids:?}"), ..self })
    }

    /// Every repo, in the byte order of their names, one at a time.
    pub fn repos(&self) -> Result<impl ExactSizeIterator<Item = Result<Evidence, StoreError>>, StoreError> {
        let query = format!("SELECT id FROM repos WHERE {VISIBLE} ORDER BY name COLLATE BINARY");
        let ids = self.with(|db| column(db, &query, [&self.named]))?;
        Ok(ids.into_iter().map(|id| self.with(|db| evidence(db, id))))
    }

    /// Ignores case and follows renames.
    pub fn repo(&self, name: &str) -> Result<Option<Evidence>, StoreError> {
        let query = format!("SELECT id FROM repos WHERE {VISIBLE} AND id = ?2");
        self.with(|db| column(db, &query, (&self.named, find(db, name)?))?.pop().map(|id| evidence(db, id)).transpose())
    }

    /// Names, the most downloaded first, then by name.
    pub fn most_downloaded(&self, limit: usize) -> Result<Vec<String>, StoreError> {
        let query = format!("SELECT name FROM repos WHERE {VISIBLE} ORDER BY downloads DESC, name LIMIT ?2");
        self.with(|db| column(db, &query, (&self.named, sql_limit(limit))))
    }

    /// The public repos that name `base` as their base model and have been read, the most downloaded first.
    pub fn derivatives(&self, base: &str, limit: usize) -> Result<Vec<String>, StoreError> {
        let query = "SELECT name FROM repos WHERE base_model = ? AND status = 'ok' AND NOT private
            ORDER BY downloads DESC, name LIMIT ?";
        self.with(|db| column(db, query, (base, sql_limit(limit))))
    }

    pub fn content(&self, id: ContentId) -> Result<Content, StoreError> {
        self.with(|db| blobs::get(db, id))
    }

    /// Each former name with the present one, in order.
    pub fn redirects(&self) -> Result<Vec<(String, String)>, StoreError> {
        let query = format!(
            "SELECT old_name, name FROM redirects JOIN repos ON id = repo WHERE {VISIBLE} ORDER BY 1 COLLATE BINARY"
        );
        self.with(|db| {
            Ok(db.prepare(&query)?.query_map([&self.named], |row| row.try_into())?.collect::<Result<_, _>>()?)
        })
    }

    pub fn last_crawl(&self) -> Result<Option<CrawlSummary>, StoreError> {
        self.with(|db| {
            let summary: Option<String> = column(db, "SELECT summary FROM last_crawl", [])?.pop();
            summary.map(|json| serde_json::from_str(&json).map_err(Problem::damaged)).transpose()
        })
    }

    fn with<T>(&self, read: impl FnOnce(&Connection) -> Result<T, Problem>) -> Result<T, StoreError> {
        read(&self.db.lock().unwrap_or_else(PoisonError::into_inner)).map_err(|problem| problem.at(&self.path))
    }
}

pub(super) fn connect(path: &Path) -> Result<Connection, Problem> {
    let open = |options: &str| {
        let path = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        let db = Connection::open_with_flags(format!("file:{path}{options}"), flags)?;
        db.query_one("PRAGMA schema_version", [], |_| Ok(())).map(|()| db)
    };
    // A reader makes the write-ahead log if there is none. Where it may not, no crawl has the store open.
    let has_log = path.with_extension("sqlite-wal").metadata().is_ok_and(|log| log.len() > 0);
    match open("") {
        db if has_log => Ok(db?),
        Err(error) if matches!(error.sqlite_error_code(), Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen)) => {
            Ok(open("?immutable=1")?)
        }
        db => Ok(db?),
    }
}

pub(super) fn column<T: FromSql>(db: &Connection, query: &str, params: impl Params) -> Result<Vec<T>, Problem> {
    Ok(db.prepare_cached(query)?.query_map(params, |row| row.get(0))?.collect::<Result<_, _>>()?)
}

pub(super) fn sql_limit(limit: usize) -> i64 {
    limit.try_into().unwrap_or(i64::MAX)
}

pub(super) fn find(db: &Connection, name: &str) -> Result<Option<i64>, Problem> {
    let query = "SELECT id FROM repos WHERE name = ?1 UNION ALL SELECT repo FROM redirects WHERE old_name = ?1";
    Ok(db.prepare_cached(query)?.query_row([name], |row| row.get(0)).optional()?)
}

fn evidence(db: &Connection, id: i64) -> Result<Evidence, Problem> {
    let mut files = db.prepare_cached(
        "SELECT path, size, content FROM files LEFT JOIN objects USING (object) WHERE repo = ? ORDER BY path",
    )?;
    let files = files.query_map([id], |row| {
        let (path, size, content): (_, i64, Option<_>) = row.try_into()?;
        Ok(RepoFile { path, size: size.cast_unsigned(), content: content.map(ContentId) })
    })?;
    let files = files.collect::<Result<_, _>>()?;
    let mut repo = db.prepare_cached(
        "SELECT name, coalesce(read_sha, sha), downloads, likes, pipeline_tag, license, base_model, base_relation,
            gated, private, created_at, modified_at,
            CASE WHEN status IS NULL THEN iif(failure IS NULL, 'pending', 'failed')
                 WHEN status = 'ok' AND read_sha IS NOT sha THEN 'stale' ELSE status END,
            CASE WHEN status = 'ok' AND read_sha IS sha THEN NULL ELSE coalesce(detail, failure) END
        FROM repos WHERE id = ?",
    )?;
    let (listing, status, detail): (_, String, _) =
        repo.query_one([id], |row| Ok((listing(row)?, row.get(12)?, row.get(13)?)))?;
    Ok(Evidence { listing, status: status.parse::<Status>().map_err(Problem::damaged)?, detail, files })
}

fn listing(row: &Row) -> rusqlite::Result<Listing> {
    let count = |column| row.get::<_, Option<i64>>(column).map(|count| count.map(i64::cast_unsigned));
    Ok(Listing {
        repo: row.get(0)?,
        sha: row.get(1)?,
        downloads: count(2)?,
        likes: count(3)?,
        pipeline_tag: row.get(4)?,
        license: row.get(5)?,
        base_model: row.get(6)?,
        base_relation: row.get(7)?,
        gated: row.get(8)?,
        private: row.get(9)?,
        created_at: row.get(10)?,
        modified_at: row.get(11)?,
    })
}
