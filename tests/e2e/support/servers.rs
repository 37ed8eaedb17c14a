//! Real NATS and Postgres, and the five services on them.

use std::process::Command;

use evolve_domain::id::RunId;
use sqlx::{AssertSqlSafe, Connection, PgConnection};

use super::project::{Process, binary};

pub struct Nats {
    pub url: String,
    server: Process,
    store: tempfile::TempDir,
}

impl Nats {
    pub fn start() -> Self {
        Self::on_port("-1", tempfile::tempdir().unwrap())
    }

    /// A new server at the same address, with an empty store.
    pub fn replace(self) -> Self {
        self.restart(false, || ())
    }

    /// Kills it, and starts another once `meanwhile` is done.
    pub fn restart(self, keeps_store: bool, meanwhile: impl FnOnce()) -> Self {
        drop(self.server);
        meanwhile();
        let store = if keeps_store { self.store } else { tempfile::tempdir().unwrap() };
        Self::on_port(self.url.rsplit(':').next().unwrap(), store)
    }

    fn on_port(port: &str, store: tempfile::TempDir) -> Self {
        // More than we ever send, so that a test can send too much.
        let config = store.path().join("nats.conf");
        std::fs::write(&config, "max_payload: 2MB").unwrap();
        let mut command = Command::new("nats-server");
        command.arg("-c").arg(config);
        let mut server = Process::start(
            command.args(["-js", "-a", "127.0.0.1", "-p", port, "-sd"]).arg(store.path()),
        );
        let address = server.wait_for_line("Listening for client connections on ");
        server.wait_for_line("Server is ready");
        Self { url: format!("nats://{address}"), server, store }
    }
}

/// A new, empty database.
pub struct Database(String);

impl Database {
    pub async fn create() -> Self {
        let name = format!("test_{}", RunId::random());
        Self("postgres".into())
            .execute("evolve", &format!("CREATE DATABASE {name}"))
            .await
            .unwrap();
        Self(name)
    }

    pub fn url(&self, user: &str) -> String {
        let socket = std::env::var("TEST_POSTGRES_SOCKET")
            .expect("these tests need Postgres: run them with tests/run");
        format!("postgres://{user}@localhost/{}?host={socket}", self.0)
    }

    pub async fn execute(&self, user: &str, sql: &str) -> sqlx::Result<u64> {
        let mut connection = PgConnection::connect(&self.url(user)).await?;
        Ok(sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut connection).await?.rows_affected())
    }

    pub async fn grant_roles(&self) {
        self.execute("evolve", include_str!("../../../deploy/roles.sql")).await.unwrap();
    }
}

pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work)
}

/// Five services and a second executor, each a process with its own database role.
pub struct Cluster {
    pub url: String,
    pub nats: Option<Nats>,
    pub database: Database,
    pub flags: String,
    env: Vec<(String, String)>,
    services: Vec<(&'static str, Process)>,
}

impl Cluster {
    pub const KEY: &str = "the-operators-secret-key";

    /// Each service gets `flags`, and has [`Self::KEY`] in the variable `MODEL_KEY`.
    pub fn start(flags: &str) -> Self {
        Self::with_env(flags, &[])
    }

    pub fn with_env(flags: &str, env: &[(&str, &str)]) -> Self {
        let (nats, database) = (Some(Nats::start()), block_on(Database::create()));
        let mut cluster = Self {
            url: "http://127.0.0.1:0".into(),
            nats,
            database,
            flags: flags.into(),
            env: env.iter().map(|&(name, value)| (name.into(), value.into())).collect(),
            services: Vec::new(),
        };
        cluster.add("coordinator");
        block_on(cluster.database.grant_roles());
        for role in ["executor", "executor", "evaluator", "optimizer", "gating"] {
            cluster.add(role);
        }
        cluster
    }

    pub fn add(&mut self, role: &'static str) {
        let (nats, listen) =
            (&self.nats.as_ref().unwrap().url, self.url.trim_start_matches("http://"));
        let mut command = binary(
            &std::env::temp_dir(),
            &format!("serve {role} --nats {nats} --listen {listen} {}", self.flags),
        );
        match role {
            "executor" => &mut command,
            "coordinator" => command.env("DATABASE_URL", self.database.url("evolve")),
            _ => command.env("DATABASE_URL", self.database.url(&format!("evolve_{role}"))),
        };
        let mut service =
            Process::start(command.env("MODEL_KEY", Self::KEY).envs(self.env.clone()));
        if role == "coordinator" {
            self.url = service.wait_for_line("listening on ").split('"').next().unwrap().to_owned();
        }
        service.wait_for_line("ready");
        self.services.push((role, service));
    }

    /// `kill -9` of every process with this role.
    pub fn kill(&mut self, role: &str) {
        self.services.retain(|(other, _)| *other != role);
    }

    /// The first process with this role, which the cluster then forgets.
    pub fn take(&mut self, role: &str) -> Process {
        self.services.remove(self.services.iter().position(|(other, _)| *other == role).unwrap()).1
    }

    pub fn services(&mut self) -> impl Iterator<Item = (&str, &mut Process)> {
        self.services.iter_mut().map(|(role, process)| (*role, process))
    }

    /// A user's command on this cluster.
    pub fn command(&self, arguments: &str) -> String {
        format!("{arguments} --server {}", self.url)
    }

    pub fn logs(&self) -> String {
        self.services.iter().map(|(_, service)| service.stderr()).collect()
    }

    pub fn run(&self) -> String {
        self.command("run --json --out out")
    }
}
