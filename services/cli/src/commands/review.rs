//! `review`: show the patch that waits for a person, or answer on it.

use evolve_domain::Problem;
use evolve_domain::id::RunId;
use evolve_domain::patch;
use evolve_domain::review::{Answer, Comment};
use evolve_views::{Review, reveal};
use serde_json::json;

use crate::args::WhichRun;
use crate::backend::Backend;
use crate::terminal;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: WhichRun,
    /// Keep the patch
    #[arg(long, group = "choice")]
    accept: bool,
    /// Drop the patch
    #[arg(long, group = "choice")]
    reject: bool,
    /// Words for the proposer. Without --accept or --reject, it is to make the patch again
    #[arg(long, value_name = "TEXT", value_parser = comment)]
    comment: Option<Comment>,
    /// Answer only if the id of the patch that waits starts with this
    #[arg(long, value_name = "ID")]
    patch: Option<String>,
    /// Print the patch as JSON, or null if none waits
    #[arg(long, conflicts_with_all = ["choice", "comment"])]
    json: bool,
}

fn comment(text: &str) -> Result<Comment, String> {
    text.trim().to_owned().try_into()
}

impl Args {
    fn answer(&self) -> Option<(Answer, &'static str)> {
        let comment = self.comment.clone();
        Some(match (self.accept, self.reject) {
            (true, _) => (Answer::Accept { comment }, "Accepted"),
            (_, true) => (Answer::Reject { comment }, "Rejected"),
            _ => (Answer::Revise { comment: comment? }, "Sent back"),
        })
    }

    fn means(&self, review: &Review) -> bool {
        self.patch.as_ref().is_none_or(|start| review.id.to_string().starts_with(start))
    }
}

pub async fn review(args: Args) -> Result<(), Problem> {
    let work = async |backend: &Backend| {
        let run = args.which.find(backend, |status| !status.has_ended()).await?.run;
        match (backend.control.review(&run).await?, args.answer()) {
            (review, None) if args.json => {
                terminal::print_verbatim(&format!("{}\n", json!(review)))
            }
            (None, None) => terminal::note(&format!("No patch of run {run} waits for review")),
            (Some(review), None) => show(&run, &review, &args.which, backend).await?,
            (Some(review), Some((answer, done))) if args.means(&review) => {
                backend.control.answer(&run, review.id, answer).await?;
                terminal::print(&format!("{done}: {}", review.summary));
            }
            (other, Some(_)) => {
                let which = if other.is_some() { "another patch" } else { "no patch" };
                return Err(Problem::new(
                    format!("{which} of run `{run}` waits for review"),
                    "`harness-evolve review` shows the patch that waits, once one does",
                ));
            }
        }
        Ok(())
    };
    Backend::to_read(&args.which.project(), args.which.server()).await?.with(work).await
}

async fn show(
    run: &RunId,
    review: &Review,
    which: &WhichRun,
    backend: &Backend,
) -> Result<(), Problem> {
    let Review { id, summary, evidence, dossier } = review;
    let mut lines = vec![summary.clone()];
    lines.extend(dossier.targets.iter().map(|target| format!("  For       {}", target.cause)));
    lines.push(format!("  Evidence  {evidence}\n"));
    // Whoever answers has seen all of it.
    let harness = async |id| backend.control.harness(id).await;
    lines.push(patch::diff(&harness(dossier.diff.from).await?, &harness(dossier.diff.to).await?));
    terminal::print(&reveal(&lines.join("\n")));

    let flags = which.project().flags(which.server());
    let command = format!("harness-evolve review {run}{flags} --patch {id:.8}");
    terminal::note(&format!(
        "  Keep       {command} --accept\n  Drop       {command} --reject\n  \
         Send back  {command} --comment TEXT"
    ));
    Ok(())
}
