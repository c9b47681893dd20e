//! The unit in which rows are read, here or in another process.

use std::ops::Range;

use datafusion::arrow::datatypes::SchemaRef;
use serde::{Deserialize, Serialize};
use tablegate_connectors::internal::{Partitioned, ScanPartition};
use tablegate_connectors::{FileTable, ScanOptions};
use tablegate_core::{Error, Result};

use crate::positions::numbered;
use crate::{Batches, Marks, or_error, relabel, slice};

/// One partition of some files.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Read {
    pub partition: ScanPartition,
    /// Only these of its rows.
    pub rows: Option<Range<u64>>,
    /// Its number among the table's reads, if a last column is to hold each row's position.
    pub number: Option<usize>,
    /// Each adds a last column.
    pub marks: Vec<Marks>,
}

impl Read {
    /// The partitions of a scan, at most so many.
    pub fn split(files: &FileTable, options: &ScanOptions, most: usize) -> Result<Vec<Self>> {
        let mut partitions = files.split(options)?;
        if partitions.len() > most {
            partitions = files.split(&options.clone().partitions(most))?;
        }
        Ok(partitions
            .into_iter()
            .map(|partition| Self { partition, rows: None, number: None, marks: Vec::new() })
            .collect())
    }

    pub fn batches(&self) -> Batches {
        let batches = rows_of(&self.partition);
        let batches = self.rows.clone().into_iter().fold(batches, slice);
        let batches = self.number.into_iter().fold(batches, numbered);
        self.marks.iter().fold(batches, |batches, marks| marks.beside(batches))
    }

    /// Its rows, in another process than the one that found its files.
    pub fn receive(&self) -> Batches {
        // This is no fault of the file's, which must not be listed as bad for it.
        let reached = self.partition.reach().map_err(|cause| {
            Error::compute(format!(
                "an executor does not find what the run found: {}",
                cause.message()
            ))
            .with_help(
                "the inputs and the store must be at the same paths on every machine, or in a bucket",
            )
        });
        or_error(reached.map(|()| self.batches()))
    }

    /// As [`receive`](Self::receive), under the names and the metadata of `schema`.
    pub fn receive_as(&self, schema: SchemaRef) -> Batches {
        Box::new(self.receive().map(move |batch| relabel(batch?, &schema)))
    }
}

/// A scan of a partition should have one partition itself, but no row may depend on that.
pub(crate) fn rows_of(partition: &ScanPartition) -> Batches {
    let all =
        |scan: tablegate_connectors::Scan| (0..scan.partitions()).flat_map(move |at| scan.read(at));
    or_error(partition.scan().map(|scan| Box::new(all(scan)) as Batches))
}
