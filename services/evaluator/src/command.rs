//! Scoring by the user's program.

use std::path::Path;

use evolve_domain::Problem;
use evolve_domain::message::Interruption;
use evolve_domain::score::{PrintedScore, Score};
use evolve_domain::settings::{Command, SCORER_COMMAND, ScorerSettings};
use evolve_domain::task::Task;
use evolve_domain::text::printed_json;
use evolve_domain::trajectory::{ChangedFiles, Trajectory};
use evolve_files::Layout;
use evolve_sandbox::Exit;
use evolve_worker::Claim;
use serde_json::{Value, json};

/// With `start`, which is the folder as the agent got it, the command runs in that folder as the
/// agent left it, under the task's hidden files.
pub async fn score(
    task: &Task,
    trajectory: &Trajectory,
    start: Option<Layout<'_>>,
    command: &Command,
    scorer: &ScorerSettings,
    claim: &Claim,
) -> Result<Score, Interruption> {
    let rebuild = |start: Layout| {
        let end = start.with(&task.input.files).after(&trajectory.changed_files);
        tokio::task::block_in_place(|| end.with(&task.grading.hidden_files).create())
    };
    let workspace = start.map(rebuild).transpose()?;
    let folder = workspace.as_ref().map(|workspace| workspace.path());
    let folder = folder.or(scorer.folder.as_deref()).unwrap_or(Path::new("."));
    let (stdin, price) =
        (case(task, trajectory).to_string(), scorer.usd_per_call.unwrap_or_default());
    let finished =
        evolve_model::call_command(command, folder, stdin.as_bytes(), SCORER_COMMAND, price, claim)
            .await?;
    let printed = match &finished.status {
        // It was first tried on the folder unchanged, so the hang or the excess is the agent's.
        Exit::Failed(how)
            if workspace.is_some()
                && !trajectory.changed_files.is_empty()
                && finished.was_stopped() =>
        {
            let metrics = scorer.guard.iter().map(|name| (name.clone(), 0.0)).collect();
            return Ok(Score {
                metrics,
                ..Score::fail(format!("on the agent's files, the scorer {how}"))
            });
        }
        Exit::Failed(how) => Err(how.clone()),
        Exit::Success => printed_json::<PrintedScore>(&finished.stdout)
            .map_err(|why| format!("printed no score: {why}")),
    };
    let mut score = Score::from(printed.map_err(|what| {
        let hint = r#"it must print {"score": 0.0 to 1.0} and exit 0 on any answer"#;
        Problem::new(format!("the scorer `{command}` {what}\n{}", finished.stderr), hint)
    })?);
    if workspace.is_some() && trajectory.changed_files.is_partial {
        let lost =
            "The agent changed more than `max_changed_mib`, so some of its files were not scored.";
        tracing::warn!("{}: {lost}", task.place);
        score.feedback = Some(format!("{lost} {}", score.feedback.unwrap_or_default()));
    }
    Ok(score)
}

fn case(task: &Task, trajectory: &Trajectory) -> Value {
    let action = |(name, arguments): (&str, &str)| {
        let arguments = serde_json::from_str(arguments).unwrap_or_else(|_| Value::from(arguments));
        json!({ "name": name, "arguments": arguments })
    };
    json!({
        "input": task.input.text(),
        "expected": task.expected,
        "output": trajectory.output,
        "task": task.fields,
        "actions": trajectory.tool_calls().map(action).collect::<Value>(),
        "changed_files": trajectory.changed_files.kept.keys().collect::<Vec<_>>(),
        "trajectory": Trajectory { changed_files: ChangedFiles::default(), ..trajectory.clone() },
    })
}
