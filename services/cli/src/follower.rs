//! Follows a run to its end: shows its progress, pauses it on Ctrl-C, and records what it opens.

use std::time::Duration;

use evolve_domain::Problem;
use evolve_domain::goal::Goal;
use evolve_domain::run::{State, Status, Submission, Wish};
use url::Url;

use crate::backend::Backend;
use crate::progress::Progress;
use crate::project::Project;
use crate::report::{self, wording};
use crate::terminal::{self, Interrupts};

pub struct Follower<'a> {
    backend: &'a Backend,
    project: &'a Project,
    server: Option<&'a Url>,
    json: bool,
    interrupts: Interrupts,
}

impl<'a> Follower<'a> {
    pub fn new(
        backend: &'a Backend,
        project: &'a Project,
        server: Option<&'a Url>,
        json: bool,
    ) -> Self {
        Self { backend, project, server, json, interrupts: Interrupts::catch() }
    }

    /// Starts a run, and sees it through.
    pub async fn submit(&mut self, submission: Submission) -> Result<Status, Problem> {
        let status = self.backend.control.submit(submission).await?;
        if self.server.is_some() {
            self.project.remember_remote_run(&status.run)?;
        }
        self.see_through(status, Vec::new()).await
    }

    /// A pause is an error. `logged` is what the user has been shown before.
    pub async fn see_through(
        &mut self,
        status: Status,
        logged: Vec<String>,
    ) -> Result<Status, Problem> {
        let status = self.follow(status, Progress::after(logged)).await?;
        let recorded = self.record_openings(&status).await;
        let cause = match &status.state {
            State::Paused { cause } => cause.clone(),
            State::Cancelled => Problem::new(
                format!("run `{}` was cancelled", status.run),
                "a new run reuses its rollouts",
            ),
            _ => return recorded.map(|()| status),
        };
        if self.json {
            terminal::print_verbatim(&format!("{}\n", report::json(&status)));
        }
        // A check is cheap, and one that goes on would not see a mended harness.
        if matches!(status.goal, Goal::Check { .. }) {
            let hint = cause
                .hint
                .replace("harness-evolve resume", "harness-evolve check")
                .replace("start a new run", "check again");
            return Err(Problem { hint, ..cause });
        }
        if status.has_begun() && !status.has_ended() {
            terminal::note(&format!(
                "Paused at {}. All that was paid for is stored",
                wording::spend(&status)
            ));
        }
        let resume = format!("`{}`", self.command("resume", &status));
        let hint = match cause.hint.replace("`harness-evolve resume`", &resume) {
            hint if hint.contains("harness-evolve")
                || hint.contains("new run")
                || !status.has_begun() =>
            {
                hint
            }
            hint => format!("{hint}; then go on with {resume}"),
        };
        Err(Problem { hint, ..cause })
    }

    /// Prints the result, as JSON if that was asked for.
    pub fn present(&self, status: &Status, next_steps: &[String]) {
        if self.json {
            return terminal::print_verbatim(&format!("{}\n", report::json(status)));
        }
        terminal::note("");
        let parts = [wording::summary(status).join("\n  "), next_steps.join("\n  ")];
        terminal::print(parts.join("\n\n  ").trim_end());
    }

    /// A command on this run, as the user would type it from where they stand.
    pub fn command(&self, name: &str, status: &Status) -> String {
        format!("harness-evolve {name} {}{}", status.run, self.flags())
    }

    pub fn flags(&self) -> String {
        self.project.flags(self.server)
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
                        status = control.stop(&status.run, Wish::Pause) => status?,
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
}
