//! Measures what confinement adds to a run: `overhead [RUNS [PROGRAM ARGUMENT...]]`.

use std::env;
use std::time::{Duration, Instant};

use evolve_domain::settings::{Command, Confinement, Network};
use evolve_sandbox::attempt;

#[tokio::main]
async fn main() {
    let mut arguments = env::args().skip(1);
    let runs = arguments.next().map_or(200, |runs| runs.parse().expect("RUNS is a number"));
    let mut argv: Vec<_> = arguments.collect();
    if argv.is_empty() {
        argv.push("true".into());
    }
    let command =
        Command { argv, env: Vec::new(), timeout: Duration::from_secs(600), confinement: None };
    let confinement =
        Confinement { read: Vec::new(), network: Network::Any(false), enforced: true };
    let untrusted = Command { confinement: Some(confinement), ..command.clone() };
    let folder = tempfile::tempdir().expect("a temporary folder");
    let folder = folder.path();

    let (mut confined_times, mut plain_times) = (Vec::new(), Vec::new());
    for run in 0..runs {
        let start = Instant::now();
        let confined = attempt(&untrusted, folder, b"").await;
        confined_times.push(start.elapsed());
        let start = Instant::now();
        let plain = attempt(&command, folder, b"").await;
        plain_times.push(start.elapsed());
        if run == 0 {
            println!("confined: {confined:?}\nplain:    {plain:?}");
        }
    }
    let (confined, plain) = (median(confined_times), median(plain_times));
    println!("median of {runs}: {confined:.1?} confined, {plain:.1?} plain");
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}
