//! What a verdict column's counts mean, to formats that know only passed and failed.

use tablegate_core::{Failure, TableReport, VerdictReport, grouped};

/// Whether every row passed. No row fails a categorizer.
pub(crate) fn is_clean(verdict: &VerdictReport) -> bool {
    verdict.passed.is_none_or(|passed| passed == verdict.total)
}

/// The failures of the transaction that name its column, unless every row passed it.
pub(crate) fn failures_of<'a>(
    table: &'a TableReport,
    verdict: &'a VerdictReport,
) -> impl Iterator<Item = &'a Failure> {
    let failures = table.failures.iter();
    failures.filter(|failure| !is_clean(verdict) && failure.columns.contains(&verdict.column_name))
}

/// Such as `8 passed, 1 failed, 1 null of 10`.
pub(crate) fn counts(verdict: &VerdictReport) -> String {
    let counts = [
        (verdict.passed, "passed"),
        (verdict.bin_counts.as_ref().map(|bins| bins.iter().sum()), "in bins"),
        (verdict.failed, "failed"),
        (verdict.underflow, "under"),
        (verdict.overflow, "over"),
        (Some(verdict.nulls), "null"),
        (Some(verdict.nans), "NaN"),
    ];
    let said = counts.map(|(count, word)| (count.unwrap_or(0), word)).into_iter();
    let said =
        said.filter(|(count, _)| *count > 0).map(|(n, word)| format!("{} {word}", grouped(n)));
    match verdict.total {
        0 => "no rows".into(),
        total => format!("{} of {}", said.collect::<Vec<_>>().join(", "), grouped(total)),
    }
}
