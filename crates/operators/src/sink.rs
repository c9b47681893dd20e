use std::collections::{BTreeMap, BTreeSet};

use arrow::array::RecordBatch;
use serde::{Deserialize, Serialize};
use tablegate_core::{Error, Result};
use tablegate_store::{DataFile, Staging, Transaction};

use crate::gate::Rows;
use crate::{Gate, Gated, Output, Tally};

/// Where a gate's outputs go. Clones write to the same transaction.
#[derive(Debug, Clone)]
pub struct Sink {
    staging: Staging,
    only: Option<BTreeSet<String>>,
}

impl Sink {
    /// Writes every output to this transaction.
    pub fn new(transaction: &Transaction) -> Self {
        Self { staging: transaction.staging().clone(), only: None }
    }

    /// Writes only the outputs of these names. The others are counted, but never assembled.
    #[must_use]
    pub fn only(self, tables: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let tables = tables.into_iter().map(|table| table.as_ref().to_owned());
        Self { only: Some(tables.collect()), ..self }
    }

    fn outputs<'a>(&self, gate: &'a Gate) -> impl Iterator<Item = &'a Output> {
        let wanted = |table: &str| self.only.as_ref().is_none_or(|only| only.contains(table));
        gate.outputs.iter().filter(move |output| !gate.is_stopped() && wanted(&output.table))
    }
}

/// The counts and files that a gate made of some partitions. The default is that of none.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[must_use = "only the files that a finished manifest names are committed"]
pub struct Manifest {
    tally: Tally,
    files: BTreeMap<String, Vec<DataFile>>,
    #[serde(default)]
    has_bad_batch: bool,
}

impl Manifest {
    /// The counts.
    pub fn tally(&self) -> &Tally {
        &self.tally
    }

    /// Whether some batch reached a percent threshold by itself. If none did, neither does any file
    /// that is made of whole batches, and there is no need to [assess](Gate::assess_files) each.
    pub fn has_bad_batch(&self) -> bool {
        self.has_bad_batch
    }

    /// Adds the manifest of partitions that come after these.
    pub fn merge(&mut self, later: Self) {
        self.tally.merge(later.tally);
        self.has_bad_batch |= later.has_bad_batch;
        for (table, files) in later.files {
            self.files.entry(table).or_default().extend(files);
        }
    }
}

impl Gate {
    /// Gates one partition into files. Call it from a thread for each, merge the manifests in the
    /// partitions' order, and [`finish`](Self::finish).
    ///
    /// A partition that gave an error may be run again: its files are in no manifest.
    pub fn run(
        &self,
        batches: impl Iterator<Item = Result<RecordBatch>>,
        sink: &Sink,
    ) -> Result<Manifest> {
        let outputs = sink.outputs(self).filter(|output| output.rows != Rows::Summary);
        let writers = outputs.map(|o| Ok((o, sink.staging.writer(&o.table, &o.schema)?)));
        let mut writers = writers.collect::<Result<Vec<_>>>()?;
        let (mut tally, mut has_bad_batch) = (self.empty_tally(), false);
        let mut shares: Vec<_> = self.percent_thresholds().map(|(at, _, it)| (at, it, 0)).collect();
        for batch in batches {
            let batch = batch?;
            let marked = self.mark(&batch, &mut tally)?;
            for (at, threshold, before) in &mut shares {
                let selected = tally.selected(*at) - std::mem::replace(before, tally.selected(*at));
                has_bad_batch |= threshold.is_reached(selected, batch.num_rows() as u64);
            }
            for (output, writer) in &mut writers {
                writer.write(&self.cut(&marked, output)?)?;
            }
        }
        let files = writers.into_iter().map(|(o, writer)| Ok((o.table.clone(), writer.finish()?)));
        Ok(Manifest { tally, has_bad_batch, files: files.collect::<Result<_>>()? })
    }

    /// Applies the thresholds to a whole table and stages its outputs.
    ///
    /// If it failed, or on an error, the transaction can no longer be committed. What is staged can
    /// still be read, so that further checks show all that is wrong.
    pub fn finish(&self, manifest: Manifest, sink: &Sink) -> Result<Gated> {
        self.conclude(manifest, sink, true).inspect_err(|error| sink.staging.poison(error.clone()))
    }

    /// As [`finish`](Self::finish), for parts that have each been [assessed](Self::assess) and have
    /// passed: the thresholds are not applied again to their sum.
    pub fn finish_assessed(&self, manifest: Manifest, sink: &Sink) -> Result<Gated> {
        self.conclude(manifest, sink, false).inspect_err(|error| sink.staging.poison(error.clone()))
    }

    /// Gates a whole table into a transaction on this thread.
    ///
    /// If it failed, or on an error, the transaction can no longer be committed.
    ///
    /// ```
    /// use tablegate_operators::arrow::array::record_batch;
    /// # use tablegate_operators::arrow::{array as arrow_array, datatypes as arrow_schema};
    /// use tablegate_operators::classifiers::{IsPositive, Registry};
    /// use tablegate_operators::store::{RunStamp, Store};
    /// use tablegate_operators::{AnyFailed, DataQuality, Filter, Gate};
    ///
    /// let check = DataQuality::on("parcels")
    ///     .classifier(IsPositive::new(["kg"]))
    ///     .operator(Filter::new(AnyFailed::default()).to_table("held"));
    /// let batches = [
    ///     record_batch!(("kg", Float64, [1.5, -2.0]))?,
    ///     record_batch!(("kg", Float64, [f64::NAN, 0.2, 7.0]))?,
    /// ];
    /// let gate = Gate::bind("parcels", batches[0].schema(), &[check], &Registry::default())?;
    ///
    /// # let folder = tempfile::tempdir()?;
    /// let now = chrono::Utc::now();
    /// let transaction = Store::open(&folder)?.begin(RunStamp::at(now, now.date_naive()))?;
    /// assert!(gate.stage(batches.map(Ok), &transaction)?.passed());
    ///
    /// let snapshot = transaction.commit()?;
    /// let rows: Vec<_> = snapshot.tables().map(|(name, table)| (name, table.rows())).collect();
    /// assert_eq!(rows, [("held", 2), ("parcels", 3)]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn stage(
        &self,
        batches: impl IntoIterator<Item = Result<RecordBatch>>,
        transaction: &Transaction,
    ) -> Result<Gated> {
        let sink = Sink::new(transaction);
        let manifest = self.run(batches.into_iter(), &sink);
        let manifest = manifest.inspect_err(|error| sink.staging.poison(error.clone()))?;
        self.finish(manifest, &sink)
    }

    fn conclude(&self, mut manifest: Manifest, sink: &Sink, as_whole: bool) -> Result<Gated> {
        let gated = self.assessed(&manifest.tally, as_whole)?;
        if let Some(failure) = gated.report.failures.first() {
            let message = format!("`{}` failed its checks: {}", self.table(), failure.message);
            sink.staging.poison(Error::compute(message));
        }
        for output @ Output { table, schema, .. } in sink.outputs(self) {
            let files = if output.rows == Rows::Summary {
                let mut writer = sink.staging.writer(table, schema)?;
                writer.write(&self.summary(table, &gated)?)?;
                writer.finish()?
            } else {
                manifest.files.remove(table).unwrap_or_default()
            };
            let (written, counted) =
                (files.iter().map(DataFile::rows).sum::<u64>(), output.count(&manifest.tally));
            if written != counted {
                let message =
                    format!("only {written} of the {counted} rows of `{table}` were written");
                return Err(Error::compute(message).with_help("run and finish with the same sink"));
            }
            sink.staging.stage(table, schema, files)?;
        }
        Ok(gated)
    }
}
