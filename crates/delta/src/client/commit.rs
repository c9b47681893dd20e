//! Writes one record of a table's log.
//!
//! The library's own commit is not used. It escapes the path of a removed file anew, so that the
//! path no longer equals the one that Spark added. It also refuses features that a table lists and
//! does not use, and reports a failed checkpoint as a failed commit.

use std::collections::HashMap;

use deltalake::DeltaTable;
use deltalake::checkpoints::{cleanup_metadata, create_checkpoint};
use deltalake::kernel::transaction::{CommitData, PROTOCOL, TransactionError};
use deltalake::kernel::{Action, EagerSnapshot, Snapshot, Version};
use deltalake::logstore::{CommitOrBytes, LogStoreRef};
use deltalake::protocol::DeltaOperation;
use deltalake::table::config::TablePropertiesExt;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use tablegate_connector_api::Runtime;
use tablegate_core::Result;

use super::{failure, plain};

/// Refuses a table that asks of its writers something that is not done here.
pub(super) fn check_features(table: &EagerSnapshot) -> Result<()> {
    let schema = serde_json::to_string(&*table.schema()).map_err(plain)?;
    let properties = table.metadata().configuration();
    let is_unused = |feature: &str| match feature {
        "invariants" => !schema.contains("\"delta.invariants\":"),
        "generatedColumns" => !schema.contains("\"delta.generationExpression\":"),
        "identityColumns" => !schema.contains("\"delta.identity."),
        "checkConstraints" => !properties.keys().any(|key| key.starts_with("delta.constraints.")),
        "changeDataFeed" => table.table_properties().enable_change_data_feed != Some(true),
        _ => false,
    };
    // Writer version 2 allows invariants without listing the feature.
    if !is_unused("invariants") {
        return Err(plain("a column has an invariant, which cannot be checked"));
    }
    match PROTOCOL.can_write_to(table) {
        Err(TransactionError::UnsupportedTableFeatures(mut features)) => {
            features.retain(|feature| !is_unused(feature.as_ref()));
            match features.is_empty() {
                true => Ok(()),
                false => Err(plain(TransactionError::UnsupportedTableFeatures(features))),
            }
        }
        checked => checked.map_err(plain),
    }
}

/// The actions that remove every file of the table, each under the very path that added it.
pub(super) fn removals(
    runtime: &Runtime,
    log: &LogStoreRef,
    table: &EagerSnapshot,
) -> Result<Vec<Value>> {
    let snapshot = runtime.block_on(Snapshot::try_new(&**log, Some(table.version())));
    let scan = snapshot.map_err(failure)?.scan_builder().build().map_err(failure)?;
    let scan = scan.snapshot().clone().scan_builder().build().map_err(failure)?;
    let engine = runtime.block_on(async { log.engine(None) });
    let mut logged = Vec::new();
    for part in scan.scan_metadata(&*engine).map_err(failure)? {
        let listed =
            part.and_then(|part| part.visit_scan_files(logged, |all, file| all.push(file.path)));
        logged = listed.map_err(failure)?;
    }
    if !logged.is_empty() {
        PROTOCOL.check_append_only(table).map_err(plain)?;
    }
    let files = table.try_log_data().map_err(failure)?.into_iter();
    let removes = files.map(|file| file.remove_action(true));
    let removes: HashMap<_, _> = removes.map(|remove| (remove.path.clone(), remove)).collect();
    let removal = |path: String| {
        let remove = removes.get(&*percent_decode_str(&path).decode_utf8_lossy()).cloned();
        let remove = remove.ok_or_else(|| plain("its log lists a file that cannot be removed"))?;
        let mut action = serde_json::to_value(Action::Remove(remove)).map_err(plain)?;
        action["remove"]["path"] = path.into();
        Ok(action)
    };
    logged.into_iter().map(removal).collect()
}

/// Writes the record of `version`. Gives false if another writer has taken that version.
pub(super) async fn commit(
    log: &LogStoreRef,
    version: Version,
    operation: DeltaOperation,
    actions: Vec<Action>,
    removals: &[Value],
) -> Result<bool> {
    let data = CommitData::new(actions, operation, HashMap::new(), Vec::new());
    let mut record = data.get_bytes().map_err(failure)?.to_vec();
    for removal in removals {
        record.extend(format!("\n{removal}").into_bytes());
    }
    let sent = CommitOrBytes::LogBytes(record.clone().into());
    match log.write_commit_entry(version, sent, Default::default()).await {
        Ok(()) => Ok(true),
        // A request to a bucket is sent again when its answer is lost, and then meets its own record.
        Err(TransactionError::VersionAlreadyExists(_)) => Ok(log
            .read_commit_entry(version)
            .await
            .map_err(failure)?
            .is_some_and(|it| it == record)),
        Err(cause) => Err(failure(cause)),
    }
}

/// Writes a checkpoint and removes expired records, if `version` is due for that.
pub(super) async fn checkpoint(
    log: &LogStoreRef,
    before: &EagerSnapshot,
    version: Version,
) -> Result<()> {
    let properties = before.table_properties();
    if !(version + 1).is_multiple_of(properties.checkpoint_interval().get()) {
        return Ok(());
    }
    let mut table = DeltaTable::new(log.clone());
    table.load_version(version).await.map_err(failure)?;
    create_checkpoint(&table, None).await.map_err(failure)?;
    if properties.enable_expired_log_cleanup() {
        cleanup_metadata(&table, None).await.map_err(failure)?;
    }
    Ok(())
}
