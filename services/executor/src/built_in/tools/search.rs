//! Tool search, after DeepAgent: the model starts with a search tool, and gains what it finds.

use evolve_domain::Problem;
use evolve_domain::agent_files::RULES;
use evolve_domain::text::shorten;
use evolve_domain::tool_error::SEARCH_TOOLS;
use evolve_model::Tool;
use serde_json::json;

use super::Output;
use super::toolbox::{Entry, MOST_TOOLS, Source, Toolbox, declare};
use crate::built_in::memory::Index;

const MOST_SEARCHED: usize = 2_000;
const MOST_FOUND: usize = 5;
const LONGEST_SUMMARY_BYTES: usize = 300;

pub fn search_tools() -> Tool {
    let description = "You have more tools than you can see. This finds those that best match a few words on what you need to do, and you can call them from then on. Search again, in other words, if none fits.";
    declare(SEARCH_TOOLS, description, "query", json!({"query": {"type": "string"}}))
}

/// A search's result with other names for the tools, and `None` for any other tool's.
pub fn rename_found(tool: &str, result: &str, rename: impl Fn(&str) -> String) -> Option<String> {
    let line = |line: &str| match line.strip_prefix("- ").and_then(|it| it.split_once(": ")) {
        Some((name, summary)) => listing(&rename(name), summary),
        None => line.to_owned(),
    };
    (tool == SEARCH_TOOLS).then(|| result.split_inclusive('\n').map(line).collect())
}

fn listing(name: &str, summary: &str) -> String {
    format!("- {name}: {summary}")
}

impl Entry {
    /// The others are few, and the opening messages may name them.
    fn is_searched(&self) -> bool {
        !self.is_hidden
            && matches!(self.source, Source::Shell | Source::Script(_) | Source::Server { .. })
    }

    fn searched_text(&self) -> String {
        let Tool { name, description, parameters } = &self.tool;
        let keys = parameters["properties"].as_object().into_iter().flat_map(|all| all.keys());
        [name, description].into_iter().chain(keys).cloned().collect::<Vec<_>>().join(" ")
    }
}

impl Toolbox {
    pub(super) fn shelve(&mut self) -> Result<(), Problem> {
        self.0.iter_mut().for_each(|entry| entry.is_shelved = entry.is_searched());
        match self.0.iter().filter(|entry| entry.is_shelved).count() {
            ..=MOST_SEARCHED => Ok(()),
            count => Err(Problem::new(
                format!("the harness has {count} tools, and `tool_search` takes {MOST_SEARCHED}"),
                format!("remove a server, or set `hidden = true` under [tools.NAME] in {RULES}"),
            )),
        }
    }

    pub(super) fn search(&mut self, query: &str) -> Output {
        let searched: Vec<_> = self.0.iter().filter(|entry| entry.is_searched()).collect();
        let texts: Vec<_> = searched.iter().map(|entry| entry.searched_text()).collect();
        let ranked = Index::new(texts.iter().map(String::as_str)).rank(query);
        let alike = ranked.into_iter().filter(|&(_, likeness)| likeness > 0.0);
        let found: Vec<_> =
            alike.take(MOST_FOUND).map(|(at, _)| searched[at].tool.clone()).collect();
        if found.is_empty() {
            return Output::text("No tool matches. Try other words.");
        }
        let mut output = Output::text("You can now call:");
        for Tool { name, description, .. } in found {
            self.hand_out(&name);
            output.add_text(&listing(&name, &shorten(&description, LONGEST_SUMMARY_BYTES)));
        }
        output
    }

    /// It goes last, so that the tool found longest ago is the one that makes room.
    fn hand_out(&mut self, name: &str) {
        self.0.sort_by_key(|entry| entry.tool.name == name);
        self.0.last_mut().expect("it was found among them").is_shelved = false;
        if self.offered().count() > MOST_TOOLS {
            let oldest = self.0.iter_mut().find(|entry| entry.is_searched() && !entry.is_shelved);
            oldest.expect("one was just handed out").is_shelved = true;
        }
    }
}
