//! The reasoning that led to a tool call. Providers want it back, untouched, with the result.
//!
//! It is sealed for one provider and means nothing to a reader, so it stays out of trajectories.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};

use evolve_domain::id::Digest;
use evolve_domain::task::{Message, Part};
use serde_json::Value;

/// Replies as their provider wrote them, by the message that each became.
#[derive(Default)]
pub struct Thoughts(Mutex<HashMap<Digest, Vec<Value>>>);

impl Thoughts {
    pub fn keep(&self, message: &Message, items: Vec<Value>) {
        let calls_a_tool = message.parts.iter().any(|part| matches!(part, Part::ToolCall { .. }));
        if calls_a_tool && items.iter().any(is_sealed_reasoning) {
            self.lock().insert(Digest::of(message), items);
        }
    }

    /// `None` if the message came with no reasoning, or has been changed since.
    pub fn recall(&self, message: &Message) -> Option<Vec<Value>> {
        self.lock().get(&Digest::of(message)).cloned()
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<Digest, Vec<Value>>> {
        self.0.lock().expect("no holder of the lock panics")
    }
}

/// A reasoning item without its content only points to a stored one, and we store none.
fn is_sealed_reasoning(item: &Value) -> bool {
    match item["type"].as_str() {
        Some("reasoning") => item["encrypted_content"].is_string(),
        Some("thinking" | "redacted_thinking") => true,
        _ => false,
    }
}
