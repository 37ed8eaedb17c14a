//! Finding a field by the name or path that the user gave.

use std::borrow::Cow;
use std::collections::HashSet;

use evolve_domain::text;
use serde_json::{Map, Value};

pub type Fields = Map<String, Value>;

/// The form in which `Expected Answer` and `expected_answer` are one name.
pub fn loose(name: &str) -> String {
    text::fold(&name.replace(['_', '-'], " "))
}

/// The value at a name, or at a path such as `answers.0`. A name that holds a dot wins.
pub fn find<'a>(fields: &'a Fields, path: &str) -> Option<&'a Value> {
    named(fields, path).or_else(|| {
        path.rmatch_indices('.')
            .find_map(|(dot, _)| within(named(fields, &path[..dot])?, &path[dot + 1..]))
    })
}

/// Whether [`find`] would find `path` in some row.
pub fn is_in_any<'a>(mut rows: impl Iterator<Item = &'a Fields>, path: &str) -> bool {
    if path.contains('.') {
        return rows.any(|fields| find(fields, path).is_some());
    }
    // Rows repeat their names, and each needs loosening only once.
    let (name, mut seen) = (loose(path), HashSet::new());
    rows.flat_map(Fields::keys).any(|key| seen.insert(key) && loose(key) == name)
}

/// As [`find`], in an object or a list.
pub fn within<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    match (value, path.split_once('.')) {
        (Value::Object(fields), _) => find(fields, path),
        (Value::Array(items), None) => items.get(path.parse::<usize>().ok()?),
        (Value::Array(_), Some((index, rest))) => within(within(value, index)?, rest),
        _ => None,
    }
}

fn named<'a>(fields: &'a Fields, name: &str) -> Option<&'a Value> {
    fields.get(name).or_else(|| {
        let name = loose(name);
        fields.iter().find(|(key, _)| loose(key) == name).map(|(_, value)| value)
    })
}

/// Every value that is not itself an object, by its path.
pub fn leaves(fields: &Fields) -> Vec<(String, &Value)> {
    let mut found = Vec::new();
    for (name, value) in fields {
        match value {
            Value::Object(inner) => found.extend(
                leaves(inner).into_iter().map(|(path, leaf)| (format!("{name}.{path}"), leaf)),
            ),
            leaf => found.push((name.clone(), leaf)),
        }
    }
    found
}

pub fn is_blank(value: &Value) -> bool {
    value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty())
}

/// Text as it is, and anything else as JSON.
pub fn as_text(value: &Value) -> Cow<'_, str> {
    value.as_str().map_or_else(|| value.to_string().into(), Cow::from)
}

/// The items of a list. A cell holds one as JSON, as Python prints it, or with one on each line.
pub fn items(value: &Value) -> Vec<Value> {
    let mut items = match value {
        Value::Array(items) => items.clone(),
        Value::String(text) => match serde_json::from_str(text) {
            Ok(Value::Array(items)) => items,
            Ok(object @ Value::Object(_)) => vec![object],
            _ => {
                let listed = text.starts_with("['").then(|| serde_saphyr::from_str(text).ok());
                listed.flatten().unwrap_or_else(|| text.lines().map(Value::from).collect())
            }
        },
        other => vec![other.clone()],
    };
    items.retain(|item| !is_blank(item));
    items
}
