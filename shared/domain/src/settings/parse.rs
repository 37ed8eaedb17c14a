//! TOML, with errors that give the line and a remedy.

use serde::de::DeserializeOwned;

use crate::problem::{Problem, closest};

pub fn parse_toml<T: DeserializeOwned>(file: &str, text: &str) -> Result<T, Problem> {
    toml::from_str(text).map_err(|error| {
        let (what, hint) = explain(error.message());
        match error.span().filter(|span| *span != (0..0)) {
            Some(span) => {
                let line = text[..text.floor_char_boundary(span.start)].split('\n').count();
                Problem::new(format!("{file} line {line}: {what}"), hint)
            }
            None => Problem::new(format!("{file}: {what}"), hint),
        }
    })
}

/// Serde reports an unknown name as "unknown field `x`, expected one of `a`, `b`".
fn explain(message: &str) -> (String, String) {
    let mut quoted = message.split('`').skip(1).step_by(2);
    let name = quoted.next().unwrap_or_default();
    let what = match message.split(" `").next() {
        Some("unknown field") => format!("unknown key `{name}`"),
        Some("unknown variant") => format!("unknown value `{name}`"),
        Some("missing field") => return (format!("`{name}` is missing"), format!("add `{name}`")),
        _ => return mistyped(message.trim_end()),
    };
    let known: Vec<_> = quoted.collect();
    let hint = match closest(name, known.iter().copied()) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None if name == "harness" => "move it above the first [table]".to_owned(),
        None => format!("use one of `{}`", known.join("`, `")),
    };
    (what, hint)
}

/// Serde reports a wrong type as "invalid type: string \"5\", expected f64".
fn mistyped(message: &str) -> (String, String) {
    let (found, wanted) = message.rsplit_once(", expected ").unwrap_or_default();
    let form = match wanted {
        "f64" => "a number, with no quotes or unit",
        "u32" | "u64" | "usize" => "a whole number, 0 or more, with no quotes",
        "a sequence" => r#"a list, as in ["one"] or ["one", "two"]"#,
        "a string" | "path string" => "text in quotes",
        "a boolean" => "true or false",
        _ if message.starts_with("relative URL") => {
            return (
                "that is not a whole URL".to_owned(),
                "start it with http:// or https://".to_owned(),
            );
        }
        _ => return (message.to_owned(), "correct that line".to_owned()),
    };
    (found.to_owned(), format!("write {form}"))
}
