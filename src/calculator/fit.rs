//! Will it fit? One model on one machine.

use schemars::JsonSchema;
use serde::Serialize;

use super::Session;
use super::fetch::Attempt;
use super::query::{Key, Query};
use super::setting::Setting;
use super::subject::{About, Asked};
use crate::estimate::ModelSource;
use crate::fit::{Answer, FIRST_RUNG, Glance, Report, Request, context_ladder};

/// As many columns as a phone has room for.
const MOST_CONTEXTS: usize = 9;

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct FitReply {
    setting: Setting,
    about: About,
    /// As `vramdex fit --json` prints it.
    report: Report,
    /// The place in `report.gpus` of the card that decides the verdict.
    fullest: Option<usize>,
    /// A sentence for each of `report.reasons`.
    explanations: Vec<&'static str>,
    /// The release of the engine whose rules were followed.
    engine_version: String,
    /// The commit of `report.files_from`, where that is on the Hub.
    revision: Option<String>,
    /// This question with its variant, engine and context spelt out.
    pinned: Query,
    /// The question that each of `report.advice` leads to.
    advice: Vec<Query>,
    /// This variant and the others that an engine supports here, largest first.
    variants: Vec<Linked<Glance>>,
    /// This variant at several contexts, the asked one among them.
    contexts: Vec<Linked<Glance>>,
}

/// Something that is shown, with the question whose answer it is.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[schemars(rename = "Linked{T}")]
pub struct Linked<T> {
    pub shown: T,
    pub query: Query,
}

impl Session<'_> {
    pub(super) fn fit(&mut self, query: Query) -> Attempt<FitReply> {
        let Asked { query, request, subject, about } = self.ask(query)?;
        let constants = &self.tables.constants;
        let report = request.report(&subject, constants)?;
        let (answer, pinned) = (&report.answer, query.pinned_to(&report.answer));

        let with_variant = |shown: Glance| Linked { query: query.clone().with(Key::Variant, &shown.variant), shown };
        let with_context = |shown: Glance| Linked { query: pinned.clone().with(Key::Context, shown.context), shown };
        let variants = request.glance_at_variants(&subject, &answer.variant, constants)?;
        let same_run =
            Request { variant: Some(answer.variant.clone()), engine: Some(answer.engine), ..request.clone() };
        let contexts = same_run.glance_at_contexts(&subject, &contexts_around(answer), constants)?;

        let holder = subject.quantizations.iter().find(|upload| upload.name == report.files_from);
        let revision = match &holder.unwrap_or(&subject.named).source {
            ModelSource::Hub { revision, .. } => revision.clone(),
            _ => None,
        };
        Ok(FitReply {
            about,
            fullest: answer.gpus.iter().position(|card| Some(card) == answer.fullest()),
            explanations: answer.reasons.iter().map(|reason| reason.explanation()).collect(),
            engine_version: constants.version(answer.engine).into(),
            revision,
            advice: report.advice.iter().map(|piece| pinned.clone().with_arguments(&piece.arguments)).collect(),
            variants: variants.into_iter().map(with_variant).collect(),
            contexts: contexts.into_iter().map(with_context).collect(),
            setting: Setting::new(query, &request, Some(answer)),
            pinned,
            report,
        })
    }

    /// Each supported variant with a link to its answer. The one that a question with no device means comes first.
    pub(super) fn variants(&mut self, query: Query) -> Attempt<Vec<Linked<Glance>>> {
        let Asked { query, request, subject, .. } = self.ask(query)?;
        let constants = &self.tables.constants;
        let usual = Request::default().glance_at_contexts(&subject, &[FIRST_RUNG], constants)?;
        let usual = usual.first().map(|glance| glance.variant.as_str()).unwrap_or_default();
        let mut glances = request.glance_at_variants(&subject, usual, constants)?;
        glances.retain(|glance| glance.supported != Some(false) && glance.fullest.is_some());
        glances.sort_by_key(|glance| glance.variant != usual);
        let link = |shown: Glance| {
            let query = query.clone().with(Key::Variant, &shown.variant);
            Linked { query: query.with(Key::Context, shown.context), shown }
        };
        Ok(glances.into_iter().map(link).collect())
    }
}

/// Doublings up to the native context, with that and the asked one.
pub fn contexts_around(answer: &Answer) -> Vec<u64> {
    let mut contexts = context_ladder(answer.native_context);
    if contexts.len() > MOST_CONTEXTS {
        // The native context keeps the last column.
        contexts.drain(MOST_CONTEXTS - 1..contexts.len() - 1);
    }
    if !contexts.contains(&answer.context) {
        contexts.truncate(MOST_CONTEXTS - 1);
        contexts.push(answer.context);
    }
    contexts.sort_unstable();
    contexts
}
