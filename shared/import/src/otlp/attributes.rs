//! OTLP's typed attributes as plain JSON.

use serde_json::{Map, Value};

use super::list;
use crate::payload::{decoded, scalar};

/// Segments by which OpenInference's keys differ from the fields of a Chat Completions message.
const WRAPPERS: [&str; 4] = ["message", "message_content", "tool_call", "image"];
const DEEPEST_KEY: usize = 16;

pub struct Attributes(pub Map<String, Value>);

impl Attributes {
    pub fn of(record: &Value) -> Self {
        Self(pairs(&record["attributes"]))
    }

    pub fn text(&self, keys: &[&str]) -> Option<String> {
        keys.iter().find_map(|key| scalar(self.0.get(*key)?))
    }

    /// The value of the first key that has one, whole or spread over keys like `key.0.role`.
    pub fn payload(&self, keys: &[&str]) -> Option<Value> {
        let whole = |key| self.0.get(key).cloned().map(decoded).filter(|value| !value.is_null());
        keys.iter().find_map(|&key| whole(key).or_else(|| self.gathered(key)))
    }

    fn gathered(&self, prefix: &str) -> Option<Value> {
        let mut tree = Value::Null;
        for (key, value) in &self.0 {
            let path = key.strip_prefix(prefix).and_then(|rest| rest.strip_prefix('.'));
            let Some(path) = path.filter(|path| path.starts_with(|c: char| c.is_ascii_digit()))
            else {
                continue;
            };
            let segments = path.splitn(DEEPEST_KEY, '.').filter(|part| !WRAPPERS.contains(part));
            let slot = segments.fold(&mut tree, |node, segment| {
                if !node.is_object() {
                    *node = Map::new().into();
                }
                &mut node[if segment == "contents" { "content" } else { segment }]
            });
            *slot = value.clone();
        }
        tree.is_object().then(|| with_lists(tree))
    }
}

/// Turns each object whose keys are all numbers into a list.
fn with_lists(tree: Value) -> Value {
    let Value::Object(fields) = tree else { return tree };
    let mut fields: Vec<_> =
        fields.into_iter().map(|(key, value)| (key, with_lists(value))).collect();
    if fields.is_empty() || fields.iter().any(|(key, _)| key.parse::<u64>().is_err()) {
        return Value::Object(fields.into_iter().collect());
    }
    fields.sort_by_key(|(key, _)| key.parse::<u64>().ok());
    fields.into_iter().map(|(_, value)| value).collect()
}

fn pairs(entries: &Value) -> Map<String, Value> {
    let pair = |entry: &Value| Some((entry["key"].as_str()?.to_owned(), plain(&entry["value"])));
    list(entries).filter_map(pair).collect()
}

/// An `AnyValue`.
pub fn plain(typed: &Value) -> Value {
    match typed.as_object().and_then(|fields| fields.iter().next()) {
        None => Value::Null,
        Some((kind, value)) => match (kind.as_str(), value) {
            ("arrayValue", _) => list(&value["values"]).map(plain).collect(),
            ("kvlistValue", _) => pairs(&value["values"]).into(),
            ("intValue", Value::String(digits)) => digits.parse::<i64>().ok().into(),
            _ => value.clone(),
        },
    }
}
