//! Limits on memory, file size and processes.

use std::fs;
use std::time::Duration;

use libc::c_int;
use nix::unistd::{Pid, getpgid};

const MOST_MEMORY_GIB: u64 = 8;
const LARGEST_FILE_GIB: u64 = 1;
const MOST_PROCESSES: usize = 256;
const MOST_NEW_THREADS: u64 = 4_096;
const CENSUS_INTERVAL: Duration = Duration::from_millis(200);

/// Each resource that the kernel limits, with its limit.
pub fn per_process() -> Vec<(c_int, u64)> {
    let mut limits = vec![
        // Not the address space, of which node reserves far more than it uses.
        (libc::RLIMIT_DATA as c_int, MOST_MEMORY_GIB << 30),
        (libc::RLIMIT_FSIZE as c_int, LARGEST_FILE_GIB << 30),
        (libc::RLIMIT_CORE as c_int, 0),
    ];
    // This one counts all of the user's threads, so it must lie above those that already run.
    limits.extend(threads_now().map(|now| (libc::RLIMIT_NPROC as c_int, now + MOST_NEW_THREADS)));
    limits
}

fn threads_now() -> Option<u64> {
    let load = fs::read_to_string("/proc/loadavg").ok()?;
    load.split_once('/')?.1.split(' ').next()?.parse().ok()
}

/// Ends when `group` as a whole uses too much, and says how. The kernel's limits do not add up
/// memory over processes, and do not limit root's forking.
pub async fn excess(group: Pid) -> String {
    loop {
        tokio::time::sleep(CENSUS_INTERVAL).await;
        let members = members(group);
        if members.len() > MOST_PROCESSES {
            return format!("ran more than {MOST_PROCESSES} processes at once");
        }
        if members.into_iter().filter_map(memory_kib).sum::<u64>() > MOST_MEMORY_GIB << 20 {
            return format!("used more than {MOST_MEMORY_GIB} GiB of memory");
        }
    }
}

/// All but the leader, which is the watchdog.
fn members(group: Pid) -> Vec<Pid> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let ids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    ids.map(Pid::from_raw).filter(|&id| id != group && getpgid(Some(id)) == Ok(group)).collect()
}

/// Resident memory that no file on disk backs.
fn memory_kib(process: Pid) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let field = |name| -> Option<u64> {
        let value = status.lines().find_map(|line| line.strip_prefix(name))?;
        value.split_whitespace().next()?.parse().ok()
    };
    Some(field("RssAnon:")? + field("RssShmem:")?)
}
