//! The rest of the folder, of which a command agent gets a copy: what is too large for that, and
//! what gives the answers away.

use std::cmp::Reverse;
use std::fs;
use std::path::Path;

use evolve_domain::harness::{MAX_BYTES, MAX_FILES, is_left_out};
use evolve_domain::task::Task;
use walkdir::WalkDir;

use super::agent::Agent;
use super::draft::{Draft, list, some_of};
use super::folder::{Folder, is_within};
use crate::project::{holds_packages, is_namesake};

/// The copy is made for every rollout, so it is kept well under the limits.
const SHARE_OF_THE_LIMITS: f64 = 0.25;
const MOST_BYTES_SEARCHED: u64 = 64 << 20;
const TASKS_SOUGHT: usize = 12;

/// `hidden` are the files that the agent never gets.
pub fn describe(
    folder: &Folder,
    agent: &Agent,
    hidden: &[String],
    tasks: &[Task],
    draft: &mut Draft,
) {
    let script = agent.program().and_then(|program| program.script());
    let in_place = agent.evolving.iter().chain(hidden).map(String::as_str).chain(script);
    let links = links(folder, &in_place.collect::<Vec<_>>());
    if !links.is_empty() {
        draft.guess("agent", "link", list(&links), "linked in, read-only, and not copied");
        draft.explain("Linked", format!("{}: too large to copy for each rollout", some_of(&links)));
    }
    let is_hidden = |name: &str| {
        hidden.iter().any(|file| {
            name == file || is_namesake(&folder.root.join(name), &folder.root.join(file))
        })
    };
    let telling = holding_answers(folder, folder.files().filter(|name| !is_hidden(name)), tasks);
    if !telling.is_empty() {
        draft.caution(format!(
            "The agent can read {}, where answers seem to be. Move that out of this folder, or \
             code that a model writes could look them up",
            some_of(&telling)
        ));
    }
}

/// Installed packages below the top, and then the largest parts until the rest is light.
fn links(folder: &Folder, in_place: &[&str]) -> Vec<String> {
    let (mut links, mut parts) = (Vec::new(), Vec::new());
    for name in parts_of(folder, "", in_place) {
        match holds_packages(&folder.root.join(&name)) {
            // Those at the top are linked unasked.
            true => links.extend(name.contains('/').then_some(name)),
            false => parts.push((weight(&folder.root.join(&name)), name)),
        }
    }
    parts.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
    let mut rest: f64 = parts.iter().map(|(weight, _)| weight).sum();
    // A link to a small file saves nothing.
    for (weight, name) in parts.into_iter().take_while(|(weight, _)| *weight > 0.005) {
        if rest > SHARE_OF_THE_LIMITS {
            rest -= weight;
            links.push(name);
        }
    }
    links.sort();
    links
}

/// The largest pieces of `within` that hold nothing of `in_place`.
fn parts_of(folder: &Folder, within: &str, in_place: &[&str]) -> Vec<String> {
    let entries = fs::read_dir(folder.root.join(within)).into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    let names = names.filter(|name| !is_left_out(name)).take(MAX_FILES);
    let mut parts = Vec::new();
    for name in names.map(|name| Path::new(within).join(name).display().to_string()) {
        if in_place.iter().any(|place| is_within(&name, place)) {
            continue;
        }
        match in_place.iter().any(|place| is_within(place, &name)) {
            true => parts.extend(parts_of(folder, &name, in_place)),
            false => parts.push(name),
        }
    }
    parts
}

/// The share of the limits on support files that `path` takes up, counted no further than matters.
fn weight(path: &Path) -> f64 {
    let is_copied = |entry: &walkdir::DirEntry| {
        !is_left_out(&entry.file_name().to_string_lossy()) && !holds_packages(entry.path())
    };
    let entries = WalkDir::new(path).follow_links(true).into_iter().filter_entry(is_copied);
    let mut weight = 0.0;
    for metadata in entries.flatten().filter_map(|entry| entry.metadata().ok()) {
        weight += 1.0 / MAX_FILES as f64 + metadata.len() as f64 / MAX_BYTES as f64;
        if weight > SHARE_OF_THE_LIMITS {
            break;
        }
    }
    weight
}

/// Files that have both the input and the answer of several tasks, from a sample.
fn holding_answers<'a>(
    folder: &Folder,
    files: impl Iterator<Item = &'a str>,
    tasks: &[Task],
) -> Vec<&'a str> {
    let sample = tasks.iter().step_by(tasks.len().div_ceil(TASKS_SOUGHT).max(1));
    let marks = sample.filter_map(|task| Some([mark(&task.input.text()), mark(&task.answer()?)]));
    let marks: Vec<_> = marks.collect();
    let mut room = MOST_BYTES_SEARCHED;
    let fits = |name: &&str| room.checked_sub(folder.size(name)).map(|rest| room = rest).is_some();
    let holds_answers = |name: &&str| {
        let text = fs::read_to_string(folder.root.join(name)).unwrap_or_default();
        let found = marks.iter().filter(|pair| pair.iter().all(|mark| text.contains(mark)));
        found.count() >= marks.len().clamp(1, 3)
    };
    files.filter(fits).filter(holds_answers).collect()
}

/// The longest stretch of `text` that reads the same however a format quotes it.
fn mark(text: &str) -> String {
    let pieces = text.split(|c: char| c.is_control() || !c.is_ascii() || "\"'\\".contains(c));
    let longest = pieces.map(str::trim).min_by_key(|piece| Reverse(piece.len()));
    longest.filter(|piece| piece.len() * 4 >= text.len().min(80)).unwrap_or(text).to_owned()
}
