//! A source of whole numbers and their squares, which a project file names with `kind: sequence`.

use std::fmt;
use std::num::NonZeroU32;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use tablegate::arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, UInt64Array};
use tablegate::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use tablegate::connector::{Batches, SourceConnector, SourceContext, SourceTable};
use tablegate::{Error, Result};

const PARTITION_ROWS: u64 = 8192;

/// The numbers from 1, each with its square.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Sequence {
    /// The last number.
    last: NonZeroU32,
}

impl SourceConnector for Sequence {
    /// A source in a database would connect here, and ask for the table's columns.
    fn open(&self, _: &SourceContext<'_>) -> Result<Box<dyn SourceTable>> {
        Ok(Box::new(Numbers { last: self.last.get().into() }))
    }
}

impl fmt::Display for Sequence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the sequence to {}", self.last)
    }
}

struct Numbers {
    last: u64,
}

impl SourceTable for Numbers {
    fn schema(&self) -> SchemaRef {
        let fields = ["n", "square"].map(|name| Field::new(name, DataType::UInt64, false));
        Arc::new(Schema::new(fields.to_vec()))
    }

    fn partitions(&self) -> usize {
        self.last.div_ceil(PARTITION_ROWS) as usize
    }

    fn read(&self, partition: usize) -> Result<Batches> {
        self.read_columns(partition, &[0, 1])
    }

    /// This is optional. It saves computing a column that the project has deleted.
    fn read_columns(&self, partition: usize, columns: &[usize]) -> Result<Batches> {
        let before = partition as u64 * PARTITION_ROWS;
        let numbers = before + 1..=self.last.min(before + PARTITION_ROWS);
        let column = |at: &usize| -> ArrayRef {
            let values = numbers.clone().map(|n| if *at == 0 { n } else { n * n });
            Arc::new(UInt64Array::from_iter_values(values))
        };
        let options = RecordBatchOptions::new().with_row_count(Some(numbers.clone().count()));
        let batch = self.schema().project(columns).and_then(|schema| {
            let arrays = columns.iter().map(column).collect();
            RecordBatch::try_new_with_options(Arc::new(schema), arrays, &options)
        });
        Ok(Box::new(std::iter::once(batch.map_err(|cause| Error::input(cause.to_string())))))
    }
}
