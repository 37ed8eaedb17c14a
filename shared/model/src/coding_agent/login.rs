//! Lends the user's login to a program in a clean home.
//!
//! A refresh token works once, so a copy that used it would log the user out. It is never lent:
//! only the user's own installation renews the login, and nothing is ever copied back.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use evolve_domain::Problem;
use evolve_domain::harness::{File, FilePath};
use evolve_domain::settings::{CodingAgent, Command};
use evolve_files::TemporaryFolder;
use evolve_sandbox::{Extras, Secret};
use serde_json::Value;
use tokio::sync::Mutex;

use super::{Launch, Program, Work, program};

/// Both programs renew a token within five minutes of its end.
const MARGIN: Duration = Duration::from_secs(4 * 60);
const RENEWAL_TIME: Duration = Duration::from_secs(120);

pub(super) struct Login {
    pub extras: Extras,
    /// Since the Unix epoch.
    expiry: Option<Duration>,
}

impl Login {
    /// Where the user's installation keeps it.
    pub fn stored(program: &dyn Program, file: &str) -> Option<Value> {
        let (variable, usual) = program.folder();
        let moved = std::env::var_os(variable).map(PathBuf::from);
        let folder = moved.or_else(|| Some(std::env::home_dir()?.join(usual)))?;
        serde_json::from_slice(&std::fs::read(folder.join(file)).ok()?).ok()
    }

    pub fn in_file(
        program: &dyn Program,
        file: &str,
        content: &Value,
        tokens: &[&str],
        expiry: Option<Duration>,
    ) -> Option<Self> {
        let path = FilePath::try_from(format!("{}/{file}", program.folder().1)).ok()?;
        let home = [(path, File::from_text(content.to_string()))].into();
        let secrets = tokens.iter().map(|token| Secret::new("login", token)).collect();
        Some(Self { extras: Extras { home, secrets, ..Extras::default() }, expiry })
    }

    pub fn in_variable(name: &str, token: Secret) -> Self {
        let env = vec![(name.to_owned(), token.expose().to_owned())];
        Self { extras: Extras { env, secrets: vec![token], ..Extras::default() }, expiry: None }
    }

    pub fn find(agent: &CodingAgent) -> Result<Self, Problem> {
        program(agent.preset).login().ok_or_else(|| unusable(agent, "is not logged in"))
    }

    /// One that has not expired. It is read each time, since the user's own sessions renew it too.
    pub async fn fresh(agent: &CodingAgent) -> Result<Self, Problem> {
        static RENEWING: Mutex<()> = Mutex::const_new(());
        let _one_at_a_time = RENEWING.lock().await;
        let mut login = Self::find(agent)?;
        if login.is_expiring() {
            renew(agent).await?;
            login = Self::find(agent)?;
        }
        match login.is_expiring() {
            true => Err(unusable(agent, "has a login that has expired")),
            false => Ok(login),
        }
    }

    /// Whether it has run out, or been replaced, since it was lent.
    pub fn is_outdated(&self, agent: &CodingAgent) -> bool {
        self.is_expiring() || Self::find(agent).is_ok_and(|now| now.expiry != self.expiry)
    }

    fn is_expiring(&self) -> bool {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        self.expiry.is_some_and(|expiry| expiry < now + MARGIN)
    }
}

/// Neither program has a command for this, but each does it before a call. So it makes the least
/// call, with the user's home: in an empty folder, with no tools, and on words of ours alone.
async fn renew(agent: &CodingAgent) -> Result<(), Problem> {
    let command = Command { confinement: None, ..agent.command.clone() };
    let own = CodingAgent { command, args: Vec::new(), ..agent.clone() };
    let Launch { command, extras } = Launch::new(&own, Work::Reply { system: "Reply with OK." });
    let (folder, deadline) = (TemporaryFolder::create()?, tokio::time::sleep(RENEWAL_TIME));
    let ended = evolve_sandbox::attempt_until(&command, folder.path(), b"OK?", &extras, deadline);
    ended.await.map(drop).map_err(evolve_sandbox::Outage::into_problem)
}

fn unusable(agent: &CodingAgent, why: &str) -> Problem {
    Problem::new(format!("{} {why}", agent.preset.title()), program(agent.preset).how_to_log_in())
}
