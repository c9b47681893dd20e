//! YAML as a tree that knows its places.
//!
//! A serde reader stops at its first error and forgets how a scalar was spelled. A project needs
//! all its errors at once, and `0.10` and `007` as they were written.
//!
//! This crate is internal, and its interface may change in any release.

#![allow(missing_docs, reason = "only the engine uses it")]

mod de;
mod node;
mod parse;
mod text;

pub use de::Reader;
pub use node::{Node, YamlPath};
pub use parse::parse;
use tablegate_core::{Error, Result};
pub use text::read_text;

/// All the errors as one, sorted by place, with none twice.
pub fn in_file_order(errors: impl IntoIterator<Item = Error>) -> Result<()> {
    let mut errors: Vec<_> = errors.into_iter().flatten().collect();
    errors.sort_by(|a, b| (a.place(), a.message()).cmp(&(b.place(), b.message())));
    errors.dedup();
    Error::all(errors)
}
