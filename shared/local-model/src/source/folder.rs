//! A folder in the layout of `transformers`, and the errors about its files.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Display;
use std::fs::{self, File};
use std::io;
use std::path::PathBuf;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{SMALL_FILES, WEIGHTS, WEIGHTS_INDEX, is_plain_name};
use crate::LoadError;

#[derive(Debug)]
pub struct Folder(PathBuf);

#[derive(Deserialize)]
struct WeightsIndex {
    weight_map: HashMap<String, String>,
}

impl Folder {
    pub fn new(path: impl Into<PathBuf>) -> Folder {
        Folder(path.into())
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.0.join(file)
    }

    pub fn has(&self, file: &str) -> bool {
        self.path(file).is_file()
    }

    pub fn text(&self, file: &str) -> Result<String, LoadError> {
        fs::read_to_string(self.path(file)).map_err(|error| self.unreadable(file, error))
    }

    pub fn json<T: DeserializeOwned>(&self, file: &str) -> Result<T, LoadError> {
        serde_json::from_str(&self.text(file)?).map_err(|error| self.damaged(file, error))
    }

    /// The names of the files that should hold the weights.
    pub fn weight_files(&self) -> Result<BTreeSet<String>, LoadError> {
        if self.has(WEIGHTS) || !self.has(WEIGHTS_INDEX) {
            return Ok([WEIGHTS.to_owned()].into());
        }
        let index: WeightsIndex = self.json(WEIGHTS_INDEX)?;
        let files: BTreeSet<String> = index.weight_map.into_values().collect();
        match files.iter().find(|file| !is_plain_name(file)) {
            Some(file) => Err(self.damaged(WEIGHTS_INDEX, format!("`{file}` is not a file name"))),
            None => Ok(files),
        }
    }

    /// A hash of all that decides the model's output, wherever the folder lies.
    pub fn fingerprint(&self) -> Result<String, LoadError> {
        let weights = self.weight_files()?;
        let files = SMALL_FILES.into_iter().chain(weights.iter().map(String::as_str));
        let mut all = blake3::Hasher::new();
        for file in files.filter(|file| self.has(file)) {
            let hash = File::open(self.path(file))
                .and_then(|content| Ok(blake3::Hasher::new().update_reader(content)?.finalize()))
                .map_err(|error| self.unreadable(file, error))?;
            all.update(file.as_bytes()).update(hash.as_bytes());
        }
        Ok(all.finalize().to_hex()[..32].to_owned())
    }

    pub fn incomplete(&self, missing: impl Display) -> LoadError {
        LoadError {
            message: format!("the model in {} lacks {missing}", self.0.display()),
            hint: "a model needs config.json, tokenizer.json, tokenizer_config.json and all its weights as safetensors".into(),
        }
    }

    pub fn damaged(&self, file: &str, problem: impl Display) -> LoadError {
        LoadError {
            message: format!("cannot use {}: {problem}", self.path(file).display()),
            hint: "delete the file and download the model again".into(),
        }
    }

    pub fn unreadable(&self, file: &str, error: io::Error) -> LoadError {
        match error.kind() {
            io::ErrorKind::NotFound => self.incomplete(file),
            io::ErrorKind::PermissionDenied => {
                LoadError { hint: "make the file readable".into(), ..self.damaged(file, error) }
            }
            _ => self.damaged(file, error),
        }
    }
}
