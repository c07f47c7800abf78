//! The static JSON API, and the calculator on top of it.

mod paths;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use self::paths::{Stems, device_stem};
use super::tables::{DeviceRow, ModelRow, ProfileRow, RedirectRow};
use crate::estimate::Constants;
use crate::matrix::{Axes, PricedVariant};
use crate::variant::Variant;

/// What every file of the site shares.
#[derive(Clone, Copy)]
pub struct SiteContext<'a> {
    pub axes: &'a Axes,
    pub constants: &'a Constants,
    pub devices: &'a [DeviceRow],
    pub profiles: &'a [ProfileRow],
    /// Where the site is served, for the sitemap and canonical links.
    pub base_url: Option<&'a str>,
    pub data_date: Option<&'a str>,
}

/// A site being written: `list` every repo, then `add` each matrix model, then `finish`.
pub struct Site<'a> {
    dir: PathBuf,
    context: SiteContext<'a>,
    stems: Stems,
    paths: BTreeMap<String, String>,
}

impl<'a> Site<'a> {
    pub fn new(dir: &Path, context: SiteContext<'a>) -> Result<Self> {
        fs_err::create_dir_all(dir)?;
        Ok(Self { dir: dir.into(), context, stems: Stems::default(), paths: BTreeMap::new() })
    }

    pub fn list(&mut self, row: &ModelRow, _has_gguf_files: bool) {
        if row.in_matrix {
            self.paths.insert(row.repo.clone(), format!("models/{}.json", self.stems.assign(&row.repo)));
        }
    }

    pub fn add(&mut self, row: &ModelRow, variants: &[PricedVariant], _projectors: &[Variant]) -> Result<()> {
        let path = self.paths.get(&row.repo).with_context(|| format!("{} was not listed", row.repo))?;
        let names: Vec<_> = variants.iter().map(|priced| &priced.variant.name).collect();
        self.write(path, &json!({ "model": row, "variants": names }))
    }

    pub fn finish(self, redirects: &[RedirectRow]) -> Result<()> {
        for device in self.context.devices {
            self.write(&format!("devices/{}.json", device_stem(&device.device)), &json!({ "device": device }))?;
        }
        self.write("index.json", &json!({ "models": self.paths, "redirects": redirects }))
    }

    fn write(&self, path: &str, value: &Value) -> Result<()> {
        let path = self.dir.join("v1").join(path);
        path.parent().map(fs_err::create_dir_all).transpose()?;
        Ok(fs_err::write(path, value.to_string())?)
    }
}
