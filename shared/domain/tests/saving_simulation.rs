//! Seeded final tests of a saving, in worlds whose truth is known.

use evolve_domain::expense::Gauge;
use evolve_domain::verdict::saving::{self, MARGIN, Saving};
use evolve_domain::verdict::{Conclusion, UnitScores, Verdict};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use statrs::distribution::{Binomial, DiscreteCDF};

const JUST_TOO_MUCH: f64 = MARGIN + 1e-4;

/// A unit whose expected loss of score, or share saved, is the given one.
type World = (&'static str, fn(f64, &mut ChaCha8Rng) -> [f64; 2]);

const STEADY: World = ("steady, a few tasks break", |loss, rng| [1.0, pass(1.0 - loss, rng)]);
const FLIPPING: World = ("2% flip by chance", |loss, rng| flips(0.02, loss, rng));
const SCORES: [World; 5] = [
    STEADY,
    FLIPPING,
    ("10% flip by chance", |loss, rng| flips(0.1, loss, rng)),
    ("graded", |loss, rng| [0.6 + jitter(0.2, rng), 0.6 - loss + jitter(0.2, rng)]),
    ("3% lose all, the rest gain", |loss, rng| match rng.random_bool(0.03) {
        true => [1.0, 0.0],
        false => [0.5, 0.5 + (0.03 - loss) / 0.97],
    }),
];

const FIXED: World = ("fixed", |share, _| [100.0, 100.0 * (1.0 - share)]);
const EXPENSES: [World; 3] = [
    ("noisy", |share, rng| [1.0, 1.0 - share].map(|mean| mean * (1.0 + jitter(0.5, rng)))),
    ("long-tailed", |share, rng| {
        let task = exponential(rng);
        [1.0, 1.0 - share].map(|mean| mean * task * exponential(rng))
    }),
    ("3% take ten times as much", |share, rng| {
        [1.27, (1.0 - share) * if rng.random_bool(0.03) { 10.0 } else { 1.0 }]
    }),
];

fn pass(rate: f64, rng: &mut ChaCha8Rng) -> f64 {
    f64::from(rng.random_bool(rate))
}

fn flips(share: f64, loss: f64, rng: &mut ChaCha8Rng) -> [f64; 2] {
    let task: f64 = rng.random();
    [task > share / 2.0, task < 1.0 - share / 2.0 - loss].map(f64::from)
}

fn jitter(reach: f64, rng: &mut ChaCha8Rng) -> f64 {
    reach * (rng.random::<f64>() - rng.random::<f64>())
}

fn exponential(rng: &mut ChaCha8Rng) -> f64 {
    -(1.0 - rng.random::<f64>()).ln()
}

fn simulate(
    (scores, loss): (World, f64),
    (expenses, share): (World, f64),
    units: usize,
    trials: usize,
) -> Vec<Conclusion> {
    let mut rng = ChaCha8Rng::seed_from_u64(units as u64);
    let mut draw = |(_, unit): World, truth| -> Vec<_> {
        let pairs = (0..units).map(|_| unit(truth, &mut rng));
        pairs.map(|[baseline, evolved]| UnitScores { baseline, evolved }).collect()
    };
    let trial = |_| saving::conclude(&draw(scores, loss), &draw(expenses, share), Gauge::Usd, 1);
    (0..trials).map(trial).collect()
}

fn is_improved(test: &Conclusion) -> bool {
    test.verdict == Verdict::Improved
}

fn saved(test: &Conclusion) -> Saving {
    test.saving.unwrap()
}

/// Fails on a count that a true rate of 5% would exceed less than once in a thousand simulations.
fn assert_rare(tests: &[Conclusion], what: &str, event: impl Fn(&Conclusion) -> bool) {
    let limit = Binomial::new(0.05, tests.len() as u64).unwrap().inverse_cdf(0.999);
    let count = tests.iter().filter(|test| event(test)).count() as u64;
    assert!(count <= limit, "{what}: {count} of {}", tests.len());
}

#[test]
fn a_loss_just_over_the_margin_is_seldom_promoted() {
    for world in SCORES {
        for (units, trials) in [(30, 50), (150, 200), (300, 60)] {
            let tests = simulate((world, JUST_TOO_MUCH), (FIXED, 0.5), units, trials);
            assert_rare(&tests, world.0, is_improved);
        }
    }
}

#[test]
fn no_saving_is_seldom_promoted_and_a_real_one_is_covered() {
    for world in EXPENSES {
        assert_rare(&simulate((STEADY, 0.0), (world, 0.0), 150, 200), world.0, is_improved);
        let tests = simulate((STEADY, 0.0), (world, 0.2), 150, 200);
        assert_rare(&tests, world.0, |test| saved(test).interval[0] > 0.2);
        assert_rare(&tests, world.0, |test| saved(test).interval[1] < 0.2);
    }
}

#[test]
fn an_equal_harness_is_promoted_on_the_units_said_to_be_needed() {
    let tests = simulate((FLIPPING, 0.0), (FIXED, 0.5), saving::units_needed(0.02, 1), 100);
    assert!(tests.into_iter().filter(is_improved).count() >= 75);
}

#[test]
fn ties_alone_need_149_units_and_more_once_the_test_is_reopened() {
    assert_eq!([1, 2].map(saving::fewest_units), [149, 217]);
    for opening in [1, 2] {
        let verdict = |units, evolved| {
            let ties = vec![UnitScores { baseline: 1.0, evolved: 1.0 }; units];
            let expenses = vec![UnitScores { baseline: 10.0, evolved }; units];
            let test = saving::conclude(&ties, &expenses, Gauge::Tokens, opening);
            let Saving { share, interval: [least, most], is_as_good, .. } = saved(&test);
            assert!(least <= share && share <= most && least < most);
            assert_eq!(test.interval[0] >= -MARGIN, is_as_good);
            test.verdict
        };
        let fewest = saving::fewest_units(opening);
        assert_eq!(verdict(fewest, 5.0), Verdict::Improved);
        assert_eq!(verdict(fewest - 1, 5.0), Verdict::Inconclusive);
        assert_eq!(verdict(fewest, 30.0), Verdict::NotImproved);
        assert_ne!(verdict(fewest, 10.0), Verdict::Improved);
    }
}
