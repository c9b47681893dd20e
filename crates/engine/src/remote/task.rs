//! The work that is sent to another process.

use std::ops::Range;

use datafusion::arrow::datatypes::SchemaRef;
use serde::{Deserialize, Serialize};
use tablegate_classifiers::Registry;
use tablegate_connectors::{Batches, FileTable, Portion, ScanOptions};
use tablegate_core::{Error, Result};
use tablegate_operators::{Manifest, Sink};
use tablegate_store::{Permit, RunStamp, Store, Transaction};

use crate::plan::{Projection, Recipe};
use crate::relational::{Marks, numbered};
use crate::sql::{or_error, relabel, slice};

/// One partition of some files.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Read {
    pub(crate) portion: Portion,
    /// Only these of its rows.
    pub(crate) rows: Option<Range<u64>>,
    /// Its number among the table's reads, if a last column is to hold each row's position.
    pub(crate) number: Option<usize>,
    /// Each adds a last column.
    pub(crate) marks: Vec<Marks>,
}

impl Read {
    /// The partitions of a scan, at most so many.
    pub(crate) fn split(
        files: &FileTable,
        options: &ScanOptions,
        most: usize,
    ) -> Result<Vec<Self>> {
        let mut portions = files.split(options)?;
        if portions.len() > most {
            portions = files.split(&options.clone().partitions(most))?;
        }
        Ok(portions
            .into_iter()
            .map(|portion| Self { portion, rows: None, number: None, marks: Vec::new() })
            .collect())
    }

    pub(crate) fn batches(&self) -> Batches {
        let batches = or_error(self.portion.scan().map(|scan| scan.read(0)));
        let batches = self.rows.clone().into_iter().fold(batches, slice);
        let batches = self.number.into_iter().fold(batches, numbered);
        self.marks.iter().fold(batches, |batches, marks| marks.beside(batches))
    }

    /// Its rows, in another process than the one that found its files.
    pub fn receive(&self) -> Batches {
        // This is no fault of the file's, which must not be listed as bad for it.
        let reached = self.portion.reach().map_err(|cause| {
            Error::compute(format!(
                "an executor does not find what the run found: {}",
                cause.message()
            ))
            .with_help(
                "the inputs and the store must be at the same paths on every machine, or on S3",
            )
        });
        or_error(reached.map(|()| self.batches()))
    }

    /// As [`receive`](Self::receive), under the names and the metadata of `schema`.
    pub fn receive_as(&self, schema: SchemaRef) -> Batches {
        Box::new(self.receive().map(move |batch| relabel(batch?, &schema)))
    }
}

/// A gate, and where it writes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GateTask {
    pub(crate) recipe: Recipe,
    pub(crate) input: Projection,
    /// The outputs that are written, under this permit.
    pub(crate) written: Option<(Vec<String>, Permit)>,
}

impl GateTask {
    /// Gates one partition. `registry` holds the custom classifiers.
    pub fn run(&self, batches: Batches, registry: &Registry) -> Result<Manifest> {
        let on_executor = |error: Error| error.context("on an executor");
        let gate = self.recipe.clone().bind(registry);
        let gate = gate.map_err(|error| {
            on_executor(Error::compute(error.message()))
                .with_help("start the executors from a program that registers the same classifiers")
        })?;
        let run = |tables: &[String], transaction: &Transaction| {
            gate.run(self.input.apply(batches), &Sink::new(transaction).only(tables))
        };
        match &self.written {
            Some((tables, permit)) => {
                let mut reached = false;
                let written = permit.write(|transaction| {
                    reached = true;
                    run(tables, transaction)
                });
                written.map_err(|error| {
                    if reached {
                        error
                    } else {
                        error.context("an executor cannot reach the store")
                    }
                })
            }
            None => {
                let nowhere = tempfile::tempdir()
                    .map_err(|error| on_executor(Error::store(error.to_string())))?;
                run(&[], &Store::scratch(nowhere.path())?.begin(RunStamp::default())?)
            }
        }
    }
}
