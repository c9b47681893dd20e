//! What an appended table's first commit fixes for all later runs.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, FieldRef, Schema, SchemaRef};
use tablegate_core::names::fold;
use tablegate_core::{Code, Error, Result};
use tablegate_store::stored_schema;

use super::Context;
use crate::append::Ledger;

impl Context<'_> {
    /// The committed ledger of a table that the project appends to.
    pub(crate) fn ledger(&self, table: &str) -> Option<&Ledger> {
        self.ledgers
            .get(table)
            .filter(|_| self.model.tables.get(table).is_none_or(|it| it.keeping.appends()))
    }

    /// Whether the project has deleted this column of a table, or of the one that it derives from.
    fn is_deleted(&self, table: &str, column: &str) -> bool {
        self.model.tables.get(table).is_some_and(|declared| {
            declared.columns.iter().any(|it| it.flags.deleted && fold(&it.name) == fold(column))
                || declared
                    .derived_from
                    .as_ref()
                    .is_some_and(|parent| self.is_deleted(parent, column))
        })
    }

    /// None until the table has taken something, so that refused files fix no column.
    fn committed_columns(&self, table: &str) -> Vec<FieldRef> {
        let main =
            self.model.tables.get(table).and_then(|it| it.derived_from.as_deref()).unwrap_or(table);
        let is_fixed = self.ledger(table).is_some()
            && self.ledger(main).is_none_or(|ledger| !ledger.columns.is_empty());
        let committed = self.base.table(table).filter(|_| is_fixed).map(|table| table.schema());
        let fields = committed.iter().flat_map(|schema| schema.fields());
        fields.filter(|field| !self.is_deleted(table, field.name())).cloned().collect()
    }

    /// The committed columns that the table's source or query must go on giving.
    pub(crate) fn kept_columns(&self, table: &str) -> Vec<FieldRef> {
        let own: HashSet<_> =
            self.ledger(table).into_iter().flat_map(|ledger| &ledger.columns).collect();
        self.committed_columns(table)
            .into_iter()
            .filter(|field| own.contains(field.name()))
            .collect()
    }

    /// The types that the project declares, and those that the first commit has made as good as that.
    pub(crate) fn declared_types(&self, table: &str) -> Vec<(String, DataType)> {
        let zone = self.model.project.time_zone.name();
        let declared = self.model.tables[table].columns.iter().filter_map(|column| {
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
        let kept = self
            .kept_columns(table)
            .into_iter()
            .filter(|kept| !declared.contains(&fold(kept.name())));
        types.extend(kept.map(|kept| (kept.name().clone(), kept.data_type().clone())));
        types
    }

    pub(crate) fn allow_loss(&self, table: &str, column: &str) -> Result<()> {
        if self.model.tables[table].keeping.may_lose_columns {
            return Ok(());
        }
        Err(Error::input(format!("the new rows of `{table}` lack its column `{column}`"))
            .with_code(Code::LostColumn)
            .with_help("to take them with nulls there, set `on_schema_change: allow`"))
    }

    /// Whether the store has the table, and adding no rows of `new` would leave its columns as they are.
    pub(crate) fn is_as_committed(&self, table: &str, new: &Schema) -> bool {
        self.base.table(table).is_some_and(|committed| {
            self.schema_after(table, new).is_ok_and(|after| after == committed.schema())
        })
    }

    /// The schema of a table once rows of `new` are in it: any committed columns, then the others.
    pub(crate) fn schema_after(&self, table: &str, new: &Schema) -> Result<SchemaRef> {
        let mut fields = self.committed_columns(table);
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
}
