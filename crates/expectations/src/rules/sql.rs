//! The expectation whose violations are the rows of a query.

use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::catalog::{
    CatalogProviderList, MemoryCatalogProvider, MemoryCatalogProviderList, MemorySchemaProvider,
};
use datafusion::common::{Column, DataFusionError, ScalarValue, TableReference};
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Volatility, create_udf};
use datafusion::prelude::{SQLOptions, SessionContext, lit};
use datafusion::sql::parser::{DFParser, Statement};
use datafusion::sql::resolve::resolve_table_references;
use datafusion::sql::sqlparser::ast::{self, TableFactor, Visit, Visitor};
use tablegate_core::{Error, Result, names};

use super::rejected::Rejected;
use super::{Judge, Rule, judge_offenders, rule};
use crate::binder::Binder;
use crate::functions::OFFENDERS;
use crate::query::Measure;
use crate::table::{Table, Tables};
use crate::{Calendar, Check, Expectation, TableName, session};

rule! {
    /// `sql`: a query in DataFusion's dialect gives no rows.
    Sql {
        /// One `SELECT`, which may read other tables. Each of its rows is rejected.
        query: String,
    }
}

impl Sql {
    /// Rejects as many rows as the query gives, out of the rows of the table under test.
    pub fn new(query: impl Into<String>) -> Self {
        Self::of(query.into())
    }
}

/// Finds the table functions of a query, and stops at whatever writes.
#[derive(Default)]
struct Reader {
    functions: Vec<String>,
}

impl Visitor for Reader {
    type Break = ();

    fn pre_visit_statement(&mut self, statement: &ast::Statement) -> ControlFlow<()> {
        if matches!(statement, ast::Statement::Query(_)) {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    }

    fn pre_visit_select(&mut self, select: &ast::Select) -> ControlFlow<()> {
        if select.into.is_none() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<()> {
        if let TableFactor::Table { name, args: Some(_), .. } = factor {
            self.functions.push(name.to_string());
        }
        ControlFlow::Continue(())
    }
}

/// The query, and the tables that it reads as they are written.
fn parse(query: &str) -> Result<(Statement, Vec<TableReference>)> {
    let wrong = |error: DataFusionError| {
        Error::project(format!("the query is not valid: {}", error.message())).about("query")
    };
    crate::limits::check_query_size(query)?;
    let (mut statements, mut reader) =
        (DFParser::parse_sql(query).map_err(wrong)?, Reader::default());
    let statement = statements.pop_front().filter(|statement| {
        statements.is_empty() && matches!(statement, Statement::Statement(plain) if plain.visit(&mut reader).is_continue())
    });
    let statement = statement.ok_or_else(|| {
        Error::project("`query` must be one SELECT, which changes nothing").about("query")
    })?;
    let (mut tables, _) = resolve_table_references(&statement, false).map_err(wrong)?;
    tables.retain(|table| !reader.functions.contains(&table.to_string()));
    Ok((statement, tables))
}

fn table_name(reference: &TableReference) -> TableName {
    let dataset: Vec<&str> = reference.catalog().into_iter().chain(reference.schema()).collect();
    TableName {
        dataset: (!dataset.is_empty()).then(|| dataset.join(".")),
        table: reference.table().to_owned(),
    }
}

pub(crate) fn tables(query: &str) -> Vec<TableName> {
    parse(query).map(|(_, tables)| tables.iter().map(table_name).collect()).unwrap_or_default()
}

/// The plan of the check's query, if it has one. Names follow the caller's own SQL settings.
pub(crate) async fn plan(
    context: &SessionContext,
    check: &Check,
    tables: &Tables,
    calendar: &Calendar,
) -> Result<Option<LogicalPlan>> {
    if let Expectation::Custom(custom) = &check.expectation {
        return custom.plan(context, check, tables.under_test(check)?).map(Some);
    }
    let Some(query) = check.sql_query() else { return Ok(None) };
    let failed =
        |error| session::error(error, Error::project("the query cannot be planned").about("query"));
    let plan = match &check.sql_plan {
        Some(plan) => LogicalPlan::clone(plan),
        None => {
            let (statement, written) = parse(query)?;
            let mut state = Box::new(context.state());
            if !check.registered.is_empty() {
                let mapped = written.iter().map(|name| Ok((name, tables.get(&table_name(name))?)));
                replace_catalog(&mut state, &mapped.collect::<Result<Vec<_>>>()?)
                    .map_err(failed)?;
            }
            let today = ScalarValue::Date32(Some(calendar.today.to_epoch_days()));
            let today = Arc::new(move |_: &[_]| Ok(today.clone().into()));
            let today =
                create_udf("current_date", vec![], DataType::Date32, Volatility::Stable, today);
            state.register_udf(Arc::new(today.with_aliases(["today"]))).map_err(failed)?;
            state.statement_to_plan(statement).await.map_err(failed)?
        }
    };
    let read_only =
        SQLOptions::new().with_allow_ddl(false).with_allow_dml(false).with_allow_statements(false);
    read_only.verify_plan(&plan).map_err(failed)?;
    Ok(Some(plan))
}

/// Gives the state a catalog of its own, with each table under the name that the query uses.
fn replace_catalog(
    state: &mut SessionState,
    tables: &[(&TableReference, &Table)],
) -> datafusion::error::Result<()> {
    let (catalogs, defaults) =
        (Arc::new(MemoryCatalogProviderList::new()), state.config_options().catalog.clone());
    state.register_catalog_list(catalogs.clone());
    for (written, table) in tables {
        // Whether a name is lower-cased depends on its quotes and on the session.
        let lowered = TableReference::parse_str(&written.to_quoted_string().to_lowercase());
        for name in [TableReference::clone(written), lowered] {
            let name = name.resolve(&defaults.default_catalog, &defaults.default_schema);
            let catalog = catalogs
                .catalog(&name.catalog)
                .unwrap_or_else(|| Arc::new(MemoryCatalogProvider::new()));
            let schema = catalog
                .schema(&name.schema)
                .unwrap_or_else(|| Arc::new(MemorySchemaProvider::new()));
            if !schema.table_exist(&name.table) {
                schema.register_table(name.table.to_string(), Arc::clone(&table.provider))?;
            }
            catalog.register_schema(&name.schema, schema)?;
            catalogs.register_catalog(name.catalog.to_string(), catalog);
        }
    }
    Ok(())
}

/// The table and the column whose values a column of a plan repeats unchanged.
fn origin(plan: &LogicalPlan, at: usize) -> Option<(&str, &str)> {
    let (qualifier, field) = plan.schema().qualified_field(at);
    let below = |column: &Column| {
        plan.inputs()
            .into_iter()
            .find_map(|input| origin(input, input.schema().maybe_index_of_column(column)?))
    };
    let through = |expression: &Expr| match expression.clone().unalias() {
        // An instant is the same in every time zone.
        Expr::Cast(cast) if matches!(cast.field.data_type(), DataType::Timestamp(_, Some(_))) => {
            below(cast.expr.try_as_col()?)
        }
        other => below(other.try_as_col()?),
    };
    match plan {
        LogicalPlan::TableScan(scan) => Some((scan.table_name.table(), field.name())),
        LogicalPlan::SubqueryAlias(alias) => origin(&alias.input, at),
        LogicalPlan::Projection(projection) => through(&projection.expr[at]),
        LogicalPlan::Aggregate(aggregate) => through(aggregate.group_expr.get(at)?),
        LogicalPlan::Filter(_)
        | LogicalPlan::Sort(_)
        | LogicalPlan::Limit(_)
        | LogicalPlan::Join(_)
        | LogicalPlan::Window(_) => below(&Column::new(qualifier.cloned(), field.name())),
        LogicalPlan::Distinct(datafusion::logical_expr::Distinct::All(input)) => origin(input, at),
        _ => None,
    }
}

/// Judges by the rows of the binder's plan, which `explain` shows as `label`.
pub(super) fn judge_rejected(binder: &mut Binder<'_>, label: String) -> Result<Judge> {
    let plan = binder.plan.take().ok_or_else(|| Error::project("the query has no plan"))?;
    binder.rejected = Some(Rejected::Plan(plan.clone().into()));
    let table = binder.table;
    let is_ours = |name: &str| name == table.name || names::fold(name) == names::fold(&table.label);

    // Examples are masked by the columns of the table under test, so they show no other's values.
    let own_column = |at| {
        Some(
            table
                .field(origin(&plan, at).filter(|(table, _)| is_ours(table))?.1)
                .ok()?
                .name()
                .clone(),
        )
    };
    let origins: Vec<Option<String>> = (0..plan.schema().fields().len()).map(own_column).collect();
    let alone =
        binder.check.tables().iter().all(|name| is_ours(binder.check.registered_name(name)));
    binder.result.columns = match alone && origins.contains(&None) {
        true => table.schema.fields().iter().map(|field| field.name().clone()).collect(),
        false => origins.iter().flatten().cloned().collect(),
    };
    let shown =
        plan.schema().columns().into_iter().zip(&origins).filter(|(_, own)| alone || own.is_some());
    let arguments = [lit(true)].into_iter().chain(shown.map(|(column, _)| column.into())).collect();

    let counted = LogicalPlanBuilder::new(plan)
        .aggregate(Vec::<Expr>::new(), [OFFENDERS.udaf().call(arguments)]);
    let counted = counted.and_then(LogicalPlanBuilder::build);
    let counted = counted
        .map_err(|error| session::error(error, Error::project("the query cannot be planned")))?;
    let violations = binder.add(Measure::Planned(label, Box::new(counted)));
    Ok(judge_offenders(binder, violations))
}

impl Rule for Sql {
    fn compile(&self, binder: &mut Binder<'_>) -> Result<Judge> {
        judge_rejected(binder, self.query.clone())
    }

    fn validate(&self) -> Result<()> {
        parse(&self.query).map(drop)
    }

    fn target_value(&self) -> Option<String> {
        Some(self.query.clone())
    }
}
