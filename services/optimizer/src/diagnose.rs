//! Finds the cause of one failure.

use evolve_domain::diagnosis::{Diagnosis, Failure, Peer, Severity};
use evolve_domain::message::Interruption;
use evolve_domain::method::Stage;
use evolve_domain::settings::{AGENT, OPTIMIZER};
use evolve_domain::text::{find_json, fold, shorten};
use evolve_worker::Prompt;
use serde::Deserialize;
use serde_json::json;

use crate::evidence::Evidence;
use crate::{Context, symptom};

const DIAGNOSE: Prompt =
    Prompt { template: include_str!("../prompts/diagnose.md"), reply_tokens: 4_096 };

/// A finding is repeated in later prompts and messages, so a rambling one is cut.
pub const LONGEST_FINDING: usize = 600;

#[derive(Deserialize)]
struct Finding {
    cause: String,
    hint: String,
    severity: Severity,
    #[serde(default)]
    quote: String,
}

pub async fn diagnose(
    failure: Failure,
    peers: Vec<Peer>,
    context: &Context<'_>,
) -> Result<Diagnosis, Interruption> {
    let evidence = Evidence::load(failure, &peers, context).await?;
    let train = context.store.train(&context.claim.run).await?;
    let labels = train.labels.as_deref();
    let scorer = &context.settings.scorer;
    let symptom = symptom::symptom(&evidence.failed, labels, context.settings);
    let plain = Diagnosis {
        failure,
        peers,
        symptom,
        severity: symptom::severity(symptom, &evidence.failed),
        cause: symptom::signature(symptom, &evidence.failed, scorer, labels.is_some()),
        hint: None,
    };
    let Some(model) = &context.model else { return Ok(plain) };

    let is_grounded = context.settings.search.uses(Stage::Repeats);
    let can_see = context.settings.models[OPTIMIZER].can_call_tools();
    let images = if is_grounded && can_see { evidence.images() } else { Vec::new() };
    let fill = |room: usize| {
        json!({
            "may_be_told": evidence.may_be_told,
            "is_grounded": is_grounded,
            "has_peers": evidence.has_peers(),
            "has_models": !context.settings.search.models.is_empty(),
            "scoring": scorer.describe(),
            "is_program": !context.settings.agent_is_built_in(),
            "has_tools": context.settings.models[AGENT].can_call_tools(),
            "model": context.settings.models[AGENT].describe(),
            "instructions": shorten(&evidence.failed.trajectory.instructions(), room / 4),
            "failure": { "text": evidence.describe(room / 4), "reference": evidence.reference.is_some() },
        })
    };
    let read = |reply: &str| {
        let (finding, _) = find_json::<Finding>(reply)?;
        let quote = fold(&finding.quote);
        let steps = &evidence.failed.trajectory.steps;
        let is_quoted = || steps.iter().any(|step| fold(&step.message.text()).contains(&quote));
        match is_grounded && (quote.is_empty() || !is_quoted()) {
            true => Err("`quote` is not in any step of the failed run".to_owned()),
            false => Ok(finding),
        }
    };
    Ok(match DIAGNOSE.ask_with_images(model, context.claim, fill, &images, read).await? {
        Ok(Finding { cause, hint, severity, .. }) => Diagnosis {
            cause: shorten(&cause, LONGEST_FINDING).into_owned(),
            hint: Some(shorten(&hint, LONGEST_FINDING).into_owned()),
            severity,
            ..plain
        },
        Err(why) => {
            tracing::warn!(
                "the optimizer gave no diagnosis, so the failure's symptom stands in: {why}"
            );
            plain
        }
    })
}
