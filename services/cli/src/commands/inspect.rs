//! `runs` and `show`.

use evolve_domain::Problem;
use evolve_domain::goal::Goal;
use evolve_domain::patch;
use evolve_domain::run::{State, Status};
use serde_json::{Value, json};

use crate::args::{Place, WhichRun};
use crate::backend::Backend;
use crate::project::Project;
use crate::report::{self, wording};
use crate::terminal;

#[derive(clap::Args)]
pub struct RunsArgs {
    #[command(flatten)]
    place: Place,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct ShowArgs {
    #[command(flatten)]
    which: WhichRun,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print only the difference between the original and the best candidate
    #[arg(long, conflicts_with = "json")]
    diff: bool,
}

pub async fn runs(args: RunsArgs) -> Result<(), Problem> {
    let backend =
        Backend::to_read(&Project::at(&args.place.project), args.place.server.as_ref()).await?;
    let list = async |backend: &Backend| {
        let runs =
            backend.control.runs().await?.into_iter().map(|status| backend.as_it_stands(status));
        if args.json {
            terminal::print_verbatim(&format!(
                "{}\n",
                runs.map(|status| report::json(&status)).collect::<Value>()
            ));
        } else {
            terminal::print(&row(
                ["RUN", "STARTED", "RESULT", "TEST GAIN", "SPENT"].map(String::from)
            ));
            runs.for_each(|status| terminal::print(&row(cells(&status))));
        }
        Ok(())
    };
    backend.with(list).await
}

fn row([run, started, result, gain, spent]: [String; 5]) -> String {
    format!("{run:<10}{started:<22}{result:<14}{gain:<11}{spent}")
}

fn cells(status: &Status) -> [String; 5] {
    let result = match (status.verdict(), &status.state) {
        (Some(verdict), _) => wording::verdict(verdict).to_lowercase(),
        (None, State::Running) => "running".to_owned(),
        (None, State::Measured { .. }) => format!("({})", status.goal.command()),
        (None, State::Cancelled) => "cancelled".to_owned(),
        (None, _) => "paused".to_owned(),
    };
    let gain = status.test().map_or("-".to_owned(), |test| wording::gain(&test.conclusion));
    let method = status.method.clone().filter(|_| status.goal == Goal::Evolve);
    let spent = [wording::spend(status)].into_iter().chain(method).collect::<Vec<_>>().join(" · ");
    [status.run.to_string(), wording::moment(status.started), result, gain, spent]
}

pub async fn show(args: ShowArgs) -> Result<(), Problem> {
    let describe = async |backend: &Backend| {
        let status = args.which.find(backend, super::is_a_search).await?;
        if args.diff {
            let [original, best] = super::harnesses(backend, &status).await?;
            if original == best {
                terminal::note("The run has no candidate, so there is no difference");
            }
            terminal::print_verbatim(&patch::diff(&original, &best));
        } else if args.json {
            let mut object = report::json(&status);
            object["findings"] = json!(status.findings);
            terminal::print_verbatim(&format!("{object}\n"));
        } else {
            let (summary, log) =
                (wording::summary(&status).join("\n  "), status.findings.log.join("\n"));
            terminal::print(format!("Run {}\n{summary}\n\n{log}", status.run).trim_end());
        }
        Ok(())
    };
    Backend::to_read(&args.which.project(), args.which.server()).await?.with(describe).await
}
