//! Streams a table or a query.

use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Schema, SchemaRef};
use futures::TryStreamExt;
use tablegate_connector_api::convert::in_column;
use tablegate_connector_api::{Batches, Runtime, SourceContext, SourceTable, batches};
use tablegate_core::{Code, Error, Result, Warning};
use tokio_postgres::binary_copy::BinaryCopyOutStream;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type;
use tokio_postgres::{Client, Column};

use super::connect::connect;
use super::names::TableName;
use super::snapshot::Exported;
use super::{OrFailure, decode, settings, snapshot};
use crate::Source;

const BATCH_ROWS: usize = 8192;
const BATCH_BYTES: usize = 8 << 20;

/// A statement's snapshot is then taken after its locks. One taken before would see a table that
/// another session is refilling after `TRUNCATE` as empty.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED, READ ONLY";

const FORMATS: &str = "SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = iso_8601; SET LOCAL extra_float_digits = 3";

/// How many shared snapshots a read tries before it takes one of its own.
const SHARED_ATTEMPTS: usize = 2;

struct Table {
    source: Source,
    base: PathBuf,
    schema: SchemaRef,
    warnings: Vec<Warning>,
    snapshots: Option<Arc<Exported>>,
}

impl SourceTable for Table {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn warnings(&self) -> Vec<Warning> {
        self.warnings.clone()
    }

    fn read(&self, _: usize) -> Result<Batches> {
        self.source.read(&self.base, self.schema(), self.snapshots.as_deref())
    }
}

impl Source {
    pub(crate) fn check(&self) -> Result<()> {
        Error::all(
            [settings::validate(&self.url).err(), self.query_text().err()].into_iter().flatten(),
        )
    }

    pub(crate) fn prepare(&self, context: &SourceContext<'_>) -> Result<Box<dyn SourceTable>> {
        let (base, query) = (context.base(), self.query_text()?);
        let (runtime, client) = connect(&self.url, base)?;
        runtime.block_on(client.batch_execute(BEGIN)).or_failure()?;
        let (schema, select) = runtime.block_on(describe(&client, &query))?;
        let mut warnings = Vec::new();
        if !self.allow_row_security && runtime.block_on(has_row_security(&client, &select))? {
            let message = "row-level security may hide rows from this role, and those are not \
                checked; use a role that bypasses it, or set `allow_row_security: true`";
            warnings
                .push(Warning::coded(Code::Unchecked, message).settled_by("allow_row_security"));
        }
        // Sharing a snapshot takes one more connection, which a lone table does without.
        let (source, base, snapshots) = (self.clone(), base.to_owned(), context.shared());
        Ok(Box::new(Table { source, base, schema, warnings, snapshots }))
    }

    fn query_text(&self) -> Result<String> {
        match (&self.table, &self.query) {
            (Some(name), None) => Ok(format!("SELECT * FROM {}", TableName::parse(name)?)),
            (None, Some(sql)) => match sql.trim_end_matches([';', ' ', '\t', '\r', '\n']) {
                "" => Err(Error::project("the query is empty").about("query")),
                sql => Ok(sql.to_owned()),
            },
            _ => {
                Err(Error::project("a database source takes either `table` or `query`")
                    .about("url"))
            }
        }
    }

    /// Begins the transaction of a read, on the run's snapshot if that can show the rows, and
    /// describes the query in it.
    fn begin(
        &self,
        runtime: &Runtime,
        client: &Client,
        base: &Path,
        snapshots: Option<&Exported>,
    ) -> Result<(SchemaRef, String)> {
        let query = self.query_text()?;
        for exported in snapshots.into_iter().cycle().take(SHARED_ATTEMPTS) {
            // A pooler or a limit on connections may not allow a snapshot to be shared.
            if exported.import(runtime, client, || connect(&self.url, base)).is_ok() {
                let (schema, select) = runtime.block_on(describe(client, &query))?;
                if runtime.block_on(snapshot::shows_rows_of(client, &select))? {
                    return Ok((schema, select));
                }
            }
            exported.discard(runtime, client)?;
        }
        runtime.block_on(client.batch_execute(BEGIN)).or_failure()?;
        runtime.block_on(describe(client, &query))
    }

    fn read(
        &self,
        base: &Path,
        schema: SchemaRef,
        snapshots: Option<&Exported>,
    ) -> Result<Batches> {
        let (runtime, client) = connect(&self.url, base)?;
        let (found, select) = self.begin(&runtime, &client, base, snapshots)?;
        let mut rows = runtime.block_on(async {
            if found != schema {
                return Err(Error::input("its columns changed during the run"));
            }
            let copy = format!("COPY ({select}) TO STDOUT (FORMAT binary)");
            let stream = client.copy_out(&copy).await.or_failure()?;
            let raw = vec![Type::BYTEA; schema.fields().len()];
            Ok(Some(Box::pin(BinaryCopyOutStream::new(stream, &raw))))
        })?;
        Ok(batches(move || {
            let _keeps_the_connection = &client;
            runtime.block_on(next_batch(&mut rows, &schema))
        }))
    }
}

/// Gives the query's schema, and a `SELECT` that sends it in that form.
async fn describe(client: &Client, query: &str) -> Result<(SchemaRef, String)> {
    client.batch_execute(FORMATS).await.or_failure()?;
    // Only one whole statement can be prepared, so it cannot reach out of the parentheses below.
    let statement = client.prepare(query).await.or_failure()?;
    let (mut fields, mut aliases, mut values) = (Vec::new(), Vec::new(), Vec::new());
    for (index, column) in statement.columns().iter().enumerate() {
        let name = column.name().trim();
        let alias = format!("c{index}");
        let (mut field, mut value) =
            decode::field(name, &alias, column.type_(), column.type_modifier());
        if matches!(field.data_type(), DataType::List(_)) && is_matrix(client, column).await? {
            (field, value) = decode::text(name, &alias, column.type_());
        }
        if statement.columns()[..index].iter().any(|other| other.name().trim() == name) {
            return Err(Error::input(format!("two columns are named `{name}`")));
        }
        fields.push(field);
        aliases.push(alias);
        values.push(value);
    }
    if fields.is_empty() {
        return Err(Error::input("it has no columns"));
    }
    let select = format!("SELECT {} FROM ({query}\n) q({})", values.join(", "), aliases.join(", "));
    client.prepare(&select).await.or_failure()?;
    Ok((Arc::new(Schema::new(fields)), select))
}

/// Whether a policy applies to any table that `select` reads, also through a view. With
/// `row_security` off, the server refuses such a statement. The transaction is of no use afterwards.
async fn has_row_security(client: &Client, select: &str) -> Result<bool> {
    client.batch_execute("SET LOCAL row_security = off").await.or_failure()?;
    match client.prepare(select).await {
        Err(error) if error.code() == Some(&SqlState::INSUFFICIENT_PRIVILEGE) => Ok(true),
        prepared => prepared.map(|_| false).or_failure(),
    }
}

/// Whether a table declares the column with several dimensions, as in `int[][]`.
async fn is_matrix(client: &Client, column: &Column) -> Result<bool> {
    let sql = "SELECT FROM pg_attribute WHERE attrelid = $1 AND attnum = $2 AND attndims > 1";
    let found = client.query_opt(sql, &[&column.table_oid(), &column.column_id()]).await;
    Ok(found.or_failure()?.is_some())
}

/// Takes the stream away at its end, after which it must not be polled.
async fn next_batch(
    stream: &mut Option<Pin<Box<BinaryCopyOutStream>>>,
    schema: &SchemaRef,
) -> Result<Option<RecordBatch>> {
    let width = schema.fields().len();
    let (mut rows, mut bytes) = (Vec::new(), 0);
    while let Some(open) =
        stream.as_mut().filter(|_| rows.len() < BATCH_ROWS && bytes < BATCH_BYTES)
    {
        let Some(row) = open.try_next().await.or_failure()? else {
            *stream = None;
            break;
        };
        for index in 0..width {
            bytes += row.try_get::<Option<&[u8]>>(index).or_failure()?.map_or(0, <[u8]>::len);
        }
        rows.push(row);
    }
    if rows.is_empty() {
        return Ok(None);
    }
    let columns = schema.fields().iter().enumerate().map(|(index, field)| {
        let cells: Result<Vec<_>, _> = rows.iter().map(|row| row.try_get(index)).collect();
        decode::decode(&cells.or_failure()?, field.data_type()).map_err(in_column(field.name()))
    });
    let batch = RecordBatch::try_new(schema.clone(), columns.collect::<Result<_>>()?);
    batch.map(Some).map_err(|cause| Error::input(cause.to_string()))
}
