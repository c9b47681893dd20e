use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::SchemaRef;
use tablegate_connectors::{FileTable, ScanOptions};
use tablegate_core::{Error, Result};

use super::Batches;

/// Files as a table shows them: without its deleted columns, and with its descriptions.
#[derive(Debug, Clone)]
pub(crate) struct Relation {
    pub(crate) files: FileTable,
    /// The position in the files of each column of the schema.
    pub(crate) columns: Vec<usize>,
    pub(crate) schema: SchemaRef,
}

impl From<FileTable> for Relation {
    fn from(files: FileTable) -> Self {
        let schema = files.schema();
        Self { columns: (0..schema.fields().len()).collect(), schema, files }
    }
}

impl Relation {
    pub(crate) fn empty(schema: SchemaRef) -> Self {
        FileTable::parquet(Vec::new(), schema).into()
    }

    /// All its rows, in order.
    pub(crate) fn batches(&self) -> Result<Batches> {
        let scan = self.files.scan(ScanOptions::new(1).projection(self.columns.clone()))?;
        let schema = self.schema.clone();
        let batches = (0..scan.partitions()).flat_map(move |partition| scan.read(partition));
        Ok(Box::new(batches.map(move |batch| relabel(batch?, &schema))))
    }
}

pub(crate) fn relabel(batch: RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let (_, columns, rows) = batch.into_parts();
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    RecordBatch::try_new_with_options(schema.clone(), columns, &options)
        .map_err(|error| Error::input(format!("the rows do not have the table's types: {error}")))
}
