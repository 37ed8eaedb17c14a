//! The command that sets a coding agent to work.

use evolve_domain::settings::{CodingAgent, Command};
use evolve_sandbox::Extras;

use super::program;

/// The gateway is silent while a call waits or runs, so a program must not give up on it.
pub(super) const PATIENCE_MS: u32 = 86_400_000;

#[derive(Clone, Copy, Debug)]
pub enum Work<'a> {
    /// As the agent, with the origin of the gateway if that is its provider.
    Task { gateway: Option<&'a str> },
    /// As the proposer.
    Patch,
    /// As a model, with no tools.
    Reply { system: &'a str },
}

/// An option of ours, which gives way if the user passes it or one of its rivals.
pub(super) struct Switch {
    words: Vec<String>,
    rivals: Vec<&'static str>,
}

impl Switch {
    pub fn new(name: &'static str, values: &[&str]) -> Self {
        Self { rivals: vec![name], ..Self::repeatable(name, values) }
    }

    pub fn repeatable(name: &str, values: &[&str]) -> Self {
        let words = [name].iter().chain(values).map(|&word| word.to_owned()).collect();
        Self { words, rivals: Vec::new() }
    }

    pub fn unless(mut self, rivals: &[&'static str]) -> Self {
        self.rivals.extend(rivals);
        self
    }

    fn gives_way_to(&self, args: &[String]) -> bool {
        args.iter()
            .filter_map(|word| word.split('=').next())
            .any(|name| self.rivals.contains(&name))
    }
}

/// The prompt goes on its stdin.
pub struct Launch {
    pub command: Command,
    pub extras: Extras,
}

impl Launch {
    pub fn new(agent: &CodingAgent, work: Work<'_>) -> Self {
        let program = program(agent.preset);
        let mut switches = program.switches(work, agent.command.confinement.is_some());
        switches
            .extend(agent.model.iter().map(|name| Switch::new("--model", &[name]).unless(&["-m"])));
        switches.retain(|switch| !switch.gives_way_to(&agent.args));

        let (subcommand, mut args) = (program.subcommand(), agent.args.clone());
        if let Some(at) = args.iter().position(|word| subcommand.contains(&word.as_str())) {
            args.remove(at);
        }
        let mut command = agent.command.clone();
        command.argv.extend(subcommand.first().map(|&word| word.to_owned()));
        command.argv.extend(switches.into_iter().flat_map(|switch| switch.words).chain(args));

        let variables = program.variables(work, &command.env).into_iter();
        let ours = variables.filter(|(name, _)| !command.env.iter().any(|granted| granted == name));
        let mut env: Vec<_> = ours.map(|(name, value)| (name.to_owned(), value)).collect();
        if command.confinement.is_none() {
            let (variable, _) = program.folder();
            env.extend(std::env::var(variable).map(|folder| (variable.to_owned(), folder)));
        }
        Self { command, extras: Extras { env, ..Extras::default() } }
    }
}
