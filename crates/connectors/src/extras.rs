//! The columns that come from where a row is: Hive partitions, `_file` and `_line`.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::{cast, take};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use arrow::error::ArrowError;
use serde::{Deserialize, Serialize};
use tablegate_core::names::{self, Match};
use tablegate_core::{Error, Result, Warning};

use crate::bad::misfit;
use crate::columns::{Columns, Positions};
use crate::decode::{Origin, decode};
use crate::file::InputFile;
use crate::infer::Evidence;
use crate::paths::percent_decoded;
use crate::scan::{self, Scan, ScanOptions};

const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";
pub(crate) const ORIGIN: [&str; 2] = ["_file", "_line"];

/// Columns after those of the data.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Extras {
    fields: Vec<Field>,
    /// For each field but `_line`, which is last, its value in each file.
    values: Vec<Vec<Option<String>>>,
}

impl Extras {
    pub(crate) fn new(
        files: &[InputFile],
        data: &Schema,
        declared: &[(String, DataType)],
        with_origin: bool,
        warnings: &mut Vec<Warning>,
    ) -> Result<Self> {
        let data_names = || data.fields().iter().map(|field| field.name().as_str());
        // Some writers also keep a partition's column inside its files.
        let is_new = |key: &str| matches!(names::resolve(key, data_names()), Match::Missing);
        let keys: Vec<Vec<_>> = files
            .iter()
            .map(|file| partitions(file).filter(|(key, _)| is_new(key)).collect())
            .collect();
        let mut columns = Columns::default();
        let positions = files
            .iter()
            .zip(&keys)
            .map(|(file, keys)| columns.add(file, keys.iter().map(|(key, _)| &**key)));
        let positions: Vec<Positions> = positions.collect::<Result<_>>()?;
        warnings.extend(columns.warnings(files.iter().zip(&positions), declared));

        let mut extras = Self::default();
        for (column, (name, declared)) in
            columns.names.iter().zip(columns.declared(declared)?).enumerate()
        {
            let cells =
                positions.iter().zip(&keys).map(|(at, keys)| keys[at.of(column)?].1.as_deref());
            let cells: Vec<_> = cells.collect();
            let data_type = declared.unwrap_or_else(|| {
                Evidence::of(cells.iter().flatten().map(|it| it.as_bytes())).data_type()
            });
            decode(cells.iter().map(|cell| cell.map(str::as_bytes)), &data_type, Origin::Declared)
                .map_err(|at| {
                    misfit(name, &data_type, cells[at].unwrap_or_default()).context(&files[at])
                })?;
            extras.fields.push(Field::new(name, data_type, true));
            extras.values.push(cells.into_iter().map(|cell| cell.map(str::to_owned)).collect());
        }
        if with_origin {
            let mut taken = data_names().chain(columns.names.iter().map(String::as_str));
            if let Some(name) =
                taken.find(|name| ORIGIN.iter().any(|it| it.eq_ignore_ascii_case(name)))
            {
                return Err(Error::input(format!(
                    "the files have a column `{name}`, which `with_origin` would add"
                ))
                .with_help("rename the column, or remove `with_origin`")
                .about("with_origin"));
            }
            return Ok(
                extras.with_origin(files.iter().map(|file| file.name().to_owned()).collect())
            );
        }
        Ok(extras)
    }

    /// With `_file` and `_line`, for files of these names.
    pub(crate) fn with_origin(mut self, files: Vec<String>) -> Self {
        let [file, line] = ORIGIN;
        self.fields.extend([
            Field::new(file, DataType::Utf8, true),
            Field::new(line, DataType::Int64, true),
        ]);
        self.values.push(files.into_iter().map(Some).collect());
        self
    }

    pub(crate) fn len(&self) -> usize {
        self.fields.len()
    }

    pub(crate) fn partition_columns(&self) -> Vec<String> {
        let names = self.fields.iter().map(|field| field.name().clone());
        names.filter(|name| !ORIGIN.contains(&name.as_str())).collect()
    }

    pub(crate) fn schema(&self, data: SchemaRef) -> SchemaRef {
        if self.fields.is_empty() {
            return data;
        }
        let extra = self.fields.iter().cloned().map(Arc::new);
        Arc::new(Schema::new(data.fields().iter().cloned().chain(extra).collect::<Vec<_>>()))
    }

    /// Those of only these files.
    pub(crate) fn of_files(&self, files: Range<usize>) -> Self {
        let values = self.values.iter().map(|values| values[files.clone()].to_vec());
        Self { fields: self.fields.clone(), values: values.collect() }
    }

    /// The options by which the data is read for a scan with these.
    pub(crate) fn of_data(&self, data: &SchemaRef, options: &ScanOptions) -> Result<ScanOptions> {
        let width = data.fields().len();
        let (columns, _) = options.output(&self.schema(data.clone()), |_| DataType::Utf8)?;
        let mut of_data =
            options.clone().projection(columns.iter().copied().filter(|&it| it < width).collect());
        of_data.lines = columns.contains(&(width + self.values.len()));
        Ok(of_data)
    }

    /// Has `scan_data` read the columns of the data that are asked for, and adds the others.
    pub(crate) fn scan(
        self: &Arc<Self>,
        data: SchemaRef,
        options: &ScanOptions,
        scan_data: impl FnOnce(&ScanOptions) -> Result<Scan>,
    ) -> Result<Scan> {
        if self.fields.is_empty() {
            return scan_data(options);
        }
        let width = data.fields().len();
        let scan = scan_data(&self.of_data(&data, options)?)?;
        let (columns, asked) = options.output(&self.schema(data), |_| DataType::Utf8)?;

        let read = scan.schema();
        let mut read = read.fields().iter();
        let fields = columns.iter().zip(asked.fields());
        let fields = fields
            .filter_map(|(&column, field)| if column < width { read.next() } else { Some(field) });
        let schema = Arc::new(Schema::new(fields.cloned().collect::<Vec<_>>()));
        let extras = self.clone();
        Ok(scan.map(schema.clone(), move |file, batch: RecordBatch| {
            let (mut next, rows) = (0, batch.num_rows());
            let arrays = columns.iter().zip(schema.fields()).map(|(&column, field)| {
                match column.checked_sub(width).map(|extra| extras.values.get(extra)) {
                    None => {
                        next += 1;
                        Ok(batch.column(next - 1).clone())
                    }
                    Some(None) => Ok(batch.column(batch.num_columns() - 1).clone()),
                    Some(Some(values)) => {
                        let cell = std::iter::once(values[file].as_deref().map(str::as_bytes));
                        let value = decode(
                            cell,
                            extras.fields[column - width].data_type(),
                            Origin::Declared,
                        )
                        .map_err(|_| ArrowError::ParseError(field.name().clone()))?;
                        let value = cast(&value, field.data_type())?;
                        take(&value, &UInt32Array::from_value(0, rows), None)
                    }
                }
            });
            let arrays = arrays.collect::<Result<_, _>>().map_err(|error| {
                Error::compute("cannot add a file's own columns").with_detail(error)
            })?;
            scan::batch(&schema, arrays, rows)
        }))
    }
}

/// The `key=value` folders between the source and a file.
fn partitions(file: &InputFile) -> impl Iterator<Item = (String, Option<String>)> {
    let folders = file.name().rsplit_once('/').map_or("", |(folders, _)| folders).split('/');
    let pairs =
        folders.filter_map(|folder| folder.split_once('=')).filter(|(key, _)| !key.is_empty());
    pairs.map(|(key, value)| {
        let is_null = value.is_empty() || value == NULL_PARTITION;
        (percent_decoded(key), (!is_null).then(|| percent_decoded(value)))
    })
}
