//! Picks the models from the flags, the agent's code and the environment. It reads no key's value
//! into anything, and calls no address.

use std::sync::LazyLock;

use evolve_domain::Problem;
use regex::Regex;
use url::Url;

use super::Args;
use super::draft::Draft;
use super::script::pattern;

const IN_PROCESS: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";

struct Provider {
    name: &'static str,
    /// What code that uses it has in it.
    sign: &'static str,
    /// How its models' names begin.
    family: &'static str,
    key: &'static str,
    address: &'static str,
    /// For when nothing names a model.
    small_model: Option<&'static str>,
}

/// The last is the one that code with no sign of its own speaks to.
const PROVIDERS: [Provider; 3] = [
    Provider {
        name: "azure",
        sign: "azureopenai",
        family: "azure/",
        key: "AZURE_OPENAI_API_KEY",
        address: "AZURE_OPENAI_ENDPOINT",
        small_model: None,
    },
    Provider {
        name: "anthropic",
        sign: "anthropic",
        family: "claude",
        key: "ANTHROPIC_API_KEY",
        address: "ANTHROPIC_BASE_URL",
        small_model: Some("claude-haiku-4-5"),
    },
    Provider {
        name: "openai",
        sign: "openai",
        family: "gpt",
        key: "OPENAI_API_KEY",
        address: "OPENAI_BASE_URL",
        small_model: Some("gpt-4.1-mini"),
    },
];

struct Endpoint {
    provider: &'static Provider,
    /// Each of these comes with its reason.
    name: (String, &'static str),
    url: Option<(Url, String)>,
    key: Option<String>,
}

pub fn describe(
    args: &Args,
    code: &str,
    needs_judge: bool,
    draft: &mut Draft,
) -> Result<(), Problem> {
    let Some(endpoint) = endpoint(args, code, draft)? else {
        draft.guess(
            "models.agent",
            "local",
            IN_PROCESS,
            "in process; the first use downloads 270 MB",
        );
        draft.explain("Model", "a tiny one in process, since nothing here names another");
        draft.caution(
            "With no endpoint there is no optimizer, and only simple remedies are tried. For your \
             own model, run `init --force` with --model and --base-url, or with its key exported",
        );
        if needs_judge {
            draft.guess("models.judge", "local", IN_PROCESS, "a stand-in: name a capable model");
            draft.caution("These tasks need a judge, and that model is too small to be one");
        }
        return Ok(());
    };
    let Endpoint { provider, name: (name, why), url, key } = &endpoint;
    let place =
        url.as_ref().map_or(provider.name.to_owned(), |(url, why)| format!("{url} ({why})"));
    draft.explain("Model", format!("{name} ({why}) at {place}, as the optimizer too"));
    endpoint.describe("models.agent", why, draft);
    let role = if needs_judge { "proposes and judges" } else { "proposes" };
    endpoint.describe("models.optimizer", &format!("it {role}: a stronger one does better"), draft);
    let key = key.as_deref().or(url.is_none().then_some(provider.key));
    if let Some(key) = key.filter(|key| variable(key).is_none()) {
        draft.caution(format!("{key} is not set: export it before `check`"));
    }
    Ok(())
}

impl Endpoint {
    fn describe(&self, table: &str, why: &str, draft: &mut Draft) {
        // Any server may speak OpenAI's protocol without being OpenAI.
        if self.url.is_none() || self.provider.name != "openai" {
            draft.set(table, "provider", self.provider.name);
        }
        if let Some((url, _)) = &self.url {
            draft.set(table, "base_url", url.as_str());
        }
        if let Some(key) = &self.key {
            draft.set(table, "api_key_env", key);
        }
        draft.guess(table, "name", &self.name.0, why);
        draft.offer(table, "usd_per_million_input =    # from your provider's price list");
        draft.offer(table, "usd_per_million_output =");
    }
}

fn endpoint(args: &Args, code: &str, draft: &mut Draft) -> Result<Option<Endpoint>, Problem> {
    let named = (args.model.clone().map(|name| (name, "as --model says")))
        .or_else(|| Some((model_in(code)?, "the code names it")));
    let provider = provider(args, code, named.as_ref().map(|(name, _)| name.as_str()));
    let (url, key) = address(args, code, provider, draft);
    let key = args.api_key_env.clone().or(key);
    let is_hosted = url.is_none() && (key.is_some() || variable(provider.key).is_some());
    let usual = provider.small_model.filter(|_| is_hosted);
    let usual = usual.map(|name| (name.to_owned(), "a guess: only the provider's key is known"));
    match (named.or(usual), &url) {
        (Some(name), _) => Ok(Some(Endpoint { provider, name, url, key })),
        (None, Some(_)) if args.base_url.is_some() => {
            Err(Problem::new("nothing names the model at --base-url", "add --model"))
        }
        (None, Some((url, why))) => {
            draft.caution(format!("{url} ({why}) is not used, since nothing names its model"));
            Ok(None)
        }
        (None, None) => Ok(None),
    }
}

fn provider(args: &Args, code: &str, model: Option<&str>) -> &'static Provider {
    let [azure, anthropic, openai] = &PROVIDERS;
    let code = code.to_lowercase();
    let mut used: Vec<_> = PROVIDERS.iter().filter(|one| code.contains(one.sign)).collect();
    if used.is_empty() && args.base_url.is_none() {
        used = vec![openai, anthropic];
    }
    let by_sdk = used.first().filter(|one| one.name == azure.name);
    let by_name = used.iter().find(|one| model.is_some_and(|name| name.starts_with(one.family)));
    let by_variable = used.iter().find(|one| variable(one.key).or(variable(one.address)).is_some());
    by_sdk.or(by_name).or(by_variable).or(used.first()).copied().unwrap_or(openai)
}

/// The address, and the variable of the key that the user already sends there. No other key is
/// ever paired with it.
fn address(
    args: &Args,
    code: &str,
    provider: &Provider,
    draft: &mut Draft,
) -> (Option<(Url, String)>, Option<String>) {
    static KEY: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b[A-Z][A-Z0-9_]{0,40}_API_KEY\b"));
    let exported = variable(provider.address).and_then(|url| url.parse::<Url>().ok());
    let written = url_in(code);
    let is_fixed =
        written.is_some() && !code.contains(provider.address) || provider.name == "azure";
    if is_fixed {
        draft.caution(format!(
            "The agent seems to hard-code its provider's address, which it cannot reach from the \
             sandbox. Have it use {}, as the plain SDK client does when it is given none",
            if provider.name == "anthropic" { provider.address } else { "OPENAI_BASE_URL" }
        ));
    }
    let usual_key = variable(provider.key).map(|_| provider.key.to_owned());
    let codes_key = KEY.find(code).map(|name| name.as_str().to_owned());
    let (url, why, key) = match (&args.base_url, exported, written) {
        (Some(url), exported, _) => {
            let key = usual_key.filter(|_| exported.as_ref() == Some(url));
            (url.clone(), "as --base-url says".to_owned(), key)
        }
        (_, Some(url), written) if !is_fixed || written.is_none() => {
            (url, format!("from {}", provider.address), usual_key)
        }
        (_, _, Some(url)) => {
            let key = codes_key.filter(|name| url.scheme() == "https" || variable(name).is_some());
            (url, "from the code".to_owned(), key)
        }
        _ => return (None, None),
    };
    let bare = without_secrets(&url);
    if bare != url {
        draft.caution(
            "The endpoint's address had a login or a query, which is left out: see `headers_env`",
        );
    }
    (Some((bare, why)), key)
}

fn without_secrets(url: &Url) -> Url {
    let mut bare = url.clone();
    let _ = (bare.set_username(""), bare.set_password(None));
    let version = url.query_pairs().find(|(name, _)| name == "api-version");
    bare.set_query(version.map(|(name, value)| format!("{name}={value}")).as_deref());
    bare
}

fn model_in(code: &str) -> Option<String> {
    static NAMED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            // `model="x"`, `"model": "x"`, `MODEL: str = "x"`, `LM("x")`, and the default of a variable.
            r#"(?i)(?:\b\w*model(?:_?name|_?id)?\\?["']?(?:: str)?\s*[=:]|\bLM\()\s*"#,
            r#"(?:[\w.]+\(["']\w+["'],\s*|process\.env\.\w+\s*(?:\?\?|\|\|)\s*)?"#,
            r#"\\?["'](?<name>\w[\w./:@-]{0,80})\\?["']"#,
            r#"|["'](?<known>(?:gpt|claude)-[\w.-]{1,40})["']"#,
        ))
    });
    let names =
        NAMED.captures_iter(code).filter_map(|found| found.name("name").or(found.name("known")));
    let name = names.map(|name| name.as_str()).find(|name| !name.contains("embed"))?;
    // These libraries take the provider as part of the name.
    let has_prefix = ["litellm", "dspy", "pydantic_ai", "init_chat_model"]
        .iter()
        .any(|sign| code.contains(sign));
    let bare = name
        .split_once(['/', ':'])
        .filter(|(prefix, _)| has_prefix && PROVIDERS.iter().any(|one| one.name == *prefix));
    Some(bare.map_or(name, |(_, bare)| bare).to_owned())
}

/// The provider's address, less the path of any one call.
fn url_in(code: &str) -> Option<Url> {
    static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r#"(?m)^[^#/\n]*?(?:(?i:base_?url|api_base|azure_endpoint)[^\n/]{0,60}?(?<base>https?://[^\s"'`}]+)"#,
            r#"|(?<call>https?://[^\s"'`}]+?)/(?:chat/completions|v1/messages|responses)\b)"#,
        ))
    });
    let found = ADDRESS.captures(code)?;
    found.name("base").or(found.name("call"))?.as_str().parse().ok()
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
