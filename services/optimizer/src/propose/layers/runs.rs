//! Train trajectories as the layers read them: each tool call, and how it fared.

use std::collections::VecDeque;

use evolve_domain::message::Interruption;
use evolve_domain::task::{Part, Task};
use evolve_domain::tool_error::{self, BadCall};
use evolve_domain::trajectory::{Ending, Trajectory};
use evolve_store::TrainRollout;
use serde_json::{Map, Value};

use super::skills::{self, Skill};
use crate::Context;
use crate::propose::brief::Brief;

const LONGEST_NAME: usize = 64;

pub struct Runs {
    /// Each with the cause of its cluster, the heaviest first.
    pub failed: Vec<(String, Run)>,
    pub passed: Vec<Run>,
    /// From those that passed.
    pub skills: Vec<Skill>,
}

pub struct Run {
    pub task: Task,
    pub calls: Vec<Call>,
    pub ending: Ending,
}

pub struct Call {
    pub name: String,
    pub args: Map<String, Value>,
    pub result: String,
    pub fate: Fate,
}

#[derive(PartialEq)]
pub enum Fate {
    Worked,
    /// A hook changed or answered it, so it says nothing of what the tool takes.
    Steered,
    /// With the tools that there are.
    NoSuchTool(Vec<String>),
    Lacks(String),
    NotAnObject,
    Failed,
}

impl Runs {
    pub async fn load(brief: &Brief<'_>, context: &Context<'_>) -> Result<Self, Interruption> {
        let read = |key| context.store.rollout(&context.claim.run, context.settings, key);
        let (mut failed, mut passed) = (Vec::new(), Vec::new());
        for cluster in &brief.job.clusters {
            for member in &cluster.members {
                let run = Run::of(read(member.failure.rollout).await?);
                failed.push((cluster.cause.clone(), run));
            }
        }
        for &key in &brief.job.passes {
            passed.push(Run::of(read(key).await?));
        }
        let skills = skills::learn(&passed, &brief.train.tasks);
        Ok(Self { failed, passed, skills })
    }

    pub fn all(&self) -> impl Iterator<Item = &Run> {
        self.passed.iter().chain(self.failed.iter().map(|(_, run)| run))
    }

    /// The calls of a tool that worked, in any run.
    pub fn worked(&self, tool: &str) -> Vec<&Call> {
        let calls = self.all().flat_map(|run| &run.calls);
        calls.filter(|call| call.name == tool && call.fate == Fate::Worked).collect()
    }

    /// The arguments that all of those had, each with its type if that was always the same.
    pub fn signature(&self, tool: &str) -> Vec<(&str, Option<&'static str>)> {
        let worked = self.worked(tool);
        let keys = worked.first().copied().into_iter().flat_map(|call| call.args.keys());
        let usual = keys.filter(|key| is_name(key)).filter_map(|key| {
            let types = worked.iter().map(|call| call.args.get(key).map(type_of));
            let types = types.collect::<Option<Vec<_>>>()?;
            Some((key.as_str(), types[0].filter(|_| types.iter().all(|other| *other == types[0]))))
        });
        usual.collect()
    }
}

impl Run {
    fn of(TrainRollout { task, trajectory, .. }: TrainRollout) -> Self {
        let (mut calls, mut awaited) = (Vec::new(), VecDeque::new());
        for step in &trajectory.steps {
            for part in &step.message.parts {
                match part {
                    // A script's own calls come with no model call.
                    Part::ToolCall { id, name, arguments } if step.call.is_some() => {
                        awaited.push_back((id, name, arguments));
                    }
                    Part::ToolResult { id, text } => {
                        let at = awaited.iter().position(|&(asked, _, _)| asked == id);
                        if let Some((_, name, arguments)) = at.and_then(|at| awaited.remove(at)) {
                            calls.push(Call::read(name, arguments, text, &trajectory));
                        }
                    }
                    _ => {}
                }
            }
        }
        calls.retain(|call| is_name(&call.name));
        Self { task, calls, ending: trajectory.ending }
    }
}

impl Call {
    fn read(name: &str, arguments: &str, result: &str, trajectory: &Trajectory) -> Self {
        let parse = |raw: &str| serde_json::from_str::<Map<String, Value>>(raw).unwrap_or_default();
        let args = parse(arguments);
        let was_run = |done: &Vec<(String, String)>| {
            done.iter().any(|(tool, raw)| tool == name && parse(raw) == args)
        };
        let error = tool_error::cause(result);
        let fate = match BadCall::read(name, result) {
            Some(BadCall::NotAnObject(_)) => Fate::NotAnObject,
            _ if !trajectory.performed.as_ref().is_none_or(was_run) => Fate::Steered,
            Some(BadCall::NoSuchTool(tools)) => {
                Fate::NoSuchTool(tools.into_iter().map(str::to_owned).collect())
            }
            Some(BadCall::Lacks(key)) => Fate::Lacks(key.to_owned()),
            _ if error.is_some() => Fate::Failed,
            _ => Fate::Worked,
        };
        Self { name: name.to_owned(), args, result: error.unwrap_or(result).to_owned(), fate }
    }

    pub fn has_failed(&self) -> bool {
        !matches!(self.fate, Fate::Worked | Fate::Steered)
    }
}

/// As JavaScript names it, with lists apart. Null has none.
pub fn type_of(value: &Value) -> Option<&'static str> {
    Some(match value {
        Value::Null => return None,
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    })
}

/// A model wrote it, and a layer may repeat it, so it must not be a sentence.
pub fn is_name(name: &str) -> bool {
    (1..=LONGEST_NAME).contains(&name.len())
        && name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c))
}
