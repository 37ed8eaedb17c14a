//! What a final test has to show, and so how large it must be.

use evolve_domain::Problem;
use evolve_domain::settings::Settings;
use evolve_domain::verdict::{self, saving};

/// A small test of a gain is repeated, up to about this many pairs, to average out a noisy agent.
const PAIRS_WORTH_REPEATING_FOR: usize = 200;

#[derive(Clone, Copy)]
pub enum Bar {
    Gain,
    /// A saving with no loss. `noise` is the variance of a difference in score, once it is known.
    AsGood {
        noise: Option<f64>,
    },
}

impl Bar {
    pub fn of(settings: &Settings) -> Self {
        if settings.search.aim.is_score() { Self::Gain } else { Self::AsGood { noise: None } }
    }

    pub fn fewest_units(self, opening: u32) -> usize {
        match self {
            Self::Gain => verdict::fewest_units(opening),
            Self::AsGood { .. } => saving::fewest_units(opening),
        }
    }

    /// The most of each cap that is kept for the test, unless the smallest test needs more.
    pub fn share_of_budget(self) -> f64 {
        match self {
            Self::Gain => 0.25,
            Self::AsGood { .. } => 0.5,
        }
    }

    /// How often each task is worth running, if the agent can vary and the budget allows.
    pub fn repeats(self, units: usize, tasks: usize, opening: u32) -> usize {
        match self {
            Self::Gain => (PAIRS_WORTH_REPEATING_FOR / tasks).clamp(1, 4),
            Self::AsGood { noise } => {
                const MOST: usize = 8;
                let suffices = |&repeats: &usize| {
                    noise.is_some_and(|noise| {
                        saving::units_needed(noise / repeats as f64, opening) <= units
                    })
                };
                (1..MOST).find(suffices).unwrap_or(MOST)
            }
        }
    }

    pub fn out_of_reach(self, units: usize, opening: u32) -> Problem {
        let used = match opening {
            1 => String::new(),
            _ => format!(" that {} final tests have used", opening - 1),
        };
        let claim = match self {
            Self::Gain => "a gain",
            Self::AsGood { .. } => "that a harness is at most 2 points worse",
        };
        let fewest = self.fewest_units(opening);
        Problem::new(
            format!("{units} distinct test tasks{used} cannot show {claim}: that takes {fewest}"),
            "add tasks, give the test more of them with `shares`, or set `test = \"none\"` under [tasks] to search on all of them and end `unproven`",
        )
    }
}
