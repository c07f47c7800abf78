//! config.json and its side files, as Python writes them.

use jiter::{JsonErrorType, JsonValue};
use serde_json::Value;

/// Quantizers list every tensor in a config, which takes a few megabytes for the largest models.
pub const MAX_BYTES: usize = 32 << 20;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ConfigError {
    #[error("it is larger than the limit of {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    #[error("it is nested deeper than the limit of 200 levels")]
    TooDeep,
    #[error("it is a Git LFS pointer, not the file itself (`git lfs pull` fetches that)")]
    LfsPointer,
    #[error("it is a web page, not JSON")]
    WebPage,
    #[error("it is not valid JSON: {0}")]
    Syntax(String),
    #[error("it is not a JSON object")]
    NotAnObject,
}

/// Parses a JSON object. A byte-order mark decides the encoding, and a bare `Infinity` or `NaN` becomes null.
pub fn parse(bytes: &[u8]) -> Result<Value, ConfigError> {
    if bytes.len() > MAX_BYTES {
        return Err(ConfigError::TooLarge);
    }
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    match JsonValue::parse(text.as_bytes(), true) {
        Ok(object @ JsonValue::Object(_)) => Ok(to_value(&object)),
        Ok(_) => Err(ConfigError::NotAnObject),
        Err(_) if text.starts_with("version https://git-lfs") => Err(ConfigError::LfsPointer),
        Err(_) if text.trim_start().starts_with('<') => Err(ConfigError::WebPage),
        Err(error) if error.error_type == JsonErrorType::RecursionLimitExceeded => Err(ConfigError::TooDeep),
        Err(error) => Err(ConfigError::Syntax(error.description(text.as_bytes()))),
    }
}

fn to_value(json: &JsonValue) -> Value {
    match json {
        JsonValue::Null | JsonValue::BigInt(_) => Value::Null,
        JsonValue::Bool(flag) => Value::from(*flag),
        JsonValue::Int(number) => Value::from(*number),
        JsonValue::Float(number) => Value::from(*number),
        JsonValue::Str(text) => Value::from(text.as_ref()),
        JsonValue::Array(items) => items.iter().map(to_value).collect(),
        JsonValue::Object(entries) => entries.iter().map(|(key, value)| (key.as_ref(), to_value(value))).collect(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn reads_files_as_they_are_published() {
        let check = |bytes: &[u8], expected| assert_eq!(parse(bytes), Ok(expected));
        check(b"\xef\xbb\xbf{\"a\": 1}\r\n", json!({"a": 1}));
        check(b"\xff\xfe{\0}\0", json!({}));
        check(br#"{"a": [0.5, Infinity, -Infinity, NaN, "NaN"]}"#, json!({"a": [0.5, null, null, null, "NaN"]}));
        check(br#"{"a": 1000000000000000019884624838656}"#, json!({"a": null}));
        check(br#"{"a": 1, "a": 2}"#, json!({"a": 2}));
    }

    #[test]
    fn names_what_came_in_place_of_a_config() {
        let check = |bytes: &[u8], expected| assert_eq!(parse(bytes), Err(expected));
        check(b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n", ConfigError::LfsPointer);
        check(b"\n<!DOCTYPE html><html></html>", ConfigError::WebPage);
        check(b"[1]", ConfigError::NotAnObject);
        check("{\"a\":".repeat(100_000).as_bytes(), ConfigError::TooDeep);
        check(&vec![b' '; MAX_BYTES + 1], ConfigError::TooLarge);
        check(b"{\n\"a\": 1,}", ConfigError::Syntax("trailing comma at line 2 column 8".into()));
    }
}
