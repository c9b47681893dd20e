//! The warnings about a project's objects, which need no rows.

use tablegate_core::{Code, Result, Warning};
use tablegate_metaflags::Catalog;

use crate::catalog;
use crate::catalog::{Records, RuleHashes, Tombstones};
use crate::model::ResolvedExpectation;
use crate::plan::Context;

/// The warnings that these tables' columns or rules are not those of their last commit.
pub(crate) fn change_warnings<'t>(
    context: &Context<'_>,
    records: &Records,
    tables: impl Iterator<Item = &'t str>,
    types_are_final: bool,
) -> Result<Vec<Warning>> {
    let mut warnings = Vec::new();
    for table in tables {
        if let Some((committed, now)) = context.stored.get(table).zip(records.get(table)) {
            warnings.extend(catalog::schema_changes(table, committed, now, types_are_final));
        }
        if context.ledger(table).is_some() {
            warnings.extend(RuleHashes::of(&context.model, table).changes(table, &context.base)?);
        }
    }
    Ok(warnings)
}

/// The warnings about the project's objects, as against their rows.
pub(crate) fn lifecycle_warnings(context: &Context<'_>, catalog: &Catalog) -> Vec<Warning> {
    let (model, scope) = (&context.model, &context.scope);
    let subscribers: Vec<_> =
        context.subscribers().map(|subscriber| &subscriber.declared.name).collect();
    let mut warnings = catalog.warnings();
    warnings.retain(|warning| {
        warning
            .table
            .as_ref()
            .is_some_and(|user| scope.has_table(model, user) || subscribers.contains(&user))
    });
    for ResolvedExpectation { tables, .. } in context.expectations() {
        let Some(user) = catalog.get(&tables[0]) else { continue };
        let used = tables.iter().filter_map(|table| catalog.get(table));
        warnings.extend(used.filter(|used| *used != user && used.deprecated()).map(|used| {
            let owners = [user, used].map(|it| it.owner().unwrap_or_default());
            let message = format!(
                "an expectation on `{user}` ({}) uses `{used}` ({}), which is deprecated",
                owners[0], owners[1]
            );
            Warning::coded(Code::Deprecated, message).on_table(user.name())
        }));
    }
    warnings.extend(Tombstones::suggest(model, &context.base, &context.stored));
    warnings
}
