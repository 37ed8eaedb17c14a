//! The headers of an endpoint's requests, and the secrets among them.

use evolve_domain::Problem;
use evolve_domain::permissions::Permissions;
use evolve_domain::settings::{ModelSettings, Provider};
use evolve_sandbox::Secret;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

use super::address::{Address, DefaultKey};

#[derive(Default)]
pub struct Credentials {
    pub headers: HeaderMap,
    /// The key without a scheme, as Anthropic's API takes it.
    pub bare_key: Option<HeaderValue>,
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
            name.eq_ignore_ascii_case(key_header) || name.eq_ignore_ascii_case("authorization")
        });
        let key_variable =
            settings.api_key_env.as_deref().or_else(|| match address.default_key()? {
                _ if signs_in_by_header => None,
                DefaultKey::Required(variable) => Some(variable),
                DefaultKey::IfSet(variable) => read(variable).is_ok().then_some(variable),
            });

        let mut credentials = Self::default();
        for (name, value) in &settings.headers {
            credentials.add(name, value)?;
        }
        let key = key_variable.map(|variable| (key_header, scheme, variable));
        let others = settings.headers_env.iter().map(|(name, variable)| (&**name, "", &**variable));
        for (name, scheme, variable) in key.into_iter().chain(others) {
            let secret = read(variable)?;
            let value = format!("{scheme}{}", secret.expose());
            credentials.add(name, &value).map_err(|problem| problem.at(variable))?;
            if key_variable == Some(variable) {
                credentials.bare_key = sensitive(secret.expose());
            }
            credentials.secrets.push(secret);
            credentials.variables.push(variable.to_owned());
        }
        Ok(credentials)
    }

    fn add(&mut self, name: &str, value: &str) -> Result<(), Problem> {
        let (Ok(name), Some(value)) = (HeaderName::try_from(name), sensitive(value)) else {
            return Err(Problem::new(
                format!("the header `{name}` cannot be sent"),
                "use only letters, digits and dashes in its name, and keep its value on one line",
            ));
        };
        self.headers.insert(name, value);
        Ok(())
    }
}

fn sensitive(value: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::try_from(value).ok()?;
    value.set_sensitive(true);
    Some(value)
}
