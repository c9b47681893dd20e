//! The first lines of a file, how they are read, and what is in doubt about that.

use std::ops::Range;

use tablegate_core::Result;

use super::doubt::Doubt;
use super::footer::{TAIL_BYTES, Table};
use super::sniff::{DELIMITERS, Reading, alternatives, sniff};
use super::{Dialect, header};
use crate::settings::{Options, Quote};
use crate::spelling::Mark;
use crate::text::TextFile;

/// The text that a dialect is first told from.
pub(super) const HEAD_BYTES: u64 = 64 << 10;

/// Whole lines from the start of a file, below those that `skip_rows` counts.
pub(super) struct Head<'a> {
    file: &'a TextFile,
    options: &'a Options,
    /// Where in the file it starts.
    pub(super) offset: u64,
    bytes: Vec<u8>,
    /// Whether the file goes no further.
    is_whole: bool,
    /// The one that the source or a line such as `sep=;` names.
    delimiter: Option<u8>,
}

impl<'a> Head<'a> {
    pub(super) fn read(file: &'a TextFile, options: &'a Options) -> Result<Self> {
        let mut offset = file.start;
        let mut bytes = file.read(offset..offset + HEAD_BYTES)?;
        let hint = match bytes[..] {
            [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', byte, b'\r' | b'\n', ..]
            | [b'"', b's', b'e', b'p', b'=', byte, b'"', b'\r' | b'\n', ..] => Some(byte),
            _ => None,
        };
        let hint = hint.filter(|byte| byte.is_ascii() && !b"\"\r\n".contains(byte));
        let skipped = options.skip_rows.unwrap_or(0).max(hint.is_some().into());
        if skipped > 0 {
            offset = file.after_lines(offset, skipped)?;
            bytes = file.read(offset..offset + HEAD_BYTES)?;
        }
        let is_whole = (bytes.len() as u64) < HEAD_BYTES;
        let last_line_end = memchr::memrchr2(b'\r', b'\n', &bytes);
        bytes.truncate(last_line_end.filter(|_| !is_whole).unwrap_or(bytes.len()));
        bytes.push(b'\n');
        Ok(Self { file, options, offset, bytes, is_whole, delimiter: options.delimiter.or(hint) })
    }

    pub(super) fn may_have_notes(&self) -> bool {
        self.options.skip_rows.is_none() && self.options.has_header()
    }

    /// The delimiters to try besides this one.
    fn other_delimiters(&self, delimiter: u8) -> Vec<u8> {
        DELIMITERS.into_iter().filter(|&it| self.delimiter.is_none() && it != delimiter).collect()
    }

    /// `usual` is the delimiter of the file's format.
    pub(super) fn sniff(&self, usual: u8) -> Reading<'_> {
        let options = self.options;
        let dialect = Dialect {
            delimiter: self.delimiter.unwrap_or(usual),
            quote: options.quote.map_or(Some(b'"'), Quote::byte),
            escape: options.escape,
            skips_spaces: false,
            null_values: options.null_values.clone(),
        };
        let others = self.other_delimiters(usual);
        let mut reading = sniff(&self.bytes, &dialect, &others, self.may_have_notes());
        // A number's decimal comma is no delimiter.
        if reading.width == 1 && self.delimiter.is_none() && options.decimal == Some(Mark::Comma) {
            reading.dialect.delimiter = b';';
        }
        if options.header_rows.is_some_and(|rows| rows > 1) && self.may_have_notes() {
            let first = header::locate(&reading.rows).map_or(0, |rows| rows.start);
            reading.is_header_in_doubt |= first != reading.header;
            reading.is_header_in_doubt &= first > 0;
            reading.header = first;
        }
        reading
    }

    /// `names` are those of the header, or none if the file has no header.
    pub(super) fn doubt_delimiter(&self, reading: &Reading<'_>, names: &[String]) -> Option<Doubt> {
        let is_unsplit = self.delimiter.is_none()
            && !self.bytes[reading.start()..].starts_with(b"\"")
            && matches!(names, [name] if name.bytes().any(|byte| DELIMITERS.contains(&byte)));
        let message = if is_unsplit {
            "read as one column, though the header holds a separator; set `delimiter` to split it"
        } else if reading.is_delimiter_in_doubt {
            "more than one character could separate the cells; set `delimiter`"
        } else {
            return None;
        };
        Some(Doubt::new("delimiter", message).guess(match reading.dialect.delimiter {
            b'\t' => "tab".to_owned(),
            other => char::from(other).to_string(),
        }))
    }

    /// The doubt that the header is other rows than those that were taken for it.
    pub(super) fn doubt_position(&self, reading: &Reading<'_>) -> Result<Option<Doubt>> {
        let Some((start, rows)) = self.better_header(reading) else { return Ok(None) };
        let lines = self.lines_before(start)?;
        let mut guesses = Vec::new();
        guesses.extend((lines > 0 && self.may_have_notes()).then_some(("skip_rows", lines)));
        guesses.extend((rows > 1).then_some(("header_rows", rows as u64)));
        let Some(&(key, _)) = guesses.first() else { return Ok(None) };
        let advice: Vec<_> =
            guesses.iter().map(|(key, value)| format!("`{key}: {value}`")).collect();
        let place = match rows {
            1 => format!("line {}", lines + 1),
            _ => format!("{rows} rows from line {}", lines + 1),
        };
        let advice = advice.join(" and ");
        let message = format!("the header seems to be {place}; if it is, set {advice}");
        let mut doubt = Doubt::new(key, message).explaining_from(0);
        doubt.guesses.extend(guesses.into_iter().map(|(key, value)| (key, value.into())));
        Ok(Some(doubt))
    }

    /// Where a likelier header starts, and how many rows it has.
    fn better_header(&self, reading: &Reading<'_>) -> Option<(usize, usize)> {
        if !self.options.has_header() || self.options.header_rows.is_some() {
            return None;
        }
        if !reading.is_poor() {
            let records = reading.rows.get(reading.header + 1..)?;
            return header::starts_with_units(records).then_some((reading.start(), 2));
        }
        let locate = |reading: &Reading<'_>| {
            header::locate(&reading.rows).map(|rows| (reading.rows[rows.start].start, rows.len()))
        };
        let others = self.other_delimiters(reading.dialect.delimiter);
        let mut others = alternatives(&self.bytes, &reading.dialect, &others, false);
        let (start, rows) = locate(reading).or_else(|| others.find_map(|other| locate(&other)))?;
        let is_moved = start != reading.start();
        (if is_moved { self.may_have_notes() } else { rows > 1 }).then_some((start, rows))
    }

    /// The doubt that the lines which were passed over are notes.
    pub(super) fn doubt_notes(&self, reading: &Reading<'_>) -> Result<Option<Doubt>> {
        if !reading.is_header_in_doubt {
            return Ok(None);
        }
        let message = "the first lines were taken for notes above the header, and left out; set \
                       `skip_rows` to say how many there are";
        Ok(Some(Doubt::new("skip_rows", message).guess(self.lines_before(reading.start())?)))
    }

    fn lines_before(&self, start: usize) -> Result<u64> {
        Ok(self.file.lines(0, 1)?.line_at(self.offset + start as u64)? - 1)
    }

    /// The doubt that a second export was joined to the first, header and all.
    pub(super) fn doubt_repeat(&self, header: Range<u64>) -> Option<Doubt> {
        let [start, end] = [header.start, header.end].map(|at| (at - self.offset) as usize);
        let (line, body) = (self.bytes.get(start..end)?, &self.bytes[end..]);
        let starts_line = |at: usize| at == 0 || body[..at].ends_with(b"\n");
        memchr::memmem::find_iter(body, line).any(starts_line).then(|| {
            let message = "the header appears again further down, where it is read as a record; \
                           keep each export in a file of its own";
            Doubt::new(None, message)
        })
    }

    /// The doubt that the last lines are records. `body` is where the first record starts.
    pub(super) fn doubt_footer(&self, table: &Table<'_>, body: u64) -> Result<Option<Doubt>> {
        let skipped = self.options.skip_footer;
        let (offset, tail) = match self.is_whole {
            _ if skipped == Some(0) => return Ok(None),
            true => (self.offset, None),
            false if !self.file.has_cheap_tail() && !self.options.is_thorough => return Ok(None),
            false => {
                let (offset, mut tail) = self.file.tail(TAIL_BYTES)?;
                tail.push(b'\n');
                (offset, Some(tail))
            }
        };
        let tail = tail.as_ref().unwrap_or(&self.bytes);
        let below_header = tail.get(body.saturating_sub(offset) as usize..).unwrap_or_default();
        let found = table.find_footer(below_header, body >= offset, skipped.is_none());
        Ok(found.map(|(start, lines)| {
            let doubt = match skipped {
                Some(_) => Doubt::new(
                    "skip_footer",
                    "the footer seems to have more lines than `skip_footer` counts",
                ),
                None => {
                    let message = format!(
                        "the file seems to end with notes or totals; set `skip_footer: {lines}` \
                         to leave them out, or `skip_footer: 0` if they are records"
                    );
                    Doubt::new("skip_footer", message).guess(lines)
                }
            };
            doubt.explaining_from(offset.max(body) + start as u64)
        }))
    }
}
