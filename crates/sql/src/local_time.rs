//! Shows a query its tables' timestamps in the project's time zone.
//!
//! DataFusion takes a timestamp's date and hour in the zone of its type, and times that came with
//! an offset are stored under UTC. Another zone in the type changes no instant.

use std::collections::BTreeSet;
use std::sync::Arc;

use chrono_tz::Tz;
use datafusion::arrow::datatypes::{DataType, FieldRef, Fields, Schema};
use datafusion::catalog::view::ViewTable;
use datafusion::catalog::{
    CatalogProvider, CatalogProviderList, MemoryCatalogProvider, MemoryCatalogProviderList,
    MemorySchemaProvider, SchemaProvider, TableProvider,
};
use datafusion::common::{Column, Result, TableReference};
use datafusion::datasource::provider_as_source;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, cast};

/// The schema with `zone` as the zone of each timestamp that has one, at any depth.
pub fn in_zone(schema: &Schema, zone: Tz) -> Schema {
    Schema::new(Vec::from_iter(schema.fields().iter().map(|field| field_in_zone(field, zone))))
}

fn field_in_zone(field: &FieldRef, zone: Tz) -> FieldRef {
    Arc::new(field.as_ref().clone().with_data_type(type_in_zone(field.data_type(), zone)))
}

fn type_in_zone(data_type: &DataType, zone: Tz) -> DataType {
    use DataType::{Dictionary, FixedSizeList, LargeList, List, Map, Struct, Timestamp};
    let inner = |field| field_in_zone(field, zone);
    match data_type {
        Timestamp(_, Some(own)) if zone == Tz::UTC && &**own == "+00:00" => data_type.clone(),
        Timestamp(unit, Some(_)) => Timestamp(*unit, Some(zone.name().into())),
        Struct(fields) => Struct(fields.iter().map(inner).collect()),
        List(element) => List(inner(element)),
        LargeList(element) => LargeList(inner(element)),
        FixedSizeList(element, size) => FixedSizeList(inner(element), *size),
        Map(entry, is_sorted) => Map(inner(entry), *is_sorted),
        Dictionary(key, values) => Dictionary(key.clone(), type_in_zone(values, zone).into()),
        other => other.clone(),
    }
}

/// A state to plan with, in which these tables have their timestamps in `zone`. It is `None` if
/// they have them there already.
pub(super) async fn state(
    state: &SessionState,
    tables: &BTreeSet<&str>,
    zone: Tz,
) -> Result<Option<Box<SessionState>>> {
    let defaults = &state.config_options().catalog;
    let Some(catalog) = state.catalog_list().catalog(&defaults.default_catalog) else {
        return Ok(None);
    };
    let Some(stored) = catalog.schema(&defaults.default_schema) else { return Ok(None) };
    let (local, mut any_differs) = (MemorySchemaProvider::new(), false);
    for name in stored.table_names() {
        let Some(table) = stored.table(&name).await? else { continue };
        let view = if tables.contains(name.as_str()) { view(&name, &table, zone)? } else { None };
        any_differs |= view.is_some();
        local.register_table(name, view.unwrap_or(table))?;
    }
    if !any_differs {
        return Ok(None);
    }

    let copy = MemoryCatalogProvider::new();
    for name in catalog.schema_names() {
        catalog.schema(&name).map(|schema| copy.register_schema(&name, schema)).transpose()?;
    }
    copy.register_schema(&defaults.default_schema, Arc::new(local))?;
    let catalogs = MemoryCatalogProviderList::new();
    catalogs.register_catalog(defaults.default_catalog.clone(), Arc::new(copy));
    let mut state = Box::new(state.clone());
    state.register_catalog_list(Arc::new(catalogs));
    Ok(Some(state))
}

/// The planner puts a view's plan in place of its name, so lineage still finds the table.
fn view(
    name: &str,
    table: &Arc<dyn TableProvider>,
    zone: Tz,
) -> Result<Option<Arc<dyn TableProvider>>> {
    let (stored, source) = (table.schema(), provider_as_source(Arc::clone(table)));
    let local = in_zone(&stored, zone);
    if local.fields() == stored.fields() {
        return Ok(None);
    }
    let scan = LogicalPlanBuilder::scan(TableReference::bare(name), source, None)?.build()?;
    let types = changed_types(stored.fields(), local.fields());
    Ok(Some(Arc::new(ViewTable::new(cast_columns(scan, types)?, None))))
}

/// Gives the result of the `local` plan the zones that it has in the plan over the `stored` tables,
/// so that a column which a query passes on keeps its type.
pub(super) fn with_types_of(
    local: LogicalPlan,
    stored: LogicalPlan,
    state: &SessionState,
) -> Result<LogicalPlan> {
    let final_schema = |plan| {
        let analyzed = state.analyzer().execute_and_check(plan, state.config_options(), |_, _| {});
        analyzed.map(|plan| Arc::clone(plan.schema()))
    };
    let (found, wanted) = (final_schema(local.clone())?, final_schema(stored)?);
    let types = changed_types(found.fields(), wanted.fields());
    if types.iter().all(Option::is_none) { Ok(local) } else { cast_columns(local, types) }
}

/// For each column, its type in `to` if that is another.
fn changed_types(from: &Fields, to: &Fields) -> Vec<Option<DataType>> {
    let pairs = from.iter().zip(to).map(|(from, to)| (from.data_type(), to.data_type()));
    pairs.map(|(from, to)| (from != to).then(|| to.clone())).collect()
}

/// Casts each column for which there is a type, and keeps its name.
fn cast_columns(plan: LogicalPlan, types: Vec<Option<DataType>>) -> Result<LogicalPlan> {
    let columns = plan.schema().iter().zip(types).map(|((table, field), to)| {
        let column = Expr::Column(Column::from((table, field)));
        match to {
            Some(to) => cast(column, to).alias_qualified(table.cloned(), field.name()),
            None => column,
        }
    });
    let columns: Vec<_> = columns.collect();
    LogicalPlanBuilder::from(plan).project(columns)?.build()
}
