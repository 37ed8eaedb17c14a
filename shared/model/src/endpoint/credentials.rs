//! The headers of an endpoint's requests, and the secrets among them.

use evolve_domain::Problem;
use evolve_domain::permissions::Permissions;
use evolve_domain::settings::{Api, ModelSettings, Provider};
use evolve_sandbox::Secret;
use reqwest::RequestBuilder;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

use super::address::{Address, DefaultKey};

const ANTHROPIC_VERSION: &str = "2023-06-01";

#[derive(Default)]
pub struct Credentials {
    /// For every request.
    pub headers: HeaderMap,
    /// The key as OpenAI's APIs take it, and as Anthropic's does.
    openai_key: HeaderMap,
    anthropic_key: HeaderMap,
    pub secrets: Vec<Secret>,
    /// The variables that the secrets came from.
    pub variables: Vec<String>,
}

impl Credentials {
    pub fn gather(
        settings: &ModelSettings,
        address: &Address,
        permissions: &Permissions,
    ) -> Result<Self, Problem> {
        let read = |variable: &str| {
            // Asked first, so that a refusal does not reveal which variables are set.
            permissions.allow_key(variable, &address.without_query())?;
            let secret = Secret::from_environment(variable);
            secret.filter(|secret| !secret.expose().is_empty()).ok_or_else(|| {
                Problem::new(
                    format!("{variable} is not set, and {} needs it", address.without_query()),
                    format!("export {variable}, or name another variable in `api_key_env` or `headers_env`"),
                )
            })
        };
        let (key_header, scheme) = match address.provider {
            Some(Provider::Azure) => ("api-key", ""),
            _ => ("authorization", "Bearer "),
        };
        let signs_in_by_header = settings.headers_env.keys().any(|name| {
            [key_header, "authorization", "x-api-key"]
                .iter()
                .any(|key| name.eq_ignore_ascii_case(key))
        });
        let key_variable =
            settings.api_key_env.as_deref().or_else(|| match address.default_key()? {
                _ if signs_in_by_header => None,
                DefaultKey::Required(variable) => Some(variable),
                DefaultKey::IfSet(variable) => read(variable).is_ok().then_some(variable),
            });

        let mut credentials = Self::default();
        for (name, value) in &settings.headers {
            credentials.headers.extend([header(name, value)?]);
        }
        if let Some(variable) = key_variable {
            let secret = read(variable)?;
            let named =
                |name, value: &str| header(name, value).map_err(|problem| problem.at(variable));
            let usual = named(key_header, &format!("{scheme}{}", secret.expose()))?;
            credentials.anthropic_key.extend([named("x-api-key", secret.expose())?]);
            // Other servers of Anthropic's API differ in which of the two they read.
            if address.provider != Some(Provider::Anthropic) {
                credentials.anthropic_key.extend([usual.clone()]);
            }
            credentials.openai_key.extend([usual]);
            credentials.note(variable, secret);
        }
        for (name, variable) in &settings.headers_env {
            let secret = read(variable)?;
            credentials
                .headers
                .extend([header(name, secret.expose()).map_err(|problem| problem.at(variable))?]);
            credentials.note(variable, secret);
        }
        Ok(credentials)
    }

    /// Adds the key, and what else `api` asks of every request.
    pub fn sign(&self, request: RequestBuilder, api: Api) -> RequestBuilder {
        match api {
            Api::Chat | Api::Responses => request.headers(self.openai_key.clone()),
            Api::Messages => request
                .headers(self.anthropic_key.clone())
                .header("anthropic-version", ANTHROPIC_VERSION),
        }
    }

    fn note(&mut self, variable: &str, secret: Secret) {
        self.secrets.push(secret);
        self.variables.push(variable.to_owned());
    }
}

fn header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue), Problem> {
    let (Ok(name), Ok(mut value)) = (HeaderName::try_from(name), HeaderValue::try_from(value))
    else {
        return Err(Problem::new(
            format!("the header `{name}` cannot be sent"),
            "use only letters, digits and dashes in its name, and keep its value on one line",
        ));
    };
    value.set_sensitive(true);
    Ok((name, value))
}
