//! Finds which labels a reply names.

use std::ops::Range;

use super::words;

/// The labels that a reply settles on: the one in its last line, or else all that it names.
pub fn labels_chosen<'a>(reply: &str, labels: &'a [String]) -> Vec<&'a str> {
    let closing = labels_named(reply.trim_end().lines().next_back().unwrap_or_default(), labels);
    if closing.len() == 1 { closing } else { labels_named(reply, labels) }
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

/// Where `token` first stands in `text` with no letter or digit touching it.
fn find_token(text: &str, token: &str) -> Option<usize> {
    let apart = |c: Option<char>| !c.is_some_and(char::is_alphanumeric);
    text.match_indices(token).map(|(at, _)| at).find(|&at| {
        apart(text[..at].chars().next_back()) && apart(text[at + token.len()..].chars().next())
    })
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
}
