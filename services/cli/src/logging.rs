//! Logs and traces. `RUST_LOG` sets what is logged; without it, a service logs what it does and a
//! command only warns.

use std::io::{self, Write};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use evolve_domain::Problem;
use evolve_telemetry::Exporter;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{EnvFilter, Layer};

use crate::terminal::note;

/// What traces call a user's command.
pub const COMMAND_SERVICE: &str = "harness-evolve";
/// When many calls meet one outage, a person needs to hear of it once.
const QUIET_AFTER_A_WARNING: Duration = Duration::from_secs(5);
/// Warnings that begin with the same letters are of one kind.
const LETTERS_OF_A_KIND: usize = 24;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// `service` is a role's name with its format, or `None` for a user's command.
pub fn start(service: Option<(String, LogFormat)>) -> Result<Option<Exporter>, Problem> {
    let chosen = EnvFilter::try_from_default_env().ok();
    let format =
        service.as_ref().map(|(_, format)| *format).or(chosen.as_ref().map(|_| LogFormat::Text));
    let filter = || {
        chosen.unwrap_or_else(|| {
            EnvFilter::new("warn,evolve=info,harness_evolve=info,async_nats=error")
        })
    };
    let lines = tracing_subscriber::fmt::layer().with_ansi(false).with_target(false);
    let lines = match format {
        Some(LogFormat::Text) => lines.with_writer(io::stderr).with_filter(filter()).boxed(),
        Some(LogFormat::Json) => lines
            .json()
            .flatten_event(true)
            .with_current_span(false)
            .with_writer(io::stderr)
            .with_filter(filter())
            .boxed(),
        None => lines
            .without_time()
            .with_level(false)
            .with_writer(|| Warnings)
            .with_filter(EnvFilter::new("evolve=warn"))
            .boxed(),
    };
    let exporter =
        Exporter::from_environment(service.as_ref().map_or(COMMAND_SERVICE, |(role, _)| role))?;
    tracing_subscriber::registry().with(lines).with(exporter.as_ref().map(Exporter::layer)).init();
    Ok(exporter)
}

struct Warnings;

impl Write for Warnings {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        static RECENT: Mutex<Vec<(Vec<u8>, Instant)>> = Mutex::new(Vec::new());
        let kind: Vec<u8> =
            line.iter().copied().filter(u8::is_ascii_alphabetic).take(LETTERS_OF_A_KIND).collect();
        let mut recent = RECENT.lock().unwrap();
        recent.retain(|(_, shown)| shown.elapsed() < QUIET_AFTER_A_WARNING);
        if recent.iter().all(|(other, _)| *other != kind) {
            recent.push((kind, Instant::now()));
            note(&format!("warning: {}", String::from_utf8_lossy(line).trim()));
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
