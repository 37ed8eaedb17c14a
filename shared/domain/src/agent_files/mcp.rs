//! .mcp.json, in the form that MCP clients share.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::SERVERS;
use crate::Problem;

const MOST_SERVERS: usize = 16;
const FORM: &str = r#"write {"mcpServers": {"NAME": {"command": "…", "args": ["…"]}}}, or give a "url" in place of the command"#;

#[derive(Clone, Debug)]
pub struct McpServer {
    pub name: String,
    line: usize,
    pub transport: Transport,
}

/// Any of its texts may still hold a `${VARIABLE}`.
#[derive(Clone, Debug)]
pub enum Transport {
    Stdio { argv: Vec<String>, env: BTreeMap<String, String> },
    Http { url: String, headers: BTreeMap<String, String> },
}

#[derive(Deserialize)]
struct Listing {
    #[serde(rename = "mcpServers")]
    servers: BTreeMap<String, Entry>,
}

/// Clients add keys of their own, so unknown ones pass.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    r#type: Option<String>,
    command: Option<String>,
    args: Vec<String>,
    env: BTreeMap<String, String>,
    url: Option<String>,
    headers: BTreeMap<String, String>,
    disabled: bool,
}

impl McpServer {
    /// How a problem names it.
    pub fn place(&self) -> String {
        place(&self.name, self.line)
    }
}

fn place(name: &str, line: usize) -> String {
    format!("{SERVERS} line {line}: the server `{name}`")
}

pub(super) fn read(text: &str) -> Result<Vec<McpServer>, Problem> {
    let Listing { mut servers } = serde_json::from_str(text)
        .map_err(|error| Problem::new(format!("{SERVERS} line {}: {error}", error.line()), FORM))?;
    servers.retain(|_, entry| !entry.disabled);
    if servers.len() > MOST_SERVERS {
        let message = format!("{SERVERS} lists {} servers", servers.len());
        return Err(Problem::new(message, format!("keep {MOST_SERVERS} at most")));
    }
    let server = |(name, entry): (String, Entry)| {
        let line = line_of(&name, text);
        let transport = entry.transport().map_err(|problem| problem.at(place(&name, line)))?;
        Ok(McpServer { name, line, transport })
    };
    servers.into_iter().map(server).collect()
}

/// The line on which `name` is a key.
fn line_of(name: &str, text: &str) -> usize {
    let quoted = format!("\"{name}\"");
    let mut ends = text.match_indices(&quoted).map(|(start, _)| start + quoted.len());
    let end = ends.find(|&end| text[end..].trim_start().starts_with(':'));
    text[..end.unwrap_or(0)].split('\n').count()
}

impl Entry {
    fn transport(self) -> Result<Transport, Problem> {
        match (self.command, self.url) {
            _ if self.r#type.as_deref() == Some("sse") => Err(Problem::new(
                "the old `sse` transport is not supported",
                r#"give its Streamable HTTP address, with "type": "http""#,
            )),
            (Some(program), None) => {
                Ok(Transport::Stdio { argv: [vec![program], self.args].concat(), env: self.env })
            }
            (None, Some(url)) => Ok(Transport::Http { url, headers: self.headers }),
            _ => Err(Problem::new("it needs either a `command` or a `url`", FORM)),
        }
    }
}
