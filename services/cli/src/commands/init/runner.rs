//! Finds an evaluation that the user already has, and writes `[runner]`.

use std::path::PathBuf;
use std::time::Duration;

use evolve_domain::agent_files::INSTRUCTIONS;
use evolve_domain::{Problem, text};
use tokio::process::Command;

use super::draft::{Addition, Draft, list, some_of};
use super::folder::{Folder, beside, file_name, has_extension};
use super::script::{MOST_SCRIPTS_READ, Program};
use super::{Args, agent, tasks};

const HARBOR: &str = include_str!("../../../../../runners/harbor_runner.py");
const INSPECT: &str = include_str!("../../../../../runners/inspect_runner.py");
const PROMPTFOO: &str = include_str!("../../../../../runners/promptfoo_runner.py");
const FIRST_INSTRUCTIONS: &str = "Do the task with care.\n";
/// Listing may download a data set.
const TIME_TO_LIST: Duration = Duration::from_secs(300);

pub struct Evaluation {
    tool: &'static str,
    runner: &'static str,
    target: String,
    pub program: Program,
}

pub fn find(folder: &Folder) -> Option<Evaluation> {
    let promptfoo = || folder.files().find(|name| file_name(name).starts_with("promptfooconfig."));
    let inspect = || {
        let scripts = folder.files().filter(|name| has_extension(name, &["py"]));
        scripts.take(MOST_SCRIPTS_READ).find(|name| {
            folder
                .text(name)
                .is_some_and(|code| code.contains("inspect_ai") && code.contains("\n@task"))
        })
    };
    let harbor = || {
        let mut settings = folder.files().filter(|name| file_name(name) == "task.toml");
        let first = settings.find(|name| folder.has(&beside(name, "instruction.md")))?;
        Some(first.rsplitn(3, '/').nth(2).unwrap_or("."))
    };
    let (tool, runner, target) = promptfoo()
        .map(|target| ("promptfoo", PROMPTFOO, target))
        .or_else(|| Some(("inspect", INSPECT, inspect()?)))
        .or_else(|| Some(("harbor", HARBOR, harbor()?)))?;
    Some(Evaluation {
        tool,
        runner,
        target: target.to_owned(),
        program: Program::read(folder, target),
    })
}

impl Evaluation {
    pub async fn describe(
        &self,
        folder: &Folder,
        args: &Args,
        draft: &mut Draft,
    ) -> Result<(), Problem> {
        let Self { tool, target, .. } = self;
        crate::terminal::note(&format!(
            "note: loading {target} to list its cases, which runs its code"
        ));
        let cases = self.cases(folder).await?;
        let count = cases.lines().count();
        let tasks = draft.add(folder, "tasks", "jsonl", cases);
        draft.set("tasks", "path", &tasks);
        draft.explain("Tasks", format!("{count} cases of {target}, listed in {tasks}"));
        tasks::set_aside_no_test(count, draft);

        let evolving = self.harness(folder, args, draft)?;
        draft.explain("Harness", some_of(&evolving));
        let script = draft.add(folder, &format!("{tool}_runner"), "py", self.runner.to_owned());
        draft.set(
            "runner",
            "command",
            list(&["python3".to_owned(), script.clone(), target.clone()]),
        );
        draft.explain("Runner", format!("{script}, a new file, since {target} is for {tool}"));
        draft.caution(format!(
            "{script} loads and runs {target} with your own access, outside the sandbox"
        ));
        Ok(())
    }

    fn harness(
        &self,
        folder: &Folder,
        args: &Args,
        draft: &mut Draft,
    ) -> Result<Vec<String>, Problem> {
        let own = format!("{}/{INSTRUCTIONS}", agent::HARNESS);
        let choices = [
            agent::given_harness(folder, args)?,
            Vec::from_iter(folder.has(&own).then(|| agent::HARNESS.to_owned())),
            self.program.prompt_files(folder),
            Vec::from_iter(folder.has(INSTRUCTIONS).then(|| INSTRUCTIONS.to_owned())),
        ];
        if let Some(places) = choices.into_iter().find(|places| !places.is_empty()) {
            return agent::set_scope(folder, &places, draft).map(|()| places);
        }
        draft.guess(
            "",
            "harness",
            agent::HARNESS,
            "new: the runner gives its AGENTS.md to the agent",
        );
        draft.additions.push((own.clone(), Addition::Text(FIRST_INSTRUCTIONS.to_owned())));
        Ok(vec![format!("{own}, a new file, since the evaluation names no prompt file")])
    }

    async fn cases(&self, folder: &Folder) -> Result<String, Problem> {
        let failed = |why: String| {
            Problem::new(
                format!("cannot list the cases of {}\n{}", self.target, text::shorten(&why, 1_000)),
                format!("install {} here, or pass over this evaluation with --tasks", self.tool),
            )
        };
        let mut command = Command::new(python(folder));
        command.args(["-B", "-c", self.runner, "--list", &self.target]).current_dir(&folder.root);
        let listing = command.stdin(std::process::Stdio::null()).kill_on_drop(true).output();
        let output = tokio::time::timeout(TIME_TO_LIST, listing)
            .await
            .map_err(|_| failed("it took more than five minutes".to_owned()))?
            .map_err(|error| failed(format!("cannot start python3: {error}")))?;
        match output.status.success() {
            true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
            false => Err(failed(String::from_utf8_lossy(&output.stderr).into_owned())),
        }
    }
}

/// The one that `python3` in evolve.toml will mean: that of the project's virtual environment.
fn python(folder: &Folder) -> PathBuf {
    let entries = folder.root.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let environments = entries.filter(|path| path.join("pyvenv.cfg").is_file());
    environments.min().map_or("python3".into(), |path| path.join("bin/python3"))
}
