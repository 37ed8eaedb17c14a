//! A folder with task files, and the checks that the tests share.

use std::fs;
use std::path::PathBuf;

use evolve_domain::Problem;
use evolve_domain::task::{Split, Task};
use evolve_tasks::{Loaded, Lock, TaskSettings};
use proptest::test_runner::{Config, RngSeed};
use tempfile::TempDir;

pub struct Project {
    folder: TempDir,
    pub lock: Lock,
    pub seed: u64,
    pub needs_expected: bool,
}

impl Project {
    pub fn new() -> Self {
        Self {
            folder: TempDir::new().unwrap(),
            lock: Lock::default(),
            seed: 7,
            needs_expected: true,
        }
    }

    pub fn write(&self, file: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        fs::write(self.path(file), contents).unwrap();
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(file)
    }

    /// The tasks of one file, in its order, with nothing held out.
    pub fn all(
        &mut self,
        file: &str,
        contents: &str,
        settings: &str,
    ) -> Result<Vec<Task>, Problem> {
        self.write(file, contents);
        let loaded = self.load(&format!("path = '{file}'\ntest = 'none'\n{settings}"))?;
        let mut tasks = loaded.splits.train;
        tasks.sort_by_key(|task| task.place.clone());
        Ok(tasks)
    }

    pub fn without_answers() -> Self {
        Self { needs_expected: false, ..Self::new() }
    }

    /// Gives a file a length without filling it.
    pub fn resize(&self, file: &str, length: u64) {
        fs::File::create(self.folder.path().join(file)).unwrap().set_len(length).unwrap();
    }

    pub fn load(&mut self, settings: &str) -> Result<Loaded, Problem> {
        let settings: TaskSettings = toml::from_str(settings).unwrap();
        let folder = self.folder.path();
        evolve_tasks::load(&settings, folder, self.seed, self.needs_expected, &mut self.lock)
    }

    /// Loads `file` as the train split, beside files that are only there to fill the others, so
    /// that a case needs no more rows than make its point. `row` is the form of their rows.
    pub fn read(
        &mut self,
        (file, contents): (&str, impl AsRef<[u8]>),
        settings: &str,
        row: &str,
    ) -> Result<(Vec<Task>, Vec<String>), Problem> {
        let rows = |numbers: std::ops::Range<u32>| -> String {
            numbers.map(|number| row.replace('#', &format!("filler {number}")) + "\n").collect()
        };
        self.write(file, contents);
        self.write("validation.jsonl", rows(0..2));
        self.write("test.jsonl", rows(2..7));
        let files =
            format!("train = '{file}'\nvalidation = 'validation.jsonl'\ntest = 'test.jsonl'");
        let Loaded { splits, notes, .. } = self.load(&format!("{files}\n{settings}"))?;
        let mut tasks = splits.train;
        tasks.sort_by_key(|task| (task.place.len(), task.place.clone()));
        Ok((tasks, notes))
    }
}

pub fn placed(loaded: &Loaded) -> impl Iterator<Item = (Split, &Task)> {
    loaded.splits.iter().flat_map(|(split, tasks)| tasks.iter().map(move |task| (split, task)))
}

pub fn repeatable() -> Config {
    Config {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

pub const PLAIN_ROW: &str = r##"{"input": "#", "expected": "x"}"##;

/// Compares a file's tasks and notes, or its error, with `expected`, one to a line.
#[track_caller]
pub fn check(file: &str, contents: impl AsRef<[u8]>, expected: &[&str]) {
    check_with("", PLAIN_ROW, file, contents, expected);
}

#[track_caller]
pub fn check_with(
    settings: &str,
    row: &str,
    file: &str,
    contents: impl AsRef<[u8]>,
    expected: &[&str],
) {
    match Project::new().read((file, contents), settings, row) {
        Ok((tasks, notes)) => {
            let tasks = tasks.iter().map(|task| {
                let place = task.place.strip_prefix(file).unwrap().trim();
                format!("{place}: {} => {}", task.input.text(), task.answer().unwrap())
            });
            assert_eq!(tasks.chain(notes).collect::<Vec<_>>(), expected);
        }
        Err(problem) => assert_problem(&problem, expected),
    }
}

/// The problem's text starts with the first of `expected`, and holds the rest.
#[track_caller]
pub fn assert_problem(problem: &Problem, expected: &[&str]) {
    let text = format!("error: {problem}");
    assert!(
        text.starts_with(expected[0]) && expected.iter().all(|part| text.contains(part)),
        "{text}"
    );
}
