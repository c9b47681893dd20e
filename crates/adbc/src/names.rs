//! A table's name as it is written in SQL.

use tablegate_core::{Error, Result};

/// `table`, `schema.table` or `catalog.schema.table`.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct TableName(pub(crate) Vec<Part>);

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Part {
    pub(crate) text: String,
    /// Without quotes, a database may change its letter case.
    pub(crate) is_quoted: bool,
}

impl TableName {
    /// A part may stand in double quotes, backticks or square brackets, whatever the database.
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let (mut parts, mut part, mut closing) = (Vec::new(), Part::default(), None);
        let mut letters = text.chars().peekable();
        while let Some(letter) = letters.next() {
            match (letter, closing) {
                (_, Some(end)) if letter == end && letters.next_if_eq(&end).is_none() => {
                    closing = None
                }
                ('"' | '`' | '[', None) if part.text.is_empty() => {
                    (part.is_quoted, closing) =
                        (true, Some(if letter == '[' { ']' } else { letter }));
                }
                ('.', None) => parts.push(std::mem::take(&mut part)),
                _ => part.text.push(letter),
            }
        }
        parts.push(part);
        let is_name = |part: &Part| !part.text.is_empty() && !part.text.contains('\0');
        if closing.is_some() || parts.len() > 3 || !parts.iter().all(is_name) {
            let message =
                format!("`{text}` is not `table`, `schema.table` or `catalog.schema.table`");
            return Err(Error::project(message).about(text));
        }
        Ok(Self(parts))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_quotes_keep_dots_and_a_doubled_quote_is_one() {
        let parts = |text| {
            TableName::parse(text).map(|it| Vec::from_iter(it.0.into_iter().map(|it| it.text)))
        };
        assert_eq!(parts(r#"`a.b`.[c]]]."say ""hi""""#).unwrap(), ["a.b", "c]", r#"say "hi""#]);
        assert_eq!(parts("t; select 1").unwrap(), ["t; select 1"]);
        for wrong in ["", "a.", "a.b.c.d", "\"a", "a\0"] {
            assert!(parts(wrong).is_err(), "{wrong}");
        }
    }
}
