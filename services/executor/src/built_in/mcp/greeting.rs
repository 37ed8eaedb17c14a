//! Agrees on a protocol with a server, and lists its tools.

use std::error::Error;
use std::time::Duration;

use evolve_model::Tool;
use rmcp::model::{ErrorCode, ProtocolVersion};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::IntoTransport;
use rmcp::{RoleClient, ServiceError};
use tokio::time::timeout;

/// This is not the agent's own time: a slow start is never scored.
const TIME_TO_START: Duration = Duration::from_secs(60);

/// The client gives up on the stateless protocol after 10 s. A server that is slower to start then
/// takes the first request, and refuses the handshake that follows.
pub const STATELESS_ONLY: &str = "it refused the handshake's protocol version";

pub type Client = RunningService<RoleClient, ()>;

pub enum Protocol {
    /// The stateless one, or failing that the handshake.
    Either,
    Stateless,
}

pub async fn greet<E: Error + Send + Sync + 'static, A>(
    protocol: Protocol,
    transport: impl IntoTransport<RoleClient, E, A>,
) -> Result<(Client, Vec<Tool>), String> {
    let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
    let legacy_version = Some(ProtocolVersion::V_2025_11_25);
    let lifecycle = match protocol {
        Protocol::Either => ClientLifecycleMode::Auto { preferred_versions, legacy_version },
        Protocol::Stateless => ClientLifecycleMode::Discover { preferred_versions },
    };
    let greeting = async {
        let client = ().serve_with_lifecycle(transport, lifecycle).await.map_err(explain)?;
        let listed = match client.list_all_tools().await {
            // It offers only resources or prompts.
            Err(ServiceError::McpError(error)) if error.code == ErrorCode::METHOD_NOT_FOUND => {
                Vec::new()
            }
            listed => listed.map_err(|error| error.to_string())?,
        };
        Ok((client, listed.into_iter().map(declare).collect()))
    };
    let late = |_| format!("it did not list its tools within {} s", TIME_TO_START.as_secs());
    timeout(TIME_TO_START, greeting).await.map_err(late)?
}

fn explain(error: ClientInitializeError) -> String {
    match error {
        ClientInitializeError::JsonRpcError(error)
            if error.code == ErrorCode::UNSUPPORTED_PROTOCOL_VERSION =>
        {
            STATELESS_ONLY.to_owned()
        }
        other => other.to_string(),
    }
}

fn declare(tool: rmcp::model::Tool) -> Tool {
    Tool {
        name: tool.name.into_owned(),
        description: tool.description.unwrap_or_default().into_owned(),
        parameters: (*tool.input_schema).clone().into(),
    }
}
