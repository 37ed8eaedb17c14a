//! The mechanisms proposer: known remedies, chosen by symptom and filled in from the train tasks.

use std::collections::HashSet;

use evolve_domain::agent_files::{AgentFiles, EXAMPLES, Example, INSTRUCTIONS, RULES};
use evolve_domain::diagnosis::Symptom;
use evolve_domain::harness::{FilePath, is_prose};
use evolve_domain::patch::{self, Edit};
use evolve_domain::task::Train;
use evolve_domain::text::NUMBER;
use serde_json::{Map, Value};
use toml_edit::DocumentMut;

use super::Draft;
use super::brief::Brief;

const MOST_REMEMBERED: usize = 5_000;
const MOST_REMEMBERED_BYTES: usize = 8 << 20;

#[derive(Clone, Copy)]
enum Remedy {
    ConstrainAnswer,
    StateFormat,
    Remember,
    ShowExamples(usize),
    Vote,
}

/// The likeliest first.
fn remedies_for(symptom: Symptom) -> &'static [Remedy] {
    use Remedy::*;
    match symptom {
        Symptom::NotALabel | Symptom::AnswerBuried => &[ConstrainAnswer, Remember, StateFormat],
        Symptom::NotJson | Symptom::CutOff => &[StateFormat, ConstrainAnswer, Remember],
        Symptom::NoAnswer | Symptom::Process(_) => &[StateFormat, ShowExamples(2)],
        Symptom::WrongAnswer => &[Remember, StateFormat, ShowExamples(8), ShowExamples(2), Vote],
        Symptom::Costly => &[],
    }
}

/// The first remedy, for the heaviest cluster that has one, that gives a harness not yet tried.
pub fn draft(brief: &Brief<'_>) -> Option<Draft> {
    let files = brief.settings.agent_files(&brief.parent).ok()?;
    let scope = brief.settings.scope.matcher().ok()?;
    let tried = |id| {
        let mut attempts = brief.job.history.iter().chain(&brief.job.revise);
        id == brief.parent.id() || attempts.any(|attempt| attempt.candidate.harness == id)
    };
    let seen = brief.job.clusters.iter().flat_map(|cluster| {
        cluster.members.iter().map(move |member| (member.symptom, Some(&cluster.cause)))
    });
    // The commonest symptoms stand by for other batches, so that `None` means that nothing is left.
    let unseen = [Symptom::NotALabel, Symptom::WrongAnswer].map(|symptom| (symptom, None));
    let mut considered = Vec::new();
    for (symptom, cause) in seen.chain(unseen) {
        if considered.contains(&symptom) {
            continue;
        }
        considered.push(symptom);
        let remedies: Vec<_> = match &files {
            Some(files) => remedies_for(symptom)
                .iter()
                .filter_map(|remedy| remedy.fill_in(brief, files))
                .collect(),
            None => remedies_for_a_program(brief),
        };
        for (summary, edit) in
            remedies.into_iter().filter(|(_, edit)| scope.covers(edit.path().as_str()))
        {
            if let Some(harness) =
                patch::apply(&brief.parent, &[edit]).ok().filter(|new| !tried(new.id()))
            {
                return Some(Draft {
                    harness,
                    summary,
                    fixes: cause.into_iter().cloned().collect(),
                });
            }
        }
    }
    None
}

impl Remedy {
    /// `None` if it does not apply to these tasks, or the harness has it already.
    fn fill_in(self, brief: &Brief<'_>, files: &AgentFiles) -> Option<(String, Edit)> {
        let rules = &files.rules;
        let set = |key, value| set_rule(brief, key, value);
        Some(match (self, Form::of(&brief.train)) {
            (Self::ConstrainAnswer, Form::Label(labels)) if rules.choices != labels => {
                let mut list = toml_edit::Array::from_iter(labels);
                list.iter_mut().for_each(|label| label.decor_mut().set_prefix("\n    "));
                list.set_trailing_comma(true);
                list.set_trailing("\n");
                (
                    format!("Constrain the answer to the {} labels", labels.len()),
                    set("choices", list.into())?,
                )
            }
            (Self::ConstrainAnswer, Form::Number) if rules.extract.is_none() => (
                "Keep only the last number in the reply".to_owned(),
                set("extract", NUMBER.into())?,
            ),
            (Self::ConstrainAnswer, Form::Json(_)) if !rules.json => {
                ("Keep only the JSON in the reply".to_owned(), set("json", true.into())?)
            }
            (Self::StateFormat, _) => state_format(brief, path(INSTRUCTIONS))?,
            (Self::Remember, _) if brief.settings.search.examples => {
                ("Show the nearest solved train tasks as examples".to_owned(), fill_memory(brief)?)
            }
            (Self::ShowExamples(count), _)
                if !files.examples.is_empty() && rules.examples != count =>
            {
                (
                    format!("Show {count} examples in place of {}", rules.examples),
                    set("examples", (count as i64).into())?,
                )
            }
            (Self::Vote, _) if rules.votes == 1 && !brief.settings.agent_is_deterministic() => {
                // Free text seldom repeats, so only a constrained answer can be voted on.
                let constrained = !rules.choices.is_empty() || rules.extract.is_some();
                (
                    "Take the commonest of three answers".to_owned(),
                    set("votes", 3.into()).filter(|_| constrained && !files.runs_code())?,
                )
            }
            _ => return None,
        })
    }
}

pub fn set_rule(brief: &Brief<'_>, key: &str, value: toml_edit::Value) -> Option<Edit> {
    let mut document: DocumentMut = brief.parent.text(RULES).unwrap_or_default().parse().ok()?;
    document[key] = value.into();
    Some(Edit::Write { path: path(RULES), text: document.to_string() })
}

pub fn constrain_answer(brief: &Brief<'_>, files: &AgentFiles) -> Option<(String, Edit)> {
    Remedy::ConstrainAnswer.fill_in(brief, files)
}

/// Only its prompts can be edited without understanding it, and any of them may be the one.
fn remedies_for_a_program(brief: &Brief<'_>) -> Vec<(String, Edit)> {
    let prompts = brief.parent.files().keys().filter(|path| is_prose(path.as_str()));
    prompts.filter_map(|path| state_format(brief, path.clone())).collect()
}

fn state_format(brief: &Brief<'_>, path: FilePath) -> Option<(String, Edit)> {
    let prompt = brief.parent.text(path.as_str())?;
    let text = Form::of(&brief.train).instruction().filter(|text| !prompt.contains(text))?;
    Some((
        format!("State the form of the answer in {path}"),
        Edit::Append { path, text: format!("\n{text}") },
    ))
}

/// Adds the train tasks that the example memory lacks. `None` if there are none.
pub fn fill_memory(brief: &Brief<'_>) -> Option<Edit> {
    brief.settings.scope.matcher().ok().filter(|scope| scope.covers(EXAMPLES))?;
    let known: HashSet<_> =
        brief.settings.agent_files(&brief.parent).ok()??.examples.into_iter().collect();
    let (mut text, mut bytes) = (String::new(), 0);
    for example in brief.train.tasks.iter().filter_map(Example::of).take(MOST_REMEMBERED) {
        bytes += example.input.len() + example.output.len();
        if bytes <= MOST_REMEMBERED_BYTES && !known.contains(&example) {
            text += &(serde_json::to_string(&example).ok()? + "\n");
        }
    }
    (!text.is_empty()).then(|| Edit::Append { path: path(EXAMPLES), text })
}

/// What every train task's answer looks like.
enum Form<'a> {
    Label(&'a [String]),
    Number,
    /// An object, with the keys that all have.
    Json(Vec<String>),
    ShortText,
    Free,
}

impl<'a> Form<'a> {
    fn of(train: &'a Train) -> Self {
        let Some(answers) =
            train.tasks.iter().map(|task| task.answer()).collect::<Option<Vec<_>>>()
        else {
            return Self::Free;
        };
        let objects: Option<Vec<Map<String, Value>>> =
            answers.iter().map(|answer| serde_json::from_str(answer).ok()).collect();
        if let Some(labels) = &train.labels {
            Self::Label(labels)
        } else if answers.iter().all(|answer| answer.trim().replace(',', "").parse::<f64>().is_ok())
        {
            Self::Number
        } else if let Some([first, rest @ ..]) = objects.as_deref() {
            Self::Json(
                first
                    .keys()
                    .filter(|key| rest.iter().all(|other| other.contains_key(*key)))
                    .cloned()
                    .collect(),
            )
        } else if answers.iter().all(|answer| answer.len() <= 200 && !answer.trim().contains('\n'))
        {
            Self::ShortText
        } else {
            Self::Free
        }
    }

    fn instruction(&self) -> Option<String> {
        Some(match self {
            Self::Label(labels) => {
                format!("Reply with one of these labels and nothing else: {}", labels.join(", "))
            }
            Self::Number => "End your reply with the answer, as a plain number.".to_owned(),
            Self::Json(keys) => format!(
                "Reply with one JSON object and nothing else. Its keys are: {}",
                keys.join(", ")
            ),
            Self::ShortText => {
                "Reply with the answer alone, on one line, with no explanation.".to_owned()
            }
            Self::Free => return None,
        })
    }
}

fn path(name: &str) -> FilePath {
    name.to_owned().try_into().expect("the agent's files have plain names")
}
