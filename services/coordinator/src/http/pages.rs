//! The dashboard: each page draws what one or two of the API's operations give.

use std::sync::Arc;

use axum::extract::{Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use evolve_views::{Overview, RunSummary, html};
use serde::Serialize;
use serde_json::json;

use super::api::{Shared, control};
use super::params::{
    Beside, OfPatch, OfRollout, OfRun, Paging, RunPaging, WhichChange, WhichSplit,
};
use super::replies::{Reply, problem_in};
use super::{Home, Site};
use crate::views::RunView;

type Page = Reply<Html<String>>;

/// A lineage is read as a whole, and its rows are light.
const PATCHES_A_PAGE: u32 = 200;

pub fn routes() -> Router<Arc<Site>> {
    Router::new()
        .route("/", get(runs))
        .route("/workers", get(workers))
        .route("/runs/{run}", get(overview))
        .route("/runs/{run}/patches", get(lineage))
        .route("/runs/{run}/patches/{number}", get(patch))
        .route("/runs/{run}/grid", get(grid))
        .route("/runs/{run}/changes", get(changes))
        .route("/runs/{run}/clusters", get(clusters))
        .route("/runs/{run}/rollouts/{rollout}", get(rollout))
        .route("/runs/{run}/review", get(review))
}

/// They hold nothing of any run, and the sign-in page needs them.
pub fn assets() -> Router {
    let asset = |kind, text| get(async move || ([(header::CONTENT_TYPE, kind)], text));
    Router::new()
        .route("/assets/style.css", asset("text/css; charset=utf-8", html::STYLE))
        .route("/assets/dashboard.js", asset("text/javascript; charset=utf-8", html::SCRIPT))
        .route("/assets/icon.svg", asset("image/svg+xml", html::ICON))
}

/// A refusal, for a person.
pub async fn as_page(response: Response) -> Response {
    let status = response.status();
    let page = match status {
        StatusCode::OK | StatusCode::METHOD_NOT_ALLOWED => return response,
        StatusCode::UNAUTHORIZED => html::page("sign_in.html", &json!({})),
        _ => {
            let problem = problem_in(response.into_body(), status).await;
            html::page("problem.html", &json!({ "problem": problem }))
        }
    };
    (status, Html(page)).into_response()
}

async fn runs(site: Shared, paging: Query<RunPaging>) -> Page {
    let is_first = paging.cursor.is_none();
    let Json(page) = control::list_runs(site, paging).await?;
    let runs = page.map(|status| RunSummary::of(&status));
    Ok(Html(html::page("runs.html", &json!({ "runs": runs, "is_first": is_first }))))
}

async fn workers(site: Shared) -> Page {
    let Json(roster) = control::list_workers(site.clone()).await?;
    let is_cluster = matches!(site.home, Home::Cluster);
    let Json(queues) = control::list_queues(site).await?;
    let views = json!({ "roster": roster, "queues": queues, "is_cluster": is_cluster });
    Ok(Html(html::page("workers.html", &views)))
}

async fn overview(State(site): Shared, Path(of): Path<OfRun>) -> Page {
    let run = site.coordinator.view(&of.run).await?;
    draw(&site, &run, "overview.html", Overview::of(&run.status), None).await
}

async fn lineage(State(site): Shared, Path(of): Path<OfRun>, Query(at): Query<Paging>) -> Page {
    let run = site.coordinator.view(&of.run).await?;
    draw(&site, &run, "lineage.html", run.lineage(at.cursor, PATCHES_A_PAGE), Some(at)).await
}

async fn patch(State(site): Shared, Path(of): Path<OfPatch>) -> Page {
    let run = site.coordinator.view(&of.run).await?;
    draw(&site, &run, "patch.html", run.patch(of.number as usize).await?, None).await
}

async fn grid(
    State(site): Shared,
    Path(of): Path<OfRun>,
    Query(WhichSplit { split }): Query<WhichSplit>,
    Query(at): Query<Paging>,
) -> Page {
    let run = site.coordinator.view(&of.run).await?;
    draw(&site, &run, "grid.html", run.grid(split, at.cursor, at.limit.0).await?, Some(at)).await
}

async fn changes(
    State(site): Shared,
    Path(of): Path<OfRun>,
    Query(WhichChange { change }): Query<WhichChange>,
    Query(at): Query<Paging>,
) -> Page {
    let run = site.coordinator.view(&of.run).await?;
    let comparison = run.comparison(change, at.cursor, at.limit.0).await?;
    draw(&site, &run, "changes.html", comparison, Some(at)).await
}

async fn clusters(State(site): Shared, Path(of): Path<OfRun>, Query(at): Query<Paging>) -> Page {
    let run = site.coordinator.view(&of.run).await?;
    draw(&site, &run, "clusters.html", run.clusters(at.cursor, at.limit.0).await?, Some(at)).await
}

async fn rollout(State(site): Shared, Path(of): Path<OfRollout>, Query(it): Query<Beside>) -> Page {
    let run = site.coordinator.view(&of.run).await?;
    draw(&site, &run, "rollout.html", run.inspect(of.rollout, it.beside).await?, None).await
}

async fn review(State(site): Shared, Path(of): Path<OfRun>) -> Page {
    let run = site.coordinator.view(&of.run).await?;
    draw(&site, &run, "review.html", run.review().await?, None).await
}

/// One view of a run, under the heading that all its pages share.
async fn draw(
    site: &Site,
    run: &RunView,
    template: &str,
    view: impl Serialize,
    paging: Option<Paging>,
) -> Page {
    let views = json!({
        "run": RunSummary::of(&run.status),
        "awaits_review": run.awaits_review().await?,
        "jaeger": site.jaeger,
        "paging": paging,
        "view": view,
    });
    Ok(Html(html::page(template, &views)))
}
