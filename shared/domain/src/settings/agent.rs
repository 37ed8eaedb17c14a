//! `[agent]`: the user's own program in place of the built-in agent, and what either may do.

use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    CodingAgent, Command, Confinement, ModelSettings, Network, Preset, check_command, require,
};
use crate::Problem;
use crate::harness::FilePath;
use crate::id::HarnessId;

/// Your own program in place of the built-in agent, and the grants and limits of either.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AgentSettings {
    /// The program and its arguments, with paths as they are in its folder. Leave it out for the
    /// built-in agent. With `preset`, how to start that program.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<Vec<String>>,
    /// A coding agent as the agent. The harness is its instructions, skills and settings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preset: Option<Preset>,
    /// More arguments for the preset's program.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
    /// Runs the preset on your subscription's login, with no gateway. Code that a model wrote can
    /// read the login's access token.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub login: bool,
    /// Environment variables that it gets. Code that a model wrote can read them.
    pub env: Vec<String>,
    /// More paths that it may read. One that holds tasks or state is refused.
    pub read: Vec<PathBuf>,
    /// What it may reach beside its model: nothing, everything, or a list of hosts.
    pub network: Network,
    /// Its own time in one rollout. Waiting for the model does not count.
    pub timeout_seconds: u32,
    /// Model calls in one rollout.
    pub max_calls: u32,
    /// How much of the files that it changes is kept with a trajectory, up to 64.
    pub max_changed_mib: u32,
    /// `false` runs model-written code with your own access to files and the network.
    pub sandbox: bool,
    /// Folders of the project, too large to copy, that are linked into its folder, read-only.
    #[schemars(with = "Vec<String>")]
    pub link: Vec<FilePath>,
    /// The rest is filled in from the project. This is the folder that `link` is relative to.
    #[schemars(skip)]
    pub project: Option<PathBuf>,
    /// Where the harness lies in the project. The agent finds the candidate there too.
    #[schemars(skip)]
    pub harness_path: Option<FilePath>,
    /// The files that the harness is laid over, as they were when the run began.
    #[schemars(skip)]
    pub support: Option<HarnessId>,
}

impl Default for AgentSettings {
    fn default() -> Self {
        Self {
            command: None,
            preset: None,
            args: Vec::new(),
            login: false,
            env: Vec::new(),
            read: Vec::new(),
            network: Network::Any(false),
            timeout_seconds: 300,
            max_calls: 100,
            max_changed_mib: 4,
            sandbox: true,
            link: Vec::new(),
            project: None,
            harness_path: None,
            support: None,
        }
    }
}

impl AgentSettings {
    /// `None` for the built-in agent.
    pub fn command(&self) -> Option<Command> {
        self.command.clone().map(|argv| self.confine(argv))
    }

    pub fn coding_agent(&self, model: &ModelSettings) -> Option<CodingAgent> {
        let (preset, command, model) = (self.preset?, self.command()?, model.name.clone());
        Some(match self.login {
            true => CodingAgent::direct(preset, command, &self.args, model),
            false => {
                CodingAgent { preset, command, args: self.args.clone(), model, uses_login: false }
            }
        })
    }

    /// Any of the harness's code, under the agent's grants.
    pub fn confine(&self, argv: Vec<String>) -> Command {
        let confinement = Confinement {
            read: [self.read.clone(), self.linked()].concat(),
            network: self.network.clone(),
            enforced: self.sandbox,
        };
        Command {
            argv,
            env: self.env.clone(),
            timeout: self.timeout(),
            confinement: Some(confinement),
        }
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout_seconds.into())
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
        self.command().map_or(Ok(()), |command| check_command(&command, None, false))?;
        require(
            self.max_changed_mib <= 64,
            "`max_changed_mib` is too large",
            "set it to 64 or less",
        )?;
        require(
            self.timeout_seconds > 0 && self.max_calls > 0,
            "a limit is 0",
            "set `timeout_seconds` and `max_calls` to 1 or more, or leave them out",
        )
    }
}
