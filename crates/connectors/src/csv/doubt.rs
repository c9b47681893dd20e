//! What may be wrong with the way in which a file was read, and the key that settles it.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::Value;
use tablegate_core::names::fold;
use tablegate_core::{Code, Warning};

use super::file::{CsvFile, Header};
use super::header::Likeness;
use crate::columns::positional_name;
use crate::file::first_of;

#[derive(Debug, Clone)]
pub(crate) struct Doubt {
    /// The cause and the advice, with no cell in them.
    pub(super) message: String,
    key: Option<&'static str>,
    /// The likeliest values of the keys that settle it.
    pub(crate) guesses: Vec<(&'static str, Value)>,
    /// It may be why a record at or after this offset cannot be read.
    pub(super) explains_from: Option<u64>,
}

impl Doubt {
    pub(super) fn new(key: impl Into<Option<&'static str>>, message: impl Into<String>) -> Self {
        Self { message: message.into(), key: key.into(), guesses: Vec::new(), explains_from: None }
    }

    /// Adds the likeliest value of its own key.
    pub(super) fn guess(mut self, value: impl Into<Value>) -> Self {
        self.guesses.extend(self.key.map(|key| (key, value.into())));
        self
    }

    pub(super) fn explaining_from(self, offset: u64) -> Self {
        Self { explains_from: Some(offset), ..self }
    }
}

/// One warning for each doubt, however many files have it.
pub(super) fn warnings(files: &[CsvFile]) -> impl Iterator<Item = Warning> {
    let mut doubted = BTreeMap::<_, Vec<_>>::new();
    for file in files {
        for doubt in &file.doubts {
            doubted.entry((&doubt.message, doubt.key)).or_default().push(&file.text.input);
        }
    }
    doubted.into_iter().filter_map(|((message, key), files)| {
        let warning =
            Warning::coded(Code::DoubtfulInput, format!("{}: {message}", first_of(files)?));
        Some(key.into_iter().fold(warning, Warning::settled_by))
    })
}

/// Doubts each header that shares no name with the others.
///
/// For a table with masked columns, `known` has the names that it is known to have. Any other name
/// in a header that may be a record is then replaced by its position, since it may be a value.
pub(super) fn compare_headers(files: &mut [(CsvFile, Header)], known: Option<&[String]>) {
    if known.is_none() && files.windows(2).all(|pair| pair[0].1.names == pair[1].1.names) {
        return;
    }
    let is_masked = known.is_some();
    let known: HashSet<_> = known.into_iter().flatten().map(|name| fold(name)).collect();
    let trusted = trusted_names(files.iter().map(|(_, header)| header), &known);
    for (file, header) in files {
        match header.likeness {
            None => continue,
            Some(Likeness::Record) => {}
            Some(_) if folded(header).any(|name| trusted.contains(&name)) => continue,
            Some(_) => file.doubts.push(Doubt::new(
                "header",
                "the first line has none of the table's other names, so it may be a record; if \
                 the header is missing, set `header` to a list of the columns' names",
            )),
        }
        for (at, name) in header.names.iter_mut().enumerate() {
            if is_masked && !known.contains(&fold(name)) {
                *name = positional_name(at);
            }
        }
    }
}

fn folded(header: &Header) -> impl Iterator<Item = String> {
    header.names.iter().map(|name| fold(name)).filter(|name| !name.is_empty())
}

/// The known names, and all names of the headers that have one of them. With none known, a header
/// is trusted for its looks, or because another agrees with it.
fn trusted_names<'a>(
    headers: impl Iterator<Item = &'a Header>,
    known: &HashSet<String>,
) -> HashSet<String> {
    let headers: Vec<_> = headers.filter(|it| it.likeness != Some(Likeness::Record)).collect();
    let mut counts = HashMap::<_, usize>::new();
    for name in headers.iter().flat_map(|header| folded(header)) {
        *counts.entry(name).or_default() += 1;
    }
    let is_trusted = |header: &&&Header| match known.is_empty() {
        false => folded(header).any(|name| known.contains(&name)),
        true => {
            headers.len() == 1
                || header.likeness == Some(Likeness::Names)
                || folded(header).any(|name| counts[&name] > 1)
        }
    };
    let trusted = headers.iter().filter(is_trusted).flat_map(|header| folded(header));
    trusted.chain(known.iter().cloned()).collect()
}
