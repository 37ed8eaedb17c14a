//! evolve.toml.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use evolve_domain::Problem;
use evolve_domain::settings::{
    AgentSettings, Budget, ModelSettings, ProposerSettings, RunnerSettings, Scope, ScorerKind,
    ScorerSettings, SearchSettings, Settings, parse_toml,
};
use evolve_files::failed;
use evolve_tasks::TaskSettings;
use schemars::JsonSchema;
use serde::Deserialize;

const LARGEST_FILE: u64 = 1 << 20;

pub struct Config {
    pub real_folder: PathBuf,
    pub harness: PathBuf,
    pub tasks: TaskSettings,
    pub settings: Settings,
    pub has_agent_table: bool,
}

/// The settings of harness-evolve. Paths are relative to this file.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "evolve.toml")]
pub struct Written {
    /// The folder that evolves.
    #[serde(default = "harness")]
    harness: PathBuf,
    /// Only the files there that match one of these evolve. They are patterns as in .gitignore.
    #[serde(default)]
    include: Vec<String>,
    /// Files there that do not evolve.
    #[serde(default)]
    exclude: Vec<String>,
    tasks: TaskSettings,
    /// `agent` is required. `optimizer` diagnoses and proposes, and `judge` defaults to it.
    #[serde(default)]
    models: BTreeMap<String, ModelSettings>,
    agent: Option<AgentSettings>,
    runner: Option<RunnerSettings>,
    #[serde(default)]
    scorer: ScorerSettings,
    #[serde(default)]
    proposer: ProposerSettings,
    #[serde(default)]
    search: SearchSettings,
    #[serde(default)]
    budget: Budget,
}

fn harness() -> PathBuf {
    "harness".into()
}

impl Config {
    pub fn read(path: &Path, folder: &Path) -> Result<Self, Problem> {
        let name = path.display().to_string();
        let Written {
            harness,
            include,
            exclude,
            tasks,
            models,
            agent,
            runner,
            mut scorer,
            proposer,
            search,
            budget,
        } = parse_toml(&name, &read_text(path)?)?;
        if runner.is_some() && scorer.kind == ScorerKind::default() {
            scorer.kind = ScorerKind::Runner;
        }
        let (scope, has_agent_table) = (Scope { include, exclude }, agent.is_some());
        let mut settings = Settings {
            models,
            scope,
            agent: agent.unwrap_or_default(),
            runner,
            scorer,
            proposer,
            search,
            budget,
        };
        settings.apply_presets();
        settings.check().map_err(|problem| problem.at(&name))?;

        let checks = settings.scorer.checks.as_ref().map(|path| read_checks(&folder.join(path)));
        settings.scorer.checks_source = checks.transpose()?;

        let real_folder = fs::canonicalize(folder.join(".")).map_err(failed("find", folder))?;
        let harness = folder.join(harness);
        super::anchor::anchor(&mut settings, &real_folder, &harness)
            .map_err(|problem| problem.at(&name))?;
        Ok(Self { real_folder, harness, tasks, settings, has_agent_table })
    }
}

pub fn read_checks(path: &Path) -> Result<String, Problem> {
    let hint = "name a file that `harness-evolve checks` wrote";
    read_text(path).map_err(|problem| Problem::new(problem.message, hint))
}

fn read_text(path: &Path) -> Result<String, Problem> {
    let unreadable = |error: io::Error| match error.kind() {
        io::ErrorKind::NotFound => Problem::new(
            format!("there is no {}", path.display()),
            "`harness-evolve init` writes one; or name the file or its folder",
        ),
        io::ErrorKind::InvalidData => {
            Problem::new(format!("{} is not UTF-8 text", path.display()), "save it as UTF-8")
        }
        _ => failed("read", path)(error),
    };
    let file = fs::File::open(path).map_err(unreadable)?;
    if file.metadata().map_err(unreadable)?.len() > LARGEST_FILE {
        return Err(Problem::new(
            format!("{} is larger than 1 MiB", path.display()),
            "name evolve.toml, not the tasks",
        ));
    }
    let mut text = String::new();
    DecodeReaderBytesBuilder::new()
        .strip_bom(true)
        .build(file)
        .read_to_string(&mut text)
        .map_err(unreadable)?;
    Ok(text)
}
