//! Rows that a person has corrected, in place of the quarantined rows of their keys.

use std::path::Path;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::Schema;
use tablegate_append::{RowKeys, Segments, TableFiles};
use tablegate_connectors::FileTable;
use tablegate_connectors::internal::{SourceHints, with_null_values_of, with_origin};
use tablegate_core::names::{Match, fold, resolve};
use tablegate_core::{Code, Error, Result, Warning, counted};
use tablegate_evidence::CHECK;
use tablegate_gating::{FirstPass, Projection, Rows};
use tablegate_operators::internal::sample_row;
use tablegate_sql::{Relation, slice};

use super::replay::{Release, marked};
use crate::model::Work;
use crate::plan::Mended;

/// Judges the mended rows, and takes the rows that they stand in for out of each quarantine. It
/// warns if they stand in for more rows than they are.
pub(super) fn judge(release: &mut Release<'_, '_>, mended: &Mended) -> Result<Option<Warning>> {
    let (workers, bound, context) = (release.tables.workers, release.bound, release.tables.context);
    let (gate, resources, schema) = (&bound.gate, context.resources(), &bound.input.schema);
    let keys = key_columns(gate.table(), schema, &mended.key)?;
    let file = MendedFile::open(release, mended)?;
    let all = file.input.apply(Relation::from(file.files.clone()).batches()?);
    let rows = workers.spool(gate.table(), &mut Rows::Batches(all), schema.clone())?;

    // A mended row still belongs to the input file of the row that it stands in for.
    let mut origins = vec![None; rows.rows() as usize];
    for held in &mut release.held {
        let files = Vec::from_iter(held.ledger.segments.each_row());
        for (origin, row) in origins.iter_mut().zip(keys.find(keys.of([&rows]), &held.rows)?) {
            *origin = origin.take().or(row.map(|row| files[row as usize].map(str::to_owned)));
        }
        held.stays = keys.lacking(&held.rows, keys.of([&rows]), resources)?;
    }
    if let Some(row) = origins.iter().position(Option::is_none) {
        let error = Error::input(format!(
            "{}: no quarantined row of `{}` has this key",
            file.place(row),
            gate.table()
        ));
        return Err(
            error.with_help("nothing was changed; remove the row if it has been mended already")
        );
    }

    let earlier = release.committed_keys()?;
    let outputs =
        release.held.iter().map(|held| gate.outputs().iter().find(|it| it.table() == held.name));
    let staging = release.tables.transaction.staging();
    let writers = outputs.map(|it| {
        it.map(|it| Ok((staging.writer(it.table(), &it.schema())?, Segments::default())))
            .transpose()
    });
    let (mut writers, mut start) = (writers.collect::<Result<Vec<_>>>()?, 0);
    for batch in marked(&FirstPass { workers, committed: earlier.as_ref() }, &rows, bound)? {
        let batch = gate.supply(resources.keep_going().and(batch)?)?;
        let (judged, origin) =
            (gate.judge(&batch)?, |row: usize| origins[start + row].as_ref()?.as_deref());
        let mut placed = judged.kept_rows().clone();
        placed.set_indices().for_each(|row| release.segments.push(origin(row), 1));
        release.writer.write(judged.kept())?;
        release.tally.merge(judged.tally().clone());
        for (held, writer) in release.held.iter().zip(&mut writers) {
            let Some(((writer, segments), routed)) = writer.as_mut().zip(judged.routed(held.name))
            else {
                continue;
            };
            let Some(own) = judged.routed_rows(held.name) else { continue };
            own.set_indices().for_each(|row| segments.push(origin(row), 1));
            placed = &placed | own;
            writer.write(routed)?;
        }
        if let Some(row) = (!&placed).set_indices().next() {
            let message = format!(
                "{}: a filter that keeps no quarantine would remove this row",
                file.place(start + row)
            );
            return Err(Error::input(message)
                .with_help("nothing was changed; correct the row, or `discard` it"));
        }
        start += batch.num_rows();
    }
    for (held, writer) in release.held.iter_mut().zip(writers) {
        let Some((writer, segments)) = writer.filter(|(_, segments)| segments.rows() > 0) else {
            continue;
        };
        let mut gained = TableFiles::empty(writer.schema());
        gained.add(writer.finish()?, &release.tables.transaction);
        held.gained = Some((gained, segments));
    }
    // Two quarantines may hold the same row.
    let replaced = release
        .held
        .iter()
        .map(|held| (held.stays.len() - held.stays.count_set_bits()) as u64)
        .max()
        .unwrap_or(0);
    Ok((replaced > rows.rows()).then(|| {
        let (held, own) = (counted(replaced, "quarantined row"), counted(rows.rows(), "row"));
        let message = format!(
            "{held} have the keys of the {own} in {}, and all of them leave the quarantine",
            file.path
        );
        Warning::coded(Code::RowsDropped, message).on_table(gate.table())
    }))
}

fn key_columns(table: &str, schema: &Schema, key: &[String]) -> Result<RowKeys> {
    if key.is_empty() {
        return Err(Error::project(
            "mended rows need a key, by which the rows that they stand in for are found",
        ));
    }
    let names = || schema.fields().iter().map(|field| field.name().as_str());
    let fields = key.iter().map(|name| match resolve(name, names()) {
        Match::One(at) => Ok(schema.fields()[at].clone()),
        _ => Err(Error::project(format!("`{table}` has no column `{name}`"))
            .with_code(Code::UnknownColumn)
            .with_nearest(name, names())),
    });
    RowKeys::new(Schema::new(fields.collect::<Result<Vec<_>>>()?).into())
}

struct MendedFile<'a> {
    path: &'a str,
    files: FileTable,
    /// Where it has the table's columns.
    input: Projection,
}

impl<'a> MendedFile<'a> {
    /// Opens it with the table's types, and refuses a column that is missing or unknown.
    fn open(release: &Release<'_, '_>, mended: &'a Mended) -> Result<Self> {
        let (schema, context, path) =
            (&release.bound.input.schema, release.tables.context, mended.file.path());
        let (table, resources) = (release.bound.gate.table(), context.resources());
        let types = Vec::from_iter(
            schema.fields().iter().map(|it| (it.name().clone(), it.data_type().clone())),
        );
        let file = match context.model.tables[table]
            .step
            .and_then(|at| context.model.steps[at].work.as_ref())
        {
            Some(Work::Files { source, .. }) => with_null_values_of(mended.file.clone(), source),
            _ => mended.file.clone(),
        };
        let files = file
            .within(resources.allowance())
            .open(Path::new(""), &types)?
            .settle(resources.thread_count(), &resources.stop)?;
        let own = files.schema();
        let names = Vec::from_iter(own.fields().iter().map(|field| fold(field.name())));

        let held =
            release.held.iter().flat_map(|held| held.rows.schema.fields()).chain(schema.fields());
        let known = Vec::from_iter(
            held.map(|field| field.name().as_str()).chain([CHECK, "_file", "_line"]),
        );
        let unknown = own
            .fields()
            .iter()
            .map(|it| it.name())
            .filter(|name| known.iter().all(|it| fold(it) != fold(name)));
        let unknown = unknown.map(|name| {
            Error::input(format!("{path}:1: `{table}` has no column `{name}`"))
                .with_nearest(name, known.clone())
        });
        let columns = Vec::from_iter(
            schema
                .fields()
                .iter()
                .map(|field| names.iter().position(|it| *it == fold(field.name()))),
        );
        let input = Projection { schema: schema.clone(), columns };
        let lost = input.lost().filter(|name| !context.columns(table).is_optional(name));
        let lost = lost.map(|name| {
            Error::input(format!("{path}:1: the column `{name}` of `{table}` is missing"))
                .with_code(Code::LostColumn)
        });
        Error::all(unknown.chain(lost))?;
        Ok(Self { path, input: input.clone(), files })
    }

    /// The file and the line of a row.
    fn place(&self, row: usize) -> String {
        let line = || {
            let rows = Relation::from(with_origin(&self.files)?).batches().ok()?;
            let found: RecordBatch =
                slice(rows, row as u64..row as u64 + 1).flatten().find(|it| it.num_rows() > 0)?;
            sample_row(&found, 0).pop()?
        };
        line().map_or_else(
            || format!("{}, record {}", self.path, row + 1),
            |line| format!("{}:{line}", self.path),
        )
    }
}
