//! The groups of an incremental aggregate that must be computed again.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, new_empty_array};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::datatypes::{FieldRef, Schema};
use datafusion::common::ScalarValue;
use datafusion::prelude::{DataFrame, ident, lit};
use foldhash::HashSet;
use tablegate_core::Result;
use tablegate_sql::{GroupKeys, Resources, Session, running_error};

use crate::{RowKeys, TableFiles, arrow_error};

/// A key column with more changed values than this is not worth a filter.
const MOST_VALUES: usize = 10_000;

/// The groups in which each of some key columns has one of some values. With no column, that is all.
#[derive(Clone, Default)]
pub struct StaleGroups(Vec<Column>);

#[derive(Clone)]
struct Column {
    field: FieldRef,
    /// The input's column that it copies.
    input: Option<String>,
    values: ArrayRef,
}

impl StaleGroups {
    /// At least the groups of the rows that `keys` reads.
    pub fn of(keys: GroupKeys, session: &Session) -> Result<Self> {
        let execution = session.prepare(keys.frame)?;
        let schema = tablegate_store::stored_schema(&execution.schema());
        let mut found = vec![Some(HashSet::default()); keys.inputs.len()];
        for batch in execution.into_batches() {
            for (values, column) in found.iter_mut().zip(batch?.columns()) {
                for row in 0..column.len() {
                    let value = ScalarValue::try_from_array(column, row).map_err(running_error)?;
                    values.iter_mut().for_each(|values| _ = values.insert(value.clone()));
                    values.take_if(|values| values.len() > MOST_VALUES);
                }
            }
        }
        let columns = schema.fields().iter().zip(keys.inputs).zip(found).filter_map(
            |((field, input), values)| {
                let values = match values? {
                    none if none.is_empty() => Ok(new_empty_array(field.data_type())),
                    some => ScalarValue::iter_to_array(some).map_err(running_error),
                };
                let values = values.and_then(|it| {
                    datafusion::arrow::compute::cast(&it, field.data_type()).map_err(arrow_error)
                });
                Some(values.map(|values| Column { field: field.clone(), input, values }))
            },
        );
        columns.collect::<Result<_>>().map(Self)
    }

    /// Leaves out the files of the input that have no row of these groups.
    pub fn prune(&self, input: &mut TableFiles) {
        for Column { field, input: name, values } in &self.0 {
            let own = name.as_ref().and_then(|name| input.schema.fields().find(name));
            if let Some(own) =
                own.map(|(_, own)| own.clone()).filter(|own| own.data_type() == field.data_type())
            {
                input.prune(&own, values);
            }
        }
    }

    /// The rows of a query that are in these groups.
    pub fn filter(&self, mut frame: DataFrame) -> Result<DataFrame> {
        for Column { field, values, .. } in &self.0 {
            let known = (0..values.len()).filter(|&row| values.is_valid(row));
            let listed = known.map(|row| ScalarValue::try_from_array(values, row).map(lit));
            let listed = ident(field.name())
                .in_list(listed.collect::<Result<_, _>>().map_err(running_error)?, false);
            let is_null = ident(field.name()).is_null().and(lit(values.null_count() > 0));
            frame = frame.filter(listed.or(is_null)).map_err(running_error)?;
        }
        Ok(frame)
    }

    /// A bit for each committed row: whether it is in another group.
    pub fn spares(&self, table: &TableFiles, resources: &Resources) -> Result<BooleanBuffer> {
        let mut stays = BooleanBuffer::new_unset(table.rows() as usize);
        for Column { field, values, .. } in &self.0 {
            let keys = RowKeys::new(Arc::new(Schema::new([field.clone()])))?;
            let values = RecordBatch::try_new(keys.schema.clone(), vec![values.clone()])
                .map_err(arrow_error);
            stays = &stays | &keys.lacking(table, Box::new(std::iter::once(values)), resources)?;
        }
        Ok(stays)
    }
}
