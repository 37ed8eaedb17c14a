//! Seccomp's part: the ways out that Landlock does not cover.

use std::collections::BTreeMap;
use std::env::consts::ARCH;

use libc::{c_int, c_long};
use seccompiler::SeccompCmpOp::{self, Eq, MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCondition, SeccompFilter,
    SeccompRule, sock_filter,
};

/// These reach other processes, state that the user's processes share, or much of the kernel.
const REFUSED: &[c_long] = &[
    libc::SYS_ptrace,
    libc::SYS_process_vm_readv,
    libc::SYS_process_vm_writev,
    libc::SYS_unshare,
    libc::SYS_setns,
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_userfaultfd,
    libc::SYS_syslog,
    libc::SYS_add_key,
    libc::SYS_request_key,
    libc::SYS_keyctl,
    libc::SYS_mq_open,
    libc::SYS_mq_unlink,
    libc::SYS_msgget,
    libc::SYS_msgctl,
    libc::SYS_msgrcv,
    libc::SYS_msgsnd,
    libc::SYS_semget,
    libc::SYS_semctl,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_shmget,
    libc::SYS_shmctl,
    libc::SYS_shmat,
];

/// A filter cannot see what these are asked to do. Runtimes manage without them.
const ABSENT: &[c_long] = &[
    libc::SYS_clone3,
    libc::SYS_io_uring_setup,
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
];

/// These succeed and do nothing, so that code which asks for a new session still runs.
const IGNORED: &[c_long] = &[libc::SYS_setsid, libc::SYS_setpgid];

const SIGNALLING: &[c_long] = &[
    libc::SYS_kill,
    libc::SYS_tkill,
    libc::SYS_tgkill,
    libc::SYS_rt_sigqueueinfo,
    libc::SYS_rt_tgsigqueueinfo,
    libc::SYS_pidfd_send_signal,
];

// From the kernel's headers; libc does not have them for every target.
const SYS_FCHMODAT2: c_long = 452;
const F_SETOWN_EX: c_int = 15;
const FIOSETOWN: c_int = 0x8901;
const SIOCSPGRP: c_int = 0x8902;
const SOCK_TYPE_MASK: u64 = 0xf;
const X32_SYSCALL_BIT: u32 = 0x4000_0000;

/// Each call that changes a file's mode, with the position of that argument.
const MODE_CHANGES: &[(c_long, u8)] = &[
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_chmod, 1),
    (libc::SYS_fchmod, 1),
    (libc::SYS_fchmodat, 2),
    (SYS_FCHMODAT2, 2),
];

/// An argument's position, and what it is compared with.
type Test = (u8, SeccompCmpOp, c_int);
/// A call, when all of the tests hold.
type Case = (c_long, Vec<Test>);

pub fn filters(online: bool, signals_are_scoped: bool) -> Result<Vec<BpfProgram>, BackendError> {
    let mut refused = always(REFUSED);
    refused.push((libc::SYS_clone, vec![has_flag(0, libc::CLONE_NEWUSER)]));
    // Lowering another process's limits would kill it.
    refused.push((libc::SYS_prlimit64, vec![(0, Ne, 0)]));
    // Code that believes it made a new group, as `timeout` does, would kill the whole command by
    // signalling that group. Zero and negative ids name groups.
    refused.extend([(0, Eq, 0), has_flag(0, c_int::MIN)].map(|test| (libc::SYS_kill, vec![test])));
    for &(call, mode) in MODE_CHANGES {
        let bits = [libc::S_ISUID, libc::S_ISGID];
        refused.extend(bits.map(|bit| (call, vec![has_flag(mode, bit.cast_signed())])));
    }
    refused.extend(local_sockets());
    if !online {
        refused.extend(all_but_tcp_connections());
    }
    if !signals_are_scoped {
        refused.extend(signals());
    }
    Ok(vec![
        answer(refused, libc::EPERM)?,
        [without_x32(), answer(always(ABSENT), libc::ENOSYS)?].concat(),
        answer(always(IGNORED), 0)?,
    ])
}

/// Refused even with the network on: services such as Docker and D-Bus run programs on request.
fn local_sockets() -> Vec<Case> {
    vec![
        (libc::SYS_socket, none_of(0, &[libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK])),
        (libc::SYS_socketpair, none_of(0, &[libc::AF_UNIX])),
        // One of a pair of datagram sockets can still send to any address.
        (libc::SYS_socketpair, vec![has_type(libc::SOCK_DGRAM)]),
        (libc::SYS_socketpair, vec![has_type(libc::SOCK_RAW)]),
    ]
}

/// Landlock checks only `connect` and `bind`, and only for plain TCP.
fn all_but_tcp_connections() -> Vec<Case> {
    let mut cases = vec![
        (libc::SYS_socket, none_of(0, &[libc::AF_INET, libc::AF_INET6])),
        (libc::SYS_socket, none_of(2, &[0, libc::IPPROTO_TCP])),
        // It binds a port by itself.
        (libc::SYS_listen, Vec::new()),
        // Fast Open connects by itself.
        (libc::SYS_sendto, vec![has_flag(3, libc::MSG_FASTOPEN)]),
        (libc::SYS_sendmsg, vec![has_flag(2, libc::MSG_FASTOPEN)]),
        (libc::SYS_sendmmsg, vec![has_flag(3, libc::MSG_FASTOPEN)]),
    ];
    let other_types = (0..=SOCK_TYPE_MASK as c_int).filter(|&kind| kind != libc::SOCK_STREAM);
    cases.extend(other_types.map(|kind| (libc::SYS_socket, vec![has_type(kind)])));
    cases
}

/// A filter cannot tell whose process an id names, so no signal can be sent at all.
fn signals() -> Vec<Case> {
    // A file's owner is signalled when the file is ready.
    let owners = [
        (libc::SYS_fcntl, libc::F_SETOWN),
        (libc::SYS_fcntl, F_SETOWN_EX),
        (libc::SYS_ioctl, FIOSETOWN),
        (libc::SYS_ioctl, SIOCSPGRP),
    ];
    let owners = owners.map(|(call, request)| (call, vec![(1, Eq, request)]));
    always(SIGNALLING).into_iter().chain(owners).collect()
}

fn always(calls: &[c_long]) -> Vec<Case> {
    calls.iter().map(|&call| (call, Vec::new())).collect()
}

fn none_of(argument: u8, values: &[c_int]) -> Vec<Test> {
    values.iter().map(|&value| (argument, Ne, value)).collect()
}

fn has_flag(argument: u8, flag: c_int) -> Test {
    (argument, MaskedEq(flag as u64), flag)
}

fn has_type(socket_type: c_int) -> Test {
    (1, MaskedEq(SOCK_TYPE_MASK), socket_type)
}

/// A filter that answers `cases` with `errno`, and lets the rest through.
fn answer(cases: Vec<Case>, errno: c_int) -> Result<BpfProgram, BackendError> {
    let condition = |(argument, comparison, value): Test| {
        SeccompCondition::new(argument, SeccompCmpArgLen::Dword, comparison, value as u64)
    };
    let (unconditional, conditional): (Vec<_>, _) =
        cases.into_iter().partition(|(_, tests)| tests.is_empty());
    let mut rules = BTreeMap::<_, Vec<_>>::new();
    for (call, tests) in conditional {
        let conditions = tests.into_iter().map(condition).collect::<Result<_, _>>()?;
        rules.entry(call).or_default().push(SeccompRule::new(conditions)?);
    }
    // A call with no rules always matches, so this replaces any narrower cases.
    rules.extend(unconditional.into_iter().map(|(call, _)| (call, Vec::new())));
    let action = SeccompAction::Errno(errno.cast_unsigned());
    SeccompFilter::new(rules, SeccompAction::Allow, action, ARCH.try_into()?)?.try_into()
}

/// x86-64 has a second set of call numbers, which passes seccompiler's check of the architecture.
fn without_x32() -> BpfProgram {
    let step = |code: u32, k, jf| sock_filter { code: code as u16, jt: 0, jf, k };
    vec![
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, X32_SYSCALL_BIT, 1),
        step(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32, 0),
    ]
}

#[cfg(test)]
mod tests {
    use std::thread;

    use nix::sys::signal::kill;
    use nix::unistd::Pid;

    use super::*;

    #[test]
    fn signals_are_refused_where_landlock_cannot_scope_them() {
        for signals_are_scoped in [true, false] {
            // A filter binds only the thread that applies it.
            let filtered = thread::spawn(move || {
                for filter in filters(false, signals_are_scoped).unwrap() {
                    seccompiler::apply_filter(&filter).unwrap();
                }
                kill(Pid::this(), None).is_ok()
            });
            assert_eq!(filtered.join().unwrap(), signals_are_scoped);
        }
    }
}
