//! Moves a task's files, and takes the move back out of a trajectory.
//!
//! A new path is the old one with a mark put in. So a name that tells something, such as
//! `sales-2019.csv`, still tells it, and deleting the marks undoes the move in any text.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::Shift;
use crate::harness::{File, FilePath, Files};
use crate::task::{Input, Message, Part};
use crate::trajectory::Trajectory;

const MARK: &str = "w7k2q";
static MARKS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!("{MARK}(/|[0-9]{{4,}}_)")).unwrap());

/// Any other file may be code, or one that a program finds by its name.
const DOCUMENTS: [&str; 17] = [
    "csv", "docx", "eml", "gif", "html", "jpeg", "jpg", "json", "jsonl", "log", "md", "pdf", "png",
    "tsv", "txt", "xlsx", "xml",
];

pub struct Relocation {
    shift: Shift,
    paths: BTreeMap<FilePath, FilePath>,
    /// The names that change, as a text would give them, and what each becomes.
    names: BTreeMap<String, String>,
    any_name: Regex,
}

impl Relocation {
    /// `None` if the shift moves no file, or if the move could change what the task means.
    pub fn of(shift: Shift, input: &Input) -> Option<Self> {
        let old = || input.files.keys();
        let (names, moved): (BTreeMap<_, _>, Vec<_>) = match shift {
            _ if input.files.is_empty() => return None,
            Shift::FileNames if old().all(is_a_document) => {
                // Counting down, so that a listing comes out in reverse.
                let own: BTreeSet<_> = old().map(file_name).collect();
                let numbered = own.into_iter().rev().zip(1..);
                let names: BTreeMap<_, _> = numbered
                    .map(|(name, number)| (name.to_owned(), format!("{MARK}{number:04}_{name}")))
                    .collect();
                let renamed = old().map(|path| {
                    let (path, name) = (path.as_str(), file_name(path));
                    format!("{}{}", &path[..path.len() - name.len()], names[name])
                });
                let renamed = renamed.collect();
                (names, renamed)
            }
            Shift::FileLayout => {
                // A name with neither a dot nor a slash cannot be told from a word.
                let tops = old().filter_map(|path| path.as_str().split_inclusive('/').next());
                let tops = tops.filter(|top| top.contains(['.', '/']));
                let names = tops.map(|top| (top.to_owned(), format!("{MARK}/{top}")));
                (names.collect(), old().map(|path| format!("{MARK}/{path}")).collect())
            }
            _ => return None,
        };
        let moved = moved.into_iter().map(|path| FilePath::try_from(path).ok());
        let paths = old().cloned().zip(moved).map(|(old, new)| Some((old, new?)));
        let paths = paths.collect::<Option<_>>()?;
        let mut patterns: Vec<_> = names.keys().map(|name| regex::escape(name)).collect();
        patterns.sort_by_key(|pattern| Reverse(pattern.len()));
        let any_name = Regex::new(&patterns.join("|")).ok()?;

        let relocation = Self { shift, paths, names, any_name };
        // The files' contents never change, so a name that one of them gives would lead nowhere.
        let breaks_links = shift == Shift::FileNames
            && input.files.values().filter_map(File::text).any(|text| relocation.is_named_in(text));
        let has_marks =
            input.text().contains(MARK) || old().any(|path| path.as_str().contains(MARK));
        (!breaks_links && !has_marks).then_some(relocation)
    }

    /// Whether `text` gives a name that the move changes.
    pub fn is_named_in(&self, text: &str) -> bool {
        self.rename_in(text) != text
    }

    /// The task with its files moved, and its messages naming them where they now are.
    pub fn apply(&self, input: &Input) -> Input {
        let mut messages = input.messages.clone();
        for text in messages.iter_mut().flat_map(texts) {
            *text = self.rename_in(text).into_owned();
        }
        let files = input.files.iter().map(|(path, file)| (self.paths[path].clone(), file.clone()));
        Input { messages, files: files.collect::<Files>() }
    }

    /// The trajectory as if no file had moved, which is how every scorer expects it.
    pub fn undo(&self, mut trajectory: Trajectory) -> Trajectory {
        let Trajectory { steps, output, changed_files, performed, .. } = &mut trajectory;
        let said = steps.iter_mut().flat_map(|step| texts(&mut step.message));
        let arguments = performed.iter_mut().flatten().map(|(_, arguments)| arguments);
        for text in said.chain(arguments).chain([output]) {
            *text = unmarked(text).into_owned();
        }

        let mut changes = Vec::from_iter(std::mem::take(&mut changed_files.kept));
        // What was written where a file used to be has missed that file.
        changes.retain(|(path, _)| !self.paths.contains_key(path));
        changes.sort_by_key(|(path, _)| path.as_str().contains(MARK));
        for (path, file) in changes {
            let old = FilePath::try_from(unmarked(path.as_str()).into_owned()).unwrap_or(path);
            let file = file.map(|file| match file.text().map(unmarked) {
                Some(Cow::Owned(text)) => File { bytes: text.into(), mode: file.mode },
                _ => file.clone(),
            });
            changed_files.kept.insert(old, file);
        }
        trajectory
    }

    fn rename_in<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.any_name.replace_all(text, |found: &Captures| {
            let found = found.get(0).expect("a match has a whole");
            let (before, name, after) =
                (&text[..found.start()], found.as_str(), &text[found.end()..]);
            let new = self.names.get(name).filter(|_| self.stands_alone(before, name, after));
            new.map_or(name, String::as_str).to_owned()
        })
    }

    /// Whether the text means this file, and not one whose name or path merely holds its name.
    fn stands_alone(&self, before: &str, name: &str, after: &str) -> bool {
        let in_a_word = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        let may_have_a_folder = self.shift == Shift::FileNames;
        let before = before.strip_suffix("./").filter(|_| !may_have_a_folder).unwrap_or(before);
        let begins_earlier =
            before.ends_with(|c| in_a_word(c) || c == '.' || c == '/' && !may_have_a_folder);
        let goes_on = after.strip_prefix('.').unwrap_or(after).starts_with(in_a_word);
        !begins_earlier && (name.ends_with('/') || !goes_on)
    }
}

/// The text as it would be had no file moved.
pub fn unmarked(text: &str) -> Cow<'_, str> {
    MARKS.replace_all(text, "")
}

fn file_name(path: &FilePath) -> &str {
    path.as_str().rsplit('/').next().unwrap_or_default()
}

fn is_a_document(path: &FilePath) -> bool {
    let kind = file_name(path).rsplit_once('.').map(|(_, kind)| kind.to_ascii_lowercase());
    kind.is_some_and(|kind| DOCUMENTS.contains(&kind.as_str()))
}

fn texts(message: &mut Message) -> impl Iterator<Item = &mut String> {
    message.parts.iter_mut().filter_map(|part| match part {
        Part::Text { text } | Part::ToolResult { text, .. } => Some(text),
        Part::ToolCall { arguments, .. } => Some(arguments),
        Part::Image { .. } => None,
    })
}
