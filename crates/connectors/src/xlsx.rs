//! Turns a sheet of a workbook into CSV, with a record for each row, so that both are read alike.

use std::collections::BTreeSet;
use std::io::{self, BufWriter, Cursor, Read, Write};

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};
use flate2::bufread::DeflateDecoder;
use tablegate_core::names::{self, Match};
use tablegate_core::{Code, Error, Result, Warning};

use crate::file::{InputFile, guarded, unreadable};
use crate::settings::Options;
use crate::spelling::Mark;
use crate::text::TextFile;
use crate::values::MAX_FLOAT_INTEGER;

/// The most that a workbook may unpack to, and that a sheet may be as text.
const MAX_BYTES: u64 = 1 << 30;

struct Workbook<'a> {
    input: &'a InputFile,
    sheets: Xlsx<Cursor<Vec<u8>>>,
    options: &'a Options,
}

/// What a sheet holds below the rows that are skipped.
#[derive(Default)]
struct Extent {
    columns: BTreeSet<u32>,
    has_uncomputed: bool,
}

/// The sheet of that name, or else the first that has a value.
pub(crate) fn sheet(
    input: &InputFile,
    name: Option<&str>,
    options: &Options,
    warnings: &mut Vec<Warning>,
) -> Result<TextFile> {
    let mut bytes = Vec::new();
    input
        .open()?
        .take(MAX_BYTES)
        .read_to_end(&mut bytes)
        .map_err(|error| unreadable(input, &error))?;
    if input.len() > MAX_BYTES || unpacks_beyond(&bytes, MAX_BYTES) {
        return Err(too_large(input));
    }
    let sheets = guarded(input, "a workbook", || Xlsx::new(Cursor::new(bytes)))?;
    let mut book = Workbook { input, sheets, options };

    let mut filled = Vec::new();
    for name in book.candidates(name)? {
        let extent = book.extent(&name)?;
        filled.extend((!extent.columns.is_empty()).then_some((name, extent)));
    }
    let [(name, extent), others @ ..] = &filled[..] else {
        return Err(Error::input(format!("{input} is empty: it has no header")));
    };
    if !others.is_empty() {
        let others = others.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join("`, `");
        let message = format!(
            "{input}: only the sheet `{name}` is read, and not `{others}`; set `sheet` to choose"
        );
        warnings.push(Warning::coded(Code::SkippedInput, message));
    }
    if extent.has_uncomputed {
        let message = format!(
            "{input}: formulas with no saved result are null; open and save the workbook to compute them"
        );
        warnings.push(Warning::coded(Code::DoubtfulInput, message));
    }
    Ok(TextFile::of_sheet(
        input.clone(),
        book.render(name, &Vec::from_iter(extent.columns.iter().copied()))?,
    ))
}

fn too_large(input: &InputFile) -> Error {
    Error::input(format!(
        "{input} expands to more than {} GiB, the limit for a workbook",
        MAX_BYTES >> 30
    ))
    .with_help("save it as CSV")
}

/// Unpacks whatever could be a member of the archive, as the sizes that it states may be false.
fn unpacks_beyond(archive: &[u8], limit: u64) -> bool {
    let mut total = 0;
    memchr::memmem::find_iter(archive, b"PK\x03\x04").any(|at| {
        let Some((header, rest)) = archive[at..].split_first_chunk::<30>() else { return false };
        let length = |at: usize| usize::from(u16::from_le_bytes([header[at], header[at + 1]]));
        let mut member =
            DeflateDecoder::new(rest.get(length(26) + length(28)..).unwrap_or_default());
        // What is not deflated is no larger than the archive, and what is damaged is refused later.
        let _ = io::copy(&mut member.by_ref().take(limit + 1), &mut io::sink());
        total += member.total_out().max(member.total_in());
        total > limit
    })
}

impl Workbook<'_> {
    fn candidates(&self, wanted: Option<&str>) -> Result<Vec<String>> {
        let sheets =
            self.sheets.sheets_metadata().iter().filter(|it| it.typ == SheetType::WorkSheet);
        let Some(wanted) = wanted else {
            let visible = sheets.filter(|sheet| sheet.visible == SheetVisible::Visible);
            return Ok(visible.map(|sheet| sheet.name.clone()).collect());
        };
        let all: Vec<_> = sheets.map(|sheet| sheet.name.as_str()).collect();
        match names::resolve(wanted, all.iter().copied()) {
            Match::One(found) => Ok(vec![all[found].to_owned()]),
            _ => Err(Error::input(format!("{} has no sheet `{wanted}`", self.input))
                .with_help(format!("set `sheet` to one of `{}`", all.join("`, `")))
                .about(wanted)),
        }
    }

    /// Gives `take` the row, the column and the value of each cell that has one, and tells whether
    /// a formula has none. The library's whole ranges take memory for every empty cell.
    fn cells(
        &mut self,
        sheet: &str,
        mut take: impl FnMut(u32, u32, &DataRef<'_>) -> Result<()>,
    ) -> Result<bool> {
        let (input, skipped) = (self.input, self.options.skip_rows.unwrap_or(0));
        let mut cells = guarded(input, "a workbook", || self.sheets.worksheet_cells_reader(sheet))?;
        let (mut last, mut has_uncomputed) = (None, false);
        while let Some(cell) =
            guarded(input, "a workbook", || cells.next_cell_with_formula_metadata())?
        {
            if last.replace(cell.pos) >= Some(cell.pos) {
                return Err(Error::input(format!(
                    "cannot read {input}: its cells are out of order"
                )));
            }
            match &cell.value {
                _ if u64::from(cell.pos.0) < skipped => {}
                DataRef::Empty => has_uncomputed |= cell.formula.is_some(),
                DataRef::SharedString("") => {}
                DataRef::String(text) if text.is_empty() => {}
                value => take(cell.pos.0, cell.pos.1, value)?,
            }
        }
        Ok(has_uncomputed)
    }

    fn extent(&mut self, sheet: &str) -> Result<Extent> {
        let mut columns = BTreeSet::new();
        let has_uncomputed = self.cells(sheet, |_, column, _| {
            columns.insert(column);
            Ok(())
        })?;
        Ok(Extent { columns, has_uncomputed })
    }

    /// These columns as CSV, compressed with zstd.
    fn render(&mut self, sheet: &str, columns: &[u32]) -> Result<Vec<u8>> {
        let (input, decimal) = (self.input, self.options.decimal);
        let failed = |error: io::Error| unreadable(input, &error);
        let mut out = BufWriter::new(zstd::Encoder::new(Vec::new(), 1).map_err(failed)?);
        let mut size = 0;
        let mut put = |text: &str, times: usize| {
            size += (text.len() * times) as u64;
            if size > MAX_BYTES {
                return Err(too_large(input));
            }
            (0..times).try_for_each(|_| out.write_all(text.as_bytes())).map_err(failed)
        };
        // The row that is being written, and how many delimiters it still lacks.
        let (mut current, mut lacking) = (None, 0);
        self.cells(sheet, |row, column, value| {
            if current != Some(row) {
                put(",", lacking)?;
                put("\n", (row - current.unwrap_or(0)) as usize)?;
                (current, lacking) = (Some(row), columns.len() - 1);
            }
            let after = columns.len() - columns.partition_point(|&it| it <= column);
            put(",", lacking - after)?;
            lacking = after;
            put(&format!("\"{}\"", text(value, decimal).replace('"', "\"\"")), 1)
        })?;
        put(",", lacking)?;
        out.into_inner().map_err(|error| failed(error.into_error()))?.finish().map_err(failed)
    }
}

fn text(value: &DataRef<'_>, decimal: Option<Mark>) -> String {
    let number = |number: f64| {
        let is_short = number == 0.0 || (1e-9..=MAX_FLOAT_INTEGER as f64).contains(&number.abs());
        let text = if is_short { number.to_string() } else { format!("{number:e}") };
        if decimal == Some(Mark::Comma) { text.replace('.', ",") } else { text }
    };
    match value {
        DataRef::Empty => String::new(),
        DataRef::Int(value) => value.to_string(),
        DataRef::Float(value) => number(*value),
        DataRef::Bool(value) => value.to_string(),
        DataRef::SharedString(text) => (*text).to_owned(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            text.clone()
        }
        DataRef::DateTime(value) => moment(value).unwrap_or_else(|| number(value.as_f64())),
        DataRef::Error(error) => error.to_string(),
    }
}

/// A date, a date and time, or hours, minutes and seconds.
fn moment(value: &ExcelDateTime) -> Option<String> {
    /// The day after the year 9999.
    const LAST_DAY: f64 = 2_958_466.0;
    let days = Some(value.as_f64()).filter(|days| (0.0..LAST_DAY).contains(days))?;
    if value.is_duration() || days < 1.0 {
        let millis = value.as_duration()?.num_milliseconds();
        let (seconds, fraction) = (millis / 1000, millis % 1000);
        let clock = format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
        return Some(if fraction == 0 { clock } else { format!("{clock}.{fraction:03}") });
    }
    Some(value.as_datetime()?.to_string().trim_end_matches(" 00:00:00").to_owned())
}

#[cfg(test)]
mod tests {
    use flate2::write::DeflateEncoder;

    use super::*;

    #[test]
    fn an_archive_is_measured_by_what_it_unpacks_to_and_not_by_what_it_states() {
        let mut member =
            DeflateEncoder::new([&b"PK\x03\x04"[..], &[0; 26]].concat(), Default::default());
        member.write_all(&[b' '; 60_000]).unwrap();
        let member = member.finish().unwrap();
        assert!(!unpacks_beyond(&member, 100_000));
        assert!(unpacks_beyond(&member.repeat(2), 100_000));
    }
}
