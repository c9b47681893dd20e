//! A table's classifiers, operators and expectations, bound to the tables of a session.

use datafusion::arrow::datatypes::SchemaRef;
use tablegate_append::Role;
use tablegate_core::Result;
use tablegate_expectations::{Check, History, Suite};
use tablegate_gating::{BoundGate, Recipe, RunClock};
use tablegate_sql::Session;

use crate::model::{Model, ResolvedExpectation};

/// A table's gate, which adds the run's id to each appended quarantine or summary. `session` has the
/// tables that it looks in, as far as they are known.
pub(crate) fn gate(
    model: &Model<'_>,
    clock: &RunClock,
    table: &str,
    schema: SchemaRef,
    session: &Session,
) -> Result<BoundGate> {
    let declared = &model.tables[table];
    let outputs = declared.derived.iter().map(String::as_str).chain([table]);
    let stamped = outputs.filter(|table| {
        let table = &model.tables[*table];
        table.write_mode.appends()
            && matches!(table.role, Role::Quarantine | Role::Summary | Role::BadRecords)
    });
    let targets = model.named_targets(table).filter_map(|written| {
        let name = model.find(written).ok()?;
        let schema = session.relation(name).ok().map(|it| it.schema);
        Some((written.to_owned(), (name.to_owned(), schema)))
    });
    let mut recipe = Recipe::new(table, schema, clock);
    recipe.checks.clone_from(&declared.checks);
    recipe.stamped = stamped.map(str::to_owned).collect();
    recipe.targets = targets.collect();
    recipe.bind(&model.project.registry)
}

/// The check as the session can evaluate it.
pub(crate) fn check(expectation: &ResolvedExpectation, session: &Session) -> Result<Check> {
    let Some(query) = &expectation.query else { return Ok(expectation.check.clone()) };
    let frame = session.query(query).map_err(|error| expectation.yaml_path.locate(error))?;
    Ok(expectation.check.clone().with_sql_plan(frame.into_unoptimized_plan()))
}

pub(crate) fn suite(
    model: &Model<'_>,
    checks: &[Check],
    session: &Session,
    history: &History,
) -> Result<Suite> {
    let suite = session.block_on(Box::pin(Suite::bind(
        &session.for_checks()?,
        checks,
        &model.calendar,
        history,
    )))?;
    suite.map_err(|errors| {
        errors.map_each(|error| {
            let at_fault =
                model.expectations.iter().find(|it| it.yaml_path.place().as_ref() == error.place());
            let finer =
                at_fault.zip(error.subject()).and_then(|(it, subject)| it.yaml_path.find(subject));
            error.moved_to(finer)
        })
    })
}
