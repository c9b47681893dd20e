//! Which of a source's files a run takes, when files are judged or remembered one by one.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::time::{Duration, SystemTime};

use datafusion::arrow::datatypes::DataType;
use parking_lot::Mutex;
use tablegate_append::{Inventory, TakenFile, source_folder};
use tablegate_connectors::{FileSource, FileTable, OnChangedFile, SourceFile};
use tablegate_core::names::fold;
use tablegate_core::{Code, Error, ErrorKind, Result, Warning, counted};
use tablegate_runtime::parallel;

use super::readings::hinted;
use super::widening::Widening;
use super::{Context, outliers};
use crate::model::Work;
use crate::plan::TableColumns;

type Stamp = (u64, SystemTime);

#[derive(Default)]
pub(crate) struct Intake {
    pub(crate) arrivals: Vec<Arrival>,
    /// The files that cannot be read, by name.
    pub(crate) bad: Vec<(String, Error)>,
    /// Arrivals that the gate refused after they had had a say in the table's columns.
    pub(crate) refused: Mutex<Vec<(String, Error)>>,
    /// For a stream, how many new rows the arrivals hold, and whether more files wait behind them.
    pub(crate) rows: u64,
    pub(crate) more: bool,
    /// The source's folder, as the ledger records it.
    pub(crate) folder: String,
    /// The keys of taken files that are in that folder now, though the ledger does not say so.
    pub(crate) relocated: Vec<String>,
    /// The keys of taken files whose content is the same under a new identity, with that identity.
    pub(crate) restamped: Vec<(String, String)>,
    /// Tells of the files that have moved.
    pub(crate) warnings: Vec<Warning>,
}

/// A file with rows that the table does not have.
pub(crate) struct Arrival {
    pub(crate) file: SourceFile,
    /// The key under which the ledger will keep it and its rows.
    pub(crate) key: String,
    pub(crate) fingerprint: String,
    stamp: Stamp,
    identity: Option<String>,
    /// How many of its rows an earlier batch took.
    pub(crate) skip: u64,
    /// The key under which the table has rows of it already, which then go.
    pub(crate) replaces: Option<String>,
    /// The path of another file that was taken with the same content.
    pub(crate) repeats: Option<PathBuf>,
}

/// What a run makes of one listed file.
#[derive(Default)]
struct Sighting {
    arrival: Option<Arrival>,
    /// Its key and its earlier path, if it was taken from another folder.
    moved: Option<(String, PathBuf)>,
    restamped: Option<(String, String)>,
}

impl Arrival {
    /// What the ledger keeps of it, once `rows` of its rows or else all of them are taken.
    pub(crate) fn taken(&self, folder: &str, rows: Option<u64>) -> TakenFile {
        let name = Some(self.file.name().to_owned()).filter(|name| *name != self.key);
        let (fingerprint, folder) = (self.fingerprint.clone(), Some(folder.to_owned()));
        TakenFile { fingerprint, folder, name, rows, stamp: self.identity.clone() }
    }

    /// The fingerprint is of the rows that were read only if the file stayed as it was meanwhile.
    pub(crate) fn check_unchanged(&self) -> Result<()> {
        if self.file.stamp()? == self.stamp {
            return Ok(());
        }
        let error =
            Error::input(format!("{} changed while it was read", self.file.path().display()));
        Err(error.with_code(Code::ChangedFile).with_help("run again once it is written"))
    }
}

/// What a stream knows of its folder from one batch to the next.
#[derive(Default)]
pub(crate) struct FolderMemory {
    /// Each holds while its file's size and time stay the same.
    fingerprints: Mutex<HashMap<PathBuf, (Stamp, String)>>,
    /// The fingerprints of files that failed their checks. They are tried again, and take no room
    /// in a batch from files that may pass.
    pub(crate) refused: Mutex<HashSet<String>>,
    /// The warnings about refused files that their owners have been told of.
    pub(crate) alerted: Mutex<HashSet<String>>,
    /// The last batch was full before it had taken all that there was.
    pub(crate) left_behind: AtomicBool,
}

impl FolderMemory {
    fn fingerprint(&self, file: &SourceFile, stamp: Stamp) -> Result<String> {
        if let Some((_, known)) =
            self.fingerprints.lock().get(file.path()).filter(|(known, _)| *known == stamp)
        {
            return Ok(known.clone());
        }
        let fingerprint = file.fingerprint()?;
        self.fingerprints.lock().insert(file.path().to_owned(), (stamp, fingerprint.clone()));
        Ok(fingerprint)
    }
}

/// A source whose files are taken one by one, with all that opening them takes.
#[derive(Clone)]
pub(crate) struct Opener<'a> {
    pub(super) context: &'a Context<'a>,
    pub(super) table: &'a str,
    source: FileSource,
    folder: &'a Path,
    pub(super) types: Vec<(String, DataType)>,
    pub(super) columns: TableColumns<'a>,
    /// For a watched folder, how long a file must have rested.
    quiet: Option<Duration>,
}

impl<'a> Opener<'a> {
    /// `None` unless the table's files are remembered or refused one by one.
    pub(crate) fn of(context: &'a Context<'a>, table: &'a str) -> Option<Self> {
        let declared = &context.model.tables[table];
        let step = &context.model.steps[declared.step?];
        let Some(Work::Files { source, watched, .. }) = step.work else { return None };
        let columns = context.columns(table);
        (declared.write_mode.appends() || source.bad_file_table().is_some()).then(|| Self {
            context,
            table,
            source: hinted(context, table, source),
            folder: &context.model.project.modules[step.module].folder,
            types: columns.declared_types(),
            columns,
            quiet: watched.then_some(declared.batching.quiet),
        })
    }

    /// The arrivals as one table, if there are any.
    pub(super) fn open_all(&self, intake: &Intake, thorough: bool) -> Result<Option<FileTable>> {
        let files: Vec<_> = intake.arrivals.iter().map(|arrival| arrival.file.clone()).collect();
        let widening = self.widening(&files, thorough && !self.columns.kept.is_empty());
        (!files.is_empty()).then(|| widening.open_with_first_values(&self.types)).transpose()
    }

    fn widening<'w>(&'w self, files: &'w [SourceFile], settles: bool) -> Widening<'w> {
        let Self { context, columns, source, folder, .. } = self;
        Widening { context, columns, source, folder, files, settles }
    }

    pub(super) fn open(&self, files: &[SourceFile]) -> Result<FileTable> {
        self.source.open_files(self.folder, files, &self.types)
    }

    /// The files to take, and all of them as one table if there are any. With `thorough` each is
    /// read through, so that one which is bad anywhere is set aside before it can affect a type.
    pub(crate) fn intake(&self, thorough: bool) -> Result<(Intake, Option<FileTable>)> {
        let files = self.source.list(self.folder)?;
        let files = self.quiet.map(|quiet| whole_files(&files, quiet)).unwrap_or(files);
        let threads = self.context.resources().thread_count();
        let (mut intake, mut arrivals) = self.sightings(&files)?;
        // A file that a batch ended in goes first, whatever has arrived since.
        arrivals.sort_by_key(|arrival| arrival.skip == 0);

        let tolerant = self.source.bad_file_table().is_some();
        let batch = self.context.kind.batch_of(self.table);
        let limit = batch.map(|batch| batch.rows);
        let (mut arrivals, mut schemas) = (arrivals.into_iter().peekable(), Vec::new());
        while arrivals.peek().is_some() && limit.is_none_or(|limit| intake.rows < limit) {
            let some: Vec<_> = arrivals
                .by_ref()
                .take(if limit.is_some() { threads } else { usize::MAX })
                .collect();
            let tried = parallel::try_map(some.len(), threads, |at, _| {
                match self.try_file(&some[at].file, thorough && (tolerant || limit.is_some())) {
                    Err(error) if !tolerant || error.kind() != ErrorKind::Input => Err(error),
                    tried => Ok(tried),
                }
            })?;
            for (arrival, tried) in some.into_iter().zip(tried) {
                match tried {
                    Ok(file) => {
                        schemas.push(file.schema());
                        let count = file.statistics().map_or(0, |known| known.rows);
                        if !batch.is_some_and(|batch| {
                            batch.memory.refused.lock().contains(&arrival.fingerprint)
                        }) {
                            intake.rows += count.saturating_sub(arrival.skip);
                        }
                        intake.arrivals.push(arrival);
                    }
                    Err(error) => intake.bad.push((arrival.file.name().to_owned(), error)),
                }
            }
        }
        intake.more = arrivals.peek().is_some();
        if tolerant {
            outliers::set_aside(self, &mut intake, &schemas)?;
        }
        let table = self.open_all(&intake, thorough)?;
        Ok((intake, table))
    }

    /// Compares the listed files with the ledger.
    fn sightings(&self, files: &[SourceFile]) -> Result<(Intake, Vec<Arrival>)> {
        let (mut intake, none) = (Intake::default(), BTreeMap::new());
        let Some(first) = files.first() else { return Ok((intake, Vec::new())) };
        let folder = source_folder(first, self.context.model.project.folder());
        let taken = self.context.ledger(self.table).map_or(&none, |ledger| &ledger.files);
        let inventory = Inventory::new(taken, &folder, files.iter().map(SourceFile::name));
        let sightings =
            parallel::try_map(files.len(), self.context.resources().thread_count(), |at, _| {
                Ok(self.sighting(&inventory, &files[at]))
            })?;
        Error::all(sightings.iter().filter_map(|it| it.as_ref().err().cloned()))?;

        let (mut arrivals, mut moves, mut seen) = (Vec::new(), Vec::new(), HashMap::new());
        for Sighting { arrival, moved, restamped } in sightings.into_iter().flatten() {
            intake.restamped.extend(restamped);
            moves.extend(moved);
            let Some(mut arrival) = arrival else { continue };
            let path = Path::new(&folder).join(arrival.file.name());
            let earlier = seen.insert(arrival.fingerprint.clone(), path);
            arrival.repeats = arrival.repeats.or(earlier);
            arrivals.push(arrival);
        }
        if let [(_, from), others @ ..] = &moves[..] {
            let others = match others.len() {
                0 => String::new(),
                count => format!("; the same goes for {}", counted(count, "other file")),
            };
            let message = format!(
                "a file in `{}` has the name and the content of {}, so it counts as moved and is \
                 not taken again{others}",
                Path::new(".").join(&folder).display(),
                from.display(),
            );
            intake.warnings.push(Warning::coded(Code::RepeatedFile, message).on_table(self.table));
        }
        intake.relocated.extend(moves.into_iter().map(|(key, _)| key));
        // Tomorrow a variable may name another folder, so an entry with none cannot wait for new rows.
        if !arrivals.is_empty() || self.source.path().contains("${") {
            let unplaced = taken.iter().filter(|(_, file)| file.folder.is_none());
            intake.relocated.extend(unplaced.map(|(key, _)| key.clone()));
        }
        intake.folder.clone_from(&folder);
        Ok((intake, arrivals))
    }

    fn sighting(&self, inventory: &Inventory<'_>, file: &SourceFile) -> Result<Sighting> {
        self.context.resources().keep_going()?;
        let (name, policy) = (file.name(), self.source.changed_file_policy());
        let here = inventory.at(name);
        if policy == OnChangedFile::Ignore && here.is_some_and(|(_, taken)| taken.rows.is_none()) {
            return Ok(Sighting::default());
        }
        let (identity, stamp) = (file.identity(), file.stamp()?);
        let is_known = |(_, taken): &(_, &TakenFile)| identity.is_some() && taken.stamp == identity;
        let fingerprint = match self.context.kind.batch() {
            _ if !self.context.options.rehash
                && let Some((_, taken)) = here.filter(is_known) =>
            {
                taken.fingerprint.clone()
            }
            Some(batch) => batch.memory.fingerprint(file, stamp)?,
            None => file.fingerprint()?,
        };
        let mut arrival = Arrival {
            file: file.clone(),
            key: inventory.new_key(name),
            fingerprint,
            stamp,
            identity,
            skip: 0,
            replaces: None,
            repeats: None,
        };
        let known = here.or_else(|| inventory.moved(name, &arrival.fingerprint));
        let Some(entry @ (key, taken)) = known else {
            arrival.repeats = inventory.twin(&arrival.fingerprint).map(|it| inventory.path(it));
            return Ok(Sighting { arrival: Some(arrival), ..Sighting::default() });
        };
        let (is_unchanged, has_its_name) =
            (taken.fingerprint == arrival.fingerprint, taken.name(key) == name);
        if has_its_name {
            key.clone_into(&mut arrival.key);
        }
        if is_unchanged && has_its_name {
            let moved = here.is_none().then(|| (key.to_owned(), inventory.path(entry)));
            let identity = arrival.identity.clone().filter(|_| taken.stamp != arrival.identity);
            let restamped = identity.map(|identity| (key.to_owned(), identity));
            return Ok(Sighting {
                arrival: taken.rows.map(|skip| Arrival { skip, ..arrival }),
                moved,
                restamped,
            });
        }
        // Under a wider or narrower glob a file has other partitions and another `_file`, so it is
        // taken anew. So is one that a stream stopped in, since mending it is the way to go on.
        if is_unchanged || taken.rows.is_some() || policy == OnChangedFile::Replace {
            arrival.replaces = Some(key.to_owned());
            return Ok(Sighting { arrival: Some(arrival), ..Sighting::default() });
        }
        let (path, table) = (file.path().display(), self.table);
        Err(Error::input(format!("{path} has changed since `{table}` took it"))
            .with_code(Code::ChangedFile)
            .with_help("set `on_changed_file` to `replace` to swap its rows, or to `ignore`"))
    }

    /// Opens a file by itself.
    pub(super) fn try_file(&self, file: &SourceFile, settle: bool) -> Result<FileTable> {
        self.context.resources().keep_going()?;
        let table = self.widening(std::slice::from_ref(file), settle).open_as(&self.types)?;
        let names: HashSet<_> =
            table.schema().fields().iter().map(|field| fold(field.name())).collect();
        for lost in self.columns.kept.iter().filter(|kept| !names.contains(&fold(kept.name()))) {
            self.columns
                .allow_loss(lost.name())
                .map_err(|error| error.context(file.path().display()))?;
        }
        Ok(table)
    }
}

/// Those of `files` that have rested for `quiet`, and that nothing has open for writing.
pub(crate) fn whole_files(files: &[SourceFile], quiet: Duration) -> Vec<SourceFile> {
    let being_written = open_for_writing();
    // A time far ahead of this machine's clock is no sign of a writer.
    let age = |time: SystemTime| time.elapsed().unwrap_or_else(|ahead| ahead.duration());
    let is_whole = |file: &&SourceFile| {
        file.stamp().is_ok_and(|(_, time)| age(time) >= quiet)
            && !file.path().canonicalize().is_ok_and(|path| being_written.contains(&path))
    };
    files.iter().filter(is_whole).cloned().collect()
}

/// The files that a process on this machine has open for writing, as far as Linux lets us see.
fn open_for_writing() -> BTreeSet<PathBuf> {
    let entries = |folder: PathBuf| {
        std::fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path())
    };
    // A descriptor's link has the permissions that the file was opened with.
    let writes =
        |link: &PathBuf| link.symlink_metadata().is_ok_and(|it| !it.permissions().readonly());
    let descriptors = entries("/proc".into()).flat_map(|process| entries(process.join("fd")));
    descriptors.filter(writes).filter_map(|link| link.read_link().ok()).collect()
}
