use std::sync::Arc;

use arrow::array::RecordBatch;
use serde_json::{Value, json};
use tablegate_core::ErrorKind;
use tablegate_operators::classifiers::IsPositive;
use tablegate_operators::*;

use crate::{bind, check, names, sample, table};

fn scale(column: &str) -> Value {
    json!({"scale_categorizer": {"column_names": [column], "tags": ["size"],
        "scale": {"linear": {"min_val": 0, "max_val": 10, "bins": 2}}}})
}

fn three_classifiers() -> Value {
    json!([
        {"is_positive": {"column_names": ["x"], "tags": ["critical"]}},
        {"is_not_null": {"column_names": ["s", "id"], "tags": ["present"]}},
        scale("x"),
    ])
}

fn assess(gate: &Gate, batch: &RecordBatch) -> Gated {
    gate.assess(gate.judge(batch).unwrap().tally()).unwrap()
}

#[test]
fn builders_and_project_syntax_make_the_same_rules() {
    let built = DataQuality::on("t")
        .classifier(IsPositive::new(["x"]))
        .operator(Enrich::default().to_table("e").tag("a"))
        .operator(Summary::default().table("s"))
        .operator(Filter::new(AnyFailed::tagged("a").none_is_ok(true)).to_table("f"))
        .operator(
            Select::new(NotInBins::new("v", [Bin::Number(3), Bin::Overflow]), "g")
                .include_quality_columns(QualityColumns::Criteria),
        )
        .operator(Fail::new(AllOk::default().nan_is_ok(true), PercentThreshold(2.5)));
    let stated = json!([
        {"enrich": {"to_table": "e", "tags": ["a"]}},
        {"summary": {"table": "s"}},
        {"filter": {"criteria": {"any_failed": {"tags": ["a"], "none_is_ok": true}}, "to_table": "f"}},
        {"select": {"criteria": {"not_in_bins": {"column_name": "v", "bins": [3, "overflow"]}},
                    "to_table": "g", "include_quality_columns": "criteria"}},
        {"fail": {"criteria": {"all_ok": {"nan_is_ok": true}}, "threshold": {"percent": 2.5}}},
    ]);
    assert_eq!(built, check(json!([{"is_positive": {"column_names": ["x"]}}]), stated));
    assert_eq!(serde_json::from_value::<DataQuality>(json!(built)).unwrap(), built);
    assert_eq!(built.derived_tables(), ["e", "s", "f", "g"]);
    for bin in [json!(-1), json!(256), json!(1.5), json!("overflwo")] {
        assert!(serde_json::from_value::<Bin>(bin).is_err());
    }
}

#[test]
fn a_wrong_operator_is_refused_with_the_word_at_fault() {
    let filter = |criteria: Criteria| Operator::from(Filter::new(criteria));
    let bins = |verdict, bins: &[u8]| InBins::new(verdict, bins.iter().copied());
    let cases: [(Operator, &str, &str); 13] = [
        (filter(AnyFailed::tagged("critcal").into()), "critcal", "the nearest is `critical`"),
        (Summary::default().tag("sise").into(), "sise", "the nearest is `size`"),
        (filter(AllOk::tagged("size").into()), "all_ok", "no boolean classifier in its scope"),
        (Filter::new(AnyFailed::tagged("critical")).tag("present").into(), "any_failed", "scope"),
        (filter(bins("x_categry", &[1]).into()), "x_categry", "the nearest is `x_category`"),
        (filter(bins("x_is_positive", &[1]).into()), "x_is_positive", "is a boolean verdict"),
        (filter(bins("x_category", &[1]).tag("present").into()), "x_category", "outside the scope"),
        (filter(bins("x_category", &[255]).into()), "255", "there is no bin 255"),
        (filter(bins("x_category", &[]).into()), "bins", "lists no bin"),
        (Fail::new(AnyFailed::default(), RowCountThreshold(0)).into(), "rows", "0 rows"),
        (Enrich::default().to_table("t").into(), "t", "the table that it checks"),
        (Enrich::default().to_table("").into(), "", "no name"),
        (Summary::default().into(), "t_dq_summary", "as another operator does"),
    ];
    for (operator, subject, says) in cases {
        let check = check(three_classifiers(), json!([{"summary": {}}])).operator(operator);
        let error = check.validate_operator(1).unwrap_err();
        assert_eq!((error.kind(), error.subject()), (ErrorKind::Project, Some(subject)), "{error}");
        assert!(error.to_string().contains(says), "{error}");
        assert_eq!(bind(&sample(), &[check]).unwrap_err(), error);
    }
    assert_eq!(DataQuality::on("t").validate().unwrap_err().iter().count(), 2);
}

#[test]
fn what_only_the_schema_shows_is_refused_when_bound() {
    let enrich = |classifier| check(json!([classifier]), json!([{"enrich": {}}]));
    let positive = json!({"is_positive": {"column_names": ["x"]}});
    let summary = |classifier| check(json!([classifier]), json!([{"summary": {}}]));
    let mut any_column = scale("x");
    any_column["scale_categorizer"].as_object_mut().unwrap().remove("column_names");
    for (checks, says) in [
        (vec![enrich(positive.clone()); 2], "column_names: [[x, another_name]]"),
        (
            vec![enrich(json!({"is_null": {"column_names": [["x", "id"]], "prefix": ""}}))],
            "a column of",
        ),
        (vec![summary(positive), summary(scale("x"))], "two checks write to `t_dq_summary`"),
        (vec![enrich(any_column).operator(Filter::new(InBins::new("y", [1])))], "no categorizer"),
        (vec![DataQuality::on("other")], "a check on `other`"),
    ] {
        let error = bind(&sample(), &checks).unwrap_err();
        assert!(error.to_string().contains(says), "{error}");
    }
}

#[test]
fn tags_choose_the_verdict_columns_and_lineage_follows_them() {
    let copy = |criteria: Criteria, to: &str, columns| {
        Select::new(criteria, to).include_quality_columns(columns)
    };
    let check = check(three_classifiers(), json!([{"enrich": {"tags": ["size"]}}]))
        .operator(Enrich::default().tag("critical").tag("size"))
        .operator(Filter::new(AnyFailed::tagged("present")))
        .operator(copy(AnyFailed::tagged("critical").into(), "a", QualityColumns::Criteria))
        .operator(
            copy(AllOk::tagged("critical").into(), "b", QualityColumns::All)
                .tag("critical")
                .tag("size"),
        )
        .operator(copy(
            InBins::new("@td.dq.x_category", [1]).into(),
            "c",
            QualityColumns::Criteria,
        ));
    let gate = bind(&sample(), &[check]).unwrap();
    let judged = gate.judge(&sample()).unwrap();
    let (positive, category) = ("@td.dq.x_is_positive", "@td.dq.x_category");
    assert_eq!(names(judged.kept())[3..], [positive, category]);
    assert_eq!(names(judged.routed("a").unwrap())[3..], [positive]);
    assert_eq!(names(judged.routed("b").unwrap())[3..], [positive, category]);
    assert_eq!(names(judged.routed("c").unwrap())[3..], [category]);
    assert_eq!(gate.selection_inputs("t"), ["id", "s"]);
    assert_eq!(gate.selection_inputs("c"), ["x"]);
    assert_eq!(gate.verdict_inputs()[1], ("@td.dq.s_is_not_null".into(), "s".into()));
}

#[test]
fn each_check_reads_its_own_classifiers_and_sees_every_row() {
    let one = |classifier, to| {
        check(
            json!([classifier]),
            json!([{"filter": {"criteria": {"any_failed": {}}, "to_table": to}}]),
        )
    };
    let checks = [
        one(json!({"is_positive": {"column_names": ["x"]}}), "a"),
        one(json!({"is_not_null": {"column_names": ["x"]}}), "b"),
    ];
    let judged = bind(&sample(), &checks).unwrap().judge(&sample()).unwrap();
    assert_eq!(judged.kept(), &sample().slice(0, 1));
    assert_eq!(judged.routed("a"), Some(&sample().slice(1, 2)));
    assert_eq!(judged.routed("b"), Some(&sample().slice(2, 1)));
}

#[test]
fn rows_are_not_copied_when_none_is_removed_and_a_foreign_batch_is_refused() {
    let batch = sample();
    let gate = bind(&batch, &[]).unwrap();
    assert!(Arc::ptr_eq(gate.judge(&batch).unwrap().kept().column(2), batch.column(2)));
    for (columns, says) in
        [(&[1, 0, 2][..], "`x` in place of `id`"), (&[0, 1], "2 columns instead of 3")]
    {
        let error = gate.judge(&batch.project(columns).unwrap()).unwrap_err();
        assert!(error.message().contains(says), "{error}");
    }
}

#[test]
fn skipped_verdicts_are_warned_of_and_never_pass() {
    let classifiers = json!([{"is_positive": {"column_names": ["xx", "s"]}}, scale("gone")]);
    let check = check(classifiers, json!([]))
        .operator(Select::new(AllOk::default(), "all_ok"))
        .operator(Select::new(AnyFailed::default(), "any_failed"))
        .operator(Select::new(InBins::new("gone_category", [1]), "in"))
        .operator(Select::new(NotInBins::new("gone_category", [1]), "not_in"));
    let gate = bind(&sample(), &[check]).unwrap();
    let report = assess(&gate, &sample()).report;
    assert_eq!(report.derived.iter().map(|table| table.rows).collect::<Vec<_>>(), [3, 0, 0, 0]);
    assert!(report.verdicts.is_empty() && !gate.is_stopped());

    let warnings = gate.warnings();
    assert_eq!(assess(&gate, &sample()).warnings, warnings);
    assert!(warnings.iter().all(|warning| warning.rule.is_some()));
    let columns: Vec<_> = warnings.iter().filter_map(|warning| warning.column.as_deref()).collect();
    assert_eq!(columns, ["xx", "s", "gone"]);
    assert_eq!(warnings.iter().filter(|w| w.message.contains("nothing to judge")).count(), 4);
    assert!(warnings.iter().all(|warning| warning.table.as_deref() == Some("t")));
}

#[test]
fn a_renamed_column_is_not_taken_by_its_position() {
    let check = check(json!([{"is_positive": ["x"]}]), json!([{"summary": {}}]));
    let gate = bind(&sample(), &[check]).unwrap();
    let renamed = ["id", "y", "s"].into_iter().zip(sample().columns().to_vec());
    let error =
        gate.judge(&arrow::array::RecordBatch::try_from_iter(renamed).unwrap()).unwrap_err();
    assert_eq!(error.message(), "a batch of `t` has `y` in place of `x`");
}

#[test]
fn a_bin_past_the_scale_is_warned_of() {
    let check = check(json!([scale("x")]), json!([]))
        .operator(Filter::new(InBins::new("x_category", [2, 3])));
    let warnings = bind(&sample(), &[check]).unwrap().warnings();
    let says = "`in_bins` lists bin 3, but `@td.dq.x_category` ends at bin 2";
    assert_eq!(warnings.iter().map(|warning| &warning.message).collect::<Vec<_>>(), [says]);
}

#[test]
fn a_gate_on_the_judged_columns_alone_finds_the_same() {
    for (classifier, columns, stops) in [
        (json!({"column_names": ["x", "s"], "on_wrong_type": "fail"}), vec![1, 2], true),
        (json!({"column_names": ["idd"], "on_missing_column": "fail"}), vec![0], true),
        (json!({"column_names": ["s", "x"], "on_missing_column": "fail"}), vec![1, 2], false),
        (json!({}), vec![0, 1], false),
    ] {
        let checks = [check(json!([{"is_positive": classifier}]), json!([{"summary": {}}]))];
        let gate = bind(&sample(), &checks).unwrap();
        assert_eq!((gate.columns_judged(), gate.is_stopped()), (columns.clone(), stops));
        let narrow = sample().project(&columns).unwrap();
        let projected = bind(&narrow, &checks).unwrap();
        assert_eq!(projected.warnings(), gate.warnings());
        assert_eq!(assess(&projected, &narrow), assess(&gate, &sample()));
        assert_eq!(assess(&gate, &sample()).passed(), !stops);
    }
    let no_columns = sample().project(&[]).unwrap();
    assert_eq!(assess(&bind(&no_columns, &[]).unwrap(), &no_columns).report.rows_out, 3);
}

#[test]
fn a_failure_names_the_columns_at_fault_and_cuts_long_cells() {
    let long = "é".repeat(200);
    let batch = table(&[(Some(1.0), None), (Some(-1.0), Some(&long)), (Some(1.0), Some(""))]);
    let fail = Fail::new(AnyFailed::default().none_is_ok(true), PercentThreshold(33.0));
    let classifiers = json!([
        {"is_positive": {"column_names": ["x"]}},
        {"has_length": {"column_names": ["s"], "max_len": 200}},
    ]);
    let gate = bind(&batch, &[check(classifiers, json!([])).operator(fail)]).unwrap();
    let message = "`fail` on `any_failed` selected 1 of 3 rows, which reaches its threshold of 33%";
    let rows = [["1", "-1.0", &format!("{}…", "é".repeat(80))]];
    assert_eq!(
        json!(assess(&gate, &batch).report.failures),
        json!([{"message": message, "columns": ["x"], "sample": {"columns": ["id", "x", "s"], "rows": rows}, "segment": null}])
    );
}

#[test]
fn a_cell_that_cannot_be_evaluated_warns_or_fails() {
    let under = |choice| {
        let between = json!({"column_names": ["s"], "max_val": 20, "on_wrong_value": choice});
        let check = check(json!([{"is_between": between}]), json!([{"summary": {}}]));
        assess(&bind(&sample(), &[check]).unwrap(), &sample())
    };
    let ignored = under("ignore");
    let message = "`is_between` could not evaluate 1 cell of `s`, which no filter removes; the verdict there is null";
    assert!(ignored.passed());
    assert_eq!(
        json!(ignored.warnings),
        json!([{
            "code": "unchecked", "message": message, "detail": "many",
            "table": "t", "column": "s", "rule": "is_between s",
        }])
    );
    let failure = &under("fail").report.failures[0];
    assert_eq!(
        json!((&failure.columns, &failure.sample.rows)),
        json!([["s"], [["1", "-1.0", "many"]]])
    );
}

#[test]
fn a_rule_that_needs_the_engine_is_refused_and_never_skipped() {
    for rule in [
        json!({"satisfies": {"name": "ok", "condition": "x > 0"}}),
        json!({"is_unique": ["absent"]}),
        json!({"references": {"column": ["id"], "target_table": "u", "target_column": ["id"]}}),
    ] {
        let error = bind(&sample(), &[check(json!([rule]), json!([{"summary": {}}]))]).unwrap_err();
        assert!(error.message().ends_with("needs a query engine to judge a row"), "{error}");
    }
}
