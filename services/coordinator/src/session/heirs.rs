//! Workers that were in the middle of a job when this coordinator took the run over. They call
//! before the replayed search has asked for their jobs again, and keep them once it does.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use evolve_domain::id::JobKey;
use evolve_domain::message::{HEARTBEAT, Token};

/// A job that is not asked for by then is no longer wanted.
const GRACE: Duration = Duration::from_secs(30);

pub struct Heirs {
    until: Instant,
    waiting: Mutex<HashMap<JobKey, Token>>,
}

impl Heirs {
    pub fn new(is_takeover: bool) -> Self {
        let until = Instant::now() + if is_takeover { GRACE } else { Duration::ZERO };
        Self { until, waiting: Mutex::default() }
    }

    fn may_be_any(&self) -> bool {
        Instant::now() < self.until
    }

    /// Gives each the time to be heard.
    pub async fn gather(&self) {
        if self.may_be_any() {
            tokio::time::sleep(HEARTBEAT + HEARTBEAT / 4).await;
        }
    }

    /// Notes a call about a job that is not owed. Says whether its worker should hold on.
    pub fn note(&self, job: JobKey, token: Token) -> bool {
        self.may_be_any() && *self.waiting.lock().unwrap().entry(job).or_insert(token) == token
    }

    pub fn take(&self, job: JobKey) -> Option<Token> {
        self.waiting.lock().unwrap().remove(&job).filter(|_| self.may_be_any())
    }
}
