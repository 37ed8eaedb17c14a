//! The steps of a rollout, as they happen, and with no secret in them.

use std::time::Instant;

use evolve_domain::harness::File;
use evolve_domain::task::{Message, Part, Speaker};
use evolve_domain::text::shorten;
use evolve_domain::trajectory::{Actor, ChangedFiles, Ending, ModelCall, Step, Trajectory};
use evolve_sandbox::{Secret, redact};

use super::Halt;

const LONGEST_NOTE_BYTES: usize = 8_000;
const MOST_MIB: usize = 48;
const MOST_STEPS: usize = 5_000;

pub struct Log {
    start: Instant,
    steps: Vec<Step>,
    bytes: usize,
    secrets: Vec<Secret>,
}

impl Log {
    pub fn new(secrets: Vec<Secret>) -> Self {
        Self { start: Instant::now(), steps: Vec::new(), bytes: 0, secrets }
    }

    pub fn now_ms(&self) -> u64 {
        self.start.elapsed().as_millis() as u64
    }

    pub fn len(&self) -> usize {
        self.steps.len()
    }

    /// A step that ends now.
    pub fn add(&mut self, actor: Actor, message: Message, start_ms: u64, call: Option<ModelCall>) {
        let message = self.without_secrets(message);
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
            let message = self.without_secrets(message.clone());
            if !self.steps.iter().any(|step| step.message == message) {
                self.add(Actor::Harness, message, self.now_ms(), None);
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
        output: &str,
        ending: Ending,
        error: Option<String>,
        mut changed_files: ChangedFiles,
    ) -> Trajectory {
        for file in changed_files.kept.values_mut().flatten() {
            if let Some(text) = file.text() {
                *file = File { bytes: redact(text, &self.secrets).into(), mode: file.mode };
            }
        }
        let error = error.map(|error| self.excerpt(&error, LONGEST_NOTE_BYTES));
        let output = redact(output, &self.secrets);
        Trajectory { changed_files, ..Trajectory::new(self.steps, output, ending, error) }
    }

    fn without_secrets(&self, mut message: Message) -> Message {
        if !self.secrets.is_empty() {
            for text in message.parts.iter_mut().flat_map(texts) {
                *text = redact(text, &self.secrets);
            }
        }
        message
    }
}

fn texts(part: &mut Part) -> Vec<&mut String> {
    match part {
        Part::Text { text } | Part::Image { url: text } => vec![text],
        Part::ToolResult { id, text } => vec![id, text],
        Part::ToolCall { id, name, arguments } => vec![id, name, arguments],
    }
}

fn size(part: &Part) -> usize {
    match part {
        Part::Text { text } | Part::Image { url: text } => text.len(),
        Part::ToolResult { id, text } => id.len() + text.len(),
        Part::ToolCall { id, name, arguments } => id.len() + name.len() + arguments.len(),
    }
}
