//! Runs Claude Code or Codex. docs/coding-agents.md says what users can count on.
//!
//! `claude_code` and `codex` each know one program's options, events and login. `launch` puts a
//! command together from those, and `session` runs one that calls its provider itself.

mod claude_code;
mod codex;
mod launch;
mod login;
mod session;
mod transcript;

use evolve_domain::settings::Preset;
use serde_json::Value;

use self::launch::Switch;
pub use self::launch::{Launch, Work};
use self::login::Login;
pub(crate) use self::session::complete;
pub use self::session::{Session, call, probe};
pub use self::transcript::Transcript;

/// What differs between the programs.
trait Program: Sync {
    /// The word that makes it run unattended, with its short forms, if that is a subcommand.
    fn subcommand(&self) -> &'static [&'static str];

    fn switches(&self, work: Work<'_>, is_confined: bool) -> Vec<Switch>;

    /// `granted` names the user's variables that it gets.
    fn variables(&self, work: Work<'_>, granted: &[String]) -> Vec<(&'static str, String)>;

    /// The variable that moves its settings and login, and their usual folder in the home.
    fn folder(&self) -> (&'static str, &'static str);

    fn login(&self) -> Option<Login>;

    /// How to log in, as a hint.
    fn how_to_log_in(&self) -> &'static str;

    fn read_event(&self, event: &Value, transcript: &mut Transcript);
}

fn program(preset: Preset) -> &'static dyn Program {
    match preset {
        Preset::ClaudeCode => &claude_code::ClaudeCode,
        Preset::Codex => &codex::Codex,
    }
}
