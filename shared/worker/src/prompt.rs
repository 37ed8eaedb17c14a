//! How a worker puts a question to its model.

use evolve_domain::Problem;
use evolve_domain::message::Interruption;
use evolve_domain::settings::Settings;
use evolve_domain::task::{Message, Part, Speaker};
use evolve_domain::text;
use evolve_domain::trajectory::Ending;
use evolve_model::{Meter, Model, Models, Unusable};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde::Serialize;

/// The bytes of evidence that a prompt may hold, and what to fall back to in a small context.
const ROOM: [usize; 3] = [96_000, 16_000, 4_000];

/// The model that plays `role`, if the run has one.
pub async fn model_for(
    models: &Models,
    settings: &Settings,
    role: &str,
) -> Result<Option<Model>, Problem> {
    match settings.model(role) {
        Some((name, model)) => models.connect(name, model).await.map(Some),
        None => Ok(None),
    }
}

/// A judge that cannot be read has an outage. Nothing is scored, passed or rejected in its name.
pub fn unreadable_judge(unusable: &Unusable) -> Interruption {
    let hint = "use a stronger model as [models.judge], or raise its `max_output_tokens`";
    Problem::new(format!("the judge's reply cannot be read: {unusable}"), hint).into()
}

/// A template that asks for JSON: the system message, a line `{# user #}`, then the user message. Text from tasks and
/// models goes through the filter `quote`, which fences it so that it stays data.
pub struct Prompt {
    pub template: &'static str,
    /// The limit where one is needed and the user has set none. It leaves room for thinking.
    pub reply_tokens: u32,
}

impl Prompt {
    /// Asks until `read` accepts the reply; the inner error says why none was. `fill` is told how
    /// many bytes of evidence there is room for.
    pub async fn ask<T, C: Serialize>(
        &self,
        model: &Model,
        meter: &dyn Meter,
        fill: impl Fn(usize) -> C,
        read: impl Fn(&str) -> Result<T, String> + Send + Sync,
    ) -> Result<Result<T, Unusable>, Interruption> {
        self.ask_with_images(model, meter, fill, &[], read).await
    }

    /// The images, with any captions, go before the text. They are the first to go for lack of room.
    pub async fn ask_with_images<T, C: Serialize>(
        &self,
        model: &Model,
        meter: &dyn Meter,
        fill: impl Fn(usize) -> C,
        mut images: &[Part],
        read: impl Fn(&str) -> Result<T, String> + Send + Sync,
    ) -> Result<Result<T, Unusable>, Interruption> {
        let (system, user) =
            self.template.split_once("{# user #}").expect("a prompt has two parts");
        let mut rooms = ROOM.into_iter().peekable();
        loop {
            let [system, user] = {
                let context = fill(rooms.next().expect("the last room returns"));
                [system, user].map(|part| Self::render(part, &context))
            };
            // Small models forget the system message over long evidence.
            let text = format!(
                "{user}\n\nNow reply with the one JSON object that was asked for, and nothing else."
            );
            let parts = images.iter().cloned().chain([Part::Text { text }]).collect();
            let user = Message { speaker: Speaker::User, parts };
            match model.ask(&system, user, self.reply_tokens, meter, &read).await? {
                Err(Unusable { ending: Ending::ContextOverflow, .. }) if rooms.peek().is_some() => {
                    images = &[];
                }
                answer => return Ok(answer),
            }
        }
    }

    /// Fills in one of our own templates.
    pub fn render(template: &str, context: &impl Serialize) -> String {
        let mut jinja = Environment::new();
        let syntax = SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build();
        jinja.set_syntax(syntax.expect("the default delimiters are valid"));
        jinja.set_undefined_behavior(UndefinedBehavior::Strict);
        jinja.add_filter("quote", text::fenced);
        let text = jinja.render_str(template, Serde(context)).expect("our templates render");
        text.trim().to_owned()
    }
}
