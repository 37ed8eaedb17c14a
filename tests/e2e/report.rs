//! report.html and report.md.

use crate::support::model::{Mock, Reply};
use crate::support::{assert_has, world};

/// What a Markdown reader would take for markup: all that is outside code blocks.
fn outside_code(markdown: &str) -> String {
    let mut fence = None;
    let outside = markdown.lines().filter(|line| {
        let ticks = line.len() - line.trim_start_matches('`').len();
        match fence {
            None if ticks >= 3 => fence = Some(ticks),
            Some(open) if ticks >= open && ticks == line.len() => fence = None,
            _ => return fence.is_none(),
        }
        false
    });
    outside.collect::<Vec<_>>().join("\n")
}

#[test]
fn a_report_says_what_changed_why_and_what_broke() {
    const MARKUP: &str = "<b>@everyone</b> ``` ![x](y)";
    let agent = Mock::start(|request| {
        let is_broken = world::ticket(request.last()) == 204 && request.system().contains("logins");
        Reply::text(if is_broken { format!("Lost\n```\n{MARKUP}") } else { world::says(request) })
    });
    let second = format!("echo 'hopeless = ' > harness/agent.toml; echo 'Break it {MARKUP}'");
    let proposer = format!("if [ -z \"$(ls history)\" ]; then {}else {second}; fi", world::FIXER);
    let project = world::project(&agent, &proposer);
    project.set("budget", "proposals = 2");
    assert_eq!(project.evolve()["verdict"], "improved");

    let html = project.read("out/report.html");
    let part = |id: &str| {
        let rest = html.split_once(&format!("id=\"{id}\"")).unwrap().1;
        rest.split_once("</section>").unwrap().0
    };
    assert_has(part("verdict"), "better than chance would explain");
    assert_has(part("curve"), "on train, after 12 rollouts");
    assert_has(part("change"), "<ins>+Rule for logins.</ins>");
    for words in ["Cover logins", "Passed by the performance gate", "I stumbled on", "train.jsonl"]
    {
        assert_has(part("patch-1"), words);
    }
    for words in ["Broken: 1 test task", "Ticket 204", &world::answer(204), "&lt;b&gt;@everyone"] {
        assert_has(part("broken"), words);
    }
    assert_has(part("fixed"), "Fixed: 10 test tasks");
    assert_has(part("clusters"), "Came back");
    assert_has(part("patch-2"), "the harness does not load");
    for alien in ["<b>", "<script", "<link", "src=", "href=\"/", "href=\"http"] {
        assert!(!html.contains(alien), "{alien}");
    }

    let markdown = project.read("out/report.md");
    assert_has(&markdown, "10 fixed, 1 broken, 20 still failing, 9 still passing");
    assert_eq!(markdown.matches(MARKUP).count(), 2);
    let outside = outside_code(&markdown);
    assert!(!outside.contains("@everyone") && outside.contains("## Spending"), "{outside}");
}

#[test]
fn huge_and_binary_text_leaves_the_reports_small() {
    let agent = Mock::start(|request| match world::says(request) {
        said if said.contains("stumbled") => Reply::text(format!("{said} {}", "<".repeat(10_000))),
        said => Reply::text(said),
    });
    // The quality gate sends the first back.
    let bulk = "if [ -z \"$(ls history)\" ]; then printf '\\377\\0' > harness/logo.bin; \
                else yes '`' | head -n 20000 > harness/notes.txt; fi";
    let project = world::project(&agent, &format!("{bulk}{}", world::FIXER));
    project.set("search", "max_growth_bytes = 1000000").set("budget", "proposals = 2");
    assert_eq!(project.evolve()["verdict"], "improved");

    let html = project.read("out/report.html");
    assert!(html.len() < 1_000_000 && project.read("out/report.md").len() < 65_536);
    for words in ["Not text: 2 bytes", "<code>best.diff</code> has", "harness-evolve export"] {
        assert_has(&html, words);
    }
}
