//! The bus of a single process: channels.

use std::collections::HashMap;
use std::sync::Mutex;

use async_channel::{Receiver, Sender, WeakReceiver};
use async_trait::async_trait;
use bytes::Bytes;
use evolve_domain::message::Role;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};
use tokio::sync::oneshot;

use crate::{Bus, Delivery, Error, Incoming, REQUEST_TIMEOUT, check_size};

type Address = (Sender<Incoming>, WeakReceiver<Incoming>);

pub struct InProcess {
    queues: HashMap<Role, (Sender<Delivery>, Receiver<Delivery>)>,
    addresses: Mutex<HashMap<String, Address>>,
}

impl Default for InProcess {
    fn default() -> Self {
        let queues = Role::ALL.map(|role| (role, async_channel::unbounded())).into();
        Self { queues, addresses: Mutex::default() }
    }
}

#[async_trait]
impl Bus for InProcess {
    fn is_connected(&self) -> bool {
        true
    }

    async fn enqueue(&self, role: Role, job: Bytes) -> Result<(), Error> {
        check_size(&job)?;
        self.queues[&role]
            .0
            .send(traced(job))
            .await
            .map_err(|error| Error::Unavailable(error.to_string()))
    }

    async fn take(&self, role: Role, most: usize) -> Result<BoxStream<'static, Delivery>, Error> {
        Ok(self.queues[&role].1.clone().take(most).boxed())
    }

    async fn request(&self, address: &str, body: Bytes) -> Result<Bytes, Error> {
        check_size(&body)?;
        let (sender, reply) = oneshot::channel();
        let reply_with = move |body| async { drop(sender.send(body)) }.boxed();
        let incoming = Incoming { delivery: traced(body), reply: Box::new(reply_with) };
        let listeners =
            self.addresses.lock().unwrap().get(address).map(|(sender, _)| sender.clone());
        if listeners.is_none_or(|listeners| listeners.try_send(incoming).is_err()) {
            return Err(Error::NoResponder(address.to_owned()));
        }
        match tokio::time::timeout(REQUEST_TIMEOUT, reply).await {
            Ok(Ok(body)) => Ok(body),
            _ => Err(Error::Unavailable(format!("`{address}` did not reply"))),
        }
    }

    async fn listen(&self, address: &str) -> Result<BoxStream<'static, Incoming>, Error> {
        let mut addresses = self.addresses.lock().unwrap();
        addresses.retain(|_, (sender, _)| !sender.is_closed());
        let shared = addresses.get(address).and_then(|(_, receiver)| receiver.upgrade());
        let receiver = shared.unwrap_or_else(|| {
            let (sender, receiver) = async_channel::unbounded();
            addresses.insert(address.to_owned(), (sender, receiver.downgrade()));
            receiver
        });
        Ok(receiver.boxed())
    }
}

fn traced(body: Bytes) -> Delivery {
    Delivery { body, traceparent: evolve_telemetry::traceparent() }
}
