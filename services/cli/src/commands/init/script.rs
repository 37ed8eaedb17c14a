//! What can be told of a program from its text. None of it is run.

use std::cmp::Reverse;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::folder::{Folder, beside, file_name, has_extension, has_word};

const LANGUAGES: &[&str] = &["py", "js", "mjs", "cjs", "ts", "sh"];
const PROMPT_FORMATS: &[&str] =
    &["md", "txt", "prompt", "j2", "jinja", "jinja2", "tmpl", "mustache"];
const LIKELY: &[&str] = &["agent", "main", "bot", "assistant", "app", "run", "cli", "index"];
const UNLIKELY: &[&str] = &[
    "test", "tests", "spec", "score", "scorer", "grade", "judge", "eval", "evals", "evaluate",
    "runner", "setup", "generate",
];
pub const MOST_SCRIPTS_READ: usize = 500;
const MOST_SOURCES: usize = 30;

pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

static CALLS_A_MODEL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r#"(?m)(?:^\s*(?:import|from)\s+|(?:from\s+|require\()["']@?)"#,
        r"(?:openai|anthropic|litellm|dspy|langchain|llama_index|pydantic_ai|smolagents|ai-sdk)",
        r"|^from agents import .*Runner|/chat/completions|/v1/(?:messages|responses)",
        r"|(?:OPENAI|ANTHROPIC)_BASE_URL",
    ))
});
static READS_STDIN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?m)stdin|STDIN|\binput\(|fileinput|open\(0|readFileSync\(0",
        r"|\$\(cat\)|^\s*(?:IFS=\S* )?read\s+[-\w]|jq\s+-\w*R|@-",
    ))
});
static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?m)^\s*from\s+(?<module>[\w.]+)\s+import\s+(?<member>\w+)?|^\s*import\s+(?<whole>[\w.]+)",
        r#"\s*(?:$|as |,|#)|["'](?<path>\.\.?/[^"'\n]+)["']"#,
    ))
});

/// A script, with the project's own modules that it imports.
#[derive(Default)]
pub struct Program {
    /// Each file's name and text, the script's first.
    sources: Vec<(String, String)>,
    pub code: String,
}

impl Program {
    /// The likeliest program that calls a model.
    pub fn find(folder: &Folder) -> Option<Self> {
        let mut scripts: Vec<_> = folder.files().filter(|name| is_code(name)).collect();
        scripts.retain(|name| {
            !has_word(name, UNLIKELY)
                || has_word(name, &["agent"]) && !has_word(name, &["test", "tests"])
        });
        scripts.sort_by_cached_key(|name| !has_word(file_name(name), LIKELY));
        let programs = scripts.iter().take(MOST_SCRIPTS_READ).map(|name| Self::read(folder, name));
        let agents = programs.filter(|program| CALLS_A_MODEL.is_match(&program.code));
        agents.min_by_key(|program| {
            let (name, own) = &program.sources[0];
            let is_started = own.contains("__main__") || own.starts_with("#!");
            Reverse((reads_stdin(own), is_started, has_word(file_name(name), &["agent"])))
        })
    }

    pub fn read(folder: &Folder, script: &str) -> Self {
        let mut sources = Vec::from_iter(folder.text(script).map(|text| (script.to_owned(), text)));
        let mut next = 0;
        while let Some((name, text)) = sources.get(next).filter(|_| sources.len() < MOST_SOURCES) {
            for module in imports(folder, name, text) {
                if sources.iter().all(|(known, _)| *known != module) {
                    sources.extend(folder.text(&module).map(|text| (module, text)));
                }
            }
            next += 1;
        }
        let code = sources.iter().map(|(_, text)| text.as_str()).collect::<Vec<_>>().join("\n");
        Self { sources, code }
    }

    pub fn script(&self) -> Option<&str> {
        self.sources.first().map(|(name, _)| name.as_str())
    }

    /// The prompt files that the code names, or whose folder of prompts it does.
    pub fn prompt_files(&self, folder: &Folder) -> Vec<String> {
        let is_named = |name: &str| {
            let is_apart = |c: char| !c.is_alphanumeric() && !"_-.".contains(c);
            self.code.match_indices(name).any(|(at, _)| self.code[..at].ends_with(is_apart))
        };
        let in_named_folder = |name: &str| {
            let parent = name.rsplit('/').nth(1).filter(|parent| has_word(parent, &["prompts"]));
            parent.is_some_and(is_named)
        };
        let prompts = folder.files().filter(|name| {
            could_be_a_prompt(name) && (is_named(file_name(name)) || in_named_folder(name))
        });
        // Of files with one name, the code means the one whose path it gives, or else its neighbour.
        let prompts: Vec<_> = prompts.collect();
        let nearness = |name: &str| {
            let script = self.script().unwrap_or_default();
            let shared = name.split('/').zip(script.split('/')).take_while(|(a, b)| a == b).count();
            (name.contains('/') && is_named(name), shared, Reverse(name.matches('/').count()))
        };
        let is_meant = |name: &&&str| {
            let mut namesakes = prompts.iter().filter(|other| file_name(other) == file_name(name));
            namesakes.all(|other| nearness(other) <= nearness(name))
        };
        prompts.iter().filter(is_meant).map(|name| (*name).to_owned()).collect()
    }

    /// The sources that seem to hold a prompt, or else the script.
    pub fn prompt_code(&self) -> Vec<String> {
        static PROMPT: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r#"(?i)(?:prompt|system|instructions|content)\w*["']?\s*[=:][\s(]*f?["'`]+\s*[^"'`\n]{12}"#,
            )
        });
        let holders = self.sources.iter().filter(|(_, text)| PROMPT.is_match(text));
        let holders: Vec<_> = holders.map(|(name, _)| name.clone()).collect();
        if holders.is_empty() {
            self.script().map(str::to_owned).into_iter().collect()
        } else {
            holders
        }
    }
}

pub fn is_code(name: &str) -> bool {
    has_extension(name, LANGUAGES)
}

/// Settings files count only if their path says that they hold prompts.
pub fn could_be_a_prompt(name: &str) -> bool {
    let is_other =
        has_word(file_name(name), &["readme", "requirements", "license", "changelog", "log"]);
    let is_structured = has_extension(name, &["yaml", "yml", "json", "toml"]);
    !is_other
        && (has_extension(name, PROMPT_FORMATS)
            || is_structured && has_word(name, &["prompt", "prompts"]))
}

pub fn reads_stdin(code: &str) -> bool {
    READS_STDIN.is_match(code)
}

/// What starts `script` from the project's folder.
pub fn command(folder: &Folder, script: &str) -> Vec<String> {
    let mode = folder.root.join(script).metadata().map_or(0, |file| file.permissions().mode());
    let path = if script.starts_with('-') { format!("./{script}") } else { script.to_owned() };
    let words: &[&str] = match script.rsplit('.').next() {
        Some("py") if folder.has(&beside(script, "__init__.py")) && script.contains('/') => {
            let module = script.trim_end_matches(".py").replace('/', ".");
            return vec!["python3".to_owned(), "-m".to_owned(), module];
        }
        Some("py") => &["python3"],
        Some("sh") if mode & 0o100 != 0 => return vec![format!("./{script}")],
        Some("sh") => &["bash"],
        Some("ts") if folder.has("node_modules/.bin/tsx") => &["node", "--import", "tsx"],
        _ => &["node"],
    };
    words.iter().map(|word| (*word).to_owned()).chain([path]).collect()
}

/// The project's own files that `text` imports.
fn imports(folder: &Folder, name: &str, text: &str) -> Vec<String> {
    let mut places = Vec::new();
    for found in IMPORT.captures_iter(text) {
        let part = |name| found.name(name).map(|part| part.as_str());
        if let Some(path) = part("path") {
            let path = beside(name, path);
            places.extend(["", ".js", ".ts", "/index.js"].map(|ending| format!("{path}{ending}")));
        } else if let Some(module) = part("module").or(part("whole")) {
            let module = module.trim_start_matches('.').replace('.', "/");
            let member = Path::new(&module).join(part("member").unwrap_or("__init__"));
            for file in [format!("{module}.py"), format!("{}.py", member.display())] {
                places.extend([beside(name, &file), file]);
            }
        }
    }
    let found = places.iter().filter(|place| is_code(place) && folder.has(place));
    let names = found.filter_map(|place| folder.name_of(Path::new(place), "").ok());
    names.filter(|name| Path::new(name).is_relative()).collect()
}
