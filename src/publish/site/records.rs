//! Writes the `data` folder, which holds the calculator's inputs. [`crate::calculator::records`] has its format.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::io::{Read, Write};

use anyhow::{Context, Result, bail};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use itertools::Itertools;
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::Folder;
use super::directory::{Directory, Listed};
use crate::calculator::records::{
    Bundle, NAMES_PER_PART, Name, Origin, POPULAR, PackedRepo, Packer, REPOS_PER_PART, RepoFacts, SEARCH, SETUP,
    Series, Setup,
};
use crate::calculator::{Calculator, Call, Interruption, Method, Query, Reply};
use crate::catalog::{Catalog, Entry, Source};
use crate::fit::MOST_QUANTIZATIONS;
use crate::model::Model;
use crate::publish::manifest::hex;
use crate::publish::tables::{ModelRow, RedirectRow};

/// Where the files are until their hash is known.
const UNNAMED_FOLDER: &str = "unnamed";
/// How many of the most downloaded repos a loose name is looked for in. Any repo is found by the start of its id.
const SEARCHABLE_REPOS: usize = 10_000;

/// Takes every repo once, and holds no more than a part of them.
pub struct Records<'a> {
    catalog: &'a Catalog,
    files: Files,
    packer: Packer,
    waiting: Vec<PackedRepo>,
    repo_count: usize,
    footprint_parts: usize,
    /// By base model, the numbers of the repos whose layout bears out that they are its quantizations.
    quantizations: HashMap<String, Vec<u32>>,
    /// The place in the lists of each repo that they are made from.
    list_places: HashMap<String, usize>,
    list_packer: Packer,
    listed: Vec<(usize, PackedRepo)>,
}

struct Files {
    data: Folder,
    hash: Sha256,
}

impl Files {
    fn write(&mut self, path: &str, content: &impl Serialize) -> Result<()> {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
        encoder.write_all(&postcard::to_allocvec(content)?)?;
        let bytes = encoder.finish()?;
        self.hash.update(&bytes);
        self.data.write(&format!("{UNNAMED_FOLDER}/{path}"), bytes)
    }
}

impl<'a> Records<'a> {
    /// `listed` are the repos that "what runs" considers, the most downloaded first.
    pub fn new(data: Folder, catalog: &'a Catalog, listed: Vec<String>) -> Self {
        Self {
            catalog,
            files: Files { data, hash: Sha256::new() },
            packer: Packer::default(),
            waiting: Vec::new(),
            repo_count: 0,
            footprint_parts: 0,
            quantizations: HashMap::new(),
            list_places: listed.into_iter().zip(0..).collect(),
            list_packer: Packer::default(),
            listed: Vec::new(),
        }
    }

    /// In the order in which the directory gets them.
    pub fn add(&mut self, entry: &Entry, row: &ModelRow) -> Result<()> {
        let facts = RepoFacts {
            listing: entry.listing.clone(),
            origin: match entry.source {
                Source::Hub => Origin::Catalog,
                Source::Starter => Origin::Starter,
                Source::Custom => Origin::Custom,
            },
            status: entry.status,
            original: (row.original_model != row.repo).then(|| row.original_model.clone()),
        };
        let problems = entry.model.problems.iter().chain(&entry.detail).cloned().collect_vec();
        let pack = |packer: &mut Packer, model: &Model| packer.pack(facts.clone(), model, problems.clone());
        if let Some(&place) = self.list_places.get(&row.repo) {
            self.listed.push((place, pack(&mut self.list_packer, &entry.model)));
        }
        if let Some(base) = row.base_model.as_ref().filter(|_| entry.listing.claims_to_be_quantized()) {
            self.quantizations.entry(base.clone()).or_default().push(self.repo_count as u32);
        }
        self.waiting.push(pack(&mut self.packer, &entry.model));
        self.repo_count += 1;
        if self.waiting.len() == REPOS_PER_PART { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        if !self.waiting.is_empty() {
            let part = (self.repo_count - 1) / REPOS_PER_PART;
            self.files.write(&Series::Repos.path(part), &std::mem::take(&mut self.waiting))?;
        }
        for part in std::mem::take(&mut self.packer.full_parts) {
            self.files.write(&Series::Footprints.path(self.footprint_parts), &part)?;
            self.footprint_parts += 1;
        }
        Ok(())
    }

    /// `featured` are the model and the device that the page opens on.
    pub fn finish(mut self, directory: &Directory, redirects: &[RedirectRow], featured: [&str; 2]) -> Result<()> {
        self.packer.close();
        self.flush()?;
        let first_names = self.write_names(directory, redirects)?;

        let by_downloads = |(number, repo): &(u32, &Listed)| {
            (Reverse(repo.downloads), directory.place(&repo.repo).map_or(usize::MAX, |place| place.rank), *number)
        };
        let searchable = (0..).zip(directory.repos()).k_smallest_by_key(SEARCHABLE_REPOS, by_downloads);
        self.files.write(SEARCH, &searchable.map(|(_, repo)| (&repo.repo, repo.downloads)).collect_vec())?;

        self.list_packer.close();
        self.listed.sort_by_key(|(place, _)| *place);
        let repos = self.listed.into_iter().map(|(_, repo)| repo).collect();
        self.files.write(POPULAR, &Bundle { repos, parts: self.list_packer.full_parts })?;

        let (Files { data, hash }, tables) = (self.files, &self.catalog.tables);
        let folder = hex(&hash.finalize()[..8]);
        fs_err::rename(data.0.join(UNNAMED_FOLDER), data.0.join(&folder))?;
        let [featured_model, featured_device] = featured.map(str::to_owned);
        let setup = Setup {
            folder,
            first_names,
            featured_model,
            featured_device,
            devices: tables.devices.without_remarks(),
            engines: tables.own_settings("engines.toml")?,
            families: tables.own_settings("families.toml")?,
        };
        data.json(SETUP, &setup)
    }

    /// Returns the first name of each part.
    fn write_names(&mut self, directory: &Directory, redirects: &[RedirectRow]) -> Result<Vec<String>> {
        let repos = directory.repos();
        let mut names = repos.iter().map(|repo| &*repo.repo).zip(0u32..).collect_vec();
        for RedirectRow { old_repo, repo } in redirects {
            names.extend(directory.position(repo).map(|number| (old_repo.as_str(), number as u32)));
        }
        // The address of a model with an odd id may hold the stem of its files.
        for (repo, place) in directory.places().filter(|(repo, place)| place.stem != *repo) {
            names.extend(directory.position(repo).map(|number| (place.stem.as_str(), number as u32)));
        }
        names.sort_by_cached_key(|(name, number)| (name.to_lowercase(), *number));

        let mut first_names = Vec::new();
        for part in names.chunks(NAMES_PER_PART) {
            let mut content = Vec::new();
            for &(name, number) in part {
                let Listed { repo, downloads, .. } = &repos[number as usize];
                let stem = directory.place(repo).filter(|place| place.is_popular()).map(|place| place.stem.clone());
                let quantizations = self.quantizations_of(repo, repos)?;
                content.push(Name { name: name.into(), number, downloads: *downloads, quantizations, stem });
            }
            self.files.write(&Series::Names.path(first_names.len()), &content)?;
            first_names.push(part[0].0.to_lowercase());
        }
        Ok(first_names)
    }

    /// The same repos, in the same order, that `vramdex fit` answers a base model with.
    fn quantizations_of(&self, base: &str, repos: &[Listed]) -> Result<Vec<u32>> {
        let Some(borne_out) = self.quantizations.get(base) else { return Ok(Vec::new()) };
        let number = |name: &String| borne_out.iter().copied().find(|number| *repos[*number as usize].repo == *name);
        Ok(self.catalog.claimed_quantizations(base, MOST_QUANTIZATIONS)?.iter().filter_map(number).collect())
    }
}

/// Asks as a browser would, of the files that were written.
pub fn ask(calculator: &mut Calculator, data: &Folder, method: Method, query: Query) -> Result<Reply> {
    let call = Call::new(method, query);
    loop {
        let needs = match calculator.call(&call) {
            Ok(reply) => return Ok(reply),
            Err(Interruption::Failure(failure)) => bail!("{}", failure.message),
            Err(Interruption::Needs(needs)) => needs,
        };
        for need in needs {
            let path = need.path.join("/");
            let mut bytes = fs_err::read(data.0.join(&path))?;
            if path.ends_with(".bin") {
                let packed = std::mem::take(&mut bytes);
                GzDecoder::new(packed.as_slice()).read_to_end(&mut bytes).with_context(|| path)?;
            }
            calculator.deliver(need, bytes);
        }
    }
}
