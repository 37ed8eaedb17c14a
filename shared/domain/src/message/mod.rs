//! Everything that services say to each other.

mod call;
mod checks;
mod counsel;
mod job;
mod saving;
mod work;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::call::*;
pub use self::checks::*;
pub use self::counsel::*;
pub use self::job::*;
pub use self::saving::*;
pub use self::work::*;

/// Raised when a service of the previous version would misread a message.
pub const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    version: u32,
    body: T,
}

#[derive(Debug, thiserror::Error)]
pub enum Undecodable {
    #[error("the message has version {0}, and this service speaks version {VERSION}")]
    Version(u32),
    #[error("the message is malformed: {0}")]
    Malformed(#[from] serde_json::Error),
}

pub fn encode(body: &impl Serialize) -> Bytes {
    serde_json::to_vec(&Envelope { version: VERSION, body }).expect("messages serialize").into()
}

/// The name of the variant that an encoded enum holds, such as `check_quality`.
pub fn variant_of(encoded: &[u8]) -> String {
    // The version is a number, so the third text in the envelope is the one.
    let name = encoded.split(|&byte| byte == b'"').nth(5).unwrap_or_default();
    String::from_utf8_lossy(name).into_owned()
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Undecodable> {
    match serde_json::from_slice::<Envelope<T>>(bytes) {
        Ok(Envelope { version: VERSION, body }) => Ok(body),
        Ok(other) => Err(Undecodable::Version(other.version)),
        Err(error) => match serde_json::from_slice::<Envelope<serde::de::IgnoredAny>>(bytes) {
            Ok(other) if other.version != VERSION => Err(Undecodable::Version(other.version)),
            _ => Err(error.into()),
        },
    }
}

pub(crate) mod base64_bytes {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use bytes::Bytes;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(bytes: &Bytes, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Bytes, D::Error> {
        let bytes = BASE64_STANDARD.decode(String::deserialize(deserializer)?);
        bytes.map(Bytes::from).map_err(serde::de::Error::custom)
    }
}
