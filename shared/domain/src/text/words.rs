//! The forms in which texts are compared.

use unicode_normalization::UnicodeNormalization;

/// Lower case, single spaces and composed accents: the form in which two inputs are duplicates.
pub fn fold(text: &str) -> String {
    let lower = text.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
    // Composing is by far the slowest step, and does nothing to ASCII.
    if lower.is_ascii() { lower } else { lower.nfc().collect() }
}

/// The text's words in lower case, without punctuation. `card_arrival` is two words.
pub fn words(text: &str) -> Vec<String> {
    // Scripts written without spaces have no word breaks to find, so each character is a word.
    let unspaced = |c: char| matches!(c, '\u{0e00}'..='\u{0eff}' | '\u{3040}'..='\u{9fff}');
    let mut words = Vec::new();
    for run in text.split(|c: char| !c.is_alphanumeric()) {
        for piece in run.split_inclusive(unspaced) {
            let (spaced, last) = piece.split_at(piece.find(unspaced).unwrap_or(piece.len()));
            words.extend(
                [spaced, last].into_iter().filter(|w| !w.is_empty()).map(str::to_lowercase),
            );
        }
    }
    words
}
