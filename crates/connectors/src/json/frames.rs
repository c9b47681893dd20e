//! Cuts JSON text into records, with no look at what is in them.

use std::io::{BufRead, BufReader, Read};
use std::ops::Range;

use serde::{Deserialize, Serialize};
use tablegate_core::{Error, Result};

use super::envelope::Envelope;
use super::parse::invalid;
use crate::scan::BATCH_BYTES;
use crate::text::{END, MAX_RECORD_BYTES, TextFile};

/// A list of small numbers takes many times its text once it is parsed.
const BLOCK_BYTES: usize = BATCH_BYTES / 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Framing {
    Lines,
    Array,
    /// Objects of several lines each, one after another.
    Objects,
}

impl Framing {
    /// How a file's records are set apart, and where they start.
    pub(super) fn of(text: &TextFile, is_named_lines: bool) -> Result<(Self, u64)> {
        let head = text.read(text.start..text.start + (64 << 10))?;
        let body = head.trim_ascii_start();
        let first_line = memchr::memchr2(b'\r', b'\n', body).map(|end| body[..end].trim_ascii());
        Ok(if body.starts_with(b"[") {
            (Self::Array, text.start + (head.len() - body.len()) as u64 + 1)
        } else if first_line
            .is_some_and(|line| line == b"{" || !is_named_lines && !line.ends_with(b"}"))
        {
            (Self::Objects, text.start)
        } else {
            (Self::Lines, text.start)
        })
    }
}

/// Some records' text.
#[derive(Default)]
pub(super) struct Block {
    bytes: Vec<u8>,
    /// Where each is in the file, and in `bytes`.
    records: Vec<(u64, Range<usize>)>,
}

impl Block {
    pub(super) fn records(&self) -> impl Iterator<Item = (u64, &[u8])> {
        self.records.iter().map(|(offset, range)| (*offset, &self.bytes[range.clone()]))
    }
}

pub(super) struct Frames {
    text: TextFile,
    bytes: BufReader<Box<dyn Read + Send>>,
    framing: Framing,
    offset: u64,
    /// Whether an array's `]` has been met.
    is_closed: bool,
    /// What is around the arrays, if they are inside documents.
    envelope: Option<Envelope>,
}

impl Frames {
    pub(super) fn new(
        text: &TextFile,
        framing: Framing,
        path: Option<&str>,
        range: Range<u64>,
    ) -> Result<Self> {
        debug_assert!(framing == Framing::Lines || range.end == END);
        let bytes = BufReader::with_capacity(1 << 16, text.bytes(range.clone())?);
        let (envelope, is_closed) = (path.map(Envelope::new), path.is_some());
        Ok(Self { text: text.clone(), bytes, framing, offset: range.start, is_closed, envelope })
    }

    /// The next records, if there are any. After an error no record has a certain start.
    pub(super) fn next(&mut self, max_rows: usize) -> Result<Option<Block>> {
        let mut block = Block::default();
        while block.records.len() < max_rows && block.bytes.len() < BLOCK_BYTES {
            if let Some(envelope) = self.envelope.as_mut().filter(|_| self.is_closed) {
                if !envelope.enter_list(&self.text, &mut self.bytes, &mut self.offset)? {
                    break;
                }
                self.is_closed = false;
            }
            let (start, from, was_closed) = (self.offset, block.bytes.len(), self.is_closed);
            let last = self.frame(&mut block.bytes)?;
            let to =
                block.bytes.len() - usize::from(last.is_some() && self.framing == Framing::Array);
            let record = block.bytes[from..to].trim_ascii_start();
            let (blanks, length) = (to - from - record.len(), record.trim_ascii_end().len());
            let offset = start + blanks as u64;
            if was_closed && (length > 0 || last.is_some()) {
                return Err(self.text.locate(offset, invalid("text follows the array")));
            }
            if self.framing == Framing::Array && last.is_none() && !was_closed {
                return Err(self.text.locate(offset, invalid("the file ends inside the array")));
            }
            self.is_closed |= self.framing == Framing::Array && last == Some(b']');
            if length > 0 || self.framing == Framing::Array && last == Some(b',') {
                block.records.push((offset, from + blanks..from + blanks + length));
            } else {
                block.bytes.truncate(from);
            }
            if last.is_none() {
                break;
            }
        }
        Ok((!block.records.is_empty()).then_some(block))
    }

    /// Reads through the byte that ends a record, and returns it unless the text ends first.
    fn frame(&mut self, out: &mut Vec<u8>) -> Result<Option<u8>> {
        let (start, mut nesting) = (self.offset, Nesting::default());
        loop {
            let chunk = self.bytes.fill_buf().map_err(|error| self.text.unreadable(&error))?;
            let end = match self.framing {
                Framing::Lines => memchr::memchr2(b'\r', b'\n', chunk),
                Framing::Array => {
                    chunk.iter().position(|&it| nesting.is_outside(it) && b",]".contains(&it))
                }
                Framing::Objects => chunk.iter().position(|&it| {
                    nesting.is_outside(it) && it == b'\n'
                        || it == b'}' && nesting.depth == 0 && !nesting.in_string
                }),
            };
            let (length, last) = end.map_or((chunk.len(), None), |end| (end + 1, Some(chunk[end])));
            out.extend_from_slice(&chunk[..length]);
            self.bytes.consume(length);
            self.offset += length as u64;
            if self.offset - start > MAX_RECORD_BYTES as u64 {
                let message = format!("a record is longer than {} MiB", MAX_RECORD_BYTES >> 20);
                let help =
                    "if the records are in a list inside it, set `records` to that list's key";
                return Err(self.text.locate(start, Error::input(message).with_help(help)));
            }
            if last.is_some() || length == 0 {
                return Ok(last);
            }
        }
    }
}

#[derive(Default)]
struct Nesting {
    depth: usize,
    in_string: bool,
    is_escaped: bool,
}

impl Nesting {
    /// Takes in a byte, and tells whether it came outside all strings and brackets.
    fn is_outside(&mut self, byte: u8) -> bool {
        let was_outside = self.depth == 0 && !self.in_string;
        match byte {
            _ if self.is_escaped => self.is_escaped = false,
            b'"' => self.in_string = !self.in_string,
            b'\\' => self.is_escaped = self.in_string,
            // No string holds a line end, so an unclosed one goes no further.
            b'\n' => self.in_string = false,
            b'[' | b'{' if !self.in_string => self.depth += 1,
            b']' | b'}' if !self.in_string => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
        was_outside
    }
}
