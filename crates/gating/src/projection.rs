use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions, new_null_array};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use serde::{Deserialize, Serialize};
use tablegate_core::Error;
use tablegate_sql::{Batches, unnamed};

/// The columns that a gate reads, picked from those that a step makes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Projection {
    pub schema: SchemaRef,
    /// The position of each among the made columns; `None` for a lost column, which is all null.
    pub columns: Vec<Option<usize>>,
}

impl Projection {
    pub fn all(schema: SchemaRef) -> Self {
        Self { columns: (0..schema.fields().len()).map(Some).collect(), schema }
    }

    /// The made columns that it needs, in its own order.
    pub fn read(&self) -> Vec<usize> {
        self.columns.iter().flatten().copied().collect()
    }

    /// The names of the columns that the step has lost.
    pub fn lost(&self) -> impl Iterator<Item = &str> {
        let fields = self.columns.iter().zip(self.schema.fields());
        fields.filter(|(at, _)| at.is_none()).map(|(_, field)| field.name().as_str())
    }

    /// The same, for batches that hold only the columns of [`read`](Self::read).
    pub fn after_read(&self) -> Self {
        let mut next = 0..;
        Self {
            schema: self.schema.clone(),
            columns: self.columns.iter().map(|at| at.and_then(|_| next.next())).collect(),
        }
    }

    /// As [`after_read`](Self::after_read), and then the marks of so many keys.
    pub fn with_marks(&self, keys: usize) -> Self {
        let Self { schema, mut columns } = self.after_read();
        columns.extend((self.read().len()..).take(keys).map(Some));
        let marks = std::iter::repeat_n(unnamed(DataType::Boolean), keys);
        let fields: Vec<_> = schema.fields().iter().cloned().chain(marks).collect();
        Self { schema: Schema::new(fields).into(), columns }
    }

    /// Only its columns at these positions.
    pub fn narrowed(&self, wanted: &[usize]) -> Self {
        let fields: Vec<_> =
            wanted.iter().map(|&at| Arc::clone(&self.schema.fields()[at])).collect();
        Self {
            schema: Arc::new(Schema::new(fields)),
            columns: wanted.iter().map(|&at| self.columns[at]).collect(),
        }
    }

    /// Each column keeps the layout that it came in, and the metadata that tells its file's notation.
    pub fn apply(&self, batches: Batches) -> Batches {
        let (Self { schema, columns }, mut layout) = (self.clone(), Arc::new(Schema::empty()));
        let mut made: Option<SchemaRef> = None;
        Box::new(batches.map(move |batch| {
            let batch = batch?;
            let column = |(at, field): (&Option<usize>, &Arc<Field>)| match at {
                Some(at) => Arc::clone(batch.column(*at)),
                None => new_null_array(field.data_type(), batch.num_rows()),
            };
            let arrays: Vec<_> = columns.iter().zip(schema.fields()).map(column).collect();
            if !made.as_ref().is_some_and(|made| Arc::ptr_eq(made, batch.schema_ref())) {
                let fields = schema.fields().iter().zip(&columns).zip(&arrays);
                let fields = fields.map(|((field, at), array)| {
                    let metadata = at.map(|at| batch.schema_ref().field(at).metadata().clone());
                    Field::new(field.name(), array.data_type().clone(), true)
                        .with_metadata(metadata.unwrap_or_default())
                });
                layout = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
                made = Some(batch.schema());
            }
            let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
            RecordBatch::try_new_with_options(Arc::clone(&layout), arrays, &options)
                .map_err(|error| Error::compute(error.to_string()))
        }))
    }
}
