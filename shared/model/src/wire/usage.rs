//! Reads the tokens that a reply reports.

use evolve_domain::settings::Api;
use serde_json::Value;

use crate::price::Tokens;

pub fn tokens(api: Api, body: &Value) -> Option<Tokens> {
    let usage = &body["usage"];
    let count = |value: &Value| value.as_u64().unwrap_or(0);
    let (input, cached) = match api {
        Api::Chat => (
            count(&usage["prompt_tokens"]),
            count(&usage["prompt_tokens_details"]["cached_tokens"]),
        ),
        Api::Responses => {
            (count(&usage["input_tokens"]), count(&usage["input_tokens_details"]["cached_tokens"]))
        }
        // Here `input_tokens` leaves out what was read from the cache or written to it.
        Api::Messages => {
            let [fresh, written, read] =
                ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"]
                    .map(|field| count(&usage[field]));
            (fresh.saturating_add(written).saturating_add(read), read)
        }
    };
    let output = match api {
        // Some providers count billed reasoning in the total alone.
        Api::Chat => (usage["total_tokens"].as_u64().and_then(|total| total.checked_sub(input)))
            .max(usage["completion_tokens"].as_u64()),
        Api::Responses | Api::Messages => usage["output_tokens"].as_u64(),
    };
    // No prompt is empty: a proxy that does not count reports zeros.
    (input > 0).then_some(Tokens { input, cached, output: output? })
}
