//! The arguments that all commands share.

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use clap::{ArgAction, Args};
use vramdex::catalog::Tables;
use vramdex::job::Job;

const DEFAULT_CATALOG: &str = "catalog";

#[derive(Args)]
#[command(next_help_heading = "Common options")]
pub struct Common {
    /// The folder that holds the crawled data and your own tables
    #[arg(long, global = true, value_name = "DIR", default_value = DEFAULT_CATALOG)]
    pub catalog: PathBuf,
    /// A TOML file that says what to crawl, estimate and publish [default: the built-in jobs/default.toml]
    #[arg(long, global = true, value_name = "FILE")]
    pub job: Option<PathBuf>,
    /// Hide progress, notes and warnings
    #[arg(long, short, global = true)]
    pub quiet: bool,
    /// Log each repo, retry and pause, with the time. Give it twice to log each request
    #[arg(long, short, global = true, action = ArgAction::Count)]
    pub verbose: u8,
}

impl Common {
    pub fn has_default_catalog(&self) -> bool {
        self.catalog.as_os_str() == DEFAULT_CATALOG
    }

    pub fn job(&self) -> Result<Job> {
        self.job.as_deref().map_or_else(|| Ok(Job::builtin()), Job::load)
    }

    /// The built-in tables with the user's own, whose warnings it prints.
    pub fn tables(&self) -> Result<Arc<Tables>> {
        let tables = Tables::load(&self.catalog)?;
        tables.warnings.iter().for_each(|warning| self.note(warning));
        Ok(Arc::new(tables))
    }

    pub fn note(&self, message: impl Display) {
        if !self.quiet {
            tracing::info!("{message}");
        }
    }
}
