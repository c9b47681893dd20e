use std::path::PathBuf;

use datafusion::arrow::array::{BooleanArray, BooleanBufferBuilder, RecordBatch};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::compute::filter_record_batch;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use tablegate_connectors::FileTable;
use tablegate_core::Result;
use tablegate_sql::{Batches, Relation, Resources, slice};
use tablegate_store::{DataFile, Store, TableVersion, Transaction};

use super::{RUN_ID, RowKeys, Segments, arrow_error};

/// A table's rows as files, which in a check lie partly in the store and partly in a scratch folder.
#[derive(Debug, Clone)]
pub struct TableFiles {
    /// A file may lack some of these columns, which are then null in its rows.
    pub schema: SchemaRef,
    files: Vec<(PathBuf, DataFile)>,
}

impl TableFiles {
    pub fn of(store: &Store, table: &TableVersion) -> Self {
        let files = store.paths(table).into_iter().zip(table.files().iter().cloned());
        Self { schema: table.schema(), files: files.collect() }
    }

    pub fn empty(schema: SchemaRef) -> Self {
        Self { schema, files: Vec::new() }
    }

    pub fn rows(&self) -> u64 {
        self.files.iter().map(|(_, file)| file.rows()).sum()
    }

    pub fn relation(&self) -> Relation {
        let paths = self.files.iter().map(|(path, _)| path.clone());
        FileTable::parquet(paths.collect(), self.schema.clone()).into()
    }

    /// Whether the two have the same columns and rows, in whatever order and from whichever runs.
    pub fn has_same_rows(&self, other: &Self, resources: &Resources) -> Result<bool> {
        if (self.rows(), &self.schema) != (other.rows(), &other.schema) {
            return Ok(false);
        }
        let compared: Vec<_> =
            self.schema.fields().iter().filter(|field| field.name() != RUN_ID).cloned().collect();
        match RowKeys::new(Schema::new(compared).into()) {
            Ok(mut keys) if !keys.schema.fields().is_empty() => {
                Ok(keys.digest(self, resources)? == keys.digest(other, resources)?)
            }
            // Rows of a type that cannot be compared count as new.
            _ => Ok(false),
        }
    }

    /// Its rows from this one on.
    pub fn rows_from(mut self, mut start: u64, resources: &Resources) -> Result<Batches> {
        let mut passed = 0;
        while let Some(rest) =
            self.files.get(passed).and_then(|(_, file)| start.checked_sub(file.rows()))
        {
            (start, passed) = (rest, passed + 1);
        }
        self.files.drain(..passed);
        let resources = resources.clone();
        Ok(Box::new(
            slice(self.relation().batches()?, start..u64::MAX)
                .map(move |batch| resources.keep_going().and(batch)),
        ))
    }

    /// The rows of each input file, which must not share a data file with those of another.
    pub fn split<'a>(&self, segments: &'a Segments) -> Vec<(&'a str, Self)> {
        let mut files = self.files.iter().cloned();
        let parts = segments.iter().filter_map(|(input, mut rows)| {
            let mut part = Self::empty(self.schema.clone());
            while rows > 0 {
                let (path, file) = files.next()?;
                rows = rows.saturating_sub(file.rows());
                part.files.push((path, file));
            }
            Some((input?, part))
        });
        parts.collect()
    }

    pub fn extend(&mut self, later: Self) {
        self.files.extend(later.files);
    }

    /// Adds files that a writer of `transaction` has finished.
    pub fn add(&mut self, files: Vec<DataFile>, transaction: &Transaction) {
        let root = transaction.store().root();
        self.files.extend(files.into_iter().map(|file| (root.join(file.path()), file)));
    }

    pub fn stage(&self, table: &str, transaction: &Transaction) -> Result<()> {
        transaction.stage(
            table,
            &self.schema,
            self.files.iter().map(|(_, file)| file.clone()).collect(),
        )
    }

    /// A bit for each row, from a function of batches that hold the columns of `schema`.
    pub fn mask(
        &self,
        schema: &SchemaRef,
        resources: &Resources,
        mut bits: impl FnMut(&RecordBatch) -> Result<BooleanBuffer>,
    ) -> Result<BooleanBuffer> {
        let mut mask = BooleanBufferBuilder::new(self.rows() as usize);
        for batch in (Self { schema: schema.clone(), ..self.clone() }).relation().batches()? {
            mask.append_buffer(&bits(&resources.keep_going().and(batch)?)?);
        }
        Ok(mask.finish())
    }

    /// Keeps the rows whose bit is set. Only a file that loses some but not all is written again.
    pub fn retain(
        &mut self,
        mask: &BooleanBuffer,
        table: &str,
        transaction: &Transaction,
        resources: &Resources,
    ) -> Result<()> {
        let mut start = 0;
        for (path, file) in std::mem::take(&mut self.files) {
            let own = mask.slice(start, file.rows() as usize);
            start += own.len();
            match own.count_set_bits() {
                0 => {}
                all if all == own.len() => self.files.push((path, file)),
                _ => {
                    let mut writer = transaction.staging().writer(table, &self.schema)?;
                    let mut read = 0;
                    for batch in Relation::from(FileTable::parquet(vec![path], self.schema.clone()))
                        .batches()?
                    {
                        let batch = resources.keep_going().and(batch)?;
                        let kept = BooleanArray::new(own.slice(read, batch.num_rows()), None);
                        read += batch.num_rows();
                        writer.write(&filter_record_batch(&batch, &kept).map_err(arrow_error)?)?;
                    }
                    self.add(writer.finish()?, transaction);
                }
            }
        }
        Ok(())
    }
}
