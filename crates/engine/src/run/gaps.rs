//! Rules that met only nulls because the input lacks their column, as when a header was renamed.

use tablegate_core::{Code, ExpectationResult, TableReport, Warning};
use tablegate_operators::Gate;

/// The columns of a table that these warnings say are missing from some of its input.
fn absent<'a>(warnings: &'a [Warning], table: &'a str) -> impl Iterator<Item = &'a str> {
    let partial = warnings.iter().filter(|warning| warning.code == Code::PartialColumn);
    partial
        .filter(move |it| it.table.as_deref() == Some(table))
        .filter_map(|it| it.column.as_deref())
}

fn unchecked(table: &str, rule: String, column: &str) -> Warning {
    let message = format!("`{rule}` had no values to judge where the input lacks `{column}`");
    Warning::coded(Code::Unchecked, message).on_table(table).on_column(column).on_rule(rule)
}

/// A warning for each classifier that gave null verdicts on an absent column.
pub(super) fn of_classifiers(
    gate: &Gate,
    gated: &TableReport,
    warnings: &[Warning],
) -> Vec<Warning> {
    let (mut found, table) = (Vec::new(), gate.table());
    for column in absent(warnings, table) {
        let reading = gate.verdict_inputs().into_iter().filter(|(_, input)| input == column);
        let verdicts = reading.filter_map(|(name, _)| gated.verdicts.get(&name));
        found.extend(verdicts.filter(|verdict| verdict.nulls > 0).map(|verdict| {
            unchecked(table, format!("{} {}", verdict.classifier, verdict.column_name), column)
        }));
    }
    found
}

/// The warning for an expectation that passed, though a column that it judges was absent.
pub(super) fn of_expectation(
    table: &str,
    result: &ExpectationResult,
    warnings: &[Warning],
) -> Option<Warning> {
    let mut absent = absent(warnings, table).filter(|_| result.passed && result.name != "not_null");
    let column = absent.find(|column| result.columns.iter().any(|judged| judged == column))?;
    Some(unchecked(table, result.title(), column))
}

/// The warning for a column that is lost in the run in which another appears.
pub(super) fn renamed(table: &str, column: &str) -> Warning {
    let message =
        format!("the new rows lack `{column}` and have a new column, so it may be renamed");
    Warning::coded(Code::PartialColumn, message).on_table(table).on_column(column)
}
