//! What the commands print, and their exit statuses.

use std::io::Read;
use std::process::Stdio;

use serde_json::json;

use crate::sandbox::{Ran, Sandbox};

fn parcels() -> Sandbox {
    let sandbox = Sandbox::new(
        "
tables:
  parcels:
    source: parcels.csv
    classifiers:
      - is_not_null: {column_names: [label], tags: [key]}
      - is_between: {column_names: [kg], min_val: 0.01, max_val: 31.5}
    operators:
      - filter: {criteria: any_failed, to_table: held}
      - fail: {criteria: {any_failed: {tags: [key]}}, threshold: {rows: 1}}
    expect: [{unique: {column: kg}}]
  heavy:
    sql: SELECT * FROM parcels WHERE kg > 20
    expect: [{not_null: {column: kg}}]
  depots: {sql: SELECT 'Bonn' AS town}
subscribers:
  export: {table: held, path: out/held.csv}
",
    );
    sandbox.write("parcels.csv", "label,kg\nA,1.5\nB,40\nC,\nD,25\n");
    sandbox
}

fn timeless(text: &str) -> String {
    let line = |line: &str| match line
        .split_once(" in ")
        .filter(|_| line.ends_with(" s") || line.contains(" s; "))
    {
        Some((before, after)) => format!("{before} in 0.0{}", &after[after.find(' ').unwrap()..]),
        None => line.to_owned(),
    };
    text.lines().map(line).collect::<Vec<_>>().join("\n")
}

#[test]
fn a_run_ends_with_what_was_held_back_and_whether_it_was_published() {
    let sandbox = parcels();
    insta::assert_snapshot!("passed", timeless(&sandbox.run("run", 0).all()));
    assert_eq!(sandbox.read("out/held.csv"), "label,kg\nB,40.0\nC,\n");

    sandbox.write("parcels.csv", "label,kg\nA,1.5\n,2\nE,1.5\n");
    insta::assert_snapshot!("failed", timeless(&sandbox.run("run", 1).all()));
    assert_eq!(sandbox.rows("SELECT label FROM parcels"), "A D");
    assert_eq!(sandbox.rows("SELECT outcome, version FROM gate.runs"), "passed,1 failed,");
    assert_eq!(
        sandbox.rows("SELECT status FROM gate.expectation_results"),
        "passed passed failed skipped"
    );
    assert_eq!(
        sandbox.rows("SELECT failed, nulls FROM gate.verdicts WHERE column_name = 'kg'"),
        "1,1 0,0"
    );
    let log = sandbox.json("log", 0);
    assert_eq!([&log[0]["version"], &log[1]["version"]], [&json!(null), &json!(1)]);
}

#[test]
fn check_and_the_reading_commands_leave_the_store_as_it_is() {
    let sandbox = parcels();
    for command in ["check", "validate", "explain", "log", "search"] {
        sandbox.run(command, 0);
    }
    assert!(!sandbox.path(".tablegate").exists() && !sandbox.path("out").exists());

    sandbox.run("run", 0);
    let before = sandbox.files(".tablegate");
    sandbox.run("check", 0);
    assert!(before.contains(&sandbox.run("files held", 0).stdout.trim_end().into()));
    for statement in [
        "DROP TABLE held",
        "COPY held TO 'x.csv'",
        "CREATE TABLE x AS SELECT 1",
        "INSERT INTO held VALUES ('x', 1)",
    ] {
        Ran::of(sandbox.command(["sql", statement]).output().unwrap(), 2);
    }
    assert_eq!(sandbox.files(".tablegate"), before);
}

#[test]
fn the_json_report_comes_whatever_the_exit_status() {
    let sandbox = parcels();
    let kind = |arguments, status| sandbox.json(arguments, status)["error"]["kind"].clone();
    assert_eq!(kind("run --threads none", 2), "project");
    assert_eq!(kind("run nowhere", 2), "project");

    sandbox.write("out", "a file where the subscriber needs a folder");
    let report = sandbox.json("run", 4);
    assert_eq!(
        [&report["version"], &report["subscribers"][0]["delivered"]],
        [&json!(1), &json!(false)]
    );

    sandbox.write("parcels.csv", "label,kg\nZ,1,2\n");
    assert_eq!(kind("run", 3), "input");
    assert_eq!(sandbox.rows("SELECT label FROM parcels"), "A D");
}

#[test]
fn colour_is_for_those_who_ask_and_a_cell_cannot_bring_its_own() {
    let sandbox = parcels();
    sandbox.write("parcels.csv", "label,kg,note\n,1,\x1b[31mred\n");
    let coloured = |variables: &[(&str, &str)]| {
        let output = sandbox
            .command(["check"])
            .env_remove("NO_COLOR")
            .envs(variables.iter().copied())
            .output();
        Ran::of(output.unwrap(), 1).all().contains('\x1b')
    };
    assert!(!coloured(&[]));
    assert!(coloured(&[("CLICOLOR_FORCE", "1")]));
    assert!(!coloured(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]));
}

#[test]
fn a_closed_pipe_ends_a_query_quietly() {
    let sandbox = parcels();
    for format in ["text", "csv", "json"] {
        let mut command =
            sandbox.command(["sql", "SELECT * FROM range(1000000000)", "--format", format]);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
        assert_eq!(Ran::of(child.wait_with_output().unwrap(), 0).stderr, "");
    }
}

#[test]
fn json_rows_tell_nan_from_null() {
    let query = "SELECT CAST(x AS DOUBLE) AS x FROM (VALUES ('1.5'), ('NaN'), (NULL)) v(x)";
    let ran = Ran::of(parcels().command(["sql", query, "--format", "json"]).output().unwrap(), 0);
    assert_eq!(ran.stdout.trim_end(), r#"[{"x":1.5},{"x":"NaN"},{"x":null}]"#);
}

#[test]
fn the_example_prints_what_the_readme_shows() {
    let (sandbox, root) = (Sandbox::new(""), concat!(env!("CARGO_MANIFEST_DIR"), "/../.."));
    for file in ["tablegate.yaml", "data/flights.csv.gz", "data/airports.csv", "data/weather.csv"] {
        sandbox.write(file, std::fs::read(format!("{root}/examples/flights/{file}")).unwrap());
    }
    let printed = timeless(&sandbox.run("run", 0).all());
    let readme = timeless(&std::fs::read_to_string(format!("{root}/README.md")).unwrap());
    assert!(readme.contains(&printed), "{printed}");
}

#[test]
fn verbose_logs_each_stage_on_standard_error() {
    let sandbox =
        Sandbox::new("tables: {t: {source: t.csv}}\nsubscribers: {s: {table: t, path: out.csv}}");
    assert_eq!(sandbox.write("t.csv", "n\n1\n").run("run", 0).stderr, "");
    let logged = sandbox.run("run -v", 0).stderr;
    for span in ["run{id=", r#"table{name="t"}:partition{at=0}"#, "commit", r#"subscriber="s""#] {
        assert!(logged.contains(span), "no {span} in:\n{logged}");
    }
}
