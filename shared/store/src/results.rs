//! What jobs leave behind. The first result under a key stays.

use evolve_domain::id::{JobKey, RolloutKey, RunId};
use evolve_domain::message::Scored;
use evolve_domain::rollout::Rollout;
use evolve_domain::trajectory::Trajectory;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::statement::{Statement, count, id, json, sql};
use crate::{Error, Result, Store};

pub struct StoredTrajectory {
    pub payer: RunId,
    pub rollout: Rollout,
    pub trajectory: Trajectory,
}

/// How much of a rollout's work is already paid for.
pub enum RolloutState {
    Missing,
    Unscored,
    Scored(Scored),
}

pub(crate) fn insert_result(
    run: &RunId,
    key: JobKey,
    proposal: bool,
    result: &impl Serialize,
) -> Statement {
    sql("INSERT INTO results VALUES {rows} ON CONFLICT DO NOTHING")
        .text(key)
        .text(run)
        .integer(proposal)
        .json(result)
}

fn insert_score(rollout: RolloutKey, key: JobKey, scored: &Scored) -> Statement {
    sql("INSERT INTO scores VALUES {rows} ON CONFLICT DO NOTHING")
        .text(key)
        .text(rollout)
        .json(scored)
}

impl Store {
    /// Stores a trajectory, with its score if that is known. A rollout that was run twice keeps
    /// its first trajectory, and never gets the second one's score.
    pub async fn put_trajectory(
        &self,
        key: RolloutKey,
        stored: &StoredTrajectory,
        score: Option<(JobKey, &Scored)>,
    ) -> Result<()> {
        let mut statements = vec![
            sql("INSERT INTO trajectories VALUES {rows} ON CONFLICT DO NOTHING")
                .text(key)
                .text(&stored.payer)
                .text(stored.rollout.task)
                .json(&stored.rollout)
                .json(&stored.trajectory),
        ];
        statements.extend(score.map(|(score_key, scored)| {
            sql(
                "INSERT INTO scores SELECT column1, column2, column3 FROM (VALUES {rows}) AS given \
                 WHERE column4 = (SELECT body FROM trajectories WHERE id = column2) \
                 ON CONFLICT DO NOTHING",
            )
            .text(score_key)
            .text(key)
            .json(scored)
            .json(&stored.trajectory)
        }));
        self.writer.write(statements).await
    }

    pub async fn trajectory(&self, key: RolloutKey) -> Result<StoredTrajectory> {
        let row =
            self.row(sql("SELECT payer, rollout, body FROM trajectories WHERE id = $1").text(key));
        let row = row.await?.ok_or_else(|| Error::Missing(format!("trajectory {key}")))?;
        Ok(StoredTrajectory {
            payer: id(&row, 0)?,
            rollout: json(&row, 1)?,
            trajectory: json(&row, 2)?,
        })
    }

    pub async fn put_score(&self, rollout: RolloutKey, key: JobKey, scored: &Scored) -> Result<()> {
        self.writer.write(vec![insert_score(rollout, key, scored)]).await
    }

    pub async fn rollout_state(&self, rollout: RolloutKey, score: JobKey) -> Result<RolloutState> {
        let state = sql("SELECT column1, (SELECT COUNT(*) FROM trajectories WHERE id = column2), \
                         (SELECT body FROM scores WHERE id = column3) \
                         FROM (VALUES {rows}) AS wanted");
        let row = self.lookups.row(state.text(rollout).text(score)).await?;
        Ok(match (count(&row, 1)?, json(&row, 2)?) {
            (0, _) => RolloutState::Missing,
            (_, None) => RolloutState::Unscored,
            (_, Some(scored)) => RolloutState::Scored(scored),
        })
    }

    pub async fn put_result(
        &self,
        run: &RunId,
        key: JobKey,
        result: &impl Serialize,
    ) -> Result<()> {
        self.writer.write(vec![insert_result(run, key, false, result)]).await
    }

    pub async fn result<T: DeserializeOwned>(&self, key: JobKey) -> Result<Option<T>> {
        self.value(sql("SELECT body FROM results WHERE id = $1").text(key)).await
    }
}
