//! The passages that a prompt might do without: its halves, then their halves, down to paragraphs.

use std::cmp::Reverse;
use std::ops::Range;

use evolve_domain::harness::FilePath;
use evolve_domain::patch::Edit;
use evolve_domain::text::{placeholders, shorten};
use evolve_domain::verdict::saving::WORTHWHILE_SAVING;

/// Each cut with its summary, the longest first. None takes a placeholder, or a text in `kept`.
pub fn cuts<'a>(
    prompts: impl Iterator<Item = (&'a FilePath, &'a str)>,
    kept: &[&str],
) -> impl Iterator<Item = (String, Edit)> {
    let of_prompt = |(path, text)| spans(text).into_iter().map(move |span| (path, text, span));
    let mut spans: Vec<_> = prompts.flat_map(of_prompt).collect();
    spans.sort_by_key(|(.., span)| Reverse(span.len()));
    spans.into_iter().filter_map(move |(path, text, span)| {
        let (cut, rest) = (&text[span.clone()], [&text[..span.start], &text[span.end..]].concat());
        let is_needed =
            placeholders(&rest) != placeholders(text) || kept.iter().any(|it| cut.contains(it));
        let start = shorten(cut.trim().lines().next()?, 60);
        let summary = format!("Drop {} bytes of {path}, from {start:?}", cut.len());
        (!is_needed).then(|| (summary, Edit::Write { path: path.clone(), text: rest }))
    })
}

fn spans(text: &str) -> Vec<Range<usize>> {
    let mut edges = starts(text, |previous, _| previous.trim().is_empty());
    if edges.len() < 2 {
        edges = starts(text, |_, line| !line.starts_with(char::is_whitespace));
    }
    edges.push(text.len());
    let mut spans = Vec::new();
    halve(&edges, &mut spans);
    spans.retain(|span| span.len() as f64 >= WORTHWHILE_SAVING * text.len() as f64);
    spans
}

/// Where the body starts, and each later line that `begins` a passage, given the line before it.
/// Front matter is left alone, and a code block stays whole.
fn starts(text: &str, begins: fn(&str, &str) -> bool) -> Vec<usize> {
    let mut lines = text.split_inclusive('\n');
    let mut at = 0;
    if text.lines().next() == Some("---") {
        let mut fences = 0;
        while fences < 2
            && let Some(line) = lines.next()
        {
            fences += usize::from(line.trim_end() == "---");
            at += line.len();
        }
    }
    let (mut starts, mut previous, mut is_in_code) = (Vec::new(), "", false);
    for line in lines {
        if !is_in_code && !line.trim().is_empty() && (starts.is_empty() || begins(previous, line)) {
            starts.push(at);
        }
        is_in_code ^= line.trim_start().starts_with("```");
        (previous, at) = (line, at + line.len());
    }
    starts
}

fn halve(edges: &[usize], spans: &mut Vec<Range<usize>>) {
    if edges.len() > 2 {
        let middle = edges.len() / 2;
        for half in [&edges[..=middle], &edges[middle..]] {
            spans.push(half[0]..half[half.len() - 1]);
            halve(half, spans);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What each cut leaves.
    fn rests(text: &str) -> Vec<String> {
        let path = FilePath::try_from("prompt.md".to_owned()).unwrap();
        let rest = |(_, edit)| match edit {
            Edit::Write { text, .. } => text,
            other => panic!("{other:?}"),
        };
        cuts([(&path, text)].into_iter(), &["Keep me."]).map(rest).collect()
    }

    #[test]
    fn the_longest_passage_goes_first_and_a_lone_paragraph_goes_by_lines() {
        assert_eq!(rests("One.\n\nThe second.\n"), ["One.\n\n", "The second.\n"]);
        assert_eq!(rests("One.\r\nThe second.\r\n"), ["One.\r\n", "The second.\r\n"]);
        assert!(rests("One.\n").is_empty() && rests("").is_empty());
    }

    #[test]
    fn front_matter_placeholders_and_kept_texts_stay_and_code_goes_whole() {
        let (head, tail) = ("---\nname: a\n---\nUse {task}.\n\n", "Keep me.\n");
        assert_eq!(rests(&format!("{head}```\na\n\nb\n```\n\n{tail}")), [format!("{head}{tail}")]);
    }
}
