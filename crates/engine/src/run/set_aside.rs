//! What is set aside from a source: records that cannot be read, and files that were refused.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, StringArray};
use tablegate_append::{Change, Role};
use tablegate_connectors::FileTable;
use tablegate_core::{
    Code, DerivedTable, Error, Failure, Result, Threshold, Warning, counted, grouped,
};
use tablegate_gating::{Gating, merged};
use tablegate_operators::{Gate, Gated, Manifest};

use crate::model::DeclaredTable;
use crate::plan::{BoundTable, bad_file_schema};

/// Writes the unreadable records of these files, if the source has a table for them, and fails the
/// table if they are too many. Each file comes with the key that its rows are kept under, and its
/// name.
pub(super) fn bad_records<'a>(
    gating: &Gating<'_>,
    (bound, declared): (&BoundTable, &DeclaredTable<'_>),
    files: impl IntoIterator<Item = (Option<&'a str>, String, FileTable)>,
    gated: &mut Gated,
    change: &mut Change,
) -> Result<()> {
    let Some(gate) = bound.aside(Role::BadRecords) else { return Ok(()) };
    let (mut manifests, mut by_file) = (Vec::new(), Vec::new());
    for (key, name, file) in files {
        let manifest = gating.gate_locally(gate, file.bad_records())?;
        let bad = manifest.tally().rows_in();
        change.add(gate.table(), key, bad);
        let good = file.statistics().map_or(0, |known| known.rows);
        by_file.push((name, Share { bad, good }));
        manifests.push(Ok(manifest));
    }
    let bad = finish(gating, gate, merged(manifests)?, "on_bad_record", gated)?;
    if bad == 0 {
        return Ok(());
    }
    let warning = |code, message| Warning::coded(code, message).on_table(bound.gate.table());
    let message = format!(
        "{} of its records could not be read, and went to `{}`",
        grouped(bad),
        gate.table()
    );
    gated.warnings.push(warning(Code::BadRecords, message));

    // A stream's batch may hold only some rows of a file, and all its bad records.
    let good = by_file.iter().map(|(_, share)| share.good).sum::<u64>().max(gated.report.rows_in);
    let threshold = declared.bad_record_threshold;
    let mut failure = Failure::default();
    if let Some(reached) = (Share { bad, good }).reaching(threshold) {
        failure.message = reached;
    } else if good == 0 && !declared.write_mode.appends() {
        failure.message =
            "none of its records can be read, so it would be replaced by no rows".into();
    } else {
        let diluted = by_file.iter().find_map(|(file, share)| {
            let reached = share.reaching(threshold)?;
            Some(format!("in {file} alone, {reached}; it passes only beside the other files"))
        });
        gated.warnings.extend(diluted.map(|message| warning(Code::Diluted, message)));
        return Ok(());
    }
    gated.report.failures.push(failure);
    Ok(())
}

/// How many records can and cannot be read.
struct Share {
    bad: u64,
    good: u64,
}

impl Share {
    /// Says so, if it reaches the threshold.
    fn reaching(&self, threshold: Option<Threshold>) -> Option<String> {
        let all = self.bad + self.good;
        let threshold = threshold.filter(|threshold| threshold.is_reached(self.bad, all))?;
        Some(format!(
            "{} of {} cannot be read, which reaches the threshold of {threshold} for `on_bad_record`",
            grouped(self.bad),
            counted(all, "record"),
        ))
    }
}

/// Lists the refused files of `table` in the table of `list`, and warns of each.
pub(super) fn bad_files(
    gating: &Gating<'_>,
    (table, list): (&str, &Gate),
    bad: &[(&str, Error)],
    gated: &mut Gated,
) -> Result<()> {
    let reason = |error: &Error| error.clone().without_detail().to_string();
    let names = StringArray::from_iter_values(bad.iter().map(|(name, _)| name));
    let reasons = StringArray::from_iter_values(bad.iter().map(|(_, error)| reason(error)));
    let columns = vec![Arc::new(names) as ArrayRef, Arc::new(reasons)];
    let batch = RecordBatch::try_new(bad_file_schema(), columns);
    let batch = batch.map_err(|error| Error::compute(error.to_string()));
    finish(gating, list, list.run(std::iter::once(batch), &gating.sink)?, "on_bad_file", gated)?;
    gated.warnings.extend(bad.iter().map(|(name, error)| {
        let message =
            format!("{name} was not taken, and is listed in `{}`: {}", list.table(), reason(error));
        let warning = Warning::coded(Code::RefusedFile, message).on_table(table);
        error.detail().into_iter().fold(warning, Warning::with_detail)
    }));
    Ok(())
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
