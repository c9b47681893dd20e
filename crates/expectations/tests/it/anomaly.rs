//! `row_count_anomaly` against histories that are given to it.

use chrono::{Days, NaiveDate};
use tablegate_expectations::{Evaluated, History, RowCountAnomaly};

use crate::support::{Db, assert_says, counts, day, with_history};

/// The date so many days before the calendar's today.
fn ago(days: u64) -> NaiveDate {
    day("2025-04-04") - Days::new(days)
}

/// A run each day up to yesterday.
fn daily<T: Copy>(counts: &[T]) -> Vec<(NaiveDate, T)> {
    (1..=counts.len() as u64).rev().map(ago).zip(counts.iter().copied()).collect()
}

fn judge(rule: &RowCountAnomaly, history: &History, rows: u64) -> Evaluated {
    let db = Db::new().create("t", &format!("SELECT * FROM range(0, {rows})"));
    with_history(&db, rule.clone(), history)
}

/// The allowed range, unless it could not judge.
fn range(rule: &RowCountAnomaly, runs: Vec<(NaiveDate, u64)>) -> Option<String> {
    judge(rule, &History::default().counts("t", runs), 100).result.target_value
}

#[test]
fn the_range_is_the_median_and_a_robust_spread() {
    // The median is 1,000 and the MAD 50, whatever the one huge run: 3.5 * 1.4826 * 50 is 259.
    let history = History::default().counts("t", daily(&[950, 1000, 90_000, 900, 1050]));
    let found = |rows| judge(&RowCountAnomaly::new(), &history, rows);
    let rejected = [740, 741, 1259, 1260].map(|rows| counts(&found(rows).result).0);
    assert_eq!(rejected, [1, 0, 0, 1]);
    assert_eq!(
        found(40).result.examples,
        ["40 rows, where the median of 5 runs is 1,000 and 741 to 1,259 are allowed"]
    );
    assert_eq!(found(1000).warning, None);
}

#[test]
fn settings_choose_the_runs_and_the_reach() {
    let rule = RowCountAnomaly::new;
    let steady = daily(&[30; 5]);
    let stepped = daily(&[500, 500, 500, 500, 500, 500, 50, 50, 50, 50, 50]);
    let fridays = daily(&[20, 99, 99, 99, 99, 99, 99, 20, 99, 99, 99, 99, 99, 99]);
    for (rule, runs, wanted) in [
        (rule(), &steady, "[27, 33]"),
        (rule().tolerance(0.0), &steady, "[30, 30]"),
        (rule().deviations(1.0), &daily(&[100, 200, 300, 400, 500, 600]), "[128, 572]"),
        (rule(), &daily(&[100, 200, 300, 400, 500, 600]), "[25, 1128]"),
        (rule(), &daily(&[600, 1000, 1400, 700, 1300, 1000]), "[150, 2557]"),
        (rule().tolerance(0.99), &daily(&[1000; 5]), "[10, 1990]"),
        (rule(), &daily(&[0, 200, 300, 400, 500, 600]), "[0, 1128]"),
        (rule(), &daily(&[0; 5]), "[0, 0]"),
        (rule(), &stepped, "[450, 550]"),
        (rule().window(5), &stepped, "[45, 55]"),
        (rule().start_date(ago(5)), &stepped, "[45, 55]"),
        (rule().start_date(ago(4)).expected(70), &stepped, "[63, 77]"),
        (rule().start_date(ago(5)).expected(70), &stepped, "[45, 55]"),
        (rule().same_weekday().min_runs(2), &fridays, "[18, 22]"),
    ] {
        assert_eq!(range(&rule, runs.clone()).as_deref(), Some(wanted), "{rule:?} {runs:?}");
    }
}

#[test]
fn too_few_runs_pass_with_a_warning() {
    let history = History::default().counts("t", daily(&[1000; 4]));
    let found = judge(&RowCountAnomaly::new(), &history, 0);
    assert!(found.result.passed);
    assert_says(&found.warning.unwrap().message, "could not judge this run: it has 4 of the 5");
}

#[test]
fn reruns_count_once_and_later_runs_not_at_all() {
    let rule = RowCountAnomaly::new().min_runs(3);
    let tomorrow = day("2025-04-05");
    assert_eq!(range(&rule, vec![(ago(2), 10), (ago(1), 10), (ago(1), 10), (tomorrow, 10)]), None);
    // The run under test has 100 rows, so it repeats the last of these.
    assert_eq!(range(&rule, vec![(ago(2), 10), (ago(1), 10), (ago(0), 100)]), None);
    let hourly = vec![(ago(0), 99), (ago(0), 100), (ago(0), 101)];
    assert_eq!(range(&rule, hourly).unwrap(), "[90, 110]");
}

#[test]
fn an_appended_table_is_judged_by_the_rows_added() {
    let rule = RowCountAnomaly::new().min_runs(3);
    let polled = (1..=3).rev().flat_map(|days| [0, 100, 0].map(|added| (ago(days), added)));
    let history = History::default().additions("t", 300, polled.collect());
    let rejected = |history, rows| counts(&judge(&rule, history, rows).result).0;
    assert_eq!([405, 310, 300, 290].map(|rows| rejected(&history, rows)), [0, 80, 90, 100]);
    assert_eq!(
        judge(&rule, &history, 290).result.examples,
        ["-10 rows added, where the median of 3 runs is 100 and 90 to 110 are allowed"]
    );

    let with_today = |added| {
        let runs = [daily(&[100; 3]), vec![(ago(0), added)]].concat();
        History::default().additions("t", 400, runs)
    };
    let (grown, idle) = (with_today(100), with_today(0));
    assert_eq!([rejected(&grown, 400), rejected(&grown, 401), rejected(&idle, 400)], [0, 89, 90]);

    let replayed = judge(&rule, &history.clone().replay(true), 301);
    assert!(replayed.result.passed);
    assert_says(&replayed.warning.unwrap().message, "a replay");
}

#[test]
fn settings_that_could_never_judge_are_refused() {
    let (db, rule) = (Db::new().create("t", "SELECT 1 AS n"), RowCountAnomaly::new);
    for (rule, key) in [
        (rule().min_runs(0), "`min_runs`"),
        (rule().window(4), "`window`"),
        (rule().deviations(f64::NAN), "`deviations`"),
        (rule().deviations(f64::INFINITY), "`deviations`"),
        (rule().tolerance(10.0), "`tolerance`"),
        (rule().filter("n > 0"), "`where`"),
        (rule().start_date("soon"), "`soon` is not a date"),
    ] {
        assert_says(&db.error(rule), key);
    }
}
