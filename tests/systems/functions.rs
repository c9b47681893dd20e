//! Publishers and subscribers written in Rust, on their second run.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicUsize, Ordering};

use tablegate::arrow::array::{ArrayRef, Int64Array, RecordBatch};
use tablegate::arrow::datatypes::SchemaRef;
use tablegate::*;

use crate::sandbox::Sandbox;

fn numbers(values: impl IntoIterator<Item = i64>) -> RecordBatch {
    let values = Arc::new(Int64Array::from_iter_values(values)) as ArrayRef;
    RecordBatch::try_from_iter([("n", values)]).unwrap()
}

fn project(sandbox: &Sandbox) -> Project {
    Project::new(sandbox.root()).owner("data@example.com")
}

/// Counts up to a number that the test raises.
struct Counter {
    last: i64,
    end: Arc<AtomicI64>,
}

impl StreamPublisher for Counter {
    fn schema(&self) -> SchemaRef {
        numbers([]).schema()
    }

    fn seek(&mut self, position: Option<&str>) -> Result<(), FunctionError> {
        self.last = position.map_or(Ok(0), str::parse)?;
        Ok(())
    }

    fn poll(&mut self) -> Result<Polled, FunctionError> {
        if self.last >= self.end.load(Ordering::Relaxed) {
            return Ok(Polled::Pending);
        }
        self.last += 1;
        Ok(Polled::Rows(numbers([self.last]), self.last.to_string()))
    }
}

#[test]
fn a_run_and_a_check_judge_what_a_stream_publisher_has_ready() {
    let (sandbox, end, options) =
        (Sandbox::new(""), Arc::new(AtomicI64::new(2)), Options::default());
    let table = Table::stream_from("t", Counter { last: 0, end: Arc::clone(&end) })
        .classifier(IsBetween::new(["n"], 1..=4))
        .operator(Fail::new(AnyFailed::default(), RowCountThreshold(1)));
    let project = project(&sandbox).table(table);
    assert_eq!(project.check(&options).unwrap().tables["t"].rows_in, 2);
    assert_eq!(project.run(&options).unwrap().version, Some(1));
    assert_eq!(project.run(&options).unwrap().version, None);

    end.store(5, Ordering::Relaxed);
    assert_eq!(project.check(&options).unwrap().outcome, Outcome::Failed);
    assert_eq!(project.run(&options).unwrap().outcome, Outcome::Failed);
    end.store(4, Ordering::Relaxed);
    project.stream(&options.until_idle(), |_| {}).unwrap();
    assert_eq!(sandbox.rows("SELECT n FROM t"), "1 2 3 4");
}

#[test]
fn a_retry_does_not_append_a_publishers_rows_again() {
    let sandbox = Sandbox::new("");
    let run = |values: [i64; 2], day| {
        let publisher =
            Publisher::new("p", ["t"], move || Ok(Outputs::new().batch("t", numbers(values))));
        let project =
            project(&sandbox).publisher(publisher).table(Table::named("t").mode(Mode::Append));
        let today = chrono::NaiveDate::from_ymd_opt(2025, 1, day).unwrap();
        let report = project.run(&Options::default().today(today)).unwrap();
        (report.version, report.warnings.iter().map(|it| it.code).collect::<Vec<_>>())
    };
    assert_eq!(run([1, 2], 1), (Some(1), vec![]));
    assert_eq!(run([2, 1], 1), (None, vec![Code::RepeatedFile]));
    assert_eq!(run([2, 3], 1), (Some(2), vec![]));
    assert_eq!(run([2, 3], 2), (Some(3), vec![Code::RepeatedFile]));
    assert_eq!(sandbox.rows("SELECT n FROM t"), "1 2 2 3 2 3");
}

#[test]
fn a_subscriber_with_no_inputs_is_called_after_each_run() {
    let (sandbox, calls) = (Sandbox::new(""), Arc::new(AtomicUsize::new(0)));
    let counted = Arc::clone(&calls);
    let subscriber = Subscriber::new("ping", Vec::<String>::new(), move |_| {
        counted.fetch_add(1, Ordering::Relaxed);
        Ok(())
    });
    let project = project(&sandbox).table(Table::sql("t", "SELECT 1 AS n")).subscriber(subscriber);
    assert!(project.check(&Options::default()).unwrap().subscribers.is_empty());
    assert!(project.run(&Options::default()).unwrap().subscribers[0].delivered);
    assert_eq!(calls.load(Ordering::Relaxed), 1);
}
