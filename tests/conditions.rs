//! A day and a number mean the same in every kind of rule.

use serde_json::json;

use crate::sandbox::Sandbox;

/// Asserts the verdicts of each condition on the table that `origin` declares.
#[track_caller]
fn assert_verdicts(sandbox: &Sandbox, origin: &str, cases: &[(&str, &str)]) {
    let rules = cases.iter().enumerate().map(|(at, (condition, _))| {
        json!({"satisfies": {"name": format!("c{at}"), "condition": condition, "prefix": ""}})
    });
    let rules = json!(Vec::from_iter(rules));
    sandbox.project(&format!(
        "time_zone: Europe/Berlin\ntables:\n  t: {{{origin}, classifiers: {rules}, operators: [enrich]}}"
    ));
    sandbox.run("run --fail-on warning", 0);
    for (at, (condition, verdicts)) in cases.iter().enumerate() {
        assert_eq!(sandbox.rows(&format!("SELECT c{at} FROM t")), *verdicts, "{condition}");
    }
}

/// Around the day on which Berlin's clocks show 02:30 twice.
const TIMES: &str = "id,at,clock
1,2025-10-25T02:30:00+02:00,2025-10-25 02:30:00
2,2025-10-26T00:30:00+02:00,2025-10-26 00:30:00
3,2025-10-26T02:30:00+02:00,2025-10-26 02:30:00
4,2025-10-26T23:30:00+01:00,2025-10-26 23:30:00
5,2025-10-27T00:30:00+01:00,2025-10-27 00:30:00
6,2026-01-01T00:30:00+01:00,2026-01-01 00:30:00
";

const DAYS: [(&str, &str); 16] = [
    ("CAST(at AS DATE) = DATE '2025-10-26'", "0 1 1 1 0 0"),
    ("at >= DATE '2025-10-26' AND at < DATE '2025-10-27'", "0 1 1 1 0 0"),
    ("at >= '2025-10-26' AND at < '2025-10-27'", "0 1 1 1 0 0"),
    (
        "at BETWEEN TIMESTAMP '2025-10-26 00:00:00' AND TIMESTAMP '2025-10-26 23:59:59'",
        "0 1 1 1 0 0",
    ),
    ("date_trunc('day', at) = DATE '2025-10-26'", "0 1 1 1 0 0"),
    ("date_bin(INTERVAL '1 day', at) = DATE '2025-10-26'", "0 1 1 1 0 0"),
    ("extract(day FROM at) = 26", "0 1 1 1 0 0"),
    ("to_char(at, '%F') = '2025-10-26'", "0 1 1 1 0 0"),
    ("extract(year FROM at) = 2026", "0 0 0 0 0 1"),
    ("at = clock AND CAST(at AS TIMESTAMP) = clock", "1 1 1 1 1 1"),
    ("at - clock = at - at AND clock - at = at - at", "1 1 1 1 1 1"),
    ("INTERVAL '1 day' + at = '2025-10-26 02:30:00'", "1 0 0 0 0 0"),
    ("at = '2025-10-26 02:30:00'", "0 0 1 0 0 0"),
    ("at = '2025-10-26T00:30:00Z'", "0 0 1 0 0 0"),
    ("at + INTERVAL '1 day' = '2025-10-26 02:30:00'", "1 0 0 0 0 0"),
    ("CAST(at AT TIME ZONE 'UTC' AS DATE) = DATE '2025-10-26'", "0 0 1 1 1 0"),
];

#[test]
fn a_day_is_the_projects_day_in_conditions_and_queries() {
    let sandbox = Sandbox::new("");
    assert_verdicts(sandbox.write("t.csv", TIMES), "source: t.csv", &DAYS);
    for (condition, verdicts) in DAYS {
        let query = format!("SELECT CAST({condition} AS INT) FROM (SELECT at, clock FROM t)");
        assert_eq!(sandbox.rows(&query), verdicts, "{condition}");
    }
}

const DAILY: &str = "
time_zone: Europe/Berlin
tables:
  t:
    source: t.csv
    classifiers:
      - is_between: {column_names: [at], min_val: 2025-10-26, max_val: 2025-10-27, closed_on: lower}
    operators: [filter: {criteria: any_failed}]
    expect: [sql: {query: \"SELECT at FROM t WHERE CAST(at AS DATE) <> DATE '2025-10-26'\"}]
  days:
    sql: |
      SELECT id, at, CAST(at AS DATE) AS day FROM t
      WHERE at >= clock AND EXISTS (SELECT 1 FROM t u WHERE u.at = t.at) ORDER BY id
";

fn assert_days(sandbox: &Sandbox) {
    assert_eq!(sandbox.rows("SELECT id, day FROM days"), "2,2025-10-26 3,2025-10-26 4,2025-10-26");
    // A column that a query passes on keeps its type.
    assert_eq!(sandbox.rows("SELECT at FROM days WHERE id = 2"), "2025-10-25T22:30:00Z");
}

#[test]
fn a_day_is_the_projects_day_in_ranges_and_tables() {
    let sandbox = Sandbox::new(DAILY);
    sandbox.write("t.csv", TIMES).run("run", 0);
    assert_days(&sandbox);
    sandbox.run("lineage days.day --upstream", 0).says(&["t.at"]);
}

#[cfg(feature = "cluster")]
#[test]
fn a_day_is_the_projects_day_on_a_cluster() {
    let sandbox = Sandbox::new(DAILY);
    crate::cluster::Servers::start(1).agrees(sandbox.write("t.csv", TIMES), "run", 0);
    assert_days(&sandbox);
}

#[test]
fn a_literal_meets_a_column_as_in_other_classifiers() {
    let origin = "source: t.csv, columns: {net: &money {type: 'NUMERIC(12, 2)'}, gross: *money, \
                  wide: {type: 'NUMERIC(38, 9)'}, small: {type: FLOAT32}, text: {type: STRING}}";
    let rows = "net,gross,wide,qty,big,small,kg,text
3.00,3.30,3,3,9007199254740993,0.1,0.1,2.5
10.00,12.00,99999999999999999999999999999,0,9007199254740992,0.2,0.2,1
";
    let sandbox = Sandbox::new("");
    assert_verdicts(
        sandbox.write("t.csv", rows),
        origin,
        &[
            ("gross = net * 1.1", "1 0"),
            ("net = gross / 1.1", "1 0"),
            ("gross = net * (1 + 10 / 100.0)", "1 0"),
            ("abs(gross - net * 1.1) <= 0.0", "1 0"),
            ("round(net * 1.105, 2) = 3.32", "1 0"),
            ("gross = net * CASE WHEN kg < 0.15 THEN 1.1 ELSE 1.2 END", "1 1"),
            ("gross IN (3.3, 12.001)", "1 0"),
            ("gross BETWEEN 3.3000000000000000000001 AND 12", "0 1"),
            ("wide * 1.1 = gross", "1 0"),
            ("qty * 1.1 = 3.3", "1 0"),
            ("big = 9007199254740993.0", "1 0"),
            ("big > 9007199254740992.5", "1 0"),
            ("qty < 1e300", "1 1"),
            ("1.0 * big / qty > 1", "1 1"),
            ("qty / 2 = 1.0", "1 0"),
            ("small = 0.1", "1 0"),
            ("coalesce(small, 0.5) <= 0.1", "1 0"),
            ("small < 1e300 AND small > 1e-300", "1 1"),
            ("kg = 0.1000000000000000000001", "1 0"),
            ("text > 2", "1 0"),
        ],
    );
}

#[test]
fn an_integer_that_overflows_does_not_pass_as_a_small_one() {
    let sandbox = Sandbox::new(
        "
tables:
  t:
    source: t.csv
    classifiers: [satisfies: {name: ok, condition: qty * cents <= 1000}]
    operators: [filter: {criteria: any_failed}]",
    );
    sandbox.write("t.csv", "qty,cents\n2,300\n4294967296,4294967296\n");
    sandbox.run("run", 0).says(&["2 in   1 kept", "1 null"]);
    assert_eq!(sandbox.rows("SELECT qty FROM t"), "2");
}
