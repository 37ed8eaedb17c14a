//! A policy as a state machine: observations go in one at a time, and effects come out.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};

use evolve_domain::id::Digest;
use evolve_domain::run::Stop;
use futures::FutureExt;
use futures::channel::oneshot;
use futures::future::BoxFuture;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Run;
use super::effect::{Effect, Observation};
use crate::policy::Policy;

/// One line of the journal.
#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    /// Effects are numbered in the order that the policy asks for them.
    pub effect: u64,
    /// A digest of what was asked. If a replayed policy asks otherwise, its code has changed.
    pub request: Digest,
    pub observation: Observation,
}

pub struct Asked {
    pub number: u64,
    pub request: Digest,
    pub effect: Effect,
    /// Where the search was. Effects of one place share a trace.
    pub place: Arc<str>,
}

/// The policy's side of the machine.
#[derive(Clone, Default)]
pub struct Port(Arc<Mutex<Pending>>, Arc<str>);

#[derive(Default)]
struct Pending {
    asked: u64,
    unstarted: BTreeMap<u64, Asked>,
    waiting: BTreeMap<u64, (Digest, oneshot::Sender<Observation>)>,
    /// A result did not have the type that the policy now expects.
    misread: bool,
}

impl Port {
    pub fn at(&self, place: &str) -> Self {
        Self(Arc::clone(&self.0), place.into())
    }

    pub fn place(&self) -> &str {
        &self.1
    }

    pub async fn perform<T: DeserializeOwned>(&self, effect: Effect) -> Result<T, Stop> {
        let (answer, observation) = oneshot::channel();
        {
            let mut pending = self.0.lock().unwrap();
            let (number, request) = (pending.asked, Digest::of(&effect));
            pending.asked += 1;
            let place = Arc::clone(&self.1);
            pending.unstarted.insert(number, Asked { number, request, effect, place });
            pending.waiting.insert(number, (request, answer));
        }
        match observation.await {
            Ok(Observation::OverBudget) => return Err(Stop::Budget),
            Ok(Observation::Result(result)) => match serde_json::from_value(result) {
                Ok(result) => return Ok(result),
                Err(_) => self.0.lock().unwrap().misread = true,
            },
            Err(oneshot::Canceled) => {}
        }
        std::future::pending().await
    }
}

pub struct Machine {
    pub run: Arc<Run>,
    pub stop: Option<Stop>,
    port: Port,
    policy: BoxFuture<'static, Stop>,
}

#[derive(Default)]
struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::SeqCst);
    }
}

impl Machine {
    pub fn start(policy: Policy, run: impl FnOnce(Port) -> Run) -> Self {
        let port = Port::default();
        let run = Arc::new(run(port.clone()));
        let own = Arc::clone(&run);
        let search = async move {
            own.inherit().await?;
            policy(&own).await
        };
        let policy = search.map(|ended| ended.unwrap_or_else(|stop| stop)).boxed();
        let mut machine = Self { run, stop: None, port, policy };
        machine.advance();
        machine
    }

    /// Hands over one observation. `false` if the policy did not ask for it, or cannot read it.
    pub fn observe(&mut self, entry: Entry) -> bool {
        // Results that were journalled together with the one that ended the search.
        if self.stop.is_some() {
            return true;
        }
        let waiting = {
            let mut pending = self.port.0.lock().unwrap();
            pending.unstarted.remove(&entry.effect);
            pending.waiting.remove(&entry.effect)
        };
        let Some((_, answer)) = waiting.filter(|(request, _)| *request == entry.request) else {
            return false;
        };
        let _ = answer.send(entry.observation);
        self.advance();
        !self.port.0.lock().unwrap().misread
    }

    /// The effects that are asked for, and neither answered nor handed out before.
    pub fn take_effects(&mut self) -> Vec<Asked> {
        std::mem::take(&mut self.port.0.lock().unwrap().unstarted).into_values().collect()
    }

    /// Polls until the policy waits on effects alone, so that its state depends on nothing but the
    /// observations so far.
    fn advance(&mut self) {
        let woken = Arc::new(Woken(AtomicBool::new(true)));
        let waker = Waker::from(Arc::clone(&woken));
        while self.stop.is_none() && woken.0.swap(false, Ordering::SeqCst) {
            if let Poll::Ready(stop) = self.policy.as_mut().poll(&mut Context::from_waker(&waker)) {
                self.stop = Some(stop);
            }
        }
    }
}
