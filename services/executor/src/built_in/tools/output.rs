//! What a tool gives back.

use serde_json::Value;

/// The strictest provider takes 5 MB of base64.
const LARGEST_IMAGE_BYTES: usize = 5_000_000;
pub const MOST_IMAGES: usize = 8;
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

#[derive(Default)]
pub struct Output {
    pub text: String,
    /// As `data:` URLs.
    pub images: Vec<String>,
    pub is_error: bool,
}

impl Output {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn error(text: String) -> Self {
        Self { text, is_error: true, ..Self::default() }
    }

    /// Text stays as it is, and anything else becomes JSON.
    pub fn of_value(value: Value) -> Self {
        match value {
            Value::String(text) => Self::text(text),
            other => Self::text(other.to_string()),
        }
    }

    pub fn add_text(&mut self, text: &str) {
        if !self.text.is_empty() {
            self.text.push('\n');
        }
        self.text += text;
    }

    /// One that a provider would refuse is only mentioned, since a refusal would pause the run.
    pub fn add_image(&mut self, media_type: &str, base64: &str) {
        let fits = base64.len() <= LARGEST_IMAGE_BYTES && self.images.len() < MOST_IMAGES;
        if fits && IMAGE_TYPES.contains(&media_type) {
            self.images.push(format!("data:{media_type};base64,{base64}"));
            self.add_text("[an image, which follows]");
        } else {
            self.add_text(&format!(
                "[an image that cannot be shown: {media_type}, {} bytes]",
                base64.len() / 4 * 3
            ));
        }
    }
}
