//! The engine command that an estimate prices.

use super::{Engine, Settings};
use crate::variant::Variant;

/// Where the engine finds the model.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ModelSource {
    Hub { repo: String, revision: Option<String> },
    Path(String),
}

/// `None` where no command loads this variant.
pub fn command(_variant: &Variant, settings: &Settings, context: u64, source: &ModelSource) -> Option<String> {
    match (settings.engine, source) {
        (Engine::LlamaCpp, ModelSource::Path(path)) => {
            shlex::try_join(["llama-server", "-m", path, "-c", &context.to_string()]).ok()
        }
        _ => None,
    }
}
