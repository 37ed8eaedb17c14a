//! Alone in its process, since it counts that process's threads.

#![cfg(target_os = "linux")]

use std::fs;
use std::time::Duration;

use evolve_local_model::{LocalModel, Request, Turn};

fn model_threads() -> usize {
    let threads = fs::read_dir("/proc/self/task").unwrap().flatten();
    let names = threads.filter_map(|thread| fs::read_to_string(thread.path().join("comm")).ok());
    names.filter(|name| name.starts_with("local-model")).count()
}

#[tokio::test]
async fn dropping_the_model_ends_its_threads_in_the_middle_of_a_request() {
    let model = LocalModel::load("HuggingFaceTB/SmolLM2-135M-Instruct").await.unwrap();
    let turns = vec![Turn { role: "user".into(), text: "word ".repeat(8000) }];
    let request = Request { turns, max_tokens: 100, temperature: 0.0, seed: 0, choices: vec![] };
    let cut_off = tokio::time::timeout(Duration::from_millis(300), model.generate(request)).await;
    assert!(cut_off.is_err());
    assert!(model_threads() > 0);

    drop(model);
    let ended = async {
        while model_threads() > 0 {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), ended).await.expect("threads still run");
}
