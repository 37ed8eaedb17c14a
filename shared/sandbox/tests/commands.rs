//! Real child processes, through the public interface.

use std::fs;
use std::path::Path;
use std::time::Duration;

use evolve_domain::settings::Command;
use evolve_sandbox::{Exit, Finished, Outage, attempt, find};

async fn run(
    command: &Command,
    folder: &std::path::Path,
    stdin: &[u8],
) -> Result<Finished, evolve_domain::Problem> {
    use Outage::{CannotRun, LacksProgram, Temporary};
    attempt(command, folder, stdin)
        .await
        .map_err(|(CannotRun(problem) | LacksProgram(problem) | Temporary(problem))| problem)
}

/// Cargo sets this for every test, so it can stand in for a key.
const KEY_VARIABLE: &str = "CARGO_PKG_NAME";

fn command(argv: &[&str]) -> Command {
    let argv = argv.iter().map(|&word| word.into()).collect();
    Command { argv, env: Vec::new(), timeout: Duration::from_secs(600), confinement: None }
}

fn shell(script: &str) -> Command {
    command(&["sh", "-c", script])
}

async fn finish(command: &Command, stdin: &[u8]) -> Finished {
    run(command, tempfile::tempdir().unwrap().path(), stdin).await.unwrap()
}

async fn until<T>(ready: impl Fn() -> Option<T>) -> T {
    for _ in 0..3_000 {
        match ready() {
            Some(value) => return value,
            None => tokio::time::sleep(Duration::from_millis(10)).await,
        }
    }
    panic!("it never happened");
}

/// The process id that a script wrote to the file `pid`.
async fn recorded_pid(folder: &Path) -> i32 {
    until(|| fs::read_to_string(folder.join("pid")).ok()?.trim().parse().ok()).await
}

async fn assert_dies(pid: i32) {
    let state = || fs::read_to_string(format!("/proc/{pid}/stat"));
    until(|| state().ok().is_none_or(|state| state.contains(") Z ")).then_some(())).await;
}

#[tokio::test]
async fn every_end_has_a_name() {
    let check = async |script, expected: &str| {
        assert_eq!(finish(&shell(script), b"").await.status, Exit::Failed(expected.into()));
    };
    check("exit 3", "exited with status 3").await;
    check("kill -9 $$", "was killed by signal 9").await;
    check("yes", "printed more than 16 MiB").await;
    check("exec >&-; yes >&2", "printed more than 16 MiB").await;
    check("head -c 16777217 /dev/zero", "printed more than 16 MiB").await;
}

#[tokio::test]
async fn input_and_output_larger_than_a_pipe_do_not_deadlock() {
    let text = "é\0\n".repeat(1 << 20);
    let echoed = finish(&shell("cat"), text.as_bytes()).await;
    assert!(echoed.stdout == text && echoed.status == Exit::Success);
    assert_eq!(finish(&shell("echo unread"), text.as_bytes()).await.stdout, "unread\n");
}

#[tokio::test]
async fn only_the_end_of_stderr_is_kept() {
    let stderr = finish(&shell("yes é | head -n 9999 >&2; echo last >&2"), b"").await.stderr;
    assert!(stderr.len() < 4_200 && stderr.starts_with('…') && stderr.ends_with("é\nlast\n"));
}

#[tokio::test]
async fn a_variable_is_seen_only_if_granted_and_never_comes_back() {
    let mut command = shell(&format!("echo \"<${KEY_VARIABLE}>\"; echo ${KEY_VARIABLE} >&2"));
    assert_eq!(finish(&command, b"").await.stdout, "<>\n");
    command.env.push(KEY_VARIABLE.into());
    let Finished { stdout, stderr, .. } = finish(&command, b"").await;
    assert_eq!((&*stdout, &*stderr), ("<[CARGO_PKG_NAME]>\n", "[CARGO_PKG_NAME]\n"));
}

#[tokio::test]
async fn outages_are_not_results() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("plain"), "").unwrap();
    let check = async |command: Command, temporary: bool, expected: &str| {
        let outage = attempt(&command, folder.path(), b"").await.unwrap_err();
        assert_eq!(matches!(outage, Outage::Temporary(_)), temporary, "{outage:?}");
        let problem = run(&command, folder.path(), b"").await.unwrap_err();
        assert!(problem.to_string().contains(expected), "{problem}");
    };
    check(shell("echo busy >&2; exit 75"), true, "(status 75)\n  busy").await;
    check(shell("no-such-program"), false, "status 127").await;
    check(shell("./plain"), false, "status 126").await;
    check(command(&["./plain"]), false, "chmod +x ./plain").await;
    check(command(&["no-such-program"]), false, "cannot find the program").await;
    check(command(&[]), false, "is empty").await;
}

#[test]
fn finding_checks_the_program_and_its_grants() {
    assert_eq!(find(&shell("exit 1")), Ok(()));
    assert!(find(&command(&["no-such-program"])).is_err());
    let granted = Command { env: vec!["EVOLVE_NEVER_SET".into()], ..shell("true") };
    assert!(find(&granted).unwrap_err().hint.contains("export EVOLVE_NEVER_SET"));
}

#[tokio::test]
async fn the_deadline_ends_a_command_that_closed_its_pipes() {
    let timeout = Duration::from_millis(100);
    let finished = finish(&Command { timeout, ..shell("exec >&- 2>&-; sleep 600") }, b"").await;
    assert_eq!(finished.status, Exit::Failed("did not finish within 0.1 s".into()));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn descendants_die_with_a_command_that_ends() {
    for ending in ["true", "yes"] {
        let folder = tempfile::tempdir().unwrap();
        let command = shell(&format!("sleep 600 & echo $! > pid; {ending}"));
        run(&command, folder.path(), b"").await.unwrap();
        assert_dies(recorded_pid(folder.path()).await).await;
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn descendants_die_with_a_call_that_is_dropped() {
    for prefix in ["", "setsid"] {
        let folder = tempfile::tempdir().unwrap();
        let command = shell(&format!("{prefix} sh -c 'echo $$ > pid; exec sleep 600' & wait"));
        let pid = tokio::select! {
            ended = run(&command, folder.path(), b"") => panic!("{ended:?}"),
            pid = recorded_pid(folder.path()) => pid,
        };
        assert_dies(pid).await;
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_daemon_that_holds_the_pipes_does_not_stall_the_call() {
    let folder = tempfile::tempdir().unwrap();
    let daemon = "setsid sh -c 'echo $$ > pid; while [ -e pid ]; do sleep 0.1; done' &";
    let command = shell(&format!("{daemon} until [ -s pid ]; do sleep 0.01; done; echo done"));
    assert_eq!(run(&command, folder.path(), b"").await.unwrap().stdout, "done\n");
}
