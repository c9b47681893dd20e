//! A position as application transactions, which checkpoints keep. Each holds one number.

use chrono::Utc;
use deltalake::kernel::{Action, EagerSnapshot, Transaction};
use deltalake::logstore::LogStore;
use tablegate_connector_api::{DeliveryRequest, HeldPosition, fingerprint};
use tablegate_core::Result;

use super::failure;

const SUBSCRIBER: &str = "tablegate.subscriber";
const EPOCH: &str = "tablegate.epoch";
const ROWS: &str = "tablegate.rows";
const WRITER: &str = "tablegate.writer";
/// Says which epoch and count the writer belongs to. Release 0.1.0 changes those two, and leaves
/// the writer of an earlier position in place.
const SEAL: &str = "tablegate.seal";

/// The table's position, if it has one.
pub(super) async fn held(
    table: &EagerSnapshot,
    log: &dyn LogStore,
) -> Result<Option<HeldPosition>> {
    let get = async |id| table.transaction_version(log, id).await.map_err(failure);
    let Some(subscriber) = get(SUBSCRIBER).await? else { return Ok(None) };
    let Some((epoch, rows)) = get(EPOCH).await?.zip(get(ROWS).await?) else { return Ok(None) };
    let is_sealed = get(SEAL).await? == Some(seal(epoch, rows));
    let writer = get(WRITER).await?.filter(|_| is_sealed);
    Ok(Some(HeldPosition::from_fingerprints(subscriber, epoch, rows as u64, writer)))
}

/// Whether the table drops application transactions that have not been written for a while.
pub(super) fn expires(table: &EagerSnapshot) -> bool {
    table.metadata().configuration().contains_key("delta.setTransactionRetentionDuration")
}

/// Each has its time, because in a table where they expire Spark drops one with none at once.
pub(super) fn actions(delivery: &DeliveryRequest<'_>, rows: u64) -> [Action; 5] {
    let (epoch, rows) = (fingerprint(delivery.target().epoch()), rows as i64);
    let writer = delivery.target().writer();
    let (writer, seal) = writer.map_or((0, 0), |writer| (fingerprint(writer), seal(epoch, rows)));
    let (subscriber, now) =
        (fingerprint(delivery.target().subscriber()), Utc::now().timestamp_millis());
    [(SUBSCRIBER, subscriber), (EPOCH, epoch), (ROWS, rows), (WRITER, writer), (SEAL, seal)]
        .map(|(id, number)| Action::Txn(Transaction::new_with_last_update(id, number, Some(now))))
}

fn seal(epoch: i64, rows: i64) -> i64 {
    fingerprint(&format!("{epoch} {rows}"))
}
