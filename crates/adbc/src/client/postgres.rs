//! What Postgres would do to a delivery, and its driver does not tell.

use arrow::datatypes::{DataType, TimeUnit};
use tablegate_core::{Error, Result};

use super::dialect::Table;
use super::session::Session;

/// An expression for a table's id. Hexadecimal needs no escapes, whatever the server's settings.
fn id(table: &Table) -> String {
    let name: String = table.to_string().bytes().map(|byte| format!("{byte:02x}")).collect();
    format!("convert_from(decode('{name}', 'hex'), 'UTF8')::regclass")
}

/// Fails if a `DELETE` would reach another table.
pub(super) fn refuse_cascade(session: &mut Session, table: &Table) -> Result<()> {
    let own = id(table);
    let reached = session.values(&format!(
        "SELECT conrelid::regclass::text FROM pg_constraint WHERE confdeltype IN ('c', 'n', 'd')
            AND (confrelid = {own} OR confrelid IN (SELECT relid FROM pg_partition_tree({own})))
        UNION ALL SELECT inhrelid::regclass::text FROM pg_inherits JOIN pg_class ON oid = inhrelid
            WHERE inhparent = {own} AND NOT relispartition"
    ))?;
    match reached.concat().first() {
        Some(other) => {
            Err(Error::input(format!("replacing its rows would also change those of {other}")))
        }
        None => Ok(()),
    }
}

/// Each column that rounds a time to fewer than six digits of a second, with that number.
pub(super) fn time_precisions(
    session: &mut Session,
    table: &Table,
) -> Result<Vec<(String, String)>> {
    let columns = session.values(&format!(
        "SELECT attname::text, atttypmod FROM pg_attribute WHERE attrelid = {} AND atttypmod BETWEEN 0 AND 5
            AND atttypid = ANY ('{{timestamp, timestamptz, time}}'::regtype[])",
        id(table)
    ))?;
    Ok(columns.into_iter().map(|it| (it[0].clone(), it[1].clone())).collect())
}

/// The finest type all of whose values such a column keeps.
pub(super) fn with_precision(data_type: &DataType, digits: &str) -> DataType {
    let unit = if digits < "3" { TimeUnit::Second } else { TimeUnit::Millisecond };
    match data_type {
        DataType::Timestamp(_, zone) => DataType::Timestamp(unit, zone.clone()),
        _ => DataType::Time32(unit),
    }
}
