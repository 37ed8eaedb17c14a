//! Who may use an HTTP server that spends money.

use axum::body::HttpBody;
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use evolve_domain::Problem;
use evolve_domain::id::Digest;

/// Asks every request for the token. Without one, the caller must listen on loopback only.
pub fn guarded(routes: Router, token: Option<&str>, largest_body: usize) -> Router {
    routes
        .layer(DefaultBodyLimit::max(largest_body))
        .layer(middleware::from_fn_with_state(largest_body, weigh))
        .layer(middleware::from_fn_with_state(token.map(Key::of), admit))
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

/// Gives a browser that has shown the token a cookie to show in its place.
pub(super) fn sign_in<S: Clone + Send + Sync + 'static>(token: Option<&str>) -> Router<S> {
    let Some(cookie) = token.map(cookie) else { return Router::new() };
    let set_cookie = async move |headers: HeaderMap| {
        let is_secure = text(&headers, "origin").is_some_and(|it| it.starts_with("https:"));
        let secure = if is_secure { "; Secure" } else { "" };
        [(header::SET_COOKIE, format!("{cookie}; Path=/; HttpOnly; SameSite=Lax{secure}"))]
    };
    Router::new().route("/sign-in", post(set_cookie))
}

/// Its name differs by token, since servers on one host share a browser's cookies.
fn cookie(token: &str) -> String {
    let [name, value] = ["name", "value"].map(|part| Digest::of(&("cookie", part, token)));
    format!("evolve_{name:.4}={value}")
}

/// Digests are compared, so the time that it takes says nothing of the token.
#[derive(Clone, Copy)]
struct Key {
    bearer: Digest,
    cookie: Digest,
}

impl Key {
    fn of(token: &str) -> Self {
        Self { bearer: digest(&format!("Bearer {token}")), cookie: digest(&cookie(token)) }
    }

    fn is_in(self, headers: &HeaderMap) -> bool {
        let mut cookies = headers
            .get_all(header::COOKIE)
            .into_iter()
            .flat_map(|line| line.as_bytes().split(|&byte| byte == b';').map(<[u8]>::trim_ascii));
        self.is_borne_in(headers) || cookies.any(|cookie| Digest::of_bytes(cookie) == self.cookie)
    }

    /// A browser adds a cookie to another site's request, but never this.
    fn is_borne_in(self, headers: &HeaderMap) -> bool {
        let bearer = headers.get(header::AUTHORIZATION);
        bearer.is_some_and(|given| Digest::of_bytes(given.as_bytes()) == self.bearer)
    }
}

fn digest(text: &str) -> Digest {
    Digest::of_bytes(text.as_bytes())
}

async fn admit(State(key): State<Option<Key>>, request: Request, next: Next) -> Response {
    let headers = request.headers();
    if key.is_some_and(|key| !key.is_in(headers)) {
        let problem = Problem::new(
            "the server refused the request",
            "set HARNESS_EVOLVE_TOKEN to the same token here and for the server",
        );
        let challenge = [(header::WWW_AUTHENTICATE, "Bearer")];
        return (StatusCode::UNAUTHORIZED, challenge, Json(problem)).into_response();
    }
    // Any web page can reach loopback, but not without an origin or a host name of its own.
    let is_foreign = match key {
        Some(key) => !key.is_borne_in(headers) && is_from_another_origin(headers),
        None => is_from_another_origin(headers) || !names_an_address(headers),
    };
    if is_foreign {
        let problem = Problem::new(
            "the server refused a request from another site",
            "use the address that it listens on, or set HARNESS_EVOLVE_TOKEN to give it a name",
        );
        return (StatusCode::FORBIDDEN, Json(problem)).into_response();
    }
    next.run(request).await
}

fn is_from_another_origin(headers: &HeaderMap) -> bool {
    let host = text(headers, "origin").and_then(|origin| Some(origin.split_once("://")?.1));
    match text(headers, "sec-fetch-site") {
        // A proxy may rewrite the host, and then the browser's own word must do.
        Some("same-origin") => false,
        // An image or a script names no origin. A link from elsewhere may be followed.
        Some("cross-site" | "same-site") if text(headers, "sec-fetch-dest") != Some("document") => {
            true
        }
        _ => {
            headers.contains_key(header::ORIGIN)
                && host.is_none_or(|host| Some(host) != text(headers, "host"))
        }
    }
}

fn names_an_address(headers: &HeaderMap) -> bool {
    let authority = text(headers, "host").and_then(|host| host.parse::<Authority>().ok());
    authority.is_some_and(|authority| {
        let host = authority.host().trim_matches(['[', ']']);
        host == "localhost" || host.parse::<std::net::IpAddr>().is_ok()
    })
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
