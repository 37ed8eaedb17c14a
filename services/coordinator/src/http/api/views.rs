//! The read model as JSON.

use axum::Json;
use axum::extract::{Path, Query, State};
use evolve_views::{
    Cluster, Comparison, Grid, Inspection, Overview, Page, Patch, PatchDetail, Report, Review,
};

use super::Shared;
use crate::http::params::{Beside, OfPatch, OfRollout, OfRun, Paging, WhichChange, WhichSplit};
use crate::http::replies::Reply;

pub async fn get_overview(State(site): Shared, Path(of): Path<OfRun>) -> Reply<Json<Overview>> {
    Ok(Json(Overview::of(&site.coordinator.view(&of.run).await?.status)))
}

pub async fn list_patches(
    State(site): Shared,
    Path(of): Path<OfRun>,
    Query(Paging { cursor, limit }): Query<Paging>,
) -> Reply<Json<Page<Patch>>> {
    Ok(Json(site.coordinator.view(&of.run).await?.lineage(cursor, limit.0)))
}

pub async fn get_patch(State(site): Shared, Path(of): Path<OfPatch>) -> Reply<Json<PatchDetail>> {
    Ok(Json(site.coordinator.view(&of.run).await?.patch(of.number as usize).await?))
}

pub async fn get_review(State(site): Shared, Path(of): Path<OfRun>) -> Reply<Json<Option<Review>>> {
    Ok(Json(site.coordinator.view(&of.run).await?.review().await?))
}

pub async fn get_grid(
    State(site): Shared,
    Path(of): Path<OfRun>,
    Query(WhichSplit { split }): Query<WhichSplit>,
    Query(Paging { cursor, limit }): Query<Paging>,
) -> Reply<Json<Grid>> {
    Ok(Json(site.coordinator.view(&of.run).await?.grid(split, cursor, limit.0).await?))
}

pub async fn get_changes(
    State(site): Shared,
    Path(of): Path<OfRun>,
    Query(WhichChange { change }): Query<WhichChange>,
    Query(Paging { cursor, limit }): Query<Paging>,
) -> Reply<Json<Option<Comparison>>> {
    Ok(Json(site.coordinator.view(&of.run).await?.comparison(change, cursor, limit.0).await?))
}

pub async fn list_clusters(
    State(site): Shared,
    Path(of): Path<OfRun>,
    Query(Paging { cursor, limit }): Query<Paging>,
) -> Reply<Json<Page<Cluster>>> {
    Ok(Json(site.coordinator.view(&of.run).await?.clusters(cursor, limit.0).await?))
}

pub async fn inspect_rollout(
    State(site): Shared,
    Path(of): Path<OfRollout>,
    Query(Beside { beside }): Query<Beside>,
) -> Reply<Json<Inspection>> {
    Ok(Json(site.coordinator.view(&of.run).await?.inspect(of.rollout, beside).await?))
}

pub async fn get_report(State(site): Shared, Path(of): Path<OfRun>) -> Reply<Json<Report>> {
    Ok(Json(site.coordinator.view(&of.run).await?.report().await?))
}
