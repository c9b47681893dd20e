//! SQLite has a type for each value and none for a column, and its driver guesses from the first
//! rows. So the database is asked what each column holds, and the driver is shown a row of that.

use arrow::datatypes::DataType;
use tablegate_core::{Error, Result};

use super::dialect::{Dialect, Table};
use super::session::Session;
use super::types::created_as;

/// The one type that holds every value of each column. This reads all the rows.
pub(super) fn census(session: &mut Session, from: &str, columns: &[&str]) -> Result<Vec<DataType>> {
    let classes = columns.iter().map(|name| {
        let name = Dialect::Sqlite.quoted(name);
        format!(
            "group_concat(DISTINCT CASE WHEN typeof({name}) = 'integer' AND +{name} <> CAST({name} AS REAL) \
             THEN 'long' ELSE nullif(typeof({name}), 'null') END)"
        )
    });
    let found =
        session.values(&format!("SELECT {} FROM {from}", Vec::from_iter(classes).join(", ")))?;
    let one_type = |(name, classes): (&&str, String)| {
        let mut classes = Vec::from_iter(classes.split_terminator(','));
        classes.sort_unstable();
        Ok(match classes[..] {
            [] => DataType::Null,
            ["integer" | "long"] | ["integer", "long"] => DataType::Int64,
            ["real"] | ["integer", "real"] => DataType::Float64,
            ["text"] => DataType::Utf8,
            ["blob"] => DataType::Binary,
            _ => {
                let classes = classes.join(", ").replace("long", "integers too long for a float");
                return Err(Error::input(format!(
                    "column `{name}` holds values of several types: {classes}"
                ))
                .with_help("give it one type in a `query`, as with `CAST(... AS TEXT)`"));
            }
        })
    };
    columns.iter().zip(found.concat()).map(one_type).collect()
}

/// A query of one row, which leads the driver to these types if it comes first.
pub(super) fn example_row(types: &[DataType]) -> String {
    let values = types.iter().map(|data_type| match data_type {
        DataType::Float64 => "0.5",
        DataType::Utf8 => "''",
        DataType::Binary => "x'00'",
        _ => "0",
    });
    format!("SELECT {}", Vec::from_iter(values).join(", "))
}

/// Each column of a table, with its declared type.
pub(super) fn declared(session: &mut Session, table: &Table) -> Result<Vec<(String, String)>> {
    let schema = table.above.last().map(|it| format!("{}.", Dialect::Sqlite.quoted(it)));
    let name = Dialect::Sqlite.quoted(&table.name);
    let columns =
        session.values(&format!("PRAGMA {}table_info({name})", schema.unwrap_or_default()))?;
    Ok(columns.into_iter().map(|it| (it[1].clone(), it[2].to_uppercase())).collect())
}

/// The type to which a column's affinity turns what it is sent. See <https://sqlite.org/datatype3.html>.
pub(super) fn affinity(declared: &str, sent: &DataType) -> DataType {
    let has = |words: &[&str]| words.iter().any(|word| declared.contains(word));
    match created_as(sent, Dialect::Sqlite) {
        _ if has(&["INT"]) => DataType::Int64,
        _ if has(&["CHAR", "CLOB", "TEXT"]) => DataType::Utf8,
        own if has(&["BLOB"]) || declared.is_empty() => own,
        _ if has(&["REAL", "FLOA", "DOUB"]) => DataType::Float64,
        // Any other column makes a number of text that looks like one, which a date never does.
        DataType::Utf8 if !sent.is_temporal() => DataType::Float64,
        own => own,
    }
}
