//! What a crawl learned about a repo. Evidence holds no conclusions, so a better formula needs no new crawl.
//!
//! An [`Evidence`] is one repo: its [`Listing`] from the Hub's API, the [`Status`] of the last read, and its files.
//! A [`RepoFile`] points to a [`Content`], which equal files share.

mod names;

use serde::{Deserialize, Serialize};

pub use names::{is_repo_name, wildcard_owner};

use crate::formats::gguf::GgufHeader;
use crate::text::{MAX_NAME_CHARS, clean};

/// What the Hub says about a repo, apart from its files.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listing {
    pub repo: String,
    /// The commit that the files were read at.
    pub sha: Option<String>,
    pub downloads: Option<u64>,
    pub likes: Option<u64>,
    pub pipeline_tag: Option<String>,
    pub license: Option<String>,
    /// The uploader's claim, with how the repo relates to it: quantized, finetune, merge or adapter.
    pub base_model: Option<String>,
    pub base_relation: Option<String>,
    /// Whether the Hub tags it as having a chat template. Absent for a repo that was last listed in store format 1.
    pub is_conversational: Option<bool>,
    pub gated: bool,
    pub private: bool,
    /// ISO 8601, as the Hub gives them.
    pub created_at: Option<String>,
    pub modified_at: Option<String>,
}

impl Listing {
    /// Whether the uploader calls it a quantization of its base model.
    pub fn claims_to_be_quantized(&self) -> bool {
        self.base_relation.as_deref() == Some("quantized")
    }

    /// Bounds the text that an uploader or a mirror chose, and strips its control and direction characters.
    pub fn cleaned(mut self) -> Self {
        self.base_model = self.base_model.filter(|name| is_repo_name(name));
        if self.base_model.is_none() {
            self.base_relation = None;
        }
        let texts =
            [&mut self.sha, &mut self.pipeline_tag, &mut self.license, &mut self.created_at, &mut self.modified_at];
        for text in texts.into_iter().flatten() {
            *text = clean(text, MAX_NAME_CHARS);
        }
        self
    }
}

/// How the last read of a repo went.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    /// Read at the listed commit.
    Ok,
    /// Read at an earlier commit; the newer one has not been read yet.
    Stale,
    /// Listed, but not read yet.
    Pending,
    /// The Hub failed to serve it, or its evidence was damaged in the store.
    Failed,
    /// File sizes are known, but the files may not be read. One that a public repo also holds has its content.
    Gated,
    Disabled,
    /// Named by the job, but the Hub does not have it.
    NotFound,
    /// Past a stated limit.
    Refused,
}

/// Names a [`Content`] in its store. Equal contents share it. It depends on the order of a crawl, so it is never published.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ContentId(pub i64);

/// What is kept of one file.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Content {
    /// A small JSON file, as published.
    Document(Vec<u8>),
    Gguf(GgufHeader),
    /// The file arrived whole but is not what its name says, or is past a limit. Holds the cause.
    Damaged(String),
    /// The header of another repo's file, which this one is taken to have until it is read. It is never exact.
    InferredGguf(GgufHeader),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RepoFile {
    pub path: String,
    pub size: u64,
    /// Absent where only the size was wanted, or the file may not be read.
    pub content: Option<ContentId>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Evidence {
    pub listing: Listing,
    /// The UTC day on which a crawl first listed it, as YYYY-MM-DD. Absent for a repo listed in store format 1.
    pub first_seen: Option<String>,
    pub status: Status,
    /// The cause, where the status is not `Ok`.
    pub detail: Option<String>,
    /// The files that [`crate::formats::files::wanted`] names, by path.
    pub files: Vec<RepoFile>,
}
