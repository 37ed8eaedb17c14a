//! What a user can do with runs.

use async_trait::async_trait;
use evolve_domain::Problem;
use evolve_domain::cluster::Roster;
use evolve_domain::harness::Harness;
use evolve_domain::id::{Digest, HarnessId, RolloutKey, RunId};
use evolve_domain::review::Answer;
use evolve_domain::rollout::RolloutRecord;
use evolve_domain::run::{Openings, Resumption, Status, Submission, Wish};
use evolve_views::{Report, Review};

/// The same in process and over HTTP.
#[async_trait]
pub trait Control: Send + Sync {
    async fn submit(&self, submission: Submission) -> Result<Status, Problem>;

    /// Goes on with a run. One that has its verdict stays as it is, unless its search stopped at a
    /// budget that has now been raised.
    async fn resume(&self, run: &RunId, resumption: Resumption) -> Result<Status, Problem>;

    /// Returns once the run has stopped, whichever coordinator owns it.
    async fn stop(&self, run: &RunId, wish: Wish) -> Result<Status, Problem>;

    /// Deletes a run that is not running, with the rollouts that no other has used.
    async fn delete(&self, run: &RunId) -> Result<(), Problem>;

    /// The runs that are not running and began before a time in seconds since 1970, the oldest first.
    async fn idle_runs(&self, before: u64) -> Result<Vec<Status>, Problem>;

    async fn roster(&self) -> Result<Roster, Problem>;

    async fn status(&self, run: &RunId) -> Result<Status, Problem>;

    /// The newest first.
    async fn runs(&self) -> Result<Vec<Status>, Problem>;

    /// What this run's final tests have opened.
    async fn openings(&self, run: &RunId) -> Result<Openings, Problem>;

    async fn report(&self, run: &RunId) -> Result<Report, Problem>;

    /// The patch that waits for a person, if one does.
    async fn review(&self, run: &RunId) -> Result<Option<Review>, Problem>;

    /// The first answer on a patch stands, and another is refused.
    async fn answer(&self, run: &RunId, patch: Digest, answer: Answer) -> Result<(), Problem>;

    async fn harness(&self, id: HarnessId) -> Result<Harness, Problem>;

    /// A page of a run's scored rollouts, which is empty after the last. Those of test tasks are left
    /// out until the run has its result.
    async fn rollouts(
        &self,
        run: &RunId,
        after: Option<RolloutKey>,
    ) -> Result<Vec<RolloutRecord>, Problem>;
}
