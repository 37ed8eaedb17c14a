//! Turns a reply into an answer, by the rules in agent.toml.

use evolve_domain::agent_files::AgentFiles;
use evolve_domain::text;

use super::memory::Index;

/// A rule that finds nothing leaves the text as it is.
pub fn shape(reply: &str, files: &AgentFiles) -> String {
    let mut answer = reply;
    if let Some(pattern) = &files.extract {
        answer = text::last_match(pattern, answer).unwrap_or(answer);
    }
    if files.rules.json {
        answer = text::find_json::<serde::de::IgnoredAny>(answer).map_or(answer, |(_, json)| json);
    }
    snap(answer, &files.rules.choices).unwrap_or(answer).to_owned()
}

/// The choice that the answer names, or else the one that it is most like.
fn snap<'a>(answer: &str, choices: &'a [String]) -> Option<&'a str> {
    if let Some(&named) = text::labels_chosen(answer, choices).first() {
        return Some(named);
    }
    let index = Index::new(choices.iter().map(String::as_str));
    let (nearest, likeness) = *index.rank(answer).first()?;
    (likeness > 0.0).then(|| choices[nearest].as_str())
}
