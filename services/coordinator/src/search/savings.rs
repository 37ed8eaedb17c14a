//! The stages for a policy that saves cost or time.

use evolve_domain::candidate::{Candidate, Decision, Gate};
use evolve_domain::diagnosis::{Cluster, Diagnosis, Failure, Severity, Symptom};
use evolve_domain::expense::{Gauge, Noise};
use evolve_domain::id::HarnessId;
use evolve_domain::message::{CheckSaving, Pair, SavingRuling, TriedTask};
use evolve_domain::rollout::{Outcome, Purpose, Rollout};
use evolve_domain::run::Stop;
use evolve_domain::score::mean;
use evolve_domain::steer::Steer;

use super::repeats::TIMED;
use super::{Diagnosed, Run, TrainTask};

const SHOWN: usize = 4;
/// After a miss the proposer sees the next dearest, up to this many groups of them.
const GROUPS_SHOWN: usize = 3;

/// Runs that went well, and took much.
pub struct Dearest {
    pub tasks: Vec<TrainTask>,
    pub evidence: Diagnosed,
}

impl Run {
    /// Measures the original twice. The final test is sized by how far the two differ.
    pub async fn take_stock(&self, tasks: &[TrainTask]) -> Result<(), Stop> {
        self.begin("running");
        let first = self.outcomes_of(self.original(), tasks, 0).await?;
        let expense = mean(first.iter().map(Outcome::expense));
        if expense == 0.0 {
            self.log(
                "No cost was recorded. Have the agent call its model through the gateway and the \
                 provider report its usage, or set `aim = \"time\"` under [search]"
                    .to_owned(),
            );
            return Err(Stop::NothingToSave);
        }
        let second = self.outcomes_of(self.original(), tasks, 1).await?;
        let changed = first.iter().zip(&second).filter(|(a, b)| a.score != b.score).count();
        self.notes().findings.noise = Some(Noise::between(&first, &second));
        self.log(format!(
            "The original takes {} a task. On a rerun, {changed} of {} train tasks changed their score",
            self.gauge().amount(expense),
            tasks.len()
        ));
        Ok(())
    }

    /// The passing runs that took most, or failing any, those that scored at all.
    pub async fn dearest(
        &self,
        harness: HarnessId,
        tasks: &[TrainTask],
        misses: usize,
    ) -> Result<Dearest, Stop> {
        self.begin("running");
        let mut runs = self.results(harness, tasks, 0).await?.outcomes;
        let typical = self.gauge().amount(mean(runs.iter().map(|(_, run)| run.expense())));
        let passes = |run: &Outcome| self.passes(run);
        let any_passes = runs.iter().any(|(_, run)| passes(run));
        runs.retain(|(_, run)| if any_passes { passes(run) } else { run.score.get() > 0.0 });
        if runs.is_empty() {
            self.log(
                "No rollout scored above zero, so any harness is as good: raise the score first"
                    .to_owned(),
            );
            return Err(Stop::NothingPasses);
        }
        runs.sort_by(|(_, a), (_, b)| b.expense().total_cmp(&a.expense()));
        let groups: Vec<_> = runs.chunks(SHOWN).take(GROUPS_SHOWN).collect();
        let shown = groups[misses % groups.len()];

        let cause =
            format!("these runs went well, and are among the dearest; the mean is {typical}");
        let diagnosis = |(_, run): &(TrainTask, Outcome)| Diagnosis {
            failure: Failure { rollout: run.rollout, reference: None },
            peers: Vec::new(),
            symptom: Symptom::Costly,
            severity: Severity::Medium,
            cause: cause.clone(),
            hint: None,
        };
        let members = shown.iter().map(diagnosis).collect();
        let clusters = vec![Cluster { cause, hint: None, members }];
        Ok(Dearest {
            tasks: shown.iter().map(|(task, _)| *task).collect(),
            evidence: Diagnosed { clusters, passes: Vec::new(), steer: Steer::default() },
        })
    }

    /// The performance gate. A candidate that is accepted becomes the best.
    pub async fn gate_saving(
        &self,
        candidate: Candidate,
        dearest: &[TrainTask],
        sample: &[TrainTask],
    ) -> Result<bool, Stop> {
        self.begin("performance gate");
        let tried = self.try_saving(&candidate, dearest, sample).await;
        let (mut decision, share) = tried.inspect_err(|_| self.cut_short(&candidate))?;
        if decision.accepted
            && let Some(fall) =
                self.objection(&candidate, sample, self.repeat_for(&candidate, 0)).await?
        {
            decision = Decision::reject(Gate::Performance, fall);
        }
        let decision = self.review(&candidate, decision).await?;
        if decision.accepted {
            self.nominate(candidate.harness);
            let saved = &mut self.notes().findings.saving;
            *saved = Some(1.0 - (1.0 - saved.unwrap_or(0.0)) * (1.0 - share));
        }
        Ok(self.record(candidate, decision).decision.accepted)
    }

    async fn try_saving(
        &self,
        candidate: &Candidate,
        dearest: &[TrainTask],
        sample: &[TrainTask],
    ) -> Result<(Decision, f64), Stop> {
        let expenses = |pair: &[Outcome; 2]| pair.each_ref().map(Outcome::expense);
        let scores = |pair: [&Outcome; 2]| -> Pair { pair.map(|outcome| outcome.score.get()) };
        // Their first rollouts were picked for being dear, so any patch would seem to save on those.
        let on_dearest = self.beside_parent(candidate, dearest, 1).await?;
        let mut evidence = CheckSaving {
            dearest: on_dearest.iter().map(expenses).collect(),
            tried: Vec::new(),
            sample_size: sample.len(),
            can_rerun: self.can_repeat(),
        };
        loop {
            match self.ask(evidence.clone()).await? {
                SavingRuling::Decided(decision, share) => return Ok((decision, share)),
                SavingRuling::Extend(length) => {
                    let tasks = &sample[evidence.tried.len()..length];
                    let originals = self.outcomes_of(self.original(), tasks, 0).await?;
                    let pairs = self.beside_parent(candidate, tasks, 0).await?;
                    evidence.tried.extend(originals.iter().zip(&pairs).map(|(original, pair)| {
                        let score = scores([original, &pair[1]]);
                        TriedTask { expense: expenses(pair), score, reruns: Vec::new() }
                    }));
                }
                SavingRuling::Rerun(places) => {
                    let rollouts = places.iter().flat_map(|&at| {
                        let repeat = evidence.tried[at].reruns.len() as u32 + 1;
                        [self.original(), candidate.harness]
                            .map(|harness| self.rollout(harness, sample[at].id, repeat))
                    });
                    let outcomes = self.outcomes(rollouts.collect()).await?;
                    for (&at, pair) in places.iter().zip(outcomes.as_chunks().0) {
                        evidence.tried[at].reruns.push(scores(pair.each_ref()));
                    }
                }
            }
        }
    }

    /// The parent's outcome and the candidate's on each task. They take turns to go first.
    async fn beside_parent(
        &self,
        candidate: &Candidate,
        tasks: &[TrainTask],
        repeat: u32,
    ) -> Result<Vec<[Outcome; 2]>, Stop> {
        let (sides, repeat) =
            ([candidate.parents[0], candidate.harness], self.repeat_for(candidate, repeat));
        let turns = |at: usize| [at % 2, 1 - at % 2];
        let rollouts = tasks.iter().enumerate().flat_map(|(at, task)| {
            turns(at).map(|side| Rollout::new(sides[side], task.id, Purpose::Search, repeat))
        });
        let outcomes = self.outcomes(rollouts.collect()).await?;
        let pairs = outcomes.chunks(2).enumerate();
        Ok(pairs.map(|(at, pair)| turns(at).map(|turn| pair[turn].clone())).collect())
    }

    /// Times depend on the load of the moment, so a parent is timed afresh beside each candidate,
    /// even if its answers cannot vary.
    fn repeat_for(&self, candidate: &Candidate, repeat: u32) -> u32 {
        match self.gauge() {
            Gauge::Seconds => TIMED + candidate.harness.0.seed() as u32 % TIMED + repeat,
            _ if self.can_repeat() => repeat,
            _ => 0,
        }
    }

    async fn outcomes_of(
        &self,
        harness: HarnessId,
        tasks: &[TrainTask],
        repeat: u32,
    ) -> Result<Vec<Outcome>, Stop> {
        self.outcomes(tasks.iter().map(|task| self.rollout(harness, task.id, repeat)).collect())
            .await
    }

    fn gauge(&self) -> Gauge {
        self.settings.gauge().expect("these stages run only if the aim is not the score")
    }
}
