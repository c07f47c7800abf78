//! The catalog's models, from whichever source knows each best: the user's rows, the crawl, or the starter list.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use itertools::Itertools;

use super::Tables;
use super::store::{CrawlSummary, DAMAGED_EVIDENCE, Problem, Store, StoreError};
use crate::evidence::{Content, ContentId, Evidence, Listing, Status};
use crate::fit::drop_unrunnable_variants;
use crate::fit::names::{MOST_CANDIDATES, NameCandidate};
use crate::model::{Contents, Model, Reader};
use crate::shape::Reason;
use crate::shape::{ShapeRecord, starter};

/// How many derivatives a gated repo tries for a shape.
const MOST_TWINS: usize = 16;
/// How many words a loose name may have.
const MOST_WORDS: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Source {
    Hub,
    Starter,
    Custom,
}

#[derive(Debug, Clone)]
pub struct Entry {
    pub listing: Listing,
    pub source: Source,
    pub status: Status,
    pub detail: Option<String>,
    pub model: Model,
    /// Where a borrowed shape is from.
    pub shape_from: Option<String>,
    /// As in [`Evidence`].
    pub first_seen: Option<String>,
}

impl Entry {
    fn unlisted(repo: &str, source: Source, mut model: Model) -> Self {
        drop_unrunnable_variants(&mut model);
        let listing = Listing { repo: repo.into(), ..Listing::default() };
        Self { listing, source, status: Status::Ok, detail: None, model, shape_from: None, first_seen: None }
    }
}

/// One snapshot of a catalog folder.
pub struct Catalog {
    pub tables: Arc<Tables>,
    dir: PathBuf,
    store: Option<Store>,
    named: Vec<String>,
    lists_starters: bool,
    reader: Mutex<Reader>,
    /// The repos whose damage has been logged, since a build reads some repos several times.
    logged_damage: Mutex<HashSet<String>>,
}

impl Contents for Store {
    type Error = StoreError;

    fn content(&self, id: ContentId) -> Result<Content, StoreError> {
        self.content(id)
    }
}

impl Catalog {
    /// A missing folder is an empty one. Of the private repos in the store, only the `named` ones are seen.
    pub fn open(dir: &Path, named: &[String]) -> Result<Self> {
        Self::with_tables(dir, Arc::new(Tables::load(dir)?), named)
    }

    /// The same, with tables that are loaded already.
    pub fn with_tables(dir: &Path, tables: Arc<Tables>, named: &[String]) -> Result<Self> {
        let catalog = Self {
            tables,
            dir: dir.to_owned(),
            store: Store::open_read(dir)?,
            named: Vec::new(),
            lists_starters: true,
            reader: Mutex::default(),
            logged_damage: Mutex::default(),
        };
        catalog.naming(named)
    }

    /// The same snapshot, with other named repos.
    pub fn naming(self, named: &[String]) -> Result<Self> {
        let Some(store) = self.store else { return Ok(Self { named: named.to_vec(), ..self }) };
        let named = store.expand_wildcards(named)?;
        Ok(Self { store: Some(store.naming(&named)?), named, ..self })
    }

    /// With `false`, a starter model is listed only if it is crawled or named. It can still lend its shape.
    pub fn listing_starters(self, lists_starters: bool) -> Self {
        Self { lists_starters, ..self }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The named repos that are private or that the Hub did not show. A build publishes their names.
    pub fn named_but_not_public(&self) -> Result<Vec<String>> {
        Ok(self.store.as_ref().map(Store::named_but_not_public).transpose()?.unwrap_or_default())
    }

    /// Ignores case and follows renames.
    pub fn entry(&self, name: &str) -> Result<Option<Entry>> {
        if let Some((name, model)) = self.tables.custom.get(&name.to_lowercase()) {
            return Ok(Some(Entry::unlisted(name, Source::Custom, model.clone())));
        }
        if let Some(evidence) = self.evidence(name)? {
            return self.read(evidence).map(Some);
        }
        let starter = starter::find(name, self.tables.families());
        Ok(starter.map(|(name, record)| Entry::unlisted(name, Source::Starter, Model::from_shape(record))))
    }

    /// Every model in order of name, one at a time. Those that are `already_read`, by name, are not read again.
    pub fn entries(&self, already_read: &HashMap<String, Entry>) -> Result<impl Iterator<Item = Result<Entry>>> {
        let custom = self.tables.custom.values().map(|(name, _)| name.clone());
        let uncrawled = custom.chain(self.uncrawled_starters()?).sorted();
        let uncrawled = uncrawled.filter_map(|name| self.entry(&name).transpose());

        let evidence = self.store.as_ref().map(Store::repos).transpose()?.into_iter().flatten();
        let crawled = evidence.filter_ok(|it| !self.is_custom(&it.listing.repo)).map(|evidence| {
            let evidence = evidence?;
            already_read.get(&evidence.listing.repo).cloned().map_or_else(|| self.read(evidence), Ok)
        });
        Ok(crawled.merge_by(uncrawled, |a, b| match (a, b) {
            (Ok(a), Ok(b)) => a.listing.repo <= b.listing.repo,
            _ => a.is_err(),
        }))
    }

    /// The names of the `top` most downloaded models, most first, and then of the user's own and the named ones.
    /// Starter models have no count, so they follow the crawled ones.
    pub fn most_downloaded(&self, top: usize) -> Result<Vec<String>> {
        let crawled = self.store.as_ref().map(|store| store.most_downloaded(top)).transpose()?.unwrap_or_default();
        let crawled = crawled.into_iter().filter(|name| !self.is_custom(name));
        let mut names = crawled.chain(self.uncrawled_starters()?).take(top).collect_vec();
        names.extend(self.tables.custom.values().map(|(name, _)| name.clone()));
        for name in &self.named {
            names.extend(self.entry(name)?.map(|entry| entry.listing.repo));
        }
        let mut seen = HashSet::new();
        names.retain(|name| seen.insert(name.clone()));
        Ok(names)
    }

    /// The repos that a loose name with these words may mean.
    pub fn candidates(&self, words: &[String]) -> Result<Vec<NameCandidate>> {
        let store = self.store.as_ref().filter(|_| (1..=MOST_WORDS).contains(&words.len()));
        let crawled = store.map(|store| store.holding_words(words, MOST_CANDIDATES)).transpose()?.unwrap_or_default();
        let custom = self.tables.custom.values().map(|(name, _)| name.clone());
        let uncrawled = custom.chain(starter::names().map(str::to_owned)).map(|name| (name, None));
        let all = crawled.into_iter().chain(uncrawled).unique_by(|(repo, _)| repo.to_lowercase());
        Ok(all.map(|(repo, downloads)| NameCandidate { repo, downloads }).collect())
    }

    /// The most downloaded repos whose cards call them quantizations of `base`.
    pub fn claimed_quantizations(&self, base: &str, most: usize) -> Result<Vec<String>> {
        Ok(self.store.as_ref().map(|store| store.claimed_quantizations(base, most)).transpose()?.unwrap_or_default())
    }

    /// Each former name with the present one.
    pub fn redirects(&self) -> Result<Vec<(String, String)>> {
        Ok(self.store.as_ref().map(Store::redirects).transpose()?.unwrap_or_default())
    }

    pub fn last_crawl(&self) -> Result<Option<CrawlSummary>> {
        Ok(self.store.as_ref().map(Store::last_crawl).transpose()?.flatten())
    }

    fn is_custom(&self, name: &str) -> bool {
        !self.tables.custom.is_empty() && self.tables.custom.contains_key(&name.to_lowercase())
    }

    fn evidence(&self, name: &str) -> Result<Option<Evidence>> {
        Ok(self.store.as_ref().map(|store| store.repo(name)).transpose()?.flatten())
    }

    fn uncrawled_starters(&self) -> Result<Vec<String>> {
        let mut uncrawled = Vec::new();
        for name in starter::names() {
            let is_wanted = self.lists_starters || self.named.iter().any(|named| named.eq_ignore_ascii_case(name));
            if is_wanted && !self.is_custom(name) && self.evidence(name)?.is_none() {
                uncrawled.push(name.to_owned());
            }
        }
        Ok(uncrawled)
    }

    fn read(&self, mut evidence: Evidence) -> Result<Entry> {
        let model = self.read_unless_damaged(&mut evidence)?;
        let Evidence { listing, status, detail, first_seen, .. } = evidence;
        let mut entry = Entry { listing, source: Source::Hub, status, detail, model, shape_from: None, first_seen };
        match status {
            Status::Gated => entry.shape_from = self.borrow_shape(&entry.listing.repo, &mut entry.model)?,
            Status::Pending | Status::Failed | Status::NotFound => {
                if let Some((_, record)) = starter::find(&entry.listing.repo, self.tables.families()) {
                    (entry.source, entry.model) = (Source::Starter, Model::from_shape(record));
                }
            }
            _ => {}
        }
        if let Some(tag) = &entry.listing.pipeline_tag {
            entry.model.apply_pipeline_tag(tag);
        }
        drop_unrunnable_variants(&mut entry.model);
        Ok(entry)
    }

    /// Damage in the store costs only the repos that it touches, which become failed reads.
    fn read_unless_damaged(&self, evidence: &mut Evidence) -> Result<Model> {
        let model = match self.read_files(evidence) {
            Err(StoreError { problem: Problem::Damaged(_), .. }) => {
                (evidence.status, evidence.detail) = (Status::Failed, Some(DAMAGED_EVIDENCE.into()));
                self.read_files(evidence)?
            }
            result => result?,
        };
        if evidence.detail.as_deref() == Some(DAMAGED_EVIDENCE) {
            let repo = &evidence.listing.repo;
            if self.logged_damage.lock().unwrap_or_else(PoisonError::into_inner).insert(repo.clone()) {
                tracing::warn!("{repo}: {DAMAGED_EVIDENCE}");
            }
        }
        Ok(model)
    }

    fn read_files(&self, evidence: &Evidence) -> Result<Model, StoreError> {
        let unread = match (evidence.status, &self.store) {
            (Status::Ok | Status::Stale | Status::Gated, Some(store)) => {
                let corrections = self.tables.corrections.of(&evidence.listing.repo);
                let mut reader = self.reader.lock().unwrap_or_else(PoisonError::into_inner);
                return reader.read(&evidence.files, store, self.tables.families(), corrections);
            }
            (Status::Disabled, _) => Reason::Disabled,
            (Status::NotFound, _) => Reason::NotFound,
            (Status::Refused, _) => Reason::Unreadable,
            _ => Reason::NotRead,
        };
        Ok(Model::from_shape(ShapeRecord::unknown(unread)))
    }

    /// Says whose shape was taken. The starter list's is the repo's own, so it comes before any derivative's.
    fn borrow_shape(&self, repo: &str, model: &mut Model) -> Result<Option<String>> {
        let Some(store) = self.store.as_ref().filter(|_| model.record.shape.is_none()) else { return Ok(None) };
        if starter::find(repo, self.tables.families()).is_some_and(|(_, record)| model.borrow_shape(&record)) {
            return Ok(Some(Source::Starter.to_string()));
        }
        for name in store.derivatives(repo, MOST_TWINS)? {
            if let Some(mut twin) = store.repo(&name)?
                && model.borrow_shape(&self.read_unless_damaged(&mut twin)?.record)
            {
                return Ok(Some(name));
            }
        }
        Ok(None)
    }
}
