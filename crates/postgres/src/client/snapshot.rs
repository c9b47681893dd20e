//! One snapshot for all the tables that a run reads from a database.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use tablegate_connector_api::Runtime;
use tablegate_core::Result;
use tokio_postgres::Client;

use super::OrFailure;
use super::connect::database_id;

/// The snapshots that have been exported, by database.
#[derive(Default)]
pub(super) struct Exported(Mutex<BTreeMap<String, Export>>);

/// A snapshot can be imported for as long as the transaction that exported it is open. That
/// transaction locks no table, so it holds up nobody.
struct Export {
    id: String,
    _connection: (Runtime, Client),
}

impl Exported {
    /// Begins a transaction on the run's snapshot of the client's database. If there is none yet,
    /// a connection from `connect` exports one.
    pub(super) fn import(
        &self,
        runtime: &Runtime,
        client: &Client,
        connect: impl FnOnce() -> Result<(Runtime, Client)>,
    ) -> Result<()> {
        let database = runtime.block_on(database_id(client))?;
        let mut exports = self.0.lock();
        let export = exports.remove(&database).map_or_else(|| export(connect()?), Ok)?;
        let begin = format!(
            "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY; SET TRANSACTION SNAPSHOT '{}'",
            export.id.replace('\'', "''")
        );
        runtime.block_on(client.batch_execute(&begin)).or_failure()?;
        exports.insert(database, export);
        Ok(())
    }

    /// Ends the client's transaction, and gives up the snapshot of its database.
    pub(super) fn discard(&self, runtime: &Runtime, client: &Client) -> Result<()> {
        runtime.block_on(client.batch_execute("ROLLBACK")).or_failure()?;
        if let Ok(database) = runtime.block_on(database_id(client)) {
            self.0.lock().remove(&database);
        }
        Ok(())
    }
}

fn export((runtime, client): (Runtime, Client)) -> Result<Export> {
    let id = runtime.block_on(async {
        let begin = "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY;
            SET LOCAL idle_in_transaction_session_timeout = 0";
        client.batch_execute(begin).await?;
        client.query_one("SELECT pg_export_snapshot()", &[]).await?.try_get::<_, String>(0)
    });
    Ok(Export { id: id.or_failure()?, _connection: (runtime, client) })
}

/// Whether the transaction's snapshot still shows the rows of every table that `select` reads. A
/// table that has since been truncated, rewritten or created would look empty.
pub(super) async fn shows_rows_of(client: &Client, select: &str) -> Result<bool> {
    // Planning locks each table and partition, so the answer stays true.
    client.batch_execute(&format!("EXPLAIN {select}")).await.or_failure()?;
    let sql = "SELECT FROM pg_locks LEFT JOIN pg_class c ON c.oid = relation
        WHERE pid = pg_backend_pid() AND locktype = 'relation' AND (c.oid IS NULL
            OR relkind IN ('r', 'm') AND relfilenode NOT IN (0, pg_relation_filenode(c.oid)))";
    Ok(client.query(sql, &[]).await.or_failure()?.is_empty())
}
