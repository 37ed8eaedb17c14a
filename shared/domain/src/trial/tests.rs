//! Whole trials of simulated patches, on tasks whose rates are known.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;

const TRIALS: u64 = 40;

/// How many of the trials accept a patch, and their mean number of rollouts.
fn outcomes(cure: f64, harm: f64, is_audited: bool) -> (usize, f64) {
    let play = |seed| {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let witness =
            |group, rate| Witness { group, is_favoured: false, rate, tally: Tally::default() };
        let failing = witness(Group::Target, Rate([0.0, 0.0, 0.0, 0.0, 0.1, 0.3, 0.6]));
        let passing = witness(Group::Passing, Rate([0.7, 0.3, 0.0, 0.0, 0.0, 0.0, 0.0]));
        let mut trial = Trial {
            habits: Habits::default(),
            witnesses: [vec![failing; 10], vec![passing; 40]].concat(),
            at_stake: [0.1, 0.2],
            score: 0.7,
            is_wide: false,
            is_audited,
            price: 0.0002,
            can_repeat: true,
            is_final: false,
        };
        let broken: Vec<_> = trial.witnesses.iter().map(|_| random.random_bool(harm)).collect();
        let mut rollouts = 0;
        loop {
            let round = match trial.next_step() {
                Step::Decided(finding) => return (finding.accepted, rollouts),
                Step::Run(round) => round,
            };
            for at in round {
                let witness = &mut trial.witnesses[at];
                let rate = match witness.group {
                    Group::Target => witness.rate.mean() * (1.0 - cure),
                    _ if broken[at] => 1.0,
                    _ => witness.rate.mean(),
                };
                witness.tally = witness.tally.with(f64::from(random.random_bool(rate)), 1.0);
                rollouts += 1;
            }
        }
    };
    let (accepted, rollouts): (Vec<_>, Vec<u32>) = (0..TRIALS).map(play).unzip();
    let accepted = accepted.into_iter().filter(|&accepted| accepted).count();
    (accepted, f64::from(rollouts.iter().sum::<u32>()) / TRIALS as f64)
}

#[test]
fn a_useless_patch_is_dropped_cheaply() {
    let (accepted, rollouts) = outcomes(0.0, 0.0, false);
    assert!(accepted <= 4 && rollouts < 15.0, "{accepted}, {rollouts}");
}

#[test]
fn a_cure_is_accepted_unless_it_breaks_more_than_it_mends() {
    let [(harmless, _), (harmful, _)] = [0.0, 0.5].map(|harm| outcomes(0.9, harm, false));
    assert!(harmless >= 36 && harmful <= 4, "{harmless}, {harmful}");
}

#[test]
fn a_cure_that_will_be_audited_is_checked_only_for_ruin() {
    let [(harmless, rollouts), (ruinous, _)] = [0.0, 1.0].map(|harm| outcomes(0.9, harm, true));
    assert!(harmless >= 36 && rollouts < 10.0 && ruinous == 0, "{harmless}, {rollouts}, {ruinous}");
}
