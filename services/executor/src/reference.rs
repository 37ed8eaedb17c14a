//! How an agent is told the answer for a reference, and how its own answer is then found.

use evolve_domain::message::Errand;
use evolve_domain::task::{Message, Part};

const FINAL_ANSWER: &str = "Final answer:";

/// The task's messages. In a reference, the last one also gives the answer.
pub fn task_messages(errand: &Errand) -> Vec<Message> {
    let mut messages = errand.input.messages.clone();
    if let (Some(answer), Some(last)) = (&errand.answer, messages.last_mut()) {
        let told = format!(
            include_str!("../prompts/reference.txt"),
            answer = answer,
            marker = FINAL_ANSWER
        );
        match last.parts.last_mut() {
            Some(Part::Text { text }) => *text += &format!("\n\n{told}"),
            _ => last.parts.push(Part::Text { text: told }),
        }
    }
    messages
}

/// The reply, or in a reference what follows its reasoning.
pub fn answer_in<'a>(reply: &'a str, errand: &Errand) -> &'a str {
    let marked = errand.answer.as_ref().and_then(|_| reply.rsplit_once(FINAL_ANSWER));
    marked.map_or(reply, |(_, answer)| answer.trim_start_matches('*').trim())
}
