//! Who may use an HTTP server that spends money.

use axum::body::HttpBody;
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::uri::Authority;
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use evolve_domain::Problem;
use evolve_domain::id::Digest;

/// Asks every request for the token. Without one, the caller must listen on loopback only.
pub fn guarded(routes: Router, token: Option<&str>, largest_body: usize) -> Router {
    // Digests are compared, so the time that it takes says nothing of the token.
    let expected = token.map(|token| Digest::of_bytes(format!("Bearer {token}").as_bytes()));
    routes
        .layer(DefaultBodyLimit::max(largest_body))
        .layer(middleware::from_fn_with_state(largest_body, weigh))
        .layer(middleware::from_fn_with_state(expected, admit))
}

/// A body that says it is too large is refused unread.
async fn weigh(State(largest): State<usize>, request: Request, next: Next) -> Response {
    if request.body().size_hint().lower() <= largest as u64 {
        return next.run(request).await;
    }
    let problem = Problem::new(
        format!("the request is larger than {} MiB", largest >> 20),
        "send fewer tasks, or smaller files",
    );
    (StatusCode::PAYLOAD_TOO_LARGE, Json(problem)).into_response()
}

async fn admit(State(expected): State<Option<Digest>>, request: Request, next: Next) -> Response {
    let headers = request.headers();
    let admitted = match expected {
        Some(expected) => headers
            .get(header::AUTHORIZATION)
            .is_some_and(|given| Digest::of_bytes(given.as_bytes()) == expected),
        // A web page can reach loopback too, but not without an origin or a host name of its own.
        None => {
            let host = headers
                .get(header::HOST)
                .and_then(|host| Authority::try_from(host.as_bytes()).ok());
            let is_local = |host: &str| {
                host == "localhost"
                    || host.trim_matches(['[', ']']).parse::<std::net::IpAddr>().is_ok()
            };
            host.is_some_and(|host| is_local(host.host())) && !headers.contains_key(header::ORIGIN)
        }
    };
    if admitted {
        return next.run(request).await;
    }
    let problem = Problem::new(
        "the server refused the request",
        "set HARNESS_EVOLVE_TOKEN to the same token here and for the server",
    );
    (StatusCode::UNAUTHORIZED, Json(problem)).into_response()
}
