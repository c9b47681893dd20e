//! A data quality gate. A run computes tables, judges every row as it is written, checks each table
//! as a whole, and then publishes all of them or none. What it rejects is kept with the reason.
//!
//! # A project file
//!
//! ```no_run
//! use tablegate::{Options, Outcome, Project};
//!
//! let report = Project::load("tablegate.yaml")?.run(&Options::default())?;
//! if report.outcome == Outcome::Failed {
//!     eprintln!("nothing was committed");
//! }
//! # Ok::<(), tablegate::Error>(())
//! ```
//!
//! Bad data is a [`Report`] whose outcome is `Failed`. An `Err` is a run that could not be carried
//! out. [`Project::run`] blocks; in async code, call it from `spawn_blocking`.
//!
//! # The same in Rust, and more
//!
//! All that a file can say has a type of the same name. Rust adds functions: a [`Publisher`] brings
//! tables in, a [`Transformer`] makes tables from tables, and a [`Subscriber`] sends committed
//! tables out. The first two may have several outputs, and take checks through `on_tables`.
//!
//! ```
//! use tablegate::arrow::array::record_batch;
//! # use tablegate::arrow::{array as arrow_array, datatypes as arrow_schema};
//! use tablegate::expectations::ForeignKey;
//! use tablegate::*;
//!
//! let shop = Publisher::new("shop", ["orders", "customers"], || {
//!     let orders = record_batch!(
//!         ("order_id", Int64, [1, 2, 3]),
//!         ("customer", Int64, [7, 7, 8]),
//!         ("amount", Float64, [25.0, -4.0, 90.0])
//!     )?;
//!     let customers = record_batch!(("id", Int64, [7, 8]), ("email", Utf8, ["a@x.org", "b@x.org"]))?;
//!     Ok(Outputs::new().batch("orders", orders).batch("customers", customers))
//! })
//! .on_tables([DataQuality::on("orders")
//!     .classifier(IsNotNull::new(["order_id"]).tag("critical"))
//!     .classifier(IsBetween::new(["amount"], 0..=10_000))
//!     .operator(Fail::new(AnyFailed::tagged("critical"), RowCountThreshold(1)))
//!     .operator(Filter::new(AnyFailed::default()).to_table("orders_rejected"))]);
//!
//! let totals = Transformer::new("totals", ["orders", "customers"], ["spend"], |inputs| {
//!     let spend = inputs.sql(
//!         "SELECT email, sum(amount) AS total FROM orders JOIN customers ON customer = id GROUP BY 1",
//!     )?;
//!     Ok(Outputs::new().frame("spend", spend))
//! });
//!
//! # let folder = tempfile::tempdir()?;
//! # let folder = folder.path();
//! let project = Project::new(folder)
//!     .owner("data@example.com")
//!     .publisher(shop)
//!     .transformer(totals)
//!     .table(Table::named("orders").expect(ForeignKey::new("customer", "customers", "id")))
//!     .table(Table::named("customers").column(Column::new("email").tag("PII")))
//!     .subscriber(Subscriber::to("export", "spend", FileSink::new("spend.csv")));
//!
//! let options = Options::default();
//! let report = project.run(&options)?;
//! assert_eq!(report.version, Some(1));
//! assert_eq!((report.tables["orders"].rows_in, report.tables["orders"].rows_out), (3, 2));
//!
//! // Committed tables are plain Parquet, and SQL reads them.
//! let rejected = project.reader(&options)?.sql("SELECT order_id FROM orders_rejected")?;
//! assert_eq!(rejected.map(|batch| batch.map(|it| it.num_rows())).sum::<Result<usize>>()?, 1);
//!
//! // Tags follow lineage, also through a function that returns a frame.
//! let catalog = project.describe(&options)?.catalog;
//! assert_eq!(catalog.find("spend.email")?.tags(), ["PII"]);
//! assert!(catalog.find("spend.total")?.tags().is_empty());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Less than the whole
//!
//! | To | Depend on | DataFusion |
//! |---|---|---|
//! | Gate Arrow streams with every kind of rule, and no store | [`MemoryGate`], in this crate | yes |
//! | Judge Arrow columns, or write a classifier | [`tablegate-classifiers`](classifiers) | no |
//! | Gate batches in memory, or commit a stream of them | [`tablegate-operators`](operators) | no |
//! | Keep owners, tags and lineage of your own objects | [`tablegate-metaflags`](metaflags) | no |
//! | Write a source or a sink, for [`Connectors`] | [`tablegate-connector-api`](connector) | no |
//! | Check tables in your own `SessionContext` | [`tablegate-expectations`](expectations) | yes |
//!
//! [`arrow`] and [`datafusion`] are re-exported, so that versions agree.
//!
//! # Features
//!
//! | Feature | Default | Adds |
//! |---|---|---|
//! | `alerts` | on | Alerts by SMTP and webhook |
//! | `s3` | on | The store, sources and file subscribers on S3, Google Cloud Storage and Azure |
//! | `adbc` | off | Any database with an ADBC driver, through [`adbc::Database`] |
//! | `postgres` | off | [`PostgresSource`] and [`PostgresSink`] |
//! | `delta` | off | [`DeltaSource`] and [`DeltaSink`] |
//! | `cluster` | off | The module `cluster`, for [`Options::cluster`] |

pub use arrow;
pub use chrono;
pub use chrono_tz::Tz as TimeZone;
pub use datafusion;
pub use tablegate_adbc as adbc;
pub use tablegate_classifiers as classifiers;
pub use tablegate_classifiers::builders::*;
pub use tablegate_classifiers::{
    Classifier, ClosedOn, Columns, CustomClassifier, ExponentialScale, IdentityScale, LinearScale,
    LogarithmicScale, MonomialScale, OnProblem, Registry, RowClassifier, Scale,
};
#[cfg(feature = "cluster")]
pub use tablegate_cluster as cluster;
pub use tablegate_connector_api as connector;
pub use tablegate_connectors::{
    DeltaSink, DeltaSource, FileSink, FileSource, Format, OnChangedFile, PostgresSink,
    PostgresSource, write_csv,
};
pub use tablegate_core::{
    Alert, Anomaly, Backtest, BacktestBatch, Code, Criticality, Delivery, DerivedTable, Diff,
    Discarded, Error, ErrorKind, ErrorReport, ExitStatus, ExpectationResult, FailOn, Failure,
    KeptFailures, Literal, Metrics, Mode, Number, Outcome, PercentThreshold, Place, Profile,
    Report, Result, RowCountThreshold, Sample, Segment, Status, Strictness, TableReport, Threshold,
    VerdictReport, Warning, counted, expand_variables, expand_variables_with, grouped, names,
    verdict,
};
pub use tablegate_engine::{
    Batching, Column, Connectors, Extractor, Feature, Featureset, FunctionError, Inputs, Loader,
    LogEntry, MemoryGate, MemoryRun, MemoryTable, Module, OnRejected, OnSchemaChange, Options,
    Outputs, Plan, PlannedExpectation, PlannedOperator, PlannedQuery, PlannedTable, PlannedVerdict,
    Polled, Progress, Project, Publisher, QueryRows, Reader, RunError, Sink, Source, Started,
    StartedTable, Starter, StreamPublisher, Subscriber, Table, Transformer, project_schema,
};
pub use tablegate_expectations as expectations;
pub use tablegate_expectations::{CustomExpectation, Expectation, RowScope};
pub use tablegate_metaflags as metaflags;
pub use tablegate_operators as operators;
pub use tablegate_operators::{
    AllOk, AnyFailed, Bin, Criteria, DataQuality, Enrich, Fail, Filter, InBins, NotInBins,
    Operator, Per, QualityColumns, Select, Summary,
};
pub use tablegate_report as report;
pub use tablegate_report::{AlertChannel, Alerts, Security, Smtp, Webhook};
pub use tablegate_store as store;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/embedding.md")]
struct EmbeddingPage;
