//! The table that a subscriber writes, and its columns.

use std::time::Duration;

use tablegate_core::names::{Match, resolve};
use tablegate_core::{Error, Result};
use tokio_postgres::Client;
use tokio_postgres::error::SqlState;

use super::OrFailure;
use super::encode::Column;
use super::names::{TableName, quoted};

/// While a table has this comment, its columns' types may be changed to hold new rows.
const COMMENT: &str = "Created by Tablegate";

/// Longer than the server's default `deadlock_timeout`, after which an autovacuum gives way.
const LOCK_WAIT: &str = "1200ms";
const LOCK_PAUSE: Duration = Duration::from_millis(1800);
/// Ten minutes in all.
const LOCK_ATTEMPTS: usize = 200;

pub(super) struct Destination<'a> {
    client: &'a Client,
    pub(super) name: TableName,
    pub(super) oid: u32,
    /// Whether a subscriber created it.
    pub(super) is_own: bool,
}

/// The destination's column for one that is sent.
pub(super) struct Slot {
    /// Quoted.
    pub(super) name: String,
    pub(super) sql: String,
    /// Whether text is parsed into the type, as for an enum, and never cut or rounded.
    pub(super) parses_text: bool,
}

/// Waits for any other delivery that holds this name, even if no table has it yet.
pub(super) async fn lock(client: &Client, name: &TableName) -> Result<()> {
    let sql = "SELECT pg_advisory_xact_lock(hashtextextended('tablegate ' || $1, 0))";
    client.execute(sql, &[&name.to_string()]).await.map(drop).or_failure()
}

impl<'a> Destination<'a> {
    /// Locks the table against other deliveries, and creates it if there is none.
    pub(super) async fn open(
        client: &'a Client,
        name: TableName,
        columns: &[Column],
    ) -> Result<Self> {
        let name = name.qualified(client).await.or_failure()?;
        lock(client, &name).await?;
        let sql = "SELECT c.oid, relkind IN ('r', 'p'), obj_description(c.oid, 'pg_class')
            FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
            WHERE nspname = $1 AND relname = $2";
        let row = match client.query_opt(sql, &[&name.schema, &name.table]).await.or_failure()? {
            Some(row) => row,
            None => {
                let columns: Vec<_> = columns.iter().map(definition).collect();
                let create = format!(
                    "CREATE TABLE {name} ({}); COMMENT ON TABLE {name} IS '{COMMENT}'",
                    columns.join(", ")
                );
                client.batch_execute(&create).await.or_failure()?;
                client.query_one(sql, &[&name.schema, &name.table]).await.or_failure()?
            }
        };
        if !row.try_get::<_, bool>(1).or_failure()? {
            return Err(Error::input("it is not an ordinary table"));
        }
        let is_own = row.try_get::<_, Option<&str>>(2).or_failure()? == Some(COMMENT);
        Ok(Self { client, name, oid: row.try_get(0).or_failure()?, is_own })
    }

    /// The place for each column, or none for one that the table lacks.
    pub(super) async fn slots(&self, columns: &[Column]) -> Result<Vec<Option<Slot>>> {
        let sql = "SELECT attname, format_type(atttypid, atttypmod),
                typcategory IN ('B', 'E', 'G', 'I', 'R', 'U') OR typcategory = 'T' AND atttypmod < 0
            FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
            WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped";
        let rows = self.client.query(sql, &[&self.oid]).await.or_failure()?;
        let names: Result<Vec<&str>, _> = rows.iter().map(|row| row.try_get(0)).collect();
        let names = names.or_failure()?;
        let mut slots = Vec::new();
        for column in columns {
            let is_anothers =
                |name| name != column.name && columns.iter().any(|it| it.name == name);
            slots.push(match resolve(&column.name, names.iter().copied()) {
                Match::One(at) if !is_anothers(names[at]) => Some(Slot {
                    name: quoted(names[at]),
                    sql: rows[at].try_get(1).or_failure()?,
                    parses_text: rows[at].try_get(2).or_failure()?,
                }),
                _ => None,
            });
        }
        Ok(slots)
    }

    pub(super) async fn add(&self, columns: &[&Column]) -> Result<()> {
        let changes: Vec<_> = columns.iter().map(|it| format!("ADD {}", definition(it))).collect();
        self.alter(&changes.join(", ")).await
    }

    /// Takes back a column that [`add`](Self::add) made, unless someone has put a value in it.
    pub(super) async fn drop_if_empty(&self, column: &Column) -> Result<()> {
        let column = quoted(&column.name);
        // The first look is the slow one, and holds up nobody. Only the second is final.
        if self.is_empty(&column).await? {
            self.exclusively(&format!("LOCK TABLE {}", self.name)).await?;
            if self.is_empty(&column).await? {
                self.alter(&format!("DROP {column}")).await?;
            }
        }
        Ok(())
    }

    /// Whether the column of this quoted name has only nulls.
    pub(super) async fn is_empty(&self, column: &str) -> Result<bool> {
        let sql = format!("SELECT FROM {} WHERE {column} IS NOT NULL LIMIT 1", self.name);
        Ok(self.client.query_opt(&sql, &[]).await.or_failure()?.is_none())
    }

    pub(super) async fn alter(&self, change: &str) -> Result<()> {
        self.exclusively(&format!("ALTER TABLE {} {change}", self.name)).await
    }

    /// Runs a statement that needs the table to itself. While it waits for a slow reader, all new
    /// readers wait behind it, so it waits only briefly at a time. A session's own `lock_timeout`
    /// comes first.
    async fn exclusively(&self, statement: &str) -> Result<()> {
        let client = self.client;
        let unlimited = "SELECT WHERE current_setting('lock_timeout') = '0'";
        if client.query_opt(unlimited, &[]).await.or_failure()?.is_none() {
            return client.batch_execute(statement).await.or_failure();
        }
        let attempt = format!(
            "SAVEPOINT attempt; SET LOCAL lock_timeout = '{LOCK_WAIT}'; {statement};
            SET LOCAL lock_timeout = 0; RELEASE attempt"
        );
        for _ in 0..LOCK_ATTEMPTS {
            match client.batch_execute(&attempt).await {
                Err(error) if error.code() == Some(&SqlState::LOCK_NOT_AVAILABLE) => {
                    client
                        .batch_execute("ROLLBACK TO attempt; RELEASE attempt")
                        .await
                        .or_failure()?;
                    tokio::time::sleep(LOCK_PAUSE).await;
                }
                ended => return ended.or_failure(),
            }
        }
        Err(Error::input("its columns must change, and other sessions did not let go of it")
            .with_help("run again when no long transaction uses the table"))
    }
}

fn definition(column: &Column) -> String {
    format!("{} {}", quoted(&column.name), column.sql)
}
