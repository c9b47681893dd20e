use datafusion::arrow::array::{RecordBatch, RecordBatchOptions, UInt32Array};
use datafusion::arrow::compute::take;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::prelude::DataFrame;
use tablegate_connectors::{FileTable, ScanOptions};
use tablegate_core::{Error, Result};
use tablegate_store::stored_schema;

use super::Batches;
use crate::planning_error;

/// Files as a table shows them: without its deleted columns, and with its descriptions.
#[derive(Debug, Clone)]
pub struct Relation {
    pub files: FileTable,
    /// The position in the files of each column of the schema.
    pub columns: Vec<usize>,
    pub schema: SchemaRef,
    /// Its row count, if it has too many files to read their footers for that.
    pub rows: Option<u64>,
}

impl From<FileTable> for Relation {
    fn from(files: FileTable) -> Self {
        let schema = files.schema();
        Self { columns: (0..schema.fields().len()).collect(), schema, files, rows: None }
    }
}

impl Relation {
    pub fn empty(schema: SchemaRef) -> Self {
        FileTable::parquet(Vec::new(), schema).into()
    }

    /// The same rows with only those of these columns that it has.
    pub fn only(&self, names: &[&str]) -> Self {
        let fields = self.schema.fields().iter().zip(&self.columns);
        let (fields, columns): (Vec<_>, _) = fields
            .filter(|it| names.contains(&it.0.name().as_str()))
            .map(|it| (it.0.clone(), it.1))
            .unzip();
        Self { columns, schema: Schema::new(fields).into(), ..self.clone() }
    }

    /// About how many bytes a row has in these of its columns, going by the first batch. Files that
    /// cannot be read are an error of the query that reads them.
    pub(crate) fn row_bytes(&self, columns: &[usize], options: ScanOptions) -> Option<usize> {
        let in_files = columns.iter().map(|&at| self.columns[at]).collect();
        let batch = self.files.scan(options.projection(in_files)).ok()?.read(0).next()?.ok()?;
        // A slice of a list would count the elements of all the rows around it.
        let rows = UInt32Array::from_iter_values(0..batch.num_rows() as u32);
        let bytes = |column| take(column, &rows, None).ok()?.to_data().get_slice_memory_size().ok();
        let sizes = batch.columns().iter().map(|column| bytes(column.as_ref()));
        sizes.sum::<Option<usize>>()?.checked_div(batch.num_rows())
    }

    /// All its rows, in order.
    pub fn batches(&self) -> Result<Batches> {
        let scan = self.files.scan(ScanOptions::new(1).projection(self.columns.clone()))?;
        let schema = self.schema.clone();
        let batches = (0..scan.partitions()).flat_map(move |partition| scan.read(partition));
        Ok(Box::new(batches.map(move |batch| relabel(batch?, &schema))))
    }
}

pub fn relabel(batch: RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let (_, columns, rows) = batch.into_parts();
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    RecordBatch::try_new_with_options(schema.clone(), columns, &options)
        .map_err(|error| Error::input(format!("the rows do not have the table's types: {error}")))
}

/// The key of a field's metadata that holds its description.
pub const DESCRIPTION: &str = "description";

/// The schema that a frame's rows will be stored with. Its types are final only after analysis.
pub fn schema_of(frame: &DataFrame) -> Result<SchemaRef> {
    let (state, plan) = frame.clone().into_parts();
    let plan = state.analyzer().execute_and_check(plan, state.config_options(), |_, _| {});
    let schema = stored_schema(plan.map_err(planning_error)?.schema().as_arrow());
    // A description is of one table's column, and DataFusion carries it into every query.
    let fields = schema.fields().iter().map(|field| {
        let mut field = field.as_ref().clone();
        field.metadata_mut().remove(DESCRIPTION);
        field
    });
    Ok(Schema::new(fields.collect::<Vec<_>>()).into())
}
