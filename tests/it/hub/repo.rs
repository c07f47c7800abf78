//! A repo of the loopback Hub.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};
use sha1::Sha1;
use sha2::{Digest, Sha256};
use vramdex::formats::gguf::GgufFile;

/// `start`, then zeros up to `size`.
#[derive(Clone, Default)]
pub struct File {
    pub start: Arc<[u8]>,
    pub size: u64,
    /// The git id, or a stand-in for the SHA-256 of a large file.
    pub hash: String,
}

impl File {
    pub fn is_large(&self) -> bool {
        self.hash.len() == 64
    }
}

#[derive(Clone, Default)]
pub struct Repo {
    pub name: String,
    pub files: BTreeMap<String, File>,
    pub tags: Vec<String>,
    pub pipeline_tag: Option<&'static str>,
    pub downloads: u64,
    pub trending: u64,
    pub gated: bool,
    pub private: bool,
    pub disabled: bool,
}

impl Repo {
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), pipeline_tag: Some("text-generation"), ..Self::default() }
    }

    /// A small file, kept in git.
    pub fn file(mut self, path: &str, content: impl AsRef<[u8]>) -> Self {
        let content = content.as_ref();
        let hash = hex(&Sha1::new().chain_update(format!("blob {}\0", content.len())).chain_update(content).finalize());
        self.files.insert(path.to_owned(), File { start: content.into(), size: content.len() as u64, hash });
        self
    }

    /// A large file of zeros.
    pub fn weights(self, path: &str, size: u64) -> Self {
        self.gguf(path, GgufFile { header: Vec::new(), size })
    }

    pub fn gguf(mut self, path: &str, GgufFile { header, size }: GgufFile) -> Self {
        let hash = hex(&Sha256::new().chain_update(size.to_le_bytes()).chain_update(&header).finalize());
        self.files.insert(path.to_owned(), File { start: header.into(), size, hash });
        self
    }

    pub fn downloads(self, downloads: u64) -> Self {
        Self { downloads, ..self }
    }

    /// Such as `license:mit` or `base_model:quantized:owner/name`.
    pub fn tag(mut self, tag: &str) -> Self {
        self.tags.push(tag.to_owned());
        self
    }

    pub fn gated(self) -> Self {
        Self { gated: true, ..self }
    }

    pub fn private(self) -> Self {
        Self { private: true, ..self }
    }

    /// Moves with any change to the files.
    pub fn sha(&self) -> String {
        hex(&self
            .files
            .iter()
            .fold(Sha1::new(), |sha, (path, file)| sha.chain_update(path).chain_update(&file.hash))
            .finalize())
    }

    pub(super) fn info(&self) -> Value {
        json!({
            "id": self.name,
            "sha": self.sha(),
            "downloads": self.downloads,
            "likes": 0,
            "trendingScore": self.trending,
            "pipeline_tag": self.pipeline_tag,
            "tags": self.tags,
            "gated": if self.gated { json!("manual") } else { json!(false) },
            "private": self.private,
            "disabled": self.disabled,
            "createdAt": "2025-01-01T00:00:00.000Z",
            "lastModified": "2025-06-01T00:00:00.000Z",
            "siblings": Value::from_iter(self.files.keys().map(|path| json!({"rfilename": path}))),
        })
    }

    pub(super) fn tree(&self, masked: bool) -> Vec<Value> {
        let row = |(path, file): (&String, &File)| {
            let lfs = file.is_large().then(|| json!({"oid": if masked { "*".repeat(64) } else { file.hash.clone() }}));
            json!({"type": "file", "path": path, "size": file.size, "oid": file.hash[..40], "lfs": lfs})
        };
        self.files.iter().map(row).collect()
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
