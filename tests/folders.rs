//! How an appended table knows its files when the source's folder changes.

use serde_json::Value;

use crate::sandbox::{Ran, Sandbox};
use crate::strict::codes;

const DAILY: &str = "
tables:
  t:
    source: {path: '${DAY}/*.csv', on_changed_file: replace}
    mode: append
    classifiers: [is_positive]
    operators: [{filter: {criteria: any_failed, to_table: held}}]";

fn run_for(sandbox: &Sandbox, day: &str) -> Value {
    let mut command = sandbox.command(["run", "--format", "json", "--fail-on", "warning"]);
    Ran::of(command.env("DAY", day).output().unwrap(), 0).stdout.parse().unwrap()
}

#[test]
fn each_days_file_is_its_own_and_a_correction_replaces_only_that_day() {
    let sandbox = Sandbox::new(DAILY);
    for day in 1..=3 {
        sandbox.write(&format!("{day}/o.csv"), format!("n\n{day}\n-{day}\n"));
        assert_eq!(codes(&run_for(&sandbox, &day.to_string())), [""; 0]);
    }
    assert_eq!(run_for(&sandbox, "2")["version"], Value::Null);
    run_for(sandbox.write("2/o.csv", "n\n20\n"), "2");
    assert_eq!(
        [sandbox.rows("SELECT n FROM t"), sandbox.rows("SELECT n FROM held")],
        ["1 3 20", "-1 -3"]
    );
}

#[test]
fn a_moved_file_is_told_of_once_and_is_corrected_where_it_lies() {
    let sandbox = Sandbox::new(DAILY);
    run_for(sandbox.write("in/o.csv", "n\n1\n"), "in");
    std::fs::rename(sandbox.path("in"), sandbox.path("archive")).unwrap();
    let report = run_for(&sandbox, "archive");
    assert_eq!(
        (codes(&report), &report["written"]),
        (vec!["repeated_file"], &serde_json::json!([]))
    );
    assert_eq!(codes(&run_for(&sandbox, "./archive/")), [""; 0]);
    run_for(sandbox.write("archive/o.csv", "n\n2\n"), sandbox.path("archive").to_str().unwrap());
    assert_eq!(sandbox.rows("SELECT n FROM t"), "2");
}

#[test]
fn a_project_that_is_run_from_elsewhere_knows_its_files() {
    let sandbox = Sandbox::new("tables: {t: {source: in, mode: append}}");
    sandbox.write("in/o.csv", "n\n1\n").run("run", 0);
    let mut command =
        sandbox.command(["run", "--project", "../tablegate.yaml", "--fail-on", "repeated_file"]);
    Ran::of(command.current_dir(sandbox.path("in")).output().unwrap(), 0)
        .says(&["nothing was new"]);
}

#[test]
fn a_file_that_is_sent_twice_is_noticed_unless_it_has_no_rows() {
    let sandbox = Sandbox::new("tables: {t: {source: in, mode: append}}");
    sandbox.write("in/1.csv", "n\n1\n").write("in/2.csv", "n\n").write("in/3.csv", "n\n");
    sandbox.write("in/4.csv", "n\n1\n").run("run --fail-on repeated_file", 1).says(&["4.csv has"]);
    sandbox.write("in/4.csv", "n\n4\n").run("run --fail-on repeated_file", 0);
    sandbox
        .write("in/5.csv", "n\n4\n")
        .run("run --fail-on repeated_file", 1)
        .says(&["as in/4.csv"]);
}

#[test]
fn a_renamed_quarantine_still_loses_the_rows_of_a_replaced_file() {
    let project = |rule: &str, held: &str| {
        let daily = DAILY.replace("${DAY}", "in");
        daily.replace("is_positive", rule).replace("held", held)
    };
    let sandbox = Sandbox::new(&project("is_positive", "held"));
    sandbox.write("in/a.csv", "n\n1\n-1\n").write("in/b.csv", "n\n-2\n").run("run", 0);
    sandbox.project(&project("is_positive", "kept_back")).write("in/a.csv", "n\n3\n").run("run", 0);
    sandbox.project(&project("is_not_null", "kept_back")).run("replay t", 0);
    assert_eq!(sandbox.rows("SELECT n FROM t"), "3 -2");
}
