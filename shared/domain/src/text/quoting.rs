//! Fits one text inside another.

use std::borrow::Cow;

/// At most about `limit` bytes of `text`, with the middle left out.
pub fn shorten(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    let head = text.floor_char_boundary(limit / 2);
    let tail = text.ceil_char_boundary(text.len() - limit / 2);
    format!("{} […{} bytes left out…] {}", &text[..head], tail - head, &text[tail..]).into()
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
    fn quoted_text_cannot_close_its_fence() {
        assert_eq!(fenced("a\n````\nb"), "`````\na\n````\nb\n`````");
    }
}
