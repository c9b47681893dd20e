//! Scans are shared, and keys fit in any pool.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch, StringViewArray, UInt64Array};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::stats::Precision;
use datafusion::common::{DataFusionError, Statistics};
use datafusion::datasource::{MemTable, TableType};
use datafusion::execution::memory_pool::{FairSpillPool, MemoryPool};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::Expr;
use tablegate_core::{Error, Status};
use tablegate_expectations::*;

use crate::support::{Db, assert_says, block_on, counts, on_t};

/// A table that counts its scans, and may have a row count or fail.
#[derive(Debug)]
struct Watched {
    table: MemTable,
    scans: AtomicUsize,
    rows: Option<usize>,
    error: Option<Error>,
}

impl Watched {
    fn new(columns: Vec<(&str, ArrayRef)>) -> Self {
        Self { table: Db::memory_table(columns), scans: 0.into(), rows: None, error: None }
    }

    fn register(self, db: &Db) -> Arc<Self> {
        let table = Arc::new(self);
        db.0.register_table("t", table.clone()).unwrap();
        table
    }
}

#[async_trait::async_trait]
impl TableProvider for Watched {
    fn schema(&self) -> SchemaRef {
        self.table.schema()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn statistics(&self) -> Option<Statistics> {
        Some(Statistics::new_unknown(&self.schema()).with_num_rows(Precision::Exact(self.rows?)))
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        self.scans.fetch_add(1, Ordering::Relaxed);
        match self.error.clone() {
            Some(error) => Err(DataFusionError::External(Box::new(error)).context("scanning")),
            None => self.table.scan(state, projection, filters, limit).await,
        }
    }
}

fn integers(values: impl IntoIterator<Item = i64>) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(values))
}

fn texts(values: impl IntoIterator<Item = i64>) -> ArrayRef {
    Arc::new(StringViewArray::from_iter_values(
        values.into_iter().map(|n| format!("customer-{n:011}")),
    ))
}

#[test]
fn fifty_counts_with_keys_and_a_calendar_read_the_table_once() {
    let db = Db::new().table("parents", vec![("n", integers(0..90))]);
    let table = Watched::new(vec![("n", integers(0..100))]).register(&db);
    let mut checks: Vec<Check> =
        (0..25).map(|low| on_t(ValuesToBeBetween::new("n", low, 99))).collect();
    checks.extend((0..25).map(|low| on_t(AllNull::new("n").filter(format!("n < {low}")))));
    checks.push(on_t(PrimaryKeyNamed::new("DIV(n, 2)")));
    checks.push(on_t(ForeignKey::new("n", "parents", "n")));
    checks.push(on_t(EveryDaySince::new(
        "DATE_SUB(current_date, INTERVAL n DAY)",
        "current_date - 102",
    )));

    let suite = db.bind(&checks).unwrap();
    assert_eq!(table.scans.load(Ordering::Relaxed), 0);
    let found = block_on(suite.evaluate());
    let rejected: Vec<_> = found.iter().map(|found| found.result.rejected.unwrap()).collect();
    assert_eq!(rejected, (0..25).chain(0..25).chain([50, 10, 3]).collect::<Vec<u64>>());
    assert_eq!(table.scans.load(Ordering::Relaxed), 1);

    let [query] = &suite.explain()[..] else { panic!("{suite:?}") };
    assert_eq!(query.checks, (0..53).collect::<Vec<_>>());
    register_functions(&db.0);
    let rows = block_on(async { db.0.sql(&query.sql).await?.count().await });
    assert_eq!(rows.unwrap(), 1);
}

#[test]
fn integer_keys_are_exact_however_they_lie() {
    let spread = |n: i64| n.wrapping_mul(0x2545_F491_4F6C_DD1D);
    let shapes: [fn(i64) -> i64; 6] = [
        |n| n,
        |n| i64::MAX - n,
        |n| i64::MIN + n * 7919 % 30_011,
        |n| n * 64,
        |n| if n == 20_000 { i64::MIN } else { n },
        spread,
    ];
    for shape in shapes {
        let repeated = [7, 7, 29_999, 15_000];
        let db = Db::new()
            .table("t", vec![("n", integers((0..30_000).chain(repeated).map(shape)))])
            .table("parents", vec![("n", integers((8..29_990).map(shape)))]);
        let found =
            db.results(&[on_t(Unique::new("n")), on_t(ForeignKey::new("n", "parents", "n"))]);
        let mut examples = [7, 15_000, 29_999].map(shape);
        examples.sort_unstable();
        assert_eq!(found[0].examples, examples.map(|key| key.to_string()));
        assert_eq!([counts(&found[0]), counts(&found[1])], [(4, 30_004), (21, 30_004)]);
    }
    let db =
        Db::new().table("t", vec![("n", Arc::new(UInt64Array::from(vec![u64::MAX, 0, u64::MAX])))]);
    assert_eq!(db.result(Unique::new("n")).examples, [u64::MAX.to_string()]);
}

#[test]
fn shuffled_keys_across_sections_of_a_bitmap_are_exact() {
    let ids = || (0..600_000).map(|n| n * 7919 % 600_000 * 10);
    // The last ones still wait for their sections when the scan ends.
    let repeated = || ids().step_by(1000).chain([5_999_990, 2_097_160, 10]);
    let db = Db::new()
        .table("t", vec![("n", integers(ids().chain(repeated())))])
        .table("parents", vec![("n", integers(ids().filter(|n| *n != 2_097_160)))]);
    let found = db.results(&[on_t(Unique::new("n")), on_t(ForeignKey::new("n", "parents", "n"))]);
    assert_eq!([counts(&found[0]), counts(&found[1])], [(603, 600_603), (2, 600_603)]);
    assert_eq!(found[0].examples, ["0", "10", "10000", "20000", "30000"]);
}

#[test]
fn repeats_that_several_threads_find_are_added_up() {
    let ids = || (0..60_000).chain((0..60_000).step_by(7)).chain([5; 2000]).map(|n| n * 1000);
    let db = Db::new().table("t", vec![("n", integers(ids())), ("k", texts(ids()))]);
    let found = db.results(&[
        on_t(Unique::new("n")),
        on_t(Unique::new("k")),
        on_t(PrimaryKeyNamed::new(["n", "k"])),
    ]);
    assert_eq!(found.iter().map(counts).collect::<Vec<_>>(), [(10_572, 70_572); 3]);
    let smallest = [0, 5000, 7000, 14_000, 21_000];
    assert_eq!(found[0].examples, smallest.map(|n| n.to_string()));
    assert_eq!(found[1].examples, smallest.map(|n| format!("customer-{n:011}")));
}

fn text_keys_under(pool: Arc<dyn MemoryPool>, statistics: bool) -> usize {
    let rows = 50_000;
    let db = Db::with_pool(pool, 128);
    let key = Field::new("k", DataType::Utf8View, true)
        .with_metadata([("description".into(), "Only this side has one".into())].into());
    let parents =
        RecordBatch::try_new(Schema::new(vec![key]).into(), vec![texts(3..rows)]).unwrap();
    let batches = (0..parents.num_rows()).step_by(8192);
    let batches = batches.map(|at| parents.slice(at, 8192.min(parents.num_rows() - at)));
    let parents = MemTable::try_new(parents.schema(), vec![batches.collect()]).unwrap();
    db.0.register_table("parents", Arc::new(parents)).unwrap();
    let table = Watched::new(vec![("k", texts((0..rows).chain([1, 500])))]);
    Watched { rows: statistics.then_some(rows as usize), ..table }.register(&db);
    let suite = db
        .bind(&[on_t(PrimaryKeyNamed::new("k")), on_t(ForeignKey::new("k", "parents", "k"))])
        .unwrap();
    let found = block_on(suite.evaluate());
    assert_eq!([&found[0].error, &found[1].error], [&None, &None]);
    assert_eq!(found[0].result.examples, ["customer-00000000001", "customer-00000000500"]);
    assert_eq!([found[0].result.rejected, found[1].result.rejected], [Some(2), Some(4)]);
    suite.explain().len()
}

#[test]
fn hundreds_of_conditions_are_shared_among_a_few_queries() {
    let db = Db::new().create("t", "SELECT value AS n, NULL::INT AS gap FROM range(200)");
    let checks = (0..150).map(|at| on_t(NotNull::new("gap").filter(format!("n < {at}"))));
    let suite = db.bind(&Vec::from_iter(checks)).unwrap();
    assert_eq!(suite.explain().len(), 2);
    let rejected = block_on(suite.evaluate()).into_iter().map(|it| it.result.rejected);
    assert_eq!(Vec::from_iter(rejected), Vec::from_iter((0..150).map(Some)));
}

#[test]
fn keys_that_outgrow_the_pool_spill() {
    // The keys alone take twice the pool.
    let pool = 512 << 10;
    assert_eq!(text_keys_under(Arc::new(FairSpillPool::new(pool)), true), 2);
    assert_eq!(text_keys_under(Arc::new(FairSpillPool::new(pool)), false), 1);
}

#[test]
fn keys_spill_when_many_threads_share_a_small_pool() {
    let db = Db::with_pool(Arc::new(FairSpillPool::new(256 << 10)), 128)
        .table("t", vec![("k", texts((0..10_000).chain([1, 500])))]);
    block_on(db.0.sql("SET datafusion.execution.target_partitions = 32")).unwrap();
    assert_eq!(db.rejected(PrimaryKeyNamed::new("k")), 2);
}

#[test]
fn one_that_cannot_be_evaluated_hides_no_other_and_keeps_cells_in_the_detail() {
    let db = Db::new().create("t", "SELECT * FROM (VALUES ('1'), ('secret')) v(s)");
    let found = db.evaluate(&[
        on_t(NotNull::new("s")),
        on_t(Unique::new("CAST(s AS INT64)")),
        on_t(Unique::new("CAST(s AS INT64)").filter("s != 'secret'")),
        on_t(Type::new("s", "INT64")),
    ]);
    let statuses: Vec<Status> = found.iter().map(|found| found.result.status).collect();
    assert_eq!(statuses, [Status::Passed, Status::Error, Status::Passed, Status::Failed]);
    assert_says(
        found[1].error.as_ref().unwrap().detail().unwrap(),
        "`secret` is not a valid INT64",
    );
    assert_eq!(
        found[1].result.error.as_deref(),
        Some("`unique` on `t`: it could not be evaluated")
    );
}

#[test]
fn a_tables_own_error_comes_back_as_it_is() {
    let (db, error) = (Db::new(), Error::input("t.csv:3 has too many cells"));
    Watched { error: Some(error.clone()), ..Watched::new(vec![("n", integers(0..3))]) }
        .register(&db);
    assert_eq!(db.evaluate(&[on_t(NotNull::new("n"))])[0].error, Some(error));
}

#[test]
fn a_suite_can_run_on_another_thread() {
    let db = Db::new().create("t", "SELECT 1 AS n");
    let task = async move {
        let (checks, calendar) = ([on_t(Sql::new("SELECT n FROM t"))], crate::support::calendar());
        Suite::bind(&db.0, &checks, &calendar, &History::default()).await.unwrap().evaluate().await
    };
    assert_eq!(block_on(async { tokio::spawn(task).await }).unwrap()[0].result.rejected, Some(1));
}
