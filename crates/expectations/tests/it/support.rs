use std::sync::{Arc, LazyLock};

use chrono::NaiveDate;
use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::common::TableReference;
use datafusion::datasource::MemTable;
use datafusion::execution::memory_pool::MemoryPool;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::prelude::{SessionConfig, SessionContext};
use tablegate_core::{Error, ExpectationResult};
use tablegate_expectations::{Calendar, Check, Evaluated, Expectation, History, Suite};
use tokio::runtime::Runtime;

pub(crate) fn block_on<T>(future: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
    RUNTIME.block_on(Box::pin(future))
}

pub(crate) fn day(text: &str) -> NaiveDate {
    text.parse().unwrap()
}

/// Noon on Friday 4 April 2025 in Paris.
pub(crate) fn calendar() -> Calendar {
    Calendar::new(
        "2025-04-04T10:00:00Z".parse().unwrap(),
        day("2025-04-04"),
        chrono_tz::Europe::Paris,
    )
}

pub(crate) struct Db(pub(crate) SessionContext);

impl Db {
    pub(crate) fn new() -> Self {
        Self(SessionContext::new_with_config(SessionConfig::new().with_target_partitions(2)))
    }

    pub(crate) fn with_pool(pool: Arc<dyn MemoryPool>, batch_size: usize) -> Self {
        let runtime = RuntimeEnvBuilder::new().with_memory_pool(pool).build_arc().unwrap();
        let config = SessionConfig::new().with_target_partitions(2).with_batch_size(batch_size);
        Self(SessionContext::new_with_config_rt(config, runtime))
    }

    /// The rows go to two partitions, in several batches each.
    pub(crate) fn memory_table(columns: Vec<(&str, ArrayRef)>) -> MemTable {
        let all = RecordBatch::try_from_iter_with_nullable(
            columns.into_iter().map(|(n, c)| (n, c, true)),
        )
        .unwrap();
        let step = (all.num_rows() / 5).clamp(1, 8192);
        let mut partitions = vec![Vec::new(), Vec::new()];
        for (nth, start) in (0..all.num_rows()).step_by(step).enumerate() {
            partitions[nth % 2].push(all.slice(start, step.min(all.num_rows() - start)));
        }
        MemTable::try_new(all.schema(), partitions).unwrap()
    }

    pub(crate) fn table(self, name: &str, columns: Vec<(&str, ArrayRef)>) -> Self {
        self.0
            .register_table(TableReference::bare(name), Arc::new(Self::memory_table(columns)))
            .unwrap();
        self
    }

    pub(crate) fn create(self, name: &str, query: &str) -> Self {
        block_on(self.0.sql(&format!("CREATE TABLE {name} AS {query}"))).unwrap();
        self
    }

    pub(crate) fn bind(&self, checks: &[Check]) -> Result<Suite, Error> {
        block_on(Suite::bind(&self.0, checks, &calendar(), &History::default()))
    }

    pub(crate) fn evaluate(&self, checks: &[Check]) -> Vec<Evaluated> {
        block_on(self.bind(checks).unwrap_or_else(|error| panic!("{error}")).evaluate())
    }

    pub(crate) fn results(&self, checks: &[Check]) -> Vec<ExpectationResult> {
        let result = |found: Evaluated| found.error.map_or(found.result, |error| panic!("{error}"));
        self.evaluate(checks).into_iter().map(result).collect()
    }

    /// The result of one expectation on the table `t`.
    pub(crate) fn result(&self, expectation: impl Into<Expectation>) -> ExpectationResult {
        self.results(&[on_t(expectation)]).remove(0)
    }

    pub(crate) fn rejected(&self, expectation: impl Into<Expectation>) -> u64 {
        self.result(expectation).rejected.unwrap()
    }

    pub(crate) fn error(&self, expectation: impl Into<Expectation>) -> String {
        self.bind(&[on_t(expectation)]).unwrap_err().to_string()
    }
}

pub(crate) fn with_history(
    db: &Db,
    expectation: impl Into<Expectation>,
    history: &History,
) -> Evaluated {
    let suite = block_on(Suite::bind(&db.0, &[on_t(expectation)], &calendar(), history)).unwrap();
    block_on(suite.evaluate()).remove(0)
}

pub(crate) fn on_t(expectation: impl Into<Expectation>) -> Check {
    Check::new("t", expectation)
}

pub(crate) fn counts(result: &ExpectationResult) -> (u64, u64) {
    (result.rejected.unwrap(), result.total.unwrap())
}

#[track_caller]
pub(crate) fn assert_says(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "`{wanted}` is not in: {text}");
}
