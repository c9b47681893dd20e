//! The expectations, a file for each family.

pub(crate) mod anomaly;
pub(crate) mod calendars;
pub(crate) mod column_anomaly;
pub(crate) mod counts;
pub(crate) mod custom;
mod elements;
pub(crate) mod freshness;
pub(crate) mod keys;
pub(crate) mod metric;
pub(crate) mod rejected;
pub(crate) mod schema;
pub(crate) mod sql;
pub(crate) mod values;

use chrono::NaiveDate;
use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::{Date32Type, UInt64Type};
use datafusion::common::ScalarValue;
use serde::{Deserialize, Serialize};
use tablegate_core::{Anomaly, Code, Criticality, Profile, Result};

use crate::binder::{Binder, Slot};
use crate::functions::Offenders;

pub(crate) trait Rule: Sync {
    /// Asks the binder for measures, and returns what judges them.
    fn compile(&self, binder: &mut Binder<'_>) -> Result<Judge>;

    fn validate(&self) -> Result<()> {
        Ok(())
    }

    /// What is under test, as it was written.
    fn column(&self) -> Option<String> {
        None
    }

    fn target(&self) -> Option<&str> {
        None
    }

    fn target_value(&self) -> Option<String> {
        None
    }

    /// A condition on its rows besides `where`.
    fn condition(&self) -> Option<&str> {
        None
    }

    fn needs_history(&self) -> bool {
        false
    }
}

/// Gives `None` if a measure is not of the type that was asked for.
pub(crate) type Judge = Box<dyn Fn(&Readings) -> Option<Finding> + Send + Sync>;

#[derive(Debug, Clone, Default)]
pub(crate) struct Finding {
    pub(crate) rejected: u64,
    pub(crate) total: u64,
    pub(crate) examples: Vec<String>,
    /// Why it could not judge, in words that follow the expectation's name.
    pub(crate) warning: Option<(Code, String)>,
    /// What it was compared with, where the rule alone does not say.
    pub(crate) target_value: Option<String>,
    /// The columns at fault, where only the rows can tell.
    pub(crate) columns: Vec<String>,
    pub(crate) anomalies: Vec<Anomaly>,
    pub(crate) profile: Option<Profile>,
}

impl Finding {
    fn new(rejected: u64, total: u64) -> Self {
        Self { rejected, total, ..Self::default() }
    }

    /// From a description of each thing that was rejected.
    fn of(rejected: impl Iterator<Item = String>, total: usize) -> Self {
        let mut examples: Vec<String> = rejected.collect();
        let counts = Self::new(examples.len() as u64, total as u64);
        examples.truncate(crate::functions::EXAMPLES);
        Self { examples, ..counts }
    }

    fn or_warn(self, code: Code, warning: &str) -> Self {
        Self { warning: (self.total == 0).then(|| (code, warning.to_owned())), ..self }
    }
}

/// The values of one check's measures.
pub(crate) struct Readings(pub(crate) Vec<ScalarValue>);

impl Readings {
    fn count(&self, slot: Slot) -> Option<u64> {
        match self.0[slot.0] {
            ScalarValue::Int64(count) => count?.try_into().ok(),
            _ => None,
        }
    }

    fn counts(&self, slot: Slot) -> Option<Vec<u64>> {
        let ScalarValue::LargeList(list) = &self.0[slot.0] else { return None };
        Some(list.value(0).as_primitive_opt::<UInt64Type>()?.values().to_vec())
    }

    fn dates(&self, slot: Slot) -> Option<Vec<Option<NaiveDate>>> {
        let ScalarValue::List(list) = &self.0[slot.0] else { return None };
        let days = list.value(0);
        Some(
            days.as_primitive_opt::<Date32Type>()?
                .iter()
                .map(|day| NaiveDate::from_epoch_days(day?))
                .collect(),
        )
    }

    fn offenders(&self, offenders: Slot, total: Slot) -> Option<Finding> {
        let Offenders { rows, examples } = Offenders::from_scalar(&self.0[offenders.0])?;
        Some(Finding { examples, ..Finding::new(rows, self.count(total)?) })
    }
}

/// Judges by an aggregate that returns offenders, out of the rows under test.
fn judge_offenders(binder: &mut Binder<'_>, offenders: Slot) -> Judge {
    let rows = binder.rows();
    Box::new(move |readings| readings.offenders(offenders, rows))
}

/// Which rows of an appended table an expectation judges.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RowScope {
    /// All the rows that the table would hold after the run.
    #[default]
    AllRows,
    /// Only the rows that the run adds. Their keys still meet all rows.
    NewRows,
}

impl RowScope {
    fn is_all(&self) -> bool {
        *self == Self::AllRows
    }
}

/// What every expectation takes.
pub(crate) struct Settings<'a> {
    pub(crate) label: Option<&'a str>,
    pub(crate) filter: Option<&'a str>,
    pub(crate) threshold: f64,
    pub(crate) criticality: Criticality,
    pub(crate) scope: RowScope,
}

/// Declares an expectation with its own fields and the shared ones. Serde's `flatten` would lose
/// the places of errors.
macro_rules! rule {
    ($(#[$doc:meta])* $name:ident { $($(#[$serde:meta])* $field:ident: $type:ty,)* }) => {
        #[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
        #[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
        $(#[$doc])*
        #[serde(deny_unknown_fields)]
        pub struct $name {
            $($(#[$serde])* pub(crate) $field: $type,)*
            /// What reports and offending rows call it.
            #[serde(default, rename = "name", skip_serializing_if = "Option::is_none")]
            label: Option<String>,
            /// A condition in BigQuery's SQL that chooses the rows under test.
            #[serde(default, rename = "where", skip_serializing_if = "Option::is_none")]
            filter: Option<String>,
            /// It passes while `rejected / total` is less than this fraction: 0.02 is 2%.
            #[cfg_attr(feature = "schemars", schemars(range(min = 0, max = 1)))]
            #[serde(default)]
            threshold: f64,
            /// What a failure does to the transaction.
            #[cfg_attr(feature = "schemars", schemars(schema_with = "crate::json_schema::criticality"))]
            #[serde(default)]
            criticality: tablegate_core::Criticality,
            /// Whether it judges all the rows of an appended table, or only those that a run adds.
            #[serde(default, skip_serializing_if = "crate::RowScope::is_all")]
            scope: $crate::RowScope,
        }

        impl $name {
            #[allow(clippy::too_many_arguments, reason = "it has one for each setting")]
            fn of($($field: $type),*) -> Self {
                let (criticality, scope) = Default::default();
                Self { $($field,)* label: None, filter: None, threshold: 0.0, criticality, scope }
            }

            /// Sets what reports and offending rows call it: a project's `name`.
            #[must_use]
            pub fn named(mut self, name: impl Into<String>) -> Self {
                self.label = Some(name.into());
                self
            }

            /// Judges only the rows that meet a condition in BigQuery's SQL: a project's `where`.
            #[must_use]
            pub fn filter(mut self, condition: impl Into<String>) -> Self {
                self.filter = Some(condition.into());
                self
            }

            /// Passes while `rejected / total` is less than this fraction.
            #[must_use]
            pub fn threshold(mut self, fraction: f64) -> Self {
                self.threshold = fraction;
                self
            }

            /// Makes a failure a warning, which does not fail the transaction.
            #[must_use]
            pub fn warning(mut self) -> Self {
                self.criticality = tablegate_core::Criticality::Warning;
                self
            }

            /// Sets which rows of an appended table it judges. Only a project knows which are new.
            #[must_use]
            pub fn scope(mut self, scope: $crate::RowScope) -> Self {
                self.scope = scope;
                self
            }

            pub(crate) fn settings(&self) -> $crate::rules::Settings<'_> {
                let Self { threshold, criticality, scope, .. } = *self;
                let (label, filter) = (self.label.as_deref(), self.filter.as_deref());
                $crate::rules::Settings { label, filter, threshold, criticality, scope }
            }
        }
    };
}
use rule;
