//! The command proposer: a coding agent or a script edits a copy of the harness.

use std::path::Path;

use evolve_domain::Problem;
use evolve_domain::harness::{File, FilePath, Harness};
use evolve_domain::message::Interruption;
use evolve_domain::money::Usd;
use evolve_domain::patch;
use evolve_domain::settings::{Command, PROPOSER_COMMAND};
use evolve_files::{Links, TemporaryFolder, failed, read_harness, write_file, write_harness};
use evolve_model::coding_agent::{self, Work};
use evolve_sandbox::Exit;
use evolve_worker::Prompt;
use serde_json::json;

use super::Draft;
use super::brief::{Brief, describe_cluster};
use crate::Context;

/// Traces and diffs are given whole, up to this.
const ROOM: usize = 4 << 20;
const PRESET_PROMPT: &str = include_str!("../../prompts/preset.md");

pub async fn draft(
    brief: &Brief<'_>,
    command: &Command,
    context: &Context<'_>,
) -> Result<Result<Draft, String>, Interruption> {
    let (proposer, files) = (&context.settings.proposer, papers(brief, context).await?);
    let prepare = || lay_out(&brief.parent, &files);
    let price = proposer.usd_per_call.unwrap_or_default();
    let Some(agent) = proposer.coding_agent() else {
        let folder = prepare()?;
        let printed = run(command, folder.path(), price, context).await?;
        return Ok(collect(brief, folder.path(), &printed));
    };
    // A command that names the program has its own prompt among its arguments.
    let prompt = if proposer.preset.is_some() { PRESET_PROMPT } else { "" };
    let terms = (PROPOSER_COMMAND, price);
    let (session, folder, _) =
        coding_agent::call(&agent, Work::Patch, prompt, prepare, terms, context.claim).await?;
    session.check(&agent).map_err(|problem| problem.at("[proposer]"))?;
    Ok(collect(brief, folder.path(), &session.transcript.answer).and_then(|draft| {
        let is_leak = |(path, file): &(&FilePath, &File)| {
            brief.parent.files().get(*path) != Some(file) && session.is_exposed_by(file)
        };
        match draft.harness.files().iter().find(is_leak) {
            Some((path, _)) => {
                Err(format!("{path} holds the proposer's login, or a variable that it was granted"))
            }
            None => Ok(draft),
        }
    }))
}

async fn run(
    command: &Command,
    folder: &Path,
    price: Usd,
    context: &Context<'_>,
) -> Result<String, Interruption> {
    let finished =
        evolve_model::call_command(command, folder, b"", PROPOSER_COMMAND, price, context.claim)
            .await?;
    let Exit::Failed(how) = finished.status else { return Ok(finished.stdout) };
    // To go on would pay for batches whose failures nobody can fix.
    let hint = "mend it, or [proposer] in evolve.toml, then go on with `harness-evolve resume`";
    Err(Problem::new(format!("the proposer `{command}` {how}\n{}", finished.stderr), hint).into())
}

fn collect(brief: &Brief<'_>, folder: &Path, said: &str) -> Result<Draft, String> {
    let edited = read_harness(&folder.join("harness"), Links::Refuse, |_| false);
    let harness = edited.map_err(|problem| problem.message)?;
    let last_line = said.lines().rev().find(|line| !line.trim().is_empty());
    let summary = last_line.map(str::to_owned).unwrap_or_else(|| {
        let changes = patch::changes(&brief.parent, &harness);
        let paths: Vec<_> = changes.iter().map(|change| change.path.as_str()).collect();
        format!("Edit {}", paths.join(", "))
    });
    Ok(Draft { harness, summary, fixes: Vec::new() })
}

fn lay_out(parent: &Harness, papers: &[(String, String)]) -> Result<TemporaryFolder, Problem> {
    let folder = TemporaryFolder::create()?;
    write_harness(&folder.path().join("harness"), parent)?;
    let past = folder.path().join("history");
    std::fs::create_dir(&past).map_err(failed("create", &past))?;
    for (name, text) in papers {
        write_file(&folder.path().join(name), &File::from_text(format!("{text}\n")))?;
    }
    Ok(folder)
}

/// The name and text of each file that lies beside the harness.
async fn papers(
    brief: &Brief<'_>,
    context: &Context<'_>,
) -> Result<Vec<(String, String)>, Interruption> {
    let mut papers = Vec::new();
    let evidence = brief.evidence(usize::MAX, context).await?;
    for ((cluster, failures), number) in brief.job.clusters.iter().zip(&evidence).zip(1..) {
        let text = format!("## Cluster {number}: {}", describe_cluster(cluster, failures, ROOM));
        papers.push((format!("evidence/cluster-{number:03}.md"), text));
    }

    let (history, revise) = brief.history(context).await?;
    let first = 1 + brief.job.history.len() - history.len();
    for (past, number) in history.iter().zip(first..) {
        papers.push((format!("history/attempt-{number:03}.md"), past.describe(ROOM)));
    }
    if let Some(past) = &revise {
        papers.push(("history/revise.md".into(), past.describe(ROOM)));
    }

    let lessons = brief.lessons(context).await?;
    for (past, number) in lessons.iter().zip(1..) {
        papers.push((format!("history/lesson-{number:03}.md"), past.describe(ROOM)));
    }

    let context = json!({
        "lessons": !lessons.is_empty(),
        "saves": brief.settings.gauge(),
        "revise": revise.is_some(),
        "scoring": brief.settings.scorer.describe(),
        "agent": brief.agent(),
        "gates": brief.gates(),
    });
    papers.push((
        "README.md".into(),
        Prompt::render(include_str!("../../prompts/command.md"), &context),
    ));
    Ok(papers)
}
