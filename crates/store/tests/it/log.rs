use std::fs;
use std::path::PathBuf;

use serde_json::json;
use tablegate_core::{Error, ErrorKind, Report};
use tablegate_store::{Store, Transaction};

use crate::{begin, commit, entries, numbers, put, store_of, values};

fn record(store: &Store, version: u64) -> PathBuf {
    store.root().join(format!("log/{version:020}.json"))
}

#[test]
fn reading_an_absent_store_creates_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path().join("store")).unwrap();
    assert_eq!(begin(&store).unwrap().base().tables().len(), 0);
    assert_eq!(store.at(1).unwrap_err().kind(), ErrorKind::Project);
    assert_eq!(store.runs().unwrap(), []);
    assert_eq!(entries(&folder), 0);
}

#[test]
fn a_commit_carries_forward_what_it_does_not_change() {
    let (_folder, store) = store_of(1);
    let transaction = begin(&store).unwrap();
    put(&transaction, "b", &[numbers(&[7])]).unwrap();
    transaction.set_metadata("kept", json!({"owner": "a@example.com"}));
    transaction.set_metadata("gone", json!(null));
    transaction.commit().unwrap();

    let transaction = begin(&store).unwrap();
    transaction.remove_table("a");
    transaction.remove_metadata("gone");
    assert_eq!((transaction.table("a"), transaction.table("b").unwrap().rows()), (None, 1));
    transaction.commit().unwrap();

    let (second, third) = (store.at(2).unwrap(), store.latest().unwrap());
    assert_eq!((second.written(), second.run_id()), (&["b".to_owned()][..], "run"));
    assert_eq!(values(&store, &second, "a"), [1]);
    assert_eq!(third.tables().map(|(name, t)| (name, t.version())).collect::<Vec<_>>(), [("b", 2)]);
    assert_eq!(json!(third.metadata()), json!({"kept": {"owner": "a@example.com"}}));
    assert_eq!(store.at(4).unwrap_err().kind(), ErrorKind::Project);
}

#[test]
fn committed_files_can_be_staged_again_but_lost_ones_cannot() {
    let (_folder, store) = store_of(1);
    let schema = numbers(&[]).schema();
    let files_with = |transaction: &Transaction, value| {
        put(transaction, "a", &[numbers(&[value])]).unwrap();
        transaction.table("a").unwrap().files().to_vec()
    };
    let lost = files_with(&begin(&store).unwrap(), 9);
    let transaction = begin(&store).unwrap();
    transaction.stage("a", &schema, lost).unwrap();
    assert!(
        transaction.commit().unwrap_err().message().contains("neither this transaction's file")
    );

    let transaction = begin(&store).unwrap();
    let old = transaction.table("a").unwrap().files().to_vec();
    files_with(&transaction, 9);
    transaction.stage("a", &schema, [old, files_with(&transaction, 2)].concat()).unwrap();
    assert_eq!(values(&store, &transaction.commit().unwrap(), "a"), [1, 2]);
    assert_eq!(entries(store.root().join("data")), 2);
}

#[test]
fn any_text_names_a_table() {
    let (folder, store) = store_of(0);
    let long = "ü".repeat(500);
    let names = ["../../up", "/etc/x", "a\0b", "A", "a", "", &long];
    let tables: Vec<_> = names.into_iter().zip(0..).collect();
    commit(&store, &tables).unwrap();
    for (name, value) in tables {
        assert_eq!(values(&store, &store.latest().unwrap(), name), [value]);
    }
    assert_eq!((entries(&folder), entries(store.root().join("data"))), (3, names.len()));
}

#[test]
fn an_abort_removes_its_files_and_stops_its_writers() {
    let (_folder, store) = store_of(1);
    let transaction = begin(&store).unwrap();
    put(&transaction, "a", &[numbers(&[2])]).unwrap();
    let batch = numbers(&[0; 5000]);
    let writer = || transaction.staging().writer("b", &batch.schema()).unwrap();
    let (mut busy, mut idle) = (writer(), writer());
    busy.write(&batch).unwrap();
    drop(transaction);
    assert_eq!(idle.write(&batch).unwrap_err().kind(), ErrorKind::Interrupted);
    assert_eq!(entries(store.root().join("data")), 1);

    let transaction = begin(&store).unwrap();
    transaction.staging().poison(Error::compute("bad rows"));
    assert_eq!(transaction.commit().unwrap_err().message(), "nothing was committed: bad rows");
}

#[test]
fn a_lost_race_conflicts_only_over_what_was_read_or_written() {
    type Act = fn(&Transaction);
    let cases: [(Act, bool); 8] = [
        (|t| put(t, "a", &[numbers(&[9])]).unwrap(), true),
        (|t| t.remove_table("a"), true),
        (|t| t.mark_read("a"), true),
        (|t| t.mark_read("new"), true),
        (|t| t.set_metadata("key", json!(2)), true),
        (|t| t.mark_metadata_read("key"), true),
        (|t| t.mark_read("other"), false),
        (|t| t.set_metadata("other", json!(2)), false),
    ];
    for (act, conflicts) in cases {
        let (_folder, store) = store_of(1);
        let loser = begin(&store).unwrap();
        put(&loser, "b", &[numbers(&[9])]).unwrap();
        act(&loser);
        commit(&store, &[("a", 2), ("new", 2)]).unwrap();
        let winner = begin(&store).unwrap();
        winner.set_metadata("key", json!(1));
        winner.commit().unwrap();

        match loser.commit() {
            Ok(snapshot) => {
                assert!(!conflicts);
                assert_eq!(snapshot.table("b").unwrap().version(), 4);
                assert_eq!(values(&store, &snapshot, "a"), [2]);
                assert_eq!(snapshot.metadata()["key"], 1);
            }
            Err(error) => {
                assert_eq!((conflicts, error.kind()), (true, ErrorKind::Conflict));
                assert_eq!(entries(store.root().join("data")), 3);
            }
        }
    }
}

#[test]
fn racing_writers_lose_no_commit() {
    let (_folder, store) = store_of(1);
    let increment = || {
        let transaction = begin(&store)?;
        put(&transaction, "a", &[numbers(&[values(&store, transaction.base(), "a")[0] + 1])])?;
        transaction.commit()
    };
    std::thread::scope(|scope| {
        for writer in 0..8 {
            let store = &store;
            scope.spawn(move || {
                for round in 0..5 {
                    commit(store, &[(&format!("own{writer}"), round)]).unwrap();
                    while let Err(error) = increment() {
                        assert_eq!(error.kind(), ErrorKind::Conflict, "{error}");
                    }
                }
            });
        }
    });
    let latest = store.latest().unwrap();
    assert_eq!((latest.version(), latest.tables().len()), (81, 9));
    assert_eq!(values(&store, &latest, "a"), [41]);
    assert_eq!(entries(store.root().join("data")), 81);
}

#[test]
fn a_stale_or_lost_hint_and_a_hole_never_give_an_older_version() {
    let (_folder, store) = store_of(20);
    let hint = store.root().join("log/latest");
    fs::remove_file(record(&store, 3)).unwrap();
    for text in [&format!("{:020}\n", 2), "", "0000"] {
        fs::write(&hint, text).unwrap();
        assert_eq!(store.latest().unwrap().version(), 20);
    }
    assert!(store.at(3).unwrap_err().message().contains("is missing"));

    commit(&store, &[("a", 21)]).unwrap();
    fs::remove_file(record(&store, 21)).unwrap();
    assert!(store.latest().unwrap_err().message().contains("21.json is missing"));
}

#[test]
fn a_damaged_or_newer_record_is_refused() {
    let (_folder, store) = store_of(2);
    let sound = fs::read_to_string(record(&store, 2)).unwrap();
    for (text, says) in [
        (sound[..sound.len() / 2].to_owned(), "is damaged"),
        (fs::read_to_string(record(&store, 1)).unwrap(), "holds version 1"),
        (sound.replace("\"arrow_ipc\":\"", "\"arrow_ipc\":\"00"), "checksum"),
        (sound.replace("\"rows\":1", "\"rows\":2"), "its checksum"),
        (sound.replace("data/", "../"), "outside the store"),
        (r#"{"format_version": 3, "tables": []}"#.to_owned(), "store format version 3"),
    ] {
        fs::write(record(&store, 2), text).unwrap();
        let error = begin(&store).unwrap_err();
        assert!(error.kind() == ErrorKind::Store && error.to_string().contains(says), "{error}");
    }
}

#[test]
fn run_records_come_back_oldest_first() {
    let (_folder, store) = store_of(0);
    let reports = [(30, "../c"), (10, "z"), (10, "a")].map(|(seconds, id)| {
        let mut report = Report::default();
        report.started_at += chrono::Duration::seconds(seconds);
        report.run_id = id.into();
        store.record_run(&report).unwrap();
        report
    });
    assert_eq!(store.runs().unwrap(), [1, 2, 0].map(|at| reports[at].clone()));
    assert_eq!(store.latest().unwrap().version(), 0);
}

#[test]
fn a_record_that_could_not_be_read_back_is_never_published() {
    let (_folder, store) = store_of(1);
    let transaction = begin(&store).unwrap();
    transaction.set_metadata("deep", (0..200).fold(json!(1), |inner, _| json!([inner])));
    assert!(transaction.commit().unwrap_err().message().contains("could not be read back"));
    assert_eq!(store.latest().unwrap().version(), 1);
}
