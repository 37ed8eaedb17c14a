//! What is refused before anything runs.

use std::fs;
use std::os::unix::fs::symlink;

use evolve_domain::settings::Network;
use evolve_sandbox::check_confinement;

use crate::{Terms, shell, strict};

#[test]
fn read_paths_must_exist_and_keep_clear_of_private_ones() {
    let project = tempfile::tempdir().unwrap();
    let at = |name: &str| project.path().join(name);
    fs::create_dir_all(at("tasks/answers")).unwrap();
    fs::create_dir(at("data")).unwrap();
    symlink(at("tasks"), at("link")).unwrap();
    let check = |read, private, enforced, expected: Option<&str>| {
        let terms = Terms { read: vec![at(read)], enforced, ..strict() };
        match (check_confinement(&terms.on(&shell("true")), &[at(private)]), expected) {
            (Ok(()), None) => {}
            (Err(problem), Some(words)) if problem.message.contains(words) => {}
            (outcome, _) => panic!("{read} and {private}: {outcome:?}"),
        }
    };
    let exposed = Some("must stay hidden");
    check("data", "tasks", true, None);
    check("absent", "tasks", false, Some("`read` lists"));
    check(".", "tasks", true, exposed);
    check(".", "tasks", false, None);
    check("link", "tasks", true, exposed);
    check("tasks/answers", "tasks", true, exposed);
    check("tasks", "link/not/made/yet", true, exposed);
    check("data", "/usr/share/tasks.csv", true, exposed);
}

#[test]
fn hosts_must_be_hosts() {
    let is_accepted = |host: &str| {
        let terms = Terms { network: Network::Hosts(vec![host.into()]), ..strict() };
        check_confinement(&terms.on(&shell("true")), &[]).is_ok()
    };
    for host in ["example.com", "example.com:80", "[::1]:8000"] {
        assert!(is_accepted(host), "{host}");
    }
    for host in ["", "*.example.com", "https://example.com", "example.com/a", "a b", "a:b"] {
        assert!(!is_accepted(host), "{host}");
    }
}
