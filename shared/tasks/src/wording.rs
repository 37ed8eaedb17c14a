//! Phrases that this crate's messages share.

use evolve_domain::text;

pub const IN_SETTINGS: &str = "under [tasks] in evolve.toml";

/// `1 task`, `2 tasks`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A name or value from the user's file, on one short line.
pub fn quoted(name: &str) -> String {
    format!("`{}`", text::shorten(name, 60).replace(char::is_control, " "))
}

/// Names in a sentence: `a`, `b` and `c`.
pub fn listed(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    const MOST_SHOWN: usize = 20;
    let mut names = names.into_iter();
    let mut shown: Vec<_> =
        names.by_ref().take(MOST_SHOWN).map(|name| quoted(name.as_ref())).collect();
    let last = match names.count() {
        0 => shown.pop().unwrap_or_else(|| "none".to_owned()),
        rest => format!("{rest} more"),
    };
    if shown.is_empty() { last } else { format!("{} and {last}", shown.join(", ")) }
}
