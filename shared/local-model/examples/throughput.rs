//! Measures the model on the load of an evolution run: many requests that share a system prompt.
//!
//! ```sh
//! cargo run --release -p evolve-local-model --example throughput -- [MODEL | SERVER_URL] [REQUESTS]
//! ```
//!
//! Given the URL of a llama.cpp server, it sends that the same requests, for comparison.

use std::error::Error;
use std::time::Instant;

use evolve_local_model::{Generation, LocalModel, Request, Turn};
use futures::{StreamExt, TryStreamExt, stream};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const SYSTEM: &str = "You work at the help desk of an online shop that sells furniture, lamps and \
    kitchenware. Read the customer's message with care and work out what they need most. Billing \
    covers charges, invoices and refunds. Delivery covers late, lost and misdirected parcels. \
    Product quality covers broken, missing and faulty parts. Account access covers passwords and \
    addresses. Never promise anything that the shop has not agreed to, and never ask for a card \
    number. Stay polite even when the customer is not.";
const LABELS: [&str; 4] = ["Billing", "Delivery", "Product quality", "Account access"];
const SENTENCES: [&str; 8] = [
    "I ordered a walnut bookcase three weeks ago and it has still not arrived.",
    "My card was charged twice for the same pair of reading lamps.",
    "One leg of the table is shorter than the others, so it wobbles.",
    "The link to reset my password leads to an empty page.",
    "Your driver left the parcel with a neighbour whom I have never met.",
    "The invoice shows a price that differs from the one in my basket.",
    "I have written about this before and nobody has replied.",
    "The handle came off the frying pan the second time that I used it.",
];

struct Workload {
    name: &'static str,
    instruction: &'static str,
    choices: &'static [&'static str],
    in_flight: usize,
    /// Slow workloads send this fraction of the requests.
    divisor: usize,
}

const LETTER: &str = "Write a long, detailed letter in reply to this customer.";
const WORKLOADS: [Workload; 3] = [
    Workload {
        name: "labels",
        instruction: "Name the topic.",
        choices: &LABELS,
        in_flight: 16,
        divisor: 1,
    },
    Workload { name: "text", instruction: LETTER, choices: &[], in_flight: 16, divisor: 1 },
    Workload { name: "text, alone", instruction: LETTER, choices: &[], in_flight: 1, divisor: 4 },
];

enum Target {
    InProcess(LocalModel),
    Server(reqwest::Client, String),
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let source = arguments.next().unwrap_or("HuggingFaceTB/SmolLM2-135M-Instruct".into());
    let count: usize = arguments.next().map_or(Ok(64), |count| count.parse())?;
    let start = Instant::now();
    let target = Target::open(source).await?;
    println!("ready in {:.1} s", start.elapsed().as_secs_f64());

    println!("workload     requests  input  cached  output  wall s  requests/s");
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    for workload in WORKLOADS {
        let requests = (0..count.div_ceil(workload.divisor)).map(|_| workload.request(&mut rng));
        let start = Instant::now();
        let replies: Vec<Generation> = stream::iter(requests)
            .map(|request| target.generate(request))
            .buffer_unordered(workload.in_flight)
            .try_collect()
            .await?;
        let seconds = start.elapsed().as_secs_f64();
        let total = |tokens: fn(&Generation) -> u64| replies.iter().map(tokens).sum::<u64>();
        println!(
            "{:<12} {:>8} {:>6} {:>7} {:>7} {seconds:>7.2} {:>11.2}",
            workload.name,
            replies.len(),
            total(|reply| reply.input_tokens),
            total(|reply| reply.cached_tokens),
            total(|reply| reply.output_tokens),
            replies.len() as f64 / seconds,
        );
    }
    Ok(())
}

impl Workload {
    fn request(&self, rng: &mut ChaCha8Rng) -> Request {
        // The number comes first, so that messages have next to no prefix in common.
        let order = rng.random_range(1000..10_000);
        let length = rng.random_range(1..=SENTENCES.len());
        let message: Vec<&str> = SENTENCES.sample(rng, length).copied().collect();
        let text = format!("Order {order}. {}\n\n{}", message.join(" "), self.instruction);
        Request {
            turns: vec![
                Turn { role: "system".into(), text: SYSTEM.into() },
                Turn { role: "user".into(), text },
            ],
            max_tokens: 48,
            temperature: 0.0,
            seed: 0,
            choices: self.choices.iter().map(|&choice| choice.into()).collect(),
        }
    }
}

impl Target {
    async fn open(source: String) -> Result<Target> {
        if source.starts_with("http://") {
            #[allow(deprecated, reason = "ring is the workspace's provider")]
            let _ = rustls::crypto::ring::default_provider().install_default();
            // The server may close an idle connection just as it is reused.
            let client = reqwest::Client::builder().pool_max_idle_per_host(0).build()?;
            return Ok(Target::Server(client, source));
        }
        let model = LocalModel::load(&source).await;
        Ok(Target::InProcess(model.map_err(|error| format!("{error}; {}", error.hint))?))
    }

    async fn generate(&self, request: Request) -> Result<Generation> {
        match self {
            Target::InProcess(model) => Ok(model.generate(request).await?),
            Target::Server(client, url) => ask_server(client, url, request).await,
        }
    }
}

async fn ask_server(client: &reqwest::Client, url: &str, request: Request) -> Result<Generation> {
    let messages: Vec<Value> =
        request.turns.iter().map(|turn| json!({"role": turn.role, "content": turn.text})).collect();
    let mut body =
        json!({"messages": messages, "max_tokens": request.max_tokens, "temperature": 0});
    if !request.choices.is_empty() {
        let quoted: Vec<String> =
            request.choices.iter().map(|choice| format!("{choice:?}")).collect();
        body["grammar"] = format!("root ::= {}", quoted.join(" | ")).into();
    }
    let response = client.post(format!("{url}/v1/chat/completions")).json(&body).send().await?;
    let reply: Value = response.error_for_status()?.json().await?;
    let (choice, usage) = (&reply["choices"][0], &reply["usage"]);
    Ok(Generation {
        text: choice["message"]["content"].as_str().unwrap_or_default().into(),
        truncated: choice["finish_reason"] == "length",
        input_tokens: usage["prompt_tokens"].as_u64().unwrap_or(0),
        cached_tokens: reply["timings"]["cache_n"].as_u64().unwrap_or(0),
        output_tokens: usage["completion_tokens"].as_u64().unwrap_or(0),
    })
}
