//! `vramdex download`, and the folder in which `fit` and `plan` find what it fetched.

use std::path::PathBuf;

use anyhow::{Context, Result};
use vramdex::catalog::store::FILE_NAME;
use vramdex::hub::download_store;

use super::args::Common;

pub fn run(source: &str, common: &Common) -> Result<()> {
    let url = match source.trim_end_matches('/') {
        url if url.ends_with(".gz") => url.to_owned(),
        url if url.contains("://") => format!("{url}/releases/latest/download/store.sqlite.gz"),
        repository => format!("https://github.com/{repository}/releases/latest/download/store.sqlite.gz"),
    };
    let folder = data_folder().context("this user has no home folder to keep the catalog in")?;
    download_store(&url, &folder).with_context(|| format!("cannot take a catalog from {url}"))?;
    common.note(format_args!("The catalog is in {}, where `vramdex fit` finds it from any folder.", folder.display()));
    Ok(())
}

/// The folder of the store that questions are answered from: the catalog's own, or else the downloaded one.
pub fn store_folder(common: &Common) -> PathBuf {
    let has_store = |folder: &PathBuf| folder.join(FILE_NAME).exists();
    let is_chosen = !common.has_default_catalog() || has_store(&common.catalog);
    data_folder().filter(|folder| !is_chosen && has_store(folder)).unwrap_or_else(|| common.catalog.clone())
}

fn data_folder() -> Option<PathBuf> {
    // `dirs` follows the environment on every system but Windows.
    let named = std::env::var_os("LOCALAPPDATA").filter(|folder| cfg!(windows) && !folder.is_empty());
    Some(named.map(PathBuf::from).or_else(dirs::data_local_dir)?.join("vramdex"))
}
