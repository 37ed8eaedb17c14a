//! What a service tells the coordinators of itself.

use std::sync::LazyLock;
use std::time::SystemTime;

use evolve_bus::Bus;
use evolve_domain::cluster::{Member, NOTICES, Notice, ROLL_CALL, SetAside};
use evolve_domain::id::RunId;
use evolve_domain::message;
use evolve_domain::text::shorten;

const LONGEST_CAUSE: usize = 1_000;

/// This process, by its host and id.
pub static NAME: LazyLock<String> = LazyLock::new(|| {
    let host = nix::unistd::gethostname().unwrap_or_default();
    format!("{}:{}", host.to_string_lossy(), std::process::id())
});

/// This process in one role.
pub fn member(role: &str, busy: usize, slots: Option<usize>, is_draining: bool) -> Member {
    let version = env!("CARGO_PKG_VERSION").to_owned();
    Member { name: NAME.clone(), role: role.to_owned(), version, busy, slots, is_draining }
}

/// Says that this service is there for as long as `work` lasts, and then that it has left.
pub async fn present_during(
    bus: &dyn Bus,
    member: impl Fn() -> Member,
    work: impl Future<Output = ()>,
) {
    let answer_roll_calls = async {
        loop {
            tell(bus, &Notice::Present(member())).await;
            tokio::time::sleep(ROLL_CALL).await;
        }
    };
    tokio::select! {
        biased;
        never = answer_roll_calls => never,
        () = work => tell(bus, &Notice::Left(member())).await,
    }
}

/// Reports something that nobody will go on with.
pub async fn set_aside(bus: &dyn Bus, role: &'static str, run: Option<RunId>, cause: &str) {
    tell(bus, &Notice::SetAside(note_set_aside(role, run, cause))).await;
}

/// Logs and counts it.
pub fn note_set_aside(role: &'static str, run: Option<RunId>, cause: &str) -> SetAside {
    let cause = shorten(cause, LONGEST_CAUSE).into_owned();
    tracing::warn!(cause, "set aside");
    evolve_telemetry::metrics::count_set_aside(role);
    let at = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    SetAside { role: role.to_owned(), run, cause, at }
}

/// In one process nobody listens, and on a cluster the log has it too.
async fn tell(bus: &dyn Bus, notice: &Notice) {
    tokio::time::timeout(ROLL_CALL, bus.request(NOTICES, message::encode(notice))).await.ok();
}
