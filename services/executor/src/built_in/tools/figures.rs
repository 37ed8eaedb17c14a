//! Skills with images, after MMSkills: a text of a skill comes with the images that it embeds.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use evolve_domain::harness::File;

use super::Output;
use super::output::MOST_IMAGES;
use super::readers::image_type;

/// `page` is from the skill's file at `path`. Only the skill's `own` files are shown, never a URL.
pub fn attach(page: &mut Output, path: &str, own: &[(&str, &File)]) {
    let mut figures = Vec::new();
    for target in embedded(&page.text).filter_map(|link| resolve(path, link)) {
        if let Some(&(name, file)) = own.iter().find(|(name, _)| *name == target)
            && let Some(media_type) = image_type(&file.bytes)
            && figures.iter().all(|&(known, _, _)| known != name)
        {
            figures.push((name, media_type, file));
        }
    }
    if figures.is_empty() {
        return;
    }
    page.add_text("\nThese images are the skill's illustrations, and not the task in hand.");
    for (name, media_type, file) in figures.iter().take(MOST_IMAGES) {
        page.add_text(&format!("{name}:"));
        page.add_image(media_type, &BASE64_STANDARD.encode(&file.bytes));
    }
    if figures.len() > MOST_IMAGES {
        page.add_text(&format!("[{} more: ask for each as \"file\"]", figures.len() - MOST_IMAGES));
    }
}

/// The target of each `![text](target "title")` and `![text](<target>)`.
fn embedded(markdown: &str) -> impl Iterator<Item = &str> {
    markdown.split("![").skip(1).filter_map(|image| {
        let link = image.split_once(']')?.1.strip_prefix('(')?.trim_start();
        match link.strip_prefix('<') {
            Some(link) => link.split('>').next(),
            None => link.split([')', ' ', '\n']).next(),
        }
    })
}

/// From the skill's folder, where a link in the file at `path` leads. `None` if it leaves the skill.
fn resolve(path: &str, link: &str) -> Option<String> {
    let folder = path.rsplit_once('/').map_or("", |(folder, _)| folder);
    let mut parts = Vec::new();
    for part in folder.split('/').chain(link.split('/')) {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            part => parts.push(part),
        }
    }
    Some(parts.join("/").replace("%20", " "))
}
