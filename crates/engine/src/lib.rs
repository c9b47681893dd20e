//! Plans and runs a Tablegate project. Use it through the `tablegate` crate, which has the tutorial.
//!
//! A [`Project`] comes from a file or from builders. It becomes one validated model, which is
//! surveyed against schemas alone and then run as one transaction.

mod append;
mod catalog;
mod events;
mod html;
mod lineage;
mod memory;
mod model;
mod options;
mod plan;
mod pool;
mod project;
mod provenance;
mod read;
mod relational;
#[doc(hidden)]
pub mod remote;
mod run;
mod schema;
mod sql;
mod start;
mod stream;
mod upkeep;
mod yaml;

pub use options::{Options, Progress};
pub use plan::{
    Plan, PlannedExpectation, PlannedOperator, PlannedQuery, PlannedTable, PlannedVerdict,
};
pub use project::{
    Batching, Column, Connectors, Extractor, Feature, Featureset, FunctionError, Inputs, Module,
    OnSchemaChange, Outputs, Polled, Project, Publisher, Sink, Source, StreamPublisher, Subscriber,
    Table, Transformer,
};
pub use read::{LogEntry, QueryRows, Reader};
pub use run::RunError;
pub use schema::project_schema;
pub use start::{Started, StartedTable, Starter};
