//! Waiting for a person. Work under way finishes, no more begins, and the run's clock stops.

use std::time::Duration;

use evolve_domain::message::Interruption;
use evolve_domain::review::{Answer, Question};
use tokio::sync::{Mutex, RwLock, RwLockReadGuard};

use super::Session;

const BETWEEN_LOOKS: Duration = Duration::from_millis(200);

#[derive(Default)]
pub(super) struct Reviewer {
    /// They are asked one thing at a time.
    attention: Mutex<()>,
    /// Work shares it, and a wait takes it all.
    floor: RwLock<()>,
}

impl Reviewer {
    pub fn is_asked(&self) -> bool {
        self.attention.try_lock().is_err()
    }
}

struct StoppedClock<'a>(&'a Session);

impl Drop for StoppedClock<'_> {
    fn drop(&mut self) {
        self.0.cashier.ledger().run_clock(true);
    }
}

impl Session {
    /// Holds work back while a person is asked, so that the wait spends nothing.
    pub async fn turn_to_work(&self) -> RwLockReadGuard<'_, ()> {
        self.reviewer.floor.read().await
    }

    pub async fn ask_reviewer(&self, question: &Question) -> Result<Answer, Interruption> {
        let _attention = self.reviewer.attention.lock().await;
        // A pause leaves open the question that was, so that it can be answered meanwhile.
        if self.is_halted() {
            return Err(Interruption::Cancelled);
        }
        self.store.put_question(&self.lease, question).await?;
        tokio::select! {
            answer = self.await_answer(question) => answer,
            never = self.stand_still() => never,
            () = self.halted.cancelled() => Err(Interruption::Cancelled),
        }
    }

    async fn await_answer(&self, question: &Question) -> Result<Answer, Interruption> {
        loop {
            if let Some(answer) = self.store.answer(self.run(), question.id()).await? {
                return Ok(answer);
            }
            tokio::time::sleep(BETWEEN_LOOKS).await;
        }
    }

    async fn stand_still<Never>(&self) -> Never {
        let _floor = self.reviewer.floor.write().await;
        self.cashier.ledger().run_clock(false);
        let _clock = StoppedClock(self);
        std::future::pending().await
    }
}
