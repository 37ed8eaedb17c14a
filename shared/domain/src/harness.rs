//! A harness: an immutable tree of files, addressed by content.

use std::collections::BTreeMap;
use std::fmt;

use bytes::Bytes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Problem;
use crate::id::{BlobId, Digest, HarnessId};

pub const MAX_FILES: usize = 2_000;
pub const MAX_BYTES: usize = 64 << 20;
const MAX_PATH_BYTES: usize = 512;

/// Whether a file or folder of this name is never part of a harness: secrets, and what tools leave.
pub fn is_left_out(name: &str) -> bool {
    const LITTER: [&str; 4] = [".git", ".harness-evolve", ".ds_store", "__pycache__"];
    const SECRETS: [&str; 11] = [
        ".aws",
        ".envrc",
        ".git-credentials",
        ".netrc",
        ".npmrc",
        ".pypirc",
        ".ssh",
        "credentials.json",
        "id_ed25519",
        "id_rsa",
        "secrets.toml",
    ];
    const SECRET_ENDINGS: [&str; 4] = [".env", ".key", ".p12", ".pem"];
    let name = name.to_ascii_lowercase();
    LITTER.iter().chain(&SECRETS).any(|known| name == *known)
        || SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending))
        || name.starts_with(".env.")
}

/// A relative path with `/` separators that cannot leave its folder.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "String")]
pub struct FilePath(String);

impl FilePath {
    /// Whether the two cannot both be files: they are the same, or one is the other's folder.
    pub fn clashes_with(&self, other: &Self) -> bool {
        let (own, other) = (std::path::Path::new(&self.0), std::path::Path::new(&other.0));
        own.starts_with(other) || other.starts_with(own)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// Whether a file of this name holds code for an interpreter.
pub fn is_script(name: &str) -> bool {
    name.rsplit_once('.')
        .is_some_and(|(_, kind)| ["py", "sh", "js", "mjs", "ts", "rb", "pl"].contains(&kind))
}

/// Whether it holds words for a model, which no program parses.
pub fn is_prose(name: &str) -> bool {
    [".md", ".txt"].iter().any(|kind| name.ends_with(kind))
}

impl TryFrom<String> for FilePath {
    type Error = String;

    fn try_from(path: String) -> Result<Self, String> {
        let plain = |part: &str| {
            !["", ".", ".."].contains(&part)
                && !is_left_out(part)
                && part.len() <= 255
                && !part.contains(|c: char| c == '\\' || c.is_control())
        };
        if path.len() <= MAX_PATH_BYTES && path.split('/').all(plain) {
            Ok(Self(path))
        } else {
            Err(format!("{path:?} is not a plain relative path inside the harness"))
        }
    }
}

impl std::borrow::Borrow<str> for FilePath {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for FilePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// As in git, only the executable bit is kept, so that a harness's id does not depend on a umask.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    #[default]
    Regular,
    Executable,
}

impl Mode {
    /// As git writes it in a diff or an index.
    pub fn in_git(self) -> &'static str {
        match self {
            Self::Regular => "100644",
            Self::Executable => "100755",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct File {
    #[serde(with = "crate::message::base64_bytes")]
    #[schemars(with = "String", extend("contentEncoding" = "base64"))]
    pub bytes: Bytes,
    pub mode: Mode,
}

impl File {
    pub fn from_text(text: impl Into<String>) -> Self {
        Self { bytes: text.into().into(), mode: Mode::Regular }
    }

    /// The content, unless it is binary.
    pub fn text(&self) -> Option<&str> {
        std::str::from_utf8(&self.bytes).ok()
    }
}

pub type Files = BTreeMap<FilePath, File>;

/// A piece of a larger body, small enough to travel in one message.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Blob(#[serde(with = "crate::message::base64_bytes")] pub Bytes);

impl Blob {
    /// In base64, this fits NATS's default payload limit of 1 MiB.
    pub const MAX_BYTES: usize = 512 << 10;

    pub fn id(&self) -> BlobId {
        BlobId(Digest::of_bytes(&self.0))
    }

    pub fn split(body: &Bytes) -> Vec<Self> {
        body.chunks(Self::MAX_BYTES).map(|chunk| Self(body.slice_ref(chunk))).collect()
    }

    pub fn join(blobs: &[Self]) -> Bytes {
        blobs.iter().map(|blob| &blob.0[..]).collect::<Vec<_>>().concat().into()
    }
}

/// A harness as it is stored: each file's mode and blobs. Candidates share the unchanged blobs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest(pub BTreeMap<FilePath, ManifestEntry>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ManifestEntry {
    pub mode: Mode,
    pub blobs: Vec<BlobId>,
}

impl Manifest {
    pub fn blob_ids(&self) -> impl Iterator<Item = BlobId> {
        self.0.values().flat_map(|entry| entry.blobs.iter().copied())
    }

    /// Rebuilds the harness, fetching each blob through `fetch`.
    pub async fn assemble<E, F>(self, fetch: impl Fn(BlobId) -> F) -> Result<Harness, E>
    where
        F: Future<Output = Result<Blob, E>>,
    {
        let mut files = Files::new();
        for (path, entry) in self.0 {
            let mut blobs = Vec::new();
            for id in entry.blobs {
                blobs.push(fetch(id).await?);
            }
            files.insert(path, File { bytes: Blob::join(&blobs), mode: entry.mode });
        }
        Ok(Harness::of(files))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Files", into = "Files")]
pub struct Harness {
    id: HarnessId,
    files: Files,
}

impl Harness {
    pub fn new(files: Files) -> Result<Self, Problem> {
        Self::check_size(files.len(), files.values().map(|file| file.bytes.len()).sum())?;
        for path in files.keys() {
            let mut folders = path.0.match_indices('/').map(|(end, _)| &path.0[..end]);
            if let Some(folder) = folders.find(|folder| files.contains_key(*folder)) {
                return Err(Problem::new(
                    format!("{folder} is both a file and the folder of {path}"),
                    "rename one of them",
                ));
            }
        }
        let harness = Self::of(files);
        if manifest_bytes(&harness.files).len() > Blob::MAX_BYTES {
            let hint = "keep fewer files in the harness, or shorten their paths";
            return Err(Problem::new("the list of the harness's files passes 512 KiB", hint));
        }
        Ok(harness)
    }

    pub fn check_size(files: usize, bytes: usize) -> Result<(), Problem> {
        if files <= MAX_FILES && bytes <= MAX_BYTES {
            return Ok(());
        }
        Err(Problem::new(
            format!("a harness may hold {MAX_FILES} files and {} MiB at most", MAX_BYTES >> 20),
            "keep only the files that should evolve in the harness's folder",
        ))
    }

    fn of(files: Files) -> Self {
        Self { id: HarnessId(Digest::of_bytes(&manifest_bytes(&files))), files }
    }

    pub fn id(&self) -> HarnessId {
        self.id
    }

    pub fn files(&self) -> &Files {
        &self.files
    }

    pub fn text(&self, path: &str) -> Option<&str> {
        self.files.get(path)?.text()
    }

    /// All that must be stored. The manifest comes last, and its id is the harness's.
    pub fn blobs(&self) -> Vec<Blob> {
        let contents = self.files.values().flat_map(|file| Blob::split(&file.bytes));
        contents.chain([Blob(manifest_bytes(&self.files))]).collect()
    }
}

fn manifest_bytes(files: &Files) -> Bytes {
    let entries = files.iter().map(|(path, file)| {
        let blobs = Blob::split(&file.bytes).iter().map(Blob::id).collect();
        (path.clone(), ManifestEntry { mode: file.mode, blobs })
    });
    serde_json::to_vec(&Manifest(entries.collect())).expect("a manifest serializes").into()
}

impl Default for Harness {
    fn default() -> Self {
        Self::of(Files::new())
    }
}

impl TryFrom<Files> for Harness {
    type Error = Problem;

    fn try_from(files: Files) -> Result<Self, Problem> {
        Self::new(files)
    }
}

impl From<Harness> for Files {
    fn from(harness: Harness) -> Files {
        harness.files
    }
}
