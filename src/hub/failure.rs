//! "Not there", "not allowed" and "ask later" are three results. This is the one place that tells them apart.

use std::error::Error;

use reqwest::StatusCode;
use reqwest::header::HeaderMap;

use crate::catalog::store::{Problem, Stop};

pub const TIMED_OUT: &str = "no reply in time";

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// Worth another try now.
    #[error("{0}")]
    Transient(String),
    /// Worth another try on another day.
    #[error("{0}")]
    Rejected(String),
    #[error("the Hub has no such repo, or it is private")]
    Gone,
    #[error("the repo is gated; its files need a token whose owner has been granted access")]
    Gated,
    #[error("the Hub has disabled the repo")]
    Disabled,
    #[error("the repo is past the limit of {0} {1}")]
    PastLimit(usize, &'static str),
    #[error(transparent)]
    Fatal(Fatal),
}

/// What ends the whole crawl.
#[derive(Debug, thiserror::Error)]
pub enum Fatal {
    #[error(transparent)]
    Stop(#[from] Stop),
    #[error(transparent)]
    Store(#[from] Problem),
}

impl<T: Into<Fatal>> From<T> for Failure {
    fn from(fatal: T) -> Self {
        Self::Fatal(fatal.into())
    }
}

/// Who gave a reply.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sender {
    Hub { saw_token: bool },
    Cdn,
}

impl Failure {
    /// Names the root cause only: the layers above it repeat the address, which may be signed.
    pub fn of_network(error: reqwest::Error) -> Self {
        if error.is_timeout() {
            return Self::Transient(TIMED_OUT.into());
        }
        let error = error.without_url();
        let root = std::iter::successors(Some(&error as &dyn Error), |&error| error.source()).last();
        Self::Transient(root.unwrap_or(&error).to_string())
    }

    /// A repo is gone only on the Hub's own word: a bare 401 or 404 may be a proxy's.
    pub fn of_status(status: StatusCode, headers: &HeaderMap, sender: Sender) -> Self {
        let code = text(headers, "x-error-code").unwrap_or_default();
        let message = text(headers, "x-error-message").unwrap_or_default();
        match (status.as_u16(), sender) {
            (402, _) => Stop::AllowanceSpent.into(),
            (_, Sender::Cdn) => Self::Transient(format!("the CDN answered {status}")),
            (408 | 429 | 500.., _) => Self::Transient(format!("the Hub answered {status}")),
            (401 | 403, _) if code == "GatedRepo" => Self::Gated,
            (401, Sender::Hub { saw_token: true }) => Stop::BadToken.into(),
            (401 | 404, _) if code == "RepoNotFound" || message.starts_with("Invalid username or password") => {
                Self::Gone
            }
            (403, _) if message.starts_with("Access to this resource is disabled") => Self::Disabled,
            _ => Self::Rejected(format!("the Hub answered {status} {code:.40}").trim_end().to_owned()),
        }
    }
}

/// A header's value, if it is printable ASCII.
pub fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replies_are_told_apart() {
        const ANONYMOUS: Sender = Sender::Hub { saw_token: false };
        const SIGNED_IN: Sender = Sender::Hub { saw_token: true };
        let cases = [
            (401, "", "Invalid username or password.", ANONYMOUS, "Gone"),
            (404, "RepoNotFound", "", SIGNED_IN, "Gone"),
            (404, "", "", SIGNED_IN, "Rejected"),
            (401, "", "", ANONYMOUS, "Rejected"),
            (404, "RevisionNotFound", "", ANONYMOUS, "Rejected"),
            (404, "RepoNotFound", "", Sender::Cdn, "Transient"),
            (401, "GatedRepo", "", ANONYMOUS, "Gated"),
            (403, "GatedRepo", "", SIGNED_IN, "Gated"),
            (403, "", "Access to this resource is disabled.", ANONYMOUS, "Disabled"),
            (401, "", "Invalid credentials in Authorization header", SIGNED_IN, "Fatal(Stop(BadToken"),
            (402, "EgressLimitReached", "", Sender::Cdn, "Fatal(Stop(AllowanceSpent"),
            (429, "", "", ANONYMOUS, "Transient"),
            (504, "", "", ANONYMOUS, "Transient"),
        ];
        for (status, code, message, sender, expected) in cases {
            let headers = [("x-error-code", code), ("x-error-message", message)];
            let headers = headers.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
            let failure = Failure::of_status(status.try_into().unwrap(), &headers.into_iter().collect(), sender);
            assert!(format!("{failure:?}").starts_with(expected), "{status} {code} {message}: {failure:?}");
        }
    }
}
