use std::collections::BTreeMap;

use chrono::{Days, NaiveTime, TimeDelta, Utc};
use tablegate_classifiers::Registry;
use tablegate_core::{Error, Result};
use tablegate_expectations::{Calendar, Check, History, Suite};
use tablegate_store::{RunStamp, Snapshot, Store, Transaction};

use crate::append::{Content, Ledger};
use crate::catalog::{Record, Records, Tombstones};
use crate::model::{Expected, Model, Scope, clashes_with_store};
use crate::sql::{STACK_BYTES, Session};
use crate::{Options, Project};

/// What planning and running both start from.
pub(crate) struct Context<'a> {
    pub(crate) model: Model<'a>,
    pub(crate) scope: Scope,
    pub(crate) options: &'a Options,
    pub(crate) stamp: RunStamp,
    pub(crate) calendar: Calendar,
    pub(crate) registry: Registry,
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
    fn calendar(&self, stamp: &RunStamp) -> Calendar {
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
    pub(crate) fn open(
        project: &'a Project,
        options: &'a Options,
        stamp: RunStamp,
        commits: bool,
    ) -> Result<(Self, Transaction)> {
        let calendar = project.calendar(&stamp);
        let (model, mut errors) = Model::build(project, &calendar);
        let store = Store::open(project.store_path(options)?)?;
        let store = if commits { store } else { store.read_only() };
        errors.extend(clashes_with_store(&model, store.root()));
        let transaction = store.begin(stamp.clone())?;
        let base = transaction.base().clone();
        let (stored, tombstones) = (Record::all_stored(&base)?, Tombstones::of(&base)?);
        errors.extend(tombstones.revivals(&model));
        let mut scope = Scope::new(&model, options, &mut errors);
        if options.batch.is_some() {
            // What joins two streams starts when both have.
            let streamed = model.streamed();
            scope.postpone(&model, |table| streamed.contains(table) && base.table(table).is_none());
        }
        let mut registry = project.registry.clone();
        registry.set_time_zone(project.time_zone);
        let mut context = Self {
            ledgers: Ledger::all_stored(&base)?,
            model,
            scope,
            options,
            stamp,
            calendar,
            registry,
            store,
            base,
            stored,
            tombstones,
            errors,
        };
        context.errors.extend(context.check_replay().err());
        Ok((context, transaction))
    }

    pub(crate) fn session(&self) -> Session {
        Session::new(self.options, self.stamp.today(), self.model.project.time_zone)
    }

    /// The committed version of a table that the store holds.
    pub(crate) fn committed(&self, table: &str) -> Option<Content> {
        let version = self.base.table(table).filter(|_| !self.model.is_external(table))?;
        Some(Content::of(&self.store, version))
    }

    /// The expectations that the run covers.
    pub(crate) fn expectations(&self) -> impl Iterator<Item = &Expected> + Clone {
        self.model.expectations.iter().filter(|it| self.scope.has_expectation(&self.model, it))
    }

    /// The check as the session can evaluate it.
    pub(crate) fn check(&self, expected: &Expected, session: &Session) -> Result<Check> {
        let Some(query) = &expected.query else { return Ok(expected.check.clone()) };
        let frame = session.query(query).map_err(|error| expected.spot.locate(error))?;
        Ok(expected.check.clone().with_sql_plan(frame.into_unoptimized_plan()))
    }

    pub(crate) fn suite(
        &self,
        checks: &[Check],
        session: &Session,
        history: &History,
    ) -> Result<Suite> {
        let suite = session.block_on(Box::pin(Suite::bind(
            &session.for_checks()?,
            checks,
            &self.calendar,
            history,
        )))?;
        suite.map_err(|errors| {
            errors.map_each(|error| {
                let at_fault = self
                    .model
                    .expectations
                    .iter()
                    .find(|it| it.spot.place().as_ref() == error.place());
                let finer =
                    at_fault.zip(error.subject()).and_then(|(it, subject)| it.spot.find(subject));
                error.moved_to(finer)
            })
        })
    }
}

/// Runs `work` where it has a deep stack and may block, even if the caller is async.
pub(crate) fn on_own_thread<T: Send, E: From<Error> + Send>(
    work: impl FnOnce() -> Result<T, E> + Send,
) -> Result<T, E> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        let thread =
            thread.map_err(|error| Error::compute(format!("cannot start a thread: {error}")))?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
