//! `export`: a run's trajectories as ATIF, or as data to train a model on.

mod atif;
mod conversation;
mod selection;
mod spool;
mod trl;

use std::fs;
use std::io::{BufWriter, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use evolve_domain::Problem;
use evolve_domain::rollout::RolloutRecord;
use evolve_domain::run::Status;
use evolve_domain::task::Split;
use evolve_files::failed;
use serde_json::Value;

use self::selection::Selection;
use crate::args::WhichRun;
use crate::backend::Backend;
use crate::report;
use crate::terminal;

const ROWS_A_TASK: usize = 4;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: WhichRun,
    /// What to write
    #[arg(long, value_enum, default_value = "atif")]
    format: Format,
    /// For `sft` and `preferences`: what the model is shown before it replies [default: own]
    #[arg(long, value_enum)]
    prompt: Option<Prompt>,
    /// For `sft` and `preferences`: the most rows that one task gives [default: 4]
    #[arg(long, value_name = "N")]
    per_task: Option<NonZeroUsize>,
    /// The folder to write to. Without it, each trajectory or row is a line on stdout
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// Every trajectory, in Harbor's format
    Atif,
    /// Passing rollouts of train tasks, for TRL's SFTTrainer
    Sft,
    /// A passing and a failing rollout of one train task, for TRL's DPOTrainer
    Preferences,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Prompt {
    /// What the passing rollout was shown, for a model that will run under the evolved harness
    Own,
    /// What the original harness shows, for a model that is to do without the patches
    Original,
    /// The task alone, with no instructions and no examples
    Bare,
}

pub async fn export(args: Args) -> Result<(), Problem> {
    let is_for_training = args.format != Format::Atif;
    if !is_for_training && (args.prompt.is_some() || args.per_task.is_some()) {
        return Err(Problem::new(
            "--prompt and --per-task do not apply to ATIF",
            "add `--format sft` or `--format preferences`",
        ));
    }
    let work = async |backend: &Backend| {
        let is_wanted: fn(&Status) -> bool = match is_for_training {
            true => {
                |run| run.has_begun() && run.goal.sample().is_none_or(|it| it.split == Split::Train)
            }
            false => |run| run.has_begun() || run.has_ended(),
        };
        let status = args.which.find(backend, is_wanted).await?;
        // The files hold answers, so no later run may take them for an agent's support files.
        args.out.iter().try_for_each(|folder| report::mark_as_output(folder))?;
        if is_for_training {
            return for_training(&args, backend, &status).await;
        }
        let write = |record: &RolloutRecord| atif::write(record, &status, args.out.as_deref());
        let count = each_rollout(backend, &status, write).await?;
        terminal::note(&format!("Exported {count} trajectories of run {}", status.run));
        Ok(())
    };
    Backend::to_read(&args.which.project(), args.which.server()).await?.with(work).await
}

/// One page is in memory at a time. Returns how many there were.
async fn each_rollout(
    backend: &Backend,
    status: &Status,
    mut take: impl FnMut(&RolloutRecord) -> Result<(), Problem>,
) -> Result<usize, Problem> {
    let (mut after, mut count) = (None, 0);
    loop {
        let page = backend.control.rollouts(&status.run, after).await?;
        page.iter().try_for_each(&mut take)?;
        count += page.len();
        let Some(last) = page.last() else { return Ok(count) };
        after = Some(last.key);
    }
}

async fn for_training(args: &Args, backend: &Backend, status: &Status) -> Result<(), Problem> {
    let mut selection = Selection::new(status, args.prompt.unwrap_or(Prompt::Own))?;
    each_rollout(backend, status, |record| selection.consider(record)).await?;
    let most = args.per_task.map_or(ROWS_A_TASK, NonZeroUsize::get);
    let (rows, name, what, needs) = match args.format {
        Format::Preferences => {
            (selection.pairs(most), "preferences", "pairs", "both a passing and a failing rollout")
        }
        _ => (selection.passes(most), "sft", "trajectories", "a passing rollout"),
    };
    for (why, count) in selection.left_out() {
        terminal::note(&format!("note: {count} train rollouts are left out, as {why}"));
    }
    if rows.is_empty() {
        return Err(Problem::new(
            format!("in run `{}`, no train task has {needs} to export", status.run),
            "name a search, or run `harness-evolve eval --split train --repeats 4` first",
        ));
    }
    let lines = rows.iter().map(|row| selection.read(row));
    match &args.out {
        Some(folder) => write_lines(&folder.join(format!("{name}.jsonl")), lines)?,
        None => {
            for line in lines {
                terminal::print_verbatim(&format!("{}\n", line?));
            }
        }
    }
    terminal::note(&format!("Exported {} {what} of run {}", rows.len(), status.run));
    Ok(())
}

fn write_lines(
    path: &Path,
    lines: impl Iterator<Item = Result<Value, Problem>>,
) -> Result<(), Problem> {
    let mut file = BufWriter::new(fs::File::create(path).map_err(failed("create", path))?);
    for line in lines {
        writeln!(file, "{}", line?).map_err(failed("write", path))?;
    }
    file.flush().map_err(failed("write", path))
}
