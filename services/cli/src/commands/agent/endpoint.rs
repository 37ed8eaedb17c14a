//! The agent as a Chat Completions endpoint.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::response::Response;
use axum::routing::{get, post};
use evolve_coordinator::http::guarded;
use evolve_domain::Problem;
use evolve_gateway::facade::{self, Question};
use tokio::sync::Semaphore;

use super::{Served, check_answer};
use crate::{args, terminal};

const MODEL: &str = "harness-evolve";
const LARGEST_REQUEST: usize = 64 << 20;

struct Endpoint {
    agent: Served,
    /// Each rollout may be a process with a folder, so only so many run, and the rest wait.
    turns: Semaphore,
}

pub async fn serve(agent: Served, address: SocketAddr) -> Result<(), Problem> {
    let token = args::token();
    let (listener, address) = crate::commands::listen(address, token.as_deref()).await?;
    let turns = Semaphore::new(2 * agent.rig.setup.model.concurrency());
    let routes = Router::new()
        .route("/v1/chat/completions", post(answer))
        .route("/v1/models", get(async || facade::listing(MODEL)))
        .with_state(Arc::new(Endpoint { agent, turns }));
    terminal::note(&format!("Serving Chat Completions at http://{address}/v1"));
    let served = axum::serve(listener, guarded(routes, token.as_deref(), LARGEST_REQUEST)).await;
    served.map_err(|error| Problem::new(format!("cannot serve: {error}"), "start it again"))
}

async fn answer(State(endpoint): State<Arc<Endpoint>>, body: Bytes) -> Response {
    let question = match Question::read(&body) {
        Ok(question) => question,
        Err(problem) => return facade::bad_request(problem),
    };
    // A task of its own, so that a client that hangs up leaves no slot taken.
    let work = tokio::spawn(async move {
        let _turn = endpoint.turns.acquire().await;
        let answered = endpoint.agent.run(question.messages.clone()).await;
        match answered.and_then(|trajectory| check_answer(&trajectory).map(|()| trajectory)) {
            Ok(trajectory) => question.answer(MODEL, &trajectory),
            Err(problem) => {
                terminal::note(&format!("error: {problem}"));
                facade::failure()
            }
        }
    });
    work.await.unwrap_or_else(|_| facade::failure())
}
