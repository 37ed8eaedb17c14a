//! Where a provider's API is, and which key belongs there.

use evolve_domain::Problem;
use evolve_domain::settings::{Api, ModelSettings, Provider};
use url::Url;

const AZURE_DOMAINS: [&str; 3] =
    [".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com"];
/// For a deployment's URL that names no version. The v1 paths need none.
const AZURE_API_VERSION: &str = "2024-10-21";

#[derive(Debug)]
pub struct Address {
    pub provider: Option<Provider>,
    /// The API of our own requests.
    pub api: Api,
    base: Url,
}

/// The variable that a provider's own tools read its key from.
#[derive(Debug, PartialEq)]
pub enum DefaultKey {
    Required(&'static str),
    /// A server that people run themselves may ask for no key.
    IfSet(&'static str),
}

impl Address {
    pub fn of(settings: &ModelSettings) -> Result<Self, Problem> {
        let mut base = (settings.base_url.clone())
            .or_else(|| default_url(settings.provider?))
            .filter(|url| !url.cannot_be_a_base())
            .ok_or_else(|| {
                Problem::new(
                    "there is no `base_url`",
                    "set it to the endpoint; on Azure, that is \"https://RESOURCE.openai.azure.com\"",
                )
            })?;
        let provider = settings.provider.or_else(|| owner(&base));
        let (api, given) = (settings.api(), base.path().trim_end_matches('/'));
        let pasted =
            Api::ALL.iter().find_map(|api| given.strip_suffix(api.path())?.strip_suffix('/'));
        let path = match provider.and_then(default_url) {
            Some(default) if base.path() == "/" => default.path().to_owned(),
            // Anthropic's SDKs add the version themselves, so its base URLs are published without.
            _ if api == Api::Messages && pasted.is_none() && !given.ends_with("/v1") => {
                format!("{given}/v1")
            }
            _ => pasted.unwrap_or(given).to_owned(),
        };
        base.set_path(&path);
        base.set_fragment(None);
        if provider == Some(Provider::Azure) {
            complete_for_azure(&mut base, settings.name.as_deref().unwrap_or_default());
        }
        Ok(Self { provider, api, base })
    }

    /// Where our own requests go.
    pub fn own(&self) -> Url {
        self.of_api(self.api)
    }

    pub fn of_api(&self, api: Api) -> Url {
        let mut base = self.base.clone();
        // Azure serves Responses for a whole resource, and reads the deployment from the body.
        if (self.provider, api) == (Some(Provider::Azure), Api::Responses)
            && let Some((resource, _)) = self.base.path().split_once("/deployments/")
        {
            base.set_path(&format!("{resource}/v1"));
            base.set_query(None);
        }
        extended(&base, &api.path().split('/').collect::<Vec<_>>())
    }

    pub fn models(&self) -> Url {
        extended(&self.base, &["models"])
    }

    /// The endpoint, as an operator would pair it with a key.
    pub fn without_query(&self) -> Url {
        let mut url = self.base.clone();
        url.set_query(None);
        url
    }

    /// `provider` alone says how to speak to a server, and never entitles it to a key.
    pub fn default_key(&self) -> Option<DefaultKey> {
        let provider = self.provider?;
        let is_own = owner(&self.base) == Some(provider)
            || default_url(provider).is_some_and(|url| url.origin() == self.base.origin());
        let key = match provider {
            Provider::OpenAi => DefaultKey::Required("OPENAI_API_KEY"),
            Provider::Anthropic => DefaultKey::Required("ANTHROPIC_API_KEY"),
            Provider::Azure => DefaultKey::Required("AZURE_OPENAI_API_KEY"),
            Provider::OpenRouter => DefaultKey::Required("OPENROUTER_API_KEY"),
            Provider::LiteLlm => DefaultKey::IfSet("LITELLM_PROXY_API_KEY"),
            Provider::Vllm => DefaultKey::IfSet("VLLM_API_KEY"),
            Provider::LlamaCpp => DefaultKey::IfSet("LLAMA_API_KEY"),
            Provider::Ollama => return None,
        };
        is_own.then_some(key)
    }
}

fn default_url(provider: Provider) -> Option<Url> {
    let url = match provider {
        Provider::OpenAi => "https://api.openai.com/v1",
        Provider::Anthropic => "https://api.anthropic.com/v1",
        Provider::OpenRouter => "https://openrouter.ai/api/v1",
        Provider::LiteLlm => "http://localhost:4000/v1",
        Provider::Vllm => "http://localhost:8000/v1",
        Provider::Ollama => "http://localhost:11434/v1",
        Provider::LlamaCpp => "http://localhost:8080/v1",
        Provider::Azure => return None,
    };
    Some(url.parse().expect("the URL is well formed"))
}

/// The hosted provider that `url` is certain to reach.
fn owner(url: &Url) -> Option<Provider> {
    match url.domain().filter(|_| url.scheme() == "https")? {
        "api.anthropic.com" => Some(Provider::Anthropic),
        "openrouter.ai" => Some(Provider::OpenRouter),
        host if host == "api.openai.com" || host.ends_with(".api.openai.com") => {
            Some(Provider::OpenAi)
        }
        host => AZURE_DOMAINS.iter().any(|end| host.ends_with(end)).then_some(Provider::Azure),
    }
}

/// A bare resource gets the v1 path, unless a dated `api-version` asks for a deployment's.
fn complete_for_azure(base: &mut Url, deployment: &str) {
    let version = base.query_pairs().find(|(name, _)| name == "api-version");
    let is_dated = version.map(|(_, version)| version.starts_with(|c: char| c.is_ascii_digit()));
    if matches!(base.path(), "/" | "/openai") {
        base.set_path("/openai");
        *base = match is_dated {
            Some(true) => extended(base, &["deployments", deployment]),
            _ => extended(base, &["v1"]),
        };
    } else if is_dated.is_none() && base.path().contains("/deployments/") {
        base.query_pairs_mut().append_pair("api-version", AZURE_API_VERSION);
    }
}

fn extended(base: &Url, segments: &[&str]) -> Url {
    let mut url = base.clone();
    url.path_segments_mut().expect("the URL can be a base").pop_if_empty().extend(segments);
    url
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::DefaultKey::{IfSet, Required};
    use super::*;

    fn address(provider: Option<&str>, base_url: Option<&str>) -> Address {
        let settings = json!({"provider": provider, "base_url": base_url, "name": "m"});
        Address::of(&serde_json::from_value(settings).unwrap()).unwrap()
    }

    #[test]
    fn a_url_is_taken_as_people_paste_it() {
        let check = |provider, base_url, expected: &str| {
            let url = address(provider, Some(base_url)).own().to_string();
            assert_eq!(url, expected.replace('…', "/chat/completions"));
        };
        check(None, "http://a.test/v1", "http://a.test/v1…");
        check(None, "http://a.test/v1/", "http://a.test/v1…");
        check(None, "http://a.test/v1/chat/completions/?x=1", "http://a.test/v1…?x=1");
        check(None, "http://a.test", "http://a.test…");
        check(None, "https://openrouter.ai", "https://openrouter.ai/api/v1…");
        check(Some("ollama"), "http://a.test", "http://a.test/v1…");
        check(Some("litellm"), "http://a.test/chat/completions", "http://a.test…");
        check(None, "https://r.openai.azure.com/", "https://r.openai.azure.com/openai/v1…");
        check(None, "https://api.anthropic.com", "https://api.anthropic.com/v1/messages");
        check(Some("anthropic"), "http://a.test/claude", "http://a.test/claude/v1/messages");
        check(None, "http://a.test/v2/messages", "http://a.test/v2/messages");
        check(None, "http://a.test/v1/responses/", "http://a.test/v1/responses");
        let azure = |base_url, expected| check(Some("azure"), base_url, expected);
        azure("http://a.test/openai/v1/", "http://a.test/openai/v1…");
        azure("http://a.test?api-version=preview", "http://a.test/openai/v1…?api-version=preview");
        azure(
            "http://a.test?api-version=2025-01-01",
            "http://a.test/openai/deployments/m…?api-version=2025-01-01",
        );
        azure(
            "http://a.test/openai/deployments/d",
            "http://a.test/openai/deployments/d…?api-version=2024-10-21",
        );
        azure(
            "http://a.test/openai/deployments/d/chat/completions?api-version=2025-01-01",
            "http://a.test/openai/deployments/d…?api-version=2025-01-01",
        );
    }

    #[test]
    fn responses_are_not_under_an_azure_deployment() {
        let azure = address(Some("azure"), Some("http://a.test/openai/deployments/d"));
        assert_eq!(azure.of_api(Api::Responses).as_str(), "http://a.test/openai/v1/responses");
    }

    #[test]
    fn a_default_key_goes_only_to_its_own_provider() {
        let check = |provider, base_url, expected| {
            assert_eq!(address(provider, base_url).default_key(), expected, "{base_url:?}");
        };
        check(Some("openai"), None, Some(Required("OPENAI_API_KEY")));
        check(None, Some("https://eu.api.openai.com/v1"), Some(Required("OPENAI_API_KEY")));
        check(None, Some("https://r.openai.azure.com"), Some(Required("AZURE_OPENAI_API_KEY")));
        check(Some("anthropic"), None, Some(Required("ANTHROPIC_API_KEY")));
        check(Some("anthropic"), Some("https://a.test"), None);
        check(Some("vllm"), None, Some(IfSet("VLLM_API_KEY")));
        check(Some("vllm"), Some("http://a.test:8000/v1"), None);
        check(Some("azure"), Some("https://a.test"), None);
        check(Some("openai"), Some("https://openrouter.ai/api/v1"), None);
        check(Some("openai"), Some("http://api.openai.com/v1"), None);
        check(Some("openai"), Some("https://api.openai.com.a.test/v1"), None);
        check(None, Some("http://localhost:8000/v1"), None);
    }
}
