//! Runs a harness's JavaScript in a confined child process.
//!
//! The child is this binary again. The two sides take turns, one line of JSON each: the parent sends
//! an [`Order`], and the child runs until it has a [`Report`]. If that asks for something, the parent
//! may make further calls before it answers, so calls nest as on a stack.

mod host;
mod modules;
mod protocol;
mod script;

pub use self::host::host;
pub use self::protocol::{Event, Exports, Modules, Order, Report};
pub use self::script::{Lost, Script};

/// The hidden command under which the binary runs [`host`].
pub const HOST_COMMAND: &str = "script-host";
