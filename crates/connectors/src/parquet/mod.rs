//! Parquet. Floats' statistics leave NaN out, so they are neither read nor written.

mod footer;
mod lanes;
mod pieces;
mod read;
mod widths;
mod write;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use arrow_schema::extension::Uuid;
use serde::{Deserialize, Serialize};
use tablegate_core::{Result, Warning};

use self::footer::Footer;
pub(crate) use self::write::write_parquet;
use crate::columns::{Columns, Positions};
use crate::file::InputFile;
use crate::scan::ScanOptions;
use crate::settings::Options;
use crate::table::{ColumnStatistics, Statistics};
use crate::typed::column_type;
use crate::types::logical;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct ParquetTable {
    schema: SchemaRef,
    /// Columns that a scan reads, asked for or not, where a file has them as another type.
    declared: Vec<usize>,
    /// The files whose footers are yet to be read.
    paths: Vec<PathBuf>,
    /// For a portion, its files, whose footers another process reads again.
    placed: Vec<(InputFile, Positions)>,
    /// For a portion, its one partition.
    assigned: Option<Vec<pieces::Piece>>,
    #[serde(skip)]
    footers: OnceLock<Arc<[Footer]>>,
    /// The index of its first file among those that were opened with it.
    first_file: usize,
    /// Whether rows that do not fit a declared type are set aside.
    is_lenient: bool,
    /// The rows that a scan gives, once one has had to count them.
    #[serde(skip)]
    converted_rows: OnceLock<Option<u64>>,
}

impl ParquetTable {
    pub(crate) fn open(
        files: Vec<InputFile>,
        declared: &[(String, DataType)],
        options: &Options,
        warnings: &mut Vec<Warning>,
    ) -> Result<Self> {
        let (mut columns, is_lenient) = (Columns::default(), options.is_lenient);
        let mut footers = Footer::read_all(&files, &options.allowance)?;
        for footer in &mut footers {
            let names = footer.schema.fields().iter().map(|field| field.name().as_str());
            footer.positions = columns.add(&footer.input, names)?;
        }
        let footers = Arc::<[_]>::from(footers);
        warnings.extend(
            columns.warnings(
                footers.iter().map(|footer| (&footer.input, &footer.positions)),
                declared,
            ),
        );
        let declared = columns.declared(declared)?;
        let fields = columns.names.iter().enumerate().map(|(column, name)| {
            let data_type =
                column_type(name, declared[column].as_ref(), types_of(&footers, column));
            let field = Field::new(name, data_type?, true);
            let is_uuid = field.data_type() == &DataType::FixedSizeBinary(16)
                && footers.iter().any(|footer| footer.is_uuid(column));
            Ok(if is_uuid { field.with_extension_type(Uuid) } else { field })
        });
        Ok(Self {
            declared: (0..declared.len()).filter(|&column| declared[column].is_some()).collect(),
            footers: footers.clone().into(),
            is_lenient,
            ..Self::of(Arc::new(Schema::new(fields.collect::<Result<Vec<_>>>()?)))
        })
    }

    /// With no files.
    fn of(schema: SchemaRef) -> Self {
        Self {
            schema,
            declared: Vec::new(),
            paths: Vec::new(),
            placed: Vec::new(),
            assigned: None,
            footers: OnceLock::new(),
            first_file: 0,
            is_lenient: false,
            converted_rows: OnceLock::new(),
        }
    }

    /// Read as this one is, and with no files.
    fn alike(&self) -> Self {
        Self {
            declared: self.declared.clone(),
            is_lenient: self.is_lenient,
            ..Self::of(self.schema())
        }
    }

    pub(crate) fn with_schema(paths: Vec<PathBuf>, schema: &Schema) -> Self {
        let fields = schema
            .fields()
            .iter()
            .map(|field| Field::clone(field).with_data_type(logical(field.data_type())));
        Self { paths, ..Self::of(Arc::new(Schema::new(fields.collect::<Vec<_>>()))) }
    }

    pub(crate) fn per_file(&self) -> impl Iterator<Item = Self> {
        let footers = self.footers.get();
        (0..footers.map_or(self.paths.len(), |footers| footers.len())).map(move |file| Self {
            paths: self.paths.get(file).cloned().into_iter().collect(),
            footers: footers
                .map_or_else(OnceLock::new, |all| Arc::<[_]>::from(&all[file..=file]).into()),
            first_file: self.first_file + file,
            ..self.alike()
        })
    }

    pub(crate) fn inputs(&self) -> Vec<&InputFile> {
        match self.footers.get().filter(|_| self.paths.is_empty()) {
            Some(footers) => footers.iter().map(|footer| &footer.input).collect(),
            None => self.placed.iter().map(|(input, _)| input).collect(),
        }
    }

    pub(crate) fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn footers(&self) -> Result<&Arc<[Footer]>> {
        if let Some(footers) = self.footers.get() {
            return Ok(footers);
        }
        let found = self.paths.iter().map(|path| InputFile::new(path.clone(), Path::new("")));
        let placed = self.placed.iter().map(|(input, _)| Ok(input.clone()));
        let files = found.chain(placed).collect::<Result<Vec<_>>>()?;
        let mut footers = Footer::read_all(&files, &Default::default())?;
        for (at, footer) in footers.iter_mut().enumerate() {
            footer.positions = match self.placed.get(at) {
                Some((_, positions)) => positions.clone(),
                None => {
                    let own: HashMap<_, _> =
                        footer.schema.fields().iter().map(|it| it.name()).zip(0..).collect();
                    self.schema
                        .fields()
                        .iter()
                        .map(|field| own.get(field.name()).copied())
                        .collect()
                }
            };
        }
        Ok(self.footers.get_or_init(|| footers.into()))
    }

    pub(crate) fn statistics(&self) -> Option<Statistics> {
        let footers = self.footers().ok()?;
        // The footers' count would skip the check of a declared type.
        let is_converted = |&column: &usize| {
            footers.iter().any(|footer| footer.differs(column, self.schema.field(column)))
        };
        if self.declared.iter().any(is_converted) {
            let count = || {
                let scan =
                    self.scan(&ScanOptions::new(1).projection(Vec::new()).partitions(1)).ok()?;
                scan.read(0).map(|batch| Some(batch.ok()?.num_rows() as u64)).sum()
            };
            let columns = vec![ColumnStatistics::default(); self.schema.fields().len()];
            return self.converted_rows.get_or_init(count).map(|rows| Statistics { rows, columns });
        }
        let columns = self.schema.fields().iter().enumerate().map(|(column, field)| {
            let is_whole =
                |data_type: &DataType| data_type.is_integer() || data_type == &DataType::Date32;
            let bounds =
                || footers.iter().map(|footer| footer.bounds(column)).collect::<Option<Vec<_>>>();
            let bounds = is_whole(field.data_type()).then(bounds).flatten().unwrap_or_default();
            ColumnStatistics {
                nulls: footers.iter().map(|footer| footer.nulls(column)).sum(),
                bounds: bounds.into_iter().flatten().reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))),
            }
        });
        Some(Statistics {
            rows: footers.iter().map(Footer::rows).sum(),
            columns: columns.collect(),
        })
    }
}

/// Each file that has a column, with the type that it has there.
fn types_of(footers: &[Footer], column: usize) -> impl Iterator<Item = (&InputFile, &DataType)> {
    footers.iter().filter_map(move |footer| Some((&footer.input, footer.data_type(column)?)))
}
