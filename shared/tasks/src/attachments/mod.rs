//! The files and images that tasks name.

mod disk;
mod image;

use std::path::{Component, Path, PathBuf};

use evolve_domain::Problem;
use evolve_domain::harness::{File, FilePath, Files};
use serde_json::Value;

use crate::field::{self, as_text};
use crate::limits;
use crate::wording::quoted;
pub use disk::{Disk, Origin};

/// Gathers one task's attachments, within the limits.
pub struct Attachments<'a> {
    disk: &'a mut Disk,
    origin: &'a Origin,
    bytes: usize,
    /// The real paths that were named so far.
    named: Vec<PathBuf>,
}

impl<'a> Attachments<'a> {
    pub fn new(disk: &'a mut Disk, origin: &'a Origin) -> Self {
        Self { disk, origin, bytes: 0, named: Vec::new() }
    }

    /// The files of one column. A folder's contents leave out what an earlier column named inside
    /// it, so that hidden files stay hidden if they are read first.
    pub fn files(&mut self, value: &Value) -> Result<Files, Problem> {
        let (mut files, withheld) = (Files::new(), std::mem::take(&mut self.named));
        for item in self.items(value) {
            match item {
                Value::String(path) => self.add_path(&mut files, path.trim(), &withheld)?,
                Value::Object(texts) => {
                    for (name, text) in texts {
                        let Value::String(text) = text else { return Err(not_files(&text)) };
                        self.add(&mut files, Path::new(&name), File::from_text(text))?;
                    }
                }
                other => return Err(not_files(&other)),
            }
        }
        check_folders(&files).map(|()| files)
    }

    /// A cell may also part its paths by commas or semicolons, unless a file has that very name.
    pub fn items(&self, value: &Value) -> Vec<Value> {
        match &field::items(value)[..] {
            [Value::String(line)]
                if value.is_string() && !line.contains(':') && !self.origin.has(line) =>
            {
                let paths = line.split([',', ';']).map(str::trim);
                paths.filter(|path| !path.is_empty()).map(Value::from).collect()
            }
            items => items.to_vec(),
        }
    }

    /// The `https:` or `data:` URL for what a task calls an image.
    pub fn image_url(&mut self, written: &str) -> Result<String, Problem> {
        if written.starts_with("https:") || written.starts_with("data:") {
            return Ok(written.to_owned());
        }
        if written.contains("://") {
            return Err(Problem::new(
                format!("the image {} cannot be given to a model", quoted(written)),
                "give a file's path, or a URL that starts with `https:` or `data:`",
            ));
        }
        let file = self.disk.read(&self.disk.find(self.origin, written)?)?;
        self.count(&file)?;
        image::data_url(written, &file.bytes)
    }

    fn add_path(
        &mut self,
        files: &mut Files,
        written: &str,
        withheld: &[PathBuf],
    ) -> Result<(), Problem> {
        let real = self.disk.find(self.origin, written)?;
        self.named.push(real.clone());
        if !real.is_dir() {
            let file = self.disk.read(&real)?;
            return self.add(files, name_in_folder(Path::new(written)), file);
        }
        let withheld: Vec<_> =
            withheld.iter().filter(|path| **path != real && path.starts_with(&real)).collect();
        for (name, path) in self.disk.list(self.origin, &real)?.iter() {
            if !withheld.iter().any(|hidden| path.starts_with(hidden)) {
                let file = self.disk.read(path)?;
                self.add(files, name, file)?;
            }
        }
        Ok(())
    }

    fn add(&mut self, files: &mut Files, name: &Path, file: File) -> Result<(), Problem> {
        let plain: PathBuf = name.components().filter(|part| *part != Component::CurDir).collect();
        let shown = quoted(&name.to_string_lossy());
        let name = FilePath::try_from(plain.to_string_lossy().into_owned()).map_err(|_| {
            Problem::new(
                format!("{shown} cannot be a file in the agent's folder"),
                "use a relative name with `/` between folders, and none that secrets go by",
            )
        })?;
        self.count(&file)?;
        if files.get(&name).is_some_and(|earlier| *earlier != file) {
            let message = format!("two different files would both be named {shown}");
            return Err(Problem::new(message, "rename one of them"));
        }
        files.insert(name, file);
        limits::ATTACHED_FILES.check(files.len())
    }

    fn count(&mut self, file: &File) -> Result<(), Problem> {
        self.bytes += file.bytes.len();
        limits::ATTACHED_BYTES.check(self.bytes)?;
        self.disk.count(file.bytes.len())
    }
}

/// The path as the task wrote it, unless that would lead out of the agent's folder.
fn name_in_folder(written: &Path) -> &Path {
    let stays = |part| matches!(part, Component::Normal(_) | Component::CurDir);
    match written.file_name() {
        Some(name) if !written.components().all(stays) => Path::new(name),
        _ => written,
    }
}

fn check_folders(files: &Files) -> Result<(), Problem> {
    for path in files.keys().map(FilePath::as_str) {
        let mut folders = path.match_indices('/').map(|(end, _)| &path[..end]);
        if let Some(folder) = folders.find(|folder| files.contains_key(*folder)) {
            let message = format!("{} would be both a file and a folder", quoted(folder));
            return Err(Problem::new(message, "rename one of them"));
        }
    }
    Ok(())
}

fn not_files(value: &Value) -> Problem {
    Problem::new(
        format!("{} is neither a path nor a file's text", quoted(&as_text(value))),
        "give a path, a list of paths, or an object of names and texts",
    )
}
