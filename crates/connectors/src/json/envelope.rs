//! Finds a list of records inside a document, as in `{"count": 2, "results": [...]}`.
//!
//! The document may be larger than memory, so only its brackets and keys are followed.

use std::io::{BufRead, BufReader, Read};

use arrow::datatypes::{DataType, Fields, Schema};
use indexmap::IndexMap;
use tablegate_core::{Code, Error, Result, Warning};

use super::parse::invalid;
use crate::file::{InputFile, first_of};
use crate::text::{END, TextFile};

/// The keys under which APIs usually put their records.
const USUAL_KEYS: [&str; 8] =
    ["data", "results", "result", "records", "features", "rows", "value", "hits"];
/// How deep in a document a list is looked for.
const MAX_GUESSED_DEPTH: usize = 4;
/// Bounds on what is kept of a document that is no envelope.
const MAX_DEPTH: usize = 1000;
const MAX_KEY_BYTES: usize = 1000;

/// The place of the value that is being read, in an object or a list.
enum Step {
    /// The key as it is written, and whether its colon has been met.
    Key(Vec<u8>, bool),
    Index(usize),
}

#[derive(PartialEq)]
enum Event {
    Opened(u8),
    DocumentEnded,
    Broken,
    Other,
}

#[derive(Default)]
struct Walker {
    steps: Vec<Step>,
    in_string: bool,
    is_escaped: bool,
}

impl Walker {
    fn feed(&mut self, byte: u8) -> Event {
        let depth = self.steps.len();
        match (byte, self.steps.last_mut()) {
            (_, step) if self.in_string => {
                self.in_string = self.is_escaped || byte != b'"';
                self.is_escaped = !self.is_escaped && byte == b'\\';
                if let Some(Step::Key(key, false)) = step
                    && self.in_string
                    && key.len() < MAX_KEY_BYTES
                {
                    key.push(byte);
                }
            }
            (b'{' | b'[', _) if depth < MAX_DEPTH => {
                let step = if byte == b'{' { Step::Key(Vec::new(), false) } else { Step::Index(0) };
                self.steps.push(step);
                return Event::Opened(byte);
            }
            (b'}', Some(Step::Key(..))) | (b']', Some(Step::Index(_))) => {
                self.steps.pop();
                return if depth == 1 { Event::DocumentEnded } else { Event::Other };
            }
            (b'{' | b'[' | b'}' | b']', _) => return Event::Broken,
            (_, None) if !byte.is_ascii_whitespace() => return Event::Broken,
            (b'"', _) => self.in_string = true,
            (b':', Some(Step::Key(_, has_colon))) => *has_colon = true,
            (b',', Some(Step::Index(index))) => *index += 1,
            (b',', Some(step)) => *step = Step::Key(Vec::new(), false),
            _ => {}
        }
        Event::Other
    }

    /// The first `depth` steps, as `records` spells them.
    fn path(&self, depth: usize) -> String {
        let spell = |step: &Step| match step {
            Step::Index(index) => index.to_string(),
            Step::Key(key, _) => {
                serde_json::from_slice(&[b"\"", &key[..], b"\""].concat()).unwrap_or_default()
            }
        };
        self.steps[..depth].iter().map(spell).collect::<Vec<_>>().join(".")
    }
}

/// The documents of a file, outside their lists of records.
pub(super) struct Envelope {
    path: String,
    walker: Walker,
    /// Whether the document that is being read has had its list.
    has_list: bool,
}

impl Envelope {
    pub(super) fn new(path: &str) -> Self {
        Self { path: path.into(), walker: Walker::default(), has_list: false }
    }

    /// Reads through the `[` of the next list of records, and tells whether there is one. The caller
    /// reads through its `]`. Each document must have such a list.
    pub(super) fn enter_list(
        &mut self,
        file: &TextFile,
        bytes: &mut impl BufRead,
        offset: &mut u64,
    ) -> Result<bool> {
        let deepest = self.path.split('.').count();
        for byte in bytes.bytes() {
            let event = self.walker.feed(byte.map_err(|error| file.unreadable(&error))?);
            let depth = self.walker.steps.len().saturating_sub(1);
            *offset += 1;
            match event {
                Event::Opened(b'[') if depth <= deepest && self.walker.path(depth) == self.path => {
                    self.walker.steps.pop();
                    self.has_list = true;
                    return Ok(true);
                }
                Event::DocumentEnded if !std::mem::take(&mut self.has_list) => {
                    let error =
                        Error::input(format!("the document has no list at `{}`", self.path))
                            .with_help(
                                "set `records` to the keys that lead to it, as in `data.items`",
                            );
                    return Err(file.locate(*offset - 1, error));
                }
                Event::Broken => {
                    let error = invalid("the brackets around the records do not match");
                    return Err(file.locate(*offset - 1, error));
                }
                _ => {}
            }
        }
        match self.walker.steps.is_empty() {
            true => Ok(false),
            false => Err(file.locate(*offset, invalid("the file ends inside a document"))),
        }
    }
}

/// If the file is one document that seems to be an envelope, the path of its longest list of objects.
pub(crate) fn guess_records(file: &TextFile) -> Result<Option<String>> {
    let (mut walker, mut lists) = (Walker::default(), IndexMap::<String, usize>::new());
    let (mut has_ended, mut has_id) = (false, false);
    for byte in BufReader::new(file.bytes(file.start..END)?).bytes() {
        let byte = byte.map_err(|error| file.unreadable(&error))?;
        let event = walker.feed(byte);
        let is_key = |step: &Step| matches!(step, Step::Key(..));
        match (event, &walker.steps[..]) {
            (Event::Broken, _) | (_, [Step::Index(2..)]) => return Ok(None),
            (Event::Opened(_), _) if has_ended => return Ok(None),
            (Event::DocumentEnded, _) => has_ended = true,
            (Event::Opened(b'{'), [outer @ .., Step::Index(_), _])
                if (1..=MAX_GUESSED_DEPTH).contains(&outer.len())
                    && (outer.len() == 1 || outer.iter().all(is_key)) =>
            {
                *lists.entry(walker.path(outer.len())).or_default() += 1;
            }
            (_, [Step::Key(key, true)]) if byte == b':' => {
                has_id |= key == b"id" || key.ends_with(b"_id") || key.ends_with(b"Id");
            }
            _ => {}
        }
    }
    // A document with an identifier is a record, such as an order with its items.
    let is_usual = |path: &str| path.split('.').any(|key| USUAL_KEYS.contains(&key));
    let lists = lists.into_iter().rev().filter(|(path, _)| is_usual(path) || !has_id);
    Ok(lists.max_by_key(|(_, objects)| *objects).map(|(path, _)| path))
}

/// For files of one record each, the warning that they seem to be envelopes.
pub(super) fn warning<'a>(
    files: impl Iterator<Item = &'a InputFile>,
    schema: &Schema,
) -> Option<Warning> {
    fn usual_list(fields: &Fields) -> Option<String> {
        let mut usual = fields.iter().filter(|field| USUAL_KEYS.contains(&field.name().as_str()));
        usual.find_map(|field| match field.data_type() {
            DataType::List(item) if matches!(item.data_type(), DataType::Struct(_)) => {
                Some(field.name().clone())
            }
            DataType::Struct(inner) => Some(format!("{}.{}", field.name(), usual_list(inner)?)),
            _ => None,
        })
    }
    let (path, files) = (usual_list(schema.fields())?, first_of(files)?);
    let message = format!(
        "{files}: the whole document is read as one row; set `records: {path}` to read that \
         list's objects as the rows, or `records: .` to keep the one row"
    );
    Some(Warning::coded(Code::DoubtfulInput, message).settled_by("records"))
}
