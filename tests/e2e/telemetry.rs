//! Traces, metrics and logs of a cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use nix::sys::signal::Signal;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::KeyValue;
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;

use crate::support::model::{Mock, Reply};
use crate::support::servers::Cluster;
use crate::support::{assert_has, curl, world};

/// Each span with its service.
type Spans = Arc<Mutex<Vec<(String, Span)>>>;

fn attribute(attributes: &[KeyValue], key: &str) -> Option<String> {
    match attributes.iter().find(|pair| pair.key == key)?.value.as_ref()?.value.as_ref()? {
        Value::StringValue(text) => Some(text.clone()),
        Value::IntValue(number) => Some(number.to_string()),
        _ => None,
    }
}

fn collector(runtime: &tokio::runtime::Runtime, spans: Spans) -> String {
    let receive = async move |body: Bytes| {
        for resource in ExportTraceServiceRequest::decode(body).unwrap().resource_spans {
            let service =
                attribute(&resource.resource.unwrap().attributes, "service.name").unwrap();
            let sent = resource.scope_spans.into_iter().flat_map(|scope| scope.spans);
            spans.lock().unwrap().extend(sent.map(|span| (service.clone(), span)));
        }
    };
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    runtime.spawn(
        axum::serve(
            listener,
            axum::Router::new().route("/v1/traces", axum::routing::post(receive)),
        )
        .into_future(),
    );
    url
}

#[test]
#[cfg(target_os = "linux")]
fn one_trace_follows_a_patch_through_every_service_down_to_its_calls() {
    let (runtime, spans) = (tokio::runtime::Runtime::new().unwrap(), Spans::default());
    let endpoint = collector(&runtime, Arc::clone(&spans));
    let env =
        [("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint.as_str()), ("HARNESS_EVOLVE_LOG_FORMAT", "json")];
    let mut cluster = Cluster::with_env("--health 127.0.0.1:0", &env);
    let agent =
        Mock::start(|request| match request.body["messages"].as_array().unwrap().as_slice() {
            [_, _] => Reply::calls(&[("look_up", "{}")]),
            _ => {
                let mut opening = request.clone();
                opening.body["messages"].as_array_mut().unwrap().truncate(2);
                Reply::text(world::says(&opening))
            }
        });
    let optimizer = Mock::start(world::sound_reply);
    let project = world::project_with_optimizer(&agent, &optimizer);
    project.set("budget", "proposals = 1\nrollouts = 160");
    let tool = "export const description = 'Looks it up'; export const parameters = {type: 'object'}; export default () => 'found';";
    let result = project.write("harness/tools/look_up.js", tool).run(&cluster.run()).json();

    let mut metrics = String::new();
    for (_, service) in cluster.services() {
        let health = service.wait_for_line("health and metrics at ");
        metrics += &curl(&[&format!("{}/metrics", health.split('"').next().unwrap())]).1;
    }
    assert_has(&metrics, &format!("evolve_calls_total{{account=\"agent\"}} {}\n", agent.calls()));
    assert_has(&metrics, "evolve_jobs_total{role=\"gating\",outcome=\"ok\"}");
    assert_has(&metrics, "evolve_jobs_waiting{role=\"executor\"} 0");
    let lines: Vec<serde_json::Value> =
        cluster.logs().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().any(|line| line["message"] == "finished" && line["run"] == result["run"]));

    // A service sends what is left as it ends.
    for role in ["coordinator", "executor", "executor", "evaluator", "optimizer", "gating"] {
        let service = cluster.take(role);
        service.signal(Signal::SIGTERM);
        service.wait().ok();
    }
    let spans = spans.lock().unwrap();
    let mut traces: BTreeMap<_, Vec<_>> = BTreeMap::new();
    spans.iter().for_each(|span| traces.entry(&span.1.trace_id).or_default().push(span));
    let patch =
        traces.values().find(|trace| trace.iter().any(|(_, span)| span.name == "propose")).unwrap();
    assert_eq!(patch.iter().map(|(service, _)| service).collect::<BTreeSet<_>>().len(), 5);
    let lineage = |name: &str| {
        let first = patch.iter().map(|(_, span)| span).find(|span| span.name == name);
        let parent = |child: &&Span| {
            patch.iter().map(|(_, span)| span).find(|span| span.span_id == child.parent_span_id)
        };
        std::iter::successors(first, parent).map(|span| span.name.as_str()).collect::<Vec<_>>()
    };
    assert_eq!(
        lineage("execute_tool look_up"),
        ["execute_tool look_up", "invoke_agent", "rollout", "search step"]
    );
    assert_eq!(lineage("check_quality"), ["check_quality", "search step"]);

    let chats: Vec<_> = spans.iter().filter(|(_, span)| span.name == "chat mock").collect();
    assert_eq!(chats.len(), agent.calls() + optimizer.calls());
    assert!(
        chats
            .iter()
            .all(|(_, chat)| attribute(&chat.attributes, "gen_ai.usage.input_tokens").as_deref()
                == Some("100"))
    );
    assert!(traces.values().all(|trace| trace.len() < 120) && spans.len() > 400);
    assert!(!format!("{spans:?}").contains("Ticket"));
}
