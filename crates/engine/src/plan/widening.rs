//! Opens the new files of an appended table with types that hold both their rows and the committed ones.

use std::path::Path;

use datafusion::arrow::datatypes::{DataType, Schema};
use tablegate_append::widening::has_text;
use tablegate_connectors::{FileSource, FileTable, SourceFile};
use tablegate_core::{Code, ErrorKind, Result};

use super::readings::unhinted;
use super::{Context, TableColumns};

/// New files, and how they would be read with no wider type.
pub(super) struct Widening<'a> {
    pub(super) context: &'a Context<'a>,
    pub(super) columns: &'a TableColumns<'a>,
    pub(super) source: &'a FileSource,
    pub(super) folder: &'a Path,
    pub(super) files: &'a [SourceFile],
    /// Whether every record is read, and not only a sample.
    pub(super) settles: bool,
}

impl Widening<'_> {
    /// The files as `types` if they fit, and otherwise with the types that they call for. A source
    /// that sets bad input aside goes on doing so.
    pub(super) fn open_as(&self, types: &[(String, DataType)]) -> Result<FileTable> {
        let strict = self.open(self.source, types);
        let is_tolerant = self.source.bad_file_table().is_some();
        match &strict {
            Err(error)
                if error.kind() == ErrorKind::Input
                    && !is_tolerant
                    && !self.columns.kept.is_empty() =>
            {
                self.widened(|_| true)?.map_or(strict, Ok)
            }
            _ => strict,
        }
    }

    /// The same, and with a type for each column that was text only because it had no value yet.
    pub(super) fn open_with_first_values(&self, types: &[(String, DataType)]) -> Result<FileTable> {
        let opened = self.open_as(types)?;
        let (committed, schema) = (self.context.committed(self.columns.table), opened.schema());
        let mut inferred = self.columns.inferred();
        let may_be_blank = inferred.any(|column| {
            let is_filled = || {
                *column.data_type() == DataType::Utf8
                    && committed.as_ref().is_some_and(|it| it.shows_value(column))
            };
            has_text(column.data_type()) && !is_filled()
        });
        let is_widened = self.columns.kept.iter().any(|kept| {
            schema.field_with_name(kept.name()).is_ok_and(|it| it.data_type() != kept.data_type())
        });
        match may_be_blank {
            true => {
                Ok(self.widened(|committed| is_widened || has_text(committed))?.unwrap_or(opened))
            }
            false => Ok(opened),
        }
    }

    /// Infers anew the type of each column for which `may_change` holds. It is `None` if no type
    /// changes by that, or if the files still do not fit.
    fn widened(&self, may_change: impl Fn(&DataType) -> bool) -> Result<Option<FileTable>> {
        let fixed = self.columns.inferred().filter(|column| !may_change(column.data_type()));
        let mut types = self.columns.stated_types();
        types.extend(fixed.map(|column| (column.name().clone(), column.data_type().clone())));
        let source = unhinted(self.context, self.columns.table, self.source);
        let Some(alone) = unless_bad(self.open(&source, &types))? else { return Ok(None) };

        // `1,234` may be an integer of the committed column, so a doubtful reading widens nothing.
        let warnings = alone.warnings().into_iter().filter(|it| it.code == Code::DoubtfulInput);
        let doubtful: Vec<_> = warnings.filter_map(|warning| warning.column).collect();
        let mut fields = alone.schema().fields().to_vec();
        fields.retain(|field| !doubtful.contains(field.name()));
        let types = self.columns.types_beside(&Schema::new(fields))?;
        if types == self.columns.declared_types() {
            return Ok(None);
        }
        unless_bad(self.open(self.source, &types))
    }

    fn open(&self, source: &FileSource, types: &[(String, DataType)]) -> Result<FileTable> {
        let (table, resources) =
            (source.open_files(self.folder, self.files, types)?, self.context.resources());
        if self.settles {
            table.settle(resources.thread_count(), &resources.stop)
        } else {
            Ok(table)
        }
    }
}

fn unless_bad(opened: Result<FileTable>) -> Result<Option<FileTable>> {
    match opened {
        Err(error) if error.kind() == ErrorKind::Input => Ok(None),
        opened => opened.map(Some),
    }
}
