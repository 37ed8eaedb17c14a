//! A run's settings: evolve.toml, less the paths of the harness and the tasks.

mod agent;
mod aim;
mod api;
mod command;
mod model;
mod parse;
mod preset;
mod proposer;
mod runner;
mod scope;
mod scorer;
mod search;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::agent::AgentSettings;
pub use self::aim::Aim;
pub use self::api::Api;
pub use self::command::{Command, Confinement, Network};
pub use self::model::{ModelSettings, Provider};
pub use self::parse::parse_toml;
pub use self::preset::{CodingAgent, Preset};
pub use self::proposer::{Proposer, ProposerKind, ProposerSettings};
pub use self::runner::{HarnessPlace, RunnerSettings};
pub use self::scope::{Scope, ScopeMatcher};
pub use self::scorer::{CallOrder, ScorerKind, ScorerSettings};
pub use self::search::{Budget, SearchSettings};
use crate::Problem;
use crate::agent_files::{AgentFiles, EXAMPLES};
use crate::harness::{FilePath, Harness};
use crate::id::{Digest, SettingsId};
use crate::money::Usd;
use crate::problem::closest;

pub const AGENT: &str = "agent";
pub const OPTIMIZER: &str = "optimizer";
pub const JUDGE: &str = "judge";
/// Spending is booked under a model's name, or under one of these for a command.
pub const PROPOSER_COMMAND: &str = "proposer command";
pub const RUNNER_COMMAND: &str = "runner";
pub const SCORER_COMMAND: &str = "scorer command";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub models: BTreeMap<String, ModelSettings>,
    #[serde(default)]
    pub scope: Scope,
    #[serde(default)]
    pub agent: AgentSettings,
    pub runner: Option<RunnerSettings>,
    pub scorer: ScorerSettings,
    pub proposer: ProposerSettings,
    pub search: SearchSettings,
    pub budget: Budget,
}

/// All that an executor needs to know of the settings.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Setup {
    /// The model's name under `[models]`, which its calls are booked to.
    pub account: String,
    pub model: ModelSettings,
    pub agent: AgentSettings,
    pub runner: Option<RunnerSettings>,
}

impl Settings {
    pub fn setup(&self) -> Setup {
        self.setup_on(AGENT)
    }

    /// With the model that has this name under `[models]` in place of the agent's own.
    pub fn setup_on(&self, model: &str) -> Setup {
        Setup {
            account: model.to_owned(),
            model: self.models[model].clone(),
            agent: self.agent.clone(),
            runner: self.runner.clone(),
        }
    }

    /// A digest of all that shapes a rollout, short of its model.
    pub fn agent_behaviour(&self) -> Digest {
        match &self.runner {
            Some(runner) => Digest::of(&(&runner.command, runner.max_calls, &runner.run)),
            None => Digest::of(&self.agent),
        }
    }

    pub fn agent_is_built_in(&self) -> bool {
        self.agent.command.is_none() && self.runner.is_none()
    }

    pub fn id(&self) -> SettingsId {
        SettingsId(Digest::of(self))
    }

    /// What a search's decisions rest on, part by part. Budgets, keys, limits and the choice of
    /// optimizer can change under a paused search; these cannot.
    pub fn basis(&self) -> Vec<(&'static str, Digest)> {
        let judge = self.behaviour_of(JUDGE).filter(|_| self.scorer.kind == ScorerKind::Judge);
        let parts = [
            ("[models.agent]", Digest::of(&self.behaviour_of(AGENT))),
            (if self.runner.is_some() { "[runner]" } else { "[agent]" }, self.agent_behaviour()),
            ("`include` or `exclude`", Digest::of(&self.scope)),
            (
                "[scorer]",
                Digest::of(&(self.scorer.behaviour(), self.scorer.pass_score, &self.scorer.guard)),
            ),
            ("the scorer's judge", Digest::of(&judge)),
            ("[search]", Digest::of(&self.search)),
        ];
        let prices = self.gauge_behaviour().map(|it| ("the price of [models.agent]", it));
        let others: Vec<_> = self.search.models.iter().map(|it| self.behaviour_of(it)).collect();
        let others =
            (!others.is_empty()).then(|| ("one of the other `models`", Digest::of(&others)));
        parts.into_iter().chain(prices).chain(others).collect()
    }

    /// The model that plays `role`, with its name under `[models]`.
    pub fn model(&self, role: &str) -> Option<(&str, &ModelSettings)> {
        match self.models.get_key_value(role) {
            Some((name, model)) => Some((name, model)),
            None if role == JUDGE => self.model(OPTIMIZER),
            None => None,
        }
    }

    /// A digest of all that shapes the replies of the model that plays `role`.
    pub fn behaviour_of(&self, role: &str) -> Option<Digest> {
        self.model(role).map(|(_, model)| model.behaviour())
    }

    /// Whether a repeated rollout is sure to give the same answer, and so is not worth paying for.
    pub fn agent_is_deterministic(&self) -> bool {
        self.is_deterministic_on(AGENT)
    }

    /// The same, on the model that has this name under `[models]`.
    pub fn is_deterministic_on(&self, model: &str) -> bool {
        self.agent_is_built_in() && self.model(model).is_some_and(|(_, it)| it.is_deterministic())
    }

    /// What the built-in agent would read from a harness. A command agent's files are its own affair.
    pub fn agent_files(&self, harness: &Harness) -> Result<Option<AgentFiles>, Problem> {
        self.agent_is_built_in().then(|| AgentFiles::read(harness)).transpose()
    }

    /// Whether this file is the built-in agent's example memory, which has rules of its own.
    pub fn is_memory(&self, path: &FilePath) -> bool {
        self.agent_is_built_in() && path.as_str() == EXAMPLES
    }

    /// How many more bytes `harness` may gain. The memory does not count: a task gets little of it.
    pub fn room_to_grow(&self, original: &Harness, harness: &Harness) -> i128 {
        let size = |harness: &Harness| -> i128 {
            let files = harness.files().iter().filter(|(path, _)| !self.is_memory(path));
            files.map(|(_, file)| file.bytes.len() as i128).sum()
        };
        size(original) + self.search.max_growth_bytes as i128 - size(harness)
    }

    pub fn proposer(&self) -> Proposer {
        match (self.proposer.command(), self.proposer.kind, self.model(OPTIMIZER)) {
            (Some(command), ..) => Proposer::Command(command),
            (_, Some(ProposerKind::Mechanisms), _) | (_, _, None) => Proposer::Mechanisms,
            _ => Proposer::Model,
        }
    }

    /// Finds what is wrong or contradictory. A problem's message starts with its table.
    pub fn check(&self) -> Result<(), Problem> {
        if self.model(AGENT).is_none() {
            return Err(Problem::new(
                "there is no [models.agent]",
                "add that table, with `base_url` and `name`, or with \
                 `local = \"HuggingFaceTB/SmolLM2-135M-Instruct\"`",
            ));
        }
        self.check_agents_preset()?;
        let capped = self.budget.usd.is_some();
        for (name, model) in &self.models {
            // Any name is allowed, but one this close to a role that is not filled is a slip.
            let unfilled =
                [OPTIMIZER, JUDGE].into_iter().filter(|role| !self.models.contains_key(*role));
            if let Some(meant) = closest(name, unfilled) {
                return Err(Problem::new(
                    format!("nothing uses [models.{name}]"),
                    format!("did you mean [models.{meant}]?"),
                ));
            }
            model.check(capped).map_err(|problem| problem.at(format!("[models.{name}]")))?;
        }
        self.scope.matcher()?;
        self.agent.check().map_err(|problem| problem.at("[agent]"))?;
        self.runner
            .iter()
            .try_for_each(RunnerSettings::check)
            .map_err(|problem| problem.at("[runner]"))?;
        require(
            self.runner.is_some() == (self.scorer.kind == ScorerKind::Runner)
                && (self.runner.is_none() || self.agent.command.is_none()),
            "[runner] stands in for both the agent and the scorer",
            "keep either [runner], or `command` under [agent] and `kind` under [scorer]",
        )?;
        let has_judge = self.model(JUDGE).is_some();
        self.scorer.check(has_judge, capped).map_err(|problem| problem.at("[scorer]"))?;
        let has_optimizer = self.model(OPTIMIZER).is_some();
        self.proposer.check(has_optimizer, capped).map_err(|problem| problem.at("[proposer]"))?;
        self.search
            .check()
            .and_then(|()| self.check_method())
            .and_then(|()| self.check_aim())
            .map_err(|problem| problem.at("[search]"))?;
        self.budget.check().map_err(|problem| problem.at("[budget]"))
    }
}

fn require(holds: bool, message: &str, hint: &str) -> Result<(), Problem> {
    if holds { Ok(()) } else { Err(Problem::new(message, hint)) }
}

fn check_command(command: &Command, price: Option<Usd>, capped: bool) -> Result<(), Problem> {
    require(
        command.argv.first().is_some_and(|program| !program.is_empty()),
        "`command` is empty",
        "list the program and its arguments, as in `command = [\"python3\", \"script.py\"]`",
    )?;
    require(
        price.is_some() || !capped,
        "the budget has a dollar cap, and this command has no price",
        "set `usd_per_call`, to 0 if it is free",
    )
}
