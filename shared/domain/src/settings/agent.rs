//! `[agent]`: the user's own program in place of the built-in agent.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Command, Network, check_command, require};
use crate::Problem;
use crate::harness::FilePath;
use crate::id::HarnessId;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AgentSettings {
    pub command: Vec<String>,
    pub env: Vec<String>,
    pub read: Vec<PathBuf>,
    pub network: Network,
    /// Its own time. Waiting for the model does not count.
    pub timeout_seconds: u32,
    pub max_calls: u32,
    pub sandbox: bool,
    /// Folders of the project, too large to copy, that are linked into the agent's folder.
    pub link: Vec<FilePath>,
    /// The rest is filled in from the project. This is the folder that `link` is relative to.
    pub project: Option<PathBuf>,
    /// Where the harness lies in the project. The agent finds the candidate there too.
    pub harness_path: Option<FilePath>,
    /// The files that the harness is laid over, as they were when the run began.
    pub support: Option<HarnessId>,
}

impl Default for AgentSettings {
    fn default() -> Self {
        Self {
            command: Vec::new(),
            env: Vec::new(),
            read: Vec::new(),
            network: Network::Any(false),
            timeout_seconds: 300,
            max_calls: 100,
            sandbox: true,
            link: Vec::new(),
            project: None,
            harness_path: None,
            support: None,
        }
    }
}

impl AgentSettings {
    pub fn command(&self) -> Command {
        let timeout = Duration::from_secs(self.timeout_seconds.into());
        Command { argv: self.command.clone(), env: self.env.clone(), timeout }
    }

    /// The full paths of `link`.
    pub fn linked(&self) -> Vec<PathBuf> {
        self.project
            .iter()
            .flat_map(|project| self.link.iter().map(|link| project.join(link.as_str())))
            .collect()
    }

    pub(super) fn check(&self) -> Result<(), Problem> {
        // Its model calls are priced at the gateway, so the command needs no price of its own.
        check_command(&self.command(), None, false)?;
        require(
            self.timeout_seconds > 0 && self.max_calls > 0,
            "a limit is 0",
            "set `timeout_seconds` and `max_calls` to 1 or more, or leave them out",
        )
    }
}
