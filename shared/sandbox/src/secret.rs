//! Values from the environment that must not be stored or shown.

use std::cmp::Reverse;
use std::fmt;

/// A shorter value is a setting such as `1` or `true`, and hiding it would garble other text.
const SHORTEST_SECRET: usize = 8;

/// An environment variable's value. It prints as the variable's name.
#[derive(Clone)]
pub struct Secret {
    variable: String,
    value: String,
}

impl Secret {
    pub fn from_environment(variable: &str) -> Option<Self> {
        Some(Self::new(variable, &std::env::var_os(variable)?.to_string_lossy()))
    }

    pub fn new(variable: &str, value: &str) -> Self {
        // A key read from a file often ends in a newline.
        Self { variable: variable.to_owned(), value: value.trim().to_owned() }
    }

    pub fn expose(&self) -> &str {
        &self.value
    }

    /// A server that echoes an `Authorization` header may leave its scheme out.
    fn credential(&self) -> &str {
        let bare = ["Bearer ", "Basic "].iter().find_map(|scheme| self.value.strip_prefix(scheme));
        bare.unwrap_or(&self.value)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}]", self.variable)
    }
}

/// `text` with each secret replaced by its variable's name in brackets.
pub fn redact(text: &str, secrets: &[Secret]) -> String {
    let mut hidden: Vec<_> =
        secrets.iter().filter(|secret| secret.credential().len() >= SHORTEST_SECRET).collect();
    // One secret may hold another, as a database's URL holds its password.
    hidden.sort_by_key(|secret| Reverse(secret.credential().len()));
    hidden.iter().fold(text.to_owned(), |text, secret| {
        text.replace(secret.credential(), &format!("{secret:?}"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_replaced_by_their_names() {
        let secrets = [
            Secret::new("PASSWORD", "swordfish\n"),
            Secret::new("URL", "db://me:swordfish@host"),
            Secret::new("HEADER", "Bearer 0123456789"),
            Secret::new("DEBUG", "1"),
        ];
        let check = |text, expected| assert_eq!(redact(text, &secrets), expected);
        check("swordfish, swordfish", "[PASSWORD], [PASSWORD]");
        check("at db://me:swordfish@host", "at [URL]");
        check("bad token 0123456789", "bad token [HEADER]");
        check("score 1", "score 1");
    }
}
