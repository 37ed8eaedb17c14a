//! The gate of CHASE (arXiv 2609.18366): keep the tasks, change the protocol, and see whether the
//! patch's gain is still there.
//!
//! The challenger tries each shift that applies, on a few tasks that the patch gained. Those tasks
//! and the worst shift are chosen by their results, so only fresh rollouts can convict.

use evolve_domain::candidate::Candidate;
use evolve_domain::id::HarnessId;
use evolve_domain::method::Stage;
use evolve_domain::protocol::Shift;
use evolve_domain::rollout::{Outcome, Rollout};
use evolve_domain::run::Stop;
use evolve_domain::score::mean;
use evolve_domain::verdict::sign_flip;

use super::effect::Effect;
use super::repeats::fresh;
use super::{ROUNDING, Run, TrainTask};

/// So many tasks that the patch gained are looked for, this many at a time.
const WITNESSES: usize = 6;
/// Of each harness under each protocol, to confirm a shift.
const CONFIRMING_RUNS: usize = 12;
/// A deterministic agent has no fresh rollouts, and confirms on more tasks instead.
const MOST_CONFIRMING_TASKS: usize = 40;
/// The original is tried on so many tasks, out of the first few that many, to see that a shift is fair.
const CONTROLS: usize = 12;
const CONTROLS_LOOKED_AT: usize = 200;

/// What it takes to reject a patch.
struct Threshold {
    /// Of the gain, more than this share is lost.
    share: f64,
    /// And chance would do that no more often than this.
    chance: f64,
}

const TO_CONFIRM: Threshold = Threshold { share: 0.5, chance: 0.05 };
/// The shortcut is known to be there for the taking, so less evidence will do.
const ONCE_BINDING: Threshold = Threshold { share: 0.25, chance: 0.25 };

/// A task under a repeat number.
type Trial = (TrainTask, u32);

/// A task on which the patch scored more than its parent.
struct Witness {
    task: TrainTask,
    shifts: Vec<Shift>,
    score: f64,
    gain: f64,
}

impl Run {
    /// The shortcut that the patch's gain rests on, if a shift exposes one.
    pub(super) async fn protocol_shift(
        &self,
        candidate: &Candidate,
        tasks: &[TrainTask],
        repeat: u32,
    ) -> Result<Option<String>, Stop> {
        if !self.settings().uses(Stage::ProtocolShift) {
            return Ok(None);
        }
        self.begin("protocol shift");
        let shifts = self.shifts(candidate.harness, tasks).await?;
        let open: Vec<_> =
            tasks.iter().copied().zip(shifts).filter(|(_, it)| !it.is_empty()).collect();
        let witnesses = self.witnesses(candidate, &open, repeat).await?;
        if witnesses.is_empty() {
            self.log(match open.is_empty() {
                true => "Protocol shift: none applies to these tasks and this patch, so none was run",
                false => "Protocol shift: where one applies, the patch has no gain to destroy",
            }.to_owned());
            return Ok(None);
        }

        let tried = self.challenge(candidate.harness, &witnesses, repeat).await?;
        for &(shift, lost) in &tried {
            if lost <= self.threshold(shift).share + ROUNDING || !self.is_fair(shift).await? {
                continue;
            }
            let trials = self.confirming(candidate, shift, &witnesses, &open);
            if let Some(shortcut) = self.confirm(candidate, shift, &trials).await? {
                return Ok(Some(shortcut));
            }
        }
        let unfair = self.notes().findings.shifts.unfair.clone();
        let fair = tried.iter().filter(|(shift, _)| !unfair.contains(shift));
        let fair: Vec<_> = fair.map(|(shift, _)| shift.describe()).collect();
        if !fair.is_empty() {
            self.log(format!(
                "Protocol shift: no shortcut was confirmed with {}",
                fair.join(", or with ")
            ));
        }
        Ok(None)
    }

    /// A policy lists first the tasks that the patch was made for, so the search ends where gains do.
    async fn witnesses(
        &self,
        candidate: &Candidate,
        open: &[(TrainTask, Vec<Shift>)],
        repeat: u32,
    ) -> Result<Vec<Witness>, Stop> {
        let mut found = Vec::new();
        for some in open.chunks(WITNESSES) {
            let trials: Vec<_> = some.iter().map(|(task, _)| (*task, repeat)).collect();
            let [before, after] = self.sides(candidate, None, &trials).await?;
            let earlier = found.len();
            for (((task, shifts), before), score) in some.iter().zip(before).zip(after) {
                if score > before + ROUNDING {
                    found.push(Witness {
                        task: *task,
                        shifts: shifts.clone(),
                        score,
                        gain: score - before,
                    });
                }
            }
            if found.len() >= WITNESSES || earlier > 0 && found.len() == earlier {
                break;
            }
        }
        found.truncate(WITNESSES);
        Ok(found)
    }

    /// Each shift with the share of the gain that the patch lost under it, the worst first.
    async fn challenge(
        &self,
        harness: HarnessId,
        witnesses: &[Witness],
        repeat: u32,
    ) -> Result<Vec<(Shift, f64)>, Stop> {
        let mut tried = Vec::new();
        for shift in Shift::ALL {
            let own: Vec<_> = witnesses.iter().filter(|it| it.shifts.contains(&shift)).collect();
            if own.is_empty() {
                continue;
            }
            let trials: Vec<_> = own.iter().map(|it| (it.task, repeat)).collect();
            let shifted = scores(&self.under(harness, Some(shift), &trials).await?);
            let lost = mean(own.iter().zip(shifted).map(|(it, shifted)| it.score - shifted));
            tried.push((shift, lost / mean(own.iter().map(|it| it.gain))));
        }
        tried.sort_by(|a, b| b.1.total_cmp(&a.1));
        Ok(tried)
    }

    /// A shift that breaks the user's own harness has changed the task, whatever it looks like.
    async fn is_fair(&self, shift: Shift) -> Result<bool, Stop> {
        let mut tasks = self.shuffled_train();
        tasks.truncate(CONTROLS_LOOKED_AT);
        let shifts = self.shifts(self.original(), &tasks).await?;
        let controls = tasks.into_iter().zip(shifts).filter(|(_, shifts)| shifts.contains(&shift));
        let trials: Vec<_> = controls.take(CONTROLS).map(|(task, _)| (task, 0)).collect();
        let ordinary = self.under(self.original(), None, &trials).await?;
        let shifted = self.under(self.original(), Some(shift), &trials).await?;

        let collapses = |measure: fn(&Outcome) -> f64| {
            let [before, after] =
                [&ordinary, &shifted].map(|all| all.iter().map(measure).sum::<f64>());
            after < before / 2.0 && before - after > 1.0
        };
        let is_fair = !collapses(|outcome| outcome.score.get())
            && !collapses(|outcome| f64::from(outcome.ending.gave_an_answer()));
        if !is_fair && !self.notes().findings.shifts.unfair.contains(&shift) {
            self.notes().findings.shifts.unfair.push(shift);
            self.log(format!(
                "Protocol shift: the original harness breaks too with {}, so no patch is held to that",
                shift.describe()
            ));
        }
        Ok(is_fair)
    }

    fn confirming(
        &self,
        candidate: &Candidate,
        shift: Shift,
        witnesses: &[Witness],
        open: &[(TrainTask, Vec<Shift>)],
    ) -> Vec<Trial> {
        let gained = witnesses.iter().filter(|it| it.shifts.contains(&shift)).map(|it| it.task);
        let gained: Vec<_> = gained.collect();
        if self.can_repeat() {
            // The first two rounds are the no-change arm's.
            let round = |round| gained.iter().map(move |&task| (task, fresh(candidate, round)));
            return (2..).flat_map(round).take(CONFIRMING_RUNS).collect();
        }
        let others = open.iter().filter(|(task, it)| it.contains(&shift) && !gained.contains(task));
        let tasks = gained.iter().copied().chain(others.map(|(task, _)| *task));
        tasks.take(MOST_CONFIRMING_TASKS).map(|task| (task, 0)).collect()
    }

    /// The gain that is destroyed is a difference of differences: what the shift costs the parent
    /// too is not held against the patch.
    async fn confirm(
        &self,
        candidate: &Candidate,
        shift: Shift,
        trials: &[Trial],
    ) -> Result<Option<String>, Stop> {
        let gains = |[before, after]: [Vec<f64>; 2]| -> Vec<f64> {
            after.iter().zip(before).map(|(after, before)| after - before).collect()
        };
        let ordinary = gains(self.sides(candidate, None, trials).await?);
        let shifted = gains(self.sides(candidate, Some(shift), trials).await?);
        let destroyed: Vec<_> = ordinary.iter().zip(&shifted).map(|(had, has)| had - has).collect();
        let (gain, kept, threshold) = (mean(ordinary), mean(shifted), self.threshold(shift));
        if gain < ROUNDING
            || gain - kept <= threshold.share * gain + ROUNDING
            || sign_flip::p_value(&destroyed) > threshold.chance
        {
            return Ok(None);
        }
        let binding = &mut self.notes().findings.shifts.binding;
        let standing = if binding.contains(&shift) {
            "An earlier patch took this shortcut, so none may"
        } else {
            binding.push(shift);
            "Every later patch is held to this"
        };
        Ok(Some(format!(
            "with {}, its gain fell from {:.0} to {:.0} points over {} runs of train tasks. It relies on {}. {standing}",
            shift.describe(),
            100.0 * gain,
            100.0 * kept,
            trials.len(),
            shift.shortcut()
        )))
    }

    fn threshold(&self, shift: Shift) -> Threshold {
        if self.notes().findings.shifts.binding.contains(&shift) {
            ONCE_BINDING
        } else {
            TO_CONFIRM
        }
    }

    /// The parent's scores, and the patch's.
    async fn sides(
        &self,
        candidate: &Candidate,
        shift: Option<Shift>,
        trials: &[Trial],
    ) -> Result<[Vec<f64>; 2], Stop> {
        let (before, after) = futures::join!(
            self.under(candidate.parents[0], shift, trials),
            self.under(candidate.harness, shift, trials)
        );
        Ok([scores(&before?), scores(&after?)])
    }

    /// Where the shift would change nothing for this harness, the ordinary rollout stands for it.
    async fn under(
        &self,
        harness: HarnessId,
        shift: Option<Shift>,
        trials: &[Trial],
    ) -> Result<Vec<Outcome>, Stop> {
        let tasks: Vec<_> = trials.iter().map(|(task, _)| *task).collect();
        let shifts = match shift {
            Some(_) => self.shifts(harness, &tasks).await?,
            None => vec![Vec::new(); tasks.len()],
        };
        let rollouts = trials.iter().zip(shifts).map(|(&(task, repeat), shifts)| Rollout {
            protocol: shift.filter(|shift| shifts.contains(shift)),
            ..self.rollout(harness, task.id, repeat)
        });
        let rollouts = rollouts.collect();
        self.outcomes(rollouts).await
    }

    /// For each task, the shifts that apply to `harness` on it and are not known to be unfair.
    async fn shifts(
        &self,
        harness: HarnessId,
        tasks: &[TrainTask],
    ) -> Result<Vec<Vec<Shift>>, Stop> {
        let unfair = self.notes().findings.shifts.unfair.clone();
        let tasks = tasks.iter().map(|task| task.id).collect();
        let mut all: Vec<Vec<Shift>> = self.port.perform(Effect::Shifts { harness, tasks }).await?;
        all.iter_mut().for_each(|shifts| shifts.retain(|shift| !unfair.contains(shift)));
        Ok(all)
    }
}

fn scores(outcomes: &[Outcome]) -> Vec<f64> {
    outcomes.iter().map(|outcome| outcome.score.get()).collect()
}
