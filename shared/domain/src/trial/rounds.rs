//! Which rollouts a trial should ask for next, by what each is likely to be worth.

use super::effects::{Belief, ByEffect, by_effect};
use super::{Group, Trial, Witness};

/// The sizes of a next round that are considered.
const ROUNDS: [usize; 4] = [2, 6, 14, 30];
const MOST_RUNS_OF_A_TASK: f64 = 5.0;
/// Two reruns are looked ahead to, and the second is often not needed.
const ROLLOUTS_A_RERUN: f64 = 1.5;

impl Trial {
    /// A group's witnesses in the order to run them: each once, and then targets again.
    pub(super) fn queue(&self, group: Group) -> Vec<usize> {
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
    pub(super) fn best_round(
        &self,
        group: Group,
        belief: &Belief,
        gains: &ByEffect,
    ) -> Option<(f64, Vec<usize>)> {
        let queue = self.queue(group);
        // `counts[k]`: the chance that exactly k of the round so far go wrong.
        let (mut counts, mut best) = (vec![by_effect(|_| 1.0)], None::<(f64, usize)>);
        for (size, &at) in (1..).zip(&queue) {
            let chance = self.witnesses[at].chance(1.0, 1.0);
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
    pub(super) fn suspects(&self, belief: &Belief, gains: &ByEffect) -> Vec<usize> {
        let is_worth_a_rerun = |&at: &usize| {
            let witness = &self.witnesses[at];
            if witness.group != Group::Passing
                || witness.tally.bad == 0.0
                || witness.tally.runs >= MOST_RUNS_OF_A_TASK
            {
                return false;
            }
            let of_two = |(bad, ways): (f64, f64)| witness.chance(bad, 2.0).map(|it| ways * it);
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
}
