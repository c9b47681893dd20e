//! Checks on a table as a whole, compiled to DataFusion SQL.
//!
//! An [`Expectation`] is a value: build one, deserialise one, or read a BigQuery `CALL` script with
//! [`parse_script`]. A [`Check`] puts it on a table, and a [`Suite`] evaluates checks on the tables
//! of any `SessionContext`, which it leaves as it is.
//!
//! ```
//! use datafusion::prelude::SessionContext;
//! use tablegate_expectations::{Calendar, Check, History, NotNull, PrimaryKeyNamed, Suite};
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let context = SessionContext::new();
//! context.sql("CREATE TABLE orders (id INT) AS VALUES (1), (2), (2)").await?;
//!
//! let checks = [
//!     Check::new("orders", NotNull::new("id").threshold(0.01).warning()),
//!     Check::new("orders", PrimaryKeyNamed::new("id")),
//! ];
//! let now = chrono::Utc::now();
//! let calendar = Calendar::new(now, now.date_naive(), chrono_tz::UTC);
//! let suite = Suite::bind(&context, &checks, &calendar, &History::default()).await?;
//!
//! let found = suite.evaluate().await;
//! assert!(found[0].result.passed);
//! assert_eq!(found[1].result.examples, ["2"]);
//! # Ok(())
//! # }
//! ```

mod bigquery;
mod binder;
mod check;
mod context;
mod domain;
mod expectation;
mod functions;
#[cfg(feature = "schemars")]
mod json_schema;
mod limits;
mod pool;
mod query;
mod rules;
mod script;
mod session;
mod sql;
mod suite;
mod table;

pub use check::{Check, TableName};
pub use context::{Calendar, History};
pub use expectation::Expectation;
pub use functions::register_functions;
pub use query::Query;
pub use rules::RowScope;
pub use rules::anomaly::RowCountAnomaly;
pub use rules::calendars::{
    Day, EveryDayIncreasingSince, EveryDaySince, EveryMonthSince, EveryWeekSince,
};
pub use rules::column_anomaly::ColumnAnomaly;
pub use rules::counts::{
    TableCountBetween, TableCountEqual, TableCountEqualOtherTable, TableCountGreater,
};
pub use rules::custom::{Custom, CustomExpectation};
pub use rules::freshness::Freshness;
pub use rules::keys::{
    ForeignKey, ForeignKeyWhere, Key, PrimaryKey, PrimaryKeyNamed, PrimaryKeyWhere, Unique,
};
pub use rules::metric::{Metric, Statistic};
pub use rules::schema::Schema;
pub use rules::sql::Sql;
pub use rules::values::{
    AllNull, NotNull, Type, ValuesToBeBetween, ValuesToBeInSet, ValuesToContain, ValuesToNotBeInSet,
};
pub use script::parse_script;
pub use suite::{Evaluated, Suite};

/// What Tablegate's other crates need. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::context::earliest_day;
    pub use crate::functions::keys::{KeyHashes, Suspects};
    pub use crate::limits::check_query_size;
    pub use crate::pool::{least_for_a_sort, never_starving};
    pub use crate::rules::keys::comparable_keys;
}
