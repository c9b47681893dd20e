//! A sink that appends each row exactly once, which a project file names with `kind: journal`.
//!
//! A journal is a folder of entries: `1.jsonl`, `2.jsonl` and so on. The first line of an entry is
//! its [`Header`], and the other lines are rows. An entry appears whole or not at all, so rows and
//! their position are committed together.

use std::fmt::{self, Display};
use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tablegate::arrow::json::LineDelimitedWriter;
use tablegate::connector::{DeliveryRequest, Location, Position, SinkConnector, Start, paths};
use tablegate::{Error, Result};
use tempfile::NamedTempFile;

/// A folder to which new rows are added as JSON lines.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Journal {
    /// The journal's folder.
    pub(crate) path: String,
}

#[derive(Serialize, Deserialize)]
struct Header {
    version: u64,
    position: Position,
    /// Whether a reader must drop the rows of all earlier entries.
    replaces: bool,
}

impl SinkConnector for Journal {
    fn validate(&self) -> Result<()> {
        paths::local(&self.path).map(drop)
    }

    fn location(&self, _: &Path) -> Option<Location> {
        Some(Location::Path(self.path.clone()))
    }

    fn appends(&self) -> bool {
        true
    }

    fn deliver(&self, request: &DeliveryRequest<'_>) -> Result<()> {
        let folder = paths::resolve(&self.path, request.base())?;
        fs::create_dir_all(&folder).map_err(failure)?;

        // 1. Read the position that the destination holds.
        let entries = (1..).take_while(|number| entry(&folder, *number).exists()).count();
        let last = (entries > 0).then(|| header(&entry(&folder, entries))).transpose()?;
        let held = last.map(|header| (&header.position).into());

        // 2. Ask where to begin. This refuses a journal that another store has written.
        let Some(start) = request.start(held, || Ok(entries > 0))? else { return Ok(()) };

        // 3. Write the new position and the new rows where no reader looks.
        let header = Header {
            version: request.version(),
            position: request.target().clone(),
            replaces: start == Start::Afresh,
        };
        let mut draft = BufWriter::new(NamedTempFile::new_in(&folder).map_err(failure)?);
        writeln!(draft, "{}", serde_json::to_string(&header).map_err(failure)?).map_err(failure)?;
        for batch in request.rows(start)? {
            LineDelimitedWriter::new(&mut draft).write(&batch?).map_err(failure)?;
        }
        let draft = draft.into_inner().map_err(failure)?;
        draft.as_file().sync_all().map_err(failure)?;

        // 4. Commit both at once. This fails if another delivery has taken the number since step 1.
        draft.persist_noclobber(entry(&folder, entries + 1)).map(drop).map_err(failure)
    }
}

impl Display for Journal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the journal {}", self.path)
    }
}

fn entry(folder: &Path, number: usize) -> PathBuf {
    folder.join(format!("{number}.jsonl"))
}

fn header(entry: &Path) -> Result<Header> {
    let mut line = String::new();
    BufReader::new(File::open(entry).map_err(failure)?).read_line(&mut line).map_err(failure)?;
    serde_json::from_str(&line).map_err(failure)
}

/// A library's words may quote a value from the table, so they go in the detail, which is masked.
fn failure(cause: impl Display) -> Error {
    Error::input("an entry could not be read or written").with_detail(cause)
}
