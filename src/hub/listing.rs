//! What the Hub's API says of repos: one by name, or the most downloaded of four listings together.

use std::cmp::Reverse;
use std::collections::VecDeque;

use futures::future::try_join_all;
use reqwest::Url;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::client::Client;
use super::failure::{Failure, Fatal};
use crate::evidence::Listing;
use crate::formats::files::{self, Want};

/// Multimodal models have tasks of their own, and many GGUF repos have none.
const LISTINGS: [(&str, &str); 4] = [
    ("pipeline_tag", "text-generation"),
    ("pipeline_tag", "image-text-to-text"),
    ("pipeline_tag", "any-to-any"),
    ("filter", "gguf"),
];
/// The tags hold the licence and the base model.
const FIELDS: [&str; 12] = [
    "sha",
    "downloads",
    "likes",
    "trendingScore",
    "pipeline_tag",
    "tags",
    "gated",
    "private",
    "disabled",
    "createdAt",
    "lastModified",
    "siblings",
];
const PAGE_ROWS: usize = 1_000;
const RELATIONS: [&str; 4] = ["quantized", "finetune", "merge", "adapter"];

/// A repo as the API shows it.
pub struct Sighting {
    pub listing: Listing,
    pub disabled: bool,
    pub trending: f64,
    /// `None` where the API left the files out.
    pub paths: Option<Paths>,
}

#[derive(Serialize, Deserialize)]
pub struct Paths {
    pub total: usize,
    pub wanted: Vec<(String, Want)>,
}

impl Paths {
    pub fn of(paths: &[&str]) -> Self {
        let wanted = files::wanted(paths).into_iter().map(|(path, want)| (path.to_owned(), want)).collect();
        Self { total: paths.len(), wanted }
    }
}

/// Whether the Hub could have a repo of this name: `owner/name`, or a bare name from its early days.
pub fn is_repo_name(name: &str) -> bool {
    let is_part = |part: &str| {
        !matches!(part, "" | "." | "..")
            && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
    };
    name.len() <= 200 && name.splitn(2, '/').all(is_part)
}

/// Follows a rename, so the answer may bear another name.
pub async fn look_up(client: &Client, name: &str) -> Result<Sighting, Failure> {
    if !is_repo_name(name) {
        return Err(Failure::Gone);
    }
    let (row, _): (Row, _) = client.page(&expanded(client.access.url(&["api/models", name]))).await?;
    row.into_sighting().ok_or_else(|| Failure::Rejected("the Hub gave the repo an impossible name".into()))
}

/// The four listings, merged by downloads. A repo that is in several comes several times.
pub struct Walk<'a> {
    client: &'a Client,
    listings: Vec<Pages>,
}

struct Pages {
    next: Option<Url>,
    rows: VecDeque<Sighting>,
    /// Ends a listing whose links go round in a circle.
    rows_allowed: usize,
    least_downloads: u64,
    error: Option<String>,
}

impl<'a> Walk<'a> {
    pub fn new(client: &'a Client, top: usize) -> Self {
        let pages = |filter: (&str, &str)| {
            let mut url = expanded(client.access.url(&["api/models"]));
            url.query_pairs_mut().extend_pairs([
                filter,
                ("sort", "downloads"),
                ("limit", &top.min(PAGE_ROWS).to_string()),
            ]);
            Pages {
                next: Some(url),
                rows: VecDeque::new(),
                rows_allowed: top.saturating_mul(2).saturating_add(PAGE_ROWS),
                least_downloads: i64::MAX as u64,
                error: None,
            }
        };
        Self { client, listings: LISTINGS.map(pages).into() }
    }

    /// Fetches more pages, side by side. False once there is nothing more. A listing that fails ends there.
    pub async fn refill(&mut self) -> Result<bool, Fatal> {
        let short = self.listings.iter_mut().filter(|pages| pages.rows.len() < PAGE_ROWS / 2);
        try_join_all(short.map(|pages| pages.fetch(self.client))).await?;
        Ok(self.listings.iter().any(|pages| !pages.rows.is_empty() || pages.next.is_some()))
    }

    /// The next most downloaded repo, unless it takes another page to know which that is.
    pub fn pop(&mut self) -> Option<Sighting> {
        if self.listings.iter().any(|pages| pages.rows.is_empty() && pages.next.is_some()) {
            return None;
        }
        let head = |pages: &&mut Pages| Reverse(pages.rows.front().map(Sighting::downloads));
        let pages = self.listings.iter_mut().min_by_key(head)?;
        let sighting = pages.rows.pop_front()?;
        pages.least_downloads = sighting.downloads();
        Some(sighting)
    }

    /// Every listed repo with more downloads than this has been popped.
    pub fn floor(&self) -> u64 {
        let floor = |pages: &Pages| match pages.rows.front() {
            Some(next) => next.downloads(),
            None if pages.next.is_some() || pages.error.is_some() => pages.least_downloads,
            None => 0,
        };
        self.listings.iter().map(floor).max().unwrap_or(0)
    }

    pub fn error(&self) -> Option<String> {
        self.listings.iter().find_map(|pages| pages.error.clone())
    }
}

impl Pages {
    async fn fetch(&mut self, client: &Client) -> Result<(), Fatal> {
        let Some(url) = &self.next else { return Ok(()) };
        match client.page::<Vec<MaybeRow>>(url).await {
            Ok((rows, next)) => {
                self.rows_allowed = self.rows_allowed.saturating_sub(rows.len());
                self.next = next.filter(|_| !rows.is_empty() && self.rows_allowed > 0);
                self.rows.extend(rows.into_iter().filter_map(|row| match row {
                    MaybeRow::Row(row) => row.into_sighting(),
                    MaybeRow::Odd(_) => None,
                }));
            }
            Err(Failure::Fatal(fatal)) => return Err(fatal),
            Err(Failure::Gone) => (self.next, self.error) = (None, Some("the Hub wants a token for it".into())),
            Err(failure) => (self.next, self.error) = (None, Some(failure.to_string())),
        }
        Ok(())
    }
}

impl Sighting {
    fn downloads(&self) -> u64 {
        self.listing.downloads.unwrap_or(0)
    }
}

fn expanded(mut url: Url) -> Url {
    url.query_pairs_mut().extend_pairs(FIELDS.map(|field| ("expand[]", field)));
    url
}

/// One odd row does not cost its page.
#[derive(Deserialize)]
#[serde(untagged)]
enum MaybeRow {
    Row(Box<Row>),
    Odd(IgnoredAny),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    id: String,
    sha: Option<String>,
    downloads: Option<u64>,
    likes: Option<u64>,
    trending_score: Option<f64>,
    #[serde(rename = "pipeline_tag")]
    pipeline_tag: Option<String>,
    tags: Option<Vec<String>>,
    /// `false`, or how access is granted.
    gated: Option<Value>,
    private: Option<bool>,
    disabled: Option<bool>,
    created_at: Option<String>,
    last_modified: Option<String>,
    siblings: Option<Vec<Sibling>>,
}

#[derive(Deserialize)]
struct Sibling {
    rfilename: String,
}

impl Row {
    fn into_sighting(self) -> Option<Sighting> {
        let tagged = |prefix| self.tags.iter().flatten().filter_map(move |tag| tag.strip_prefix(prefix));
        let base = tagged("base_model:").find_map(|tag| tag.split_once(':').filter(|(how, _)| RELATIONS.contains(how)));
        let paths = self.siblings.map(|files| Paths::of(&Vec::from_iter(files.iter().map(|file| &*file.rfilename))));
        let listing = Listing {
            license: tagged("license:").next().map(str::to_owned),
            base_model: base.map(|(_, model)| model.to_owned()),
            base_relation: base.map(|(relation, _)| relation.to_owned()),
            repo: Some(self.id).filter(|name| is_repo_name(name))?,
            sha: self.sha,
            downloads: self.downloads,
            likes: self.likes,
            pipeline_tag: self.pipeline_tag,
            gated: self.gated.is_some_and(|gated| gated != false),
            private: self.private == Some(true),
            created_at: self.created_at,
            modified_at: self.last_modified,
        };
        let trending = self.trending_score.unwrap_or(0.0);
        Some(Sighting { listing, disabled: self.disabled == Some(true), trending, paths })
    }
}
