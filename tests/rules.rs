//! The stored form of rules, and rules of one's own.

#[allow(dead_code, reason = "its `main` only prints")]
#[path = "../crates/tablegate/examples/two_columns.rs"]
pub(crate) mod two_columns;

use serde_json::{Value, json};
use tablegate::arrow::array::AsArray;
use tablegate::{Options, Project};

use crate::sandbox::Sandbox;

/// An appended table warns when these differ from those of its last commit.
#[test]
fn the_hashes_of_every_kind_of_rule_stay_as_stores_hold_them() {
    let hashes = |project: &str| {
        let sandbox = Sandbox::new(project);
        sandbox.write("depots.csv", "code\nN1\n");
        sandbox.write("in/1.csv", "PK_id,label,depot,kg,paid,day\n1,a,N1,2.5,true,2025-01-01\n");
        sandbox.run("run --today 2025-01-01", 0);
        let commit = sandbox.read(".tablegate/log/00000000000000000001.json");
        serde_json::from_str::<Value>(&commit).unwrap()["metadata"]["rules/parcels"].take()
    };
    let all = include_str!("every_rule.yaml");
    let (of_first_release, _) = all.split_once("      - metric:").unwrap();
    let pinned = json!({
        "classifiers": "7fe3474431d6d5f3562de4ec694115c0",
        "expect": "259f26aa3b50d00ba58060fbf366b80f",
        "operators": "a343fad39f181800367bf862ea5cfd66",
        "sql": "99aa06d3014798d86001c324468d497f",
    });
    assert_eq!(hashes(of_first_release), pinned);
    assert_eq!(hashes(all)["expect"], "62e60aad20dc935b3659e3d41f8def73");
}

#[test]
fn the_example_over_two_columns_holds_back_the_late_parcel() {
    let [kept, late] = two_columns::gate_parcels().unwrap().map(|rows| {
        rows["label"].as_string::<i32>().iter().flatten().collect::<Vec<_>>().join(" ")
    });
    assert_eq!((kept.as_str(), late.as_str()), ("a c", "b"));
}

/// A project whose rule takes parcels that are delivered within so many days.
pub(crate) fn parcels(sandbox: &Sandbox, days: u32) -> Project {
    sandbox.project(&format!(
        "
tables:
  parcels:
    source: in/*.csv
    mode: append
    classifiers:
      - custom_row:
          classifier: within_days
          column_names: [posted, delivered]
          name: on_time
          settings: {{days: {days}}}
    operators: [filter: {{criteria: any_failed, to_table: late}}]"
    ));
    Project::load(sandbox.path("tablegate.yaml")).unwrap().registry(two_columns::registry())
}

pub(crate) const PARCELS: &str = "label,posted,delivered
a,2025-01-01,2025-01-04
b,2025-01-01,2025-01-09
c,2025-01-05,2025-01-01
";

#[test]
fn a_row_classifier_judges_a_run_and_a_replay() {
    let (sandbox, options) = (Sandbox::new(""), Options::default());
    sandbox.write("in/1.csv", PARCELS);
    let labels = |table: &str| sandbox.rows(&format!("SELECT label FROM {table} ORDER BY 1"));

    let report = parcels(&sandbox, 3).run(&options).unwrap();
    let verdict = &report.tables["parcels"].verdicts["@td.dq.on_time"];
    assert_eq!((verdict.classifier.as_str(), verdict.failed), ("within_days", Some(2)));
    assert_eq!((labels("parcels"), labels("late")), ("a".into(), "b c".into()));

    assert_eq!(parcels(&sandbox, 10).replay("parcels", &options).unwrap().version, Some(2));
    assert_eq!((labels("parcels"), labels("late")), ("a b".into(), "c".into()));

    let unregistered = ["no row classifier `within_days` is registered", "tablegate.yaml:8:"];
    sandbox.write("in/2.csv", PARCELS).run("run", 2).says(&unregistered);
}

#[test]
fn a_row_classifier_judges_dates_among_odd_cells_and_a_column_with_none() {
    let odd = format!("{PARCELS}d,2025-01-01,soon\n");
    for (rows, failed) in [(odd.as_str(), 2), ("label,posted,delivered\na,2025-01-01,\n", 0)] {
        let sandbox = Sandbox::new("");
        let report = parcels(sandbox.write("in/1.csv", rows), 3).run(&Options::default()).unwrap();
        let verdict = &report.tables["parcels"].verdicts["@td.dq.on_time"];
        assert_eq!(verdict.failed, Some(failed));
    }
}

/// `check` reads only the columns that its rules need.
#[test]
fn a_skipped_rule_over_several_columns_blames_only_the_missing_one() {
    let sandbox = Sandbox::new(
        "
tables:
  t:
    source: t.csv
    classifiers: [is_unique: [label, nope], satisfies: {name: x, condition: kg > gone}, is_positive: [id]]
    operators: [summary]",
    );
    let checked = sandbox.write("t.csv", "id,label,kg\n1,a,2\n").run("check", 0);
    checked.says(&["did not judge `nope`", "did not judge `gone`"]);
    assert_eq!(checked.all().matches("did not judge").count(), 2, "{}", checked.all());
}
