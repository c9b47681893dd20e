//! A disk in memory that knows what was synced, and so what a power cut can leave.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Cursor, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use tablegate_store::Store;
use tablegate_store::internal::storage::{Entry, Guard, Holder, NewFile, Storage};

pub(crate) const ROOT: &str = "/new/store";

/// The moment before or after the nth call of a kind.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Point {
    pub(crate) call: &'static str,
    pub(crate) nth: usize,
    pub(crate) after: bool,
}

/// A file's number, or `None` for a folder.
type Node = Option<usize>;

/// Paths as text, which compares many times faster.
type Names = BTreeMap<Arc<str>, Node>;

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Image {
    /// The names that are seen, and those that are durable.
    names: Names,
    synced_names: Names,
    /// The changes between the two, in order. `None` is a removal.
    pending: Vec<(Arc<str>, Option<Node>)>,
    /// Each file's content, and how much of it is durable.
    files: Vec<(Arc<Vec<u8>>, usize)>,
    /// What the program has been told: the newest version, and how many run records there are.
    pub(crate) acknowledged: (u64, usize),
}

impl Image {
    /// What can be left if the process is killed, and then if the power fails.
    pub(crate) fn outcomes(&self) -> [Self; 6] {
        let last = self.pending.len().saturating_sub(1);
        [
            self.clone(),
            self.cut(|_| false, 0),
            self.cut(|_| true, 0),
            self.cut(|at| at == last, 0),
            self.cut(|at| at % 2 == 0, 1),
            self.cut(|at| at % 2 == 1, 2),
        ]
    }

    /// The same files once all is durable.
    pub(crate) fn flushed(&self) -> Self {
        self.cut(|_| true, 2)
    }

    /// Keeps the pending names that `survives`, and so many halves of what was not synced.
    fn cut(&self, survives: impl Fn(usize) -> bool, halves: usize) -> Self {
        let mut left = self.synced_names.clone();
        for (_, (path, node)) in self.pending.iter().enumerate().filter(|it| survives(it.0)) {
            set(&mut left, path.clone(), *node);
        }
        let mut cut = Self { acknowledged: self.acknowledged, ..Self::default() };
        for (path, node) in left {
            if parent(&path).is_empty() || cut.names.contains_key(parent(&path)) {
                let node = node.map(|file| {
                    let (bytes, synced) = &self.files[file];
                    let length = synced + (bytes.len() - synced) * halves / 2;
                    cut.files.push((Arc::new(bytes[..length].to_vec()), length));
                    cut.files.len() - 1
                });
                cut.names.insert(path, node);
            }
        }
        Self { synced_names: cut.names.clone(), ..cut }
    }

    /// The names and contents of the files that readers look at.
    pub(crate) fn visible(&self) -> Vec<(Arc<str>, Arc<Vec<u8>>)> {
        let read = self.names.iter().filter(|it| !is_litter(it.0));
        read.filter_map(|(path, node)| Some((path.clone(), self.files[(*node)?].0.clone())))
            .collect()
    }

    /// The files in one of the store's folders.
    pub(crate) fn count(&self, folder: &str) -> usize {
        let folder = format!("{ROOT}/{folder}");
        self.names.keys().filter(|path| parent(path) == folder && !is_litter(path)).count()
    }

    pub(crate) fn has_litter(&self) -> bool {
        self.names.keys().any(|path| is_litter(path))
    }

    fn change(&mut self, path: &Path, node: Option<Node>) {
        set(&mut self.names, text(path).into(), node);
        self.pending.push((text(path).into(), node));
    }

    fn add(&mut self, path: &Path, node: Node) -> io::Result<()> {
        self.names.get(parent(text(path))).ok_or(ErrorKind::NotFound)?;
        if self.has(path) {
            return Err(ErrorKind::AlreadyExists.into());
        }
        self.change(path, Some(node));
        Ok(())
    }

    fn has(&self, path: &Path) -> bool {
        self.names.contains_key(text(path))
    }

    fn new_file(&mut self, bytes: &[u8]) -> usize {
        self.files.push((Arc::new(bytes.into()), 0));
        self.files.len() - 1
    }

    fn file(&self, path: &Path) -> io::Result<usize> {
        Ok(self.names.get(text(path)).copied().flatten().ok_or(ErrorKind::NotFound)?)
    }
}

fn text(path: &Path) -> &str {
    path.to_str().unwrap().trim_end_matches('/')
}

fn parent(path: &str) -> &str {
    path.rsplit_once('/').unwrap().0
}

fn is_litter(path: &str) -> bool {
    path.ends_with(".draft") || path.starts_with("/new/store/leases/")
}

fn set(names: &mut Names, path: Arc<str>, node: Option<Node>) {
    match node {
        Some(node) => names.insert(path, node),
        None => names.remove(&path),
    };
}

type Fault = dyn FnMut(Point) -> Option<ErrorKind> + Send;

#[derive(Default)]
pub(crate) struct State {
    pub(crate) image: Image,
    /// Every point so far, and the image at each if it `films`.
    pub(crate) points: Vec<Point>,
    pub(crate) films: bool,
    pub(crate) film: Vec<Image>,
    pub(crate) fault: Option<Box<Fault>>,
    /// A sync that claims success and does nothing.
    pub(crate) skipped: Option<Point>,
    /// Makes it a server, to which every lease is silent.
    pub(crate) remote: bool,
    calls: BTreeMap<&'static str, usize>,
    locks: BTreeSet<PathBuf>,
    changed: bool,
}

impl State {
    fn pass(&mut self, point: Point) -> io::Result<()> {
        self.points.push(point);
        if self.films && std::mem::take(&mut self.changed) {
            self.film.push(self.image.clone());
        }
        self.fault.as_mut().and_then(|fault| fault(point)).map_or(Ok(()), |kind| Err(kind.into()))
    }
}

#[derive(Clone, Default)]
pub(crate) struct Disk(Arc<Mutex<State>>);

impl Disk {
    pub(crate) fn of(image: &Image) -> Self {
        Self(Arc::new(Mutex::new(State { image: image.clone(), ..State::default() })))
    }

    pub(crate) fn store(&self) -> Store {
        tablegate_store::internal::store_on(Arc::new(self.clone()), ROOT).unwrap()
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock()
    }

    pub(crate) fn image(&self) -> Image {
        self.state().image.clone()
    }

    pub(crate) fn fail(&self, fault: impl FnMut(Point) -> Option<ErrorKind> + Send + 'static) {
        self.state().fault = Some(Box::new(fault));
    }

    pub(crate) fn acknowledge(&self, version: u64, runs: usize) {
        let state = &mut *self.state();
        state.image.acknowledged = (version, runs);
        state.film.push(state.image.clone());
    }

    fn call<T: Default>(
        &self,
        call: &'static str,
        act: impl FnOnce(&mut Image) -> io::Result<T>,
    ) -> io::Result<T> {
        let mut state = self.state();
        let nth = *state.calls.entry(call).and_modify(|count| *count += 1).or_default();
        let before = Point { call, nth, after: false };
        state.pass(before)?;
        let result =
            if state.skipped == Some(before) { Ok(T::default()) } else { act(&mut state.image) };
        state.changed |= !is_read(call);
        state.pass(Point { after: true, ..before })?;
        result
    }
}

pub(crate) fn is_read(call: &str) -> bool {
    ["open", "exists", "list", "holder"].contains(&call)
}

impl Storage for Disk {
    fn open(&self, path: &Path) -> io::Result<Box<dyn Read>> {
        let bytes = self.call("open", |image| Ok(image.files[image.file(path)?].0.to_vec()))?;
        Ok(Box::new(Cursor::new(bytes)))
    }

    fn exists(&self, path: &Path) -> io::Result<bool> {
        self.call("exists", |image| Ok(image.has(path)))
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<Entry>> {
        self.call("list", |image| {
            let folder = text(folder);
            image.names.get(folder).ok_or(ErrorKind::NotFound)?;
            let inside = image.names.iter().filter(|(path, _)| parent(path) == folder);
            let entries = inside.filter_map(|(path, node)| {
                let name = path[folder.len() + 1..].into();
                let bytes = image.files[(*node)?].0.len() as u64;
                Some(Entry { name, bytes, modified: Default::default() })
            });
            Ok(entries.collect())
        })
    }

    fn create_folder(&self, folder: &Path) -> io::Result<()> {
        self.call("create_folder", |image| {
            let new = folder.ancestors().filter(|it| !image.has(it) && *it != "/");
            new.collect::<Vec<_>>().iter().rev().for_each(|it| image.change(it, Some(None)));
            Ok(())
        })
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn NewFile>> {
        let file = self.call("create", |image| {
            let file = image.new_file(&[]);
            image.add(path, Some(file)).map(|()| file)
        })?;
        Ok(Box::new(File(self.clone(), file)))
    }

    fn link(&self, existing: &Path, new: &Path) -> io::Result<()> {
        self.call("link", |image| image.add(new, Some(image.file(existing)?)))
    }

    fn overwrite(&self, _: &Path, path: &Path, bytes: &[u8]) -> io::Result<()> {
        self.call("overwrite", |image| {
            let file = image.new_file(bytes);
            image.change(path, Some(Some(file)));
            Ok(())
        })
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.call("remove", |image| image.file(path).map(|_| image.change(path, None)))
    }

    fn sync_folder(&self, folder: &Path) -> io::Result<()> {
        self.call("sync_folder", |image| {
            for (path, node) in image.pending.extract_if(.., |it| parent(&it.0) == text(folder)) {
                set(&mut image.synced_names, path, node);
            }
            Ok(())
        })
    }

    fn hold(&self, lease: &Path) -> io::Result<Guard> {
        self.call("hold", |image| {
            let file = image.new_file(&[]);
            image.add(lease, Some(file))
        })?;
        self.state().locks.insert(lease.into());
        Ok(Box::new(Lock(self.clone(), lease.into())))
    }

    fn holder(&self, lease: &Path, _: Duration) -> io::Result<Holder> {
        self.call("holder", |image| image.file(lease))?;
        Ok(match &*self.state() {
            state if state.remote => Holder::Silent,
            state if state.locks.contains(lease) => Holder::Alive,
            _ => Holder::Gone(Box::new(())),
        })
    }

    fn is_remote(&self) -> bool {
        self.state().remote
    }
}

struct Lock(Disk, PathBuf);

impl Drop for Lock {
    fn drop(&mut self) {
        self.0.state().locks.remove(&self.1);
    }
}

struct File(Disk, usize);

impl Write for File {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.call("write", |image| Arc::make_mut(&mut image.files[self.1].0).write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl NewFile for File {
    fn sync(self: Box<Self>) -> io::Result<()> {
        self.0.call("sync", |image| {
            image.files[self.1].1 = image.files[self.1].0.len();
            Ok(())
        })
    }
}
