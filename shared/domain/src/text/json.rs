//! Finds the JSON in a reply.

use serde::de::DeserializeOwned;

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

/// The result that a command printed: its last line, or all of it. What it logs before does no harm.
pub fn printed_json<T: DeserializeOwned>(stdout: &str) -> Result<T, String> {
    let stdout = stdout.trim();
    serde_json::from_str(stdout.lines().next_back().unwrap_or_default())
        .or_else(|error| serde_json::from_str(stdout).map_err(|_| error))
        .map_err(|error| format!("{error}\nit printed: {}", super::shorten(stdout, 400)))
}

#[cfg(test)]
mod tests {
    use super::*;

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
}
