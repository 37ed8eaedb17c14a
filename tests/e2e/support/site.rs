//! A project's dashboard and API.

use serde_json::Value;

use super::curl;
use super::project::{Process, Project};

pub struct Site {
    pub url: String,
    _server: Option<Process>,
}

impl Site {
    pub fn of(project: &Project, flags: &str) -> Self {
        let port = if flags.contains("--port") { "" } else { "--port 0" };
        let mut server = project.start(&format!("ui {port} {flags}"));
        Self { url: server.wait_for_line("The dashboard is at "), _server: Some(server) }
    }

    /// One that somebody else serves.
    pub fn at(url: &str) -> Self {
        Self { url: url.to_owned(), _server: None }
    }

    /// The status and the body. `arguments` are curl's.
    pub fn ask(&self, path: &str, arguments: &[&str]) -> (u16, String) {
        curl(&[arguments, &[&format!("{}{path}", self.url)]].concat())
    }

    pub fn post(&self, path: &str, body: &str) -> (u16, String) {
        self.ask(path, &["-H", "Content-Type: application/json", "-d", body])
    }

    #[track_caller]
    pub fn text(&self, path: &str) -> String {
        let (status, body) = self.ask(path, &[]);
        assert_eq!(status, 200, "{path}: {body}");
        body
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        serde_json::from_str(&self.text(path)).unwrap()
    }
}

/// The id of the run that a `run` command has begun.
pub fn run_of(process: &mut Process) -> String {
    process.wait_for_line("Run ").split(':').next().unwrap().to_owned()
}
