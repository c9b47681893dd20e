//! The columns of a table, as the project declares them and as appending has fixed them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use datafusion::common::Column;
use datafusion::logical_expr::{Expr, cast};
use datafusion::prelude::DataFrame;
use tablegate_append::Ledger;
use tablegate_append::widening::{holding, retyped, wider};
use tablegate_connectors::FileTable;
use tablegate_core::names::{Match, fold, resolve};
use tablegate_core::{Code, Error, Result};
use tablegate_sql::{Batches, planning_error, schema_of};
use tablegate_store::internal::widen;
use tablegate_store::stored_schema;

use super::Context;
use super::bind::names;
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
    /// Where its committed values are, if there is a store.
    context: Option<&'a Context<'a>>,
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
        Self { model, table, stored, committed, kept, context: None }
    }

    pub(crate) fn committed_in(self, context: &'a Context<'a>) -> Self {
        Self { context: Some(context), ..self }
    }

    /// The types that the project declares.
    pub(crate) fn stated_types(&self) -> Vec<(String, DataType)> {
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
        declared.collect()
    }

    /// The kept columns whose types the project does not declare.
    pub(crate) fn inferred(&self) -> impl Iterator<Item = &FieldRef> {
        let stated: HashSet<_> = self.stated_types().iter().map(|(name, _)| fold(name)).collect();
        self.kept.iter().filter(move |kept| !stated.contains(&fold(kept.name())))
    }

    /// The types that the project declares, and those that the first commit has made as good as that.
    pub(crate) fn declared_types(&self) -> Vec<(String, DataType)> {
        let inferred = self.inferred().map(|kept| (kept.name().clone(), kept.data_type().clone()));
        self.stated_types().into_iter().chain(inferred).collect()
    }

    /// The same, with each inferred type widened towards the one that `new` has, as far as the
    /// committed values allow.
    pub(crate) fn types_beside(&self, new: &Schema) -> Result<Vec<(String, DataType)>> {
        let widened = self.inferred().map(|kept| {
            let wanted = match resolve(kept.name(), names(new)) {
                Match::One(at) => wider(kept.data_type(), new.field(at).data_type()),
                _ => kept.data_type().clone(),
            };
            Ok((kept.name().clone(), self.holding(kept, wanted)?))
        });
        self.stated_types().into_iter().map(Ok).chain(widened).collect()
    }

    fn holding(&self, column: &FieldRef, wanted: DataType) -> Result<DataType> {
        match self.context.filter(|_| wanted != *column.data_type()) {
            Some(context) => {
                holding(&context.family(self.table), column, wanted, context.resources())
            }
            None => Ok(wanted),
        }
    }

    /// Whether a committed column can be read as this type, if its values allow. Only a declaration
    /// makes text of it.
    fn may_become(&self, old: &Field, new: &DataType) -> bool {
        let main = self.model.tables.get(self.table).and_then(|it| it.derived_from.as_deref());
        let declared =
            self.model.tables.get(main.unwrap_or(self.table)).into_iter().flat_map(|it| it.columns);
        let mut declared = declared.filter(|it| fold(&it.name) == fold(old.name()));
        let is_asked =
            *new == DataType::Utf8 && declared.any(|it| it.data_type.as_ref() == Some(new));
        wider(old.data_type(), new) == *new || is_asked && !old.data_type().is_nested()
    }

    /// Fails if a committed value would change when it is read with the type that `schema` gives it.
    pub(crate) fn check_values(&self, schema: &Schema) -> Result<()> {
        for (old, new) in self.committed.iter().zip(schema.fields()) {
            if self.holding(old, new.data_type().clone())? != *new.data_type() {
                return Err(self.changed_type(old, new.data_type()));
            }
        }
        Ok(())
    }

    fn changed_type(&self, old: &Field, new: &DataType) -> Error {
        let (table, name, old) = (self.table, old.name(), old.data_type());
        Error::project(format!("`{table}.{name}` is committed as {old}, and its new rows are {new}"))
            .with_help("an appended column can only take a type that holds its committed values: cast it, or rebuild the table")
    }

    pub(crate) fn is_optional(&self, column: &str) -> bool {
        self.model.tables[self.table]
            .columns
            .iter()
            .any(|it| it.is_optional && fold(&it.name) == fold(column))
    }

    /// Fails unless the new rows may lack this committed column.
    pub(crate) fn allow_loss(&self, column: &str) -> Result<()> {
        let table = self.table;
        if self.model.tables[table].write_mode.may_lose_columns || self.is_optional(column) {
            return Ok(());
        }
        Err(Error::input(format!("the new rows of `{table}` lack its column `{column}`"))
            .with_code(Code::LostColumn)
            .with_help("to take them with nulls there, give the column `optional: true`, or set `on_schema_change: allow`"))
    }

    /// The table's input with no rows, and with any wider type that has been declared since.
    pub(crate) fn nothing_new(&self) -> Result<FileTable> {
        let stated = self.stated_types();
        let field = |kept: &FieldRef| {
            let stated = stated.iter().find(|(name, _)| fold(name) == fold(kept.name()));
            match stated.filter(|(_, wanted)| self.may_become(kept, wanted)) {
                Some((_, wanted)) => Ok(retyped(kept, self.holding(kept, wanted.clone())?)),
                None => Ok(kept.clone()),
            }
        };
        let fields = self.kept.iter().map(field).collect::<Result<Vec<_>>>()?;
        Ok(FileTable::parquet(Vec::new(), Arc::new(Schema::new(fields))))
    }

    /// Whether the store has the table, and adding no rows of `new` would leave its columns as they are.
    pub(crate) fn is_as_committed(&self, new: &Schema) -> bool {
        self.stored
            .as_ref()
            .is_some_and(|stored| self.schema_after(new).is_ok_and(|it| it == *stored))
    }

    /// The schema of a table once rows of `new` are in it: any committed columns, then the others.
    pub(crate) fn schema_after(&self, new: &Schema) -> Result<SchemaRef> {
        let mut fields = self.committed.clone();
        for field in stored_schema(new).fields() {
            match fields.iter_mut().find(|old| old.name() == field.name()) {
                None => fields.push(Arc::clone(field)),
                Some(old) if self.may_become(old, field.data_type()) => *old = Arc::clone(field),
                Some(old) => return Err(self.changed_type(old, field.data_type())),
            }
        }
        Ok(Arc::new(Schema::new(fields)))
    }

    /// Rows that a program hands over, with each column cast to its declared or committed type if
    /// that is a wider kind of number, or if the column has only nulls and no type of its own.
    pub(crate) fn cast_batches(
        &self,
        schema: SchemaRef,
        batches: Batches,
    ) -> Result<(SchemaRef, Batches)> {
        let mut fields = schema.fields().to_vec();
        for (column, to) in self.types_beside(&schema)? {
            let Match::One(at) = resolve(&column, names(&schema)) else { continue };
            let from = fields[at].data_type();
            if from.is_null() || from.is_numeric() && to.is_numeric() && widens(from, &to) {
                fields[at] = retyped(&fields[at], to);
            }
        }
        if fields == schema.fields()[..] {
            return Ok((schema, batches));
        }
        let (table, cast) = (self.table.to_owned(), Arc::new(Schema::new(fields)));
        Ok((
            cast.clone(),
            Box::new(batches.map(move |batch| {
                let columns = batch?
                    .into_parts()
                    .1
                    .into_iter()
                    .zip(schema.fields().iter().zip(cast.fields()))
                    .map(|(column, (from, to))| {
                        let misfit = || {
                            Error::compute(format!(
                                "a value of `{table}.{}` does not fit {}",
                                to.name(),
                                to.data_type()
                            ))
                        };
                        Ok((
                            to.name(),
                            if from == to {
                                column
                            } else {
                                widen(&column, to.data_type()).ok_or_else(misfit)?
                            },
                        ))
                    });
                RecordBatch::try_from_iter(columns.collect::<Result<Vec<_>>>()?)
                    .map_err(|it| Error::compute(it.to_string()))
            })),
        ))
    }

    /// The frame with its columns cast to their declared types, and its schema.
    pub(crate) fn cast(&self, mut frame: DataFrame) -> Result<(DataFrame, SchemaRef)> {
        let (table, schema) = (self.table, schema_of(&frame)?);
        let mut casts = HashMap::new();
        for (column, to) in self.types_beside(&schema)? {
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
                return Err(error
                    .with_help(
                        "cast it in the query, or build the table again with `run --full-refresh`",
                    )
                    .about(column));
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
