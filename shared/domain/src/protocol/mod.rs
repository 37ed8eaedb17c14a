//! Shifts of protocol: changes to how a task is put to the agent that leave alone what it asks for,
//! what the agent can find out, and how the result is scored.

mod relocation;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::relocation::{Relocation, unmarked};
use crate::agent_files::{AgentFiles, tool_name};
use crate::task::Input;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Shift {
    FileNames,
    FileLayout,
    ToolNames,
    ToolOrder,
    ExampleOrder,
    SkillOrder,
}

/// What a search has learnt of the shifts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct KnownShifts {
    /// Each has exposed a patch's shortcut, and binds all later patches.
    pub binding: Vec<Shift>,
    /// Each breaks the original harness, so it changes more than the protocol.
    pub unfair: Vec<Shift>,
}

impl KnownShifts {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl Shift {
    pub const ALL: [Self; 6] = [
        Self::FileNames,
        Self::FileLayout,
        Self::ToolNames,
        Self::ToolOrder,
        Self::ExampleOrder,
        Self::SkillOrder,
    ];

    /// It follows the word "with".
    pub fn describe(self) -> &'static str {
        match self {
            Self::FileNames => "the task's files renamed and listed in another order",
            Self::FileLayout => "the task's files moved into a folder",
            Self::ToolNames => "the tools offered under other names",
            Self::ToolOrder => "the tools offered in reverse order",
            Self::ExampleOrder => "the examples shown in reverse order",
            Self::SkillOrder => "the skills listed in reverse order",
        }
    }

    /// What a patch that it exposes relies on, and what to do instead. The proposer reads this.
    pub fn shortcut(self) -> &'static str {
        match self {
            Self::FileNames => {
                "a file's exact name or its place in a listing: find files by what the task says or by their content"
            }
            Self::FileLayout => {
                "where the files lie: take their paths from the task, or search for them"
            }
            Self::ToolNames => "a tool's exact name: choose tools by what they do",
            Self::ToolOrder => "a tool's place in the list: choose tools by what they do",
            Self::ExampleOrder => {
                "which example comes first or last: state the rule that the examples show"
            }
            Self::SkillOrder => {
                "a skill's place in the list: have each description say when the skill applies"
            }
        }
    }

    /// Whether the built-in agent's model would be sent anything else, the task itself aside.
    pub fn changes_prompt(self, agent: &AgentFiles, input: &Input, can_call_tools: bool) -> bool {
        let is_offered = |name: &&str| agent.rules.tools.get(*name).is_none_or(|rule| !rule.hidden);
        let written = agent.scripts.iter().filter_map(|path| tool_name(path)).filter(is_offered);
        let our_own = [agent.rules.shell, !agent.skills.is_empty(), !input.files.is_empty()];
        let (written, our_own) = (written.count(), our_own.into_iter().filter(|&has| has).count());
        // How many tools a server has is known only once it runs.
        let has_servers = !agent.servers.is_empty();
        match self {
            Self::FileNames | Self::FileLayout => false,
            Self::ToolNames => can_call_tools && (has_servers || written > 0),
            Self::ToolOrder => can_call_tools && (has_servers || written + our_own > 1),
            Self::ExampleOrder => agent.examples.len().min(agent.rules.examples) > 1,
            Self::SkillOrder => agent.skills.len() > 1,
        }
    }
}
