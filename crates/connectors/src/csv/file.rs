//! One CSV file: its dialect, its header, and what is wrong with a record of it.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use tablegate_core::names::fold;
use tablegate_core::{Error, Result};

use super::doubt::Doubt;
use super::head::{HEAD_BYTES, Head};
use super::header::{self, Likeness};
use super::records::{Cause, Fault, Records};
use super::rows::Row;
use super::{Dialect, footer};
use crate::bad::misfit;
use crate::census::{Census, Habit};
use crate::columns::{Positions, positional_name};
use crate::settings::{HeaderSetting, Options};
use crate::spelling::Spelling;
use crate::text::{END, MAX_RECORD_BYTES, TextFile, empty, not_utf8};

/// The names of a file's columns.
pub(super) struct Header {
    pub(super) names: Vec<String>,
    /// What the line that gave them looks like, if a line did.
    pub(super) likeness: Option<Likeness>,
}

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
    /// What a person should know of how its header and its footer were found.
    #[serde(skip)]
    pub(super) doubts: Vec<Doubt>,
}

impl CsvFile {
    /// The file, with its columns not yet placed, and its header. `usual` is the delimiter of the
    /// file's format.
    pub(super) fn open(mut text: TextFile, usual: u8, options: &Options) -> Result<(Self, Header)> {
        let footer = match options.skip_footer {
            Some(lines @ 1..) => footer::cut(&mut text, lines)?,
            _ => Vec::new(),
        };
        let head = Head::read(&text, options)?;
        let reading = head.sniff(usual);
        let start = head.offset + if head.may_have_notes() { reading.start() as u64 } else { 0 };
        let mut file = Self {
            text: text.clone(),
            dialect: reading.dialect.clone(),
            positions: Positions::from_iter([]),
            width: 0,
            body: start,
            spellings: Vec::new(),
            unsure: Vec::new(),
            censuses: Vec::new(),
            habit: Habit::default(),
            doubts: Vec::new(),
        };
        let mut names = file.read_names(options)?;
        let above_body = |row: &Row<'_>| head.offset + (row.start as u64) < file.body;
        let (above, records) = reading.rows.split_at(reading.rows.partition_point(above_body));
        // Some programs end each record with a delimiter, though not the header. That cell is read
        // as a column with no name, since a later record could have a value in it.
        let has_spare_cell =
            |row: &Row<'_>| row.cells.len() == file.width + 1 && !row.has(file.width);
        if file.width > 1 && !records.is_empty() && records.iter().all(has_spare_cell) {
            names.push(String::new());
            file.width += 1;
        }

        let misplaced = head.doubt_position(&reading)?;
        let likeness = options.has_header().then(|| match above.last() {
            Some(row) if options.header.is_none() && options.header_rows.is_none() => {
                header::judge(row, records)
            }
            _ => Likeness::Unclear,
        });
        let mut doubts = Vec::new();
        if misplaced.is_none() {
            doubts.extend(head.doubt_delimiter(&reading, likeness.map_or(&[], |_| &names)));
            doubts.extend(head.doubt_notes(&reading)?);
            if likeness == Some(Likeness::Record) {
                let message = "the first line looks like a record, and was read as the header; if \
                               the file has no header, set `header` to `false` or to a list of \
                               the columns' names, and otherwise to `true`";
                doubts.push(Doubt::new("header", message).guess(false));
            } else if likeness.is_some() && file.width > 1 {
                doubts.extend(head.doubt_repeat(start..file.body));
            }
            let (dialect, width, is_sheet) = (&file.dialect, file.width, text.is_sheet());
            let table = footer::Table { dialect, width, records, is_sheet };
            doubts.extend(head.doubt_footer(&table, file.body)?);
            if !footer.is_empty() && table.has_records(&footer) {
                let message = "`skip_footer` leaves out a line that looks like a record; see \
                               whether the footer is shorter than it says";
                doubts.push(Doubt::new("skip_footer", message));
            }
        }
        file.doubts = doubts.into_iter().chain(misplaced).collect();
        Ok((file, Header { names, likeness }))
    }

    /// Reads the names at `body`, moves `body` past them and sets the width.
    fn read_names(&mut self, options: &Options) -> Result<Vec<String>> {
        let mut records =
            Records::new(self.text.bytes(self.body..END)?, self.body, &self.dialect, None);
        let (mut rows, mut merged) = (Vec::new(), Vec::new());
        while (rows.len() as u64) < options.header_rows.unwrap_or(1)
            && records.advance(1).map_err(|fault| self.error(fault))? > 0
        {
            let (offset, width) = (records.offset_of(0), records.width());
            let cells: Vec<_> = (0..width).map(|at| records.text(0, at)).collect();
            // UTF-16 with no byte order mark is valid UTF-8 that is full of zeros.
            if cells.iter().any(|cell| cell.contains('\0')) {
                return Err(self.error(Fault { offset, cause: Cause::NotUtf8 }));
            }
            rows.push(cells);
            merged.push(self.text.merged_cells(offset)?);
        }
        let (names, is_header) = match (&options.header, &rows[..]) {
            (Some(HeaderSetting::Names(names)), rows) => {
                let folded = |names: &[String]| Vec::from_iter(names.iter().map(|it| fold(it)));
                (names.clone(), rows.first().is_some_and(|row| folded(row) == folded(names)))
            }
            (_, []) if options.skip_footer.is_some_and(|lines| lines > 0) => {
                return Err(empty(&self.text.input).with_help("`skip_footer` leaves no line of it"));
            }
            (_, []) => return Err(empty(&self.text.input)),
            (Some(HeaderSetting::IsPresent(false)), [first, ..]) => {
                ((0..first.len()).map(positional_name).collect(), false)
            }
            (_, [_]) => (rows.remove(0), true),
            _ => (header::join(rows, &merged), true),
        };
        self.width = names.len();
        if is_header {
            self.body = records.end();
        }
        Ok(names)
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
        let Fault { offset, cause } = fault;
        let explains = |doubt: &&Doubt| doubt.explains_from.is_some_and(|from| from <= offset);
        let error = match (&cause, self.doubts.iter().find(explains)) {
            (Cause::Io(error), _) => return self.text.unreadable(error),
            (Cause::Width(_) | Cause::Type { .. }, Some(doubt)) => {
                self.explain(cause).with_help(&doubt.message)
            }
            (Cause::Width(count), _) if *count > self.width && offset < self.body + 256 => {
                let help = "if the header is not the first line, set `skip_rows`; if another character separates the cells, set `delimiter`";
                self.explain(cause).with_help(help)
            }
            (Cause::AfterQuote | Cause::UnclosedQuote | Cause::TooLong, _) => {
                self.with_quote_help(self.explain(cause), offset)
            }
            _ => self.explain(cause),
        };
        self.text.locate(offset, error)
    }

    /// Names the key under which the quotes of the record at `offset` may be in order.
    fn with_quote_help(&self, error: Error, offset: u64) -> Error {
        let Some(quote) = self.dialect.quote else { return error };
        let text = self.text.read(offset..offset + HEAD_BYTES).unwrap_or_default();
        if self.dialect.escape.is_none() && memchr::memmem::find(&text, &[b'\\', quote]).is_some() {
            let help = r"if a backslash makes the quote after it plain text, set `escape: '\'`";
            error.with_help(help).about("escape")
        } else if self.dialect.is_often_unquoted() {
            error
                .with_help("if quotes are plain text in this file, set `quote: none`")
                .about("quote")
        } else {
            error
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
                let help = "close every quoted cell, and double each quote inside one; if quotes are plain text, set `quote: none`";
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
