//! What a model is asked, and what it says.

use evolve_domain::money::Usage;
use evolve_domain::task::{Message, Part, Speaker};
use evolve_domain::trajectory::{Ending, ModelCall};

use crate::thinking::without_thinking;

#[derive(Clone, Debug, PartialEq)]
pub struct Chat {
    pub messages: Vec<Message>,
    pub tools: Vec<Tool>,
    /// If there are any, a local model replies with one of them. Other models ignore them.
    pub choices: Vec<String>,
    /// For a local model's sampling only.
    pub seed: u64,
    /// Stands in for an unset `max_output_tokens` where a limit is needed: for a local model, in
    /// Anthropic's API, and under token prices.
    pub default_max_tokens: u32,
}

/// A function that the model may call.
#[derive(Clone, Debug, PartialEq)]
pub struct Tool {
    pub name: String,
    pub description: String,
    /// The JSON Schema of its arguments.
    pub parameters: serde_json::Value,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reply {
    /// Without the model's thinking.
    pub text: String,
    /// The text and any tool calls.
    pub message: Message,
    pub ending: Ending,
    /// What the provider said of an overflow or a refusal.
    pub error: Option<String>,
    pub call: ModelCall,
}

/// A reply as its source gave it.
pub(crate) struct Completion {
    pub model: String,
    pub text: String,
    pub tool_calls: Vec<Part>,
    /// The items or blocks that these were read from, in an API that has such.
    pub items: Vec<serde_json::Value>,
    pub ending: Ending,
    pub error: Option<String>,
}

impl Completion {
    pub fn of_text(model: &str, text: String, cut_off: bool) -> Self {
        let ending = if cut_off { Ending::CutOff } else { Ending::Answered };
        Self {
            model: model.to_owned(),
            text,
            tool_calls: Vec::new(),
            items: Vec::new(),
            ending,
            error: None,
        }
    }

    pub fn declined(model: &str, ending: Ending, reason: String) -> Self {
        Self { ending, error: Some(reason), ..Self::of_text(model, String::new(), false) }
    }

    pub fn into_reply(self, usage: Usage) -> Reply {
        let text = without_thinking(&self.text).to_owned();
        let ending = match self.ending {
            Ending::Answered if text.trim().is_empty() && self.tool_calls.is_empty() => {
                Ending::NoAnswer
            }
            ending => ending,
        };
        let said = (!text.is_empty()).then(|| Part::Text { text: text.clone() });
        let parts = said.into_iter().chain(self.tool_calls).collect();
        Reply {
            text,
            message: Message { speaker: Speaker::Assistant, parts },
            ending,
            error: self.error,
            call: ModelCall { model: self.model, usage },
        }
    }
}
