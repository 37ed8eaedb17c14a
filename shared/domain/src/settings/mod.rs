//! A run's settings: evolve.toml, less the paths of the harness and the tasks.

mod agent;
mod command;
mod model;
mod parse;
mod scorer;
mod search;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::agent::AgentSettings;
pub use self::command::{Command, Network};
pub use self::model::{ModelSettings, Provider};
pub use self::parse::parse_toml;
pub use self::scorer::{ScorerKind, ScorerSettings};
pub use self::search::{Budget, Proposer, ProposerKind, ProposerSettings, SearchSettings};
use crate::Problem;
use crate::agent_files::{AgentFiles, EXAMPLES};
use crate::harness::{FilePath, Harness};
use crate::id::{Digest, HarnessId, SettingsId};
use crate::money::Usd;
use crate::problem::closest;

pub const AGENT: &str = "agent";
pub const OPTIMIZER: &str = "optimizer";
pub const JUDGE: &str = "judge";
/// Spending is booked under a model's name, or under one of these for a command.
pub const PROPOSER_COMMAND: &str = "proposer command";
pub const SCORER_COMMAND: &str = "scorer command";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub models: BTreeMap<String, ModelSettings>,
    /// `None` for the built-in agent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<AgentSettings>,
    pub scorer: ScorerSettings,
    pub proposer: ProposerSettings,
    pub search: SearchSettings,
    pub budget: Budget,
}

impl Settings {
    pub fn id(&self) -> SettingsId {
        SettingsId(Digest::of(self))
    }

    /// What a search's decisions rest on, part by part. Budgets, keys, limits and the choice of
    /// optimizer can change under a paused search; these cannot.
    pub fn basis(&self) -> [(&'static str, Digest); 5] {
        let judge = self.behaviour_of(JUDGE).filter(|_| self.scorer.kind == ScorerKind::Judge);
        [
            ("[models.agent]", Digest::of(&self.behaviour_of(AGENT))),
            ("[agent]", Digest::of(&self.agent)),
            ("[scorer]", Digest::of(&(self.scorer.behaviour(), self.scorer.pass_score))),
            ("the scorer's judge", Digest::of(&judge)),
            ("[search]", Digest::of(&self.search)),
        ]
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
        self.agent.is_none() && self.model(AGENT).is_some_and(|(_, model)| model.is_deterministic())
    }

    /// What the built-in agent would read from a harness. A command agent's files are its own affair.
    pub fn agent_files(&self, harness: &Harness) -> Result<Option<AgentFiles>, Problem> {
        self.agent.is_none().then(|| AgentFiles::read(harness)).transpose()
    }

    /// Whether this file is the built-in agent's example memory, which has rules of its own.
    pub fn is_memory(&self, path: &FilePath) -> bool {
        self.agent.is_none() && path.as_str() == EXAMPLES
    }

    /// How many more bytes `harness` may gain. The memory does not count: a task gets little of it.
    pub fn room_to_grow(&self, original: &Harness, harness: &Harness) -> i128 {
        let size = |harness: &Harness| -> i128 {
            let files = harness.files().iter().filter(|(path, _)| !self.is_memory(path));
            files.map(|(_, file)| file.bytes.len() as i128).sum()
        };
        size(original) + self.search.max_growth_bytes as i128 - size(harness)
    }

    /// A command agent's support files.
    pub fn support(&self) -> Option<HarnessId> {
        self.agent.as_ref()?.support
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
        self.agent
            .as_ref()
            .map_or(Ok(()), AgentSettings::check)
            .map_err(|problem| problem.at("[agent]"))?;
        let has_judge = self.model(JUDGE).is_some();
        self.scorer.check(has_judge, capped).map_err(|problem| problem.at("[scorer]"))?;
        let has_optimizer = self.model(OPTIMIZER).is_some();
        self.proposer.check(has_optimizer, capped).map_err(|problem| problem.at("[proposer]"))?;
        self.search.check().map_err(|problem| problem.at("[search]"))?;
        self.budget.check().map_err(|problem| problem.at("[budget]"))
    }
}

fn require(holds: bool, message: &str, hint: &str) -> Result<(), Problem> {
    if holds { Ok(()) } else { Err(Problem::new(message, hint)) }
}

/// A limit that is asked for and not kept would be worse than none.
fn check_network(network: Option<&Network>) -> Result<(), Problem> {
    require(
        network.is_none_or(|network| *network == Network::Any(true)),
        "`network` cannot be restricted: this command runs with your own access to it",
        "remove `network`, and confine the command yourself if you do not trust it",
    )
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
