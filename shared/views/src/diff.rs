//! The difference between two harnesses, line by line.

use evolve_domain::harness::{Harness, Mode};
use evolve_domain::id::HarnessId;
use evolve_domain::patch::{self, Change};
use evolve_domain::router;
use evolve_domain::settings::Settings;
use evolve_domain::text::shorten;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MOST_FILES: usize = 40;
/// What a line takes of a diff's room beside its text, for the markup around it.
const BYTES_A_LINE: usize = 16;
/// Example memory is long and all alike, and its note says what matters.
const ROOM_FOR_MEMORY: usize = 1_000;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Diff {
    pub from: HarnessId,
    pub to: HarnessId,
    pub files: Vec<FileDiff>,
    pub files_left_out: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct FileDiff {
    pub path: String,
    pub added: usize,
    pub removed: usize,
    /// What its lines do not show, such as a new mode.
    pub notes: Vec<String>,
    pub is_binary: bool,
    pub is_deleted: bool,
    /// As in a unified diff, each starts with `+`, `-`, a space, `@` or `\`.
    pub lines: Vec<String>,
    pub is_cut: bool,
}

impl Diff {
    /// The files share `room`, in bytes.
    pub fn new(from: &Harness, to: &Harness, settings: &Settings, room: usize) -> Self {
        let mut changes = patch::changes(from, to);
        changes.sort_by_key(|change| router::is_part(change.path.as_str()));
        let shown = &changes[..changes.len().min(MOST_FILES)];
        let file = |change: &Change| {
            FileDiff::new(change, settings.is_memory(change.path), room / shown.len())
        };
        Self {
            from: from.id(),
            to: to.id(),
            files: shown.iter().map(file).collect(),
            files_left_out: changes.len() - shown.len(),
        }
    }
}

impl FileDiff {
    fn new(change: &Change, is_memory: bool, room: usize) -> Self {
        let text = change.diff();
        let all: Vec<_> = text.lines().skip_while(|line| !line.starts_with("@@")).collect();
        let count = |sign| all.iter().filter(|line| line.starts_with(sign)).count();
        let (added, removed) = (count('+'), count('-'));

        let is_routes = change.path.as_str() == router::ROUTES;
        let mut left = if is_memory || is_routes { room.min(ROOM_FOR_MEMORY) } else { room };
        let mut lines = Vec::new();
        for line in &all {
            if left <= BYTES_A_LINE {
                break;
            }
            lines.push(shorten(line, left).into_owned());
            left = left.saturating_sub(line.len() + BYTES_A_LINE);
        }
        let memory = is_memory.then(|| {
            format!(
                "This example memory gains {added} train tasks with their answers, so deploying it \
                 deploys that text. It gains no validation or test task."
            )
        });
        let routes = is_routes.then(|| {
            format!(
                "Each task goes to the sibling that did best on the most alike of these {added} train \
                 tasks, so deploying this deploys their text. Only the built-in agent routes."
            )
        });
        Self {
            path: change.path.to_string(),
            added,
            removed,
            notes: notes(change).chain(memory).chain(routes).collect(),
            is_binary: change.texts().is_none(),
            is_deleted: change.after.is_none(),
            is_cut: lines != all,
            lines,
        }
    }
}

fn notes(change: &Change) -> impl Iterator<Item = String> {
    let life = match (change.before.map(|file| file.mode), change.after.map(|file| file.mode)) {
        (_, None) => Some("The file is deleted."),
        (None, Some(Mode::Regular)) => Some("A new file."),
        (None, Some(Mode::Executable)) => Some("A new file, which is executable."),
        (Some(Mode::Regular), Some(Mode::Executable)) => Some("It is made executable."),
        (Some(Mode::Executable), Some(Mode::Regular)) => Some("It is no longer executable."),
        _ => None,
    };
    let binary = change.after.filter(|_| change.texts().is_none());
    let binary = binary.map(|file| format!("Not text: {} bytes.", file.bytes.len()));
    life.map(String::from).into_iter().chain(binary)
}
