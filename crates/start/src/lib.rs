//! Drafts a first project from data, or from a contract.
//!
//! This crate is internal, and its interface may change in any release.

#![allow(missing_docs, reason = "only the engine uses it")]

mod draft;
pub mod import;
pub mod init;
mod paths;
pub mod writer;

pub use draft::{Draft, Table};
