//! Gets a reply that a program can use.

use evolve_domain::message::Interruption;
use evolve_domain::task::{Message, Speaker};
use evolve_domain::text::shorten;
use evolve_domain::trajectory::Ending;

use crate::{Chat, Meter, Model};

const TRIES: u64 = 3;
const QUOTED_BYTES: usize = 2_000;

/// Why a model gave nothing that can be used.
#[derive(Debug)]
pub struct Unusable {
    pub why: String,
    /// How the last reply ended.
    pub ending: Ending,
    reply: String,
}

impl std::fmt::Display for Unusable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.reply.trim() {
            "" => f.write_str(&self.why),
            reply => write!(f, "{}; it said {:?}", self.why, shorten(reply, 160)),
        }
    }
}

impl Model {
    /// Asks until `read` accepts a whole reply, telling the model what was wrong with each one
    /// that it does not. The inner error is the last such complaint.
    pub async fn ask<T>(
        &self,
        system: &str,
        user: Message,
        default_max_tokens: u32,
        meter: &dyn Meter,
        read: impl Fn(&str) -> Result<T, String> + Send + Sync,
    ) -> Result<Result<T, Unusable>, Interruption> {
        let messages = vec![Message::new(Speaker::System, system), user];
        let mut chat =
            Chat { messages, tools: Vec::new(), choices: Vec::new(), seed: 0, default_max_tokens };
        loop {
            let reply = self.chat(&chat, meter).await?;
            let why = match reply.ending {
                Ending::Answered => match read(&reply.text) {
                    Ok(value) => return Ok(Ok(value)),
                    Err(complaint) => complaint,
                },
                Ending::CutOff => {
                    "the reply was cut off at the output limit, so it must be shorter".into()
                }
                Ending::NoAnswer => "the reply was empty".into(),
                ending => {
                    let detail = reply.error.map(|error| format!(": {error}")).unwrap_or_default();
                    format!("{}{detail}", ending.describe())
                }
            };
            chat.seed += 1;
            if chat.seed == TRIES
                || matches!(reply.ending, Ending::ContextOverflow | Ending::Refused)
            {
                return Ok(Err(Unusable { why, ending: reply.ending, reply: reply.text }));
            }
            chat.messages.extend(correction(&reply.text, &why));
        }
    }
}

fn correction(reply: &str, complaint: &str) -> [Message; 2] {
    // Some providers refuse a conversation that holds an empty message.
    let reply = if reply.trim().is_empty() { "(nothing)" } else { reply };
    let request = format!(
        "That reply cannot be used: {}\n\nReply again, in full and in the form asked for.",
        shorten(complaint, QUOTED_BYTES)
    );
    [
        Message::new(Speaker::Assistant, shorten(reply, QUOTED_BYTES)),
        Message::new(Speaker::User, request),
    ]
}
