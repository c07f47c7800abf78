//! Finding the models that a request names: on this machine, in the catalog, or on the Hub.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use vramdex::catalog::{Catalog, Entry, Lineage, Source, Tables, local};
use vramdex::estimate::ModelSource;
use vramdex::evidence::Status;
use vramdex::fit::names::{LISTED_CANDIDATES, ModelName, NameCandidate, Resolution};
use vramdex::fit::{MOST_QUANTIZATIONS, Request, Resident, Subject, Upload};
use vramdex::formats::Format;
use vramdex::hub::{self, Access};

use super::run_args::RunArgs;
use crate::cli::args::Common;
use crate::cli::crawl::read_for_question;
use crate::cli::download::store_folder;

const FILE_EXTENSIONS: [&str; 3] = [".gguf", ".json", ".safetensors"];

pub struct Lookup<'a> {
    tables: &'a Arc<Tables>,
    common: &'a Common,
}

/// A model, and for people, where its shape was read.
pub struct Located {
    pub subject: Subject,
    pub shape_origin: String,
}

impl<'a> Lookup<'a> {
    pub fn new(tables: &'a Arc<Tables>, common: &'a Common) -> Self {
        Self { tables, common }
    }

    /// The model with its extras. A variant that its name implies goes into the request, unless that has one.
    pub fn subject(&self, text: &str, args: &RunArgs, request: &mut Request) -> Result<Located> {
        let mut located = self.find(text, request)?;
        located.subject.projector = match &args.mmproj {
            Some(Some(file)) => Some(self.local(&file.display().to_string(), file)?.subject.named),
            Some(None) => self.projector_beside(&located.subject.named)?,
            None => None,
        };
        if let Some(draft) = &args.draft {
            located.subject.draft = Some(self.find(draft, &mut Request::default())?.subject.named);
        }
        if let Some(name) = &args.beside {
            let mut implied = Request::default();
            let subject = self.find(name, &mut implied)?.subject;
            located.subject.beside = Some(Box::new(Resident { subject, variant: implied.variant }));
        }
        Ok(located)
    }

    /// A GGUF file is read alone, so its projector has to be looked for in its folder.
    fn projector_beside(&self, upload: &Upload) -> Result<Option<Upload>> {
        let is_lone_gguf = upload.model.projectors.is_empty()
            && upload.model.variants.iter().all(|variant| variant.format == Format::Gguf && !variant.has_vision());
        let (ModelSource::Folder(folder), true) = (&upload.source, is_lone_gguf) else { return Ok(None) };
        let folder = if folder.is_empty() { "." } else { folder };
        Ok(Some(self.local(folder, Path::new(folder))?.subject.named))
    }

    fn find(&self, text: &str, request: &mut Request) -> Result<Located> {
        if Path::new(text).exists() {
            return self.local(text, Path::new(text));
        }
        if self.tables.has_custom_model(text) {
            return self.repo(self.catalog()?, text, None, request);
        }
        let name = ModelName::parse(text);
        let is_file_name = name.file.is_none() && FILE_EXTENSIONS.iter().any(|extension| text.ends_with(extension));
        ensure!(!is_file_name, "`{text}` is neither a file, a folder nor a repo id (OWNER/NAME)");
        if let Some(blob) = local::ollama_blob(text).filter(|_| name.is_ollama_tag) {
            self.common.note(format_args!("`{text}` is the model that Ollama has in {}.", blob.display()));
            return self.local(text, &blob);
        }

        let catalog = self.catalog()?;
        let repo = name.repo.clone().map_or_else(|| resolve(&catalog, text, &name), Ok)?;
        request.variant = request.variant.take().or_else(|| name.quantization.clone());
        let located = self.repo(catalog, &repo, name.revision.as_deref(), request)?;
        request.variant = request.variant.take().or_else(|| name.variant(&located.subject));
        if let Some(file) = name.file.as_ref().filter(|file| file.ends_with(".gguf") && request.variant.is_none()) {
            bail!("{repo} has no model in `{file}`");
        }
        if located.subject.named.name != text {
            let variant = request.variant.as_ref().map(|variant| format!(", as {variant}")).unwrap_or_default();
            self.common.note(format_args!("`{text}` is taken to be {}{variant}.", located.subject.named.name));
        }
        Ok(located)
    }

    /// The first that has the repo: the catalog, the Hugging Face cache, the Hub, the starter list.
    fn repo(&self, catalog: Catalog, repo: &str, revision: Option<&str>, request: &Request) -> Result<Located> {
        let catalog = catalog.naming(&[repo.into()])?;
        let entry = catalog.entry(repo)?;
        let is_read = |entry: &&Entry| {
            entry.source != Source::Starter
                && !matches!(entry.status, Status::Pending | Status::Failed | Status::NotFound)
                && revision
                    .is_none_or(|revision| entry.listing.sha.as_ref().is_some_and(|sha| sha.starts_with(revision)))
        };
        if let Some(entry) = entry.as_ref().filter(is_read) {
            let mut located = with_quantizations(&catalog, entry.clone())?;
            // A small catalog may have the model and none of its quantizations.
            if entry.source == Source::Hub && self.lacks_real_file(&located.subject, request) {
                let fetched = self.fetch(&entry.listing.repo, None);
                located.subject.quantizations.extend(fetched.into_iter().flat_map(|it| it.subject.quantizations));
            }
            return Ok(located);
        }

        let snapshot = local::cached_snapshot(repo).filter(|_| revision.is_none());
        let cached = snapshot.and_then(|snapshot| self.local(repo, &snapshot).ok());
        let mut cached = cached.filter(|cached| cached.subject.named.model.record.shape.is_some());
        if let Some(whole) = cached.take_if(|cached| !self.lacks_real_file(&cached.subject, request)) {
            return Ok(whole);
        }

        let starter = entry.filter(|entry| entry.source == Source::Starter && revision.is_none());
        match (self.fetch(repo, revision), cached.or(starter.map(listed))) {
            (Err(error), Some(lesser)) => {
                tracing::debug!("{error:#}");
                Ok(lesser)
            }
            (fetched, _) => fetched,
        }
    }

    /// Whether the request would be answered with computed weights, although the Hub may be asked for real ones.
    fn lacks_real_file(&self, subject: &Subject, request: &Request) -> bool {
        Access::from_env().is_ok() && !request.chooses_published_file(subject, self.tables.constants())
    }

    /// Reads a repo into a store of its own, so that asking neither changes the catalog nor waits for its writer.
    fn fetch(&self, repo: &str, revision: Option<&str>) -> Result<Located> {
        let access = Access::from_env()
            .with_context(|| format!("{repo} is neither in the catalog nor in the Hugging Face cache"))?;
        let (scratch, repos) = (tempfile::tempdir()?, [repo.to_owned()]);
        let open = || Catalog::with_tables(scratch.path(), self.tables.clone(), &repos);
        self.common.note(format_args!("Reading {repo} from the Hub."));
        read_for_question(&repos, revision, scratch.path())?;
        let entry = match open()?.entry(repo)? {
            Some(Entry { status: Status::Failed, detail, .. }) => {
                bail!("{repo} could not be read: {}", detail.unwrap_or_default())
            }
            Some(entry) if entry.status != Status::NotFound => entry,
            _ => bail!("there is no file `{repo}`, and the Hub shows no such repo"),
        };
        if revision.is_some() || entry.listing.claims_to_be_quantized() {
            return Ok(listed(entry));
        }

        let others = hub::quantizations_worth_reading(access, &entry.listing.repo)?;
        // The repo's own files still answer the question if these cannot be read.
        if !others.is_empty()
            && let Err(error) = read_for_question(&others, None, scratch.path())
        {
            tracing::warn!("the quantizations of {repo} were not read: {error:#}");
        }
        let catalog = open()?;
        with_quantizations(&catalog, catalog.entry(repo)?.unwrap_or(entry))
    }

    fn catalog(&self) -> Result<Catalog> {
        Catalog::with_tables(&store_folder(self.common), self.tables.clone(), &[])
    }

    fn local(&self, name: &str, path: &Path) -> Result<Located> {
        let local::Local { model, folder } =
            local::read(path, self.tables.families(), self.tables.corrections.of(name))?;
        let upload = Upload { name: name.into(), source: ModelSource::Folder(folder.display().to_string()), model };
        Ok(Located { subject: Subject::new(upload), shape_origin: path.display().to_string() })
    }
}

/// The repo that a loose name means, by the catalog or, if that has nothing like it, by the Hub's search.
fn resolve(catalog: &Catalog, text: &str, name: &ModelName) -> Result<String> {
    let mut resolution = name.resolve(&catalog.candidates(&name.words)?);
    if resolution == Resolution::Nothing
        && let Some(word) = name.words.iter().max_by_key(|word| word.len())
        && let Ok(access) = Access::from_env()
    {
        let found = hub::search(access, word)?.into_iter();
        resolution =
            name.resolve(&found.map(|it| NameCandidate { repo: it.repo, downloads: it.downloads }).collect_vec());
    }
    match resolution {
        Resolution::One(repo) => Ok(repo),
        Resolution::Ambiguous(repos) => {
            bail!("`{text}` could be any of these:\n  {}", repos.iter().take(LISTED_CANDIDATES).join("\n  "))
        }
        Resolution::Nothing => {
            bail!("`{text}` is neither a file, a folder nor the name of a model that we can find")
        }
    }
}

fn with_quantizations(catalog: &Catalog, entry: Entry) -> Result<Located> {
    let (mut lineage, mut located) = (Lineage::new(catalog), listed(entry));
    let Subject { named, quantizations, .. } = &mut located.subject;
    for name in catalog.claimed_quantizations(&named.name, MOST_QUANTIZATIONS)? {
        if let Some(entry) = catalog.entry(&name)?
            && lineage.links(&entry)?.base.as_ref() == Some(&named.name)
        {
            quantizations.push(listed(entry).subject.named);
        }
    }
    Ok(located)
}

fn listed(entry: Entry) -> Located {
    let Entry { listing, mut model, .. } = entry;
    let shape_origin = match (entry.source, entry.shape_from) {
        (Source::Custom, _) => "custom.csv".into(),
        (Source::Starter, _) => "the starter list".into(),
        (Source::Hub, Some(twin)) => format!("a public twin ({twin})"),
        (Source::Hub, None) => format!("the Hub's commit {:.7}", listing.sha.as_deref().unwrap_or_default()),
    };
    model.problems.extend(entry.detail);
    let source = match entry.source {
        Source::Custom => ModelSource::Unknown,
        Source::Hub | Source::Starter => ModelSource::Hub { repo: listing.repo.clone(), revision: listing.sha },
    };
    Located { subject: Subject::new(Upload { name: listing.repo, source, model }), shape_origin }
}
