//! The reader of repos that the catalog lacks, on the Hub or on the visitor's disk.
//!
//! The code and the tables that read configs and headers are large, and most visitors never need them. So this is a
//! WebAssembly module of its own, and nothing that the calculator calls may lead here.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::convert::Infallible;
use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::fetch::{Attempt, Inbox, Interruption, Need, Place, all};
use super::reading::{ListedFile, Reading};
use super::records::{Bundle, Packer, Repo, SETUP};
use crate::evidence::{Status, is_repo_name};
use crate::fit::lineage::Descent;
use crate::fit::{LISTED_QUANTIZATIONS, worth_reading};
use crate::formats::files;
use crate::shape::config::Families;

/// What there is to read.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ReadRequest {
    Hub { repo: String, revision: Option<String> },
    Disk(Vec<ListedFile>),
}

/// It is called as the calculator is, and replies with a [`Bundle`] of the repo and its quantizations.
#[derive(Default)]
pub struct RepoReader {
    inbox: Inbox,
    families: Option<Families>,
    /// Each with whether the answer could do without it.
    readings: HashMap<(ReadRequest, bool), Reading>,
    /// By base model.
    quantization_names: HashMap<String, Vec<String>>,
}

/// The part of the site's setup that decides how a config is read.
#[derive(Deserialize)]
struct OwnFamilies {
    families: Option<String>,
}

impl RepoReader {
    pub fn deliver_json(&mut self, need: &[u8], bytes: Vec<u8>) {
        self.inbox.put_json(need, bytes);
    }

    /// Gives `{"Ok": BYTES}` or `{"Err": Interruption}`.
    pub fn call_json(&mut self, request: &[u8]) -> Vec<u8> {
        let outcome = serde_json::from_slice(request).map_err(Interruption::because).and_then(|it| self.read(it));
        serde_json::to_vec(&outcome).expect("a reply is plain data")
    }

    fn read(&mut self, request: ReadRequest) -> Attempt<Vec<u8>> {
        let named = self.repo(&request, false)?;
        let is_quantized = named.facts.listing.claims_to_be_quantized();
        let quantizations = match request {
            ReadRequest::Hub { revision: None, .. } if !is_quantized => self.quantizations(&named)?,
            _ => Vec::new(),
        };
        let mut packer = Packer::default();
        let pack = |Repo { facts, model }| packer.pack(facts, &model, model.problems.clone());
        let repos = std::iter::once(named).chain(quantizations).map(pack).collect();
        packer.close();
        Ok(postcard::to_allocvec(&Bundle { repos, parts: packer.full_parts }).expect("a repo is plain data"))
    }

    fn repo(&mut self, request: &ReadRequest, is_optional: bool) -> Attempt<Repo> {
        let families = match &mut self.families {
            Some(families) => families,
            None => {
                let setup = self.inbox.take(Need::new(Place::Site, SETUP))?;
                let own: OwnFamilies = serde_json::from_slice(&setup).map_err(Interruption::because)?;
                self.families.insert(Families::parse(&own.families.unwrap_or_default()).map_err(Interruption::because)?)
            }
        };
        let reading = match self.readings.entry((request.clone(), is_optional)) {
            Entry::Occupied(begun) => begun.into_mut(),
            Entry::Vacant(place) => place.insert(match request {
                ReadRequest::Hub { repo, revision } => {
                    Reading::of_hub(repo, revision.as_deref(), is_optional, &mut self.inbox)?
                }
                ReadRequest::Disk(files) => Reading::of_disk(files),
            }),
        };
        reading.advance(families, &mut self.inbox)
    }

    /// The repos that `vramdex fit` would read beside this one. One that cannot be read is left out.
    fn quantizations(&mut self, base: &Repo) -> Attempt<Vec<Repo>> {
        let id = &base.facts.listing.repo;
        let names = match self.quantization_names.get(id) {
            Some(names) => names.clone(),
            None => listed_quantizations(id, &mut self.inbox)?,
        };
        let mut readable = Vec::new();
        let attempts = names.into_iter().filter_map(|repo| {
            let attempt = self.repo(&ReadRequest::Hub { repo: repo.clone(), revision: None }, true);
            (!matches!(attempt, Err(Interruption::Failure(_)))).then(|| {
                readable.push(repo);
                attempt
            })
        });
        let outcome = all(attempts);
        self.quantization_names.insert(id.clone(), readable);

        let descent = |repo: &Repo| Arc::new(Descent::new(&repo.facts.listing, &repo.model.record));
        let is_borne_out = |repo: &Repo| {
            let Ok(links) = descent(repo).links(|name| Ok::<_, Infallible>((name == id).then(|| descent(base))));
            repo.facts.status == Status::Ok && links.base.is_some()
        };
        Ok(outcome?.into_iter().filter(is_borne_out).collect())
    }
}

/// One row of the Hub's listing.
#[derive(Deserialize)]
struct HubRow {
    id: String,
    #[serde(default)]
    siblings: Vec<HubPath>,
}

#[derive(Deserialize)]
struct HubPath {
    rfilename: String,
}

fn listed_quantizations(base: &str, inbox: &mut Inbox) -> Attempt<Vec<String>> {
    let search =
        format!("filter=base_model:quantized:{base}&sort=downloads&limit={LISTED_QUANTIZATIONS}&expand[]=siblings");
    let rows: Vec<HubRow> =
        match inbox.take(Need { search: Some(search), is_optional: true, ..Need::new(Place::Hub, "api/models") }) {
            Ok(reply) => serde_json::from_slice(&reply).unwrap_or_default(),
            Err(Interruption::Failure(_)) => Vec::new(),
            Err(needs) => return Err(needs),
        };
    let has_gguf =
        |row: &HubRow| !files::gguf_sets(&row.siblings.iter().map(|it| &*it.rfilename).collect_vec()).is_empty();
    Ok(worth_reading(rows, has_gguf).into_iter().map(|row| row.id).filter(|id| is_repo_name(id)).collect())
}
