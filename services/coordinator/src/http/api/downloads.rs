//! Reports, and the whole of what a view cuts short.

use axum::extract::{Path, Query, State};
use evolve_domain::harness::File;
use evolve_domain::patch;
use evolve_views::{html, markdown, whole_text};

use super::Shared;
use crate::http::params::{OfHarness, OfRollout, OfRun, Since, WhichFile};
use crate::http::replies::{Download, Refusal, Reply};

pub async fn download_report(State(site): Shared, Path(of): Path<OfRun>) -> Reply<Download> {
    let report = site.coordinator.view(&of.run).await?.report().await?;
    Ok(Download { name: format!("report-{}.html", of.run), bytes: html::report(&report).into() })
}

pub async fn download_brief(State(site): Shared, Path(of): Path<OfRun>) -> Reply<Download> {
    let report = site.coordinator.view(&of.run).await?.report().await?;
    Ok(Download { name: format!("report-{}.md", of.run), bytes: markdown::report(&report).into() })
}

pub async fn download_rollout(State(site): Shared, Path(of): Path<OfRollout>) -> Reply<Download> {
    let (_, record) = site.coordinator.view(&of.run).await?.record(of.rollout).await?;
    Ok(Download { name: format!("{:.8}.txt", of.rollout), bytes: whole_text(&record).into() })
}

pub async fn download_changed_file(
    State(site): Shared,
    Path(of): Path<OfRollout>,
    Query(WhichFile { path }): Query<WhichFile>,
) -> Reply<Download> {
    let (_, record) = site.coordinator.view(&of.run).await?.record(of.rollout).await?;
    let written = record.trajectory.changed_files.kept.get(path.as_str());
    download(&path, written.and_then(Option::as_ref))
}

pub async fn download_harness_file(
    State(site): Shared,
    Path(of): Path<OfHarness>,
    Query(WhichFile { path }): Query<WhichFile>,
) -> Reply<Download> {
    let harness = site.coordinator.services.store.harness(of.id).await?;
    download(&path, harness.files().get(path.as_str()))
}

pub async fn download_diff(
    State(site): Shared,
    Path(of): Path<OfHarness>,
    Query(Since { from }): Query<Since>,
) -> Reply<Download> {
    let store = &site.coordinator.services.store;
    let (before, after) = (store.harness(from).await?, store.harness(of.id).await?);
    Ok(Download { name: format!("{:.8}.diff", of.id), bytes: patch::diff(&before, &after).into() })
}

fn download(path: &str, file: Option<&File>) -> Reply<Download> {
    let file = file.ok_or_else(|| Refusal::not_found(format!("file {path:?} there")))?;
    let name = path.rsplit('/').next().unwrap_or(path).to_owned();
    Ok(Download { name, bytes: file.bytes.clone() })
}
