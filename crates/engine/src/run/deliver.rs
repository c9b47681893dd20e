//! Subscribers, after the commit.

use tablegate_connector_api::{DeliveryRequest, HeldPosition, Resume};
use tablegate_connectors::Address;
use tablegate_core::{Code, Delivery, Error, ErrorKind, Report, Result};
use tablegate_metaflags::Catalog;
use tablegate_store::Snapshot;

use crate::append::Content;
use crate::catalog::Mask;
use crate::model::{Outlet, check_unshared};
use crate::plan::Context;
use crate::project::{Destination, Inputs};
use crate::sql::Session;
use crate::{Progress, provenance};

/// With runs committing faster than this delivers, one of theirs will be the last delivery.
const MOST_RESENDS: usize = 3;

impl Context<'_> {
    /// Refuses a request to resend that would have no effect, or that would apply at every batch.
    pub(super) fn check_resend(&self, commits: bool) -> Result<()> {
        let appending = self.outlets().map(|it| it.subscriber).filter(|it| it.appends());
        let names: Vec<_> = appending.map(|subscriber| subscriber.name.as_str()).collect();
        Error::all(self.options.resend.iter().filter_map(|name| {
            if !commits || self.options.batch.is_some() {
                return Some(Error::project(format!("only `run` can resend `{name}`")));
            }
            let error = Error::project(format!("this run has no appending subscriber `{name}`"));
            (!names.contains(&name.as_str())).then(|| error.with_nearest(name, names.clone()))
        }))
    }

    /// Brings each subscriber of the run up to `snapshot`, whatever it missed before.
    pub(super) fn deliver(
        &self,
        snapshot: &Snapshot,
        catalog: &Catalog,
        session: &Session,
        report: &mut Report,
    ) {
        let mask = Mask { catalog, tags: &self.model.project.masked_tags };
        for outlet in self.outlets() {
            let mut delivery = Delivery::default();
            delivery.name.clone_from(&outlet.subscriber.name);
            let _span = tracing::info_span!("delivery", subscriber = delivery.name).entered();
            self.options.tell(Progress::Delivering(&delivery.name));
            let sent = self.send_newest(outlet, snapshot.clone(), session);
            delivery.delivered = sent.is_ok();
            delivery.code = sent.as_ref().err().map(Error::code);
            delivery.error = sent.err().map(|error| mask.error(error, &outlet.tables).to_string());
            report.subscribers.push(delivery);
        }
    }

    /// A slow delivery may end after that of a later version, so each looks again when it is done.
    fn send_newest(
        &self,
        outlet: &Outlet<'_>,
        mut snapshot: Snapshot,
        session: &Session,
    ) -> Result<()> {
        // Only its server can tell that a table has two spellings.
        check_unshared(&self.model, outlet, Address::is_alias_of)
            .map_err(|error| error.with_code(Code::ForeignDestination))?;
        let resends = self.options.resend.contains(&outlet.subscriber.name);
        for round in 0..MOST_RESENDS {
            self.send(outlet, &snapshot, session, resends && round == 0)?;
            let latest = self.store.latest()?;
            let version =
                |snapshot: &Snapshot, name| snapshot.table(name).map(|table| table.version());
            if outlet.tables.iter().all(|name| {
                version(&latest, name).is_none_or(|it| Some(it) == version(&snapshot, name))
            }) {
                break;
            }
            snapshot = latest;
        }
        Ok(())
    }

    fn send(
        &self,
        outlet: &Outlet<'_>,
        snapshot: &Snapshot,
        session: &Session,
        resends: bool,
    ) -> Result<()> {
        for name in &outlet.tables {
            match snapshot.table(name) {
                Some(table) => {
                    session.register(name, Content::of(&self.store, table).relation())?
                }
                None if session.has(name) => {}
                None => {
                    return Err(Error::new(
                        ErrorKind::Delivery,
                        format!("`{name}` was never committed"),
                    ));
                }
            }
        }
        match &outlet.subscriber.destination {
            Destination::File(sink) => {
                let (schema, batches) = session.batches(&outlet.tables[0])?;
                sink.write(outlet.folder, schema, batches)
            }
            Destination::Function(body) => body(&Inputs(session.only(&outlet.tables)?))
                .map_err(|error| Error::new(ErrorKind::Delivery, "it failed").with_detail(error)),
            Destination::System(sink) => {
                let name = &outlet.tables[0];
                let (schema, mut all) = session.batches(name)?;
                let table = snapshot.table(name);
                let rows = match table {
                    Some(table) => table.rows(),
                    None => all.try_fold(0, |rows, batch| {
                        batch.map(|batch| rows + batch.num_rows() as u64)
                    })?,
                };
                let rows_from = |start: u64| match table {
                    Some(table) => Content::of(&self.store, table).rows_from(start, self.options),
                    None => Ok(session.batches(name)?.1),
                };
                let subscriber = &outlet.subscriber.name;
                let position =
                    provenance::position(subscriber, snapshot, name, rows, self.stamp.id())?;
                let is_own = |held: &HeldPosition| {
                    provenance::is_own(held, name, &self.store, [snapshot, &self.base])
                };
                let resume = if resends { Resume::Never } else { Resume::If(&is_own) };
                DeliveryRequest::new(outlet.folder, schema, position, &rows_from)
                    .with_version(snapshot.version())
                    .with_resume(resume)
                    .send_to(&**sink)
            }
        }
    }
}
