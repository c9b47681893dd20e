//! Classifiers through their public interface.

mod binding;
mod custom;
mod literals;
mod model;
mod paths;
mod pools;
mod properties;
mod rows;
mod scales;
mod syntax;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, StringArray};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, Schema};
use tablegate_classifiers::{BoundVerdict, Classifier, Registry};
use tablegate_core::Number;

fn schema(columns: &[(&str, DataType)]) -> Schema {
    let fields = columns.iter().map(|(name, data_type)| Field::new(*name, data_type.clone(), true));
    Schema::new(fields.collect::<Vec<_>>())
}

/// Binds to a table whose one column is `x`.
fn bound(classifier: impl Into<Classifier>, data_type: &DataType) -> BoundVerdict {
    let binding =
        classifier.into().bind(&schema(&[("x", data_type.clone())]), &Registry::default());
    binding.expect("a valid rule").verdicts.pop().expect("a supported type")
}

fn codes(classifier: impl Into<Classifier>, array: &dyn Array) -> Vec<u8> {
    let verdicts = bound(classifier, array.data_type()).judge(array).expect("the bound type");
    verdicts.codes().values().to_vec()
}

fn refusal(classifier: impl Into<Classifier>) -> String {
    classifier.into().validate().expect_err("a wrong rule").to_string()
}

/// An array of any type from text, in which `-` is null.
fn array(data_type: DataType, cells: &[&str]) -> ArrayRef {
    let text: StringArray = cells.iter().map(|&cell| (cell != "-").then_some(cell)).collect();
    let strict = CastOptions { safe: false, ..CastOptions::default() };
    cast_with_options(&text, &data_type, &strict).expect("cells of the type")
}

fn dictionary_of(values: DataType) -> DataType {
    DataType::Dictionary(Box::new(DataType::Int32), Box::new(values))
}

fn list_of(values: DataType) -> DataType {
    DataType::List(Arc::new(Field::new_list_field(values, true)))
}

fn number(text: &str) -> Number {
    text.parse().expect("a number")
}
