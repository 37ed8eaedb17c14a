//! Retrieved skills: the steps of runs that passed, each under the words that mark its tasks.

use std::collections::{BTreeMap, HashSet};

use evolve_domain::task::Task;
use evolve_domain::text::words;
use serde_json::json;

use super::runs::{Fate, Run, Runs, is_name};

const MOST_STEPS: usize = 8;
const MOST_CUES: usize = 8;
const SHORTEST_CUE_BYTES: usize = 3;
/// As in the template, which retrieves.
const LEAST_SHARE: f64 = 0.25;

pub struct Skill {
    steps: Vec<String>,
    /// Each with its weight.
    cues: Vec<(String, f64)>,
}

/// If the failure would retrieve other steps than it took: that skill, and then the rest, so that
/// no other task retrieves it for want of a better.
pub fn entries(failed: &Run, runs: &Runs) -> Vec<String> {
    let mut skills: Vec<_> = runs.skills.iter().collect();
    let text = failed.task.input.text().to_lowercase();
    skills.sort_by(|a, b| b.share(&text).total_cmp(&a.share(&text)));
    match skills.first() {
        Some(best) if best.share(&text) >= LEAST_SHARE && best.steps != steps(failed) => {
            skills.into_iter().map(Skill::entry).collect()
        }
        _ => Vec::new(),
    }
}

/// One for each way in which tasks were solved.
pub fn learn(passed: &[Run], train: &[Task]) -> Vec<Skill> {
    // A call that a hook mended is not one to copy.
    let is_own = |run: &&Run| run.calls.iter().all(|call| call.fate != Fate::Steered);
    let mut ways: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for run in passed.iter().filter(is_own) {
        ways.entry(steps(run)).or_default().push(&run.task);
    }
    ways.retain(|steps, _| (1..=MOST_STEPS).contains(&steps.len()));
    let spread = spread(train);
    let skills = ways
        .into_iter()
        .map(|(steps, tasks)| Skill { steps, cues: cues(&tasks, &spread, train.len()) });
    skills.filter(|skill| !skill.cues.is_empty()).collect()
}

/// The calls that worked, by their names and those of their arguments. Values belong to the task.
fn steps(run: &Run) -> Vec<String> {
    let worked = run.calls.iter().filter(|call| call.fate == Fate::Worked);
    let mut steps = Vec::from_iter(worked.map(|call| {
        let mut keys: Vec<_> = call.args.keys().filter(|key| is_name(key)).cloned().collect();
        keys.sort();
        format!("{}({})", call.name, keys.join(", "))
    }));
    steps.dedup();
    steps
}

/// The words that are commonest in these tasks and rarest in the rest, by TF-IDF. One that no other
/// train task has would retrieve nothing but its own.
fn cues(tasks: &[&Task], spread: &BTreeMap<String, usize>, all: usize) -> Vec<(String, f64)> {
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    for word in tasks.iter().flat_map(|task| vocabulary(task)) {
        *counts.entry(word).or_default() += 1;
    }
    let weigh = |(word, count): (String, usize)| {
        let spread = *spread.get(&word).filter(|&&spread| spread > 1)?;
        let rarity = (all as f64 / spread as f64).ln();
        let weight = rarity * count as f64 / tasks.len() as f64;
        Some((word, ((10.0 * weight).round() / 10.0).max(0.1)))
    };
    let mut cues: Vec<_> = counts.into_iter().filter_map(weigh).collect();
    cues.sort_by(|a, b| b.1.total_cmp(&a.1));
    cues.truncate(MOST_CUES);
    cues
}

/// In how many units of tasks each word is.
fn spread(tasks: &[Task]) -> BTreeMap<String, usize> {
    let uses = tasks.iter().flat_map(|task| vocabulary(task).map(|word| (word, task.unit)));
    let mut spread = BTreeMap::new();
    for (word, _) in uses.collect::<HashSet<_>>() {
        *spread.entry(word).or_default() += 1;
    }
    spread
}

fn vocabulary(task: &Task) -> impl Iterator<Item = String> + use<> {
    let distinct: HashSet<_> = words(&task.input.text()).into_iter().collect();
    let is_cue =
        |word: &String| word.len() >= SHORTEST_CUE_BYTES && word.chars().all(char::is_alphabetic);
    distinct.into_iter().filter(is_cue)
}

impl Skill {
    fn share(&self, text: &str) -> f64 {
        let found = self.cues.iter().filter(|(cue, _)| text.contains(cue.as_str()));
        found.map(|cue| cue.1).sum::<f64>() / self.cues.iter().map(|cue| cue.1).sum::<f64>()
    }

    fn entry(&self) -> String {
        let cue = |(cue, weight): &(String, f64)| format!("{}: {weight}", json!(cue));
        let cues: Vec<_> = self.cues.iter().map(cue).collect();
        format!("{{ steps: {}, cues: {{ {} }} }}", json!(self.steps), cues.join(", "))
    }
}
