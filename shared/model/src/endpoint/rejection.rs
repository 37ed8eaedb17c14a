//! Why a server gave no completion. Statuses alone do not tell, so codes and wording count too.

use evolve_domain::text::shorten;
use serde_json::Value;

use super::transport::Response;
use crate::request::LimitField;

const QUOTED_BYTES: usize = 600;

const CONTEXT_OVERFLOW: &[&str] = &[
    "context_length_exceeded",              // OpenAI, Azure
    "string_above_max_length",              // OpenAI
    "exceeds the context window",           // OpenAI
    "maximum context length",               // vLLM, OpenRouter
    "maximum model length",                 // vLLM
    "model's context length",               // vLLM, SGLang
    "contextwindowexceedederror",           // LiteLLM
    "exceed_context_size_error",            // llama.cpp
    "exceeds the available context size",   // llama.cpp
    "exceeds the context length",           // Ollama
    "greater than the context length",      // LM Studio
    "prompt is too long",                   // Anthropic
    "exceed context limit",                 // Anthropic
    "input is too long",                    // Bedrock
    "exceeds the maximum number of tokens", // Gemini
    "maximum prompt length",                // xAI
];
const FILTERED: &[&str] = &[
    "content_filter",               // Azure
    "responsibleaipolicyviolation", // Azure
    "content_policy_violation",     // OpenAI
    "violating our usage policy",   // OpenAI
    "contentpolicyviolationerror",  // LiteLLM
    "content filtering policy",     // Anthropic
    "input was flagged",            // OpenRouter
];
/// These are matched against codes only: a passing rate limit may speak of quota too.
const NO_CREDIT_CODES: &[&str] = &[
    "insufficient_quota",         // OpenAI
    "billing_hard_limit_reached", // OpenAI
    "billing_not_active",         // OpenAI
    "budget_exceeded",            // LiteLLM
];
/// These come with a 400, which would otherwise be blamed on the request.
const NO_CREDIT: &[&str] = &[
    "credit balance is too low",  // Anthropic
    "specified api usage limits", // Anthropic
];
const BAD_KEY: &[&str] = &[
    "api key not valid", // Gemini
    "incorrect api key", // xAI
];
const UNKNOWN_MODEL: &[&str] = &[
    "model_not_found",        // OpenAI
    "not_found_error model:", // Anthropic
    "deploymentnotfound",     // Azure
    "invalid model name",     // LiteLLM
    "not a valid model id",   // OpenRouter
];
const UNKNOWN_FIELD: &[&str] =
    &["unsupported", "not supported", "unrecognized", "unknown", "not permitted"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    ContextOverflow,
    Filtered,
    NoCredit,
    BadKey,
    Forbidden,
    UnknownModel,
    NotFound,
    Moved,
    BadRequest,
    RateLimit,
    ServerFault,
    NotACompletion,
}

pub struct Rejection {
    pub cause: Cause,
    /// The server's own words, shortened.
    pub said: String,
    /// Its codes and words, in lower case.
    clues: String,
}

impl Rejection {
    pub fn of(Response { status, body, .. }: &Response) -> Self {
        let wrapped = [&body["error"], &body["choices"][0]["error"], &body[0]["error"]];
        let error = wrapped.into_iter().find(|error| !error.is_null());
        let details = error.unwrap_or(body);
        let codes = [&details["code"], &details["type"], &details["innererror"]["code"]];
        let codes: Vec<_> = codes.into_iter().filter_map(Value::as_str).collect();
        let said = words_of(details);
        let clues = format!("{} {said}", codes.join(" ")).to_lowercase();
        let mentions = |phrases| mentions(&clues, phrases);
        let cause = match status.as_u16() {
            200..300 if error.is_none() => Cause::NotACompletion,
            300..400 => Cause::Moved,
            401 => Cause::BadKey,
            402 => Cause::NoCredit,
            _ if codes.iter().any(|code| NO_CREDIT_CODES.contains(code)) => Cause::NoCredit,
            400 if mentions(NO_CREDIT) => Cause::NoCredit,
            400 if mentions(BAD_KEY) => Cause::BadKey,
            429 => Cause::RateLimit,
            _ if mentions(CONTEXT_OVERFLOW) => Cause::ContextOverflow,
            // A server error may mention the filter because the filter is down.
            ..500 if mentions(FILTERED) => Cause::Filtered,
            200..300 | 408 | 409 | 500.. => Cause::ServerFault,
            _ if mentions(UNKNOWN_MODEL) => Cause::UnknownModel,
            403 => Cause::Forbidden,
            404 => Cause::NotFound,
            _ => Cause::BadRequest,
        };
        Self { cause, said: shorten(said.trim(), QUOTED_BYTES).into_owned(), clues }
    }

    /// Whether the same request may succeed later.
    pub fn may_pass(&self) -> bool {
        matches!(self.cause, Cause::RateLimit | Cause::ServerFault | Cause::NotACompletion)
    }

    pub fn is_of_unknown_field(&self, field: LimitField) -> bool {
        self.cause == Cause::BadRequest
            && self.clues.contains(field.name())
            && mentions(&self.clues, UNKNOWN_FIELD)
    }

    /// OpenAI's restricted keys may chat and yet not list models.
    pub fn is_for_missing_scope(&self) -> bool {
        mentions(&self.clues, &["missing scope", "missing_scope"])
    }
}

fn mentions(clues: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| clues.contains(phrase))
}

fn words_of(error: &Value) -> String {
    let message = error.as_str().or(error["message"].as_str());
    let message = message.map_or_else(|| error.to_string(), str::to_owned);
    // OpenRouter passes on the upstream provider's words separately.
    match error["metadata"]["raw"].as_str() {
        Some(upstream) => format!("{message}: {upstream}"),
        None => message,
    }
}
