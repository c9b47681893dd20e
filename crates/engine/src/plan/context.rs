use std::collections::{BTreeMap, BTreeSet};

use chrono::{Days, NaiveTime, TimeDelta, Utc};
use tablegate_append::{Ledger, Role, TableFiles};
use tablegate_core::{Error, Result, Warning};
use tablegate_expectations::{Calendar, Expectation};
use tablegate_gating::RunClock;
use tablegate_metaflags::Catalog;
use tablegate_sql::{Resources, Session};
use tablegate_store::{RunStamp, Snapshot, Store, Transaction};

use crate::catalog::{Mask, Record, Records, Tombstones};
use crate::model::{
    Model, ResolvedExpectation, ResolvedSubscriber, Scope, Work, clashes_with_store,
};
use crate::plan::{RunKind, TableColumns};
use crate::{Options, Project, catalog};

/// What planning and running both start from.
pub(crate) struct Context<'a> {
    pub(crate) model: Model<'a>,
    pub(crate) scope: Scope,
    pub(crate) options: &'a Options,
    pub(crate) kind: &'a RunKind,
    pub(crate) clock: RunClock,
    pub(crate) store: Store,
    pub(crate) base: Snapshot,
    pub(crate) stored: Records,
    pub(crate) ledgers: BTreeMap<String, Ledger>,
    pub(crate) tombstones: Tombstones,
    /// What is wrong with the project before any schema is known.
    pub(crate) errors: Vec<Error>,
}

/// An error that is not masked yet, with the tables whose values it may hold.
pub(crate) struct Fault {
    pub(crate) error: Error,
    pub(crate) tables: Vec<String>,
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self { error, tables: Vec::new() }
    }
}

impl Project {
    pub(crate) fn stamp(&self, options: &Options) -> RunStamp {
        let now = options.now.unwrap_or_else(Utc::now);
        RunStamp::at(now, options.today.unwrap_or(now.with_timezone(&self.time_zone).date_naive()))
    }

    /// A run for another day than the real one judges ages from the end of that day.
    pub(crate) fn calendar(&self, stamp: &RunStamp) -> Calendar {
        let (zone, today) = (self.time_zone, stamp.today());
        let end_of_day = || {
            let midnight = today.checked_add_days(Days::new(1))?.and_time(NaiveTime::MIN);
            // Some zones skip midnight when their clocks change.
            let times = [midnight, midnight + TimeDelta::hours(1)].into_iter();
            let next = times.filter_map(|time| time.and_local_timezone(zone).earliest()).next()?;
            Some(next.to_utc() - TimeDelta::microseconds(1))
        };
        let is_real = stamp.time().with_timezone(&zone).date_naive() == today;
        Calendar::new(end_of_day().filter(|_| !is_real).unwrap_or(stamp.time()), today, zone)
    }
}

impl<'a> Context<'a> {
    /// With a transaction on the version that it describes.
    pub(crate) fn begin(
        project: &'a Project,
        options: &'a Options,
        kind: &'a RunKind,
        stamp: RunStamp,
    ) -> Result<(Self, Transaction)> {
        let store = Store::open(project.store_path(options)?)?;
        let store = if kind.commits() { store } else { store.read_only() };
        let transaction = store.begin(stamp.clone())?;
        Ok((Self::of(project, options, kind, stamp, &transaction)?, transaction))
    }

    /// For a look at what a run would start from, which writes nothing.
    pub(crate) fn inspect(
        project: &'a Project,
        options: &'a Options,
        kind: &'a RunKind,
    ) -> Result<Self> {
        let store = Store::open(project.store_path(options)?)?.read_only();
        let stamp = project.stamp(options);
        Self::of(project, options, kind, stamp.clone(), &store.begin(stamp)?)
    }

    fn of(
        project: &'a Project,
        options: &'a Options,
        kind: &'a RunKind,
        stamp: RunStamp,
        transaction: &Transaction,
    ) -> Result<Self> {
        let (store, base) = (transaction.store().clone(), transaction.base().clone());
        let clock = RunClock { stamp, zone: project.time_zone };
        let (model, mut errors) = Model::build(project, project.calendar(&clock.stamp));
        errors.extend(clashes_with_store(&model, store.root()));
        let (stored, tombstones) = (Record::all_stored(&base)?, Tombstones::of(&base)?);
        errors.extend(tombstones.revivals(&model));
        let mut scope = Scope::new(&model, &kind.selection(&options.selection), &mut errors);
        if kind.batch().is_some() {
            // What joins two streams starts when both have.
            let streamed = model.streamed();
            scope.postpone(&model, |table| streamed.contains(table) && base.table(table).is_none());
        }
        let watched = model
            .expectations
            .iter()
            .filter(|it| matches!(it.check.expectation(), Expectation::ColumnAnomaly(_)));
        let watched: Vec<_> = watched.map(|it| it.tables[0].as_str()).collect();
        errors.extend(options.accept.iter().filter(|name| !watched.contains(&name.as_str())).map(
            |name| {
                Error::project(format!(
                    "`{name}` has no `column_anomaly`, so there is nothing to accept"
                ))
                .with_nearest(name, watched.clone())
            },
        ));
        let mut ledgers = Ledger::all_stored(&base)?;
        for name in &options.full_refresh {
            match refreshed_by(&model, &scope, kind, name) {
                Ok(tables) => ledgers.retain(|table, _| !tables.contains(table)),
                Err(error) => errors.push(error),
            }
        }
        let mut context = Self {
            model,
            scope,
            options,
            kind,
            clock,
            store,
            base,
            stored,
            ledgers,
            tombstones,
            errors,
        };
        context.errors.extend(crate::run::check_replay(&context).err());
        Ok(context)
    }

    pub(crate) fn resources(&self) -> &'a Resources {
        &self.options.resources
    }

    pub(crate) fn session(&self) -> Session {
        Session::new(self.resources(), self.clock.stamp.today(), self.clock.zone)
    }

    /// The committed ledger of a table that the project appends to.
    pub(crate) fn ledger(&self, table: &str) -> Option<&Ledger> {
        let appends = self.model.tables.get(table).is_none_or(|it| it.write_mode.appends());
        self.ledgers.get(table).filter(|_| appends)
    }

    /// What the project and the last commit say of a table's columns.
    pub(crate) fn columns<'s>(&'s self, table: &'s str) -> TableColumns<'s> {
        let main = self.model.tables.get(table).and_then(|it| it.derived_from.as_deref());
        // A table has fixed no column until it has taken something, so refused files fix none.
        let has_taken = self.ledger(main.unwrap_or(table)).is_none_or(|it| !it.columns.is_empty());
        let committed = self.base.table(table).map(|table| table.schema());
        let ledger = self.ledger(table).filter(|_| has_taken);
        TableColumns::new(&self.model, table, committed, ledger).committed_in(self)
    }

    pub(crate) fn is_replayed(&self, table: &str) -> bool {
        self.kind.replayed().is_some_and(|name| self.model.find(name).is_ok_and(|it| it == table))
    }

    /// The committed tables of rows that a filter removed from `table`, declared today or not.
    pub(crate) fn quarantines(&self, table: &str) -> Vec<&str> {
        let is_derived = |name: &str| {
            self.stored.get(name).is_some_and(|it| it.derived_from.as_deref() == Some(table))
        };
        let names = self.ledgers.keys().map(String::as_str).filter(|name| is_derived(name));
        names.filter(|name| self.ledger(name).is_some_and(|ledger| ledger.quarantine)).collect()
    }

    /// The committed rows of an appended table, and of those that its operators append to.
    pub(crate) fn family(&self, table: &str) -> Vec<TableFiles> {
        let has_rows = |name: &str| self.model.tables.get(name).is_none_or(|it| it.role.has_rows());
        let is_derived = |name: &str| {
            self.stored.get(name).is_some_and(|it| it.derived_from.as_deref() == Some(table))
        };
        let names =
            self.ledgers.keys().filter(|name| *name == table || is_derived(name) && has_rows(name));
        names.filter_map(|name| self.committed(name)).collect()
    }

    /// The committed version of a table that the store holds.
    pub(crate) fn committed(&self, table: &str) -> Option<TableFiles> {
        let version = self.base.table(table).filter(|_| !self.model.is_external(table))?;
        Some(TableFiles::of(&self.store, version))
    }

    pub(crate) fn catalog(&self, records: &Records) -> Result<Catalog> {
        catalog::resolve(records, &self.model.subscribers, &self.tombstones.0)
    }

    /// The catalog to mask by, if more must be masked than `catalog` says.
    pub(crate) fn masking_catalog(
        &self,
        records: &Records,
        catalog: &Catalog,
        warnings: &[Warning],
    ) -> Result<Option<Catalog>> {
        let mask = Mask { catalog, tags: &self.model.project.masked_tags };
        let tagged =
            catalog::with_strangers_tagged(&mask, &self.model, records, &self.stored, warnings);
        tagged.map(|records| self.catalog(&records)).transpose()
    }

    /// The subscribers that the run delivers.
    pub(crate) fn subscribers(&self) -> impl Iterator<Item = &ResolvedSubscriber<'_>> {
        self.model
            .subscribers
            .iter()
            .filter(|subscriber| self.scope.has_subscriber(&self.model, subscriber))
    }

    pub(crate) fn tables_read(&self) -> BTreeSet<&str> {
        self.scope.tables_read(&self.model).collect()
    }

    /// The expectations that the run covers.
    pub(crate) fn expectations(&self) -> impl Iterator<Item = &ResolvedExpectation> + Clone {
        self.model.expectations.iter().filter(|it| self.scope.has_expectation(&self.model, it))
    }
}

/// The tables that start again from no rows when the table of this name is refreshed in full.
fn refreshed_by(
    model: &Model<'_>,
    scope: &Scope,
    kind: &RunKind,
    name: &str,
) -> Result<Vec<String>> {
    let table = model.find(name)?;
    let step = model.tables[table].step.map(|at| &model.steps[at]);
    let fault = match step
        .filter(|step| matches!(step.work, Some(Work::Query(_))) && step.outputs == [table])
    {
        _ if !matches!(kind, RunKind::Run | RunKind::Check) => {
            "can be refreshed only by `run` or `check`"
        }
        None => "is not made by a query, so its rows might not come back after a full refresh",
        Some(_) if !scope.has_table(model, table) => "is to be refreshed, and is not in this run",
        Some(step) => {
            let tables = model.written_by(step).into_iter();
            return Ok(tables.filter(|it| model.tables[it].role != Role::Summary).collect());
        }
    };
    Err(Error::project(format!("`{table}` {fault}")))
}
