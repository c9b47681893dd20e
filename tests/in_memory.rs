//! Gating with no store, and expectations that a program adds.

use std::sync::Arc;

use tablegate::arrow::array::{
    ArrayRef, AsArray, Int64Array, RecordBatch, RecordBatchIterator, StringViewArray,
};
use tablegate::arrow::datatypes::{DataType, Int64Type};
use tablegate::arrow::error::ArrowError;
use tablegate::datafusion::prelude::{DataFrame, ident, lit};
use tablegate::expectations::{Custom, ForeignKey, Unique};
use tablegate::*;

fn rows(ids: &[i64], emails: &[&str]) -> RecordBatch {
    let ids: ArrayRef = Arc::new(Int64Array::from(ids.to_vec()));
    let emails: ArrayRef = Arc::new(StringViewArray::from(emails.to_vec()));
    RecordBatch::try_from_iter([("id", ids), ("email", emails)]).unwrap()
}

fn ids(table: &MemoryTable) -> Vec<i64> {
    let columns = table.batches.iter().map(|batch| batch.column(0).as_primitive::<Int64Type>());
    columns.flat_map(|ids| ids.values().to_vec()).collect()
}

struct Negative;

impl CustomExpectation for Negative {
    fn rejected(
        &self,
        rows: DataFrame,
        _: &serde_json::Value,
    ) -> datafusion::error::Result<DataFrame> {
        rows.filter(ident("id").lt(lit(0)))
    }
}

#[test]
fn keys_span_batches_and_rows_come_back_in_their_own_layout() {
    let batches = [rows(&[1, 2], &["a", "b"]), rows(&[], &[]), rows(&[3, 4], &["a", "c"])];
    let schema = batches[0].schema();
    let table = Table::named("people")
        .classifier(IsUnique::new(["email"]))
        .operator(Filter::new(AnyFailed::default()).to_table("held"))
        .expect(Unique::new("email"));
    let gate = MemoryGate::new().table(table, RecordBatchIterator::new(batches.map(Ok), schema));
    let run = gate.run(&Options::default()).unwrap();
    assert_eq!(run.report.outcome, Outcome::Passed);
    assert_eq!((ids(&run.tables["people"]), ids(&run.tables["held"])), (vec![1, 2, 4], vec![3]));
    assert_eq!(run.tables["people"].schema.field(1).data_type(), &DataType::Utf8View);
}

#[test]
fn a_failure_is_an_outcome_with_its_masked_columns_hidden() {
    let people = Table::named("people")
        .column(Column::new("email").tag("PII"))
        .classifier(IsPositive::new(["id"]))
        .operator(Fail::new(AnyFailed::default(), RowCountThreshold(1)))
        .expect(ForeignKey::new("email", "known", "email"))
        .expect(Custom::new("negative"));
    let run = MemoryGate::new()
        .batch(people, rows(&[-1, 2], &["secret", "b"]))
        .batch(Table::named("known"), rows(&[2], &["b"]))
        .expectation("negative", Negative)
        .run(&Options::default())
        .unwrap();
    assert_eq!(run.report.outcome, Outcome::Failed);
    let results = run.report.expectations.iter().map(|it| (it.name.as_str(), it.rejected));
    assert_eq!(Vec::from_iter(results), [("foreignkey", Some(1)), ("negative", Some(1))]);
    assert!(!serde_json::to_string(&run.report).unwrap().contains("secret"));
}

#[test]
fn what_cannot_be_done_in_memory_is_an_error_that_names_it() {
    let error = |table| {
        MemoryGate::new()
            .batch(table, rows(&[1], &["a"]))
            .run(&Options::default())
            .unwrap_err()
            .to_string()
    };
    assert!(error(Table::named("t").mode(Mode::Append)).contains("cannot have `mode`"));
    assert!(
        error(Table::named("t").expect(Custom::new("absent"))).contains("registered as `absent`")
    );

    let broken = RecordBatchIterator::new([Err(ArrowError::DivideByZero)], rows(&[], &[]).schema());
    let error =
        MemoryGate::new().table(Table::named("t"), broken).run(&Options::default()).unwrap_err();
    assert!(std::error::Error::source(&error).unwrap().is::<ArrowError>());
}

#[test]
fn a_project_file_names_a_custom_expectation_and_runs_on_the_callers_runtime() {
    let folder = tempfile::tempdir().unwrap();
    let text = "owner: a@example.com\ntables:\n  t: {source: t.csv, expect: [{custom: {name: negative, threshold: 0.4}}]}";
    std::fs::write(folder.path().join("tablegate.yaml"), text).unwrap();
    let project = Project::load(folder.path().join("tablegate.yaml"))
        .unwrap()
        .expectation("negative", Negative);
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let options = Options::default().runtime(runtime.handle().clone());
    for (csv, outcome) in [("id\n1\n2\n-3\n", Outcome::Passed), ("id\n1\n-3\n", Outcome::Failed)] {
        std::fs::write(folder.path().join("t.csv"), csv).unwrap();
        assert_eq!(project.run(&options).unwrap().outcome, outcome);
    }
}

#[test]
fn no_row_of_a_large_table_is_lost_between_threads() {
    use tablegate::arrow::array::{ArrayRef, Int8Array, RecordBatch};
    let rows = 400_001;
    let column = |at| {
        (
            format!("c{at}"),
            std::sync::Arc::new(Int8Array::from_iter_values(
                (1..=rows).map(|row| i8::from(row < rows)),
            )) as ArrayRef,
        )
    };
    let batch = RecordBatch::try_from_iter((0..20).map(column)).unwrap();
    for threads in [1_usize, 2, 5] {
        let table = Table::named("t")
            .classifier(tablegate::IsPositive::new(["c0"]))
            .operator(tablegate::Filter::new(tablegate::AnyFailed::default()).to_table("held"))
            .expect(tablegate::expectations::TableCountEqual::new(400_000));
        let run = MemoryGate::new()
            .batch(table, batch.clone())
            .run(&Options::default().threads(threads.try_into().unwrap()))
            .unwrap();
        assert_eq!(
            (run.report.outcome, run.tables["t"].num_rows(), run.tables["held"].num_rows()),
            (Outcome::Passed, 400_000, 1)
        );
    }
}
