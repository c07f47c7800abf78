//! Derives catalog/builtin/starter.txt again from published configs:
//!
//!     cargo run --no-default-features --example starter -- FOLDER
//!
//! FOLDER holds OWNER/NAME/config.json for each repo that the file lists. To add a model, add a line with its id.
//! The file keeps only the keys that decide a shape, so run this again whenever a rule starts to read a new key.

use std::error::Error;
use std::fs;
use std::path::PathBuf;

use serde_json::Value;
use vramdex::formats;
use vramdex::shape::Basis;
use vramdex::shape::ShapeRecord;
use vramdex::shape::config::{self, Families};

const STARTER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/catalog/builtin/starter.txt");
/// Kept even where they equal their defaults, so that a line can be read on its own.
const ALWAYS: [&str; 3] = ["model_type", "hidden_size", "num_hidden_layers"];

fn main() -> Result<(), Box<dyn Error>> {
    let folder = PathBuf::from(std::env::args_os().nth(1).ok_or("name the folder that holds the configs")?);
    let mut text = String::new();
    for line in fs::read_to_string(STARTER)?.lines() {
        text += &match line.split_whitespace().next().filter(|repo| !repo.starts_with('#')) {
            Some(repo) => {
                let path = folder.join(repo).join(formats::files::CONFIG);
                let keys = fs::read(&path).map_err(Into::into).and_then(|bytes| derive(&bytes));
                format!("{repo} {}\n", keys.map_err(|cause| format!("{}: {cause}", path.display()))?)
            }
            None => format!("{line}\n"),
        };
    }
    Ok(fs::write(STARTER, text)?)
}

fn derive(bytes: &[u8]) -> Result<Value, Box<dyn Error>> {
    let mut config = formats::config::parse(bytes)?;
    let record = config::read(&config, Families::builtin());
    if record.reasons.basis() != Basis::Exact {
        return Err(format!("its shape is not exact: {:?}", record.reasons).into());
    }
    prune(&mut config, "", &record);
    Ok(config)
}

/// Drops each key under `pointer` that the record does not depend on.
fn prune(config: &mut Value, pointer: &str, record: &ShapeRecord) {
    let keys: Vec<String> = match config.pointer(pointer) {
        Some(Value::Object(section)) => section.keys().cloned().collect(),
        Some(Value::Array(items)) => {
            return (0..items.len()).for_each(|index| prune(config, &format!("{pointer}/{index}"), record));
        }
        _ => return,
    };
    for key in keys.into_iter().filter(|key| !ALWAYS.contains(&key.as_str())) {
        let mut without = config.clone();
        without.pointer_mut(pointer).and_then(Value::as_object_mut).and_then(|section| section.remove(&key));
        if config::read(&without, Families::builtin()) == *record {
            *config = without;
        } else {
            prune(config, &format!("{pointer}/{key}"), record);
        }
    }
}
