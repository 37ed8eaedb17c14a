//! SKILL.md, as the Agent Skills specification has it: YAML front matter, then instructions.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::{SKILL, text_of};
use crate::Problem;
use crate::harness::Harness;

const LONGEST_NAME: usize = 64;
const LONGEST_DESCRIPTION: usize = 1_024;
const FENCE: &str = "---";

#[derive(Clone, Debug)]
pub struct Skill {
    pub name: String,
    pub description: String,
    pub body: String,
    /// Empty at the top of the harness, and else ending in `/`.
    pub folder: String,
}

/// Agents add keys of their own, so unknown ones pass.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct FrontMatter {
    pub name: Option<String>,
    description: Option<String>,
    allowed_tools: Option<AllowedTools>,
}

#[derive(Debug, Deserialize)]
#[serde(untagged, expecting = "`allowed-tools` as text or as a list")]
enum AllowedTools {
    Text(String),
    List(Vec<String>),
}

/// The skill's folder, if this is the path of a SKILL.md.
pub fn skill_folder(path: &str) -> Option<&str> {
    let folder = path.strip_suffix(SKILL).filter(|_| !crate::router::is_part(path));
    folder.filter(|folder| folder.is_empty() || folder.ends_with('/'))
}

pub(super) fn read_all(harness: &Harness) -> Result<Vec<Skill>, Problem> {
    let mut skills: Vec<Skill> = Vec::new();
    let paths = harness.files().keys().map(|path| path.as_str());
    for path in paths.filter(|path| skill_folder(path).is_some()) {
        let skill = Skill::parse(path, text_of(harness, path)?.unwrap_or_default())?;
        if let Some(twin) = skills.iter().find(|other| other.name == skill.name) {
            let message = format!("{path} has the same `name` as {}{SKILL}", twin.folder);
            return Err(Problem::new(message, "rename one of the two skills"));
        }
        skills.push(skill);
    }
    Ok(skills)
}

impl Skill {
    /// A problem's message starts with `path` and the line.
    pub fn parse(path: &str, text: &str) -> Result<Self, Problem> {
        let (front, body) = FrontMatter::parse(path, text)?;
        let fault = |key: &str, what: &str, hint: &str| {
            let line = text.lines().position(|line| line.starts_with(key)).unwrap_or(0) + 1;
            Problem::new(format!("{path} line {line}: `{key}` {what}"), hint)
        };
        let required = |key: &str, value: Option<String>, longest: usize| match value
            .as_deref()
            .map(str::trim)
            .unwrap_or_default()
        {
            "" => Err(fault(key, "is missing", "add it to the front matter")),
            long if long.chars().count() > longest => {
                Err(fault(key, &format!("has over {longest} characters"), "shorten it"))
            }
            value => Ok(value.to_owned()),
        };
        let name = required("name", front.name, LONGEST_NAME)?;
        let description = required("description", front.description, LONGEST_DESCRIPTION)?;

        let is_word = |word: &str| {
            !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() && !c.is_uppercase())
        };
        if !name.split('-').all(is_word) {
            let hint = "use lower-case letters and digits, with single hyphens between them";
            return Err(fault("name", &format!("cannot be {name:?}"), hint));
        }
        // A harness has no name of its own, so a skill at its top can have any.
        let folder = skill_folder(path).unwrap_or_default();
        if let Some(own) = folder.rsplit('/').nth(1).filter(|own| *own != name) {
            let what = format!("is {name:?}, and its folder is {own:?}");
            return Err(fault("name", &what, "give the two the same name"));
        }
        Ok(Self { name, description, body: body.trim().to_owned(), folder: folder.to_owned() })
    }
}

impl FrontMatter {
    /// Also returns the text that follows it.
    pub fn parse<'a>(path: &str, text: &'a str) -> Result<(Self, &'a str), Problem> {
        let text = text.trim_start_matches('\u{feff}');
        let lines: Vec<_> = text.split_inclusive('\n').collect();
        let mut fences = (0..lines.len()).filter(|&at| lines[at].trim_end() == FENCE);
        let (Some(0), Some(last)) = (fences.next(), fences.next()) else {
            return Err(Problem::new(
                format!("{path} line 1: it has no front matter, or that is never closed"),
                "start it with `name:` and `description:` between two lines of `---`",
            ));
        };
        // The first fence is valid YAML, and keeps the lines' numbers right.
        let yaml = lines[..last].concat();
        let front: Option<Self> = serde_saphyr::from_str(&yaml).map_err(|error| {
            let line = error.location().map_or(1, |place| place.line());
            Problem::new(
                format!("{path} line {line}: {}", error.without_snippet()),
                "correct the YAML; a value that holds `: ` needs quotes",
            )
        })?;
        Ok((front.unwrap_or_default(), &text[yaml.len() + lines[last].len()..]))
    }

    /// Each entry of `allowed-tools`, such as `Read` or `Bash(git add:*)`.
    pub fn allowed_tools(&self) -> BTreeSet<&str> {
        let texts = match &self.allowed_tools {
            None => &[],
            Some(AllowedTools::Text(text)) => std::slice::from_ref(text),
            Some(AllowedTools::List(texts)) => texts.as_slice(),
        };
        let entries = texts.iter().flat_map(|text| {
            let mut depth = 0;
            text.split(move |c: char| {
                depth += i32::from(c == '(') - i32::from(c == ')');
                depth == 0 && (c == ',' || c.is_whitespace())
            })
        });
        entries.filter(|entry| !entry.is_empty()).collect()
    }
}
