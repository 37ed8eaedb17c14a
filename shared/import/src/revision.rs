//! An answer that feedback has improved, as a task.

use evolve_domain::Problem;
use evolve_domain::task::Message;
use serde_json::{Map, Value};

use crate::{feedback, output};

/// The row has the fields of an imported turn with a correction. Its rubric quotes the verifier's
/// `finding`: the feedback itself may also demand what no verifier approved.
pub fn revised_task(
    messages: &[Message],
    earlier: &str,
    revision: &str,
    finding: &str,
) -> Result<Map<String, Value>, Problem> {
    let input =
        messages.iter().map(output::message).collect::<Result<Value, _>>().map_err(|_| {
            let message = "the conversation has an image that a task cannot hold";
            Problem::new(message, "send images as `https:` or `data:` URLs")
        })?;
    let remark = format!("- It was revised, and a verifier reported: {finding:?}\n");
    let fields = [
        ("input", input),
        ("logged_reply", earlier.into()),
        ("expected", revision.into()),
        ("rubric", feedback::worded(&remark, earlier).into()),
    ];
    Ok(fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
}
