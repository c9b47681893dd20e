//! `row_count_anomaly` over the runs that a store records.

use crate::sandbox::{Ran, Sandbox};

fn rows(count: usize) -> String {
    format!("n\n{}", "1\n".repeat(count))
}

#[track_caller]
fn run_on(sandbox: &Sandbox, day: u32, status: i32) -> Ran {
    sandbox.run(&format!("run --today 2025-03-{day:02}"), status)
}

#[test]
fn failed_runs_never_become_the_norm_until_the_owner_accepts_them() {
    let project = |settings: &str| {
        format!("tables: {{t: {{source: t.csv, expect: {{row_count_anomaly: {{{settings}}}}}}}}}")
    };
    let sandbox = Sandbox::new(&project("min_runs: 2"));
    sandbox.write("t.csv", rows(100));
    for (day, has) in [(1, 0), (1, 0), (2, 1)] {
        run_on(&sandbox, day, 0).says(&[&format!("could not judge this run: it has {has} of")]);
    }
    sandbox.run("run --today 2025-03-03 --fail-on warning", 0);

    sandbox.write("t.csv", rows(200));
    for day in 4..=8 {
        run_on(&sandbox, day, 1)
            .says(&["200 rows, where the median of 3 runs is 100 and 90 to 110 are allowed"]);
    }
    sandbox.project(&project("min_runs: 2, start_date: 2025-03-04, expected: 210"));
    sandbox.run("run --today 2025-03-08 --fail-on warning", 0);
}

#[test]
fn an_appended_table_is_judged_by_what_each_run_adds() {
    let sandbox = Sandbox::new(
        "tables: {t: {source: in, mode: append, expect: {row_count_anomaly: {min_runs: 2, window: 2}}}}",
    );
    let arrive = |day: u32, count| sandbox.write(&format!("in/{day}.csv"), rows(count));
    // The fourth is a backfill, whose rows are no part of the fifth.
    for (day, count) in [(2, 100), (3, 100), (4, 100), (1, 5000), (5, 100)] {
        arrive(day, count);
        run_on(&sandbox, day, 0);
        run_on(&sandbox, day, 0);
    }
    run_on(&sandbox, 6, 1).says(&["0 rows added, where the median of 2 runs is 100 and 90 to 110"]);
    arrive(6, 7);
    run_on(&sandbox, 6, 1).says(&["7 rows added"]);
    arrive(6, 104);
    sandbox.run("run --today 2025-03-06 --fail-on warning", 0);
}
