//! Connecting to NATS, and waiting for it.

use std::path::PathBuf;
use std::time::Duration;

use async_nats::{Client, ConnectErrorKind, ConnectOptions, Event, ServerAddr};
use percent_encoding::percent_decode_str;

use super::unavailable;
use crate::{Error, REQUEST_TIMEOUT};

/// A link that drops everything is noticed after three of these.
const BETWEEN_PINGS: Duration = Duration::from_secs(2);
const BETWEEN_ATTEMPTS: Duration = Duration::from_secs(1);

pub struct NatsSettings {
    /// It may hold a user and password, or a token. `tls://` insists on TLS.
    pub url: String,
    /// The authority that signed the server's certificate, if the system does not know it.
    pub ca: Option<PathBuf>,
}

/// Waits for a server that is away. One that refuses us is an error.
pub async fn connect(settings: &NatsSettings) -> Result<Client, Error> {
    let address: ServerAddr =
        settings.url.parse().map_err(|_| unavailable("its URL cannot be read"))?;
    loop {
        match options(settings, &address).connect(address.clone()).await {
            Ok(client) => return Ok(client),
            Err(error) if is_away(&error) => {
                tracing::warn!("NATS cannot be reached: {error}; waiting")
            }
            Err(error) => return Err(unavailable(error)),
        }
        tokio::time::sleep(2 * BETWEEN_ATTEMPTS).await;
    }
}

fn is_away(error: &async_nats::ConnectError) -> bool {
    // A certificate that cannot be trusted comes as an I/O error.
    let cause =
        std::error::Error::source(error).and_then(|cause| cause.downcast_ref::<std::io::Error>());
    let is_refusal = cause.is_some_and(|cause| cause.kind() == std::io::ErrorKind::InvalidData);
    !is_refusal
        && matches!(
            error.kind(),
            ConnectErrorKind::Dns | ConnectErrorKind::Io | ConnectErrorKind::TimedOut
        )
}

fn options(settings: &NatsSettings, address: &ServerAddr) -> ConnectOptions {
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let options = match (address.username().map(decoded), address.password().map(decoded)) {
        // With an inbox of its own, a user can be kept from reading the replies to others.
        (Some(user), Some(password)) => ConnectOptions::new()
            .custom_inbox_prefix(format!("_INBOX_{user}"))
            .user_and_password(user, password),
        (Some(token), None) => ConnectOptions::with_token(token),
        _ => ConnectOptions::new(),
    };
    let options = match &settings.ca {
        Some(ca) => options.add_root_certificates(ca.clone()).require_tls(true),
        None => options,
    };
    options
        .request_timeout(Some(REQUEST_TIMEOUT))
        .ping_interval(BETWEEN_PINGS)
        .reconnect_delay_callback(
            |attempts| if attempts > 1 { BETWEEN_ATTEMPTS } else { Duration::ZERO },
        )
        .event_callback(async |event| match event {
            Event::Connected => tracing::info!("connected to NATS"),
            Event::Disconnected => tracing::warn!("NATS is away; waiting"),
            Event::ServerError(error) => tracing::warn!("NATS refused something: {error}"),
            _ => {}
        })
}
