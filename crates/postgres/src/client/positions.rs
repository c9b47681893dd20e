//! The table, one in each schema, that says how far each destination has been written.

use tablegate_connector_api::{DeliveryRequest, HeldPosition, fingerprint};
use tablegate_core::Result;
use tokio_postgres::Client;

use super::OrFailure;
use super::destination::{Destination, lock};
use super::names::TableName;

const TABLE: &str = "_tablegate_positions";

/// The writer follows the epoch in one column, as a role that appends may not be able to add another.
const WRITTEN_BY: &str = " written by ";

pub(super) struct Positions<'a> {
    client: &'a Client,
    name: TableName,
}

impl<'a> Positions<'a> {
    /// The positions beside a destination, made if need be.
    pub(super) async fn create(client: &'a Client, beside: &TableName) -> Result<Self> {
        if let Some(positions) = Self::find(client, beside).await? {
            return Ok(positions);
        }
        let name = name(beside);
        lock(client, &name).await?;
        // A `regclass` follows a rename and a dump, but not a new table of the old name.
        let sql = format!(
            "CREATE TABLE IF NOT EXISTS {name} (destination regclass PRIMARY KEY,
                subscriber text NOT NULL, epoch text NOT NULL, row_count bigint NOT NULL)"
        );
        client.batch_execute(&sql).await.or_failure()?;
        Ok(Self { client, name })
    }

    /// The positions beside a destination, if there are any that this role may change.
    pub(super) async fn find(client: &'a Client, beside: &TableName) -> Result<Option<Self>> {
        let name = name(beside);
        let sql = "SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
            WHERE nspname = $1 AND relname = $2 AND has_table_privilege(c.oid, 'INSERT')";
        let found = client.query_opt(sql, &[&name.schema, &name.table]).await.or_failure()?;
        Ok(found.map(|_| Self { client, name }))
    }

    /// The destination's position, if this subscriber wrote it.
    pub(super) async fn held(
        &self,
        of: &Destination<'_>,
        subscriber: &str,
    ) -> Result<Option<HeldPosition>> {
        let sql = format!(
            "SELECT epoch, row_count FROM {} WHERE destination = $1::oid AND subscriber = $2",
            self.name
        );
        let found = self.client.query_opt(&sql, &[&of.oid, &subscriber]).await.or_failure()?;
        let Some(row) = found else { return Ok(None) };
        let text: &str = row.try_get(0).or_failure()?;
        let (epoch, writer) =
            text.split_once(WRITTEN_BY).map_or((text, None), |it| (it.0, Some(it.1)));
        let rows = row.try_get::<_, i64>(1).or_failure()? as u64;
        let (subscriber, epoch) = (fingerprint(subscriber), fingerprint(epoch));
        Ok(Some(HeldPosition::from_fingerprints(subscriber, epoch, rows, writer.map(fingerprint))))
    }

    pub(super) async fn set(
        &self,
        of: &Destination<'_>,
        by: &DeliveryRequest<'_>,
        rows: u64,
    ) -> Result<()> {
        let sql = format!(
            "INSERT INTO {} VALUES ($1::oid, $2, $3, $4) ON CONFLICT (destination)
            DO UPDATE SET subscriber = $2, epoch = $3, row_count = $4",
            self.name
        );
        let (rows, epoch) = (rows as i64, by.target().epoch());
        let (subscriber, writer) = (by.target().subscriber(), by.target().writer());
        let epoch =
            writer.map_or(epoch.to_owned(), |writer| format!("{epoch}{WRITTEN_BY}{writer}"));
        let set = self.client.execute(&sql, &[&of.oid, &subscriber, &epoch, &rows]).await;
        set.map(drop).or_failure()
    }
}

fn name(beside: &TableName) -> TableName {
    TableName { schema: beside.schema.clone(), table: TABLE.to_owned() }
}
