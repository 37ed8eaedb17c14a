//! What the owner of a process lets a run's settings make it do.

use std::path::{Component, Path, PathBuf};

use url::Url;

use crate::Problem;
use crate::settings::{CodingAgent, Command, Network};

#[derive(Clone, Debug)]
pub enum Permissions {
    /// Whoever wrote the settings owns this process and its environment.
    Owner,
    /// Settings come from others, and get only what the operator of the service allowed.
    Operator(Allowed),
}

/// Confined code with no grants needs none of these.
#[derive(Clone, Debug, Default)]
pub struct Allowed {
    /// Each environment variable that holds a key, with the endpoint that it may go to.
    pub keys: Vec<(String, Url)>,
    /// Commands outside the sandbox, and with that any grant of paths or hosts, and the use of
    /// the operator's login to a coding agent.
    pub commands: bool,
    pub env: Vec<String>,
    pub read: Vec<PathBuf>,
    pub hosts: Vec<String>,
}

impl Permissions {
    pub fn allow_key(&self, variable: &str, endpoint: &Url) -> Result<(), Problem> {
        let Self::Operator(allowed) = self else { return Ok(()) };
        let covers = |paired: &Url| {
            paired.origin() == endpoint.origin()
                && Path::new(endpoint.path()).starts_with(paired.path())
        };
        if allowed.keys.iter().any(|(name, paired)| name == variable && covers(paired)) {
            return Ok(());
        }
        Err(Problem::new(
            format!("this cluster does not send {variable} to {endpoint}"),
            format!("have its operator start the services with `--key {variable}={endpoint}`"),
        ))
    }

    /// The operator's login is a key that is paired with no endpoint.
    pub fn allow_coding_agent(&self, agent: &CodingAgent) -> Result<(), Problem> {
        match self {
            Self::Operator(allowed) if agent.uses_login && !allowed.commands => Err(Problem::new(
                format!("this cluster does not lend its login to {}", agent.preset.title()),
                "have its operator start the services with `--allow-commands`",
            )),
            _ => self.allow_command(&agent.command),
        }
    }

    pub fn allow_command(&self, command: &Command) -> Result<(), Problem> {
        let Self::Operator(allowed) = self else { return Ok(()) };
        let Some(flag) = allowed.missing_flag(command) else { return Ok(()) };
        let mut hint = format!("have its operator start the service that runs it with `{flag}`");
        let network = command.confinement.as_ref().map(|confinement| &confinement.network);
        if matches!(network, Some(Network::Any(true))) {
            hint += "; if it needs no network, set `network = false` for it and it needs no `--allow-commands`";
        }
        Err(Problem::new(format!("this cluster does not run `{command}` as it is set up"), hint))
    }
}

impl Allowed {
    fn missing_flag(&self, command: &Command) -> Option<String> {
        let unlisted = |wanted: &[String], listed: &[String], flag: &str| {
            wanted.iter().find(|name| !listed.contains(name)).map(|name| format!("{flag} {name}"))
        };
        let is_readable = |path: &&PathBuf| {
            !path.components().any(|part| part == Component::ParentDir)
                && self.read.iter().any(|root| path.starts_with(root))
        };
        let access = match command.confinement.as_ref().filter(|confinement| confinement.enforced) {
            _ if self.commands => None,
            None => Some("--allow-commands".to_owned()),
            Some(confinement) => {
                let path = confinement.read.iter().find(|path| !is_readable(path));
                path.map(|path| format!("--allow-read {}", path.display())).or_else(|| {
                    match &confinement.network {
                        Network::Any(any) => any.then(|| "--allow-commands".to_owned()),
                        Network::Hosts(hosts) => unlisted(hosts, &self.hosts, "--allow-host"),
                    }
                })
            }
        };
        access.or_else(|| unlisted(&command.env, &self.env, "--allow-env"))
    }
}
