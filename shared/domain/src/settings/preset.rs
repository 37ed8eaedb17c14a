//! Coding agents that are known by name, and what `preset` means in each table.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{AGENT, Command, Confinement, ModelSettings, Network, Settings, require};
use crate::Problem;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Preset {
    ClaudeCode,
    Codex,
}

impl Preset {
    pub fn title(self) -> &'static str {
        match self {
            Self::ClaudeCode => "Claude Code",
            Self::Codex => "Codex",
        }
    }

    pub fn program(self) -> &'static str {
        match self {
            Self::ClaudeCode => "claude",
            Self::Codex => "codex",
        }
    }

    /// The file of instructions that it reads in its folder.
    pub fn instructions(self) -> &'static str {
        match self {
            Self::ClaudeCode => "CLAUDE.md",
            Self::Codex => "AGENTS.md",
        }
    }

    /// Where it finds skills in its folder.
    pub fn skills(self) -> &'static str {
        match self {
            Self::ClaudeCode => ".claude/skills",
            Self::Codex => ".agents/skills",
        }
    }

    pub(super) fn of_program(word: &str) -> Option<Self> {
        let name = word.rsplit('/').next();
        [Self::ClaudeCode, Self::Codex].into_iter().find(|preset| name == Some(preset.program()))
    }

    fn hosts(self) -> &'static [&'static str] {
        match self {
            Self::ClaudeCode => &["api.anthropic.com:443"],
            Self::Codex => &["chatgpt.com:443", "api.openai.com:443"],
        }
    }

    /// The first of the granted variables that would take the place of a login.
    pub(super) fn key_among(self, granted: &[String]) -> Option<&String> {
        let keys: &[&str] = match self {
            Self::ClaudeCode => &[
                "ANTHROPIC_API_KEY",
                "ANTHROPIC_AUTH_TOKEN",
                "CLAUDE_CODE_USE_BEDROCK",
                "CLAUDE_CODE_USE_VERTEX",
                "CLAUDE_CODE_USE_FOUNDRY",
            ],
            Self::Codex => &["CODEX_API_KEY", "OPENAI_API_KEY"],
        };
        granted.iter().find(|name| keys.contains(&name.as_str()))
    }
}

/// A preset's program, as one table sets it up.
#[derive(Clone, Debug, PartialEq)]
pub struct CodingAgent {
    pub preset: Preset,
    /// Starts the program, with none of its options.
    pub command: Command,
    pub args: Vec<String>,
    pub model: Option<String>,
    /// Whether the user's login is carried into its clean home.
    pub uses_login: bool,
}

impl CodingAgent {
    /// One that calls its provider itself: with a key if it is granted one, else on the login.
    pub(super) fn direct(
        preset: Preset,
        mut command: Command,
        args: &[String],
        model: Option<String>,
    ) -> Self {
        if let Some(Confinement { network, .. }) = &mut command.confinement {
            let provider = preset.hosts().iter().map(|&host| host.to_owned());
            match network {
                Network::Any(true) => {}
                Network::Any(false) => *network = Network::Hosts(provider.collect()),
                Network::Hosts(hosts) => hosts.extend(provider),
            }
        }
        // Unconfined, it has the user's own home, and finds the login there.
        let uses_login = command.confinement.is_some() && preset.key_among(&command.env).is_none();
        Self { preset, command, args: args.to_vec(), model, uses_login }
    }
}

impl ModelSettings {
    pub fn coding_agent(&self) -> Option<CodingAgent> {
        let network = self.network.clone().unwrap_or(Network::Any(false));
        // It reads what agents wrote, which may be meant to mislead it.
        let confinement = Some(Confinement { read: Vec::new(), network, enforced: true });
        let command = Command { confinement, ..self.command()? };
        Some(CodingAgent::direct(self.preset?, command, &self.args, self.name.clone()))
    }

    pub(super) fn check_preset(&self) -> Result<(), Problem> {
        if self.preset.is_none() {
            return require(
                self.args.is_empty() && self.network.is_none(),
                "`args` and `network` are for a `preset`",
                "remove them, or set `preset`",
            );
        }
        require(
            self.temperature.is_none()
                && self.max_output_tokens.is_none()
                && self.api_key_env.is_none()
                && self.body.is_empty()
                && self.headers.is_empty()
                && self.headers_env.is_empty()
                && !self.is_priced_by_tokens(),
            "a coding agent writes its own requests, so their fields, headers and tokens cannot be set or priced",
            "keep `name`, `concurrency` and `usd_per_call`; give options in `args`, and a key in `env`",
        )
    }
}

impl Settings {
    /// Fills in what each `preset` implies. This comes before [`Self::check`].
    pub fn apply_presets(&mut self) {
        let fill = |preset: Option<Preset>, command: &mut Option<Vec<String>>| {
            if let Some(preset) = preset {
                command.get_or_insert_with(|| vec![preset.program().to_owned()]);
            }
        };
        fill(self.agent.preset, &mut self.agent.command);
        fill(self.proposer.preset, &mut self.proposer.command);
        if self.agent.login {
            // The program is then its own model.
            let model = self.models.entry(AGENT.to_owned()).or_default();
            (model.preset, model.command) = (self.agent.preset, self.agent.command.clone());
        }
        self.models.values_mut().for_each(|model| fill(model.preset, &mut model.command));
    }

    pub(super) fn check_agents_preset(&self) -> Result<(), Problem> {
        let (agent, model) = (&self.agent, &self.models[AGENT]);
        require(
            agent.preset.is_some() || !agent.login && agent.args.is_empty(),
            "[agent]: `login` and `args` are for a `preset`",
            "set `preset = \"claude-code\"` or `\"codex\"`, or remove them",
        )?;
        require(
            agent.login || model.preset.is_none(),
            "[models.agent]: a preset is the agent itself, and not its model",
            "move `preset` under [agent], with `login = true` for a subscription",
        )?;
        let Some(preset) = agent.preset else { return Ok(()) };
        require(
            (model.provider.is_some() || model.base_url.is_some()) != agent.login
                && model.local.is_none(),
            &format!("[models.agent]: {} needs either an endpoint or a login", preset.title()),
            "set `provider` or `base_url` here, or `login = true` under [agent], but not both",
        )?;
        match preset.key_among(&agent.env) {
            Some(key) => Err(Problem::new(
                format!("[agent]: {key} would take the place of the gateway or the login"),
                "take it out of `env`; a key belongs in `api_key_env` under [models.agent]",
            )),
            None => Ok(()),
        }
    }
}
