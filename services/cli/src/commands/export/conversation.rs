//! Reads a trajectory as one conversation that the model had, or says why it shows none.

use evolve_domain::dialogue::Dialogue;
use evolve_domain::rollout::RolloutRecord;
use evolve_domain::task::{Message, Part, Speaker};
use evolve_domain::trajectory::{Actor, Step, Trajectory};

/// Why a rollout gives no row. It follows "left out, as".
pub type Unfit = &'static str;

const NO_REPLY: Unfit = "no reply of the model is recorded";
const NOT_ONE: Unfit = "they are not one conversation";

pub struct Conversation {
    /// All that the model was shown before its first reply.
    pub prompt: Vec<Message>,
    /// The task as the harness got it.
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
        let steps: Vec<_> = trajectory.steps.iter().filter(|step| !step.is_note()).collect();
        let first_reply = steps.iter().position(|step| step.actor == Actor::Agent);
        let (opening, rest) = steps.split_at(first_reply.ok_or(NO_REPLY)?);

        // A program's record starts with the task as it got it, and goes on with what it sent.
        let (given, sent) = opening.split_at(task.len().min(opening.len()));
        let has_both = given.iter().map(|step| &step.message).eq(task)
            && sent.iter().any(|step| step.actor == Actor::User);
        let (shown, given) = if has_both { (sent, given) } else { (opening, opening) };
        let asked = given.iter().filter(|step| step.actor == Actor::User);

        let at = |places: &[usize]| -> Result<Vec<&Step>, Unfit> {
            places.iter().map(|&at| trajectory.steps.get(at).ok_or(NOT_ONE)).collect()
        };
        let (prompt, completion, is_of_a_program) = match &trajectory.dialogue {
            Some(Dialogue::Traced { prompt, completion }) => (at(prompt)?, at(completion)?, false),
            Some(Dialogue::Unbroken | Dialogue::Retold) => (shown.to_vec(), turns(rest)?, true),
            Some(Dialogue::Broken) => return Err(NOT_ONE),
            Some(Dialogue::Folded) => return Err("their earlier turns were folded"),
            Some(Dialogue::ResultRewritten) => return Err("a hook rewrote a tool's result"),
            Some(Dialogue::Overruled) => return Err("a hook or a script gave their answer"),
            None if speaks_for_itself(trajectory, rest, has_both) => {
                (shown.to_vec(), turns(rest)?, has_both)
            }
            None => return Err("their record does not show what the model was sent"),
        };
        if prompt.is_empty() || completion.is_empty() {
            return Err(if completion.is_empty() { NO_REPLY } else { NOT_ONE });
        }
        Ok(Self {
            prompt: messages(&prompt),
            asked: asked.map(|step| step.message.clone()).collect(),
            was_steered: trajectory.performed.is_some()
                || completion.iter().any(|step| step.actor == Actor::Harness),
            completion: messages(&completion),
            is_of_a_program,
        })
    }

    /// Whether the last reply is the answer, or is a call and so none.
    pub fn ends_with(&self, answer: &str) -> bool {
        let (reply, answer) = (self.last_reply(), answer.trim());
        calls_tools(reply) || answer.is_empty() || reply.text().trim() == answer
    }

    /// Puts the answer that was scored in place of a last reply that rules made it of.
    pub fn end_with(&mut self, answer: &str) {
        self.completion.pop();
        self.completion.push(Message::new(Speaker::Assistant, answer));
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

/// From the first reply to the last. A reply straight after an answer is another go at the task.
fn turns<'a>(steps: &[&'a Step]) -> Result<Vec<&'a Step>, Unfit> {
    let last_reply = steps.iter().rposition(|step| step.actor == Actor::Agent).ok_or(NO_REPLY)?;
    let steps = &steps[..=last_reply];
    let starts_afresh = |pair: &[&Step]| {
        pair[1].message.speaker == Speaker::System
            || pair.iter().all(|step| step.actor == Actor::Agent) && !calls_tools(&pair[0].message)
    };
    if steps.windows(2).any(starts_afresh) { Err(NOT_ONE) } else { Ok(steps.to_vec()) }
}

/// Steps with no dialogue can be taken as they stand if they are only paid replies and tools'
/// results, and no hook, script or rule has left a note.
fn speaks_for_itself(trajectory: &Trajectory, rest: &[&Step], is_of_a_program: bool) -> bool {
    let is_plain = |step: &&Step| {
        step.actor == Actor::Tool || step.actor == Actor::Agent && step.call.is_some()
    };
    rest.iter().all(is_plain) && (is_of_a_program || !trajectory.steps.iter().any(Step::is_note))
}

fn calls_tools(message: &Message) -> bool {
    message.parts.iter().any(|part| matches!(part, Part::ToolCall { .. }))
}

fn messages(steps: &[&Step]) -> Vec<Message> {
    steps.iter().map(|step| step.message.clone()).collect()
}
