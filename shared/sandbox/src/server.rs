//! A command that is talked to while it runs.

use std::path::Path;

use evolve_domain::settings::Command;
use tokio::io::{AsyncReadExt, Take};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

use crate::process::Stop;
use crate::{Extras, Finished, Outage, Started};

/// Whoever reads its output may hold all of it in memory, so the stream ends there.
const MOST_OUTPUT_BYTES: u64 = 128 << 20;

/// It has no timeout: its owner decides how long to wait for each reply. Dropping it kills the
/// command and its descendants.
pub struct Server {
    stop: oneshot::Sender<()>,
    end: AbortOnDropHandle<Result<Finished, Outage>>,
}

/// What comes through `stdout` is not redacted.
pub struct Pipes {
    pub stdin: ChildStdin,
    pub stdout: Take<ChildStdout>,
}

impl Server {
    pub fn start(
        command: &Command,
        folder: &Path,
        extras: &Extras,
    ) -> Result<(Self, Pipes), Outage> {
        let mut started = Started::new(command, folder, extras)?;
        let (stdin, stdout) = started.process.take_pipes();
        let (stop, stopped) = oneshot::channel();
        let end = tokio::spawn(started.finish(&[], async {
            stopped.await.ok();
            Stop::Deadline
        }));
        let pipes = Pipes { stdin, stdout: stdout.take(MOST_OUTPUT_BYTES) };
        Ok((Self { stop, end: AbortOnDropHandle::new(end) }, pipes))
    }

    /// Kills it if it still runs, which gives `timed_out`, and says how it ended.
    pub async fn stop(self) -> Result<Finished, Outage> {
        self.stop.send(()).ok();
        self.end.await.expect("waiting for a process does not panic")
    }
}
