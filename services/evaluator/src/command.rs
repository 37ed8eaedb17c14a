//! Scoring by the user's program.

use std::path::Path;

use evolve_domain::Problem;
use evolve_domain::message::Interruption;
use evolve_domain::score::{Check, Fraction, Score};
use evolve_domain::settings::{Command, SCORER_COMMAND, ScorerSettings};
use evolve_domain::task::Task;
use evolve_domain::text::shorten;
use evolve_domain::trajectory::Trajectory;
use evolve_sandbox::Exit;
use evolve_worker::Claim;
use serde::Deserialize;
use serde_json::json;

const LONGEST_FEEDBACK: usize = 16_000;

#[derive(Deserialize)]
#[serde(expecting = "an object with a `score`")]
struct Printed {
    score: Fraction,
    feedback: Option<String>,
    #[serde(default)]
    metrics: std::collections::BTreeMap<String, f64>,
    #[serde(default)]
    checks: Vec<Check>,
}

pub async fn score(
    task: &Task,
    trajectory: &Trajectory,
    command: &Command,
    scorer: &ScorerSettings,
    claim: &Claim,
) -> Result<Score, Interruption> {
    let given = json!({
        "input": task.input.text(),
        "expected": task.expected,
        "output": trajectory.output,
        "task": task.fields,
        "trajectory": trajectory,
    });
    let folder = scorer.folder.as_deref().unwrap_or(Path::new("."));
    let price = scorer.usd_per_call.unwrap_or_default();
    let stdin = given.to_string();
    let finished =
        evolve_model::call_command(command, folder, stdin.as_bytes(), SCORER_COMMAND, price, claim)
            .await?;

    let broken = |what: String| {
        let hint = r#"it must print {"score": 0.0 to 1.0} and exit 0 on any answer"#;
        Problem::new(format!("the scorer `{command}` {what}\n{}", finished.stderr), hint)
    };
    if let Exit::Failed(how) = &finished.status {
        return Err(broken(how.clone()).into());
    }
    // Lines that it logs before its result do no harm.
    let stdout = finished.stdout.trim();
    let last_line = stdout.lines().next_back().unwrap_or_default();
    let printed: Printed = serde_json::from_str(last_line)
        .or_else(|error| serde_json::from_str(stdout).map_err(|_| error))
        .map_err(|error| {
            broken(format!("printed no score: {error}\nit printed: {}", shorten(stdout, 400)))
        })?;
    let Printed { score, feedback, metrics, checks } = printed;
    let feedback = feedback.map(|feedback| shorten(&feedback, LONGEST_FEEDBACK).into_owned());
    Ok(Score { value: score, feedback, metrics, checks })
}
