//! What a search's stages ask of one patch, beyond curing its failures.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::agent_files::{is_read, skill_folder};
use crate::candidate::Attempt;
use crate::harness::{FilePath, Harness, is_prose, is_script};
use crate::settings::Settings;
use crate::{patch, router};

const MOST_SKILLS_A_TOPIC: usize = 5;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Steer {
    pub remit: Option<Remit>,
    /// Among several edits that are written at once: which this is, from 1, of how many for its cause.
    pub way: Option<(usize, usize)>,
    /// The behaviours that best tell passes from failures, the best first.
    pub criteria: Vec<String>,
    /// What a debate agreed on.
    pub specification: Option<String>,
    pub strategy: Option<String>,
    /// Attempts of earlier runs. They are yet to be checked against the parent.
    pub lessons: Vec<Attempt>,
}

/// The part of a harness that a patch is for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Remit {
    /// This and the next are advice, since some failures have a cure of one kind only.
    CodeIfPossible,
    WordsIfPossible,
    Code,
    Skills,
    File(FilePath),
}

impl Steer {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl Remit {
    /// Whether a patch to this file alone could pass.
    pub fn allows(&self, path: &str) -> bool {
        match self {
            Self::CodeIfPossible | Self::WordsIfPossible => true,
            Self::Code => is_script(path),
            Self::Skills => skill_folder(path).is_some(),
            Self::File(file) => file.as_str() == path,
        }
    }

    /// The objection is worded for the proposer.
    pub fn check(&self, parent: &Harness, candidate: &Harness) -> Result<(), String> {
        let changes = patch::changes(parent, candidate);
        let mut paths = changes.iter().map(|change| change.path);
        match self {
            Self::CodeIfPossible | Self::WordsIfPossible => Ok(()),
            Self::Code if paths.any(|path| is_script(path.as_str())) => Ok(()),
            Self::Code => Err("it changes no code: move the control into a script".to_owned()),
            Self::File(file) => paths.find(|path| *path != file).map_or(Ok(()), |path| {
                Err(format!("it changes {path}, and this patch may change only {file}"))
            }),
            Self::Skills => check_skills(paths, candidate),
        }
    }
}

fn check_skills<'a>(
    changed: impl Iterator<Item = &'a FilePath>,
    candidate: &Harness,
) -> Result<(), String> {
    fn topic(path: &FilePath) -> Option<&str> {
        match skill_folder(path.as_str())?.split('/').collect::<Vec<_>>()[..] {
            ["skills", topic, _, ""] => Some(topic),
            _ => None,
        }
    }
    let mut skills = BTreeMap::<_, usize>::new();
    candidate.files().keys().filter_map(topic).for_each(|it| *skills.entry(it).or_default() += 1);
    for path in changed {
        let topic = topic(path).ok_or_else(|| {
            format!("it changes {path}, and may change only skills/TOPIC/NAME/SKILL.md")
        })?;
        if skills.get(topic).is_some_and(|&count| count > MOST_SKILLS_A_TOPIC) {
            return Err(format!(
                "skills/{topic}/ may hold {MOST_SKILLS_A_TOPIC} skills: fold this into one of them"
            ));
        }
    }
    Ok(())
}

/// The text files that a proposer may edit, those that are surest to matter first.
pub fn editable_files<'a>(settings: &Settings, harness: &'a Harness) -> Vec<&'a FilePath> {
    let Ok(scope) = settings.scope.matcher() else { return Vec::new() };
    let texts = harness.files().iter().filter(|(_, file)| file.text().is_some());
    let paths = texts.map(|(path, _)| path);
    let mut paths: Vec<_> =
        paths.filter(|path| scope.covers(path.as_str()) && !settings.is_memory(path)).collect();
    paths.retain(|path| !router::is_part(path.as_str()));
    paths.sort_by_key(|path| {
        let path = path.as_str();
        (!is_read(path), !is_prose(path), !is_script(path))
    });
    paths
}
