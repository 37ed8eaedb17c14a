//! Shifts of protocol in what the model is sent. Hooks, scripts and the trajectory keep each tool's
//! own name, so the harness's code works, and calls are scored, as ever.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use evolve_domain::message::Errand;
use evolve_domain::protocol::{Shift, unmarked};
use evolve_domain::task::{Input, Message, Part};
use evolve_model::Chat;

use super::session::Session;
use super::tools::check_name;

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
    pub fn shift(&self, mut chat: Chat) -> Chat {
        chat.tools = in_order(Shift::ToolOrder, self.errand, chat.tools);
        let swaps = self.swaps();
        if swaps.is_empty() {
            return chat;
        }
        chat.tools.iter_mut().for_each(|tool| swap(&swaps, &mut tool.name));
        let mut strays = HashSet::new();
        for part in chat.messages.iter_mut().flat_map(|message| &mut message.parts) {
            match part {
                Part::ToolCall { id, name, .. } => {
                    if self.kit.tools.offered().all(|tool| tool.name != *name) {
                        strays.insert(id.clone());
                    }
                    swap(&swaps, name);
                }
                // The reply to a call of no tool lists those that there are.
                Part::ToolResult { id, text } if strays.remove(id.as_str()) => {
                    *text = swap_words(&swaps, text);
                }
                _ => {}
            }
        }
        chat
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
        let names: Vec<_> = self.kit.tools.offered().map(|tool| &tool.name).collect();
        let pairs = names.iter().map(|&name| (name.clone(), format!("env_{name}")));
        pairs
            .filter(|(name, alias)| check_name(name).and(check_name(alias)).is_ok())
            .filter(|(_, alias)| !names.contains(&alias))
            .flat_map(|(name, alias)| [(name.clone(), alias.clone()), (alias, name)])
            .collect()
    }
}

fn swap(swaps: &HashMap<String, String>, name: &mut String) {
    if let Some(other) = swaps.get(name.as_str()) {
        name.clone_from(other);
    }
}

fn swap_words(swaps: &HashMap<String, String>, text: &str) -> String {
    let ends_a_name = |c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-';
    let swapped = text.split_inclusive(ends_a_name).flat_map(|piece| {
        let (word, rest) = piece.split_at(piece.trim_end_matches(ends_a_name).len());
        [swaps.get(word).map_or(word, String::as_str), rest]
    });
    swapped.collect()
}
