//! A user's own classifier of several columns together.

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use serde_json::Value;
use tablegate_core::{Error, Result};

use super::RowRule;
use super::key::given;
use crate::builder::{Definition, builder, settings};
use crate::classifier::{blank, invalid, pairs};
use crate::{Column, Columns, Satisfies, Verdicts};

/// Gives a verdict on each row of a batch that holds the rule's columns, in the rule's order.
///
/// It sees nulls as they are, and decides what they mean. Rows come in batches of any size, on any
/// thread and sometimes more than once, so a verdict must depend on its own row alone. An error
/// ends the run: give [`Verdict::WrongValue`](crate::Verdict) to a row that cannot be evaluated.
pub type RowJudge = Box<dyn Fn(&RecordBatch) -> Result<Verdicts> + Send + Sync>;

/// A classifier of your own that gives one verdict on several columns of a row. Put it in a
/// [`Registry`](crate::Registry), and name it with [`CustomRow`].
///
/// ```
/// use std::sync::Arc;
///
/// use arrow::array::{ArrayRef, Int64Array, RecordBatch};
/// use arrow::compute::kernels::cmp::lt_eq;
/// use arrow::datatypes::{DataType, Schema};
/// use serde_json::Value;
/// use tablegate_classifiers::{Classifier, CustomRow, Registry, RowClassifier, RowJudge};
/// use tablegate_core::{Error, Result};
///
/// struct AtMost;
///
/// impl RowClassifier for AtMost {
///     fn bind(&self, columns: &Schema, _: &Value) -> Result<Option<RowJudge>> {
///         let types = columns.fields().iter().map(|field| field.data_type());
///         let judge: RowJudge = Box::new(|rows| {
///             let pass = lt_eq(rows.column(0), rows.column(1));
///             Ok(pass.map_err(|_| Error::compute("the columns cannot be compared"))?.into())
///         });
///         Ok(types.eq(&[DataType::Int64, DataType::Int64]).then_some(judge))
///     }
/// }
///
/// let mut registry = Registry::default();
/// registry.register_row("at_most", AtMost);
/// let rule = Classifier::from(CustomRow::new("at_most", ["qty", "stock"]));
///
/// let column = |values: [i64; 2]| Arc::new(Int64Array::from(values.to_vec())) as ArrayRef;
/// let rows = RecordBatch::try_from_iter([("stock", column([5, 5])), ("qty", column([5, 6]))])?;
/// let bound = &rule.bind(&rows.schema(), &registry)?.verdicts[0];
/// assert_eq!(bound.name(), "@td.dq.qty_stock_at_most");
/// assert_eq!(bound.judge_batch(&rows)?.codes().values(), &[1, 0]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait RowClassifier: Send + Sync {
    /// Prepares to judge these columns, or gives `None` if their types are not supported. Wrong
    /// settings, or a wrong number of columns, are an error.
    ///
    /// If it gives `None` and some of the columns are text that holds numbers, dates or booleans,
    /// it is asked again with those as `Float64`, `Timestamp` or `Boolean`, and then with `Int64`
    /// for the numbers. A row with a cell that spells no such value cannot be evaluated.
    fn bind(&self, columns: &Schema, settings: &Value) -> Result<Option<RowJudge>>;

    /// Chooses the columns for a rule that names none, from its settings and the table's schema.
    /// By default it chooses none, and such a rule is an error.
    fn columns(&self, _table: &Schema, _settings: &Value) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Whether its judge takes each column as the batch has it: plain, as a dictionary or in runs,
    /// and text with any kind of offsets or views. That saves a copy. By default the judge gets
    /// plain arrays of exactly the types that it was bound to.
    fn takes_any_layout(&self) -> bool {
        false
    }
}

builder! {
    /// Judges several columns of a row together, by a registered [`RowClassifier`].
    CustomRow { key: "custom_row", row_settings: RowCall }
}

impl CustomRow {
    /// Judges these columns by the row classifier that is registered under the name `classifier`.
    pub fn new(classifier: impl Into<String>, columns: impl Into<Columns>) -> Self {
        let classifier = classifier.into();
        Self::of(columns, RowCall { classifier, name: None, settings: Value::Null })
    }

    /// Names the verdict, in place of `<columns>_<classifier>`.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.rule.name = Some(name.into());
        self
    }

    /// Sets what [`RowClassifier::bind`] gets, which is otherwise null.
    pub fn settings(mut self, settings: impl Into<Value>) -> Self {
        self.rule.settings = settings.into();
        self
    }
}

settings! {
    RowCall {
        /// The name under which the row classifier is registered.
        classifier: String,
        /// The verdict's name, in place of `<columns>_<classifier>`.
        #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "schemars", schemars(with = "String"))]
        name: Option<String>,
        /// Anything, for the registered classifier to read.
        #[serde(default)]
        settings: Value,
    }
}

impl RowRule for RowCall {
    fn verdict(&self) -> Option<&str> {
        self.name.as_deref()
    }

    fn faults(&self, columns: Option<&[Column]>) -> Vec<Error> {
        let is_built_in = self.classifier == Satisfies::KEY;
        let faults = [
            blank("classifier", Some(&self.classifier)),
            is_built_in.then(|| invalid("classifier", "is `satisfies`, which is a rule by itself")),
            blank("name", self.verdict()),
            columns.filter(|it| it.is_empty()).map(|_| invalid("column_names", "is empty")),
        ];
        faults.into_iter().flatten().chain(pairs("a row", columns.unwrap_or_default())).collect()
    }

    fn describe(&self, columns: &[&str]) -> String {
        format!("({})", columns.join(", "))
    }

    fn call(&self) -> Option<(&str, Value)> {
        Some((&self.classifier, self.settings.clone()))
    }
}
