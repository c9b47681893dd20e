//! Batches that are drawn from one distribution alarm no more often than the budget allows.
#![allow(clippy::unwrap_used, reason = "a helper's panic is its test's failure")]

use std::sync::Arc;

use chrono::{Days, NaiveDate};
use datafusion::arrow::array::{ArrayRef, Float64Array, Int64Array, StringArray};
use fastrand::Rng;
use tablegate_anomaly::{Profiler, compare};
use tablegate_core::Profile;

const HISTORY: usize = 14;
const BUDGET: f64 = 0.01;

/// Skewed prices, rare nulls, small counts, categories and free text, by turns.
fn column(at: usize, rows: usize, dice: &mut Rng) -> ArrayRef {
    let rows = 0..rows;
    match at % 5 {
        0 => Arc::new(Float64Array::from_iter_values(rows.map(|_| dice.f64().powf(-1.5)))),
        1 => Arc::new(StringArray::from_iter_values(
            rows.map(|_| ["UK", "UK", "UK", "de", "F 1"][dice.usize(..5)]),
        )),
        2 => Arc::new(Int64Array::from_iter(
            rows.map(|_| (dice.f64() > 0.02).then(|| dice.i64(-2..9))),
        )),
        3 => Arc::new(StringArray::from_iter_values(
            rows.map(|_| "x".repeat(dice.usize(..20)) + &dice.u16(..).to_string()),
        )),
        _ => Arc::new(Float64Array::from_iter_values(
            rows.map(|_| if dice.bool() { dice.f64() } else { 1e6 }),
        )),
    }
}

fn profile(arrays: &[ArrayRef], parts: usize) -> Profile {
    let types = Vec::from_iter(arrays.iter().map(|it| it.data_type().clone()));
    let (mut whole, rows) = (Profiler::new(&types), arrays[0].len() / parts);
    for at in 0..parts {
        let mut part = Profiler::new(&types);
        part.add(&Vec::from_iter(arrays.iter().map(|it| it.slice(at * rows, rows)))).unwrap();
        whole.merge(Profiler::from_bytes(&part.to_bytes().unwrap()).unwrap()).unwrap();
    }
    whole.profile(&Vec::from_iter((0..arrays.len()).map(|at| at.to_string())))
}

fn alarms(rows: usize, columns: usize, trials: usize) -> usize {
    let mut dice = Rng::with_seed((rows + columns) as u64);
    let batches =
        Vec::from_iter((0..HISTORY + trials).map(|_| {
            profile(&Vec::from_iter((0..columns).map(|at| column(at, rows, &mut dice))), 1)
        }));
    let dated =
        Vec::from_iter((0..).map(|day| NaiveDate::default() + Days::new(day)).zip(&batches));
    let found =
        dated.windows(HISTORY + 1).map(|it| compare(it[HISTORY], &it[..HISTORY], HISTORY, BUDGET));
    found.filter(|it| !it.anomalies.is_empty()).count()
}

#[test]
fn small_and_wide_batches_keep_to_the_budget() {
    for (rows, columns, trials) in [(30, 3, 400), (30, 300, 15), (200, 10, 100), (2000, 5, 30)] {
        assert!(
            alarms(rows, columns, trials) as f64 <= BUDGET * trials as f64,
            "{rows} rows of {columns} columns"
        );
    }
}

#[test]
#[ignore = "takes a minute"]
fn large_batches_and_many_trials_keep_to_the_budget() {
    for (rows, columns, trials) in
        [(100_000, 3, 30), (30, 300, 200), (1000, 300, 20), (300, 20, 500)]
    {
        assert!(
            alarms(rows, columns, trials) as f64 <= BUDGET * trials as f64,
            "{rows} rows of {columns} columns"
        );
    }
}

#[test]
fn a_profile_does_not_depend_on_how_the_rows_were_divided() {
    let arrays = Vec::from_iter((0..5).map(|at| column(at, 6000, &mut Rng::with_seed(at as u64))));
    assert_eq!(profile(&arrays, 1), profile(&arrays, 6));
}

#[test]
fn the_state_does_not_grow_with_the_rows() {
    let (mut dice, mut profiler) = (Rng::with_seed(1), None);
    let sizes = Vec::from_iter((0..20).map(|_| {
        let arrays = Vec::from_iter((0..5).map(|at| column(at, 5000, &mut dice)));
        let profiler = profiler.get_or_insert_with(|| {
            Profiler::new(&Vec::from_iter(arrays.iter().map(|it| it.data_type().clone())))
        });
        profiler.add(&arrays).unwrap();
        profiler.to_bytes().unwrap().len()
    }));
    assert!(sizes[19] < 2 * sizes[1], "{sizes:?}");
}
