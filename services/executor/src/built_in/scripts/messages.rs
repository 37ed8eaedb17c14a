//! Messages as scripts see and write them.

use evolve_domain::task::{Message, Part, Speaker};
use serde::{Deserialize, Serialize};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ScriptMessage {
    role: Speaker,
    #[serde(default)]
    content: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    images: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<ToolCall>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct ToolCall {
    id: String,
    name: String,
    arguments: String,
}

pub fn for_script(messages: &[Message]) -> Vec<ScriptMessage> {
    let convert = |message: &Message| {
        let (mut texts, mut images, mut tool_calls, mut tool_call_id) =
            (vec![], vec![], vec![], None);
        for part in message.parts.iter().cloned() {
            match part {
                Part::Text { text } => texts.push(text),
                Part::Image { url } => images.push(url),
                Part::ToolCall { id, name, arguments } => {
                    tool_calls.push(ToolCall { id, name, arguments })
                }
                Part::ToolResult { id, text } => {
                    tool_call_id = Some(id);
                    texts.push(text);
                }
            }
        }
        ScriptMessage {
            role: message.speaker,
            content: texts.join("\n"),
            images,
            tool_calls,
            tool_call_id,
        }
    };
    messages.iter().map(convert).collect()
}

/// Refuses what a provider would: its refusal would be taken for an outage, and pause the run.
pub fn from_script(messages: Vec<ScriptMessage>, task: &[Message]) -> Result<Vec<Message>, String> {
    if messages.is_empty() {
        return Err("there are no messages".to_owned());
    }
    check_results(&messages)?;
    // A provider would fetch any other URL, and so be a way out of the sandbox.
    let is_given = |url: &String| {
        let mut parts = task.iter().flat_map(|message| &message.parts);
        parts.any(|part| matches!(part, Part::Image { url: given } if given == url))
    };
    let mut images = messages.iter().flat_map(|message| &message.images);
    if images.any(|url| !url.starts_with("data:image/") && !is_given(url)) {
        return Err("an image must be a data: URL, or one of the task's own".to_owned());
    }
    Ok(messages.into_iter().map(Message::from).collect())
}

fn check_results(messages: &[ScriptMessage]) -> Result<(), String> {
    let mut awaited: Vec<&String> = Vec::new();
    for (message, number) in messages.iter().zip(1..) {
        if message.role == Speaker::Tool {
            let call = awaited.iter().position(|id| message.tool_call_id.as_ref() == Some(id));
            awaited.remove(
                call.ok_or(format!("message {number} is the result of no tool call before it"))?,
            );
        } else if awaited.is_empty() {
            awaited.extend(message.tool_calls.iter().map(|call| &call.id));
        } else {
            break;
        }
    }
    awaited
        .first()
        .map_or(Ok(()), |id| Err(format!("the tool call {id} is not followed by its result")))
}

impl From<ScriptMessage> for Message {
    fn from(message: ScriptMessage) -> Self {
        let text = match message.tool_call_id {
            Some(id) => Some(Part::ToolResult { id, text: message.content }),
            None => (!message.content.is_empty()).then_some(Part::Text { text: message.content }),
        };
        let images = message.images.into_iter().map(|url| Part::Image { url });
        let call = |ToolCall { id, name, arguments }| Part::ToolCall { id, name, arguments };
        let calls = message.tool_calls.into_iter().map(call);
        Self { speaker: message.role, parts: text.into_iter().chain(images).chain(calls).collect() }
    }
}
