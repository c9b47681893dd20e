//! The verdicts of `satisfies`, `is_unique` and `references`, which need a query engine.
//!
//! A condition is a [row classifier](Conditions) like any other. A key needs a first pass over the
//! whole input, which [marks](Marks) rows by their position, and a gate then takes its verdicts as a
//! further column.

mod condition;
mod literals;
mod marks;
mod positions;
mod syntax;
mod text_values;

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::{DateTime, NaiveDate, Utc};
use chrono_tz::Tz;
use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch, UInt8Array};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use datafusion::arrow::error::ArrowError;
use tablegate_classifiers::{Binding, Classifier, ColumnPath, PathValues};
use tablegate_core::verdict::{FAIL, NULL, PASS};
use tablegate_core::{Code, Error, Result};

pub(crate) use self::condition::Conditions;
pub(crate) use self::marks::Marks;
pub(crate) use self::positions::{Numbered, numbered};

/// Each table that `references` names, by its spelling there: its own name, and its schema if known.
pub(crate) type Targets = BTreeMap<String, (String, Option<SchemaRef>)>;

/// What these rules are bound to.
#[derive(Clone)]
pub(crate) struct Setting {
    pub(crate) table: String,
    pub(crate) schema: SchemaRef,
    pub(crate) targets: Targets,
    pub(crate) zone: Tz,
    pub(crate) today: NaiveDate,
    pub(crate) now: DateTime<Utc>,
}

pub(crate) struct Key {
    pub(crate) verdict: String,
    /// Where each part is in the gate's schema.
    pub(crate) parts: Vec<ColumnPath>,
    /// The table that must hold it, and the names of the parts there. With none, it must be unique.
    pub(crate) target: Option<(String, Vec<String>)>,
    /// The columns of that table in which those parts are.
    pub(crate) target_columns: Vec<String>,
}

impl Setting {
    /// The key that a rule judges, unless its binding has no verdict.
    pub(crate) fn key(&self, rule: &Classifier, binding: &Binding) -> Result<Option<Key>> {
        let Some(verdict) = binding.verdicts.first() else { return Ok(None) };
        let columns = rule.column_names().unwrap_or_default();
        let parts = columns.iter().map(|column| find(&self.table, &self.schema, column));
        let mut key = Key {
            verdict: verdict.name().to_owned(),
            parts: parts.collect::<Result<_>>()?,
            target: None,
            target_columns: Vec::new(),
        };
        if let Some((table, columns)) = rule.target() {
            let bound = self.bind_target(&mut key, table, columns);
            bound.map_err(|error| error.context(format_args!("`{}`", rule.name())))?;
        }
        Ok(Some(key))
    }

    fn bind_target(&self, key: &mut Key, table: &str, columns: &[String]) -> Result<()> {
        let Some((table, schema)) = self.targets.get(table) else {
            return Err(Error::project(format!("the project has no table `{table}`")).about(table));
        };
        key.target = Some((table.clone(), columns.to_vec()));
        let Some(schema) = schema else {
            key.target_columns = columns.to_vec();
            return Ok(());
        };
        for (column, ours) in columns.iter().zip(&key.parts) {
            let theirs = find(table, schema, column)?;
            if theirs.has_elements() && columns.len() > 1 {
                let message = format!(
                    "a row may have many `{column}`, and a key of several parts takes one value of each row"
                );
                return Err(Error::project(message).about(column));
            }
            tablegate_expectations::comparable_keys(ours, &theirs, self.zone.name())?;
            key.target_columns.push(theirs.column().name().clone());
        }
        Ok(())
    }
}

/// A column of a table, or a path into one, that must be there.
pub(crate) fn find(table: &str, schema: &Schema, name: &str) -> Result<ColumnPath> {
    ColumnPath::resolve(name, schema)?.ok_or_else(|| {
        Error::project(format!("`{table}` has no column `{name}`"))
            .with_code(Code::UnknownColumn)
            .with_nearest(name, names(schema))
    })
}

impl Key {
    /// The position and the field of each column that holds a part.
    pub(crate) fn columns(&self) -> impl Iterator<Item = (usize, FieldRef)> {
        self.parts.iter().map(|part| (part.column_index(), Arc::clone(part.column())))
    }

    /// The first row of a key is marked, and so is a row with a key that the target lacks.
    fn codes(&self, batch: &RecordBatch, marks: &ArrayRef) -> Result<Vec<u8>> {
        let (marked, other) = if self.target.is_some() { (FAIL, PASS) } else { (PASS, FAIL) };
        let marks = marks.as_boolean().values().iter();
        let mut codes: Vec<_> = marks.map(|bit| if bit { marked } else { other }).collect();
        for part in &self.parts {
            let column = batch.column(part.column_index());
            let inside = (!part.is_whole()).then(|| part.values(column)).transpose()?;
            let values = inside.as_ref().map_or(column, PathValues::values);
            let Some(valid) = values.logical_nulls() else { continue };
            for at in (!valid.inner()).set_indices() {
                match inside.as_ref().and_then(PathValues::offsets) {
                    None => codes[at] = NULL,
                    // Another element of the row may have failed.
                    Some(offsets) => {
                        let code = &mut codes[offsets.partition_point(|&start| start <= at) - 1];
                        *code = if *code == FAIL { FAIL } else { NULL };
                    }
                }
            }
        }
        Ok(codes)
    }
}

/// Takes a table's `width` columns and then the marks of each key, and gives those columns and then
/// the codes of each key's verdict.
pub(crate) fn supply(keys: &[Key], width: usize, batch: RecordBatch) -> Result<RecordBatch> {
    if keys.is_empty() {
        return Ok(batch);
    }
    let mut marks = batch.columns().iter().skip(width);
    let mut supplied = batch.project(&Vec::from_iter(0..width)).map_err(arrow_error)?;
    for key in keys {
        let lost = || Error::compute(format!("`{}` had no first pass", key.verdict));
        let codes = key.codes(&batch, marks.next().ok_or_else(lost)?)?;
        supplied = with_column(supplied, Arc::new(UInt8Array::from(codes)))?;
    }
    Ok(supplied)
}

/// A column that goes by its position, under a name that no table gives one.
pub(crate) fn unnamed(data_type: DataType) -> FieldRef {
    Field::new("\0", data_type, true).into()
}

fn with_column(batch: RecordBatch, column: ArrayRef) -> Result<RecordBatch> {
    let (schema, mut columns, _) = batch.into_parts();
    let fields = schema.fields().iter().cloned().chain([unnamed(column.data_type().clone())]);
    columns.push(column);
    RecordBatch::try_new(Schema::new(Vec::from_iter(fields)).into(), columns).map_err(arrow_error)
}

fn names(schema: &Schema) -> impl Iterator<Item = &str> + Clone {
    schema.fields().iter().map(|field| field.name().as_str())
}

fn arrow_error(error: ArrowError) -> Error {
    Error::compute("cannot add verdicts to the rows").with_detail(error)
}
