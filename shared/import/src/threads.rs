//! Joining turns into conversations.

use std::collections::HashMap;

use evolve_domain::id::Digest;
use evolve_domain::task::{Message, Speaker};

use crate::turns::Turn;

/// Of a history that is rebuilt from a session. It keeps the output linear in the input.
const MOST_EARLIER_TURNS: usize = 20;

/// Puts the turns in order of time, and gives each its group and its history.
pub fn join(turns: &mut [Turn]) {
    turns.sort_by(|one, other| one.start.cmp(&other.start));
    let mut histories: HashMap<String, Vec<Message>> = HashMap::new();
    let mut groups: HashMap<Digest, String> = HashMap::new();
    for turn in turns {
        // Without a session, a turn belongs with the one whose exchange it carries as history.
        let continued = || groups.get(&previous_exchange(&turn.messages)?).cloned();
        turn.group = turn.session.clone().or_else(continued).unwrap_or_else(|| turn.trace.clone());
        if let Some(asked) = turn.messages.last() {
            groups.insert(exchange(asked, &turn.reply), turn.group.clone());
        }
        let Some(session) = &turn.session else { continue };
        let history = histories.entry(session.clone()).or_default();
        if turn.messages.len() == 1 {
            let recent = &history[history.len().saturating_sub(2 * MOST_EARLIER_TURNS)..];
            let start = recent.iter().position(|message| message.speaker == Speaker::User);
            turn.messages.splice(..0, recent[start.unwrap_or(recent.len())..].iter().cloned());
        }
        history.clone_from(&turn.messages);
        history.push(Message::new(Speaker::Assistant, &turn.reply));
    }
}

fn previous_exchange(messages: &[Message]) -> Option<Digest> {
    let mut backwards = messages.iter().rev();
    let reply = backwards.find(|message| message.speaker == Speaker::Assistant)?;
    let asked = backwards.find(|message| message.speaker == Speaker::User)?;
    Some(exchange(asked, &reply.text()))
}

fn exchange(asked: &Message, reply: &str) -> Digest {
    Digest::of(&(asked.text().trim(), reply.trim()))
}
