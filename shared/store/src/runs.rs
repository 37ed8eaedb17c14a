//! Runs, their settings, and the lease by which one coordinator owns each.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use evolve_domain::id::{RunId, SettingsId};
use evolve_domain::run::{State, Status, Submission, Wish};
use evolve_domain::settings::Settings;

use crate::statement::{Statement, count, id, sql};
use crate::writer::ROWS_A_COMMIT;
use crate::{Error, Result, Store, final_tests, harnesses, tasks};

/// The right to write a run's state. Clocks only decide when another coordinator may take over;
/// the fence is what keeps two from both writing.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Lease {
    pub run: RunId,
    pub fence: u64,
}

impl Lease {
    pub const TERM: Duration = Duration::from_secs(6);
}

impl Store {
    /// A run appears only once all of it is stored. Nobody owns it yet.
    pub async fn create_run(&self, submission: &Submission, status: &Status) -> Result<()> {
        let run = sql("INSERT INTO runs VALUES ($1, $2, $3, 1, 0, 0, NULL) ON CONFLICT DO NOTHING")
            .text(&status.run)
            .integer(now_ms())
            .json(status);
        let mut parts = vec![insert_settings(&submission.settings)];
        let harnesses = submission.attachments.iter().chain([&submission.harness]);
        parts.extend(harnesses.flat_map(|harness| harnesses::insert(&submission.run, harness)));
        parts.extend(final_tests::raise_openings(&submission.openings));
        let mut parts = parts
            .into_iter()
            .chain(tasks::insert(&submission.run, &submission.tasks))
            .chain([run])
            .peekable();
        while parts.peek().is_some() {
            self.writer.write(parts.by_ref().take(ROWS_A_COMMIT).collect()).await?;
        }
        Ok(())
    }

    pub async fn put_settings(&self, settings: &Settings) -> Result<()> {
        self.writer.write(vec![insert_settings(settings)]).await
    }

    pub async fn settings(&self, id: SettingsId) -> Result<Arc<Settings>> {
        let read = async {
            let settings = self.value(sql("SELECT body FROM settings WHERE id = $1").text(id));
            settings.await?.ok_or_else(|| Error::Missing(format!("settings {id}")))
        };
        self.settings.get_or_insert_async(&id, read).await
    }

    pub async fn status(&self, run: &RunId) -> Result<Status> {
        let status = self.value(sql("SELECT status FROM runs WHERE id = $1").text(run));
        status.await?.ok_or_else(|| Error::Missing(format!("run `{run}`")))
    }

    /// Runs that should be running, and whose owner's lease has run out.
    pub async fn orphans(&self) -> Result<Vec<RunId>> {
        let orphans =
            sql("SELECT id FROM runs WHERE running = 1 AND lease_ms < $1").integer(now_ms());
        self.rows(orphans).await?.iter().map(|row| id(row, 0)).collect()
    }

    /// Takes a run whose lease has run out, or any run if the caller knows that its owner is gone.
    pub async fn take_run(&self, run: &RunId, owner_is_gone: bool) -> Result<Option<Lease>> {
        let take = sql("UPDATE runs SET fence = fence + 1, lease_ms = $2 \
                        WHERE id = $1 AND lease_ms < $3 RETURNING fence")
        .text(run)
        .integer(now_ms() + Lease::TERM.as_millis())
        .integer(if owner_is_gone { u128::MAX } else { now_ms() });
        let taken = self.row(take).await?;
        taken.map(|row| Ok(Lease { run: run.clone(), fence: count(&row, 0)? })).transpose()
    }

    /// Lets another coordinator have a running run at once.
    pub async fn release(&self, lease: &Lease) -> Result<()> {
        self.writer
            .write_as(
                lease,
                vec![sql("UPDATE runs SET lease_ms = 0 WHERE id = $1").text(&lease.run)],
            )
            .await
    }

    /// Leaves word for the owner of a running run. A cancellation stands.
    pub async fn make_wish(&self, run: &RunId, wish: Wish) -> Result<()> {
        let update = sql(
            "UPDATE runs SET wish = $2 WHERE id = $1 AND running = 1 AND (wish IS NULL OR wish <> $3)",
        );
        self.writer.write(vec![update.text(run).json(&wish).json(&Wish::Cancel)]).await
    }

    pub async fn wish(&self, run: &RunId) -> Result<Option<Wish>> {
        Ok(self.value(sql("SELECT wish FROM runs WHERE id = $1").text(run)).await?.flatten())
    }

    /// Saves the status. That renews the lease while the run is running, and ends it otherwise.
    pub async fn save_status(&self, lease: &Lease, status: &Status) -> Result<()> {
        let running = status.state == State::Running;
        let mut statements = vec![
            sql("UPDATE runs SET status = $2, running = $3, lease_ms = $4, \
 wish = CASE WHEN $3 = 1 THEN wish END WHERE id = $1")
            .text(&lease.run)
            .json(status)
            .integer(running)
            .integer(if running { now_ms() + Lease::TERM.as_millis() } else { 0 })
            .flushed(),
        ];
        if status.has_ended() {
            statements.push(sql("DELETE FROM parcels WHERE run = $1").text(&lease.run));
        }
        self.writer.write_as(lease, statements).await
    }
}

fn insert_settings(settings: &Settings) -> Statement {
    sql("INSERT INTO settings VALUES ($1, $2) ON CONFLICT DO NOTHING")
        .text(settings.id())
        .json(settings)
}

pub(crate) fn now_ms() -> u128 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis()
}
