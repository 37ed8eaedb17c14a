//! Diagnosis without a model: a failure's symptom, and a signature that like failures share.

use std::collections::HashSet;

use evolve_domain::diagnosis::{Severity, Symptom};
use evolve_domain::method::Stage;
use evolve_domain::settings::{ScorerKind, ScorerSettings, Settings};
use evolve_domain::signal::Signal;
use evolve_domain::text::{self, shorten, words};
use evolve_store::TrainRollout;

pub fn symptom(failed: &TrainRollout, labels: Option<&[String]>, settings: &Settings) -> Symptom {
    let heeds_signals = settings.search.uses(Stage::FirstSignal);
    match heeds_signals.then(|| Signal::first(&failed.trajectory)).flatten() {
        Some(signal) => Symptom::Process(signal),
        None => Symptom::of(&failed.task, &failed.trajectory, labels),
    }
}

/// A fault of form or process recurs on any task, so it outweighs a wrong answer.
pub fn severity(symptom: Symptom, failed: &TrainRollout) -> Severity {
    match symptom {
        Symptom::WrongAnswer if failed.score.value.get() >= 0.5 => Severity::Low,
        Symptom::WrongAnswer => Severity::Medium,
        _ => Severity::High,
    }
}

pub fn signature(
    symptom: Symptom,
    failed: &TrainRollout,
    scorer: &ScorerSettings,
    has_labels: bool,
) -> String {
    let TrainRollout { task, trajectory, score } = failed;
    let feedback =
        score.feedback.as_deref().filter(|_| !scorer.is_rule() || scorer.kind == ScorerKind::Json);
    match (symptom, feedback) {
        (Symptom::NoAnswer | Symptom::CutOff, _) => trajectory.ending.describe().to_owned(),
        (Symptom::Process(signal), _) => signal.describe().to_owned(),
        (Symptom::NotALabel, _) => "the answer is not just one of the labels".to_owned(),
        (Symptom::Costly, _) => "the run takes more than most".to_owned(),
        (Symptom::NotJson, _) => "the answer is not plain JSON".to_owned(),
        (Symptom::AnswerBuried, _) => {
            "the right answer is there, in the wrong form or among other text".to_owned()
        }
        (Symptom::WrongAnswer, _) if has_labels => {
            format!("the label `{}` is taken for another", task.answer().unwrap_or_default().trim())
        }
        (Symptom::WrongAnswer, Some(feedback)) => {
            format!("the scorer says: {}", mask(feedback, failed))
        }
        (Symptom::WrongAnswer, None) => {
            format!("a wrong answer of the form: {}", mask(&trajectory.output, failed))
        }
    }
}

/// The text with `*` for numbers, identifiers and the task's own longer words.
fn mask(text: &str, failed: &TrainRollout) -> String {
    let own: HashSet<_> =
        words(&failed.task.input.text()).into_iter().filter(|word| word.len() > 3).collect();
    let particular = |word: &String| {
        let digits = word.chars().filter(char::is_ascii_digit).count();
        own.contains(word) || digits > 2 || digits == word.len()
    };
    let masked = text::fold(text);
    let mut masked: Vec<_> = masked
        .split(' ')
        .map(|token| if words(token).iter().any(particular) { "*" } else { token })
        .collect();
    masked.dedup();
    shorten(&masked.join(" "), 200).into_owned()
}
