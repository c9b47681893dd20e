//! The rows that a first pass picked out, as a sparse bitmap in a table of its own.
//!
//! Each row of that table has the number of a word, which is a position divided by 64, and that word's
//! bits. They are in order, so that a gate reads its own as it goes.

use std::sync::Arc;

use datafusion::arrow::array::{AsArray, BooleanArray};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::datatypes::Int64Type;
use serde::{Deserialize, Serialize};
use tablegate_connectors::internal::{Partitioned, ScanPartition};
use tablegate_connectors::{FileTable, ScanOptions};
use tablegate_core::{Error, Result};

use super::positions::first_position;
use super::with_column;
use crate::Batches;

/// Those of one read. The default marks no row.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Marks {
    read: usize,
    /// They may hold words of its neighbours too.
    partitions: Vec<ScanPartition>,
    /// Its own words, in place of partitions, if all the marks are in memory.
    held: Vec<(i64, i64)>,
    /// Whether the words hold the rows that are not marked.
    is_inverted: bool,
}

impl Marks {
    /// The query that gives the words of a query's positions, which are `p`.
    pub fn sql(positions: &str) -> String {
        format!(
            "SELECT p >> 6 AS word, bit_or(1 << (p & 63)) AS bits FROM ({positions}) GROUP BY 1 ORDER BY 1"
        )
    }

    /// The marks of each of so many reads, from the result of that query.
    pub fn share(files: &FileTable, reads: usize) -> Result<Vec<Self>> {
        if !files.is_portable() {
            let all: Vec<_> = words(files.split(&ScanOptions::new(1))?).collect::<Result<_>>()?;
            let before = |read| all.partition_point(|(word, _)| *word < first_position(read) / 64);
            let of_read = |read| Self {
                read,
                held: all[before(read)..before(read + 1)].to_vec(),
                ..Self::default()
            };
            return Ok((0..reads).map(of_read).collect());
        }
        let mut partitions = Vec::new();
        for partition in files.split(&ScanOptions::new(1)).map_err(unreadable)? {
            let first = words(vec![partition.clone()]).next().transpose()?;
            partitions.extend(first.map(|(word, _)| (word, partition)));
        }
        if !partitions.is_sorted_by_key(|(word, _)| *word) {
            return Err(out_of_order());
        }
        let before =
            |read| partitions.partition_point(|(word, _)| *word < first_position(read) / 64);
        let of_read = |read| {
            let own = &partitions[before(read).saturating_sub(1)..before(read + 1)];
            Self {
                read,
                partitions: own.iter().map(|(_, partition)| partition.clone()).collect(),
                ..Self::default()
            }
        };
        Ok((0..reads).map(of_read).collect())
    }

    /// The marks of all the other rows.
    #[must_use]
    pub fn inverted(self) -> Self {
        Self { is_inverted: !self.is_inverted, ..self }
    }

    /// Adds a last column to the read's rows: whether each is marked.
    pub fn beside(&self, batches: Batches) -> Batches {
        let held = self.held.clone().into_iter().map(Ok);
        let mut words = held.chain(words(self.partitions.clone())).peekable();
        let (mut position, is_inverted) = (first_position(self.read), self.is_inverted);
        Box::new(batches.map(move |batch| {
            let batch = batch?;
            let (start, rows) = (position, batch.num_rows());
            position += rows as i64;
            let mut own = vec![0_u64; (position / 64 - start / 64 + 1) as usize];
            while let Some(next) = words.peek() {
                let (word, bits) = next.clone()?;
                if let Some(own) =
                    usize::try_from(word - start / 64).ok().and_then(|at| own.get_mut(at))
                {
                    *own = bits.cast_unsigned();
                }
                // The next batch begins in this word or before it.
                if word >= position / 64 {
                    break;
                }
                words.next();
            }
            let marked = BooleanBuffer::new(own.into(), (start % 64) as usize, rows);
            let marked = if is_inverted { !&marked } else { marked };
            with_column(batch, Arc::new(BooleanArray::new(marked, None)))
        }))
    }
}

fn words(partitions: Vec<ScanPartition>) -> impl Iterator<Item = Result<(i64, i64)>> + Send {
    let batches = partitions.into_iter().flat_map(|it| crate::read::rows_of(&it));
    let mut last = -1;
    batches.flat_map(move |batch| match batch {
        Err(cause) => vec![Err(unreadable(cause))],
        Ok(batch) => {
            let [words, bits] =
                [0, 1].map(|at| batch.column(at).as_primitive::<Int64Type>().values());
            let pairs = words.iter().zip(bits).map(|(&word, &bits)| {
                (std::mem::replace(&mut last, word) < word)
                    .then_some((word, bits))
                    .ok_or_else(out_of_order)
            });
            pairs.collect()
        }
    })
}

/// As an input error it would be put down to the file that is being judged.
fn unreadable(cause: Error) -> Error {
    Error::store(format!("cannot read what was found of the keys: {}", cause.message()))
}

fn out_of_order() -> Error {
    Error::compute("what was found of the keys is out of order")
}
