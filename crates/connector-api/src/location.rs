//! Where a connector's rows are kept.

use std::any::Any;
use std::fmt::Debug;

/// Where a source reads or a sink writes. A project compares these, and refuses a subscriber that
/// would write over the source of its own rows or over another subscriber's destination.
#[derive(Debug)]
#[non_exhaustive]
pub enum Location {
    /// A file or a folder, as the project file has it. It may be relative and hold variables.
    Path(String),
    /// A table on a server.
    Table(Box<dyn TableLocation>),
}

/// Names a table on a server. Each method is also given the locations of other connectors, so it
/// begins with `other.downcast_ref::<Self>()`.
pub trait TableLocation: Any + Debug + Send + Sync {
    /// Whether the settings alone show that `other` is this table. It must not connect.
    fn is_spelled_as(&self, other: &dyn Any) -> bool;

    /// Whether `other` is this table under another spelling. It is asked before each delivery, and
    /// may connect.
    fn is_alias_of(&self, _other: &dyn Any) -> bool {
        false
    }
}
