//! The tests of the package `dbt_utils` that vendors' packages use most.

use super::checks::Test;
use super::is_false;
use super::sql::Concat;
use super::subject::{Subject, condition};
use crate::import::Importer;
use crate::import::measure::Measure;

const COMBINATION: &str = "dbt_utils.unique_combination_of_columns";
const EXPRESSION: &str = "dbt_utils.expression_is_true";
const RANGE: &str = "dbt_utils.accepted_range";
const NOT_EMPTY: &str = "dbt_utils.not_empty_string";

/// Each test with its own arguments.
pub(super) const TESTS: [(&str, &str); 4] = [
    (COMBINATION, "combination_of_columns quote_columns"),
    (EXPRESSION, "expression"),
    (RANGE, "min_value max_value inclusive"),
    (NOT_EMPTY, "trim_whitespace"),
];

/// What a test counts among `rows`, which are those that meet `filter`. With `None`, the test has
/// been listed as lost.
pub(super) fn measure(
    importer: &mut Importer<'_>,
    test: &Test<'_>,
    column: Option<&str>,
    rows: &str,
    filter: Option<&str>,
) -> Option<Measure> {
    let clause = &test.clause;
    if clause.key == COMBINATION {
        return combination(importer, test, rows);
    }
    let operand = match column {
        Some(column) => Some(Subject::read(importer, clause, column, Concat::GivesNull)?.operand()),
        None => None,
    };
    let met = requirement(importer, test, operand).map_err(|why| importer.give_up(clause, why));
    let broken = format!("NOT ({})", condition(importer, clause, &met.ok()?)?);
    let among_rows = filter.map(|filter| format!("{broken} AND ({filter})"));
    Some(Measure::rows_where(&among_rows.unwrap_or(broken)))
}

fn combination(importer: &mut Importer<'_>, test: &Test<'_>, rows: &str) -> Option<Measure> {
    let (clause, key) = (&test.clause, "combination_of_columns");
    let written: Vec<String> = importer.reader.get(test.holder(key), key).unwrap_or_default();
    let parts = written.iter().map(|it| Subject::read(importer, clause, it, Concat::GivesNull));
    let parts: Vec<_> = parts.collect::<Option<_>>()?;
    if parts.is_empty() || parts.iter().any(|part| part.is_expression) {
        importer.give_up(clause, "`combination_of_columns` is not a list of plain columns");
        return None;
    }
    let columns: Vec<_> = parts.into_iter().map(|part| part.text).collect();
    Some(Measure::repeated_combinations(rows, &columns))
}

/// The condition that no row may make false. One that makes it null passes, as in dbt.
fn requirement(
    importer: &Importer<'_>,
    test: &Test<'_>,
    operand: Option<String>,
) -> Result<String, &'static str> {
    let argument = |key| importer.text(test.holder(key), key);
    let is_off = |key| is_false(test.holder(key), key);
    if test.clause.key == EXPRESSION {
        let expression = argument("expression").ok_or("it has no `expression`")?;
        return Ok(format!("{} {expression}", operand.unwrap_or_default()));
    }
    let operand = operand.ok_or("it has no `column_name`")?;
    if test.clause.key == NOT_EMPTY {
        let text = if is_off("trim_whitespace") { operand } else { format!("TRIM({operand})") };
        return Ok(format!("{text} != ''"));
    }
    let or_equal = if is_off("inclusive") { "" } else { "=" };
    let bounds = [("min_value", '>'), ("max_value", '<')]
        .into_iter()
        .filter_map(|(key, sign)| Some(format!("{operand} {sign}{or_equal} {}", argument(key)?)));
    bounds.reduce(|a, b| format!("{a} AND {b}")).ok_or("it has no `min_value` or `max_value`")
}
