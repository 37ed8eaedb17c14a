//! `run` and `resume`: start a run, follow it, and hand over its result.

use std::time::Duration;

use evolve_domain::Problem;
use evolve_domain::id::RunId;
use evolve_domain::run::{Resumption, State, Status, Stop};
use evolve_domain::verdict::Verdict;
use url::Url;

use crate::args::{Output, ResumeArgs, RunArgs};
use crate::backend::Backend;
use crate::progress::Progress;
use crate::project::{Config, Private, Project};
use crate::report::{self, OutputFolder, wording};
use crate::terminal::{self, Interrupts};

pub async fn run(args: RunArgs) -> Result<(), Problem> {
    let (project, server) =
        (Project::at(args.project.as_ref().unwrap_or(&args.path)), args.server.url.as_ref());
    let config = project.config()?;
    let work = async |backend: &Backend| {
        let submission = project.submission(&config)?;
        if let (Some(agent), None) = (&config.settings.agent, server) {
            let (confinement, private) =
                (evolve_executor::confinement(agent), Private::of(&project, &config).paths);
            evolve_sandbox::check_confinement(&agent.command(), &confinement, &private)
                .map_err(|problem| problem.at("[agent]"))?;
        }
        let run = submission.run.clone();
        let follower = Follower::new(backend, &project, &config, server, &args.output, &run)?;
        let tasks = submission.tasks.map(Vec::len);
        let status = backend.control.submit(submission).await?;
        if server.is_some() {
            project.remember_remote_run(&run)?;
        }
        terminal::note(&format!(
            "Run {run}: {} train, {} validation and {} test tasks",
            tasks.train, tasks.validation, tasks.test
        ));
        follower.see_through(status, Vec::new()).await
    };
    Backend::to_work(&project, server).await?.with(work).await
}

pub async fn resume(args: ResumeArgs) -> Result<(), Problem> {
    let (project, server) = (args.which.project(), args.which.server());
    let config = project.config()?;
    let work = async |backend: &Backend| {
        let before = args.which.find(backend, |_| true).await?;
        let follower =
            Follower::new(backend, &project, &config, server, &args.output, &before.run)?;
        if config.settings.agent.is_some() {
            terminal::note(
                "note: the agent has its files as they were when the run began; after editing one, start a new run",
            );
        }
        let resumption =
            Resumption { settings: Some(config.settings.clone()), openings: project.openings()? };
        let status = backend.control.resume(&before.run, resumption).await?;
        terminal::note(&match status.state {
            State::Finished { .. } => format!("Run {} has its verdict", status.run),
            _ => format!("Run {} goes on from {}", status.run, wording::spend(&status)),
        });
        follower.see_through(status, before.findings.log).await
    };
    Backend::to_work(&project, server).await?.with(work).await
}

struct Follower<'a> {
    backend: &'a Backend,
    project: &'a Project,
    server: Option<&'a Url>,
    json: bool,
    folder: OutputFolder,
    interrupts: Interrupts,
}

impl<'a> Follower<'a> {
    fn new(
        backend: &'a Backend,
        project: &'a Project,
        config: &Config,
        server: Option<&'a Url>,
        output: &Output,
        run: &RunId,
    ) -> Result<Self, Problem> {
        let default = || project.state_folder().join("runs").join(run.to_string());
        let folder =
            OutputFolder::claim(output.out.clone().unwrap_or_else(default), &config.harness)?;
        Ok(Self {
            backend,
            project,
            server,
            json: output.json,
            folder,
            interrupts: Interrupts::catch(),
        })
    }

    async fn see_through(mut self, status: Status, logged: Vec<String>) -> Result<(), Problem> {
        self.folder.forget_result();
        let status = self.follow(status, Progress::after(logged)).await?;
        let recorded = self.record_openings(&status).await;
        if let State::Paused { cause } = &status.state {
            if self.json {
                terminal::print_verbatim(&format!("{}\n", report::json(&status)));
            }
            let resume = format!("`{}`", self.command("resume", &status));
            if status.has_begun() {
                terminal::note(&format!(
                    "Paused at {}. All that was paid for is stored",
                    wording::spend(&status)
                ));
            }
            let hint = match cause.hint.replace("`harness-evolve resume`", &resume) {
                hint if hint.contains("harness-evolve")
                    || hint.contains("new run")
                    || !status.has_begun() =>
                {
                    hint
                }
                hint => format!("{hint}; then go on with {resume}"),
            };
            return Err(Problem { hint, ..cause.clone() });
        }
        recorded?;
        let [original, best] = super::harnesses(self.backend, &status).await?;
        self.folder.write(&status, &original, &best).map_err(|problem| Problem {
            hint: format!(
                "{}: `{}` writes the results",
                problem.hint,
                self.command("resume", &status)
            ),
            ..problem
        })?;
        if self.json {
            terminal::print_verbatim(&format!("{}\n", report::json(&status)));
        } else {
            terminal::note("");
            terminal::print(&self.summary(&status));
        }
        Ok(())
    }

    async fn follow(
        &mut self,
        mut status: Status,
        mut progress: Progress,
    ) -> Result<Status, Problem> {
        let control = &self.backend.control;
        let between_looks = Duration::from_millis(if self.server.is_some() { 200 } else { 40 });
        let mut tests_recorded = 0;
        loop {
            progress.show(&status);
            if status.state != State::Running {
                return Ok(status);
            }
            // An opening counts from the start of its test. A failure here is met again at the end.
            if status.tests_opened > tests_recorded && self.record_openings(&status).await.is_ok() {
                tests_recorded = status.tests_opened;
            }
            let look = async {
                tokio::time::sleep(between_looks).await;
                control.status(&status.run).await
            };
            status = tokio::select! {
                status = look => status?,
                () = self.interrupts.next() => {
                    terminal::note("Pausing once the calls in flight are stored. Ctrl-C again gives them up");
                    tokio::select! {
                        status = control.pause(&status.run) => status?,
                        () = self.interrupts.next() => {
                            let hint = format!("go on with `{}`", self.command("resume", &status));
                            return Err(Problem::new("the run was interrupted", hint));
                        }
                    }
                }
            };
        }
    }

    async fn record_openings(&self, status: &Status) -> Result<(), Problem> {
        if status.tests_opened == 0 {
            return Ok(());
        }
        self.project.record_openings(&self.backend.control.openings(&status.run).await?)
    }

    fn summary(&self, status: &Status) -> String {
        let mut lines = wording::summary(status);
        lines.push(String::new());
        lines.push(format!("Report  {}", self.folder.path("report.md").display()));
        if status.verdict() == Some(Verdict::Improved) {
            lines.push(format!("Apply   {}", self.command("apply", status)));
        } else if status.findings.best.is_some() {
            lines.push(format!("Best    {} (unproven)", self.folder.path("best").display()));
        }
        if matches!(status.state, State::Finished { stop: Stop::Budget, .. }) {
            lines.push(format!("More    raise [budget], then {}", self.command("resume", status)));
        }
        lines.join("\n  ").replace("\n  \n", "\n\n")
    }

    fn command(&self, name: &str, status: &Status) -> String {
        let server = self.server.map(|url| format!(" --server {url}")).unwrap_or_default();
        format!("harness-evolve {name} {}{}{server}", status.run, self.project.flag())
    }
}
