//! Follows what the model is sent in one go at a task, to record which steps its conversation was.

use evolve_domain::dialogue::Dialogue;
use evolve_domain::task::Message;

use super::answer::Outcome;
use super::log::Log;

#[derive(Default)]
pub struct Trace {
    /// Where the latest request and its reply are in the log.
    places: Vec<usize>,
    prompt_length: usize,
    last_reply: Option<String>,
    /// The first reason why this is not one conversation.
    flaw: Option<Dialogue>,
}

impl Trace {
    /// For when the reply has just been logged.
    pub fn follow(&mut self, request: &[Message], reply: &str, log: &Log) {
        let (known, steps) = (self.places.len(), log.steps());
        let (reply_at, earlier) = (steps.len() - 1, &steps[..steps.len() - 1]);
        if !self.places.iter().map(|&at| &steps[at].message).eq(request.iter().take(known)) {
            self.spoil(Dialogue::Broken);
        }
        if self.flaw.is_some() {
            return;
        }
        for message in &request[known..] {
            match earlier.iter().rposition(|step| step.message == *message) {
                Some(at) => self.places.push(at),
                None => return self.spoil(Dialogue::ResultRewritten),
            }
        }
        if known == 0 {
            self.prompt_length = request.len();
        }
        self.places.push(reply_at);
        self.last_reply = Some(reply.to_owned());
    }

    pub fn spoil(&mut self, flaw: Dialogue) {
        self.flaw.get_or_insert(flaw);
    }

    pub fn close(mut self, outcome: &Outcome) -> Dialogue {
        let said = self.last_reply.as_deref().map(str::trim);
        if outcome.error.is_none() && said != Some(outcome.text.trim()) {
            self.spoil(Dialogue::Overruled);
        }
        let completion = self.places.split_off(self.prompt_length);
        self.flaw.unwrap_or(Dialogue::Traced { prompt: self.places, completion })
    }
}
