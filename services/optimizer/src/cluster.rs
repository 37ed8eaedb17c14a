//! Groups diagnoses by cause. A cluster of one is kept.

use std::cmp::Reverse;
use std::collections::HashMap;

use evolve_domain::diagnosis::{Cluster, Diagnosis};
use evolve_domain::message::Interruption;
use evolve_domain::method::Stage;
use evolve_domain::text::{self, find_json, shorten};
use evolve_worker::Prompt;
use serde::Deserialize;
use serde_json::json;

use crate::Context;
use crate::diagnose::LONGEST_FINDING;

const CLUSTER: Prompt =
    Prompt { template: include_str!("../prompts/cluster.md"), reply_tokens: 8_192 };

#[derive(Deserialize)]
struct Grouping {
    clusters: Vec<Group>,
}

#[derive(Deserialize)]
struct Group {
    cause: String,
    hint: String,
    members: Vec<usize>,
}

/// Clusters of process come first, and then the heaviest.
pub async fn cluster(
    diagnoses: Vec<Diagnosis>,
    context: &Context<'_>,
) -> Result<Vec<Cluster>, Interruption> {
    let mut clusters = by_wording(diagnoses);
    if let Some(model) = context.model.as_ref().filter(|_| clusters.len() > 1) {
        let fill = |room: usize| json!({ "findings": list(&clusters, room) });
        let grouping =
            CLUSTER.ask(model, context.claim, fill, |reply| Ok(find_json::<Grouping>(reply)?.0));
        match grouping.await? {
            Ok(grouping) => clusters = merge(clusters, grouping),
            Err(why) => tracing::warn!(
                "the optimizer gave no clusters, so causes are grouped by their wording: {why}"
            ),
        }
    }
    let by_size = context.settings.search.uses(Stage::SharedFirst);
    clusters.sort_by_key(|it| {
        Reverse((it.is_of_process(), by_size.then_some(it.members.len()), it.weight()))
    });
    Ok(clusters)
}

fn by_wording(diagnoses: Vec<Diagnosis>) -> Vec<Cluster> {
    let mut clusters: Vec<Cluster> = Vec::new();
    let mut places = HashMap::new();
    for diagnosis in diagnoses {
        let place = *places.entry(text::fold(&diagnosis.cause)).or_insert_with(|| {
            clusters.push(Cluster {
                cause: diagnosis.cause.clone(),
                hint: diagnosis.hint.clone(),
                members: Vec::new(),
            });
            clusters.len() - 1
        });
        clusters[place].members.push(diagnosis);
    }
    clusters
}

fn list(clusters: &[Cluster], room: usize) -> String {
    let entry = |(cluster, number): (&Cluster, usize)| {
        let hint = cluster
            .hint
            .as_ref()
            .map(|hint| format!("\n   Suggested fix: {hint}"))
            .unwrap_or_default();
        format!("{number}. {}", shorten(&format!("{}{hint}", cluster.cause), room / clusters.len()))
    };
    clusters.iter().zip(1..).map(entry).collect::<Vec<_>>().join("\n")
}

/// No failure is lost or counted twice, whatever numbers the model gave.
fn merge(clusters: Vec<Cluster>, grouping: Grouping) -> Vec<Cluster> {
    let mut unplaced: Vec<_> = clusters.into_iter().map(Some).collect();
    let mut merged = Vec::new();
    for group in grouping.clusters {
        let named = group
            .members
            .iter()
            .filter_map(|number| unplaced.get_mut(number.checked_sub(1)?)?.take());
        let members: Vec<_> = named.flat_map(|cluster| cluster.members).collect();
        let [cause, hint] =
            [group.cause, group.hint].map(|text| shorten(&text, LONGEST_FINDING).into_owned());
        if !members.is_empty() {
            merged.push(Cluster { cause, hint: Some(hint), members });
        }
    }
    merged.extend(unplaced.into_iter().flatten());
    merged
}
