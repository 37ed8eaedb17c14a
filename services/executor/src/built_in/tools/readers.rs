//! The tools that read skills and a task's files. They work from memory, and need no folder.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use evolve_domain::agent_files::{AgentFiles, is_read};
use evolve_domain::harness::{File, Files, Harness};

use super::{Arguments, LONGEST_RESULT_BYTES, Output, figures};

/// It leaves room in a result to say where the next page starts.
const PAGE_BYTES: usize = LONGEST_RESULT_BYTES - 1_000;
const MOST_FILES_LISTED: usize = 100;

/// A skill's instructions, or with `file` another of its files.
pub fn skill(
    files: &AgentFiles,
    harness: &Harness,
    name: &str,
    file: &str,
    arguments: &Arguments,
) -> Output {
    let Some(skill) = files.skills.iter().find(|skill| skill.name == name) else {
        let known = list(files.skills.iter().map(|skill| skill.name.as_str()));
        return Output::error(format!("there is no skill {name:?}. The skills are: {known}"));
    };
    // Beside a skill at the top lie the agent's own files, the example memory among them.
    let own = harness.files().iter().filter(|(path, _)| !is_read(path.as_str()));
    let own: Vec<_> = own
        .filter_map(|(path, file)| Some((path.as_str().strip_prefix(&skill.folder)?, file)))
        .collect();
    let illustrated = |mut page: Output| {
        if files.rules.skill_images && !page.is_error {
            figures::attach(&mut page, file, &own);
        }
        page
    };
    if !["", "SKILL.md"].contains(&file) {
        return illustrated(read(&own, file, arguments));
    }
    let mut text = skill.body.clone();
    if !own.is_empty() {
        text += &format!("\n\nFiles of this skill: {}", list(own.iter().map(|(path, _)| *path)));
        if files.rules.shell {
            text += &format!("\nIn the shell, they are under ./{}", skill.folder);
        }
    }
    illustrated(page(&text, arguments))
}

pub fn task_file(files: &Files, path: &str, arguments: &Arguments) -> Output {
    let files: Vec<_> = files.iter().map(|(path, file)| (path.as_str(), file)).collect();
    read(&files, path, arguments)
}

fn read(files: &[(&str, &File)], path: &str, arguments: &Arguments) -> Output {
    let Some((_, file)) = files.iter().find(|(name, _)| *name == path.trim_start_matches("./"))
    else {
        let known = list(files.iter().map(|(path, _)| *path));
        return Output::error(format!("there is no file {path:?}. The files are: {known}"));
    };
    match (image_type(&file.bytes), file.text()) {
        (Some(media_type), _) => {
            let mut output = Output::default();
            output.add_image(media_type, &BASE64_STANDARD.encode(&file.bytes));
            output
        }
        (None, Some(text)) => page(text, arguments),
        (None, None) => Output::error(format!("{path} is neither UTF-8 text nor an image")),
    }
}

fn page(text: &str, arguments: &Arguments) -> Output {
    let offset = arguments.get("offset").and_then(|offset| offset.as_u64()).unwrap_or(0);
    let start = text.floor_char_boundary(offset as usize);
    let end = text.floor_char_boundary(start + PAGE_BYTES);
    let mut output = Output::text(&text[start..end]);
    if end < text.len() {
        output.add_text(&format!(
            "[{} more bytes: ask again with \"offset\": {end}]",
            text.len() - end
        ));
    }
    output
}

pub(super) fn image_type(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', _, b'a', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}

fn list<'a>(names: impl Iterator<Item = &'a str>) -> String {
    names.take(MOST_FILES_LISTED).collect::<Vec<_>>().join(", ")
}
