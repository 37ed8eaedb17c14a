//! Langfuse's traces, observations, scores and comments, from its UI, blob storage or API.

use std::collections::HashMap;

use evolve_domain::Problem;
use serde_json::Value;

use crate::log::{Kind, Log, Place, Rating, Remark, Subject, WHOLE_TRACE};
use crate::payload::{decoded, scalar};
use crate::records::unknown_format;

/// Where a page, a session or a downloaded trace holds further records.
const NESTED: [&str; 5] = ["data", "trace", "traces", "observations", "scores"];
/// The UI exports each score as a column of lists. These lists are Langfuse's own.
const NOT_SCORES: [&str; 6] = ["input", "output", "metadata", "tags", "tracetags", "comments"];

/// The UI and the API write `traceId` where blob storage writes `trace_id`.
struct Record(HashMap<String, (String, Value)>);

impl Record {
    fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    fn get(&self, key: &str) -> &Value {
        self.0.get(key).map_or(&Value::Null, |(_, value)| value)
    }

    fn take(&mut self, key: &str) -> Value {
        self.0.remove(key).map(|(_, value)| decoded(value)).unwrap_or_default()
    }

    fn text(&self, key: &str) -> Option<String> {
        scalar(self.get(key))
    }

    fn word(&self, key: &str) -> String {
        self.text(key).unwrap_or_default().to_uppercase()
    }

    fn required(&self, key: &str, name: &str) -> Result<String, Problem> {
        self.text(key).ok_or_else(|| {
            Problem::new(
                format!("the record has no {name}"),
                "export it again with all of its fields",
            )
        })
    }
}

pub fn add(log: &mut Log, value: Value, place: &Place) -> Result<(), Problem> {
    let Value::Object(fields) = value else { return Err(unknown_format()) };
    let key = |name: &str| name.replace(['_', ' '], "").to_lowercase();
    let mut record =
        Record(fields.into_iter().map(|(name, value)| (key(&name), (name, value))).collect());
    let is_holder =
        NESTED.iter().any(|key| record.get(key).is_array() || record.get(key).is_object());
    if record.has("datatype") || record.has("value") && record.has("name") {
        log.ratings.extend(score(&record, place));
        return Ok(());
    }
    if record.has("objecttype") {
        let subjects = Vec::from_iter(subject(&record.word("objecttype"), record.get("objectid")));
        let remark = record.text("content").map(Remark::Comment);
        log.ratings.extend(remark.map(|remark| Rating { place: place.clone(), subjects, remark }));
        return Ok(());
    }
    let mut nested = Vec::new();
    for key in NESTED {
        match record.take(key) {
            // A list of traces gives only the ids of their observations and scores.
            Value::Array(items) => nested.extend(items.into_iter().filter(Value::is_object)),
            trace @ Value::Object(_) if key == "trace" => nested.push(trace),
            _ => {}
        }
    }
    if record.has("starttime") || record.has("timestamp") {
        add_step(log, record, place)?;
    } else if !is_holder {
        return Err(unknown_format());
    }
    nested.into_iter().try_for_each(|item| add(log, item, place))
}

fn add_step(log: &mut Log, mut record: Record, place: &Place) -> Result<(), Problem> {
    let own_id = record.required("id", "id")?;
    let (trace, id) = match record.has("starttime") {
        true => (record.required("traceid", "trace id")?, own_id),
        false => (own_id, WHOLE_TRACE.to_owned()),
    };
    let step = log.step(&trace, &id, place);
    step.kind = match record.word("type").as_str() {
        // Langfuse traces its own evaluators and experiments too.
        _ if record.word("environment").starts_with("LANGFUSE-") => Kind::Aside,
        "GENERATION" => Kind::ModelCall,
        "AGENT" => Kind::Agent,
        "TOOL" | "RETRIEVER" | "EMBEDDING" | "EVALUATOR" | "GUARDRAIL" | "EVENT" => Kind::Aside,
        _ => Kind::Other,
    };
    step.parent = record.text("parentobservationid");
    step.session = record.text("sessionid").or(step.session.take());
    let start = record.text("starttime").or_else(|| record.text("timestamp"));
    step.start = start.unwrap_or_default().replace(' ', "T");
    for (key, payload) in [("input", &mut step.input), ("output", &mut step.output)] {
        let logged = record.take(key);
        if !logged.is_null() {
            *payload = logged;
        }
    }
    let own = (id != WHOLE_TRACE).then_some(Subject::Step(id));
    let subjects: Vec<_> = own.into_iter().chain([Subject::Trace(trace)]).collect();
    let rating = |remark| Rating { place: place.clone(), subjects: subjects.clone(), remark };
    log.ratings.extend(remarks_in_columns(record).into_iter().map(rating));
    Ok(())
}

fn remarks_in_columns(mut record: Record) -> Vec<Remark> {
    let comments = record.take("comments");
    let comments = comments.as_array().into_iter().flatten();
    let comments = comments.filter_map(|comment| scalar(&comment["content"]).map(Remark::Comment));
    let is_score = |key: &str| !NOT_SCORES.contains(&key) && !key.starts_with("toolcall");
    let mut columns: Vec<_> = record.0.into_iter().filter(|(key, _)| is_score(key)).collect();
    columns.sort_by(|(one, _), (other, _)| one.cmp(other));
    let scores = columns.into_iter().filter_map(|(_, (name, values))| {
        let values: Vec<_> =
            decoded(values).as_array()?.iter().map(scalar).collect::<Option<_>>()?;
        (!values.is_empty()).then(|| Remark::Score {
            name,
            value: values.join(", "),
            comment: None,
        })
    });
    scores.chain(comments).collect()
}

fn score(record: &Record, place: &Place) -> Option<Rating> {
    let text = record.text("longstringvalue").or_else(|| record.text("stringvalue"));
    let value = text.or_else(|| record.text("value"));
    let remark = match (record.word("datatype").as_str(), value) {
        ("CORRECTION", value) => Remark::Correction(value?),
        (_, None) => Remark::Comment(record.text("comment")?),
        (_, Some(value)) => {
            let name = record.text("name").unwrap_or_else(|| "score".to_owned());
            Remark::Score { name, value, comment: record.text("comment") }
        }
    };
    // The newest API names one subject, where the exports have a column for each kind.
    let named = record.get("subject");
    let trace = subject("TRACE", record.get("traceid")).or(subject("TRACE", &named["traceId"]));
    let subjects = [
        subject(&named["kind"].as_str().unwrap_or_default().to_uppercase(), &named["id"]),
        subject("OBSERVATION", record.get("observationid")),
        trace.or_else(|| subject("SESSION", record.get("sessionid"))),
    ];
    Some(Rating {
        place: place.clone(),
        subjects: subjects.into_iter().flatten().collect(),
        remark,
    })
}

fn subject(kind: &str, id: &Value) -> Option<Subject> {
    match kind {
        "TRACE" => scalar(id).map(Subject::Trace),
        "OBSERVATION" => scalar(id).map(Subject::Step),
        "SESSION" => scalar(id).map(Subject::Session),
        _ => None,
    }
}
