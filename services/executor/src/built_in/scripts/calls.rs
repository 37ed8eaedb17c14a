//! A call into a script, and what the script asks of `agent` meanwhile.

use evolve_domain::agent_files::CONTROL;
use evolve_domain::task::{Message, Part, Speaker};
use evolve_domain::trajectory::{Actor, Ending};
use evolve_script::{Event, Lost, Order};
use futures::future::BoxFuture;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Scripts;
use super::messages::{ScriptMessage, for_script, from_script};
use crate::built_in::Halt;
use crate::built_in::answer::Outcome;
use crate::built_in::session::Session;
use crate::built_in::tools::{Arguments, Output};

const DEEPEST_NESTING: usize = 8;

/// A value, or an error that a script threw or may catch.
pub type Completion = Result<Value, String>;

#[derive(Deserialize)]
#[serde(tag = "method", rename_all = "camelCase")]
enum Request {
    Chat { messages: Value },
    Run { messages: Option<Value> },
    CallTool { name: String, args: Arguments },
    Shell { command: String, stdin: String },
}

impl Session<'_> {
    /// Runs agent.js, if there is one, and returns its answer.
    pub async fn hand_over_control(&mut self) -> Result<Option<String>, Halt> {
        if !self.files.scripts.iter().any(|path| path == CONTROL) {
            return Ok(None);
        }
        let answer = match self.call_script(CONTROL, "default", Vec::new()).await? {
            Ok(Value::Null) => {
                return Err(Halt::Ended(Ending::NoAnswer, format!("{CONTROL} returned nothing")));
            }
            Ok(value) => Output::of_value(value).text,
            Err(error) => return Err(Halt::Ended(Ending::Crashed, format!("{CONTROL}: {error}"))),
        };
        self.log.note(&format!("{CONTROL} returned: {answer}"));
        Ok(Some(answer))
    }

    /// Sets `agent.task`, `agent.files` and `agent.messages`.
    pub(super) async fn brief_scripts(&mut self) -> Result<(), Halt> {
        let asked = crate::reference::task_messages(self.errand);
        let task =
            asked.iter().rfind(|message| message.speaker == Speaker::User).map(Message::text);
        let files: Vec<_> = self.errand.input.files.keys().collect();
        let facts = json!({"task": task.unwrap_or_default(), "files": files, "messages": for_script(&self.opening)});
        self.exchange("a script", &Order::Tell { facts }).await.map(drop)
    }

    /// A [`Halt`] in what the script asks for is never shown to it, so it cannot make an answer of
    /// an outage. The future is boxed because calls nest.
    pub fn call_script<'s>(
        &'s mut self,
        module: &'s str,
        export: &'s str,
        arguments: Vec<Value>,
    ) -> BoxFuture<'s, Result<Completion, Halt>> {
        Box::pin(async move {
            if self.scripts().depth == DEEPEST_NESTING {
                let what = format!("{module}: calls are nested more than {DEEPEST_NESTING} deep");
                return Err(Halt::Ended(Ending::Crashed, what));
            }
            self.scripts().depth += 1;
            let mut order = Order::Call { module, export, arguments };
            let completion = loop {
                order = match self.exchange(module, &order).await? {
                    Event::Returned(value) => break Ok(value),
                    Event::Threw(error) => break Err(error),
                    Event::Asked(request) => match self.serve(request).await? {
                        Ok(value) => Order::Resolve { value },
                        Err(error) => Order::Reject { error },
                    },
                };
            };
            self.scripts().depth -= 1;
            Ok(completion)
        })
    }

    fn scripts(&mut self) -> &mut Scripts {
        self.kit.scripts.as_mut().expect("only a harness with scripts calls them")
    }

    async fn exchange(&mut self, module: &str, order: &Order<'_>) -> Result<Event, Halt> {
        let scripts = self.kit.scripts.as_mut().expect("only a harness with scripts calls them");
        let report = self.clock.limit(module, scripts.child.exchange(order)).await?;
        let report = report.map_err(|lost| match lost {
            Lost::Crashed(how) => Halt::Ended(Ending::Crashed, format!("{module} {how}")),
            Lost::Outage(problem) => problem.into(),
        })?;
        if !report.printed.is_empty() {
            self.log.note(&format!("{module} printed: {}", report.printed.trim_end()));
        }
        self.log.check_size().map(|()| report.event)
    }

    async fn serve(&mut self, request: Value) -> Result<Completion, Halt> {
        let request = match serde_json::from_value(request) {
            Ok(request) => request,
            Err(error) => return Ok(Err(format!("a wrong argument: {error}"))),
        };
        Ok(match request {
            Request::Chat { messages } => match self.accept_messages(messages) {
                Err(why) => Err(why),
                Ok(messages) => {
                    let reply = self.ask(messages, Vec::new(), Vec::new()).await?;
                    text_of(Outcome { text: reply.text, ending: reply.ending, error: reply.error })
                }
            },
            Request::Run { messages } => {
                match messages.map(|given| self.accept_messages(given)).transpose() {
                    Err(why) => Err(why),
                    Ok(given) => text_of(
                        self.take_turns(given.unwrap_or_else(|| self.opening.clone())).await?,
                    ),
                }
            }
            Request::CallTool { name, args } => self.use_tool_for_script(name, args).await?,
            Request::Shell { command, stdin } => Ok(json!(self.shell(&command, &stdin).await?)),
        })
    }

    /// Reads a script's messages, or its one text for the user's turn, and records what is new.
    pub(super) fn accept_messages(&mut self, given: Value) -> Result<Vec<Message>, String> {
        let messages = match given {
            Value::String(text) => vec![Message::new(Speaker::User, text)],
            list => {
                let list: Vec<ScriptMessage> = serde_json::from_value(list).map_err(|error| {
                    format!("messages are a list of {{role, content}}: {error}")
                })?;
                from_script(list, &self.errand.input.messages)?
            }
        };
        self.log.add_new(&messages);
        Ok(messages)
    }

    /// It is recorded as the agent's own action, so that a scorer of actions sees it.
    async fn use_tool_for_script(
        &mut self,
        name: String,
        arguments: Arguments,
    ) -> Result<Completion, Halt> {
        let (id, start_ms) = (format!("script_{}", self.log.steps().len()), self.log.now_ms());
        let call = Part::ToolCall {
            id: id.clone(),
            name: name.clone(),
            arguments: json!(arguments).to_string(),
        };
        self.log.add(
            Actor::Agent,
            Message { speaker: Speaker::Assistant, parts: vec![call] },
            start_ms,
            None,
        );
        let output = self.use_tool(&name, &arguments).await?;
        self.record_result(&id, &output, start_ms)?;
        Ok(if output.is_error { Err(output.text) } else { Ok(output.text.into()) })
    }
}

fn text_of(Outcome { text, ending, error }: Outcome) -> Completion {
    match error {
        Some(error) => Err(format!("{}: {error}", ending.describe())),
        None => Ok(text.into()),
    }
}
