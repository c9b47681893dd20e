//! Tells when a publisher that appends returns the rows that it returned last time.

use chrono::NaiveDate;
use tablegate_append::{TableFiles, digest};
use tablegate_core::{Code, Result, Warning};
use tablegate_sql::Resources;

/// What a publisher returned, beside what it returned last time.
pub(super) struct Returned {
    /// A digest of the rows and the run's date, which the ledger keeps as the table's position.
    pub(super) position: Option<String>,
    /// They are the same rows, for the same date.
    pub(super) is_retry: bool,
    pub(super) warning: Option<Warning>,
}

impl Returned {
    pub(super) fn compare(
        rows: &TableFiles,
        last: Option<&str>,
        today: NaiveDate,
        resources: &Resources,
    ) -> Result<Self> {
        // Rows of a type that cannot be compared count as new.
        let Some(digest) = digest(rows, resources)?.filter(|_| rows.rows() > 0) else {
            return Ok(Self { position: None, is_retry: false, warning: None });
        };
        let digest = format!("{digest:032x} ");
        let position = format!("{digest}{today}");
        let is_retry = last == Some(position.as_str());
        let warning = last.filter(|last| last.starts_with(&digest)).map(|_| {
            let outcome = match is_retry {
                true => "on the same date, so this is a retry and they were not appended again",
                false => "on another date, so they were appended again",
            };
            let message = format!("its publisher returned the same rows as last time, {outcome}");
            Warning::coded(Code::RepeatedFile, message)
        });
        Ok(Self { position: Some(position), is_retry, warning })
    }
}
