//! Finds the program, and decides which environment variables it sees.

use std::env;
use std::path::{self, Path, PathBuf};

use evolve_domain::Problem;
use evolve_domain::settings::Command;

use crate::Secret;

/// What programs need in order to start, read text and trust the host's certificates.
const COMMON_VARIABLES: &[&str] = &[
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "LANG",
    "LANGUAGE",
    "TZ",
    "TMPDIR",
    "LD_LIBRARY_PATH",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "CONDA_DEFAULT_ENV",
    "PYENV_ROOT",
    "PYENV_VERSION",
];

/// A command that is ready to start.
pub struct Launch {
    pub process: tokio::process::Command,
    pub secrets: Vec<Secret>,
}

impl Launch {
    pub fn prepare(command: &Command, folder: &Path) -> Result<Self, Problem> {
        let (program, arguments) = command.argv.split_first().ok_or_else(|| {
            Problem::new("`command` is empty", "list the program and its arguments")
        })?;
        let is_passed = |name: &str| {
            COMMON_VARIABLES.contains(&name)
                || name.starts_with("LC_")
                || command.env.iter().any(|granted| granted == name)
        };
        let mut process = tokio::process::Command::new(locate(program, folder)?);
        process.args(arguments).current_dir(folder).env_clear();
        process.envs(env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_passed)));
        Ok(Self { process, secrets: granted_values(command)? })
    }
}

fn granted_values(command: &Command) -> Result<Vec<Secret>, Problem> {
    let read = |name: &String| {
        Secret::from_environment(name).ok_or_else(|| {
            Problem::new(
                format!("`{command}` is granted {name}, which is not set"),
                format!("export {name}, or take it out of `env`"),
            )
        })
    };
    command.env.iter().map(read).collect()
}

/// The path is absolute, because the child starts in another folder than this process.
fn locate(program: &str, folder: &Path) -> Result<PathBuf, Problem> {
    let found = which::which_in(program, env::var_os("PATH"), folder).ok();
    found.and_then(|found| path::absolute(found).ok()).ok_or_else(|| {
        if program.contains('/') && folder.join(program).is_file() {
            Problem::new(
                format!("`{program}` is not executable"),
                format!("run `chmod +x {program}`, or put its interpreter first in `command`"),
            )
        } else {
            let hint = if program.contains(' ') {
                "give each argument as an item of its own in `command`"
            } else {
                "install it, or give its path in `command`"
            };
            Problem::new(format!("cannot find the program `{program}`"), hint)
        }
    })
}
