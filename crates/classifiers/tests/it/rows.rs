//! A user's own classifier of several columns.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch, StructArray};
use arrow::datatypes::DataType::{Boolean, Float64, Int64, Utf8};
use arrow::datatypes::{Field, Int64Type, Schema};
use serde_json::{Value, json};
use tablegate_classifiers::*;
use tablegate_core::Result;
use tablegate_core::reading::Reading;

use crate::{array, dictionary_of, refusal};

/// Whether the second integer divides the first. With `"short"` it gives too few verdicts.
struct Divides;

impl RowClassifier for Divides {
    fn bind(&self, columns: &Schema, settings: &Value) -> Result<Option<RowJudge>> {
        if settings == "short" {
            return Ok(Some(Box::new(|_| Ok(BooleanArray::from(vec![true]).into()))));
        }
        let judge: RowJudge = Box::new(|rows| {
            let [a, b] = [0, 1].map(|at| rows.column(at).as_primitive::<Int64Type>());
            let verdicts = a.iter().zip(b).map(|(a, b)| match a.zip(b) {
                None => Verdict::Null,
                Some((_, 0)) => Verdict::WrongValue,
                Some((a, b)) => (a % b == 0).into(),
            });
            Ok(verdicts.collect())
        });
        Ok(columns.fields().iter().all(|it| *it.data_type() == Int64).then_some(judge))
    }
}

fn bind(rule: CustomRow, rows: &RecordBatch) -> Result<Binding> {
    let mut registry = Registry::default();
    registry.register_row("divides", Divides);
    Classifier::from(rule).bind(&rows.schema(), &registry)
}

fn batch(a: ArrayRef, b: ArrayRef) -> RecordBatch {
    RecordBatch::try_from_iter([("b", b), ("a", a)]).expect("columns of one length")
}

fn divides() -> CustomRow {
    CustomRow::new("divides", ["A", "b"])
}

/// The codes, and the rows that could not be evaluated.
fn judged(bound: &BoundVerdict, rows: &RecordBatch) -> (Vec<u8>, Vec<usize>) {
    let verdicts = bound.judge_batch(rows).expect("the bound types");
    let wrong = verdicts.wrong_values().into_iter().flat_map(|rows| rows.set_indices());
    (verdicts.codes().values().to_vec(), wrong.collect())
}

#[test]
fn it_gets_plain_columns_in_the_order_of_the_rule() {
    let a = array(dictionary_of(Int64), &["6", "7", "-", "1"]);
    let rows = batch(a, array(Int64, &["3", "3", "3", "0"]));
    let bound = &bind(divides(), &rows).unwrap().verdicts[0];
    assert_eq!((bound.name(), bound.column_indices()), ("@td.dq.a_b_divides", &[1, 0][..]));
    assert_eq!(judged(bound, &rows), (vec![1, 0, 255, 255], vec![3]));
}

#[test]
fn it_takes_a_field_of_a_struct() {
    let inner = (Arc::new(Field::new("n", Int64, true)), array(Int64, &["6", "7"]));
    let rows = batch(Arc::new(StructArray::from(vec![inner])), array(Int64, &["3", "3"]));
    let binding = bind(CustomRow::new("divides", ["a.n", "b"]), &rows).unwrap();
    assert_eq!(judged(&binding.verdicts[0], &rows).0, [1, 0]);
}

#[test]
fn one_odd_cell_in_a_column_of_numbers_does_not_switch_it_off() {
    let metadata = [(Reading::KEY.to_owned(), "numbers values point".to_owned())];
    let a = Field::new("a", Utf8, true).with_metadata(metadata.into());
    let schema = Schema::new(vec![a, Field::new("b", Int64, true)]);
    let columns = vec![array(Utf8, &["6", "7", "oops"]), array(Int64, &["3", "3", "3"])];
    let rows = RecordBatch::try_new(schema.into(), columns).unwrap();
    let binding = bind(divides(), &rows).unwrap();
    assert_eq!(judged(&binding.verdicts[0], &rows), (vec![1, 0, 255], vec![2]));

    let strict = bind(divides().on_wrong_type(OnProblem::Fail), &rows).unwrap();
    assert!(strict.verdicts.is_empty() && strict.skipped[0].fatal);
}

#[test]
fn a_missing_column_or_a_wrong_type_skips_it_and_says_why() {
    let rows = batch(array(Utf8, &["x"]), array(Boolean, &["true"]));
    let missing = CustomRow::new("divides", ["a", "other"]).name("even");
    let cases = [
        (divides().name("even"), "does not take `a` as text with `b` as Boolean"),
        (missing, "did not judge `other`: the table has no such column"),
    ];
    for (rule, why) in cases {
        let Binding { verdicts, skipped, .. } = bind(rule, &rows).unwrap();
        assert!(verdicts.is_empty() && skipped[0].message.contains(why), "{skipped:?}");
        assert_eq!(skipped[0].rule, "divides even");
    }
}

#[test]
fn misuse_is_an_error_and_never_a_pass() {
    let rows = batch(array(Int64, &["6", "7"]), array(Int64, &["3", "3"]));
    let floats = batch(array(Float64, &["6.5"]), array(Int64, &["3"]));
    let bound = |rule| bind(rule, &rows).unwrap().verdicts.remove(0);
    let errors = [
        (bound(divides().settings("short")).judge_batch(&rows).err(), "must give 2 verdicts"),
        (bound(divides()).judge_batch(&floats).err(), "a batch holds Float64"),
        (bound(divides()).judge_batch(&rows.project(&[0]).unwrap()).err(), "lacks a column"),
        (bound(divides()).judge(rows.column(0)).err(), "needs a batch"),
        (bind(CustomRow::new("divide", ["a"]), &rows).err(), "no row classifier `divide`"),
        (bind(CustomRow::new("divides", Columns::all()), &rows).err(), "it reads no column"),
    ];
    for (error, cause) in errors {
        assert!(error.as_ref().is_some_and(|it| it.to_string().contains(cause)), "{error:?}");
    }
    assert!(refusal(CustomRow::new("divides", [("a", "v")])).contains("take no pairs"));
    assert!(refusal(CustomRow::new("satisfies", ["a"])).contains("a rule by itself"));
}

#[test]
fn a_file_and_the_builder_agree() {
    let built = Classifier::from(divides().name("even").settings(json!({"n": 1})));
    let file = json!({"custom_row": {
        "classifier": "divides", "column_names": ["A", "b"], "name": "even", "settings": {"n": 1},
    }});
    for written in [file, json!(built)] {
        assert_eq!(serde_json::from_value::<Classifier>(written).unwrap(), built);
    }
}
