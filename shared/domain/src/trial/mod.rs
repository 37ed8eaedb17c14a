//! The sequential gate: it weighs what a patch cures against what it breaks, and asks for a rollout
//! only while that is likely to be worth its price. docs/search.md explains it.

mod effects;
mod harm;
mod rate;
mod rounds;
#[cfg(test)]
mod tests;
mod witness;

use serde::{Deserialize, Serialize};

pub use self::effects::Habits;
use self::effects::{Belief, Effect, by_effect};
pub use self::harm::Harm;
pub use self::rate::{Rate, Tally};
pub use self::witness::{Group, Witness};

/// How often a task fails once a patch has broken it.
pub const BROKEN_RATE: f64 = 0.85;
/// The belief that a patch cures anything at which its screen on targets ends.
const SURE_IT_WORKS: f64 = 0.88;
/// A small cure takes far longer to be sure of.
const SURE_IT_WORKS_IF_WIDE: f64 = 0.8;
/// What is enough where no more of a screen is worth its price.
const LIKELY_IT_WORKS: f64 = 0.55;
/// Below this a screen goes on only if the very next round could turn it.
const HOPELESS: f64 = 0.28;
/// About what the rest of a trial takes, which a patch that works must be worth.
const ROLLOUTS_TO_FINISH: f64 = 10.0;
/// A cure for one clear cause shows within so many runs.
const LONGEST_NARROW_SCREEN: f64 = 5.5;
/// Most patches die in their first few rollouts, so a screen takes small steps, which grow.
const SMALLEST_STEP: usize = 2;
const GROWTH_OF_A_STEP: f64 = 0.6;
/// A look for ruin takes so many passing tasks at a time, while its chance lies between these.
const PASSING_TASKS_A_GLANCE: usize = 3;
const MOST_GLANCES: usize = 4;
const DOUBT_OF_RUIN: std::ops::Range<f64> = 0.1..0.8;
/// However safe its proposer has been, a patch that cannot be undone is tried on so many.
const FEWEST_PASSING_TASKS: usize = 8;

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
    /// Whether the targets may fail for many causes, so that a good patch cures only some.
    pub is_wide: bool,
    /// Whether harm that is found later can be undone, so that only ruin must be found now.
    pub is_audited: bool,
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
    /// The mean score that it gains, harm aside.
    pub benefit: f64,
    /// The share of the other tasks whose record the patch has likely put out of date.
    pub drift: f64,
    pub lesson: Habits,
}

impl Trial {
    /// First whether the patch does anything, and only then whether it is worth what it breaks.
    pub fn next_step(&self) -> Step {
        let tried = self.witnesses.iter().filter(|witness| witness.tally.runs > 0.0);
        let belief = tried.fold(
            Belief::from(&if self.is_wide { self.habits.for_a_wide_cause() } else { self.habits }),
            |belief, witness| belief.given(&witness.likelihood(witness.tally)),
        );
        match self.screen(&belief) {
            Some(step) => step,
            None if self.is_audited => self.glance(&belief),
            None => self.weigh(&belief),
        }
    }

    /// `None` once the patch is taken to work.
    fn screen(&self, belief: &Belief) -> Option<Step> {
        // What the proposer saw is likeliest to be cured, though perhaps only one of those.
        let is_due =
            |&at: &usize| self.witnesses[at].is_favoured && self.witnesses[at].tally.runs == 0.0;
        let favoured: Vec<_> = (0..self.witnesses.len()).filter(is_due).collect();
        if !favoured.is_empty() && !self.is_final {
            return Some(Step::Run(favoured));
        }
        let works = belief.expect(&by_effect(|effect| f64::from(effect.cure > 0.0)));
        let sure = if self.is_wide { SURE_IT_WORKS_IF_WIDE } else { SURE_IT_WORKS };
        if works >= if self.others_tried() > 0 { LIKELY_IT_WORKS } else { sure } {
            return None;
        }
        let gains =
            by_effect(|effect| effect.cure * self.at_stake[0] - ROLLOUTS_TO_FINISH * self.price);
        let is_promising = belief.expect(&gains) > 0.0 && works > HOPELESS;
        let runs: f64 = self.witnesses.iter().map(|witness| witness.tally.runs).sum();
        let may_go_on = self.is_wide || !self.is_audited || runs < LONGEST_NARROW_SCREEN;
        match self.best_round(Group::Target, belief, &gains) {
            Some((surplus, mut round)) if may_go_on && (surplus > 0.0 || is_promising) => {
                round.truncate(((runs * GROWTH_OF_A_STEP) as usize).max(SMALLEST_STEP));
                Some(Step::Run(round))
            }
            _ => (works < LIKELY_IT_WORKS || runs == 0.0).then(|| self.decide(belief, false)),
        }
    }

    /// A patch that breaks most tasks would spoil other trials before an audit found it.
    fn glance(&self, belief: &Belief) -> Step {
        let ruin = belief.expect(&by_effect(|effect| f64::from(effect.harm > 0.5)));
        let glances = self.others_tried().div_ceil(PASSING_TASKS_A_GLANCE);
        let mut round = self.queue(Group::Passing);
        round.truncate(PASSING_TASKS_A_GLANCE);
        let is_due = glances == 0 || glances < MOST_GLANCES && DOUBT_OF_RUIN.contains(&ruin);
        if is_due && !round.is_empty() { Step::Run(round) } else { self.decide(belief, ruin < 0.5) }
    }

    fn weigh(&self, belief: &Belief) -> Step {
        let gains =
            by_effect(|effect| self.benefit(effect) - effect.harm * BROKEN_RATE * self.score);
        let mut round = self.suspects(belief, &gains);
        if round.is_empty() {
            let best = [Group::Target, Group::Failing, Group::Passing]
                .into_iter()
                .filter_map(|group| self.best_round(group, belief, &gains))
                .filter(|(surplus, _)| *surplus > 0.0)
                .max_by(|a, b| a.0.total_cmp(&b.0));
            round = best.map(|(_, round)| round).unwrap_or_default();
        }
        if round.is_empty() {
            let wanted = FEWEST_PASSING_TASKS.saturating_sub(self.others_tried());
            round = self.queue(Group::Passing).into_iter().take(wanted).collect();
        }
        if round.is_empty() {
            self.decide(belief, belief.expect(&gains) > 0.0)
        } else {
            Step::Run(round)
        }
    }

    fn others_tried(&self) -> usize {
        let is_tried = |it: &&Witness| it.group != Group::Target && it.tally.runs > 0.0;
        self.witnesses.iter().filter(is_tried).count()
    }

    fn benefit(&self, effect: Effect) -> f64 {
        let [own, others] = self.at_stake;
        effect.cure * (own + if effect.is_broad { others } else { 0.0 })
    }

    fn decide(&self, belief: &Belief, accepted: bool) -> Step {
        let mean = |of: fn(Effect) -> f64| belief.expect(&by_effect(of));
        // A patch gets no credit for other failures on the mere chance that it cures them.
        let is_broad = mean(|effect| f64::from(effect.is_broad)) > 0.5;
        let (cure, lesson) = (mean(|effect| effect.cure), belief.habits());
        let harm = mean(|effect| effect.harm);
        Step::Decided(Finding {
            accepted,
            cure,
            benefit: self.benefit(Effect { cure, is_broad, harm }),
            drift: if is_broad { cure * self.at_stake[1] } else { 0.0 } + harm * self.score,
            lesson: match self.others_tried() {
                0 => lesson.of_cure_alone(),
                _ if accepted => lesson.but_for_harm(),
                _ => lesson,
            },
        })
    }
}
