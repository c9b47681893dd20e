//! One input file, which is open only while it is being read.

use std::fmt;
use std::fs::{File, Metadata};
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use tablegate_core::{Code, Error, Result, Warning};
use tablegate_store::internal::remote::{self, Object, ObjectReader};
use twox_hash::XxHash3_128;

use crate::panics::catch_quietly;
use crate::ranges::{Place, Ranges};
use crate::stdin::{self, Piped};

pub(crate) trait Content: Read + Seek + Send {}

impl<T: Read + Seek + Send> Content for T {}

/// A file that a source's path matches.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SourceFile {
    #[serde(serialize_with = "crate::partition::absolute")]
    path: PathBuf,
    name: String,
    /// In a bucket, the object as it was listed. No other content is ever read for it.
    object: Option<Object>,
    #[serde(skip)]
    piped: Option<Piped>,
    /// Tells of the files that were listed with it, and left out.
    #[serde(skip)]
    pub(crate) left_out: Option<Arc<Warning>>,
}

impl SourceFile {
    /// `root` is the file itself, or a folder above it.
    pub(crate) fn new(path: PathBuf, root: &Path) -> Self {
        let below = path.strip_prefix(root).ok().filter(|below| below != &Path::new(""));
        let below = below.unwrap_or(path.file_name().unwrap_or_default().as_ref());
        let name = below.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/");
        Self { path, name, object: None, piped: None, left_out: None }
    }

    pub(crate) fn in_bucket(object: Object, root: &Path) -> Self {
        Self { object: Some(object.clone()), ..Self::new(object.path, root) }
    }

    /// It is named by its content, so that an appended table takes the same bytes only once.
    pub(crate) fn piped(copy: Piped) -> Result<Self> {
        let file = Self { piped: Some(copy), ..Self::new(stdin::TITLE.into(), Path::new("")) };
        Ok(Self { name: format!("stdin-{}", file.fingerprint()?), ..file })
    }

    fn open(&self) -> io::Result<Box<dyn Content>> {
        Ok(match (&self.object, &self.piped) {
            (_, Some(copy)) => Box::new(copy.clone()),
            (Some(object), _) => {
                Box::new(ObjectReader::new(remote::bucket(&self.path)?, object.clone()))
            }
            _ => Box::new(File::open(&self.path)?),
        })
    }

    /// Its path below the source's folder, or below the folders that a glob starts with, with `/`
    /// between the parts. A source that is one file gives that file's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Its size and the time of its last change, as they are now; in a bucket, as they were listed.
    pub fn stamp(&self) -> Result<(u64, SystemTime)> {
        if let Some(object) = &self.object {
            return Ok((object.bytes, object.modified));
        }
        if let Some(copy) = &self.piped {
            return Ok((copy.bytes, SystemTime::UNIX_EPOCH));
        }
        let stamp = self.path.metadata().and_then(|it| Ok((it.len(), it.modified()?)));
        stamp.map_err(|error| unreadable(self.path.display(), &error))
    }

    /// Text that changes whenever the file does: its size, its times and its inode, or its mark in
    /// a bucket. A file can change unseen within one tick of its disk's clock, so this waits for a short
    /// tick to pass, and is `None` during a long one.
    pub fn identity(&self) -> Option<String> {
        match &self.object {
            Some(object) => Some(format!("{} {}", object.bytes, object.e_tag.as_ref()?)),
            None if self.piped.is_some() => None,
            None => local_identity(&self.path.metadata().ok()?),
        }
    }

    /// The XXH3-128 hash of its bytes, in hexadecimal.
    pub fn fingerprint(&self) -> Result<String> {
        let hash = || -> io::Result<_> {
            let mut bytes = BufReader::with_capacity(1 << 18, self.open()?);
            let mut hasher = XxHash3_128::new();
            while let chunk @ [_, ..] = bytes.fill_buf()? {
                hasher.write(chunk);
                let length = chunk.len();
                bytes.consume(length);
            }
            Ok(format!("{:032x}", hasher.finish_128()))
        };
        hash().map_err(|error| unreadable(self.path.display(), &error))
    }
}

/// A file as it was when it was opened. It displays as messages should name it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct InputFile {
    source: SourceFile,
    shown: String,
    stamp: (u64, Option<SystemTime>),
}

impl InputFile {
    pub(crate) fn new(path: PathBuf, base: &Path) -> Result<Self> {
        if !remote::is_url(&path) {
            return Self::of(SourceFile::new(path, base), base);
        }
        let object = remote::bucket(&path).and_then(|bucket| bucket.object(&path));
        let object = object.map_err(|error| unreadable(path.display(), &error))?;
        Self::of(SourceFile::in_bucket(object, base), base)
    }

    pub(crate) fn of(source: SourceFile, base: &Path) -> Result<Self> {
        let shown = source.path.strip_prefix(base).unwrap_or(&source.path).display().to_string();
        if source.object.is_some() || source.piped.is_some() {
            return Ok(Self { stamp: (source.stamp()?.0, None), source, shown });
        }
        let metadata = source.path.metadata().map_err(|error| unreadable(&shown, &error))?;
        if !metadata.is_file() {
            return Err(Error::input(format!("cannot read {shown}: it is not a regular file")));
        }
        Ok(Self { source, shown, stamp: stamp(&metadata) })
    }

    pub(crate) fn path(&self) -> &Path {
        self.source.path()
    }

    pub(crate) fn name(&self) -> &str {
        self.source.name()
    }

    pub(crate) fn len(&self) -> u64 {
        self.stamp.0
    }

    pub(crate) fn is_piped(&self) -> bool {
        self.source.piped.is_some()
    }

    pub(crate) fn open(&self) -> Result<Box<dyn Content>> {
        match self.source.object.is_some() || self.is_piped() {
            true => self.source.open().map_err(|error| unreadable(self, &error)),
            false => Ok(Box::new(self.open_local()?)),
        }
    }

    /// Fails unless this machine finds the file, as it was when it was opened.
    pub(crate) fn reach(&self) -> Result<()> {
        let Some(object) = &self.source.object else { return self.open_local().map(drop) };
        let found = remote::bucket(self.path()).and_then(|bucket| bucket.object(&object.path));
        found.map(drop).map_err(|error| unreadable(self, &error))
    }

    /// For reading these column chunks of a Parquet file, or with none its footer.
    pub(crate) fn open_chunks(&self, wanted: Vec<Range<u64>>) -> Result<Ranges> {
        let place = match &self.source.object {
            None if self.is_piped() => Place::Piped(self.open()?.into()),
            None => Place::Local(self.open_local()?.into()),
            Some(object) => {
                let bucket =
                    remote::bucket(self.path()).map_err(|error| unreadable(self, &error))?;
                Place::Remote(bucket, object.clone())
            }
        };
        Ok(Ranges::new(place, self.len(), wanted))
    }

    /// Headers, footers and split points hold only for the file that they were read from.
    fn open_local(&self) -> Result<File> {
        let file = File::open(self.path()).map_err(|error| unreadable(self, &error))?;
        if stamp(&file.metadata().map_err(|error| unreadable(self, &error))?) != self.stamp {
            return Err(Error::input(format!("{self} changed while it was being read"))
                .with_code(Code::ChangedFile)
                .with_help("run again once it is complete"));
        }
        Ok(file)
    }
}

impl fmt::Display for InputFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown)
    }
}

#[cfg(unix)]
fn local_identity(file: &Metadata) -> Option<String> {
    use std::os::unix::fs::MetadataExt;
    use std::time::Duration;

    const SHORT_TICK: Duration = Duration::from_millis(20);
    const LONG_TICK: Duration = Duration::from_secs(2);

    let changed = Duration::new(file.ctime().try_into().ok()?, file.ctime_nsec().try_into().ok()?);
    let age = (SystemTime::UNIX_EPOCH + changed).elapsed().ok()?;
    if changed.subsec_nanos() == 0 && age < LONG_TICK {
        return None;
    }
    std::thread::sleep(SHORT_TICK.saturating_sub(age));
    let modified = file.modified().ok()?.duration_since(SystemTime::UNIX_EPOCH).ok()?;
    Some(format!(
        "{:x} {:x} {:x} {:x}",
        file.len(),
        modified.as_nanos(),
        changed.as_nanos(),
        file.ino()
    ))
}

/// Elsewhere a file has no time of change that its writer cannot set back.
#[cfg(not(unix))]
fn local_identity(_: &Metadata) -> Option<String> {
    None
}

fn stamp(metadata: &Metadata) -> (u64, Option<SystemTime>) {
    (metadata.len(), metadata.modified().ok())
}

pub(crate) fn unreadable(name: impl fmt::Display, error: &io::Error) -> Error {
    Error::input(format!("cannot read {name}: {error}"))
}

/// Runs the library of a format, which may panic on a corrupt file.
pub(crate) fn guarded<T, E: fmt::Display>(
    file: &InputFile,
    format: &str,
    work: impl FnOnce() -> Result<T, E>,
) -> Result<T> {
    let transfer = if file.source.object.is_some() { "a request failed, or " } else { "" };
    let error = || {
        Error::input(format!(
            "cannot read {file}: {transfer}it is damaged, cut short or not {format}"
        ))
    };
    catch_quietly(work).ok_or_else(error)?.map_err(|cause| error().with_detail(cause))
}

/// Names the first of some files and counts the rest, so that one warning covers them all.
pub(crate) fn first_of(files: impl IntoIterator<Item: fmt::Display>) -> Option<String> {
    let mut files = files.into_iter();
    let first = files.next()?;
    Some(match files.count() {
        0 => first.to_string(),
        1 => format!("{first} and 1 other file"),
        others => format!("{first} and {others} other files"),
    })
}
