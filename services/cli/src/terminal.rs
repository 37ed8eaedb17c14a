//! Results go to stdout, and everything else to stderr.

use std::io::{self, IsTerminal, Write};
use std::sync::LazyLock;

use indicatif::{MultiProgress, ProgressBar};

static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// A closed pipe or a full disk must not end a run, so failures to print are ignored.
pub fn print(text: &str) {
    let _ = writeln!(io::stdout(), "{}", harmless(text));
}

pub fn note(text: &str) {
    let _ = BARS.suspend(|| writeln!(io::stderr(), "{}", harmless(text)));
}

/// Bytes for another program, such as `git apply`, which must get them unchanged.
pub fn print_verbatim(text: &str) {
    if io::stdout().is_terminal() {
        print(text.trim_end());
    } else {
        let _ = io::stdout().write_all(text.as_bytes());
    }
}

/// A live line below the notes, if stderr is a terminal.
pub fn live_line() -> Option<ProgressBar> {
    (!BARS.is_hidden()).then(|| BARS.add(ProgressBar::new_spinner()))
}

/// Text from tasks and models must not be able to drive the terminal.
pub fn harmless(text: &str) -> String {
    let is_harmful = |c: char| c.is_control() && !matches!(c, '\n' | '\t');
    text.replace('\r', "").replace(is_harmful, "\u{fffd}")
}

/// Ctrl-C and SIGTERM. Once this exists, neither ends the process by itself.
pub struct Interrupts([tokio::signal::unix::Signal; 2]);

impl Interrupts {
    pub fn catch() -> Self {
        use tokio::signal::unix::{SignalKind, signal};
        let kinds = [SignalKind::interrupt(), SignalKind::terminate()];
        Self(kinds.map(|kind| signal(kind).expect("these signals can be caught")))
    }

    pub async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}
