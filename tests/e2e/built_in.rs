//! The built-in agent's tools, skills, hooks and control code.
#![cfg(target_os = "linux")]

use std::path::Path;

use serde_json::json;

use crate::support::assert_has;
use crate::support::model::{Mock, Reply, Request};
use crate::support::project::Project;
use crate::support::world::{self, Asked};

const SKILL: &str = "---\nname: codes\ndescription: Finds codes\n---\nUse the code tool.\n";

/// The results of tools in a request.
pub fn results(request: &Request) -> Vec<&str> {
    let messages = request.body["messages"].as_array().unwrap().iter();
    messages.filter(|m| m["role"] == "tool").map(|m| m["content"].as_str().unwrap()).collect()
}

/// A model that makes these calls, and then answers with their results.
pub fn caller(calls: &'static [(&str, &str)]) -> Mock {
    Mock::start(move |request| match results(request) {
        results if results.is_empty() => Reply::calls(calls),
        results => Reply::text(results.join("|")),
    })
}

#[test]
fn tools_skills_and_the_shell_answer_the_model_and_so_do_its_mistakes() {
    let model = caller(&[
        ("add", r#"{"a": 2}"#),
        ("add", r#"{"a": -1}"#),
        ("add", "{"),
        ("add", "{}"),
        ("nope", "{}"),
        ("load_skill", r#"{"name": "codes"}"#),
        ("load_skill", r#"{"name": "codes", "file": "more.md"}"#),
        ("shell", r#"{"command": "echo hi; no-such-program"}"#),
    ]);
    let tool = "import { one } from '../lib/one.js';\nexport const description = 'Adds';\n\
        export const parameters = { type: 'object', required: ['a'] };\n\
        export default ({ a }) => { console.log('{'); if (a < 0) throw new Error('negative'); return a + one; }";
    let said = world::bare_project(&model)
        .write("harness/tools/add.js", tool)
        .write("harness/lib/one.js", "export const one = 1;")
        .write("harness/skills/codes/SKILL.md", SKILL)
        .write("harness/skills/codes/more.md", "More on codes")
        .write("harness/agent.toml", "shell = true\n[tools.add]\ndescription = 'Reworded'")
        .run("agent hello")
        .ok();
    let wanted = [
        "3|Error: negative",
        "tools/add.js:4",
        "one JSON object",
        "the argument `a`",
        "no tool \"nope\"",
        "Use the code tool.",
        "More on codes",
        "exit status 127\nhi",
    ];
    wanted.iter().for_each(|wanted| assert_has(&said, wanted));
    let first = model.requests()[0].body.to_string();
    assert!(
        first.contains("codes: Finds codes")
            && first.contains("Reworded")
            && !first.contains("Use the code")
    );
}

#[test]
fn hooks_steer_the_loop_that_control_code_starts() {
    let model = caller(&[
        ("shell", r#"{"command": "a"}"#),
        ("shell", r#"{"command": "b"}"#),
        ("shell", r#"{"command": "c"}"#),
    ]);
    let hooks = "
        export const onStart = ({ messages }) => ({ messages: [...messages, { role: 'user', content: 'Started' }] });
        export const beforeModel = ({ turn }) => turn > 1 && { tools: [] };
        export const beforeAction = ({ args }) =>
          ({ a: { args: { command: 'cat note' } }, b: { block: 'no' }, c: { result: 'known' } })[args.command];
        export function afterStep(step, { state }) {
          if (step.result === 'known') return { result: 'changed', note: 'Noted' };
          if (step.type === 'answer' && !state.tried) { state.tried = true; return { retry: 'Again' }; }
        }";
    let control = "export default async (agent) => {
        await agent.writeFile('note', agent.task);
        return (await Promise.all([agent.run(), agent.callTool('shell', { command: 'printf x' })])).join('+'); }";
    let project = world::bare_project(&model);
    project
        .write("harness/hooks.js", hooks)
        .write("harness/agent.js", control)
        .write("harness/agent.toml", "shell = true");
    assert_eq!(project.run("agent hello").ok(), "hello|Error: no|changed+x\n");
    let last = model.requests().pop().unwrap();
    assert!(last.body["tools"].is_null() && last.last() == "Again");
    assert!(last.messages().contains(&"Started") && last.messages().contains(&"Noted"));
}

#[test]
fn an_optimizer_writes_a_tool_a_hook_and_a_skill_and_a_broken_patch_costs_no_rollout() {
    let agent = Mock::start(|request| {
        let ticket = world::ticket(request.messages()[1]);
        match results(request)[..] {
            _ if !request.system().contains("Finds codes") => Reply::text(world::says(request)),
            [] => Reply::calls(&[
                ("load_skill", r#"{"name": "codes"}"#),
                ("code", &json!({"n": ticket}).to_string()),
            ]),
            [.., code] => Reply::text(code),
        }
    });
    let optimizer = Mock::start(|request| match world::asked(request) {
        Asked::Patch => {
            let end = if request.last().contains("does not load") { "" } else { " +* 1" };
            let tool = format!(
                "export const description = 'd';\nexport default ({{ n }}) => 100000 + 37 * n{end}"
            );
            let hook = "export const afterStep = (step) => step.type === 'answer' && { answer: `code${step.text}x` }";
            let files = [
                ("tools/code.js", tool.as_str()),
                ("hooks.js", hook),
                ("skills/codes/SKILL.md", SKILL),
            ];
            let edits =
                files.map(|(path, text)| json!({"action": "write", "path": path, "text": text}));
            Reply::text(json!({"summary": "Compute codes", "edits": edits}))
        }
        _ => world::sound_reply(request),
    });
    let project = world::project_with_optimizer(&agent, &optimizer);
    let result = project.set("budget", "rollouts = 220").evolve();
    assert_eq!((&result["verdict"], &result["test"]["evolved"]), (&json!("improved"), &json!(1.0)));
    let revision = optimizer
        .requests()
        .into_iter()
        .rfind(|request| world::asked(request) == Asked::Patch)
        .unwrap();
    for wanted in ["Rejected, unrun", "tools/code.js does not load: SyntaxError", "tools/code.js:2"]
    {
        assert_has(revision.last(), wanted);
    }
    assert_has(revision.system(), "`agent.callTool(name, args)`");
}

#[test]
fn a_patch_cannot_rename_a_skill_widen_its_tools_or_write_its_evals() {
    let cases = [
        ("sed -i 's/name: codes/name: other/' SKILL.md", "must keep its `name`"),
        (
            "sed -i '2a allowed-tools: Bash(rm -r:*)' SKILL.md",
            "adds Bash(rm -r:*) to `allowed-tools`",
        ),
        ("mkdir evals; echo x > evals/more.txt", "evals/ folder"),
    ];
    for (edit, reason) in cases {
        let agent = world::agent();
        let project = world::project(&agent, &format!("cd harness; {edit}; echo Edit"));
        project.write("harness/SKILL.md", SKILL).set("budget", "proposals = 1").evolve();
        assert_has(&project.decisions()[0].1, reason);
    }
}

fn example(name: &str, model: &Mock) -> Project {
    let (project, folder) =
        (Project::empty(), Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples").join(name));
    for file in
        walkdir::WalkDir::new(&folder).into_iter().flatten().filter(|file| file.path().is_file())
    {
        let name = file.path().strip_prefix(&folder).unwrap().to_str().unwrap();
        project.write(name, std::fs::read(file.path()).unwrap());
    }
    let config = project
        .read("evolve.toml")
        .replace("provider = \"openai\"", &format!("base_url = '{}'", model.url));
    project.write("evolve.toml", config);
    project
}

#[test]
fn the_sql_example_queries_its_database() {
    let model = caller(&[("query", r#"{"sql": "select count(*) as n from orders"}"#)]);
    let project = example("sql-agent", &model);
    assert_eq!(project.run("agent orders?").ok().trim(), "n\n180");
    let result = project.run("eval --json --limit 2");
    assert!(!result.ok().contains("crashed"));
}

#[test]
fn the_skill_example_reads_its_evals_and_hides_them_from_the_agent() {
    let model = caller(&[
        ("load_skill", r#"{"name": "release-notes"}"#),
        ("load_skill", r#"{"name": "release-notes", "file": "evals/evals.json"}"#),
    ]);
    let project = example("skill", &model);
    assert_has(&project.run("agent notes").ok(), "short list.|Error: there is no file");
    project.edit("evolve.toml", "kind = \"judge\"", "kind = 'regex'\npattern = 'short list'");
    assert_has(&project.run("eval").ok(), "100% on 12 train tasks");
}
