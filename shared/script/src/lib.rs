//! Runs a harness's JavaScript in a confined child process.

/// The hidden command under which the binary runs [`host`].
pub const HOST_COMMAND: &str = "script-host";

/// The child's whole life.
pub fn host() -> std::process::ExitCode {
    unimplemented!()
}
