//! What the child does between fork and exec.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};

use landlock::AccessFs;
use libc::{c_int, c_long, c_uint};
use seccompiler::BpfProgram;
use tokio::process::Command;

// From the kernel's headers.
const CAPABILITY_VERSION_3: u32 = 0x2008_0522;
const LANDLOCK_RULE_PATH_BENEATH: c_int = 1;

#[repr(C, packed)]
struct PathBeneath {
    allowed_access: u64,
    parent_fd: c_int,
}

/// Built before the fork, because the child must not allocate.
pub struct Rules {
    pub ruleset: OwnedFd,
    pub filters: Vec<BpfProgram>,
    pub limits: Vec<(c_int, u64)>,
}

#[allow(unsafe_code)]
pub fn install(process: &mut Command, rules: Rules) {
    // SAFETY: the hook only makes system calls, and neither allocates nor locks. Each pointer is to
    // a live value with the layout that its call expects.
    unsafe {
        process.pre_exec(move || {
            for &(resource, most) in &rules.limits {
                let mut limit = libc::rlimit64 { rlim_cur: 0, rlim_max: 0 };
                checked(libc::getrlimit64(resource as _, &mut limit))?;
                limit.rlim_cur = limit.rlim_cur.min(most);
                limit.rlim_max = limit.rlim_max.min(most);
                checked(libc::setrlimit64(resource as _, &limit))?;
            }
            // Landlock does not check files that are already open.
            checked(libc::syscall(
                libc::SYS_close_range,
                3,
                c_uint::MAX,
                libc::CLOSE_RANGE_CLOEXEC,
            ))?;

            // Root loses its capabilities, and cannot get them back by running a program.
            nix::sys::prctl::set_no_new_privs()?;
            let (mut this_process, no_capabilities) = ([CAPABILITY_VERSION_3, 0], [0_u32; 6]);
            checked(libc::syscall(
                libc::SYS_capset,
                &raw mut this_process,
                &raw const no_capabilities,
            ))?;

            // Only the child can name its own entry in /proc. Most programs can do without it.
            let ruleset = rules.ruleset.as_raw_fd();
            let own_entry = PathBeneath {
                allowed_access: (AccessFs::ReadFile | AccessFs::ReadDir).bits(),
                parent_fd: libc::open(c"/proc/self".as_ptr(), libc::O_PATH | libc::O_CLOEXEC),
            };
            libc::syscall(
                libc::SYS_landlock_add_rule,
                ruleset,
                LANDLOCK_RULE_PATH_BENEATH,
                &raw const own_entry,
                0,
            );
            checked(libc::syscall(libc::SYS_landlock_restrict_self, ruleset, 0))?;

            for filter in &rules.filters {
                seccompiler::apply_filter(filter).map_err(|_| io::Error::last_os_error())?;
            }
            Ok(())
        });
    }
}

fn checked(result: impl Into<c_long>) -> io::Result<()> {
    if result.into() < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
