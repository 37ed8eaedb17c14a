pub mod browser;
pub mod model;
pub mod project;
pub mod provider;
pub mod python;
pub mod servers;
pub mod site;
pub mod world;

use std::time::{Duration, Instant};

/// Waits for something that must happen. The limit only keeps a broken test from hanging.
#[track_caller]
pub fn wait_until(what: &str, mut happened: impl FnMut() -> bool) {
    let start = Instant::now();
    while !happened() {
        assert!(start.elapsed() < Duration::from_secs(180), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[track_caller]
pub fn assert_has(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "{wanted:?} is not in:\n{text}");
}

/// The status and body of a request by curl.
pub fn curl(arguments: &[&str]) -> (u16, String) {
    let mut curl = std::process::Command::new("curl");
    let printed = project::Process::start(
        curl.args(["-s", "--noproxy", "*", "-w", "\n%{http_code}"]).args(arguments),
    )
    .wait()
    .stdout;
    let (body, status) = printed.rsplit_once('\n').unwrap();
    (status.parse().unwrap(), body.to_owned())
}

/// One below the kernel's own range, so that no connection takes it while its server is down.
pub fn free_port() -> u16 {
    static TAKEN: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(0);
    let next = || {
        let taken = TAKEN.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        (12_000 + (std::process::id() % 18 * 1_000 + taken) % 18_000) as u16
    };
    std::iter::repeat_with(next)
        .find(|&port| std::net::TcpListener::bind(("127.0.0.1", port)).is_ok())
        .unwrap()
}
