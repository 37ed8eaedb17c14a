//! `[scorer]`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Command, Confinement, Network, check_command, require};
use crate::Problem;
use crate::id::Digest;
use crate::money::Usd;
use crate::problem::closest;
use crate::score::{Fraction, Metrics};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ScorerKind {
    #[default]
    Exact,
    Contains,
    Number,
    Choice,
    Json,
    Regex,
    Actions,
    Checks,
    Judge,
    Command,
    /// Stands for `[runner]`.
    #[schemars(skip)]
    Runner,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CallOrder {
    #[default]
    InOrder,
    AnyOrder,
    Exact,
}

/// How an answer gets its score, from 0 to 1.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ScorerSettings {
    /// The rule, model or program that scores.
    pub kind: ScorerKind,
    /// A lower score is a failure, to be diagnosed. The default is 1.
    pub pass_score: Option<Fraction>,
    /// Named metrics that must not fall. Higher is better.
    pub guard: Vec<String>,
    /// Whether letter case is ignored, by the rules that heed it.
    pub ignore_case: bool,
    /// For `number`: how far the answer may be from the expected one.
    pub tolerance: Option<f64>,
    /// For `choice`: the labels. The default is every answer in the tasks.
    pub choices: Vec<String>,
    /// For `regex`: what picks the answer out of the reply.
    pub pattern: Option<String>,
    /// For `actions`: how the tool calls must match the expected ones. The default is `in_order`.
    pub order: Option<CallOrder>,
    /// For `actions`: tools that score 0 if they are called and not expected.
    pub forbid: Vec<String>,
    /// For `checks`: the JavaScript file, such as `harness-evolve checks` writes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checks: Option<PathBuf>,
    /// Filled in from the project: that file's text.
    #[schemars(skip)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checks_source: Option<String>,
    /// For `judge`: what it should look for in every task.
    pub rubric: Option<String>,
    /// For `judge`: more things to grade from 0 to 1, each a name and its rubric.
    pub metrics: BTreeMap<String, String>,
    /// For `command`: the program and its arguments.
    pub command: Option<Vec<String>>,
    /// Whether the command starts, confined, in the folder as the agent left it. The default is
    /// `true` if a task has files.
    pub files: Option<bool>,
    /// Environment variables that the command gets.
    pub env: Vec<String>,
    /// With `files`: more paths that the command may read.
    pub read: Vec<PathBuf>,
    /// With `files`: what the command may reach. The default is nothing.
    pub network: Option<Network>,
    /// With `files`, and for checks: `false` runs what a model wrote with your own access.
    pub sandbox: Option<bool>,
    /// The time for one answer. The default is 120 for a command, and 10 for a check.
    pub timeout_seconds: Option<u32>,
    /// The price of one run of the command.
    pub usd_per_call: Option<Usd>,
    /// Filled in from the project: where the command starts without `files`.
    #[schemars(skip)]
    pub folder: Option<PathBuf>,
}

impl ScorerSettings {
    pub fn passes(&self, score: Fraction) -> bool {
        score >= self.pass_score.unwrap_or(Fraction::ONE)
    }

    /// Whether scoring calls no model and no command, and so costs nothing and cannot have an outage.
    pub fn is_rule(&self) -> bool {
        !matches!(self.kind, ScorerKind::Checks | ScorerKind::Judge | ScorerKind::Command)
    }

    /// How answers are judged, for a model that is to improve them.
    pub fn describe(&self) -> String {
        let rule = match self.kind {
            ScorerKind::Exact => {
                "The whole answer must equal the expected one, with no other text."
            }
            ScorerKind::Contains => "The answer must contain the expected text.",
            ScorerKind::Number => "The last number in the answer must be the expected number.",
            ScorerKind::Choice => {
                "The answer, or its last line, must name the expected label and no other."
            }
            ScorerKind::Json => {
                "The answer must hold JSON. Each expected field that it has right earns a share."
            }
            ScorerKind::Regex => "The answer is checked with a regular expression.",
            ScorerKind::Actions => {
                "The agent must call the expected tools, with the expected arguments."
            }
            ScorerKind::Checks => {
                "Programs look for known faults in the answer. It must have none."
            }
            ScorerKind::Runner => "The user's own evaluation scores each run.",
            ScorerKind::Judge if self.rubric.is_some() => "A model judges the answer by a rubric.",
            ScorerKind::Judge => {
                "A model judges the answer, by the task's criteria or else against the expected one."
            }
            ScorerKind::Command if self.reads_files() => {
                "A program scores the files that the agent leaves in its folder."
            }
            ScorerKind::Command => "A program scores the answer.",
        };
        let detail = self.pattern.as_ref().or(self.rubric.as_ref());
        let detail = detail.map(|detail| format!(" It goes by this: {detail}"));
        let guards = self.guard.iter().map(|name| {
            let meaning = self.metrics.get(name).map(|rubric| format!(" ({rubric})"));
            format!(" The metric `{name}`{} must not fall.", meaning.unwrap_or_default())
        });
        [rule.to_owned()].into_iter().chain(detail).chain(guards).collect()
    }

    /// A digest of every setting that can change a score.
    pub fn behaviour(&self) -> Digest {
        let Self { kind, ignore_case, tolerance, choices, pattern, order, forbid, .. } = self;
        let rule = (kind, ignore_case, tolerance, choices, pattern, order, forbid);
        let digest = Digest::of(&(rule, &self.rubric, &self.metrics, &self.command, self.files));
        self.checks_source.as_ref().map_or(digest, |source| Digest::of(&(digest, source)))
    }

    /// A guard on a metric that is never given would guard nothing.
    pub fn check_guards(&self, metrics: &Metrics) -> Result<(), Problem> {
        let Some(name) = self.guard.iter().find(|name| !metrics.contains_key(*name)) else {
            return Ok(());
        };
        let hint = match closest(name, metrics.keys().map(String::as_str)) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => format!(r#"print it with every score, as in "metrics": {{"{name}": 1}}"#),
        };
        Err(Problem::new(format!("[scorer] guards `{name}`, and a score has no such metric"), hint))
    }

    pub fn reads_files(&self) -> bool {
        self.files == Some(true)
    }

    pub fn command(&self) -> Option<Command> {
        let timeout = Duration::from_secs(self.timeout_seconds.unwrap_or(120).into());
        // It may well run what the agent wrote.
        let confinement = self.reads_files().then(|| Confinement {
            read: self.read.clone(),
            network: self.network.clone().unwrap_or(Network::Any(false)),
            enforced: self.sandbox != Some(false),
        });
        Some(Command { argv: self.command.clone()?, env: self.env.clone(), timeout, confinement })
    }

    /// The host of checks, which is granted nothing.
    pub fn confine_checks(&self, argv: Vec<String>) -> Command {
        let timeout = Duration::from_secs(self.timeout_seconds.unwrap_or(10).into());
        let enforced = self.sandbox != Some(false);
        let confinement = Confinement { read: Vec::new(), network: Network::Any(false), enforced };
        Command { argv, env: Vec::new(), timeout, confinement: Some(confinement) }
    }

    pub(super) fn check(&self, has_judge: bool, capped: bool) -> Result<(), Problem> {
        let owned_keys = [
            ("command", self.command.is_some(), ScorerKind::Command, "command"),
            ("tolerance", self.tolerance.is_some(), ScorerKind::Number, "number"),
            ("choices", !self.choices.is_empty(), ScorerKind::Choice, "choice"),
            ("pattern", self.pattern.is_some(), ScorerKind::Regex, "regex"),
            ("checks", self.checks.is_some(), ScorerKind::Checks, "checks"),
            ("rubric", self.rubric.is_some(), ScorerKind::Judge, "judge"),
            ("metrics", !self.metrics.is_empty(), ScorerKind::Judge, "judge"),
            ("order", self.order.is_some(), ScorerKind::Actions, "actions"),
            ("forbid", !self.forbid.is_empty(), ScorerKind::Actions, "actions"),
            ("files", self.files.is_some(), ScorerKind::Command, "command"),
        ];
        for (key, is_set, kind, name) in owned_keys {
            require(
                !is_set || self.kind == kind,
                &format!("`{key}` has no effect on this kind of scorer"),
                &format!("set `kind = \"{name}\"`, or remove `{key}`"),
            )?;
        }
        require(
            self.tolerance.is_none_or(|tolerance| tolerance.is_finite() && tolerance >= 0.0),
            "`tolerance` is not a distance",
            "set it to 0 or more",
        )?;
        require(
            self.checks.is_some() || self.kind != ScorerKind::Checks,
            "there is no `checks`",
            "name the file that `harness-evolve checks` wrote, as in `checks = \"checks.js\"`",
        )?;
        require(
            has_judge || self.kind != ScorerKind::Judge,
            "a judge needs a model",
            "add [models.judge] or [models.optimizer]",
        )?;
        // A limit that is asked for and not kept would be worse than none.
        require(
            self.reads_files()
                || self.network.as_ref().is_none_or(|network| *network == Network::Any(true)),
            "`network` has no effect: without `files`, this command runs with your own access",
            "remove `network`, or set `files = true` to run it in the sandbox",
        )?;
        let names_its_own = matches!(self.kind, ScorerKind::Command | ScorerKind::Runner);
        if let Some(name) =
            self.guard.iter().find(|name| !names_its_own && !self.metrics.contains_key(*name))
        {
            return Err(Problem::new(
                format!("`guard` names `{name}`, and this scorer gives no such metric"),
                format!(
                    "have a command print it, or give a judge `metrics = {{ {name} = \"what to look for\" }}`"
                ),
            ));
        }
        match self.command() {
            Some(command) => check_command(&command, self.usd_per_call, capped),
            None => require(
                self.kind != ScorerKind::Command,
                "there is no `command`",
                "add one, as in `command = [\"python3\", \"score.py\"]`",
            ),
        }
    }
}
