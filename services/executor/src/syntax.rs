//! Has the interpreter of each edited script parse it, without running it.

use evolve_domain::Problem;
use evolve_domain::harness::{FilePath, Files};
use evolve_domain::permissions::Permissions;
use evolve_sandbox::Exit;

use crate::Rig;

const PARSE_PYTHON: &str = "import sys; sys.tracebacklimit = 0; compile(open(sys.argv[1], 'rb').read(), sys.argv[1], 'exec')";

/// A script whose interpreter is not at hand is left for its rollouts to judge.
pub async fn find_fault(
    rig: &Rig,
    edited: &[FilePath],
    permissions: &Permissions,
) -> Result<Option<Problem>, Problem> {
    let written = edited.iter().filter(|path| rig.harness.files().contains_key(*path));
    let checks: Vec<_> = written.filter_map(|path| Some((path, parser(rig, path)?))).collect();
    if checks.is_empty() {
        return Ok(None);
    }
    let workspace = rig.workspace(&Files::new())?;
    for (path, argv) in checks {
        let command = rig.setup.agent.confine(argv);
        permissions.allow_command(&command)?;
        if let Ok(finished) = evolve_sandbox::attempt(&command, workspace.path(), b"").await
            && finished.status != Exit::Success
        {
            let folder = format!("{}/", workspace.path().display());
            let message =
                format!("{path} does not parse:\n{}", finished.stderr.replace(&folder, "").trim());
            return Ok(Some(Problem::new(message, "correct it")));
        }
    }
    Ok(None)
}

fn parser(rig: &Rig, path: &FilePath) -> Option<Vec<String>> {
    let program = rig.setup.agent.command.iter().flatten().next().map_or("", String::as_str);
    let own_or = |usual: &'static str, family: &str| {
        let is_own = program.rsplit('/').next().is_some_and(|name| name.starts_with(family));
        if is_own { program } else { usual }
    };
    let is_for_node = rig.setup.agent.command.is_some() || rig.setup.runner.is_some();
    let words = match path.as_str().rsplit_once('.')?.1 {
        "py" => vec![own_or("python3", "python"), "-I", "-c", PARSE_PYTHON],
        "sh" => vec!["bash", "-n"],
        "rb" => vec![own_or("ruby", "ruby"), "-c"],
        // The built-in agent loads its own.
        "js" | "mjs" if is_for_node => vec![own_or("node", "node"), "--check"],
        _ => return None,
    };
    Some(words.into_iter().map(str::to_owned).chain([format!("./{path}")]).collect())
}
