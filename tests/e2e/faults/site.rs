//! A cluster in which anything can be broken.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread::sleep;
use std::time::Duration;

use futures::StreamExt;
use nix::sys::signal::Signal;
use tokio::runtime::Runtime;

use super::link::{Health, Link};
use super::postgres::Postgres;
use crate::support::free_port;
use crate::support::project::{Process, binary};
use crate::support::servers::Nats;

/// Users talk to the first coordinator, and either may own a run.
pub const SERVICES: [&str; 7] =
    ["coordinator", "coordinator", "executor", "executor", "evaluator", "optimizer", "gating"];

/// A number is a place in [`SERVICES`].
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Kill(usize),
    /// It comes back believing that it still has its runs or jobs.
    Freeze(usize),
    RestartPostgres {
        mode: &'static str,
    },
    RestartNats {
        keeps_store: bool,
    },
    FromNats(usize, Health),
    FromPostgres(usize, Health),
    /// The next hundred jobs and trajectories come twice.
    Duplicate,
}

pub struct Site {
    pub url: String,
    services: Vec<Service>,
    nats: Option<Nats>,
    postgres: Postgres,
    pub duplicated: Arc<AtomicUsize>,
    runtime: Runtime,
}

struct Service {
    process: Option<Process>,
    listen: u16,
    to_nats: Link,
    to_postgres: Link,
}

impl Site {
    pub fn start() -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let (nats, postgres) = (Nats::start(), Postgres::create());
        let nats_port = nats.url.rsplit(':').next().unwrap().parse().unwrap();
        let service = |_| Service {
            process: None,
            listen: free_port(),
            to_nats: Link::to(nats_port, &runtime),
            to_postgres: Link::to(postgres.port, &runtime),
        };
        let services = Vec::from(SERVICES.map(service));
        let url = format!("http://127.0.0.1:{}", services[0].listen);
        let mut site =
            Self { url, services, nats: Some(nats), postgres, duplicated: Arc::default(), runtime };
        (0..SERVICES.len()).for_each(|at| site.launch(at));
        site
    }

    fn launch(&mut self, at: usize) {
        let Service { process, listen, to_nats, to_postgres } = &mut self.services[at];
        let arguments = format!(
            "serve {} --allow-commands --listen 127.0.0.1:{listen} --nats nats://127.0.0.1:{} --database postgres://evolve@127.0.0.1:{}/postgres",
            SERVICES[at], to_nats.port, to_postgres.port
        );
        process
            .insert(Process::start(&mut binary(&std::env::temp_dir(), &arguments)))
            .wait_for_line("ready");
    }

    /// Returns once what was broken is whole again.
    pub fn inject(&mut self, fault: Fault, lasting: Duration) {
        let partition = |link: &Link, health| {
            link.health.send_replace(health);
            sleep(lasting);
            link.health.send_replace(Health::Whole);
        };
        match fault {
            Fault::Kill(at) => {
                self.services[at].process = None;
                sleep(lasting);
                self.launch(at);
            }
            Fault::Freeze(at) => {
                let process = self.services[at].process.as_ref().unwrap();
                process.signal(Signal::SIGSTOP);
                sleep(lasting);
                process.signal(Signal::SIGCONT);
            }
            Fault::RestartPostgres { mode } => {
                self.postgres.stop(mode).ok();
                sleep(lasting);
                self.postgres.start();
            }
            Fault::RestartNats { keeps_store } => {
                self.nats =
                    self.nats.take().map(|nats| nats.restart(keeps_store, || sleep(lasting)));
            }
            Fault::FromNats(at, health) => partition(&self.services[at].to_nats, health),
            Fault::FromPostgres(at, health) => partition(&self.services[at].to_postgres, health),
            Fault::Duplicate => self.duplicate(),
        }
    }

    fn duplicate(&self) {
        let (url, duplicated) = (&self.nats.as_ref().unwrap().url, Arc::clone(&self.duplicated));
        let (nats, sent) = self.runtime.block_on(async {
            let nats = async_nats::connect(url).await.unwrap();
            let (jobs, trajectories) = (
                nats.subscribe("evolve.jobs.*").await,
                nats.subscribe("evolve.calls.trajectories").await,
            );
            (nats, futures::stream::select(jobs.unwrap(), trajectories.unwrap()))
        });
        self.runtime.spawn(async move {
            // A copy has no inbox, and is not copied again.
            let mut originals =
                sent.filter(|message| std::future::ready(message.reply.is_some())).take(100);
            while let Some(message) = originals.next().await {
                nats.publish(message.subject, message.payload).await.ok();
                duplicated.fetch_add(1, SeqCst);
            }
        });
    }

    pub fn assert_all_alive(&mut self) {
        for (service, role) in self.services.iter_mut().zip(SERVICES) {
            assert!(!service.process.as_mut().unwrap().has_ended(), "the {role} has died");
        }
    }
}
