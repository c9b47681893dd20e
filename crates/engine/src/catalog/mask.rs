//! The one place where values of masked columns are taken out of what a run says.

use tablegate_core::names::{fold, is_within};
use tablegate_core::{Error, ExpectationResult, Report, Sample, Warning};
use tablegate_metaflags::{Catalog, Object};

const MASKED: &str = "***";

pub(crate) struct Mask<'a> {
    pub(crate) catalog: &'a Catalog,
    pub(crate) tags: &'a [String],
}

impl Mask<'_> {
    fn covers(&self, object: Object<'_>) -> bool {
        self.tags.iter().any(|tag| object.has_tag(tag))
    }

    /// Whether any value of the table may be a masked one. A table of a script's dataset is not in
    /// the catalog, and may be the very file of one that is.
    pub(crate) fn table(&self, table: &str) -> bool {
        match self.catalog.get(table) {
            Some(table) => self.covers(table) || table.children().any(|it| self.covers(it)),
            None => self.catalog.objects().any(|it| self.covers(it)),
        }
    }

    fn column(&self, table: &str, column: &str) -> bool {
        match (self.catalog.get(table), self.catalog.child(table, column)) {
            // What is said of a field may show the whole column that it is in.
            (Some(table), Some(own)) => {
                self.covers(own)
                    || table
                        .children()
                        .any(|it| self.covers(it) && is_within(column, it.own_name()))
            }
            (Some(_), None) => self.table(table),
            (None, _) => self
                .catalog
                .objects()
                .any(|it| self.covers(it) && fold(it.own_name()) == fold(column)),
        }
    }

    /// An error that came up while these tables were read or written.
    pub(crate) fn error(&self, error: Error, tables: &[String]) -> Error {
        if tables.iter().any(|table| self.table(table)) { error.without_detail() } else { error }
    }

    pub(crate) fn warning(&self, warning: &mut Warning) {
        let masked = match (&warning.table, &warning.column) {
            (Some(table), Some(column)) => self.column(table, column),
            (Some(table), None) => self.table(table),
            (None, _) => true,
        };
        warning.detail.take_if(|_| masked);
    }

    /// Masks the samples and warnings of a report.
    pub(crate) fn report(&self, report: &mut Report) {
        report.warnings.iter_mut().for_each(|warning| self.warning(warning));
        for (table, gated) in &mut report.tables {
            gated.failures.iter_mut().for_each(|failure| self.sample(table, &mut failure.sample));
        }
    }

    fn sample(&self, table: &str, sample: &mut Sample) {
        let masked: Vec<_> =
            sample.columns.iter().map(|column| self.column(table, column)).collect();
        for row in &mut sample.rows {
            let cells = row.iter_mut().zip(&masked).filter(|(_, masked)| **masked);
            cells.filter_map(|(cell, _)| cell.as_mut()).for_each(|cell| MASKED.clone_into(cell));
        }
    }

    /// Masks the result of an expectation that reads `tables`. Its examples come from the columns
    /// that it names, unless `any_column` says that a query chose them.
    pub(crate) fn expectation(
        &self,
        result: &mut ExpectationResult,
        tables: &[String],
        any_column: bool,
    ) {
        let masked = if any_column {
            tables.iter().any(|table| self.table(table))
        } else {
            result.columns.iter().any(|column| self.column(&tables[0], column))
        };
        if masked {
            let values = result.examples.iter_mut().chain(&mut result.target_value);
            values.for_each(|value| MASKED.clone_into(value));
        }
    }
}
