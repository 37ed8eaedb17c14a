//! The real pages in headless Chromium.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::support::browser::Browser;
use crate::support::model::{Mock, Reply};
use crate::support::servers::Cluster;
use crate::support::site::{Site, run_of};
use crate::support::{assert_has, free_port, wait_until, world};

#[test]
fn a_live_run_is_watched_through_a_pause_and_a_lost_connection() {
    let is_slow = Arc::new(AtomicBool::new(true));
    let agent = Mock::start({
        let is_slow = Arc::clone(&is_slow);
        move |request| {
            Reply::text(world::says(request)).after(if is_slow.load(SeqCst) { 1_500 } else { 0 })
        }
    });
    let project = world::project(&agent, world::FIXER);
    project.set("models.agent", "concurrency = 1");
    let port = format!("--port {}", free_port());
    let (site, mut browser) = (Site::of(&project, &port), Browser::start());
    browser.open(&site.url);
    browser.wait_to_read("There are no runs yet");

    let mut process = project.start("run");
    let run = run_of(&mut process);
    browser.click("a", &run);
    browser.wait_to_read("Epoch 1, batch 1 of 4");
    browser.eval("window.isSamePage = true");
    browser.click("button", "Pause");
    browser.wait_to_read("Paused: the run was interrupted");
    process.wait().fails_with(&["interrupted"]);

    project.edit("evolve.toml", "batch_size = 12", "batch_size = 13");
    browser.click("button", "Resume");
    browser.wait_to_read("[search] has changed");
    project.edit("evolve.toml", "batch_size = 13", "batch_size = 12");
    browser.click("button", "Resume");
    browser.wait_to_read("Pause\n");

    drop(site);
    browser.wait_to_read("The connection is lost");
    is_slow.store(false, SeqCst);
    let result = project.path(&format!(".harness-evolve/runs/{run}/result.json"));
    wait_until("the run has written its results", || result.exists());
    let _site = Site::of(&project, &port);
    browser.wait_to_read("Improved: 25% → 100% on 40 held-out tasks");
    assert!(!browser.text("body").contains("The connection is lost"));
    assert_has(&browser.text("#log"), "Patch 3 accepted");
    assert_has(&browser.text("#spending"), "agent");
    assert_eq!(browser.eval("window.isSamePage"), true);
}

#[test]
fn a_failure_opens_beside_its_reference_and_every_view_fits_a_phone() {
    const MARKUP: &str = "<img src=x onerror=alert(1)></pre><script>alert(2)</script>";
    let agent = Mock::start(|request| match world::says(request) {
        _ if request.last().contains("correct answer") => {
            Reply::text(world::answer(world::ticket(request.last())))
        }
        said if said.contains("stumbled") => {
            Reply::text(format!("{said} {MARKUP} \u{202e} {} middle {0}", "x".repeat(4_100)))
        }
        said => Reply::text(said),
    });
    let proposer = format!("{}echo '{MARKUP}' | tee -a harness/AGENTS.md", world::FIXER);
    let project = world::project(&agent, &proposer);
    project.edit("evolve.toml", "reference_attempts = 0", "reference_attempts = 1");
    project.set("budget", "proposals = 2");
    let run = project.evolve()["run"].as_str().unwrap().to_owned();
    let (site, mut browser) = (Site::of(&project, ""), Browser::start());

    browser.open(&format!("{}/runs/{run}", site.url));
    browser.click("nav a", "Lineage");
    browser.click("a", "Patch 1");
    browser.wait_to_read("The failures that led to it");
    assert_has(&browser.text(".diff"), &format!("+{MARKUP}"));
    browser.click("nav a", "Tasks");
    browser.click(".grid td:nth-child(2) a", "✕");
    browser.wait_to_read("Diverges here");
    let failure = browser.text(".transcript .diverges");
    assert_has(&failure, &format!("{MARKUP} ⟨202E⟩"));
    assert!(!failure.contains("middle"));
    assert_has(&browser.text(".transcript + .transcript"), "told the answer");
    assert_has(&browser.text(".transcript + .transcript .diverges"), "code1");
    let rest = browser.eval("document.querySelector('.cut a').getAttribute('href')");
    assert_has(&site.text(rest.as_str().unwrap()), "x middle x");

    let failure = browser.eval("location.href").as_str().unwrap().to_owned();
    let views = ["", "/patches", "/patches/1", "/grid", "/changes?change=fixed", "/clusters"];
    let others = [failure, site.url.clone(), format!("{}/workers", site.url)];
    let report = url::Url::from_file_path(project.path("out/report.html")).unwrap().to_string();
    let pages = views.map(|view| format!("{}/runs/{run}{view}", site.url));
    browser.resize(360);
    for page in pages.into_iter().chain(others).chain([report]) {
        browser.open(&page);
        assert_eq!(browser.eval("document.documentElement.scrollWidth <= 360"), true, "{page}");
        assert_eq!(browser.eval("document.querySelectorAll('main :is(img, script)').length"), 0);
    }
    assert_has(&browser.text("#fixed"), "Fixed: 20 test tasks");
    let [light, dark] = ["light", "dark"].map(|scheme| {
        browser.prefer(scheme);
        browser.eval("getComputedStyle(document.body).backgroundColor")
    });
    assert_ne!(light, dark);
}

#[test]
fn patches_are_reviewed_by_keyboard_on_a_cluster_that_needs_its_token() {
    let token = [("HARNESS_EVOLVE_TOKEN", "a-long-token")];
    let cluster = Cluster::with_env("--allow-commands --jaeger http://127.0.0.1:9", &token);
    let agent = world::agent();
    let project = world::project(&agent, world::HEEDING_FIXER);
    let mut command = project.command(&cluster.command("run --review"));
    let mut process = crate::support::project::Process::start(command.envs(token));
    let run = run_of(&mut process);

    let mut browser = Browser::start();
    browser.open(&format!("{}/runs/{run}", cluster.url));
    for (typed, outcome) in [("wrong", "not the server’s token"), (token[0].1, "Review it")] {
        browser.eval("document.querySelector('#token').select()");
        browser.type_text(typed);
        browser.press_enter();
        browser.wait_to_read(outcome);
    }
    let traces = browser.eval("[...document.links].find(it => it.text == 'Traces').href");
    assert_has(traces.as_str().unwrap(), "http://127.0.0.1:9/search?service=coordinator");
    browser.tab_to("Review it");
    browser.press_enter();
    browser.wait_to_read("+Rule for logins.");

    browser.tab_to("comment");
    browser.type_text("Say please");
    browser.tab_to("Send back with the comment");
    browser.press_enter();
    browser.wait_to_read("+Rule for logins, please.");
    assert_eq!(browser.eval("document.querySelector('#comment').value"), "");
    browser.tab_to("Accept");
    browser.press_enter();
    browser.wait_to_read("+Rule for parcels");
    browser.click("button", "Reject");
    process.wait_for_line("Patch 3 rejected");

    browser.click("nav a", "Lineage");
    browser.wait_to_read("Rejected by review: the reviewer rejected it");
    assert_has(&browser.text("#patch-1"), "asks for a change: \"Say please\"");
    assert_has(&browser.text("#patch-2"), "Kept");
    browser.click("button", "Cancel");
    process.wait().fails_with(&["was cancelled"]);
    browser.click("nav a", "Workers");
    browser.wait_to_read("gating\t");
}
