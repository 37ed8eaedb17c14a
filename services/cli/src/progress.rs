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
                ProgressStyle::with_template("{spinner} {prefix}\n  {msg}")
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
            Some(live) => {
                live.set_prefix(stage(status));
                live.set_message(figures(status));
            }
            None if has_news || self.last_plain_line.elapsed() >= BETWEEN_PLAIN_LINES => {
                self.last_plain_line = Instant::now();
                terminal::note(&format!("  {} · {}", stage(status), figures(status)));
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

fn stage(status: &Status) -> String {
    let progress = &status.progress;
    terminal::harmless(&match (&progress.waiting, progress.jobs) {
        (Some(waiting), _) => format!("waiting: {waiting}"),
        (None, (done, asked)) if asked > 1 => {
            format!("{} {}/{asked}", progress.stage, done.min(asked))
        }
        _ if progress.stage.is_empty() => "starting".to_owned(),
        _ => progress.stage.clone(),
    })
}

fn figures(status: &Status) -> String {
    let time_left = status.progress.seconds_left.map(|seconds| {
        // Seconds are noise in an estimate of minutes.
        let step = if seconds > 120.0 { 60.0 } else { 1.0 };
        format!("up to {} left", duration((seconds / step).ceil() * step))
    });
    let parts = [status.progress.score.clone(), Some(spend(status)), time_left];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}
