//! `init`: looks at a folder, and writes a working evolve.toml.
//!
//! Each module guesses one part and adds it to a [`Draft`]. Nothing is written until all have.

mod agent;
mod draft;
mod folder;
mod keep;
mod model;
mod runner;
mod scorer;
mod script;
mod support;
mod tasks;

use std::path::PathBuf;

use evolve_domain::Problem;
use url::Url;

use self::draft::Draft;
use self::folder::Folder;
use crate::project::{CONFIG, Project};
use crate::terminal;

const ROLLOUTS: i64 = 1_000;

#[derive(clap::Args)]
pub struct Args {
    /// The project's folder
    #[arg(default_value = ".")]
    path: PathBuf,
    /// The file that holds the tasks
    #[arg(long, value_name = "FILE")]
    tasks: Option<PathBuf>,
    /// The tasks' field that the agent is given
    #[arg(long, value_name = "FIELD")]
    input: Option<String>,
    /// The tasks' field that holds the answer
    #[arg(long, value_name = "FIELD")]
    expected: Option<String>,
    /// How answers are scored
    #[arg(long, value_name = "KIND", value_parser = scorer::KINDS)]
    scorer: Option<String>,
    /// What evolves: a folder or a file. May be repeated
    #[arg(long, value_name = "PATH")]
    harness: Vec<PathBuf>,
    /// What runs the agent from the project's folder, such as "python3 agent.py"
    #[arg(long)]
    command: Option<String>,
    /// The provider's name for the model
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// The model's endpoint
    #[arg(long, value_name = "URL")]
    base_url: Option<Url>,
    /// The environment variable that holds the endpoint's key
    #[arg(long, value_name = "NAME")]
    api_key_env: Option<String>,
    /// Replace an evolve.toml that is there
    #[arg(long)]
    force: bool,
}

pub async fn init(args: Args) -> Result<(), Problem> {
    let config = args.path.join(CONFIG);
    if config.symlink_metadata().is_ok() && !args.force {
        return Err(Problem::new(
            format!("{} is there already", config.display()),
            "try it with `harness-evolve check`, or replace it with --force",
        ));
    }
    let folder = Folder::walk(&args.path)?;
    let mut draft = Draft::default();
    let may_adopt = args.tasks.is_none() && args.command.is_none();
    match may_adopt.then(|| runner::find(&folder)).flatten() {
        Some(evaluation) => {
            evaluation.describe(&folder, &args, &mut draft).await?;
            model::describe(&args, &evaluation.program.code, false, &mut draft)?;
        }
        None => guess(&folder, &args, &mut draft)?,
    }
    draft.set("budget", "rollouts", ROLLOUTS);
    draft.offer("budget", "usd = 10   # needs a price for each model");
    keep::keep(&folder, &draft, args.force)?;

    let project = Project::at(&args.path);
    terminal::print(&format!(
        "Wrote {}\n{}\nNext    harness-evolve check{}",
        project.folder.join(CONFIG).display(),
        draft.account(),
        project.flag()
    ));
    Ok(())
}

fn guess(folder: &Folder, args: &Args, draft: &mut Draft) -> Result<(), Problem> {
    let (source, agent) = match (tasks::find(folder, args), agent::find(folder, args)) {
        (Ok(source), Ok(agent)) => (source, agent),
        (Err(one), Err(other)) => {
            let message = format!("{}\n{}", one.message, other.message);
            return Err(Problem::new(message, format!("{}\nhint: {}", one.hint, other.hint)));
        }
        (Err(problem), _) | (_, Err(problem)) => return Err(problem),
    };
    let tasks = source.describe(folder, draft)?;
    agent.describe(folder, draft)?;
    let scorer = scorer::choose(folder, args, &tasks, draft);
    if agent.is_a_command() {
        let hidden = [&tasks.files[..], scorer.script.as_slice()].concat();
        support::describe(folder, &agent, &hidden, &tasks.all, draft);
    }
    model::describe(args, agent.code(), scorer.is_judge, draft)
}
