//! The command proposer: a coding agent or a script edits a copy of the harness.

use std::path::Path;

use evolve_domain::Problem;
use evolve_domain::harness::File;
use evolve_domain::message::Interruption;
use evolve_domain::patch;
use evolve_domain::settings::{Command, PROPOSER_COMMAND};
use evolve_files::{Links, TemporaryFolder, failed, read_harness, write_file, write_harness};
use evolve_sandbox::Exit;
use evolve_worker::Prompt;
use serde_json::json;

use super::Draft;
use super::brief::{Brief, describe_cluster};
use crate::Context;

/// Traces and diffs are given whole, up to this.
const ROOM: usize = 4 << 20;

pub async fn draft(
    brief: &Brief<'_>,
    command: &Command,
    context: &Context<'_>,
) -> Result<Result<Draft, String>, Interruption> {
    let scratch = TemporaryFolder::create()?;
    let folder = scratch.path();
    lay_out(folder, brief, context).await?;

    let price = context.settings.proposer.usd_per_call.unwrap_or_default();
    let finished =
        evolve_model::call_command(command, folder, b"", PROPOSER_COMMAND, price, context.claim)
            .await?;
    if let Exit::Failed(how) = finished.status {
        // To go on would pay for batches whose failures nobody can fix.
        let hint = "mend it, or [proposer] in evolve.toml, then go on with `harness-evolve resume`";
        return Err(Problem::new(
            format!("the proposer `{command}` {how}\n{}", finished.stderr),
            hint,
        )
        .into());
    }

    let edited = read_harness(&folder.join("harness"), Links::Refuse, |_| false);
    Ok(edited.map_err(|problem| problem.message).map(|harness| {
        let said = finished.stdout.lines().rev().find(|line| !line.trim().is_empty());
        let summary = said.map(str::to_owned).unwrap_or_else(|| {
            let changes = patch::changes(&brief.parent, &harness);
            format!(
                "Edit {}",
                changes.iter().map(|change| change.path.as_str()).collect::<Vec<_>>().join(", ")
            )
        });
        Draft { harness, summary, fixes: Vec::new() }
    }))
}

async fn lay_out(
    folder: &Path,
    brief: &Brief<'_>,
    context: &Context<'_>,
) -> Result<(), Interruption> {
    let write =
        |name: &str, text: String| write_file(&folder.join(name), &File::from_text(text + "\n"));
    write_harness(&folder.join("harness"), &brief.parent)?;

    let evidence = brief.evidence(usize::MAX, context).await?;
    for ((cluster, failures), number) in brief.job.clusters.iter().zip(&evidence).zip(1..) {
        let text = format!("## Cluster {number}: {}", describe_cluster(cluster, failures, ROOM));
        write(&format!("evidence/cluster-{number:03}.md"), text)?;
    }

    let (history, revise) = brief.history(context).await?;
    let past = folder.join("history");
    std::fs::create_dir(&past).map_err(failed("create", &past))?;
    for (past, number) in history.iter().zip(1..) {
        write(&format!("history/attempt-{number:03}.md"), past.describe(ROOM))?;
    }
    if let Some(past) = &revise {
        write("history/revise.md", past.describe(ROOM))?;
    }

    let context = json!({
        "revise": revise.is_some(),
        "scoring": brief.settings.scorer.describe(),
        "agent": brief.agent(),
        "gates": brief.gates(),
    });
    Ok(write("README.md", Prompt::render(include_str!("../../prompts/command.md"), &context))?)
}
