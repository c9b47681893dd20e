//! Parses one record. Other parsers turn numbers into floats before their digits can be judged.

use std::borrow::Cow;

use tablegate_core::{Error, Result};

use crate::text::not_utf8;

const MAX_DEPTH: usize = 32;
/// So few keys are compared with each other sooner than they are sorted.
const FEW_KEYS: usize = 12;

pub(super) type Members<'a> = Vec<(Cow<'a, str>, Value<'a>)>;

/// A list or an object also keeps its text, for a column that is read as text.
#[derive(Debug)]
pub(super) enum Value<'a> {
    Null,
    /// A number or a boolean, as it was written.
    Bare(&'a str),
    String(Cow<'a, str>),
    List(&'a str, Vec<Value<'a>>),
    Object(&'a str, Members<'a>),
}

impl Value<'_> {
    pub(super) fn text(&self) -> Option<&str> {
        match self {
            Self::Null => None,
            Self::String(text) => Some(text),
            Self::Bare(text) | Self::List(text, _) | Self::Object(text, _) => Some(text),
        }
    }
}

/// The members of a record, in which each of `null_values` is null.
pub(super) fn record<'a>(bytes: &'a [u8], null_values: &[String]) -> Result<Members<'a>> {
    let text = std::str::from_utf8(bytes).map_err(|_| not_utf8())?;
    let mut parser = Parser { text, at: 0, null_values };
    match parser.value(0) {
        Ok(_) if parser.peek().is_some() => Err(invalid("text follows the record")),
        Ok(Value::Object(_, members)) => Ok(members),
        Ok(_) => Err(Error::input("a record is not a JSON object")),
        // UTF-16 with no byte order mark is valid UTF-8 that is full of zeros.
        Err(_) if bytes.iter().take(2).any(|&byte| byte == 0) => Err(not_utf8()),
        Err(cause) => Err(invalid(cause)),
    }
}

pub(super) fn invalid(cause: &str) -> Error {
    Error::input(format!("invalid JSON: {cause}"))
}

fn has_repeated_key(members: &Members<'_>) -> bool {
    let keys = members.iter().map(|(key, _)| &**key);
    if members.len() <= FEW_KEYS {
        return keys.clone().enumerate().any(|(at, key)| keys.clone().take(at).any(|it| it == key));
    }
    let mut keys = Vec::from_iter(keys.map(|key| (key.len(), key)));
    keys.sort_unstable();
    keys.windows(2).any(|pair| pair[0] == pair[1])
}

/// How many bytes come before the first quote, backslash or control character.
#[inline]
fn plain_length(bytes: &[u8]) -> usize {
    let each = |byte| u64::from_le_bytes([byte; 8]);
    // The lowest byte of a word that is below `limit` gets its high bit set, and no lower one does.
    let below = |word: u64, limit| word.wrapping_sub(each(limit)) & !word & each(0x80);
    let (words, rest) = bytes.as_chunks::<8>();
    for (at, word) in words.iter().map(|it| u64::from_le_bytes(*it)).enumerate() {
        let found = below(word ^ each(b'"'), 1) | below(word ^ each(b'\\'), 1) | below(word, b' ');
        if found != 0 {
            return 8 * at + found.trailing_zeros() as usize / 8;
        }
    }
    8 * words.len() + rest.iter().take_while(|it| !matches!(it, b'"' | b'\\' | ..b' ')).count()
}

type Parsed<T> = Result<T, &'static str>;

struct Parser<'a, 'n> {
    text: &'a str,
    /// How many bytes of it have been read.
    at: usize,
    null_values: &'n [String],
}

impl<'a> Parser<'a, '_> {
    #[inline(always)]
    fn value(&mut self, depth: usize) -> Parsed<Value<'a>> {
        let scalar = match self.peek().ok_or("the record is cut short")? {
            b'[' | b'{' if depth == MAX_DEPTH => return Err("it is nested more than 32 deep"),
            b'[' => return self.list(depth + 1),
            b'{' => return self.object(depth + 1),
            b'"' => Value::String(self.string()?),
            _ => self.bare()?,
        };
        let is_null =
            |text: &str| self.null_values.iter().any(|it| it == text || it == text.trim_ascii());
        Ok(if scalar.text().is_some_and(is_null) { Value::Null } else { scalar })
    }

    fn list(&mut self, depth: usize) -> Parsed<Value<'a>> {
        let start = self.at;
        let items = self.sequence(b']', Vec::new(), |parser| parser.value(depth))?;
        Ok(Value::List(&self.text[start..self.at], items))
    }

    fn object(&mut self, depth: usize) -> Parsed<Value<'a>> {
        let (start, room) = (self.at, Vec::with_capacity(if depth == 1 { 8 } else { 4 }));
        let members = self.sequence(b'}', room, |parser| parser.member(depth))?;
        if has_repeated_key(&members) {
            return Err("an object has one key twice");
        }
        Ok(Value::Object(&self.text[start..self.at], members))
    }

    #[inline(always)]
    fn eat(&mut self, mark: u8) -> bool {
        let is_next = self.peek() == Some(mark);
        if is_next {
            self.at += 1;
        }
        is_next
    }

    /// Passes over white space, and gives the byte after it.
    #[inline(always)]
    fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.as_bytes().get(self.at)? {
                byte if byte <= b' ' && byte.is_ascii_whitespace() => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    #[inline(always)]
    fn sequence<T>(
        &mut self,
        close: u8,
        mut items: Vec<T>,
        item: impl Fn(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        self.at += 1;
        while !self.eat(close) {
            if !items.is_empty() && !self.eat(b',') {
                return Err(match self.peek() {
                    None => "the record is cut short",
                    Some(_) => "a comma or a closing bracket is missing",
                });
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    #[inline(always)]
    fn member(&mut self, depth: usize) -> Parsed<(Cow<'a, str>, Value<'a>)> {
        if self.peek() != Some(b'"') {
            return Err("a key in double quotes is missing");
        }
        let key = self.string()?;
        if !self.eat(b':') {
            return Err("a colon is missing");
        }
        Ok((key, self.value(depth)?))
    }

    #[inline(always)]
    fn string(&mut self) -> Parsed<Cow<'a, str>> {
        let (bytes, start) = (self.text.as_bytes(), self.at + 1);
        let end = start + plain_length(&bytes[start..]);
        if bytes.get(end) != Some(&b'"') {
            return self.escaped(end).map(Cow::Owned);
        }
        self.at = end + 1;
        Ok(Cow::Borrowed(&self.text[start..end]))
    }

    /// A string that is plain only as far as `end`.
    #[cold]
    fn escaped(&mut self, mut end: usize) -> Parsed<String> {
        loop {
            match *self.text.as_bytes().get(end).ok_or("unclosed quote")? {
                b'"' => break,
                b'\\' => end += 2,
                _ => end += 1,
            }
        }
        let start = std::mem::replace(&mut self.at, end + 1);
        serde_json::from_str(&self.text[start..=end])
            .map_err(|_| "a string has a bad escape or a control character")
    }

    #[inline(always)]
    fn bare(&mut self) -> Parsed<Value<'a>> {
        let is_part =
            |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.');
        let rest = &self.text[self.at..];
        let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
        let word = &rest[..digits + rest[digits..].bytes().take_while(is_part).count()];
        self.at += word.len();
        if digits == word.len() && (digits == 1 || digits > 1 && !word.starts_with('0')) {
            return Ok(Value::Bare(word));
        }
        match word {
            "null" => Ok(Value::Null),
            // Python writes the last three.
            "true" | "false" | "NaN" | "Infinity" | "-Infinity" => Ok(Value::Bare(word)),
            _ if serde_json::from_str::<serde::de::IgnoredAny>(word).is_ok() => {
                Ok(Value::Bare(word))
            }
            _ => Err("a value is missing, or is text with no double quotes"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_plain_part_of_a_string_ends_at_the_first_quote_backslash_or_control_character() {
        for (filler, byte) in [b' ', b'#', b']', 0x80, 0xff]
            .into_iter()
            .flat_map(|filler| (0..=u8::MAX).map(move |byte| (filler, byte)))
        {
            for at in 0..19 {
                let mut bytes = [filler; 19];
                bytes[at] = byte;
                let ends = byte == b'"' || byte == b'\\' || byte < b' ';
                assert_eq!(plain_length(&bytes), if ends { at } else { 19 }, "{bytes:?}");
            }
        }
    }
}
