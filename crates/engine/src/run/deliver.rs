//! Subscribers, after the commit.

use tablegate_append::TableFiles;
use tablegate_connector_api::{DeliveryRequest, HeldPosition, Resume};
use tablegate_connectors::Address;
use tablegate_core::{Code, Delivery, Error, ErrorKind, Result};
use tablegate_metaflags::Catalog;
use tablegate_sql::Session;
use tablegate_store::Snapshot;

use crate::catalog::Mask;
use crate::model::{ResolvedSubscriber, check_unshared};
use crate::plan::{Context, RunKind};
use crate::project::{Destination, Inputs};
use crate::{Progress, provenance};

/// With runs committing faster than this delivers, one of theirs will be the last delivery.
const MOST_RESENDS: usize = 3;

/// Refuses a request to resend that would have no effect, or that would apply at every batch.
pub(super) fn check_resend(context: &Context<'_>) -> Result<()> {
    let appending = context.subscribers().map(|it| it.declared).filter(|it| it.appends());
    let names: Vec<_> = appending.map(|subscriber| subscriber.name.as_str()).collect();
    Error::all(context.options.resend.iter().filter_map(|name| {
        if matches!(context.kind, RunKind::Check | RunKind::Batch(_)) {
            return Some(Error::project(format!("only `run` can resend `{name}`")));
        }
        let error = Error::project(format!("this run has no appending subscriber `{name}`"));
        (!names.contains(&name.as_str())).then(|| error.with_nearest(name, names.clone()))
    }))
}

/// Brings each subscriber of the run up to `snapshot`, whatever it missed before.
pub(super) fn all(
    context: &Context<'_>,
    snapshot: &Snapshot,
    catalog: &Catalog,
    session: &Session,
) -> Vec<Delivery> {
    let mut deliveries = Vec::new();
    let mask = Mask { catalog, tags: &context.model.project.masked_tags };
    for subscriber in context.subscribers() {
        let mut delivery = Delivery::default();
        delivery.name.clone_from(&subscriber.declared.name);
        let _span = tracing::info_span!("delivery", subscriber = delivery.name).entered();
        context.options.tell(Progress::Delivering(&delivery.name));
        let sent = send_newest(context, subscriber, snapshot.clone(), session);
        delivery.delivered = sent.is_ok();
        delivery.code = sent.as_ref().err().map(Error::code);
        delivery.error = sent.err().map(|error| mask.error(error, &subscriber.tables).to_string());
        deliveries.push(delivery);
    }
    deliveries
}

/// A slow delivery may end after that of a later version, so each looks again when it is done.
fn send_newest(
    context: &Context<'_>,
    subscriber: &ResolvedSubscriber<'_>,
    mut snapshot: Snapshot,
    session: &Session,
) -> Result<()> {
    // Only its server can tell that a table has two spellings.
    check_unshared(&context.model, subscriber, Address::is_alias_of)
        .map_err(|error| error.with_code(Code::ForeignDestination))?;
    let resends = context.options.resend.contains(&subscriber.declared.name);
    for round in 0..MOST_RESENDS {
        send(context, subscriber, &snapshot, session, resends && round == 0)?;
        let latest = context.store.latest()?;
        let version = |snapshot: &Snapshot, name| snapshot.table(name).map(|table| table.version());
        if subscriber.tables.iter().all(|name| {
            version(&latest, name).is_none_or(|it| Some(it) == version(&snapshot, name))
        }) {
            break;
        }
        snapshot = latest;
    }
    Ok(())
}

fn send(
    context: &Context<'_>,
    subscriber: &ResolvedSubscriber<'_>,
    snapshot: &Snapshot,
    session: &Session,
    resends: bool,
) -> Result<()> {
    for name in &subscriber.tables {
        match snapshot.table(name) {
            Some(table) => {
                session.register(name, TableFiles::of(&context.store, table).relation())?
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
    match &subscriber.declared.destination {
        Destination::File(sink) => {
            let (schema, batches) = session.batches(&subscriber.tables[0])?;
            sink.write(subscriber.folder, schema, batches)
        }
        Destination::Function(body) => body(&Inputs(session.only(&subscriber.tables)?))
            .map_err(|error| Error::new(ErrorKind::Delivery, "it failed").with_cause(error)),
        Destination::System(sink) => {
            let name = &subscriber.tables[0];
            let (schema, mut all) = session.batches(name)?;
            let table = snapshot.table(name);
            let rows = match table {
                Some(table) => table.rows(),
                None => all
                    .try_fold(0, |rows, batch| batch.map(|batch| rows + batch.num_rows() as u64))?,
            };
            let rows_from = |start: u64| match table {
                Some(table) => {
                    TableFiles::of(&context.store, table).rows_from(start, context.resources())
                }
                None => Ok(session.batches(name)?.1),
            };

            let position = provenance::position(
                &subscriber.declared.name,
                snapshot,
                name,
                rows,
                context.clock.stamp.id(),
            )?;
            let is_own = |held: &HeldPosition| {
                provenance::is_own(held, name, &context.store, [snapshot, &context.base])
            };
            let resume = if resends { Resume::Never } else { Resume::If(&is_own) };
            DeliveryRequest::new(subscriber.folder, schema, position, &rows_from)
                .with_version(snapshot.version())
                .with_resume(resume)
                .send_to(&**sink)
        }
    }
}
