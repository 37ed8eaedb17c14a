//! `agent`: puts a harness to use, with the very code that ran it in the search.

mod endpoint;
mod feedback;
mod memory;

use std::io::{self, BufRead, IsTerminal, Read};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use evolve_domain::Problem;
use evolve_domain::id::{Digest, RunId, UnitId};
use evolve_domain::message::{Errand, Interruption, Ticket};
use evolve_domain::money::{Usage, Usd};
use evolve_domain::permissions::Permissions;
use evolve_domain::task::{Input, Message, Speaker};
use evolve_domain::trajectory::Trajectory;
use evolve_executor::{Agents, Rig};
use evolve_model::{Meter, Models};
use tokio::sync::Semaphore;

use self::feedback::Feedback;
use crate::project::{Project, Reader};
use crate::terminal::{self, Interrupts};

#[derive(clap::Args)]
pub struct Args {
    /// What to ask [default: stdin, or a conversation if that is a terminal]
    question: Option<String>,
    /// The harness's folder [default: the one that evolve.toml names]
    #[arg(long, value_name = "DIR")]
    harness: Option<PathBuf>,
    /// Serve Chat Completions here. Beyond loopback it needs a token in HARNESS_EVOLVE_TOKEN
    #[arg(long, value_name = "ADDRESS", conflicts_with = "question")]
    listen: Option<SocketAddr>,
    /// Also take feedback on completions, and keep a task in this .jsonl file for each revision
    /// that the verifier prefers
    #[arg(long, value_name = "FILE", requires = "listen")]
    feedback: Option<PathBuf>,
    /// The checks that verify revisions [default: the scorer's, or else the judge model verifies]
    #[arg(long, value_name = "FILE", requires = "feedback")]
    checks: Option<PathBuf>,
    /// evolve.toml, or its folder
    #[arg(long, short = 'C', value_name = "PATH", default_value = ".")]
    project: PathBuf,
}

pub async fn agent(args: Args) -> Result<(), Problem> {
    let project = Project::at(&args.project);
    let config = project.config()?;
    if config.settings.runner.is_some() {
        let message = "with a [runner], only your own evaluation knows how to run the harness";
        return Err(Problem::new(
            message,
            "`harness-evolve apply` puts the evolved files where your agent reads them",
        ));
    }
    let models = Arc::new(Models::new(Permissions::Owner));
    let feedback = match &args.feedback {
        Some(file) => {
            Some(Feedback::open(file, args.checks.as_deref(), &project, &config, &models).await?)
        }
        None => None,
    };
    let mut reader = Reader::new(&project, &config, true);
    reader.hide(&Vec::from_iter(args.feedback.into_iter().chain(args.checks)));
    let rig = reader.rig(args.harness.as_ref().unwrap_or(&config.harness))?;
    let slots = Arc::new(Slots(Semaphore::new(rig.setup.model.concurrency())));
    let agent = Served { agents: Agents::new(models), rig, slots };
    agent.agents.probe(&agent.rig).await.map_err(into_problem)?;

    let work = async {
        match (args.listen, args.question) {
            (Some(address), _) => endpoint::serve(agent, feedback, address).await,
            (None, Some(question)) => {
                agent.reply(vec![Message::new(Speaker::User, question)]).await.map(drop)
            }
            (None, None) if io::stdin().is_terminal() => converse(&agent).await,
            (None, None) => {
                let question = from_stdin(|text| io::stdin().read_to_string(text)).await?;
                agent.reply(vec![Message::new(Speaker::User, question.trim_end())]).await.map(drop)
            }
        }
    };
    // Dropping the work removes its folders and ends its processes.
    let mut interrupts = Interrupts::catch();
    tokio::select! {
        ended = work => ended,
        () = interrupts.next() => Ok(()),
    }
}

async fn converse(agent: &Served) -> Result<(), Problem> {
    terminal::note("Type a message. Ctrl-D ends the conversation");
    let mut messages = Vec::new();
    loop {
        match from_stdin(|line| io::stdin().lock().read_line(line)).await?.as_str() {
            "" => return Ok(()),
            line if line.trim().is_empty() => {}
            line => {
                messages.push(Message::new(Speaker::User, line.trim_end()));
                messages
                    .push(Message::new(Speaker::Assistant, agent.reply(messages.clone()).await?));
            }
        }
    }
}

async fn from_stdin(read: fn(&mut String) -> io::Result<usize>) -> Result<String, Problem> {
    let reading = tokio::task::spawn_blocking(move || {
        let mut text = String::new();
        read(&mut text).map(|_| text)
    });
    let text = reading.await.expect("reading does not panic");
    text.map_err(|error| Problem::new(format!("cannot read stdin: {error}"), "send UTF-8 text"))
}

struct Served {
    agents: Agents,
    rig: Rig,
    slots: Arc<Slots>,
}

impl Served {
    async fn run(&self, messages: Vec<Message>) -> Result<Trajectory, Problem> {
        let input = Input { messages, files: Default::default() };
        let (unit, seed) = (UnitId(input.id().0), Digest::of(&RunId::random()).seed());
        let errand = Errand { input, unit, answer: None, seed, is_patched: false, protocol: None };
        self.agents.run(&self.rig, &errand, self.slots.clone()).await.map_err(into_problem)
    }

    /// Prints the answer, and returns it.
    async fn reply(&self, messages: Vec<Message>) -> Result<String, Problem> {
        let trajectory = self.run(messages).await?;
        check_answer(&trajectory)?;
        terminal::print_verbatim(&format!("{}\n", trajectory.output));
        Ok(trajectory.output)
    }
}

fn check_answer(trajectory: &Trajectory) -> Result<(), Problem> {
    if trajectory.ending.gave_an_answer() {
        return Ok(());
    }
    let message = format!(
        "{}\n{}",
        trajectory.ending.describe(),
        trajectory.error.as_deref().unwrap_or_default()
    );
    Err(Problem::new(message, "ask again, or see how the harness does with `harness-evolve check`"))
}

fn into_problem(interruption: Interruption) -> Problem {
    match interruption {
        Interruption::Outage(problem) => problem,
        Interruption::OverBudget | Interruption::Cancelled => {
            Problem::new("the agent was stopped", "ask again")
        }
    }
}

/// Keeps the model's `concurrency`. `[budget]` is for runs, and does not apply.
struct Slots(Semaphore);

#[async_trait]
impl Meter for Slots {
    async fn reserve(&self, _: &str, _: Usd) -> Result<Ticket, Interruption> {
        self.0.acquire().await.expect("the slots are never closed").forget();
        Ok(Ticket::random())
    }

    async fn settle(&self, _: Ticket, _: Option<Usage>) {
        self.0.add_permits(1);
    }
}
