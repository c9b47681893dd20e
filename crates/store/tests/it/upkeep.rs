//! Vacuum, restore and verify.

use std::collections::HashMap;
use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use serde_json::json;
use tablegate_core::{ErrorKind, Report};
use tablegate_store::internal::storage::Storage;
use tablegate_store::{Fault, Operation, Store, Vacuum};

use crate::disk::Disk;
use crate::{append, begin, commit, entries, numbers, put, read, stamp, store_of, vacuum, values};

const DAY: i64 = 24 * 60 * 60;

fn appended(store: &Store, batches: impl IntoIterator<Item = RecordBatch>) {
    for batch in batches {
        let transaction = begin(store).unwrap();
        append(&transaction, "t", &batch).unwrap();
        transaction.set_metadata("position", json!(transaction.base().version()));
        transaction.commit().unwrap();
    }
}

#[test]
fn a_version_is_kept_for_the_period_after_it_was_replaced() {
    let (_folder, store) = store_of(0);
    // The third writer's clock is far behind.
    for day in [0, 1, -500, 20] {
        let transaction = store.begin(stamp(day * DAY)).unwrap();
        put(&transaction, "a", &[numbers(&[day])]).unwrap();
        transaction.commit().unwrap();
    }
    let on = |day| store.vacuum(&stamp(day * DAY), Vacuum::default()).unwrap();
    assert_eq!((on(7).removed_versions, on(7).version), (None, None));
    let done = on(26);
    assert_eq!((done.removed_versions, done.removed_files.len()), (Some(1..=2), 2));
    assert_eq!(values(&store, &store.at(3).unwrap(), "a"), [-500]);
    let error = store.at(2).unwrap_err().to_string();
    assert_eq!(error, "version 2 was removed by a vacuum; versions run from 3 to 5");
    let history = store.history(|it| Ok((it.version(), it.operation()))).unwrap();
    assert_eq!(history, [(3, Operation::Write), (4, Operation::Write), (5, Operation::Vacuum)]);

    assert_eq!(on(99).removed_versions, Some(3..=4));
    assert_eq!(on(999).version, None);
}

#[test]
fn a_dry_run_foretells_a_vacuum_and_a_second_vacuum_finds_nothing() {
    let (folder, store) = store_of(2);
    appended(&store, (0..3).map(|n| numbers(&[n])));
    store.record_run(&Report::default()).unwrap();
    fs::write(folder.path().join("data/my-notes.parquet"), "").unwrap();
    let dry = Vacuum::default().retain(Duration::ZERO).dry_run();
    let dry = store.clone().read_only().vacuum(&stamp(0), dry).unwrap();
    let done = vacuum(&store).unwrap();
    assert_eq!((done.removed_files.len(), &done.removed_versions), (4, &Some(1..=5)));
    assert_eq!(
        (dry.removed_files, dry.removed_versions, dry.compacted),
        (done.removed_files, done.removed_versions, done.compacted)
    );
    assert_eq!(vacuum(&store).unwrap(), Default::default());
    assert_eq!((entries(folder.path().join("data")), store.runs().unwrap().len()), (3, 1));

    // Neither the hint nor the old records are needed to find the newest.
    fs::write(folder.path().join("log/latest"), format!("{:020}\n", 1)).unwrap();
    assert_eq!(store.latest().unwrap().version(), 7);
    assert_eq!(store.verify().unwrap().problems, []);
}

#[test]
fn a_running_transaction_keeps_its_files_and_its_base() {
    let (_folder, store) = store_of(2);
    let running = begin(&store).unwrap();
    put(&running, "b", &[numbers(&[7])]).unwrap();
    commit(&store, &[("a", 3)]).unwrap();
    let done = vacuum(&store).unwrap();
    assert_eq!((done.running, done.removed_versions), (1, Some(1..=1)));
    assert_eq!(values(&store, running.base(), "a"), [2]);
    assert_eq!(values(&store, &running.commit().unwrap(), "b"), [7]);
    assert_eq!(vacuum(&store).unwrap().removed_files.len(), 1);
}

#[test]
fn a_writer_that_lost_its_lease_cannot_commit() {
    // It was silent for so long that the log has forgotten it, or not quite.
    for later_commits in [0, 2] {
        let disk = Disk::default();
        let store = disk.store();
        disk.state().remote = true;
        commit(&store, &[("a", 1)]).unwrap();
        let slow = begin(&store).unwrap();
        put(&slow, "b", &[numbers(&[7])]).unwrap();
        let lease = disk.list(&store.root().join("leases"));
        assert_eq!(vacuum(&store).unwrap().removed_files.len(), 1);
        for value in 0..later_commits {
            commit(&store, &[("a", value)]).unwrap();
            vacuum(&store).unwrap();
        }
        let lease = store.root().join("leases").join(&lease.unwrap()[0].name);
        // Its next heartbeat puts the lease back.
        disk.create(&lease).unwrap();
        let error = slow.commit().unwrap_err();
        assert!(error.is_retryable() && error.message().contains("lost its lease"), "{error}");
    }

    let (folder, store) = store_of(1);
    let robbed = begin(&store).unwrap();
    fs::remove_dir_all(folder.path().join("leases")).unwrap();
    assert_eq!(robbed.commit().unwrap_err().kind(), ErrorKind::Conflict);
}

#[test]
fn compaction_keeps_rows_in_order_and_matches_columns_by_name() {
    let (_folder, store) = store_of(0);
    let n = |values: &[i64]| ("n", Arc::new(Int64Array::from(values.to_vec())) as ArrayRef);
    let s =
        |values: &[Option<&str>]| ("N", Arc::new(StringArray::from(values.to_vec())) as ArrayRef);
    let many: Vec<_> = (0..3000).rev().collect();
    let batches = [vec![n(&many)], vec![s(&[Some("x")]), n(&[1])], vec![n(&[2]), s(&[Some("y")])]];
    appended(&store, batches.map(|columns| RecordBatch::try_from_iter(columns).unwrap()));
    let before = store.latest().unwrap();

    let done = store.vacuum(&stamp(0), Vacuum::default()).unwrap();
    assert_eq!((done.compacted[0].files, done.version, done.removed_bytes), (3, Some(4), 0));
    let after = store.latest().unwrap();
    let table = after.table("t").unwrap();
    assert_eq!((table.version(), table.rows(), table.files().len()), (3, 3002, 1));
    assert_eq!((after.metadata(), after.written()), (before.metadata(), &[][..]));
    let texts = [vec![None; 3000], vec![Some("x"), Some("y")]].concat();
    let rows = read(&store, &after, "t");
    assert_eq!(rows.columns(), [n(&[many, vec![1, 2]].concat()).1, s(&texts).1]);
}

#[test]
fn an_append_that_a_compaction_overtakes_commits_on_the_joined_file() {
    let (_folder, store) = store_of(0);
    appended(&store, (1..=3).map(|n| numbers(&[n])));
    let running = begin(&store).unwrap();
    running.mark_read("t");
    append(&running, "t", &numbers(&[4])).unwrap();
    assert_eq!(vacuum(&store).unwrap().compacted.len(), 1);
    let after = running.commit().unwrap();
    assert_eq!(after.table("t").unwrap().files().len(), 2);
    assert_eq!(values(&store, &after, "t"), [1, 2, 3, 4]);
}

#[test]
fn vacuums_beside_appends_and_restores_lose_nothing() {
    let (_folder, store) = store_of(1);
    let stop = AtomicBool::new(false);
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                while !stop.load(Ordering::Relaxed) {
                    vacuum(&store).unwrap();
                    assert_eq!(store.verify().unwrap().problems, []);
                }
            });
        }
        let writer = scope.spawn(|| {
            for n in 0..40 {
                appended(&store, [numbers(&[n])]);
                let version = commit(&store, &[("a", n)]).unwrap().version();
                if let Err(error) = store.restore(stamp(0), version - 1).and_then(|it| it.commit())
                {
                    assert!(error.message().contains("vacuum"), "{error}");
                }
            }
        });
        let written = writer.join();
        stop.store(true, Ordering::Relaxed);
        written.unwrap();
    });
    assert_eq!(values(&store, &store.latest().unwrap(), "t"), Vec::from_iter(0..40));
    assert_eq!(store.verify().unwrap().problems, []);
}

#[test]
fn a_restore_is_a_new_commit_that_a_vacuum_waits_for_and_any_change_defeats() {
    let (_folder, store) = store_of(2);
    appended(&store, [numbers(&[1])]);
    let restore = store.restore(stamp(0), 1).unwrap();
    assert_eq!(vacuum(&store).unwrap().removed_versions, None);
    let restored = restore.commit().unwrap();
    assert_eq!((restored.version(), restored.restores()), (4, Some(1)));
    assert_eq!((restored.tables().len(), restored.metadata().len()), (1, 0));
    vacuum(&store).unwrap();
    assert_eq!(values(&store, &store.latest().unwrap(), "a"), [1]);
    assert!(store.restore(stamp(0), 2).unwrap_err().message().contains("removed by a vacuum"));

    let restore = store.restore(stamp(0), 4).unwrap();
    commit(&store, &[("new", 1)]).unwrap();
    assert_eq!(restore.commit().unwrap_err().kind(), ErrorKind::Conflict);
    fs::remove_file(&store.paths(restored.table("a").unwrap())[0]).unwrap();
    assert!(store.restore(stamp(0), 4).unwrap_err().message().ends_with("a.parquet is missing"));
}

#[test]
fn verify_names_every_fault_and_a_vacuum_makes_none_worse() {
    let (folder, store) = store_of(0);
    appended(&store, (1..=4).map(|n| numbers(&[n])));
    let files = store.paths(store.latest().unwrap().table("t").unwrap());
    let mut bytes = fs::read(&files[0]).unwrap();
    bytes[10] ^= 1;
    fs::write(&files[0], bytes).unwrap();
    let keeping = store.vacuum(&stamp(0), tablegate_store::Vacuum::default());
    assert!(keeping.unwrap_err().message().ends_with("t.parquet is damaged"));
    fs::remove_file(&files[1]).unwrap();
    let record = |version: u64| folder.path().join(format!("log/{version:020}.json"));
    fs::remove_file(record(1)).unwrap();
    let text = fs::read_to_string(record(4)).unwrap();
    fs::write(record(4), text.replace("\"position\":3", "\"position\":2")).unwrap();

    let problems = store.verify().unwrap().problems.into_iter();
    let found: HashMap<_, _> = problems.map(|it| (folder.path().join(it.path), it.fault)).collect();
    let paths = [files[0].clone(), files[1].clone(), record(1), record(4)];
    let faults = [Fault::Damaged, Fault::Missing, Fault::Missing, Fault::Damaged];
    assert_eq!(found, HashMap::from_iter(paths.into_iter().zip(faults)));
}

#[test]
fn a_lost_log_is_not_taken_for_dead_runs() {
    let (folder, store) = store_of(1);
    let mut report = Report::default();
    report.version = Some(1);
    store.record_run(&report).unwrap();
    fs::remove_dir_all(folder.path().join("log")).unwrap();
    assert!(vacuum(&store).unwrap_err().message().contains("01.json is missing"));
    assert_eq!(store.verify().unwrap().problems[0].fault, Fault::Missing);
}
