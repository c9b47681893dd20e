//! A rule of your own over two columns: a parcel must be delivered within some days of posting.
//!
//! Run it with `cargo run --example two_columns`.
#![allow(clippy::print_stdout, reason = "an example shows its result")]

use std::sync::Arc;

use serde_json::{Value, json};
use tablegate::arrow::array::{ArrayRef, AsArray, Date32Array, RecordBatch, StringArray};
use tablegate::arrow::compute::cast;
use tablegate::arrow::datatypes::{DataType, Date32Type, Schema};
use tablegate::arrow::util::pretty::pretty_format_batches;
use tablegate::classifiers::{RowJudge, Verdict};
use tablegate::operators::Gate;
use tablegate::{AnyFailed, CustomRow, DataQuality, Error, Filter, Registry, RowClassifier};

/// Passes a row whose second date is no earlier than its first, and at most `days` later.
struct WithinDays;

impl RowClassifier for WithinDays {
    fn bind(&self, columns: &Schema, settings: &Value) -> Result<Option<RowJudge>, Error> {
        let Some(days) = settings["days"].as_i64() else {
            return Err(Error::project("`days` must be a whole number"));
        };
        if columns.fields().len() != 2 {
            return Err(Error::project("it takes two columns"));
        }
        // A column of dates that has an odd cell, such as `soon`, is offered as timestamps.
        let mut types = columns.fields().iter().map(|field| field.data_type());
        if !types.all(|it| matches!(it, DataType::Date32 | DataType::Timestamp(_, None))) {
            return Ok(None);
        }
        Ok(Some(Box::new(move |rows| {
            let (first, second) = (dates(rows.column(0))?, dates(rows.column(1))?);
            let verdicts = first.iter().zip(&second).map(|dates| match dates {
                (Some(first), Some(second)) => {
                    Verdict::from((0..=days).contains(&(i64::from(second) - i64::from(first))))
                }
                _ => Verdict::Null,
            });
            Ok(verdicts.collect())
        })))
    }
}

fn dates(column: &ArrayRef) -> Result<Date32Array, Error> {
    let dates = cast(column, &DataType::Date32)
        .map_err(|cause| Error::compute("a column cannot be read as dates").with_detail(cause))?;
    Ok(dates.as_primitive::<Date32Type>().clone())
}

/// A project takes this with `Project::registry`, and an executor with `Executor::registry`.
pub(crate) fn registry() -> Registry {
    let mut registry = Registry::default();
    registry.register_row("within_days", WithinDays);
    registry
}

/// Gates three parcels in memory, and gives the rows that are kept and those that are late.
pub(crate) fn gate_parcels() -> Result<[RecordBatch; 2], Box<dyn std::error::Error>> {
    let days = |days: [i32; 3]| Arc::new(Date32Array::from(days.to_vec())) as ArrayRef;
    let parcels = RecordBatch::try_from_iter([
        ("label", Arc::new(StringArray::from(vec!["a", "b", "c"])) as ArrayRef),
        ("posted", days([20_000, 20_000, 20_000])),
        ("delivered", days([20_003, 20_009, 20_001])),
    ])?;

    let on_time = CustomRow::new("within_days", ["posted", "delivered"]);
    let check = DataQuality::on("parcels")
        .classifier(on_time.name("on_time").settings(json!({"days": 3})))
        .operator(Filter::new(AnyFailed::default()).to_table("late"));

    let gate = Gate::bind("parcels", parcels.schema(), &[check], &registry())?;
    let judged = gate.judge(&parcels)?;
    let late = judged.routed("late").ok_or("the filter writes `late`")?;
    Ok([judged.kept().clone(), late.clone()])
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [kept, late] = gate_parcels()?;
    println!("Kept:\n{}", pretty_format_batches(&[kept])?);
    println!("Late:\n{}", pretty_format_batches(&[late])?);
    Ok(())
}
