//! The HTTP API and the dashboard. Bodies are JSON, and an error's body is a `Problem`.

mod access;
mod api;
mod client;
mod events;
mod object;
mod openapi;
mod pages;
mod params;
mod replies;

use std::sync::Arc;

use axum::Router;
use axum::middleware::map_response;
use evolve_domain::Problem;
use evolve_domain::id::RunId;
use futures::future::BoxFuture;
use serde::Serialize;

pub use self::access::guarded;
pub use self::client::Client;
use crate::Coordinator;

/// A submission holds every task.
const LARGEST_BODY: usize = 1 << 30;

pub struct Site {
    pub coordinator: Arc<Coordinator>,
    pub home: Home,
    pub jaeger: Option<Jaeger>,
}

/// Where the site's runs are carried out.
pub enum Home {
    Cluster,
    /// In processes of their own, so the site starts no run, and resumes one through this.
    Project(Box<Resume>),
}

pub type Resume = dyn Fn(RunId) -> BoxFuture<'static, Result<(), Problem>> + Send + Sync;

#[derive(Serialize)]
pub struct Jaeger {
    /// Of its pages, as a browser reaches them, with no slash at the end.
    pub url: String,
    /// The name under which the coordinator's spans are exported.
    pub service: String,
}

/// Without a token, the caller must listen on loopback only.
pub fn router(site: Site, token: Option<&str>) -> Router {
    let (api, site) = (api::routes(&site.home).finish(token.is_some()), Arc::new(site));
    let guard = |routes: Router<Arc<Site>>| {
        guarded(routes.with_state(Arc::clone(&site)), token, LARGEST_BODY)
    };
    let api = guard(api.merge(access::sign_in(token))).layer(map_response(replies::as_problem));
    let pages = guard(pages::routes()).layer(map_response(pages::as_page));
    pages.merge(pages::assets()).merge(api).layer(map_response(replies::confine))
}

/// The OpenAPI document of a cluster's API.
pub fn openapi() -> serde_json::Value {
    api::routes(&Home::Cluster).document(true)
}
