//! Finds the agent and its harness, and writes `harness`, `include` and `[agent]`.

use std::path::Path;
use std::sync::LazyLock;

use evolve_domain::Problem;
use evolve_domain::agent_files::{EXAMPLES, INSTRUCTIONS, RULES};
use regex::Regex;

use super::Args;
use super::draft::{Addition, Draft, list, some_of};
use super::folder::{Folder, beside, file_name, has_extension, has_word, is_within};
use super::script::{self, Program, pattern};

pub const HARNESS: &str = "harness";
const SKILL: &str = "SKILL.md";
const PROMPT_WORDS: &[&str] = &["prompt", "prompts", "system", "instructions"];

pub struct Agent {
    /// Files and folders.
    pub evolving: Vec<String>,
    why: &'static str,
    kind: Kind,
}

enum Kind {
    BuiltIn,
    Command { words: Vec<String>, program: Program },
}

pub fn find(folder: &Folder, args: &Args) -> Result<Agent, Problem> {
    let given = given_harness(folder, args)?;
    let kind = match &args.command {
        Some(line) => given_command(folder, line)?,
        // A skill's scripts are its tools, whatever they call.
        None if skill(folder).is_some() => Kind::BuiltIn,
        None => Program::find(folder).map_or(Kind::BuiltIn, |program| Kind::Command {
            words: script::command(folder, program.script().unwrap_or_default()),
            program,
        }),
    };
    let (evolving, why) = match &kind {
        _ if !given.is_empty() => (given, "as --harness says"),
        Kind::Command { program, .. } if program.script().is_some() => harness_of(folder, program),
        _ => bare_harness(folder).map(|(name, why)| (vec![name], why)).ok_or_else(|| {
            Problem::new(
                "found no agent and no prompt",
                "put the prompt in AGENTS.md or name it with --harness; for a program of your own, \
                 add --command",
            )
        })?,
    };
    Ok(Agent { evolving, why, kind })
}

pub fn given_harness(folder: &Folder, args: &Args) -> Result<Vec<String>, Problem> {
    args.harness.iter().map(|path| folder.name_of(path, "--harness")).collect()
}

fn given_command(folder: &Folder, line: &str) -> Result<Kind, Problem> {
    let words = shlex::split(line).filter(|words| !words.is_empty()).ok_or_else(|| {
        Problem::new(
            "--command is empty, or leaves a quote open",
            "write it as you would in a shell",
        )
    })?;
    let files = words.iter().flat_map(|word| {
        [word.trim_start_matches("./").to_owned(), word.replace('.', "/") + ".py"]
    });
    let mut scripts = files.filter(|name| {
        Path::new(name).is_relative() && !name.contains("/bin/") && folder.text(name).is_some()
    });
    let program = scripts.next().map(|name| Program::read(folder, &name)).unwrap_or_default();
    Ok(Kind::Command { words, program })
}

fn harness_of(folder: &Folder, program: &Program) -> (Vec<String>, &'static str) {
    let is_inside = program.script().is_some_and(|script| is_within(script, HARNESS));
    let prompts = program.prompt_files(folder);
    let uses_the_folder = is_inside
        || program.code.contains(HARNESS)
        || prompts.iter().any(|name| is_within(name, HARNESS));
    if folder.has_folder(HARNESS) && uses_the_folder {
        (vec![HARNESS.to_owned()], "the agent uses this folder")
    } else if prompts.is_empty() {
        (program.prompt_code(), "the prompt seems to be in the code")
    } else {
        (prompts, "the agent's code names it")
    }
}

/// The folder of a skill that has evals.
fn skill(folder: &Folder) -> Option<&str> {
    let is_tested = |name: &&str| folder.has(&beside(name, "evals/evals.json"));
    let file = folder.files().filter(|name| file_name(name) == SKILL).find(is_tested)?;
    Some(file.rsplit_once('/').map_or(".", |(parent, _)| parent))
}

fn bare_harness(folder: &Folder) -> Option<(String, &'static str)> {
    let named = |name: &'static str| folder.has(name).then_some(name);
    let prompt = || {
        let mut texts = folder.files().filter(|name| is_plain_prompt(name));
        texts.find(|name| has_word(name, PROMPT_WORDS) || is_within(name, HARNESS))
    };
    let (name, why) = skill(folder)
        .map(|name| (name, "it is a skill"))
        .or(named("harness/AGENTS.md").map(|_| (HARNESS, "it holds AGENTS.md")))
        // Beside a prompt, these two are more likely meant for whoever works on the code.
        .or_else(|| Some((prompt()?, "its name says that it is a prompt")))
        .or(named(INSTRUCTIONS).or(named("CLAUDE.md")).map(|name| (name, "it holds instructions")))
        .or(named(SKILL).map(|_| (".", "it is a skill")))
        .or_else(|| {
            Some((folder.files().find_map(|name| name.strip_suffix("/SKILL.md"))?, "it is a skill"))
        })?;
    Some((name.to_owned(), why))
}

fn is_plain_prompt(name: &str) -> bool {
    script::could_be_a_prompt(name) && !has_extension(name, &["yaml", "yml", "json", "toml"])
}

impl Agent {
    pub fn is_a_command(&self) -> bool {
        matches!(self.kind, Kind::Command { .. })
    }

    pub fn program(&self) -> Option<&Program> {
        match &self.kind {
            Kind::Command { program, .. } => Some(program),
            Kind::BuiltIn => None,
        }
    }

    pub fn code(&self) -> &str {
        self.program().map_or("", |program| &program.code)
    }

    pub fn describe(&self, folder: &Folder, draft: &mut Draft) -> Result<(), Problem> {
        draft.explain("Harness", format!("{}: {}", some_of(&self.evolving), self.why));
        let Kind::Command { words, program } = &self.kind else {
            draft.explain("Agent", "the built-in one, since no script here calls a model for it");
            return match &self.evolving[..] {
                [prompt] if folder.has(prompt) => adopt(folder, prompt, draft),
                places => set_scope(folder, places, draft),
            };
        };
        set_scope(folder, &self.evolving, draft)?;
        draft.set("agent", "command", list(words));
        let line = shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default();
        draft.explain(
            "Agent",
            format!("{line}, which gets each task on stdin and prints its answer"),
        );
        if let Some(script) = program.script() {
            if !self.evolving.iter().any(|place| is_within(script, place))
                && folder.has(&self.evolving[0])
            {
                draft.offer("", &format!("Add {:?} to let its code evolve too.", anchored(script)));
            }
            caution_on(script, &program.code, draft);
        }
        Ok(())
    }
}

/// One folder is the harness. Anything else is picked out of the project, so that nothing moves.
pub fn set_scope(folder: &Folder, places: &[String], draft: &mut Draft) -> Result<(), Problem> {
    if let [place] = places
        && folder.has_folder(place)
    {
        draft.set("", "harness", place);
        return Ok(());
    }
    if let Some(outside) = places.iter().find(|place| Path::new(place).is_absolute()) {
        return Err(Problem::new(
            format!("{outside} is outside the project's folder"),
            "give its whole folder to --harness, or run `init` in a folder that holds it",
        ));
    }
    let patterns: Vec<_> = places.iter().map(|place| anchored(place)).collect();
    draft.set("", "harness", ".");
    draft.guess("", "include", list(&patterns), "only these evolve");
    Ok(())
}

/// A pattern, as in .gitignore, for this path and no other.
fn anchored(path: &str) -> String {
    let escaped = |c: char| "*?[]{}\\".contains(c).then_some('\\').into_iter().chain([c]);
    ['/'].into_iter().chain(path.chars().flat_map(escaped)).collect()
}

/// Makes `prompt` the built-in agent's instructions. Under another name it is reached through a
/// link, so that there is one copy and `apply` changes that.
fn adopt(folder: &Folder, prompt: &str, draft: &mut Draft) -> Result<(), Problem> {
    let mut home = prompt.rsplit_once('/').map_or(".", |(parent, _)| parent).to_owned();
    if file_name(prompt) == SKILL {
        return set_scope(folder, &[home], draft);
    }
    if file_name(prompt) != INSTRUCTIONS {
        let target = Path::new("..").join(prompt);
        let link_in = |home: &str| folder.root.join(home).join(INSTRUCTIONS);
        let is_linked = |home: &str| link_in(home).read_link().is_ok_and(|own| own == target);
        let homes = [HARNESS.to_owned()].into_iter().chain((2..).map(|n| format!("{HARNESS}-{n}")));
        let mut free =
            homes.filter(|home| is_linked(home) || link_in(home).symlink_metadata().is_err());
        home = free.next().expect("there is no end of names");
        let link = format!("{home}/{INSTRUCTIONS}");
        if !is_linked(&home) {
            let why = "the built-in agent reads that name, and `apply` writes through it";
            draft.explain("Added", format!("{link}, a link to {prompt}: {why}"));
            draft.additions.push((link, Addition::LinkTo(target.display().to_string())));
        }
    }
    draft.set("", "harness", home);
    let files = [INSTRUCTIONS, RULES, EXAMPLES].map(anchored);
    draft.guess("", "include", list(&files), "the prompt, and two files that a search may add");
    Ok(())
}

fn caution_on(script: &str, code: &str, draft: &mut Draft) {
    static NEEDED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"environ\[["']([A-Z][A-Z0-9_]*)["']\]\s*[^=\s]"#));
    if !script::reads_stdin(code) {
        draft.caution(format!(
            "{script} does not seem to read stdin, where its task arrives. For one that takes an \
             argument: --command \"sh -c 'PROGRAM \\\"\\$(cat)\\\"'\""
        ));
    }
    let is_given =
        |name: &&str| ["OPENAI_", "ANTHROPIC_"].iter().any(|start| name.starts_with(start));
    let names = NEEDED.captures_iter(code).filter_map(|found| Some(found.get(1)?.as_str()));
    let names: std::collections::BTreeSet<_> = names.filter(|name| !is_given(name)).collect();
    if !names.is_empty() {
        draft.caution(format!(
            "{script} reads {}, and gets only the variables in `env` under [agent]. Its model's \
             key is in OPENAI_API_KEY or ANTHROPIC_API_KEY",
            some_of(&Vec::from_iter(names))
        ));
    }
}
