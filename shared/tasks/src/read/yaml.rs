//! YAML, built from the parser's events: through serde, `1.10` would arrive as `1.1`.

use std::collections::HashMap;

use evolve_domain::Problem;
use serde_json::Value;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

use super::document::{Document, repeated_key};
use crate::field::{self, Fields};
use crate::limits;

pub fn documents(file: &str, text: &str) -> Result<Vec<Document>, Problem> {
    let mut builder = Builder { file_bytes: text.len(), ..Builder::default() };
    for event in Parser::new_from_str(text) {
        let (event, span) = event.map_err(|error| {
            Problem::new(
                format!("{file} line {}: invalid YAML ({})", error.marker().line(), error.info()),
                "use ordinary spaces, not tabs or non-breaking ones, and put quotes around text \
                 that holds `: ` or starts with punctuation",
            )
        })?;
        let line = span.start.line();
        builder.take(event, line).map_err(|problem| problem.at(format!("{file} line {line}")))?;
    }
    Ok(builder.documents)
}

#[derive(Clone)]
struct Node {
    value: Value,
    size: Size,
}

#[derive(Clone, Copy, Default)]
struct Size {
    values: usize,
    bytes: usize,
    depth: usize,
}

/// A list or object whose end has not come yet.
struct Open {
    node: Node,
    anchor: usize,
    line: usize,
    /// The key whose value comes next.
    key: Option<String>,
}

#[derive(Default)]
struct Builder {
    documents: Vec<Document>,
    open: Vec<Open>,
    anchors: HashMap<usize, Node>,
    file_bytes: usize,
    values: usize,
    copied: Size,
}

impl Builder {
    fn take(&mut self, event: Event, line: usize) -> Result<(), Problem> {
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let is_text = !matches!(style, ScalarStyle::Plain { .. })
                    || tag.is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
                let size = Size { values: 1, bytes: value.len(), depth: 0 };
                let value = if is_text { value.into() } else { plain_scalar(&value) };
                self.finish(Node { value, size }, anchor_id, line)
            }
            Event::SequenceStart { anchor_id, .. } => {
                self.start(Value::Array(Vec::new()), anchor_id, line)
            }
            Event::MappingStart { anchor_id, .. } => {
                self.start(Fields::new().into(), anchor_id, line)
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let mut open = self.open.pop().expect("the parser ends only what it started");
                merge_inherited(&mut open.node.value);
                self.finish(open.node, open.anchor, open.line)
            }
            Event::Alias { anchor_id, .. } => {
                let size = self.anchors.get(&anchor_id).map(|node| node.size).ok_or_else(|| {
                    Problem::new(
                        "an alias stands inside the value that it names",
                        "remove the alias",
                    )
                })?;
                self.count_copy(size)?;
                self.attach(self.anchors[&anchor_id].clone(), line)
            }
            _ => Ok(()),
        }
    }

    fn start(&mut self, value: Value, anchor: usize, line: usize) -> Result<(), Problem> {
        let node = Node { value, size: Size { values: 1, ..Size::default() } };
        self.open.push(Open { node, anchor, line, key: None });
        Ok(())
    }

    fn finish(&mut self, node: Node, anchor: usize, line: usize) -> Result<(), Problem> {
        // The parser numbers anchors from one.
        if anchor != 0 {
            self.count_copy(node.size)?;
            self.anchors.insert(anchor, node.clone());
        }
        self.attach(node, line)
    }

    fn count_copy(&mut self, size: Size) -> Result<(), Problem> {
        self.copied.values += size.values;
        self.copied.bytes += size.bytes;
        limits::ALIASED_VALUES.check(self.copied.values.saturating_sub(self.file_bytes))?;
        limits::VALUES.check(self.copied.values).and(limits::FILE_BYTES.check(self.copied.bytes))
    }

    fn attach(&mut self, Node { value, size }: Node, line: usize) -> Result<(), Problem> {
        limits::DEPTH.check(self.open.len() + size.depth)?;
        let Some(Open { node: parent, key, .. }) = self.open.last_mut() else {
            self.documents.extend((!value.is_null()).then_some(Document { line, value }));
            return limits::TASKS.check(self.documents.len());
        };
        parent.size.values += size.values;
        parent.size.bytes += size.bytes;
        parent.size.depth = parent.size.depth.max(size.depth + 1);
        match (&mut parent.value, key.take()) {
            (Value::Array(items), _) => {
                items.push(value);
                limits::TASKS.check(items.len())?;
            }
            (object, Some(name)) => object[name] = value,
            (object, None) => {
                let name = key.insert(key_name(&value)?);
                return object.get(&*name).map_or(Ok(()), |_| Err(repeated_key(name)));
            }
        }
        self.values += 1;
        limits::VALUES.check(self.values)
    }
}

/// A number or truth value only if it is written back the same, so that no text changes.
fn plain_scalar(text: &str) -> Value {
    if matches!(text, "" | "~") {
        return Value::Null;
    }
    let typed = serde_json::from_str::<Value>(text).ok();
    typed.filter(|value| field::as_text(value) == text).unwrap_or_else(|| text.into())
}

fn key_name(key: &Value) -> Result<String, Problem> {
    if key.is_array() || key.is_object() {
        return Err(Problem::new(
            "a list or object stands where a field's name should",
            "put quotes around text that starts with `{` or `[`",
        ));
    }
    Ok(field::as_text(key).into_owned())
}

/// `<<: *defaults` supplies the fields that an object does not set itself.
fn merge_inherited(value: &mut Value) {
    let Value::Object(fields) = value else { return };
    let sources = match fields.shift_remove("<<") {
        Some(Value::Array(sources)) => sources,
        source => source.into_iter().collect(),
    };
    for source in sources {
        let Value::Object(inherited) = source else { continue };
        for (name, value) in inherited {
            fields.entry(name).or_insert(value);
        }
    }
}
