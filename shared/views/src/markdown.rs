//! report.md: the report in brief, for the body of a pull request. Whatever a model or a task wrote
//! stands in a code block, where it can be no link, image, mention or tag.

use evolve_domain::text::{fenced, shorten};

use crate::diff::FileDiff;
use crate::{Case, Change, Cluster, ClusterState, Comparison, PatchDetail, Report, Side, reveal};

/// GitHub takes 65,536 characters.
const LONGEST: usize = 60_000;
const ROOM_FOR_A_BLOCK: [usize; 3] = [12_000, 3_000, 600];
const BROKEN_TASKS_SHOWN: usize = 5;
const LONGEST_FIELD: usize = 300;

pub fn report(report: &Report) -> String {
    let mut drafts = ROOM_FOR_A_BLOCK.into_iter().map(|room| reveal(&draft(report, room)));
    drafts.find(|draft| draft.len() <= LONGEST).unwrap_or_else(|| reveal(&draft(report, 0)))
}

fn draft(report: &Report, room: usize) -> String {
    let summary = &report.overview.summary;
    let mut blocks = vec![format!("# Run {}", summary.run)];
    blocks.extend(summary.lines.iter().map(|line| prose(line)));
    blocks.extend(report.overview.explanation.iter().cloned());
    let tasks = &summary.tasks;
    blocks.push(format!(
        "Tasks: {} train, {} validation, {} test. `report.html` has the whole story.",
        tasks.train, tasks.validation, tasks.test
    ));
    if room == 0 {
        return blocks.join("\n\n") + "\n";
    }

    let listed = |items: Vec<String>| {
        Vec::from_iter((!items.is_empty()).then(|| fenced(&shorten(&items.join("\n"), room))))
    };
    let files = &report.diff.files;
    let diffs = files.iter().flat_map(|file| diff(file, room / files.len()));
    let more = Some(report.diff.files_left_out).filter(|&more| more > 0);
    let more =
        more.map(|more| format!("{more} more of the changed files are in `best.diff` alone."));
    let unsolved = report.clusters.iter().filter(|it| it.state != ClusterState::Patched);
    let accounts = summary.spent.accounts.iter().map(|(name, spend)| {
        format!(
            "{name}: {} calls, {} tokens in, {} out, {}",
            spend.calls, spend.input_tokens, spend.output_tokens, spend.usd
        )
    });
    let broken = report.comparisons.iter().find(|it| it.change == Change::Broken);
    let sections = [
        ("The change", diffs.chain(more).collect()),
        ("Kept patches", listed(report.kept.iter().map(patch).collect())),
        ("Tasks fixed and broken", broken.map_or_else(Vec::new, |it| comparison(it, listed))),
        ("Unsolved failures", listed(unsolved.map(cluster).collect())),
        ("Patches not kept", listed(report.others.iter().map(patch).collect())),
        ("Spending", listed(accounts.collect())),
    ];
    for (title, section) in sections.into_iter().filter(|(_, section)| !section.is_empty()) {
        blocks.push(format!("## {title}"));
        blocks.extend(section);
    }
    blocks.join("\n\n") + "\n"
}

/// A line of ours, unless a scorer's name for a metric has made it more than words and figures.
fn prose(line: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || " %$+-→·(),.:;_".contains(c);
    let could_link = line.contains("www.") || line.contains("GH-");
    match line.starts_with(char::is_alphanumeric) && line.chars().all(is_plain) && !could_link {
        true => line.to_owned(),
        false => fenced(line),
    }
}

fn diff(file: &FileDiff, room: usize) -> Vec<String> {
    let lines = file.lines.join("\n");
    let is_cut = file.is_cut || lines.len() > room;
    let text = format!("+++ {}\n{}", file.path, shorten(&lines, room));
    let cut = is_cut.then(|| "That is cut short; `best.diff` has it all.".to_owned());
    let block = fenced(&text).replacen('\n', "diff\n", 1);
    [block].into_iter().chain(file.notes.iter().cloned()).chain(cut).collect()
}

fn patch(PatchDetail { patch, dossier }: &PatchDetail) -> String {
    let mut lines = vec![format!("Patch {}: {}", patch.number, field(&patch.summary))];
    let causes = dossier.targets.iter().take(3);
    lines.extend(causes.map(|target| format!("  For:      {}", field(&target.cause))));
    lines.push(format!("  Evidence: {}", field(&patch.reason)));
    lines.join("\n")
}

fn comparison(broken: &Comparison, listed: impl Fn(Vec<String>) -> Vec<String>) -> Vec<String> {
    let counts = &broken.counts;
    let tally = format!(
        "On {} tasks: {} fixed, {} broken, {} still failing, {} still passing.",
        broken.split.as_str(),
        counts.fixed,
        counts.broken,
        counts.failing,
        counts.passing
    );
    let cases = broken.cases.items.iter().take(BROKEN_TASKS_SHOWN).map(case).collect();
    [tally].into_iter().chain(listed(cases)).collect()
}

fn case(Case { task, before, after, .. }: &Case) -> String {
    let output = |side: Option<&Side>| side.map(|it| field(&it.output.text)).unwrap_or_default();
    format!(
        "Broken: {}\n  Task:   {}\n  Before: {}\n  After:  {}",
        task.place,
        field(&task.input.text),
        output(Some(before)),
        output(after.as_ref())
    )
}

fn cluster(Cluster { target, .. }: &Cluster) -> String {
    format!("{} × {}", target.failures, field(&target.cause))
}

/// On one line, so that it cannot pass for the next field.
fn field(text: &str) -> String {
    shorten(text, LONGEST_FIELD).replace(char::is_control, " ")
}
