//! The stage `lessons`: a patch that an earlier run kept is trusted only once it has passed this
//! run's gates, on this run's harness.

use evolve_domain::candidate::Candidate;
use evolve_domain::diagnosis::Cluster;
use evolve_domain::id::HarnessId;
use evolve_domain::run::Stop;
use evolve_domain::text::fold;

use super::Run;
use super::effect::Effect;
use crate::session::Lesson;

const RECALLED: &str = "From an earlier run: ";

impl Run {
    pub(super) async fn recall_lessons(&self) -> Result<(), Stop> {
        self.begin("recalling lessons");
        let lessons: Vec<Lesson> = self.port.perform(Effect::Lessons).await?;
        self.log(format!("Lessons from earlier runs: {}", lessons.len()));
        self.notes().lessons = lessons;
        Ok(())
    }

    /// A kept patch for one of these causes that still applies. Each is offered once, and from then
    /// on the history tells of it.
    pub(super) async fn patch_from_lessons(
        &self,
        parent: HarnessId,
        clusters: &[Cluster],
    ) -> Result<Option<Candidate>, Stop> {
        let fits = |lesson: &mut Lesson| {
            lesson.attempt.decision.accepted
                && clusters.iter().any(|cluster| lesson.causes.contains(&fold(&cluster.cause)))
        };
        loop {
            let lesson = self.notes().lessons.extract_if(.., fits).next();
            let Some(Lesson { attempt, .. }) = lesson else { return Ok(None) };
            let mut candidate = attempt.candidate;
            if !candidate.summary.starts_with(RECALLED) {
                candidate.summary.insert_str(0, RECALLED);
            }
            if let Ok(mut merged) = self.merge(candidate, parent).await? {
                merged.candidate.parents.truncate(1);
                return Ok(Some(merged.candidate));
            }
        }
    }
}
