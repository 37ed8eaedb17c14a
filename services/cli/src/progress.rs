//! Shows a run as it goes: a live line on a terminal, and plain lines anywhere else.

use std::time::{Duration, Instant};

use evolve_domain::run::{State, Status};
use indicatif::{ProgressBar, ProgressStyle};

use crate::report::wording::{duration, spend};
use crate::terminal;

const BETWEEN_PLAIN_LINES: Duration = Duration::from_secs(10);

pub struct Progress {
    live: Option<ProgressBar>,
    logged: Vec<String>,
    last_plain_line: Instant,
}

impl Progress {
    /// What `status` has logged already is not shown again.
    pub fn after(logged: Vec<String>) -> Self {
        let live = terminal::live_line().inspect(|line| {
            line.set_style(
                ProgressStyle::with_template("{spinner} {wide_msg}")
                    .expect("the template is valid"),
            );
            line.enable_steady_tick(Duration::from_millis(120));
        });
        Self { live, logged, last_plain_line: Instant::now() }
    }

    pub fn show(&mut self, status: &Status) {
        let log = &status.findings.log;
        let known = log.iter().zip(&self.logged).take_while(|(line, shown)| line == shown).count();
        let has_news = known < log.len();
        if has_news {
            log[known..].iter().for_each(|line| terminal::note(line));
            self.logged.clone_from(log);
        }
        if status.state != State::Running {
            return;
        }
        match &self.live {
            Some(live) => live.set_message(terminal::harmless(&line(status))),
            None if has_news || self.last_plain_line.elapsed() >= BETWEEN_PLAIN_LINES => {
                self.last_plain_line = Instant::now();
                terminal::note(&format!("  {}", line(status)));
            }
            None => {}
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some(live) = &self.live {
            live.finish_and_clear();
        }
    }
}

fn line(status: &Status) -> String {
    let progress = &status.progress;
    if let Some(waiting) = &progress.waiting {
        return format!("waiting: {waiting}");
    }
    let stage = match progress.jobs {
        (done, asked) if asked > 1 => format!("{} {}/{asked}", progress.stage, done.min(asked)),
        _ => progress.stage.clone(),
    };
    let time_left =
        progress.seconds_left.map(|seconds| format!("up to {} left", duration(seconds)));
    let parts = [Some(stage), progress.score.clone(), Some(spend(status)), time_left];
    parts.into_iter().flatten().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" · ")
}
