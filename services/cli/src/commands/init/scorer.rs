//! Picks the scorer that fits the answers, and writes `[scorer]`.

use std::sync::LazyLock;

use evolve_domain::task::{self, Task};
use evolve_domain::text;
use regex::Regex;
use serde_json::Value;

use super::Args;
use super::draft::{Draft, list};
use super::folder::{Folder, beside};
use super::script;
use super::tasks::Tasks;

/// Those that need no other key.
pub const KINDS: [&str; 7] = ["exact", "contains", "number", "choice", "json", "regex", "judge"];
const SCRIPTS: [&str; 6] =
    ["score.py", "scorer.py", "grade.py", "score.js", "score.mjs", "score.sh"];
const ANY_TASKS_RUBRIC: &str = "The answer does what the task asks, correctly and completely.";

pub struct Scorer {
    pub script: Option<String>,
    pub is_judge: bool,
}

pub fn choose(folder: &Folder, args: &Args, tasks: &Tasks, draft: &mut Draft) -> Scorer {
    let script = args.scorer.is_none().then(|| own_script(folder, tasks, draft)).flatten();
    let (kind, why) = match (&args.scorer, &script) {
        (Some(kind), _) => (kind.as_str(), "as --scorer says".to_owned()),
        (_, Some(script)) => ("command", format!("{script} is there")),
        _ if tasks.are_a_skills => ("judge", "a skill's evals are graded by a model".to_owned()),
        _ => fitting(&tasks.all),
    };
    draft.guess("scorer", "kind", kind, &why);
    draft.explain("Scorer", format!("{kind}: {why}"));
    let is_bare = |task: &Task| task.expected.is_none() && task.grading.criteria().is_none();
    match (kind, &script) {
        (_, Some(script)) => draft.set("scorer", "command", list(&script::command(folder, script))),
        ("exact" | "contains", _) => draft.set("scorer", "ignore_case", true),
        ("judge", _) if tasks.all.iter().any(is_bare) => {
            draft.guess("scorer", "rubric", ANY_TASKS_RUBRIC, "say here what a good answer is");
            draft.caution(
                "Some tasks have no answer and no rubric: sharpen `rubric` under [scorer]",
            );
        }
        _ => {}
    }
    Scorer { script, is_judge: kind == "judge" }
}

fn own_script(folder: &Folder, tasks: &Tasks, draft: &mut Draft) -> Option<String> {
    let places =
        SCRIPTS.iter().flat_map(|name| [beside(&tasks.files[0], name), (*name).to_owned()]);
    let (name, code) =
        places.filter_map(|name| Some((name.clone(), folder.text(&name)?))).next()?;
    if !script::reads_stdin(&code) {
        draft.caution(format!(
            "{name} is not the scorer, since it does not seem to read stdin. A scorer gets `input`, \
             `expected` and `output` there as JSON, and prints {{\"score\": 0 to 1}}"
        ));
        return None;
    }
    Some(name)
}

fn fitting(tasks: &[Task]) -> (&'static str, String) {
    let answers: Vec<_> = tasks.iter().filter_map(Task::answer).collect();
    let most = |count: usize| count * 2 > tasks.len();
    let all_are = |test: fn(&str) -> bool| answers.iter().all(|answer| test(answer.trim()));
    // Repeating the task would pass these under `contains`.
    let is_easily_hit = |task: &&Task| {
        task.answer().is_some_and(|answer| answer.len() < 4 || task.input.text().contains(&*answer))
    };
    let (kind, why) = if tasks.iter().any(|task| task.grading.criteria().is_some()) {
        ("judge", "the tasks say what a good answer is")
    } else if !most(answers.len()) {
        ("judge", "the tasks have no answers")
    } else if all_are(ends_in_a_number) {
        ("number", "each answer is a number, or ends in one")
    } else if all_are(is_json) {
        ("json", "the answers are JSON")
    } else if let Some(labels) = task::labels(tasks) {
        return ("choice", format!("the answers are {} labels", labels.len()));
    } else if most(answers.iter().filter(|answer| is_prose(answer.trim())).count()) {
        ("judge", "the answers are long, and could be worded in many ways")
    } else if most(tasks.iter().filter(is_easily_hit).count()) {
        (
            "exact",
            "the answers are so short, or so like the input, that any reply might contain them",
        )
    } else {
        ("contains", "the answers are short texts")
    };
    (kind, why.to_owned())
}

/// A worked solution counts if its last line is the result alone.
fn ends_in_a_number(answer: &str) -> bool {
    static RESULT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!(r"^[#=*\s$€£]*(?:{})[*%\s]*$", text::NUMBER)).expect("it is valid")
    });
    answer.lines().last().is_some_and(|line| RESULT.is_match(line))
}

fn is_json(answer: &str) -> bool {
    matches!(serde_json::from_str(answer), Ok(Value::Object(_) | Value::Array(_)))
}

fn is_prose(answer: &str) -> bool {
    let words = text::words(answer).len();
    words > 30
        || words > 6 && (answer.contains('\n') || answer.ends_with(['.', '!', '?', '。', ';']))
}
