//! The agent's own time: its tools and scripts, and not its waits for the model.

use std::time::Duration;

use evolve_domain::trajectory::Ending;
use tokio::time::{Instant, sleep_until};

use super::Halt;

pub struct Clock {
    allowed: Duration,
    deadline: Instant,
}

impl Clock {
    pub fn start(allowed: Duration) -> Self {
        Self { allowed, deadline: Instant::now() + allowed }
    }

    /// Drops `work` when time is up, and then names `what` as the cause.
    pub async fn limit<T>(&self, what: &str, work: impl Future<Output = T>) -> Result<T, Halt> {
        tokio::select! {
            biased;
            () = sleep_until(self.deadline) => {
                let seconds = self.allowed.as_secs();
                Err(Halt::Ended(Ending::TimedOut, format!("{what} was still running after {seconds} s")))
            }
            done = work => Ok(done),
        }
    }

    pub async fn stop_for<T>(&mut self, wait: impl Future<Output = T>) -> T {
        let start = Instant::now();
        let done = wait.await;
        self.deadline += start.elapsed();
        done
    }
}
