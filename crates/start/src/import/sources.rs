//! Where an imported table's rows are.

use std::path::{Path, PathBuf};

use tablegate_connectors::FileSource;

use super::Importer;
use crate::draft::Entry;
use crate::paths::{self, literal};

impl Importer<'_> {
    pub(super) fn beside_contract(&self, path: &str) -> PathBuf {
        self.contract.parent().unwrap_or(Path::new("")).join(path)
    }

    /// A file that has one of the table's names near the contract or the project, or else a
    /// placeholder that takes any format.
    pub(super) fn guess_source(&mut self, table: usize, names: &[&str]) {
        let places = ["", "data", "seeds", "../seeds"].map(|place| self.beside_contract(place));
        let places = places.into_iter().chain(["", "data", "seeds"].map(|it| self.folder.join(it)));
        let mut found = places.flat_map(|place| {
            names.iter().filter_map(move |name| FileSource::find(&place, name).ok().flatten())
        });
        let found = found.find_map(|source| {
            let has_files = source.list(Path::new("")).is_ok_and(|files| !files.is_empty());
            paths::relative(source.path().as_ref(), self.folder).ok().filter(|_| has_files)
        });
        let entry = match found {
            Some(path) => Entry::new("path", literal(&path))
                .because("The contract names no file, and this one has the table's name."),
            None => {
                let path = format!("data/{}.*", literal(&self.draft.tables[table].name));
                self.placeholders.push(path.clone());
                Entry::new("path", path).because("A placeholder: the contract names no file.")
            }
        };
        self.draft.tables[table].source = vec![entry];
    }
}
