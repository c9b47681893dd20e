//! The SQL that makes the server send a value as text.

use tokio_postgres::types::{Kind, Type};

/// The text that Postgres prints for `value`, with instants in UTC.
pub(super) fn as_text(value: &str, of: &Type) -> String {
    match (of, of.kind()) {
        (_, Kind::Domain(base)) => as_text(value, base),
        // A cast would add `/32` to the address of one host.
        (&Type::INET, _) => format!("abbrev({value})"),
        (&Type::TSTZ_RANGE, _) => range_in_utc(value),
        (&Type::TSTZMULTI_RANGE, _) => format!(
            "CASE WHEN {value} IS NOT NULL THEN '{{' || array_to_string(
                ARRAY(SELECT {} FROM unnest({value}) part), ',') || '}}' END",
            range_in_utc("part")
        ),
        _ => format!("{value}::text"),
    }
}

/// An array with each item as [`as_text`] gives it.
pub(super) fn items_as_text(array: &str, item: &Type) -> String {
    match as_text("item", item) {
        plain if plain == "item::text" => format!("{array}::text[]"),
        // An array of an odd shape keeps it, and so is refused when it is decoded.
        each => format!(
            "CASE WHEN array_ndims({array}) = 1 AND array_lower({array}, 1) = 1
                THEN ARRAY(SELECT {each} FROM unnest({array}) item) ELSE {array}::text[] END"
        ),
    }
}

/// Setting the session's zone would do this too, but would change what a query means by a day.
fn range_in_utc(range: &str) -> String {
    format!(
        r#"CASE WHEN isempty({range}) THEN 'empty' WHEN {range} IS NOT NULL THEN regexp_replace(
            tsrange(lower({range}) AT TIME ZONE 'UTC', upper({range}) AT TIME ZONE 'UTC',
                left({range}::text, 1) || right({range}::text, 1))::text,
            '([0-9])( BC|)"', E'\\1+00\\2"', 'g') END"#
    )
}
