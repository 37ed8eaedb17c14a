//! Tying each tool result to its call, as providers demand.

use std::collections::VecDeque;

use evolve_domain::Problem;
use evolve_domain::task::{Message, Part};

use crate::wording::quoted;

/// Gives ids to the calls and results that have none, in order.
pub fn pair_tool_calls(messages: &mut [Message]) -> Result<(), Problem> {
    let mut waiting = VecDeque::new();
    let parts = messages.iter_mut().flat_map(|message| &mut message.parts);
    for (part, number) in parts.zip(1_usize..) {
        match part {
            Part::ToolCall { id, .. } => {
                if id.is_empty() {
                    *id = format!("call_{number}");
                }
                waiting.push_back(id.clone());
            }
            Part::ToolResult { id, text } => {
                let call = waiting.iter().position(|call| id.is_empty() || call == id);
                *id = call.and_then(|at| waiting.remove(at)).ok_or_else(|| {
                    Problem::new(
                        format!("the tool result {} answers no call", quoted(text)),
                        "put an assistant message with its `tool_calls` before it, with the same id",
                    )
                })?;
            }
            Part::Text { .. } | Part::Image { .. } => {}
        }
    }
    waiting.front().map_or(Ok(()), |id| {
        Err(Problem::new(
            format!("the tool call {} has no result", quoted(id)),
            "add a `tool` message with that `tool_call_id`, or end the conversation before the call",
        ))
    })
}
