//! Diagnosis without a model: a failure's symptom, and a signature that like failures share.

use std::collections::HashSet;

use evolve_domain::diagnosis::{Severity, Symptom};
use evolve_domain::settings::{ScorerKind, ScorerSettings};
use evolve_domain::text::{self, shorten, words};
use evolve_domain::trajectory::Ending;
use evolve_store::TrainRollout;
use serde::de::IgnoredAny;

pub fn symptom(failed: &TrainRollout, labels: Option<&[String]>) -> Symptom {
    let output = failed.trajectory.output.trim();
    let expected = failed.task.answer().unwrap_or_default();
    let is_json = |text: &str| {
        text.starts_with(['{', '[']) && serde_json::from_str::<IgnoredAny>(text).is_ok()
    };
    let (said, wanted) = (words(output), words(&expected));
    match failed.trajectory.ending {
        ending if !ending.gave_an_answer() => Symptom::NoAnswer,
        _ if labels.is_some_and(|labels| !labels.iter().any(|label| label == output)) => {
            Symptom::NotALabel
        }
        Ending::CutOff => Symptom::CutOff,
        _ if is_json(expected.trim()) && !is_json(output) => Symptom::NotJson,
        _ if labels.is_none()
            && !wanted.is_empty()
            && said.windows(wanted.len()).any(|run| run == wanted) =>
        {
            Symptom::AnswerBuried
        }
        _ => Symptom::WrongAnswer,
    }
}

/// A fault of form recurs on any task, so it outweighs a wrong answer.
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
