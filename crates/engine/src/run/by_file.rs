//! A source whose files are gated one by one, and what is set aside from a source.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use datafusion::arrow::array::{ArrayRef, RecordBatch, StringArray};
use tablegate_connectors::FileTable;
use tablegate_core::{Code, DerivedTable, Error, Failure, Result, Warning, grouped};
use tablegate_operators::{Gate, Gated, Manifest};

use super::gate::{Gating, Part, merged};
use super::keep::Change;
use crate::append::TakenFile;
use crate::model::Role;
use crate::plan::{Bound, Context, Intake, bad_file_schema};

impl Context<'_> {
    pub(super) fn gate_by_file(
        &self,
        gating: &Gating<'_>,
        files: &FileTable,
        intake: &Intake,
        bound: &Bound,
        change: &mut Change,
    ) -> Result<Gated> {
        let (gate, bad_files) = (&bound.gate, bound.aside(Role::BadFiles));
        let (parts, unfinished) = self.parts(gate.table(), files, intake);
        let batch = self.options.batch.as_ref().filter(|batch| batch.table == gate.table());
        let left_behind =
            intake.more || unfinished.is_some() || parts.len() < intake.arrivals.len();
        batch
            .iter()
            .for_each(|batch| batch.memory.left_behind.store(left_behind, Ordering::Relaxed));
        let mut bad: Vec<_> =
            intake.bad.iter().map(|(name, error)| (name.as_str(), error.clone())).collect();
        let (mut manifests, mut whole) = (Vec::new(), Vec::new());
        for (at, manifest) in gating.parts(&parts, gate, &bound.input)?.into_iter().enumerate() {
            let (arrival, name) = (&intake.arrivals[at], intake.arrivals[at].file.name());
            let judged = arrival.check_unchanged().and(manifest).and_then(|manifest| {
                let report = gate.assess(manifest.tally())?.report;
                match report.failures.first().filter(|_| bad_files.is_some() && !gate.is_stopped())
                {
                    Some(failure) => Err(Error::input(&failure.message)),
                    None => Ok((manifest, report)),
                }
            });
            let (manifest, report) = match judged {
                Ok(judged) => judged,
                Err(error) if bad_files.is_some() => {
                    if let Some(batch) = batch {
                        batch.memory.refused.lock().insert(arrival.fingerprint.clone());
                    }
                    // Its keys have counted against later files, and its earlier rows have not.
                    let has_misled = at + 1 < parts.len() || at > 0 && arrival.replaces.is_some();
                    if has_misled && gate.has_unique_key() {
                        intake.refused.lock().push((name.to_owned(), error.clone()));
                        return Err(error);
                    }
                    bad.push((name, error));
                    continue;
                }
                Err(error) => return Err(error),
            };
            change.add(gate.table(), Some(name), report.rows_out);
            for derived in report.derived.iter().filter(|derived| derived.operator != "summary") {
                change.add(&derived.table, Some(name), derived.rows);
            }
            let rows = unfinished.filter(|_| at + 1 == parts.len());
            change.taken.insert(
                name.to_owned(),
                TakenFile { fingerprint: arrival.fingerprint.clone(), rows },
            );
            change.replaced.extend(arrival.replaces.clone());
            whole.extend((arrival.skip == 0).then_some((Some(name), &parts[at].file)));
            manifests.push(Ok(manifest));
        }
        // A refused file must not add a column or widen a type, unless no other file could give any.
        let (kept, refused) = (self.kept_columns(gate.table()).len(), &bad[intake.bad.len()..]);
        if !refused.is_empty()
            && bound.input.schema.fields().len() > kept
            && (kept > 0 || !manifests.is_empty())
        {
            intake
                .refused
                .lock()
                .extend(refused.iter().map(|(name, error)| ((*name).to_owned(), error.clone())));
            return Err(refused[0].1.clone());
        }
        let mut gated = match bad_files {
            Some(_) => gate.finish_assessed(merged(manifests)?, &gating.sink)?,
            None => gate.finish(merged(manifests)?, &gating.sink)?,
        };
        set_aside(gating, bound, whole, &mut gated, change)?;
        if let Some(list) = bad_files {
            bad.sort_by_key(|(name, _)| *name);
            list_bad_files(gating, list, &bad, &mut gated)?;
            gated.warnings.extend(bad.iter().map(|(name, error)| {
                let message = format!(
                    "{name} was not taken, and is listed in `{}`: {}",
                    list.table(),
                    error.clone().without_detail()
                );
                error.detail().into_iter().fold(
                    Warning::coded(Code::RefusedFile, message).on_table(gate.table()),
                    Warning::with_detail,
                )
            }));
        }
        if self.model.tables[gate.table()].keeping.appends() {
            // A file that is bad again and again is nothing new.
            change.idle = change.taken.is_empty();
        } else if change.taken.is_empty() {
            let mut failure = Failure::default();
            failure.message = "none of its files passed, so it would be replaced by no rows".into();
            gated.report.failures.push(failure);
        }
        Ok(gated)
    }

    /// The rows to take of each arrival, and the row before which the last stops short of its end.
    pub(super) fn parts(
        &self,
        table: &str,
        files: &FileTable,
        intake: &Intake,
    ) -> (Vec<Part>, Option<u64>) {
        let batch = self.options.batch.as_ref().filter(|batch| batch.table == table);
        let (mut parts, mut room) = (Vec::new(), batch.map_or(u64::MAX, |batch| batch.rows));
        // A file that may yet be refused as a whole is not cut.
        let may_cut = !self.model.tables[table]
            .derived
            .iter()
            .any(|it| self.model.tables[it].role == Role::BadFiles);
        for (file, arrival) in files.per_file().into_iter().zip(&intake.arrivals) {
            let left = file.statistics().map_or(0, |known| known.rows).saturating_sub(arrival.skip);
            if left > room && may_cut {
                let end = arrival.skip + room;
                parts.push(Part { file, rows: Some(arrival.skip..end) });
                return (parts, Some(end));
            }
            parts.push(Part { file, rows: (arrival.skip > 0).then_some(arrival.skip..u64::MAX) });
            room = room.saturating_sub(left);
            if room == 0 && may_cut {
                break;
            }
        }
        (parts, None)
    }
}

/// Writes the unreadable records of these files, if the source has a table for them.
pub(super) fn set_aside<'a>(
    gating: &Gating<'_>,
    bound: &Bound,
    files: impl IntoIterator<Item = (Option<&'a str>, &'a FileTable)>,
    gated: &mut Gated,
    change: &mut Change,
) -> Result<()> {
    let Some(gate) = bound.aside(Role::BadRecords) else { return Ok(()) };
    let mut manifests = Vec::new();
    for (name, file) in files {
        let manifest = gating.here(gate, file.bad_records())?;
        change.add(gate.table(), name, gate.assess(manifest.tally())?.report.rows_in);
        manifests.push(Ok(manifest));
    }
    let rows = finish(gating, gate, merged(manifests)?, "on_bad_record", gated)?;
    if rows > 0 {
        let message = format!(
            "{} of its records could not be read, and went to `{}`",
            grouped(rows),
            gate.table()
        );
        gated.warnings.push(Warning::coded(Code::BadRecords, message).on_table(bound.gate.table()));
    }
    Ok(())
}

fn list_bad_files(
    gating: &Gating<'_>,
    gate: &Gate,
    bad: &[(&str, Error)],
    gated: &mut Gated,
) -> Result<()> {
    let names = StringArray::from_iter_values(bad.iter().map(|(name, _)| name));
    let reasons = StringArray::from_iter_values(
        bad.iter().map(|(_, error)| error.clone().without_detail().to_string()),
    );
    let batch = RecordBatch::try_new(
        bad_file_schema(),
        vec![Arc::new(names) as ArrayRef, Arc::new(reasons)],
    );
    let batch = batch.map_err(|error| Error::compute(error.to_string()));
    finish(gating, gate, gate.run(std::iter::once(batch), &gating.sink)?, "on_bad_file", gated)
        .map(drop)
}

fn finish(
    gating: &Gating<'_>,
    gate: &Gate,
    manifest: Manifest,
    setting: &str,
    gated: &mut Gated,
) -> Result<u64> {
    let mut derived = DerivedTable::default();
    (derived.table, derived.operator) = (gate.table().to_owned(), setting.to_owned());
    derived.rows = gate.finish(manifest, &gating.sink)?.report.rows_in;
    gated.report.derived.push(derived.clone());
    Ok(derived.rows)
}
