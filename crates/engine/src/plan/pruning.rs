//! Which columns of an external table a run needs, so that a database sends no others.

use std::collections::BTreeMap;
use std::sync::Arc;

use tablegate_expectations::{Expectation, History, Suite};
use tablegate_sql::{Relation, Session};

use super::{Context, rules};
use crate::model::Work;

/// For each table of which some columns will do, their names. `suite` has all the run's checks,
/// and `session` the tables with no rows.
///
/// The other columns will be missing, not null, so that no rule can pass on values that were not read.
pub(super) fn needed_columns(
    context: &Context<'_>,
    session: &Session,
    suite: Option<&Suite>,
) -> BTreeMap<String, Vec<String>> {
    let Context { model, scope, .. } = context;
    let whole = Vec::from_iter(scope.tables_read_whole(model));
    let steps = scope.steps().map(|at| &model.steps[at]);
    let external = steps.filter(|it| matches!(it.work, Some(Work::System { external: true, .. })));
    let tables = external.flat_map(|step| &step.outputs);
    let tables =
        tables.filter(|it| model.tables[*it].checks.is_empty() && !whole.contains(&it.as_str()));
    tables
        .filter_map(|table| Some((table.clone(), of_table(context, session, suite, table)?)))
        .collect()
}

fn of_table(
    context: &Context<'_>,
    session: &Session,
    suite: Option<&Suite>,
    table: &str,
) -> Option<Vec<String>> {
    let readers =
        Vec::from_iter(context.expectations().filter(|it| it.tables.iter().any(|it| it == table)));
    let sees_schema = |rule: &Expectation| {
        matches!(
            rule,
            Expectation::Schema(_) | Expectation::Custom(_) | Expectation::ColumnAnomaly(_)
        )
    };
    if readers.iter().any(|it| {
        sees_schema(it.check.expectation()) || !it.tables.iter().all(|it| session.has(it))
    }) {
        return None;
    }
    let schema = session.relation(table).ok()?.schema;
    let read = suite.map_or(Some(Default::default()), |suite| suite.columns_read(table))?;
    let mut needed = Vec::from_iter(
        (0..schema.fields().len()).filter(|&at| read.contains(schema.field(at).name())),
    );
    if needed.is_empty() {
        // Rows with no column could not be stored and counted.
        needed.push(0);
    }
    if needed.len() >= schema.fields().len() {
        return None;
    }
    let names = Vec::from_iter(needed.iter().map(|&at| schema.field(at).name().clone()));
    if readers.is_empty() {
        return Some(names);
    }
    // A query may name a column that its optimised plan does without.
    let trial = session.only(readers.iter().flat_map(|it| &it.tables)).ok()?;
    trial.register(table, Relation::empty(Arc::new(schema.project(&needed).ok()?))).ok()?;
    // A position, as in `SELECT * ... ORDER BY 2`, could come to mean another column.
    for query in readers.iter().filter_map(|it| it.query.as_ref()) {
        let plan = |session: &Session| {
            Some(session.query(query).ok()?.into_optimized_plan().ok()?.to_string())
        };
        if plan(session)? != plan(&trial)? {
            return None;
        }
    }
    let checks: Vec<_> =
        readers.iter().map(|it| rules::check(it, &trial).ok()).collect::<Option<_>>()?;
    rules::suite(&context.model, &checks, &trial, &History::default()).ok().map(|_| names)
}
