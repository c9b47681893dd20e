use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use tablegate_connector_api::RunState;
use tablegate_connectors::{FileSource, FileTable};
use tablegate_core::{Error, Result};

use super::intake::Opener;
use super::readings::hinted;
use super::{Context, Intake};
use crate::stream::PolledRows;

/// The input files that have been opened, by table.
pub(crate) struct InputFiles {
    /// Rows will be read, so reading a file through to see whether it is bad costs little more.
    thorough: bool,
    tables: HashMap<String, FileTable>,
    intakes: HashMap<String, Intake>,
    /// The rows that the run takes from each stream publisher.
    pub(crate) polled: HashMap<String, PolledRows>,
    /// What the run's connectors share.
    pub(super) shared: RunState,
    /// For each external table that is read in part, the names of those columns.
    pub(crate) needed_columns: BTreeMap<String, Vec<String>>,
}

impl InputFiles {
    pub(crate) fn new(thorough: bool) -> Self {
        Self {
            thorough,
            tables: HashMap::new(),
            intakes: HashMap::new(),
            polled: HashMap::new(),
            shared: RunState::default(),
            needed_columns: BTreeMap::new(),
        }
    }

    pub(crate) fn open(
        &mut self,
        table: &str,
        open: impl FnOnce() -> Result<FileTable>,
    ) -> Result<FileTable> {
        if !self.tables.contains_key(table) {
            self.tables.insert(table.to_owned(), open()?);
        }
        Ok(self.tables[table].clone())
    }

    /// The files of a source that the run takes.
    pub(super) fn of_source(
        &mut self,
        table: &str,
        source: &FileSource,
        folder: &Path,
        context: &Context<'_>,
    ) -> Result<FileTable> {
        let Some(opener) = Opener::of(context, table).filter(|_| !self.tables.contains_key(table))
        else {
            return self.open(table, || {
                hinted(context, table, source)
                    .open(folder, &context.columns(table).declared_types())
            });
        };
        let (intake, files) = opener.intake(self.thorough)?;
        let files = match files {
            Some(files) => files,
            None if !opener.columns.kept.is_empty() => opener.columns.nothing_new()?,
            None => {
                Error::all(intake.bad.into_iter().map(|(_, error)| error))?;
                let error = Error::input(format!(
                    "`{}` has no whole file, and `{table}` needs one to have columns",
                    source.path()
                ));
                return Err(error);
            }
        };
        self.intakes.insert(table.to_owned(), intake);
        self.open(table, || Ok(files))
    }

    /// After an input error, opens a table's files anew if that may end it: with final types, and
    /// without the files that its gate refused.
    pub(crate) fn retry_with_full_schema(
        &mut self,
        table: &str,
        context: &Context<'_>,
    ) -> Result<bool> {
        let mut changed = self.is_sampled(table);
        if let Some((intake, opener)) =
            self.intakes.get_mut(table).and_then(|it| Some((it, Opener::of(context, table)?)))
        {
            let refused = std::mem::take(intake.refused.get_mut());
            changed |= !refused.is_empty();
            if changed {
                intake
                    .arrivals
                    .retain(|arrival| refused.iter().all(|(name, _)| name != arrival.file.name()));
                intake.bad.extend(refused);
                let files = opener
                    .open_all(intake, true)?
                    .map_or_else(|| opener.columns.nothing_new(), Ok)?;
                self.tables.insert(table.to_owned(), files);
            }
        }
        self.infer_full_schema(table, context).map(|()| changed)
    }

    /// For a source whose files are taken one by one.
    pub(crate) fn intake(&self, table: &str) -> Option<&Intake> {
        self.intakes.get(table)
    }

    pub(crate) fn is_sampled(&self, table: &str) -> bool {
        self.tables.get(table).is_some_and(|files| !files.is_settled())
    }

    /// Replaces types that come from a sample with those of the whole input.
    pub(crate) fn infer_full_schema(&mut self, table: &str, context: &Context<'_>) -> Result<()> {
        if let Some(files) = self.tables.get_mut(table).filter(|files| !files.is_settled()) {
            *files = files.settle(
                context.options.resources.thread_count(),
                &context.options.resources.stop,
            )?;
        }
        Ok(())
    }
}
