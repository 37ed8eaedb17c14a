//! [`crate::Control`] over HTTP. Bodies are JSON, and an error's body is a `Problem`.

mod access;
mod client;
mod server;

pub use self::access::guarded;
pub use self::client::Client;
pub use self::server::router;
