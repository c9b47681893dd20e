//! The verdicts of `is_unique` and `references`, from the marks of their first pass.

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::{DateTime, NaiveDate, Utc};
use chrono_tz::Tz;
use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch, UInt8Array};
use datafusion::arrow::datatypes::{FieldRef, Schema, SchemaRef};
use datafusion::arrow::error::ArrowError;
use tablegate_append::RowKeys;
use tablegate_classifiers::{Binding, Classifier, ColumnPath, PathValues};
use tablegate_core::verdict::{FAIL, NULL, PASS};
use tablegate_core::{Code, Error, Result};
use tablegate_sql::with_column;

/// Each table that `references` names, by its spelling there: its own name, and its schema if known.
pub(crate) type Targets = BTreeMap<String, (String, Option<SchemaRef>)>;

/// What these rules are bound to.
#[derive(Clone)]
pub(crate) struct RuleContext {
    pub table: String,
    pub schema: SchemaRef,
    pub targets: Targets,
    pub zone: Tz,
    pub today: NaiveDate,
    pub now: DateTime<Utc>,
}

pub struct KeyRule {
    pub verdict: String,
    /// Where each part is in the gate's schema.
    pub parts: Vec<ColumnPath>,
    /// The table that must hold it, and the names of the parts there. With none, it must be unique.
    pub target: Option<(String, Vec<String>)>,
    /// The columns of that table in which those parts are.
    pub target_columns: Vec<String>,
}

impl RuleContext {
    /// The key that a rule judges, unless its binding has no verdict.
    pub(crate) fn key(&self, rule: &Classifier, binding: &Binding) -> Result<Option<KeyRule>> {
        let Some(verdict) = binding.verdicts.first() else { return Ok(None) };
        let columns = rule.column_names().unwrap_or_default();
        let parts = columns.iter().map(|column| find(&self.table, &self.schema, column));
        let mut key = KeyRule {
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

    fn bind_target(&self, key: &mut KeyRule, table: &str, columns: &[String]) -> Result<()> {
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
            tablegate_expectations::internal::comparable_keys(ours, &theirs, self.zone.name())?;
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

impl KeyRule {
    /// The position and the field of each column that holds a part.
    pub fn columns(&self) -> impl Iterator<Item = (usize, FieldRef)> {
        self.parts.iter().map(|part| (part.column_index(), Arc::clone(part.column())))
    }

    /// Its columns in the table's order, as a key, if each part is a whole column.
    pub fn row_keys(&self) -> Option<RowKeys> {
        let fields = BTreeMap::from_iter(self.columns()).into_values();
        let schema = Schema::new(Vec::from_iter(fields));
        RowKeys::new(schema.into()).ok().filter(|_| self.parts.iter().all(ColumnPath::is_whole))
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
pub(crate) fn supply(keys: &[KeyRule], width: usize, batch: RecordBatch) -> Result<RecordBatch> {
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

pub(crate) fn names(schema: &Schema) -> impl Iterator<Item = &str> + Clone {
    schema.fields().iter().map(|field| field.name().as_str())
}

pub(crate) fn arrow_error(error: ArrowError) -> Error {
    Error::compute("cannot add verdicts to the rows").with_detail(error)
}
