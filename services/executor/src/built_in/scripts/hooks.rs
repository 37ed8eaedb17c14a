//! hooks.js. Each hook gets an event, and returns nothing or the changes that it wants.

use evolve_domain::agent_files::HOOKS;
use evolve_domain::task::Message;
use evolve_domain::trajectory::Ending;
use evolve_model::Tool;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::messages::for_script;
use crate::built_in::Halt;
use crate::built_in::session::Session;
use crate::built_in::tools::{Arguments, Output};

const ON_START: &str = "onStart";
const BEFORE_MODEL: &str = "beforeModel";
const BEFORE_ACTION: &str = "beforeAction";
const AFTER_STEP: &str = "afterStep";
pub const ALL: [&str; 4] = [ON_START, BEFORE_MODEL, BEFORE_ACTION, AFTER_STEP];

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct OnStart {
    messages: Option<Value>,
    answer: Option<String>,
}

/// Both hold for this one call.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct BeforeModel {
    messages: Option<Value>,
    tools: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BeforeAction {
    pub args: Option<Arguments>,
    /// The model gets this as an error, and the tool is not called.
    pub block: Option<String>,
    /// The same, as a success.
    pub result: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AfterTool {
    pub result: Option<Value>,
    /// A message for the model, after the results.
    pub note: Option<String>,
    /// Ends the run.
    pub answer: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AfterAnswer {
    pub answer: Option<String>,
    /// A message for the model, which then tries again.
    #[serde(alias = "note")]
    pub retry: Option<String>,
}

impl Session<'_> {
    /// Returns the answer, if the hook has it already.
    pub async fn on_start(&mut self) -> Result<Option<String>, Halt> {
        if self.kit.scripts.is_none() {
            return Ok(None);
        }
        self.brief_scripts().await?;
        let event = json!({"messages": for_script(&self.opening)});
        let OnStart { messages, answer } = self.hook(ON_START, || event).await?;
        if let Some(messages) = messages {
            self.opening = self.accept_messages(messages).map_err(|why| crash(ON_START, &why))?;
            self.brief_scripts().await?;
        }
        Ok(answer)
    }

    /// What the model is to be sent.
    pub async fn before_model(
        &mut self,
        messages: &[Message],
        turn: u32,
    ) -> Result<(Vec<Message>, Vec<Tool>), Halt> {
        let mut tools: Vec<_> = self.kit.tools.offered().cloned().collect();
        let event = || {
            let names: Vec<_> = tools.iter().map(|tool| &tool.name).collect();
            json!({"messages": for_script(messages), "tools": names, "turn": turn})
        };
        let changes: BeforeModel = self.hook(BEFORE_MODEL, event).await?;
        if let Some(kept) = changes.tools {
            if let Some(stray) =
                kept.iter().find(|name| tools.iter().all(|tool| tool.name != **name))
            {
                return Err(crash(BEFORE_MODEL, &self.kit.tools.unknown(stray)));
            }
            tools.retain(|tool| kept.contains(&tool.name));
        }
        let messages = match changes.messages {
            Some(changed) => {
                self.accept_messages(changed).map_err(|why| crash(BEFORE_MODEL, &why))?
            }
            None => messages.to_vec(),
        };
        Ok((messages, tools))
    }

    pub async fn before_action(
        &mut self,
        name: &str,
        arguments: &Arguments,
    ) -> Result<BeforeAction, Halt> {
        self.hook(BEFORE_ACTION, || json!({"name": name, "args": arguments})).await
    }

    pub async fn after_tool(
        &mut self,
        name: &str,
        arguments: Value,
        output: &Output,
    ) -> Result<AfterTool, Halt> {
        let Output { text, is_error, .. } = output;
        let step = || json!({"type": "tool", "name": name, "args": arguments, "result": text, "isError": is_error});
        self.hook(AFTER_STEP, step).await
    }

    pub async fn after_answer(&mut self, text: &str) -> Result<AfterAnswer, Halt> {
        self.hook(AFTER_STEP, || json!({"type": "answer", "text": text})).await
    }

    async fn hook<Changes: Default + DeserializeOwned>(
        &mut self,
        name: &str,
        event: impl FnOnce() -> Value,
    ) -> Result<Changes, Halt> {
        if !self.kit.scripts.iter().flat_map(|scripts| &scripts.hooks).any(|hook| hook == name) {
            return Ok(Changes::default());
        }
        let returned = self.call_script(HOOKS, name, vec![event()]).await?;
        let mut shown = match returned.map_err(|error| crash(name, &error))? {
            // `condition && { … }` gives false.
            Value::Null | Value::Bool(false) => return Ok(Changes::default()),
            Value::Object(changes) => changes,
            other => {
                return Err(crash(
                    name,
                    &format!("it must return an object or nothing, not {other}"),
                ));
            }
        };
        let changes = Changes::deserialize(&shown)
            .map_err(|error| crash(name, &format!("in what it returned, {error}")))?;
        // Those that are new become steps of their own.
        if let Some(Value::Array(messages)) = shown.get("messages") {
            shown["messages"] = format!("{} messages", messages.len()).into();
        }
        if !shown.is_empty() {
            self.log.note(&format!("{name} in {HOOKS} returned {}", Value::from(shown)));
        }
        Ok(changes)
    }
}

fn crash(hook: &str, why: &str) -> Halt {
    Halt::Ended(Ending::Crashed, format!("{hook} in {HOOKS}: {why}"))
}
