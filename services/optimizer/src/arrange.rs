//! Takes a harness apart, and puts several together. Each job gives the harnesses to store with it.

use std::collections::HashMap;

use evolve_domain::harness::Harness;
use evolve_domain::message::{Assemble, Dissect, FilePart, Interruption};
use evolve_domain::router::{Route, Router};
use evolve_domain::{parts, steer};

use crate::Context;

/// Each gets a turn, and two runs of validation whenever credit is given.
const MOST_PARTS: usize = 8;

pub async fn dissect(
    job: &Dissect,
    context: &Context<'_>,
) -> Result<(Vec<FilePart>, Vec<Harness>), Interruption> {
    let original = context.store.harness(job.original).await?;
    let full = context.store.harness(job.harness).await?;
    let loads = |variant: &Harness| context.settings.agent_files(variant).is_ok();
    let (mut found, mut harnesses) = (Vec::new(), Vec::new());
    for path in steer::editable_files(context.settings, &original).into_iter().take(MOST_PARTS) {
        let without = parts::without_file(&original, &full, path).filter(|it| it.id() != full.id());
        let variants = without.zip(parts::only_file(&original, &full, path)).map(<[_; 2]>::from);
        let variants = variants.filter(|variants| variants.iter().all(loads));
        let ids = variants.as_ref().map(|variants| variants.each_ref().map(Harness::id));
        found.push(FilePart { path: path.clone(), variants: ids });
        harnesses.extend(variants.into_iter().flatten());
    }
    Ok((found, harnesses))
}

pub async fn assemble(
    job: Assemble,
    context: &Context<'_>,
) -> Result<Option<Harness>, Interruption> {
    let train = context.store.train(&context.claim.run).await?;
    let mut scores: HashMap<_, _> = job.scores.into_iter().collect();
    let routes = train.tasks.iter().filter_map(|task| {
        let scores = scores.remove(&task.id)?;
        Some(Route { input: task.input.text(), unit: task.group(), scores })
    });
    let mut router = Router { routes: routes.collect(), siblings: Vec::new() };
    for id in job.siblings {
        router.siblings.push(Harness::clone(&*context.store.harness(id).await?));
    }
    Ok(router.write().ok())
}
