//! One turn of the debate on what a patch should do.

use evolve_domain::message::{Interruption, Speak};
use evolve_domain::text::shorten;
use evolve_worker::Prompt;
use serde::Deserialize;
use serde_json::json;

use super::{consult, within};
use crate::Context;
use crate::propose::brief::Brief;

const DEBATE: Prompt =
    Prompt { template: include_str!("../../prompts/debate.md"), reply_tokens: 4_096 };

const FAILURES_A_CLUSTER: usize = 2;
const LONGEST_TURN: usize = 4_000;

#[derive(Deserialize)]
struct Reply {
    says: String,
}

pub async fn speak(job: &Speak, context: &Context<'_>) -> Result<Option<String>, Interruption> {
    let brief = Brief::gather(&job.on, context).await?;
    let evidence = brief.evidence(FAILURES_A_CLUSTER, context).await?;
    let passes = brief.passes(context).await?;
    let fill = |room: usize| {
        let turn = |(voice, text): &(_, String)| json!({ "voice": voice, "text": shorten(text, room / 2 / job.said.len()) });
        json!({
            "voice": job.voice,
            "has_spoken": job.said.iter().any(|(voice, _)| *voice == job.voice),
            "agent": brief.agent(),
            "gates": brief.gates(),
            "passes": passes.iter().map(|pass| pass.transcript(room / 16, None)).collect::<Vec<_>>(),
            "scoring": brief.settings.scorer.describe(),
            "files": brief.files(room / 4),
            "clusters": brief.clusters(&evidence, room / 2),
            "said": job.said.iter().map(turn).collect::<Vec<_>>(),
        })
    };
    let read = |reply: Reply| within(reply.says, LONGEST_TURN);
    consult("turn in the debate", &DEBATE, context, fill, read).await
}
