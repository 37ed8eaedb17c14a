//! Reading and trimming what people and models write.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use serde::de::DeserializeOwned;
use unicode_normalization::UnicodeNormalization;

/// A number as people write it: `1,234.5`, `-$5`, `.5`, `1e3` or `3/4`. A minus sign counts only where
/// it cannot be a hyphen, and digits inside a word do not count.
pub const NUMBER: &str = concat!(
    r"(?:(?-u:\B)[-−][$€£]?)?",
    r"(?-u:\b(?:\d{1,3}(?:,\d{3})+\b|\d+)(?:\.\d+)?|\B\.\d+)",
    r"(?-u:[eE][-+]?\d+|/\d+)?",
);

/// Lower case, single spaces and composed accents: the form in which two inputs are duplicates.
pub fn fold(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase().nfc().collect()
}

/// The text's words in lower case, without punctuation. `card_arrival` is two words.
pub fn words(text: &str) -> Vec<String> {
    // Scripts written without spaces have no word breaks to find, so each character is a word.
    let unspaced = |c: char| matches!(c, '\u{0e00}'..='\u{0eff}' | '\u{3040}'..='\u{9fff}');
    let mut words = Vec::new();
    for run in text.split(|c: char| !c.is_alphanumeric()) {
        for piece in run.split_inclusive(unspaced) {
            let (spaced, last) = piece.split_at(piece.find(unspaced).unwrap_or(piece.len()));
            words.extend(
                [spaced, last].into_iter().filter(|w| !w.is_empty()).map(str::to_lowercase),
            );
        }
    }
    words
}

/// The labels that `text` names, in order of first mention. A label inside a mention of a longer
/// one does not count: "top up failed" names `top_up_failed` and not `top_up`.
fn labels_named<'a>(text: &str, labels: &'a [String]) -> Vec<&'a str> {
    if let Some(label) = labels.iter().find(|label| label.trim() == text.trim()) {
        return vec![label];
    }
    let said = words(text);
    let mut mentions: Vec<(Range<usize>, &str)> = Vec::new();
    for label in labels {
        let wanted = words(label);
        // `C++` and `C#` differ only in their signs, and the option `(A)` is not the article.
        let literal = wanted.concat().chars().count() < 2 && label.is_ascii();
        if literal {
            let at = find_token(text, label.trim()).map(|at| words(&text[..at]).len());
            mentions.extend(at.map(|at| (at..at + 1, label.as_str())));
        } else if !wanted.is_empty() {
            let starts = said.windows(wanted.len()).enumerate().filter(|(_, w)| *w == wanted);
            mentions.extend(starts.map(|(at, _)| (at..at + wanted.len(), label.as_str())));
        }
    }
    mentions.sort_by_key(|(span, label)| (span.start, std::cmp::Reverse((span.end, label.len()))));
    let (mut named, mut covered) = (Vec::new(), 0);
    for (span, label) in mentions {
        if span.end > covered && !named.contains(&label) {
            named.push(label);
        }
        covered = covered.max(span.end);
    }
    if named.is_empty() {
        named.extend(labels.iter().find(|label| words(label) == said).map(String::as_str));
    }
    named
}

/// The labels that a reply settles on: the one in its last line, or else all that it names.
pub fn labels_chosen<'a>(reply: &str, labels: &'a [String]) -> Vec<&'a str> {
    let closing = labels_named(reply.trim_end().lines().next_back().unwrap_or_default(), labels);
    if closing.len() == 1 { closing } else { labels_named(reply, labels) }
}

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

/// Where `token` first stands in `text` with no letter or digit touching it.
fn find_token(text: &str, token: &str) -> Option<usize> {
    let apart = |c: Option<char>| !c.is_some_and(char::is_alphanumeric);
    text.match_indices(token).map(|(at, _)| at).find(|&at| {
        apart(text[..at].chars().next_back()) && apart(text[at + token.len()..].chars().next())
    })
}

/// At most about `limit` bytes of `text`, with the middle left out.
pub fn shorten(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    let head = text.floor_char_boundary(limit / 2);
    let tail = text.ceil_char_boundary(text.len() - limit / 2);
    format!("{} […{} bytes left out…] {}", &text[..head], tail - head, &text[tail..]).into()
}

/// The first JSON object or array in `text` that reads as a `T`, and its source. Models wrap JSON
/// in prose and code fences, and the JSON may itself hold fences, so fences are never searched for.
pub fn find_json<T: DeserializeOwned>(text: &str) -> Result<(T, &str), String> {
    const MOST_STARTS: usize = 64;
    let (mut complaint, mut skip_to) = (None, 0);
    for (start, _) in text.match_indices(['{', '[']).take(MOST_STARTS) {
        if start < skip_to {
            continue;
        }
        let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter();
        let error = match values.next().expect("the text starts with a bracket") {
            Ok(value) => {
                skip_to = start + values.byte_offset();
                match serde_json::from_value(value) {
                    Ok(found) => return Ok((found, &text[start..skip_to])),
                    Err(error) => error,
                }
            }
            Err(error) => error,
        };
        complaint.get_or_insert(error.to_string());
    }
    Err(complaint.unwrap_or_else(|| "it holds no JSON".to_owned()))
}

/// A Markdown code block that `text` cannot close, whatever it holds.
pub fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.strip_suffix('\n').unwrap_or(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_are_found_as_people_write_them() {
        let check = |labels: &[&str], text, expected: &[&str]| {
            let labels: Vec<String> = labels.iter().map(|&l| l.into()).collect();
            assert_eq!(labels_named(text, &labels), expected, "{text}");
        };
        check(&["top_up", "top_up_failed"], "It is Top-up failed.", &["top_up_failed"]);
        check(&["yes", "no"], "No, not my eyes", &["no"]);
        check(&["yes", "no"], "yes or no", &["yes", "no"]);
        check(&["(A)", "(B)"], "It is a close call: (B).", &["(B)"]);
        check(&["(A)", "(B)"], "b", &["(B)"]);
        check(&["C", "C++", "C#"], "I would use C++", &["C++"]);
        check(&["1", "-1"], "It is -1.", &["-1"]);
        check(&["退款", "发票"], "这是退款问题", &["退款"]);
        check(&["yes", "no"], "", &[]);
    }

    #[test]
    fn json_is_found_in_prose_with_its_fences_intact() {
        #[derive(serde::Deserialize)]
        struct Reply {
            text: String,
        }
        let reply = "See [1] and {x}:\n```json\n{\"text\": \"```sh\\nls\\n```\"}\n```";
        assert_eq!(find_json::<Reply>(reply).unwrap().0.text, "```sh\nls\n```");
        assert!(find_json::<Reply>("{\"quoted\": {\"text\": \"inner\"}}").is_err());
    }

    #[test]
    fn quoted_text_cannot_close_its_fence() {
        assert_eq!(fenced("a\n````\nb"), "`````\na\n````\nb\n`````");
    }
}
