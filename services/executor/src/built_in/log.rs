//! The steps of a rollout, as they happen, and with no secret in them.

use std::time::Instant;

use evolve_domain::Problem;
use evolve_domain::message::Interruption;
use evolve_domain::task::{Message, Part, Speaker};
use evolve_domain::text::shorten;
use evolve_domain::trajectory::{Actor, ChangedFiles, Ending, ModelCall, Step, Trajectory};
use evolve_sandbox::{Secret, redact};

use super::Halt;
use crate::secrets;

const LONGEST_NOTE_BYTES: usize = 8_000;
const MOST_MIB: usize = 48;
const MOST_STEPS: usize = 5_000;

pub struct Log {
    start: Instant,
    steps: Vec<Step>,
    bytes: usize,
    secrets: Vec<Secret>,
    performed: Vec<(String, String)>,
    has_intervened: bool,
}

impl Log {
    pub fn new(secrets: Vec<Secret>) -> Self {
        Self {
            start: Instant::now(),
            steps: Vec::new(),
            bytes: 0,
            secrets,
            performed: Vec::new(),
            has_intervened: false,
        }
    }

    pub fn now_ms(&self) -> u64 {
        self.start.elapsed().as_millis() as u64
    }

    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// A step that ends now.
    pub fn add(&mut self, actor: Actor, message: Message, start_ms: u64, call: Option<ModelCall>) {
        self.bytes += message.parts.iter().map(size).sum::<usize>();
        self.steps.push(Step { actor, message, start_ms, end_ms: self.now_ms(), call });
    }

    /// What the harness did, for whoever reads the trajectory. The model does not see it.
    pub fn note(&mut self, text: &str) {
        let note = Message::new(Speaker::Tool, self.excerpt(text, LONGEST_NOTE_BYTES));
        self.add(Actor::Harness, note, self.now_ms(), None);
    }

    /// Adds those of a script's messages that no step has yet.
    pub fn add_new(&mut self, messages: &[Message]) {
        for message in messages {
            if !self.steps.iter().any(|step| step.message == *message) {
                self.add(Actor::Harness, message.clone(), self.now_ms(), None);
            }
        }
    }

    pub fn check_size(&self) -> Result<(), Halt> {
        if self.steps.len() <= MOST_STEPS && self.bytes <= MOST_MIB << 20 {
            return Ok(());
        }
        let what = format!("its record grew past {MOST_STEPS} steps or {MOST_MIB} MiB");
        Err(Halt::Ended(Ending::Crashed, what))
    }

    /// Cutting first could leave half a secret, which would no longer be recognised.
    pub fn excerpt(&self, text: &str, limit: usize) -> String {
        shorten(&redact(text, &self.secrets), limit).into_owned()
    }

    pub fn close(
        self,
        output: String,
        ending: Ending,
        error: Option<String>,
        changed_files: ChangedFiles,
    ) -> Trajectory {
        let error = error.map(|error| self.excerpt(&error, LONGEST_NOTE_BYTES));
        let (performed, plain) = (
            self.has_intervened.then_some(self.performed),
            Trajectory::new(self.steps, output, ending, error),
        );
        secrets::without(&self.secrets, Trajectory { changed_files, performed, ..plain })
    }

    /// A call of the model's, with the arguments that it was carried out with, if it was.
    pub fn count_call(&mut self, name: &str, arguments: Option<String>, has_intervened: bool) {
        self.performed.extend(arguments.map(|arguments| (name.to_owned(), arguments)));
        self.has_intervened |= has_intervened;
    }

    /// An outage's cause is stored too.
    pub fn without_secrets(&self, interruption: Interruption) -> Interruption {
        match interruption {
            Interruption::Outage(problem) => {
                Problem::new(redact(&problem.message, &self.secrets), problem.hint).into()
            }
            other => other,
        }
    }
}

fn size(part: &Part) -> usize {
    match part {
        Part::Text { text } | Part::Image { url: text } => text.len(),
        Part::ToolResult { id, text } => id.len() + text.len(),
        Part::ToolCall { id, name, arguments } => id.len() + name.len() + arguments.len(),
    }
}
