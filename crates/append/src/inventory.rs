//! Tells which of a source's files an appended table has taken already, wherever they lay then.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Component, Path, PathBuf};

use tablegate_connectors::SourceFile;

use super::TakenFile;

/// An entry of the ledger: the key under which a file's rows are kept, and what is known of it.
pub(crate) type Entry<'a> = (&'a str, &'a TakenFile);

/// The files that a table has taken, seen from the folder that its source names today.
pub struct Inventory<'a> {
    taken: &'a BTreeMap<String, TakenFile>,
    folder: &'a str,
    by_path: HashMap<PathBuf, Entry<'a>>,
    by_content: HashMap<&'a str, Vec<Entry<'a>>>,
    listed: HashSet<PathBuf>,
}

impl TakenFile {
    /// Its path below the source's folder.
    pub fn name<'a>(&'a self, key: &'a str) -> &'a str {
        self.name.as_deref().unwrap_or(key)
    }
}

impl<'a> Inventory<'a> {
    /// `listed` names the files that are in `folder` now.
    pub fn new<'n>(
        taken: &'a BTreeMap<String, TakenFile>,
        folder: &'a str,
        listed: impl Iterator<Item = &'n str>,
    ) -> Self {
        let listed = listed.map(|name| Path::new(folder).join(name)).collect();
        let (by_path, by_content) = (HashMap::new(), HashMap::new());
        let mut inventory = Self { taken, folder, by_path, by_content, listed };
        for (key, file) in taken {
            let entry = (key.as_str(), file);
            inventory.by_path.insert(inventory.path(entry), entry);
            inventory.by_content.entry(&file.fingerprint).or_default().push(entry);
        }
        inventory
    }

    /// Where a file lay when it was last seen. Release 0.1.0 recorded no folder.
    pub fn path(&self, (key, file): Entry<'_>) -> PathBuf {
        Path::new(file.folder.as_deref().unwrap_or(self.folder)).join(file.name(key))
    }

    /// The file that was taken from the very path that this name has now.
    pub fn at(&self, name: &str) -> Option<Entry<'a>> {
        self.by_path.get(&Path::new(self.folder).join(name)).copied()
    }

    /// The file with this name and content that was taken from another folder. A wider or narrower
    /// glob makes a name longer or shorter, so one name need only end with the other.
    pub fn moved(&self, name: &str, fingerprint: &str) -> Option<Entry<'a>> {
        let mut same = self.by_content.get(fingerprint)?.iter().copied();
        same.find(|&entry @ (key, file)| {
            let (old, new) = (Path::new(file.name(key)), Path::new(name));
            (new.ends_with(old) || old.ends_with(new)) && !self.listed.contains(&self.path(entry))
        })
    }

    /// Any file that was taken with this content.
    pub fn twin(&self, fingerprint: &str) -> Option<Entry<'a>> {
        self.by_content.get(fingerprint)?.first().copied()
    }

    /// The key for a new file: its name, unless a file of another folder has that key.
    pub fn new_key(&self, name: &str) -> String {
        let mut key = name.to_owned();
        // No name holds two slashes in a row, so no later file can be named like this key.
        while self.taken.contains_key(&key) {
            key = format!("{}//{key}", self.folder);
        }
        key
    }
}

/// The folder that a file's name is below. It is relative to the project, so that a project can be
/// moved, unless it is a URL or was given as an absolute path outside the project.
pub fn source_folder(file: &SourceFile, project: &Path) -> String {
    let depth = Path::new(file.name()).components().count();
    relative(file.path().ancestors().nth(depth).unwrap_or(Path::new("")), project)
}

fn relative(folder: &Path, project: &Path) -> String {
    if tablegate_store::internal::remote::is_url(folder) {
        return folder.to_string_lossy().into_owned();
    }
    let absolute = |path: &Path| {
        let path = Path::new(".").join(path);
        normalised(&std::path::absolute(&path).unwrap_or(path))
    };
    let folder = match absolute(folder).strip_prefix(absolute(project)) {
        Ok(inside) => inside.to_owned(),
        Err(_) => normalised(folder.strip_prefix(project).unwrap_or(folder)),
    };
    folder.to_string_lossy().into_owned()
}

/// The path with no `.`, and with `..` only at its start.
fn normalised(path: &Path) -> PathBuf {
    let mut parts = Vec::new();
    for part in path.components().filter(|part| *part != Component::CurDir) {
        match (part, parts.last()) {
            (Component::ParentDir, Some(Component::Normal(_))) => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn taken(files: &[(&str, Option<&str>, &str)]) -> BTreeMap<String, TakenFile> {
        let entry = |&(key, folder, content): &(&str, Option<&str>, &str)| {
            let (folder, fingerprint) = (folder.map(str::to_owned), content.to_owned());
            (key.to_owned(), TakenFile { fingerprint, folder, name: None, rows: None, stamp: None })
        };
        files.iter().map(entry).collect()
    }

    #[test]
    fn a_name_in_another_folder_is_a_new_file_unless_its_content_is_the_same() {
        let files = taken(&[("o.csv", Some("monday"), "a")]);
        let today = Inventory::new(&files, "tuesday", ["o.csv"].into_iter());
        assert_eq!(today.at("o.csv"), None);
        assert_eq!(today.moved("o.csv", "b"), None);
        assert_eq!(today.moved("o.csv", "a").unwrap().0, "o.csv");
        assert_eq!(today.new_key("o.csv"), "tuesday//o.csv");
    }

    #[test]
    fn a_copy_beside_its_original_has_not_moved() {
        let files = taken(&[("o.csv", Some("in"), "a")]);
        let today = Inventory::new(&files, "in", ["o.csv", "again/o.csv"].into_iter());
        assert_eq!(today.moved("again/o.csv", "a"), None);
        assert_eq!(today.twin("a").unwrap().0, "o.csv");
    }

    #[test]
    fn an_entry_with_no_folder_belongs_to_the_current_one() {
        let files = taken(&[("o.csv", None, "a")]);
        assert!(Inventory::new(&files, "any", ["o.csv"].into_iter()).at("o.csv").is_some());
    }

    #[test]
    fn a_folder_is_spelt_the_same_from_wherever_the_project_is_run() {
        for (folder, project, wanted) in [
            ("in", "", "in"),
            ("./shop/sub/../in/", "./shop", "in"),
            ("/srv/shop/in", "/srv/shop", "in"),
            ("/srv/shop/../drop", "/srv/shop", "../drop"),
            ("../drop", "", "../drop"),
            ("/drop", "shop", "/drop"),
            ("s3://bucket/in", "shop", "s3://bucket/in"),
        ] {
            assert_eq!(relative(Path::new(folder), Path::new(project)), wanted);
        }
    }
}
