//! Classifiers as data.

use serde_json::{Value, json};
use tablegate_classifiers::*;

use crate::number;

fn read(value: &Value) -> Result<Classifier, String> {
    serde_json::from_str(&value.to_string()).map_err(|error| error.to_string())
}

#[test]
fn a_file_and_a_builder_make_the_same_value_and_it_survives_json() {
    let fail = OnProblem::Fail;
    let long = number("0.12345678901234567890123");
    let cases: Vec<(Value, Classifier)> = vec![
        (json!({"is_null": {}}), IsNull::new(Columns::all()).into()),
        (json!({"is_positive": ["a", 2024]}), IsPositive::new(["a", "2024"]).into()),
        (
            json!({"is_true": ["a", ["b", "c"]]}),
            IsTrue::new([Column::from("a"), ("b", "c").into()]).into(),
        ),
        (
            json!({"is_not_nan": {"column_names": ["a"], "tags": ["t"], "prefix": "",
                "on_missing_column": "fail", "on_wrong_type": "fail", "on_wrong_value": "fail"}}),
            (IsNotNan::new(["a"]).tag("t").prefix(""))
                .on_missing_column(fail)
                .on_wrong_type(fail)
                .on_wrong_value(fail)
                .into(),
        ),
        (
            json!({"is_between": {"min_val": 0, "max_val": 9, "closed_on": "lower"}}),
            IsBetween::new(Columns::all(), 0..9).into(),
        ),
        (
            json!({"is_not_between": {"min_val": long}}),
            IsNotBetween::new(Columns::all(), long..).into(),
        ),
        (
            json!({"is_in": {"values": ["a", null]}}),
            IsIn::new(Columns::all(), [Some("a"), None]).into(),
        ),
        (
            json!({"does_not_match": {"pattern": "a"}}),
            DoesNotMatch::new(Columns::all(), "a").into(),
        ),
        (json!({"has_length": {"max_len": 3}}), HasLength::new(Columns::all(), ..=3).into()),
        (
            json!({"scale_categorizer": {"scale": {"monomial": {"min_val": 0, "max_val": 9, "power": 2}}}}),
            ScaleCategorizer::new(Columns::all(), MonomialScale::new(0..=9, 2)).into(),
        ),
        (
            json!({"custom": {"name": "luhn", "column_names": ["a"], "settings": {"digits": 16}}}),
            Custom::new("luhn", ["a"]).settings(json!({"digits": 16})).into(),
        ),
        (
            json!({"satisfies": {"name": "n", "condition": "a < b", "tags": ["t"]}}),
            Satisfies::new("n", "a < b").tag("t").into(),
        ),
        (json!({"is_unique": ["a", "b"]}), IsUnique::new(["a", "b"]).into()),
        (
            json!({"references": {"column": ["a"], "target_table": "t", "target_column": ["b"], "name": "n"}}),
            References::new(["a"], "t", ["b"]).name("n").into(),
        ),
    ];
    for (file, built) in cases {
        assert_eq!(read(&file), Ok(built.clone()));
        assert_eq!(read(&serde_json::to_value(&built).unwrap()), Ok(built));
    }
}

#[test]
fn a_wrong_shape_is_refused() {
    let identity = json!({"identity": {"min_val": 0, "max_val": 1, "bins": 2}});
    let cases = [
        (json!({"is_betwen": {}}), "unknown variant `is_betwen`"),
        (json!({"is_positive": {"min_val": 1}}), "unknown field `min_val`"),
        (json!({"is_in": ["a"]}), "missing field `values`"),
        (json!({"satisfies": {"condition": "a"}}), "missing field `name`"),
        (json!({"satisfies": {"column_names": ["a"]}}), "unknown field `column_names`"),
        (json!({"satisfies": "a < b"}), "a map of settings"),
        (json!({"references": ["a"]}), "missing field `column`"),
        (json!({"is_null": [["a", "b", "c"]]}), "a pair [column, verdict column]"),
        (json!({"is_null": [1.5]}), "must be in quotes"),
        (json!({"is_null": {"on_wrong_type": "warn"}}), "unknown variant `warn`"),
        (json!({"scale_categorizer": {"scale": identity}}), "unknown field `bins`"),
    ];
    for (file, cause) in cases {
        let error = read(&file).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
    let twice = serde_json::from_str::<Classifier>(r#"{"is_null": {"tags": [], "tags": []}}"#);
    assert!(twice.unwrap_err().to_string().contains("duplicate field `tags`"));
}

/// Appended tables store a hash of this text. The command cannot run these two, and so the test of
/// its stored hashes lacks them.
#[test]
fn the_serialised_form_of_a_custom_rule_is_fixed() {
    let shared = r#""on_missing_column":"ignore","on_wrong_type":"ignore","on_wrong_value":"ignore","tags":[],"prefix":"@td.dq.""#;
    let cases: [(Classifier, _); 2] = [
        (Custom::new("n", ["a"]).into(), r#"{"custom":{"column_names":["a"],"name":"n""#),
        (
            CustomRow::new("n", ["a"]).into(),
            r#"{"custom_row":{"column_names":["a"],"classifier":"n""#,
        ),
    ];
    for (rule, own) in cases {
        assert_eq!(json!(rule).to_string(), format!(r#"{own},"settings":null,{shared}}}}}"#));
    }
}
