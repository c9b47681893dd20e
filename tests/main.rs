//! Tests of the command and the library, as their users meet them.
#![allow(clippy::unwrap_used, reason = "a helper's panic is its test's failure")]

mod alerts;
mod anomaly;
mod appends;
mod arrow_ipc;
mod buckets;
mod cases;
#[cfg(feature = "cluster")]
mod cluster;
mod column_anomaly;
mod conditions;
mod durability;
mod editor;
mod exports;
mod files;
mod folders;
mod growth;
mod html;
mod import;
mod in_memory;
mod init;
mod library;
mod limits;
mod mending;
mod metaflags;
mod nested;
mod parquet_files;
mod project;
mod reference;
mod relational;
mod rules;
mod s3;
mod s3_faults;
mod sandbox;
mod spoiling;
mod streams;
mod strict;
mod systems;
mod terminal;
mod text_values;
mod traps;
mod tutorial;
mod upkeep;
