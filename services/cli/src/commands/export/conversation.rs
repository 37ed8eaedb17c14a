//! Reads a trajectory as one conversation with the model.

use evolve_domain::rollout::RolloutRecord;
use evolve_domain::task::{Message, Part, Speaker};
use evolve_domain::text::words;
use evolve_domain::trajectory::{Actor, Step};

/// Why a rollout gives no row. It follows "left out, as".
pub type Unfit = &'static str;

pub struct Conversation {
    /// All that the model was shown before its first reply.
    pub prompt: Vec<Message>,
    /// The task's share of that.
    pub asked: Vec<Message>,
    /// From the model's first reply to its last.
    pub completion: Vec<Message>,
    /// Whether a hook changed a call, or spoke to the model after it had begun.
    pub was_steered: bool,
    /// Whether a program of the user's made the answer of the last reply, in ways that we cannot know.
    pub is_of_a_program: bool,
}

impl Conversation {
    pub fn of(record: &RolloutRecord) -> Result<Self, Unfit> {
        let (trajectory, task) = (&record.trajectory, &record.task.input.messages);
        let is_note =
            |step: &Step| step.actor == Actor::Harness && step.message.speaker == Speaker::Tool;
        let steps: Vec<_> = trajectory.steps.iter().filter(|step| !is_note(step)).collect();
        let first_reply = steps.iter().position(|step| step.actor == Actor::Agent);
        let (opening, rest) =
            steps.split_at(first_reply.ok_or("no reply of the model is recorded")?);

        // A program's record starts with the task as it got it, and goes on with what it sent.
        let (given, sent) = opening.split_at(task.len().min(opening.len()));
        let is_of_a_program = given.iter().map(|step| &step.message).eq(task)
            && sent.iter().any(|step| step.actor == Actor::User);
        let (prompt, asked) = match is_of_a_program {
            true => (messages(sent), task.clone()),
            false => {
                let asked = opening.iter().filter(|step| step.actor == Actor::User);
                (messages(opening), asked.map(|step| step.message.clone()).collect())
            }
        };
        if prompt.is_empty() || rest.iter().any(|step| step.message.speaker == Speaker::System) {
            return Err("they are not one conversation");
        }
        let attempt = attempt_that_counted(rest, &trajectory.output)?;
        let last_reply = attempt.iter().rposition(|step| step.actor == Actor::Agent).unwrap_or(0);
        let attempt = &attempt[..=last_reply];
        let was_steered =
            trajectory.performed.is_some() || attempt.iter().any(|it| it.actor == Actor::Harness);
        Ok(Self { prompt, asked, completion: messages(attempt), was_steered, is_of_a_program })
    }

    /// Whether the last reply has the answer in it, or is a call and so none.
    pub fn says(&self, answer: &str) -> bool {
        let (reply, answer) = (self.last_reply(), words(answer));
        calls_tools(reply)
            || answer.is_empty()
            || words(&reply.text()).windows(answer.len()).any(|some| some == answer)
    }

    /// Puts the answer that was scored in place of a last reply that rules made it of.
    pub fn end_with(&mut self, answer: &str) {
        if !calls_tools(self.last_reply()) && !answer.trim().is_empty() {
            self.completion.pop();
            self.completion.push(Message::new(Speaker::Assistant, answer));
        }
    }

    pub fn tools(&self) -> impl Iterator<Item = &str> {
        self.completion.iter().flat_map(|message| &message.parts).filter_map(|part| match part {
            Part::ToolCall { name, .. } => Some(name.as_str()),
            _ => None,
        })
    }

    fn last_reply(&self) -> &Message {
        self.completion.last().expect("a completion starts with a reply")
    }
}

/// A reply that follows an answer starts the task afresh, as in a vote, which the losers may have
/// got wrong.
fn attempt_that_counted<'a>(steps: &'a [&'a Step], answer: &str) -> Result<&'a [&'a Step], Unfit> {
    let goes_on = |a: &&Step, b: &&Step| {
        a.actor != Actor::Agent || b.actor != Actor::Agent || calls_tools(&a.message)
    };
    let attempts: Vec<_> = steps.chunk_by(goes_on).collect();
    if let [only] = attempts[..] {
        return Ok(only);
    }
    let answer = words(answer);
    let gave_it = |attempt: &&[&Step]| {
        attempt.last().is_some_and(|step| words(&step.message.text()).ends_with(&answer))
    };
    attempts.into_iter().find(gave_it).ok_or("it is not clear which of their replies was scored")
}

fn calls_tools(message: &Message) -> bool {
    message.parts.iter().any(|part| matches!(part, Part::ToolCall { .. }))
}

fn messages(steps: &[&Step]) -> Vec<Message> {
    steps.iter().map(|step| step.message.clone()).collect()
}
