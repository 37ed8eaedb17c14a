//! How an agent is told the answer for a reference, and how its own answer is then found.

use evolve_domain::message::Assignment;
use evolve_domain::task::{Message, Part};

const FINAL_ANSWER: &str = "Final answer:";

/// The task's messages. In a reference, the last one also gives the answer.
pub fn task_messages(assignment: &Assignment) -> Vec<Message> {
    let mut messages = assignment.input.messages.clone();
    if let (Some(answer), Some(last)) = (&assignment.answer, messages.last_mut()) {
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
pub fn answer_in<'a>(reply: &'a str, assignment: &Assignment) -> &'a str {
    let marked = assignment.answer.as_ref().and_then(|_| reply.rsplit_once(FINAL_ANSWER));
    marked.map_or(reply, |(_, answer)| answer.trim_start_matches('*').trim())
}
