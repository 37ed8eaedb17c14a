//! Example memory: finds the solved examples that are most like a task.

use std::collections::{BTreeMap, HashMap};

use evolve_domain::agent_files::Example;
use evolve_domain::id::{InputId, UnitId};
use evolve_domain::task::Input;
use evolve_domain::text;

pub struct Memory {
    examples: Vec<(InputId, Example)>,
    index: Index,
}

impl Memory {
    pub fn new(examples: Vec<Example>) -> Self {
        let index = Index::new(examples.iter().map(|example| example.input.as_str()));
        let identify = |example: Example| (Input::from_text(&example.input).id(), example);
        Self { examples: examples.into_iter().map(identify).collect(), index }
    }

    /// The nearest first.
    pub fn nearest(&self, input: &Input, unit: UnitId, most: usize) -> Vec<&Example> {
        if self.examples.is_empty() || most == 0 {
            return Vec::new();
        }
        self.ranked(input, unit).map(|(at, _)| &self.examples[at].1).take(most).collect()
    }

    /// Positions with their likeness. A task never gets itself, a duplicate or a task of its group:
    /// it would be reading its answer, and its score would say nothing of new tasks.
    pub fn ranked(&self, input: &Input, unit: UnitId) -> impl Iterator<Item = (usize, f32)> {
        let text = input.text();
        let own = Input::from_text(&text).id();
        self.index.rank(&text).into_iter().filter(move |&(at, _)| {
            let (id, example) = &self.examples[at];
            *id != own && example.unit != Some(unit)
        })
    }
}

/// TF-IDF over words and their letter trigrams, which bridge inflections and typing errors.
pub struct Index {
    /// For each term, the texts that have it and its share of each one's unit vector.
    postings: HashMap<String, Vec<(usize, f32)>>,
    texts: usize,
}

impl Index {
    pub fn new<'a>(texts: impl Iterator<Item = &'a str>) -> Self {
        let counted: Vec<_> = texts.map(terms).collect();
        let mut spread: HashMap<&str, usize> = HashMap::new();
        for term in counted.iter().flat_map(BTreeMap::keys) {
            *spread.entry(term).or_default() += 1;
        }
        let mut postings: HashMap<String, Vec<_>> = HashMap::new();
        for (at, terms) in counted.iter().enumerate() {
            let weigh = |(term, &count): (&String, &u32)| {
                weight(count, spread[term.as_str()], counted.len())
            };
            let length = terms.iter().map(|term| weigh(term).powi(2)).sum::<f32>().sqrt();
            for term in terms {
                postings.entry(term.0.clone()).or_default().push((at, weigh(term) / length));
            }
        }
        Self { postings, texts: counted.len() }
    }

    /// Every text's position with its likeness to `query`, the likest first.
    pub fn rank(&self, query: &str) -> Vec<(usize, f32)> {
        let mut likeness: Vec<_> = (0..self.texts).map(|at| (at, 0.0)).collect();
        for (term, count) in terms(query) {
            let Some(postings) = self.postings.get(&term) else { continue };
            let asked = weight(count, postings.len(), self.texts);
            for &(at, share) in postings {
                likeness[at].1 += asked * share;
            }
        }
        likeness.sort_by(|a, b| b.1.total_cmp(&a.1));
        likeness
    }
}

fn weight(count: u32, spread: usize, texts: usize) -> f32 {
    (1.0 + (count as f32).ln()) * (1.0 + ((1 + texts) as f32 / (1 + spread) as f32).ln())
}

/// In order, so that sums of floats, and so ties, come out the same in every process.
fn terms(text: &str) -> BTreeMap<String, u32> {
    let mut counts = BTreeMap::new();
    for word in text::words(text) {
        let letters: Vec<char> = format!(" {word} ").chars().collect();
        for term in letters.windows(3).map(String::from_iter).chain([format!("={word}")]) {
            *counts.entry(term).or_default() += 1;
        }
    }
    counts
}
