//! Shifts of protocol in what the model is sent. Hooks, scripts and the trajectory keep each tool's
//! own name, so the harness's code works, and calls are scored, as ever.

use std::borrow::Cow;
use std::collections::HashMap;

use evolve_domain::message::Errand;
use evolve_domain::protocol::{Shift, unmarked};
use evolve_domain::task::{Input, Message, Part};
use evolve_domain::tool_error::{self, BadCall};
use evolve_model::Chat;

use super::session::Session;
use super::tools::{check_name, rename_found};

/// The items, in reverse if the errand has this shift.
pub fn in_order<T>(shift: Shift, errand: &Errand, mut items: Vec<T>) -> Vec<T> {
    if errand.protocol == Some(shift) {
        items.reverse();
    }
    items
}

/// The task as it was written. The memory would not know a moved one for its own example.
pub fn as_written(errand: &Errand) -> Cow<'_, Input> {
    match errand.protocol {
        Some(_) => Cow::Owned(Input::from_text(unmarked(&errand.input.text()))),
        None => Cow::Borrowed(&errand.input),
    }
}

impl Session<'_> {
    /// The request as the model gets it.
    pub fn shift<'c>(&self, chat: &'c Chat) -> Cow<'c, Chat> {
        if self.errand.protocol.is_none() {
            return Cow::Borrowed(chat);
        }
        let mut chat = chat.clone();
        chat.tools = in_order(Shift::ToolOrder, self.errand, chat.tools);
        let swaps = self.swaps();
        chat.tools.iter_mut().for_each(|tool| swap(&swaps, &mut tool.name));
        let mut called = HashMap::new();
        for part in chat.messages.iter_mut().flat_map(|message| &mut message.parts) {
            match part {
                Part::ToolCall { id, name, .. } => {
                    called.insert(id.clone(), name.clone());
                    swap(&swaps, name);
                }
                Part::ToolResult { id, text } => {
                    let tool = called.remove(id.as_str());
                    if let Some(reworded) = tool.and_then(|tool| reword(&swaps, &tool, text)) {
                        *text = reworded;
                    }
                }
                _ => {}
            }
        }
        Cow::Owned(chat)
    }

    /// The model's reply as the harness gets it.
    pub fn shift_back(&self, reply: &mut Message) {
        let swaps = self.swaps();
        for part in &mut reply.parts {
            if let Part::ToolCall { name, .. } = part {
                swap(&swaps, name);
            }
        }
    }

    /// Each name with its alias, and the reverse: so a call by the old name finds no tool. An alias
    /// holds the name, for a model to know which tool its instructions mean. Our own tools have none.
    fn swaps(&self) -> HashMap<String, String> {
        if self.errand.protocol != Some(Shift::ToolNames) {
            return HashMap::new();
        }
        let tools = &self.kit.tools;
        let pairs = tools.of_the_harness().map(|name| (name.to_owned(), format!("env_{name}")));
        pairs
            .filter(|(_, alias)| check_name(alias).is_ok() && !tools.has(alias))
            .flat_map(|(name, alias)| [(name.clone(), alias.clone()), (alias, name)])
            .collect()
    }
}

fn swap(swaps: &HashMap<String, String>, name: &mut String) {
    if let Some(other) = swaps.get(name.as_str()) {
        name.clone_from(other);
    }
}

/// A result of the agent's own that names tools, with the names that the model knows.
fn reword(swaps: &HashMap<String, String>, tool: &str, result: &str) -> Option<String> {
    let known = |name: &str| swaps.get(name).map_or(name, String::as_str).to_owned();
    let cause = match BadCall::read(tool, result) {
        Some(BadCall::NoSuchTool(tools)) => {
            let tools: Vec<_> = tools.into_iter().map(known).collect();
            BadCall::NoSuchTool(tools.iter().map(String::as_str).collect()).describe(&known(tool))
        }
        Some(other) => other.describe(&known(tool)),
        None => return rename_found(tool, result, known),
    };
    Some(tool_error::result(&cause))
}
