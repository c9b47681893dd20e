//! What a text may be like: empty, padded, or holding characters of some kind.

use std::sync::LazyLock;

/// The metric of the share of texts that have each form.
pub(crate) const FORMS: [&str; 7] = [
    "empty_share",
    "padded_share",
    "lower_case_share",
    "upper_case_share",
    "digit_share",
    "symbol_share",
    "non_ascii_share",
];

static ASCII_KINDS: LazyLock<Vec<u8>> = LazyLock::new(|| ('\0'..='\x7f').map(kinds_of).collect());

/// Whether the text has each of the [`FORMS`].
pub(crate) fn forms_of(text: &str) -> [bool; FORMS.len()] {
    let known = ASCII_KINDS.as_slice();
    let kinds =
        text.chars().map(|it| known.get(it as usize).map_or_else(|| kinds_of(it), |it| *it));
    let kinds = kinds.fold(0, |all, kind| all | kind);
    let [lower, upper, digit, symbol, non_ascii] = [0, 1, 2, 3, 4].map(|bit| kinds >> bit & 1 == 1);
    [text.is_empty(), text.trim().len() < text.len(), lower, upper, digit, symbol, non_ascii]
}

/// A bit for each kind of character that this one is.
fn kinds_of(character: char) -> u8 {
    let kinds = [
        character.is_lowercase(),
        character.is_uppercase(),
        character.is_numeric(),
        !character.is_alphanumeric() && !character.is_whitespace(),
        !character.is_ascii(),
    ];
    kinds.into_iter().enumerate().map(|(bit, is_so)| u8::from(is_so) << bit).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_has_the_forms_of_all_its_characters() {
        for (text, expected) in [
            ("", "empty"),
            ("a b", "lower_case"),
            ("A-1 ", "padded upper_case digit symbol"),
            ("\u{a0}é", "padded lower_case non_ascii"),
            ("٣€", "digit symbol non_ascii"),
        ] {
            let found = FORMS.into_iter().zip(forms_of(text)).filter(|(_, is_so)| *is_so);
            let found: Vec<_> = found.map(|(name, _)| name.trim_end_matches("_share")).collect();
            assert_eq!(found.join(" "), expected);
        }
    }
}
