//! Characters that could hide part of a patch from whoever approves it.

/// What a model reads and a browser or a terminal would hide or reorder: control codes, overrides of the writing
/// direction, spaces of no width, and tag characters.
pub(crate) fn is_unseen(c: char) -> bool {
    c.is_control() && !matches!(c, '\n' | '\r' | '\t')
        || matches!(c, '\u{200b}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}')
        || matches!(c, '\u{e0000}'..='\u{e007f}')
}

/// Shows each of those by its number.
pub fn reveal(text: &str) -> String {
    let shown = |c| if is_unseen(c) { format!("⟨{:X}⟩", u32::from(c)) } else { c.to_string() };
    text.chars().map(shown).collect()
}
