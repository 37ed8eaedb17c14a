//! Tools from every source, behind one call.

mod figures;
mod output;
mod readers;
mod search;
mod shell;
mod toolbox;

use evolve_domain::task::{Message, Part, Speaker};
use evolve_domain::tool_error::{self, BadCall};
use evolve_domain::trajectory::Actor;
use serde_json::{Map, Value};

pub use self::output::Output;
pub use self::search::rename_found;
use self::toolbox::Source;
pub use self::toolbox::{LOAD_SKILL, READ_TASK_FILE, Toolbox, check_name};
use super::Halt;
use super::session::Session;

/// The model gets no more of one result than this.
pub const LONGEST_RESULT_BYTES: usize = 48_000;

pub type Arguments = Map<String, Value>;

/// The error is worded for the model.
pub fn parse_arguments(tool: &str, raw: &str) -> Result<Arguments, String> {
    let raw = if raw.trim().is_empty() { "{}" } else { raw };
    serde_json::from_str(raw)
        .map_err(|error| BadCall::NotAnObject(&error.to_string()).describe(tool))
}

impl Session<'_> {
    /// For the model, to which a hidden tool does not exist.
    pub async fn use_offered_tool(
        &mut self,
        name: &str,
        arguments: &Arguments,
    ) -> Result<Output, Halt> {
        let is_offered = self.kit.tools.offered().any(|tool| tool.name == name);
        match is_offered {
            true => self.use_tool(name, arguments).await,
            false => Ok(Output::error(self.kit.tools.unknown(name))),
        }
    }

    /// A tool that fails gives an [`Output`] that says so.
    pub async fn use_tool(&mut self, name: &str, arguments: &Arguments) -> Result<Output, Halt> {
        let source = match self.kit.tools.source(name, arguments) {
            Ok(source) => source,
            Err(why) => return Ok(Output::error(why)),
        };
        let text = |key| arguments.get(key).and_then(Value::as_str).unwrap_or_default();
        Ok(match source {
            Source::Shell => self.shell(text("command"), "").await?.into(),
            Source::Skills => {
                readers::skill(self.files, &self.rig.harness, text("name"), text("file"), arguments)
            }
            Source::TaskFiles => {
                readers::task_file(&self.errand.input.files, text("path"), arguments)
            }
            Source::Search => self.kit.tools.search(text("query")),
            Source::Fold => {
                self.wants_fold = true;
                Output::text("Any turns before this one will be folded into your memory.")
            }
            Source::Script(module) => {
                let ended = self.call_script(&module, "default", vec![arguments.clone().into()]);
                ended.await?.map_or_else(Output::error, Output::of_value)
            }
            Source::Server { server, tool } => {
                let call = self.kit.servers[server].call(tool, arguments);
                self.clock.limit(&format!("the tool {name}"), call).await??
            }
        })
    }

    pub fn result_message(&self, id: &str, output: &Output) -> Message {
        let text = self.log.excerpt(&output.text, LONGEST_RESULT_BYTES);
        let text = if output.is_error { tool_error::result(&text) } else { text };
        Message {
            speaker: Speaker::Tool,
            parts: vec![Part::ToolResult { id: id.to_owned(), text }],
        }
    }

    pub fn record_result(
        &mut self,
        id: &str,
        output: &Output,
        start_ms: u64,
    ) -> Result<Message, Halt> {
        let message = self.result_message(id, output);
        self.log.add(Actor::Tool, message.clone(), start_ms, None);
        self.log.check_size().map(|()| message)
    }
}
