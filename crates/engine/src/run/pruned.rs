//! External tables of which a run reads only the columns that its expectations need.

use datafusion::arrow::datatypes::SchemaRef;
use tablegate_connector_api::OpenedSource;
use tablegate_core::Result;
use tablegate_gating::{Projection, Rows, Workers};
use tablegate_sql::{Relation, or_error};

/// The way to all the columns of such a table.
pub(super) struct Pruned {
    pub(super) source: OpenedSource,
    /// The columns that the source makes.
    pub(super) made: SchemaRef,
    pub(super) input: Projection,
}

impl Pruned {
    /// The rows with only these of the input's columns.
    pub(super) fn rows(&self, columns: &[usize]) -> (Rows, SchemaRef) {
        let (source, input) = (self.source.clone(), self.input.narrowed(columns));
        let read = input.read();
        let batches = (0..source.partitions()).flat_map(move |at| or_error(source.read(at, &read)));
        (Rows::Batches(input.after_read().apply(Box::new(batches))), input.schema)
    }

    /// Reads the table again, so that the rows which failed a check can be kept whole. No verdict
    /// depends on this second copy.
    pub(super) fn register_whole(self, table: &str, workers: Workers<'_>) -> Result<()> {
        let files =
            workers.spool(table, &mut Rows::Connector(self.source), self.made)?.relation().files;
        let (columns, schema) = (self.input.read(), self.input.schema);
        workers.session.register(table, Relation { files, columns, schema, rows: None })
    }
}
