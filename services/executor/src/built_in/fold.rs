//! Memory folding, after DeepAgent: one model call turns the earlier turns into episodic, working
//! and tool memory, and the run goes on from that.

use evolve_domain::dialogue::Dialogue;
use evolve_domain::task::{Message, Part, Speaker};
use evolve_domain::text::{find_json, shorten};
use evolve_domain::trajectory::Actor;
use evolve_worker::Prompt;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Halt;
use super::session::Session;

/// About what an image costs a model, as bytes of text.
const IMAGE_BYTES: usize = 4_000;
const LONGEST_OPENING_MESSAGE_BYTES: usize = 8_000;

/// How far one conversation has been folded.
pub struct Folds {
    opening: Vec<Message>,
    /// Where the turns start: after the opening and the memory.
    start: usize,
    memory: Option<Memory>,
    /// The size at which a fold last failed. The next try waits for `fold_bytes` more.
    failed_at: usize,
}

/// Text is asked for, and some models write lists or objects.
#[derive(Serialize, Deserialize)]
struct Memory {
    episodic: Value,
    working: Value,
    tool: Value,
}

impl Folds {
    pub fn after(opening: &[Message]) -> Self {
        Self { opening: opening.to_vec(), start: opening.len(), memory: None, failed_at: 0 }
    }

    fn request(&self, turns: &[Message]) -> Vec<Message> {
        let shown = |messages: &[Message], limit| -> Vec<Value> {
            let show = |message: &Message| json!({"role": message.speaker, "text": shorten(&message.text(), limit)});
            messages.iter().map(show).collect()
        };
        let context = json!({
            "opening": shown(&self.opening, LONGEST_OPENING_MESSAGE_BYTES),
            "memory": self.memory.as_ref().map(|memory| json!(memory).to_string()),
            "turns": shown(turns, usize::MAX),
        });
        let parts = include_str!("../../prompts/fold.md").split("{# user #}");
        let message = |(speaker, part)| Message::new(speaker, Prompt::render(part, &context));
        [Speaker::System, Speaker::User].into_iter().zip(parts).map(message).collect()
    }

    /// The opening with the memory. Some models refuse two user messages in a row.
    fn reopen(&self, memory: Message) -> Vec<Message> {
        let mut messages = self.opening.clone();
        match messages.last_mut().filter(|last| last.speaker == Speaker::User) {
            Some(last) => last.parts.extend(memory.parts),
            None => messages.push(memory),
        }
        messages
    }
}

impl Session<'_> {
    /// The latest turn stays whole: the model has yet to read its results, which need their calls.
    pub async fn fold_if_due(
        &mut self,
        folds: &mut Folds,
        messages: &mut Vec<Message>,
    ) -> Result<(), Halt> {
        let is_wanted = std::mem::take(&mut self.wants_fold);
        let Some(limit) = self.files.rules.fold_bytes else { return Ok(()) };
        let turns = &messages[folds.start..];
        let bytes: usize = turns.iter().map(size).sum();
        let is_due = is_wanted || bytes > limit.saturating_add(folds.failed_at);
        let earlier = turns.iter().rposition(|it| it.speaker == Speaker::Assistant).unwrap_or(0);
        // The last call is better spent on an answer.
        if !is_due || earlier == 0 || self.calls_left() < 2 {
            return Ok(());
        }

        self.log.note(&format!("The model is asked to fold {earlier} messages into a memory."));
        let request = folds.request(&turns[..earlier]);
        let reply = self.ask_as(Actor::Harness, request, Vec::new(), Vec::new()).await?;
        let memory = match find_json::<Memory>(&reply.text) {
            Ok((memory, _)) => memory,
            Err(why) => {
                self.log.note(&format!("Nothing is folded: {}", reply.error.unwrap_or(why)));
                folds.failed_at = bytes;
                return Ok(());
            }
        };
        self.trace.spoil(Dialogue::Folded);
        let latest = messages.split_off(folds.start + earlier);
        let told = memory.message();
        self.log.add(Actor::Harness, told.clone(), self.log.now_ms(), None);
        *messages = folds.reopen(told);
        (folds.start, folds.memory, folds.failed_at) = (messages.len(), Some(memory), 0);
        messages.extend(latest);
        Ok(())
    }
}

impl Memory {
    fn message(&self) -> Message {
        let text = |part: &Value| part.as_str().map_or_else(|| part.to_string(), str::to_owned);
        let context = json!({
            "episodic": text(&self.episodic),
            "working": text(&self.working),
            "tool": text(&self.tool),
        });
        let told = Prompt::render(include_str!("../../prompts/folded.md"), &context);
        Message::new(Speaker::User, format!("\n{told}"))
    }
}

fn size(message: &Message) -> usize {
    let images = message.parts.iter().filter(|part| matches!(part, Part::Image { .. }));
    message.text().len() + IMAGE_BYTES * images.count()
}
