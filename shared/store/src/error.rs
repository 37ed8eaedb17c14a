use evolve_domain::Problem;
use evolve_domain::message::Interruption;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("another coordinator has taken over this run")]
    Fenced,
    #[error("the disk that holds the run's state is full")]
    DiskFull,
    #[error("the database cannot be reached: {0}")]
    Away(String),
    #[error("the database has no {0}")]
    Missing(String),
    #[error("the database failed: {0}")]
    Failed(String),
}

impl Error {
    pub(crate) fn stopping() -> Self {
        Self::Away("the process is stopping".to_owned())
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        let code = error.as_database_error().and_then(|error| error.code()).unwrap_or_default();
        // SQLite's codes have at most four digits, and Postgres's five characters.
        match (&error, &*code) {
            // SQLITE_FULL, IOERR_WRITE and IOERR_SHMSIZE; Postgres's disk_full.
            (_, "13" | "778" | "4874" | "53100") => Self::DiskFull,
            // A certificate that cannot be trusted will not mend by itself.
            (sqlx::Error::Io(cause), _) if cause.kind() == std::io::ErrorKind::InvalidData => {
                Self::Failed(error.to_string())
            }
            // SQLITE_BUSY; a stalled commit, a deadlock, too many connections, and a server stopping or starting.
            (_, "5" | "25P03" | "40P01" | "53300" | "57P01" | "57P02" | "57P03")
            | (sqlx::Error::Io(_) | sqlx::Error::PoolTimedOut, _) => Self::Away(error.to_string()),
            (sqlx::Error::Database(error), _) => Self::Failed(error.message().to_owned()),
            _ => Self::Failed(error.to_string()),
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Failed(format!("a row cannot be read: {error}"))
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let hint = match error {
            Error::Fenced => "follow it with `harness-evolve resume`",
            Error::DiskFull => "free some space, then go on with `harness-evolve resume`",
            Error::Away(_) => "check that the database is running, and its URL",
            Error::Missing(_) => "`harness-evolve runs` lists what is stored",
            Error::Failed(_) => "check the database, its URL and its user's rights",
        };
        Self::new(error.to_string(), hint)
    }
}

impl From<Error> for Interruption {
    fn from(error: Error) -> Self {
        Self::Outage(error.into())
    }
}
