//! `methods`: the policies, and the stages that they are made of.

use std::collections::BTreeSet;

use evolve_domain::method::{Loop, METHODS, Method, Need, Stage};
use serde_json::{Value, json};

use crate::terminal;

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn methods(args: &Args) {
    if args.json {
        let stages: Value = Stage::ALL.iter().map(|&stage| stage_as_json(stage)).collect();
        return terminal::print(&json!({ "policies": METHODS, "stages": stages }).to_string());
    }
    let mut lines =
        vec!["Policies. Choose one with `policy = \"NAME\"` under [search].".to_owned()];
    lines.extend(METHODS.iter().map(describe_method));
    lines.push("\nStages. Add to a policy with `stages = [\"NAME\"]` under [search].".to_owned());
    for stages in Stage::ALL.chunk_by(|a, b| a.facts().step == b.facts().step) {
        lines.push(format!("{:?}", stages[0].facts().step));
        lines.extend(stages.iter().map(|&stage| describe_stage(stage)));
    }
    terminal::print(&lines.join("\n"));
}

fn describe_method(method: &Method) -> String {
    let source = method.paper.map_or("the default".to_owned(), |id| format!("arXiv {id}"));
    let runs = match method.runs {
        Loop::Triage => "task by task",
        Loop::Batches => "by batches",
    };
    let stages: Vec<_> = method.stages.iter().map(|stage| stage.name()).collect();
    let line = format!("  {:<16}{source:<18}{runs}, with {}", method.name, stages.join(", "));
    let needs = method.stages.iter().flat_map(|stage| stage.facts().needs);
    with_needs(line, needs.filter(|need| **need != Need::Batches))
}

fn describe_stage(stage: Stage) -> String {
    let facts = stage.facts();
    with_needs(format!("  {stage:<16}{}", facts.summary), facts.needs.iter())
}

fn with_needs<'a>(line: String, needs: impl Iterator<Item = &'a Need>) -> String {
    let needs: BTreeSet<_> = needs.map(|need| need.describe()).collect();
    let needs = Vec::from_iter(needs).join("; ");
    if needs.is_empty() { line } else { format!("{line}\n{:18}Needs {needs}", "") }
}

fn stage_as_json(stage: Stage) -> Value {
    let facts = stage.facts();
    json!({ "name": stage, "step": facts.step, "summary": facts.summary, "needs": facts.needs })
}
