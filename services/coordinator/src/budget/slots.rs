//! A model's limits, which hold over all the workers of a coordinator.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use evolve_domain::id::Digest;
use evolve_domain::money::Usage;
use evolve_domain::settings::{RUNNER_COMMAND, Settings};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::Instant;

/// How many of one command run at once.
const COMMAND_SLOTS: usize = 8;
const MINUTE: Duration = Duration::from_secs(60);
/// What a call is taken to use until one has been seen.
const FIRST_GUESS_TOKENS: f64 = 1_000.0;

/// Runs and roles that name one model, with the same limits, share them.
#[derive(Default)]
pub struct Slots(Mutex<HashMap<Digest, Arc<Limiter>>>);

pub struct Limiter {
    slots: Arc<Semaphore>,
    requests_per_minute: Option<u32>,
    tokens_per_minute: Option<u32>,
    /// Held by the call whose turn is next.
    queue: tokio::sync::Mutex<()>,
    schedule: Mutex<Schedule>,
}

/// Calls are spread evenly, since providers enforce a minute's limit over much shorter times.
struct Schedule {
    next_request: Instant,
    /// When the tokens that are booked so far will have been earned.
    next_tokens: Instant,
    mean_tokens: f64,
}

/// Leave to send one request.
pub struct Slot {
    limiter: Arc<Limiter>,
    guessed_tokens: f64,
    _permit: OwnedSemaphorePermit,
}

impl Slots {
    pub fn of(&self, settings: &Settings, account: &str) -> Arc<Limiter> {
        let model = settings.models.get(account);
        let runner = settings.runner.as_ref().filter(|_| account == RUNNER_COMMAND);
        let slots = model
            .map(|model| model.concurrency())
            .or(runner.map(|runner| runner.concurrency as usize));
        let rates = model
            .map(|model| (model.requests_per_minute, model.tokens_per_minute))
            .unwrap_or_default();
        let source = model.map(|model| {
            (model.provider, &model.base_url, &model.name, &model.local, &model.command)
        });
        let key = Digest::of(&(source.ok_or(account), slots, rates));
        let new = || {
            let now = Instant::now();
            Arc::new(Limiter {
                slots: Arc::new(Semaphore::new(slots.unwrap_or(COMMAND_SLOTS))),
                requests_per_minute: rates.0,
                tokens_per_minute: rates.1,
                queue: Default::default(),
                schedule: Mutex::new(Schedule {
                    next_request: now,
                    next_tokens: now,
                    mean_tokens: FIRST_GUESS_TOKENS,
                }),
            })
        };
        Arc::clone(self.0.lock().unwrap().entry(key).or_insert_with(new))
    }
}

impl Limiter {
    /// It books nothing until it returns, so it can be dropped.
    pub async fn acquire(self: Arc<Self>) -> Slot {
        let permit = Arc::clone(&self.slots).acquire_owned().await.expect("slots are never closed");
        let turn = self.queue.lock().await;
        let guessed_tokens = loop {
            match self.book() {
                Ok(guess) => break guess,
                // A call that ends meanwhile may have used less than was guessed.
                Err(due) => {
                    tokio::time::sleep_until(due.min(Instant::now() + Duration::from_millis(250)))
                        .await
                }
            }
        };
        drop(turn);
        Slot { limiter: self, guessed_tokens, _permit: permit }
    }

    /// The tokens that it booked, or when to ask again.
    fn book(&self) -> Result<f64, Instant> {
        let (mut schedule, now) = (self.schedule.lock().unwrap(), Instant::now());
        let due = schedule.next_request.max(schedule.next_tokens);
        if due > now {
            return Err(due);
        }
        schedule.next_request = now + time_for(1.0, self.requests_per_minute);
        schedule.next_tokens = now + time_for(schedule.mean_tokens, self.tokens_per_minute);
        Ok(schedule.mean_tokens)
    }
}

impl Slot {
    /// Puts what the call used in place of the guess.
    pub fn settle(self, usage: &Usage) {
        let rate = self.limiter.tokens_per_minute;
        let used = usage.input_tokens.saturating_add(usage.output_tokens) as f64;
        let mut schedule = self.limiter.schedule.lock().unwrap();
        let charged = schedule.next_tokens + time_for(used, rate);
        schedule.next_tokens =
            charged.checked_sub(time_for(self.guessed_tokens, rate)).unwrap_or(charged);
        if used > 0.0 {
            schedule.mean_tokens += (used - schedule.mean_tokens) / 4.0;
        }
    }
}

/// An hour at most, whatever a provider reports.
fn time_for(amount: f64, per_minute: Option<u32>) -> Duration {
    per_minute.map_or(Duration::ZERO, |limit| MINUTE.mul_f64((amount / f64::from(limit)).min(60.0)))
}
