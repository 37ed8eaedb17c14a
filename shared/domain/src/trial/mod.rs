//! The sequential gate: it weighs what a patch cures against what it breaks, and asks for a rollout
//! only while that is likely to be worth its price. docs/search.md explains it.

mod effects;
mod rate;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub use self::effects::Habits;
use self::effects::{Belief, ByEffect, Effect, by_effect};
pub use self::rate::{Rate, Tally};

/// How often a task fails once a patch has broken it.
const BROKEN_RATE: f64 = 0.85;
/// The sizes of a next round that are considered.
const ROUNDS: [usize; 4] = [2, 6, 14, 30];
const MOST_RUNS_OF_A_TASK: f64 = 5.0;
const LEFT_AFTER_A_CURE: f64 = 0.02;
/// The belief that a patch cures anything at which its screen on targets ends.
const SURE_IT_WORKS: f64 = 0.88;
/// Below this it goes back to the screen.
const STILL_SURE_IT_WORKS: f64 = 0.6;
/// About what the rest of a trial takes, which a patch that works must be worth.
const ROLLOUTS_TO_FINISH: f64 = 40.0;
const FEWEST_PASSING_TASKS: usize = 8;
const SMALLEST_STEP: usize = 2;
/// Two reruns are looked ahead to, and the second is often not needed.
const ROLLOUTS_A_RERUN: f64 = 1.5;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Group {
    /// It fails for the cause that the patch is to cure.
    Target,
    /// It fails for another.
    Failing,
    Passing,
}

/// A task that the patch can be tried on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Witness {
    pub group: Group,
    /// Under the parent. For a target, that of the one cause.
    pub rate: Rate,
    /// Under the patch.
    pub tally: Tally,
    /// How much likelier the look of its failures is if the patch broke it than if not.
    pub oddity: f64,
}

/// The evidence so far. Gains and prices are in mean score over all tasks.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trial {
    pub habits: Habits,
    /// In each group, the most telling first.
    pub witnesses: Vec<Witness>,
    /// What a full cure would gain, on the targets and on the other failures.
    pub at_stake: [f64; 2],
    /// The parent's mean score, which is what there is to break.
    pub score: f64,
    /// What one rollout must buy.
    pub price: f64,
    /// Whether a rerun of a task can tell anything new.
    pub can_repeat: bool,
    /// No more can be paid for.
    pub is_final: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    /// Run the patch on these witnesses, and ask again.
    Run(Vec<usize>),
    Decided(Finding),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    pub accepted: bool,
    pub cure: f64,
    pub harm: f64,
    /// The share of the other tasks whose record the patch has likely put out of date.
    pub drift: f64,
    pub lesson: Habits,
}

impl Witness {
    fn likelihood(&self, tally: Tally, effect: Effect) -> f64 {
        let cure = if self.group == Group::Target || effect.is_broad { effect.cure } else { 0.0 };
        let at = |left: f64| self.rate.expect(|rate| tally.likelihood(rate * left));
        // A patch may help every task somewhat, or cure some outright and leave the others.
        let outright = cure * at(LEFT_AFTER_A_CURE) + (1.0 - cure) * at(1.0);
        let unharmed = (outright + at(1.0 - cure)) / 2.0;
        // A broken target fails for a new cause, which is not what its tally counts.
        let harm = if self.group == Group::Target { 0.0 } else { effect.harm };
        (1.0 - harm) * unharmed + harm * self.oddity * tally.likelihood(BROKEN_RATE)
    }

    /// That its next run goes wrong.
    fn chance(&self) -> ByEffect {
        by_effect(|effect| {
            self.likelihood(self.tally.with(1.0, 1.0), effect) / self.likelihood(self.tally, effect)
        })
    }
}

impl Trial {
    /// First whether the patch does anything, and only then whether it is worth what it breaks.
    pub fn next_step(&self) -> Step {
        let tried = self.witnesses.iter().filter(|witness| witness.tally.runs > 0.0);
        let belief = tried.fold(Belief::from(&self.habits), |belief, witness| {
            belief.given(&by_effect(|effect| witness.likelihood(witness.tally, effect)))
        });
        let [own, others] = self.at_stake;
        let benefit =
            |effect: Effect| effect.cure * (own + if effect.is_broad { others } else { 0.0 });
        let has_been_screened = self
            .witnesses
            .iter()
            .any(|witness| witness.group != Group::Target && witness.tally.runs > 0.0);
        let works = belief.expect(&by_effect(|effect| f64::from(effect.cure > 0.0)));

        if works < if has_been_screened { STILL_SURE_IT_WORKS } else { SURE_IT_WORKS } {
            let gains = by_effect(|effect| effect.cure * own - ROLLOUTS_TO_FINISH * self.price);
            let is_promising = belief.expect(&gains) > 0.0;
            return match self.best_round(Group::Target, &belief, &gains) {
                Some((surplus, round)) if surplus > 0.0 || is_promising => {
                    Step::Run(self.first_part(round))
                }
                _ => self.decide(&belief, false, has_been_screened),
            };
        }
        let gains = by_effect(|effect| benefit(effect) - effect.harm * BROKEN_RATE * self.score);
        let rounds = [Group::Target, Group::Failing, Group::Passing]
            .map(|group| self.best_round(group, &belief, &gains));
        let mut round = self.suspects(&belief, &gains);
        if round.is_empty() {
            let best = rounds
                .into_iter()
                .flatten()
                .filter(|(surplus, _)| *surplus > 0.0)
                .max_by(|a, b| a.0.total_cmp(&b.0));
            round = best.map(|(_, round)| round).unwrap_or_default();
        }
        if round.is_empty() && !has_been_screened && !self.is_final {
            // However safe its proposer has been, a patch that breaks everything must not pass.
            round = self.queue(Group::Passing).into_iter().take(FEWEST_PASSING_TASKS).collect();
        }
        if round.is_empty() {
            self.decide(&belief, belief.expect(&gains) > 0.0, true)
        } else {
            Step::Run(round)
        }
    }

    /// Most patches die in their first few rollouts, so a screen takes small steps.
    fn first_part(&self, mut round: Vec<usize>) -> Vec<usize> {
        let so_far: f64 = self.witnesses.iter().map(|witness| witness.tally.runs).sum();
        round.truncate((so_far as usize / 2).max(SMALLEST_STEP));
        round
    }

    /// A group's witnesses in the order to run them: each once, and then targets again.
    fn queue(&self, group: Group) -> Vec<usize> {
        let passes = if self.can_repeat && group == Group::Target {
            MOST_RUNS_OF_A_TASK as usize
        } else {
            1
        };
        let of_pass = |pass: usize| {
            let is_due = move |witness: &Witness| {
                witness.group == group && witness.tally.runs <= pass as f64
            };
            (0..self.witnesses.len()).filter(move |&at| is_due(&self.witnesses[at]))
        };
        (0..passes)
            .flat_map(of_pass)
            .take(ROUNDS[ROUNDS.len() - 1])
            .filter(|_| !self.is_final)
            .collect()
    }

    /// The round whose worth most exceeds its price for each rollout, with that surplus.
    fn best_round(
        &self,
        group: Group,
        belief: &Belief,
        gains: &ByEffect,
    ) -> Option<(f64, Vec<usize>)> {
        let queue = self.queue(group);
        // `counts[k]`: the chance that exactly k of the round so far go wrong.
        let (mut counts, mut best) = (vec![by_effect(|_| 1.0)], None::<(f64, usize)>);
        for (size, &at) in (1..).zip(&queue) {
            let chance = self.witnesses[at].chance();
            let of = |count: Option<usize>, index: usize| {
                count.and_then(|count| counts.get(count)).map_or(0.0, |chances| chances[index])
            };
            let next = |count: usize| {
                std::array::from_fn(|i| {
                    of(Some(count), i) * (1.0 - chance[i]) + of(count.checked_sub(1), i) * chance[i]
                })
            };
            counts = (0..=size).map(next).collect();
            if ROUNDS.contains(&size) || size == queue.len() {
                let surplus = belief.worth_of_seeing(counts.iter().copied(), gains) / size as f64
                    - self.price;
                best = best.filter(|best| best.0 >= surplus).or(Some((surplus, size)));
            }
        }
        best.map(|(surplus, size)| (surplus, queue[..size].to_vec()))
    }

    /// Passing tasks that failed under the patch, where a rerun could tell a break from bad luck.
    fn suspects(&self, belief: &Belief, gains: &ByEffect) -> Vec<usize> {
        let is_worth_a_rerun = |&at: &usize| {
            let witness = &self.witnesses[at];
            if witness.group != Group::Passing
                || witness.tally.bad == 0.0
                || witness.tally.runs >= MOST_RUNS_OF_A_TASK
            {
                return false;
            }
            let of_two = |(bad, ways): (f64, f64)| {
                by_effect(|effect| {
                    ways * witness.likelihood(witness.tally.with(bad, 2.0), effect)
                        / witness.likelihood(witness.tally, effect)
                })
            };
            belief.worth_of_seeing(
                [(0.0, 1.0), (1.0, 2.0), (2.0, 1.0)].into_iter().map(of_two),
                gains,
            ) > ROLLOUTS_A_RERUN * self.price
        };
        (0..self.witnesses.len())
            .filter(|_| self.can_repeat && !self.is_final)
            .filter(is_worth_a_rerun)
            .collect()
    }

    fn decide(&self, belief: &Belief, accepted: bool, was_weighed: bool) -> Step {
        let mean = |of: fn(Effect) -> f64| belief.expect(&by_effect(of));
        let (harm, lesson) = (mean(|effect| effect.harm), belief.habits());
        Step::Decided(Finding {
            accepted,
            cure: mean(|effect| effect.cure),
            harm,
            drift: mean(|effect| if effect.is_broad { effect.cure } else { 0.0 })
                * self.at_stake[1]
                + harm * self.score,
            lesson: if was_weighed { lesson } else { lesson.of_cure_alone() },
        })
    }
}
