use datafusion::arrow::datatypes::{self, DataType};
use datafusion::common::DFSchema;
use indexmap::IndexMap;
use tablegate_core::{Code, Error, Result};

use super::{Finding, Judge, Rule, rule};
use crate::bigquery::{Kind, Type, unpacked};
use crate::binder::{Binder, all};
use crate::table::Table;

rule! {
    /// `schema`: the columns and their types are as declared; or, with none declared, no column was
    /// lost or retyped since the last commit.
    Schema {
        /// Each column's type, such as `label: STRING`.
        #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
        columns: IndexMap<String, String>,
        /// Passes columns that are not declared.
        #[serde(default)]
        allow_extra_columns: bool,
    }
}

impl Schema {
    /// Compares with the schema in the [`History`](crate::History) until a column is declared.
    pub fn new() -> Self {
        Self::of(IndexMap::new(), false)
    }

    /// Declares a column with a type such as `INT64` or `NUMERIC(10, 2)`.
    #[must_use]
    pub fn column(mut self, name: impl Into<String>, data_type: impl Into<String>) -> Self {
        self.columns.insert(name.into(), data_type.into());
        self
    }

    /// Lets the table have columns besides the declared ones.
    #[must_use]
    pub fn allow_extra_columns(mut self) -> Self {
        self.allow_extra_columns = true;
        self
    }

    fn against_declared(&self, table: &Table) -> Result<Finding> {
        let (mut faults, mut extra) = (Vec::new(), table.schema.fields().to_vec());
        for (name, declared) in &self.columns {
            let Ok(field) = table.field(name) else {
                faults.push(format!("{name} is missing"));
                continue;
            };
            extra.retain(|other| other.name() != field.name());
            if !declared.parse::<Type>()?.describes(field.data_type()) {
                faults.push(format!("{name} is {}, not {declared}", shown(field.data_type())));
            }
        }
        extra.retain(|_| !self.allow_extra_columns);
        faults.extend(extra.iter().map(|field| format!("{} is not declared", field.name())));
        Ok(Finding::of(faults.into_iter(), self.columns.len() + extra.len()))
    }
}

impl Default for Schema {
    fn default() -> Self {
        Self::new()
    }
}

fn shown(data_type: &DataType) -> String {
    match Kind::of(data_type) {
        kind if kind.is_scalar() && kind != Kind::Numeric => kind.to_string(),
        _ => unpacked(data_type).to_string(),
    }
}

/// A dictionary or another layout of text is no change of type.
fn is_same(before: &DataType, now: &DataType) -> bool {
    let kinds = (Kind::of(before), Kind::of(now));
    matches!(kinds, (Kind::Text, Kind::Text) | (Kind::Bytes, Kind::Bytes))
        || DFSchema::datatype_is_logically_equal(unpacked(before), unpacked(now))
}

fn against_committed(committed: &datatypes::Schema, table: &Table) -> Finding {
    let faults = committed.fields().iter().filter_map(|before| {
        let (name, before) = (before.name(), before.data_type());
        match table.field(name).map(|field| field.data_type()) {
            Err(_) => Some(format!("{name} was lost")),
            Ok(now) if is_same(before, now) => None,
            Ok(now) if shown(now) != shown(before) => {
                Some(format!("{name} is {}, and was {}", shown(now), shown(before)))
            }
            Ok(now) => Some(format!("{name} is {now}, and was {before}")),
        }
    });
    Finding::of(faults, committed.fields().len())
}

impl Rule for Schema {
    fn compile(&self, binder: &mut Binder<'_>) -> Result<Judge> {
        let committed =
            binder.history.schemas.get(binder.check.registered_name(&binder.check.table));
        let finding = match committed {
            _ if !self.columns.is_empty() => self.against_declared(binder.table)?,
            Some(committed) => against_committed(committed, binder.table),
            None => Finding::default().or_warn(
                Code::NoHistory,
                "passed, but nothing was compared: there is no earlier commit",
            ),
        };
        Ok(Box::new(move |_| Some(finding.clone())))
    }

    fn validate(&self) -> Result<()> {
        if self.filter.is_some() {
            return Err(Error::project("`schema` reads no rows, so `where` has none to choose")
                .about("where"));
        }
        all(self.columns.values().map(|declared| declared.parse::<Type>())).map(drop)
    }

    fn needs_history(&self) -> bool {
        self.columns.is_empty()
    }
}
