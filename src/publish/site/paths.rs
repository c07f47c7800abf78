//! Where each model's files go. A name is a stranger's text, so it is a path only if it is plainly harmless.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use sha2::{Digest, Sha256};

/// The Hub's own limit for an owner or a name.
const LONGEST_PART: usize = 96;
const LONGEST_SLUG: usize = 40;
/// Holds the odd names. No plain owner is called this.
const ODD_FOLDER: &str = "_";

/// Hands out paths that stay apart even on a file system that ignores case.
#[derive(Default)]
pub struct Stems {
    /// Each owner in lower case, with the spelling that its folder has.
    owners: HashMap<String, String>,
    taken: HashSet<String>,
}

impl Stems {
    /// `OWNER/NAME` for an ordinary repo id, else `_/SLUG-HASH`. It has no extension, and needs no escaping in a URL.
    pub fn assign(&mut self, repo: &str) -> String {
        let is_free = |(owner, name): (&str, &str)| {
            is_plain(owner)
                && is_plain(name)
                && self.owners.entry(owner.to_lowercase()).or_insert_with(|| owner.into()) == owner
                && self.taken.insert(repo.to_lowercase())
        };
        if repo.split_once('/').is_some_and(is_free) { repo.into() } else { format!("{ODD_FOLDER}/{}", hashed(repo)) }
    }
}

/// A device's file name, without its extension. Ids are unique and in lower case already.
pub fn device_stem(id: &str) -> String {
    if is_plain(id) { id.into() } else { format!("_{}", hashed(id)) }
}

/// Relative to the API's folder.
pub fn device_path(id: &str) -> String {
    format!("devices/{}.json", device_stem(id))
}

fn is_plain(part: &str) -> bool {
    part.len() <= LONGEST_PART
        && part.starts_with(|c: char| c.is_ascii_alphanumeric())
        && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        && !part.ends_with('.')
        && !is_windows_device(part)
}

fn is_windows_device(part: &str) -> bool {
    let name = part.split('.').next().unwrap_or(part).to_ascii_lowercase();
    matches!(
        name.as_bytes(),
        b"con" | b"prn" | b"aux" | b"nul" | [b'c', b'o', b'm', b'0'..=b'9'] | [b'l', b'p', b't', b'0'..=b'9']
    )
}

fn hashed(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let slug: String = words.flat_map(|word| word.chars().chain(['-'])).take(LONGEST_SLUG).collect();
    let hash = Sha256::digest(name).iter().take(10).map(|byte| format!("{byte:02x}")).join("");
    format!("{}{hash}", slug.to_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordinary_ids_are_their_own_paths() {
        let mut stems = Stems::default();
        for repo in ["Qwen/Qwen3-8B", "Qwen/Qwen2.5-0.5B_x", "console/common", "a/b.json"] {
            assert_eq!(stems.assign(repo), repo);
        }
    }

    #[test]
    fn odd_names_neither_escape_nor_collide() {
        let mut stems = Stems::default();
        stems.assign("Org/model");
        let long = format!("a/{}", "x".repeat(300));
        let names = [
            "org/MODEL",
            "Org/Model",
            "org/other",
            "../x",
            "a/..",
            "/etc/passwd",
            "a/b/c",
            "a\\b/c",
            "bare",
            "",
            "a/",
            "a/<b>",
            "a/b c",
            "a/b?c",
            "a/CON",
            "a/nul.txt",
            "lpt1/a",
            "a/b.",
            "_/bare",
            ".git/config",
            "模型/一",
            &long,
        ];
        let assigned = names.map(|name| stems.assign(name));
        assert!(assigned.iter().all_unique());
        for stem in assigned {
            let name = stem.strip_prefix("_/").expect(&stem);
            assert!(is_plain(name) && name == name.to_lowercase(), "{stem}");
        }
    }

    #[test]
    fn a_device_keeps_its_id_unless_windows_reserves_it() {
        assert_eq!(device_stem("rtx-4090-24gb"), "rtx-4090-24gb");
        assert!(device_stem("aux").starts_with("_aux-"));
    }
}
