//! The model's own Jinja template, which lays a conversation out as one text.

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, Error, ErrorKind, Value, context};

use crate::source::{CHAT_TEMPLATE, Folder};
use crate::{GenerateError, LoadError, Turn};

const NAME: &str = "chat template";

pub struct ChatTemplate(Environment<'static>);

impl ChatTemplate {
    /// `settings` is the content of `tokenizer_config.json`.
    pub fn load(folder: &Folder, settings: &serde_json::Value) -> Result<ChatTemplate, LoadError> {
        let source = if folder.has(CHAT_TEMPLATE) {
            folder.text(CHAT_TEMPLATE)?
        } else {
            let source = embedded_source(settings).ok_or_else(|| LoadError {
                message: "the model has no chat template".into(),
                hint: format!(
                    "choose its instruction-tuned variant, or add {CHAT_TEMPLATE} to its folder"
                ),
            })?;
            source.to_owned()
        };
        Self::compile(source, settings)
            .map_err(|error| LoadError::unsupported(format!("this chat template ({error})")))
    }

    /// Templates are written for the way that Python's `transformers` sets Jinja up.
    fn compile(source: String, settings: &serde_json::Value) -> Result<ChatTemplate, Error> {
        let mut jinja = Environment::new();
        jinja.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
        jinja.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        jinja.add_function("raise_exception", |message: String| -> Result<Value, Error> {
            Err(Error::new(ErrorKind::InvalidOperation, message))
        });
        for name in ["bos_token", "eos_token", "pad_token", "unk_token"] {
            if let Some(token) = named_token(settings, name) {
                jinja.add_global(name, token);
            }
        }
        jinja.add_template_owned(NAME, source)?;
        Ok(ChatTemplate(jinja))
    }

    pub fn render(&self, turns: &[Turn]) -> Result<String, GenerateError> {
        let messages: Value = turns
            .iter()
            .map(|turn| context! { role => &turn.role, content => &turn.text })
            .collect();
        self.0
            .get_template(NAME)
            .and_then(|template| {
                template.render(context! { messages, add_generation_prompt => true })
            })
            .map_err(|error| {
                GenerateError::Failed(format!(
                    "the chat template refused the conversation: {error}"
                ))
            })
    }
}

/// A token's text, which is stored bare or with its options.
pub fn named_token<'a>(settings: &'a serde_json::Value, name: &str) -> Option<&'a str> {
    settings[name].as_str().or(settings[name]["content"].as_str())
}

/// The only template, or the default among several.
fn embedded_source(settings: &serde_json::Value) -> Option<&str> {
    match &settings["chat_template"] {
        serde_json::Value::Array(named) => {
            named.iter().find(|entry| entry["name"] == "default")?["template"].as_str()
        }
        only => only.as_str(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render(source: &str) -> Result<String, GenerateError> {
        let settings = serde_json::json!({"bos_token": {"content": "<s>"}, "eos_token": "</s>"});
        let turns = [Turn { role: "user".into(), text: " a < b ".into() }];
        ChatTemplate::compile(source.into(), &settings).unwrap().render(&turns)
    }

    #[test]
    fn templates_behave_as_in_python() {
        let source = "{{ bos_token }}{% for m in messages %}\n{{ m.content.strip() }}\n  {% endfor %}\n{{ eos_token }}";
        assert_eq!(render(source).unwrap(), "<s>a < b\n</s>");
    }

    #[test]
    fn a_refusal_gives_the_templates_reason() {
        let error = render("{{ raise_exception('roles must alternate') }}").unwrap_err();
        assert!(error.to_string().contains("roles must alternate"), "{error}");
    }
}
