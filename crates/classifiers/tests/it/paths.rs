//! Rules on the fields of structs and the elements of lists.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, DictionaryArray, FixedSizeListArray, Int32Array, LargeListArray,
    LargeListViewArray, ListArray, ListViewArray, StructArray,
};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field, FieldRef};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tablegate_classifiers::{
    Classifier, ColumnPath, IsNotNull, IsPositive, LinearScale, Registry, ScaleCategorizer,
};

use crate::{array, list_of, schema};

/// The verdicts of a rule on a table whose one column is `x`.
fn codes(rule: impl Into<Classifier>, column: &dyn Array) -> Vec<u8> {
    let binding =
        rule.into().bind(&schema(&[("x", column.data_type().clone())]), &Registry::default());
    let verdicts = binding.expect("a valid rule").verdicts[0].judge(column);
    verdicts.expect("the bound type").codes().values().to_vec()
}

fn item(values: &ArrayRef) -> FieldRef {
    Field::new_list_field(values.data_type().clone(), true).into()
}

fn structs(name: &str, values: ArrayRef, valid: Vec<bool>) -> ArrayRef {
    let field = Field::new(name, values.data_type().clone(), values.null_count() > 0);
    Arc::new(StructArray::new(vec![field].into(), vec![values], Some(valid.into())))
}

/// Lists of these lengths. A null list holds one element, which no rule may see.
fn lists(values: ArrayRef, lengths: &[Option<usize>]) -> ListArray {
    let offsets = OffsetBuffer::from_lengths(lengths.iter().map(|it| it.unwrap_or(1)));
    let valid: Vec<_> = lengths.iter().map(Option::is_some).collect();
    ListArray::new(item(&values), offsets, values, Some(valid.into()))
}

#[test]
fn a_required_field_of_a_null_struct_is_null() {
    let inner = structs("no", array(DataType::Int64, &["1", "2", "-3"]), vec![true, false, true]);
    let outer = structs("buyer", inner, vec![false, true, true]);
    assert_eq!(codes(IsPositive::new(["x.buyer.no"]), &outer), [255, 255, 0]);
    assert_eq!(codes(IsNotNull::new(["X.Buyer.No"]), &outer), [0, 0, 1]);
}

#[test]
fn every_layout_of_a_list_gives_the_same_verdicts() {
    let values = array(DataType::Float64, &["1", "2", "-", "-1", "NaN", "3", "4", "-"]);
    let (field, starts) = (item(&values), [0, 2, 4, 6]);
    let plain = lists(values.clone(), &[Some(2); 4]);
    let layouts: [ArrayRef; 6] = [
        Arc::new(LargeListArray::new(
            field.clone(),
            OffsetBuffer::from_lengths([2; 4]),
            values.clone(),
            None,
        )),
        Arc::new(FixedSizeListArray::new(field.clone(), 2, values.clone(), None)),
        Arc::new(ListViewArray::new(
            field.clone(),
            starts.to_vec().into(),
            vec![2; 4].into(),
            values.clone(),
            None,
        )),
        Arc::new(LargeListViewArray::new(
            field,
            starts.map(i64::from).to_vec().into(),
            vec![2; 4].into(),
            values,
            None,
        )),
        Arc::new(DictionaryArray::new(Int32Array::from(vec![0, 1, 2, 3]), Arc::new(plain.clone()))),
        Arc::new(plain),
    ];
    for layout in layouts {
        assert_eq!(codes(IsPositive::new(["x[]"]), &layout), [1, 0, 254, 255], "{layout:?}");
        assert_eq!(codes(IsPositive::new(["x[]"]), &layout.slice(1, 2)), [0, 254], "{layout:?}");
    }
}

#[test]
fn the_longest_real_name_comes_first() {
    let inside = |name: &str| DataType::Struct(vec![Field::new(name, DataType::Int8, true)].into());
    let table = schema(&[("a", inside("b")), ("a.b", DataType::Utf8), ("c", inside("d.e[]"))]);
    let found = |name| {
        let path = ColumnPath::resolve(name, &table).unwrap().unwrap();
        (path.column_index(), path.suffix().to_owned())
    };
    assert_eq!(found("a.b"), (1, String::new()));
    assert_eq!(found("c.d.e[]"), (2, ".d.e[]".to_owned()));
    assert_eq!(ColumnPath::resolve("d.e", &table), Ok(None));
}

#[test]
fn a_path_that_leads_nowhere_is_skipped_with_the_reason() {
    let item = DataType::Struct(vec![Field::new("qty", DataType::Int64, true)].into());
    let table = schema(&[("items", list_of(item))]);
    for (name, why) in [
        ("items[].qyt", "`items[]` has no field `qyt`; the nearest is `qty`"),
        ("items.qty", "write `items[].qty`"),
        ("items[].qty[]", "`items[].qty` is not a list"),
        ("items[0].qty", "cannot be followed by `[0].qty`"),
        ("items", "`items[]` is each of its elements"),
    ] {
        let binding = Classifier::from(IsPositive::new([name])).bind(&table, &Registry::default());
        let message = &binding.unwrap().skipped[0].message;
        assert!(message.contains(why), "{message}");
    }
    let bins = Classifier::from(ScaleCategorizer::new(["items[].qty"], LinearScale::new(0..=9)));
    let refusal = bins.bind(&table, &Registry::default()).unwrap_err().to_string();
    assert!(refusal.contains("a row may have many `items[].qty`"), "{refusal}");
}

/// A list of structs, each with a list of numbers. Anything may be null.
type Row = Option<Vec<Option<Option<Vec<Option<i32>>>>>>;

fn row() -> impl Strategy<Value = Row> {
    use prop::collection::vec;
    use prop::option::weighted;
    let numbers = weighted(0.9, vec(weighted(0.9, -1..9), 0..3));
    weighted(0.9, vec(weighted(0.9, numbers), 0..3))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_row_has_the_worst_verdict_of_its_elements(rows in prop::collection::vec(row(), 1..20)) {
        // Under each null lies a number that would fail.
        let hidden = || Some(vec![Some(-1)]);
        let items: Vec<_> = rows.iter().flat_map(|row| row.clone().unwrap_or(vec![Some(hidden())])).collect();
        let inner: Vec<_> = items.iter().map(|item| item.clone().unwrap_or(hidden())).collect();
        let numbers: Int32Array = inner.iter().flat_map(|list| list.clone().or(hidden()).unwrap()).collect();
        let lengths: Vec<_> = inner.iter().map(|list| list.as_ref().map(Vec::len)).collect();
        let inner = Arc::new(lists(Arc::new(numbers), &lengths));
        let items = structs("n", inner, items.iter().map(Option::is_some).collect());
        let column = lists(items, &Vec::from_iter(rows.iter().map(|row| row.as_ref().map(Vec::len))));

        let expected = rows.iter().map(|row| {
            let items = row.clone().unwrap_or(vec![None]).into_iter();
            let numbers: Vec<_> = items.flat_map(|item| item.flatten().unwrap_or(vec![None])).collect();
            match numbers.iter().flatten().any(|number| *number <= 0) {
                true => 0,
                false if numbers.contains(&None) => 255,
                false => 1,
            }
        });
        prop_assert_eq!(codes(IsPositive::new(["x[].n[]"]), &column), Vec::from_iter(expected));
    }
}
