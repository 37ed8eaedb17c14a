//! Reading what people and models write.

mod json;
mod labels;
mod patterns;
mod quoting;
mod words;

pub use self::json::{find_json, printed_json};
pub use self::labels::labels_chosen;
pub use self::patterns::{NUMBER, last_match, placeholders};
pub use self::quoting::{fenced, shorten};
pub use self::words::{fold, words};
