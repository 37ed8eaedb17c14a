//! What the model is sent first: instructions, skills, the nearest examples and the task.

use evolve_domain::agent_files::{AgentFiles, Skill};
use evolve_domain::harness::Files;
use evolve_domain::message::Errand;
use evolve_domain::protocol::Shift;
use evolve_domain::task::{Message, Part, Speaker};
use evolve_domain::text::{fenced, shorten};
use evolve_domain::trajectory::Actor;

use super::BuiltInAgent;
use super::shifts::{as_written, in_order};
use super::tools::{LOAD_SKILL, LONGEST_RESULT_BYTES, READ_TASK_FILE};
use crate::{Rig, reference};

const LONGEST_LIST_BYTES: usize = 8_000;

/// Each message, with whose it is.
pub fn steps(agent: &BuiltInAgent, rig: &Rig, errand: &Errand) -> Vec<(Actor, Message)> {
    let has_tools = rig.setup.model.can_call_tools();
    let from_harness = |speaker, text: &str| (Actor::Harness, Message::new(speaker, text));
    let system = system_message(&agent.files, errand, has_tools);
    let mut steps = Vec::from_iter(system.map(|text| from_harness(Speaker::System, &text)));
    let examples =
        agent.memory.nearest(&as_written(errand), errand.unit, agent.files.rules.examples);
    // The nearest comes last, where a model heeds it most.
    for example in in_order(Shift::ExampleOrder, errand, examples).into_iter().rev() {
        steps.push(from_harness(Speaker::User, &example.input));
        steps.push(from_harness(Speaker::Assistant, &example.output));
    }
    let mut task = reference::task_messages(errand);
    let last_asked = task.iter_mut().rfind(|message| message.speaker == Speaker::User);
    if let Some(asked) = last_asked.filter(|_| !errand.input.files.is_empty()) {
        let text = match has_tools {
            true => name_files(&errand.input.files, agent.files.runs_code()),
            false => quote_files(&errand.input.files),
        };
        asked.parts.push(Part::Text { text });
    }
    steps.extend(task.into_iter().map(|message| (Actor::User, message)));
    steps
}

fn system_message(files: &AgentFiles, errand: &Errand, has_tools: bool) -> Option<String> {
    let skills = in_order(Shift::SkillOrder, errand, Vec::from_iter(&files.skills)).into_iter();
    let mut sections = Vec::from_iter(files.instructions.clone());
    if !has_tools {
        let whole = |Skill { name, description, body, .. }: &Skill| {
            format!("# Skill: {name}\n\n{description}\n\n{body}")
        };
        sections.extend(skills.map(whole));
    } else if !files.skills.is_empty() {
        let line = |skill: &Skill| format!("\n- {}: {}", skill.name, skill.description);
        let list: String = skills.map(line).collect();
        sections.push(format!(
            "You have these skills. If one fits the task, call {LOAD_SKILL} first, and follow what it says.{list}"
        ));
    }
    (!sections.is_empty()).then(|| sections.join("\n\n"))
}

fn name_files(files: &Files, has_folder: bool) -> String {
    let list: String = files.keys().map(|path| format!("\n- {path}")).collect();
    let place = if has_folder { " are in the working folder, and" } else { "" };
    let list = shorten(&list, LONGEST_LIST_BYTES);
    format!("\nThe files of this task{place} can be read with {READ_TASK_FILE}:{list}")
}

fn quote_files(files: &Files) -> String {
    let each = LONGEST_RESULT_BYTES / files.len();
    let quoted = files.iter().map(|(path, file)| match file.text() {
        Some(text) => format!("\n{path}:\n{}", fenced(&shorten(text, each))),
        None => format!("\n{path} is not text, and cannot be shown."),
    });
    quoted.collect::<Vec<_>>().join("\n")
}
