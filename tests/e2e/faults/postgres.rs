//! A Postgres of a test's own, so that it can be stopped.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::support::free_port;
use crate::support::project::{Ended, Process};

pub struct Postgres {
    pub port: u16,
    folder: tempfile::TempDir,
}

impl Postgres {
    pub fn create() -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::set_permissions(&folder, std::fs::Permissions::from_mode(0o777)).unwrap();
        let postgres = Self { port: free_port(), folder };
        postgres.run("initdb -D db -U evolve -A trust -E UTF8 --no-locale --no-sync").ok();
        postgres.start();
        postgres
    }

    pub fn start(&self) {
        // It is the process that is stopped, never the machine, so nothing need reach the disk.
        let options = format!("-p {} -h 127.0.0.1 -k /tmp -c fsync=off", self.port);
        self.run(&format!("pg_ctl -s -w -D db -l log -o '{options}' start")).ok();
    }

    /// `immediate` is a crash, and `fast` an orderly stop.
    pub fn stop(&self, mode: &str) -> Ended {
        self.run(&format!("pg_ctl -s -w -D db -m {mode} stop"))
    }

    fn run(&self, command: &str) -> Ended {
        // Postgres refuses to run as root.
        let script =
            format!(r#"[ "$(id -u)" != 0 ] || set -- runuser -u nobody --; exec "$@" {command}"#);
        Process::start(Command::new("sh").args(["-c", &script]).current_dir(&self.folder)).wait()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.stop("immediate");
    }
}
