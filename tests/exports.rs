//! JUnit and OpenLineage.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::mpsc::{Receiver, channel};

use serde_json::{Value, json};

use crate::sandbox::{Ran, Sandbox};

const PROJECT: &str = "
tables:
  depots: {external: depots.csv, expect: [{primarykey_named: {column: code}}]}
  parcels:
    source: parcels.csv
    tags: [logistics]
    columns: {phone: {tags: [PII], owner: privacy@example.com, description: To call}}
    classifiers:
      - is_not_null: {column_names: [id], tags: [key]}
      - is_positive: [kg]
    operators:
      - filter: {criteria: any_failed, to_table: held}
      - fail: {criteria: {any_failed: {tags: [key]}}, threshold: {rows: 1}}
    expect:
      - unique: {column: phone, criticality: warning}
  calls:
    sql: SELECT upper(phone) AS number FROM parcels WHERE kg > 1
    expect: [{not_null: {column: number}}]
";
const GOOD: &str = "id,kg,phone,note\n1,2,tel-1,a\n2,-1,tel-2,b\n3,5,tel-3,c\n";
const BAD: &str = "id,kg,phone,note\n,2,tel-1,\u{1}\u{1b}[0m<&]]>\u{ffff}\n2,3,tel-2,b\n";
const BOTH: &str = "--junit out/r.xml --openlineage out/e.jsonl";

fn parcels(rows: &str) -> Sandbox {
    let sandbox = Sandbox::new(PROJECT);
    sandbox.write("depots.csv", "code\nA\n").write("parcels.csv", rows);
    sandbox
}

/// Runs a command with both exports, and gives each test case as `suite/name: mark`.
#[track_caller]
fn cases(sandbox: &Sandbox, arguments: &str, status: i32) -> Vec<String> {
    sandbox.run(&format!("{arguments} {BOTH}"), status);
    let xml = sandbox.read("out/r.xml");
    assert_eq!(xml.contains("<failure") || xml.contains("<error"), status != 0, "{xml}");
    assert!(!xml.contains("tel-") && !sandbox.read("out/e.jsonl").contains("tel-"), "{xml}");
    let case = |case: &str| {
        let parts: Vec<_> = case.split('"').collect();
        let marks = ["failure", "error", "skipped"];
        let mark = marks.into_iter().find(|mark| case.contains(&format!("<{mark}")));
        format!("{}/{}: {}", parts[3], parts[1], mark.unwrap_or("passed"))
    };
    xml.split("<testcase ").skip(1).map(case).collect()
}

#[track_caller]
fn assert_has(cases: &[String], wanted: &[&str]) {
    for case in wanted {
        assert!(cases.iter().any(|it| it == case), "no {case:?} in {cases:#?}");
    }
}

/// The event that ends the run.
#[track_caller]
fn ending(sandbox: &Sandbox, kind: &str) -> Value {
    let lines = sandbox.read("out/e.jsonl");
    let events: Vec<Value> = lines.lines().map(|line| line.parse().unwrap()).collect();
    let [start, end] = <[Value; 2]>::try_from(events).unwrap();
    assert_eq!([&start["eventType"], &end["eventType"]], ["START", kind]);
    assert_eq!((&start["run"]["runId"], &start["job"]), (&end["run"]["runId"], &end["job"]));
    assert_eq!(start["outputs"], json!([]));
    end
}

#[track_caller]
fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    let is_it = |it: &&Value| it["name"].as_str().is_some_and(|it| it.ends_with(name));
    list.as_array().unwrap().iter().find(is_it).unwrap_or_else(|| panic!("no {name} in {list:#}"))
}

#[test]
fn junit_has_a_case_for_each_check_and_shows_quarantined_rows() {
    let sandbox = parcels(GOOD);
    assert_eq!(
        cases(&sandbox, "run", 0),
        [
            "calls/gate: passed",
            "calls/not_null number: passed",
            "depots/gate: passed",
            "depots/primarykey_named code: passed",
            "parcels/@td.dq.id_is_not_null: passed",
            "parcels/@td.dq.kg_is_positive: passed",
            "parcels/gate: passed",
            "parcels/unique phone: passed",
            "tablegate/outcome: passed",
        ]
    );
    let output = "2 passed, 1 failed of 3\nparcels: 3 in, 2 kept, 1 -&gt; held";
    assert!(sandbox.read("out/r.xml").contains(output));
}

#[test]
fn junit_blames_the_verdict_that_failed_and_spells_out_control_characters() {
    let sandbox = parcels(BAD);
    let wanted = [
        "parcels/@td.dq.id_is_not_null: failure",
        "parcels/@td.dq.kg_is_positive: passed",
        "parcels/gate: failure",
        "calls/gate: skipped",
        "calls/not_null number: skipped",
    ];
    assert_has(&cases(&sandbox, "run", 1), &wanted);
    let sample = r"phone: *** | note: \u{1}\u{1b}[0m&lt;&amp;]]&gt;\u{ffff}";
    assert!(sandbox.read("out/r.xml").contains(sample));
}

#[test]
fn a_warning_is_never_green_and_is_red_only_on_request() {
    let sandbox = parcels("id,weight,phone\n1,2,tel-1\n2,2,tel-1\n");
    sandbox.project(&PROJECT.replace("WHERE kg", "WHERE weight"));
    let wanted = ["parcels/warning on kg: skipped", "parcels/unique phone: skipped"];
    assert_has(&cases(&sandbox, "check", 0), &wanted);
    let wanted = ["parcels/warning on kg: failure", "parcels/unique phone: failure"];
    assert_has(&cases(&sandbox, "check --fail-on warning", 1), &wanted);
}

#[test]
fn both_are_written_whatever_stops_the_run() {
    let sandbox = parcels(GOOD);
    sandbox.project(&format!(
        "{PROJECT}subscribers: {{out: {{table: calls, path: tablegate.yaml/a.csv}}}}"
    ));
    assert_has(&cases(&sandbox, "run", 4), &["tablegate/subscriber out: error"]);
    named(&ending(&sandbox, "COMPLETE")["outputs"], "calls");

    for (project, status) in [
        ("tables: [", 2),
        ("tables: {t: {source: absent.csv}}", 3),
        (
            "tables: {t: {external: 'ftp://me:tel-1@host/t.csv', expect: [{unique: {column: a}}]}}",
            2,
        ),
    ] {
        assert_has(&cases(sandbox.project(project), "run", status), &["tablegate/outcome: error"]);
        let end = ending(&sandbox, "FAIL");
        assert_eq!(end["outputs"], json!([]));
        assert!(end["eventTime"].as_str() > Some("2000"));
    }
}

#[test]
fn a_script_has_a_case_and_an_assertion_for_each_call() {
    let sandbox = parcels(GOOD);
    let call = |rows| format!("CALL expect.table_count_equal('post', 'parcels', {rows});");
    sandbox.write("s.sql", call(3) + &call(4));
    let wanted =
        ["post.parcels/table_count_equal: passed", "post.parcels/table_count_equal #2: failure"];
    assert_has(&cases(&sandbox, "expect s.sql --dataset post=.", 1), &wanted);
    let end = ending(&sandbox, "FAIL");
    let input = named(&end["inputs"], sandbox.path("parcels.csv").to_str().unwrap());
    let assertions = &input["inputFacets"]["dataQualityAssertions"]["assertions"];
    assert_eq!([&assertions[0]["success"], &assertions[1]["success"]], [true, false]);
}

#[test]
fn a_commit_is_described_with_its_checks_flags_and_lineage() {
    let sandbox = parcels(GOOD);
    let report = sandbox.json(&format!("run {BOTH}"), 0);
    let end = ending(&sandbox, "COMPLETE");
    assert_eq!(end["run"]["runId"], report["run_id"]);
    assert_eq!(end["outputs"].as_array().unwrap().len(), 3);

    let judged = &named(&end["inputs"], "parcels")["inputFacets"];
    let positive = named(&judged["dataQualityAssertions"]["assertions"], "kg_is_positive");
    assert_eq!(
        json!([positive["column"], positive["success"], positive["severity"]]),
        json!(["kg", false, "warn"])
    );
    assert_eq!(judged["dataQualityMetrics"]["rowCount"], 3);
    assert_eq!(judged["dataQualityMetrics"]["columnMetrics"], json!({"id": {"nullCount": 0}}));
    assert_eq!(
        named(&end["inputs"], "depots.csv")["facets"]["schema"]["fields"][0]["name"],
        "code"
    );

    let stored = &named(&end["outputs"], "parcels")["facets"];
    assert_eq!(stored["version"]["datasetVersion"], "1");
    assert_eq!(stored["dataQualityMetrics"]["rowCount"], 2);
    assert_eq!(named(&stored["schema"]["fields"], "phone")["description"], "To call");
    assert_eq!(stored["ownership"]["owners"][1]["name"], "privacy@example.com");
    named(&stored["columnLineage"]["fields"]["kg"]["inputFields"], "/parcels.csv");

    let calls = named(&end["outputs"], "calls");
    let store = format!("file://{}", sandbox.path(".tablegate").display());
    let field = |field, kind| json!({"namespace": store, "name": "parcels", "field": field, "transformations": [{"type": kind}]});
    let lineage = &calls["facets"]["columnLineage"];
    assert_eq!(lineage["fields"], json!({"number": {"inputFields": [field("phone", "DIRECT")]}}));
    assert_eq!(lineage["dataset"], json!([field("kg", "INDIRECT")]));
    let tags = calls["facets"]["tags"]["tags"].as_array().unwrap();
    assert!(tags.iter().any(|tag| tag["key"] == "PII" && tag["field"] == "number"));
}

#[test]
fn what_commits_nothing_claims_no_output_no_version_and_no_new_schema() {
    let sandbox = parcels(GOOD);
    let facets = |arguments, status, kind| {
        cases(&sandbox, arguments, status);
        let end = ending(&sandbox, kind);
        assert_eq!(end["outputs"], json!([]));
        named(&end["inputs"], "parcels")["facets"].clone()
    };
    let first = facets("check", 0, "COMPLETE");
    assert_eq!(first["schema"]["fields"].as_array().unwrap().len(), 4);
    assert!(!sandbox.path(".tablegate").exists());

    sandbox.run("run", 0);
    sandbox.write("parcels.csv", "id,kg,phone\n,1,tel-1\n");
    assert_eq!(facets("run", 1, "FAIL"), first);
    assert!(first.get("version").is_none());
    assert_eq!(facets("check calls", 0, "COMPLETE")["version"]["datasetVersion"], "1");
}

/// A server that answers with each status in turn, and passes on each request's head and body.
fn server(statuses: &'static [u16]) -> (String, Receiver<(String, Value)>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, (sender, requests)) =
        (format!("http://{}", listener.local_addr().unwrap()), channel());
    std::thread::spawn(move || {
        for (status, stream) in statuses.iter().zip(listener.incoming()) {
            let (mut stream, mut head) = (BufReader::new(stream.unwrap()), String::new());
            while stream.read_line(&mut head).unwrap() > 2 {}
            let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
            let mut body = vec![0; length.unwrap().parse().unwrap()];
            stream.read_exact(&mut body).unwrap();
            sender.send((head, serde_json::from_slice(&body).unwrap())).unwrap();
            let answer = format!("HTTP/1.1 {status} X\r\ncontent-length: 0\r\n\r\n");
            stream.get_mut().write_all(answer.as_bytes()).unwrap();
        }
    });
    (url, requests)
}

#[track_caller]
fn post(sandbox: &Sandbox, command: &str, url: &str, status: i32) -> Ran {
    let mut command = sandbox.command([command, "--junit", "r.xml", "--openlineage", url]);
    command.envs([("OPENLINEAGE_API_KEY", "sesame"), ("OPENLINEAGE_NAMESPACE", "post")]);
    let ran = Ran::of(command.env("NO_PROXY", "*").output().unwrap(), status);
    assert!(!(ran.all() + &sandbox.read("r.xml")).contains("sesame"));
    ran
}

#[test]
fn events_are_posted_in_order_with_the_key_and_again_after_a_passing_fault() {
    let (url, requests) = server(&[503, 201, 201]);
    post(&parcels(GOOD), "run", &url, 0);
    let requests: Vec<_> = requests.try_iter().collect();
    let kinds: Vec<_> = requests.iter().map(|(_, event)| &event["eventType"]).collect();
    assert_eq!(kinds, ["START", "START", "COMPLETE"]);
    for (head, event) in &requests {
        assert!(head.starts_with("POST /api/v1/lineage "), "{head}");
        assert!(head.contains("authorization: Bearer sesame\r\n"), "{head}");
        assert_eq!(event["job"]["namespace"], "post");
    }
}

#[test]
fn a_lost_export_is_an_error_whose_status_says_whether_the_run_committed() {
    let sandbox = parcels(GOOD);
    let (url, _requests) = server(&[401; 3]);
    let url = format!("{url}/events?key=sesame");
    post(&sandbox, "run", "ftp://me:sesame@127.0.0.1", 2).says(&["not an HTTP or HTTPS URL"]);
    sandbox.run("run --junit depots.csv/r.xml", 3).says(&["cannot write depots.csv/r.xml"]);
    sandbox.run("run --junit r.xml --openlineage r.xml", 2).says(&["the same file"]);
    post(&sandbox, "check", &url, 3).says(&["OpenLineage events were not delivered", "401"]);
    assert!(!sandbox.path(".tablegate").exists());

    post(&sandbox, "run", &url, 4).says(&["401", "Committed version 1"]);
    assert!(sandbox.read("r.xml").contains("<error message=\"the OpenLineage events"));
    sandbox.run("run --junit /dev/full", 4).says(&["cannot write /dev/full", "version 2"]);
    post(sandbox.write("parcels.csv", BAD), "run", &url, 1).says(&["401"]);
}

#[test]
#[ignore = "needs the shared test data, and Python with jsonschema"]
fn every_event_and_facet_meets_the_standards_schemas_and_the_xml_is_well_formed() {
    let sandbox = parcels(GOOD);
    let export = |name: &str, command: &str, status| {
        sandbox.run(&format!("{command} --junit {name}.xml --openlineage {name}.jsonl"), status);
    };
    export("check", "check", 0);
    export("passed", "run", 0);
    sandbox.write("parcels.csv", BAD);
    export("failed", "run", 1);
    export("wrong", "run --project absent.yaml", 2);

    let python = |arguments: &[&str]| {
        let mut python =
            Command::new(std::env::var_os("TABLEGATE_PYTHON").unwrap_or("python3".into()));
        Ran::of(python.args(arguments).current_dir(sandbox.root()).output().unwrap(), 0).stdout
    };
    let seen = python(&[
        concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/exports.py"),
        concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/data/openlineage"),
        "check.jsonl",
        "passed.jsonl",
        "failed.jsonl",
        "wrong.jsonl",
    ]);
    assert_eq!(seen.split_whitespace().count(), 10, "{seen}");
    let failures =
        "import xml.etree.ElementTree as t; print(t.parse('failed.xml').getroot().get('failures'))";
    assert_eq!(python(&["-c", failures]), "3\n");
}
