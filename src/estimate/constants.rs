//! The figures that engines' rules need, from `catalog/engines.toml`.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::Engine;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Constants {
    versions: HashMap<Engine, String>,
}

impl Constants {
    pub fn builtin() -> &'static Self {
        static BUILTIN: LazyLock<Constants> = LazyLock::new(|| {
            Constants::parse(include_str!("../../catalog/engines.toml")).expect("the built-in constants are valid")
        });
        &BUILTIN
    }

    pub fn parse(text: &str) -> Result<Self, toml::de::Error> {
        toml::from_str(text)
    }

    /// The release whose rules we follow.
    pub fn version(&self, engine: Engine) -> &str {
        self.versions.get(&engine).map_or("", String::as_str)
    }
}
