//! From rows to tasks.

mod checks;
mod extras;
mod notes;
mod suggest;
mod template;

use evolve_domain::harness::Files;
use evolve_domain::task::{Input, Message, Speaker, Task};
use evolve_domain::{Problem, text};
use serde_json::Value;

use crate::attachments::{Attachments, Disk, Origin};
use crate::field::{self, Fields};
use crate::read::{Row, Rows};
use crate::wording::{IN_SETTINGS, quoted};
use crate::{TaskSettings, conversation, limits};
use extras::Extras;
use template::Template;

/// A task that has no split yet.
pub struct Unsplit {
    pub task: Task,
    /// Its group's name, whatever the letter case and spacing.
    pub group: Option<String>,
}

/// Which fields of a row make its task.
pub struct Recipe<'a> {
    input: InputSource<'a>,
    expected: &'a str,
    /// Whether the user named that field, which must then exist.
    expected_is_named: bool,
    needs_expected: bool,
    group: Option<&'a str>,
    extras: Extras<'a>,
    is_table: bool,
}

enum InputSource<'a> {
    Field(&'a str),
    Template(Box<Template<'a>>),
}

impl<'a> InputSource<'a> {
    fn new(settings: &'a TaskSettings, default: &'a str) -> Result<Self, Problem> {
        match (settings.input.as_deref(), settings.template.as_deref()) {
            (name, None) => Ok(Self::Field(name.unwrap_or(default))),
            (None, Some(source)) => Ok(Self::Template(Box::new(Template::new(source)?))),
            (Some(_), Some(_)) => Err(Problem::new(
                "[tasks] has both `input` and `template`",
                format!("remove one of them {IN_SETTINGS}"),
            )),
        }
    }
}

/// The fields by which a table's header, or a document's list of tasks, is found.
pub fn wanted_fields(settings: &TaskSettings) -> Result<Vec<String>, Problem> {
    let input = InputSource::new(settings, "input")?;
    let mut names = match &input {
        InputSource::Field(name) => vec![*name],
        InputSource::Template(template) => template.variables().collect(),
    };
    names.push(settings.expected.as_deref().unwrap_or("expected"));
    for name in settings.named_fields() {
        names.extend((!names.contains(&name)).then_some(name));
    }
    Ok(names.into_iter().map(str::to_owned).collect())
}

impl<'a> Recipe<'a> {
    pub fn new(
        settings: &'a TaskSettings,
        rows: &Rows,
        needs_expected: bool,
    ) -> Result<Self, Problem> {
        Ok(Self {
            input: InputSource::new(
                settings,
                if rows.is_skill_evals { "prompt" } else { "input" },
            )?,
            expected: settings.expected.as_deref().unwrap_or("expected"),
            expected_is_named: settings.expected.is_some(),
            needs_expected,
            group: settings.group.as_deref(),
            extras: Extras::new(settings, rows),
            is_table: rows.is_table(),
        })
    }

    pub fn tasks(
        &self,
        rows: Rows,
        disk: &mut Disk,
        origin: &Origin,
        notes: &mut Vec<String>,
    ) -> Result<Vec<Unsplit>, Problem> {
        let tasks = rows.rows.into_iter().map(|row| self.task(row, Attachments::new(disk, origin)));
        let tasks = notes::without_repeats(tasks.collect::<Result<_, _>>()?, notes);
        notes::oddities(&tasks, self.group, notes);
        Ok(tasks)
    }

    fn task(&self, row: Row, attachments: Attachments) -> Result<Unsplit, Problem> {
        let Row { place, mut fields } = row;
        let here = |problem: Problem| problem.at(&place);
        // A task's id covers its fields, and should outlive a change in the order of columns.
        fields.sort_keys();
        limits::TASK_BYTES.check(json_size(&fields)).map_err(here)?;
        let messages = self.messages(&fields).map_err(here)?;
        let mut input = Input { messages, files: Files::new() };
        let grading = self.extras.apply(&fields, &mut input, attachments).map_err(here)?;
        if let InputSource::Field(name) = self.input
            && input.text().trim().is_empty()
        {
            return Err(here(unfilled("input", name)));
        }
        let expected = filled(&fields, self.expected).map(without_padding);
        if expected.is_none() && self.needs_expected {
            return Err(here(unfilled("answer", self.expected)));
        }
        let group = self.group.and_then(|name| filled(&fields, name));
        let group = group.map(|value| text::fold(&field::as_text(value)));
        Ok(Unsplit { task: Task::new(place, input, expected, fields).with_grading(grading), group })
    }

    fn messages(&self, fields: &Fields) -> Result<Vec<Message>, Problem> {
        let value = match &self.input {
            InputSource::Field(name) => filled(fields, name),
            InputSource::Template(template) => {
                return Ok(vec![Message::new(Speaker::User, template.render(fields)?)]);
            }
        };
        // A cell can hold a conversation only as JSON text.
        let cell = value.and_then(Value::as_str).filter(|_| self.is_table);
        let in_cell = cell.and_then(|cell| serde_json::from_str::<Vec<Value>>(cell).ok());
        let items = in_cell.as_ref().or(value.and_then(Value::as_array));
        if let Some(items) = items.filter(|items| conversation::is_conversation(items)) {
            let mut messages = conversation::read(items)?;
            return conversation::pair_tool_calls(&mut messages).map(|()| messages);
        }
        Ok(match value {
            None => Vec::new(),
            Some(Value::Array(items)) if items.is_empty() => Vec::new(),
            Some(Value::Object(fields)) if fields.is_empty() => Vec::new(),
            Some(other) => vec![Message::new(Speaker::User, field::as_text(other))],
        })
    }
}

fn filled<'a>(fields: &'a Fields, name: &str) -> Option<&'a Value> {
    field::find(fields, name).filter(|value| !field::is_blank(value))
}

/// Spaces around a one-line answer are an accident of typing. In longer text they may be indents.
fn without_padding(answer: &Value) -> Value {
    let line = answer.as_str().map(str::trim).filter(|text| !text.contains('\n'));
    line.map_or_else(|| answer.clone(), Value::from)
}

fn unfilled(what: &str, name: &str) -> Problem {
    Problem::new(
        format!("the task has no {what}: {} is empty or missing", quoted(name)),
        "fill it in, or remove the row",
    )
}

fn json_size(fields: &Fields) -> usize {
    serde_json::to_vec(fields).expect("JSON values serialize").len()
}
