use std::collections::{BTreeSet, HashSet};
use std::mem::discriminant;
use std::path::Path;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::compute::filter_record_batch;
use datafusion::arrow::datatypes::{FieldRef, Schema, SchemaRef};
use tablegate_connectors::{FileTable, ScanOptions};
use tablegate_core::Result;
use tablegate_sql::{Batches, Relation, Resources, or_error, slice};
use tablegate_store::internal::{Bound, bounds_of, check_file};
use tablegate_store::{DataFile, Store, TableVersion, Transaction};

use crate::{RUN_ID, Segments, arrow_error, digest};

/// A query reads the footers of up to so many files to plan by their statistics.
const FEW_FILES: usize = 64;

/// A table's rows as files, which in a check lie partly in the store and partly in a scratch folder.
#[derive(Debug, Clone)]
pub struct TableFiles {
    /// A file may lack some of these columns, which are then null in its rows.
    pub schema: SchemaRef,
    /// Each with the store that it is in.
    files: Vec<(Arc<Path>, DataFile)>,
}

impl TableFiles {
    pub fn of(store: &Store, table: &TableVersion) -> Self {
        let root = Arc::<Path>::from(store.root());
        let files = table.files().iter().map(|file| (root.clone(), file.clone()));
        Self { schema: table.schema(), files: files.collect() }
    }

    pub fn empty(schema: SchemaRef) -> Self {
        Self { schema, files: Vec::new() }
    }

    pub fn rows(&self) -> u64 {
        self.files.iter().map(|(_, file)| file.rows()).sum()
    }

    pub fn relation(&self) -> Relation {
        let paths = self.files.iter().map(|(root, file)| root.join(file.path()));
        let relation = FileTable::parquet(paths.collect(), self.schema.clone()).into();
        Relation { rows: (self.files.len() > FEW_FILES).then(|| self.rows()), ..relation }
    }

    /// The same rows with these columns.
    pub fn read_as(&self, schema: &SchemaRef) -> Self {
        Self { schema: schema.clone(), files: self.files.clone() }
    }

    /// All its rows in order. It opens each file only when it comes to it.
    pub fn batches(&self) -> Batches {
        let table = self.clone();
        Box::new(
            (0..self.files.len()).flat_map(move |at| or_error(table.only(at).relation().batches())),
        )
    }

    /// The rows whose bit is set.
    pub fn selected(&self, mask: BooleanBuffer) -> Batches {
        let mut read = 0;
        Box::new(self.batches().map(move |batch| {
            let batch = batch?;
            let own = BooleanArray::new(mask.slice(read, batch.num_rows()), None);
            read += batch.num_rows();
            filter_record_batch(&batch, &own).map_err(arrow_error)
        }))
    }

    fn only(&self, file: usize) -> Self {
        Self { schema: self.schema.clone(), files: vec![self.files[file].clone()] }
    }

    pub(crate) fn file_rows(&self) -> impl ExactSizeIterator<Item = u64> {
        self.files.iter().map(|(_, file)| file.rows())
    }

    /// The rows of one file, with text as views.
    pub(crate) fn views_of(&self, file: usize) -> Result<Batches> {
        Ok(self
            .only(file)
            .relation()
            .files
            .scan(ScanOptions::new(1).partitions(1).views())?
            .read(0))
    }

    /// Whether the bounds of a column in a file leave room for one of these values. A file that was
    /// written with none may still have those of integers and dates in its footer.
    pub(crate) fn may_hold(
        &self,
        file: usize,
        column: &FieldRef,
        values: &BTreeSet<Bound>,
    ) -> bool {
        let kept = bounds_of(&self.files[file].1, column.name())
            .map(|(low, high)| (low.clone(), high.clone()));
        let in_footer = || {
            let alone = self.only(file).read_as(&Schema::new([column.clone()]).into());
            let (low, high) = alone.relation().files.statistics()?.columns[0].bounds?;
            Some((Bound::Integer(low), Bound::Integer(high)))
        };
        // The column may have had another type when the file was written.
        let is_alike = |(low, _): &(Bound, Bound)| {
            values.first().is_none_or(|it| discriminant(it) == discriminant(low))
        };
        let bounds = kept.or_else(in_footer).filter(is_alike);
        bounds.is_none_or(|(low, high)| values.range(low..).next().is_some_and(|it| *it <= high))
    }

    /// Leaves out the files whose bounds show that a column has none of these values.
    pub fn prune(&mut self, column: &FieldRef, values: &ArrayRef) {
        let Some(values) = Bound::of_each(values).filter(|_| values.null_count() == 0) else {
            return;
        };
        let values = BTreeSet::from_iter(values);
        let kept = (0..self.files.len()).filter(|&at| self.may_hold(at, column, &values));
        self.files = kept.map(|at| self.files[at].clone()).collect();
    }

    /// Its files that `other` does not have.
    pub fn besides(&self, other: &Self) -> Self {
        let theirs: HashSet<_> = other.files.iter().map(|(_, file)| file.path()).collect();
        let own = self.files.iter().filter(|(_, file)| !theirs.contains(file.path()));
        Self { schema: self.schema.clone(), files: own.cloned().collect() }
    }

    /// Whether a footer shows that a column has some value. It is quick, and may miss one.
    pub fn shows_value(&self, column: &FieldRef) -> bool {
        let column = Schema::new([column.clone()]).into();
        let first = (!self.files.is_empty()).then(|| self.only(0).read_as(&column));
        let known = first.and_then(|first| first.relation().files.statistics());
        known.is_some_and(|known| known.columns[0].nulls.is_some_and(|nulls| nulls < known.rows))
    }

    /// Fails if a file is not as it was written, which must be known before its rows are copied.
    pub fn check(&self) -> Result<()> {
        self.files.iter().try_for_each(|(root, file)| check_file(&root.join(file.path()), file))
    }

    /// Whether the two have the same columns and rows, in whatever order and from whichever runs.
    pub fn has_same_rows(&self, other: &Self, resources: &Resources) -> Result<bool> {
        if (self.rows(), &self.schema) != (other.rows(), &other.schema) {
            return Ok(false);
        }
        let compared: Vec<_> =
            self.schema.fields().iter().filter(|field| field.name() != RUN_ID).cloned().collect();
        let compared = Schema::new(compared).into();
        let own = digest(&self.besides(other).read_as(&compared), resources)?;
        // Rows of a type that cannot be compared count as new.
        Ok(own.is_some() && own == digest(&other.besides(self).read_as(&compared), resources)?)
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
            slice(self.batches(), start..u64::MAX)
                .map(move |batch| resources.keep_going().and(batch)),
        ))
    }

    /// The rows of each input file, which must not share a data file with those of another.
    pub fn split<'a>(&self, segments: &'a Segments) -> Vec<(&'a str, Self)> {
        let mut files = self.files.iter().cloned();
        let parts = segments.iter().filter_map(|(input, mut rows)| {
            let mut part = Self::empty(self.schema.clone());
            while rows > 0 {
                let (root, file) = files.next()?;
                rows = rows.saturating_sub(file.rows());
                part.files.push((root, file));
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
        let root = Arc::<Path>::from(transaction.store().root());
        self.files.extend(files.into_iter().map(|file| (root.clone(), file)));
    }

    pub fn stage(&self, table: &str, transaction: &Transaction) -> Result<()> {
        transaction.stage(
            table,
            &self.schema,
            self.files.iter().map(|(_, file)| file.clone()).collect(),
        )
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
        for (root, file) in std::mem::take(&mut self.files) {
            let own = mask.slice(start, file.rows() as usize);
            start += own.len();
            match own.count_set_bits() {
                0 => {}
                all if all == own.len() => self.files.push((root, file)),
                _ => {
                    let mut writer = transaction.staging().writer(table, &self.schema)?;
                    let old = Self { schema: self.schema.clone(), files: vec![(root, file)] };
                    old.check()?;
                    for batch in old.selected(own) {
                        writer.write(&resources.keep_going().and(batch)?)?;
                    }
                    self.add(writer.finish()?, transaction);
                }
            }
        }
        Ok(())
    }
}
