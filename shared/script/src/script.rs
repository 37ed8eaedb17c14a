//! The parent's end: one child, which it trusts with nothing.

use std::path::Path;
use std::time::Duration;

use evolve_domain::Problem;
use evolve_domain::settings::Command;
use evolve_sandbox::{Exit, Extras, Outage, Pipes, Server};
use serde::Serialize;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Take};
use tokio::process::{ChildStdin, ChildStdout};

use crate::{HOST_COMMAND, Modules, Order, Report};

const LONGEST_REPORT_MIB: u64 = 16;
/// A child closes its pipes a moment before its status can be read.
const TIME_TO_EXIT: Duration = Duration::from_millis(100);

/// It has no timeout: its owner decides how long to wait. Dropping it kills the child.
pub struct Script {
    child: Option<Server>,
    orders: ChildStdin,
    reports: BufReader<Take<ChildStdout>>,
}

/// Why no report came. The child is of no more use.
pub enum Lost {
    /// The script's own doing, as the end of a sentence that starts with its name.
    Crashed(String),
    Outage(Problem),
}

impl Script {
    /// What to confine, and give to [`Self::start`].
    pub fn argv() -> Result<Vec<String>, Problem> {
        let program = std::env::current_exe().map_err(|error| {
            Problem::new(format!("cannot find this program's own file: {error}"), "start it again")
        })?;
        Ok(vec![program.to_string_lossy().into_owned(), HOST_COMMAND.to_owned()])
    }

    /// Runs none of the modules yet.
    pub async fn start(
        command: &Command,
        folder: &Path,
        modules: &Modules,
    ) -> Result<Self, Problem> {
        let (child, Pipes { stdin, stdout }) =
            Server::start(command, folder, &Extras::default()).map_err(Outage::into_problem)?;
        let mut script =
            Self { child: Some(child), orders: stdin, reports: BufReader::new(stdout) };
        script.send(modules).await;
        Ok(script)
    }

    pub async fn exchange(&mut self, order: &Order<'_>) -> Result<Report, Lost> {
        self.send(order).await;
        let (mut line, longest) = (Vec::new(), LONGEST_REPORT_MIB << 20);
        (&mut self.reports).take(longest).read_until(b'\n', &mut line).await.ok();
        match line.last() {
            Some(b'\n') => serde_json::from_slice(&line).map_err(|error| {
                Lost::Crashed(format!("gave a value that cannot be read: {error}"))
            }),
            _ if line.len() as u64 == longest => {
                Err(Lost::Crashed(format!("gave a value of more than {LONGEST_REPORT_MIB} MiB")))
            }
            _ => Err(self.cause_of_silence().await),
        }
    }

    /// Returns once the child has ended.
    pub async fn stop(self) {
        if let Some(child) = self.child {
            child.stop().await.ok();
        }
    }

    /// If the child is gone, the next read finds out why.
    async fn send(&mut self, message: &impl Serialize) {
        let mut line = serde_json::to_vec(message).expect("orders serialize");
        line.push(b'\n');
        self.orders.write_all(&line).await.ok();
    }

    async fn cause_of_silence(&mut self) -> Lost {
        let Some(child) = self.child.take() else { return Lost::Crashed("has ended".to_owned()) };
        tokio::time::sleep(TIME_TO_EXIT).await;
        match child.stop().await {
            Err(outage) => Lost::Outage(outage.into_problem()),
            Ok(finished) => Lost::Crashed(match finished.status {
                Exit::Failed(how) if !finished.timed_out => format!("{how}\n{}", finished.stderr),
                _ => "sent more data than one rollout may".to_owned(),
            }),
        }
    }
}
