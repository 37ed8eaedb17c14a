//! What the end of a command means.

use std::io;
use std::os::unix::process::ExitStatusExt;

use evolve_domain::Problem;
use evolve_domain::settings::Command;

use crate::process::{End, MOST_OUTPUT_MIB, Output, Stop};
use crate::{Secret, redact};

const STDERR_TAIL_BYTES: usize = 4_096;

/// `EX_TEMPFAIL` in sysexits.h.
const TEMPORARY_FAILURE: i32 = 75;
/// What shells, `env` and version managers' shims give for a program that they cannot run.
const NOT_EXECUTABLE: i32 = 126;
const NOT_FOUND: i32 = 127;

/// A command's result. The values of its granted variables are redacted from both texts.
#[derive(Clone, Debug, PartialEq)]
pub struct Finished {
    pub stdout: String,
    /// The last 4 KiB.
    pub stderr: String,
    pub status: Exit,
    /// Whether the deadline given to [`attempt_until`](crate::attempt_until) ended it.
    pub timed_out: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Exit {
    Success,
    /// Ends a sentence that starts with the command: "exited with status 3".
    Failed(String),
}

/// Why a command gave no result.
#[derive(Clone, Debug, PartialEq)]
pub enum Outage {
    /// The program is missing, or this host cannot start it.
    CannotRun(Problem),
    /// It started, and could not run another program that it needs.
    LacksProgram(Problem),
    /// The command asked to be tried again later.
    Temporary(Problem),
}

const EXITED: &str = "exited with status";

impl Finished {
    /// Whether it was killed, for its time, its memory or its output, and did not end by itself.
    pub fn was_stopped(&self) -> bool {
        matches!(&self.status, Exit::Failed(how) if !how.starts_with(EXITED))
    }
}

impl Outage {
    pub fn into_problem(self) -> Problem {
        let (Self::CannotRun(problem) | Self::LacksProgram(problem) | Self::Temporary(problem)) =
            self;
        problem
    }
}

pub fn cannot_run(command: &Command, error: &io::Error) -> Outage {
    Outage::CannotRun(Problem::new(
        format!("cannot run `{command}`: {error}"),
        "check that it runs by hand; a script must start with a `#!` line that names an installed interpreter",
    ))
}

pub fn interpret(
    command: &Command,
    output: Output,
    secrets: &[Secret],
) -> Result<Finished, Outage> {
    let text = |bytes| redact(&String::from_utf8_lossy(bytes), secrets);
    // Cutting first could leave half a secret, which would no longer be recognised.
    let stderr = tail(&text(&output.stderr));
    let problem =
        |what: String, hint| Problem::new(format!("`{command}` {what}\n{stderr}").trim_end(), hint);
    let timed_out = matches!(output.end, End::Stopped(Stop::Deadline));
    let status = match output.end {
        End::Stopped(Stop::Deadline) => Exit::Failed(format!(
            "was stopped at its `timeout_seconds` of {}",
            command.timeout.as_secs()
        )),
        End::Stopped(Stop::Excess(how)) => Exit::Failed(how),
        End::Stopped(Stop::Timeout) => {
            Exit::Failed(format!("did not finish within {} s", command.timeout.as_secs_f64()))
        }
        End::Flooded => Exit::Failed(format!("printed more than {MOST_OUTPUT_MIB} MiB")),
        End::Exited(status) => match status.code() {
            Some(0) => Exit::Success,
            Some(TEMPORARY_FAILURE) => {
                return Err(Outage::Temporary(problem(
                    format!("reported an outage (status {TEMPORARY_FAILURE})"),
                    "try again when the service that it needs is back",
                )));
            }
            Some(code @ (NOT_EXECUTABLE | NOT_FOUND)) => {
                return Err(Outage::LacksProgram(problem(
                    format!("could not run a program that it needs (status {code})"),
                    "install that program, or make it executable",
                )));
            }
            Some(code) => Exit::Failed(format!("{EXITED} {code}")),
            None => Exit::Failed(format!("was killed by signal {}", status.signal().unwrap_or(0))),
        },
    };
    Ok(Finished { stdout: text(&output.stdout), stderr, status, timed_out })
}

fn tail(text: &str) -> String {
    match text.ceil_char_boundary(text.len().saturating_sub(STDERR_TAIL_BYTES)) {
        0 => text.to_owned(),
        start => format!("…{}", &text[start..]),
    }
}
