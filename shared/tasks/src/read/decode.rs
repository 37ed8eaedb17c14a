//! From bytes to text.

use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;
use evolve_domain::Problem;

/// UTF-8, or UTF-16 by its byte-order mark, with every line ending as `\n`.
pub fn text(file: &str, bytes: Vec<u8>) -> Result<String, Problem> {
    let undecodable = |before: &[u8]| {
        let line = before.split(|&byte| byte == b'\n').count();
        Problem::new(
            format!("{file} line {line}: the text is not UTF-8"),
            "save the file again with the UTF-8 encoding (in Excel, as \"CSV UTF-8\")",
        )
    };
    let mut decoded = Vec::with_capacity(bytes.len());
    DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(bytes.as_slice())
        .read_to_end(&mut decoded)
        .expect("reading from memory cannot fail");
    let text = String::from_utf8(decoded)
        .map_err(|error| undecodable(&error.as_bytes()[..error.utf8_error().valid_up_to()]))?;

    // The decoder marks broken UTF-16 in place of failing.
    let is_utf16 = matches!(bytes[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
    if is_utf16 && let Some(at) = text.find(char::REPLACEMENT_CHARACTER) {
        return Err(undecodable(&text.as_bytes()[..at]));
    }
    // UTF-16 without its mark is valid UTF-8, with a NUL beside each letter.
    if text.bytes().take(2).any(|byte| byte == 0) {
        return Err(undecodable(&[]));
    }
    if text.starts_with("```") {
        return Err(Problem::new(
            format!("{file} line 1: the tasks are inside a Markdown code fence"),
            "delete the lines of backticks at the start and the end",
        ));
    }
    Ok(if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text })
}
