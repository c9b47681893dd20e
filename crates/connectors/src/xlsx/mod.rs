//! Turns a sheet of a workbook into CSV, with a record for each row, so that both are read alike.

mod archive;
mod cell;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::io::{self, BufWriter, Cursor, Read, Write};
use std::ops::Range;

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx};
use tablegate_core::names::{self, Match};
use tablegate_core::{Code, Error, Result, Warning};

use crate::file::{InputFile, guarded, unreadable};
use crate::settings::{Options, Quote};
use crate::text::{Sheet, TextFile, empty};

/// The most that a workbook may unpack to, and that a sheet may be as text.
const MAX_BYTES: u64 = 1 << 30;
const FORMAT: &str = "a workbook";

struct Workbook<'a> {
    input: &'a InputFile,
    sheets: Xlsx<Cursor<Vec<u8>>>,
    options: &'a Options,
    /// Whether a formula's 0 stands for a result that was never computed.
    awaits_computing: bool,
}

/// What a sheet holds below the rows that are skipped.
#[derive(Default)]
struct Extent {
    /// For each column that has a value, the first row with one.
    first_rows: BTreeMap<u32, u32>,
    last_row: u32,
    /// The row and the column of each formula that has no result.
    uncomputed: HashSet<(u32, u32)>,
    /// For each column and number, the digits of its fraction in the first text cell that spells it.
    spellings: HashMap<(u32, u64), usize>,
    /// The columns with text cells such as `1.1` and `1.10`, which are one number.
    text_columns: BTreeSet<u32>,
}

impl Extent {
    fn add(&mut self, (row, column): (u32, u32), value: &DataRef<'_>) {
        self.first_rows.entry(column).or_insert(row);
        self.last_row = row;
        if let Some(text) = as_text(value).map(str::trim)
            && let Some((_, fraction)) = text.split_once('.')
            && let Ok(number) = text.parse::<f64>()
            && *self.spellings.entry((column, number.to_bits())).or_insert(fraction.len())
                != fraction.len()
        {
            self.text_columns.insert(column);
        }
    }

    /// The columns that have a value above a footer of this many rows.
    fn columns(&self, footer: u64) -> Vec<u32> {
        let is_above = |row: u32| u64::from(self.last_row - row) >= footer;
        self.first_rows.iter().filter(|(_, row)| is_above(**row)).map(|(at, _)| *at).collect()
    }
}

fn as_text<'a>(value: &'a DataRef<'_>) -> Option<&'a str> {
    match value {
        DataRef::SharedString(text) => Some(text),
        DataRef::String(text) => Some(text),
        _ => None,
    }
}

fn is_blank(value: &DataRef<'_>) -> bool {
    *value == DataRef::Empty || as_text(value) == Some("")
}

/// The options under which the CSV of a sheet is read. The rows to skip are blank in it.
pub(crate) fn csv_options(options: Options) -> Options {
    let skip_rows = options.skip_rows.map(|_| 0);
    Options { delimiter: Some(b','), quote: Some(Quote::Byte(b'"')), skip_rows, ..options }
}

/// The names of the visible sheets that have a value.
pub(crate) fn sheet_names(input: &InputFile) -> Result<Vec<String>> {
    let filled = Workbook::open(input, &Options::default())?.filled_sheets(None)?;
    Ok(filled.into_iter().map(|(name, _)| name).collect())
}

/// The sheet of that name, or else the first that has a value.
pub(crate) fn sheet(
    input: &InputFile,
    name: Option<&str>,
    options: &Options,
    warnings: &mut Vec<Warning>,
) -> Result<TextFile> {
    let mut book = Workbook::open(input, options)?;
    let filled = book.filled_sheets(name)?;
    let [(name, extent), others @ ..] = &filled[..] else { return Err(empty(input)) };
    if !others.is_empty() {
        let others = others.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join("`, `");
        let message = format!(
            "{input}: only the sheet `{name}` is read, and not `{others}`; set `sheet` to choose"
        );
        warnings.push(Warning::coded(Code::SkippedInput, message).settled_by("sheet"));
    }
    let footer = options.skip_footer.unwrap_or(0);
    let is_in_footer = |row: u32| u64::from(extent.last_row.saturating_sub(row)) < footer;
    if !extent.uncomputed.iter().all(|&(row, _)| is_in_footer(row)) {
        let message = format!(
            "{input}: formulas with no saved result are null; open and save the workbook to compute them"
        );
        warnings.push(Warning::coded(Code::DoubtfulInput, message));
    }
    let columns = extent.columns(footer);
    if columns.is_empty() {
        return Err(empty(input).with_help("`skip_footer` leaves no row of it"));
    }
    let text_columns = (0..columns.len()).filter(|&at| extent.text_columns.contains(&columns[at]));
    let sheet = Sheet {
        csv: book.render(name, &columns, &extent.uncomputed)?.into(),
        text_columns: text_columns.collect(),
        merged: book.merged(name, &columns)?,
    };
    Ok(TextFile::of_sheet(input.clone(), sheet))
}

fn too_large(input: &InputFile) -> Error {
    Error::input(format!(
        "{input} expands to more than {} GiB, the limit for a workbook",
        MAX_BYTES >> 30
    ))
    .with_help("save it as CSV")
}

impl<'a> Workbook<'a> {
    fn open(input: &'a InputFile, options: &'a Options) -> Result<Self> {
        if input.len() > MAX_BYTES {
            return Err(too_large(input));
        }
        let mut bytes = Vec::new();
        let read = input.open()?.take(MAX_BYTES).read_to_end(&mut bytes);
        read.map_err(|error| unreadable(input, &error))?;
        let unpacked = guarded(input, FORMAT, || archive::unpack(&bytes, MAX_BYTES))?;
        if unpacked.bytes > MAX_BYTES {
            return Err(too_large(input));
        }
        let sheets = guarded(input, FORMAT, || Xlsx::new(Cursor::new(bytes)))?;
        Ok(Self { input, sheets, options, awaits_computing: unpacked.awaits_computing })
    }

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

    fn filled_sheets(&mut self, wanted: Option<&str>) -> Result<Vec<(String, Extent)>> {
        let mut filled = Vec::new();
        for name in self.candidates(wanted)? {
            let extent = self.extent(&name)?;
            filled.extend((!extent.first_rows.is_empty()).then_some((name, extent)));
        }
        Ok(filled)
    }

    /// Cells are read one by one, since the library's whole ranges take memory for every empty one.
    fn extent(&mut self, sheet: &str) -> Result<Extent> {
        let (input, skipped) = (self.input, self.options.skip_rows.unwrap_or(0));
        let mut cells = guarded(input, FORMAT, || self.sheets.worksheet_cells_reader(sheet))?;
        let (mut extent, mut last) = (Extent::default(), None);
        while let Some(cell) = guarded(input, FORMAT, || cells.next_cell_with_formula_metadata())? {
            if last.replace(cell.pos) >= Some(cell.pos) {
                return Err(Error::input(format!(
                    "cannot read {input}: its cells are out of order"
                )));
            }
            if u64::from(cell.pos.0) < skipped {
                continue;
            }
            let has_no_result = match &cell.value {
                DataRef::Empty => true,
                DataRef::Float(number) => self.awaits_computing && *number == 0.0,
                DataRef::DateTime(moment) => self.awaits_computing && moment.as_f64() == 0.0,
                _ => false,
            };
            if has_no_result && cell.formula.is_some() {
                extent.uncomputed.insert(cell.pos);
            }
            if !is_blank(&cell.value) {
                extent.add(cell.pos, &cell.value);
            }
        }
        extent.spellings = HashMap::new();
        Ok(extent)
    }

    /// The line and the positions among `columns` of each range of merged cells. Finding them takes
    /// a pass over the sheet, which only a header of several rows is worth.
    fn merged(&mut self, sheet: &str, columns: &[u32]) -> Result<Vec<(u64, Range<usize>)>> {
        if self.options.header_rows.unwrap_or(1) == 1 {
            return Ok(Vec::new());
        }
        let ranges = guarded(self.input, FORMAT, || self.sheets.merge_cells_by_sheet_name(sheet))?;
        let place = |range: calamine::Dimensions| {
            let start = columns.partition_point(|&column| column < range.start.1);
            let end = columns.partition_point(|&column| column <= range.end.1);
            (u64::from(range.start.0) + 1, start..end)
        };
        Ok(ranges.into_iter().map(place).collect())
    }

    /// These columns as CSV, compressed with zstd. The cells at `nulls` are empty.
    fn render(
        &mut self,
        sheet: &str,
        columns: &[u32],
        nulls: &HashSet<(u32, u32)>,
    ) -> Result<Vec<u8>> {
        let (input, options) = (self.input, self.options);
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
        let mut cells = guarded(input, FORMAT, || self.sheets.worksheet_cells_reader(sheet))?;
        let formats = cells.styles().iter().map(|style| style.number_format.as_ref());
        let is_number: Vec<_> = formats
            .map(|format| format.is_some_and(|it| cell::is_number_format(&it.format_code)))
            .collect();
        // The row that is being written, and how many delimiters it still lacks.
        let (mut current, mut lacking) = (None, 0);
        while let Some((cell, style)) = guarded(input, FORMAT, || cells.next_cell_with_style_id())?
        {
            let ((row, column), value) = (cell.get_position(), cell.get_value());
            if u64::from(row) < options.skip_rows.unwrap_or(0) || is_blank(value) {
                continue;
            }
            if current != Some(row) {
                put(",", lacking)?;
                put("\n", (row - current.unwrap_or(0)) as usize)?;
                (current, lacking) = (Some(row), columns.len() - 1);
            }
            // A cell outside the columns is in the footer, whose lines are only counted.
            let after = lacking.min(columns.len() - columns.partition_point(|&it| it <= column));
            put(",", lacking - after)?;
            lacking = after;
            let text = match value {
                _ if nulls.contains(&(row, column)) && columns.len() > 1 => continue,
                _ if nulls.contains(&(row, column)) => String::new(),
                DataRef::DateTime(moment) if is_number.get(style) == Some(&true) => {
                    cell::text(&DataRef::Float(moment.as_f64()), options.decimal)
                }
                _ => cell::text(value, options.decimal),
            };
            put(&format!("\"{}\"", text.replace('"', "\"\"")), 1)?;
        }
        put(",", lacking)?;
        out.into_inner().map_err(|error| failed(error.into_error()))?.finish().map_err(failed)
    }
}
