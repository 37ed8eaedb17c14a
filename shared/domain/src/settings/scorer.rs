//! `[scorer]`.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Command, Network, check_command, check_network, require};
use crate::Problem;
use crate::id::Digest;
use crate::money::Usd;
use crate::score::Fraction;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ScorerKind {
    #[default]
    Exact,
    Contains,
    Number,
    Choice,
    Json,
    Regex,
    Judge,
    Command,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ScorerSettings {
    pub kind: ScorerKind,
    /// A lower score is a failure, to be diagnosed. The default is 1.
    pub pass_score: Option<Fraction>,
    pub ignore_case: bool,
    /// How far a number may be from the expected one.
    pub tolerance: Option<f64>,
    /// The labels of `choice`. The default is every answer in the tasks.
    pub choices: Vec<String>,
    pub pattern: Option<String>,
    /// What the judge should look for.
    pub rubric: Option<String>,
    pub command: Option<Vec<String>>,
    pub env: Vec<String>,
    pub read: Vec<PathBuf>,
    pub network: Option<Network>,
    pub timeout_seconds: Option<u32>,
    pub usd_per_call: Option<Usd>,
    /// Where the command starts. The default is the folder of evolve.toml.
    pub folder: Option<PathBuf>,
}

impl ScorerSettings {
    pub fn passes(&self, score: Fraction) -> bool {
        score >= self.pass_score.unwrap_or(Fraction::ONE)
    }

    /// Whether scoring calls no model and no command, and so costs nothing and cannot have an outage.
    pub fn is_rule(&self) -> bool {
        !matches!(self.kind, ScorerKind::Judge | ScorerKind::Command)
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
            ScorerKind::Judge if self.rubric.is_some() => "A model judges the answer by a rubric.",
            ScorerKind::Judge => {
                "A model judges whether the answer agrees in substance with the expected one."
            }
            ScorerKind::Command => "A program scores the answer.",
        };
        match self.pattern.as_ref().or(self.rubric.as_ref()) {
            Some(detail) => format!("{rule} It goes by this: {detail}"),
            None => rule.to_owned(),
        }
    }

    /// A digest of every setting that can change a score.
    pub fn behaviour(&self) -> Digest {
        let Self { kind, ignore_case, tolerance, choices, pattern, rubric, command, .. } = self;
        Digest::of(&(kind, ignore_case, tolerance, choices, pattern, rubric, command))
    }

    pub fn command(&self) -> Option<Command> {
        let timeout = Duration::from_secs(self.timeout_seconds.unwrap_or(120).into());
        Some(Command { argv: self.command.clone()?, env: self.env.clone(), timeout })
    }

    pub(super) fn check(&self, has_judge: bool, capped: bool) -> Result<(), Problem> {
        let owned_keys = [
            ("command", self.command.is_some(), ScorerKind::Command, "command"),
            ("tolerance", self.tolerance.is_some(), ScorerKind::Number, "number"),
            ("choices", !self.choices.is_empty(), ScorerKind::Choice, "choice"),
            ("pattern", self.pattern.is_some(), ScorerKind::Regex, "regex"),
            ("rubric", self.rubric.is_some(), ScorerKind::Judge, "judge"),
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
            has_judge || self.kind != ScorerKind::Judge,
            "a judge needs a model",
            "add [models.judge] or [models.optimizer]",
        )?;
        check_network(self.network.as_ref())?;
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
