//! From the `model` of a query to the subject of a request.

use std::rc::Rc;

use schemars::JsonSchema;
use serde::Serialize;

use super::Session;
use super::fetch::{Attempt, Failure, Interruption, all};
use super::query::{Key, Query};
use super::reader::ReadRequest;
use super::records::{Name, Origin, Repo};
use super::search::{Suggestion, read_from_hub};
use crate::evidence::Status;
use crate::fit::names::{LISTED_CANDIDATES, ModelName, Resolution};
use crate::fit::{Request, RequestError, Subject};

/// What there is to say about the repo that was asked for.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct About {
    pub repo: String,
    /// The name that was asked for, where the repo has been renamed since.
    former_name: Option<String>,
    origin: Origin,
    /// Whether its files need the owner's consent.
    gated: bool,
    license: Option<String>,
    /// In the last 30 days.
    downloads: Option<u64>,
    created_at: Option<String>,
    /// The model that it is a quantized re-upload of.
    original: Option<Suggestion>,
    /// The repos whose files it is also answered with.
    quantizations: Vec<Suggestion>,
    /// Present where the query leaves out the quantizations that others have published: the same query with them.
    with_quantizations: Option<Query>,
    /// Its static page is `models/STEM.html`, and its badge `badges/STEM.svg`. Only popular models have them.
    stem: Option<String>,
    /// Present where the catalog has not read the repo's files, and the Hub may have them.
    read_from_hub: Option<Suggestion>,
}

/// A query whose model has been found.
pub struct Asked {
    /// With the repo's own id, and the variant that its name implied.
    pub query: Query,
    pub request: Request,
    pub subject: Rc<Subject>,
    pub about: About,
}

/// A subject, with the numbers of its repo and of its draft.
pub struct Remembered([Option<u32>; 2], Rc<Subject>);

impl Session<'_> {
    pub(super) fn ask(&mut self, query: Query) -> Attempt<Asked> {
        let text = query.get(Key::Model).unwrap_or_default().to_owned();
        let name = ModelName::parse(&text);
        let ((repo, read_with_it), listed) = match query.get(Key::From) {
            None | Some("repo") => {
                let listed = self.find(Key::Model, &query)?;
                ((self.library.repo(listed.number, self.inbox)?, Vec::new()), Some(listed))
            }
            Some("hub") => (self.read_hub(&name)?, None),
            Some("disk") => ((self.read_disk()?, Vec::new()), None),
            Some(other) => return Err(Interruption::at(Key::From, format!("`{other}` is none of hub, disk, repo"))),
        };
        let id = &repo.facts.listing.repo;
        let is_at = |revision: &String| repo.facts.listing.sha.as_ref().is_some_and(|sha| sha.starts_with(revision));
        if let Some(revision) = name.revision.as_ref().filter(|revision| listed.is_some() && !is_at(revision)) {
            return Err(not_listed(format!("The catalog does not have revision {revision} of {id}."), &text, &query));
        }

        let has_quantizations = listed.as_ref().is_some_and(|listed| !listed.quantizations.is_empty());
        let query = if listed.is_some() && !has_quantizations { query.without(&[Key::From]) } else { query };
        let subject = self.subject(&repo, &read_with_it, listed.as_ref(), &query)?;

        // The id of one of the operator's own models may look like anything.
        let name = if id.eq_ignore_ascii_case(&text) { ModelName::default() } else { name };
        let variant = query.get(Key::Variant).map(str::to_owned).or_else(|| name.variant(&subject)).unwrap_or_default();
        if let Some(file) = name.file.as_ref().filter(|file| file.ends_with(".gguf") && variant.is_empty()) {
            return Err(Interruption::at(Key::Model, format!("{id} has no model in `{file}`")));
        }
        let keeps_revision = listed.is_none() && name.revision.is_some();
        let query = query.with(Key::Model, if keeps_revision { &text } else { id }).with(Key::Variant, variant);

        let asked_id = name.repo.filter(|asked| listed.as_ref().is_none_or(|it| it.stem.as_ref() != Some(asked)));
        let about = About {
            former_name: asked_id.filter(|asked| !asked.eq_ignore_ascii_case(id)),
            with_quantizations: (has_quantizations && query.has(Key::From))
                .then(|| query.clone().without(&[Key::From])),
            stem: listed.and_then(|listed| listed.stem),
            ..About::new(&repo, &subject, &query)
        };
        Ok(Asked { request: query.request(&self.tables.setup.devices)?, query, subject, about })
    }

    /// The repo of the catalog that the text under `key` means.
    fn find(&mut self, key: Key, query: &Query) -> Attempt<Name> {
        let text = query.get(key).unwrap_or_default();
        let name = ModelName::parse(text);
        if let Some(listed) = self.library.find(text, self.inbox)? {
            return Ok(listed);
        }
        let repo = match &name.repo {
            Some(repo) => repo.clone(),
            None => match name.resolve(&self.candidates(&name)?) {
                Resolution::One(repo) => repo,
                Resolution::Nothing => return Err(Interruption::at(key, format!("We know no model called `{text}`."))),
                Resolution::Ambiguous(repos) => {
                    let suggest = |repo: &String| Suggestion::new(repo, query.clone().with(key, repo));
                    return Err(Interruption::Failure(Failure {
                        message: format!("`{text}` could be any of these models."),
                        key: Some(key),
                        suggestions: repos.iter().take(LISTED_CANDIDATES).map(suggest).collect(),
                    }));
                }
            },
        };
        let message = format!("The catalog does not have {repo}.");
        let missing = if key == Key::Model { not_listed(message, text, query) } else { Interruption::at(key, message) };
        self.library.find(&repo, self.inbox)?.ok_or(missing)
    }

    /// `read_with_it` are the quantizations of a repo that is not from the catalog.
    fn subject(
        &mut self,
        repo: &Repo,
        read_with_it: &[Repo],
        listed: Option<&Name>,
        query: &Query,
    ) -> Attempt<Rc<Subject>> {
        let draft = query.has(Key::Draft).then(|| self.find(Key::Draft, query)).transpose()?;
        let listed = listed.filter(|_| !query.has(Key::From));
        let numbers = [listed, draft.as_ref()].map(|name| name.map(|name| name.number));
        if let Some(Remembered(last, subject)) = &self.last_subject
            && *last == numbers
            && listed.is_some()
        {
            return Ok(subject.clone());
        }
        let mut upload = |number: u32| Ok(self.library.repo(number, self.inbox)?.upload());
        let mut quantizations = all(listed.iter().flat_map(|name| &name.quantizations).copied().map(&mut upload))?;
        quantizations.extend(read_with_it.iter().map(Repo::upload));
        let subject = Rc::new(Subject {
            quantizations,
            draft: numbers[1].map(upload).transpose()?,
            ..Subject::new(repo.upload())
        });
        *self.last_subject = Some(Remembered(numbers, subject.clone()));
        Ok(subject)
    }

    fn read_hub(&mut self, name: &ModelName) -> Attempt<(Repo, Vec<Repo>)> {
        let Some(repo) = &name.repo else {
            return Err(Interruption::at(Key::From, "To read a model from the Hub, give its id as OWNER/NAME."));
        };
        self.library.read(&ReadRequest::Hub { repo: repo.clone(), revision: name.revision.clone() }, self.inbox)
    }

    fn read_disk(&mut self) -> Attempt<Repo> {
        if self.files.is_empty() {
            return Err(Interruption::at(Key::From, "This answer was for a file on your disk. Choose the file again."));
        }
        let (repo, _) = self.library.read(&ReadRequest::Disk(self.files.to_vec()), self.inbox)?;
        let model = &repo.model;
        match model.problems.join("; ") {
            _ if model.variants.iter().any(|variant| !variant.is_computed()) => Ok(repo),
            problems if !problems.is_empty() => Err(Interruption::at(Key::From, problems)),
            _ if model.variants.is_empty() => {
                let why: Vec<_> = model.reasons().iter().map(|reason| reason.explanation()).collect();
                let message =
                    format!("{}: {} Choose a .gguf or a config.json.", repo.facts.listing.repo, why.join(" "));
                Err(Interruption::at(Key::From, message))
            }
            _ => Ok(repo),
        }
    }
}

impl About {
    fn new(repo: &Repo, subject: &Subject, query: &Query) -> Self {
        let (facts, listing) = (&repo.facts, &repo.facts.listing);
        let from = if facts.origin == Origin::Hub { "hub" } else { "" };
        let link = |repo: &String| Suggestion::new(repo, query.for_model(repo).with(Key::From, from));
        let is_unread = facts.origin == Origin::Starter || matches!(facts.status, Status::Pending | Status::Failed);
        Self {
            repo: listing.repo.clone(),
            former_name: None,
            origin: facts.origin,
            gated: listing.gated,
            license: listing.license.clone(),
            downloads: listing.downloads,
            created_at: listing.created_at.clone(),
            original: facts.original.as_ref().map(link),
            quantizations: subject.quantizations.iter().map(|upload| link(&upload.name)).collect(),
            with_quantizations: None,
            stem: None,
            read_from_hub: is_unread.then(|| read_from_hub(&listing.repo, query)),
        }
    }
}

fn not_listed(message: String, text: &str, query: &Query) -> Interruption {
    Interruption::Failure(Failure { message, key: Some(Key::Model), suggestions: vec![read_from_hub(text, query)] })
}

impl From<RequestError> for Interruption {
    fn from(error: RequestError) -> Self {
        match error {
            RequestError::Variant(_) => Self::at(Key::Variant, error),
            _ => Self::because(error),
        }
    }
}
