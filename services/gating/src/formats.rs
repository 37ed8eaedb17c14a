//! A file that was valid in its format must stay so, whatever agent reads it.

use evolve_domain::harness::FilePath;
use serde::de::IgnoredAny;

/// The error ends a sentence that starts with the file's name. A missing file is an empty text.
pub fn check(path: &FilePath, before: &str, after: &str) -> Result<(), String> {
    let parse: fn(&str) -> Result<IgnoredAny, String> = match path.as_str().rsplit_once('.') {
        Some((_, "json")) => |text| serde_json::from_str(text).map_err(|error| error.to_string()),
        Some((_, "toml")) => |text| toml::from_str(text).map_err(|error| error.to_string()),
        Some((_, "yaml" | "yml")) => {
            |text| serde_saphyr::from_str(text).map_err(|error| error.to_string())
        }
        _ => return Ok(()),
    };
    let fault =
        |text: &str| parse(text.trim_start_matches('\u{feff}')).err().filter(|_| !text.is_empty());
    match (fault(before), fault(after)) {
        (None, Some(fault)) => Err(format!("does not parse: {fault}")),
        _ => Ok(()),
    }
}
