//! A file that was valid in its format must stay so, whatever agent reads it.

use evolve_domain::Problem;
use evolve_domain::agent_files::{FrontMatter, SKILL, Skill, skill_folder};
use evolve_domain::harness::{FilePath, Harness};
use serde::de::IgnoredAny;

/// The error ends a sentence that starts with the file's name. A missing file is an empty text.
pub fn check(
    path: &FilePath,
    before: &str,
    after: &str,
    candidate: &Harness,
) -> Result<(), String> {
    let is_kept = candidate.files().contains_key(path);
    if is_kept && is_among_evals(path.as_str(), candidate) {
        return Err("is in a skill's evals/ folder, which holds its tests: leave that alone".into());
    }
    if is_kept && skill_folder(path.as_str()).is_some() {
        return check_skill(path.as_str(), before, after);
    }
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

fn is_among_evals(path: &str, harness: &Harness) -> bool {
    let is_skill = |folder: &str| {
        let skill = format!("{folder}{SKILL}");
        skill_folder(&skill).is_some() && harness.files().contains_key(skill.as_str())
    };
    path.match_indices("evals/").any(|(start, _)| is_skill(&path[..start]))
}

fn check_skill(path: &str, before: &str, after: &str) -> Result<(), String> {
    let invalid =
        |Problem { message, hint }| format!("is no longer a valid skill: {message}; {hint}");
    // Some agents accept less than the specification asks, so a user's own skill may fall short.
    if before.is_empty() || Skill::parse(path, before).is_ok() {
        Skill::parse(path, after).map_err(invalid)?;
    }
    let [old, new] = [before, after]
        .map(|text| FrontMatter::parse(path, text).map(|(front, _)| front).unwrap_or_default());
    if let Some(name) = old.name.as_ref().filter(|_| old.name != new.name) {
        return Err(format!("must keep its `name`, {name}"));
    }
    let (allowed, wanted) = (old.allowed_tools(), new.allowed_tools());
    if let Some(added) = wanted.difference(&allowed).next() {
        return Err(format!("adds {added} to `allowed-tools`, which only the user may widen"));
    }
    // Where the list is a restriction, to have none is to have every tool.
    if wanted.is_empty() && !allowed.is_empty() {
        return Err("must keep its `allowed-tools`".to_owned());
    }
    Ok(())
}
