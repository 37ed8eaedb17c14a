//! What is generated from the code: the schema of evolve.toml, its reference page, and completions.

use clap::CommandFactory;
use schemars::generate::SchemaSettings;
use serde_json::Value;

use crate::project::Written;
use crate::terminal;

#[derive(clap::Args)]
pub struct SchemaArgs {
    /// Print it as a reference page
    #[arg(long)]
    markdown: bool,
    /// Print the HTTP API's OpenAPI document instead
    #[arg(long, conflicts_with = "markdown")]
    openapi: bool,
}

#[derive(clap::Args)]
pub struct CompletionsArgs {
    shell: clap_complete::Shell,
}

pub fn completions(args: &CompletionsArgs) {
    let (mut command, mut script) = (crate::args::Args::command(), Vec::new());
    clap_complete::generate(args.shell, &mut command, env!("CARGO_BIN_NAME"), &mut script);
    terminal::print_verbatim(&String::from_utf8_lossy(&script));
}

pub fn schema(args: &SchemaArgs) {
    if args.openapi {
        return terminal::print_verbatim(&format!("{:#}\n", evolve_coordinator::http::openapi()));
    }
    // Editors' TOML tools read draft 7.
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let mut schema = settings.into_generator().into_root_schema_for::<Written>().to_value();
    without_null(&mut schema);
    terminal::print_verbatim(&if args.markdown { page(&schema) } else { format!("{schema:#}\n") });
}

/// TOML has no null: what is optional is left out.
fn without_null(schema: &mut Value) {
    match schema {
        Value::Array(items) => {
            items.retain(|item| !item.is_null() && item != "null" && item["type"] != "null");
            items.iter_mut().for_each(without_null);
        }
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(without_null);
        }
        _ => {}
    }
}

fn page(schema: &Value) -> String {
    let intro = "Paths are relative to the file, and an unknown key is an error. `harness-evolve schema` prints a\n\
        JSON Schema for editors, and `harness-evolve schema --markdown` prints this page.";
    let mut sections = vec![format!(
        "# evolve.toml\n\n{intro}\n\n{}",
        rows(schema, |key| table_of(key).is_none())
    )];
    for (name, key) in keys(schema) {
        if let Some(table) = table_of(key) {
            let title = if table == key { name.clone() } else { format!("{name}.NAME") };
            sections.push(format!(
                "## [{title}]\n\n{}\n\n{}",
                description(key),
                rows(table, |_| true)
            ));
        }
    }
    sections.join("\n")
}

fn keys(table: &Value) -> impl Iterator<Item = (&String, &Value)> {
    table["properties"].as_object().into_iter().flatten()
}

fn table_of(key: &Value) -> Option<&Value> {
    [key, &key["additionalProperties"]].into_iter().find(|table| table["properties"].is_object())
}

fn rows(table: &Value, is_listed: fn(&Value) -> bool) -> String {
    let row = |(name, key): (&String, &Value)| {
        let is_required = table["required"]
            .as_array()
            .is_some_and(|names| names.iter().any(|other| other == name));
        let default = match key["default"].to_string().as_str() {
            _ if is_required => "required".to_owned(),
            "null" | "[]" | "{}" => String::new(),
            value => format!("`{value}`"),
        };
        format!("| `{name}` | {} | {default} | {} |\n", kind(key), description(key))
    };
    let rows: String = keys(table).filter(|(_, key)| is_listed(key)).map(row).collect();
    format!("| Key | Value | Default | Meaning |\n|---|---|---|---|\n{rows}")
}

fn description(key: &Value) -> String {
    key["description"].as_str().unwrap_or_default().replace('\n', " ")
}

fn kind(key: &Value) -> String {
    let list = |name: &str| key[name].as_array().into_iter().flatten();
    let named = list("enum")
        .chain(key.get("const"))
        .filter_map(Value::as_str)
        .map(|name| format!("`{name}`"));
    let choices: Vec<_> = named.chain(list("anyOf").chain(list("oneOf")).map(kind)).collect();
    if !choices.is_empty() {
        return choices.join(", ");
    }
    let name = match key["type"].as_str().or(key["type"][0].as_str()) {
        Some("array") => "list",
        Some("object") => "table",
        Some("integer") => "whole number",
        Some("string") => "text",
        other => other.unwrap_or_default(),
    };
    name.to_owned()
}
