//! How a crawl went.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// Why a crawl ended with work left. What it had read is kept, and the next one goes on from there.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    #[error("its time ran out")]
    OutOfTime,
    #[error("it reached its cap on downloaded bytes")]
    ByteCap,
    #[error("it was interrupted")]
    Interrupted,
    /// The crawl is still running, was killed, or could not write to the store.
    #[error("it did not finish")]
    Unfinished,
    #[error("the Hub cannot be reached: {0}")]
    Unreachable(String),
    #[error("the Hub refused the token; renew HF_TOKEN, or unset it to crawl without one")]
    BadToken,
    #[error("the account's download allowance on the Hub is spent")]
    AllowanceSpent,
}

/// Counts are of repos.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CrawlSummary {
    pub started_at: Timestamp,
    pub seconds: u64,
    /// Came to an answer, be it only "gated" or "disabled".
    pub read: u64,
    pub unchanged: u64,
    /// Came to no answer, and kept what evidence they had.
    pub failed: u64,
    /// Were not reached before the crawl stopped.
    pub pending: u64,
    /// Were confirmed deleted or private, or were named and do not exist.
    pub gone: u64,
    pub renamed: u64,
    pub downloaded_bytes: u64,
    /// Why the listing was refused or broke off.
    pub listing_error: Option<String>,
    pub stop: Option<Stop>,
}
