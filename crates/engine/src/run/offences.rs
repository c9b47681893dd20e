//! Reads a table again once it has failed, to keep the rows that broke its checks.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use datafusion::arrow::array::{BooleanArray, RecordBatch};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::compute::filter_record_batch;
use datafusion::arrow::datatypes::Schema;
use tablegate_connectors::FileTable;
use tablegate_connectors::internal::with_origin;
use tablegate_core::{Code, Error, Result, Sample, Warning};
use tablegate_evidence::OffendingRows;
use tablegate_gating::{FirstPass, Part, Projection};
use tablegate_metaflags::Catalog;
use tablegate_operators::Gated;
use tablegate_operators::internal::{Offence, offences, sample_row};
use tablegate_sql::Read;
use tablegate_store::internal::FAILURES;

use super::Findings;
use crate::plan::{BoundTable, Context};

const SAMPLE_ROWS: usize = 5;

/// The input of a gate that has failed.
pub(crate) struct SecondLook<'a> {
    pub(crate) first_pass: FirstPass<'a>,
    pub(crate) bound: &'a BoundTable,
    files: FileTable,
    /// The gate's columns, and then any that tell where a row came from.
    input: Projection,
}

impl<'a> SecondLook<'a> {
    /// `is_source` says that the files are the table's own input, and no copy of it.
    pub(crate) fn new(
        first_pass: FirstPass<'a>,
        bound: &'a BoundTable,
        files: &FileTable,
        is_source: bool,
    ) -> Self {
        let (files, input) = traced(files, &bound.input)
            .filter(|_| is_source)
            .unwrap_or_else(|| (files.clone(), bound.input.clone()));
        Self { first_pass, bound, files, input }
    }

    /// Keeps the offending rows, and makes each failure's sample say what its rows broke and where
    /// they came from. `parts` picks those of the files' rows that were gated.
    pub(crate) fn keep(
        &self,
        parts: impl FnOnce(&FileTable) -> Vec<Part>,
        gated: &mut Gated,
        findings: &mut Findings,
    ) -> Result<()> {
        let (gate, resources) = (&self.bound.gate, self.first_pass.workers.resources());
        let (scan, mut reads) =
            (resources.scan().partitions(1).projection(self.input.read()), Vec::new());
        for Part { file, rows } in parts(&self.files) {
            reads.extend(
                Read::split(&file, &scan, 1)?
                    .into_iter()
                    .map(|read| Read { rows: rows.clone(), ..read }),
            );
        }
        let reads = self.first_pass.marked(&reads, gate, &self.input)?;
        let (width, all, keys) =
            (self.bound.input.columns.len(), self.input.columns.len(), gate.keys().count());
        let batches = || {
            self.input
                .with_marks(keys)
                .apply(Box::new(reads.clone().into_iter().flat_map(|read| read.batches())))
        };

        let kept = findings.offending_rows(gate.table(), &self.input.schema, resources);
        let (mut samples, mut checks) = (BTreeMap::new(), BTreeSet::new());
        for batch in batches() {
            let batch = resources.keep_going().and(batch)?;
            let columns = |wanted: Vec<usize>| {
                batch.project(&wanted).map_err(|it| Error::compute(it.to_string()))
            };
            let found = offences(
                gate,
                gated,
                &gate.supply(columns((0..width).chain(all..all + keys).collect())?)?,
            )?;
            let rows = columns((0..all).collect())?;
            add_samples(&mut samples, &found, &rows, width);
            let mut by_check = BTreeMap::<_, BooleanBuffer>::new();
            for Offence { check, rows, failure } in found {
                checks.insert((failure, check.clone()));
                by_check.entry(check).and_modify(|all| *all = &*all | &rows).or_insert(rows);
            }
            for (check, chosen) in by_check {
                let chosen = filter_record_batch(&rows, &BooleanArray::new(chosen, None));
                kept.add(&check, &chosen.map_err(|it| Error::compute(it.to_string()))?)?;
            }
            if kept.is_cut() {
                break;
            }
        }
        for (at, sample) in samples {
            let failure = &mut gated.report.failures[at];
            let is_own = |_, check: &str| checks.contains(&(Some(at), check.to_owned()));
            (failure.segment, failure.segment_rows) =
                kept.locate(is_own, &failure.columns, |_| Ok(batches()))?.unzip();
            let own = &mut failure.sample;
            (own.rows, own.checks, own.origins) = (sample.rows, sample.checks, sample.origins);
        }
        Ok(())
    }
}

/// The files and the columns to read of them, with `_file` and `_line` after the gate's own.
pub(super) fn traced(files: &FileTable, input: &Projection) -> Option<(FileTable, Projection)> {
    let (traced, own) = (with_origin(files)?, files.schema().fields().len());
    let fields = [input.schema.fields(), &traced.schema().fields()[own..]].concat();
    let columns = input.columns.iter().copied().chain([Some(own), Some(own + 1)]).collect();
    Some((traced, Projection { schema: Schema::new(fields).into(), columns }))
}

/// Fills the sample of each failure while it has room. The table's own columns are the first `width`.
fn add_samples(
    samples: &mut BTreeMap<usize, Sample>,
    found: &[Offence],
    rows: &RecordBatch,
    width: usize,
) {
    for own in found.chunk_by(|a, b| a.failure == b.failure) {
        let Some(sample) = own[0].failure.map(|at| samples.entry(at).or_default()) else {
            continue;
        };
        let any = own.iter().fold(own[0].rows.clone(), |any, it| &any | &it.rows);
        for row in any.set_indices().take(SAMPLE_ROWS - sample.rows.len()) {
            let mut cells = sample_row(rows, row);
            let cell = |name| cells[rows.schema_ref().index_of(name).ok()?].clone();
            sample.origins.extend(
                cell("_file").zip(cell("_line")).map(|(file, line)| format!("{file}:{line}")),
            );
            sample.checks.push(
                own.iter().filter(|it| it.rows.value(row)).map(|it| it.check.clone()).collect(),
            );
            cells.truncate(width);
            sample.rows.push(cells);
        }
    }
}

/// Evidence is no part of a verdict, so losing it is only a warning.
pub(crate) fn not_kept(table: &str, error: Error) -> Warning {
    let message = format!("its offending rows could not be kept: {}", error.without_detail());
    Warning::coded(Code::RunNotRecorded, message).on_table(table)
}

/// Writes the offending rows to the store, and to any folder that the caller has named.
pub(super) fn write(context: &Context<'_>, findings: &mut Findings, catalog: &Catalog) {
    let (in_store, prefix) =
        (context.store.root().join(FAILURES), format!("{}-", context.clock.stamp.id()));
    let asked = context.options.failures.as_deref().map(|folder| (folder, ""));
    let places: Vec<(&Path, &str)> =
        asked.into_iter().chain(context.kind.commits().then_some((&*in_store, &*prefix))).collect();
    let Findings { offending, report, .. } = findings;
    for (table, rows) in offending.iter().filter(|(_, rows): &(_, &OffendingRows)| !rows.is_empty())
    {
        // The rows of a query may hold the values of any table that it reads.
        let queries =
            context.expectations().filter(|it| it.query.is_some() && it.tables[0] == *table);
        let objects =
            queries.flat_map(|it| &it.tables).chain([table]).filter_map(|it| catalog.get(it));
        let objects = objects.flat_map(|table| table.children().chain([table]));
        let tags = BTreeSet::from_iter(objects.flat_map(|it| it.tags()).map(str::to_owned));
        for (folder, prefix) in &places {
            match rows.write(folder, prefix, table) {
                Ok(mut kept) => {
                    kept.tags.extend(tags.clone());
                    report.kept_failures.insert(table.clone(), kept);
                }
                Err(error) => report.warnings.push(not_kept(table, error)),
            }
        }
    }
}
