//! The table, one in each schema, that says how far each destination has been written. It holds
//! only numbers, so its statements have no text to quote.

use tablegate_connector_api::{HeldPosition, Position, fingerprint};
use tablegate_core::{Error, Result};

use super::dialect::Table;
use super::session::Session;

const TABLE: &str = "_tablegate_adbc_positions";
/// No fingerprint is negative.
const NONE: i64 = -1;

/// One destination's row.
pub(super) struct Slot {
    table: Table,
    key: i64,
}

impl Slot {
    /// Creates the table if need be. Some databases would end a transaction for that.
    pub(super) fn of(session: &mut Session, destination: &Table) -> Result<Self> {
        let table = destination.sibling(TABLE);
        if session.schema(&table.to_string()).is_err() {
            let created = session.execute(&format!(
                "CREATE TABLE {table} (destination BIGINT NOT NULL PRIMARY KEY, subscriber BIGINT, \
                 epoch_id BIGINT, row_count BIGINT, writer BIGINT)"
            ));
            // Another delivery may have been first.
            created.or_else(|error| session.schema(&table.to_string()).map(drop).or(Err(error)))?;
        }
        Ok(Self { table, key: fingerprint(&destination.name) })
    }

    /// The destination's position. Until the transaction ends, another delivery waits here or fails.
    pub(super) fn lock(&self, session: &mut Session) -> Result<Option<HeldPosition>> {
        let Self { table, key } = self;
        session.execute(&format!(
            "UPDATE {table} SET row_count = row_count WHERE destination = {key}"
        ))?;
        let sql = format!(
            "SELECT subscriber, epoch_id, row_count, writer FROM {table} WHERE destination = {key}"
        );
        let found: Result<Vec<i64>, _> =
            session.values(&sql)?.concat().iter().map(|it| it.parse()).collect();
        match found.as_deref() {
            Ok([]) => session
                .execute(&format!("INSERT INTO {table} (destination) VALUES ({key})"))
                .map(|()| None),
            Ok(&[subscriber, epoch, rows, writer]) => {
                let writer = (writer != NONE).then_some(writer);
                Ok(Some(HeldPosition::from_fingerprints(subscriber, epoch, rows as u64, writer)))
            }
            _ => Err(Error::input(format!("its position in {table} is damaged")).with_help(
                format!("delete the rows whose `destination` is {key}, and use `--resend`"),
            )),
        }
    }

    pub(super) fn set(&self, session: &mut Session, position: &Position) -> Result<()> {
        let Self { table, key } = self;
        let (subscriber, epoch) =
            (fingerprint(position.subscriber()), fingerprint(position.epoch()));
        let (rows, writer) = (position.rows(), position.writer().map_or(NONE, fingerprint));
        session.execute(&format!(
            "UPDATE {table} SET subscriber = {subscriber}, epoch_id = {epoch}, row_count = {rows}, \
             writer = {writer} WHERE destination = {key}"
        ))
    }
}
