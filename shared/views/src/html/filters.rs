//! How templates write text and figures.

use evolve_domain::money::Usd;
use indicatif::HumanCount;
use minijinja::{Environment, Value, escape_formatter};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::unseen::{is_unseen, reveal};
use crate::wording;

pub fn install(jinja: &mut Environment<'_>) {
    jinja.set_formatter(|out, state, value| match value.as_str() {
        Some(text) if !value.is_safe() && text.contains(is_unseen) => {
            escape_formatter(out, state, &Value::from(reveal(text)))
        }
        _ => escape_formatter(out, state, value),
    });
    jinja.add_filter("count", |count: u64| HumanCount(count).to_string());
    jinja.add_filter("counted", |count: u64, one: &str, many: Option<&str>| match (count, many) {
        (1, _) => format!("1 {one}"),
        (_, Some(many)) => format!("{} {many}", HumanCount(count)),
        (_, None) => format!("{} {one}s", HumanCount(count)),
    });
    jinja.add_filter("percent", |share: f64| format!("{:.0}%", 100.0 * share));
    jinja.add_filter("along", |share: f64| format!("{:.2}%", 100.0 * share));
    jinja.add_filter("usd", |usd: f64| Usd::try_from(usd).unwrap_or_default().to_string());
    jinja.add_filter("points", wording::points);
    jinja.add_filter("parting_from", parting_from);
    jinja.add_filter("figure", wording::figure);
    jinja.add_filter("duration", wording::duration);
    jinja.add_filter("moment", |seconds: u64| {
        format!("{} UTC", wording::moment(seconds)[..16].replace('T', " "))
    });
    jinja
        .add_filter("in_url", |text: &str| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string());
}

/// The words that `text` starts with as `other` does, and the rest of it.
fn parting_from(text: &str, other: &str) -> Vec<String> {
    let words = |text| str::split_inclusive(text, |c: char| !c.is_alphanumeric());
    let same = words(text).zip(words(other)).take_while(|(own, theirs)| own == theirs);
    let (same, own) = text.split_at(same.map(|(word, _)| word.len()).sum());
    vec![same.to_owned(), own.to_owned()]
}
