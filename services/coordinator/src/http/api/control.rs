//! [`Control`] over HTTP.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use evolve_domain::Problem;
use evolve_domain::cluster::Roster;
use evolve_domain::harness::Harness;
use evolve_domain::id::{RolloutKey, RunId};
use evolve_domain::review::Answer;
use evolve_domain::rollout::RolloutRecord;
use evolve_domain::run::{Openings, Resumption, Status, Submission, Wish};
use evolve_views::{Page, RunQueue};

use super::Shared;
use crate::Control;
use crate::http::events::{Events, LastEventId};
use crate::http::object::Object;
use crate::http::params::{Before, OfHarness, OfReview, OfRun, RolloutPaging, RunPaging, RunPlace};
use crate::http::replies::{Refusal, Reply};
use crate::http::{Home, Site};

pub async fn submit_run(
    State(site): Shared,
    Json(Object(submission)): Json<Object<Submission>>,
) -> Reply<Json<Status>> {
    let unsound = |problem| Refusal(StatusCode::UNPROCESSABLE_ENTITY, problem);
    wholly(async move { site.coordinator.submit(submission).await.map_err(unsound) }).await
}

pub async fn resume_run(
    State(site): Shared,
    Path(OfRun { run }): Path<OfRun>,
    Json(Object(resumption)): Json<Object<Resumption>>,
) -> Reply<Json<Status>> {
    site.coordinator.view(&run).await?;
    wholly(async move {
        match &site.home {
            Home::Cluster => Ok(site.coordinator.resume(&run, resumption).await?),
            Home::Project(_) if resumption.settings.is_some() => Err(Refusal::from(Problem::new(
                "a project's run takes its settings from evolve.toml",
                "leave out `settings`, or --server",
            ))),
            Home::Project(resume) => {
                resume(run.clone()).await?;
                Ok(site.coordinator.view(&run).await?.status)
            }
        }
    })
    .await
}

pub async fn pause_run(State(site): Shared, Path(of): Path<OfRun>) -> Reply<Json<Status>> {
    stop(site, of.run, Wish::Pause).await
}

pub async fn cancel_run(State(site): Shared, Path(of): Path<OfRun>) -> Reply<Json<Status>> {
    stop(site, of.run, Wish::Cancel).await
}

async fn stop(site: Arc<Site>, run: RunId, wish: Wish) -> Reply<Json<Status>> {
    site.coordinator.view(&run).await?;
    wholly(async move { Ok(site.coordinator.stop(&run, wish).await?) }).await
}

pub async fn delete_run(State(site): Shared, Path(OfRun { run }): Path<OfRun>) -> Reply<Json<()>> {
    site.coordinator.view(&run).await?;
    wholly(async move { Ok(site.coordinator.delete(&run).await?) }).await
}

pub async fn answer_review(
    State(site): Shared,
    Path(OfReview { run, id }): Path<OfReview>,
    Json(Object(answer)): Json<Object<Answer>>,
) -> Reply<Json<()>> {
    site.coordinator.services.store.answer(&run, id).await?;
    Ok(Json(site.coordinator.answer(&run, id, answer).await?))
}

/// The work is spawned, so a client that hangs up does not leave it half done.
async fn wholly<T: Send + 'static>(
    work: impl Future<Output = Reply<T>> + Send + 'static,
) -> Reply<Json<T>> {
    let panicked = |_| {
        let problem = Problem::new("the coordinator panicked", "this is a bug; please report it");
        Refusal(StatusCode::INTERNAL_SERVER_ERROR, problem)
    };
    tokio::spawn(work).await.map_err(panicked)?.map(Json)
}

pub async fn list_runs(
    State(site): Shared,
    Query(RunPaging { cursor, limit }): Query<RunPaging>,
) -> Reply<Json<Page<Status, RunPlace>>> {
    let (store, from) = (&site.coordinator.services.store, cursor.map(|place| place.0));
    let listed = store.statuses_from(from.as_ref(), limit.0 + 1).await?;
    let mut page = Page::ahead(listed.into_iter().map(|(at, it)| (RunPlace(at), it)), limit.0);
    site.coordinator.bring_up_to_date(&mut page.items).await?;
    Ok(Json(page))
}

pub async fn list_idle_runs(
    State(site): Shared,
    Query(Before { before }): Query<Before>,
) -> Reply<Json<Vec<Status>>> {
    Ok(Json(site.coordinator.services.store.idle_runs(before).await?))
}

pub async fn get_status(State(site): Shared, Path(of): Path<OfRun>) -> Reply<Json<Status>> {
    Ok(Json(site.coordinator.view(&of.run).await?.status))
}

pub async fn follow_run(
    State(site): Shared,
    Path(of): Path<OfRun>,
    last: LastEventId,
) -> Reply<Events> {
    let status = site.coordinator.view(&of.run).await?.status;
    Ok(Events::new(Arc::clone(&site.coordinator), status, last))
}

pub async fn get_openings(State(site): Shared, Path(of): Path<OfRun>) -> Reply<Json<Openings>> {
    site.coordinator.view(&of.run).await?;
    Ok(Json(site.coordinator.openings(&of.run).await?))
}

pub async fn list_rollouts(
    State(site): Shared,
    Path(of): Path<OfRun>,
    Query(RolloutPaging { cursor }): Query<RolloutPaging>,
) -> Reply<Json<Page<RolloutRecord, RolloutKey>>> {
    site.coordinator.view(&of.run).await?;
    let items = site.coordinator.rollouts(&of.run, cursor).await?;
    Ok(Json(Page { next: items.last().map(|record| record.key), items }))
}

pub async fn get_harness(State(site): Shared, Path(of): Path<OfHarness>) -> Reply<Json<Harness>> {
    Ok(Json(Arc::unwrap_or_clone(site.coordinator.services.store.harness(of.id).await?)))
}

pub async fn list_workers(State(site): Shared) -> Reply<Json<Roster>> {
    Ok(Json(site.coordinator.services.store.roster().await?))
}

pub async fn list_queues(State(site): Shared) -> Reply<Json<Vec<RunQueue>>> {
    let mut running = site.coordinator.services.store.running().await?;
    site.coordinator.bring_up_to_date(&mut running).await?;
    let queues = running.into_iter().flat_map(|Status { run, progress, .. }| {
        progress.queues.into_iter().map(move |queue| RunQueue { run: run.clone(), queue })
    });
    Ok(Json(queues.collect()))
}
