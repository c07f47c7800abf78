//! One crawl: list, then read what changed and ask after what went missing, the most useful first.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use jiff::Timestamp;

use super::CrawlOptions;
use super::client::Client;
use super::failure::{Failure, Fatal};
use super::header::HeaderReader;
use super::listing::{Sighting, Walk, look_up};
use super::progress::Progress;
use super::repo::{RepoReader, Task};
use crate::catalog::store::{CrawlSummary, Held, Problem, Reading, Stop, Writer};
use crate::evidence::{Listing, Status};

const REPOS_AT_ONCE: usize = 48;
/// After so many repos in a row have run out of retries, the Hub is taken to be down.
const FAILURES_IN_A_ROW: u32 = 200;
const WATCH_EVERY: Duration = Duration::from_millis(100);
/// Access to a gated repo can be granted with no new commit.
const ASK_FOR_ACCESS_EVERY_S: i64 = 7 * 24 * 3600;

enum Job {
    Read(i64),
    /// The store has this repo, but the listing did not show it.
    Confirm(String),
}

/// A repo that has been taken in.
struct Taken {
    id: i64,
    /// This crawl had not seen it before.
    is_news: bool,
}

pub struct Crawl<'a> {
    client: Client,
    store: Writer,
    options: &'a CrawlOptions,
    /// In lower case.
    named: HashSet<String>,
    headers: HeaderReader,
    progress: Progress,
    started: Instant,
    summary: RefCell<CrawlSummary>,
    failures_in_a_row: Cell<u32>,
    /// Why the last repo that ran out of retries did.
    last_fault: Cell<Option<String>>,
}

impl<'a> Crawl<'a> {
    pub fn new(client: Client, store: Writer, options: &'a CrawlOptions) -> Self {
        let summary = CrawlSummary { started_at: Timestamp::now(), stop: Some(Stop::Unfinished), ..Default::default() };
        Self {
            client,
            store,
            options,
            named: options.repos.iter().map(|name| name.to_lowercase()).collect(),
            headers: HeaderReader::default(),
            progress: Progress::new(options.quiet),
            started: Instant::now(),
            summary: RefCell::new(summary),
            failures_in_a_row: Cell::new(0),
            last_fault: Cell::new(None),
        }
    }

    pub async fn run(self) -> Result<CrawlSummary, Problem> {
        self.store.record(&self.summary.borrow())?;
        self.store.forget_bare_names()?;
        // Work is dropped between transactions, never inside one.
        let stop = tokio::select! {
            biased;
            stop = self.watch() => Some(stop),
            result = self.work() => match result {
                Ok(()) => None,
                Err(Fatal::Stop(stop)) => Some(stop),
                Err(Fatal::Store(problem)) => return Err(problem),
            },
        };
        let mut summary = self.summary.take();
        let nothing_answered = summary.read + summary.unchanged + summary.gone == 0;
        summary.stop = stop.or(self.last_fault.take().filter(|_| nothing_answered).map(Stop::Unreachable));
        if summary.read + summary.gone > 0 {
            self.store.collect_garbage()?;
        }
        summary.seconds = self.started.elapsed().as_secs();
        summary.downloaded_bytes = self.client.downloaded.get();
        self.store.record(&summary)?;
        Ok(summary)
    }

    /// Shows progress until there is a reason to stop.
    async fn watch(&self) -> Stop {
        loop {
            if self.options.interrupt.load(Ordering::Relaxed) {
                return Stop::Interrupted;
            }
            if self.has_used(1.0) {
                return Stop::OutOfTime;
            }
            self.progress.show(&self.client);
            tokio::time::sleep(WATCH_EVERY).await;
        }
    }

    fn has_used(&self, share_of_the_time: f64) -> bool {
        self.options.time_limit.is_some_and(|limit| self.started.elapsed().div_duration_f64(limit) >= share_of_the_time)
    }

    async fn work(&self) -> Result<(), Fatal> {
        if self.options.top > 0 || !self.named.is_empty() {
            self.client.greet().await?;
        }
        let names = self.options.repos.iter().unique_by(|name| name.to_lowercase());
        let named =
            stream::iter(names).map(|name| self.ask_after(name)).buffered(REPOS_AT_ONCE).try_collect::<Vec<_>>();
        let (named, missing) = tokio::try_join!(named, self.list())?;
        let due = named.into_iter().flatten().map(|taken| taken.id).chain(self.store.due()?).unique();
        let jobs: Vec<_> = due.map(Job::Read).interleave(missing.into_iter().map(Job::Confirm)).collect();
        self.progress.start_reading(jobs.len());
        let work = async |job| {
            let id = match job {
                Job::Read(id) => Some(id),
                Job::Confirm(name) => self.ask_after(&name).await?.filter(|taken| taken.is_news).map(|taken| taken.id),
            };
            if let Some(id) = id {
                self.read(id).await?;
            }
            self.progress.advance();
            Ok(())
        };
        stream::iter(jobs).map(Ok).try_for_each_concurrent(REPOS_AT_ONCE, work).await
    }

    /// Takes in the `top` repos, in half the time at most. Returns those of the store that it did not come across.
    async fn list(&self) -> Result<Vec<String>, Fatal> {
        let top = self.options.top;
        if top == 0 {
            return Ok(Vec::new());
        }
        let (mut walk, mut listed) = (Walk::new(&self.client, top), HashSet::new());
        while listed.len() < top && (listed.is_empty() || !self.has_used(0.5)) && walk.refill().await? {
            self.store.atomically(|| {
                while listed.len() < top
                    && let Some(sighting) = walk.pop()
                {
                    let is_named = self.is_named(&sighting.listing.repo);
                    if self.take_in(sighting, is_named)?.is_some_and(|taken| listed.insert(taken.id)) {
                        self.progress.advance();
                    }
                }
                Ok(())
            })?;
        }
        let error = walk.error();
        let missing = self.store.unseen(walk.floor(), if error.is_some() { 0 } else { top })?;
        if let Some(error) = &error {
            self.progress.warn(&format!("cannot list the Hub's repos: {error}"));
        }
        self.summary.borrow_mut().listing_error = error;
        Ok(missing.into_iter().filter(|name| !self.is_named(name)).collect())
    }

    async fn ask_after(&self, name: &str) -> Result<Option<Taken>, Fatal> {
        let sighting = match look_up(&self.client, name).await {
            Ok(sighting) => sighting,
            Err(failure) => return self.conclude(name, None, Err(failure)).map(|()| None),
        };
        self.failures_in_a_row.set(0);
        Ok(self.store.atomically(|| {
            if !sighting.listing.repo.eq_ignore_ascii_case(name) && self.store.rename(name, &sighting.listing.repo)? {
                self.summary.borrow_mut().renamed += 1;
            }
            self.take_in(sighting, self.is_named(name))
        })?)
    }

    /// Notes a repo, and queues it if it is due. A private one that was not asked for is left out.
    fn take_in(&self, sighting: Sighting, is_named: bool) -> Result<Option<Taken>, Problem> {
        let mut summary = self.summary.borrow_mut();
        if sighting.listing.private && !is_named {
            summary.gone += u64::from(self.store.make_private(&sighting.listing.repo)?);
            return Ok(None);
        }
        let held = self.store.note(&sighting.listing)?;
        let task = self.is_due(&sighting, &held, is_named).then(|| Task {
            repo: sighting.listing.repo,
            sha: sighting.listing.sha,
            gated: sighting.listing.gated,
            disabled: sighting.disabled,
            paths: sighting.paths,
            has_evidence: held.status == Some(Status::Ok),
        });
        let is_news = self.store.see(held.id, sighting.trending, task.as_ref())?;
        *(if task.is_some() { &mut summary.pending } else { &mut summary.unchanged }) += u64::from(is_news);
        Ok(Some(Taken { id: held.id, is_news }))
    }

    fn is_due(&self, sighting: &Sighting, held: &Held, is_named: bool) -> bool {
        let asked_lately =
            held.read_with_token_at.is_some_and(|at| Timestamp::now().as_second() - at < ASK_FOR_ACCESS_EVERY_S);
        match held.status {
            Some(Status::Disabled) => !sighting.disabled,
            _ if sighting.disabled || held.read_sha != sighting.listing.sha => true,
            Some(Status::Gated) => {
                !sighting.listing.gated || self.client.access.has_token() && (is_named || !asked_lately)
            }
            Some(Status::Ok | Status::Refused) => false,
            _ => true,
        }
    }

    async fn read(&self, id: i64) -> Result<(), Fatal> {
        let Some(task) = self.store.task::<Task>(id)? else { return Ok(()) };
        let reader = RepoReader { client: &self.client, store: &self.store, headers: &self.headers };
        let result = reader.read(&task).await;
        self.conclude(&task.repo, task.sha.as_deref(), result)?;
        self.summary.borrow_mut().pending -= 1;
        Ok(())
    }

    /// Records how a read ended. Only an answer replaces evidence.
    fn conclude(&self, name: &str, sha: Option<&str>, result: Result<Reading, Failure>) -> Result<(), Fatal> {
        let settle = |reading: &Reading| self.store.settle(name, sha, reading, self.client.access.has_token());
        let mut summary = self.summary.borrow_mut();
        let faults = self.failures_in_a_row.take();
        let failure = match result {
            Ok(reading) => return Ok(settle(&reading).map(|()| summary.read += 1)?),
            Err(Failure::Fatal(fatal)) => return Err(fatal),
            Err(failure) => failure,
        };
        let cause = failure.to_string();
        let without_files = |status| settle(&Reading { status, detail: Some(cause.clone()), files: Vec::new() });
        if self.is_named(name) {
            self.progress.warn(&format!("{}: {cause}", name.escape_debug()));
        }
        match failure {
            Failure::Disabled => without_files(Status::Disabled).map(|()| summary.read += 1)?,
            Failure::PastLimit(..) => without_files(Status::Refused).map(|()| summary.read += 1)?,
            Failure::Gone => self.store.atomically(|| {
                summary.gone += 1;
                self.store.remove(name)?;
                if self.is_named(name) {
                    self.store.note(&Listing { repo: name.to_owned(), ..Listing::default() })?;
                    without_files(Status::NotFound)?;
                }
                Ok(())
            })?,
            _ => self.store.fail(name, &cause).map(|()| summary.failed += 1)?,
        }
        if let Failure::Transient(cause) = failure {
            if faults + 1 >= FAILURES_IN_A_ROW {
                return Err(Stop::Unreachable(cause).into());
            }
            self.failures_in_a_row.set(faults + 1);
            self.last_fault.set(Some(cause));
        }
        Ok(())
    }

    fn is_named(&self, name: &str) -> bool {
        self.named.contains(&name.to_lowercase())
    }
}
