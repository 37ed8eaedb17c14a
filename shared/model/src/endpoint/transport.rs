//! One HTTP exchange, bounded in time and size, with no secret in what comes back.

use std::error::Error;
use std::time::{Duration, SystemTime};

use evolve_domain::Problem;
use evolve_sandbox::{Secret, redact};
use reqwest::header::HeaderMap;
use reqwest::{RequestBuilder, StatusCode};
use serde_json::Value;
use url::Url;

use super::credentials::Credentials;
use crate::meter::Retry;
use crate::price::Charge;

const MOST_REPLY_MIB: usize = 16;
/// A stream wraps each token in some 300 bytes.
const MOST_STREAM_MIB: usize = 64;
const LONGEST_ASKED_WAIT: Duration = Duration::from_secs(120);

pub struct Response {
    pub status: StatusCode,
    /// A body that is not JSON is held as a string.
    pub body: Value,
    /// When to try again, if at all.
    pub retry: Retry,
    pub location: Option<String>,
}

/// An exchange that gave no whole response.
pub struct Broken {
    pub problem: Problem,
    pub retry: Retry,
    pub charge: Charge,
}

pub async fn exchange(
    request: RequestBuilder,
    url: &Url,
    credentials: &Credentials,
    timeout: Duration,
) -> Result<Response, Broken> {
    let broken = |error| diagnose(&error, url, timeout);
    let request = request.headers(credentials.headers.clone()).timeout(timeout);
    let mut response = request.send().await.map_err(broken)?;
    let kind = header(response.headers(), "content-type").unwrap_or_default();
    let most_mib =
        if kind.starts_with("text/event-stream") { MOST_STREAM_MIB } else { MOST_REPLY_MIB };
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(broken)? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > most_mib << 20 {
            let problem = Problem::new(
                format!("{url} sent more than {most_mib} MiB"),
                "check `base_url`, and set `max_output_tokens`",
            );
            return Err(Broken { problem, retry: Retry::Never, charge: Charge::Unknown });
        }
    }
    let text = String::from_utf8_lossy(&bytes);
    let mut body = serde_json::from_str(&text).unwrap_or_else(|_| text.into());
    // After parsing, since JSON may spell a key with escapes.
    redact_strings(&mut body, &credentials.secrets);
    let headers = response.headers();
    Ok(Response {
        status: response.status(),
        body,
        retry: asked_wait(headers, SystemTime::now()).map_or(Retry::WithBackoff, Retry::After),
        location: header(headers, "location").map(|url| redact(url, &credentials.secrets)),
    })
}

fn diagnose(error: &reqwest::Error, url: &Url, timeout: Duration) -> Broken {
    let cause = root_cause(error);
    let (message, hint, charge) = if error.is_connect() {
        let hint = "check `base_url`, and that the server is running";
        (format!("cannot connect to {url}: {cause}"), hint, Charge::Nothing)
    } else if error.is_timeout() {
        let hint = "raise `timeout_seconds`, or lower `concurrency` or `max_output_tokens`";
        (format!("{url} did not answer within {} s", timeout.as_secs()), hint, Charge::Unknown)
    } else {
        let hint = "check the network, and the server's log";
        (format!("the connection to {url} broke: {cause}"), hint, Charge::Unknown)
    };
    Broken { problem: Problem::new(message, hint), retry: Retry::WithBackoff, charge }
}

/// reqwest's own message says only that a request failed.
pub fn root_cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

pub fn redact_strings(value: &mut Value, secrets: &[Secret]) {
    match value {
        Value::String(text) => *text = redact(text, secrets),
        Value::Array(items) => items.iter_mut().for_each(|item| redact_strings(item, secrets)),
        Value::Object(fields) => fields.values_mut().for_each(|item| redact_strings(item, secrets)),
        _ => {}
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn asked_wait(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let span = |name, units_a_second: f64| {
        Duration::try_from_secs_f64(header(headers, name)?.parse::<f64>().ok()? / units_a_second)
            .ok()
    };
    let until_date = || {
        httpdate::parse_http_date(header(headers, "retry-after")?).ok()?.duration_since(now).ok()
    };
    let wait = span("retry-after-ms", 1e3).or_else(|| span("retry-after", 1.0)).or_else(until_date);
    wait.map(|wait| wait.min(LONGEST_ASKED_WAIT))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_may_ask_for_a_wait_within_reason() {
        let check = |pairs: &[(&str, &str)], expected_ms: Option<u64>| {
            let headers = pairs.iter().map(|(k, v)| (k.parse().unwrap(), v.parse().unwrap()));
            let wait = asked_wait(&headers.collect(), SystemTime::UNIX_EPOCH);
            assert_eq!(wait, expected_ms.map(Duration::from_millis), "{pairs:?}");
        };
        check(&[("retry-after", "2")], Some(2_000));
        check(&[("retry-after", "2"), ("retry-after-ms", "1500")], Some(1_500));
        check(&[("retry-after", "Thu, 01 Jan 1970 00:00:07 GMT")], Some(7_000));
        check(&[("retry-after", "86400")], Some(120_000));
        for nonsense in ["-1", "NaN", "soon"] {
            check(&[("retry-after", nonsense)], None);
        }
    }
}
