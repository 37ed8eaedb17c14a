//! What the owner of a process lets a run's settings make it do.

use std::path::Path;

use url::Url;

use crate::Problem;
use crate::settings::Command;

#[derive(Clone, Debug)]
pub enum Permissions {
    /// Whoever wrote the settings owns this process and its environment.
    Owner,
    /// Settings come from others, and get only what the operator of the service allowed.
    Operator {
        /// Each environment variable that holds a key, with the endpoint that it may go to.
        keys: Vec<(String, Url)>,
        commands: bool,
        /// The environment variables that a command may be granted.
        env: Vec<String>,
    },
}

impl Permissions {
    pub fn allow_key(&self, variable: &str, endpoint: &Url) -> Result<(), Problem> {
        let Self::Operator { keys, .. } = self else { return Ok(()) };
        let covers = |paired: &Url| {
            paired.origin() == endpoint.origin()
                && Path::new(endpoint.path()).starts_with(paired.path())
        };
        if keys.iter().any(|(name, paired)| name == variable && covers(paired)) {
            return Ok(());
        }
        Err(Problem::new(
            format!("this cluster does not send {variable} to {endpoint}"),
            format!("have its operator start the services with `--key {variable}={endpoint}`"),
        ))
    }

    pub fn allow_command(&self, command: &Command) -> Result<(), Problem> {
        let Self::Operator { commands, env, .. } = self else { return Ok(()) };
        let flag = match command.env.iter().find(|name| !env.contains(name)) {
            _ if !commands => "--allow-commands".to_owned(),
            Some(name) => format!("--allow-env {name}"),
            None => return Ok(()),
        };
        Err(Problem::new(
            format!("this cluster does not run `{command}` as it is set up"),
            format!("have its operator start the services with `{flag}`"),
        ))
    }
}
