//! Finds the committed rows that share a key with new ones. It holds the new keys and scans the old.

use std::collections::BTreeSet;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, AsArray, BooleanArray, BooleanBufferBuilder, RecordBatch,
};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::compute::{cast, filter, filter_record_batch};
use datafusion::arrow::datatypes::{DataType, Float64Type, SchemaRef};
use datafusion::arrow::row::{RowConverter, Rows, SortField};
use datafusion::common::hash_utils::{RandomState, create_hashes};
use foldhash::{HashMap, HashSet};
use tablegate_core::Result;
use tablegate_runtime::parallel;
use tablegate_sql::{Batches, Resources, running_error};
use tablegate_store::internal::Bound;
use twox_hash::XxHash3_128;

use crate::{TableFiles, arrow_error};

/// What a key takes in a [`KeySet`] besides its own bytes.
const KEY_OVERHEAD: usize = 128;

/// Some columns as a key. A null equals a null, the two zeros are one, and so are all NaNs.
pub struct RowKeys {
    pub schema: SchemaRef,
    converter: RowConverter,
}

/// The values of a key in some rows.
#[derive(Default)]
struct KeySet {
    rows: HashSet<Box<[u8]>>,
    /// Nearly every old row is ruled out by its hash, which is much cheaper than its bytes.
    hashes: HashSet<u64>,
    /// For each column its values, unless a file's bounds cannot rule them out.
    values: Vec<Option<BTreeSet<Bound>>>,
    bytes: usize,
}

impl RowKeys {
    pub fn new(schema: SchemaRef) -> Result<Self> {
        let fields = schema.fields().iter().map(|it| SortField::new(compared_as(it.data_type())));
        let converter = RowConverter::new(fields.collect()).map_err(arrow_error)?;
        Ok(Self { schema, converter })
    }

    /// The key's columns in all the rows of these tables.
    pub fn of<'a>(&self, tables: impl IntoIterator<Item = &'a TableFiles>) -> Batches {
        let tables = Vec::from_iter(tables.into_iter().map(|it| it.read_as(&self.schema)));
        Box::new(tables.into_iter().flat_map(|table| table.batches()))
    }

    /// A bit for each row of `table`: whether `keys` lack its key. If the keys do not fit in memory,
    /// the table is scanned once for each part of them that does.
    pub fn lacking(
        &self,
        table: &TableFiles,
        mut keys: Batches,
        resources: &Resources,
    ) -> Result<BooleanBuffer> {
        let mut lacks = BooleanBuffer::new_set(table.rows() as usize);
        let mut is_last = lacks.is_empty();
        while !is_last {
            let set;
            (set, is_last) = self.gather(&mut keys, resources)?;
            let of_files = self.scan(table, &set, resources, |_, found| Ok(found.clone()))?;
            let mut found = BooleanBufferBuilder::new(lacks.len());
            for (rows, batches) in table.file_rows().zip(of_files) {
                let end = found.len() + rows as usize;
                batches.iter().for_each(|bits| found.append_buffer(bits));
                found.resize(end);
            }
            lacks = &lacks & &!&found.finish();
        }
        Ok(lacks)
    }

    /// The key's columns in the rows of `table` whose key is among `keys`. It is `None` if either
    /// would not fit in memory.
    pub fn shared(
        &self,
        table: &TableFiles,
        mut keys: Batches,
        resources: &Resources,
    ) -> Result<Option<Vec<RecordBatch>>> {
        let (set, true) = self.gather(&mut keys, resources)? else { return Ok(None) };
        let seen = parking_lot::Mutex::new(HashSet::<Box<[u8]>>::default());
        let shared = self.scan(table, &set, resources, |batch, found| {
            let found = filter_record_batch(batch, &BooleanArray::new(found.clone(), None))
                .map_err(arrow_error)?;
            let (rows, mut seen) = (self.rows(&comparable(&found)?)?, seen.lock());
            let first: Vec<_> = rows.iter().map(|row| seen.insert(row.data().into())).collect();
            let first = filter_record_batch(&found, &first.into()).map_err(arrow_error)?;
            // A view would keep all the text of its batch in memory.
            let columns = first.columns().iter().zip(self.schema.fields());
            let columns = columns.map(|(column, field)| cast(column, field.data_type()));
            let plain = columns
                .collect::<Result<_, _>>()
                .and_then(|it| RecordBatch::try_new(self.schema.clone(), it));
            plain.map_err(arrow_error)
        })?;
        Ok(Some(shared.into_iter().flatten().filter(|batch| batch.num_rows() > 0).collect()))
    }

    /// For each of some parts in order, the earlier parts that are the first to have one of its keys.
    /// No part is the first to have a key of `earlier`.
    pub fn first_holders(
        &self,
        earlier: Vec<RecordBatch>,
        parts: impl Iterator<Item = Batches>,
    ) -> Result<Vec<BTreeSet<usize>>> {
        let mut holders = HashMap::default();
        for batch in earlier {
            holders.extend(self.hashes_of(&batch)?.into_iter().map(|hash| (hash, None)));
        }
        let of_part = |(part, batches): (usize, Batches)| {
            let mut found = BTreeSet::new();
            for batch in batches {
                for hash in self.hashes_of(&batch?)? {
                    match holders.entry(hash) {
                        Entry::Occupied(holder) => {
                            found.extend(holder.get().filter(|it| *it != part))
                        }
                        Entry::Vacant(free) => _ = free.insert(Some(part)),
                    }
                }
            }
            Ok(found)
        };
        parts.enumerate().map(of_part).collect()
    }

    /// For each row of `keys`, the first row of `table` that has its key.
    pub fn find(&self, keys: Batches, table: &TableFiles) -> Result<Vec<Option<u64>>> {
        let wanted =
            keys.map(|batch| self.hashes_of(&batch?)).collect::<Result<Vec<_>>>()?.concat();
        let mut found: HashMap<_, _> = wanted.iter().map(|hash| (*hash, None)).collect();
        let mut rows = 0..;
        for batch in self.of([table]) {
            for (hash, row) in self.hashes_of(&batch?)?.into_iter().zip(&mut rows) {
                found.entry(hash).and_modify(|first| _ = first.get_or_insert(row));
            }
        }
        Ok(wanted.iter().map(|hash| found[hash]).collect())
    }

    fn hashes_of(&self, batch: &RecordBatch) -> Result<Vec<u128>> {
        Ok(self
            .rows(&comparable(batch)?)?
            .iter()
            .map(|row| XxHash3_128::oneshot(row.data()))
            .collect())
    }

    fn rows(&self, columns: &[ArrayRef]) -> Result<Rows> {
        self.converter.convert_columns(columns).map_err(arrow_error)
    }

    /// As many of the keys as fit in memory, and whether they were the last.
    fn gather(&self, keys: &mut Batches, resources: &Resources) -> Result<(KeySet, bool)> {
        let values = vec![Some(BTreeSet::new()); self.schema.fields().len()];
        let mut set = KeySet { values, ..KeySet::default() };
        while set.bytes < resources.pool_bytes() / 4 {
            let Some(batch) = keys.next() else { return Ok((set, true)) };
            let columns = comparable(&resources.keep_going().and(batch)?)?;
            set.hashes.extend(quick_hashes(&columns)?);
            for row in &self.rows(&columns)? {
                if !set.rows.contains(row.data()) {
                    set.bytes += 2 * row.data().len() + KEY_OVERHEAD;
                    set.rows.insert(row.data().into());
                }
            }
            for (values, column) in set.values.iter_mut().zip(&columns) {
                // Bounds say nothing of nulls.
                match (values.as_mut(), Bound::of_each(column).filter(|_| column.null_count() == 0))
                {
                    (Some(values), Some(more)) => values.extend(more),
                    _ => *values = None,
                }
            }
        }
        Ok((set, false))
    }

    /// For each file, what `take` makes of each batch and the rows in it whose key is in the set. A
    /// file that cannot have one is not read.
    fn scan<T: Send>(
        &self,
        table: &TableFiles,
        set: &KeySet,
        resources: &Resources,
        take: impl Fn(&RecordBatch, &BooleanBuffer) -> Result<T> + Sync,
    ) -> Result<Vec<Vec<T>>> {
        let table = table.read_as(&self.schema);
        let of_file = |file: usize| {
            let mut columns = self.schema.fields().iter().zip(&set.values);
            let is_possible = !set.rows.is_empty()
                && columns.all(|(field, values)| {
                    values.as_ref().is_none_or(|values| table.may_hold(file, field, values))
                });
            if !is_possible {
                return Ok(Vec::new());
            }
            let of_batch = |batch| {
                let batch = resources.keep_going().and(batch)?;
                take(&batch, &self.among(set, &batch)?)
            };
            table.views_of(file)?.map(of_batch).collect()
        };
        parallel::try_map(table.file_rows().len(), resources.thread_count(), |file, _| {
            of_file(file)
        })
    }

    /// A bit for each row: whether its key is in the set.
    fn among(&self, set: &KeySet, batch: &RecordBatch) -> Result<BooleanBuffer> {
        let columns = comparable(batch)?;
        let hashes = quick_hashes(&columns)?;
        let likely =
            BooleanBuffer::collect_bool(hashes.len(), |row| set.hashes.contains(&hashes[row]));
        if likely.count_set_bits() == 0 {
            return Ok(likely);
        }
        let chosen = BooleanArray::new(likely.clone(), None);
        let columns = columns.iter().map(|column| filter(column, &chosen));
        let rows = self.rows(&columns.collect::<Result<Vec<_>, _>>().map_err(arrow_error)?)?;
        let mut found = rows.iter().map(|row| set.rows.contains(row.data()));
        Ok(likely.iter().map(|is_likely| is_likely && found.next() == Some(true)).collect())
    }
}

/// A digest of some rows that does not depend on their order, or `None` if they cannot be compared.
/// It tells `0.0` from `-0.0`, as a reader can.
pub fn digest(table: &TableFiles, resources: &Resources) -> Result<Option<u128>> {
    let fields = table.schema.fields().iter().map(|it| SortField::new(it.data_type().clone()));
    let converter = RowConverter::new(fields.collect()).ok();
    let Some(converter) = converter.filter(|_| !table.schema.fields().is_empty()) else {
        return Ok(None);
    };
    let mut sum = 0_u128;
    for batch in table.batches() {
        let rows = converter
            .convert_columns(resources.keep_going().and(batch)?.columns())
            .map_err(arrow_error)?;
        sum = rows.iter().fold(sum, |sum, row| sum.wrapping_add(XxHash3_128::oneshot(row.data())));
    }
    Ok(Some(sum))
}

fn compared_as(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Utf8 | DataType::LargeUtf8 => DataType::Utf8View,
        DataType::Dictionary(_, values) => compared_as(values),
        other if other.is_floating() => DataType::Float64,
        other => other.clone(),
    }
}

/// The columns in one layout for each type, with one zero and one NaN.
fn comparable(batch: &RecordBatch) -> Result<Vec<ArrayRef>> {
    let column = |column: &ArrayRef| {
        let column = cast(column, &compared_as(column.data_type())).map_err(arrow_error)?;
        Ok(match column.as_primitive_opt::<Float64Type>() {
            Some(floats) => Arc::new(
                floats.unary::<_, Float64Type>(|it| if it.is_nan() { f64::NAN } else { it + 0.0 }),
            ),
            None => column,
        })
    };
    batch.columns().iter().map(column).collect()
}

/// A hash of each row's flat columns. Those of equal nested values can differ with their layouts.
fn quick_hashes(columns: &[ArrayRef]) -> Result<Vec<u64>> {
    let mut hashes = vec![0; columns.first().map_or(0, |column| column.len())];
    let flat = columns.iter().filter(|column| !column.data_type().is_nested());
    create_hashes(flat, &RandomState::default(), &mut hashes).map_err(running_error)?;
    Ok(hashes)
}
