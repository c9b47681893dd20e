//! CSV and TSV. Arrow's reader cannot tell `""` from an empty cell, nor see an unclosed quote, so
//! the tokenizer is our own.

mod cause;
mod doubt;
mod file;
mod footer;
mod head;
mod header;
mod lenient;
mod notation;
mod read;
mod records;
mod rows;
mod sniff;
mod survey;
#[cfg(test)]
mod tests;
mod text_columns;
mod tokenize;
mod write;

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use serde::{Deserialize, Serialize};
use tablegate_core::names::{self, Match};
use tablegate_core::reading::Reading;
use tablegate_core::{Code, ErrorKind, Result, Warning};
use tablegate_runtime::parallel;

use self::cause::TextCause;
pub(crate) use self::doubt::Doubt;
use self::file::CsvFile;
use self::head::HEAD_BYTES;
use self::survey::Survey;
use self::text_columns::{share_date_orders, text_columns};
pub use self::write::write_csv;
pub(crate) use self::write::write_delimited;
use crate::columns::Columns;
use crate::file::first_of;
use crate::infer::Evidence;
use crate::settings::Options;
use crate::table::{ColumnStatistics, Statistics};
use crate::text::{END, Piece, TextFile};
use crate::text_column::TextColumn;

/// How a file spells cells.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Dialect {
    pub(crate) delimiter: u8,
    pub(crate) quote: Option<u8>,
    /// Inside quotes, it makes plain text of a quote or of itself.
    pub(crate) escape: Option<u8>,
    /// Whether the spaces after a delimiter belong to it.
    pub(crate) skips_spaces: bool,
    pub(crate) null_values: Vec<String>,
}

impl Dialect {
    /// Whether programs that write this delimiter often quote nothing, since text rarely holds it.
    fn is_often_unquoted(&self) -> bool {
        !b",; ".contains(&self.delimiter)
    }
}

/// What is in doubt about the layout of one file. `usual` is the delimiter of its format.
pub(crate) fn doubts(file: TextFile, usual: u8, options: &Options) -> Result<Vec<Doubt>> {
    Ok(CsvFile::open(file, usual, options)?.0.doubts)
}

/// Amounts of bytes that change how fast a table is read, and never what it holds.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Sizes {
    /// The sample, for each 256 columns.
    sample: u64,
    /// The least that is worth a split.
    piece: u64,
}

impl Sizes {
    pub(crate) const DEFAULT: Self = Self { sample: 2 << 20, piece: 1 << 20 };
}

/// What is known before any record is read.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Layout {
    files: Vec<CsvFile>,
    options: Options,
    names: Vec<String>,
    declared: Vec<Option<DataType>>,
    sizes: Sizes,
    /// One for each column, once the records are surveyed.
    text_columns: Vec<Option<TextColumn>>,
}

impl Layout {
    fn stays_text(&self, column: usize) -> bool {
        self.declared[column] == Some(DataType::Utf8)
            && self.options.hints.stays_text(&self.names[column])
    }

    /// Whether a column's dates are read in whatever notation they have.
    fn wants_dates(&self, column: usize) -> bool {
        match &self.declared[column] {
            Some(declared) => declared.is_temporal(),
            None => self.options.hints.wants_dates(&self.names[column]),
        }
    }

    fn sample_bytes(&self) -> u64 {
        self.sizes.sample * self.names.len().div_ceil(256) as u64
    }

    /// All records' bytes, cut with no regard to lines. A compressed file cannot be cut.
    fn pieces(&self) -> Vec<Piece> {
        const MAX_CUTS: u64 = 1024;
        let total: u64 = self.files.iter().map(|file| file.text.input.len()).sum();
        let size = self.sizes.piece.max(total / MAX_CUTS);
        let mut pieces = Vec::new();
        for (index, file) in self.files.iter().enumerate() {
            let mut start = file.body;
            while file.text.is_seekable() && start + size < file.text.stored_end() {
                pieces.push(Piece::new(index, start..start + size));
                start += size;
            }
            pieces.push(Piece::new(index, start..END));
        }
        pieces
    }

    /// Sets each file's spellings by this many of its bytes.
    fn find_spellings(&mut self, bytes: u64, threads: usize) -> Result<()> {
        let dated: Vec<_> = (0..self.names.len()).filter(|&it| self.wants_dates(it)).collect();
        let found = parallel::map(&mut self.files, threads, |file| {
            let mut wants_dates = vec![false; file.width];
            dated
                .iter()
                .filter_map(|&it| file.positions.of(it))
                .for_each(|at| wants_dates[at] = true);
            let mut declared = vec![None; file.width];
            for (column, data_type) in self.declared.iter().enumerate() {
                file.positions
                    .of(column)
                    .into_iter()
                    .for_each(|at| declared[at] = data_type.as_ref());
            }
            file.find_spellings(
                &declared,
                &wants_dates,
                &self.options,
                file.body.saturating_add(bytes),
            )
        });
        found.into_iter().collect::<Result<()>>()?;
        dated.into_iter().for_each(|column| share_date_orders(&mut self.files, column));
        Ok(())
    }

    /// Whether a spelling that the start of a file suggests could be what is wrong with a survey.
    fn may_be_misread(&self, survey: &Survey) -> bool {
        self.options.date_format.is_some()
            || self.inferred(survey).any(Evidence::is_misspelt)
            || self.files.iter().any(|file| !file.unsure.is_empty())
    }

    /// What a survey showed of the columns whose types it decides.
    fn inferred<'a>(&self, survey: &'a Survey) -> impl Iterator<Item = &'a Evidence> {
        survey.columns.iter().zip(&self.declared).filter(|(_, it)| it.is_none()).map(|(it, _)| it)
    }

    /// Moves each cut to the start of a line, in the hope that it is not inside quotes.
    fn align(&self, piece: &mut Piece) -> Result<()> {
        let file = &self.files[piece.file];
        for cut in [&mut piece.range.start, &mut piece.range.end] {
            if *cut != file.body && *cut != END {
                *cut = file.text.after_lines(*cut, 1)?;
            }
        }
        Ok(())
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct CsvTable {
    layout: Arc<Layout>,
    schema: SchemaRef,
    /// Of the sample, or of everything once settled.
    survey: Survey,
    /// Once settled, pieces that are known to start at records.
    settled: Option<Vec<Piece>>,
    /// The one file that is read, if not all are.
    only: Option<usize>,
    /// For a portion, its one partition.
    assigned: Option<Vec<Piece>>,
    #[serde(skip)]
    causes: OnceLock<Vec<Option<TextCause>>>,
}

impl CsvTable {
    /// `usual` is the delimiter of the files' format.
    pub(crate) fn open(
        files: Vec<TextFile>,
        usual: u8,
        mut options: Options,
        declared: &[(String, DataType)],
        sizes: Sizes,
        warnings: &mut Vec<Warning>,
    ) -> Result<Self> {
        let mut columns = Columns::default();
        let (threads, stop) = (options.allowance.threads(), options.allowance.stop.clone());
        let mut files =
            options.allowance.try_map(files, |file| CsvFile::open(file, usual, &options))?;
        doubt::compare_headers(&mut files, options.known_names.as_deref());
        let files = files.into_iter().map(|(file, header)| {
            let positions = columns.add_header(&file.text.input, header.names)?;
            Ok(CsvFile { positions, ..file })
        });
        let files = files.collect::<Result<Vec<_>>>()?;
        warnings.extend(
            columns
                .warnings(files.iter().map(|file| (&file.text.input, &file.positions)), declared),
        );
        warnings.extend(doubt::warnings(&files));
        let mut declared = columns.declared_for_text(declared)?;
        for file in files.iter().filter(|file| file.text.is_sheet()) {
            for (column, declared) in declared.iter_mut().enumerate() {
                let is_text = |at| file.text.is_text_column(at);
                if declared.is_none() && file.positions.of(column).is_some_and(is_text) {
                    *declared = Some(DataType::Utf8);
                    options.hints.text.insert(names::fold(&columns.names[column]));
                }
            }
        }
        let mut layout = Layout {
            files,
            options,
            names: columns.names,
            declared,
            sizes,
            text_columns: Vec::new(),
        };
        layout.find_spellings(HEAD_BYTES.min(sizes.sample), threads)?;

        let is_in_doubt = |survey: &Survey| layout.inferred(survey).any(Evidence::is_in_doubt);
        match layout.sample() {
            Ok((survey, whole))
                if !layout.may_be_misread(&survey)
                    && (whole.is_some() || !layout.options.is_lenient && !is_in_doubt(&survey)) =>
            {
                layout.text_columns = text_columns(&layout, &survey, threads, &stop)?;
                Ok(Self::new(layout.into(), survey, whole))
            }
            _ => Self::settled(layout.into(), threads, &stop),
        }
    }

    fn settled(mut layout: Arc<Layout>, threads: usize, stop: &AtomicBool) -> Result<Self> {
        let mut surveyed = layout.survey_all(threads, stop);
        let is_bad =
            |surveyed: &Result<_>| surveyed.as_ref().is_err_and(|it| it.kind() == ErrorKind::Input);
        if is_bad(&surveyed)
            || surveyed.as_ref().is_ok_and(|(survey, _)| layout.may_be_misread(survey))
        {
            let before = layout.clone();
            Arc::make_mut(&mut layout).find_spellings(END, threads)?;
            if before.files.iter().zip(&layout.files).any(|(a, b)| a.spellings != b.spellings) {
                surveyed = layout.survey_all(threads, stop);
            }
        }
        if is_bad(&surveyed) && layout.options.is_lenient {
            surveyed = layout.survey_leniently(threads, stop);
        }
        let (survey, pieces) = surveyed?;
        let found = text_columns(&layout, &survey, threads, stop)?;
        Arc::make_mut(&mut layout).text_columns = found;
        Ok(Self::new(layout, survey, Some(pieces)))
    }

    fn new(layout: Arc<Layout>, survey: Survey, settled: Option<Vec<Piece>>) -> Self {
        let columns = layout.names.iter().zip(&layout.declared).zip(&survey.columns);
        let fields =
            columns.zip(&layout.text_columns).map(|(((name, declared), evidence), text)| {
                let field = Field::new(
                    name,
                    declared.clone().unwrap_or_else(|| evidence.data_type()),
                    true,
                );
                text.iter().fold(field, |field, text| text.describe(field))
            });
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        Self {
            layout,
            schema,
            survey,
            settled,
            only: None,
            assigned: None,
            causes: OnceLock::new(),
        }
    }

    pub(crate) fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    pub(crate) fn is_settled(&self) -> bool {
        self.settled.is_some()
    }

    pub(crate) fn settle(&self, threads: usize, stop: &AtomicBool) -> Result<Self> {
        Ok(Self::settled(self.layout.clone(), threads, stop)?.only(self.only))
    }

    fn only(&self, only: Option<usize>) -> Self {
        let is_kept = |piece: &&Piece| only.is_none_or(|file| piece.file == file);
        Self {
            layout: self.layout.clone(),
            schema: self.schema(),
            survey: self.survey.clone(),
            settled: self
                .settled
                .as_ref()
                .map(|pieces| pieces.iter().filter(is_kept).cloned().collect()),
            only,
            assigned: None,
            causes: OnceLock::new(),
        }
    }

    pub(crate) fn per_file(&self) -> impl Iterator<Item = Self> {
        let files = self.only.map_or(0..self.layout.files.len(), |file| file..file + 1);
        files.map(|file| self.only(Some(file)))
    }

    fn pieces(&self) -> Vec<Piece> {
        let mut pieces = self.settled.clone().unwrap_or_else(|| self.layout.pieces());
        pieces.retain(|piece| self.only.is_none_or(|file| piece.file == file));
        pieces
    }

    pub(crate) fn statistics(&self) -> Option<Statistics> {
        let rows = self.settled.as_ref()?.iter().map(|piece| piece.rows).sum();
        Some(Statistics {
            rows,
            columns: vec![ColumnStatistics::default(); self.layout.names.len()],
        })
    }

    fn would_miss_joined_records(&self) -> bool {
        !self.is_settled() && self.survey.joined.is_none() && self.layout.options.quote.is_none()
    }

    fn quote_warning(&self) -> Option<Warning> {
        let joined = self.survey.joined.as_ref();
        let (name, offset) = joined.filter(|_| self.layout.options.quote.is_none())?;
        let file = self.texts().find(|text| text.input.to_string() == *name)?;
        let message = format!(
            "{}: quotes make one record of several lines, each of which could be a record; set \
             `quote: none` if quotes are plain text, or `quote: '\"'` if they are not",
            file.place(*offset).unwrap_or_else(|_| name.clone())
        );
        Some(Warning::coded(Code::DoubtfulInput, message).settled_by("quote"))
    }

    pub(crate) fn warnings(&self) -> impl Iterator<Item = Warning> {
        self.quote_warning().into_iter().chain(self.column_warnings())
    }

    fn column_warnings(&self) -> impl Iterator<Item = Warning> {
        self.schema.fields().iter().enumerate().filter_map(|(column, field)| {
            let name = field.name();
            let of_type = self.survey.columns[column].warning(name).filter(|_| !self.layout.stays_text(column));
            let of_text = || self.layout.text_columns[column].as_ref()?.warning(name);
            of_type.or_else(of_text).or_else(|| {
                let is_unsure = |file: &&CsvFile| file.positions.of(column).is_some_and(|at| file.unsure.contains(&at));
                let files = self.layout.files.iter().filter(is_unsure).map(|file| &file.text.input);
                let files = first_of(files).filter(|_| field.data_type().is_numeric())?;
                let message = format!(
                    "{files}: the points of `{name}` are ambiguous, and are read as decimal points, not as thousands; set `decimal` to `point` or `comma`"
                );
                Some(Warning::coded(Code::DoubtfulInput, message).on_column(name).settled_by("decimal"))
            })
        })
    }

    pub(crate) fn readings_in(&self, file: usize) -> impl Iterator<Item = (&str, Reading)> {
        let columns = self.layout.names.iter().zip(&self.layout.text_columns);
        columns.filter_map(move |(name, text)| Some((name.as_str(), text.as_ref()?.in_file(file)?)))
    }

    pub(crate) fn text_cause(&self, column: &str) -> Option<String> {
        let Match::One(column) =
            names::resolve(column, self.layout.names.iter().map(String::as_str))
        else {
            return None;
        };
        if !self.is_inferred_text(column) {
            return None;
        }
        self.causes.get_or_init(|| self.find_causes())[column].as_ref()?.describe(&self.layout)
    }

    fn is_inferred_text(&self, column: usize) -> bool {
        let evidence = &self.survey.columns[column];
        evidence.is_filled() && evidence.data_type() == DataType::Utf8
    }
}
