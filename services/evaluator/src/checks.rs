//! Running checks. A model wrote them, so they get a confined process and an empty folder.

use evolve_domain::Problem;
use evolve_domain::checks::{Case, Fault};
use evolve_domain::message::Checked;
use evolve_domain::score::{Check, Score, share_passed};
use evolve_domain::settings::{Command, ScorerSettings};
use evolve_domain::task::Task;
use evolve_domain::text::shorten;
use evolve_domain::trajectory::Trajectory;
use evolve_files::TemporaryFolder;
use evolve_model::Models;
use evolve_script::{Event, Exports, Lost, Modules, Order, Script};
use serde_json::{Value, json};

const MODULE: &str = "checks.js";
const LONGEST_FAULT: usize = 400;

/// A module whose every exported function is a check.
pub struct Checks {
    command: Command,
    modules: Modules,
}

/// The checks' names, and each case's faults.
type Findings = (Vec<String>, Vec<Vec<Fault>>);

impl Checks {
    pub fn new(source: String, scorer: &ScorerSettings, models: &Models) -> Result<Self, Problem> {
        let command = scorer.confine_checks(Script::argv()?);
        models.permissions().allow_command(&command)?;
        Ok(Self { command, modules: [(MODULE.to_owned(), source)].into() })
    }

    /// For checks on trial, which may well be broken. The outer error is an outage.
    pub(crate) async fn try_on(&self, cases: &[Case]) -> Result<Checked, Problem> {
        Ok(self.run(cases).await?.map(|(_, faults)| faults))
    }

    /// For checks in use. Where they do not run, nothing is passed or failed in their name.
    pub(crate) async fn apply(&self, cases: &[Case]) -> Result<Findings, Problem> {
        self.run(cases).await?.map_err(|why| {
            Problem::new(
                format!("the checks do not run: {why}"),
                "correct their file and start a new run, or write another with `harness-evolve checks`",
            )
        })
    }

    pub(crate) async fn score(&self, task: &Task, run: &Trajectory) -> Result<Score, Problem> {
        if !run.ending.gave_an_answer() {
            return Ok(Score::fail(run.ending.describe()));
        }
        let case = Case { input: task.input.text(), output: run.output.clone() };
        let (names, faults) = self.apply(&[case]).await?;
        let faults = faults.concat();
        let result =
            |name: String| Check { passed: faults.iter().all(|it| it.check != name), name };
        let checks: Vec<_> = names.into_iter().map(result).collect();
        let feedback = (!faults.is_empty()).then(|| describe(&faults));
        Ok(Score { value: share_passed(&checks), feedback, checks, ..Score::default() })
    }

    async fn run(&self, cases: &[Case]) -> Result<Result<Findings, String>, Problem> {
        let folder = TemporaryFolder::create()?;
        let mut script = Script::start(&self.command, folder.path(), &self.modules).await?;
        let found = self.examine(&mut script, cases).await;
        script.stop().await;
        match found {
            Ok(findings) => Ok(Ok(findings)),
            Err(Lost::Crashed(why)) => Ok(Err(shorten(&why, LONGEST_FAULT).into_owned())),
            Err(Lost::Outage(problem)) => Err(problem),
        }
    }

    async fn examine(&self, script: &mut Script, cases: &[Case]) -> Result<Findings, Lost> {
        let loaded = self.exchange(script, "the module", Order::Load { module: MODULE }).await?;
        let exports = serde_json::from_value::<Exports>(loaded.map_err(Lost::Crashed)?);
        let names = exports.map(|exports| exports.functions).unwrap_or_default();
        if names.is_empty() {
            let why = "no function is exported, so every answer would pass";
            return Err(Lost::Crashed(why.to_owned()));
        }
        let mut findings = Vec::new();
        for case in cases {
            let mut faults = Vec::new();
            for name in &names {
                let call =
                    Order::Call { module: MODULE, export: name, arguments: vec![json!(case)] };
                faults.extend(fault(name, self.exchange(script, name, call).await?));
            }
            findings.push(faults);
        }
        Ok((names, findings))
    }

    /// What `name` returned or threw.
    async fn exchange(
        &self,
        script: &mut Script,
        name: &str,
        order: Order<'_>,
    ) -> Result<Result<Value, String>, Lost> {
        let how = match tokio::time::timeout(self.command.timeout, script.exchange(&order)).await {
            Ok(Ok(report)) => match report.event {
                Event::Returned(value) => return Ok(Ok(value)),
                Event::Threw(error) => return Ok(Err(error)),
                Event::Asked(_) => "asked for a model or a tool".to_owned(),
            },
            Ok(Err(Lost::Crashed(how))) => how,
            Ok(Err(outage)) => return Err(outage),
            Err(_) => format!("was still running after {} s", self.command.timeout.as_secs()),
        };
        Err(Lost::Crashed(format!("{name} {how}")))
    }
}

fn fault(check: &str, result: Result<Value, String>) -> Option<Fault> {
    let (why, has_thrown) = match result {
        Ok(Value::Null | Value::Bool(false)) => return None,
        Ok(Value::String(why)) if why.is_empty() => return None,
        Ok(Value::String(why)) => (why, false),
        Ok(Value::Bool(true)) => ("it fired".to_owned(), false),
        Ok(other) => (format!("it returned {other}, which is neither a text nor nothing"), true),
        Err(error) => (format!("it threw {error}"), true),
    };
    let why = shorten(&why, LONGEST_FAULT).into_owned();
    Some(Fault { check: check.to_owned(), why, has_thrown })
}

pub(crate) fn describe<'a>(faults: impl IntoIterator<Item = &'a Fault>) -> String {
    let lines = faults.into_iter().map(|Fault { check, why, .. }| format!("{check}: {why}"));
    lines.collect::<Vec<_>>().join("\n")
}
