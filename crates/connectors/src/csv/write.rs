//! Writes batches as delimited text.

use std::io::Write;

use arrow::array::{Array, RecordBatch};
use arrow::datatypes::{DataType, SchemaRef};
use arrow::error::ArrowError;
use arrow::util::display::ArrayFormatter;
use tablegate_core::Result;

use crate::json::push_json;
use crate::sink::{STRICT, io_failure, value_failure};
use crate::types::logical;

/// Writes a header and rows as CSV. A null is an empty cell, empty text is `""`, and a nested value
/// is JSON.
pub fn write_csv(
    out: impl Write,
    schema: SchemaRef,
    batches: impl Iterator<Item = Result<RecordBatch>>,
) -> Result<()> {
    write(out, b',', false, b"", &schema, batches)
}

/// Writes a file for other programs. Most take a blank line for no record, so a null that is alone
/// in its row is `""`.
pub(crate) fn write_delimited(
    out: impl Write,
    delimiter: u8,
    inert: bool,
    schema: &SchemaRef,
    batches: impl Iterator<Item = Result<RecordBatch>>,
) -> Result<()> {
    let null: &[u8] = if schema.fields().len() == 1 { b"\"\"" } else { b"" };
    write(out, delimiter, inert, null, schema, batches)
}

fn write(
    mut out: impl Write,
    delimiter: u8,
    inert: bool,
    null: &[u8],
    schema: &SchemaRef,
    batches: impl Iterator<Item = Result<RecordBatch>>,
) -> Result<()> {
    let mut text = Vec::new();
    for (at, field) in schema.fields().iter().enumerate() {
        text.extend((at > 0).then_some(delimiter));
        push_text(&mut text, field.name(), delimiter, inert);
    }
    text.push(b'\n');
    for batch in batches {
        push_rows(&mut text, &batch?, delimiter, inert, null).map_err(value_failure)?;
        out.write_all(&text).map_err(io_failure)?;
        text.clear();
    }
    out.write_all(&text).and_then(|()| out.flush()).map_err(io_failure)
}

fn push_rows(
    text: &mut Vec<u8>,
    batch: &RecordBatch,
    delimiter: u8,
    inert: bool,
    null: &[u8],
) -> Result<(), ArrowError> {
    let formatters = batch.columns().iter().map(|array| ArrayFormatter::try_new(array, &STRICT));
    let formatters = formatters.collect::<Result<Vec<_>, _>>()?;
    let nulls: Vec<_> = batch.columns().iter().map(|array| array.logical_nulls()).collect();
    let is_text = |data_type| logical(data_type) == DataType::Utf8;
    let inert: Vec<_> = batch.columns().iter().map(|it| inert && is_text(it.data_type())).collect();
    let mut cell = String::new();
    for row in 0..batch.num_rows() {
        for (at, array) in batch.columns().iter().enumerate() {
            text.extend((at > 0).then_some(delimiter));
            if nulls[at].as_ref().is_some_and(|nulls| nulls.is_null(row)) {
                text.extend_from_slice(null);
                continue;
            }
            cell.clear();
            if array.data_type().is_nested() {
                push_json(&mut cell, array, row)?;
            } else {
                formatters[at].value(row).write(&mut cell)?;
            }
            push_text(text, &cell, delimiter, inert[at]);
        }
        text.push(b'\n');
    }
    Ok(())
}

fn push_text(text: &mut Vec<u8>, cell: &str, delimiter: u8, inert: bool) {
    if inert && cell.starts_with(['=', '+', '-', '@', '\t', '\r']) {
        push_cell(text, &format!("'{cell}"), delimiter);
    } else {
        push_cell(text, cell, delimiter);
    }
}

/// Other usual delimiters are quoted too, for readers that detect the delimiter.
pub(crate) fn push_cell(text: &mut Vec<u8>, cell: &str, delimiter: u8) {
    let is_special =
        |byte| byte == delimiter || matches!(byte, b'"' | b'\r' | b'\n' | b';' | b'\t' | b'|');
    if cell.trim_ascii().is_empty() || cell.starts_with('\u{feff}') || cell.bytes().any(is_special)
    {
        text.push(b'"');
        text.extend(cell.replace('"', "\"\"").bytes());
        text.push(b'"');
    } else {
        text.extend_from_slice(cell.as_bytes());
    }
}
