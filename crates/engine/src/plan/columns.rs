//! The columns of a table, as the project declares them and as appending has fixed them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, FieldRef, Schema, SchemaRef};
use datafusion::common::Column;
use datafusion::logical_expr::{Expr, cast};
use datafusion::prelude::DataFrame;
use tablegate_append::Ledger;
use tablegate_connectors::FileTable;
use tablegate_core::names::{Match, fold, resolve};
use tablegate_core::{Code, Error, Result};
use tablegate_sql::{planning_error, schema_of};
use tablegate_store::stored_schema;

use crate::model::Model;

#[derive(Clone)]
pub(crate) struct TableColumns<'a> {
    pub(crate) model: &'a Model<'a>,
    pub(crate) table: &'a str,
    /// The schema of its last commit.
    stored: Option<SchemaRef>,
    /// The columns that stay, because the table is appended to.
    committed: Vec<FieldRef>,
    /// Those of them that its source or query must go on giving.
    pub(crate) kept: Vec<FieldRef>,
}

impl<'a> TableColumns<'a> {
    /// With a `ledger`, the `stored` columns stay.
    pub(crate) fn new(
        model: &'a Model<'a>,
        table: &'a str,
        stored: Option<SchemaRef>,
        ledger: Option<&Ledger>,
    ) -> Self {
        let fields = stored.iter().filter(|_| ledger.is_some()).flat_map(|schema| schema.fields());
        let live = fields.filter(|field| !is_deleted(model, table, field.name()));
        let committed: Vec<_> = live.cloned().collect();
        let own: HashSet<_> = ledger.into_iter().flat_map(|ledger| &ledger.columns).collect();
        let kept = committed.iter().filter(|field| own.contains(field.name())).cloned().collect();
        Self { model, table, stored, committed, kept }
    }

    /// The types that the project declares, and those that the first commit has made as good as that.
    pub(crate) fn declared_types(&self) -> Vec<(String, DataType)> {
        let zone = self.model.project.time_zone.name();
        let declared = self.model.tables[self.table].columns.iter().filter_map(|column| {
            let data_type = match column.data_type.clone()? {
                // A cell with no zone is in the project's, and readers take it to be in its type's.
                DataType::Timestamp(unit, Some(utc)) if &*utc == "UTC" => {
                    DataType::Timestamp(unit, Some(zone.into()))
                }
                other => other,
            };
            Some((column.name.clone(), data_type))
        });
        let mut types: Vec<_> = declared.collect();
        let declared: HashSet<_> = types.iter().map(|(name, _)| fold(name)).collect();
        let kept = self.kept.iter().filter(|kept| !declared.contains(&fold(kept.name())));
        types.extend(kept.map(|kept| (kept.name().clone(), kept.data_type().clone())));
        types
    }

    /// Fails unless the new rows may lack this committed column.
    pub(crate) fn allow_loss(&self, column: &str) -> Result<()> {
        let table = self.table;
        if self.model.tables[table].write_mode.may_lose_columns {
            return Ok(());
        }
        Err(Error::input(format!("the new rows of `{table}` lack its column `{column}`"))
            .with_code(Code::LostColumn)
            .with_help("to take them with nulls there, set `on_schema_change: allow`"))
    }

    /// The table's input with no rows.
    pub(crate) fn nothing_new(&self) -> FileTable {
        FileTable::parquet(Vec::new(), Arc::new(Schema::new(self.kept.clone())))
    }

    /// Whether the store has the table, and adding no rows of `new` would leave its columns as they are.
    pub(crate) fn is_as_committed(&self, new: &Schema) -> bool {
        self.stored
            .as_ref()
            .is_some_and(|stored| self.schema_after(new).is_ok_and(|it| it == *stored))
    }

    /// The schema of a table once rows of `new` are in it: any committed columns, then the others.
    pub(crate) fn schema_after(&self, new: &Schema) -> Result<SchemaRef> {
        let (table, mut fields) = (self.table, self.committed.clone());
        for field in stored_schema(new).fields() {
            match fields.iter_mut().find(|old| old.name() == field.name()) {
                None => fields.push(Arc::clone(field)),
                Some(old) if old.data_type() == field.data_type() => *old = Arc::clone(field),
                Some(old) => {
                    let (name, old, new) = (field.name(), old.data_type(), field.data_type());
                    return Err(Error::project(format!("`{table}.{name}` is committed as {old}, and its new rows are {new}"))
                        .with_help("an appended column keeps its type: cast it, or rebuild the table with `mode: replace`"));
                }
            }
        }
        Ok(Arc::new(Schema::new(fields)))
    }

    /// The frame with its columns cast to their declared types, and its schema.
    pub(crate) fn cast(&self, mut frame: DataFrame) -> Result<(DataFrame, SchemaRef)> {
        let (table, schema) = (self.table, schema_of(&frame)?);
        let mut casts = HashMap::new();
        for (column, to) in self.declared_types() {
            let names = schema.fields().iter().map(|field| field.name().as_str());
            let Match::One(at) = resolve(&column, names) else { continue };
            let from = schema.field(at).data_type();
            if *from == to {
                continue;
            }
            if !widens(from, &to) {
                let error = Error::project(format!(
                    "`{table}.{column}` is {from}, and is declared or committed as {to}"
                ));
                return Err(error.with_help("cast it in the query").about(column));
            }
            casts.insert(at, to);
        }
        if casts.is_empty() {
            return Ok((frame, schema));
        }
        let column = |(at, column): (usize, Column)| match casts.remove(&at) {
            Some(to) => cast(Expr::Column(column.clone()), to).alias(column.name),
            None => Expr::Column(column),
        };
        let columns: Vec<_> =
            frame.schema().columns().into_iter().enumerate().map(column).collect();
        frame = frame.select(columns).map_err(planning_error)?;
        let schema = schema_of(&frame)?;
        Ok((frame, schema))
    }
}

/// Whether the project has deleted this column of a table, or of the one that it derives from.
fn is_deleted(model: &Model<'_>, table: &str, column: &str) -> bool {
    model.tables.get(table).is_some_and(|declared| {
        declared.columns.iter().any(|it| it.flags.deleted && fold(&it.name) == fold(column))
            || declared
                .derived_from
                .as_ref()
                .is_some_and(|parent| is_deleted(model, parent, column))
    })
}

/// Whether a cast either keeps each value or fails. Arrow's casts also round and cut in silence.
fn widens(from: &DataType, to: &DataType) -> bool {
    use DataType::{Date32, Decimal128, Decimal256, Float32, Float64, Null, Timestamp, Utf8};
    match (from, to) {
        (Null, _) | (_, Utf8) | (Float32, Float64) | (Date32, Timestamp(..)) => true,
        (Decimal128(_, from), Decimal128(_, to) | Decimal256(_, to)) => from <= to,
        _ => from.is_integer() && to.is_numeric(),
    }
}
