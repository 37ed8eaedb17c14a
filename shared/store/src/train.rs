//! The store as the optimizer and the gates see it: no validation or test task can be read.

use std::sync::Arc;

use evolve_domain::harness::Harness;
use evolve_domain::id::{HarnessId, JobKey, RolloutKey, RunId, SettingsId};
use evolve_domain::message::Scored;
use evolve_domain::score::Score;
use evolve_domain::settings::Settings;
use evolve_domain::task::{Task, Train};
use evolve_domain::trajectory::Trajectory;
use quick_cache::sync::Cache;
use serde::Serialize;

use crate::statement::{json, sql};
use crate::{Error, Result, Store, harnesses, results};

pub struct TrainStore {
    store: Store,
    /// A run's tasks never change.
    tasks: Cache<RunId, Arc<Train>>,
}

pub struct TrainRollout {
    pub task: Task,
    pub trajectory: Trajectory,
    pub score: Score,
}

impl TrainStore {
    pub fn new(store: Store) -> Self {
        Self { store, tasks: Cache::new(4) }
    }

    pub async fn settings(&self, id: SettingsId) -> Result<Arc<Settings>> {
        self.store.settings(id).await
    }

    pub async fn harness(&self, id: HarnessId) -> Result<Arc<Harness>> {
        self.store.harness(id).await
    }

    /// The files that the harness is laid over.
    pub async fn support(&self, settings: &Settings) -> Result<Option<Arc<Harness>>> {
        match settings.agent.support {
            Some(id) => self.harness(id).await.map(Some),
            None => Ok(None),
        }
    }

    pub async fn train(&self, run: &RunId) -> Result<Arc<Train>> {
        let select = sql("SELECT body FROM train_tasks WHERE run = $1 ORDER BY position").text(run);
        let read = async { Ok(Arc::new(Train::new(self.store.values(select).await?))) };
        self.tasks.get_or_insert_async(run, read).await
    }

    pub async fn rollout(
        &self,
        run: &RunId,
        settings: &Settings,
        key: RolloutKey,
    ) -> Result<TrainRollout> {
        let select = sql("SELECT task, trajectory, score FROM train_trajectories \
                          WHERE run = $1 AND id = $2 AND score_id = $3");
        let row =
            self.store.row(select.text(run).text(key).text(key.score_key(run, settings))).await?;
        let row = row.ok_or_else(|| Error::Missing(format!("scored train trajectory {key}")))?;
        let scored: Scored = json(&row, 2)?;
        Ok(TrainRollout { task: json(&row, 0)?, trajectory: json(&row, 1)?, score: scored.score })
    }

    pub async fn put_result(
        &self,
        run: &RunId,
        key: JobKey,
        result: &impl Serialize,
    ) -> Result<()> {
        self.store.put_result(run, key, result).await
    }

    /// Stores a result together with the harnesses that it names.
    pub async fn put_with_harnesses(
        &self,
        run: &RunId,
        key: JobKey,
        result: &impl Serialize,
        harnesses: &[Harness],
        counts_as_proposal: bool,
    ) -> Result<()> {
        let mut statements: Vec<_> =
            harnesses.iter().flat_map(|harness| harnesses::insert(run, harness)).collect();
        statements.push(results::insert_result(run, key, counts_as_proposal, result));
        self.store.writer.write(statements).await
    }
}
