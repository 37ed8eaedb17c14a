//! A local image as a `data:` URL.

use base64::prelude::{BASE64_STANDARD, Engine};
use evolve_domain::Problem;

use crate::wording::quoted;

/// The type comes from the content: providers refuse an image whose declared type is wrong.
pub fn data_url(name: &str, bytes: &[u8]) -> Result<String, Problem> {
    let kind = match bytes {
        [0x89, b'P', b'N', b'G', ..] => "png",
        [0xff, 0xd8, 0xff, ..] => "jpeg",
        [b'G', b'I', b'F', b'8', ..] => "gif",
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "webp",
        _ => {
            return Err(Problem::new(
                format!("{} is not a PNG, JPEG, GIF or WebP image", quoted(name)),
                "convert it, or name it among the task's `files`",
            ));
        }
    };
    Ok(format!("data:image/{kind};base64,{}", BASE64_STANDARD.encode(bytes)))
}
