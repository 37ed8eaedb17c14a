//! The model proposer: structured edits from the optimizer model.

use evolve_domain::agent_files;
use evolve_domain::harness::is_prose;
use evolve_domain::message::Interruption;
use evolve_domain::patch::{self, Edit};
use evolve_domain::steer::editable_files;
use evolve_domain::text::find_json;
use evolve_worker::Prompt;
use serde::Deserialize;
use serde_json::json;

use super::brief::Brief;
use super::{Draft, mechanisms};
use crate::Context;

const PROPOSE: Prompt =
    Prompt { template: include_str!("../../prompts/propose.md"), reply_tokens: 16_384 };

const FAILURES_A_CLUSTER: usize = 3;

#[derive(Deserialize)]
struct Reply {
    summary: String,
    #[serde(default)]
    fixes: Vec<usize>,
    #[serde(default)]
    edits: Vec<Edit>,
    #[serde(default)]
    fill_memory: bool,
}

pub async fn draft(
    brief: &Brief<'_>,
    context: &Context<'_>,
) -> Result<Result<Draft, String>, Interruption> {
    let model = context.model.as_ref().expect("settings with a model proposer have an optimizer");
    let evidence = brief.evidence(FAILURES_A_CLUSTER, context).await?;
    let (history, revise) = brief.history(context).await?;
    let lessons = brief.lessons(context).await?;
    let can_fill_memory = brief.settings.search.examples
        && brief.settings.search.aim.is_score()
        && brief.may_write(agent_files::EXAMPLES)
        && mechanisms::fill_memory(brief).is_some();
    let passes = brief.passes(context).await?;
    let failures = || brief.job.clusters.iter().flat_map(|cluster| &cluster.members);
    let fill = |room: usize| {
        let recent = &history[history.len().saturating_sub(room / 8_000)..];
        json!({
            "saves": brief.settings.gauge(),
            "sample_path": sample_path(brief),
            "agent": brief.agent(),
            "gates": brief.gates(),
            "can_fill_memory": can_fill_memory,
            "train_tasks": brief.train.tasks.len(),
            "scoring": brief.settings.scorer.describe(),
            "labels": brief.train.labels.as_ref().map(|labels| labels.join("\n")),
            "files": brief.files(room),
            "clusters": brief.clusters(&evidence, room),
            "passed": brief.job.passes.len(),
            "failed": failures().count(),
            "references": failures().filter(|member| member.failure.reference.is_some()).count(),
            "passes": passes.iter().take(room / 8_000).map(|pass| pass.transcript(room / 16, None)).collect::<Vec<_>>(),
            "history": recent.iter().map(|past| past.describe(1_500)).collect::<Vec<_>>().join("\n\n"),
            "lessons": lessons.iter().take(room / 8_000).map(|past| past.describe(1_500)).collect::<Vec<_>>().join("\n\n"),
            "revise": revise.as_ref().map(|past| past.describe(room / 4)),
        })
    };
    Ok(PROPOSE
        .ask(model, context.claim, fill, |reply| read(reply, brief))
        .await?
        .map_err(|why| why.to_string()))
}

/// Any complaint goes back to the model, before a rollout is spent.
fn read(reply: &str, brief: &Brief<'_>) -> Result<Draft, String> {
    let (mut reply, _) = find_json::<Reply>(reply)?;
    if reply.fill_memory {
        reply.edits.extend(mechanisms::fill_memory(brief));
    }
    let harness = patch::apply(&brief.parent, &reply.edits)?;
    if harness.id() == brief.parent.id() {
        return Err("the edits change nothing".to_owned());
    }
    brief
        .settings
        .agent_files(&harness)
        .map_err(|problem| format!("{}; {}", problem.message, problem.hint))?;
    let clusters =
        reply.fixes.iter().filter_map(|number| brief.job.clusters.get(number.checked_sub(1)?));
    Ok(Draft {
        harness,
        summary: reply.summary,
        fixes: clusters.map(|cluster| cluster.cause.clone()).collect(),
    })
}

/// A file that the patch may edit, for the examples of edits. A model tends to copy them.
fn sample_path<'a>(brief: &'a Brief<'_>) -> &'a str {
    let editable = editable_files(brief.settings, &brief.parent).into_iter();
    let remit = brief.job.steer.remit.as_ref();
    let paths =
        editable.map(|it| it.as_str()).filter(|path| remit.is_none_or(|it| it.allows(path)));
    paths.min_by_key(|path| (*path != agent_files::INSTRUCTIONS, !is_prose(path))).unwrap_or("PATH")
}
