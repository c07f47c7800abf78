//! Which of a repo's files make one loadable set, by the loaders' naming conventions.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub const CONFIG: &str = "config.json";
pub const ADAPTER_CONFIG: &str = "adapter_config.json";
pub const SAFETENSORS_INDEX: &str = "model.safetensors.index.json";
/// Where a quantizer declares itself when config.json does not.
pub const QUANTIZATION_CONFIGS: [&str; 3] = ["hf_quant_config.json", "quantize_config.json", "quant_config.json"];

pub const LFS_POINTER: &str = "a Git LFS pointer, not the file that it points to (`git lfs pull` fetches that)";

/// Whether a file that begins so is what git leaves in the place of a large one.
pub fn is_lfs_pointer(start: &[u8]) -> bool {
    start.starts_with(b"version ")
}

/// What is worth knowing about a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Want {
    Size,
    Document,
    GgufHeader,
}

/// One file, or the shards of one split file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileSet<'a> {
    /// The path without its shard number and extension.
    pub stem: &'a str,
    /// In shard order.
    pub paths: Vec<&'a str>,
    /// How many shards the names promise.
    pub expected: usize,
}

impl FileSet<'_> {
    pub fn is_complete(&self) -> bool {
        self.paths.len() >= self.expected
    }
}

/// The files that describe a repo, out of all its paths. Nothing else is read or stored.
pub fn wanted<'a>(paths: &[&'a str]) -> Vec<(&'a str, Want)> {
    let mut wanted = BTreeMap::new();
    for set in gguf_sets(paths) {
        wanted.extend(set.paths.iter().map(|path| (*path, Want::GgufHeader)));
    }
    // Raw pieces are one file cut up, so no piece's size can vouch for a header.
    for set in raw_gguf_sets(paths) {
        wanted.extend(set.paths.iter().map(|path| (*path, Want::Size)));
    }
    let checkpoints = checkpoint_sets(paths);
    wanted.extend(checkpoints.iter().flat_map(|set| &set.paths).map(|path| (*path, Want::Size)));
    for &path in paths {
        let settles_a_doubt = path == SAFETENSORS_INDEX && checkpoints.len() > 1;
        if path == CONFIG || QUANTIZATION_CONFIGS.contains(&path) || settles_a_doubt {
            wanted.insert(path, Want::Document);
        } else if path == ADAPTER_CONFIG {
            wanted.insert(path, Want::Size);
        }
    }
    wanted.into_iter().collect()
}

pub fn gguf_sets<'a>(paths: &[&'a str]) -> Vec<FileSet<'a>> {
    group(paths.iter().filter_map(|path| Some((*path, numbered(strip_extension(path, ".gguf")?)))))
}

/// Files cut into `name.gguf.part1of2` and so on, which load once joined.
pub fn raw_gguf_sets<'a>(paths: &[&'a str]) -> Vec<FileSet<'a>> {
    group(paths.iter().filter_map(|path| {
        let (name, part) = path.rsplit_once(".part")?;
        let (number, count) = part.split_once("of")?;
        Some((*path, (strip_extension(name, ".gguf")?, number.parse().ok()?, count.parse().ok()?)))
    }))
}

/// The sets at the repo's root that a transformers-style loader would choose from. One set is one copy of the weights.
/// Where several remain, only the index file can say which of them belong to the model.
pub fn checkpoint_sets<'a>(paths: &[&'a str]) -> Vec<FileSet<'a>> {
    let at_root = |extension| {
        let files = paths.iter().filter(|path| !path.contains('/') && !path.starts_with("adapter_"));
        group(files.filter_map(|path| Some((*path, numbered(strip_extension(path, extension)?)))))
    };
    let (consolidated, mut sets): (Vec<_>, Vec<_>) =
        at_root(".safetensors").into_iter().partition(|set| set.stem.starts_with("consolidated"));
    if let Some(whole) = sets.iter().position(|set| set.paths == ["model.safetensors"]) {
        return vec![sets.swap_remove(whole)];
    }
    let pickled = at_root(".bin").into_iter().filter(|set| set.stem == "pytorch_model").collect();
    [sets, consolidated, pickled].into_iter().find(|sets| !sets.is_empty()).unwrap_or_default()
}

/// A stem, the shard's number, and the number of shards.
type Shard<'a> = (&'a str, usize, usize);

fn strip_extension<'a>(path: &'a str, extension: &str) -> Option<&'a str> {
    let (stem, end) = path.split_at_checked(path.len().checked_sub(extension.len())?)?;
    end.eq_ignore_ascii_case(extension).then_some(stem)
}

/// Splits `name-00001-of-00003`. Any other name is the only shard of its own set.
fn numbered(name: &str) -> Shard<'_> {
    let shard = || {
        let (rest, count) = name.rsplit_once("-of-")?;
        let (stem, number) = rest.rsplit_once(['-', '_', '.'])?;
        Some((stem, number.parse().ok()?, count.parse().ok()?))
    };
    shard().unwrap_or((name, 1, 1))
}

fn group<'a>(files: impl Iterator<Item = (&'a str, Shard<'a>)>) -> Vec<FileSet<'a>> {
    let mut sets: BTreeMap<_, BTreeMap<_, _>> = BTreeMap::new();
    for (path, (stem, number, count)) in files {
        sets.entry((stem, count)).or_default().insert(number, path);
    }
    let set = |((stem, expected), shards): (_, BTreeMap<_, _>)| FileSet {
        stem,
        paths: shards.into_values().collect(),
        expected,
    };
    sets.into_iter().map(set).collect()
}
