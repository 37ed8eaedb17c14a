//! A project in a temporary folder, and the real binary at work in it.

use std::fs;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

pub const BINARY: &str = env!("CARGO_BIN_EXE_harness-evolve");

pub struct Project(tempfile::TempDir);

impl Project {
    pub fn empty() -> Self {
        Self(tempfile::Builder::new().prefix("a project ").tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    #[track_caller]
    pub fn edit(&self, name: &str, old: &str, new: &str) -> &Self {
        super::assert_has(&self.read(name), old);
        self.write(name, self.read(name).replacen(old, new, 1))
    }

    /// Adds lines to a table of evolve.toml, and the table itself if it is new.
    pub fn set(&self, table: &str, lines: &str) -> &Self {
        let (config, header) = (self.read("evolve.toml"), format!("[{table}]\n"));
        let config = if config.contains(&header) { config } else { format!("{config}\n{header}") };
        self.write("evolve.toml", config.replacen(&header, &format!("{header}{lines}\n"), 1))
    }

    /// The bytes of every file under `folder`, as text.
    pub fn everything_in(&self, folder: &str) -> String {
        let files = walkdir::WalkDir::new(self.path(folder)).into_iter().map(Result::unwrap);
        let files = files.filter(|entry| entry.file_type().is_file());
        files
            .map(|file| String::from_utf8_lossy(&fs::read(file.path()).unwrap()).into_owned())
            .collect()
    }

    pub fn command(&self, arguments: &str) -> Command {
        binary(self.0.path(), arguments)
    }

    pub fn start(&self, arguments: &str) -> Process {
        Process::start(&mut self.command(arguments))
    }

    pub fn run(&self, arguments: &str) -> Ended {
        self.start(arguments).wait()
    }

    /// Runs to a verdict, with the results in `out/`.
    #[track_caller]
    pub fn evolve(&self) -> Value {
        self.run("run --json --out out").json()
    }

    #[track_caller]
    pub fn resume(&self) -> Value {
        self.run("resume --json --out out").json()
    }

    /// The latest run's patches, as (accepted, reason).
    pub fn decisions(&self) -> Vec<(bool, String)> {
        let shown = self.run("show --json").json();
        let decisions = shown["findings"]["attempts"]
            .as_array()
            .unwrap()
            .iter()
            .map(|attempt| &attempt["decision"]);
        decisions
            .map(|decision| {
                (decision["accepted"] == true, decision["reason"].as_str().unwrap().to_owned())
            })
            .collect()
    }
}

pub fn binary(folder: &Path, arguments: &str) -> Command {
    let mut command = Command::new(BINARY);
    command.args(arguments.split_whitespace()).current_dir(folder);
    for name in [
        "HARNESS_EVOLVE_SERVER",
        "HARNESS_EVOLVE_TOKEN",
        "DATABASE_URL",
        "NATS_URL",
        "RUST_LOG",
        "OTEL_EXPORTER_OTLP_ENDPOINT",
    ] {
        command.env_remove(name);
    }
    command
}

/// A child that is killed if the test leaves it behind.
pub struct Process {
    child: Child,
    stdout: fs::File,
    stderr: tempfile::NamedTempFile,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let (stdout, stderr) =
            (tempfile::tempfile().unwrap(), tempfile::NamedTempFile::new().unwrap());
        let child =
            command.stdout(stdout.try_clone().unwrap()).stderr(stderr.reopen().unwrap()).spawn();
        Self {
            child: child.unwrap_or_else(|error| panic!("{command:?}: {error}; use tests/run")),
            stdout,
            stderr,
        }
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stderr).unwrap()).into_owned()
    }

    /// Waits for a line on stderr that has `marker`, and returns what follows that.
    pub fn wait_for_line(&mut self, marker: &str) -> String {
        let rest = |log: String| Some(log.split_once(marker)?.1.split_once('\n')?.0.to_owned());
        super::wait_until(marker, || self.has_ended() || rest(self.stderr()).is_some());
        rest(self.stderr())
            .unwrap_or_else(|| panic!("it ended without {marker:?}:\n{}", self.stderr()))
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn signal(&self, signal: Signal) {
        kill(self.id(), signal).unwrap();
    }

    pub fn id(&self) -> Pid {
        Pid::from_raw(self.child.id() as i32)
    }

    pub fn wait(self) -> Ended {
        let mut process = self;
        super::wait_until("the process ends", || process.has_ended());
        process.wait_however_long()
    }

    pub fn wait_however_long(mut self) -> Ended {
        let code = self.child.wait().unwrap().code();
        let mut stdout = String::new();
        self.stdout.rewind().unwrap();
        self.stdout.read_to_string(&mut stdout).unwrap();
        Ended { succeeded: code == Some(0), code, stdout, stderr: self.stderr() }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("--- a process said:\n{}", self.stderr());
        }
    }
}

pub struct Ended {
    pub succeeded: bool,
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ended {
    #[track_caller]
    pub fn ok(self) -> String {
        assert!(self.succeeded, "it failed:\n{}", self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    /// Asserts a failure with no verdict, whose error has a hint and each of `wanted`.
    #[track_caller]
    pub fn fails_with(self, wanted: &[&str]) {
        assert!(
            !self.succeeded && !self.stdout.contains("\"verdict\""),
            "it did not fail:\n{}{}",
            self.stdout,
            self.stderr
        );
        let error = &self.stderr[self.stderr.find("error: ").unwrap_or(0)..];
        for wanted in wanted.iter().chain(&["error: ", "\nhint: "]) {
            super::assert_has(error, wanted);
        }
    }
}
