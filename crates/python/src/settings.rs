//! Python's arguments as the engine's values, by the reader of project files.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use tablegate::chrono::NaiveDate;
use tablegate::{Error, FailOn, Options, Result};
use tablegate_yaml::{Reader, parse};

pub(crate) fn read<T: DeserializeOwned>(text: &str) -> Result<T> {
    let (reader, node) = (Reader::default(), parse(Path::new("<text>"), text, &mut Vec::new())?);
    let value = reader.read(&node);
    Error::all(reader.into_errors())?;
    value.ok_or_else(|| Error::project("the settings cannot be read"))
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct RunOptions {
    tables: Vec<String>,
    today: Option<NaiveDate>,
    threads: Option<NonZeroUsize>,
    memory_limit: Option<usize>,
    fail_on: Vec<FailOn>,
    allow: Vec<FailOn>,
    resend: Vec<String>,
    full_refresh: Vec<String>,
    accept: Vec<String>,
    rehash: bool,
    failures: Option<PathBuf>,
    until_idle: bool,
}

pub(crate) fn options(text: &str) -> Result<Options> {
    let given: RunOptions = read(text)?;
    let mut options = given.tables.into_iter().fold(Options::default(), Options::table);
    options = given.today.into_iter().fold(options, Options::today);
    options = given.threads.into_iter().fold(options, Options::threads);
    options = given.memory_limit.into_iter().fold(options, Options::memory_limit);
    options = given.fail_on.into_iter().fold(options, Options::fail_on);
    options = given.allow.into_iter().fold(options, Options::allow);
    options = given.resend.into_iter().fold(options, Options::resend);
    options = given.full_refresh.into_iter().fold(options, Options::full_refresh);
    options = given.accept.into_iter().fold(options, Options::accept);
    options = given.failures.into_iter().fold(options, Options::failures);
    options = if given.rehash { options.rehash() } else { options };
    Ok(if given.until_idle { options.until_idle() } else { options })
}
