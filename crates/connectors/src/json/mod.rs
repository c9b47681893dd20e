//! JSON Lines and JSON arrays. Any record may add a column, so all are read before there is a schema.

mod dates;
mod envelope;
mod frames;
mod parse;
mod records;
mod shape;
mod write;

use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use tablegate_core::reading::Reading;
use tablegate_core::{Code, Error, Result, Warning};
use tablegate_runtime::parallel::Allowance;

use self::dates::read_local_dates;
pub(crate) use self::envelope::guess_records;
use self::frames::Block;
use self::parse::Value;
use self::records::{Check, JsonFile};
use self::shape::{Keys, Shape, build};
pub(crate) use self::write::{push_json, write_json_lines};
use crate::bad;
use crate::census::Habit;
use crate::columns::{Columns, Positions};
use crate::file::InputFile;
use crate::scan::{self, Scan, ScanOptions, default_batch_rows};
use crate::settings::Options;
use crate::table::{ColumnStatistics, Statistics};
use crate::text::{Lines, Piece, TextFile};
use crate::text_column::TextColumn;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct JsonTable {
    files: Arc<[JsonFile]>,
    /// For each file, the column of each key.
    columns: Arc<[HashMap<String, usize>]>,
    schema: SchemaRef,
    /// One for each column that the files have.
    text_columns: Arc<[Option<TextColumn>]>,
    pieces: Vec<Piece>,
    /// Whether it is a portion, whose pieces are its one partition.
    is_portion: bool,
}

/// What all files hold.
struct Contents {
    pieces: Vec<Piece>,
    columns: Columns,
    files: Vec<(Keys, Positions)>,
    first_bad: Option<(usize, u64, Error)>,
}

impl Contents {
    fn of(files: &[JsonFile], pieces: &[Piece], allowance: &Allowance) -> Result<Self> {
        let mut keys = vec![Keys::default(); files.len()];
        let (mut counted, mut first_bad) = (Vec::new(), None);
        let survey = |piece: &Piece| files[piece.file].survey(piece);
        for survey in allowance.try_map(pieces, survey)? {
            let file = survey.piece.file;
            keys[file].merge(&survey.keys);
            files[file].check_width(&keys[file])?;
            first_bad = first_bad.or(survey.first_bad.map(|(offset, error)| (file, offset, error)));
            counted.push(survey.piece);
        }
        let mut columns = Columns::default();
        let files = files.iter().zip(keys).map(|(file, keys)| {
            let positions = columns.add(&file.text.input, keys.0.keys().map(String::as_str))?;
            Ok((keys, positions))
        });
        Ok(Self { files: files.collect::<Result<_>>()?, pieces: counted, columns, first_bad })
    }

    /// The key and the shape that a column has in a file.
    fn find(&self, file: usize, column: usize) -> Option<(&String, &Shape)> {
        let (keys, positions) = &self.files[file];
        keys.0.get_index(positions.of(column)?)
    }
}

impl JsonTable {
    pub(crate) fn open(
        files: Vec<TextFile>,
        is_named_lines: bool,
        options: Options,
        declared: &[(String, DataType)],
        warnings: &mut Vec<Warning>,
    ) -> Result<Self> {
        let options = Arc::new(options);
        let files =
            files.into_iter().map(|text| JsonFile::open(text, is_named_lines, options.clone()));
        let mut files = files.collect::<Result<Vec<_>>>()?;
        let pieces = files.iter().enumerate().map(|(index, file)| file.pieces(index));
        let pieces = pieces.collect::<Result<Vec<_>>>()?.concat();
        let mut contents = Contents::of(&files, &pieces, &options.allowance)?;

        let mut has_local_dates = false;
        for (column, data_type) in contents.columns.declared(declared)?.iter().enumerate() {
            let is_hinted = || options.hints.wants_dates(&contents.columns.names[column]);
            if options.date_format.is_none()
                && data_type.as_ref().map_or_else(is_hinted, DataType::is_temporal)
            {
                has_local_dates |= read_local_dates(&mut files, &contents, column);
            }
            let Some(data_type) = data_type.as_ref().filter(|it| **it != DataType::Utf8) else {
                continue;
            };
            for (index, file) in files.iter_mut().enumerate() {
                let unproven =
                    contents.find(index, column).filter(|(_, it)| it.data_type() != *data_type);
                file.checks.extend(unproven.map(|(key, _)| Check {
                    key: key.clone(),
                    column: contents.columns.names[column].clone(),
                    data_type: data_type.clone(),
                }));
            }
        }
        if has_local_dates || files.iter().any(|file| !file.checks.is_empty()) {
            contents = Contents::of(&files, &contents.pieces, &options.allowance)?;
        }
        if let Some((file, offset, error)) =
            contents.first_bad.take().filter(|_| !options.is_lenient)
        {
            return Err(files[file].text.locate(offset, error));
        }

        let filled = files.iter().zip(&contents.files).filter(|(_, (keys, _))| !keys.0.is_empty());
        warnings.extend(
            contents
                .columns
                .warnings(filled.map(|(file, (_, at))| (&file.text.input, at)), declared),
        );
        let mut columns = vec![HashMap::default(); files.len()];
        let (mut fields, mut text_columns) = (Vec::new(), Vec::new());
        for (column, declared) in contents.columns.declared(declared)?.into_iter().enumerate() {
            let (name, mut shape) = (&contents.columns.names[column], Shape::default());
            for (file, columns) in columns.iter_mut().enumerate() {
                if let Some((key, found)) = contents.find(file, column) {
                    columns.insert(key.clone(), column);
                    shape.merge(found);
                }
            }
            let of_type = shape.warning(name).filter(|_| declared.is_none());
            let is_undeclared = declared.is_none() || options.hints.stays_text(name);
            let field = Field::new(name, declared.unwrap_or_else(|| shape.data_type()), true);
            let census = |file| {
                (
                    contents.find(file, column).map(|(_, it)| it.census).unwrap_or_default(),
                    Habit::default(),
                )
            };
            let text = (is_undeclared && field.data_type().is_string())
                .then(|| TextColumn::of(&Vec::from_iter((0..files.len()).map(census)), &options))
                .flatten();
            warnings.extend(of_type.or_else(|| text.as_ref()?.warning(name)));
            fields.push(text.iter().fold(field, |field, text| text.describe(field)));
            text_columns.push(text);
        }
        if fields.is_empty() {
            fields.extend(
                declared.iter().map(|(name, it)| Field::new(name, crate::types::logical(it), true)),
            );
        }
        if let (None, Some(file)) = (fields.first(), files.first()) {
            return Err(Error::input(format!(
                "{} is empty: it has no record to name its columns",
                file.text.input
            ))
            .with_help("declare the `type` of each column")
            .with_code(Code::EmptyFile));
        }
        let schema = Arc::new(Schema::new(fields));
        let has_one_record_each = contents.pieces.iter().all(|piece| piece.rows == 1);
        if !is_named_lines && options.records.is_none() && has_one_record_each {
            warnings.extend(envelope::warning(files.iter().map(|it| &it.text.input), &schema));
        }
        let (files, columns) = (files.into(), columns.into());
        Ok(Self {
            files,
            columns,
            schema,
            text_columns: text_columns.into(),
            pieces: contents.pieces,
            is_portion: false,
        })
    }

    pub(crate) fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    pub(crate) fn statistics(&self) -> Option<Statistics> {
        let columns = vec![ColumnStatistics::default(); self.schema.fields().len()];
        Some(Statistics { rows: self.pieces.iter().map(|piece| piece.rows).sum(), columns })
    }

    pub(crate) fn per_file(&self) -> impl Iterator<Item = Self> {
        self.pieces.chunk_by(|a, b| a.file == b.file).map(|pieces| Self {
            files: self.files.clone(),
            columns: self.columns.clone(),
            schema: self.schema(),
            text_columns: self.text_columns.clone(),
            pieces: pieces.to_vec(),
            is_portion: false,
        })
    }

    pub(crate) fn split(&self, options: &ScanOptions) -> Result<Vec<(Range<usize>, Self)>> {
        let portion = |mut pieces: Vec<Piece>| {
            let own = Piece::rebase(&mut pieces);
            let (files, columns) =
                (self.files[own.clone()].into(), self.columns[own.clone()].into());
            let text_columns = self
                .text_columns
                .iter()
                .map(|it| Some(it.as_ref()?.of_files(own.clone())))
                .collect();
            (
                own,
                Self {
                    files,
                    columns,
                    schema: self.schema(),
                    text_columns,
                    pieces,
                    is_portion: true,
                },
            )
        };
        Ok(self.partitions(options)?.into_iter().map(portion).collect())
    }

    pub(crate) fn readings_in(&self, file: usize) -> impl Iterator<Item = (&str, Reading)> {
        let columns = self.schema.fields().iter().zip(&*self.text_columns);
        columns.filter_map(move |(field, text)| {
            Some((field.name().as_str(), text.as_ref()?.in_file(file)?))
        })
    }

    pub(crate) fn inputs(&self) -> Vec<&InputFile> {
        self.files.iter().map(|file| &file.text.input).collect()
    }

    fn partitions(&self, options: &ScanOptions) -> Result<Vec<Vec<Piece>>> {
        if self.is_portion {
            return Ok(vec![self.pieces.clone()]);
        }
        let rows = self.pieces.iter().map(|piece| piece.rows).sum();
        let count = options.partition_count(rows, self.schema.fields().len());
        let mut partitions = scan::divide(self.pieces.clone(), count, |piece| piece.rows);
        partitions.iter_mut().for_each(Piece::join);
        if options.lines {
            Piece::number(&mut partitions, |file| &self.files[file].text)?;
        }
        Ok(partitions)
    }

    pub(crate) fn scan(self: &Arc<Self>, options: &ScanOptions) -> Result<Scan> {
        let (columns, schema) = options.output(&self.schema, |_| DataType::Utf8)?;
        let (width, partitions) = (self.schema.fields().len(), self.partitions(options)?);
        let (table, max_rows, has_lines) = (self.clone(), options.batch_rows(width), options.lines);
        Ok(Scan::new(schema.clone(), partitions, move |piece: Piece| {
            let (table, columns, schema) = (table.clone(), columns.clone(), schema.clone());
            let file = &table.files[piece.file];
            let mut frames = file.frames(&piece)?;
            let mut lines =
                has_lines.then(|| file.text.lines(piece.range.start, piece.line)).transpose()?;
            Ok(move || {
                let block = frames.next(max_rows)?;
                block
                    .map(|block| table.batch(&piece, &block, &columns, &schema, lines.as_mut()))
                    .transpose()
            })
        }))
    }

    fn batch(
        &self,
        piece: &Piece,
        block: &Block,
        columns: &[usize],
        schema: &SchemaRef,
        lines: Option<&mut Lines>,
    ) -> Result<RecordBatch> {
        let file = &self.files[piece.file];
        let changed =
            || Error::input(format!("{} changed while it was being read", file.text.input));
        let mut records = file.records(block, piece.bad > 0);
        let count = records.len();
        records.retain(|record| record.members.is_ok());
        if piece.bad == 0 && records.len() < count {
            return Err(changed());
        }
        let mut values = vec![vec![&Value::Null; records.len()]; self.schema.fields().len()];
        for (row, record) in records.iter().enumerate() {
            for (key, value) in record.members.iter().flatten() {
                values[*self.columns[piece.file].get(&**key).ok_or_else(changed)?][row] = value;
            }
        }
        let arrays = columns.iter().zip(schema.fields()).map(|(&column, field)| {
            let mut keys = file.local_dates.iter().map(|(key, _)| key.as_str());
            let key = keys.find(|key| self.columns[piece.file].get(*key) == Some(&column));
            build(&values[column], field.data_type(), file.dates(key.unwrap_or(field.name())))
                .map_err(|_| changed())
        });
        let lines = lines.map(|lines| lines.of(records.iter().map(|record| record.offset)));
        scan::batch(schema, arrays.chain(lines).collect::<Result<_>>()?, records.len())
    }

    pub(crate) fn bad_records(&self) -> Result<Scan> {
        let mut pieces = [self.pieces.iter().filter(|piece| piece.bad > 0).cloned().collect()];
        Piece::number(&mut pieces, |file| &self.files[file].text)?;
        let (files, max_rows) =
            (self.files.clone(), default_batch_rows(self.schema.fields().len()));
        Ok(Scan::new(bad::schema(), pieces.into(), move |piece: Piece| {
            let files = files.clone();
            let mut frames = files[piece.file].frames(&piece)?;
            let mut lines = files[piece.file].text.lines(piece.range.start, piece.line)?;
            Ok(move || {
                let block = frames.next(max_rows)?;
                block.map(|block| files[piece.file].bad_records(&block, &mut lines)).transpose()
            })
        }))
    }
}
