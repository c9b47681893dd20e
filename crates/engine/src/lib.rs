//! Plans and runs a Tablegate project. Use it through the `tablegate` crate, which has the tutorial.
//!
//! A [`Project`] comes from a file or from builders. It becomes one validated model, which is
//! surveyed against schemas alone and then run as one transaction.

mod catalog;
mod events;
mod html;
mod in_memory;
mod model;
mod options;
mod plan;
mod project;
mod provenance;
mod read;
mod run;
mod schema;
mod starter;
mod stream;
mod upkeep;

pub use in_memory::{MemoryGate, MemoryRun, MemoryTable};
pub use options::{Options, Progress};
pub use plan::{
    Plan, PlannedExpectation, PlannedOperator, PlannedQuery, PlannedTable, PlannedVerdict,
};
pub use project::{
    Batching, Column, Connectors, Extractor, Feature, Featureset, FunctionError, Inputs, Loader,
    Module, OnRejected, OnSchemaChange, Outputs, Polled, Project, Publisher, Sink, Source,
    StreamPublisher, Subscriber, Table, Transformer,
};
pub use read::{LogEntry, QueryRows, Reader};
pub use run::RunError;
pub use schema::project_schema;
pub use starter::{Started, StartedTable, Starter};
