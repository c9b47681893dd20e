//! Compares two versions of a table by the hashes of their keys and rows.
//!
//! A first pass finds the rows that differ. A second reads only those that changed, to tell in
//! which columns. Files that both versions share are not read at all.

use std::cmp::Ordering;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanBufferBuilder, RecordBatch};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::arrow::row::{RowConverter, Rows, SortField};
use tablegate_append::TableFiles;
use tablegate_append::widening::wider;
use tablegate_core::names::{Match, resolve};
use tablegate_core::{Code, Diff, Error, Result, Sample};
use tablegate_operators::internal::sample_row;
use tablegate_runtime::parallel;
use tablegate_sql::{Batches, Resources};
use tablegate_store::internal::widen;
use twox_hash::XxHash3_128;

use crate::arrow_error;
use crate::buckets::Buckets;

const SAMPLE_ROWS: usize = 5;
/// A record starts with the two halves of its key's hash.
const KEY: usize = 2;

/// The counts, and samples that are not masked yet. With no `key`, no row counts as changed.
pub fn diff(
    old: &TableFiles,
    new: &TableFiles,
    key: &[String],
    resources: &Resources,
) -> Result<Diff> {
    let mut diff = Diff::default();
    let only_in = |own: &Schema, other: &Schema| {
        Vec::from_iter(
            own.fields()
                .iter()
                .map(|it| it.name().clone())
                .filter(|it| other.index_of(it).is_err()),
        )
    };
    (diff.added_columns, diff.removed_columns) =
        (only_in(&new.schema, &old.schema), only_in(&old.schema, &new.schema));
    let sides = [old.besides(new), new.besides(old)];
    let compared = Compared::new(&old.schema, &new.schema, key, resources)?;

    let [mut gone, mut came] = [0, 1].map(|_| Vec::new());
    let (mut pairs, all) =
        (Vec::new(), sides.each_ref().map(|side| BooleanBuffer::new_set(side.rows() as usize)));
    compared.matched(&sides, &all, false, |old, new| {
        let [old, new] = unequal(old, new);
        let row = |record: &&[u64]| record[KEY + 1];
        let paired = old.len().min(new.len());
        pairs.extend(old.iter().map(row).zip(new.iter().map(row)));
        gone.extend(old[paired..].iter().map(row));
        came.extend(new[paired..].iter().map(row));
    })?;
    (diff.removed, diff.added, diff.changed) =
        (gone.len() as u64, came.len() as u64, pairs.len() as u64);

    let mut counts = vec![0; compared.schema.fields().len()];
    let changed = [
        mask(&sides[0], pairs.iter().map(|it| it.0)),
        mask(&sides[1], pairs.iter().map(|it| it.1)),
    ];
    compared.matched(&sides, &changed, true, |old, new| {
        for (old, new) in old.iter().zip(new) {
            counts
                .iter_mut()
                .zip(old[KEY..].iter().zip(&new[KEY..]))
                .for_each(|(count, (old, new))| *count += u64::from(old != new));
        }
    })?;
    let names = compared.schema.fields().iter().map(|field| field.name().clone());
    diff.columns = names.zip(counts).filter(|(_, count)| *count > 0).collect();

    gone.sort_unstable();
    came.sort_unstable();
    pairs.sort_unstable_by_key(|(_, new)| *new);
    diff.removed_rows = sample(&sides[0], gone.into_iter())?;
    diff.added_rows = sample(&sides[1], came.into_iter())?;
    diff.changed_from = sample(&sides[0], pairs.iter().map(|it| it.0))?;
    diff.changed_to = sample(&sides[1], pairs.iter().map(|it| it.1))?;
    Ok(diff)
}

/// The columns that both versions have, in types that hold the values of either.
struct Compared<'a> {
    schema: SchemaRef,
    key: Vec<usize>,
    resources: &'a Resources,
}

impl<'a> Compared<'a> {
    fn new(old: &Schema, new: &Schema, key: &[String], resources: &'a Resources) -> Result<Self> {
        let fields = new.fields().iter().filter_map(|field| {
            let (old, new) =
                (old.field_with_name(field.name()).ok()?.data_type(), field.data_type());
            let is_text = |it: &DataType| *it == DataType::Utf8;
            let common = [wider(old, new), wider(new, old)];
            let agree = common[0] == common[1] && !is_text(old) && !is_text(new);
            Some(Field::new(
                field.name(),
                if agree { common[0].clone() } else { DataType::Utf8 },
                true,
            ))
        });
        let schema = Arc::new(Schema::new(Vec::from_iter(fields)));
        let names = || schema.fields().iter().map(|field| field.name().as_str());
        let position = |name: &String| match resolve(name, names()) {
            Match::One(at) => Ok(at),
            _ => Err(Error::project(format!("`{name}` is not a column of both versions"))
                .with_code(Code::UnknownColumn)
                .with_nearest(name, names())),
        };
        let mut key = key.iter().map(position).collect::<Result<Vec<_>>>()?;
        if key.is_empty() {
            key.extend(0..schema.fields().len());
        }
        if key.is_empty() {
            return Err(Error::project("the two versions have no column in common"));
        }
        Ok(Self { schema, key, resources })
    }

    /// Calls `visit` with the old and the new records of each key among the chosen rows. After its
    /// key a record has the hash of each column, or else that of the row and the row's number.
    fn matched(
        &self,
        sides: &[TableFiles; 2],
        chosen: &[BooleanBuffer; 2],
        by_column: bool,
        mut visit: impl FnMut(&[&[u64]], &[&[u64]]),
    ) -> Result<()> {
        let width = KEY + if by_column { self.schema.fields().len() } else { 2 };
        let count = Buckets::count_for(
            chosen[0].count_set_bits().max(chosen[1].count_set_bits()) as u64,
            width,
        );
        let filled = parallel::try_map(2, self.resources.thread_count(), |side, _| {
            let mut buckets = Buckets::new(count, width)?;
            if chosen[side].count_set_bits() > 0 {
                self.fill(&mut buckets, sides[side].selected(chosen[side].clone()), by_column)?;
            }
            buckets.close()
        })?;
        for at in 0..count {
            self.resources.keep_going()?;
            let (old, new) = (filled[0].read(at)?, filled[1].read(at)?);
            let (old, new) = (filled[0].sorted(&old), filled[1].sorted(&new));
            let (mut old, mut new) = (&old[..], &new[..]);
            while let Some(key) =
                [old.first(), new.first()].into_iter().flatten().map(|it| &it[..KEY]).min()
            {
                let length =
                    |records: &[&[u64]]| records.iter().take_while(|it| it[..KEY] == *key).count();
                let (own_old, own_new);
                ((own_old, old), (own_new, new)) =
                    (old.split_at(length(old)), new.split_at(length(new)));
                visit(own_old, own_new);
            }
        }
        Ok(())
    }

    fn fill(&self, buckets: &mut Buckets, batches: Batches, by_column: bool) -> Result<()> {
        let (mut number, mut record) = (0, Vec::new());
        for batch in batches {
            let batch = self.resources.keep_going().and(batch)?;
            let columns = self.schema.fields().iter().map(|field| common(&batch, field));
            let columns = columns.collect::<Result<Vec<_>>>()?;
            let keys = bytes_of(&Vec::from_iter(self.key.iter().map(|&at| columns[at].clone())))?;
            let parts = columns.chunks(if by_column { 1 } else { columns.len() });
            let parts = parts.map(bytes_of).collect::<Result<Vec<_>>>()?;
            for row in 0..batch.num_rows() {
                let key = XxHash3_128::oneshot(keys.row(row).data());
                record.clear();
                record.extend([key as u64, (key >> 64) as u64]);
                record.extend(
                    parts.iter().map(|part| XxHash3_128::oneshot(part.row(row).data()) as u64),
                );
                record.extend((!by_column).then_some(number));
                buckets.push(&record)?;
                number += 1;
            }
        }
        Ok(())
    }
}

fn common(batch: &RecordBatch, field: &Field) -> Result<ArrayRef> {
    let column = batch.column(batch.schema_ref().index_of(field.name()).map_err(arrow_error)?);
    widen(column, field.data_type())
        .map_or_else(|| cast(column, field.data_type()).map_err(arrow_error), Ok)
}

fn bytes_of(columns: &[ArrayRef]) -> Result<Rows> {
    let fields = columns.iter().map(|column| SortField::new(column.data_type().clone()));
    RowConverter::new(fields.collect())
        .and_then(|it| it.convert_columns(columns))
        .map_err(arrow_error)
}

/// The records of one key on each side that have no equal row on the other.
fn unequal<'a>(mut old: &[&'a [u64]], mut new: &[&'a [u64]]) -> [Vec<&'a [u64]>; 2] {
    let (mut only_old, mut only_new) = (Vec::new(), Vec::new());
    while let ([a, old_rest @ ..], [b, new_rest @ ..]) = (old, new) {
        let order = a[KEY].cmp(&b[KEY]);
        match order {
            Ordering::Less => only_old.push(*a),
            Ordering::Greater => only_new.push(*b),
            Ordering::Equal => {}
        }
        (old, new) = (
            if order.is_le() { old_rest } else { old },
            if order.is_ge() { new_rest } else { new },
        );
    }
    only_old.extend(old);
    only_new.extend(new);
    [only_old, only_new]
}

fn mask(table: &TableFiles, rows: impl Iterator<Item = u64>) -> BooleanBuffer {
    let mut mask = BooleanBufferBuilder::new(table.rows() as usize);
    mask.append_n(table.rows() as usize, false);
    rows.for_each(|row| mask.set_bit(row as usize, true));
    mask.finish()
}

/// The first few of these rows, in the order given.
fn sample(table: &TableFiles, rows: impl Iterator<Item = u64>) -> Result<Sample> {
    let wanted = Vec::from_iter(rows.take(SAMPLE_ROWS));
    let (mut found, mut batches) =
        (Vec::new(), table.selected(mask(table, wanted.iter().copied())));
    while found.len() < wanted.len()
        && let Some(batch) = batches.next().transpose()?
    {
        found.extend((0..batch.num_rows()).map(|row| sample_row(&batch, row)));
    }
    let rows =
        wanted.iter().map(|row| found[wanted.iter().filter(|other| *other < row).count()].clone());
    Ok(Sample::new(
        table.schema.fields().iter().map(|field| field.name().clone()).collect(),
        rows.collect(),
    ))
}
