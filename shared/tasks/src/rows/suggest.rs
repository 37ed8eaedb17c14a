//! The error for a field that no row has, with the field that was probably meant.

use evolve_domain::problem::closest;
use evolve_domain::{Problem, text};
use serde_json::Value;

use crate::field::{self, loose};
use crate::read::Rows;
use crate::wording::{IN_SETTINGS, listed, quoted};

/// In words. Anything longer is more likely a task, in a file with no header.
const LONGEST_NAME: usize = 3;
const INPUT_WORDS: &[&str] =
    &["input", "question", "prompt", "messages", "problem", "description", "query", "text"];
const ANSWER_WORDS: &[&str] =
    &["expected", "answer", "answers", "target", "label", "output", "ideal", "category", "intent"];

/// `key` is the setting that holds `name`. Fields that other settings have `taken` are not offered.
pub fn missing_field(file: &str, rows: &Rows, key: &str, name: &str, taken: &[&str]) -> Problem {
    let (fields, noun) = (&rows.rows[0].fields, rows.noun);
    let mut free = field::leaves(fields);
    let known = listed(free.iter().map(|(path, _)| path));
    free.retain(|(path, _)| !taken.iter().any(|name| loose(name) == loose(path)));
    let hint = match likely(key, name, &free) {
        Some(sentence) if text::words(sentence).len() > LONGEST_NAME && rows.is_table() => {
            format!("add a header such as `input,expected`, or set `{key}` {IN_SETTINGS}")
        }
        Some(path) => format!("set `{key} = {:?}` {IN_SETTINGS}", text::shorten(path, 60)),
        None => format!("add that {noun}, or set `{key}` to another {IN_SETTINGS}"),
    };
    Problem::new(format!("{file} has no {noun} {}\nits {noun}s are {known}", quoted(name)), hint)
}

fn likely<'a>(key: &str, name: &str, free: &'a [(String, &Value)]) -> Option<&'a str> {
    let paths = || free.iter().map(|(path, _)| path.as_str());
    let customary = |words: &[&str]| {
        words
            .iter()
            .find_map(|word| paths().find(|path| text::words(path).iter().any(|w| w == word)))
    };
    let longest_text = || {
        let prose =
            free.iter().filter(|(_, value)| value.as_str().is_some_and(|text| text.contains(' ')));
        let longest = prose.max_by_key(|(_, value)| value.as_str().map(str::len));
        longest.map(|(path, _)| path.as_str())
    };
    closest(name, paths()).or_else(|| match key {
        "input" => customary(INPUT_WORDS).or_else(longest_text),
        "expected" => {
            customary(ANSWER_WORDS).or_else(|| paths().next().filter(|_| free.len() == 1))
        }
        _ => None,
    })
}
