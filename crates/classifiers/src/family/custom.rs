//! A user's own classifier.

use arrow::array::{Array, BooleanArray};
use arrow::datatypes::DataType;
use serde_json::Value;
use tablegate_core::verdict::NULL;
use tablegate_core::{Error, Result};

use super::Family;
use crate::bind::convert;
use crate::builder::{builder, settings};
use crate::classifier::invalid;
use crate::kernel::Kernel;
use crate::{Columns, Registry, Verdicts, bits};

/// Gives `true` for each value that passes, `false` for each that fails, and null for a null
/// verdict. The verdict on a null value is null, whatever this says.
///
/// It gets plain arrays of exactly the type that it was bound to. A dictionary's entries come in
/// place of its rows, so a verdict must depend on the value alone.
pub type Judge = Box<dyn Fn(&dyn Array) -> Result<BooleanArray> + Send + Sync>;

/// A classifier of your own. Put it in a [`Registry`], and name it with [`Custom`].
///
/// ```
/// use arrow::array::{AsArray, BooleanArray};
/// use arrow::datatypes::{DataType, Field, Int64Type, Schema};
/// use serde_json::{Value, json};
/// use tablegate_classifiers::{Classifier, Custom, CustomClassifier, Judge, Registry};
/// use tablegate_core::{Error, Result};
///
/// struct MultipleOf;
///
/// impl CustomClassifier for MultipleOf {
///     fn bind(&self, data_type: &DataType, settings: &Value) -> Result<Option<Judge>> {
///         let step = settings["step"].as_i64().filter(|step| *step > 0);
///         let step = step.ok_or_else(|| Error::project("`step` must be a positive integer"))?;
///         let judge: Judge = Box::new(move |values| {
///             Ok(BooleanArray::from_unary(values.as_primitive::<Int64Type>(), |n| n % step == 0))
///         });
///         Ok((*data_type == DataType::Int64).then_some(judge))
///     }
/// }
///
/// let mut registry = Registry::default();
/// registry.register("multiple_of", MultipleOf);
/// let rule = Custom::new("multiple_of", ["qty"]).settings(json!({"step": 6}));
///
/// let schema = Schema::new(vec![Field::new("qty", DataType::Int64, true)]);
/// let bound = &Classifier::from(rule).bind(&schema, &registry)?.verdicts[0];
/// let qty = arrow::array::Int64Array::from(vec![12, 13]);
/// assert_eq!(bound.judge(&qty)?.codes().values(), &[1, 0]);
/// # Ok::<(), Error>(())
/// ```
pub trait CustomClassifier: Send + Sync {
    /// Prepares to judge values of a type, or gives `None` if the type is not supported. Wrong
    /// settings are an error.
    fn bind(&self, data_type: &DataType, settings: &Value) -> Result<Option<Judge>>;
}

builder! {
    /// Judges by a registered [`CustomClassifier`]. Its verdicts are named `<column>_<name>`.
    Custom { key: "custom", settings: Call }
}

impl Custom {
    /// Judges these columns by the classifier that is registered under `name`.
    pub fn new(name: impl Into<String>, columns: impl Into<Columns>) -> Self {
        Self::of(columns, Call { name: name.into(), settings: Value::Null })
    }

    /// Sets what [`CustomClassifier::bind`] gets, which is otherwise null.
    pub fn settings(mut self, settings: impl Into<Value>) -> Self {
        self.rule.settings = settings.into();
        self
    }
}

settings! {
    Call {
        /// The verdict's name; for `custom`, the name under which the classifier is registered.
        name: String,
        /// Anything, for the registered classifier to read.
        #[serde(default)]
        settings: Value,
    }
}

impl Family for Call {
    fn validate(&self) -> Result<()> {
        if self.name.is_empty() { Err(invalid("name", "is empty")) } else { Ok(()) }
    }

    fn kernel(&self, data_type: &DataType, registry: &Registry) -> Result<Option<Kernel>> {
        if data_type.is_null() {
            return Ok(Some(Kernel::all_null()));
        }
        let Some(judge) = registry.get(&self.name)?.bind(data_type, &self.settings)? else {
            return Ok(None);
        };
        let layout = data_type.clone();
        Ok(Some(Kernel::fallible(move |array| {
            let pass = judge(&convert(array, &layout)?)?;
            let (given, wanted) = (pass.len(), array.len());
            if given != wanted {
                return Err(Error::compute(format!(
                    "it must give {wanted} verdicts, but gave {given}"
                )));
            }
            Ok(Verdicts::of(&pass, pass.values().clone()).mark(NULL, bits::nulls(array)))
        })))
    }

    fn takes(&self) -> &'static str {
        "other types"
    }
}
