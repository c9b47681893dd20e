//! The table of records that cannot be read.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use tablegate_core::{Code, Error, Result};

use crate::file::InputFile;
use crate::scan;
use crate::types::type_name;

pub(crate) struct BadRecord {
    pub(crate) line: u64,
    pub(crate) column: Option<String>,
    /// Its detail, which may hold a cell, is left out of the table.
    pub(crate) error: Error,
    pub(crate) text: String,
}

pub(crate) fn schema() -> SchemaRef {
    let text = |name| Field::new(name, DataType::Utf8, true);
    let line = Field::new("line", DataType::Int64, true);
    Arc::new(Schema::new(vec![
        text("file"),
        line,
        text("column_name"),
        text("reason"),
        text("text"),
    ]))
}

pub(crate) fn batch(file: &InputFile, records: &[BadRecord]) -> Result<RecordBatch> {
    let reason = |record: &BadRecord| record.error.clone().without_detail().to_string();
    let columns: [ArrayRef; 5] = [
        Arc::new(StringArray::new_repeated(file.name(), records.len())),
        Arc::new(Int64Array::from_iter_values(records.iter().map(|record| record.line as i64))),
        Arc::new(StringArray::from_iter(records.iter().map(|record| record.column.as_deref()))),
        Arc::new(StringArray::from_iter_values(records.iter().map(reason))),
        Arc::new(StringArray::from_iter_values(records.iter().map(|record| &record.text))),
    ];
    scan::batch(&schema(), columns.into(), records.len())
}

/// A cell of text that is not of its column's type.
pub(crate) fn misfit(column: &str, expected: &DataType, cell: &str) -> Error {
    let error =
        Error::input(format!("a cell of `{column}` is not of its type, {}", type_name(expected)))
            .with_detail(quoted(cell));
    let cell = cell.trim().as_bytes();
    if expected.is_temporal() && crate::spelling::is_local_date(cell) {
        error
            .with_help("set `date_format` to say how dates are written, such as `%d/%m/%Y`")
            .with_code(Code::DoubtfulInput)
    } else if expected.is_numeric() && cell.contains(&b',') {
        error
            .with_help("set `decimal` to `comma` or `point` to say what a comma means")
            .with_code(Code::DoubtfulInput)
    } else {
        error
    }
}

/// A cell as a message's detail shows it: on one line, and not too long.
pub(crate) fn quoted(cell: &str) -> String {
    let shown: String = cell.chars().take(80).collect();
    format!("{shown:?}{}", if shown.len() < cell.len() { "..." } else { "" })
}
