//! Rules, flags and queries on the fields of structs and the elements of lists.

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

const ORDERS: &str = r#"{"id":1,"buyer":{"email":"a@example.com","age":30},"items":[{"sku":"A","qty":1},{"sku":"B","qty":2}]}
{"id":2,"buyer":{"email":null,"age":31},"items":[]}
{"id":3,"buyer":null,"items":null}
{"id":4,"buyer":{"email":"secret@example.com","age":-1},"items":[{"sku":"X","qty":-2},{"sku":"Y","qty":-3},null]}
{"id":5,"buyer":{"email":"a@example.com","age":33},"items":[{"sku":"A","qty":5},{"sku":null,"qty":null}]}
"#;

/// The table `t` with these lines, beside the table `stock`.
fn orders(lines: &str) -> Sandbox {
    let sandbox = Sandbox::new(&format!(
        "tables:\n  stock: {{source: stock.jsonl}}\n  t:\n    source: t.jsonl\n    {lines}"
    ));
    sandbox.write("t.jsonl", ORDERS);
    sandbox.write(
        "stock.jsonl",
        "{\"item\":{\"sku\":\"A\"},\"ages\":[30,31]}\n{\"item\":{\"sku\":\"B\"},\"ages\":[]}\n",
    );
    sandbox
}

const CLASSIFIERS: &str = r#"classifiers:
      - is_not_null: [buyer.email]
      - is_positive: ["items[].qty"]
      - is_unique: [buyer.email]
      - references: {column: "items[].sku", target_table: stock, target_column: item.sku}
      - references: {column: buyer.age, target_table: stock, target_column: "ages[]"}
      - satisfies: {name: adult, condition: t.Buyer.AGE >= 18}
      - satisfies: {name: all, condition: "NOT any_match(items, ID -> id.qty > 0 AND id.qty > buyer.age - 29.5)"}
      - satisfies: {name: first, condition: "items[1].qty > 0"}
    operators: [enrich]"#;

fn assert_verdicts(sandbox: &Sandbox) {
    for (verdict, codes) in [
        ("buyer.email_is_not_null", "1 0 0 1 1"),
        ("items[].qty_is_positive", "1 1 255 0 255"),
        ("buyer.email_is_unique", "1 255 255 1 0"),
        ("items[].sku_references", "1 1 255 0 255"),
        ("buyer.age_references", "1 1 255 0 0"),
        ("adult", "1 1 255 0 1"),
        ("all", "0 1 255 255 0"),
        ("first", "1 255 255 0 1"),
    ] {
        assert_eq!(
            sandbox.rows(&format!("SELECT \"@td.dq.{verdict}\" FROM t")),
            codes,
            "{verdict}"
        );
    }
}

#[test]
fn every_kind_of_classifier_reaches_fields_and_elements() {
    let sandbox = orders(CLASSIFIERS);
    let checked = sandbox.json("check --fail-on warning", 0);
    assert_eq!(
        sandbox.json("run", 0)["tables"]["t"]["verdicts"],
        checked["tables"]["t"]["verdicts"]
    );
    assert_verdicts(&sandbox);
}

#[test]
fn a_unique_field_meets_committed_rows_and_is_replayed() {
    let project = |rule: &str| {
        format!(
            "tables:\n  t:\n    source: in/*.jsonl\n    mode: append\n    \
             classifiers: [{{is_unique: [buyer.email]}}, {rule}]\n    \
             operators: [{{filter: {{criteria: any_failed, to_table: held}}}}]"
        )
    };
    let row = |id, email, qty| {
        json!({"id": id, "buyer": {"email": email}, "qty": [qty]}).to_string() + "\n"
    };
    let sandbox = Sandbox::new(&project("{is_positive: ['qty[]']}"));
    sandbox.write("in/1.jsonl", row(1, "a", 1)).run("run", 0);
    sandbox.write("in/2.jsonl", row(2, "a", 1) + &row(3, "b", 0)).run("run", 0);
    assert_eq!(sandbox.rows("SELECT id FROM held"), "2 3");
    sandbox.project(&project("{is_positive_or_zero: ['qty[]']}")).run("replay t", 0);
    assert_eq!(sandbox.rows("SELECT id FROM t"), "1 3");
}

const EXPECTATIONS: &str = r#"expect:
      - not_null: {column: buyer.email}
      - not_null: {column: "items[].qty"}
      - values_to_be_between: {column: "items[].qty", value: [1, 4]}
      - values_to_be_between: {column: "items[].qty", value: [1, 4], where: id < 5}
      - values_to_be_in_set: {column: "items[].sku", value: [A, B]}
      - values_to_contain: {column: "items[].sku", value: A, minimum: 3}
      - all_null: {column: "items[]"}
      - foreignkey: {column: "items[].sku", target_table: stock, target_column: item.sku}
      - foreignkey: {column: buyer.age, target_table: stock, target_column: "ages[]"}
      - primarykey_named: {column: buyer.email}
      - values_to_be_between: {column: buyer.age + 1, value: [1, 99]}"#;

fn assert_counts(report: &Value) {
    let results = report["expectations"].as_array().unwrap();
    let counts: Vec<_> =
        results.iter().map(|it| format!("{}/{}", it["rejected"], it["total"])).collect();
    assert_eq!(counts.join(" "), "2/5 3/5 2/5 1/4 1/5 1/3 3/5 1/5 2/5 3/5 1/5");
    assert_eq!(results[2]["examples"], json!(["-3", "5"]));
}

#[test]
fn an_expectation_on_elements_counts_rows() {
    assert_counts(&orders(EXPECTATIONS).json("run", 1));
}

#[test]
fn what_cannot_work_inside_a_column_is_refused() {
    let classifier = |rule: &str| format!("classifiers: [{rule}]\n    operators: [enrich]");
    let condition =
        |sql: &str| classifier(&format!("satisfies: {{name: ok, condition: {}}}", json!(sql)));
    let filtered = |sql: &str| format!("expect: [not_null: {{column: id, where: {}}}]", json!(sql));
    for (lines, why) in [
        (classifier("is_unique: ['items[].sku']"), "a row may have many `items[].sku`"),
        (condition("items[].qty > 0"), "with a lambda"),
        (condition("buyer.aeg > 0"), "aeg"),
        (condition("id = NULL"), "write `IS NULL`"),
        ("expect: [unique: {column: 'items[].sku'}]".into(), "a unique key takes one value"),
        (
            "expect: [freshness: {column: 'items[].sku', max_age: 1d}]".into(),
            "`freshness` takes one",
        ),
        ("expect: [not_null: {column: 'items[].qyt'}]".into(), "the nearest is `qty`"),
        (filtered("\"id\" IS NOT NULL"), "the column `id` is not read"),
        (filtered("id != NULL"), "is true of no row"),
        ("columns: {buyer.emial: {tags: [PII]}}".into(), "the nearest is `email`"),
        ("columns: {buyer.email: {deleted: true}}".into(), "cannot have `deleted`"),
        ("columns: {buyer.age: {tags: ['~PII']}}".into(), "cannot have a tag with `~`"),
    ] {
        orders(&lines).run("validate", 2).says(&[why]);
    }
}

#[test]
fn a_check_that_reads_few_columns_still_stops_at_a_field_of_the_wrong_type() {
    let rule = "is_true: {column_names: [buyer.email], on_wrong_type: fail}";
    let sandbox = orders(&format!("classifiers: [{rule}]\n    operators: [summary]"));
    sandbox.run("check", 1).says(&["did not judge `buyer.email`: the column is text"]);
}

#[test]
fn a_tag_on_a_field_masks_its_values_and_follows_lineage() {
    let flags = "columns:
      buyer.email: {tags: [PII], owner: privacy@example.com, description: Where receipts go}
      buyer.age: {description: In years}";
    let sandbox =
        orders(&format!("{flags}\n  contacts: {{sql: SELECT buyer.email AS mail FROM t}}"));
    sandbox.run("run", 0);
    sandbox.run("search --tag PII", 0).says(&["t.buyer.email -> t.buyer -> contacts.mail"]);
    sandbox.run("show t.buyer.email", 0).says(&["privacy@example.com", "Where receipts go"]);

    for rules in [
        "classifiers: [does_not_match: {column_names: [buyer.email], pattern: secret_?}, \
         is_between: {column_names: [buyer.email], min_val: 1}, \
         is_in: {column_names: [buyer.age], values: [x]}]\n    \
         operators: [fail: {criteria: any_failed, threshold: {rows: 1}}]",
        "expect: [values_to_be_in_set: {column: buyer.email, value: [x]}]",
    ] {
        let report = orders(&format!("{flags}\n    {rules}")).json("run", 1);
        let text = report.to_string();
        assert!(!text.contains("secret@") && !text.contains("a@example.com,"), "{text}");
        let alerts = report["alerts"].as_array().unwrap();
        assert!(alerts.iter().any(|alert| alert["owner"] == "privacy@example.com"), "{text}");
    }
}

/// `nullif` leaves the fields of the second row's struct as they were.
const NULL_STRUCTS: &str = "
tables:
  ids: {source: ids.csv}
  t:
    sql: |
      SELECT id, s.no AS no, s.deep.no AS deep, make_array(s)[1].no AS listed, s
      FROM (SELECT id, nullif(named_struct('no', id, 'deep', named_struct('no', id)),
                              named_struct('no', 2, 'deep', named_struct('no', 2))) AS s FROM ids)
  parts:
    sql: SELECT unnest(nullif(named_struct('no', id), named_struct('no', 2))) FROM ids
";

fn null_structs() -> Sandbox {
    let sandbox = Sandbox::new(NULL_STRUCTS);
    sandbox.write("ids.csv", "id\n1\n2\n3\n");
    sandbox
}

fn assert_null_fields(sandbox: &Sandbox) {
    assert_eq!(sandbox.rows("SELECT id, no, deep, listed FROM t"), "1,1,1,1 2,,, 3,3,3,3");
    let stored: Vec<_> =
        sandbox.rows("SELECT * FROM parts").split(' ').map(|it| it.parse().ok()).collect();
    assert_eq!(stored, [Some(1), None, Some(3)]);
}

#[test]
fn a_field_of_a_null_struct_that_a_query_made_is_null() {
    let sandbox = null_structs();
    sandbox.run("run", 0);
    assert_null_fields(&sandbox);
}

#[test]
fn a_required_field_of_a_null_struct_in_parquet_is_null() {
    use std::sync::Arc;

    use tablegate::arrow::array::{ArrayRef, Int64Array, RecordBatch, StructArray};
    use tablegate::arrow::datatypes::{DataType, Field};
    use tablegate::datafusion::parquet::arrow::ArrowWriter;

    let numbers: ArrayRef = Arc::new(Int64Array::from(vec![7, 8, 9]));
    let fields = vec![Field::new("no", DataType::Int64, false)].into();
    let buyer = StructArray::new(fields, vec![numbers], Some(vec![true, false, true].into()));
    let batch = RecordBatch::try_from_iter([("buyer", Arc::new(buyer) as ArrayRef)]).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();

    let sandbox = Sandbox::new(
        "
tables:
  t:
    source: t.parquet
    classifiers: [satisfies: {name: ok, condition: buyer.no > 0}]
    operators: [enrich]
    expect:
      - not_null: {column: buyer.no, criticality: warning}
      - sql: {query: SELECT 1 FROM t WHERE buyer.no IS NULL, criticality: warning}",
    );
    let report = sandbox.write("t.parquet", writer.into_inner().unwrap()).json("run", 0);
    assert_eq!([0, 1].map(|at| report["expectations"][at]["rejected"].as_u64()), [Some(1); 2]);
    assert_eq!(sandbox.rows("SELECT buyer.no, \"@td.dq.ok\" FROM t"), "7,1 ,255 9,1");
    assert_eq!(sandbox.rows("SELECT 0, unnest(buyer) FROM t"), "0,7 0, 0,9");
}

#[cfg(feature = "cluster")]
#[test]
fn a_cluster_reaches_inside_columns_too() {
    let servers = crate::cluster::Servers::start(1);
    let sandbox = orders(CLASSIFIERS);
    servers.agrees(&sandbox, "run", 0);
    assert_verdicts(&sandbox);
    assert_counts(&servers.agrees(&orders(EXPECTATIONS), "run", 1));
    let sandbox = null_structs();
    servers.agrees(&sandbox, "run", 0);
    assert_null_fields(&sandbox);
}
