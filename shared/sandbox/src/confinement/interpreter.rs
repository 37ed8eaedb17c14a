//! Finds a command's interpreter and installed packages, without running anything.
//!
//! Only the parts of an installation are named, never its top folder: that may be the user's home,
//! or a project that was made into a virtualenv.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::{env, iter};

use evolve_domain::settings::Command;

/// A shell script may start any of these.
const USUAL_INTERPRETERS: [&str; 3] = ["python3", "python", "node"];
const PREFIX_VARIABLES: [&str; 2] = ["VIRTUAL_ENV", "CONDA_PREFIX"];

const PYENV_PARTS: &str = "bin libexec plugins pyenv.d shims version versions";
const RUNTIME_PARTS: &str = "bin lib lib64 include pyvenv.cfg";
const CONDA_PARTS: &str = "conda-meta libexec share ssl";

/// Linux's own limits.
const MOST_LINKS: usize = 40;
const SHEBANG_BYTES: u64 = 256;

/// Some of the paths may not exist.
pub fn paths(command: &Command, folder: Option<&Path>) -> Vec<PathBuf> {
    // The files in `folder` are untrusted: a link or `#!` line there must open nothing.
    let is_trusted = |path: &PathBuf| folder.is_none_or(|folder| !path.starts_with(folder));
    let program = command.argv.first().and_then(|name| locate(name)).filter(is_trusted);
    let interpreter = program.as_deref().and_then(named_by_shebang);
    let usual = USUAL_INTERPRETERS.into_iter().filter_map(locate);

    let mut paths = Vec::new();
    let mut prefixes: Vec<_> = PREFIX_VARIABLES.into_iter().filter_map(path_in).collect();
    for file in program.into_iter().chain(interpreter).chain(usual).flat_map(link_chain) {
        prefixes.extend(file.ancestors().nth(2).map(Path::to_owned));
        paths.extend(package_of(&file));
        paths.push(file);
    }
    let bases: Vec<_> = prefixes.iter().filter_map(|prefix| virtualenv_base(prefix)).collect();
    prefixes.extend(bases);
    prefixes.sort();
    prefixes.dedup();
    paths.extend(prefixes.iter().flat_map(|prefix| installation(prefix)));
    paths.extend(python_user_base().iter().flat_map(|base| python_folders(&base.join("lib"))));
    // pyenv looks above the working folder for the version to use.
    let above = folder.into_iter().flat_map(|folder| folder.ancestors().skip(1));
    paths.extend(above.map(|above| above.join(".python-version")).filter(|file| file.is_file()));
    paths
}

/// Where `pip install --user` puts packages.
pub fn python_user_base() -> Option<PathBuf> {
    path_in("PYTHONUSERBASE").or_else(|| Some(path_in("HOME")?.join(".local")))
}

pub fn path_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute())
}

pub fn parts(prefix: &Path, names: &str) -> Vec<PathBuf> {
    names.split(' ').map(|name| prefix.join(name)).collect()
}

/// A relative path names a file in the command's folder, which needs no grant.
fn locate(program: &str) -> Option<PathBuf> {
    let is_relative = program.contains('/') && !program.starts_with('/');
    which::which(program).ok().filter(|found| !is_relative && found.is_absolute())
}

fn named_by_shebang(script: &Path) -> Option<PathBuf> {
    let line = BufReader::new(File::open(script).ok()?.take(SHEBANG_BYTES)).lines().next()?.ok()?;
    let mut words = line.strip_prefix("#!")?.split_whitespace();
    locate(words.find(|word| !word.ends_with("/env") && !word.starts_with('-'))?)
}

/// `file`, and each file on the way to what it links to.
fn link_chain(file: PathBuf) -> impl Iterator<Item = PathBuf> {
    let follow = |link: &PathBuf| {
        let target = link.parent()?.join(fs::read_link(link).ok()?);
        Some(target.parent()?.canonicalize().ok()?.join(target.file_name()?))
    };
    iter::successors(Some(file), follow).take(MOST_LINKS)
}

/// The package of a program that starts others beside it, as those from npm and Codex do.
fn package_of(program: &Path) -> Option<PathBuf> {
    let is_package = |folder: &&Path| {
        let is_installed = folder.ancestors().any(|above| above.ends_with("node_modules"));
        is_installed && folder.join("package.json").is_file()
            || folder.join("codex-package.json").is_file()
    };
    program.ancestors().skip(1).take(2).find(is_package).map(Path::to_owned)
}

/// The prefix of the Python that a virtualenv was made from.
fn virtualenv_base(prefix: &Path) -> Option<PathBuf> {
    let settings = fs::read_to_string(prefix.join("pyvenv.cfg")).ok()?;
    let home = settings.lines().find_map(|line| line.strip_prefix("home = "))?;
    Some(Path::new(home).parent()?.to_owned())
}

/// Nothing, if no runtime is installed at `prefix`.
fn installation(prefix: &Path) -> Vec<PathBuf> {
    let has = |part| prefix.join(part).exists();
    let has_python =
        || python_folders(&prefix.join("lib")).any(|library| library.join("os.py").exists());
    if has("shims") && has("versions") {
        parts(prefix, PYENV_PARTS)
    } else if has("conda-meta") {
        [parts(prefix, RUNTIME_PARTS), parts(prefix, CONDA_PARTS)].concat()
    } else if has("pyvenv.cfg") || has("include/node") || has_python() {
        parts(prefix, RUNTIME_PARTS)
    } else {
        Vec::new()
    }
}

/// The folders such as `python3.12` in `parent`.
pub fn python_folders(parent: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"python"))
        .map(|entry| entry.path())
}
