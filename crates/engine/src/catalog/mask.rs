//! The one place where values of masked columns are taken out of what a run says.

use std::collections::{HashMap, HashSet};

use tablegate_core::names::{fold, is_within};
use tablegate_core::{Code, Error, ExpectationResult, Report, Sample, Segment, Warning};
use tablegate_metaflags::{Catalog, Object};

use super::Records;
use crate::model::Model;

const MASKED: &str = "***";
/// How Arrow begins the type of a struct.
const STRUCT: &str = "Struct(";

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

    pub(crate) fn column(&self, table: &str, column: &str) -> bool {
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
        let masked = tables.iter().filter(|table| self.table(table));
        masked.fold(error, |error, table| {
            error.without_detail().map_text(|text| self.text(table, text))
        })
    }

    /// A message about a table, without the values that names can hold: those of masked partitions
    /// in a path, and the keys of JSON objects in a type.
    pub(crate) fn text(&self, table: &str, text: &str) -> String {
        if self.table(table) { without_fields(&self.paths(table, text)) } else { text.to_owned() }
    }

    /// A column's type as Arrow writes it.
    pub(crate) fn data_type(&self, table: &str, column: &str, data_type: &str) -> String {
        if self.column(table, column) { without_fields(data_type) } else { data_type.to_owned() }
    }

    fn paths(&self, table: &str, text: &str) -> String {
        let mut parts: Vec<_> = text.split('/').map(str::to_owned).collect();
        let folders = parts.len() - 1;
        for part in &mut parts[..folders] {
            let hidden = part.match_indices('=').map(|(at, _)| at).find(|&at| {
                // Only the first folder of a path has other words before it.
                let key = part[..at].rsplit([' ', '`', '(']).next().unwrap_or_default();
                !key.is_empty() && self.column(table, key)
            });
            if let Some(at) = hidden {
                part.replace_range(at + 1.., MASKED);
            }
        }
        parts.join("/")
    }

    pub(crate) fn warning(&self, warning: &mut Warning) {
        let masked = match (&warning.table, &warning.column) {
            (Some(table), Some(column)) => self.column(table, column),
            (Some(table), None) => self.table(table),
            (None, _) => true,
        };
        warning.detail.take_if(|_| masked);
        if let Some(table) = &warning.table {
            for text in [Some(&mut warning.message), warning.detail.as_mut()].into_iter().flatten()
            {
                *text = self.text(table, text);
            }
        }
    }

    /// Masks the samples and warnings of a report.
    pub(crate) fn report(&self, report: &mut Report) {
        report.warnings.iter_mut().for_each(|warning| self.warning(warning));
        for (table, gated) in &mut report.tables {
            for file in gated.files_taken.iter_mut().chain(&mut gated.files_replaced) {
                *file = self.text(table, file);
            }
            for failure in &mut gated.failures {
                self.sample(table, &mut failure.sample);
                failure.message = self.text(table, &failure.message);
                self.segment(table, &mut failure.segment);
            }
        }
    }

    fn segment(&self, table: &str, segment: &mut Option<Segment>) {
        segment
            .take_if(|it| it.keys().any(|column| column != "_file" && self.column(table, column)));
        if let Some(file) = segment.as_mut().and_then(|it| it.get_mut("_file")) {
            *file = self.text(table, file);
        }
    }

    pub(crate) fn sample(&self, table: &str, sample: &mut Sample) {
        sample.origins.iter_mut().for_each(|origin| *origin = self.text(table, origin));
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
        self.segment(&tables[0], &mut result.segment);
        if let Some(profile) = &mut result.profile {
            let is_masked = |column: &str| self.column(&tables[0], column);
            profile.mask(is_masked);
            result.anomalies.iter_mut().for_each(|anomaly| anomaly.mask(is_masked));
            result
                .examples
                .iter_mut()
                .zip(&result.anomalies)
                .for_each(|(example, it)| *example = it.to_string());
            return;
        }
        // The examples of a reconciliation show the other table's values too.
        let masked = if any_column || result.name == "metric" && result.target_table.is_some() {
            tables.iter().any(|table| self.table(table))
        } else {
            result.columns.iter().any(|column| self.column(&tables[0], column))
        };
        if masked {
            let values = result.examples.iter_mut().chain(&mut result.target_value);
            values.for_each(|value| MASKED.clone_into(value));
        } else if self.table(&tables[0]) {
            // The examples of `schema` name types.
            result.examples.iter_mut().for_each(|example| *example = without_fields(example));
        }
    }
}

/// The text with the fields of each `Struct("name": Type)` in it left out.
fn without_fields(text: &str) -> String {
    let Some((before, fields)) = text.split_once(STRUCT) else { return text.to_owned() };
    let (mut rest, mut depth, mut is_quoted) = (fields.chars(), 1, false);
    while depth > 0 {
        match rest.next() {
            None => break,
            Some('\\') => _ = rest.next(),
            Some('"') => is_quoted = !is_quoted,
            Some('(') if !is_quoted => depth += 1,
            Some(')') if !is_quoted => depth -= 1,
            Some(_) => {}
        }
    }
    format!("{before}{STRUCT}{MASKED}){}", without_fields(rest.as_str()))
}

/// The records with a masked tag on each column that may be a masked one under another name, or
/// `None` if there is no such column.
///
/// In a table with a masked column, that is any column which is neither declared nor committed, if
/// the table has been committed or only some of its files have the column.
pub(crate) fn with_strangers_tagged(
    mask: &Mask<'_>,
    model: &Model<'_>,
    records: &Records,
    committed: &Records,
    warnings: &[Warning],
) -> Option<Records> {
    let partial = warnings.iter().filter(|warning| warning.code == Code::PartialColumn);
    let mut partial: HashSet<_> =
        partial.filter_map(|it| it.table.as_ref().zip(it.column.as_ref())).collect();
    let mut strangers = Vec::new();
    for (table, record) in records {
        for column in &record.columns {
            if column.direct.iter().any(|source| partial.contains(&(&source.table, &source.column)))
            {
                partial.insert((table, &column.name));
            }
        }
        let Some(declared) = model.tables.get(table) else { continue };
        let earlier = committed.get(table).into_iter().flat_map(|it| &it.columns);
        let was_masked =
            earlier.clone().any(|it| it.tags.iter().any(|tag| mask.tags.contains(tag)));
        if !was_masked && !mask.table(table) {
            continue;
        }
        let earlier: HashMap<_, _> = earlier.map(|it| (fold(&it.name), &it.data_type)).collect();
        let listed: HashSet<_> = declared.columns.iter().map(|it| fold(&it.name)).collect();
        for (at, column) in record.columns.iter().enumerate() {
            let name = fold(&column.name);
            let is_new = match earlier.get(&name) {
                // A field is to a struct what a column is to a table.
                Some(&was) => {
                    *was != column.data_type
                        && column.data_type.as_ref().is_some_and(|it| it.contains(STRUCT))
                }
                None => committed.contains_key(table) || partial.contains(&(table, &column.name)),
            };
            // A verdict holds no value.
            let is_verdict = column.direct.iter().any(|source| source.table == *table);
            if is_new && !is_verdict && !listed.contains(&name) {
                strangers.push((table, at));
            }
        }
    }
    let tag = mask.tags.first().filter(|_| !strangers.is_empty())?;
    let mut tagged = records.clone();
    for (table, at) in strangers {
        tagged[table].columns[at].flags.tags.push(tag.clone());
    }
    Some(tagged)
}
