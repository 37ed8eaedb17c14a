//! A shell command, confined, in the rollout's folder.

use evolve_sandbox::{Exit, Outage};
use serde::Serialize;

use super::Output;
use crate::built_in::Halt;
use crate::built_in::session::Session;

/// The status is printed, since the sandbox takes some for outages: here a mistyped command is a result.
const WRAPPER: &str = r#"exec 2>&1; "$(command -v bash || echo sh)" -c "$1"; printf '\n%d' "$?""#;
/// Linux takes 128 KiB in one argument.
const LONGEST_COMMAND_BYTES: usize = 120_000;
/// The status of a command that did not end by itself.
const NO_STATUS: i32 = -1;

#[derive(Serialize)]
pub struct Ran {
    /// Both stdout and stderr.
    output: String,
    status: i32,
}

impl Session<'_> {
    pub async fn shell(&self, line: &str, stdin: &str) -> Result<Ran, Halt> {
        if line.len() > LONGEST_COMMAND_BYTES || line.contains('\0') {
            let output = format!("a command may have {LONGEST_COMMAND_BYTES} bytes, and no NUL");
            return Ok(Ran { output, status: NO_STATUS });
        }
        let command = self
            .rig
            .setup
            .agent
            .confine(["sh", "-c", WRAPPER, "sh", line].map(str::to_owned).into());
        let (extras, never) = (Default::default(), std::future::pending());
        let attempt = evolve_sandbox::attempt_until(
            &command,
            self.kit.folder(),
            stdin.as_bytes(),
            &extras,
            never,
        );
        let finished =
            self.clock.limit("a shell command", attempt).await?.map_err(Outage::into_problem)?;
        Ok(match finished.status {
            Exit::Success => {
                let (output, status) = finished.stdout.rsplit_once('\n').unwrap_or_default();
                Ran { output: output.to_owned(), status: status.parse().unwrap_or(NO_STATUS) }
            }
            Exit::Failed(how) => Ran {
                output: format!("{}\n[the command {how}]", finished.stdout),
                status: NO_STATUS,
            },
        })
    }
}

impl From<Ran> for Output {
    fn from(Ran { output, status }: Ran) -> Self {
        match status {
            0 if output.is_empty() => Self::text("[no output]"),
            0 => Self::text(output),
            NO_STATUS => Self::error(output),
            _ => Self::error(format!("exit status {status}\n{output}")),
        }
    }
}
