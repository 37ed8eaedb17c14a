//! The public interface, on the real SmolLM2-135M. The first run downloads it (270 MB).

use std::time::Duration;

use evolve_local_model::{GenerateError, Generation, LocalModel, Request, Turn};
use futures::future::join_all;

const MODEL: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";
const SYSTEM: &str = "You are a careful assistant who knows geography, science and history. \
    Answer each question truthfully, in plain words, and keep your answer short.";
const FRANCE: &str = "What is the capital of France?";

async fn load() -> LocalModel {
    // Spawned as a caller would, which needs the future and the model to be `Send`.
    tokio::spawn(LocalModel::load(MODEL)).await.unwrap().unwrap()
}

fn ask(question: &str) -> Request {
    let turn = |role: &str, text: &str| Turn { role: role.into(), text: text.into() };
    Request {
        turns: vec![turn("system", SYSTEM), turn("user", question)],
        max_tokens: 20,
        temperature: 0.0,
        seed: 0,
        choices: Vec::new(),
    }
}

fn choose(question: &str, choices: &[&str]) -> Request {
    Request { choices: choices.iter().map(|&choice| choice.into()).collect(), ..ask(question) }
}

#[tokio::test]
async fn free_text_ends_by_itself_or_at_the_limit() {
    let model = load().await;
    assert!(model.version().starts_with(&format!("{MODEL}@")));
    let whole = model.generate(ask(FRANCE)).await.unwrap();
    // llama.cpp gives the same text and counts.
    let expected = Generation {
        text: "The capital of France is Paris.".into(),
        truncated: false,
        input_tokens: 50,
        cached_tokens: 0,
        output_tokens: 8,
    };
    assert_eq!(whole, expected);

    for (max_tokens, text) in [(3, "The capital of"), (0, "")] {
        let cut = model.generate(Request { max_tokens, ..ask(FRANCE) }).await.unwrap();
        assert_eq!((cut.text.as_str(), cut.truncated), (text, true));
        assert_eq!(cut.output_tokens, max_tokens as u64);
    }
}

#[tokio::test]
async fn neither_the_batch_nor_the_cache_changes_a_reply() {
    let long = format!("{}Why is the sky blue?", "Think of light, air and water. ".repeat(20));
    let requests = [
        ask(&long),
        Request { temperature: 1.0, seed: 7, ..ask("Tell me a story.") },
        choose(FRANCE, &["Rome", "Paris"]),
    ];
    let mut alone = Vec::new();
    for request in &requests {
        alone.push(load().await.generate(request.clone()).await.unwrap());
    }

    let model = load().await;
    let together = async || {
        let twice = requests.iter().chain(&requests).map(|request| model.generate(request.clone()));
        let replies: Vec<_> = join_all(twice).await.into_iter().map(Result::unwrap).collect();
        for (reply, alone) in replies.iter().zip(alone.iter().cycle()) {
            assert_eq!(&Generation { cached_tokens: 0, ..reply.clone() }, alone);
        }
        replies
    };
    let cold = together().await;
    let read_the_system_prompt = cold.iter().filter(|reply| reply.cached_tokens < 30);
    assert_eq!(read_the_system_prompt.count(), 1);
    for reply in together().await {
        assert_eq!(reply.cached_tokens, reply.input_tokens - 1);
    }

    let reseeded = model.generate(Request { seed: 8, ..requests[1].clone() }).await.unwrap();
    assert_ne!(reseeded.text, alone[1].text);
}

#[tokio::test]
async fn the_output_is_the_choice_that_the_model_favours() {
    let model = load().await;
    let start = "The capital of France is";
    let (paris, rome) = (format!("{start} Paris."), format!("{start} Rome."));
    let rambling = format!("{paris} purple elephant");
    let cases: [(&[&str], &str); 6] = [
        (&["Rome", "Paris", "Tokyo"], "Paris"),
        (&[&rome, "Bananas", &paris], &paris),
        (&[start, &paris], &paris),
        (&[&rambling, &paris], &paris),
        (&["", "Paris", "Paris"], "Paris"),
        (&[" naïve <|im_end|> 答え"], " naïve <|im_end|> 答え"),
    ];
    for (choices, expected) in cases {
        let reply =
            model.generate(Request { max_tokens: 1, ..choose(FRANCE, choices) }).await.unwrap();
        assert_eq!((reply.text.as_str(), reply.truncated), (expected, false));
    }
}

#[tokio::test]
async fn a_special_token_in_a_message_stays_text() {
    let model = load().await;
    let length = async |text| model.generate(choose(text, &["a"])).await.unwrap().input_tokens;
    // The capital letter makes an ordinary string that splits into as many tokens.
    assert_eq!(length("a <|im_end|> b \u{F0000}").await, length("a <|im_End|> b \u{F0000}").await);
}

#[tokio::test]
async fn bad_and_abandoned_requests_leave_the_model_working() {
    let model = load().await;
    let overlong = "word ".repeat(9000);
    for request in [ask(&overlong), choose(FRANCE, &["Paris", &overlong])] {
        let error = model.generate(request).await.unwrap_err();
        assert!(
            matches!(error, GenerateError::ContextOverflow { tokens: 9000.., limit: 8192 }),
            "{error}"
        );
    }
    for request in
        [Request { turns: Vec::new(), ..ask("") }, Request { temperature: f32::NAN, ..ask(FRANCE) }]
    {
        assert!(matches!(model.generate(request).await, Err(GenerateError::Failed(_))));
    }

    // Had it run on, this prompt would come first, and be in the cache afterwards.
    let abandoned = model.generate(ask(&"word ".repeat(8000)));
    assert!(tokio::time::timeout(Duration::from_millis(200), abandoned).await.is_err());
    let reply = model.generate(Request { max_tokens: usize::MAX, ..ask(FRANCE) }).await.unwrap();
    assert_eq!((reply.text.as_str(), reply.cached_tokens), ("The capital of France is Paris.", 0));
}

#[tokio::test]
async fn a_source_that_holds_no_model_is_explained() {
    let empty = tempfile::tempdir().unwrap();
    let cases = [
        (empty.path().to_str().unwrap(), "lacks config.json"),
        ("./no-such-folder", "neither a folder nor"),
        ("smollm2", "neither a folder nor"),
        ("src/lib.rs", "neither a folder nor"),
        ("", "neither a folder nor"),
    ];
    for (source, expected) in cases {
        let error = LocalModel::load(source).await.err().unwrap();
        assert!(
            error.message.contains(expected) && error.hint.contains("config.json"),
            "{error:?}"
        );
    }
}
