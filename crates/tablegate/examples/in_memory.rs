//! Gates two tables in memory, with a key, a reference, a condition and two expectations.

use std::sync::Arc;

use tablegate::arrow::array::{ArrayRef, Int64Array, RecordBatch};
use tablegate::datafusion::prelude::{DataFrame, ident, lit};
use tablegate::expectations::{Custom, TableCountGreater};
use tablegate::{
    AnyFailed, CustomExpectation, Filter, IsUnique, MemoryGate, Options, Outcome, References,
    Satisfies, Table,
};

/// An expectation of our own: no order is above the limit that its settings give.
struct Limit;

impl CustomExpectation for Limit {
    fn rejected(
        &self,
        rows: DataFrame,
        settings: &serde_json::Value,
    ) -> tablegate::datafusion::error::Result<DataFrame> {
        rows.filter(ident("gross").gt(lit(settings["most"].as_i64().unwrap_or(0))))
    }
}

fn batch<const N: usize>(
    columns: [(&str, Vec<i64>); N],
) -> Result<RecordBatch, Box<dyn std::error::Error>> {
    let columns =
        columns.map(|(name, values)| (name, Arc::new(Int64Array::from(values)) as ArrayRef));
    Ok(RecordBatch::try_from_iter(columns)?)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let buyers = batch([("id", vec![7, 8])])?;
    let orders = batch([
        ("order_id", vec![1, 1, 2, 3, 4]),
        ("buyer", vec![7, 7, 9, 8, 8]),
        ("net", vec![10, 10, 20, 50, 30]),
        ("gross", vec![12, 12, 24, 40, 36]),
    ])?;
    let checked = Table::named("orders")
        .classifier(IsUnique::new(["order_id"]))
        .classifier(References::new(["buyer"], "buyers", ["id"]))
        .classifier(Satisfies::new("taxed", "gross >= net"))
        .operator(Filter::new(AnyFailed::default()).to_table("held"))
        .expect(TableCountGreater::new(1))
        .expect(Custom::new("limit").with_settings(serde_json::json!({"most": 100})));

    let run = MemoryGate::new()
        .batch(Table::named("buyers"), buyers)
        .batch(checked, orders)
        .expectation("limit", Limit)
        .run(&Options::default())?;

    assert_eq!(run.report.outcome, Outcome::Passed);
    assert_eq!((run.tables["orders"].num_rows(), run.tables["held"].num_rows()), (2, 3));
    Ok(())
}

#[test]
fn it_gives_the_counts_that_it_asserts() -> Result<(), Box<dyn std::error::Error>> {
    main()
}
