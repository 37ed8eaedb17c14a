//! A running child and its descendants.

use std::process::{ExitStatus, Stdio};
use std::time::Duration;
use std::{fs, future, io};

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

pub const MOST_OUTPUT_MIB: u64 = 16;

/// How long to wait for the pipes to close after the kill. Only a daemon keeps them open.
const DRAIN_TIME: Duration = Duration::from_millis(500);

pub enum End {
    Exited(ExitStatus),
    Stopped(Stop),
    Flooded,
}

/// Why a child was not left to finish.
pub enum Stop {
    Timeout,
    Deadline,
    /// Ends a sentence that starts with the command.
    Excess(String),
}

pub struct Output {
    pub end: End,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

/// Dropping it kills the whole tree.
pub struct Process {
    child: Child,
    group: Pid,
}

impl Process {
    /// Starts it in `group`, or else in a process group of its own.
    pub fn start(mut command: Command, group: Option<Pid>) -> io::Result<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let child = command.process_group(group.map_or(0, Pid::as_raw)).spawn()?;
        let id = id_of(&child).expect("the child has not been waited for");
        Ok(Self { child, group: group.unwrap_or(id) })
    }

    /// For a caller that talks to it. [`Self::finish`] then neither feeds it nor reads its stdout.
    pub fn take_pipes(&mut self) -> (ChildStdin, ChildStdout) {
        self.child.stdin.take().zip(self.child.stdout.take()).expect("both are piped")
    }

    pub async fn finish(
        mut self,
        input: &[u8],
        stop: impl Future<Output = Stop>,
    ) -> io::Result<Output> {
        let stdin = self.child.stdin.take();
        let mut stdout = Capture::of(self.child.stdout.take());
        let mut stderr = Capture::of(self.child.stderr.take());
        let feed = async {
            // A child is free to exit, or to close its input, without reading it.
            if let Some(mut stdin) = stdin {
                stdin.write_all(input).await.ok();
            }
            future::pending().await
        };
        let end = tokio::select! {
            status = self.child.wait() => End::Exited(status?),
            stop = stop => End::Stopped(stop),
            Err(Flood) = async { tokio::try_join!(stdout.read(), stderr.read()) } => End::Flooded,
            never = feed => never,
        };
        drop(self);
        let drained = timeout(DRAIN_TIME, async { tokio::try_join!(stdout.read(), stderr.read()) });
        let end = if matches!(drained.await, Ok(Err(Flood))) { End::Flooded } else { end };
        Ok(Output { end, stdout: stdout.bytes, stderr: stderr.bytes })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Once the child has been waited for, its children are no longer listed under it.
        let tree = id_of(&self.child).map(family).unwrap_or_default();
        // These fail for processes that have already ended.
        killpg(self.group, Signal::SIGKILL).ok();
        for member in tree {
            kill(member, Signal::SIGKILL).ok();
        }
    }
}

pub fn id_of(child: &Child) -> Option<Pid> {
    child.id().map(|id| Pid::from_raw(id.cast_signed()))
}

/// `root` and, on Linux, its descendants, which include those that left its process group.
fn family(root: Pid) -> Vec<Pid> {
    let (mut found, mut unvisited) = (Vec::new(), vec![root]);
    while let Some(parent) = unvisited.pop() {
        found.push(parent);
        for thread in fs::read_dir(format!("/proc/{parent}/task")).into_iter().flatten().flatten() {
            let children = fs::read_to_string(thread.path().join("children")).unwrap_or_default();
            unvisited.extend(children.split_whitespace().flat_map(str::parse).map(Pid::from_raw));
        }
    }
    found
}

struct Flood;

/// A pipe, and what has come through it.
struct Capture<Pipe> {
    pipe: Option<Pipe>,
    bytes: Vec<u8>,
}

impl<Pipe: AsyncRead + Unpin> Capture<Pipe> {
    fn of(pipe: Option<Pipe>) -> Self {
        Self { pipe, bytes: Vec::new() }
    }

    /// Reads until the pipe closes. It can be cancelled and called again without loss.
    async fn read(&mut self) -> Result<(), Flood> {
        let Some(pipe) = &mut self.pipe else { return Ok(()) };
        while self.bytes.len() as u64 <= MOST_OUTPUT_MIB << 20 {
            if let Ok(0) | Err(_) = pipe.read_buf(&mut self.bytes).await {
                return Ok(());
            }
        }
        Err(Flood)
    }
}
