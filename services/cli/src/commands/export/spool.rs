//! A temporary file for what will not fit in memory, addressed by content.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use evolve_domain::Problem;
use evolve_domain::id::Digest;
use serde_json::Value;

pub struct Spool {
    file: File,
    end: u64,
    /// Each value's start and length.
    places: HashMap<Digest, (u64, usize)>,
}

impl Spool {
    pub fn new() -> Result<Self, Problem> {
        Ok(Self { file: tempfile::tempfile().map_err(failed)?, end: 0, places: HashMap::new() })
    }

    pub fn put(&mut self, values: &[Value]) -> Result<Digest, Problem> {
        let bytes = serde_json::to_vec(values).expect("JSON serializes");
        let digest = Digest::of_bytes(&bytes);
        if !self.places.contains_key(&digest) {
            self.file.write_all_at(&bytes, self.end).map_err(failed)?;
            self.places.insert(digest, (self.end, bytes.len()));
            self.end += bytes.len() as u64;
        }
        Ok(digest)
    }

    pub fn get(&self, digest: Digest) -> Result<Vec<Value>, Problem> {
        let (start, length) = self.places[&digest];
        let mut bytes = vec![0; length];
        self.file.read_exact_at(&mut bytes, start).map_err(failed)?;
        serde_json::from_slice(&bytes).map_err(|error| failed(error.into()))
    }
}

fn failed(error: io::Error) -> Problem {
    Problem::new(
        format!("cannot use a temporary file: {error}"),
        "set TMPDIR to a folder with room for the run's train trajectories",
    )
}
