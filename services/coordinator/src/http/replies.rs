//! Replies that are not plain JSON, and what all replies have in common.

use axum::Json;
use axum::http::{HeaderName, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use evolve_domain::Problem;
use evolve_store::Error;

const LONGEST_REJECTION: usize = 1 << 20;

pub type Reply<T> = Result<T, Refusal>;

pub struct Refusal(pub StatusCode, pub Problem);

impl Refusal {
    pub fn not_found(what: String) -> Self {
        Error::Missing(what).into()
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Missing(_) => StatusCode::NOT_FOUND,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self(status, error.into())
    }
}

/// What was asked for cannot be done to a run as it stands.
impl From<Problem> for Refusal {
    fn from(problem: Problem) -> Self {
        Self(StatusCode::CONFLICT, problem)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, Json(self.1)).into_response()
    }
}

/// Bytes that a browser saves and never shows, whatever they hold.
pub struct Download {
    pub name: String,
    pub bytes: Bytes,
}

impl IntoResponse for Download {
    fn into_response(self) -> Response {
        let is_odd = |c: char| !c.is_ascii_alphanumeric() && !".-".contains(c);
        let attachment = format!("attachment; filename=\"{}\"", self.name.replace(is_odd, "_"));
        ([(header::CONTENT_DISPOSITION, attachment)], self.bytes).into_response()
    }
}

/// The problem in an error's body. axum words its own rejections as plain text.
pub async fn problem_in(body: axum::body::Body, status: StatusCode) -> Problem {
    let bytes = axum::body::to_bytes(body, LONGEST_REJECTION).await.unwrap_or_default();
    serde_json::from_slice(&bytes).unwrap_or_else(|_| {
        let said = String::from_utf8_lossy(&bytes);
        let message = if said.is_empty() { status.to_string() } else { said.into_owned() };
        Problem::new(message, "/v1/openapi.json says what the server takes")
    })
}

pub async fn as_problem(response: Response) -> Response {
    if response.status().is_success() {
        return response;
    }
    let (mut head, body) = response.into_parts();
    head.headers.remove(header::CONTENT_TYPE);
    head.headers.remove(header::CONTENT_LENGTH);
    let problem = problem_in(body, head.status).await;
    (head, Json(problem)).into_response()
}

/// Should markup ever slip into a page, it could run nothing and send nothing.
pub async fn confine(mut response: Response) -> Response {
    const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
        connect-src 'self'; form-action 'none'; base-uri 'none'; frame-ancestors 'none'";
    const HEADERS: [(HeaderName, &str); 4] = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    response.headers_mut().extend(HEADERS.map(|(name, it)| (name, HeaderValue::from_static(it))));
    response
}
