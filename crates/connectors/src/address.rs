//! Tells whether a subscriber would write where something else reads or writes.

use std::any::Any;
use std::path::{Component, Path, PathBuf};

use glob::{MatchOptions, Pattern};
use tablegate_connector_api::{Location, TableLocation};
use tablegate_store::internal::remote;

use crate::paths;

/// Where rows are kept, whichever way a project spells it.
#[derive(Debug)]
pub struct Address(Kind);

#[derive(Debug)]
enum Kind {
    /// A file, a folder or a glob, with its variables, links and `..` resolved.
    Path(PathBuf),
    Table(Box<dyn TableLocation>),
}

impl Address {
    /// The address of a path as a project file has it, which may hold variables and be a URL.
    pub fn of_path(written: &str, base: &Path) -> Self {
        let url = crate::remote::url(written).ok().flatten();
        // A variable that is not set yet stays as it is written.
        let path = url.or_else(|| paths::resolve(written, base).ok());
        Self::of_resolved(&path.unwrap_or_else(|| base.join(written)))
    }

    /// The address of a local path or a bucket's URL that holds no variable.
    pub fn of_resolved(path: &Path) -> Self {
        Self(Kind::Path(if remote::is_url(path) { path.to_owned() } else { real(path) }))
    }

    /// The address of a connector's location, unless that is of a sort that cannot be compared.
    pub fn of_location(location: Location, base: &Path) -> Option<Self> {
        match location {
            Location::Path(path) => Some(Self::of_path(&path, base)),
            Location::Table(table) => Some(Self(Kind::Table(table))),
            _ => None,
        }
    }

    /// Whether `other` is this address, or is among the files of this folder or glob. It does not
    /// connect, so tables on servers are the same only if they are spelled alike.
    pub fn covers(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (Kind::Path(own), Kind::Path(other)) => lists(own, other),
            (Kind::Table(own), Kind::Table(other)) => own.is_spelled_as(&**other as &dyn Any),
            _ => false,
        }
    }

    /// Whether two tables are one, as far as their servers can tell.
    pub fn is_alias_of(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (Kind::Table(own), Kind::Table(other)) => own.is_alias_of(&**other as &dyn Any),
            _ => false,
        }
    }
}

/// Whether listing a file, a folder or a glob reaches `path`.
fn lists(listed: &Path, path: &Path) -> bool {
    let pattern = Pattern::new(&listed.to_string_lossy()).ok();
    let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
    for reached in path.ancestors() {
        let name = reached.file_name().unwrap_or_default().to_string_lossy();
        let is_skipped = paths::is_passed_over(&name);
        let matches = pattern.as_ref().is_some_and(|it| it.matches_path_with(reached, options));
        if reached == listed || matches && (reached == path || !is_skipped) {
            return true;
        }
        if is_skipped {
            break;
        }
    }
    false
}

/// The absolute path with no links and no `..`, even if it does not exist yet.
fn real(path: &Path) -> PathBuf {
    let mut real = PathBuf::new();
    for part in std::path::absolute(Path::new(".").join(path)).unwrap_or_default().components() {
        match part {
            Component::ParentDir => drop(real.pop()),
            part => real.push(part),
        }
        real = real.canonicalize().unwrap_or(real);
    }
    real
}
