use serde_json::{Value, from_value, json};
use tablegate_core::Report;
use tablegate_metaflags::{Catalog, Dependency, Flags, Graph, Kind};
use tablegate_report::html::{Page, page};

/// Tables that each read the one before, if `chained`.
fn catalog(tables: &[&str], chained: bool) -> Catalog {
    let (mut graph, mut input) = (Graph::new(), None);
    for name in tables {
        let flags = Flags::new().owner("data@example.com");
        let table = graph.add(name, Kind::Table, flags).unwrap();
        graph.add_child(table, "id", Kind::Column, Flags::new().owner("ids@example.com")).unwrap();
        if let Some(input) = input.replace(table).filter(|_| chained) {
            graph.depend(table, input, Dependency::Reads);
        }
    }
    graph.resolve().unwrap()
}

/// The page of runs that are an hour apart.
fn draw(catalog: &Catalog, runs: impl IntoIterator<Item = Value>) -> Page {
    let run = |(run, hour): (Value, i64)| {
        let mut run: Report = from_value(run).unwrap();
        run.started_at += chrono::TimeDelta::hours(hour);
        run
    };
    page(&runs.into_iter().zip(0..).map(run).collect::<Vec<_>>(), catalog).unwrap()
}

fn gated(failed: u64) -> Value {
    json!({"rows_in": 100, "rows_out": 100, "verdicts": {"v": {
        "column_name": "id", "classifier": "is_positive", "total": 100,
        "passed": 100 - failed, "failed": failed}}})
}

fn passing(table: &str) -> Value {
    json!({"outcome": "passed", "version": 1, "tables": {table: gated(0)}})
}

fn expecting(mut run: Value, table: &str, statuses: &[&str]) -> Value {
    let result = |status: &&str| {
        let total = ["passed", "failed"].contains(status).then_some(100);
        json!({"name": "foreignkey", "table": table, "column": "id", "columns": ["id"],
               "status": status, "passed": *status == "passed", "total": total,
               "rejected": total.map(|_| u64::from(*status == "failed"))})
    };
    run["expectations"] = statuses.iter().map(result).collect();
    if statuses.contains(&"failed") {
        (run["outcome"], run["version"]) = ("failed".into(), Value::Null);
    }
    run
}

fn erring() -> Value {
    json!({"outcome": "error", "error": {"kind": "input", "message": "no a.csv", "retryable": false}})
}

/// The words between two marks, without their tags.
fn text(page: &Page, from: &str, to: &str) -> String {
    let html = page.html.split_once(from).unwrap().1.split_once(to).unwrap().0;
    let words = html.split('<').map(|part| part.split_once('>').map_or(part, |it| it.1));
    words.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
}

fn state(page: &Page, table: &str) -> String {
    text(page, &format!("<h3>{table}</h3>"), "</span>")
}

fn attention(page: &Page) -> String {
    text(page, "<h2>Needs attention</h2>", "</section>")
}

#[test]
fn a_failure_stands_until_its_own_table_runs_again() {
    let catalog = catalog(&["a", "b"], false);
    let failed = expecting(passing("a"), "a", &["failed"]);
    let page = draw(&catalog, [failed.clone(), passing("b")]);
    assert_eq!(page.headline, "1 of 2 tables failed");
    assert_eq!(
        attention(&page),
        "ids@example.com ✕ a foreignkey id failed (1 of 100) · 1970-01-01 00:00 UTC"
    );
    assert_eq!(draw(&catalog, [failed, passing("b"), passing("a")]).headline, "Passed");
}

#[test]
fn an_expectation_follows_runs_of_its_target_and_a_skip_mends_nothing() {
    let catalog = catalog(&["a", "b"], false);
    let after = |own: &[&str], later: &[&[&str]]| {
        let later = later.iter().map(|statuses| expecting(passing("b"), "a", statuses));
        let runs = [expecting(passing("a"), "a", own)].into_iter().chain(later);
        state(&draw(&catalog, runs), "a")
    };
    assert_eq!(after(&["passed"], &[&["failed"]]), "✕ Failed");
    assert_eq!(after(&["passed"], &[&["failed"], &["passed"]]), "✓ Passed");
    assert_eq!(after(&["passed"], &[&["skipped"]]), "? Skipped");
    assert_eq!(after(&["passed"], &[&["failed"], &["skipped"]]), "✕ Failed");
    assert_eq!(after(&["passed", "failed"], &[&["passed"]]), "✕ Failed");
}

#[test]
fn only_what_was_checked_and_committed_is_green() {
    let catalog = catalog(&["bad", "bare", "held", "new", "unmade", "warned"], false);
    let run = json!({"outcome": "failed", "skipped": ["unmade"],
        "tables": {"bad": {}, "held": gated(0), "warned": gated(0)},
        "warnings": [{"table": "warned", "message": "skipped `x`"}, {"message": "on no table"}]});
    let bare = json!({"outcome": "passed", "tables": {"bare": {}}});
    let page = draw(&catalog, [bare, expecting(run, "bad", &["error"])]);
    assert_eq!(
        ["bad", "bare", "held", "new", "unmade", "warned"].map(|table| state(&page, table)),
        ["! Error", "– No checks", "= Held back", "? Not run", "? Skipped", "! Warning"]
    );
    for words in ["unmade was not computed", "warned skipped x", "No known owner ! on no table"] {
        assert!(attention(&page).contains(words), "{}", attention(&page));
    }
}

#[test]
fn an_error_stays_until_the_tables_that_it_may_have_stopped_have_run() {
    let catalog = catalog(&["a", "b", "c"], false);
    let outside = expecting(passing("c"), "c", &["passed"]);
    let mut runs = vec![outside, passing("a"), passing("b"), erring()];
    assert_eq!(draw(&catalog, runs.clone()).headline, "The latest run stopped on an error");
    runs.push(passing("b"));
    let page = draw(&catalog, runs.clone());
    assert_eq!(page.headline, "1 of 3 tables went unchecked");
    assert!(attention(&page).ends_with("no a.csv Not checked since a (data@example.com)"));
    runs.push(passing("a"));
    assert!(!draw(&catalog, runs).html.contains("no a.csv"));
}

#[test]
fn the_graph_marks_what_a_failure_affects_and_a_stale_table_says_so() {
    let catalog = catalog(&["a", "b", "c"], true);
    let mut first = passing("a");
    first["stale"] = json!(["b"]);
    let page = draw(&catalog, [passing("b"), passing("c"), first.clone()]);
    assert_eq!(state(&page, "b"), "~ Stale");

    let mut failed =
        json!({"outcome": "failed", "tables": {"b": {"failures": [{"message": "no"}]}}});
    let page = draw(&catalog, [first, passing("c"), failed.clone()]);
    assert_eq!(attention(&page), "data@example.com ✕ b no Affects c");
    assert_eq!(page.html.matches(" affected\"").count(), 1);
    assert!(text(&page, "<h2>Lineage</h2>", "</section>").ends_with("✓ c Passed, affected"));

    // `c` does not use the column, so it is affected only if the run meant to compute it.
    failed["tables"]["b"]["failures"][0]["columns"] = json!(["id"]);
    assert_eq!(attention(&draw(&catalog, [failed.clone()])), "ids@example.com ✕ b no in id");
    failed["skipped"] = json!(["c"]);
    assert_eq!(
        attention(&draw(&catalog, [failed])),
        "ids@example.com ✕ b no in id Affects c (data@example.com)"
    );
}

#[test]
fn a_table_that_was_never_committed_has_the_owner_that_its_run_told() {
    let mut run = expecting(passing("a"), "a", &["failed"]);
    let alert = |owner, table| {
        let message = format!("{table}: foreignkey id failed (1 of 100)");
        json!({"owner": owner, "failures": [{"message": message, "columns": ["id"]}]})
    };
    run["alerts"] = json!([alert("a@example.com", "a"), alert("b@example.com", "b")]);
    let page = draw(&catalog(&[], false), [run]);
    assert_eq!(attention(&page), "a@example.com ✕ a foreignkey id failed (1 of 100)");
}

#[test]
fn a_histogram_has_a_bar_for_each_bin_and_for_what_is_off_the_scale() {
    let verdict = json!({"column_name": "kg", "total": 11, "nulls": 1, "underflow": 0,
        "overflow": 3, "bin_counts": [0, 5, 2], "bin_edges": [0.0, 10.0, 20.0]});
    let run = json!({"outcome": "passed", "tables": {"a": {"verdicts": {"v": verdict}}}});
    assert_eq!(
        text(&draw(&catalog(&["a"], false), [run]), "<figure>", "</figure>"),
        "kg 7 in bins · 3 above · 1 null \
         bin 1, to 10: 5 rows bin 2, to 20: 2 rows above 20: 3 rows 0 10 20"
    );
}

#[test]
fn the_page_does_not_grow_with_the_number_of_runs() {
    let run = |at: u64| json!({"outcome": "passed", "tables": {"a": gated(at % 2)}});
    let [few, many] = [100, 3000].map(|runs| draw(&catalog(&["a"], false), (0..runs).map(run)));
    assert!(many.html.len() < few.html.len() + 100);
    assert!(text(&many, "<body>", "</body>").contains("in the last 60 of 3,000 runs 0% to 1.0%"));
}
