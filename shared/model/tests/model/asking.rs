//! Asking again for a reply that can be used.

use serde_json::json;

use crate::connect;
use crate::ledger::Ledger;
use crate::server::{Answer, Server, completion, error, says};

async fn ask_for_a_number(answers: &[Answer]) -> (Result<u32, String>, Server) {
    let server = Server::start(answers).await;
    let model = connect(&server.settings(json!({}))).await;
    let read = |text: &str| text.parse().map_err(|_| "it is no number".to_owned());
    // Spawned, which proves that the future is `Send`.
    let asked = tokio::spawn(async move {
        model
            .ask(
                "s",
                evolve_domain::task::Message::new(evolve_domain::task::Speaker::User, "u"),
                9,
                &Ledger::default(),
                read,
            )
            .await
    });
    (asked.await.unwrap().unwrap().map_err(|unusable| unusable.why), server)
}

#[tokio::test]
async fn only_a_whole_and_readable_reply_is_used() {
    let check = async |answers: &[Answer], expected: Result<u32, &str>| {
        let (number, server) = ask_for_a_number(answers).await;
        assert_eq!(number, expected.map_err(str::to_owned));
        assert_eq!(server.received().len(), answers.len());
    };
    let cut_off = completion(json!({"content": "4"}), "length");
    check(&[says("42")], Ok(42)).await;
    check(&[cut_off, says(""), says("42")], Ok(42)).await;
    check(&[says(""), says(""), says("many")], Err("it is no number")).await;
    let overflow = error(400, "context_length_exceeded", "long");
    check(&[overflow], Err("the prompt did not fit the model's context: long")).await;
    let refusal = completion(json!({"refusal": "no"}), "stop");
    check(&[refusal], Err("the model or a content filter refused: no")).await;
}

#[tokio::test]
async fn the_model_is_shown_its_mistake_in_brief() {
    let (_, server) = ask_for_a_number(&[says(&"many ".repeat(9_999)), says("42")]).await;
    let messages = &server.received()[1].body["messages"];
    let content = |at: usize| messages[at]["content"].as_str().unwrap();
    assert!(content(2).starts_with("many") && content(2).len() < 2_100);
    assert!(content(3).contains("it is no number"));
}
