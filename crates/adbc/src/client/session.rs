//! One connection, and the few kinds of statement that are sent over it.

use std::sync::Arc;

use adbc_core::error::Result as AdbcResult;
use adbc_core::options::{InfoCode, IngestMode, OptionConnection, OptionStatement};
use adbc_core::{Connection, Optionable, Statement};
use adbc_driver_manager::{ManagedConnection, ManagedStatement};
use arrow::array::{Array, AsArray, RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use arrow::util::display::array_value_to_string;
use parking_lot::Mutex;
use tablegate_connector_api::Batches;
use tablegate_core::{Error, Result};

use super::connect::Opened;
use super::dialect::{Dialect, Table};
use crate::names::TableName;

/// Dropping it ends any transaction that was not committed.
pub(super) struct Session {
    connection: ManagedConnection,
    opened: Arc<Opened>,
    pub(super) dialect: Dialect,
}

/// The result of a query. Its fields are dropped in this order, as drivers require.
pub(super) struct Rows {
    reader: Box<dyn RecordBatchReader + Send>,
    _statement: ManagedStatement,
    opened: Arc<Opened>,
}

impl Rows {
    pub(super) fn schema(&self) -> SchemaRef {
        self.reader.schema()
    }

    pub(super) fn next(&mut self) -> Result<Option<RecordBatch>> {
        self.reader.next().transpose().map_err(|cause| self.opened.failure(cause))
    }
}

impl Session {
    pub(super) fn new(opened: Arc<Opened>, connection: ManagedConnection) -> Result<Self> {
        let mut session = Self { connection, opened, dialect: Dialect::Standard };
        session.dialect = Dialect::of(&session.vendor()?);
        if session.dialect == Dialect::Sqlite {
            // By default it does not wait at all for another writer.
            session.values("PRAGMA busy_timeout = 60000")?;
        }
        Ok(session)
    }

    fn checked<T>(&self, result: AdbcResult<T>) -> Result<T> {
        result.map_err(|cause| self.opened.failure(cause.message))
    }

    fn vendor(&self) -> Result<String> {
        let mut vendor = String::new();
        for batch in self.checked(self.connection.get_info(Some([InfoCode::VendorName].into())))? {
            let batch = batch.map_err(|cause| self.opened.failure(cause))?;
            let values = batch.columns().get(1).and_then(|it| it.as_union_opt());
            if let Some(values) = values.filter(|values| !values.is_empty()) {
                vendor = array_value_to_string(&values.value(0), 0).unwrap_or_default();
            }
        }
        Ok(vendor)
    }

    /// A name with the catalog and the schema that it leaves to the connection.
    pub(super) fn in_full(&self, name: &TableName) -> [String; 3] {
        let mut parts = name.0.iter().rev().map(|part| part.text.clone());
        let current = |key| self.connection.get_option_string(key).unwrap_or_default();
        let table = parts.next().unwrap_or_default();
        let schema = parts.next().filter(|it| self.dialect != Dialect::Sqlite || it != "main");
        let schema = schema.unwrap_or_else(|| current(OptionConnection::CurrentSchema));
        [parts.next().unwrap_or_else(|| current(OptionConnection::CurrentCatalog)), schema, table]
    }

    fn statement(&mut self) -> Result<ManagedStatement> {
        let statement = self.connection.new_statement();
        self.checked(statement)
    }

    pub(super) fn query(&mut self, sql: &str) -> Result<Rows> {
        let mut statement = self.statement()?;
        let reader =
            self.checked(statement.set_sql_query(sql).and_then(|()| statement.execute()))?;
        Ok(Rows { reader, _statement: statement, opened: self.opened.clone() })
    }

    /// A small result as text, row by row. A null is empty.
    pub(super) fn values(&mut self, sql: &str) -> Result<Vec<Vec<String>>> {
        let (mut rows, mut values) = (self.query(sql)?, Vec::new());
        while let Some(batch) = rows.next()? {
            for row in 0..batch.num_rows() {
                let cells = batch.columns().iter().map(|array| array_value_to_string(array, row));
                values.push(cells.collect::<Result<_, _>>().map_err(|it| self.opened.failure(it))?);
            }
        }
        Ok(values)
    }

    /// The columns of a table or a subquery, as the driver gives them.
    pub(super) fn schema(&mut self, from: &str) -> Result<SchemaRef> {
        let mut rows = self.query(&format!("SELECT * FROM {from} WHERE 1 = 0"))?;
        while rows.next()?.is_some() {}
        Ok(rows.schema())
    }

    pub(super) fn count(&mut self, table: &Table) -> Result<u64> {
        let count = self.values(&format!("SELECT count(*) FROM {table}"))?.concat().concat();
        count.parse().map_err(|cause| self.opened.failure(cause))
    }

    pub(super) fn execute(&mut self, sql: &str) -> Result<()> {
        let mut statement = self.statement()?;
        self.checked(statement.set_sql_query(sql).and_then(|()| statement.execute_update()))
            .map(drop)
    }

    pub(super) fn ingest(
        &mut self,
        table: &Table,
        mode: IngestMode,
        schema: SchemaRef,
        batches: Batches,
    ) -> Result<()> {
        // A driver reports our error in its own words, or takes it for the end of the rows.
        let fault = Arc::new(Mutex::new(None));
        let kept = fault.clone();
        let batches = batches.map(move |batch| {
            batch.map_err(|error: Error| {
                *kept.lock() = Some(error);
                ArrowError::ComputeError("the rows broke off".into())
            })
        });
        let mut statement = self.statement()?;
        let ingest = || {
            let keys = [
                OptionStatement::TargetTable,
                OptionStatement::TargetDbSchema,
                OptionStatement::TargetCatalog,
            ];
            let mut parts = [&table.name].into_iter().chain(table.above.iter().rev()).zip(keys);
            parts.try_for_each(|(part, key)| match (self.dialect, key) {
                (Dialect::Sqlite, OptionStatement::TargetDbSchema) => {
                    statement.set_option(OptionStatement::TargetCatalog, part.as_str().into())
                }
                (_, key) => statement.set_option(key, part.as_str().into()),
            })?;
            statement.set_option(OptionStatement::IngestMode, mode.into())?;
            statement.bind_stream(Box::new(RecordBatchIterator::new(batches, schema)))?;
            statement.execute_update()
        };
        let ingested = ingest();
        fault.lock().take().map_or_else(|| self.checked(ingested).map(drop), Err)
    }

    /// While it is off, nothing takes effect until a [`commit`](Self::commit).
    pub(super) fn set_autocommit(&mut self, is_on: bool) -> Result<()> {
        let set =
            self.connection.set_option(OptionConnection::AutoCommit, is_on.to_string().into());
        self.checked(set)
    }

    pub(super) fn commit(&mut self) -> Result<()> {
        let committed = self.connection.commit();
        self.checked(committed)
    }

    pub(super) fn rollback(&mut self) {
        // If this fails, the connection is lost, and so is its transaction.
        let _ = self.connection.rollback();
    }
}
