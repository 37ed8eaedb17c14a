//! Seeded final tests in worlds whose true gain is known. docs/verdict.md has the long form's table.

use evolve_domain::verdict::{Conclusion, UnitScores, Verdict, conclude};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use statrs::distribution::{Binomial, DiscreteCDF};

const ALPHA: f64 = 0.05;

#[derive(Clone, Copy)]
enum World {
    /// Each task has its own pass rate, which both harnesses share but for the gain.
    PassFail { base: f64, repeats: u32 },
    /// Nearly every task ends the same under both.
    Sparse,
    /// Shared difficulty, and noise that gives differences a standard deviation of 0.12.
    Graded,
    /// Most scores are near zero, and the gain comes from a few tasks.
    Skewed,
    /// A `share` of tasks lose 0.8, and the rest gain a little, give or take `noise`.
    RareLoss { share: f64, noise: f64 },
    /// With five repeats: a tenth of tasks always fail now, and the rest pass more often.
    RareFailure,
}

const WORLDS: [World; 13] = [
    World::PassFail { base: 0.1, repeats: 1 },
    World::PassFail { base: 0.5, repeats: 1 },
    World::PassFail { base: 0.85, repeats: 1 },
    World::PassFail { base: 0.5, repeats: 3 },
    World::PassFail { base: 0.85, repeats: 5 },
    World::Sparse,
    World::Graded,
    World::Skewed,
    World::RareFailure,
    World::RareLoss { share: 0.2, noise: 0.0 },
    World::RareLoss { share: 0.05, noise: 0.0 },
    World::RareLoss { share: 0.05, noise: 0.1 },
    World::RareLoss { share: 0.01, noise: 0.0 },
];

impl World {
    fn name(self) -> String {
        match self {
            Self::PassFail { base, repeats } => format!("pass rate {base}, ×{repeats}"),
            Self::Sparse => "pass/fail, 2% lost".into(),
            Self::Graded => "graded".into(),
            Self::Skewed => "graded, skewed".into(),
            Self::RareFailure => "10% break, ×5".into(),
            Self::RareLoss { share, noise } => {
                format!("{}% lose 0.8{}", share * 100.0, if noise > 0.0 { ", noisy" } else { "" })
            }
        }
    }

    /// The share of tasks that suffer a loss with no gain of its size to mirror it.
    fn lopsided_share(self) -> Option<f64> {
        match self {
            Self::RareLoss { share, .. } => Some(share),
            Self::RareFailure => Some(0.1),
            _ => None,
        }
    }

    /// A unit whose expected difference is `gain`, and whether the lopsided loss struck it.
    fn draw(self, gain: f64, rng: &mut ChaCha8Rng) -> (UnitScores, bool) {
        let struck = self.lopsided_share().is_some_and(|share| rng.random_bool(share));
        let task: f64 = rng.random();
        let (baseline, evolved) = match self {
            Self::PassFail { base, repeats } => {
                let rate = task.powf(1.0 / base - 1.0);
                let lifted = rate + (1.0 - rate) * gain / (1.0 - base);
                (passes(rate, repeats, rng), passes(lifted, repeats, rng))
            }
            Self::Sparse => (f64::from(task < 0.02), f64::from(task > 0.98 - gain)),
            Self::Graded => {
                let level = 0.2 + 0.4 * task;
                (level + jitter(0.2, rng), level + gain + jitter(0.2, rng))
            }
            Self::Skewed => {
                let [baseline, usual] = [task, rng.random()].map(|value| value.powi(9));
                (baseline, if rng.random_bool(gain / 0.9) { 1.0 } else { usual })
            }
            Self::RareLoss { .. } if struck => (0.8, 0.0),
            Self::RareLoss { share, noise } => {
                (0.4, 0.4 + (gain + 0.8 * share) / (1.0 - share) + jitter(noise, rng))
            }
            Self::RareFailure if struck => (1.0, 0.0),
            Self::RareFailure => (passes(0.1, 5, rng), passes(0.1 + (gain + 0.1) / 0.9, 5, rng)),
        };
        (UnitScores { baseline, evolved }, struck)
    }
}

fn passes(rate: f64, repeats: u32, rng: &mut ChaCha8Rng) -> f64 {
    (0..repeats).filter(|_| rng.random::<f64>() < rate).count() as f64 / f64::from(repeats)
}

fn jitter(reach: f64, rng: &mut ChaCha8Rng) -> f64 {
    reach * (rng.random::<f64>() - rng.random::<f64>())
}

struct Trial {
    conclusion: Conclusion,
    /// The world has a lopsided loss, and it struck no task of the sample.
    blind: bool,
}

impl Trial {
    fn improved(&self) -> bool {
        self.conclusion.verdict == Verdict::Improved
    }
}

fn simulate(world: World, gain: f64, tasks: usize, trials: usize) -> Vec<Trial> {
    let mut rng = ChaCha8Rng::seed_from_u64(tasks as u64);
    let trial = |_| {
        let (units, struck): (Vec<_>, Vec<_>) =
            (0..tasks).map(|_| world.draw(gain, &mut rng)).unzip();
        let blind = world.lopsided_share().is_some() && !struck.contains(&true);
        Trial { conclusion: conclude(&units, 1), blind }
    };
    (0..trials).map(trial).collect()
}

fn rate(trials: &[Trial], event: impl Fn(&Trial) -> bool) -> f64 {
    trials.iter().filter(|trial| event(trial)).count() as f64 / trials.len() as f64
}

/// Fails on a count that a true rate of 5% would exceed less than once in a thousand simulations.
fn assert_rare(trials: &[Trial], what: &str, event: impl Fn(&Trial) -> bool) {
    let limit = Binomial::new(ALPHA, trials.len() as u64).unwrap().inverse_cdf(0.999);
    let rate = rate(trials, event);
    assert!(rate <= limit as f64 / trials.len() as f64, "{what}: {rate}");
}

/// Checks both ends of the interval; with no gain, one that starts too high is a false promotion.
fn check(world: World, gain: f64, tasks: usize, trials: usize) -> Vec<Trial> {
    let trials = simulate(world, gain, tasks, trials);
    let case = format!("{}, gain {gain}, {tasks} tasks", world.name());
    // No test can see a loss that is not in its sample; it can only say that it might be there.
    let disclosed = |trial: &Trial| {
        gain == 0.0
            && trial.blind
            && world.lopsided_share() <= Some(trial.conclusion.missed_regression_rate)
    };
    assert_rare(&trials, &format!("{case}: starts too high"), |trial| {
        trial.conclusion.interval[0] > gain && !disclosed(trial)
    });
    assert_rare(&trials, &format!("{case}: ends too low"), |trial| {
        trial.conclusion.interval[1] < gain
    });
    trials
}

#[test]
fn false_promotions_are_rare_and_intervals_cover() {
    for world in WORLDS {
        for gain in [0.0, 0.05] {
            for (tasks, trials) in [(10, 300), (30, 300), (100, 60)] {
                check(world, gain, tasks, trials);
            }
        }
    }
}

#[test]
fn the_detectable_gain_is_found_about_four_times_in_five() {
    let coin = World::PassFail { base: 0.5, repeats: 1 };
    let repeated = World::PassFail { base: 0.5, repeats: 3 };
    for (world, tasks) in [(coin, 50), (repeated, 30), (World::Sparse, 60), (World::Graded, 30)] {
        let idle = simulate(world, 0.0, tasks, 50);
        let claimed = idle.iter().map(|trial| trial.conclusion.detectable_gain).sum::<f64>() / 50.0;
        let power = rate(&simulate(world, claimed, tasks, 300), Trial::improved);
        assert!((0.7..0.95).contains(&power), "{}: {power} at {claimed}", world.name());
    }
}

#[test]
#[ignore = "long"]
fn full_table() {
    let sizes = [10, 30, 100, 500];
    println!("| Scores | {} | Coverage |", sizes.map(|tasks| format!("{tasks} tasks")).join(" | "));
    println!("|---|{}---|", "---|".repeat(sizes.len()));
    for world in WORLDS {
        let mut least_coverage: f64 = 1.0;
        let cells = sizes.map(|tasks| {
            let trials = if tasks > 100 { 1000 } else { 4000 };
            let [idle, gaining] = [0.0, 0.05].map(|gain| check(world, gain, tasks, trials));
            let covers = |trial: &Trial| {
                let [lower, upper] = trial.conclusion.interval;
                (lower..=upper).contains(&0.05)
            };
            least_coverage = least_coverage.min(rate(&gaining, covers));
            let blind = 100.0 * rate(&idle, |trial| trial.blind && trial.improved());
            let blind = if blind > 0.0 { format!(" ({blind:.1})") } else { String::new() };
            let [idle, gaining] = [idle, gaining].map(|all| 100.0 * rate(&all, Trial::improved));
            format!("{idle:.1}{blind} / {gaining:.0}")
        });
        println!("| {} | {} | {:.1} |", world.name(), cells.join(" | "), 100.0 * least_coverage);
    }
}
