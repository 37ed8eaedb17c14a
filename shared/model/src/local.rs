//! Models that run in this process.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use evolve_domain::Problem;
use evolve_domain::settings::ModelSettings;
use evolve_domain::task::Message;
use evolve_domain::trajectory::Ending;
use evolve_local_model::{GenerateError, Generation, LocalModel, Turn};
use tokio::sync::OnceCell;

use crate::chat::Completion;
use crate::meter::{Attempt, Retry};
use crate::price::{Charge, Tokens};
use crate::request::Request;

/// Every local model that this process has been asked for, by source and revision.
#[derive(Default)]
pub struct Locals(Mutex<HashMap<(String, Option<String>), Local>>);

impl Locals {
    pub fn open(&self, source: &str, settings: &ModelSettings) -> Local {
        let mut known = self.0.lock().expect("no holder of the lock panics");
        let unloaded = || Local { source: source.to_owned(), loaded: Arc::default() };
        known.entry((source.to_owned(), settings.revision.clone())).or_insert_with(unloaded).clone()
    }
}

/// Loaded on first use, once for all its clones.
#[derive(Clone)]
pub struct Local {
    source: String,
    loaded: Arc<OnceCell<LocalModel>>,
}

impl Local {
    pub async fn load(&self) -> Result<&LocalModel, Problem> {
        let loaded = self.loaded.get_or_try_init(|| LocalModel::load(&self.source)).await;
        loaded.map_err(|error| Problem::new(error.message, error.hint))
    }

    pub async fn complete(&self, request: &Request<'_>) -> Attempt<Completion> {
        self.generate(request)
            .await
            .unwrap_or_else(|problem| Attempt::failed(problem, Retry::Never, Charge::Nothing))
    }

    async fn generate(&self, request: &Request<'_>) -> Result<Attempt<Completion>, Problem> {
        let cannot_answer = |reason: &str| {
            Problem::new(
                format!("`{}` cannot answer: {reason}", self.source),
                "choose another model, or run this one in a model server and set `base_url`",
            )
        };
        if request.images().next().is_some() {
            return Err(cannot_answer("a model in process reads no images"));
        }
        let model = self.load().await?;
        let (completion, charge) = match model.generate(translate(request)).await {
            Ok(Generation { text, truncated, input_tokens, cached_tokens, output_tokens }) => {
                let tokens =
                    Tokens { input: input_tokens, cached: cached_tokens, output: output_tokens };
                (Completion::of_text(model.version(), text, truncated), Charge::Call(Some(tokens)))
            }
            Err(overflow @ GenerateError::ContextOverflow { .. }) => (
                Completion::declined(
                    model.version(),
                    Ending::ContextOverflow,
                    overflow.to_string(),
                ),
                Charge::Nothing,
            ),
            Err(GenerateError::Failed(reason)) => return Err(cannot_answer(&reason)),
        };
        Ok(Attempt { outcome: Ok(completion), charge })
    }
}

fn translate(Request { chat, settings, limit, .. }: &Request<'_>) -> evolve_local_model::Request {
    let turn =
        |message: &Message| Turn { role: message.speaker.as_str().into(), text: message.text() };
    evolve_local_model::Request {
        turns: chat.messages.iter().map(turn).collect(),
        max_tokens: limit.unwrap_or(chat.default_max_tokens) as usize,
        temperature: settings.temperature.unwrap_or(0.0) as f32,
        seed: chat.seed,
        choices: chat.choices.clone(),
    }
}
