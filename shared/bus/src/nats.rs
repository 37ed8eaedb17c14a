//! The bus of a cluster: a JetStream work queue for jobs, and core NATS for requests.

use std::collections::HashMap;
use std::fmt::Display;
use std::time::Duration;

use async_nats::jetstream::consumer::{PullConsumer, pull};
use async_nats::jetstream::{self, stream};
use async_nats::{Client, ConnectOptions, RequestErrorKind, ServerAddr};
use async_trait::async_trait;
use bytes::Bytes;
use evolve_domain::message::Role;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};
use tokio::sync::Mutex;

use crate::{Bus, Error, Incoming, REQUEST_TIMEOUT, check_size};

const STREAM: &str = "EVOLVE_JOBS";
const PULL_TIME: Duration = Duration::from_secs(3);
/// The coordinator reissues a job that is still owed, so an old copy is only clutter.
const JOB_LIFETIME: Duration = Duration::from_secs(300);

pub struct Nats {
    client: Client,
    jetstream: jetstream::Context,
    consumers: Mutex<HashMap<Role, PullConsumer>>,
}

impl Nats {
    pub async fn connect(url: &str) -> Result<Self, Error> {
        let address: ServerAddr = url.parse().map_err(|_| unavailable("its URL cannot be read"))?;
        let options = match (address.username(), address.password()) {
            (Some(user), Some(password)) => {
                ConnectOptions::with_user_and_password(user.into(), password.into())
            }
            (Some(token), None) => ConnectOptions::with_token(token.into()),
            _ => ConnectOptions::new(),
        };
        let client = options
            .request_timeout(Some(REQUEST_TIMEOUT))
            .connect(address)
            .await
            .map_err(unavailable)?;
        let nats =
            Self { jetstream: jetstream::new(client.clone()), client, consumers: Mutex::default() };
        nats.stream().await?;
        Ok(nats)
    }

    async fn stream(&self) -> Result<stream::Stream, Error> {
        let config = stream::Config {
            name: STREAM.to_owned(),
            subjects: vec!["evolve.jobs.*".to_owned()],
            retention: stream::RetentionPolicy::WorkQueue,
            max_age: JOB_LIFETIME,
            ..Default::default()
        };
        self.jetstream.get_or_create_stream(config).await.map_err(unavailable)
    }

    async fn consumer(&self, role: Role) -> Result<PullConsumer, Error> {
        let mut consumers = self.consumers.lock().await;
        if let Some(consumer) = consumers.get(&role) {
            return Ok(consumer.clone());
        }
        let config = pull::Config {
            durable_name: Some(role.as_str().to_owned()),
            filter_subject: queue_subject(role),
            ..Default::default()
        };
        let stream = self.stream().await?;
        let consumer =
            stream.get_or_create_consumer(role.as_str(), config).await.map_err(unavailable)?;
        consumers.insert(role, consumer.clone());
        Ok(consumer)
    }

    async fn publish(&self, role: Role, job: Bytes) -> Result<(), Error> {
        // No message id is set: the server would drop a deliberate reissue as a duplicate.
        let sent = self.jetstream.publish(queue_subject(role), job).await.map_err(unavailable)?;
        sent.await.map(drop).map_err(unavailable)
    }
}

#[async_trait]
impl Bus for Nats {
    async fn enqueue(&self, role: Role, job: Bytes) -> Result<(), Error> {
        check_size(&job)?;
        if self.publish(role, job.clone()).await.is_ok() {
            return Ok(());
        }
        // The server may have come back without its store.
        self.stream().await?;
        self.publish(role, job).await
    }

    async fn take(&self, role: Role, most: usize) -> Result<BoxStream<'static, Bytes>, Error> {
        let consumer = self.consumer(role).await?;
        let batch = consumer.batch().max_messages(most).expires(PULL_TIME).messages().await;
        let mut batch = batch.map_err(unavailable)?;
        let Some(Ok(first)) = batch.next().await else {
            // An idle queue and a lost consumer look alike, so the next pull makes sure of it.
            self.consumers.lock().await.remove(&role);
            return Ok(futures::stream::empty().boxed());
        };
        let rest = batch.filter_map(|message| async { message.ok() });
        // A job is acknowledged at once: from here on its hold at the coordinator tracks it.
        let jobs = futures::stream::iter([first]).chain(rest).then(|message| async move {
            let _ = message.ack().await;
            message.message.payload
        });
        Ok(jobs.boxed())
    }

    async fn request(&self, address: &str, body: Bytes) -> Result<Bytes, Error> {
        check_size(&body)?;
        match self.client.request(call_subject(address), body).await {
            Ok(reply) => Ok(reply.payload),
            Err(error) if error.kind() == RequestErrorKind::NoResponders => {
                Err(Error::NoResponder(address.to_owned()))
            }
            Err(error) => Err(unavailable(error)),
        }
    }

    async fn listen(&self, address: &str) -> Result<BoxStream<'static, Incoming>, Error> {
        let requests = self.client.queue_subscribe(call_subject(address), "evolve".to_owned());
        let requests = requests.await.map_err(unavailable)?;
        self.client.flush().await.map_err(unavailable)?;
        let client = self.client.clone();
        let incoming = requests.filter_map(move |request| {
            let client = client.clone();
            std::future::ready(request.reply.map(|inbox| {
                let reply =
                    move |body| async move { drop(client.publish(inbox, body).await) }.boxed();
                Incoming { body: request.payload, reply: Box::new(reply) }
            }))
        });
        Ok(incoming.boxed())
    }
}

fn queue_subject(role: Role) -> String {
    format!("evolve.jobs.{}", role.as_str())
}

fn call_subject(address: &str) -> String {
    format!("evolve.calls.{address}")
}

fn unavailable(error: impl Display) -> Error {
    Error::Unavailable(error.to_string())
}
