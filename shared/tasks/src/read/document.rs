//! What JSON and YAML share: finding the tasks among a file's values.

use evolve_domain::Problem;
use serde_json::Value;

use super::Row;
use super::table::is_wanted;
use crate::conversation::is_conversation;
use crate::field;
use crate::wording::{IN_SETTINGS, listed, quoted};

/// A value at the top level of a file, and the line where it starts.
pub struct Document {
    pub line: usize,
    pub value: Value,
}

/// Several documents are a task each. A single one holds a list of tasks, or is the only task.
pub fn rows(
    file: &str,
    documents: Vec<Document>,
    list: Option<&str>,
    wanted: &[&str],
) -> Result<Vec<Row>, Problem> {
    if let [only] = &documents[..]
        && let Some(items) = find_list(file, &only.value, list, wanted)?
    {
        let numbered = items.iter().zip(1_usize..);
        return numbered.map(|(item, at)| row(format!("{file} item {at}"), item.clone())).collect();
    }
    let row = |Document { line, value }| row(format!("{file} line {line}"), value);
    documents.into_iter().map(row).collect()
}

fn row(place: String, value: Value) -> Result<Row, Problem> {
    match value {
        Value::Object(fields) => Ok(Row { place, fields }),
        other => Err(Problem::new(
            format!("{place} is not an object with named fields: {}", quoted(&other.to_string())),
            r#"write each task like {"input": "…", "expected": "…"}"#,
        )),
    }
}

fn find_list<'a>(
    file: &str,
    document: &'a Value,
    list: Option<&str>,
    wanted: &[&str],
) -> Result<Option<&'a Vec<Value>>, Problem> {
    let Value::Object(fields) = document else { return Ok(document.as_array()) };
    let mut lists = field::leaves(fields);
    lists.retain(|(_, value)| value.get(0).is_some_and(Value::is_object));
    // A task that is alone in its file may hold a list of messages.
    lists.retain(|(path, value)| {
        !(is_wanted(path, wanted) && value.as_array().is_some_and(|items| is_conversation(items)))
    });

    let complaint = match list {
        Some(path) => match field::find(fields, path) {
            Some(Value::Array(items)) => return Ok(Some(items)),
            _ => format!("has no list {}", quoted(path)),
        },
        None if wanted.iter().all(|name| field::find(fields, name).is_some()) => return Ok(None),
        None => match lists[..] {
            [] => return Ok(None),
            [(_, only)] => return Ok(only.as_array()),
            _ => "has several lists that could hold the tasks".to_owned(),
        },
    };
    let hint = match lists.iter().max_by_key(|(_, list)| list.as_array().map(Vec::len)) {
        Some((longest, _)) => format!("set `list = {longest:?}` {IN_SETTINGS}"),
        None => "write the tasks as a list of objects".to_owned(),
    };
    let names = listed(lists.iter().map(|(path, _)| path));
    Err(Problem::new(format!("{file} {complaint}\nits lists of objects are {names}"), hint))
}

pub fn repeated_key(key: &str) -> Problem {
    Problem::new(
        format!("the key {} appears twice in one object", quoted(key)),
        "remove one of the two, or start a new task between them",
    )
}
