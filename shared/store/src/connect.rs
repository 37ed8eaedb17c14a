//! Opening, migrating and closing the database.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use quick_cache::sync::Cache;
use sqlx::any::AnyPoolOptions;
use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};
use sqlx::{AnyPool, Executor, SqlSafeStr};
use url::Url;

use crate::ballast::Ballast;
use crate::lookups::Lookups;
use crate::statement::patiently;
use crate::writer::Writer;
use crate::{Error, Result, Store};

const POSTGRES_MIGRATIONS: &[&str] = &[
    include_str!("../../../migrations/postgres/0001_initial.sql"),
    include_str!("../../../migrations/postgres/0002_views.sql"),
];
const SQLITE_MIGRATIONS: &[&str] = &[
    include_str!("../../../migrations/sqlite/0001_initial.sql"),
    include_str!("../../../migrations/sqlite/0002_views.sql"),
];

/// Postgres allows about a hundred connections, over all services.
const CONNECTIONS: u32 = 6;

impl Store {
    pub async fn postgres(url: &str) -> Result<Self> {
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err(Error::Failed("its URL does not start with postgres://".to_owned()));
        }
        let options = pool_options().after_connect(|connection, _| {
            // A process that freezes in a commit must not keep its runs' rows from their next owner.
            Box::pin(async move {
                connection.execute("SET idle_in_transaction_session_timeout = '5s'").await.map(drop)
            })
        });
        let pool = connect(options, url).await?;
        Ok(Self::over(pool.clone(), pool, None))
    }

    /// Opens the database in `folder`, and creates it if need be.
    pub async fn sqlite(folder: &Path) -> Result<Self> {
        let file = std::path::absolute(folder.join("state.db")).ok();
        let file = file.and_then(|file| Url::from_file_path(file).ok());
        let file =
            file.ok_or_else(|| Error::Failed(format!("{} is not a path", folder.display())))?;
        let options = pool_options().after_connect(|connection, _| {
            // The cache, in KiB, holds the indexes of a hundred thousand rollouts.
            const PRAGMAS: &str =
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -32768";
            Box::pin(async move { connection.execute(PRAGMAS).await.map(drop) })
        });
        let url = format!("sqlite://{}?mode=rwc", file.path());
        let pool = connect(options.clone(), &url).await?;
        // A connection keeps its cache of pages only for as long as no other one writes.
        let writers_own = options.max_connections(1).connect_lazy(&url)?;
        Ok(Self::over(pool, writers_own, Some(Ballast::new(folder.join("ballast")))))
    }

    fn over(pool: AnyPool, writers_pool: AnyPool, ballast: Option<Ballast>) -> Self {
        let ballast = ballast.map(Arc::new);
        Self {
            writer: Writer::start(writers_pool, ballast.clone()),
            lookups: Lookups::start(pool.clone()),
            pool,
            ballast,
            settings: Arc::new(Cache::new(64)),
            harnesses: Arc::new(crate::harnesses::cache()),
        }
    }

    /// Whether the database answers now, and has its tables.
    pub async fn is_ready(&self) -> bool {
        let ask = self.pool.execute("SELECT 1 FROM settings LIMIT 1");
        matches!(tokio::time::timeout(Duration::from_secs(2), ask).await, Ok(Ok(_)))
    }

    /// Brings the schema up to date. Only the coordinator's database user needs the right to.
    pub async fn migrate(&self) -> Result<()> {
        let scripts = if is_sqlite(&self.pool) { SQLITE_MIGRATIONS } else { POSTGRES_MIGRATIONS };
        let migrations = scripts.iter().zip(1..).map(|(script, version)| {
            Migration::new(
                version,
                "schema".into(),
                MigrationType::Simple,
                script.into_sql_str(),
                false,
            )
        });
        let migrator = Migrator::with_migrations(migrations.collect());
        let explain = |error| match error {
            MigrateError::Execute(error) | MigrateError::ExecuteMigration(error, _) => error.into(),
            MigrateError::VersionMissing(_) => {
                Error::Failed("a later version of harness-evolve wrote it; upgrade".to_owned())
            }
            other => Error::Failed(other.to_string()),
        };
        patiently(|| async { migrator.run(&self.pool).await.map_err(explain) }).await
    }

    /// Holds back disk space for the calls in flight. No call is allowed on SQLite without it.
    pub fn prepare_to_spend(&self) -> Result<()> {
        match self.ballast.as_deref().filter(|ballast| !ballast.is_held()).map(Ballast::take_on) {
            Some(Err(error)) if error.kind() == std::io::ErrorKind::StorageFull => {
                Err(Error::DiskFull)
            }
            Some(Err(error)) => Err(Error::Failed(error.to_string())),
            _ => Ok(()),
        }
    }

    pub async fn close(&self) {
        self.ballast.as_deref().map(Ballast::shed);
        self.writer.close().await;
        self.pool.close().await;
    }
}

pub(crate) fn is_sqlite(pool: &AnyPool) -> bool {
    pool.connect_options().database_url.scheme() == "sqlite"
}

async fn connect(options: AnyPoolOptions, url: &str) -> Result<AnyPool> {
    sqlx::any::install_default_drivers();
    patiently(|| async { Ok(options.clone().connect(url).await?) }).await
}

fn pool_options() -> AnyPoolOptions {
    // A broken connection fails its query, which is retried; a test before each costs a round trip.
    AnyPoolOptions::new()
        .max_connections(CONNECTIONS)
        .acquire_timeout(Duration::from_secs(5))
        .test_before_acquire(false)
}
