//! What a run read, judged and wrote, as OpenLineage datasets.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use tablegate_append::Role;
use tablegate_core::{Error, Outcome, Report, Result, expand_variables};
use tablegate_metaflags::Catalog;
use tablegate_report::openlineage::{Dataset, Job};
use tablegate_runtime::on_own_thread;
use tablegate_store::Snapshot;
use tablegate_store::internal::remote;

use crate::catalog::{Mask, Record, Records};
use crate::model::Work;
use crate::plan::{Context, Purpose, RunKind, Survey};
use crate::{Options, Project};

impl Project {
    /// Adds to `job` the project's owner and the datasets of a run or a check, which was made with
    /// these options and gave this report. [`Job::events`] then has its OpenLineage events.
    pub fn openlineage(&self, job: Job, options: &Options, report: &Report) -> Result<Job> {
        let job = self.modules[0].owner.iter().fold(job, Job::owner);
        let described = on_own_thread(|| {
            let context = Context::inspect(self, options, &RunKind::Check)?;
            Ok::<_, Error>(Described::new(&context, report)?.add_to(job.clone()))
        });
        // What stopped the run may stop this too, and a catalog should still hear of the run.
        if report.outcome == Outcome::Error { Ok(described.unwrap_or(job)) } else { described }
    }
}

struct Described<'a> {
    context: &'a Context<'a>,
    report: &'a Report,
    snapshot: Snapshot,
    /// The tables that the run read or judged.
    inputs: BTreeSet<&'a str>,
    records: Records,
    catalog: Catalog,
    /// The namespace of the store's tables.
    store: String,
    /// The files that each table is, or is read from.
    files: HashMap<&'a str, Dataset>,
}

impl<'a> Described<'a> {
    fn new(context: &'a Context<'a>, report: &'a Report) -> Result<Self> {
        let snapshot =
            report.version.map_or(Ok(context.base.clone()), |it| context.store.at(it))?;
        let mut inputs = context.tables_read();
        inputs.extend(report.tables.keys().map(String::as_str));

        // A run that commits nothing must not change what a catalog says of a committed table.
        let mut records = Record::all_stored(&snapshot)?;
        let is_new =
            |it: &&str| context.model.tables.contains_key(*it) && !records.contains_key(*it);
        if inputs.iter().any(is_new)
            && let Ok(survey) = Survey::take(context, Purpose::Describe)
        {
            for (name, record) in survey.records {
                records.entry(name).or_insert(record);
            }
        }
        let catalog = context.catalog(&records)?;

        let store = match location(context.store.root()) {
            (bucket, key) if bucket != "file" => format!("{bucket}/{key}"),
            (_, folder) => format!("file://{folder}"),
        };
        let store = store.trim_end_matches('/').to_owned();
        Ok(Self {
            context,
            report,
            snapshot,
            inputs,
            records,
            catalog,
            store,
            files: files(context),
        })
    }

    fn add_to(&self, mut job: Job) -> Job {
        let report = self.report;
        for &table in &self.inputs {
            let mut input =
                report.tables.get(table).into_iter().fold(self.described(table), Dataset::gated);
            let results = report.expectations.iter().zip(self.context.expectations());
            let results = results.filter(|(_, expectation)| expectation.tables[0] == table);
            input = results.map(|(result, _)| result).fold(input, Dataset::expected);
            let warnings = report.warnings.iter().filter(|it| it.table.as_deref() == Some(table));
            job = job.input(warnings.fold(input, Dataset::warned));
        }
        job = report.tables.keys().filter_map(|it| self.source(it)).cloned().fold(job, Job::input);
        let written = report.written.iter().filter(|table| self.snapshot.table(table).is_some());
        written.map(|table| self.with_lineage(table)).fold(job, Job::output)
    }

    /// The files that a stored table is read from.
    fn source(&self, table: &str) -> Option<&Dataset> {
        let model = &self.context.model;
        self.files
            .get(table)
            .filter(|_| model.tables.contains_key(table) && !model.is_external(table))
    }

    /// A table that is read in place has the name that whatever wrote its files gave them.
    fn named(&self, table: &str) -> Dataset {
        let in_place = self.files.get(table).filter(|_| self.source(table).is_none());
        in_place.cloned().unwrap_or_else(|| Dataset::new(&self.store, table))
    }

    fn described(&self, table: &str) -> Dataset {
        let Self { context, report, snapshot, .. } = self;
        let mut dataset =
            self.catalog.get(table).into_iter().fold(self.named(table), Dataset::flags);
        let mask = Mask { catalog: &self.catalog, tags: &context.model.project.masked_tags };
        for (name, data_type, description) in self.columns(table) {
            dataset = dataset.column(name, &mask.data_type(table, name, data_type), description);
        }
        // Rows that were judged and not committed belong to no version.
        let was_read =
            !context.scope.has_table(&context.model, table) && snapshot.time() <= report.started_at;
        match snapshot.table(table).filter(|_| report.version.is_some() || was_read) {
            Some(stored) => {
                let bytes = stored.files().iter().map(|file| file.bytes()).sum();
                dataset.committed(stored.version(), stored.rows(), bytes)
            }
            None => dataset,
        }
    }

    /// The name, type and description of each live column.
    fn columns(&self, table: &str) -> impl Iterator<Item = (&str, &str, Option<&str>)> + use<'_> {
        let columns = self.records.get(table).into_iter().flat_map(|record| &record.columns);
        columns.filter(|it| !it.flags.deleted).filter_map(|it| {
            Some((it.name.as_str(), it.data_type.as_deref()?, it.flags.description.as_deref()))
        })
    }

    fn with_lineage(&self, table: &str) -> Dataset {
        let mut dataset = self.described(table);
        let Some(record) = self.records.get(table) else { return dataset };
        for column in record.live_columns() {
            let direct = column.direct.iter().map(|it| (it.table.as_str(), it.column.as_str()));
            let read = record.reads.iter().filter(|_| record.opaque);
            let any = read.flat_map(|table| self.columns(table).map(|it| (table.as_str(), it.0)));
            for (input, name) in direct.chain(any).collect::<BTreeSet<_>>() {
                dataset = dataset.computed_from(&column.name, &self.named(input), name);
            }
            let is_read = column.direct.is_empty() && !matches!(&*column.name, "_file" | "_line");
            if let Some(source) = self.source(table).filter(|_| is_read) {
                dataset = dataset.computed_from(&column.name, source, &column.name);
            }
        }
        let of_extractors = record.extractors.iter().flat_map(|extractor| &extractor.indirect);
        let indirect: BTreeSet<_> = record.indirect.iter().chain(of_extractors).collect();
        indirect
            .into_iter()
            .fold(dataset, |it, by| it.shaped_by(&self.named(&by.table), &by.column))
    }
}

fn files<'a>(context: &'a Context<'a>) -> HashMap<&'a str, Dataset> {
    let model = &context.model;
    let own = model.tables.iter().filter(|(_, table)| table.role == Role::Own);
    let of_tables = own.filter_map(|(name, table)| {
        let step = &model.steps[table.step?];
        let Some(Work::Files { source, .. }) = step.work else { return None };
        let path = expand_variables(source.path()).ok()?;
        let path = Path::new(path.strip_prefix("file://").unwrap_or(&path));
        if remote::is_url(path) && remote::check_url(path).is_ok() {
            return Some((name, path.to_owned()));
        }
        // Any other URL is a mistake, and may hold a password.
        let is_url = path.to_string_lossy().contains("://");
        (!is_url).then(|| (name, model.project.modules[step.module].folder.join(path)))
    });
    let of_scripts = model.datasets.iter().map(|(name, it)| (name, it.source.path().into()));
    let dataset = |path: PathBuf| {
        let (namespace, name) = location(&path);
        Dataset::new(namespace, name)
    };
    of_tables.chain(of_scripts).map(|(name, path)| (name.as_str(), dataset(path))).collect()
}

/// The standard's namespace and name, which do not depend on the working folder or on whether the
/// path exists yet.
fn location(path: &Path) -> (String, String) {
    if let Some(url) = remote::ObjectUrl::parse(path) {
        return (url.root(), url.key.to_owned());
    }
    let path = Path::new(".").join(path);
    let real = |above: &Path| Some(above.canonicalize().ok()?.join(path.strip_prefix(above).ok()?));
    let real = path.ancestors().find_map(real).unwrap_or_else(|| path.clone());
    ("file".to_owned(), real.components().as_path().display().to_string())
}
