//! The verdicts of `satisfies`, `is_unique` and `references`, which a gate takes as further columns.
//!
//! A condition is evaluated batch by batch. A key needs a first pass over the whole input, which
//! [marks](Marks) rows by their position.

mod condition;
mod marks;
mod positions;

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::{DateTime, NaiveDate, Utc};
use chrono_tz::Tz;
use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch, UInt8Array};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use datafusion::arrow::error::ArrowError;
use tablegate_classifiers::{Binding, Classifier, Test};
use tablegate_core::names::{Match, resolve};
use tablegate_core::verdict::{FAIL, NULL, PASS};
use tablegate_core::{Error, Result};

use self::condition::Condition;
pub(crate) use self::marks::Marks;
pub(crate) use self::positions::{Numbered, numbered};

/// Each table that `references` names, by its spelling there: its own name, and its schema if known.
pub(crate) type Targets = BTreeMap<String, (String, Option<SchemaRef>)>;

/// What these rules are bound to.
pub(crate) struct Setting<'a> {
    pub(crate) table: &'a str,
    pub(crate) schema: &'a SchemaRef,
    pub(crate) targets: &'a Targets,
    pub(crate) zone: Tz,
    pub(crate) today: NaiveDate,
    pub(crate) now: DateTime<Utc>,
}

/// How one verdict is found.
pub(crate) enum Supply {
    Condition(Condition),
    Key(Key),
}

pub(crate) struct Key {
    pub(crate) verdict: String,
    /// The position and the field of each part, in the gate's schema.
    pub(crate) parts: Vec<(usize, FieldRef)>,
    /// The table that must hold it, and the columns there. With none, it must be unique.
    pub(crate) target: Option<(String, Vec<String>)>,
}

impl Setting<'_> {
    /// There is a supply if the binding has a verdict.
    pub(crate) fn bind(&self, rule: &Classifier, test: &Test) -> Result<(Binding, Option<Supply>)> {
        let blame = |error: Error| error.context(format_args!("`{}`", rule.name()));
        if let Test::Condition(sql) = test {
            return match Condition::plan(sql, self) {
                Ok(condition) => {
                    let binding = rule.bind_supplied(self.schema, &condition.columns());
                    Ok((binding.map_err(|it| it.about(sql))?, Some(Supply::Condition(condition))))
                }
                Err(error) => match error.subject() {
                    Some(name) if resolve(name, names(self.schema)) == Match::Missing => {
                        Ok((rule.bind_supplied(self.schema, &[name])?, None))
                    }
                    Some(_) => Err(blame(error)),
                    None => Err(blame(error.about(sql))),
                },
            };
        }
        let binding = rule.bind_supplied(self.schema, &rule.column_names().unwrap_or_default())?;
        let Some(verdict) = binding.verdicts.first() else { return Ok((binding, None)) };
        let part = |&at: &usize| (at, Arc::clone(&self.schema.fields()[at]));
        let parts: Vec<_> = verdict.column_indices().iter().map(part).collect();
        let target = match test {
            Test::Reference { table, columns } => {
                Some(self.target(table, columns, &parts).map_err(blame)?)
            }
            _ => None,
        };
        let key = Key { verdict: verdict.name().to_owned(), parts, target };
        Ok((binding, Some(Supply::Key(key))))
    }

    fn target(
        &self,
        table: &str,
        columns: &[String],
        ours: &[(usize, FieldRef)],
    ) -> Result<(String, Vec<String>)> {
        let Some((table, schema)) = self.targets.get(table) else {
            return Err(Error::project(format!("the project has no table `{table}`")).about(table));
        };
        let Some(schema) = schema else { return Ok((table.clone(), columns.to_vec())) };
        let spelled = columns.iter().zip(ours).map(|(column, (_, ours))| {
            let Match::One(at) = resolve(column, names(schema)) else {
                let error = Error::project(format!("`{table}` has no column `{column}`"));
                return Err(error.with_nearest(column, names(schema)));
            };
            let theirs = schema.field(at);
            tablegate_expectations::comparable_keys(ours, theirs, self.zone.name())?;
            Ok(theirs.name().clone())
        });
        Ok((table.clone(), spelled.collect::<Result<_>>()?))
    }
}

impl Key {
    /// The first row of a key is marked, and so is a row whose key the target lacks.
    fn codes(&self, batch: &RecordBatch, marks: &ArrayRef) -> Vec<u8> {
        let (marked, other) = if self.target.is_some() { (FAIL, PASS) } else { (PASS, FAIL) };
        let marks = marks.as_boolean().values().iter();
        let mut codes: Vec<_> = marks.map(|bit| if bit { marked } else { other }).collect();
        for valid in self.parts.iter().filter_map(|(at, _)| batch.column(*at).logical_nulls()) {
            (!valid.inner()).set_indices().for_each(|row| codes[row] = NULL);
        }
        codes
    }
}

/// Takes a table's `width` columns and then the marks of each key, and gives those columns and then
/// the codes of each verdict.
pub(crate) fn supply(supplies: &[Supply], width: usize, batch: RecordBatch) -> Result<RecordBatch> {
    if supplies.is_empty() {
        return Ok(batch);
    }
    let mut marks = batch.columns().iter().skip(width);
    let mut supplied = batch.project(&Vec::from_iter(0..width)).map_err(arrow_error)?;
    for supply in supplies {
        let codes = match supply {
            Supply::Condition(condition) => condition.codes(&batch)?,
            Supply::Key(key) => {
                let lost = || Error::compute(format!("`{}` had no first pass", key.verdict));
                key.codes(&batch, marks.next().ok_or_else(lost)?)
            }
        };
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
