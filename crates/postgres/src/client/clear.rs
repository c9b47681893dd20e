//! Removes a destination's rows, and no others.

use tablegate_core::{Error, Result};
use tokio_postgres::Client;

use super::OrFailure;

/// The table `$1`, with the partitions and heirs that a statement on it also reaches.
const TREE: &str = "WITH RECURSIVE tree(id) AS (SELECT $1::oid
    UNION SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = id)";

/// Whether a table has rows. For a role that may not read it, any stored page counts as rows.
pub(super) async fn has_rows(client: &Client, table: u32) -> Result<bool> {
    if let Some(found) = has_visible_rows(client, table).await? {
        return Ok(found);
    }
    let sql = format!("{TREE} SELECT FROM tree WHERE pg_relation_size(id) > 0");
    Ok(!client.query(&sql, &[&table]).await.or_failure()?.is_empty())
}

/// Gives no answer if the role may not read the table.
async fn has_visible_rows(client: &Client, table: u32) -> Result<Option<bool>> {
    let sql = "SELECT $1::oid::regclass::text FROM pg_class WHERE oid = $1
        AND has_any_column_privilege(oid, 'SELECT') AND has_schema_privilege(relnamespace, 'USAGE')";
    let Some(row) = client.query_opt(sql, &[&table]).await.or_failure()? else { return Ok(None) };
    let sql = format!("SELECT FROM {} LIMIT 1", row.try_get::<_, &str>(0).or_failure()?);
    Ok(Some(client.query_opt(&sql, &[]).await.or_failure()?.is_some()))
}

/// Uses `DELETE`, because `TRUNCATE` would block readers and show older snapshots an empty table.
pub(super) async fn clear(client: &Client, table: u32, name: &str) -> Result<()> {
    // Even a `DELETE` of nothing needs the privilege, and in a publication a replica identity.
    if !has_rows(client, table).await? && !has_row_security(client, table).await? {
        return Ok(());
    }
    refuse_side_effects(client, table).await?;
    client.batch_execute(&format!("DELETE FROM {name}")).await.or_failure()?;
    let rows_stay = match has_visible_rows(client, table).await? {
        Some(found) => found,
        None => may_skip_deletes(client, table).await?,
    };
    if rows_stay {
        return Err(Error::input(
            "a trigger, a rule or a policy keeps its old rows from being deleted, so the new rows \
             would be added to them",
        )
        .with_help("deliver to a table from which `DELETE` removes every row"));
    }
    Ok(())
}

/// Whether policies let the role delete rows that they may hide from it.
async fn has_row_security(client: &Client, table: u32) -> Result<bool> {
    let sql =
        "SELECT WHERE row_security_active($1::oid) AND has_table_privilege($1::oid, 'DELETE')";
    Ok(client.query_opt(sql, &[&table]).await.or_failure()?.is_some())
}

async fn refuse_side_effects(client: &Client, table: u32) -> Result<()> {
    let refusal = |other: &str, cause: &str| {
        Error::input(format!("replacing its rows would change `{other}`, {cause}"))
            .with_help("deliver to a table of its own")
    };
    let heirs = format!(
        "{TREE} SELECT id, id::regclass::text FROM tree JOIN pg_class c ON c.oid = id
        WHERE id <> $1 AND NOT relispartition"
    );
    for heir in client.query(&heirs, &[&table]).await.or_failure()? {
        if has_rows(client, heir.try_get(0).or_failure()?).await? {
            return Err(refusal(heir.try_get(1).or_failure()?, "which inherits from it"));
        }
    }
    let cascades = format!(
        "{TREE} SELECT conrelid::regclass::text FROM pg_constraint
        WHERE confrelid IN (TABLE tree) AND conrelid NOT IN (TABLE tree)
            AND confdeltype IN ('c', 'n', 'd') LIMIT 1"
    );
    match client.query_opt(&cascades, &[&table]).await.or_failure()? {
        Some(row) => Err(refusal(row.try_get(0).or_failure()?, "by a foreign key")),
        None => Ok(()),
    }
}

/// Whether a rule takes the place of `DELETE`, or a trigger runs before each row is deleted.
async fn may_skip_deletes(client: &Client, table: u32) -> Result<bool> {
    // The bits 1, 2 and 8 of `tgtype` mean "for each row", "before" and "on delete".
    let sql = format!(
        "{TREE} SELECT FROM pg_trigger
            WHERE tgrelid IN (TABLE tree) AND (tgtype::int & 11) = 11 AND tgenabled <> 'D'
        UNION ALL SELECT FROM pg_rewrite WHERE ev_class = $1 AND ev_type = '4' AND is_instead"
    );
    Ok(!client.query(&sql, &[&table]).await.or_failure()?.is_empty())
}
