//! A header's keys, without their architecture's prefix.

use std::collections::BTreeMap;

use crate::formats::gguf::{GgufHeader, GgufValue, VOCABULARY_KEY};
use crate::shape::Dim;

pub struct Metadata<'a> {
    pub architecture: Option<&'a str>,
    /// `general.type`.
    pub kind: Option<&'a str>,
    /// The tokenizer's size; 0 without one.
    pub vocabulary: u64,
    values: BTreeMap<&'a str, &'a GgufValue>,
}

impl<'a> Metadata<'a> {
    /// Only the first shard has keys.
    pub fn new(shards: &[&'a GgufHeader]) -> Self {
        let general = |key: &str| shards.first().and_then(|first| first.values.get(key));
        let architecture = general("general.architecture").and_then(text);
        let own = |(key, value): (&'a String, _)| Some((key.strip_prefix(architecture?)?.strip_prefix('.')?, value));
        Self {
            architecture,
            kind: general("general.type").and_then(text),
            vocabulary: if let Some(GgufValue::Skipped(tokens)) = general(VOCABULARY_KEY) { *tokens } else { 0 },
            values: shards.iter().take(1).flat_map(|first| &first.values).filter_map(own).collect(),
        }
    }

    pub fn has(&self, key: &str) -> bool {
        self.values.contains_key(key)
    }

    pub fn text(&self, key: &str) -> Option<&'a str> {
        text(self.values.get(key)?)
    }

    pub fn number(&self, key: &str) -> Option<u64> {
        number(self.values.get(key)?)
    }

    pub fn dim(&self, key: &str) -> Option<Dim> {
        Dim::new(self.number(key)?)
    }

    /// A layer's entry, if the key is a list.
    pub fn listed(&self, key: &str, layer: usize) -> Option<u64> {
        match self.values.get(key)? {
            GgufValue::List(entries) => number(entries.get(layer)?),
            _ => None,
        }
    }

    /// A layer's entry in a list, or the one number of all layers.
    pub fn of_layer(&self, key: &str, layer: usize) -> Option<u64> {
        self.listed(key, layer).or_else(|| self.number(key))
    }

    pub fn is_list(&self, key: &str) -> bool {
        matches!(self.values.get(key), Some(GgufValue::List(_)))
    }
}

fn text(value: &GgufValue) -> Option<&str> {
    if let GgufValue::Text(text) = value { Some(text) } else { None }
}

fn number(value: &GgufValue) -> Option<u64> {
    if let GgufValue::Integer(number) = value { (*number).try_into().ok() } else { None }
}
