//! `column_anomaly` night after night, and the segments of failed checks.

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

const APPENDED: &str =
    "tables: {t: {source: in, mode: append, expect: {column_anomaly: {min_runs: 6}}}}";

/// An ordinary day's sales, after `spoil` has had each row's cells.
fn sales(day: u64, spoil: impl Fn(&mut [String; 5])) -> String {
    let rows = (0..400).map(|at: u64| {
        let dice = (at + 1000 * day).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 33;
        let country = ["UK", "UK", "UK", "FR", "DE"][at as usize % 5];
        let price = format!("{}.50", 1 + dice % 9);
        let mut row = [
            format!("2025-03-{day:02}"),
            (400 * day + at).to_string(),
            country.into(),
            format!("c{}", dice % 300),
            price,
        ];
        spoil(&mut row);
        row.join(",") + "\n"
    });
    format!("day,sale,country,customer,price\n{}", String::from_iter(rows))
}

fn leave(_: &mut [String; 5]) {}

fn in_pence(row: &mut [String; 5]) {
    row[4] = row[4].replace('.', "");
}

fn lose_german_customers(row: &mut [String; 5]) {
    if row[2] == "DE" {
        row[3].clear();
    }
}

#[track_caller]
fn night(sandbox: &Sandbox, day: u64, flags: &str, status: i32) -> Value {
    sandbox.json(format!("run --today 2025-03-{day:02} {flags}").trim(), status)["expectations"][0]
        .clone()
}

fn after_a_week(project: &str) -> Sandbox {
    let sandbox = Sandbox::new(project);
    for day in 1..=7 {
        sandbox.write(&format!("in/{day}.csv"), sales(day, leave));
        assert_eq!(night(&sandbox, day, "", 0)["judged"], day == 7);
    }
    sandbox
}

#[test]
fn a_failed_batch_never_becomes_the_norm_until_it_is_accepted() {
    let sandbox = after_a_week(APPENDED);
    assert_eq!(night(&sandbox, 7, "--fail-on warning", 0)["judged"], true);
    assert_eq!(night(&sandbox, 8, "", 1)["anomalies"][0]["metric"], "row_count");
    sandbox.write("in/8.csv", sales(8, in_pence));
    for day in 8..=15 {
        let result = night(&sandbox, day, "", 1);
        assert_eq!(
            (&result["rejected"], &result["anomalies"][0]["column"]),
            (&json!(1), &json!("price"))
        );
    }
    let flagged = "SELECT DISTINCT column_name FROM gate.metrics WHERE is_anomaly AND value > high";
    assert_eq!(sandbox.rows(flagged), "price");
    sandbox.run("report --output page.html", 0);
    assert!(sandbox.read("page.html").contains("geometric_mean of price"));

    sandbox.run("run --accept u", 2).says(&["`u` has no `column_anomaly`"]);
    sandbox.run("run --today 2025-03-15 --accept t", 0).says(&["its anomalies are accepted"]);
    sandbox.write("in/16.csv", sales(16, in_pence));
    night(&sandbox, 16, "--fail-on warning", 0);
}

#[test]
fn a_fault_in_one_segment_is_named_unless_its_column_is_masked() {
    let sandbox = after_a_week(APPENDED);
    sandbox.write("in/8.csv", sales(8, lose_german_customers));
    let first = night(&sandbox, 8, "", 1)["anomalies"][0].clone();
    assert_eq!(
        [&first["column"], &first["segment"], &first["value"]],
        [&json!("customer"), &json!({"country": "DE"}), &json!(1.0)]
    );
    sandbox
        .run("run --today 2025-03-08", 1)
        .says(&["null_share of customer where country = DE is 100%"]);

    let sandbox = after_a_week(
        &APPENDED.replace("mode:", "columns: {country: {tags: PII}, price: {tags: PII}}, mode:"),
    );
    sandbox.write("in/8.csv", sales(8, lose_german_customers));
    let said = sandbox.run("run --today 2025-03-08 --format json", 1).all();
    assert!(said.contains("null_share of customer") && !said.contains("DE"), "{said}");
    let of_prices = sandbox
        .rows("SELECT DISTINCT right(metric, 6) FROM gate.metrics WHERE column_name = 'price'");
    assert_eq!(of_prices, "_share");
}

#[test]
fn a_new_column_is_said_to_have_no_history() {
    let sandbox = after_a_week(APPENDED);
    sandbox.write("in/8.csv", sales(8, |row| row[4] += ",x").replacen("price", "price,note", 1));
    sandbox
        .run("check --today 2025-03-08 --fail-on no_history", 1)
        .says(&["could not judge `note`"]);
}

#[test]
fn earlier_dates_are_the_history_unless_they_failed() {
    let sandbox = Sandbox::new(
        "tables: {t: {external: in, expect: {column_anomaly: {by: day, min_runs: 6, window: 12}}}}",
    );
    for day in 1..=20 {
        let spoil = if day > 14 { in_pence } else { leave };
        sandbox.write(&format!("in/{day}.csv"), sales(day, spoil));
    }
    assert_eq!(night(&sandbox, 6, "", 0)["judged"], false);
    night(&sandbox, 13, "", 0);
    assert_eq!(night(&sandbox, 14, "", 0)["judged"], true);
    for day in [15, 16] {
        assert_eq!(night(&sandbox, day, "", 1)["anomalies"][0]["column"], "price");
    }
    night(&sandbox, 17, "--accept t", 0);
    night(&sandbox, 18, "", 0);
    assert_eq!(night(&sandbox, 21, "", 1)["anomalies"][0]["value"], 0.0);
}

#[test]
fn wrong_settings_are_named() {
    for (settings, says) in [
        ("by: price", "not a date"),
        ("exclude: prize", "price"),
        ("false_alarms: 5", "0.01 is 1%"),
        ("columns: [price * 2]", "not a column"),
    ] {
        let sandbox = Sandbox::new(&APPENDED.replace("min_runs: 6", settings));
        sandbox.write("in/1.csv", sales(1, leave)).run("run", 2).says(&[says]);
    }
}

#[test]
fn a_failed_check_says_which_file_or_values_hold_its_rows() {
    let gated = "classifiers: {is_not_null: customer}, operators: {fail: {criteria: any_failed, threshold: {rows: 1}}}";
    for rules in [gated, "expect: {not_null: {column: customer}}"] {
        let sandbox = Sandbox::new(&format!("tables: {{t: {{source: in, {rules}}}}}"));
        let write = |spoilt: &[u64], spoil: fn(&mut [String; 5])| {
            for day in 1..=4 {
                sandbox.write(
                    &format!("in/{day}.csv"),
                    sales(day, if spoilt.contains(&day) { spoil } else { leave }),
                );
            }
            sandbox.run("run", 1)
        };
        write(&[1, 2, 3, 4], lose_german_customers).says(&["320 of 320 have country = DE"]);
        write(&[3], lose_german_customers)
            .says(&["80 of 80 are in ", "3.csv and have country = DE"]);
        let everywhere =
            write(&[1, 2, 3, 4], |row| row[3].truncate(if row[4] == "1.50" { 0 } else { 9 })).all();
        assert!(!everywhere.contains(" have ") && !everywhere.contains(" are in "), "{everywhere}");
    }
}

#[test]
fn each_statistic_is_exact_in_every_type() {
    let known = [
        ("mean", "0.3"),
        ("median", "0.2"),
        ("quantile, q: 0.75", "0.4"),
        ("quantile, q: 1", "0.6"),
        ("sum", "0.9"),
        ("min", "0.1"),
        ("max", "0.6"),
        ("distinct", "3"),
        ("null_share", "0.25"),
        ("count", "3"),
    ];
    for (kind, slack) in [("NUMERIC", ""), ("FLOAT64", "000001")] {
        let rules = known.map(|(of, value)| {
            let [low, high] = if slack.is_empty() {
                [value.to_owned(), value.to_owned()]
            } else {
                [-1e-9, 1e-9].map(|it| (value.parse::<f64>().unwrap() + it).to_string())
            };
            format!(
                "{{metric: {{of: {of}, column: x, min_val: {low}, max_val: {high}, group_by: g}}}}"
            )
        });
        let sandbox = Sandbox::new(&format!(
            "tables: {{t: {{source: t.csv, columns: {{x: {{type: {kind}}}}}, expect: [{}]}}}}",
            rules.join(", ")
        ));
        sandbox.write("t.csv", "g,x\na,0.6\na,\nb,\na,0.1\na,0.2\n,7\n");
        for result in sandbox.json("check", 1)["expectations"].as_array().unwrap() {
            assert_eq!([&result["rejected"], &result["total"]], [2, 3], "{kind} {result}");
            assert!(!result["examples"].to_string().contains("(a,"), "{kind} {result}");
        }
    }
}

#[test]
fn statistics_do_not_overflow_hide_a_nan_or_miss_a_group() {
    let rejected = |rule: &str, rows: &str| {
        let sandbox = Sandbox::new(&format!(
            "tables: {{t: {{source: t.csv, expect: {{metric: {{{rule}, criticality: warning}}}}}}, u: {{source: u.csv}}}}"
        ));
        sandbox.write("t.csv", format!("g,x\n{rows}")).write("u.csv", "g,x\na,100\nb,5\n,1\n");
        sandbox.json("check", 0)["expectations"][0]["rejected"].clone()
    };
    let huge = "a,9223372036854775807\na,9223372036854775807\n";
    assert_eq!(rejected("of: sum, column: x, min_val: 18446744073709551614", huge), 0);
    assert_eq!(rejected("of: sum, column: x, min_val: 18446744073709551615", huge), 1);
    assert_eq!(rejected("of: min, column: x, min_val: 0", "a,1.5\na,NaN\n"), 1);
    assert_eq!(rejected("of: stddev, column: x, min_val: 2, max_val: 2", "a,1\na,3\na,5\n"), 0);
    assert_eq!(rejected("of: count, min_val: 0, group_by: g, where: x > 5", "a,1\n"), 1);
    let reconciled = "of: sum, column: x, group_by: g, equal_to: {table: u}";
    assert_eq!(rejected(reconciled, "a,60\na,40\nb,5\n,1\n"), 0);
    assert_eq!(
        rejected(
            "of: sum, column: x, equal_to: {table: u, column: \"CAST('inf' AS FLOAT64) * x\"}",
            "a,1\n"
        ),
        1
    );
    assert_eq!(rejected(reconciled, "a,101\nc,5\n,1\n"), 3);
    assert_eq!(rejected(&format!("{reconciled}, tolerance: 0.01"), "a,101\nb,5.1\n,1\n"), 1);
}

#[test]
fn init_appends_dated_files_and_lists_only_closed_sets() {
    let sandbox = Sandbox::empty();
    for day in 1..=8 {
        let rows = sales(day, |row| {
            row[3] = if day > 6 && row[2] == "DE" { "late" } else { "early" }.into()
        });
        sandbox.write(&format!("in/2025-03-{day:02}.csv"), rows);
    }
    sandbox.run("init in --owner data@example.com", 0);
    let project = sandbox.read("tablegate.yaml");
    assert!(
        ["mode: append", "column_anomaly", "[DE, FR, UK]"].iter().all(|it| project.contains(it)),
        "{project}"
    );
    assert!(!project.contains("early"), "{project}");
    sandbox.run("run --today 2025-03-09", 0);
}

#[test]
fn a_bad_date_cannot_slip_in_beside_a_good_one() {
    let by_day = APPENDED.replace("min_runs", "by: day, min_runs");
    for project in [by_day.clone(), by_day.replace("mode: append,", "")] {
        let sandbox = after_a_week(&project);
        sandbox.write("in/8.csv", sales(8, in_pence)).write("in/9.csv", sales(9, leave));
        assert_eq!(
            night(&sandbox, 9, "", 1)["anomalies"][0]["segment"],
            json!({"day": "2025-03-08"})
        );
        sandbox.write("in/8.csv", sales(8, leave));
        night(&sandbox, 9, "--fail-on unchecked", 0);
        sandbox.write("in/undated.csv", sales(9, |row| row[0].clear()));
        sandbox
            .run("run --today 2025-03-09 --fail-on unchecked", 1)
            .says(&["did not judge some rows"]);
    }
    let sandbox = after_a_week(&by_day);
    sandbox.write("in/8.csv", sales(8, leave));
    night(&sandbox, 8, "", 0);
    sandbox.write("in/late.csv", sales(7, in_pence));
    assert_eq!(night(&sandbox, 8, "", 1)["anomalies"][0]["segment"]["day"], "2025-03-07");
}

#[test]
fn a_month_may_count_on_but_a_constant_may_not_leap() {
    let sandbox = Sandbox::new(APPENDED);
    for (day, month, status) in
        (1..=7).map(|day| (day, 11, 0)).chain([(8, 12, 0), (9, 1, 0), (10, 2, 0), (11, 2000, 1)])
    {
        sandbox.write(&format!("in/{day}.csv"), sales(day, |row| row[4] = month.to_string()));
        night(&sandbox, day, "", status);
    }
}

#[test]
fn the_file_at_fault_is_named_in_an_appended_table() {
    let sandbox = Sandbox::new(
        "tables: {t: {source: in, mode: append, expect: {not_null: {column: customer}}}}",
    );
    let undated = |row: &mut [String; 5]| row[0] = "today".into();
    sandbox.write("in/1.csv", sales(1, undated)).run("run", 0);
    sandbox
        .write("in/2.csv", sales(2, undated))
        .write("in/3.csv", sales(3, |row| [0, 3].into_iter().for_each(|at| row[at].clear())));
    sandbox.run("run", 1).says(&["400 of 400 are in 3.csv"]);
}
