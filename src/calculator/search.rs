//! Suggestions for what is being typed. Whole names are read by the code that the command line uses.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::Session;
use super::fetch::Attempt;
use super::query::{Key, Query, size, unlisted_device};
use crate::device::{Device, DeviceKind, Devices, GIB, Platform, Ram};
use crate::fit::names::{MOST_CANDIDATES, ModelName, NameCandidate, Resolution};

const MOST_SUGGESTIONS: usize = 30;
const UNLISTED_PLATFORMS: [Platform; 4] = [Platform::Cuda, Platform::Rocm, Platform::Metal, Platform::Vulkan];

/// Another question, with a name for it.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Suggestion {
    label: String,
    /// Of a repo, in the last 30 days.
    downloads: Option<u64>,
    /// Of a device.
    usable_bytes: Option<u64>,
    /// Whether the text names this in full, and not just a part of its name.
    is_named: bool,
    query: Query,
}

impl Suggestion {
    pub fn new(label: &str, query: Query) -> Self {
        Self { label: label.into(), downloads: None, usable_bytes: None, is_named: false, query }
    }
}

pub fn read_from_hub(text: &str, query: &Query) -> Suggestion {
    let repo = ModelName::parse(text).repo.unwrap_or_default();
    let query = query.clone().with(Key::Model, text).with(Key::From, "hub");
    Suggestion::new(&format!("Read {repo} from the Hub"), query)
}

impl Session<'_> {
    /// The most downloaded repos whose ids hold each of the name's words.
    pub(super) fn candidates(&mut self, name: &ModelName) -> Attempt<Vec<NameCandidate>> {
        let names = self.library.searchable(self.inbox)?;
        let holding = names.iter().filter(|(repo, _)| holds_all(repo, &name.words)).take(MOST_CANDIDATES);
        Ok(holding.map(|(repo, downloads)| NameCandidate { repo: repo.clone(), downloads: *downloads }).collect())
    }

    /// An exact id comes first, then what the words name, and then whatever holds them.
    pub(super) fn suggest_models(&mut self, text: &str, query: &Query) -> Attempt<Vec<Suggestion>> {
        let (text, name) = (text.trim(), ModelName::parse(text));
        let suggest = |repo: &str, downloads| {
            let query = query.for_model(repo).with(Key::Variant, name.quantization.as_deref().unwrap_or_default());
            Suggestion { downloads, ..Suggestion::new(repo, query) }
        };
        let id = name.repo.as_deref().unwrap_or(text);
        let mut by_id = if id.contains('/') { self.library.starting_with(id, self.inbox)? } else { Vec::new() };
        by_id.sort_by_key(|known| (known.name.len() != id.len(), std::cmp::Reverse(known.downloads)));
        let is_listed = by_id.first().is_some_and(|known| known.name.len() == id.len());
        let mut found = by_id.iter().map(|known| suggest(&known.name, known.downloads)).collect_vec();
        if is_listed {
            // The whole text is kept, since an address may also name a revision and a file.
            found[0] = Suggestion { is_named: true, query: query.for_model(text), ..found[0].clone() };
        }

        let words = ModelName::parse(&id.replace('/', " "));
        let words = if name.repo.is_some() { &words } else { &name };
        let candidates = self.candidates(words)?;
        if let Resolution::One(repo) = name.resolve(&candidates) {
            let downloads = candidates.iter().find(|candidate| candidate.repo == repo).and_then(|it| it.downloads);
            found.push(Suggestion { is_named: true, downloads, ..Suggestion::new(&repo, query.for_model(text)) });
        }
        let loose = words.matches(&candidates).into_iter().chain(&candidates);
        found.extend(loose.take(2 * MOST_SUGGESTIONS).map(|candidate| suggest(&candidate.repo, candidate.downloads)));

        let mut found = found.into_iter().unique_by(|it| it.label.clone()).take(MOST_SUGGESTIONS).collect_vec();
        if name.repo.is_some() && !is_listed {
            // An id that is still being typed leads to its completions, and a whole one to the Hub.
            found.insert(by_id.len().min(found.len()), read_from_hub(text, &query.for_model(text)));
        }
        Ok(found)
    }
}

/// The devices that the text names come first, then those whose names hold it, and then any device of that size.
pub fn devices(table: &Devices, text: &str, query: &Query) -> Vec<Suggestion> {
    let pieces = text.split_whitespace().map(str::to_lowercase).collect_vec();
    let cpu = Device::cpu();
    let holds_text = |device: &&Device| {
        holds_all(&format!("{} {}", device.vendor.as_deref().unwrap_or_default(), device.label()), &pieces)
    };
    let mut holding = table.listed().chain([&cpu]).filter(holds_text).collect_vec();
    holding.sort_by_key(|device| (device.kind == DeviceKind::Server, std::cmp::Reverse(device.year)));

    let named = table.candidates(text).unwrap_or_default();
    let listed = named.iter().copied().chain(holding).unique_by(|device| &device.id).take(MOST_SUGGESTIONS);
    let suggest =
        |device: &Device| Suggestion { is_named: named.contains(&device), ..of_device(&device.id, device, query) };
    let mut found = listed.map(suggest).collect_vec();

    // A larger figure is the number in a card's name.
    if let Some(bytes) = size(text.trim()).filter(|bytes| (GIB..=1024 * GIB).contains(bytes)) {
        let ids = UNLISTED_PLATFORMS.map(|platform| format!("{platform}:{}", bytes as f64 / GIB as f64));
        found.splice(..0, ids.iter().filter_map(|id| Some(of_device(id, &unlisted_device(id)?, query))));
    }
    found
}

fn of_device(id: &str, device: &Device, query: &Query) -> Suggestion {
    let mut query = query.for_device(id);
    if !device.is_sized_by_ram() && device.platform.is_unified() {
        query = query.without(&[Key::Ram, Key::RamBandwidth]);
    } else if device.is_sized_by_ram() && !query.has(Key::Ram) {
        query = query.with(Key::Ram, Ram::default().or_assumed().bytes.unwrap_or_default() / GIB);
    }
    let usable_bytes = (!device.is_sized_by_ram()).then(|| device.usable());
    Suggestion { usable_bytes, ..Suggestion::new(&device.label(), query) }
}

/// `pieces` are in lower case.
pub fn holds_all(name: &str, pieces: &[String]) -> bool {
    let name = name.to_ascii_lowercase();
    pieces.iter().all(|piece| name.contains(piece))
}
