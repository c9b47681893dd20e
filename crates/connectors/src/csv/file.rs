//! One CSV file: its dialect, its header, and what is wrong with a record of it.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use tablegate_core::{Error, Result};

use super::Dialect;
use super::records::{Cause, Fault, Records};
use super::sniff::{DELIMITERS, sniff};
use crate::bad::misfit;
use crate::census::{Census, Habit};
use crate::columns::Positions;
use crate::settings::Options;
use crate::spelling::{Mark, Spelling};
use crate::text::{END, MAX_RECORD_BYTES, TextFile, not_utf8};

/// The text that a dialect is first told from.
pub(super) const HEAD_BYTES: u64 = 64 << 10;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct CsvFile {
    pub(super) text: TextFile,
    pub(super) dialect: Dialect,
    pub(super) positions: Positions,
    pub(super) width: usize,
    /// Where the header ends.
    pub(super) body: u64,
    /// One for each position.
    pub(super) spellings: Vec<Spelling>,
    /// The positions at which the point of `1.234` may separate thousands.
    pub(super) unsure: Vec<usize>,
    /// What its first records, or all, hold at each position.
    pub(super) censuses: Vec<Census>,
    pub(super) habit: Habit,
    /// What a person should know of how its header was found.
    #[serde(skip)]
    pub(super) doubts: Vec<&'static str>,
}

impl CsvFile {
    /// The file, with its columns not yet placed, and its header. `usual` is the delimiter of the
    /// file's format.
    pub(super) fn open(
        text: TextFile,
        usual: u8,
        options: &Options,
    ) -> Result<(Self, Vec<String>)> {
        let mut start = text.start;
        let mut head = text.read(start..start + HEAD_BYTES)?;
        let hint = match head[..] {
            [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', byte, b'\r' | b'\n', ..]
            | [b'"', b's', b'e', b'p', b'=', byte, b'"', b'\r' | b'\n', ..] => Some(byte),
            _ => None,
        };
        let hint = hint.filter(|byte| byte.is_ascii() && !b"\"\r\n".contains(byte));
        let skipped = options.skip_rows.unwrap_or(0).max(hint.is_some().into());
        if skipped > 0 {
            start = text.after_lines(start, skipped)?;
            head = text.read(start..start + HEAD_BYTES)?;
        }
        let is_cut = head.len() as u64 == HEAD_BYTES;
        head.truncate(
            memchr::memrchr2(b'\r', b'\n', &head).filter(|_| is_cut).unwrap_or(head.len()),
        );
        head.push(b'\n');
        let known = options.delimiter.or(hint);
        let others = DELIMITERS.into_iter().filter(|&other| known.is_none() && other != usual);
        let delimiters: Vec<_> = [known.unwrap_or(usual)].into_iter().chain(others).collect();
        let mut reading = sniff(&head, &delimiters, options.skip_rows.is_none());
        if reading.width == 1 && known.is_none() && options.decimal == Some(Mark::Comma) {
            reading.delimiter = b';';
        }
        start += reading.header as u64;

        let dialect =
            Dialect { delimiter: reading.delimiter, null_values: options.null_values.clone() };
        let mut records = Records::new(text.bytes(start..END)?, start, &dialect, None);
        let mut file = Self {
            text,
            dialect,
            positions: Positions::from_iter([]),
            width: 0,
            body: 0,
            spellings: Vec::new(),
            unsure: Vec::new(),
            censuses: Vec::new(),
            habit: Habit::default(),
            doubts: Vec::new(),
        };
        if records.advance(1).map_err(|fault| file.error(fault))? == 0 {
            return Err(Error::input(format!("{} is empty: it has no header", file.text.input)));
        }
        let header: Vec<_> = (0..records.width()).map(|at| records.text(0, at)).collect();
        // UTF-16 with no byte order mark is valid UTF-8 that is full of zeros.
        if header.iter().any(|name| name.contains('\0')) {
            return Err(file.error(Fault { offset: records.offset_of(0), cause: Cause::NotUtf8 }));
        }
        let is_unsplit = known.is_none()
            && !head[reading.header..].starts_with(b"\"")
            && matches!(&header[..], [name] if name.bytes().any(|byte| DELIMITERS.contains(&byte)));
        let doubts = [
            (
                is_unsplit,
                "read as one column, though the header holds a separator; set `delimiter` to split it",
            ),
            (
                reading.is_delimiter_in_doubt,
                "more than one character could separate the cells; set `delimiter`",
            ),
            (
                reading.is_header_in_doubt,
                "the first lines were taken for notes above the header, and left out; set `skip_rows` to say how many there are",
            ),
        ];
        file.doubts =
            doubts.into_iter().filter_map(|(holds, doubt)| holds.then_some(doubt)).collect();
        (file.width, file.body) = (header.len(), records.end());
        Ok((file, header))
    }

    pub(super) fn records(&self, range: Range<u64>) -> Result<Records> {
        Ok(Records::new(
            self.text.bytes(range.clone())?,
            range.start,
            &self.dialect,
            Some(self.width),
        ))
    }

    pub(super) fn error(&self, fault: Fault) -> Error {
        match fault.cause {
            Cause::Io(error) => self.text.unreadable(&error),
            Cause::Width(count) if count > self.width && fault.offset < self.body + 256 => {
                let help = "if the header is not the first line, set `skip_rows`; if another character separates the cells, set `delimiter`";
                self.text.locate(fault.offset, self.explain(fault.cause).with_help(help))
            }
            cause => self.text.locate(fault.offset, self.explain(cause)),
        }
    }

    pub(super) fn explain(&self, cause: Cause) -> Error {
        const DELIMITER_HELP: &str = "if another character separates the cells, set `delimiter`";
        match cause {
            Cause::Io(error) => self.text.unreadable(&error),
            Cause::Width(count) => {
                let (amount, width) = (if count > self.width { "many" } else { "few" }, self.width);
                let error = Error::input(format!(
                    "too {amount} cells: {count}, where the header has {width}"
                ));
                if width == 1 { error.with_help(DELIMITER_HELP) } else { error }
            }
            Cause::UnclosedQuote => {
                Error::input("unclosed quote: the file ends inside a quoted cell")
            }
            Cause::TooLong => {
                let limit = MAX_RECORD_BYTES >> 20;
                Error::input(format!(
                    "a record is longer than {limit} MiB, or has an unclosed quote"
                ))
            }
            Cause::AfterQuote => {
                let help = "close every quoted cell, and double each quote inside one";
                Error::input("stray text after a closing quote, or an unclosed quote before it")
                    .with_help(if self.width <= 1 {
                        format!("{help}; {DELIMITER_HELP}")
                    } else {
                        help.into()
                    })
            }
            Cause::NotUtf8 => not_utf8(),
            Cause::Type { column, expected, cell } => misfit(&column, &expected, &cell),
        }
    }
}
