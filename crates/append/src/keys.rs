use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::arrow::row::{RowConverter, Rows, SortField};
use tablegate_core::Result;
use tablegate_sql::Resources;

use super::{TableFiles, arrow_error};

/// A set of rows of some columns, in which a null equals a null.
pub struct RowKeys {
    pub schema: SchemaRef,
    converter: RowConverter,
    keys: HashSet<Box<[u8]>>,
}

impl RowKeys {
    pub fn new(schema: SchemaRef) -> Result<Self> {
        let fields = schema.fields().iter().map(|field| SortField::new(field.data_type().clone()));
        let converter = RowConverter::new(fields.collect()).map_err(arrow_error)?;
        Ok(Self { schema, converter, keys: HashSet::new() })
    }

    fn rows(&self, batch: &RecordBatch) -> Result<Rows> {
        self.converter.convert_columns(batch.columns()).map_err(arrow_error)
    }

    pub fn add(&mut self, table: &TableFiles, resources: &Resources) -> Result<()> {
        let mut table = table.clone();
        table.schema = self.schema.clone();
        table.rows_from(0, resources)?.try_for_each(|batch| self.add_batch(&batch?))
    }

    pub fn add_batch(&mut self, batch: &RecordBatch) -> Result<()> {
        for row in &self.rows(batch)? {
            if !self.keys.contains(row.data()) {
                self.keys.insert(row.data().into());
            }
        }
        Ok(())
    }

    /// A bit for each row of a table: whether the set lacks it.
    pub fn lacks(&mut self, table: &TableFiles, resources: &Resources) -> Result<BooleanBuffer> {
        if self.keys.is_empty() {
            return Ok(BooleanBuffer::new_set(table.rows() as usize));
        }
        self.each(table, resources, |keys, row| !keys.contains(row))
    }

    /// A digest of a table's rows that does not depend on their order.
    pub fn digest(&mut self, table: &TableFiles, resources: &Resources) -> Result<[u64; 2]> {
        let mut sums = [0_u64; 2];
        self.each(table, resources, |_, row| {
            let mut hasher = DefaultHasher::new();
            row.hash(&mut hasher);
            for sum in &mut sums {
                hasher.write_u8(1);
                *sum = sum.wrapping_add(hasher.finish());
            }
            true
        })?;
        Ok(sums)
    }

    fn each(
        &mut self,
        table: &TableFiles,
        resources: &Resources,
        mut bit: impl FnMut(&mut HashSet<Box<[u8]>>, &[u8]) -> bool,
    ) -> Result<BooleanBuffer> {
        table.mask(&self.schema.clone(), resources, |batch| {
            let rows = self.rows(batch)?;
            Ok(rows.iter().map(|row| bit(&mut self.keys, row.data())).collect())
        })
    }
}
