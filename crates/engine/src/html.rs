//! The HTML report: a store's run records, masked by the tags of today.

use std::collections::HashSet;

use tablegate_core::names::fold;
use tablegate_core::{ErrorKind, ExpectationResult, Report, Result};
use tablegate_metaflags::{Catalog, Object};
use tablegate_report::html::{self, Page};
use tablegate_runtime::on_own_thread;

use crate::catalog::{self, ColumnRecord, Mask, Record};
use crate::model::Selection;
use crate::plan::{Context, Purpose, RunKind, Survey};
use crate::{Options, Project};

impl Project {
    /// Each table's latest result, its history and the lineage, as one HTML page.
    ///
    /// It needs no input file, and a project with no tables stands for all that the store holds.
    /// Samples are masked again, since a column may have been tagged after they were recorded.
    pub fn html_report(&self, options: &Options) -> Result<Page> {
        let mut options = options.clone();
        options.selection = Selection::default();
        on_own_thread(|| {
            let context = Context::inspect(self, &options, &RunKind::Check)?;
            let (catalog, mut runs) = (catalog_at_hand(&context)?, context.store.runs()?);
            let mask = Remask::new(Mask { catalog: &catalog, tags: &self.masked_tags });
            runs.iter_mut().for_each(|run| mask.run(run));
            html::page(&runs, &catalog)
        })
    }
}

/// The catalog from schemas, or where there are none, from declarations and the last commit.
fn catalog_at_hand(context: &Context<'_>) -> Result<Catalog> {
    let mut records = context.stored.clone();
    if context.model.tables.is_empty() {
        for (name, mut record) in catalog::all_stored::<Record>(&context.base, "subscriber/")? {
            // It stands for the columns that are sent, and depends on them all.
            record.columns.push(ColumnRecord::default());
            records.entry(name).or_insert(record);
        }
        return context.catalog(&records);
    }
    match Survey::take(context, Purpose::Describe) {
        Err(error) if error.kind() != ErrorKind::Project => {}
        surveyed => return Ok(surveyed?.plan.catalog),
    }
    for (name, table) in &context.model.tables {
        let inputs = table.step.map_or(&[][..], |step| &context.model.steps[step].inputs);
        let record = match (Record::declared(table, inputs), context.stored.get(name)) {
            (declared, Some(stored)) if table.step.is_some() => stored.clone().redeclared(declared),
            (declared, _) => declared,
        };
        records.insert(name.clone(), record);
    }
    context.catalog(&records)
}

/// Masks a record, which says less than its run knew of where its values came from.
struct Remask<'a> {
    mask: Mask<'a>,
    tables: Vec<&'a str>,
    /// The tables that have a masked column or depend on a table that has.
    exposed: HashSet<&'a str>,
}

impl<'a> Remask<'a> {
    fn new(mask: Mask<'a>) -> Self {
        let catalog = mask.catalog;
        let tops = catalog.objects().filter(|object| object.parent().is_none());
        let tables: Vec<_> = tops.map(Object::name).collect();
        let masked = tables.iter().filter(|it| mask.table(it)).filter_map(|it| catalog.get(it));
        let reached =
            |table: Object<'a>| catalog.downstream(table.id()).objects().into_iter().chain([table]);
        let exposed = masked.flat_map(reached).map(|object| object.top().name()).collect();
        Self { mask, tables, exposed }
    }

    /// Whether a column that may hold masked values is missing from the catalog.
    fn is_untraced(&self, table: &str, columns: &[String]) -> bool {
        self.exposed.contains(table)
            && columns.iter().any(|column| self.mask.catalog.child(table, column).is_none())
    }

    fn run(&self, run: &mut Report) {
        if self.exposed.is_empty() {
            return;
        }
        self.mask.report(run);
        for (table, gated) in &mut run.tables {
            for sample in gated.failures.iter_mut().map(|failure| &mut failure.sample) {
                if self.is_untraced(table, &sample.columns) {
                    sample.rows.clear();
                }
            }
        }
        for warning in &mut run.warnings {
            let table = warning.table.as_deref().unwrap_or_default();
            warning.detail.take_if(|_| match &warning.column {
                Some(column) => self.is_untraced(table, std::slice::from_ref(column)),
                None => self.exposed.contains(table),
            });
        }
        let shown = run.expectations.iter_mut().filter(|result| {
            !result.examples.is_empty() || result.segment.is_some() || !result.anomalies.is_empty()
        });
        shown.for_each(|result| self.result(result));
        if let Some(error) = &mut run.error {
            error.message = match error.without_detail.as_str() {
                "" => "Its message may hold masked values; `gate.runs` has it.".into(),
                message => message.into(),
            };
        }
    }

    fn result(&self, result: &mut ExpectationResult) {
        // A script may mean the project's table, in any spelling, or a file of a dataset.
        let written = fold(&result.table);
        let meant = self.tables.iter().filter(|table| fold(table) == written);
        let in_dataset = result.dataset.as_ref().map(|name| format!("{name}.{}", result.table));
        let mut tables: Vec<_> = meant.map(|&table| table.to_owned()).chain(in_dataset).collect();
        tables.push(result.table.clone());
        for table in tables {
            // The record does not say which tables a query read.
            if result.name == "sql" || self.is_untraced(&table, &result.columns) {
                (result.examples, result.anomalies) = Default::default();
            }
            self.mask.expectation(result, &[table], false);
        }
    }
}
