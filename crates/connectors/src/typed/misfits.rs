//! Sets aside the rows with a value that is not of its declared type.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::Field;
use tablegate_core::{Error, Result};

use super::convert::convert;
use crate::bad::{self, BadRecord};
use crate::file::InputFile;
use crate::json::push_json;
use crate::types::{logical, type_name};

pub(crate) fn misfit(field: &Field) -> Error {
    let (name, expected) = (field.name(), type_name(&logical(field.data_type())));
    Error::input(format!("a value of `{name}` does not fit its type, {expected}"))
}

/// The rows of a batch that have such a value, each with the first column that does.
pub(crate) struct Misfits<'a>(BTreeMap<usize, &'a Field>);

impl<'a> Misfits<'a> {
    pub(crate) fn find(columns: impl Iterator<Item = (&'a ArrayRef, &'a Field)>) -> Self {
        let mut rows = BTreeMap::new();
        for (array, field) in columns {
            let Err(first) = convert(array, field.data_type()) else { continue };
            for row in first..array.len() {
                if convert(&array.slice(row, 1), field.data_type()).is_err() {
                    rows.entry(row).or_insert(field);
                }
            }
        }
        Self(rows)
    }

    pub(crate) fn has(&self, row: usize) -> bool {
        self.0.contains_key(&row)
    }

    pub(crate) fn remove_from(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        if self.0.is_empty() {
            return Ok(batch.clone());
        }
        let kept: BooleanArray = (0..batch.num_rows()).map(|row| Some(!self.has(row))).collect();
        filter_record_batch(batch, &kept)
            .map_err(|error| Error::compute("cannot set rows aside").with_detail(error))
    }

    /// The rows as bad records, whose text is JSON.
    pub(crate) fn records(
        &self,
        file: &InputFile,
        batch: &RecordBatch,
        first_line: u64,
    ) -> Result<RecordBatch> {
        let row: ArrayRef = Arc::new(arrow::array::StructArray::from(batch.clone()));
        let records = self.0.iter().map(|(&at, field)| {
            let mut text = String::new();
            // A value that cannot be shown only cuts the text short.
            let _ = push_json(&mut text, &row, at);
            BadRecord {
                line: first_line + at as u64,
                column: Some(field.name().clone()),
                error: misfit(field),
                text,
            }
        });
        bad::batch(file, &records.collect::<Vec<_>>())
    }
}
