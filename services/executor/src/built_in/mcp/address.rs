//! Where an MCP server is, once the grants have been applied to its entry.

use std::collections::HashMap;

use evolve_domain::Problem;
use evolve_domain::agent_files::Transport;
use evolve_domain::settings::{AgentSettings, Command};
use evolve_sandbox::Extras;
use reqwest::Url;
use reqwest::header::{HeaderName, HeaderValue};

use super::variables::expand;

pub enum Address {
    Local(Command, Extras),
    Remote(Url, HashMap<HeaderName, HeaderValue>),
}

impl Address {
    pub fn of(transport: &Transport, agent: &AgentSettings) -> Result<Self, Problem> {
        let expand = |text: &String| expand(text, &agent.env);
        let pair = |(name, value): (&String, &String)| Ok((name.clone(), expand(value)?));
        match transport {
            Transport::Stdio { argv, env } => {
                let argv = argv.iter().map(expand).collect::<Result<_, _>>()?;
                let env = env.iter().map(pair).collect::<Result<_, Problem>>()?;
                Ok(Self::Local(
                    agent.confine(grant_nothing(argv)),
                    Extras { env, ..Extras::default() },
                ))
            }
            Transport::Http { url, headers } => {
                let headers = headers.iter().map(|entry| header(pair(entry)?));
                Ok(Self::Remote(
                    allowed_url(&expand(url)?, agent)?,
                    headers.collect::<Result<_, _>>()?,
                ))
            }
        }
    }
}

/// The sandbox lets a command read its own program and what is installed beside it. A patch could
/// name any file as a program, so one that is given by its path is started by a shell.
fn grant_nothing(argv: Vec<String>) -> Vec<String> {
    match argv[0].contains('/') {
        true => {
            ["sh", "-c", r#"exec "$0" "$@""#].map(str::to_owned).into_iter().chain(argv).collect()
        }
        false => argv,
    }
}

fn allowed_url(text: &str, agent: &AgentSettings) -> Result<Url, Problem> {
    let url = Url::parse(text).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    let url = url.ok_or_else(|| {
        Problem::new("its `url` is not a URL", "start it with https:// or http://")
    })?;
    let (host, port) =
        (url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default());
    if !evolve_sandbox::may_reach(&agent.network, host, port) {
        return Err(Problem::new(
            format!("it is at {host}:{port}, which the agent may not reach"),
            format!("add \"{host}:{port}\" to `network` under [agent]"),
        ));
    }
    Ok(url)
}

fn header((name, value): (String, String)) -> Result<(HeaderName, HeaderValue), Problem> {
    let header = name.parse().ok().zip(value.parse().ok());
    header.ok_or_else(|| {
        Problem::new(format!("its header {name:?} cannot be sent"), "keep to one line of ASCII")
    })
}
