//! Disk space held back, so that what is in flight when the disk fills can still be stored.

use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

const BYTES: usize = 16 << 20;

pub(crate) struct Ballast {
    path: PathBuf,
    held: AtomicBool,
}

impl Ballast {
    pub fn new(path: PathBuf) -> Self {
        Self { path, held: AtomicBool::new(false) }
    }

    pub fn take_on(&self) -> std::io::Result<()> {
        // Random bytes, since a compressing file system stores zeros in no space.
        let mut bytes = vec![0; BYTES];
        blake3::Hasher::new().finalize_xof().fill(&mut bytes);
        self.held.store(true, Ordering::SeqCst);
        fs::write(&self.path, bytes).inspect_err(|_| {
            self.shed();
        })
    }

    /// Frees the space, and says whether there was any to free.
    pub fn shed(&self) -> bool {
        self.held.swap(false, Ordering::SeqCst) && fs::remove_file(&self.path).is_ok()
    }

    pub fn is_held(&self) -> bool {
        self.held.load(Ordering::SeqCst)
    }
}
