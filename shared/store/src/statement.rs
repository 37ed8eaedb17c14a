//! SQL with its arguments, in the dialect that Postgres and SQLite share.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use backon::{ExponentialBuilder, Retryable};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::any::{AnyArguments, AnyRow};
use sqlx::query::Query;
use sqlx::{Any, Row};

use crate::{Error, Result, Store};

pub(crate) struct Statement {
    pub sql: &'static str,
    pub is_flushed: bool,
    arguments: Vec<Argument>,
}

enum Argument {
    Text(String),
    Integer(i64),
    Bytes(Vec<u8>),
}

pub(crate) fn sql(sql: &'static str) -> Statement {
    Statement { sql, is_flushed: false, arguments: Vec::new() }
}

impl Statement {
    pub fn text(self, value: impl ToString) -> Self {
        self.with(Argument::Text(value.to_string()))
    }

    pub fn json(self, value: &impl Serialize) -> Self {
        self.with(Argument::Text(serde_json::to_string(value).expect("domain values serialize")))
    }

    pub fn integer(self, value: impl TryInto<i64>) -> Self {
        self.with(Argument::Integer(value.try_into().unwrap_or(i64::MAX)))
    }

    pub fn bytes(self, value: &[u8]) -> Self {
        self.with(Argument::Bytes(value.to_vec()))
    }

    fn with(mut self, argument: Argument) -> Self {
        self.arguments.push(argument);
        self
    }

    /// Puts a number before the other arguments.
    pub fn numbered(self, number: usize) -> Self {
        let mut numbered = self.integer(number);
        numbered.arguments.rotate_right(1);
        numbered
    }

    /// Has it outlive a power cut, with all that was written before it. That is for whatever must
    /// be on record before money is spent, or before the user is told.
    pub fn flushed(self) -> Self {
        Self { is_flushed: true, ..self }
    }

    pub fn width(&self) -> usize {
        self.arguments.len()
    }

    /// The bytes in its arguments.
    pub fn size(&self) -> usize {
        let size = |argument: &Argument| match argument {
            Argument::Text(text) => text.len(),
            Argument::Integer(integer) => size_of_val(integer),
            Argument::Bytes(bytes) => bytes.len(),
        };
        self.arguments.iter().map(size).sum()
    }

    pub fn query(&self) -> Query<'_, Any, AnyArguments> {
        self.bind_to(sqlx::query(self.sql))
    }

    pub fn bind_to<'q>(&self, query: Query<'q, Any, AnyArguments>) -> Query<'q, Any, AnyArguments> {
        self.arguments.iter().fold(query, |query, argument| match argument {
            Argument::Text(text) => query.bind(text.as_str()),
            Argument::Integer(integer) => query.bind(*integer),
            Argument::Bytes(bytes) => query.bind(bytes.as_slice()),
        })
    }
}

/// Reads a column of JSON. SQL's NULL reads as JSON's.
pub(crate) fn json<T: DeserializeOwned>(row: &AnyRow, column: usize) -> Result<T> {
    let text: Option<String> = row.try_get(column)?;
    Ok(serde_json::from_str(text.as_deref().unwrap_or("null"))?)
}

/// Reads a column that holds an id.
pub(crate) fn id<T: DeserializeOwned>(row: &AnyRow, column: usize) -> Result<T> {
    Ok(serde_json::from_value(row.try_get::<String, _>(column)?.into())?)
}

pub(crate) fn count(row: &AnyRow, column: usize) -> Result<u64> {
    Ok(row.try_get::<i64, _>(column)?.unsigned_abs())
}

/// Waits out a database that is away, however long that takes.
pub(crate) async fn patiently<T, F>(mut attempt: impl FnMut() -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    let backoff = ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(100))
        .with_max_delay(Duration::from_secs(2))
        .without_max_times();
    // A server that vanishes while it owes a reply closes no connection.
    let silent = |_| Error::Away("it does not answer".to_owned());
    let bounded = || {
        let attempt = tokio::time::timeout(Duration::from_secs(120), attempt());
        async move { attempt.await.map_err(silent)? }
    };
    bounded
        .retry(backoff)
        .when(|error| matches!(error, Error::Away(_)))
        .notify(|error, _| say_that_it_waits(error))
        .await
}

/// Every query in flight meets the same outage, and one line says it for all.
fn say_that_it_waits(error: &Error) {
    static LAST: Mutex<Option<Instant>> = Mutex::new(None);
    let mut last = LAST.lock().unwrap();
    if last.is_none_or(|last| last.elapsed() > Duration::from_secs(5)) {
        *last = Some(Instant::now());
        tracing::warn!("{error}; waiting");
    }
}

impl Store {
    pub(crate) async fn rows(&self, statement: Statement) -> Result<Vec<AnyRow>> {
        patiently(|| async { Ok(statement.query().fetch_all(&self.pool).await?) }).await
    }

    pub(crate) async fn row(&self, statement: Statement) -> Result<Option<AnyRow>> {
        Ok(self.rows(statement).await?.pop())
    }

    /// The JSON in each row's first column.
    pub(crate) async fn values<T: DeserializeOwned>(&self, statement: Statement) -> Result<Vec<T>> {
        self.rows(statement).await?.iter().map(|row| json(row, 0)).collect()
    }

    pub(crate) async fn value<T: DeserializeOwned>(
        &self,
        statement: Statement,
    ) -> Result<Option<T>> {
        Ok(self.values(statement).await?.pop())
    }
}
