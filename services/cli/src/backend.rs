//! Where runs live: in the project's own folder, or on a cluster.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use evolve_bus::{Bus, InProcess};
use evolve_coordinator::policy;
use evolve_coordinator::{Control, Coordinator, Ownership, http};
use evolve_domain::Problem;
use evolve_domain::message::Role;
use evolve_domain::permissions::Permissions;
use evolve_domain::run::Status;
use evolve_files::failed;
use evolve_model::Models;
use evolve_store::Store;
use url::Url;

use crate::args;
use crate::project::Project;
use crate::services::Workers;

/// The coordinator limits what is in flight, so embedded workers need no limit of their own.
const EMBEDDED_SLOTS: usize = 1 << 16;

pub struct Backend {
    pub control: Box<dyn Control>,
    store: Option<Store>,
    /// Whether no process is at work on the embedded state, whatever its rows say.
    is_idle: bool,
    _turn: Option<File>,
}

impl Backend {
    /// For `run` and `resume`. Embedded, one process at a time works in a project.
    pub async fn to_work(project: &Project, server: Option<&Url>) -> Result<Self, Problem> {
        let state = make_state_folder(project)?;
        if let Some(server) = server {
            return Self::remote(server);
        }
        let turn = take_turn(&state, File::try_lock)?.ok_or_else(|| {
            let message = format!("another harness-evolve is at work in {}", state.display());
            Problem::new(message, "wait for it, or stop it with Ctrl-C")
        })?;
        let (store, bus) = (open(&state).await?, Arc::new(InProcess::default()));
        let workers = Workers::new(bus.clone(), Models::new(Permissions::Owner), EMBEDDED_SLOTS);
        for role in Role::ALL {
            workers.start(role, &store).await?;
        }
        Ok(Self { _turn: Some(turn), ..Self::embedded(store, bus) })
    }

    /// For commands that only look.
    pub async fn to_read(project: &Project, server: Option<&Url>) -> Result<Self, Problem> {
        if let Some(server) = server {
            return Self::remote(server);
        }
        let state = project.state_folder();
        if !state.is_dir() {
            return Err(project.has_no_runs());
        }
        let is_idle = take_turn(&state, File::try_lock_shared)?.is_some();
        Ok(Self { is_idle, ..Self::embedded(open(&state).await?, Arc::new(InProcess::default())) })
    }

    fn embedded(store: Store, bus: Arc<dyn Bus>) -> Self {
        let coordinator =
            Coordinator::new(store.clone(), bus, policy::of_the_settings, Ownership::Sole);
        Self { control: Box::new(coordinator), store: Some(store), is_idle: false, _turn: None }
    }

    pub fn remote(server: &Url) -> Result<Self, Problem> {
        if !["http", "https"].contains(&server.scheme()) {
            return Err(Problem::new(
                format!("--server {server} is not an HTTP address"),
                "start it with http:// or https://",
            ));
        }
        let http = evolve_model::http_client_for(server)
            .connect_timeout(std::time::Duration::from_secs(10))
            .build();
        let http = http
            .map_err(|error| Problem::new(error.to_string(), "check the system's certificates"))?;
        let control = Box::new(http::Client::new(http, server.clone(), args::token()));
        Ok(Self { control, store: None, is_idle: false, _turn: None })
    }

    pub fn as_it_stands(&self, mut status: Status) -> Status {
        if self.is_idle {
            status.abandon();
        }
        status
    }

    /// Gives freed space back to the system, unless a run is under way.
    pub async fn shrink(&self) -> Result<(), Problem> {
        match self.store.as_ref().filter(|_| self.is_idle) {
            Some(store) => Ok(store.shrink().await?),
            None => Ok(()),
        }
    }

    /// Runs `work`, and then leaves the embedded state tidy.
    pub async fn with<T>(self, work: impl AsyncFnOnce(&Self) -> T) -> T {
        let result = work(&self).await;
        if let Some(store) = &self.store {
            store.close().await;
        }
        result
    }
}

/// For the dashboard, which outlasts any run, and so takes no turn.
pub async fn onlooker(project: &Project) -> Result<Coordinator, Problem> {
    let state = make_state_folder(project)?;
    let (store, bus) = (open(&state).await?, Arc::new(InProcess::default()));
    let is_deserted = move || matches!(take_turn(&state, File::try_lock_shared), Ok(Some(_)));
    Ok(Coordinator::new(store, bus, policy::of_the_settings, Ownership::Sole)
        .looking_on(is_deserted))
}

fn make_state_folder(project: &Project) -> Result<PathBuf, Problem> {
    let state = project.state_folder();
    fs::create_dir_all(&state).map_err(failed("create", &state))?;
    let ignore = state.join(".gitignore");
    if !ignore.exists() {
        fs::write(&ignore, "*\n").map_err(failed("write", &ignore))?;
    }
    Ok(state)
}

async fn open(state: &Path) -> Result<Store, Problem> {
    let opened = async {
        let store = Store::sqlite(state).await?;
        store.migrate().await.map(|()| store)
    };
    opened.await.map_err(|error| Problem::from(error).at(state.display()))
}

/// The system ends the lock with the process, however that dies.
fn take_turn(
    state: &Path,
    lock: fn(&File) -> Result<(), TryLockError>,
) -> Result<Option<File>, Problem> {
    let path = state.join("turn");
    let file = File::create(&path).map_err(failed("create", &path))?;
    match lock(&file) {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(failed("lock", &path)(error)),
    }
}
