//! One suite for both buses.

use std::sync::Arc;

use bytes::Bytes;
use evolve_bus::{Bus, Error, InProcess, MAX_PAYLOAD, Nats, NatsSettings};
use evolve_domain::message::{self, Role, Undecodable};
use futures::StreamExt;

use crate::support::servers;

async fn take(bus: &dyn Bus, role: Role, count: usize) -> Vec<Bytes> {
    let mut jobs = Vec::new();
    while jobs.len() < count {
        jobs.extend(
            bus.take(role, count - jobs.len())
                .await
                .unwrap()
                .map(|job| job.body)
                .collect::<Vec<_>>()
                .await,
        );
    }
    jobs
}

async fn suite(bus: Arc<dyn Bus>) {
    // Jobs wait for a worker of their role, which takes no more than it asks for. A reissue is kept.
    for (role, job) in [
        (Role::Gating, "gate"),
        (Role::Executor, "a"),
        (Role::Executor, "a"),
        (Role::Executor, "b"),
    ] {
        bus.enqueue(role, job.into()).await.unwrap();
    }
    assert_eq!(take(&*bus, Role::Executor, 2).await, ["a", "a"]);
    assert_eq!(take(&*bus, Role::Executor, 1).await, ["b"]);
    assert_eq!(take(&*bus, Role::Gating, 1).await, ["gate"]);

    let largest = Bytes::from(vec![0; MAX_PAYLOAD]);
    bus.enqueue(Role::Optimizer, largest.clone()).await.unwrap();
    assert!(take(&*bus, Role::Optimizer, 1).await == [largest]);
    assert!(matches!(
        bus.enqueue(Role::Optimizer, vec![0; MAX_PAYLOAD + 1].into()).await,
        Err(Error::TooLarge(_))
    ));

    // A request goes to one of the listeners.
    assert!(matches!(bus.request("echo", "x".into()).await, Err(Error::NoResponder(_))));
    let (heard, mut hearings) = tokio::sync::mpsc::unbounded_channel();
    for _ in 0..2 {
        let (mut requests, heard) = (bus.listen("echo").await.unwrap(), heard.clone());
        tokio::spawn(async move {
            while let Some(request) = requests.next().await {
                heard.send(()).unwrap();
                let body = request.delivery.body.clone();
                request.reply(body).await;
            }
        });
    }
    for number in 0..20 {
        assert_eq!(bus.ask::<u32>("echo", &number).await.unwrap(), number);
    }
    assert_eq!(std::iter::from_fn(|| hearings.try_recv().ok()).count(), 20);

    let later =
        bus.request("echo", r#"{"version": 2, "body": {"new": true}}"#.into()).await.unwrap();
    assert!(matches!(message::decode::<u32>(&later), Err(Undecodable::Version(2))));
}

#[tokio::test]
async fn in_process() {
    suite(Arc::new(InProcess::default())).await;
}

#[tokio::test]
async fn nats() {
    let server = servers::Nats::start();
    suite(Arc::new(
        Nats::connect(&NatsSettings { url: server.url.clone(), ca: None }).await.unwrap(),
    ))
    .await;
}
