//! Leases money and model slots to workers.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use evolve_domain::message::{Interruption, Reserve, Settle, Ticket, Token};

use evolve_domain::settings::Settings;
use evolve_store::{Lease, Store};
use tokio::sync::Notify;

use super::slots::Slot;
use super::{Ledger, Slots};

pub struct Cashier {
    store: Store,
    lease: Lease,
    settings: Arc<Settings>,
    slots: Arc<Slots>,
    ledger: Mutex<Ledger>,
    /// Locked before the ledger.
    unsettled: Mutex<HashMap<Ticket, OpenCall>>,
    call_ended: Notify,
}

struct OpenCall {
    call: Reserve,
    /// Who is making the call. `None` once that worker is lost: the cost may then never be known.
    caller: Option<(Token, Slot)>,
}

impl Cashier {
    pub fn new(
        store: Store,
        lease: Lease,
        settings: Arc<Settings>,
        slots: Arc<Slots>,
        ledger: Ledger,
        unsettled: Vec<Reserve>,
    ) -> Self {
        let unsettled =
            unsettled.into_iter().map(|call| (call.ticket, OpenCall { call, caller: None }));
        let (ledger, unsettled) = (Mutex::new(ledger), Mutex::new(unsettled.collect()));
        Self { store, lease, settings, slots, ledger, unsettled, call_ended: Notify::new() }
    }

    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap()
    }

    /// Waits for a slot and for the money. It books the call only as it returns, so it can be
    /// dropped. [`Self::record`] must follow before the call is sent.
    pub async fn admit(&self, call: &Reserve, caller: Token) -> Result<(), Interruption> {
        if self.unsettled.lock().unwrap().contains_key(&call.ticket) {
            return Ok(());
        }
        let slot = self.slots.of(&self.settings, &call.account).acquire().await;
        loop {
            let call_ended = self.call_ended.notified();
            {
                let mut unsettled = self.unsettled.lock().unwrap();
                let mut ledger = self.ledger();
                if unsettled.contains_key(&call.ticket) {
                    return Ok(());
                }
                if ledger.admits(call)? {
                    ledger.reserve(call);
                    unsettled.insert(
                        call.ticket,
                        OpenCall { call: call.clone(), caller: Some((caller, slot)) },
                    );
                    return Ok(());
                }
            }
            call_ended.await;
        }
    }

    /// Makes the reservation outlive a crash. If it cannot, the call is not sent and costs nothing.
    pub async fn record(&self, call: &Reserve) -> Result<(), Interruption> {
        Ok(self.store.reserve(&self.lease, call).await.inspect_err(|_| self.void(call))?)
    }

    /// Takes back an admitted call that will not be sent.
    pub fn void(&self, call: &Reserve) {
        self.close(&Settle { ticket: call.ticket, usage: Some(Default::default()) });
    }

    pub async fn settle(&self, settle: &Settle) -> Result<(), Interruption> {
        match (self.close(settle), settle.usage) {
            (Some(call), Some(usage)) => Ok(self.store.settle(&self.lease, &call, usage).await?),
            _ => Ok(()),
        }
    }

    /// Frees the slots of a worker that is gone. Its reservations stay.
    pub fn abandon(&self, caller: Token) {
        for open in self.unsettled.lock().unwrap().values_mut() {
            if open.caller.take_if(|(token, _)| *token == caller).is_some() {
                self.ledger().land(&open.call);
            }
        }
        self.call_ended.notify_waiters();
    }

    /// Returns the call, if it was still open.
    fn close(&self, settle: &Settle) -> Option<Reserve> {
        let mut unsettled = self.unsettled.lock().unwrap();
        let open = unsettled.remove(&settle.ticket)?;
        let mut ledger = self.ledger();
        if open.caller.is_some() {
            ledger.land(&open.call);
        }
        if let Some(usage) = settle.usage {
            ledger.settle(&open.call, usage);
            evolve_telemetry::metrics::count_call(&open.call.account, &usage);
            open.caller.into_iter().for_each(|(_, slot)| slot.settle(&usage));
        }
        self.call_ended.notify_waiters();
        Some(open.call)
    }
}
