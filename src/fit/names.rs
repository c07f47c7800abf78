//! Model names as people paste and type them: Hub addresses, `REPO:QUANT`, Ollama tags and loose words.

use std::cmp::Reverse;

use itertools::Itertools;
use percent_encoding::percent_decode_str;
use serde::Serialize;

use super::Subject;
use crate::evidence::is_repo_name;
use crate::model::quantization_label;

const HUB_HOSTS: [&str; 2] = ["huggingface.co/", "hf.co/"];
const OLLAMA_PREFIXES: [&str; 4] =
    ["ollama.com/library/", "registry.ollama.ai/library/", "ollama run ", "ollama pull "];
/// What Ollama's library gives for a tag that names no quantization.
const OLLAMA_DEFAULT_QUANTIZATION: &str = "Q4_K_M";
/// Words that mark the chat-tuned edition of a model.
const CHAT_WORDS: [&str; 3] = ["instruct", "it", "chat"];
/// Words that mark the edition that has had no such tuning.
const BASE_WORDS: [&str; 3] = ["base", "pt", "pretrained"];
/// A repo with less than this share of the downloads of the most downloaded match is not what a loose name means.
const LEAST_SHARE_OF_DOWNLOADS: u64 = 100;
/// How many of the most downloaded repos that hold a loose name's words are weighed.
pub const MOST_CANDIDATES: usize = 500;
/// How many repos are offered for an ambiguous name.
pub const LISTED_CANDIDATES: usize = 8;

/// What a name says, before anything is looked up.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct ModelName {
    /// Present where the name holds a repo id.
    pub repo: Option<String>,
    /// Otherwise, the words to search for.
    pub words: Vec<String>,
    /// A branch, tag or commit other than `main`.
    pub revision: Option<String>,
    /// A path in the repo.
    pub file: Option<String>,
    /// The label after a colon, or among the words.
    pub quantization: Option<String>,
    /// Whether it has the form of a tag in Ollama's library.
    pub is_ollama_tag: bool,
}

/// A repo that a loose name may mean.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct NameCandidate {
    pub repo: String,
    pub downloads: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Resolution {
    One(String),
    /// Different models, the likeliest first.
    Ambiguous(Vec<String>),
    Nothing,
}

impl ModelName {
    pub fn parse(text: &str) -> Self {
        let text = text.trim();
        let address = ["https://", "http://", "www."]
            .iter()
            .fold(text, |rest, prefix| strip_prefix(rest, prefix).unwrap_or(rest));
        if let Some(tag) = OLLAMA_PREFIXES.iter().find_map(|prefix| strip_prefix(address, prefix)) {
            return if tag.contains('/') { Self::parse(tag) } else { Self::of_ollama_tag(tag) };
        }
        if let Some(name) = HUB_HOSTS.iter().find_map(|host| strip_prefix(address, host)).and_then(Self::of_hub_path) {
            return name;
        }
        match Self::of_repo_and_label(text) {
            Some(name) => name,
            None if text.contains(':') && !text.contains('/') => Self::of_ollama_tag(text),
            None => Self::of_words(text),
        }
    }

    /// The variant that the name implies: by its label, by its file, or as the one that Ollama's library would give.
    pub fn variant(&self, subject: &Subject) -> Option<String> {
        if let Some(label) = &self.quantization {
            return Some(label.clone());
        }
        if self.is_ollama_tag {
            return Some(subject.usual_gguf().unwrap_or(OLLAMA_DEFAULT_QUANTIZATION).into());
        }
        let path = self.file.as_deref()?;
        // An address of a folder names the one set of shards in it.
        let is_named =
            |file: &str| file.strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
        let variants = subject.named.model.variants.iter();
        let holders = variants.filter(|variant| variant.files.iter().any(|file| is_named(&file.path)));
        holders.exactly_one().ok().map(|variant| variant.name.clone())
    }

    /// The candidates that have every word, the likeliest first. Among equals, the given order holds.
    pub fn matches<'a>(&self, candidates: &'a [NameCandidate]) -> Vec<&'a NameCandidate> {
        self.ranked(candidates).into_iter().map(|(candidate, _)| candidate).collect()
    }

    /// A loose name means one model if the repos that add least to its words differ only in their owner or tuning.
    pub fn resolve(&self, candidates: &[NameCandidate]) -> Resolution {
        let ranked = self.ranked(candidates);
        let Some((first, first_extras)) = ranked.first() else { return Resolution::Nothing };
        let models = ranked.iter().unique_by(|(_, extras)| extras).collect_vec();
        let has_rival = models
            .iter()
            .skip(1)
            .any(|(_, extras)| extras.len() == first_extras.len() || first_extras.iter().any(|word| is_size(word)));
        if has_rival {
            return Resolution::Ambiguous(models.into_iter().map(|(candidate, _)| candidate.repo.clone()).collect());
        }
        Resolution::One(first.repo.clone())
    }

    /// Each match with the words of its name that were not asked for and that tell models apart.
    fn ranked<'a>(&self, candidates: &'a [NameCandidate]) -> Vec<(&'a NameCandidate, Vec<String>)> {
        let mut matches = Vec::new();
        for candidate in candidates {
            let (owner, name) = candidate.repo.split_once('/').unwrap_or(("", &candidate.repo));
            let (in_owner, in_name) = (words(owner), words(name));
            if !self.words.is_empty() && self.words.iter().all(|word| in_name.contains(word) || in_owner.contains(word))
            {
                matches.push((candidate, in_name));
            }
        }
        let most_downloads = matches.iter().filter_map(|(candidate, _)| candidate.downloads).max().unwrap_or(0);

        let mut ranked = Vec::new();
        for (candidate, in_name) in matches {
            let is_obscure = candidate.downloads.is_some_and(|count| count < most_downloads / LEAST_SHARE_OF_DOWNLOADS);
            let is_chat = in_name.iter().any(|word| CHAT_WORDS.contains(&word.as_str()));
            let mut extras = in_name;
            extras.retain(|word| !self.words.contains(word) && !is_incidental(word));
            ranked.push(((is_obscure, extras.len(), !is_chat, Reverse(candidate.downloads)), candidate, extras));
        }
        ranked.sort_by_key(|(rank, ..)| *rank);
        ranked.into_iter().map(|(_, candidate, extras)| (candidate, extras)).collect()
    }

    /// `OWNER/NAME`, then perhaps `tree`, `blob`, `resolve` or `commit` with a revision and a path.
    fn of_hub_path(address: &str) -> Option<Self> {
        let address = address.split('#').next()?;
        let (path, query) = address.split_once('?').unwrap_or((address, ""));
        let parts = path.split('/').filter(|part| !part.is_empty()).map(decoded).collect_vec();
        let mut name = Self::of_repo_and_label(&parts.get(..2)?.join("/"))?;
        if let [kind, rest @ ..] = &parts[2..]
            && ["tree", "blob", "resolve", "raw", "commit"].contains(&kind.as_str())
        {
            // A pull request's revision has slashes of its own.
            let revision_parts = if rest.first().is_some_and(|part| part == "refs") { 3 } else { 1 };
            let (revision, file) = rest.split_at(revision_parts.min(rest.len()));
            name.revision = Some(revision.join("/")).filter(|revision| !revision.is_empty() && revision != "main");
            name.file = Some(file.join("/")).filter(|file| !file.is_empty());
        }
        let shown_file = query.split('&').find_map(|pair| pair.strip_prefix("show_file_info=")).map(decoded);
        Some(Self { file: name.file.or(shown_file), ..name })
    }

    fn of_repo_and_label(text: &str) -> Option<Self> {
        let (repo, label) = text.split_once(':').unwrap_or((text, ""));
        let name = Self { repo: Some(repo.into()), ..Self::default() };
        match label {
            _ if !is_repo_name(repo) || !repo.contains('/') => None,
            "" | "latest" => Some(name),
            file if file.ends_with(".gguf") => Some(Self { file: Some(file.into()), ..name }),
            label => Some(Self { quantization: Some(label.into()), ..name }),
        }
    }

    fn of_ollama_tag(tag: &str) -> Self {
        Self { is_ollama_tag: true, ..Self::of_words(tag) }
    }

    fn of_words(text: &str) -> Self {
        let mut name = Self::default();
        for part in text.split([' ', '-', ':', '/']).filter(|part| !part.eq_ignore_ascii_case("latest")) {
            match quantization_label(part) {
                // GGUF files call it F16.
                Some(label) if label == "FP16" => name.quantization = Some("F16".into()),
                Some(label) => name.quantization = Some(label),
                None => name.words.extend(words(part)),
            }
        }
        name
    }
}

/// Whether a repo's name says that it is not tuned for chat: by a word of its own, or since `is_listed` knows the same
/// name with a word for the tuned edition added.
pub(super) fn is_named_as_base(repo: &str, is_listed: impl Fn(&str) -> bool) -> bool {
    let name = repo.rsplit('/').next().unwrap_or(repo);
    let has_tuned_edition = CHAT_WORDS.iter().any(|word| is_listed(&format!("{repo}-{word}").to_lowercase()));
    has_tuned_edition || words(name).iter().any(|word| BASE_WORDS.contains(&word.as_str()))
}

/// Lower-case words, so that "Llama-3.1-8B" and "llama3.1 8b" both give `llama`, `3.1` and `8b`.
pub(super) fn words(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    for part in text.to_lowercase().split(|letter: char| !letter.is_alphanumeric() && letter != '.') {
        let is_numeric = |letter: &char| letter.is_ascii_digit() || *letter == '.';
        let runs = part.chars().chunk_by(is_numeric);
        let runs: Vec<String> = runs.into_iter().map(|(_, run)| run.collect()).collect();
        // A single letter belongs to its number, as in 8b, a3b, 8x7b and r1.
        let mut word = String::new();
        for run in runs {
            let is_long_word = !run.starts_with(|letter| is_numeric(&letter)) && run.chars().count() > 1;
            if is_long_word {
                words.extend([std::mem::take(&mut word), run]);
            } else {
                word += &run;
            }
        }
        words.push(word);
    }
    words.into_iter().map(|word| word.trim_matches('.').to_owned()).filter(|word| !word.is_empty()).collect()
}

/// A parameter count, such as `8b`, `135m` or `8x7b`.
fn is_size(word: &str) -> bool {
    word.starts_with(|letter: char| letter.is_ascii_digit()) && word.ends_with(['b', 'm', 't'])
}

/// Words that people leave out without meaning another model: the tuning, `hf`, and a mixture's active size.
fn is_incidental(word: &str) -> bool {
    CHAT_WORDS.contains(&word) || word == "hf" || word.strip_prefix('a').is_some_and(is_size)
}

fn strip_prefix<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix).then_some(rest)
}

fn decoded(part: &str) -> String {
    percent_decode_str(part).decode_utf8_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_give_their_repo_revision_file_and_label() {
        for (text, revision, file, label) in [
            ("o/r", None, None, None),
            (" https://huggingface.co/o/r/?library=vllm#usage ", None, None, None),
            ("https://www.huggingface.co/o/r/tree/main", None, None, None),
            ("huggingface.co/o/r/tree/refs%2Fpr%2F3", Some("refs/pr/3"), None, None),
            ("https://hf.co/o/r/blob/refs/pr/3/a.gguf", Some("refs/pr/3"), Some("a.gguf"), None),
            (
                "https://huggingface.co/o/r/resolve/abc/Q4/a%20b.gguf?download=true",
                Some("abc"),
                Some("Q4/a b.gguf"),
                None,
            ),
            ("https://huggingface.co/o/r?show_file_info=a.gguf", None, Some("a.gguf"), None),
            ("hf.co/o/r:Q8_0", None, None, Some("Q8_0")),
            ("ollama run hf.co/o/r:UD-Q4_K_XL", None, None, Some("UD-Q4_K_XL")),
            ("o/r:latest", None, None, None),
        ] {
            let name = ModelName::parse(text);
            let parts = (name.revision.as_deref(), name.file.as_deref(), name.quantization.as_deref());
            assert_eq!((name.repo.as_deref(), parts), (Some("o/r"), (revision, file, label)), "{text}");
        }
    }

    #[test]
    fn tags_and_loose_names_find_the_model_that_people_mean() {
        let candidates = [
            ("Qwen/Qwen3-8B", 900_000),
            ("Qwen/Qwen3-32B", 500_000),
            ("Qwen/Qwen3-30B-A3B", 400_000),
            ("Qwen/Qwen3-8B-Base", 300_000),
            ("Qwen/Qwen2.5-3B", 300_000),
            ("fan/Qwen3-32B-GGUF", 600_000),
            ("nobody/qwen3-30b", 3),
            ("meta-llama/Llama-3.1-8B", 900_000),
            ("meta-llama/Llama-3.1-8B-Instruct", 800_000),
            ("deepseek-ai/DeepSeek-R1-Distill-Qwen-32B", 100_000),
        ];
        let candidates = candidates.map(|(repo, count)| NameCandidate { repo: repo.into(), downloads: Some(count) });
        for (text, repo, label) in [
            ("qwen3 32b", "Qwen/Qwen3-32B", None),
            ("QWEN3-32B q8_0", "Qwen/Qwen3-32B", Some("Q8_0")),
            ("qwen3 32b gguf", "fan/Qwen3-32B-GGUF", None),
            ("qwen3:8b", "Qwen/Qwen3-8B", None),
            ("qwen3:30b", "Qwen/Qwen3-30B-A3B", None),
            ("llama3.1:8b-instruct-fp16", "meta-llama/Llama-3.1-8B-Instruct", Some("F16")),
            ("https://ollama.com/library/llama3.1:8b", "meta-llama/Llama-3.1-8B-Instruct", None),
            ("deepseek-r1:32b", "deepseek-ai/DeepSeek-R1-Distill-Qwen-32B", None),
        ] {
            let name = ModelName::parse(text);
            assert_eq!(
                (name.resolve(&candidates), name.quantization.as_deref()),
                (Resolution::One(repo.into()), label),
                "{text}"
            );
        }
        let Resolution::Ambiguous(models) = ModelName::parse("qwen3").resolve(&candidates) else { panic!() };
        assert_eq!(models[..2], ["Qwen/Qwen3-8B", "Qwen/Qwen3-32B"]);
        assert_eq!(ModelName::parse("qwen3 70b").resolve(&candidates), Resolution::Nothing);
        assert_eq!(ModelName::parse(" : ").resolve(&candidates), Resolution::Nothing);
    }
}
