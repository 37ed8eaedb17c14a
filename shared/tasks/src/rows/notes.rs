//! What the user should hear about one file's tasks.

use std::collections::HashMap;

use evolve_domain::task::Speaker;
use serde_json::Value;

use super::Unsplit;
use crate::wording::{count, quoted};

pub fn oddities(tasks: &[Unsplit], group: Option<&str>, notes: &mut Vec<String>) {
    if let Some(name) = group {
        let what = format!("no {}, and so no group", quoted(name));
        notes.extend(note_on(tasks, &what, |one| one.group.is_none()));
    }
    let what = "an input that ends with an assistant message, which may give the answer away";
    notes.extend(note_on(tasks, what, |one| {
        one.task.input.messages.last().is_some_and(|last| last.speaker == Speaker::Assistant)
    }));
    let what = "an answer too large to keep every digit, unless it is put in quotes";
    notes.extend(note_on(tasks, what, |one| {
        let number = one.task.expected.as_ref().filter(|answer| answer.is_f64());
        number.and_then(Value::as_f64).is_some_and(|number| number.abs() >= i64::MAX as f64)
    }));
}

pub fn without_repeats(mut tasks: Vec<Unsplit>, notes: &mut Vec<String>) -> Vec<Unsplit> {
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
