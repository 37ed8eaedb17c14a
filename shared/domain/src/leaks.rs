//! Finds train tasks and their answers in a file, by their words, whatever the case and punctuation.

use std::collections::{HashMap, HashSet};

use crate::id::TaskId;
use crate::task::{Task, Train};
use crate::text::words;

/// So many words in a row are a quotation, and not a common phrase.
const PHRASE: usize = 8;
/// A shorter answer, such as `12` or `yes`, may well turn up by chance.
const SHORTEST_TELLING_ANSWER: usize = 5;

/// The tasks that a text draws on.
#[derive(Default)]
pub struct Quotes {
    /// Their input is in it.
    inputs: HashSet<TaskId>,
    /// Their input and their answer are.
    pairs: HashSet<TaskId>,
    /// Their answer is, and no other task has that answer.
    answers: HashSet<TaskId>,
}

impl Quotes {
    pub fn find(text: &str, train: &Train) -> Self {
        let Train { tasks: train, labels, input_words: inputs, answer_words: answers } = train;
        let text = words(text);
        let runs: HashSet<&[String]> =
            (1..=PHRASE).flat_map(|length| text.windows(length)).collect();

        let quoted_inputs = quoted(inputs, &runs, train);
        let quoted_answers = quoted(answers, &runs, train);
        let mut quotes = Self::default();
        for ((task, input), answer) in train.iter().zip(inputs).zip(answers) {
            let whole = |words: &[String]| {
                !words.is_empty() && phrases(words).all(|run| runs.contains(run))
            };
            // An input that is no more than its label is found in any list of the labels.
            if (quoted_inputs.contains(&task.id) || whole(input))
                && !input.iter().all(|word| answer.contains(word))
            {
                quotes.inputs.insert(task.id);
                // A worked solution ends in its result.
                let result = answer.last_chunk::<1>().filter(|_| answer.len() > PHRASE);
                if whole(answer)
                    || quoted_answers.contains(&task.id)
                    || result.is_some_and(|result| whole(result))
                {
                    quotes.pairs.insert(task.id);
                }
            }
            let is_telling =
                || labels.is_none() && answer.concat().len() >= SHORTEST_TELLING_ANSWER;
            if quoted_answers.contains(&task.id) && is_telling() && whole(answer) {
                quotes.answers.insert(task.id);
            }
        }
        quotes
    }

    pub fn without(self, old: &Self) -> Self {
        Self {
            inputs: &self.inputs - &old.inputs,
            pairs: &self.pairs - &old.pairs,
            answers: &self.answers - &old.answers,
        }
    }

    pub fn gives_away(&self, task: &Task) -> bool {
        self.pairs.contains(&task.id) || self.answers.contains(&task.id)
    }

    pub fn has_text_of(&self, task: &Task) -> bool {
        self.inputs.contains(&task.id) || self.answers.contains(&task.id)
    }

    pub fn examples(&self) -> usize {
        self.pairs.union(&self.answers).count()
    }
}

/// The tasks of which `runs` has a phrase, or an identifier, that belongs to one unit alone. What
/// many tasks share, such as the fixed part of a template, points to none of them.
fn quoted(texts: &[Vec<String>], runs: &HashSet<&[String]>, train: &[Task]) -> HashSet<TaskId> {
    let is_identifier =
        |word: &&[String]| word[0].len() >= 6 && word[0].contains(|c: char| c.is_ascii_digit());
    let mut owners: HashMap<&[String], Vec<&Task>> = HashMap::new();
    for (text, task) in texts.iter().zip(train) {
        for run in phrases(text)
            .chain(text.windows(1).filter(is_identifier))
            .filter(|run| runs.contains(run))
        {
            owners.entry(run).or_default().push(task);
        }
    }
    let of_one_unit =
        owners.values().filter(|tasks| tasks.iter().all(|task| task.unit == tasks[0].unit));
    of_one_unit.flatten().map(|task| task.id).collect()
}

/// Every run of [`PHRASE`] words, or the whole of a shorter text.
fn phrases(words: &[String]) -> impl Iterator<Item = &[String]> {
    words.windows(words.len().clamp(1, PHRASE))
}
