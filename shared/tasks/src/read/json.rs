//! JSON and JSON Lines. One reader takes both, since people use either extension for either.

use std::cell::Cell;
use std::fmt;

use evolve_domain::Problem;
use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use super::document::{Document, repeated_key};
use crate::field::Fields;
use crate::limits;

pub fn documents(file: &str, text: &str) -> Result<Vec<Document>, Problem> {
    let (values, refusal) = (Cell::new(0), Cell::new(None));
    let (mut documents, mut rest, mut line) = (Vec::new(), text, 1);
    loop {
        // Files that were joined end to end have byte-order marks between their values.
        let source = rest.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        line += line_breaks(&rest[..rest.len() - source.len()]);
        if source.is_empty() {
            return Ok(documents);
        }
        let explain = |error: serde_json::Error| match refusal.take() {
            Some(problem) => {
                Problem::at(problem, format!("{file} line {}", line + error.line() - 1))
            }
            None => invalid(file, line, &error),
        };
        let checked = Checked { depth: 0, values: &values, refusal: &refusal };
        let value = checked
            .deserialize(&mut serde_json::Deserializer::from_str(source))
            .map_err(explain)?;
        documents.push(Document { line, value });
        limits::TASKS.check(documents.len()).map_err(|problem| problem.at(file))?;

        // Only a stream tells where a value ends, and only a plain deserializer takes a seed.
        let mut stream = serde_json::Deserializer::from_str(source).into_iter::<IgnoredAny>();
        stream.next().transpose().map_err(explain)?;
        line += line_breaks(&source[..stream.byte_offset()]);
        rest = &source[stream.byte_offset()..];
    }
}

fn line_breaks(text: &str) -> usize {
    text.matches('\n').count()
}

/// `start` is the line of the value in which `error` counts its own lines.
fn invalid(file: &str, start: usize, error: &serde_json::Error) -> Problem {
    let complaint = error.to_string();
    let complaint = complaint.split(" at line ").next().unwrap_or_default();
    let line = start + error.line().saturating_sub(1);
    let mut message = format!("{file} line {line}: invalid JSON ({complaint})");
    if line != start {
        message += &format!("\nin the value that starts on line {start}");
    }
    let hint = if error.is_eof() {
        "close the value, or fetch the file again if it was cut short"
    } else {
        "correct it: JSON takes double quotes, `\\n` for a line break in text, and no comments, \
         NaN or trailing commas"
    };
    Problem::new(message, hint)
}

/// Builds a [`Value`] within the limits, and refuses a repeated key where `Value` drops one.
#[derive(Clone, Copy)]
struct Checked<'a> {
    depth: usize,
    values: &'a Cell<usize>,
    /// Carries a refusal past serde, whose errors hold only text.
    refusal: &'a Cell<Option<Problem>>,
}

impl Checked<'_> {
    fn refuse<E: de::Error>(self, problem: Problem) -> E {
        self.refusal.set(Some(problem));
        E::custom("refused")
    }

    fn inner(self) -> Self {
        Self { depth: self.depth + 1, ..self }
    }
}

impl<'de> DeserializeSeed<'de> for Checked<'_> {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        self.values.update(|values| values + 1);
        limits::VALUES
            .check(self.values.get())
            .and(limits::DEPTH.check(self.depth))
            .map_err(|problem| self.refuse(problem))?;
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Checked<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element_seed(self.inner())? {
            items.push(item);
            limits::TASKS.check(items.len()).map_err(|problem| self.refuse(problem))?;
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Value, A::Error> {
        let mut fields = Fields::new();
        while let Some(key) = object.next_key::<String>()? {
            if fields.contains_key(&key) {
                return Err(self.refuse(repeated_key(&key)));
            }
            fields.insert(key, object.next_value_seed(self.inner())?);
        }
        Ok(fields.into())
    }
}
