//! Separates an answer from the reasoning that some models write before it.

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";

pub fn without_thinking(reply: &str) -> &str {
    let mut answer = match reply.split_once(CLOSE) {
        // Some chat templates write the opening tag into the prompt. In a reply that starts as
        // JSON or code, the closing tag is only being quoted.
        Some((before, after))
            if !before.contains(OPEN) && !before.trim_start().starts_with(['{', '`']) =>
        {
            after.trim_start()
        }
        _ => reply,
    };
    while let Some(thinking) = answer.trim_start().strip_prefix(OPEN) {
        answer = thinking.split_once(CLOSE).map_or("", |(_, after)| after.trim_start());
    }
    answer
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_leading_thinking_is_removed() {
        let check = |reply, expected| assert_eq!(without_thinking(reply), expected);
        check("\n<think>a</think>\n\n42\n", "42\n");
        check("<think>a</think> <think>b</think>42", "42");
        check("<think>never closed", "");
        check("opened in the prompt\n</think>\n42", "42");
        check("<think>a</think>end with </think>", "end with </think>");
        for kept in ["  indented\n", "use <think>a</think> tags", r#"{"stop": "</think>"}"#] {
            check(kept, kept);
        }
    }
}
