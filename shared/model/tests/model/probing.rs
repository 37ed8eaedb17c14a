//! Checking an endpoint for free.

use serde_json::json;

use crate::server::{Answer, Server, error};
use crate::{assert_says, connect};

fn listing(name: &str) -> Answer {
    (200, json!({"data": [{"id": name}]}))
}

/// The probe must use up exactly `answers`.
async fn check(provider: Option<&str>, answers: &[Answer], complaint: Option<&str>) {
    let server = Server::start(answers).await;
    let probed = connect(&server.settings(json!({"provider": provider}))).await.probe().await;
    match complaint {
        Some(expected) => assert_says(&probed.unwrap_err(), expected),
        None => assert_eq!(probed, Ok(())),
    }
    let received = server.received();
    let lines: Vec<_> = received.iter().map(|request| &request.line).collect();
    assert_eq!(lines, ["GET /v1/models", "POST /v1/chat/completions"][..answers.len()]);
    assert!(received[1..].iter().all(|request| request.body["messages"] == json!([])));
}

#[tokio::test]
async fn the_list_of_models_mostly_settles_it() {
    check(None, &[listing("small-1")], None).await;
    for status in [200, 405, 429, 501] {
        check(None, &[(status, json!("anything"))], None).await;
    }
    check(None, &[error(401, "", "Missing scopes: api.model.read")], None).await;
    check(None, &[error(401, "invalid_api_key", "no")], Some("set `api_key_env`")).await;
}

#[tokio::test]
async fn an_empty_conversation_settles_the_rest() {
    let (absent, empty) = ((404, json!("")), error(400, "", "messages is empty"));
    check(None, &[absent.clone(), empty.clone()], None).await;
    check(None, &[absent.clone(), absent], Some("check `base_url`")).await;
    check(None, &[listing("an-alias"), empty], None).await;
    let unknown = error(400, "", "Invalid model name passed in model=small-1");
    check(None, &[listing("small-2"), unknown], Some("did you mean `name = \"small-2\"`")).await;
    check(Some("openrouter"), &[listing("small-1"), error(401, "", "no")], Some("401")).await;
    let public = (200, json!({"data": [{"id": "small-1", "owned_by": "llamacpp"}]}));
    check(None, &[public, error(401, "", "Invalid API Key")], Some("401")).await;
    let undeployed = error(404, "DeploymentNotFound", "no");
    check(Some("azure"), &[listing("small-1"), undeployed], Some("check `name`")).await;
}
