//! `import`: the project passes and fails as the contract means, and says what it lost.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;
use tablegate::{Options, Project, Starter};

use crate::init::{awkward, folder};
use crate::sandbox::{Ran, Sandbox};

const SHARED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared");
const HEAD: &str = "apiVersion: v3.1.0\nkind: DataContract\n";

fn imported(contract: &str) -> (Sandbox, Ran) {
    let sandbox = folder(&[("contract.yaml", contract)]);
    let ran = sandbox.run("import contract.yaml", 0);
    (sandbox, ran)
}

/// Whether a table `t` passes with these cells in `c`, where `~` is a null and `_` empty text.
fn passes(sandbox: &Sandbox, rows: &str) -> bool {
    let rows = rows.split(' ').map(|row| row.replace('_', "\"\"").replace('~', "") + ",0\n");
    sandbox.write("data/t.csv", format!("c,other\n{}", rows.collect::<String>()));
    let project = Project::load(sandbox.path("tablegate.yaml")).unwrap();
    let report = project.check(&Options::default()).unwrap_or_else(|error| panic!("{error}"));
    assert_eq!(report.warnings, []);
    report.outcome == tablegate::Outcome::Passed
}

/// Each case is a clause on the column `c`, rows that meet it, and rows that do not.
fn assert_cases(contract: impl Fn(&str) -> String, cases: &[(&str, &str, &str)]) {
    for (clause, good, bad) in cases {
        let sandbox = folder(&[("contract.yaml", &contract(clause))]);
        Starter::new(sandbox.path("tablegate.yaml")).import(sandbox.path("contract.yaml")).unwrap();
        sandbox.write("data/p.csv", "id\n1\n2\n\n");
        let project = sandbox.read("tablegate.yaml");
        assert!(passes(&sandbox, good), "{good}\n{project}");
        for bad in bad.split(" | ") {
            assert!(!passes(&sandbox, bad), "{bad}\n{project}");
        }
    }
}

#[test]
fn odcs_properties_mean_what_they_say() {
    let contract = |clause: &str| {
        format!(
            "{HEAD}schema: [{{name: t, properties: [{{name: c, {clause}}}]}}, {{id: p1, name: p, properties: [{{id: i1, name: key, physicalName: id}}]}}]"
        )
    };
    assert_cases(
        contract,
        &[
            ("required: true", "1 1", "1 ~"),
            ("unique: true", "1 2 ~ ~", "1 1"),
            ("primaryKey: true", "1 2", "1 1 | 1 ~"),
            ("relationships: [{to: p.key}]", "1 ~", "3"),
            ("relationships: [{to: schema/p1/properties/i1}]", "2", "3"),
            ("logicalType: string, physicalType: varchar(2)", "ab 07 ~", "abc"),
            (
                r"logicalType: string, logicalTypeOptions: {pattern: '^[\d-]\d$', minLength: 2}",
                "07 -1 ~",
                "a1 | ٣٤",
            ),
            (
                "logicalType: string, logicalTypeOptions: {format: uuid}",
                "53581432-6c55-4ba2-a65f-72344a91553a",
                "5358",
            ),
            (
                "logicalType: integer, logicalTypeOptions: {minimum: 1, exclusiveMaximum: 5}",
                "1 4 ~",
                "0 | 5",
            ),
            (
                "logicalType: number, logicalTypeOptions: {minimum: 1, exclusiveMinimum: true}",
                "1.5",
                "1 | nan",
            ),
            (
                "logicalType: integer, logicalTypeOptions: {multipleOf: 5, format: u8}",
                "0 255 ~",
                "7 | 260 | -5",
            ),
            (
                "logicalType: number, physicalType: 'decimal(5,2)', logicalTypeOptions: {multipleOf: 0.05}",
                "0.15",
                "0.16",
            ),
            (
                "logicalType: number, physicalType: numeric, logicalTypeOptions: {maximum: 1}, unique: true",
                "0.33333333333333333333 0.33333333333333333334",
                "1.00000000000000000001 | 0.5 0.50",
            ),
            (
                "logicalType: timestamp, physicalType: DATETIME, logicalTypeOptions: {format: yyyy-MM-ddTHH:mm:ssZ}, unique: true",
                "2024-03-10T14:22:35Z 2024-03-10T14:22:35+10:00",
                "2024-03-10T14:22:35Z 2024-03-10T15:22:35+01:00",
            ),
            (
                "logicalType: date, logicalTypeOptions: {maximum: 2025-02-01, format: dd/MM/yyyy}",
                "31/01/2025",
                "02/02/2025",
            ),
        ],
    );
}

#[test]
fn odcs_quality_rules_meet_their_operators_exactly() {
    let contract = |rule: &str| {
        format!(
            "{HEAD}schema: [{{name: t, physicalName: t_1, properties: [{{name: c, logicalType: string, quality: [{{{rule}}}]}}]}}]"
        )
    };
    assert_cases(
        contract,
        &[
            ("metric: nullValues, mustBe: 0", "a", "a ~"),
            ("metric: nullValues, mustBe: 1", "a ~", "a | ~ ~"),
            ("metric: nullValues, mustNotBe: 0", "~", "a"),
            ("metric: nullValues, mustBeLessThan: 2", "~ a", "~ ~"),
            ("metric: nullValues, mustBeLessThan: 25, unit: percent", "~ a a a a", "~ a a a"),
            (
                "metric: nullValues, mustBeLessOrEqualTo: 12.5, unit: percent",
                "~ a a a a a a a",
                "~ a a a a a a",
            ),
            (
                "metric: missingValues, mustBe: 0, arguments: {missingValues: [null, '', N/A]}",
                "a",
                "~ | _ | N/A",
            ),
            (
                "metric: missingValues, mustBeLessThan: 3, arguments: {missingValues: [\"it's\"]}",
                "~ it's _",
                "~ it's it's",
            ),
            (
                "metric: invalidValues, mustBe: 0, arguments: {validValues: [NO, 1.10]}",
                "NO 1.10 ~",
                "no | 1.1",
            ),
            (
                "metric: invalidValues, mustBeLessOrEqualTo: 1, arguments: {pattern: '^a'}",
                "ab b ~",
                "b c",
            ),
            ("metric: duplicateValues, mustBeLessThan: 2", "a a ~ ~ ~", "a a a | a a b b"),
            ("metric: rowCount, mustBeGreaterThan: 1", "a a", "a"),
            ("metric: rowCount, mustBeBetween: [1, 3]", "a a", "a | a a a"),
            ("metric: rowCount, mustNotBeBetween: [1, 3]", "a", "a a"),
            ("rule: validValues, validValues: [a]", "a ~", "b"),
            ("rule: duplicateCount, mustBe: 0", "a ~ ~", "a a"),
            (
                "type: sql, query: 'SELECT count(*) FROM {object} WHERE ${column} = ''x''; -- x', mustBe: 0",
                "a",
                "x",
            ),
            (
                "type: sql, query: SELECT max(length(c)) FROM mart.t_1, mustBeGreaterOrEqualTo: 2",
                "ab",
                "a | ~",
            ),
        ],
    );
}

#[test]
fn dbt_tests_pass_over_nulls_as_dbt_does() {
    let contract =
        |test: &str| format!("models: [{{name: t, columns: [{{name: c, data_tests: [{test}]}}]}}]");
    assert_cases(
        contract,
        &[
            ("not_null", "1", "1 ~"),
            ("unique", "1 2 ~ ~", "1 1"),
            ("{accepted_values: {values: [NO, '1']}}", "1 ~", "2 | no"),
            ("{accepted_values: {arguments: {values: [1, 2], quote: false}}}", "1 2 ~", "3"),
            ("{accepted_values: {values: [true]}}", "true ~", "false"),
            ("{relationships: {to: ref('p'), field: id}}", "1 ~", "3"),
            ("{relationships: {arguments: {to: \"source('s', 'p')\", field: id}}}", "2", "3"),
            ("{unique: {config: {where: c > 1 OR other = 1}}}", "1 1 2 ~ ~", "2 2"),
            ("{test_name: not_null, name: mine}", "1", "~"),
            ("{not_null: {config: {error_if: '>1'}}}", "1 ~", "~ ~"),
            ("{unique: {error_if: '>=2', where: c < 9}}", "1 1 1 9 9", "1 1 2 2"),
            ("{accepted_values: {values: [a], error_if: '>1'}}", "b b ~", "b c"),
            ("{relationships: {to: ref('p'), field: id, error_if: '>1'}}", "1 3 ~", "3 3"),
            ("{unique: {column_name: c + other}}", "1 2 ~ ~", "1 1"),
            ("{unique: {column_name: \"concat(c, '-', other)\"}}", "1 2 ~", "1 1 | ~ ~"),
            ("{not_null: {column_name: \"concat(c, '-', other)\"}}", "1", "1 ~"),
            (
                "{unique: {column_name: 'c::int8', where: 'c::text <> ''9'' -- no nines'}}",
                "1 9 9",
                "1 01",
            ),
            (
                "{dbt_utils.unique_combination_of_columns: {combination_of_columns: [C, other]}}",
                "1 2 ~",
                "1 1 | ~ ~",
            ),
            (
                "{dbt_utils.expression_is_true: {expression: '> other', where: c <> 0}}",
                "1 0 ~",
                "-1",
            ),
            ("{dbt_utils.accepted_range: {min_value: 0, max_value: 5}}", "0 5 ~", "-1 | 6"),
            ("{dbt_utils.accepted_range: {arguments: {min_value: 0, inclusive: false}}}", "1", "0"),
            ("dbt_utils.not_empty_string", "a ~", "a _"),
        ],
    );
}

#[test]
fn dbt_freshness_takes_a_cast_and_lists_what_it_cannot_read() {
    let source = |field: &str| {
        format!(
            "sources: [{{name: s, tables: [{{name: t, loaded_at_field: \"{field}\", \
             freshness: {{error_after: {{count: 2, period: day}}}}}}]}}]"
        )
    };
    for field in ["at::timestamp", "cast(at as timestamp_ntz)", "at::timestamptz", "AT"] {
        let (sandbox, _) = imported(&source(field));
        sandbox.write("data/t.csv", "at\n2025-03-01 10:00:00\n").run("check --today 2025-03-02", 0);
        sandbox.run("check --today 2025-03-09", 1).says(&["freshness"]);
    }
    for field in ["{{ var('at') }}", "at AT TIME ZONE 'UTC'", "to_timestamp(at)", "doc:at::date"] {
        let (sandbox, ran) = imported(&source(field));
        ran.says(&["`error_after` on `t` is not carried over"]);
        sandbox.write("data/t.csv", "at\n1\n").run("validate", 0);
    }
}

const LOOSE_MODEL: &str = "models:
  - name: t
    columns:
      - {name: id, description: One, description: Again}
      - {name: ID, description: Two, data_tests: [unique]}
      - {name: gone, description: Three, data_type: int}
      - {name: buyer.mail, data_type: text, tags: [PII], data_tests: [unique]}
      - {name: buyer.gone, description: Four}
";

#[test]
fn dbt_columns_may_be_repeated_nested_or_gone() {
    let (sandbox, ran) = imported(LOOSE_MODEL);
    ran.says(&["`description` is given twice", "`id` is described twice"]);
    let rows = |second: &str| {
        [(1, "a@example.com"), (2, second)]
            .map(|(id, mail)| format!("{}\n", json!({"id": id, "buyer": {"mail": mail}})))
            .concat()
    };
    sandbox.write("data/t.jsonl", rows("b@example.com")).run("check --fail-on warning", 0);
    sandbox.run("show t.id", 0).says(&["Two"]);
    let ran = sandbox.write("data/t.jsonl", rows("a@example.com")).run("check", 1);
    assert!(!ran.says(&["buyer.mail"]).all().contains("a@example.com"), "{}", ran.all());
}

#[test]
fn what_does_not_fit_the_files_at_hand_is_listed() {
    let model = "models: [{name: t, columns: [{name: gone, tags: [PII], tests: [not_null]}, {name: id, description: Key, tests: [unique]}]}]";
    let sandbox = folder(&[("schema.yml", model), ("t.csv", "id\n1\n1\n")]);
    let ran = sandbox.run("import schema.yml", 0);
    ran.says(&["`not_null` on `t` is not carried over", "no column `gone`, so it is marked"]);
    sandbox.run("check", 1).says(&["unique"]);

    let contract = format!("{HEAD}schema: [{{name: t, properties: [{{name: gone}}]}}]");
    sandbox.write("c.yaml", contract).run("import c.yaml --project p.yaml", 0).says(&["will fail"]);
    assert_eq!(sandbox.json("check --project p.yaml", 2)["error"]["code"], "unknown_column");
}

#[test]
fn a_contract_lists_all_that_it_loses() {
    let (sandbox, ran) = imported(&format!(
        "{HEAD}id: shop
tags: [sales]
servers:
  - {{server: warehouse, type: snowflake}}
  - {{server: exports, type: local, path: 'exports/{{object}}.csv', format: csv}}
team:
  members:
    - {{username: left@example.com, role: Owner, dateOut: 2024-01-01}}
    - {{username: shop@example.com, role: Owner}}
schema:
  - name: orders
    description: One row for each order
    properties:
      - {{name: id, logicalType: integer, primaryKey: true, requird: true}}
      - {{name: at, logicalType: timestamp, businessName: Order time}}
      - name: email
        logicalType: string
        classification: restricted
        logicalTypeOptions: {{pattern: '^(?!test)'}}
        relationships: [{{to: customers.email}}]
        quality:
          - {{metric: nullValues, mustBe: 0, severity: warning, description: For receipts}}
          - {{type: custom, engine: soda, implementation: x}}
          - {{type: sql, query: 'SELECT countif(id) FROM orders', mustBe: 0}}
slaProperties:
  - {{property: latency, value: 2, unit: d, element: orders.at}}
  - {{property: retention, value: 3, unit: y}}
"
    ));
    insta::assert_snapshot!("odcs", format!("{}\n{}", ran.all(), sandbox.read("tablegate.yaml")));
    sandbox.write("exports/orders.csv", "id,at,email\n1,2025-03-01T10:00:00Z,\n");
    sandbox.run("check --today 2025-03-02", 0).says(&["failed, as a warning"]);
    sandbox.run("check --today 2025-03-03", 1).says(&["freshness"]);
}

#[test]
fn a_dbt_file_lists_all_that_it_loses() {
    let sandbox = folder(&[
        ("seeds/countries.csv", "code\nNO\n"),
        ("data/orders.csv", "id,country\n1,NO\n1,NO\n"),
        ("data/shop_orders.csv", "id,loaded\n1,2025-03-01\n"),
        (
            "models/schema.yml",
            r#"version: 2
seeds:
  - name: countries
    columns: [{name: code, data_type: varchar(2), constraints: [{type: primary_key}]}]
models:
  - name: orders
    description: One row for each order
    config: {materialized: table, tags: [sales], meta: {owner: shop@example.com}}
    tests:
      - dbt_utils.fewer_rows_than: {compare_model: ref('x')}
    columns:
      - name: id
        tests:
          - unique: {config: {severity: warn}}
          - not_null: {where: "at > dateadd(day, -3, current_date)"}
          - not_null: {where: "\"Kind\" = 'a'"}
          - not_null: {where: "at > '{{ var('since') }}'"}
          - relationships: {to: "source('shop', 'orders')", field: id}
      - name: country
        tests: [{relationships: {to: ref('countries'), field: code, fail_calc: sum(n)}}]
sources:
  - name: shop
    loaded_at_field: loaded
    freshness: {error_after: {count: 2, period: day}}
    tables: [{name: orders}]
"#,
        ),
    ]);
    let ran = sandbox.run("import models/schema.yml --owner data@example.com", 0);
    insta::assert_snapshot!("dbt", format!("{}\n{}", ran.all(), sandbox.read("tablegate.yaml")));
    sandbox.run("check --today 2025-03-03", 0).says(&["failed, as a warning"]);
    sandbox.run("check --today 2025-03-04", 1).says(&["freshness"]);
}

#[test]
fn a_wrong_contract_is_refused_at_its_place_and_nothing_is_overwritten() {
    for (contract, says) in [
        ("tables: {}", "neither an ODCS contract nor a dbt"),
        ("apiVersion: v2.2.2\nkind: DataContract", "not a contract of ODCS version 3"),
        (HEAD, "describes no table"),
        (
            &format!("{HEAD}schema: [{{name: t, properties: [{{name: c, required: maybe}}]}}]"),
            "c.yaml:3:53",
        ),
        ("models: [{description: x}]", "`name` is missing"),
        ("models: [", "not YAML"),
    ] {
        let sandbox = folder(&[("c.yaml", contract)]);
        sandbox.run("import c.yaml", 2).says(&[says]);
        assert_eq!(sandbox.files("").len(), 1);
    }
    let (sandbox, ran) = imported("models: [{name: t}]");
    ran.says(&["`source` is a placeholder", "data/t.*", "tablegate run"]);
    sandbox.run("import contract.yaml", 2).says(&["exists already"]);
    let report = sandbox.json("import contract.yaml --project other.yaml", 0);
    assert_eq!(
        report["tables"],
        json!([{"name": "t", "source": "data/t.*", "rows": null, "rules": 0}])
    );
}

proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(9), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_text_of_a_contract_stays_that_text(
        table in awkward(),
        column in awkward(),
        text in awkward(),
        padding in prop::sample::select(vec![0, 0, 0, 1100]),
    ) {
        let (table, column) = (format!("{table}t{}", "x".repeat(padding)), format!("c{column}c"));
        let (key, text) = (format!("x{text}"), format!("{text}."));
        let property = json!({"name": column, "description": text, "unique": true, key: 1});
        let schema = json!([{"name": table, "description": text, "properties": [property]}]);
        let contract = format!("{HEAD}servers: [{{type: local, path: t.jsonl}}]\nschema: {schema}");
        let sandbox = folder(&[("c.yaml", &contract), ("t.jsonl", &json!({&column: 1}).to_string())]);
        let started = Starter::new(sandbox.path("p.yaml")).import(sandbox.path("c.yaml")).unwrap();
        prop_assert_eq!(started.tables[0].rules, 1);

        let plan = Project::load(sandbox.path("p.yaml")).unwrap().describe(&Options::default()).unwrap();
        let object = plan.catalog.get(&table).unwrap();
        prop_assert_eq!(object.description(), Some(text.as_str()));
        let columns: Vec<_> = object.children().map(|it| (it.own_name(), it.description())).collect();
        prop_assert_eq!(columns, [(column.as_str(), Some(text.as_str()))]);
    }
}

#[test]
#[ignore = "needs the shared test data"]
fn every_example_of_the_standard_loads_and_gates() {
    let import = |name: &str| {
        let sandbox = folder(&[]);
        sandbox.run(&format!("import {SHARED}/data/odcs/examples/{name}.odcs.yaml"), 0);
        Project::load(sandbox.path("tablegate.yaml")).unwrap();
        sandbox
    };
    for (name, header, good, bad) in [
        ("column-accuracy", "DataValue", "499.5", "500"),
        ("column-completeness", "UniqueID", "1", ""),
        ("column-custom", "UniqueID", "1", "1\n1"),
        ("column-validity", "air_quality_status", "n/a", "good"),
    ] {
        let sandbox = import(name);
        sandbox
            .write("data/Air_Quality.csv", format!("{header}\n{good}\n"))
            .run("check --fail-on warning", 0);
        sandbox.write("data/Air_Quality.csv", format!("{header}\n{bad}\n")).run("check", 1);
    }
    let project = import("full-example").read("tablegate.yaml");
    assert!(project.contains("table_count_greater: {value: 1000001}"), "{project}");

    let sandbox = import("all-data-types");
    let row = |age: u8, latest: [u8; 2]| {
        json!({
            "account_id": "ACC12345678", "txn_ref_date": "2020-06-01", "txn_time": "10:00:00",
            "txn_timestamp": "2020-06-01 10:00:00", "txn_timestamp_tz": "2020-06-01 10:00:00+10:00",
            "amount": 1.5, "age": age, "is_open": true, "latest_txns": latest,
            "customer_details": {"num_children": 1, "date_of_birth": "1990-01-01"},
        })
    };
    for (row, status) in [(row(99, [1, 2]), 0), (row(100, [1, 2]), 1), (row(99, [1, 1]), 1)] {
        sandbox
            .write("data/transactions_tbl.jsonl", row.to_string())
            .run("check --fail-on warning", status);
    }
}

/// Each test of a package, with rows that meet it and one more row that breaks it.
#[test]
fn the_tests_of_dbt_packages_pass_and_fail_as_their_macros_do() {
    let tests = [
        ("dbt_utils.not_accepted_values: {column_name: s, values: [x]}", "3,3,x"),
        (
            "dbt_utils.relationships_where: {column_name: a, to: ref('u'), field: a, from_condition: b > 0}",
            "9,1,c",
        ),
        ("dbt_utils.not_null_proportion: {column_name: s, at_least: 0.7}", "3,3,"),
        ("dbt_utils.equal_rowcount: {compare_model: ref('u')}", "3,3,c"),
        ("expect_column_values_to_not_be_null: {column_name: s, row_condition: a > 1}", "3,3,"),
        ("expect_column_values_to_be_unique: {column_name: s}", "3,3,ab"),
        ("expect_column_values_to_be_null: {column_name: s, row_condition: a > 2}", "3,3,c"),
        (
            "expect_column_values_to_be_between: {column_name: a, max_value: 3, strictly: true}",
            "3,3,c",
        ),
        ("expect_column_values_to_be_in_set: {column_name: s, value_set: [ab, cd]}", "3,3,"),
        (
            "expect_column_values_to_not_be_in_set: {column_name: a, value_set: [3], quote_values: false}",
            "3,3,c",
        ),
        ("expect_column_values_to_match_regex: {column_name: s, regex: '[a-d]{2}'}", "3,3,c"),
        ("expect_column_values_to_not_match_regex: {column_name: s, regex: x}", "3,3,axa"),
        ("expect_column_values_to_match_like_pattern: {column_name: s, like_pattern: __}", "3,3,c"),
        ("expect_column_value_lengths_to_be_between: {column_name: s, min_value: 2}", "3,3,c"),
        ("expect_column_value_lengths_to_equal: {column_name: s, value: 2}", "3,3,c"),
        ("expect_column_pair_values_to_be_equal: {column_A: a, column_B: b}", "3,4,c"),
        (
            "expect_column_pair_values_A_to_be_greater_than_B: {column_A: a, column_B: b, or_equal: true}",
            "3,4,c",
        ),
        ("expect_compound_columns_to_be_unique: {column_list: [a, b]}", "1,1,c"),
        ("expect_table_row_count_to_be_between: {min_value: 1, max_value: 2}", "3,3,c"),
        ("expect_table_row_count_to_equal: {value: 2}", "3,3,c"),
        ("expect_table_row_count_to_equal_other_table: {compare_model: ref('u')}", "3,3,c"),
        ("expect_column_min_to_be_between: {column_name: a, min_value: 1}", "0,3,c"),
        ("expect_column_max_to_be_between: {column_name: a, max_value: 2}", "3,3,c"),
        ("expect_column_sum_to_be_between: {column_name: a, max_value: 3}", "3,3,c"),
        ("expect_column_mean_to_be_between: {column_name: a, max_value: 1.5}", "2,3,c"),
        ("expect_column_distinct_count_to_equal: {column_name: a, value: 2}", "3,3,c"),
    ];
    let listed = tests
        .map(|it| format!("      - {}\n", it.0.replace("expect_", "dbt_expectations.expect_")));
    let (sandbox, clean) = (Sandbox::empty(), "a,b,s\n1,1,ab\n2,2,cd\n");
    let statuses = |rows: &str, status| {
        let report = sandbox.write("t.csv", rows).json("check", status);
        Vec::from_iter(
            report["expectations"].as_array().unwrap().iter().map(|it| it["status"].clone()),
        )
    };
    let whole = ["at_least_one", "not_constant"]
        .map(|it| format!("      - dbt_utils.{it}: {{column_name: b}}\n"));
    let import = |tests: &str| {
        let _ = std::fs::remove_file(sandbox.path("tablegate.yaml"));
        sandbox.write("t.csv", clean).write("u.csv", clean);
        sandbox.write("schema.yml", format!("models:\n  - name: t\n    tests:\n{tests}"));
        let said = sandbox.run("import schema.yml --owner a@example.com", 0).all();
        assert!(!said.contains("warning"), "{said}");
    };
    for (test, (_, spoiled)) in listed.iter().zip(tests) {
        import(test);
        assert_eq!(statuses(clean, 0), ["passed"], "{test}");
        assert_eq!(statuses(&format!("{clean}{spoiled}\n"), 1), ["failed"], "{test}");
    }
    import(&whole.concat());
    assert_eq!(statuses(clean, 0), ["passed", "passed"]);
    assert_eq!(statuses("a,b\n1,1\n2,1\n", 1), ["passed", "failed"]);
    assert_eq!(statuses("a,b\n1,\n", 1), ["failed", "passed"]);
}

#[test]
fn a_manifest_that_dbt_has_not_compiled_gives_what_can_be_known_and_lists_the_rest() {
    let test = |name: &str, code: &str| json!({"resource_type": "test", "name": name, "raw_code": code, "original_file_path": "tests/a.sql"});
    let manifest = json!({
        "metadata": {"dbt_schema_version": "dbt/manifest/v12.json", "adapter_type": "postgres"},
        "nodes": {
            "model.shop.t": {"resource_type": "model", "name": "t", "database": "shop", "relation_name": r#""shop"."public"."T""#},
            "test.shop.plain": test("plain", "{{ config(tags=['a']) }}select 1 from {{ ref('t') }};"),
            "test.shop.templated": test("templated", "select {{ var('most') }}"),
        },
    });
    let sandbox = Sandbox::empty();
    sandbox
        .write("manifest.json", manifest.to_string())
        .run("import manifest.json", 0)
        .says(&["`templated`: it is not carried over", "DATABASE_URL"]);
    let project = sandbox.read("tablegate.yaml");
    assert!(
        project.contains(r#"table: '"public"."T"'"#)
            && project.contains(r#"select 1 from \"shop\".\"public\".\"T\"\n)"#),
        "{project}"
    );
    sandbox
        .write("manifest.json", "{")
        .run("import manifest.json --project b.yaml", 2)
        .says(&["not a dbt manifest"]);
}

#[test]
fn a_test_that_may_mean_something_else_is_left_to_the_database() {
    let model = |package: &str, name: &str| json!({"resource_type": "model", "name": name, "package_name": package, "relation_name": format!("{package}.{name}")});
    let test = |package: Option<&str>, name: &str, owner: &str, kwargs: serde_json::Value| {
        json!({
            "resource_type": "test", "name": name, "attached_node": "t", "compiled_code": "select 1",
            "depends_on": {"macros": [format!("macro.{owner}.test_{name}")]},
            "config": {"fail_calc": "count(*)"},
            "test_metadata": {"name": name, "namespace": package, "kwargs": kwargs},
        })
    };
    let utils = Some("dbt_utils");
    let nodes = json!({
        "t": model("app", "t"), "a": model("app", "u"), "b": model("other", "u"),
        "exact": test(None, "unique", "dbt", json!({"column_name": "n"})),
        "called": test(None, "unique", "dbt", json!({"column_name": "upper(n)"})),
        "overridden": test(None, "not_null", "app", json!({"column_name": "n"})),
        "ambiguous": test(None, "relationships", "dbt", json!({"column_name": "n", "to": "ref('u')", "field": "n"})),
        "divided": test(utils, "not_null_proportion", "dbt_utils", json!({"column_name": "n", "at_least": "95/100"})),
        "switched": test(utils, "accepted_range", "dbt_utils", json!({"column_name": "n", "min_value": 0, "inclusive": "{{ var('i') }}"})),
    });
    let manifest = json!({"metadata": {"dbt_schema_version": "dbt/manifest/v12.json", "adapter_type": "duckdb"}, "nodes": nodes});
    let sandbox = Sandbox::empty();
    let said =
        sandbox.write("manifest.json", manifest.to_string()).run("import manifest.json", 0).all();
    assert_eq!(said.matches("left to the database").count(), 5, "{said}");
    assert_eq!(said.matches("`unique`: it is left").count(), 1, "{said}");
}
