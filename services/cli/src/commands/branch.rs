//! Commits a patch to a new git branch, through an index of its own: the user's index, files and
//! current branch stay as they are.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use evolve_domain::Problem;
use evolve_domain::harness::File;
use evolve_domain::patch::Change;
use evolve_files::failed;

pub fn commit(
    folder: &Path,
    branch: &str,
    changes: &[Change],
    message: &str,
) -> Result<(), Problem> {
    let scratch =
        tempfile::tempdir().map_err(failed("create a folder in", &std::env::temp_dir()))?;
    let index = scratch.path().join("index");
    let git = |arguments: &[&str], stdin: &[u8]| git(folder, &index, arguments, stdin);

    let needs_a_commit = |problem| Problem {
        hint: "commit the harness to git first, or apply in place, without --branch".into(),
        ..problem
    };
    git(&["read-tree", "HEAD"], b"").map_err(needs_a_commit)?;
    let prefix = git(&["rev-parse", "--show-prefix"], b"")?;
    for change in changes {
        let path = change.path.as_str();
        let store =
            |file: &File| git(&["hash-object", "-w", "--stdin", "--path", path], &file.bytes);
        let committed =
            git(&["rev-parse", "--verify", "--quiet", &format!("HEAD:./{path}")], b"").ok();
        if committed != change.before.map(store).transpose()? {
            return Err(Problem::new(
                format!(
                    "{} in HEAD is not the file that the run began with",
                    folder.join(path).display()
                ),
                "commit the harness as the run saw it, or apply in place, without --branch",
            ));
        }
        let entry = match change.after {
            Some(file) => format!("{} {}", file.mode.in_git(), store(file)?),
            None => format!("0 {}", committed.unwrap_or_default()),
        };
        git(
            &["update-index", "-z", "--index-info"],
            format!("{entry}\t{prefix}{path}\0").as_bytes(),
        )?;
    }
    let commit =
        git(&["commit-tree", &git(&["write-tree"], b"")?, "-p", "HEAD"], message.as_bytes())?;
    git(&["branch", "--", branch, &commit], b"").map(drop).map_err(|problem| Problem {
        hint: "give another name, with --branch NAME".into(),
        ..problem
    })
}

fn git(folder: &Path, index: &Path, arguments: &[&str], stdin: &[u8]) -> Result<String, Problem> {
    let run = || {
        let mut command = Command::new("git");
        command.args(arguments).current_dir(folder).env("GIT_INDEX_FILE", index);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        // If git stops reading, its own message says why.
        let _ = child.stdin.take().map(|mut pipe| pipe.write_all(stdin));
        child.wait_with_output()
    };
    let hint = "mend that, or apply in place, without --branch";
    let output = run().map_err(|error| Problem::new(format!("cannot run git: {error}"), hint))?;
    if !output.status.success() {
        return Err(Problem::new(
            format!("git {} failed\n{}", arguments[0], String::from_utf8_lossy(&output.stderr)),
            hint,
        ));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').to_owned())
}
