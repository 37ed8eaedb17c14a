//! How fast rollouts go, by a clock that runs only while some are under way.

use std::time::{Duration, Instant};

#[derive(Default)]
pub struct Pace {
    under_way: usize,
    last_change: Option<Instant>,
    busy: Duration,
    done: u32,
}

impl Pace {
    pub fn start(&mut self) {
        self.tick();
        self.under_way += 1;
    }

    pub fn end(&mut self) {
        self.tick();
        self.under_way -= 1;
        self.done += 1;
    }

    pub fn seconds_a_rollout(&self) -> Option<f64> {
        self.busy.checked_div(self.done).map(|each| each.as_secs_f64())
    }

    fn tick(&mut self) {
        let since = self.last_change.replace(Instant::now()).filter(|_| self.under_way > 0);
        self.busy += since.map(|since| since.elapsed()).unwrap_or_default();
    }
}
