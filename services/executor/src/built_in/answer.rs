//! Turns a reply into an answer, by the rules in agent.toml.

use evolve_domain::agent_files::AgentFiles;
use evolve_domain::dialogue::Dialogue;
use evolve_domain::text;
use evolve_domain::trajectory::Ending;

use super::memory::Index;

/// What one go at the task came to.
pub struct Outcome {
    pub text: String,
    pub ending: Ending,
    pub error: Option<String>,
}

impl Outcome {
    pub fn answer(text: String) -> Self {
        let ending = if text.trim().is_empty() { Ending::NoAnswer } else { Ending::Answered };
        Self { text, ending, error: None }
    }

    pub fn failure(ending: Ending, error: String) -> Self {
        Self { text: String::new(), ending, error: Some(error) }
    }
}

pub struct Ballot {
    /// The outcome's text, shaped.
    pub output: String,
    pub outcome: Outcome,
    pub dialogue: Dialogue,
}

/// The commonest answer, and of those the first.
pub fn elect(mut ballots: Vec<Ballot>) -> Ballot {
    let support = |ballot: &Ballot| {
        let same = |other: &&Ballot| {
            other.outcome.ending.gave_an_answer() && other.output.trim() == ballot.output.trim()
        };
        ballots.iter().filter(same).count()
    };
    let winner = (0..ballots.len()).rev().max_by_key(|&index| support(&ballots[index]));
    ballots.swap_remove(winner.expect("there is at least one vote"))
}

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
