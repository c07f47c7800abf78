//! Models on this machine: a file, a folder, or a repo in the Hugging Face cache.

use std::collections::BTreeMap;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use fs_err::File;
use itertools::Itertools;
use walkdir::WalkDir;

use crate::evidence::{Content, ContentId, RepoFile};
use crate::fit::drop_unrunnable_variants;
use crate::formats::files::{CONFIG, MISTRAL_PARAMS, SAFETENSORS_INDEX, Want, gguf_sets, wanted};
use crate::formats::{config, gguf, safetensors};
use crate::job::hf_env;
use crate::model::{Correction, Model, Reader};
use crate::shape::config::Families;
use crate::text::{MAX_MESSAGE_CHARS, clean, slash_path};

/// Repos keep each quantization in a folder of its own, or in one below that.
const MAX_DEPTH: usize = 3;
const MAX_FILES: usize = 100_000;
/// Ollama names a GGUF file by its hash, but the reader knows files by their extensions.
const BLOB_AS_GGUF: &str = "blob.gguf";

pub struct Local {
    pub model: Model,
    /// What the paths of the model's files start from. It has no backslash as a separator, since it goes into commands.
    pub folder: PathBuf,
}

/// A .gguf is read with its sibling shards, and a config alone.
pub fn read(path: &Path, families: &Families, corrections: &[Correction]) -> Result<Local> {
    let is_folder = fs_err::metadata(path)?.is_dir();
    let folder = if is_folder { path } else { path.parent().unwrap_or(Path::new("")) };
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let is_blob = !is_folder && name.starts_with("sha256") && extension.is_empty();
    let mut files = LocalFiles::default();
    if is_folder || extension == "safetensors" {
        files.add_folder(folder)?;
    } else if extension == "json" {
        files.add(if name == MISTRAL_PARAMS { MISTRAL_PARAMS } else { CONFIG }, path, Want::Document)?;
    } else if is_blob {
        files.add(BLOB_AS_GGUF, path, Want::GgufHeader)?;
    } else {
        let siblings = paths_in(folder, 1)?;
        let siblings = siblings.iter().map(String::as_str).collect_vec();
        let Some(set) = gguf_sets(&siblings).into_iter().find(|set| set.paths.contains(&&*name)) else {
            bail!("{}: expected a .gguf file, a config.json or a model's folder", path.display());
        };
        for shard in set.paths {
            files.add(shard, &folder.join(shard), Want::GgufHeader)?;
        }
    }
    ensure!(!files.entries.is_empty(), "{}: there is no config.json or .gguf file in this folder", path.display());

    let Ok(mut model) = Reader::default().read(&files.entries, &files.contents, families, corrections);
    if is_blob {
        for file in model.variants.iter_mut().flat_map(|variant| &mut variant.files) {
            file.path = name.to_string();
        }
    }
    // A damaged file comes first, since the reader knows only that it is missing.
    model.problems.splice(..0, files.problems);
    if !model.problems.is_empty() && model.variants.iter().all(|variant| variant.is_computed()) {
        bail!("{}: {}", path.display(), model.problems.join("; ").trim_start_matches(&format!("{name}: ")));
    }
    drop_unrunnable_variants(&mut model);
    Ok(Local { model, folder: slash_path(folder).into() })
}

/// The folder of the commit that `main` was last downloaded at.
pub fn cached_snapshot(repo: &str) -> Option<PathBuf> {
    // The empty path names the snapshot itself.
    hf_hub::Cache::new(hf_env::cache_folder()?).model(repo.into()).get("")
}

/// The GGUF file of a model that Ollama has pulled from its library, given as `NAME:TAG`.
pub fn ollama_blob(name: &str) -> Option<PathBuf> {
    let is_plain = |part: &&str| part.starts_with(char::is_alphanumeric) && !part.contains(['/', '\\', ':']);
    let (model, tag) = name.split_once(':').filter(|(model, tag)| [*model, *tag].iter().all(is_plain))?;
    let models = std::env::var_os("OLLAMA_MODELS")
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".ollama/models")))?;
    let manifest = fs_err::read(models.join("manifests/registry.ollama.ai/library").join(model).join(tag)).ok()?;
    let manifest = config::parse(&manifest).ok()?;
    let weights = manifest["layers"]
        .as_array()?
        .iter()
        .find(|layer| layer["mediaType"] == "application/vnd.ollama.image.model")?;
    let blob = weights["digest"].as_str()?.replace(':', "-");
    is_plain(&blob.as_str()).then(|| models.join("blobs").join(blob))
}

#[derive(Default)]
struct LocalFiles {
    entries: Vec<RepoFile>,
    contents: Vec<Content>,
    problems: Vec<String>,
}

impl LocalFiles {
    fn add_folder(&mut self, folder: &Path) -> Result<()> {
        let paths = paths_in(folder, MAX_DEPTH)?;
        let paths = paths.iter().map(String::as_str).collect_vec();
        let mut wanted = BTreeMap::from_iter(wanted(&paths));
        // The crawl skips the index where it can. Here it costs little, and shows a download that has not finished.
        if paths.contains(&SAFETENSORS_INDEX) {
            wanted.insert(SAFETENSORS_INDEX, Want::Document);
        }
        for (name, want) in wanted {
            self.add(name, &folder.join(name), want)?;
        }
        Ok(())
    }

    fn add(&mut self, name: &str, path: &Path, want: Want) -> Result<()> {
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        let content = match want {
            Want::GgufHeader => match gguf::read(file, size) {
                Ok(header) => Some(Content::Gguf(header)),
                Err(error) => Some(Content::Damaged(error.to_string())),
            },
            Want::Document => {
                let mut bytes = Vec::new();
                file.take(config::MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
                Some(Content::Document(bytes))
            }
            Want::Size if name.ends_with(".safetensors") => match safetensors::check(BufReader::new(file), size) {
                Ok(()) => None,
                Err(error) => {
                    self.problems.push(clean(&format!("{name}: {error}"), MAX_MESSAGE_CHARS));
                    return Ok(());
                }
            },
            Want::Size => None,
        };
        let id = content.is_some().then_some(ContentId(self.contents.len() as i64));
        self.contents.extend(content);
        self.entries.push(RepoFile { path: name.into(), size, content: id });
        Ok(())
    }
}

fn paths_in(folder: &Path, depth: usize) -> Result<Vec<String>> {
    let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
    let walk = WalkDir::new(folder).min_depth(1).max_depth(depth).into_iter();
    let mut paths = Vec::new();
    for entry in walk.filter_entry(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")) {
        let entry = entry.with_context(|| folder.display().to_string())?;
        if !entry.file_type().is_dir() {
            paths.extend(entry.path().strip_prefix(folder)?.to_str().map(|path| slash_path(path.as_ref())));
        }
        ensure!(paths.len() <= MAX_FILES, "{}: more than the limit of {MAX_FILES} files", folder.display());
    }
    Ok(paths)
}
