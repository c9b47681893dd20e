//! Delivers rows and their position in one transaction.

use std::sync::Arc;

use adbc_core::options::IngestMode;
use arrow::array::RecordBatch;
use arrow::datatypes::{Field, Schema, SchemaRef};
use tablegate_connector_api::convert::in_column;
use tablegate_connector_api::{DeliveryRequest, Start};
use tablegate_core::names::{Match, resolve};
use tablegate_core::{Error, Result};

use super::connect::Settings;
use super::dialect::{Dialect, Table};
use super::positions::Slot;
use super::session::Session;
use super::{postgres, sqlite, types};
use crate::Sink;
use crate::names::TableName;

const REBUILD: &str = "change the destination, or drop it so that the next run creates it anew";

pub(crate) fn deliver(sink: &Sink, request: &DeliveryRequest<'_>) -> Result<()> {
    let mut session = Settings::of(&sink.database(), request.base())?.open()?.session()?;
    let table = session.dialect.table(&TableName::parse(&sink.to_table)?)?;
    session.set_autocommit(false).and_then(|()| session.set_autocommit(true)).map_err(|error| {
        error.context("its driver has no transactions, so a failed delivery could not be undone")
    })?;
    // Some databases end a transaction at a `CREATE`, so the tables are made before it.
    if session.schema(&table.to_string()).is_err() {
        create(&mut session, &table, request.schema())?;
    }
    let slot = Slot::of(&mut session, &table)?;
    session.set_autocommit(false)?;
    write(&mut session, &table, &slot, request).inspect_err(|_| session.rollback())
}

fn create(session: &mut Session, table: &Table, schema: &Schema) -> Result<()> {
    let fields = schema.fields().iter().map(|field| {
        session.dialect.check(field.name())?;
        if session.dialect == Dialect::Sqlite && field.data_type().is_nested() {
            return Err(Error::input(format!(
                "SQLite has no type for the nested column `{}`",
                field.name()
            )));
        }
        Ok(Field::new(field.name(), types::created_as(field.data_type(), session.dialect), true))
    });
    let schema = Arc::new(Schema::new(fields.collect::<Result<Vec<_>>>()?));
    let created = session.ingest(table, IngestMode::Create, schema, Box::new(std::iter::empty()));
    // Another delivery may have been first.
    created.or_else(|error| session.schema(&table.to_string()).map(drop).or(Err(error)))
}

fn write(
    session: &mut Session,
    table: &Table,
    slot: &Slot,
    request: &DeliveryRequest<'_>,
) -> Result<()> {
    let held = slot.lock(session)?;
    // A position outlives a table that was dropped or emptied.
    let before = session.count(table)?;
    let has_rows = before > 0;
    let Some(start) = request.start(held.filter(|_| has_rows), || Ok(has_rows))? else {
        session.rollback();
        return Ok(());
    };
    let (columns, schema) = layout(session, table, request.schema())?;
    if start == Start::Afresh && has_rows {
        if session.dialect == Dialect::Postgres {
            postgres::refuse_cascade(session, table)?;
        }
        session.execute(&format!("DELETE FROM {table}"))?;
    }
    let (dialect, wanted) = (session.dialect, schema.clone());
    let rows = request.rows(start)?.map(move |batch| {
        let batch = batch?;
        let arrays = columns.iter().zip(wanted.fields()).map(|(&column, field)| {
            types::sent(batch.column(column), field.data_type(), dialect)
                .map_err(|error| in_column(field.name())(error).with_help(REBUILD))
        });
        RecordBatch::try_new(wanted.clone(), arrays.collect::<Result<_>>()?)
            .map_err(|cause| Error::input("the rows do not fit their schema").with_detail(cause))
    });
    session.ingest(table, IngestMode::Append, schema, Box::new(rows))?;
    let (found, sent) = (session.count(table)?, request.target().rows() - start.offset());
    // Others may add rows of their own to a table that is appended to.
    let is_whole = if start == Start::Afresh { found == sent } else { found >= before + sent };
    if !is_whole {
        return Err(Error::input(format!("it would hold {found} rows after {sent} were sent"))
            .with_help("look for a trigger, a policy or a constraint that keeps or drops rows"));
    }
    slot.set(session, request.target())?;
    session.commit()
}

/// Our columns in the destination's order, and their names and types there. Drivers match columns by
/// position, round values, or copy the bytes of one type into a column of another.
fn layout(session: &mut Session, table: &Table, ours: &Schema) -> Result<(Vec<usize>, SchemaRef)> {
    let theirs = session.schema(&table.to_string())?;
    let declared = match session.dialect {
        Dialect::Sqlite => sqlite::declared(session, table)?,
        Dialect::Postgres => postgres::time_precisions(session, table)?,
        _ => Vec::new(),
    };
    let mut columns = Vec::new();
    for (column, field) in ours.fields().iter().enumerate() {
        let (name, sent) = (field.name(), field.data_type());
        let Match::One(at) = resolve(name, theirs.fields().iter().map(|it| it.name().as_str()))
        else {
            return Err(Error::input(format!("it has no column `{name}`")).with_help(REBUILD));
        };
        let own = theirs.field(at);
        let data_type = match declared.iter().find(|(name, _)| name == own.name()) {
            Some((_, declared)) if session.dialect == Dialect::Sqlite => {
                sqlite::affinity(declared, sent)
            }
            Some((_, digits)) => postgres::with_precision(own.data_type(), digits),
            None => types::read_as(own),
        };
        let is_special = own.extension_type_name().is_some() && !data_type.is_numeric();
        if is_special
            || types::is_opaque(own)
            || !types::can_hold(&data_type, sent, session.dialect)
        {
            let found = own.extension_type_name().map_or(data_type.to_string(), String::from);
            return Err(Error::input(format!(
                "its column `{name}` is {found}, which cannot take {sent}"
            ))
            .with_help(REBUILD));
        }
        columns.push((at, column, Field::new(own.name(), data_type, true)));
    }
    columns.sort_by_key(|(at, ..)| *at);
    let (order, fields): (_, Vec<_>) = columns.into_iter().map(|it| (it.1, it.2)).unzip();
    Ok((order, Arc::new(Schema::new(fields))))
}
