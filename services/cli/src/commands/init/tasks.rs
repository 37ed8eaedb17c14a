//! Finds the tasks, and writes `[tasks]`.

use std::cmp::Reverse;
use std::path::Path;

use evolve_domain::Problem;
use evolve_domain::settings::parse_toml;
use evolve_domain::task::Task;
use evolve_domain::verdict::FEWEST_TO_SPLIT;
use evolve_tasks::{Guess, Lock, Survey};

use super::Args;
use super::draft::{Draft, some_of};
use super::folder::{Folder, file_name, has_extension, has_word};

const TABLES: &[&str] = &["csv", "tsv", "xlsx", "jsonl", "ndjson"];
const DOCUMENTS: &[&str] = &["json", "yaml", "yml"];
const LIKELY: &[&str] =
    &["tasks", "dataset", "data", "eval", "evals", "cases", "questions", "golden", "train", "test"];
const UNLIKELY: &[&str] = &[
    "results",
    "output",
    "outputs",
    "predictions",
    "log",
    "logs",
    "lock",
    "package",
    "config",
    "examples",
    "shots",
    "backup",
    "old",
];
const SPLITS: [(&str, &[&str]); 3] = [
    ("train", &["train", "training"]),
    ("validation", &["validation", "valid", "val", "dev"]),
    ("test", &["test"]),
];
const MOST_SURVEYED: usize = 40;
const MOST_BYTES_SURVEYED: u64 = 64 << 20;

pub struct Source {
    file: String,
    survey: Survey,
    /// Other files that could be the tasks.
    rivals: Vec<String>,
    is_given: bool,
}

pub struct Tasks {
    pub files: Vec<String>,
    pub all: Vec<Task>,
    pub are_a_skills: bool,
}

pub fn find(folder: &Folder, args: &Args) -> Result<Source, Problem> {
    let (input, expected) = (args.input.as_deref(), args.expected.as_deref());
    let survey = |file: &str| evolve_tasks::survey(&folder.root, Path::new(file), input, expected);
    if let Some(path) = &args.tasks {
        let file = folder.name_of(path, "--tasks")?;
        return Ok(Source { survey: survey(&file)?, file, rivals: Vec::new(), is_given: true });
    }
    let (mut found, mut unreadable) = (Vec::new(), None);
    for file in candidates(folder) {
        match survey(file) {
            Ok(survey) => found.extend(likelihood(file, &survey).map(|rank| (rank, file, survey))),
            Err(problem) if name_rank(file) > 1 => {
                unreadable = unreadable.or(Some((file, problem)))
            }
            Err(_) => {}
        }
    }
    found.sort_by_key(|(rank, _, survey)| Reverse((*rank, survey.rows)));
    let mut found = found.into_iter().map(|(_, file, survey)| (file.to_owned(), survey));
    match (found.next(), unreadable) {
        // A slip in tasks.csv must not make a lesser file the tasks.
        (Some((file, _)), Some((broken, problem))) if name_rank(broken) > name_rank(&file) => {
            Err(problem)
        }
        (Some((file, survey)), _) => {
            let rivals = found.map(|(file, _)| file).collect();
            Ok(Source { file, survey, rivals, is_given: false })
        }
        (None, Some((_, problem))) => Err(problem),
        (None, None) => Err(Problem::new(
            "found no tasks",
            "add a tasks.csv with the columns `input` and `expected`, or name a file with --tasks; \
             `harness-evolve import` makes tasks from logged conversations",
        )),
    }
}

fn candidates(folder: &Folder) -> Vec<&str> {
    let is_data = |name: &&str| has_extension(name, TABLES) || has_extension(name, DOCUMENTS);
    let mut files: Vec<_> = folder.files().filter(is_data).collect();
    files.sort_by_cached_key(|name| Reverse(name_rank(name)));
    let mut room = MOST_BYTES_SURVEYED;
    let fits = |name: &&str| room.checked_sub(folder.size(name)).map(|rest| room = rest).is_some();
    files.into_iter().filter(fits).take(MOST_SURVEYED).collect()
}

fn name_rank(name: &str) -> i32 {
    let own = file_name(name);
    i32::from(has_extension(name, TABLES))
        + i32::from(has_word(name, LIKELY))
        + i32::from(has_word(own, LIKELY))
        + i32::from(has_word(own, &["tasks", "train"]))
        + 4 * i32::from(is_a_skills(name))
        - 2 * i32::from(has_word(own, UNLIKELY))
}

/// `None` for a file that is more likely something else.
fn likelihood(name: &str, survey: &Survey) -> Option<i32> {
    let worth = |guess: &Guess| if guess.is_by_name { 2 } else { 0 };
    let is_graded = survey.rubric.is_some() || survey.expectations.is_some();
    let answer = if is_graded { 2 } else { survey.expected.as_ref().map_or(-1, worth) };
    let rank = name_rank(name) + worth(survey.input.as_ref()?) + answer;
    let least = if has_extension(name, TABLES) { 1 } else { 3 };
    (rank >= least && (survey.rows > 1 || is_a_skills(name))).then_some(rank)
}

fn is_a_skills(name: &str) -> bool {
    Path::new(name).ends_with("evals/evals.json")
}

impl Source {
    pub fn describe(&self, folder: &Folder, draft: &mut Draft) -> Result<Tasks, Problem> {
        if let Some(files) = self.three_files() {
            let mut trial = draft.clone();
            for ((split, _), file) in SPLITS.iter().zip(&files) {
                trial.set("tasks", split, file);
            }
            match self.complete(folder, files, &mut trial) {
                Ok(tasks) => {
                    *draft = trial;
                    return Ok(tasks);
                }
                Err(problem) => draft.caution(format!(
                    "Your own split is not used: {}",
                    problem.message.lines().next().unwrap_or_default()
                )),
            }
        }
        draft.set("tasks", "path", &self.file);
        set_aside_no_test(self.survey.independent_rows, draft);
        self.complete(folder, vec![self.file.clone()], draft)
    }

    /// Files whose names differ from the chosen one's in the name of the split alone.
    fn three_files(&self) -> Option<Vec<String>> {
        let pattern = |name: &str| {
            let is_split = |word: &String| SPLITS.iter().any(|(_, all)| all.contains(&&**word));
            let words = evolve_domain::text::words(name).into_iter();
            words.filter(|word| !is_split(word)).collect::<Vec<_>>()
        };
        let siblings = std::iter::once(&self.file).chain(&self.rivals);
        let siblings = siblings.filter(|name| pattern(name) == pattern(&self.file));
        let file_for = |words| siblings.clone().find(|name| has_word(name, words)).cloned();
        SPLITS.iter().map(|(_, words)| file_for(words)).collect()
    }

    fn complete(
        &self,
        folder: &Folder,
        files: Vec<String>,
        draft: &mut Draft,
    ) -> Result<Tasks, Problem> {
        let are_a_skills = is_a_skills(&self.file);
        let fields = if are_a_skills { "a skill's evals".to_owned() } else { self.fields(draft)? };
        let settings = parse_toml("[tasks]", &draft.table("tasks").to_string())?;
        let loaded = evolve_tasks::load(&settings, &folder.root, 0, false, &mut Lock::default())?;
        let all: Vec<_> = loaded.splits.iter().flat_map(|(_, tasks)| tasks).cloned().collect();
        draft.explain("Tasks", format!("{} in {}: {fields}", all.len(), some_of(&files)));
        let unused: Vec<_> = self.rivals.iter().filter(|name| !files.contains(name)).collect();
        if !self.is_given && !unused.is_empty() {
            let unused = some_of(&unused);
            draft.caution(format!(
                "Not used, though they look like tasks: {unused}. --tasks picks one"
            ));
        }
        Ok(Tasks { files, all, are_a_skills })
    }

    /// Names the fields, and returns that in words.
    fn fields(&self, draft: &mut Draft) -> Result<String, Problem> {
        let Survey { list, fields, input, context, expected, rubric, expectations, group, .. } =
            &self.survey;
        let input = input.as_ref().ok_or_else(|| {
            let message = format!("{} has no input: its fields are {}", self.file, some_of(fields));
            Problem::new(message, "name the field with --input")
        })?;
        let mut set = |key, field: Option<&String>, why: Option<&str>| {
            let field = field?;
            match why {
                Some(why) => draft.guess("tasks", key, field, why),
                None => draft.set("tasks", key, field),
            }
            Some(format!("{key} `{field}`"))
        };
        let unless_named = |guess: &Guess, why| (!guess.is_by_name).then_some(why);
        let template = (!context.is_empty()).then(|| self.template(&input.field));
        let said = [
            set("list", list.as_ref(), None),
            match &template {
                None => set("input", Some(&input.field), unless_named(input, "the longest text")),
                Some(_) => {
                    set("template", template.as_ref(), Some("these seem to belong together"))
                        .map(|_| format!("input `{}` with `{}`", input.field, context.join("`, `")))
                }
            },
            expected.as_ref().and_then(|guess| {
                set(
                    "expected",
                    Some(&guess.field),
                    unless_named(guess, "the last field that is left"),
                )
            }),
            set("rubric", rubric.as_ref(), None),
            set("expectations", expectations.as_ref(), None),
            set("group", group.as_ref(), Some("tasks that share it stay in one split")),
        ];
        Ok(said.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }

    /// The input and its context, in the file's order.
    fn template(&self, input: &str) -> String {
        let Survey { fields, context, .. } = &self.survey;
        let slot = |field: &String| match field.chars().all(|c| c.is_ascii_alphabetic()) {
            true => format!("{{{{ {field} }}}}"),
            false => format!("{{{{ row[{}] }}}}", serde_json::Value::from(field.as_str())),
        };
        let used = fields.iter().filter(|field| *field == input || context.contains(field));
        used.map(slot).collect::<Vec<_>>().join("\n\n")
    }
}

/// Gives up the test if there are too few independent tasks for one.
pub fn set_aside_no_test(tasks: usize, draft: &mut Draft) {
    if tasks < FEWEST_TO_SPLIT {
        draft.guess("tasks", "test", "none", "too few tasks to hold any out");
        draft.caution(format!(
            "Too few independent tasks for a verdict ({tasks}), so the search uses them all and \
             ends `unproven`. With {FEWEST_TO_SPLIT} or more, remove `test = \"none\"`"
        ));
    }
}
