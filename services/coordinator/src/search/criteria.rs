//! The stage `criteria`: a pool of criteria of behaviour, ranked afresh on each batch by how well
//! breaking one goes with failing.

use evolve_domain::message::{ApplyCriteria, Conduct, MineCriteria};
use evolve_domain::run::Stop;
use evolve_domain::text::fold;
use futures::future::try_join_all;

use super::{Diagnosed, Results, Run};

const STEERING: usize = 10;
const LARGEST_POOL: usize = 24;
const MOST_RUNS_MARKED: usize = 40;
/// One that has told nothing on so many batches in a row is retired.
const IDLE_BATCHES: u32 = 4;
/// It is added to each count, so that a criterion that seldom applies ranks near zero.
const PRIOR: f64 = 0.5;

#[derive(Clone)]
pub(super) struct Criterion {
    text: String,
    idle_batches: u32,
}

/// One run: whether it failed, and its mark by each criterion.
type Marked = (bool, Vec<Conduct>);

impl Run {
    /// The most telling first.
    pub(super) async fn telling_criteria(
        &self,
        diagnosed: &Diagnosed,
        results: &Results,
    ) -> Result<Vec<String>, Stop> {
        self.begin("mining criteria");
        let mut pool = self.notes().criteria.clone();
        let texts = |pool: &[Criterion]| pool.iter().map(|it| it.text.clone()).collect::<Vec<_>>();
        let Diagnosed { clusters, passes, .. } = diagnosed.clone();
        for text in self.ask(MineCriteria { known: texts(&pool), clusters, passes }).await? {
            if pool.iter().all(|known| fold(&known.text) != fold(&text)) {
                // A newcomer must prove itself at once.
                pool.push(Criterion { text, idle_batches: IDLE_BATCHES - 1 });
            }
        }
        if pool.is_empty() {
            return Ok(Vec::new());
        }

        self.begin("applying criteria");
        let marked = results.outcomes.iter().take(MOST_RUNS_MARKED).map(async |(_, outcome)| {
            let job = ApplyCriteria { criteria: texts(&pool), rollout: outcome.rollout };
            Ok((!self.passes(outcome), self.ask(job).await?))
        });
        let mut runs: Vec<Marked> = try_join_all(marked).await?;
        runs.retain(|(_, marks)| !marks.is_empty());

        let worths: Vec<_> = (0..pool.len()).map(|at| worth(at, &runs)).collect();
        let mut ranked: Vec<_> = pool.into_iter().zip(worths).collect();
        ranked.sort_by(|(_, a), (_, b)| b.unwrap_or(f64::MIN).total_cmp(&a.unwrap_or(f64::MIN)));
        for (criterion, worth) in &mut ranked {
            criterion.idle_batches = if worth.is_some() { 0 } else { criterion.idle_batches + 1 };
        }
        let kept = ranked.into_iter().map(|(it, _)| it).filter(|it| it.idle_batches < IDLE_BATCHES);
        let pool: Vec<_> = kept.take(LARGEST_POOL).collect();
        let telling = pool.iter().take(STEERING).take_while(|it| it.idle_batches == 0).count();
        let steering = texts(&pool[..telling]);
        if let Some(first) = steering.first() {
            self.log(format!("{telling} criteria steer the next patch, and the first is: {first}"));
        }
        self.notes().criteria = pool;
        Ok(steering)
    }
}

/// The utility of RuHarness. `None` unless failed runs break the criterion more than passing ones.
fn worth(criterion: usize, runs: &[Marked]) -> Option<f64> {
    let count =
        |holds: &dyn Fn(&Marked) -> bool| runs.iter().filter(|run| holds(run)).count() as f64;
    let breaks = |(_, marks): &Marked, criterion: usize| marks[criterion] == Conduct::Violated;
    let tally =
        |failed: bool, conduct| count(&|run| run.0 == failed && run.1[criterion] == conduct);
    let [[broke_failed, kept_failed], [broke_passed, kept_passed]] = [true, false]
        .map(|failed| [Conduct::Violated, Conduct::Satisfied].map(|it| tally(failed, it) + PRIOR));
    let (judged_failed, judged_passed) = (broke_failed + kept_failed, broke_passed + kept_passed);
    let failures = count(&|run| run.0);

    let separation = broke_failed / judged_failed - broke_passed / judged_passed;
    if broke_failed == PRIOR || separation <= 0.0 {
        return None;
    }
    let coverage = broke_failed / (failures + 3.0 * PRIOR);
    let precision = broke_failed / (broke_failed + broke_passed)
        - judged_failed / (judged_failed + judged_passed);
    let others = || (0..runs[0].1.len()).filter(|&other| other != criterion);
    let alone =
        count(&|run| run.0 && breaks(run, criterion) && !others().any(|it| breaks(run, it)));
    let overlap = |other: usize| {
        count(&|run| breaks(run, criterion) && breaks(run, other))
            / count(&|run| breaks(run, criterion) || breaks(run, other))
    };
    let redundancy = others().map(overlap).fold(0.0, f64::max);
    Some(separation + precision + (coverage + alone / failures - redundancy) / 2.0)
}
