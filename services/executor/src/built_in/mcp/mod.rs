//! One MCP server, for one rollout.

mod address;
mod greeting;
mod variables;

use std::path::Path;
use std::time::Duration;

use evolve_domain::Problem;
use evolve_domain::agent_files::{McpServer, Transport};
use evolve_domain::settings::AgentSettings;
use evolve_model::Tool;
use evolve_sandbox::{Exit, Pipes, Server};
use rmcp::ServiceError;
use rmcp::model::{CallToolRequestParams, CallToolResult, ContentBlock, ResourceContents};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use tokio::time::{sleep, timeout};

use self::address::Address;
use self::greeting::{Client, Protocol, STATELESS_ONLY, greet};
use super::kit::Unready;
use super::tools::{Arguments, Output};

/// For a process to show its status, or a remote server to hear that the session is over.
const TIME_TO_END: Duration = Duration::from_millis(300);
const LOCAL_HINT: &str = "check that its command runs by hand; it needs `read` under [agent] for a program that is given by its path, and `network` to download anything";
const REMOTE_HINT: &str =
    "check that it is up, and its `url` and `headers`; redirects are not followed";

pub struct Connection {
    pub name: String,
    pub tools: Vec<Tool>,
    place: String,
    client: Client,
    is_remote: bool,
    process: Option<Server>,
}

impl Connection {
    pub async fn open(
        server: &McpServer,
        agent: &AgentSettings,
        folder: &Path,
    ) -> Result<Self, Unready> {
        match Self::open_with(Protocol::Either, server, agent, folder).await {
            Err(Unready::ServerDown { problem, .. })
                if problem.message.contains(STATELESS_ONLY) =>
            {
                Self::open_with(Protocol::Stateless, server, agent, folder).await
            }
            opened => opened,
        }
    }

    async fn open_with(
        protocol: Protocol,
        server: &McpServer,
        agent: &AgentSettings,
        folder: &Path,
    ) -> Result<Self, Unready> {
        let (place, is_remote) =
            (server.place(), matches!(server.transport, Transport::Http { .. }));
        let address = Address::of(&server.transport, agent)
            .map_err(|fault| Unready::Fault(fault.at(&place)))?;
        let down = |why: String| {
            let (what, hint) = if is_remote {
                ("cannot be reached", REMOTE_HINT)
            } else {
                ("did not start", LOCAL_HINT)
            };
            Unready::ServerDown {
                problem: Problem::new(format!("{place} {what}: {why}"), hint),
                is_remote,
            }
        };
        let ((client, tools), process) = match address {
            Address::Local(command, extras) => {
                let (process, Pipes { stdin, stdout }) =
                    Server::start(&command, folder, &extras)
                        .map_err(|outage| down(outage.into_problem().message))?;
                match greet(protocol, (stdout, stdin)).await {
                    Ok(greeted) => (greeted, Some(process)),
                    Err(why) => return Err(down(last_words(process, why).await)),
                }
            }
            Address::Remote(url, headers) => {
                // A redirect could lead to a host that was not granted.
                let http =
                    evolve_model::http_client_for(&url).redirect(reqwest::redirect::Policy::none());
                let http = http.build().map_err(|error| down(error.to_string()))?;
                let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
                    .custom_headers(headers);
                (
                    greet(protocol, StreamableHttpClientTransport::with_client(http, config))
                        .await
                        .map_err(down)?,
                    None,
                )
            }
        };
        Ok(Self { name: server.name.clone(), tools, place, client, is_remote, process })
    }

    /// The error is an outage. A local server that dies may have died of the call, so that is a result.
    pub async fn call(&mut self, tool: String, arguments: &Arguments) -> Result<Output, Problem> {
        let request = CallToolRequestParams::new(tool).with_arguments(arguments.clone());
        match self.client.call_tool(request).await {
            Ok(result) => Ok(output(result)),
            Err(ServiceError::McpError(refusal)) => Ok(Output::error(refusal.message.into_owned())),
            Err(lost @ (ServiceError::TransportSend(_) | ServiceError::TransportClosed)) => {
                if self.is_remote {
                    return Err(Problem::new(
                        format!("{} cannot be reached: {lost}", self.place),
                        REMOTE_HINT,
                    ));
                }
                let why = match self.process.take() {
                    Some(process) => last_words(process, lost.to_string()).await,
                    None => lost.to_string(),
                };
                Ok(Output::error(format!("{} has stopped: {why}", self.place)))
            }
            Err(other) => Ok(Output::error(other.to_string())),
        }
    }

    pub async fn close(self) {
        match self.process {
            Some(process) => _ = process.stop().await,
            None => _ = timeout(TIME_TO_END, self.client.cancel()).await,
        }
    }
}

/// How the process ended, or else what the client saw; then its stderr.
async fn last_words(process: Server, seen: String) -> String {
    sleep(TIME_TO_END).await;
    match process.stop().await {
        Err(outage) => outage.into_problem().message,
        Ok(finished) => match finished.status {
            Exit::Failed(how) if !finished.timed_out => format!("it {how}\n{}", finished.stderr),
            _ => format!("{seen}\n{}", finished.stderr),
        },
    }
}

fn output(result: CallToolResult) -> Output {
    let mut output = Output { is_error: result.is_error == Some(true), ..Output::default() };
    for block in result.content {
        match block {
            ContentBlock::Text(text) => output.add_text(&text.text),
            ContentBlock::Image(image) => output.add_image(&image.mime_type, &image.data),
            ContentBlock::ResourceLink(link) => output.add_text(&link.uri),
            ContentBlock::Resource(embedded) => match embedded.resource {
                ResourceContents::TextResourceContents { text, .. } => output.add_text(&text),
                _ => output.add_text("[a file that is not text]"),
            },
            _ => output.add_text("[content that is neither text nor an image]"),
        }
    }
    if let Some(structured) = result.structured_content.filter(|_| output.text.is_empty()) {
        output.text = structured.to_string();
    }
    output
}
