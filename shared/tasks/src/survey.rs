//! What a file holds, and which of its fields look like the parts of a task.

use std::collections::HashSet;
use std::path::Path;

use evolve_domain::{Problem, text};
use serde_json::Value;

use crate::field::{self, Fields};
use crate::read;

/// Words in the names of fields, the most telling first.
const INPUT_WORDS: &str = "input question prompt query messages conversation instruction problem \
    request message utterance text description task";
const ANSWER_WORDS: &str = "expected answer answers target label labels gold truth reference ideal \
    correct solution category intent class output response completion";
const RUBRIC_WORDS: &str = "rubric criteria";
const EXPECTATION_WORDS: &str = "expectations assertions";
const GROUP_WORDS: &str = "group conversation session thread customer user";
/// Whole names of fields that an input makes little sense without.
const CONTEXT_NAMES: &str = "instruction context passage document input choices options";
/// These mark a key, a remark or an earlier run's result, which is neither input nor answer.
const ASIDE_WORDS: &str = "id idx index uuid hash md5 url system predicted prediction actual model \
    note notes comment comments files images";

/// Enough rows to tell what a field is.
const ROWS_LOOKED_AT: usize = 200;

/// Fields are given by name or path, as `[tasks]` takes them.
#[derive(Debug)]
pub struct Survey {
    pub rows: usize,
    /// The key of the list, in a document that holds more than its tasks.
    pub list: Option<String>,
    pub fields: Vec<String>,
    pub input: Option<Guess>,
    /// Fields that seem to belong with the input.
    pub context: Vec<String>,
    pub expected: Option<Guess>,
    pub rubric: Option<String>,
    pub expectations: Option<String>,
    pub group: Option<String>,
    /// Rows with one input, or of one group, count as one.
    pub independent_rows: usize,
}

#[derive(Debug)]
pub struct Guess {
    pub field: String,
    /// Whether its name says so. If not, only its content does.
    pub is_by_name: bool,
}

/// `path` is relative to `folder`. An `input` or `expected` that is given is taken on trust.
pub fn survey(
    folder: &Path,
    path: &Path,
    input: Option<&str>,
    expected: Option<&str>,
) -> Result<Survey, Problem> {
    let defaults = serde_json::from_value(Fields::new().into()).expect("no key is required");
    let rows = read::rows(folder, path, &defaults, &[], &mut Vec::new())?.rows;
    let (list, rows) = unwrap_list(rows.into_iter().map(|row| row.fields).collect());
    let fields = paths(&rows);
    let mut free = Free { rows: &rows, paths: fields.clone() };
    free.paths.retain(|path| ![input, expected].contains(&Some(path)));

    let by_name = |field| Guess { field, is_by_name: true };
    let by_content = |field| Guess { field, is_by_name: false };
    let (rubric, expectations) = (free.named(RUBRIC_WORDS), free.named(EXPECTATION_WORDS));
    let expected = expected.map(str::to_owned).or_else(|| free.named(ANSWER_WORDS)).map(by_name);
    let input = input.map(str::to_owned).or_else(|| free.named(INPUT_WORDS)).map(by_name);
    let input = input.or_else(|| free.longest_text().map(by_content));
    let (context, group) = (free.context(), free.group());
    let is_graded = rubric.is_some() || expectations.is_some();
    let expected = expected.or_else(|| free.last().filter(|_| !is_graded).map(by_content));

    let unit = group.as_ref().or(input.as_ref().map(|input| &input.field));
    let unit = unit.filter(|_| group.is_some() || context.is_empty());
    let independent_rows = unit.map_or(rows.len(), |path| distinct(&rows, path));
    Ok(Survey {
        rows: rows.len(),
        list,
        fields,
        input,
        context,
        expected,
        rubric,
        expectations,
        group,
        independent_rows,
    })
}

/// A lone row stands for its longest list of objects, if it has one.
fn unwrap_list(rows: Vec<Fields>) -> (Option<String>, Vec<Fields>) {
    let [document] = &rows[..] else { return (None, rows) };
    let lists = field::leaves(document).into_iter().filter_map(|(path, value)| {
        let items = value.as_array()?.iter().map(|item| item.as_object().cloned());
        Some((path, items.collect::<Option<Vec<_>>>().filter(|items| !items.is_empty())?))
    });
    match lists.max_by_key(|(_, items)| items.len()) {
        Some((path, items)) => (Some(path), items),
        None => (None, rows),
    }
}

/// Each top-level field, and then the values nested in them.
fn paths(rows: &[Fields]) -> Vec<String> {
    const MOST_FIELDS: usize = 200;
    let rows = || rows.iter().take(ROWS_LOOKED_AT);
    let own = rows().flat_map(|row| row.keys().cloned());
    let nested = rows().flat_map(field::leaves).map(|(path, _)| path);
    let mut seen = HashSet::new();
    own.chain(nested).filter(|path| seen.insert(path.clone())).take(MOST_FIELDS).collect()
}

fn filled<'a>(rows: &'a [Fields], path: &str) -> impl Iterator<Item = &'a Value> {
    let values = rows.iter().filter_map(move |row| field::find(row, path));
    values.filter(|value| !field::is_blank(value))
}

/// A row that lacks the field is like no other.
fn distinct(rows: &[Fields], path: &str) -> usize {
    let values: Vec<_> = filled(rows, path).map(field::as_text).collect();
    rows.len() - values.len() + values.iter().collect::<HashSet<_>>().len()
}

/// `expectedOutput` and `expected_output` are the same two words.
fn words_of(path: &str) -> Vec<String> {
    let mut spaced = String::new();
    for letter in path.rsplit('.').next().unwrap_or(path).chars() {
        if letter.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(letter);
    }
    text::words(&spaced)
}

fn has_one_of(path: &str, words: &str) -> bool {
    words_of(path).iter().any(|own| words.split(' ').any(|word| word == own))
}

/// The fields that have no part yet. Each method takes what it returns.
struct Free<'a> {
    rows: &'a [Fields],
    paths: Vec<String>,
}

impl Free<'_> {
    fn named(&mut self, words: &str) -> Option<String> {
        let found = words.split(' ').find_map(|word| {
            let matching = self.usable().filter(|path| has_one_of(path, word));
            matching.min_by_key(|path| words_of(path).len())
        });
        self.take(found.cloned())
    }

    fn longest_text(&mut self) -> Option<String> {
        let length = |path: &str| -> usize {
            filled(self.sample(), path).filter_map(Value::as_str).map(str::len).sum()
        };
        let found = self.usable().filter(|path| length(path) > 0).max_by_key(|path| length(path));
        self.take(found.cloned())
    }

    /// By custom, the answer is a table's last column.
    fn last(&mut self) -> Option<String> {
        let varies =
            |path: &str| self.rows.iter().any(|row| row.get(path) != self.rows[0].get(path));
        let found =
            self.usable().filter(|path| self.rows[0].contains_key(*path) && varies(path)).last();
        self.take(found.cloned())
    }

    fn context(&mut self) -> Vec<String> {
        let belongs = |path: &mut String| {
            CONTEXT_NAMES.split(' ').any(|name| name == path.to_lowercase())
                && self.rows.iter().all(|row| row.contains_key(path))
        };
        self.paths.extract_if(.., belongs).collect()
    }

    /// A field with a few values that many rows share is a category, and would leave nothing to split.
    fn group(&mut self) -> Option<String> {
        let groups = (self.rows.len() / 5).clamp(2, 20)..self.rows.len();
        let is_key = |path: &str| words_of(path).iter().skip(1).all(|word| word == "id");
        let found = self.paths.iter().find(|path| {
            has_one_of(path, GROUP_WORDS)
                && is_key(path)
                && groups.contains(&distinct(self.rows, path))
        });
        self.take(found.cloned())
    }

    fn usable(&self) -> impl Iterator<Item = &String> {
        let is_mostly_filled =
            |path: &str| filled(self.sample(), path).count() * 2 > self.sample().len();
        self.paths
            .iter()
            .filter(move |path| !has_one_of(path, ASIDE_WORDS) && is_mostly_filled(path))
    }

    fn sample(&self) -> &[Fields] {
        &self.rows[..self.rows.len().min(ROWS_LOOKED_AT)]
    }

    /// What holds the field, or lies in it, goes too: an input must not carry the answer along.
    fn take(&mut self, found: Option<String>) -> Option<String> {
        let found = found?;
        let is_within = |inner: &str, outer: &str| inner.starts_with(&format!("{outer}."));
        self.paths
            .retain(|path| *path != found && !is_within(path, &found) && !is_within(&found, path));
        Some(found)
    }
}
