//! From rows to tasks.

mod messages;
mod suggest;
mod template;

use std::collections::HashMap;

use evolve_domain::task::{Input, Speaker, Task};
use evolve_domain::{Problem, text};
use serde_json::Value;

use crate::field::{self, Fields};
use crate::read::{Row, Rows};
use crate::wording::{IN_SETTINGS, count, quoted};
use crate::{TaskSettings, limits};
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
}

enum InputSource<'a> {
    Field(&'a str),
    Template(Box<Template<'a>>),
}

impl<'a> Recipe<'a> {
    pub fn new(settings: &'a TaskSettings, needs_expected: bool) -> Result<Self, Problem> {
        let input = match (settings.input.as_deref(), settings.template.as_deref()) {
            (name, None) => InputSource::Field(name.unwrap_or("input")),
            (None, Some(source)) => InputSource::Template(Box::new(Template::new(source)?)),
            (Some(_), Some(_)) => {
                return Err(Problem::new(
                    "[tasks] has both `input` and `template`",
                    format!("remove one of them {IN_SETTINGS}"),
                ));
            }
        };
        Ok(Self {
            input,
            expected: settings.expected.as_deref().unwrap_or("expected"),
            expected_is_named: settings.expected.is_some(),
            needs_expected,
            group: settings.group.as_deref(),
        })
    }

    pub fn wanted_fields(&self) -> Vec<&str> {
        let mut names = match &self.input {
            InputSource::Field(name) => vec![*name],
            InputSource::Template(template) => template.variables().collect(),
        };
        names.push(self.expected);
        names.extend(self.group);
        names
    }

    pub fn tasks(
        &self,
        file: &str,
        rows: Rows,
        notes: &mut Vec<String>,
    ) -> Result<Vec<Unsplit>, Problem> {
        self.check_fields_exist(file, &rows)?;
        self.check_answer_is_not_input(file, &rows)?;
        let tasks = rows.rows.into_iter().map(|row| self.task(row)).collect::<Result<_, _>>()?;
        let tasks = without_repeats(tasks, notes);
        if let Some(name) = self.group {
            let what = format!("no {}, and so no group", quoted(name));
            notes.extend(note_on(&tasks, &what, |one| one.group.is_none()));
        }
        let what = "an input that ends with an assistant message, which may give the answer away";
        notes.extend(note_on(&tasks, what, |one| {
            one.task.input.messages.last().is_some_and(|last| last.speaker == Speaker::Assistant)
        }));
        let what = "an answer too large to keep every digit, unless it is put in quotes";
        notes.extend(note_on(&tasks, what, |one| {
            let number = one.task.expected.as_ref().filter(|answer| answer.is_f64());
            number.and_then(Value::as_f64).is_some_and(|number| number.abs() >= i64::MAX as f64)
        }));
        Ok(tasks)
    }

    fn check_fields_exist(&self, file: &str, rows: &Rows) -> Result<(), Problem> {
        let input = match self.input {
            InputSource::Field(name) => Some(name),
            InputSource::Template(_) => None,
        };
        let expected = (self.needs_expected || self.expected_is_named).then_some(self.expected);
        for (key, name) in [("input", input), ("expected", expected), ("group", self.group)] {
            if let Some(name) = name
                && !rows.rows.iter().any(|row| field::find(&row.fields, name).is_some())
            {
                return Err(suggest::missing_field(file, rows, key, name, &self.wanted_fields()));
            }
        }
        Ok(())
    }

    /// Compares what the names find, since one field can be spelled in several ways.
    fn check_answer_is_not_input(&self, file: &str, rows: &Rows) -> Result<(), Problem> {
        let InputSource::Field(name) = self.input else { return Ok(()) };
        let found = rows.rows.iter().find_map(|Row { fields, .. }| {
            field::find(fields, name).zip(field::find(fields, self.expected))
        });
        if !found.is_some_and(|(input, answer)| std::ptr::eq(input, answer)) {
            return Ok(());
        }
        let (noun, name) = (rows.noun, quoted(name));
        Err(Problem::new(
            format!(
                "{file}: `input` and `expected` both name the {noun} {name}, so the agent would \
                 be given the answer"
            ),
            format!("set one of them to another {noun} {IN_SETTINGS}"),
        ))
    }

    fn task(&self, Row { place, mut fields }: Row) -> Result<Unsplit, Problem> {
        let here = |problem: Problem| problem.at(&place);
        // A task's id covers its fields, and should outlive a change in the order of columns.
        fields.sort_keys();
        limits::TASK_BYTES.check(json_size(&fields)).map_err(here)?;
        let input = self.input(&fields).map_err(here)?;
        let expected = filled(&fields, self.expected).map(without_padding);
        if expected.is_none() && self.needs_expected {
            return Err(here(unfilled("answer", self.expected)));
        }
        let group = self.group.and_then(|name| filled(&fields, name));
        let group = group.map(|value| text::fold(&field::as_text(value)));
        Ok(Unsplit { task: Task::new(place, input, expected, fields), group })
    }

    fn input(&self, fields: &Fields) -> Result<Input, Problem> {
        match &self.input {
            InputSource::Template(template) => template.render(fields).map(Input::from_text),
            InputSource::Field(name) => {
                let input = filled(fields, name).map(messages::input).transpose()?;
                let has_content = |input: &Input| !input.text().trim().is_empty();
                input.filter(has_content).ok_or_else(|| unfilled("input", name))
            }
        }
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

fn without_repeats(mut tasks: Vec<Unsplit>, notes: &mut Vec<String>) -> Vec<Unsplit> {
    let (mut first_places, mut example, rows) = (HashMap::new(), None, tasks.len());
    tasks.retain(|Unsplit { task, .. }| {
        let Some(first) = first_places.get(&task.id) else {
            first_places.insert(task.id, task.place.clone());
            return true;
        };
        example.get_or_insert_with(|| format!("{} repeats {first}", task.place));
        false
    });
    let dropped = count(rows - tasks.len(), "repeated row");
    notes.extend(example.map(|example| format!("left out {dropped} ({example})")));
    tasks
}

fn note_on(tasks: &[Unsplit], what: &str, applies: impl Fn(&&Unsplit) -> bool) -> Option<String> {
    let mut found = tasks.iter().filter(applies);
    let first = &found.next()?.task.place;
    Some(format!("found {} with {what} (first: {first})", count(found.count() + 1, "task")))
}
