//! `vramdex crawl`.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;
use indicatif::DecimalBytes;
use vramdex::catalog::store::{CrawlSummary, Stop};
use vramdex::evidence::{is_repo_name, wildcard_owner};
use vramdex::hub::{self, Access, AccessError, CrawlOptions};
use vramdex::job::{CrawlJob, Job};
use vramdex::text::units::parse_bytes;

use super::args::Common;

#[derive(Args)]
pub struct CrawlArgs {
    /// The repos to read, as OWNER/NAME or 'OWNER/*'. Without --job, these and --top replace the default job
    #[arg(value_name = "REPO")]
    repos: Vec<String>,
    /// Read this many of the most downloaded repos
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// Stop after this many minutes. The next crawl resumes from there
    #[arg(long, value_name = "M")]
    minutes: Option<f64>,
    /// Stop after downloading this much, such as 5GB
    #[arg(long, value_name = "SIZE")]
    max_download: Option<String>,
    /// Remove repos that the Hub reports as gone, even if they are over a tenth of the catalog
    #[arg(long)]
    accept_gone: bool,
}

/// The crawl got less than was asked of it. What it did get is in the catalog, so a build can still go ahead.
#[derive(Debug, thiserror::Error)]
pub enum Shortfall {
    #[error("{0} is set, so the Hub is not asked")]
    Offline(&'static str),
    #[error("the crawl stopped, as {0}")]
    Unreachable(Stop),
    #[error("{0}. No repo was removed")]
    Implausible(Stop),
    #[error("the Hub gave no listing: {0}")]
    NoListing(String),
    #[error("the Hub does not have {}; check the spelling, or set HF_TOKEN for a private repo", .0.join(", "))]
    NotFound(Vec<String>),
}

impl CrawlArgs {
    /// The job, with these arguments laid over it.
    pub fn job(&self, common: &Common) -> Result<Job> {
        let mut job = common.job()?;
        if common.job.is_none() && !self.is_builtin_job(common) {
            job.crawl = CrawlJob { top: 0, ..CrawlJob::default() };
        }
        job.crawl.repos.extend(self.repos.iter().cloned());
        job.crawl.top = self.top.unwrap_or(job.crawl.top);
        job.crawl.minutes = self.minutes.or(job.crawl.minutes);
        job.crawl.max_download = self.max_download.clone().or(job.crawl.max_download);
        Ok(job)
    }

    /// Whether the user chose nothing about what is crawled.
    pub fn is_builtin_job(&self, common: &Common) -> bool {
        common.job.is_none() && self.top.is_none() && self.repos.is_empty()
    }
}

/// Fails where going on would be wrong: a bad token, a spent allowance, an interrupt.
pub fn run(job: &Job, args: &CrawlArgs, common: &Common, interrupt: &Arc<AtomicBool>) -> Result<Option<Shortfall>> {
    let job = &job.crawl;
    job.repos.iter().try_for_each(|name| check_repo_name(name))?;
    let time_limit = job.minutes.map(|minutes| Duration::try_from_secs_f64(minutes * 60.0));
    let time_limit = time_limit.transpose().context("`minutes` must be zero or more")?;
    let max_bytes = job.max_download.as_deref().map(parse_bytes).transpose().context("the download cap")?;
    let access = match Access::from_env() {
        Err(AccessError::Offline(variable)) => return Ok(Some(Shortfall::Offline(variable))),
        access => access?,
    };
    let options = CrawlOptions {
        top: job.top,
        repos: job.repos.clone(),
        time_limit,
        max_bytes,
        accept_gone: args.accept_gone,
        interrupt: interrupt.clone(),
        ..CrawlOptions::new(access)
    };

    let summary = hub::crawl(&common.catalog, &options)?;
    let CrawlSummary { seconds, read, unchanged, failed, still_failing, pending, gone, .. } = summary;
    tracing::info!(
        "Crawled for {seconds} s and downloaded {}: {read} read, {unchanged} unchanged, {failed} failed, \
         {still_failing} still failing, {gone} gone, {pending} left for the next crawl.",
        DecimalBytes(summary.downloaded_bytes)
    );
    shortfall(summary, &options.access)
}

fn check_repo_name(name: &str) -> Result<()> {
    let is_job_file = name.ends_with(".toml") && Path::new(name).is_file();
    ensure!(!is_job_file, "`{name}` is a file and not a repo. To run it as a job, pass `--job {name}`");
    let is_repo = is_repo_name(name) || wildcard_owner(name).is_some();
    ensure!(is_repo, "`{name}` is not a repo id; expected OWNER/NAME or OWNER/*");
    Ok(())
}

/// Sorts the way a crawl ended into success, a shortfall, or an error that should stop the program.
fn shortfall(summary: CrawlSummary, access: &Access) -> Result<Option<Shortfall>> {
    match summary.stop.clone() {
        None | Some(Stop::OutOfTime | Stop::ByteCap) => {}
        Some(stop @ Stop::Unreachable(_)) => return Ok(Some(Shortfall::Unreachable(stop))),
        Some(stop @ (Stop::EmptyListing | Stop::TooManyGone { .. })) => return Ok(Some(Shortfall::Implausible(stop))),
        Some(stop @ Stop::BadToken) => {
            let source = access.token_source().map(ToString::to_string).unwrap_or_default();
            return Err(stop).context(format!("renew {source}, or unset it to read without a token"));
        }
        Some(stop) => return Err(stop).context("the crawl stopped"),
    }
    if let Some(cause) = summary.missing_listing() {
        return Ok(Some(Shortfall::NoListing(cause.to_owned())));
    }
    Ok((!summary.not_found.is_empty()).then_some(Shortfall::NotFound(summary.not_found)))
}

/// Reads repos into the store in `catalog`. Someone is waiting for the answer, so an outage is not waited out.
pub fn read_for_question(repos: &[String], revision: Option<&str>, catalog: &Path) -> Result<()> {
    let options = CrawlOptions {
        repos: repos.to_vec(),
        revision: revision.map(str::to_owned),
        outage_patience: Duration::ZERO,
        ..CrawlOptions::new(Access::from_env()?)
    };
    match shortfall(hub::crawl(catalog, &options)?, &options.access)? {
        // The store has the repo as `not_found`, and the caller knows best how to say that.
        None | Some(Shortfall::NotFound(_)) => Ok(()),
        Some(shortfall) => Err(shortfall.into()),
    }
}
