//! An agent's request with the model's settings laid over it.

use evolve_domain::Problem;
use evolve_domain::settings::ModelSettings;
use reqwest::header::HeaderMap;
use serde_json::{Value, json};

use super::bound::most_input_tokens;
use super::{AgentRequest, Api};
use crate::price::Tokens;
use crate::request::LimitField;

const PASSED_HEADERS: [&str; 3] = ["anthropic-version", "anthropic-beta", "openai-beta"];
/// Some servers let these overrule the API's own output limit.
const OTHER_LIMIT_FIELDS: [&str; 2] = ["n_predict", "max_new_tokens"];
const COPIES_FIELDS: [&str; 3] = ["n", "n_cmpl", "best_of"];

pub struct Order {
    pub api: Api,
    pub headers: HeaderMap,
    pub most_tokens: Tokens,
    pub is_streamed: bool,
    /// The stream's usage was asked for by us, and would surprise the agent.
    pub hides_usage: bool,
    /// The fields that come from the settings, and so are no fault of the agent's.
    pub configured: Vec<String>,
    body: Value,
    /// An output limit that the request lacks, and needs.
    added_limit: Option<u64>,
}

impl Order {
    pub fn new(
        AgentRequest { api, headers, mut body }: AgentRequest,
        settings: &ModelSettings,
        default_max_tokens: u32,
    ) -> Result<Self, Problem> {
        let mut fields = settings.body.clone();
        fields.extend(settings.temperature.map(|value| ("temperature".into(), value.into())));
        let configured = fields.keys().cloned().collect();
        for (name, value) in fields {
            body[name] = value;
        }
        body["model"] = settings.name.clone().into();

        let is_streamed = body["stream"] == true;
        let hides_usage =
            api == Api::Chat && is_streamed && body["stream_options"]["include_usage"] != true;
        if hides_usage {
            if !body["stream_options"].is_object() {
                body["stream_options"] = json!({});
            }
            body["stream_options"]["include_usage"] = true.into();
        }

        let is_priced = settings.is_priced_by_tokens();
        let cap = settings.max_output_tokens.map(u64::from);
        let mut added_limit = cap.or(is_priced.then_some(default_max_tokens.into()));
        let mut most_tokens = Tokens::default();
        if added_limit.is_some() {
            let own = lower_limits(&mut body, api.limit_fields(), cap)?;
            let other = lower_limits(&mut body, &OTHER_LIMIT_FIELDS, cap)?;
            added_limit = added_limit.filter(|_| own.is_none());
            most_tokens.output = own.max(other).max(added_limit).unwrap_or(0);
        }
        if is_priced {
            most_tokens.input = most_input_tokens(api, &body)?;
            for field in COPIES_FIELDS {
                let copies = count(&body, field)?.unwrap_or(1);
                most_tokens.output = most_tokens.output.saturating_mul(copies);
            }
        }
        let headers = passed_on(&headers);
        Ok(Self {
            api,
            headers,
            most_tokens,
            is_streamed,
            hides_usage,
            configured,
            body,
            added_limit,
        })
    }

    /// Whether the name of the output limit is ours to choose.
    pub fn takes_either_limit_field(&self) -> bool {
        self.api == Api::Chat && self.added_limit.is_some()
    }

    pub fn body(&self, chat_field: LimitField) -> Value {
        let mut body = self.body.clone();
        if let Some(limit) = self.added_limit {
            body[chat_field.name_in(self.api)] = limit.into();
        }
        body
    }
}

/// Lowers each of `fields` that is set to `cap`, and returns the highest.
fn lower_limits(
    body: &mut Value,
    fields: &[&str],
    cap: Option<u64>,
) -> Result<Option<u64>, Problem> {
    let mut highest = None;
    for &field in fields {
        if let Some(asked) = count(body, field)? {
            let limit = asked.min(cap.unwrap_or(asked));
            body[field] = limit.into();
            highest = highest.max(Some(limit));
        }
    }
    Ok(highest)
}

/// Servers read 0 or -1 as no limit, and some read a string as its number.
fn count(body: &Value, field: &str) -> Result<Option<u64>, Problem> {
    match body[field].as_f64() {
        Some(number) if number >= 1.0 && number.fract() == 0.0 => Ok(Some(number as u64)),
        _ if body[field].is_null() => Ok(None),
        _ => Err(Problem::new(
            format!("the request's `{field}` puts no bound on the reply"),
            "set it to a whole number from 1 up, or leave it out",
        )),
    }
}

fn passed_on(headers: &HeaderMap) -> HeaderMap {
    let mut passed = HeaderMap::new();
    for name in PASSED_HEADERS {
        for value in headers.get_all(name) {
            passed.append(name, value.clone());
        }
    }
    passed
}
