//! Delivers rows in one transaction.

use std::io::Cursor;
use std::pin::pin;

use futures::SinkExt;
use tablegate_connector_api::convert::in_column;
use tablegate_connector_api::{Batches, DeliveryRequest, Runtime, SinkConnector, Start};
use tablegate_core::{Error, Result};
use tokio_postgres::Client;
use tokio_postgres::types::Type;

use super::clear::{clear, has_rows};
use super::connect::connect;
use super::destination::{Destination, Slot};
use super::encode::{Column, HEADER, TRAILER, encode};
use super::names::TableName;
use super::positions::Positions;
use super::{OrFailure, failure, settings};
use crate::Sink;

/// Each statement must see what the last holder of the lock committed.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL TimeZone = UTC; SET LOCAL DateStyle = ISO; SET LOCAL extra_float_digits = 3";

/// Binary COPY needs the exact types, so rows for a table with others wait here.
const STAGE: &str = "pg_temp.tablegate_stage";

#[derive(PartialEq)]
enum Written {
    All,
    /// Nothing, because a column of a table that we created needs another type. All its rows must be sent.
    Outgrown,
}

impl Sink {
    pub(crate) fn check(&self) -> Result<()> {
        let faults = [settings::validate(&self.url).err(), TableName::parse(&self.to_table).err()];
        Error::all(faults.into_iter().flatten())
    }

    pub(crate) fn send(&self, delivery: &DeliveryRequest<'_>) -> Result<()> {
        let columns = delivery.schema().fields().iter().map(|field| Column::new(field));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let mut added = Vec::new();
        let mut delivered = self.write(delivery, &columns, &mut added, false);
        if delivered == Ok(Written::Outgrown) {
            delivered = self.write(delivery, &columns, &mut added, true);
        }
        if delivered.is_err() && !added.is_empty() {
            // An empty column that stays behind does no harm, so the first error is the one to tell.
            let _ = self.take_back(delivery, &added);
        }
        delivered.map(drop)
    }

    fn begin<'c>(
        &self,
        runtime: &Runtime,
        client: &'c Client,
        columns: &[Column],
    ) -> Result<Destination<'c>> {
        runtime.block_on(client.batch_execute(BEGIN)).or_failure()?;
        runtime.block_on(Destination::open(client, TableName::parse(&self.to_table)?, columns))
    }

    fn take_back(&self, delivery: &DeliveryRequest<'_>, added: &[&Column]) -> Result<()> {
        let (runtime, client) = &connect(&self.url, delivery.base())?;
        let table = self.begin(runtime, client, &[])?;
        added.iter().try_for_each(|column| runtime.block_on(table.drop_if_empty(column)))?;
        runtime.block_on(client.batch_execute("COMMIT")).or_failure()
    }

    /// An early return closes the connection, which rolls back all but the columns in `added`.
    fn write<'c>(
        &self,
        delivery: &DeliveryRequest<'_>,
        columns: &'c [Column],
        added: &mut Vec<&'c Column>,
        resends: bool,
    ) -> Result<Written> {
        let (runtime, client) = &connect(&self.url, delivery.base())?;
        let (table, positions, start, slots) = loop {
            let table = self.begin(runtime, client, columns)?;
            let (positions, start) = if self.appends() {
                let positions = runtime.block_on(Positions::create(client, &table.name))?;
                let held =
                    runtime.block_on(positions.held(&table, delivery.target().subscriber()))?;
                let start =
                    delivery.start(held, || runtime.block_on(has_rows(client, table.oid)))?;
                (Some(positions), start)
            } else {
                (runtime.block_on(Positions::find(client, &table.name))?, Some(Start::Afresh))
            };
            let Some(start) = start.map(|start| if resends { Start::Afresh } else { start }) else {
                return Ok(Written::All);
            };
            let slots = runtime.block_on(table.slots(columns))?;
            let lacking = columns.iter().zip(&slots).filter(|(_, slot)| slot.is_none());
            let lacking: Vec<_> = lacking.map(|(column, _)| column).collect();
            if lacking.is_empty() {
                break (table, positions, start, Vec::from_iter(slots.into_iter().flatten()));
            }
            // Adding a column locks readers out until the commit, so it gets a commit of its own.
            runtime.block_on(table.add(&lacking))?;
            runtime.block_on(client.batch_execute("COMMIT")).or_failure()?;
            added.extend(lacking);
        };
        if start == Start::Afresh {
            runtime.block_on(clear(client, table.oid, &table.name.to_string()))?;
        }
        let batches = delivery.rows(start)?;
        let into = format!("{} ({})", table.name, listed(slots.iter().map(|it| it.name.clone())));
        let rows = if slots.iter().zip(columns).all(|(slot, column)| slot.sql == column.sql) {
            copy(runtime, client, &into, columns, batches)?
        } else {
            let staged =
                listed(columns.iter().enumerate().map(|(at, it)| format!("c{at} {}", it.sql)));
            let create = format!("CREATE TEMP TABLE {STAGE} ({staged}) ON COMMIT DROP");
            runtime.block_on(client.batch_execute(&create)).or_failure()?;
            let rows = copy(runtime, client, STAGE, columns, batches)?;
            if runtime.block_on(unstage(client, &table, &into, columns, &slots, start, resends))?
                == Written::Outgrown
            {
                return Ok(Written::Outgrown);
            }
            rows
        };
        runtime.block_on(async {
            if let Some(positions) = positions {
                positions.set(&table, delivery, start.offset() + rows).await?;
            }
            client.batch_execute("COMMIT").await.or_failure().map(|()| Written::All)
        })
    }
}

/// Counts the rows. They are fetched outside the runtime, as their maker may block on its own.
fn copy(
    runtime: &Runtime,
    client: &Client,
    into: &str,
    columns: &[Column],
    batches: Batches,
) -> Result<u64> {
    let sql = format!("COPY {into} FROM STDIN (FORMAT binary)");
    let mut sink = pin!(runtime.block_on(client.copy_in(&sql)).or_failure()?);
    let mut send = |bytes: Vec<u8>| runtime.block_on(sink.send(Cursor::new(bytes))).or_failure();
    let mut rows = 0;
    send(HEADER.to_vec())?;
    for batch in batches {
        let batch = batch?;
        send(encode(&batch, columns)?)?;
        rows += batch.num_rows() as u64;
    }
    send(TRAILER.to_vec())?;
    runtime.block_on(sink.finish()).or_failure()?;
    Ok(rows)
}

/// Moves the staged rows to the table, as its types, if no value changes.
async fn unstage(
    client: &Client,
    table: &Destination<'_>,
    into: &str,
    columns: &[Column],
    slots: &[Slot],
    start: Start,
    resends: bool,
) -> Result<Written> {
    let mut values = Vec::new();
    for (at, (column, slot)) in columns.iter().zip(slots).enumerate() {
        let mut sql = &slot.sql;
        let misfit = fits(client, at, column, slot).await.err();
        if let Some(misfit) = misfit.clone().filter(|_| !table.is_own) {
            let change = format!(
                "ALTER TABLE {} ALTER {1} TYPE {2} USING {1}::{2}",
                table.name, slot.name, column.sql
            );
            return Err(in_column(&column.name)(misfit)
                .with_help(format!("change the type on one side, as with `{change}`")));
        }
        if misfit.is_some() {
            client.batch_execute("ROLLBACK TO fits").await.or_failure()?;
        }
        // A column that was text for want of a value takes the type of its first values.
        let may_be_blank = table.is_own
            && slot.sql == "text"
            && column.sql != "text"
            && (resends || start != Start::Afresh);
        if misfit.is_some() || may_be_blank && table.is_empty(&slot.name).await? {
            if start != Start::Afresh {
                return Ok(Written::Outgrown);
            }
            sql = &column.sql;
            let change = format!("ALTER {} TYPE {sql} USING NULL", slot.name);
            table.alter(&change).await.map_err(in_column(&column.name))?;
        }
        values.push(format!("c{at}::{sql}"));
    }
    let sql = format!(
        "INSERT INTO {into} OVERRIDING SYSTEM VALUE SELECT {} FROM {STAGE}",
        values.join(", ")
    );
    client.batch_execute(&sql).await.or_failure().map(|()| Written::All)
}

/// Whether each staged value of a column comes back from the slot's type as it was.
async fn fits(client: &Client, at: usize, column: &Column, slot: &Slot) -> Result<()> {
    let (from, to) = (&column.sql, &slot.sql);
    if from == to {
        return Ok(());
    }
    let changed = match column.scalar {
        Type::TEXT | Type::JSON if slot.parses_text => {
            format!("c{at}::{to} IS NULL AND c{at} IS NOT NULL")
        }
        // A cast from `char(n)` drops the padding, and `concat` keeps it.
        Type::TEXT if from == "text" => {
            format!("c{at} NOT IN (c{at}::{to}::text, concat(c{at}::{to}))")
        }
        _ => format!("c{at}::{to}::{from}::text <> c{at}::text"),
    };
    client.batch_execute("SAVEPOINT fits").await.or_failure()?;
    let sql = format!("SELECT c{at}::text FROM {STAGE} WHERE {changed} LIMIT 1");
    let detail = match client.query_opt(&sql, &[]).await {
        Ok(None) => return client.batch_execute("RELEASE fits").await.or_failure(),
        Ok(Some(row)) => row.try_get::<_, String>(0).or_failure()?,
        Err(error) => {
            error.as_db_error().map(|it| it.message().to_owned()).ok_or(failure(error))?
        }
    };
    Err(Error::input(format!("its type there, {to}, does not hold every {from} as it is"))
        .with_detail(detail))
}

fn listed(parts: impl Iterator<Item = String>) -> String {
    parts.collect::<Vec<_>>().join(", ")
}
