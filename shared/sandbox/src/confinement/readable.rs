//! What a confined command may read, outside its own folders.

use std::path::{self, Path, PathBuf};

use evolve_domain::Problem;
use evolve_domain::settings::{Command, Confinement};

use super::interpreter;

/// Not the whole of /usr, because container images keep projects in /usr/src.
const SYSTEM_PREFIXES: &[&str] = &["/", "/usr", "/usr/local"];
const SYSTEM_PARTS: &str = "bin sbin lib lib32 lib64 libexec include share";

/// Package stores, and the settings and facts about the machine that runtimes look up.
const SYSTEM_PATHS: &str = "
    /nix/store /home/linuxbrew/.linuxbrew/Cellar /home/linuxbrew/.linuxbrew/lib
    /dev/random /dev/urandom
    /etc/alternatives /etc/ld.so.cache /etc/ld.so.conf /etc/ld.so.conf.d /etc/fonts
    /etc/passwd /etc/group /etc/nsswitch.conf /etc/os-release /etc/debian_version
    /etc/localtime /etc/timezone /etc/locale.alias /etc/mime.types
    /etc/hosts /etc/host.conf /etc/resolv.conf /etc/gai.conf /etc/services /etc/protocols
    /etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/ca-certificates /etc/crypto-policies
    /etc/pki/ca-trust /etc/pki/tls/certs /etc/pki/tls/openssl.cnf /etc/gitconfig
    /etc/bash.bashrc
    /proc/cpuinfo /proc/meminfo /proc/stat /proc/loadavg /proc/uptime /proc/version
    /proc/filesystems /proc/sys/vm/overcommit_memory
    /sys/devices/system/cpu /sys/devices/system/node /sys/kernel/mm/transparent_hugepage
    /sys/fs/cgroup/cpu.max /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory.high";

/// The command inherits these, and cannot trust a server without what they name.
const CERTIFICATE_VARIABLES: &str =
    "SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS";

/// The paths that exist, with links resolved. `folder` is the command's, once it has one.
pub fn paths(command: &Command, confinement: &Confinement, folder: Option<&Path>) -> Vec<PathBuf> {
    let mut paths = confinement.read.clone();
    for prefix in SYSTEM_PREFIXES {
        paths.extend(interpreter::parts(Path::new(prefix), SYSTEM_PARTS));
    }
    paths.extend(SYSTEM_PATHS.split_whitespace().map(PathBuf::from));
    // Debian's Python links to its start-up file there.
    paths.extend(interpreter::python_folders(Path::new("/etc")));
    paths.extend(CERTIFICATE_VARIABLES.split(' ').filter_map(interpreter::path_in));
    paths.extend(interpreter::paths(command, folder));
    paths.sort();
    paths.dedup();
    paths.iter().flat_map(|path| path.canonicalize()).collect()
}

pub fn check_present(read: &[PathBuf]) -> Result<(), Problem> {
    read.iter().try_for_each(|path| {
        path.metadata().map(drop).map_err(|error| {
            Problem::new(
                format!("cannot open {}, which `read` lists: {error}", path.display()),
                "correct the path, or take it out of `read`",
            )
        })
    })
}

pub fn check_private(readable: &[PathBuf], private: &[PathBuf]) -> Result<(), Problem> {
    for hidden in private.iter().map(|path| resolve(path)) {
        let overlaps = |open: &&PathBuf| hidden.starts_with(open) || open.starts_with(&hidden);
        if let Some(open) = readable.iter().find(overlaps) {
            let (open, hidden) = (open.display(), hidden.display());
            return Err(Problem::new(
                format!("the harness could read {open}, but {hidden} must stay hidden from it"),
                "list narrower paths in `read`, or move the hidden files elsewhere",
            ));
        }
    }
    Ok(())
}

/// Resolves links in as much of `path` as exists: a first run has no state folder yet.
fn resolve(path: &Path) -> PathBuf {
    let path = path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let resolved = path.ancestors().find_map(|known| {
        let rest = path.strip_prefix(known).ok()?;
        Some(known.canonicalize().ok()?.components().chain(rest.components()).collect())
    });
    resolved.unwrap_or(path)
}
