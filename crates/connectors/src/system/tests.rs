//! What every appending sink must do.

use arrow::array::{Int64Array, RecordBatch};
use tablegate_core::{Error, ErrorKind};

use super::*;

/// Delivers a table that counts from 0, and fails after its rows if `breaks`.
fn deliver(sink: &SystemSink, base: &Path, by: &str, to: (&str, u64), breaks: bool) -> Result<()> {
    let batch = |from: u64| {
        let ids = Int64Array::from_iter_values(from as i64..to.1 as i64);
        RecordBatch::try_from_iter([("id", Arc::new(ids) as _)]).unwrap()
    };
    sink.deliver(base, by, batch(0).schema(), &Position::new(to.0.into(), to.1), &|from| {
        let broken = breaks.then(|| Err(Error::store("a file is gone")));
        Ok(Box::new([Ok(batch(from))].into_iter().chain(broken)))
    })
}

/// `source` reads what `sink` writes, which does not exist yet.
fn each_row_arrives_once(sink: &SystemSink, source: &SystemSource, base: &Path) {
    let has = |rows: i64| {
        let mut ids = Vec::<i64>::new();
        for batch in source.open(base).unwrap().read().unwrap() {
            ids.extend(
                batch.unwrap()["id"].as_any().downcast_ref::<Int64Array>().unwrap().values(),
            );
        }
        ids.sort_unstable();
        assert_eq!(ids, Vec::from_iter(0..rows));
    };
    let race = |targets: [u64; 4]| {
        std::thread::scope(|threads| {
            for rows in targets {
                threads.spawn(move || deliver(sink, base, "s", ("a", rows), false).unwrap());
            }
        });
    };
    race([3, 3, 2, 3]);
    has(3);
    race([20_000, 5, 20_000, 9]);
    has(20_000);

    for epoch in ["a", "b"] {
        let error = deliver(sink, base, "s", (epoch, 20_001), true).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Delivery);
        has(20_000);
    }
    let error = deliver(sink, base, "other", ("a", 20_001), false).unwrap_err();
    assert!(error.message().contains("rows that `other` did not write"), "{error}");

    // An epoch that comes back starts afresh too.
    for (epoch, rows) in [("b", 0), ("a", 4), ("a", 5)] {
        deliver(sink, base, "s", (epoch, rows), false).unwrap();
        has(rows as i64);
    }
}

#[cfg(feature = "delta")]
#[test]
fn delta_gets_each_row_once() {
    let (sink, source) = (DeltaSink::new("a b%41").append(), DeltaSource::new("a b%41"));
    each_row_arrives_once(&sink.into(), &source.into(), tempfile::tempdir().unwrap().path());
}

#[cfg(feature = "postgres")]
#[test]
#[ignore = "needs a Postgres server"]
fn postgres_gets_each_row_once() {
    let url = "${TABLEGATE_POSTGRES}/postgres";
    let table = uuid::Uuid::new_v4().to_string();
    let (sink, source) =
        (PostgresSink::new(url, &table).append(), PostgresSource::table(url, table));
    each_row_arrives_once(&sink.into(), &source.into(), Path::new(""));
}
