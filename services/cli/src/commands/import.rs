//! `import`: logged conversations as tasks to review.

use std::path::PathBuf;

use evolve_domain::Problem;
use evolve_import::Options;

use crate::terminal;

#[derive(clap::Args)]
pub struct Args {
    /// Langfuse exports (traces, observations, scores) or OTLP JSON exports
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The task file to write
    #[arg(long, default_value = "tasks.jsonl", value_name = "FILE")]
    out: PathBuf,
    /// Also keep the turns that have no rating, comment or correction
    #[arg(long)]
    all: bool,
    /// Replace the task file if it exists
    #[arg(long)]
    force: bool,
}

pub fn import(args: &Args) -> Result<(), Problem> {
    let options = Options { out: &args.out, keeps_unrated: args.all, overwrites: args.force };
    terminal::print(&evolve_import::import(&args.files, &options)?.to_string());
    Ok(())
}
