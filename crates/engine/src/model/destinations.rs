//! Refuses a subscriber that would write over rows that are not its own.

use std::path::Path;

use tablegate_connectors::Address;
use tablegate_core::{Error, Result};

use super::{Model, ResolvedSubscriber, Work};
use crate::project::Destination;

/// The folders in which a store keeps its own files.
const STORE_FOLDERS: [&str; 5] = ["data", "failures", "leases", "log", "runs"];

/// An error for each subscriber whose destination is also a source's or an earlier subscriber's.
pub(super) fn clashes(model: &Model<'_>) -> Vec<Error> {
    let overlap = |own: &Address, other: &Address| own.covers(other) || other.covers(own);
    let errors = model.subscribers.iter().filter_map(|subscriber| {
        Some(located(subscriber, check_unshared(model, subscriber, overlap).err()?))
    });
    errors.collect()
}

/// An error for each subscriber that would write among the store's own files, or around them.
pub(crate) fn clashes_with_store(model: &Model<'_>, store: &Path) -> Vec<Error> {
    let folders = STORE_FOLDERS.map(|folder| Address::of_resolved(&store.join(folder)));
    let clashing = model.subscribers.iter().filter(|subscriber| {
        address(subscriber)
            .is_some_and(|own| folders.iter().any(|it| it.covers(&own) || own.covers(it)))
    });
    let error = |subscriber: &ResolvedSubscriber<'_>| {
        let message = format!("`{}` would write among the store's files", subscriber.declared.name);
        located(subscriber, Error::project(message).with_help("give it a path outside the store"))
    };
    clashing.map(error).collect()
}

/// Fails if the subscriber's destination is `same` as that of a source or an earlier subscriber.
pub(crate) fn check_unshared(
    model: &Model<'_>,
    subscriber: &ResolvedSubscriber<'_>,
    same: impl Fn(&Address, &Address) -> bool,
) -> Result<()> {
    let Some(own) = address(subscriber) else { return Ok(()) };
    let name = &subscriber.declared.name;
    let earlier = model.subscribers.iter().take_while(|other| other.declared.name != *name);
    let written = earlier.filter_map(|other| Some((&other.declared.name, address(other)?)));
    let mut others = file_sources(model).chain(system_sources(model, subscriber)).chain(written);
    let Some((other, _)) = others.find(|(_, other)| same(&own, other)) else { return Ok(()) };
    Err(match subscriber.declared.destination {
        Destination::File(_) => {
            Error::project(format!("`{name}` would write among the files of `{other}`"))
                .with_help("give it a path of its own")
        }
        _ => Error::project(format!("`{name}` would write where `{other}` has its rows"))
            .with_help("give it a destination of its own"),
    })
}

fn address(subscriber: &ResolvedSubscriber<'_>) -> Option<Address> {
    match &subscriber.declared.destination {
        _ if subscriber.flags.deleted => None,
        Destination::File(sink) => {
            sink.validate().ok().map(|()| Address::of_path(sink.path(), subscriber.folder))
        }
        Destination::System(sink) => {
            Address::of_location(sink.location(subscriber.folder)?, subscriber.folder)
        }
        Destination::Function(_) => None,
    }
}

fn file_sources<'m>(model: &'m Model<'_>) -> impl Iterator<Item = (&'m String, Address)> {
    model.project.modules.iter().flat_map(|module| {
        module.tables.iter().filter_map(|table| {
            Some((&table.name, Address::of_path(table.origin.files()?.path(), &module.folder)))
        })
    })
}

/// The other systems' tables that the subscriber's rows come from. Reading a destination back
/// as an `external` table is deliberate, so that counts only if the table itself is what is sent.
fn system_sources<'m>(
    model: &'m Model<'_>,
    subscriber: &ResolvedSubscriber<'_>,
) -> impl Iterator<Item = (&'m String, Address)> {
    let step_of = |table: &String| model.tables.get(table)?.step;
    let sent: Vec<_> = subscriber.tables.iter().filter_map(step_of).collect();
    let (mut upstream, mut pending) = (Vec::new(), sent.clone());
    while let Some(at) = pending.pop() {
        if !upstream.contains(&at) {
            upstream.push(at);
            pending.extend(model.steps[at].inputs.iter().filter_map(step_of));
        }
    }
    upstream.into_iter().filter_map(move |at| {
        let step = &model.steps[at];
        let Some(Work::System { source, external }) = step.work else { return None };
        let folder = &model.project.modules[step.module].folder;
        let address = Address::of_location(source.location(folder)?, folder)?;
        (!external || sent.contains(&at)).then(|| (&step.outputs[0], address))
    })
}

fn located(subscriber: &ResolvedSubscriber<'_>, error: Error) -> Error {
    subscriber.declared.yaml_path.key("path").key("to_table").locate(error)
}
