//! `[proposer]`.

use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CodingAgent, Command, Confinement, Network, Preset, check_command, require};
use crate::Problem;
use crate::money::Usd;

/// Who writes the patches, once defaults are applied.
#[derive(Clone, Debug, PartialEq)]
pub enum Proposer {
    Model,
    Command(Command),
    Mechanisms,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ProposerKind {
    Model,
    Command,
    Mechanisms,
}

/// Who writes the patches.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ProposerSettings {
    /// The default is the command if there is one, else the optimizer model, else mechanisms.
    pub kind: Option<ProposerKind>,
    /// A program that edits a copy of the harness, and its arguments. `claude` and `codex` are set
    /// up as their presets are. With `preset`, how to start that program.
    pub command: Option<Vec<String>>,
    /// A coding agent as the proposer. It uses your login, unless `env` grants it a key.
    pub preset: Option<Preset>,
    /// More arguments for the preset's program, such as `["--model", "opus"]`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
    /// Environment variables that it gets.
    pub env: Vec<String>,
    /// More paths that it may read. One that holds tasks or state is refused.
    pub read: Vec<PathBuf>,
    /// What it may reach: nothing, everything (the default), or a list of hosts.
    pub network: Option<Network>,
    /// `false` runs it with your own access to files, the test tasks among them.
    pub sandbox: Option<bool>,
    /// Its time for one patch. The default is 1,800.
    pub timeout_seconds: Option<u32>,
    /// The price of one run of it.
    pub usd_per_call: Option<Usd>,
}

impl ProposerSettings {
    pub fn command(&self) -> Option<Command> {
        let timeout = Duration::from_secs(self.timeout_seconds.unwrap_or(1_800).into());
        let confinement = (self.sandbox != Some(false)).then(|| Confinement {
            read: self.read.clone(),
            network: self.network.clone().unwrap_or(Network::Any(true)),
            enforced: true,
        });
        Some(Command { argv: self.command.clone()?, env: self.env.clone(), timeout, confinement })
    }

    /// The preset, or the coding agent that `command` starts with a prompt of its own.
    pub fn coding_agent(&self) -> Option<CodingAgent> {
        let mut command = self.command()?;
        let (preset, args) = match self.preset {
            Some(preset) => (preset, self.args.clone()),
            None => (Preset::of_program(command.argv.first()?)?, command.argv.split_off(1)),
        };
        Some(CodingAgent::direct(preset, command, &args, None))
    }

    pub(super) fn check(&self, has_optimizer: bool, capped: bool) -> Result<(), Problem> {
        require(
            self.preset.is_some() || self.args.is_empty(),
            "`args` is for a `preset`",
            "put the arguments in `command`, or set `preset`",
        )?;
        require(
            self.kind.is_none_or(|kind| (kind == ProposerKind::Command) == self.command.is_some()),
            "`kind` and `command` disagree",
            "give a `command` with `kind = \"command\"`, and with no other kind",
        )?;
        require(
            has_optimizer || self.kind != Some(ProposerKind::Model),
            "the model proposer needs a model",
            "add [models.optimizer], or set `kind = \"mechanisms\"`",
        )?;
        require(
            self.sandbox != Some(false)
                || self.network.as_ref().is_none_or(|network| *network == Network::Any(true)),
            "`network` has no effect outside the sandbox",
            "remove `network`, or `sandbox = false`",
        )?;
        self.command().map_or(Ok(()), |command| check_command(&command, self.usd_per_call, capped))
    }
}
