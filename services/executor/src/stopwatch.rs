//! Times a rollout. Every model call passes its meter, so that is where its waits can be seen.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use evolve_domain::expense::Timing;
use evolve_domain::message::{Interruption, Ticket};
use evolve_domain::money::{Usage, Usd};
use evolve_model::Meter;

pub struct Stopwatch {
    meter: Arc<dyn Meter>,
    /// The account of the agent's model.
    model: String,
    dial: Mutex<Dial>,
}

struct Dial {
    /// The times are counted up to here.
    read_at: Instant,
    model: Duration,
    other: Duration,
    calls_served: Vec<Ticket>,
    calls_waiting: usize,
}

/// Ends when it is dropped, since a call may be given up while it waits.
struct Wait<'a>(&'a Stopwatch);

impl Stopwatch {
    pub fn start(meter: Arc<dyn Meter>, model: &str) -> Self {
        let dial = Dial {
            read_at: Instant::now(),
            model: Duration::ZERO,
            other: Duration::ZERO,
            calls_served: Vec::new(),
            calls_waiting: 0,
        };
        Self { meter, model: model.to_owned(), dial: Mutex::new(dial) }
    }

    pub fn timing(&self) -> Timing {
        let dial = self.dial();
        Timing {
            own_seconds: (dial.model + dial.other).as_secs_f64(),
            model_seconds: dial.model.as_secs_f64(),
        }
    }

    /// The dial, brought up to now.
    fn dial(&self) -> MutexGuard<'_, Dial> {
        let mut dial = self.dial.lock().expect("no holder of the lock panics");
        let passed = dial.read_at.elapsed();
        dial.read_at += passed;
        dial.count(passed);
        dial
    }

    fn wait(&self) -> Wait<'_> {
        self.dial().calls_waiting += 1;
        Wait(self)
    }
}

impl Dial {
    /// It stands still while calls wait and none is served.
    fn count(&mut self, passed: Duration) {
        if !self.calls_served.is_empty() {
            self.model += passed;
        } else if self.calls_waiting == 0 {
            self.other += passed;
        }
    }
}

impl Drop for Wait<'_> {
    fn drop(&mut self) {
        self.0.dial().calls_waiting -= 1;
    }
}

#[async_trait]
impl Meter for Stopwatch {
    async fn reserve(&self, account: &str, worst: Usd) -> Result<Ticket, Interruption> {
        let _wait = self.wait();
        let ticket = self.meter.reserve(account, worst).await?;
        self.dial().calls_served.extend((account == self.model).then_some(ticket));
        Ok(ticket)
    }

    async fn settle(&self, ticket: Ticket, usage: Option<Usage>) {
        let _wait = self.wait();
        self.dial().calls_served.retain(|served| *served != ticket);
        self.meter.settle(ticket, usage).await;
    }

    async fn sit_out(&self, spoiled: Duration, pause: Duration) {
        let _wait = self.wait();
        {
            let mut dial = self.dial();
            if dial.calls_served.is_empty() {
                dial.model = dial.model.saturating_sub(spoiled);
            }
        }
        self.meter.sit_out(spoiled, pause).await;
    }
}

#[cfg(test)]
mod tests {
    use evolve_domain::settings::AGENT;

    use super::*;

    struct Free;

    #[async_trait]
    impl Meter for Free {
        async fn reserve(&self, _: &str, _: Usd) -> Result<Ticket, Interruption> {
            Ok(Ticket::random())
        }

        async fn settle(&self, _: Ticket, _: Option<Usage>) {}
    }

    #[tokio::test]
    async fn waits_and_spoiled_attempts_are_not_the_agents_time() {
        const HOUR: Duration = Duration::from_secs(3_600);
        let watch = Stopwatch::start(Arc::new(Free), AGENT);
        let pass_an_hour = || watch.dial().count(HOUR);
        let hours = || {
            let Timing { own_seconds, model_seconds } = watch.timing();
            [own_seconds, model_seconds].map(|seconds| (seconds / HOUR.as_secs_f64()).round())
        };
        pass_an_hour();
        let wait = watch.wait();
        pass_an_hour();
        assert_eq!(hours(), [1.0, 0.0]);

        let ticket = watch.reserve(AGENT, Usd::ZERO).await.unwrap();
        pass_an_hour();
        watch.settle(ticket, None).await;
        drop(wait);
        assert_eq!(hours(), [2.0, 1.0]);

        watch.sit_out(HOUR, Duration::ZERO).await;
        assert_eq!(hours(), [1.0, 0.0]);
    }
}
