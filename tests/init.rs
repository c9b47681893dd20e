//! `init`: the project passes on its data, and on tomorrow's, and fails on damage.

use std::sync::Arc;

use parquet::arrow::ArrowWriter;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;
use tablegate::arrow::array::{
    ArrayRef, Float32Array, Float64Array, Int64Array, ListArray, NullArray, RecordBatch,
    StringArray,
};
use tablegate::arrow::datatypes::Int64Type;
use tablegate::{Options, Outcome, Project, Starter};

use crate::sandbox::{Ran, Sandbox};

const SHARED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared");
const STRICT: &str = "check --fail-on warning --today 2025-06-01";

/// A folder of these files, with no project.
pub(crate) fn folder(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new("");
    std::fs::remove_file(sandbox.path("tablegate.yaml")).unwrap();
    for (name, content) in files {
        sandbox.write(name, content);
    }
    sandbox
}

/// Writes a project that passes, and gives what was printed and the project's rules on one line.
#[track_caller]
fn init(sandbox: &Sandbox, files: &str) -> (Ran, String) {
    let ran = sandbox.run(&format!("init {files} --owner data@example.com --today 2025-06-01"), 0);
    sandbox.run(STRICT, 0);
    let project = sandbox.read("tablegate.yaml");
    let lines = project.lines().map(str::trim).filter(|line| !line.starts_with('#'));
    (ran, lines.collect::<Vec<_>>().join(" "))
}

#[track_caller]
fn assert_has(project: &str, present: &[&str], absent: &[&str]) {
    present.iter().for_each(|text| assert!(project.contains(text), "no {text:?} in {project}"));
    absent.iter().for_each(|text| assert!(!project.contains(text), "{text:?} in {project}"));
}

fn csv(header: &str, rows: usize, row: impl Fn(usize) -> String) -> String {
    (0..rows).fold(format!("{header}\n"), |all, at| all + &row(at) + "\n")
}

fn orders(rows: usize) -> String {
    csv("order_id,customer_id,day,status,amount,qty,discount", rows, |at| {
        let (status, discount) =
            (["new", "paid", "NO"][at % 3], ["NA", "0.1", "0.25", "0"][at % 4]);
        let (customer, day, amount) = (at % 20 + 1, at / 6 + 1, at * 7 % 90 + 5);
        format!(
            "{},{customer},2025-03-{day:02},{status},{amount}.5,{},{discount}",
            1000 + at,
            at % 5 + 1
        )
    })
}

fn shop() -> Sandbox {
    let customers = csv("id,email,contact,tier", 24, |at| {
        format!("{},p{at}@example.org,+44 20 7946 0{at:03},{}", at + 1, ["gold", "plain"][at % 2])
    });
    folder(&[("customers.csv", &customers), ("orders.csv", &orders(60))])
}

fn parquet(sandbox: &Sandbox, name: &str, columns: Vec<(&str, ArrayRef)>) {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    sandbox.write(name, writer.into_inner().unwrap());
}

#[test]
fn the_project_gives_its_evidence_and_passes_on_tomorrows_rows() {
    let sandbox = shop();
    let (ran, _) = init(&sandbox, "customers.csv orders.csv");
    insta::assert_snapshot!("shop", format!("{}\n{}", ran.all(), sandbox.read("tablegate.yaml")));
    sandbox.run("run --fail-on warning", 0);
    sandbox.write("orders.csv", orders(120) + "999999,24,2031-01-01,new,130,7,NA\n");
    sandbox.run("run --fail-on warning", 0);
}

#[test]
fn each_kind_of_damage_fails() {
    let sandbox = shop();
    init(&sandbox, "customers.csv orders.csv");
    for (row, status, says) in [
        ("2000,1,2025-03-01,new,,1,0", 1, "is_not_null"),
        ("2000,1,2025-03-01,new,-1,1,0", 1, "is_between"),
        ("2000,1,2025-03-01,new,9000,1,0", 1, "is_between"),
        ("2000,1,2025-03-01,new,nan,1,0", 1, "is_between"),
        ("2000,1,1970-01-01,new,9,1,0", 1, "is_between"),
        ("2000,1,2025-03-01,lost,9,1,0", 1, "is_in"),
        ("1000,1,2025-03-01,new,9,1,0", 1, "such as 1000"),
        ("2000,25,2025-03-01,new,9,1,0", 1, "such as 25"),
        ("2000,1,2025-03-01,new,9,many,0", 3, "orders.csv:62"),
    ] {
        sandbox.write("orders.csv", format!("{}{row}\n", orders(60)));
        sandbox.run(STRICT, status).says(&[says]);
    }
    for (from, to, status, says) in
        [("2025-03-04", "2025-03-05", 1, "such as 2025-03-04"), ("qty", "n", 2, "no column `qty`")]
    {
        sandbox.write("orders.csv", orders(60).replace(from, to)).run(STRICT, status).says(&[says]);
    }
    sandbox.write("orders.csv", orders(0)).run(STRICT, 1).says(&["table_count_greater"]);
}

#[test]
fn days_that_still_arrive_are_expected_tomorrow() {
    let sandbox = folder(&[("t.csv", &csv("day", 7, |at| format!("2025-05-{}", 25 + at)))]);
    init(&sandbox, "t.csv");
    sandbox.run("check --today 2025-06-02", 1).says(&["such as 2025-06-01"]);
}

#[test]
fn nothing_is_overwritten_or_left_half_written() {
    let sandbox =
        folder(&[("a.csv", "id\n1\n"), ("ragged.csv", "a,b\n1,2\n3\n"), ("none.csv", "")]);
    sandbox.run("init a.csv ragged.csv", 3).says(&["ragged.csv:3"]);
    sandbox.run("init none.csv", 3).says(&["none.csv is empty"]);
    sandbox.run("init missing.csv", 3).says(&["missing.csv"]);
    sandbox.run("init a.csv --owner nobody", 2).says(&["not an email address"]);
    assert_eq!(sandbox.files("").len(), 3);
    sandbox.write("tablegate.yaml", "mine").run("init a.csv", 2).says(&["exists already"]);
    assert_eq!(sandbox.read("tablegate.yaml"), "mine");

    let report = sandbox.json("init a.csv none.csv --project gates/a.yaml", 0);
    assert_eq!(
        report["tables"],
        json!([{"name": "a", "source": "../a.csv", "rows": 1, "rules": 3}])
    );
    assert_has(&report["warnings"].to_string(), &["none.csv is empty", "placeholder"], &[]);
    sandbox.run("run --project gates/a.yaml --fail-on warning", 0);
}

#[test]
fn files_are_grouped_and_named_as_a_person_would() {
    let (sale, pair) = ("sku,qty,kg\na,1,2\n", "id,name\n1,a\n");
    let sandbox = folder(&[
        ("in/sales_2025-01-09.csv", sale),
        ("in/sales_2025-01-10.csv", sale),
        ("in/sales_targets.csv", "n\n1\n"),
        ("in/colours.csv", pair),
        ("in/sizes.csv", pair),
        ("in/eu/users.csv", "a\n1\n"),
        ("in/us/users.csv", "b\n1\n"),
        ("in/stock.csv", "n\n1\n"),
        ("in/stock.jsonl", "{\"n\": 1}\n"),
        ("in/events/day=1/part-0-9f3c.csv", sale),
        ("in/events/day=2/part-0-abde.csv", sale),
        ("in/README.md", "Exports"),
        ("regions/east.csv", sale),
        ("regions/west.csv", sale),
        ("my ${X} [1].txt", "a|b\n1|2\n"),
    ]);
    let command =
        sandbox.command(["init", "in", "regions/*", "my ${X} [1].txt", "--format=json"]).output();
    let ran = Ran::of(command.unwrap(), 0);
    let report: serde_json::Value =
        serde_json::from_str(&ran.says(&["in/README.md"]).stdout).unwrap();
    let tables = report["tables"].as_array().unwrap().iter();
    let tables = tables.map(|it| format!("{} {}", it["name"], it["source"]).replace('"', ""));
    assert_eq!(
        tables.collect::<Vec<_>>(),
        [
            "colours in/colours.csv",
            "eu_users in/eu/users.csv",
            "events in/events/day=*/part-*.csv",
            "sales in/sales_[0-9]*.csv",
            "sales_targets in/sales_targets.csv",
            "sizes in/sizes.csv",
            "stock_csv in/stock.csv",
            "stock_jsonl in/stock.jsonl",
            "us_users in/us/users.csv",
            "regions regions/*.csv",
            "my_X_1 my [$]{X} [[]1[]].txt",
        ]
    );
    sandbox.write("in/sales_2026-02-01.csv", sale).run("run --fail-on warning", 0);
    assert_eq!(sandbox.rows("SELECT count(*) FROM sales"), "3");
}

#[test]
fn what_is_ambiguous_is_settled_or_named() {
    for (content, setting, warning) in [
        (&b"d,n\n03/04/2025,1\n25/04/2025,2\n"[..], "date_format: \"%d/%m/%Y\"", None),
        (b"d,n\n04/25/2025,1\nNA,2\n", "null_values: [NA] columns: d: {type: DATE}", None),
        (b"d,n\n03/04/2025,1\n05/04/2025,2\n", "d: {type: STRING}", Some("`date_format`")),
        (b"a,n\nx,\"1,234\"\ny,\"2,500\"\n", "\"n\": {type: STRING}", Some("`decimal`")),
        (b"a;n\nx;1.234\ny;2.500\n", "decimal: point", Some("`decimal: comma`")),
        (b"a,b;c\n1,2;3\n", "delimiter: ", Some("`delimiter")),
        (b"Sales\na,b\n1,2\n", "skip_rows: 1", Some("`skip_rows")),
        (b"a,n\n1,1\n2,1\n3,1\n4,1\n5,1\nabout 6,1\n", "a: {type: STRING}", Some("t.csv:7")),
        (b"town,n\nK\xf6ln,1\n", "encoding: windows-1252", Some("not UTF-8")),
        (b"zone,n\nEurope/Paris,1\nNA,2\n", "null_values: [NA]", None),
        (b"country,n\nDE,1\nNA,2\n", "source: t.csv", None),
        (
            b"country,n\nDE,NA\nNA,2\n",
            "null_values: [NA]",
            Some("`country`, where it may be a code"),
        ),
    ] {
        let sandbox = folder(&[]);
        let (ran, project) = init(sandbox.write("t.csv", content), "t.csv");
        assert_has(&project, &[setting], &[]);
        assert_eq!(ran.stderr.is_empty(), warning.is_none(), "{}", ran.stderr);
        ran.says(warning.as_slice());
    }
}

#[test]
fn the_layout_of_a_file_is_guessed_and_told() {
    let bank = "Account;Giro\nFrom;01.03.2025\nDay;Text;Amount;Fee\n25.03.2025;Rent;-5,5;0\n\
                26.03.2025;Pay;7,5;0\n\nClosing balance;2,0\n";
    for (name, content, keys) in [
        ("t.csv", "1,2025-03-01\n2,2025-03-02\n", &["header: false"][..]),
        ("t.tsv", "id\ttitle\n1\t\"Round\n2\tSingle 12\"\n", &["quote: none"]),
        ("t.tsv", "id\ttitle\n1\t\"Night\" train\n2\tx\n", &["quote: none"]),
        ("t.csv", "id,name\n1,\"\\\"Sam\\\"\"\n2,x\n", &["escape: "]),
        ("t.csv", bank, &["skip_rows: 2", "skip_footer: 2"]),
        ("t.csv", "Town,People,\n,Men,Women\nUlm,1,2\nBonn,3,4\n", &["header_rows: 2"]),
        (
            "t.json",
            r#"{"n": 2, "page": {"cars": [{"id": 1}, {"id": 2}]}}"#,
            &["records: page.cars"],
        ),
    ] {
        let sandbox = folder(&[(name, content)]);
        let (ran, project) = init(&sandbox, name);
        assert_has(&project, keys, &[]);
        ran.says(keys).says(&["is a guess", "2 rows"]);
    }
}

#[test]
fn flags_take_the_place_of_guesses() {
    let sandbox = folder(&[("t.csv", "Export\n03/04/2025;1,234;?\n05/04/2025;2,500;7\nEnd\n")]);
    let flags = "--skip-rows 1 --skip-footer 1 --header day,kg,qty --decimal comma \
                 --date-format %d/%m/%Y --null-values ?";
    let (ran, project) = init(&sandbox, &format!("t.csv {flags}"));
    assert_eq!(ran.stderr, "");
    assert_has(
        &project,
        &["header: [day, kg, qty]", "day: {type: DATE}", "kg: {type: FLOAT64}"],
        &[],
    );
    sandbox
        .run("init t.csv --project b.yaml --records data", 2)
        .says(&["`records` does not apply"]);
}

#[test]
fn json_integers_past_int64_are_declared_numeric() {
    let sandbox = folder(&[("t.jsonl", "{\"wei\": 1}\n{\"wei\": 12345678901234567890123}\n")]);
    assert_has(&init(&sandbox, "t.jsonl").1, &["wei: {type: \"NUMERIC(38, 0)\"}"], &[]);
}

#[test]
fn keys_are_not_coincidences() {
    let readings = csv("price,station,day,level", 40, |at| {
        format!("{at}.5,{},2025-01-{:02},{}", ["a", "b", "c", "d"][at % 4], at / 4 + 1, at % 3 + 1)
    });
    let sandbox = folder(&[
        ("readings.csv", &readings),
        ("ranks.csv", "id,title\n1,a\n2,b\n3,c\n"),
        (
            "users.csv",
            &csv("id,rank_id", 30, |at| format!("{},{}", at.min(28), at % 3 + 1 + at / 29)),
        ),
    ]);
    let (ran, project) = init(&sandbox, "readings.csv ranks.csv users.csv");
    assert_has(
        &project,
        &["primarykey_named: {column: [station, day]}"],
        &["column: price", "foreignkey"],
    );
    assert_eq!(project.matches("primarykey_named").count(), 2);
    ran.says(&["`id` looks like the key, but repeats", "`ranks`, which lacks 1 of its 30 values"]);
    assert_has(&sandbox.read("tablegate.yaml"), &["in 3 rows, which are too few"], &[]);
}

#[test]
fn personal_values_are_tagged_and_never_written() {
    let sandbox = folder(&[
        (
            "t.csv",
            &csv("a,b,mobile,email,ip,stray", 40, |at| {
                let stray = if at < 2 { "cy@example.org" } else { "none given" };
                format!(
                    "ada@example.org,(212) 555-018{},1415555018{},no,192.168.100.20{},{stray}",
                    at % 2,
                    at % 2,
                    at % 2
                )
            }),
        ),
        ("n.jsonl", "{\"user\": {\"to\": [\"bo@example.org\"]}}\n"),
        ("headless.csv", "ada@example.org,1\nbo@example.org,2\n"),
    ]);
    let ran = sandbox.run("init headless.csv --project headless.yaml", 0);
    assert_has(&(sandbox.read("headless.yaml") + &ran.all()), &["header: false", "PII"], &["ada"]);
    let (ran, project) = init(&sandbox, "t.csv n.jsonl");
    let tagged = ["a: {type: STRING, ", "b: {type: STRING, ", "mobile: {type: INT64, ", "user: {"];
    tagged
        .iter()
        .for_each(|column| assert_has(&project, &[&format!("{column}tags: [PII]}}")], &[]));
    assert_eq!(project.matches("PII").count(), 4);
    assert_has(&(sandbox.read("tablegate.yaml") + &ran.all()), &[], &["example.org", "555"]);
}

#[test]
fn odd_columns_pass_and_a_typed_file_keeps_its_types() {
    let sandbox = folder(&[
        ("header.csv", "a,b\n"),
        ("blank.csv", "a,@td.dq.b_is_not_null,b\n,1,nan\n,2,1.5\n"),
    ]);
    let write = |clean: f64, id: ArrayRef| {
        let lists = ListArray::from_iter_primitive::<Int64Type, _, _>([Some([Some(1)]), None]);
        parquet(
            &sandbox,
            "t.parquet",
            vec![
                ("id", id),
                ("nan", Arc::new(Float64Array::from(vec![f64::NAN, 1.0]))),
                ("clean", Arc::new(Float64Array::from(vec![clean, 1.0]))),
                ("vast", Arc::new(Float64Array::from(vec![f64::MIN, f64::INFINITY]))),
                ("narrow", Arc::new(Float32Array::from(vec![0.1, f32::MAX]))),
                ("nothing", Arc::new(NullArray::new(2))),
                ("lists", Arc::new(lists)),
            ],
        );
    };
    let ids = || Arc::new(Int64Array::from(vec![i64::MIN, i64::MAX]));
    write(2.0, ids());
    init(&sandbox, "header.csv blank.csv t.parquet");
    write(f64::NAN, ids());
    sandbox.run(STRICT, 1).says(&["is_not_nan"]);
    write(2.0, Arc::new(StringArray::from(vec!["1", "2"])));
    sandbox.run(STRICT, 1).says(&["id is STRING, not INT64"]);
}

#[test]
fn the_project_does_not_depend_on_memory_or_threads() {
    let sandbox = folder(&[]);
    let codes = (0..120_000).map(|at: u64| format!("k{:020}", at.min(119_998) * 7919));
    let codes = Arc::new(StringArray::from_iter_values(codes));
    parquet(&sandbox, "t.parquet", vec![("id", codes)]);
    sandbox.run("init t.parquet --project a.yaml", 0).says(&["in 1 of 120,000 rows"]);
    sandbox.run("init t.parquet --project b.yaml --memory-limit 8MiB --threads 1", 0);
    assert_eq!(sandbox.read("a.yaml"), sandbox.read("b.yaml"));
}

/// Text that YAML, a path or a glob would take for something else.
pub(crate) fn awkward() -> impl Strategy<Value = String> {
    let pieces = prop::sample::select(vec![
        "'", "\"", "#", " #", ": ", "\n", "\r", "\t", "\\", "NO", "null", "~", "007", "1.10",
        "true", "${X}", "*", "?", "[a]", "{", "}", ",", "- ", "<<", "&a", "!", "|", ">", "%", "`",
        " ", "é", "名", "😀", "\u{85}", "\u{2028}", "\u{feff}", "\u{1b}", "a",
    ]);
    prop::collection::vec(pieces, 1..4).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(Config { cases: 40, rng_seed: RngSeed::Fixed(9), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_name_or_value_stays_that_text(
        file in awkward(),
        names in prop::collection::btree_set(awkward().prop_map(|it| it.trim().to_owned()), 1..5),
        values in prop::collection::btree_set(awkward(), 2..6),
        padding in prop::sample::select(vec![0, 0, 0, 1100]),
    ) {
        prop_assume!(values.iter().all(|it| it.bytes().filter(u8::is_ascii_digit).count() < 4));
        let names: Vec<_> = names.iter().filter(|it| !it.is_empty()).map(|it| it.clone() + &"x".repeat(padding)).collect();
        prop_assume!(!names.is_empty());
        let (sandbox, file) = (folder(&[]), format!("{file}.parquet"));
        let write = |extra: Option<String>| {
            let cells = values.iter().cycle().take(values.len() * 4).cloned().chain(extra);
            let cells: ArrayRef = Arc::new(StringArray::from_iter_values(cells));
            parquet(&sandbox, &file, names.iter().map(|name| (name.as_str(), cells.clone())).collect());
        };
        write(None);
        let options = Options::default().fail_on_warning();
        Starter::new(sandbox.path("p.yaml")).init([sandbox.path(&file)], &options).unwrap();
        let project = Project::load(sandbox.path("p.yaml")).unwrap();
        prop_assert_eq!(project.check(&options).unwrap().outcome, Outcome::Passed);

        write(Some(format!("{}z", values.first().unwrap())));
        let report = serde_json::to_value(project.check(&options).unwrap()).unwrap();
        let table = report["tables"].as_object().unwrap().values().next().unwrap();
        for name in &names {
            prop_assert_eq!(&table["verdicts"][format!("@td.dq.{name}_is_in")]["failed"], 1);
        }
    }
}

#[test]
#[ignore = "needs the shared test data"]
fn nycflights13_has_its_marker_and_keys() {
    let sandbox = folder(&[]);
    let (_, project) = init(&sandbox, &format!("{SHARED}/data/nycflights13"));
    let table = |name: &str| {
        let rest = project.split_once(&format!(" {name}: source:")).unwrap().1;
        rest.split(" source:").next().unwrap()
    };
    let carrier = "foreignkey: {column: carrier, target_table: airlines, target_column: carrier}";
    assert_has(table("flights"), &["null_values: [NA]", carrier], &["column: dest"]);
    assert_has(table("planes"), &["null_values: [NA]", "primarykey_named: {column: tailnum}"], &[]);
    assert_has(table("airports"), &["null_values: [NA]", "primarykey_named: {column: faa}"], &[]);
    assert_has(table("airlines"), &["primarykey_named: {column: carrier}"], &[]);
    assert_has(table("weather"), &["primarykey_named: {column: [origin, time_hour]}"], &["PII"]);
}

#[test]
#[ignore = "needs the shared test data"]
fn every_sample_of_a_format_passes_its_own_project() {
    let (_, project) = init(&folder(&[]), &format!("{SHARED}/data/formats"));
    assert_has(&project, &["nested_maps", "int96_from_spark", "quotes_and_newlines"], &[]);
}

#[test]
fn the_first_file_of_a_series_gets_a_glob_for_the_next() {
    for (file, given, name, source) in [
        ("in/orders_2025-01-01.csv", "in", "orders", "in/orders_*.csv"),
        ("in/orders_20250101.csv", "in/*.csv", "orders", "in/orders_*.csv"),
        ("in/2025-01-01/orders.csv", "in", "orders", "in/*/orders.csv"),
        ("2025/orders.csv", "2025", "orders", "2025/orders.csv"),
        ("in/iso3166.csv", "in", "iso3166", "in/iso3166.csv"),
        ("orders_2025.csv", "orders_2025.csv", "orders_2025", "orders_2025.csv"),
    ] {
        let report = folder(&[(file, "id\n1\n")]).json(&format!("init {given}"), 0);
        let table = &report["tables"][0];
        assert_eq!([&table["name"], &table["source"]], [name, source]);
    }
}
