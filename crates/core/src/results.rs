//! What a run found. These types are the JSON report and the run record.

use chrono::{DateTime, NaiveDate, Utc};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::profile::{Anomaly, Profile, Segment, whereabouts};
use crate::{Code, Error, ErrorKind, Number, Warning};

/// Everything that one run found, whatever its outcome.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
#[must_use = "the outcome says whether anything was committed"]
pub struct Report {
    /// The version of this layout. Keys may be added within a version.
    pub report_version: u32,
    /// Whether the data passed.
    pub outcome: Outcome,
    /// The version that the run committed.
    pub version: Option<u64>,
    /// The run's unique id.
    pub run_id: String,
    /// When the run began.
    pub started_at: DateTime<Utc>,
    /// The run's logical date.
    pub today: NaiveDate,
    /// How long the run took.
    pub seconds: f64,
    /// The rows that each table of the run holds once it is committed; or, for an external table,
    /// held when it was checked. Empty if the run did not pass.
    pub row_counts: IndexMap<String, u64>,
    /// The stored tables that the commit wrote, sorted.
    pub written: Vec<String>,
    /// The tables that the run reached, in dependency order.
    pub tables: IndexMap<String, TableReport>,
    /// The tables that were not computed because something they read failed.
    pub skipped: Vec<String>,
    /// For each table that failed or was skipped downstream of a failed one, the first such table.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub causes: IndexMap<String, String>,
    /// The offending rows that were kept, by table.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub kept_failures: IndexMap<String, KeptFailures>,
    /// The expectations in the order written: those of tables, then those of scripts.
    pub expectations: Vec<ExpectationResult>,
    /// What a person should know of.
    pub warnings: Vec<Warning>,
    /// How many rules were not checked, in whole or in part. The warnings say which, and why.
    pub not_checked: u64,
    /// The codes of the warnings that failed the run, because `fail_on` asked for that.
    pub failed_on: Vec<Code>,
    /// What each owner of a failed check is told, sorted by owner.
    pub alerts: Vec<Alert>,
    /// The subscribers that ran after the commit.
    pub subscribers: Vec<Delivery>,
    /// Tables outside the run that read what it committed.
    pub stale: Vec<String>,
    /// Why the run could not be carried out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<ErrorReport>,
}

impl Default for Report {
    fn default() -> Self {
        Self {
            report_version: 1,
            outcome: Outcome::Error,
            version: None,
            run_id: String::new(),
            started_at: DateTime::default(),
            today: NaiveDate::default(),
            seconds: 0.0,
            row_counts: IndexMap::new(),
            written: Vec::new(),
            tables: IndexMap::new(),
            skipped: Vec::new(),
            causes: IndexMap::new(),
            kept_failures: IndexMap::new(),
            expectations: Vec::new(),
            warnings: Vec::new(),
            not_checked: 0,
            failed_on: Vec::new(),
            alerts: Vec::new(),
            subscribers: Vec::new(),
            stale: Vec::new(),
            error: None,
        }
    }
}

/// How a run ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// Every critical check passed.
    Passed,
    /// The data failed a check, and nothing was committed.
    Failed,
    /// The run could not be carried out, and nothing was committed.
    Error,
}

/// An [`Error`] as a report holds it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ErrorReport {
    /// Which kind of thing went wrong.
    pub kind: ErrorKind,
    /// The stable name of the first error.
    #[serde(default)]
    pub code: Code,
    /// Where, what and what to do; a line for each error.
    pub message: String,
    /// Whether the same command may succeed with nothing changed.
    pub retryable: bool,
    /// The message with no value from a table. Empty in a record that did not keep it.
    #[serde(default)]
    pub without_detail: String,
}

impl From<&Error> for ErrorReport {
    fn from(error: &Error) -> Self {
        Self {
            kind: error.kind(),
            code: error.code(),
            message: error.to_string(),
            retryable: error.is_retryable(),
            without_detail: error.clone().without_detail().to_string(),
        }
    }
}

/// What the gate did with one table.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct TableReport {
    /// The rows that came in.
    pub rows_in: u64,
    /// The rows that no filter removed.
    pub rows_out: u64,
    /// The counts of each verdict column, in the order declared.
    pub verdicts: IndexMap<String, VerdictReport>,
    /// The tables that its operators write.
    pub derived: Vec<DerivedTable>,
    /// The checks on its rows that failed the transaction.
    pub failures: Vec<Failure>,
    /// The input files whose rows it took, if it takes its files one by one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files_taken: Vec<String>,
    /// Those of them whose earlier rows it gave up.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files_replaced: Vec<String>,
}

/// Where a run kept the rows that broke a table's checks.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct KeptFailures {
    /// How many there are: one for each row and check.
    pub rows: u64,
    /// Whether there were more than the limit allows.
    pub is_cut: bool,
    /// The name of their Parquet file.
    pub file: String,
    /// The tags of the tables and columns that they come from. The rows are not masked.
    pub tags: Vec<String>,
}

/// A table that an operator writes.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct DerivedTable {
    /// The table's name.
    pub table: String,
    /// `filter`, `select`, `enrich`, `summary`, `on_bad_record` or `on_bad_file`.
    pub operator: String,
    /// The rows that the run sent to it; after a replay, those that stay in it.
    pub rows: u64,
}

/// The counts of one verdict column: a row of the summary table. A count that does not apply is
/// `None`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct VerdictReport {
    /// The column that was judged.
    pub column_name: String,
    /// The classifier's name, such as `is_between`.
    pub classifier: String,
    /// The classifier's settings in a few words, such as `0..10000`.
    pub settings: String,
    /// The rows that were judged.
    pub total: u64,
    /// The rows that passed a boolean classifier.
    pub passed: Option<u64>,
    /// The rows that failed a boolean classifier, nulls and NaNs aside.
    pub failed: Option<u64>,
    /// The rows whose verdict is null.
    pub nulls: u64,
    /// The rows whose verdict is NaN.
    pub nans: u64,
    /// The rows below a categorizer's scale.
    pub underflow: Option<u64>,
    /// The rows above a categorizer's scale.
    pub overflow: Option<u64>,
    /// The rows in each of a categorizer's bins, from bin 0.
    pub bin_counts: Option<Vec<u64>>,
    /// The upper edge of each of a categorizer's bins, from bin 0.
    pub bin_edges: Option<Vec<f64>>,
    /// The classifier's tags.
    pub tags: Vec<String>,
}

/// A check on a table's rows that failed the transaction.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Failure {
    /// What failed, with its counts and no value from the table.
    pub message: String,
    /// In an alert, the table that it is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table: Option<String>,
    /// The columns that were at fault.
    pub columns: Vec<String>,
    /// The first few failing rows.
    pub sample: Sample,
    /// The file or the column values that most of its offending rows have, and few others.
    pub segment: Option<Segment>,
    /// How many of the offending rows are in the segment, and how many there are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub segment_rows: Option<[u64; 2]>,
}

impl Failure {
    /// A sentence that says where its offending rows lie, such as `921 of 923 are in a.csv`.
    pub fn whereabouts(&self) -> Option<String> {
        whereabouts(self.segment.as_ref(), self.segment_rows)
    }
}

/// A few rows, as text.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sample {
    /// The name of each cell of a row.
    pub columns: Vec<String>,
    /// The rows. A null is `None`.
    pub rows: Vec<Vec<Option<String>>>,
    /// For each row, the rules that it broke. It is empty if that is not known.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<Vec<String>>,
    /// For each row, its file and line. It is empty unless the rows come straight from files.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub origins: Vec<String>,
}

impl Sample {
    /// Rows that each have a cell for every column.
    pub fn new(columns: Vec<String>, rows: Vec<Vec<Option<String>>>) -> Self {
        Self { columns, rows, ..Self::default() }
    }

    /// Where a row came from and what it broke, such as `sales.csv:7 qty_is_positive`, if that is known.
    pub fn note(&self, row: usize) -> Option<String> {
        let parts = [self.origins.get(row).cloned(), self.checks.get(row).map(|it| it.join(", "))];
        Some(Vec::from_iter(parts.into_iter().flatten()).join(" ")).filter(|note| !note.is_empty())
    }
}

/// What a failed expectation does to the transaction.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Criticality {
    /// Nothing is committed.
    #[default]
    Critical,
    /// It is reported.
    Warning,
}

/// What became of an expectation.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// The table met it.
    Passed,
    /// The table did not meet it.
    Failed,
    /// It could not be evaluated.
    Error,
    /// Its table was not reached.
    #[default]
    Skipped,
}

/// The result of one expectation.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ExpectationResult {
    /// The expectation's name, such as `foreignkey`.
    pub name: String,
    /// The `name` that the project gave it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// The dataset that a script named.
    pub dataset: Option<String>,
    /// The table under test.
    pub table: String,
    /// The column, columns or expression under test, as a person would write it.
    pub column: Option<String>,
    /// The table's columns that `column` reads, and so those that `examples` may show.
    pub columns: Vec<String>,
    /// What became of it.
    pub status: Status,
    /// Whether the status is `passed`.
    pub passed: bool,
    /// False if it was not evaluated, or passed only because it had nothing to compare with.
    pub judged: bool,
    /// Whether it judged only the rows that the run added.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub new_rows_only: bool,
    /// How much was wrong.
    pub rejected: Option<u64>,
    /// How much was judged.
    pub total: Option<u64>,
    /// The fraction that `rejected / total` must stay below.
    pub threshold: f64,
    /// What a failure does to the transaction.
    pub criticality: Criticality,
    /// The dataset of the table that it is compared with.
    pub target_dataset: Option<String>,
    /// The table that it is compared with.
    pub target_table: Option<String>,
    /// The value, bounds, set or type that it is compared with.
    pub target_value: Option<String>,
    /// The first day of a calendar.
    pub start_date: Option<NaiveDate>,
    /// The last day of a calendar.
    pub end_date: Option<NaiveDate>,
    /// A few offending keys, values or dates.
    pub examples: Vec<String>,
    /// Why it could not be evaluated.
    pub error: Option<String>,
    /// The file or the column values that most of its offending rows have, and few others.
    pub segment: Option<Segment>,
    /// How many of the offending rows are in the segment, and how many there are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub segment_rows: Option<[u64; 2]>,
    /// What `column_anomaly` found, the worst first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub anomalies: Vec<Anomaly>,
    /// What `column_anomaly` measured.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub profile: Option<Profile>,
}

impl Default for ExpectationResult {
    fn default() -> Self {
        Self {
            name: String::new(),
            label: None,
            dataset: None,
            table: String::new(),
            column: None,
            columns: Vec::new(),
            status: Status::default(),
            passed: false,
            // The run records of release 0.1.0 lack this key.
            judged: true,
            new_rows_only: false,
            rejected: None,
            total: None,
            threshold: 0.0,
            criticality: Criticality::default(),
            target_dataset: None,
            target_table: None,
            target_value: None,
            start_date: None,
            end_date: None,
            examples: Vec::new(),
            error: None,
            segment: None,
            segment_rows: None,
            anomalies: Vec::new(),
            profile: None,
        }
    }
}

impl ExpectationResult {
    /// A sentence that says where its offending rows lie, such as `921 of 923 are in a.csv`.
    pub fn whereabouts(&self) -> Option<String> {
        whereabouts(self.segment.as_ref(), self.segment_rows)
    }
    /// What it checks, such as `foreignkey depot -> depots`.
    pub fn title(&self) -> String {
        let column = self.column.as_ref().map(|column| format!(" {column}"));
        let target = self.target_table.as_ref().map(|table| format!(" -> {table}"));
        let scope = self.new_rows_only.then(|| " (new rows)".to_owned());
        let label = self.label.as_ref().map(|label| format!("{label}: "));
        [label, Some(self.name.clone()), column, target, scope].into_iter().flatten().collect()
    }

    /// What became of it, such as `passed (12 of 1,203,020; limit 0.1%)`.
    pub fn verdict(&self) -> String {
        let word = match (self.status, self.criticality) {
            (Status::Passed, _) if self.rejected == Some(0) && !self.anomalies.is_empty() => {
                "passed, and its anomalies are accepted"
            }
            (Status::Passed, _) if !self.judged => return "not judged".into(),
            (Status::Passed, _) => "passed",
            (Status::Failed, Criticality::Critical) => "failed",
            (Status::Failed, Criticality::Warning) => "failed, as a warning",
            (Status::Error, _) => "could not be evaluated",
            (Status::Skipped, _) => "skipped",
        };
        let (rejected, total) = match (self.rejected, self.total) {
            (Some(0), Some(0)) => return format!("{word}, with nothing to check"),
            (Some(rejected @ 1..), Some(total)) => (rejected, total),
            _ => return word.into(),
        };
        let limit = match Number::from(self.threshold) {
            Number::Finite(limit) if self.threshold > 0.0 => {
                format!("; limit {}%", Number::Finite((limit * 100_u8).normalized()))
            }
            _ => String::new(),
        };
        // What these reject is a distance between two counts, and no part of the table.
        if self.name.starts_with("table_count_") || self.name == "row_count_anomaly" {
            return format!(
                "{word} ({}, off by {}{limit})",
                counted(total, "row"),
                grouped(rejected)
            );
        }
        format!("{word} ({} of {}{limit})", grouped(rejected), grouped(total))
    }
}

/// A count with commas between its thousands.
pub fn grouped(count: u64) -> String {
    match count {
        0..1000 => count.to_string(),
        _ => format!("{},{:03}", grouped(count / 1000), count % 1000),
    }
}

/// A count and its noun, such as `1 row` or `1,200 rows`.
pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    let count = count.try_into().unwrap_or(u64::MAX);
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

/// The one message that an owner gets for a run.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Alert {
    /// The owner's email address.
    pub owner: String,
    /// What failed, with counts and masked samples.
    pub failures: Vec<Failure>,
    /// The objects that depend on what failed, sorted.
    pub downstream: Vec<String>,
    /// The owner of each of those objects.
    pub downstream_owners: IndexMap<String, String>,
    /// How it was sent; empty if it was not.
    pub deliveries: Vec<Delivery>,
}

/// Whether a subscriber or an alert reached its destination.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Delivery {
    /// The subscriber's name, or the alert's channel.
    pub name: String,
    /// Whether it arrived.
    pub delivered: bool,
    /// Why it did not.
    pub error: Option<String>,
    /// The code of that error.
    pub code: Option<Code>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_distance_between_counts_is_not_told_as_a_part_of_the_table() {
        let verdict = |name: &str, rejected, total| {
            let (name, rejected, total) = (name.into(), Some(rejected), Some(total));
            ExpectationResult {
                name,
                rejected,
                total,
                status: Status::Failed,
                ..Default::default()
            }
            .verdict()
        };
        assert_eq!(verdict("table_count_greater", 996, 4), "failed (4 rows, off by 996)");
        assert_eq!(verdict("row_count_anomaly", 1, 1200), "failed (1,200 rows, off by 1)");
        assert_eq!(verdict("not_null", 1, 4), "failed (1 of 4)");
    }
}
