//! Tests through the public API.
#![allow(clippy::unwrap_used)]

mod anomaly;
mod cost;
mod fragments;
mod model;
mod pool;
mod rules;
mod scripts;
mod support;
mod traps;
mod types;
