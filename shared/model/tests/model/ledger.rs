//! A meter that records what one caller at a time spends.

use std::sync::Mutex;

use async_trait::async_trait;
use evolve_domain::message::{Interruption, Ticket};
use evolve_domain::money::{Usage, Usd};
use evolve_model::Meter;

#[derive(Default)]
pub struct Ledger {
    cap: Option<Usd>,
    open: Mutex<Option<(Ticket, Usd)>>,
    settled: Mutex<Vec<(Usd, Option<Usage>)>>,
}

impl Ledger {
    pub fn capped(cap: Usd) -> Self {
        Self { cap: Some(cap), ..Self::default() }
    }

    /// Each attempt's cost in dollars, where it is known.
    pub fn costs(&self) -> Vec<Option<f64>> {
        assert!(self.open.lock().unwrap().is_none(), "a reservation was never settled");
        let settled = self.settled.lock().unwrap();
        settled.iter().map(|(_, usage)| usage.map(|usage| usage.usd.dollars())).collect()
    }

    pub fn first_reservation(&self) -> Usd {
        self.settled.lock().unwrap()[0].0
    }
}

#[async_trait]
impl Meter for Ledger {
    async fn reserve(&self, account: &str, worst: Usd) -> Result<Ticket, Interruption> {
        assert_eq!(account, "agent");
        if self.cap.is_some_and(|cap| worst > cap) {
            return Err(Interruption::OverBudget);
        }
        let ticket = Ticket::random();
        let held = self.open.lock().unwrap().replace((ticket, worst));
        assert!(held.is_none(), "a reservation was held between attempts");
        Ok(ticket)
    }

    async fn settle(&self, ticket: Ticket, usage: Option<Usage>) {
        let (held, worst) = self.open.lock().unwrap().take().unwrap();
        assert_eq!(held, ticket);
        assert!(usage.is_none_or(|usage| usage.usd <= worst), "{usage:?} exceeds {worst}");
        self.settled.lock().unwrap().push((worst, usage));
    }
}
