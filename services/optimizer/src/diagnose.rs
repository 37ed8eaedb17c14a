//! Finds the cause of one failure.

use evolve_domain::diagnosis::{Diagnosis, Failure, Severity};
use evolve_domain::message::Interruption;
use evolve_domain::settings::AGENT;
use evolve_domain::text::{find_json, shorten};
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
}

pub async fn diagnose(failure: Failure, context: &Context<'_>) -> Result<Diagnosis, Interruption> {
    let evidence = Evidence::load(failure, context).await?;
    let train = context.store.train(&context.claim.run).await?;
    let labels = train.labels.as_deref();
    let scorer = &context.settings.scorer;
    let symptom = symptom::symptom(&evidence.failed, labels);
    let plain = Diagnosis {
        failure,
        symptom,
        severity: symptom::severity(symptom, &evidence.failed),
        cause: symptom::signature(symptom, &evidence.failed, scorer, labels.is_some()),
        hint: None,
    };
    let Some(model) = &context.model else { return Ok(plain) };

    let fill = |room: usize| {
        json!({
            "scoring": scorer.describe(),
            "is_program": !context.settings.agent_is_built_in(),
            "has_tools": context.settings.models[AGENT].can_call_tools(),
            "model": context.settings.models[AGENT].describe(),
            "instructions": shorten(&evidence.failed.trajectory.instructions(), room / 4),
            "failure": { "text": evidence.describe(room / 4), "reference": evidence.reference.is_some() },
        })
    };
    let finding =
        DIAGNOSE.ask(model, context.claim, fill, |reply| Ok(find_json::<Finding>(reply)?.0));
    Ok(match finding.await? {
        Ok(Finding { cause, hint, severity }) => Diagnosis {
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
