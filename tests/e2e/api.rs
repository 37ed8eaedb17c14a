//! The HTTP API: who may use it, its pages and events, and its OpenAPI document.

use serde_json::Value;

use crate::support::model::{Mock, Reply};
use crate::support::project::{Process, Project};
use crate::support::servers::Cluster;
use crate::support::site::{Site, run_of};
use crate::support::{assert_has, python, wait_until, world};

/// Every item of a list, two at a time. `at` points to the page in each reply.
fn walk(site: &Site, path: &str, at: &str) -> Vec<Value> {
    let (mut items, mut cursor) = (Vec::new(), String::new());
    loop {
        let reply = site.get(&format!("{path}limit=2{cursor}"));
        let page = reply.pointer(at).unwrap();
        items.extend(page["items"].as_array().unwrap().iter().cloned());
        match &page["next"] {
            Value::Null => return items,
            next => cursor = format!("&cursor={}", next.to_string().trim_matches('"')),
        }
    }
}

fn lists_come_in_pages(project: &Project, site: &Site, server: &str) {
    let run = project.run(&format!("run --json {server}")).json()["run"].take();
    let runs = [(); 2].map(|()| project.run(&format!("eval --json {server}")).json()["run"].take());
    let field = |items: Vec<Value>, name| Vec::from_iter(items.iter().map(|it| it[name].clone()));
    let newest_first = [runs[1].clone(), runs[0].clone(), run.clone()];
    assert_eq!(field(walk(site, "/v1/runs?", ""), "run"), newest_first);
    assert_has(&site.text(&format!("/runs/{}/grid", runs[0].as_str().unwrap())), "Ticket 100");

    let run = format!("/v1/runs/{}", run.as_str().unwrap());
    assert_eq!(field(walk(site, &format!("{run}/patches?"), ""), "number"), [1, 2, 3]);
    assert_eq!(walk(site, &format!("{run}/grid?split=validation&"), "/rows").len(), 16);
    let fixed = walk(site, &format!("{run}/changes?change=fixed&"), "/cases");
    assert_eq!(fixed.len(), 30);
    assert_eq!(fixed[29]["after"]["output"], fixed[29]["task"]["expected"]);
    assert_eq!(walk(site, &format!("{run}/clusters?"), "")[0]["state"], "patched");
    assert_eq!(site.post(&format!("{run}/resume"), "[null]").0, 422);
    for (path, status) in [("/grid?limit=0", 400), ("/patches/9", 404), ("x/overview", 404)] {
        let (got, problem) = site.ask(&format!("{run}{path}"), &[]);
        assert!(got == status && problem.contains("\"hint\""), "{path}: {got} {problem}");
    }
}

#[test]
fn lists_come_in_pages_from_a_project() {
    let agent = world::agent();
    let project = world::project(&agent, world::FIXER);
    lists_come_in_pages(&project, &Site::of(&project, ""), "");
}

#[test]
fn lists_come_in_pages_from_a_cluster() {
    let (cluster, agent) = (Cluster::start("--allow-commands"), world::agent());
    let project = world::project(&agent, world::FIXER);
    lists_come_in_pages(&project, &Site::at(&cluster.url), &cluster.command(""));
}

#[test]
fn an_event_stream_goes_on_from_its_last_id() {
    let agent = world::agent();
    let project = world::project(&agent, world::FIXER);
    let site = Site::of(&project, "");
    let mut process = project.start("run");
    let run = run_of(&mut process);
    let events = |last_id: &str| {
        let header = format!("Last-Event-ID:{last_id}");
        let (_, stream) = site.ask(&format!("/v1/runs/{run}/events"), &["-H", &header]);
        let event = |text: &str| {
            let field = |name| text.lines().find_map(|line| line.strip_prefix(name));
            Some([field("event: ")?, field("id: ")?, field("data: ")?].map(str::to_owned))
        };
        stream.split("\n\n").filter_map(event).collect::<Vec<_>>()
    };
    let log = |events: &[[String; 3]]| {
        Vec::from_iter(events.iter().filter(|[name, ..]| name == "log").cloned())
    };
    let live = events("");
    process.wait().ok();
    let [.., [_, _, status], [last, ..]] = &live[..] else { panic!("{live:?}") };
    assert!(last == "end" && status.contains("\"verdict\":\"improved\""), "{live:?}");
    let (lines, shown) = (log(&live), project.run("show --json").json());
    assert_eq!(lines.len(), shown["findings"]["log"].as_array().unwrap().len());

    assert_eq!(log(&events(&lines[2][1])), lines[3..]);
    let of_another_log = events(&lines[2][1].replacen('3', "4", 1));
    assert_eq!((of_another_log[0][0].as_str(), log(&of_another_log)), ("reset", lines));
}

#[test]
fn test_results_are_hidden_until_the_verdict() {
    let agent = Mock::start(|request| match world::ticket(request.last()) {
        239 => Reply::text(world::says(request)).after(600_000),
        _ => Reply::text(world::says(request)),
    });
    let project = world::project(&agent, world::FIXER);
    let site = Site::of(&project, "");
    let mut process = project.start("run");
    let run = run_of(&mut process);
    let stored = || {
        let query = "SELECT trajectories.id FROM trajectories JOIN tasks ON tasks.id = task \
                     JOIN scores ON trajectory = trajectories.id WHERE split = 'test' LIMIT 1";
        let mut sqlite = std::process::Command::new("sqlite3");
        Process::start(sqlite.arg(project.path(".harness-evolve/state.db")).arg(query))
            .wait()
            .stdout
    };
    wait_until("a test rollout is scored", || !stored().is_empty());
    wait_until("jobs are in hand", || site.get("/v1/queues")[0]["role"] == "executor");

    let rollout = format!("/rollouts/{}", stored().trim());
    let is_all_hidden = || {
        for root in [format!("/runs/{run}"), format!("/v1/runs/{run}")] {
            assert_eq!(site.ask(&format!("{root}{rollout}"), &[]).0, 404);
            for view in ["/grid?split=test", "/changes?change=fixed", "/clusters"] {
                assert!(!site.text(&format!("{root}{view}")).contains("test.jsonl"), "{view}");
            }
        }
        assert_eq!(site.ask(&format!("/v1/runs/{run}{rollout}/text"), &[]).0, 404);
        assert!(!site.text(&format!("/v1/runs/{run}/report.html")).contains("test.jsonl"));
        assert!(!project.run("export").ok().contains("test.jsonl"));
    };
    is_all_hidden();
    assert_eq!(site.post(&format!("/v1/runs/{run}/cancel"), "{}").0, 200);
    is_all_hidden();
}

#[test]
fn a_projects_site_is_for_its_own_pages_and_starts_no_run() {
    let agent = world::agent();
    let project = world::project(&agent, world::FIXER);
    let site = Site::of(&project, "");
    assert!(site.url.starts_with("http://127.0.0.1:"));
    let with = |path, header: &str| site.ask(path, &["-H", header]).0;
    for path in ["/", "/v1/runs"] {
        assert_eq!(with(path, &format!("Origin: {}", site.url)), 200);
        for foreign in [
            "Origin: http://127.0.0.1:1",
            "Origin: null",
            "Host: other.test",
            "Sec-Fetch-Site: cross-site",
        ] {
            assert_eq!(with(path, foreign), 403, "{foreign}");
        }
    }
    assert_eq!(site.post("/v1/runs", "{}").0, 405);
    assert_has(&site.ask("/", &["-i"]).1, "frame-ancestors 'none'");
    Project::empty().run("ui --port 0").fails_with(&["there are no runs"]);
}

#[test]
fn the_token_is_needed_and_its_cookie_serves_no_other_origin() {
    let agent = world::agent();
    let project = world::project(&agent, world::FIXER);
    let mut server =
        Process::start(project.command("ui --port 0").env("HARNESS_EVOLVE_TOKEN", "secret"));
    let site = Site::at(&server.wait_for_line("The dashboard is at "));
    for path in ["/", "/workers", "/v1/runs", "/v1/openapi.json", "/v1/runs/x/events", "/sign-in"] {
        assert_eq!(site.ask(path, &["-H", "Authorization: Bearer wrong"]).0, 401, "{path}");
    }
    let (_, head) = site.ask("/sign-in", &["-iXPOST", "-H", "Authorization: Bearer secret"]);
    let cookie = head.split_once("set-cookie: ").unwrap().1.split(';').next().unwrap();
    assert!(head.contains("HttpOnly") && !head.contains("secret"), "{head}");
    assert_eq!(site.ask("/v1/runs", &["-b", cookie]).0, 200);
    assert_eq!(site.ask("/v1/runs", &["-b", &format!("{cookie}0")]).0, 401);
    assert_eq!(site.ask("/v1/runs", &["-b", cookie, "-H", "Origin: http://127.0.0.1:1"]).0, 403);
    let with_token = ["-H", "Authorization: Bearer secret", "-H", "Origin: app://chat"];
    assert_eq!(site.ask("/v1/runs", &with_token).0, 200);
}

#[test]
#[ignore = "it installs schemathesis, and takes minutes"]
fn schemathesis_finds_no_fault() {
    let token = [("HARNESS_EVOLVE_TOKEN", "a-long-token")];
    let (cluster, agent) = (Cluster::with_env("--allow-commands", &token), world::agent());
    let project = world::project(&agent, world::FIXER);
    let mut command = project.command(&cluster.command("run --json"));
    let run = Process::start(command.envs(token)).wait().json()["run"].take();
    let bearer = format!("Authorization: Bearer {}", token[0].1);
    let path = format!("/v1/runs/{}/patches/1", run.as_str().unwrap());
    let patch = Site::at(&cluster.url).ask(&path, &["-H", &bearer]).1;
    let dossier = &serde_json::from_str::<Value>(&patch).unwrap()["dossier"];
    let known = [
        ("RUN", &run),
        ("ROLLOUT", &dossier["targets"][0]["cases"][0]["before"]["rollout"]),
        ("HARNESS", &dossier["diff"]["to"]),
    ];

    project.write("schemathesis.toml", include_str!("fixtures/schemathesis.toml"));
    for (name, id) in known {
        project.edit("schemathesis.toml", name, id.as_str().unwrap());
    }
    let venv = python::venv("schemathesis", &["schemathesis==4.32.5"]);
    let mut schemathesis = std::process::Command::new(venv.join("bin/schemathesis"));
    schemathesis
        .args(["run", "--checks", "all", "-H", &bearer])
        .arg(format!("{}/v1/openapi.json", cluster.url))
        .env("NO_PROXY", "*")
        .current_dir(project.path(""));
    assert!(schemathesis.status().unwrap().success());
}
