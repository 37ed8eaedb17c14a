//! `export`: a run's trajectories as ATIF, a file each.

use std::path::PathBuf;

use evolve_domain::Problem;
use evolve_domain::harness::File;
use evolve_domain::rollout::{Purpose, RolloutRecord};
use evolve_domain::run::Status;
use evolve_files::write_file;
use serde_json::{Value, json};

use crate::args::WhichRun;
use crate::backend::Backend;
use crate::report;
use crate::terminal;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: WhichRun,
    /// The folder to write to. Without it, each trajectory is a line on stdout
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub async fn export(args: Args) -> Result<(), Problem> {
    let work = async |backend: &Backend| {
        let status = args.which.find(backend, |run| run.has_begun() || run.has_ended()).await?;
        // The files hold answers, so no later run may take them for an agent's support files.
        args.out.iter().try_for_each(|folder| report::mark_as_output(folder))?;
        let (mut after, mut count) = (None, 0);
        loop {
            let page = backend.control.rollouts(&status.run, after).await?;
            for record in &page {
                let document = document(record, &status);
                match &args.out {
                    Some(folder) => {
                        let path =
                            folder.join(record.split.as_str()).join(format!("{}.json", record.key));
                        write_file(&path, &File::from_text(format!("{document:#}\n")))?;
                    }
                    None => terminal::print_verbatim(&format!("{document}\n")),
                }
            }
            count += page.len();
            let Some(last) = page.last() else { break };
            after = Some(last.key);
        }
        terminal::note(&format!("Exported {count} trajectories of run {}", status.run));
        Ok(())
    };
    Backend::to_read(&args.which.project(), args.which.server()).await?.with(work).await
}

fn document(record: &RolloutRecord, status: &Status) -> Value {
    let RolloutRecord { key, rollout, split, task, trajectory, score } = record;
    let extra = json!({
        "run": status.run,
        "harness": rollout.harness,
        "is_original": rollout.harness == status.original,
        "is_reference": rollout.purpose == Purpose::Reference,
        "protocol": rollout.protocol,
        "split": split,
        "task": task.place,
        "expected": task.expected,
    });
    evolve_atif::write(&key.to_string(), trajectory, Some(score), extra)
}
