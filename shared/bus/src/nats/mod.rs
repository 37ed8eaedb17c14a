//! The bus of a cluster: a JetStream work queue for jobs, and core NATS for requests.

mod connect;

use std::collections::HashMap;
use std::fmt::Display;
use std::time::{Duration, Instant};

use async_nats::connection::State;
use async_nats::jetstream::consumer::{PullConsumer, pull};
use async_nats::jetstream::{self, stream};
use async_nats::{Client, HeaderMap, Message, RequestErrorKind};
use async_trait::async_trait;
use bytes::Bytes;
use evolve_domain::message::Role;
use evolve_telemetry::TRACEPARENT;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};
use tokio::sync::Mutex;

pub use self::connect::NatsSettings;
use crate::{Bus, Delivery, Error, Incoming, check_size};

const STREAM: &str = "EVOLVE_JOBS";
const PULL_TIME: Duration = Duration::from_secs(3);
const BETWEEN_LOOKS_FOR_A_QUEUE: Duration = Duration::from_millis(200);
/// The queues are made again this often, in case somebody has deleted one.
const QUEUES_TRUSTED_FOR: Duration = Duration::from_secs(30);
/// The coordinator reissues a job that is still owed, so an old copy is only clutter.
const JOB_LIFETIME: Duration = Duration::from_secs(300);

pub struct Nats {
    client: Client,
    jetstream: jetstream::Context,
    consumers: Mutex<HashMap<Role, PullConsumer>>,
    queues_made: Mutex<Option<Instant>>,
}

impl Nats {
    pub async fn connect(settings: &NatsSettings) -> Result<Self, Error> {
        let client = connect::connect(settings).await?;
        if !client.server_info().jetstream {
            return Err(unavailable("the server has JetStream off"));
        }
        let jetstream = jetstream::new(client.clone());
        Ok(Self { client, jetstream, consumers: Mutex::default(), queues_made: Mutex::default() })
    }

    /// Whoever adds jobs makes the queues, so a worker's user needs no right but to take from its own.
    async fn make_queues(&self, made_after: Option<Instant>) -> Result<(), Error> {
        let mut made = self.queues_made.lock().await;
        if made.is_some() && *made >= made_after {
            return Ok(());
        }
        let config = stream::Config {
            name: STREAM.to_owned(),
            subjects: vec!["evolve.jobs.*".to_owned()],
            retention: stream::RetentionPolicy::WorkQueue,
            max_age: JOB_LIFETIME,
            ..Default::default()
        };
        let stream = self.jetstream.get_or_create_stream(config).await.map_err(unavailable)?;
        for role in Role::ALL {
            let config = pull::Config {
                durable_name: Some(role.as_str().to_owned()),
                filter_subject: queue_subject(role),
                ..Default::default()
            };
            let _: PullConsumer =
                stream.get_or_create_consumer(role.as_str(), config).await.map_err(unavailable)?;
        }
        *made = Some(Instant::now());
        Ok(())
    }

    /// `None` until a coordinator has made it.
    async fn consumer(&self, role: Role) -> Option<PullConsumer> {
        let mut consumers = self.consumers.lock().await;
        if let Some(consumer) = consumers.get(&role) {
            return Some(consumer.clone());
        }
        let consumer: PullConsumer =
            self.jetstream.get_consumer_from_stream(role.as_str(), STREAM).await.ok()?;
        consumers.insert(role, consumer.clone());
        Some(consumer)
    }

    async fn publish(&self, role: Role, job: Bytes) -> Result<(), Error> {
        // No message id is set: the server would drop a deliberate reissue as a duplicate.
        let sent = self.jetstream.publish_with_headers(queue_subject(role), headers(), job).await;
        sent.map_err(unavailable)?.await.map(drop).map_err(unavailable)
    }

    /// The client would hold a message back and send it later, when it is no longer wanted.
    fn check_ready(&self, body: &Bytes) -> Result<(), Error> {
        check_size(body)?;
        self.is_connected().then_some(()).ok_or_else(|| unavailable("NATS is away"))
    }
}

#[async_trait]
impl Bus for Nats {
    fn is_connected(&self) -> bool {
        self.client.connection_state() == State::Connected
    }

    async fn enqueue(&self, role: Role, job: Bytes) -> Result<(), Error> {
        self.check_ready(&job)?;
        let now = Instant::now();
        self.make_queues(now.checked_sub(QUEUES_TRUSTED_FOR)).await?;
        if self.publish(role, job.clone()).await.is_ok() {
            return Ok(());
        }
        // The server may have come back without its store.
        self.check_ready(&job)?;
        self.make_queues(Some(now)).await?;
        self.publish(role, job).await
    }

    async fn take(&self, role: Role, most: usize) -> Result<BoxStream<'static, Delivery>, Error> {
        let consumer = if self.is_connected() { self.consumer(role).await } else { None };
        let Some(consumer) = consumer else {
            tokio::time::sleep(BETWEEN_LOOKS_FOR_A_QUEUE).await;
            return Ok(futures::stream::empty().boxed());
        };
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
            delivery(message.message)
        });
        Ok(jobs.boxed())
    }

    async fn request(&self, address: &str, body: Bytes) -> Result<Bytes, Error> {
        self.check_ready(&body)?;
        match self.client.request_with_headers(call_subject(address), headers(), body).await {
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
        let incoming = requests.map(move |request| {
            let (client, inbox) = (client.clone(), request.reply.clone());
            let reply = async move |body| {
                if let Some(inbox) = inbox {
                    client.publish(inbox, body).await.ok();
                }
            };
            Incoming {
                delivery: delivery(request),
                reply: Box::new(move |body| async move { reply(body).await }.boxed()),
            }
        });
        Ok(incoming.boxed())
    }
}

fn headers() -> HeaderMap {
    let mut headers = HeaderMap::new();
    if let Some(span) = evolve_telemetry::traceparent() {
        headers.insert(TRACEPARENT, span);
    }
    headers
}

fn delivery(message: Message) -> Delivery {
    let traceparent =
        message.headers.and_then(|headers| Some(headers.get(TRACEPARENT)?.to_string()));
    Delivery { body: message.payload, traceparent }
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
