//! Which of a source's files a run takes, when files are judged or remembered one by one.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::time::{Duration, SystemTime};

use datafusion::arrow::datatypes::{DataType, FieldRef};
use parking_lot::Mutex;
use tablegate_connectors::{FileSource, FileTable, OnChangedFile, SourceFile};
use tablegate_core::names::fold;
use tablegate_core::{Error, ErrorKind, Result};

use super::Context;
use crate::append::TakenFile;
use crate::pool;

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
}

/// A file with rows that the table does not have.
pub(crate) struct Arrival {
    pub(crate) file: SourceFile,
    pub(crate) fingerprint: String,
    stamp: Stamp,
    /// How many of its rows an earlier batch took.
    pub(crate) skip: u64,
    /// The name under which the table has rows of it already, which then go.
    pub(crate) replaces: Option<String>,
}

impl Arrival {
    /// The fingerprint is of the rows that were read only if the file stayed as it was meanwhile.
    pub(crate) fn check_unchanged(&self) -> Result<()> {
        if self.file.stamp()? == self.stamp {
            return Ok(());
        }
        let error =
            Error::input(format!("{} changed while it was read", self.file.path().display()));
        Err(error.with_help("run again once it is written"))
    }
}

/// What a stream knows of its folder from one batch to the next.
#[derive(Default)]
pub(crate) struct Memory {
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

impl Memory {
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

/// A source with all that opening its files takes.
#[derive(Clone)]
pub(crate) struct Opener<'a> {
    pub(crate) table: &'a str,
    pub(crate) source: &'a FileSource,
    pub(crate) folder: &'a Path,
    pub(crate) types: Vec<(String, DataType)>,
    /// The committed columns, which each file must have.
    pub(crate) kept: Vec<FieldRef>,
    /// For a watched folder, how long a file must have rested.
    pub(crate) quiet: Option<Duration>,
}

impl Opener<'_> {
    /// The arrivals as one table, if there are any.
    pub(super) fn open_all(&self, intake: &Intake) -> Result<Option<FileTable>> {
        let files: Vec<_> = intake.arrivals.iter().map(|arrival| arrival.file.clone()).collect();
        (!files.is_empty()).then(|| self.open(&files)).transpose()
    }

    pub(super) fn open(&self, files: &[SourceFile]) -> Result<FileTable> {
        self.source.open_files(self.folder, files, &self.types)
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

impl Context<'_> {
    /// The files to take, and all of them as one table if there are any. With `thorough` each is
    /// read through, so that one which is bad anywhere is set aside before it can affect a type.
    pub(crate) fn intake(
        &self,
        opener: &Opener<'_>,
        thorough: bool,
    ) -> Result<(Intake, Option<FileTable>)> {
        let files = opener.source.list(opener.folder)?;
        let files = opener.quiet.map(|quiet| whole_files(&files, quiet)).unwrap_or(files);
        let threads = self.options.thread_count();
        let arrivals =
            pool::map(files.len(), threads, |at, _| Ok(self.arrival(opener, &files[at])))?;
        let (arrivals, errors): (Vec<_>, Vec<_>) = arrivals.into_iter().partition(Result::is_ok);
        Error::all(errors.into_iter().filter_map(Result::err))?;
        let mut arrivals: Vec<_> = arrivals.into_iter().flatten().flatten().collect();
        self.find_earlier_names(opener.table, &files, &mut arrivals);
        // A file that a batch ended in goes first, whatever has arrived since.
        arrivals.sort_by_key(|arrival| arrival.skip == 0);

        let tolerant = opener.source.bad_file_table().is_some();
        let batch = self.options.batch.as_ref().filter(|batch| batch.table == opener.table);
        let (mut intake, limit) = (Intake::default(), batch.map(|batch| batch.rows));
        let (mut arrivals, mut schemas) = (arrivals.into_iter().peekable(), Vec::new());
        while arrivals.peek().is_some() && limit.is_none_or(|limit| intake.rows < limit) {
            let some: Vec<_> = arrivals
                .by_ref()
                .take(if limit.is_some() { threads } else { usize::MAX })
                .collect();
            let counted = pool::map(some.len(), threads, |at, _| {
                match self.try_file(
                    opener,
                    &some[at].file,
                    thorough && (tolerant || limit.is_some()),
                ) {
                    Err(error) if !tolerant || error.kind() != ErrorKind::Input => Err(error),
                    tried => Ok(tried),
                }
            })?;
            for (arrival, counted) in some.into_iter().zip(counted) {
                match counted {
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
            self.set_outliers_aside(opener, &mut intake, &schemas)?;
        }
        let table = opener.open_all(&intake)?;
        Ok((intake, table))
    }

    /// A wider or narrower source gives a file a longer or shorter name, and it is still one file.
    fn find_earlier_names(&self, table: &str, files: &[SourceFile], arrivals: &mut [Arrival]) {
        let Some(ledger) = self.ledger(table).filter(|_| !arrivals.is_empty()) else { return };
        let present: HashSet<_> = files.iter().map(SourceFile::name).collect();
        let mut gone = HashMap::<_, Vec<_>>::new();
        for (name, taken) in
            ledger.files.iter().filter(|(name, _)| !present.contains(name.as_str()))
        {
            gone.entry(&taken.fingerprint).or_default().push(name);
        }
        for arrival in arrivals.iter_mut().filter(|it| !ledger.files.contains_key(it.file.name())) {
            let new = Path::new(arrival.file.name());
            let mut same = gone.get(&arrival.fingerprint).into_iter().flatten();
            arrival.replaces = same
                .find(|old| new.ends_with(old) || Path::new(old).ends_with(new))
                .map(|old| (*old).clone());
        }
    }

    fn arrival(&self, opener: &Opener<'_>, file: &SourceFile) -> Result<Option<Arrival>> {
        self.options.keep_going()?;
        let taken = self.ledger(opener.table).and_then(|ledger| ledger.files.get(file.name()));
        let policy = opener.source.changed_file_policy();
        if policy == OnChangedFile::Ignore && taken.is_some_and(|taken| taken.rows.is_none()) {
            return Ok(None);
        }
        let stamp = file.stamp()?;
        let fingerprint = match &self.options.batch {
            Some(batch) => batch.memory.fingerprint(file, stamp)?,
            None => file.fingerprint()?,
        };
        let (skip, replaces) = match (taken, policy) {
            (None, _) => (0, None),
            (Some(taken), _) if taken.fingerprint == fingerprint => match taken.rows {
                Some(rows) => (rows, None),
                None => return Ok(None),
            },
            // A file that a stream stopped in is not taken yet, and mending it is the way to go on.
            (Some(TakenFile { rows: Some(_), .. }), _) | (Some(_), OnChangedFile::Replace) => {
                (0, Some(file.name().to_owned()))
            }
            (Some(_), _) => {
                let (path, table) = (file.path().display(), opener.table);
                return Err(Error::input(format!("{path} has changed since `{table}` took it"))
                    .with_help(
                        "set `on_changed_file` to `replace` to swap its rows, or to `ignore`",
                    ));
            }
        };
        Ok(Some(Arrival { file: file.clone(), fingerprint, stamp, skip, replaces }))
    }

    /// Opens a file by itself.
    pub(super) fn try_file(
        &self,
        opener: &Opener<'_>,
        file: &SourceFile,
        settle: bool,
    ) -> Result<FileTable> {
        self.options.keep_going()?;
        let mut table = opener.open(std::slice::from_ref(file))?;
        if settle {
            table = table.settle(1, &self.options.stop)?;
        }
        let names: HashSet<_> =
            table.schema().fields().iter().map(|field| fold(field.name())).collect();
        for lost in opener.kept.iter().filter(|kept| !names.contains(&fold(kept.name()))) {
            self.allow_loss(opener.table, lost.name())
                .map_err(|error| error.context(file.path().display()))?;
        }
        Ok(table)
    }
}
