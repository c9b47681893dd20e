//! A source whose files are gated one by one.

use std::sync::atomic::Ordering;

use tablegate_append::{Change, Role};
use tablegate_connectors::FileTable;
use tablegate_core::{Code, Error, Failure, Result, Warning};
use tablegate_gating::{Gating, Part, merged};
use tablegate_operators::{Gated, Manifest};

use super::refusals::Refusals;
use super::set_aside;
use crate::plan::{BoundTable, Context, Intake};

pub(super) fn gate_by_file(
    context: &Context<'_>,
    gating: &Gating<'_>,
    files: &FileTable,
    intake: &Intake,
    bound: &BoundTable,
    change: &mut Change,
) -> Result<Gated> {
    let (gate, bad_files) = (&bound.gate, bound.aside(Role::BadFiles));
    let (parts, unfinished) = parts(context, gate.table(), files, intake);
    let batch = context.kind.batch_of(gate.table());
    let left_behind = intake.more || unfinished.is_some() || parts.len() < intake.arrivals.len();
    batch.iter().for_each(|batch| batch.memory.left_behind.store(left_behind, Ordering::Relaxed));
    let mut bad: Vec<_> =
        intake.bad.iter().map(|(name, error)| (name.as_str(), error.clone())).collect();
    let mut refusals = Refusals::default();
    let (mut manifests, mut whole, mut repeats) = (Vec::new(), Vec::new(), Vec::new());
    for (at, manifest) in gating.parts(&parts, gate, &bound.input)?.into_iter().enumerate() {
        let (arrival, name) = (&intake.arrivals[at], intake.arrivals[at].file.name());
        let judged = arrival.check_unchanged().and(manifest).and_then(|manifest| {
            let report = gate.assess(manifest.tally())?.report;
            match report.failures.first().filter(|_| bad_files.is_some() && !gate.is_stopped()) {
                Some(failure) => Err(Error::input(&failure.message)),
                None => Ok((manifest, report)),
            }
        });
        let (manifest, report) = match judged {
            Ok(judged) => judged,
            Err(error) if bad_files.is_some() => {
                // A refused file's keys made later files look like duplicates, so judge those again.
                if gate.has_unique_key() && refusals.may_have_misled(at, gating, &parts, bound)? {
                    continue;
                }
                if let Some(batch) = batch {
                    batch.memory.refused.lock().insert(arrival.fingerprint.clone());
                }
                if gate.has_unique_key()
                    && (at + 1 < parts.len() || at > 0 && arrival.replaces.is_some())
                {
                    refusals.add(at, arrival.replaces.is_some(), &error);
                    intake.refused.lock().push((name.to_owned(), error));
                    continue;
                }
                bad.push((name, error));
                continue;
            }
            Err(error) => return Err(error),
        };
        let key = arrival.key.as_str();
        change.add(gate.table(), Some(key), report.rows_out);
        for derived in report.derived.iter().filter(|derived| derived.operator != "summary") {
            change.add(&derived.table, Some(key), derived.rows);
        }
        let rows = unfinished.filter(|_| at + 1 == parts.len());
        change.taken.insert(key.to_owned(), arrival.taken(&intake.folder, rows));
        change.replaced.extend(arrival.replaces.clone());
        whole.extend(
            (arrival.skip == 0).then(|| (Some(key), name.to_owned(), parts[at].file.clone())),
        );
        // Files with a header and no rows are all alike, and repeat nothing.
        if let Some(earlier) = arrival.repeats.as_ref().filter(|_| report.rows_in > 0) {
            let message = format!(
                "{name} has the same content as {}, so its rows would be there twice; remove \
                 it if it was sent again by mistake",
                earlier.display()
            );
            repeats.push(Warning::coded(Code::RepeatedFile, message).on_table(gate.table()));
        }
        manifests.push((name, manifest));
    }
    refusals.first.map_or(Ok(()), Err)?;
    // A refused file must not add a column or widen a type, unless no other file could give any.
    let (kept, refused) = (context.columns(gate.table()).kept.len(), &bad[intake.bad.len()..]);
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
        Some(_) => {
            gate.finish_assessed(merged(manifests.into_iter().map(|it| Ok(it.1)))?, &gating.sink)?
        }
        None => finish_by_file(gating, bound, manifests)?,
    };
    gated.warnings.extend(repeats);
    let taken = intake.arrivals.iter().filter(|arrival| change.taken.contains_key(&arrival.key));
    for arrival in taken {
        gated.report.files_taken.push(arrival.file.name().to_owned());
        gated
            .report
            .files_replaced
            .extend(arrival.replaces.as_ref().map(|_| arrival.file.name().to_owned()));
    }
    let declared = &context.model.tables[gate.table()];
    set_aside::bad_records(gating, (bound, declared), whole, &mut gated, change)?;
    if let Some(list) = bad_files {
        bad.sort_by_key(|(name, _)| *name);
        set_aside::bad_files(gating, (gate.table(), list), &bad, &mut gated)?;
    }
    if declared.write_mode.appends() {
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
    context: &Context<'_>,
    table: &str,
    files: &FileTable,
    intake: &Intake,
) -> (Vec<Part>, Option<u64>) {
    let batch = context.kind.batch_of(table);
    let (mut parts, mut room) = (Vec::new(), batch.map_or(u64::MAX, |batch| batch.rows));
    // A file that may yet be refused as a whole is not cut.
    let may_cut = !context.model.tables[table]
        .derived
        .iter()
        .any(|it| context.model.tables[it].role == Role::BadFiles);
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

/// Applies the thresholds to all the files together, and then to each.
fn finish_by_file(
    gating: &Gating<'_>,
    bound: &BoundTable,
    files: Vec<(&str, Manifest)>,
) -> Result<Gated> {
    let whole = merged(files.iter().map(|(_, manifest)| Ok(manifest.clone())))?;
    let mut gated = bound.gate.finish(whole, &gating.sink)?;
    let tallies: Vec<_> = files.iter().map(|(name, it)| (*name, it.tally())).collect();
    bound.gate.assess_files(&tallies, &mut gated).map(|()| gated)
}

fn manifest_of_each(
    gating: &Gating<'_>,
    files: &FileTable,
    bound: &BoundTable,
) -> Result<Vec<Manifest>> {
    let parts = files.per_file().into_iter().map(|file| Part { file, rows: None });
    gating.parts(&parts.collect::<Vec<_>>(), &bound.gate, &bound.input)?.into_iter().collect()
}

/// Gates the files of a replaced table so that each has data files of its own, which expectations
/// can then judge apart.
pub(super) fn gate_apart(
    gating: &Gating<'_>,
    files: &FileTable,
    bound: &BoundTable,
    change: &mut Change,
) -> Result<Gated> {
    let names = files.file_names();
    let manifests = manifest_of_each(gating, files, bound)?;
    let named: Vec<_> = names.iter().map(String::as_str).zip(manifests).collect();
    for (name, manifest) in &named {
        change.add(bound.gate.table(), Some(name), manifest.tally().rows_out());
    }
    finish_by_file(gating, bound, named)
}

/// Reads files that were gated together again, to apply the thresholds to each. It writes nothing.
pub(super) fn assess_apart(
    gating: &Gating<'_>,
    files: &FileTable,
    bound: &BoundTable,
    gated: &mut Gated,
) -> Result<()> {
    let names = files.file_names();
    let manifests = manifest_of_each(&gating.counting(), files, bound)?;
    let tallies = names.iter().map(String::as_str).zip(manifests.iter().map(Manifest::tally));
    bound.gate.assess_files(&tallies.collect::<Vec<_>>(), gated)
}
