//! Input that is too large, too deep or mangled gets a refusal, never a panic or a hang.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};
use tablegate::{Options, Project};

use crate::sandbox::Sandbox;

#[test]
fn a_project_past_a_limit_is_refused_by_name() {
    let sql = |query: String| format!("tables: {{t: {{sql: '{query}'}}}}");
    let checked = |rule: String| format!("tables: {{t: {{sql: SELECT 'a' AS s, {rule}}}}}");
    let laughs = (1..10).fold("a0: &a0 [x]\n".to_owned(), |text, level| {
        format!("{text}a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(10))
    });
    let ladder = (1..200).fold("a0: &a0 [x]\n".to_owned(), |text, level| {
        format!("{text}a{level}: &a{level} [*a{}]\n", level - 1)
    });
    let pattern = |pattern: String| {
        checked(format!(
            "classifiers: [{{matches: {{pattern: '{pattern}'}}}}], operators: [summary]"
        ))
    };
    let refused = [
        (format!("# {}", "x".repeat(17 << 20)), "16 MiB"),
        (format!("tables: {}{}", "[".repeat(100), "]".repeat(100)), "64 levels"),
        (ladder, "64 levels"),
        (laughs, "5,000,000 values"),
        (pattern("a".repeat(70_000)), "64 KiB"),
        (pattern(r"(\w{500}){500}".into()), "too large"),
        (sql(format!("SELECT 1 -- {}", "x".repeat(1 << 20))), "1 MiB"),
        (sql(format!("SELECT {}1{}", "(".repeat(99), ")".repeat(99))), "50 levels"),
        (sql(format!("SELECT 1{}", "+1".repeat(1501))), "1,500 arithmetic operators"),
        (sql(format!("SELECT 1{}", "||1".repeat(100_000))), "2,500 operators"),
        (sql(format!("SELECT 1, 2{}", " UNION ALL SELECT 1, 2".repeat(3000))), "2,500 operators"),
        (
            checked(format!(
                "expect: [{{unique: {{column: s, where: 'true{}'}}}}]",
                " OR true".repeat(50_000)
            )),
            "2,500 operators",
        ),
    ];
    for (project, limit) in refused {
        let said = Sandbox::new(&project).run("validate", 2).stderr;
        assert!(said.contains(limit) && said.len() < 2000, "{limit}: {said:.2000}");
    }
}

const PROJECT: &str = "owner: data@example.com
time_zone: Europe/Berlin
tables:
  t:
    source: {path: t.csv, null_values: [NA]}
    mode: append
    columns: {n: &flags {tags: [PII], type: INT64}}
    classifiers:
      - is_between: {column_names: [[n, fits]], min_val: 0.5, max_val: 1e3, tags: [größe]}
      - matches: {column_names: [s], pattern: '^[a-z]+$'}
      - scale_categorizer: {column_names: [n], scale: {exponential: {min_val: 1, max_val: 99, bins: 3}}}
    operators: [{filter: {criteria: {any_failed: {tags: [größe]}}, to_table: held}}, summary]
    expect: [{everyday_since: {column: day, start_date: 2025-01-01, where: n > 0}}]
  u: {sql: 'SELECT S, count(*) AS c FROM t GROUP BY 1'}
expectation_files: [checks.sql]
subscribers: {out: {table: u, path: u.csv}}
";
const SCRIPT: &str = "CALL `p.expect.primarykey_named`('p.d', 't', 'CONCAT(s, \"é\", CAST(n AS STRING))', 0.1);
CALL `p.expect.everyweek_since`('p.d', 't', 'day', DATE_TRUNC(DATE_SUB(current_date, interval 2 week), week), [], 1);
CALL `p.expect.values_to_be_between`('p.d', 't', 'n', ['-20', '20']);
";
const ROWS: &str = "n,s,day\n1,\"a,b\",2025-01-01\nNA,é,2025-01-02\n";
const SPLINTERS: [&str; 16] = [
    "",
    "'",
    "\"",
    "`",
    "\n",
    "\r",
    ",",
    ": ",
    "[",
    "{",
    "(",
    "*flags",
    "-",
    "99999999999999999999",
    "é",
    "\0",
];

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn mangled_projects_scripts_and_files_end_in_a_report_or_a_named_error(
        file in 0..3_usize,
        edits in prop::collection::vec((any::<Index>(), 0..6_usize, prop::sample::select(&SPLINTERS[..])), 1..3),
    ) {
        let mut texts = [PROJECT, SCRIPT, ROWS].map(|text| text.as_bytes().to_vec());
        for (at, length, splinter) in edits {
            let (text, start) = (&mut texts[file], at);
            let start = start.index(text.len());
            text.splice(start..text.len().min(start + length), splinter.bytes());
        }
        let sandbox = Sandbox::new("");
        for (name, text) in ["tablegate.yaml", "checks.sql", "t.csv"].into_iter().zip(texts) {
            sandbox.write(name, text);
        }
        let options = Options::default().today("2025-01-02".parse().unwrap());
        let checked = Project::load(sandbox.path("tablegate.yaml")).and_then(|it| Ok(it.check(&options)?));
        for error in checked.err().into_iter().flatten() {
            let named = ["tablegate.yaml", "checks.sql", "t.csv"].iter().any(|file| error.to_string().contains(file));
            prop_assert!(named, "{error}");
        }
    }
}

#[test]
fn a_join_whose_hash_table_would_not_fit_is_sorted_and_gives_the_same_rows() {
    let sandbox = Sandbox::new(
        "tables: {t: {sql: 'SELECT value AS n, nullif(value % 350000, 7) AS k FROM generate_series(1, 400000)'}}",
    );
    sandbox.run("run", 0);
    let query = "SELECT count(*), count(b.n), sum(a.n - b.n) FROM t a LEFT JOIN t b ON a.n = b.k";
    let output = |sql: &str, limit| {
        let mut command = sandbox.command(["sql", sql, "--format", "csv", "--memory-limit", limit]);
        crate::sandbox::Ran::of(command.output().unwrap(), 0).stdout
    };
    assert!(output(&format!("EXPLAIN {query}"), "40MiB").contains("SortMergeJoin"));
    assert!(output(&format!("EXPLAIN {query}"), "1GiB").contains("HashJoin"));
    assert_eq!(output(query, "40MiB"), output(query, "1GiB"));
}

#[test]
fn long_rows_are_sorted_and_joined_and_their_keys_checked_under_a_limit_that_no_full_batch_fits() {
    let sandbox = Sandbox::new(
        "tables:
  t:
    source: t.csv
    expect: [{unique: {column: note}}]
  sorted: {sql: 'SELECT n, note FROM t ORDER BY n DESC'}
  joined: {sql: 'SELECT a.note, b.note AS next FROM t a JOIN t b ON a.n + 1 = b.n'}",
    );
    let rows = (0..2000).map(|n| format!("{n},{}\n", format!("x{n:09}").repeat(5000)));
    sandbox.write("t.csv", format!("n,note\n{}", rows.collect::<String>()));
    sandbox.run("run --memory-limit 64MiB", 0);
    assert_eq!(sandbox.rows("SELECT n, length(note) FROM sorted LIMIT 1"), "1999,50000");
    assert_eq!(sandbox.rows("SELECT count(DISTINCT md5(note)) FROM sorted"), "2000");
    assert_eq!(sandbox.rows("SELECT count(*) FROM joined WHERE note < next"), "1999");
}
