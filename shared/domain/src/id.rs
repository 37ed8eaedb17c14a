//! An id type for each kind of thing. All but [`RunId`] are derived from content.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A BLAKE3 hash cut to 160 bits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, JsonSchema)]
#[schemars(inline, with = "String", description = "", extend("pattern" = "^[0-9a-fA-F]{40}$"))]
pub struct Digest([u8; 20]);

impl Digest {
    pub fn of_bytes(bytes: &[u8]) -> Self {
        Self::finish(blake3::Hasher::new().update(bytes))
    }

    /// The hash of a value's JSON form.
    pub fn of(value: &(impl Serialize + ?Sized)) -> Self {
        Self::of_bytes(&serde_json::to_vec(value).expect("domain values serialize"))
    }

    /// Sixty-four of the bits, to seed a generator.
    pub fn seed(self) -> u64 {
        u64::from_le_bytes(std::array::from_fn(|i| self.0[i]))
    }

    fn finish(hasher: &blake3::Hasher) -> Self {
        let hash = hasher.finalize();
        Self(std::array::from_fn(|i| hash.as_bytes()[i]))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut digits = [0; 40];
        hex::encode_to_slice(self.0, &mut digits).expect("a byte has two digits");
        f.pad(str::from_utf8(&digits).expect("digits are ASCII"))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:.8}")
    }
}

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a valid id")]
pub struct InvalidId(String);

impl FromStr for Digest {
    type Err = InvalidId;

    fn from_str(text: &str) -> Result<Self, InvalidId> {
        hex::FromHex::from_hex(text).map(Self).map_err(|_| InvalidId(text.to_owned()))
    }
}

impl Serialize for Digest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Digest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        text.parse().map_err(serde::de::Error::custom)
    }
}

macro_rules! digest_ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        #[serde(transparent)]
        pub struct $name(pub Digest);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl FromStr for $name {
            type Err = InvalidId;

            fn from_str(text: &str) -> Result<Self, InvalidId> {
                text.parse().map(Self)
            }
        }
    )*};
}

digest_ids! {
    /// A piece of a file or of a large message.
    BlobId,
    /// A harness: the hash of its manifest.
    HarnessId,
    /// A task, with its answer and private fields.
    TaskId,
    /// A task's input, whatever its letter case and spacing. Duplicates share it, and it outlives
    /// a corrected answer, so splits and openings are remembered by it.
    InputId,
    /// Tasks that stay in one split and count as one: duplicates, or one group.
    UnitId,
    /// A run's settings. A resumed run may have new ones.
    SettingsId,
    /// All that decides a rollout, and so its trajectory's address.
    RolloutKey,
    /// All that decides a job, and so its result's address.
    JobKey,
}

/// A run's short name. It is safe in a path, a URL and a NATS subject.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "String")]
#[schemars(extend("pattern" = "^[0-9a-zA-Z]{1,32}$"))]
pub struct RunId(String);

impl RunId {
    pub fn random() -> Self {
        const UNAMBIGUOUS: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
        let bits = Digest::of(&uuid::Uuid::new_v4()).0;
        let letters = bits[..8].iter().map(|&b| UNAMBIGUOUS[usize::from(b % 32)]);
        Self(letters.map(char::from).collect())
    }
}

impl TryFrom<String> for RunId {
    type Error = InvalidId;

    fn try_from(text: String) -> Result<Self, InvalidId> {
        if (1..=32).contains(&text.len()) && text.bytes().all(|b| b.is_ascii_alphanumeric()) {
            Ok(Self(text))
        } else {
            Err(InvalidId(text))
        }
    }
}

impl FromStr for RunId {
    type Err = InvalidId;

    fn from_str(text: &str) -> Result<Self, InvalidId> {
        text.to_owned().try_into()
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
