//! hooks.js and layers/. Each hook gets an event, and returns nothing or the changes that it wants.

use evolve_domain::task::Message;
use evolve_domain::trajectory::Ending;
use evolve_model::Tool;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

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
    /// The tool to call in its place.
    pub name: Option<String>,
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
            self.opening =
                self.accept_messages(messages).map_err(|why| self.blame(ON_START, &why))?;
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
        let left = (self.files.rules.max_turns - turn).min(self.calls_left().saturating_sub(1));
        let event = || {
            let names: Vec<_> = tools.iter().map(|tool| &tool.name).collect();
            json!({"messages": for_script(messages), "tools": names, "turn": turn, "turnsLeft": left})
        };
        let changes: BeforeModel = self.hook(BEFORE_MODEL, event).await?;
        if let Some(kept) = changes.tools {
            if let Some(stray) =
                kept.iter().find(|name| tools.iter().all(|tool| tool.name != **name))
            {
                return Err(self.blame(BEFORE_MODEL, &self.kit.tools.unknown(stray)));
            }
            tools.retain(|tool| kept.contains(&tool.name));
        }
        let messages = match changes.messages {
            Some(changed) => {
                self.accept_messages(changed).map_err(|why| self.blame(BEFORE_MODEL, &why))?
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

    /// Runs the hook in each file that has it. Each sees the event as those before left it. Notes
    /// add up, and any other key that is no part of the event is a decision, which ends the chain.
    async fn hook<Changes: Default + DeserializeOwned>(
        &mut self,
        name: &str,
        event: impl FnOnce() -> Value,
    ) -> Result<Changes, Halt> {
        let modules = self.modules_with(name);
        if modules.is_empty() {
            return Ok(Changes::default());
        }
        let (mut event, mut all) = (event(), Map::new());
        for module in &modules {
            let mut is_decided = false;
            for (key, mut value) in self.call_hook::<Changes>(module, name, event.clone()).await? {
                if key == "note" && event["type"] == "tool" {
                    if let (Some(Value::String(old)), Some(new)) = (all.get(&key), value.as_str()) {
                        value = format!("{old}\n{new}").into();
                    }
                } else if let Some(field) = event.get_mut(&key) {
                    *field = match field.is_string() {
                        true => Output::of_value(value.clone()).text.into(),
                        false => value.clone(),
                    };
                } else {
                    is_decided = true;
                }
                all.insert(key, value);
            }
            if is_decided {
                break;
            }
        }
        Changes::deserialize(all).map_err(|error| self.blame(name, &error.to_string()))
    }

    /// The keys that it set, which are sound as `Changes`.
    async fn call_hook<Changes: DeserializeOwned>(
        &mut self,
        module: &str,
        name: &str,
        event: Value,
    ) -> Result<Map<String, Value>, Halt> {
        let crash = |why: &str| crash(name, module, why);
        let returned = self.call_script(module, name, vec![event]).await?;
        let mut changes = match returned.map_err(|error| crash(&error))? {
            // `condition && { … }` gives false.
            Value::Null | Value::Bool(false) => Map::new(),
            Value::Object(changes) => changes,
            other => {
                return Err(crash(&format!("it must return an object or nothing, not {other}")));
            }
        };
        Changes::deserialize(&changes)
            .map_err(|error| crash(&format!("in what it returned, {error}")))?;
        changes.retain(|_, value| !value.is_null());
        let mut shown = changes.clone();
        // Those that are new become steps of their own.
        if let Some(Value::Array(messages)) = shown.get("messages") {
            shown["messages"] = format!("{} messages", messages.len()).into();
        }
        if !shown.is_empty() {
            self.log.note(&format!("{name} in {module} returned {}", Value::from(shown)));
        }
        Ok(changes)
    }

    fn modules_with(&self, hook: &str) -> Vec<String> {
        let all = self.kit.scripts.iter().flat_map(|scripts| &scripts.hooks);
        let with = all.filter(|(_, hooks)| hooks.iter().any(|name| name == hook));
        with.map(|(module, _)| module.clone()).collect()
    }

    /// For a fault in what the whole chain came to.
    fn blame(&self, hook: &str, why: &str) -> Halt {
        crash(hook, &self.modules_with(hook).join(" or "), why)
    }
}

fn crash(hook: &str, module: &str, why: &str) -> Halt {
    Halt::Ended(Ending::Crashed, format!("{hook} in {module}: {why}"))
}
