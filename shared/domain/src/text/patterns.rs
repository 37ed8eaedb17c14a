//! What is found in text by a regular expression.

use std::collections::BTreeSet;
use std::sync::LazyLock;

/// A number as people write it: `1,234.5`, `-$5`, `.5`, `1e3` or `3/4`. A minus sign counts only where
/// it cannot be a hyphen, and digits inside a word do not count.
pub const NUMBER: &str = concat!(
    r"(?:(?-u:\B)[-−][$€£]?)?",
    r"(?-u:\b(?:\d{1,3}(?:,\d{3})+\b|\d+)(?:\.\d+)?|\B\.\d+)",
    r"(?-u:[eE][-+]?\d+|/\d+)?",
);

/// The pattern's last match, or that match's first group if it has one.
pub fn last_match<'a>(pattern: &regex::Regex, text: &'a str) -> Option<&'a str> {
    let found = pattern.captures_iter(text).last()?;
    found.get(1).or(found.get(0)).map(|found| found.as_str())
}

/// Each `{{ name }}`, `${name}`, `{name}` and `%(name)s`, without its spaces.
pub fn placeholders(text: &str) -> BTreeSet<String> {
    static PLACEHOLDER: LazyLock<regex::Regex> = LazyLock::new(|| {
        let pattern = r"\{\{\s*[A-Za-z_][\w.]*\s*\}\}|\$?\{[A-Za-z_][\w.]*\}|%\(\w+\)s";
        regex::Regex::new(pattern).expect("the pattern is valid")
    });
    PLACEHOLDER
        .find_iter(text)
        .map(|found| found.as_str().replace(char::is_whitespace, ""))
        .collect()
}
