//! The API's operations.

pub(super) mod control;
mod downloads;
mod views;

use std::sync::Arc;

use axum::extract::State;
use axum::http::Method;

use super::openapi::Api;
use super::{Home, Site};

pub(super) type Shared = State<Arc<Site>>;

#[rustfmt::skip]
pub fn routes(home: &Home) -> Api {
    let get = |path| (Method::GET, path);
    let post = |path| (Method::POST, path);
    let api = Api::new()
        .route(get("/v1/runs"), control::list_runs, "Runs, the newest first")
        .route(get("/v1/idle-runs"), control::list_idle_runs, "Runs that are not running and began before a time, the oldest first")
        .route(get("/v1/runs/{run}"), control::get_status, "A run's status, with all that it has found")
        .route((Method::DELETE, "/v1/runs/{run}"), control::delete_run, "Deletes a run that is not running")
        .route(post("/v1/runs/{run}/pause"), control::pause_run, "Stops a run once its calls in flight are stored")
        .route(post("/v1/runs/{run}/resume"), control::resume_run, "Goes on with a run")
        .route(post("/v1/runs/{run}/cancel"), control::cancel_run, "Stops a run at once, and for good")
        .route(get("/v1/runs/{run}/events"), control::follow_run, "A run's log and status as they change")
        .route(get("/v1/runs/{run}/openings"), control::get_openings, "The inputs that a run's final tests have opened")
        .route(get("/v1/runs/{run}/review"), views::get_review, "The patch that waits for a person, or null")
        .route(post("/v1/runs/{run}/reviews/{id}"), control::answer_review, "Accepts, rejects or sends back a patch")
        .route(get("/v1/runs/{run}/overview"), views::get_overview, "The verdict in words, score against spend, and spend by role")
        .route(get("/v1/runs/{run}/patches"), views::list_patches, "The lineage: each patch after its parent")
        .route(get("/v1/runs/{run}/patches/{number}"), views::get_patch, "A patch, with the failures that led to it")
        .route(get("/v1/runs/{run}/grid"), views::get_grid, "Tasks against candidates")
        .route(get("/v1/runs/{run}/changes"), views::get_changes, "Tasks fixed and broken, or null until there is a verdict on a candidate")
        .route(get("/v1/runs/{run}/clusters"), views::list_clusters, "Causes of failure, the unsolved first")
        .route(get("/v1/runs/{run}/report"), views::get_report, "All that the report says")
        .route(get("/v1/runs/{run}/report.html"), downloads::download_report, "The report, as one file")
        .route(get("/v1/runs/{run}/report.md"), downloads::download_brief, "The report in brief, as Markdown")
        .route(get("/v1/runs/{run}/rollouts"), control::list_rollouts, "Scored rollouts in full")
        .route(get("/v1/runs/{run}/rollouts/{rollout}"), views::inspect_rollout, "A rollout beside its reference, with their divergence")
        .route(get("/v1/runs/{run}/rollouts/{rollout}/text"), downloads::download_rollout, "A rollout's text, uncut")
        .route(get("/v1/runs/{run}/rollouts/{rollout}/file"), downloads::download_changed_file, "A file that a rollout wrote")
        .route(get("/v1/harnesses/{id}"), control::get_harness, "A harness's files")
        .route(get("/v1/harnesses/{id}/file"), downloads::download_harness_file, "One file of a harness")
        .route(get("/v1/harnesses/{id}/diff"), downloads::download_diff, "A harness's difference from another, uncut")
        .route(get("/v1/workers"), control::list_workers, "A cluster's services, and what they have set aside")
        .route(get("/v1/queues"), control::list_queues, "The jobs that each role owes to each running run");
    match home {
        Home::Cluster => api.route(post("/v1/runs"), control::submit_run, "Starts a run"),
        Home::Project(_) => api,
    }
}
