//! The task file.

use std::fs;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use evolve_domain::Problem;
use evolve_domain::task::{Message, Part};
use evolve_files::failed;
use evolve_tasks::Lock;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::report::Reason;
use crate::turns::Turn;
use crate::{Options, feedback};

/// As much as one task may hold.
const LONGEST_LINE: usize = 8 << 20;

pub fn check_target(files: &[PathBuf], options: &Options) -> Result<(), Problem> {
    let out = options.out;
    let refuse =
        |why: &str, hint: &str| Err(Problem::new(format!("{} {why}", out.display()), hint));
    if out.extension().is_none_or(|kind| kind != "jsonl") {
        return refuse("does not end in .jsonl", "tasks are written as JSON Lines; change `--out`");
    }
    let real = |path: &Path| fs::canonicalize(path).ok();
    if real(out).is_some() && files.iter().any(|file| real(file) == real(out)) {
        return refuse("is one of the files to import", "name another file with `--out`");
    }
    if out.symlink_metadata().is_ok() && !options.overwrites {
        return refuse(
            "exists already",
            "name another file with `--out`, or replace it with `--force`",
        );
    }
    Ok(())
}

pub fn line(turn: &Turn) -> Result<String, Reason> {
    let input: Vec<_> = turn.messages.iter().map(message).collect::<Result<_, _>>()?;
    let mut row = json!({"input": input, "logged_reply": turn.reply});
    if let Some(correction) = feedback::correction(turn) {
        row["expected"] = correction.into();
    }
    if let Some(rubric) = feedback::rubric(turn) {
        row["rubric"] = rubric.into();
    }
    row["group"] = turn.group.as_str().into();
    row["trace"] = turn.trace.as_str().into();
    Some(row.to_string()).filter(|line| line.len() <= LONGEST_LINE).ok_or(Reason::TooLarge)
}

/// In the form of Chat Completions.
pub fn message(message: &Message) -> Result<Value, Reason> {
    let mut written = json!({"role": message.speaker.as_str()});
    let (mut content, mut calls) = (Vec::new(), Vec::new());
    for part in &message.parts {
        match part {
            Part::Text { text } if text.contains("@@@langfuseMedia:") => return Err(Reason::MissingMedia),
            Part::Text { text } => content.push(json!({"type": "text", "text": text})),
            Part::Image { url } if url.starts_with("https:") || url.starts_with("data:") => {
                content.push(json!({"type": "image_url", "image_url": {"url": url}}))
            }
            // A task would take anything else for a path on this machine.
            Part::Image { .. } => return Err(Reason::MissingMedia),
            Part::ToolCall { id, name, arguments } => calls.push(
                json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}),
            ),
            Part::ToolResult { id, text } => {
                written["tool_call_id"] = id.as_str().into();
                content.push(json!({"text": text}));
            }
        }
    }
    written["content"] = match &content[..] {
        [] => Value::Null,
        [only] if only["text"].is_string() => only["text"].clone(),
        _ => content.into(),
    };
    if !calls.is_empty() {
        written["tool_calls"] = calls.into();
    }
    Ok(written)
}

/// The file while it is written. Like the result, only its owner can read it.
pub struct Draft<'a> {
    out: &'a Path,
    file: BufWriter<NamedTempFile>,
}

impl<'a> Draft<'a> {
    pub fn new(out: &'a Path) -> Result<Self, Problem> {
        let folder = Path::new(".").join(out).with_file_name(".");
        fs::create_dir_all(folder.components().as_path()).map_err(failed("write", out))?;
        let file = tempfile::Builder::new().suffix(".jsonl").tempfile_in(folder);
        Ok(Self { out, file: BufWriter::new(file.map_err(failed("write", out))?) })
    }

    pub fn add(&mut self, line: &str) -> Result<(), Problem> {
        writeln!(self.file, "{line}").map_err(failed("write", self.out))
    }

    /// Puts the file in place once it has loaded as tasks. Tells whether it has enough for a test.
    pub fn finish(self, options: &Options) -> Result<bool, Problem> {
        let unwritten = failed("write", self.out);
        let file = self.file.into_inner().map_err(|error| unwritten(error.into_error()))?;
        let load = |test: Option<&str>| {
            let settings =
                json!({"path": file.path().to_string_lossy(), "group": "group", "test": test});
            let settings = serde_json::from_value(settings).expect("these are keys of [tasks]");
            evolve_tasks::load(&settings, Path::new("."), 0, false, &mut Lock::default()).map(drop)
        };
        let has_test = load(None).map(|()| true).or_else(|_| load(Some("none")).map(|()| false))?;
        let placed = if options.overwrites {
            file.persist(self.out)
        } else {
            file.persist_noclobber(self.out)
        };
        placed.map(|_| has_test).map_err(|error| unwritten(error.error))
    }
}
