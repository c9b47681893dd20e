//! Names that were deleted, and cannot be live again until they are undeleted.

use serde::{Deserialize, Serialize};
use tablegate_append::Ledger;
use tablegate_core::names::{Match, fold, resolve};
use tablegate_core::{Code, Error, Result, Warning};
use tablegate_metaflags::{Flags, Kind};
use tablegate_store::{Snapshot, Transaction};
use tablegate_yaml::YamlPath;

use super::{Record, Records, all_stored, store};
use crate::model::{Model, Scope};

const PREFIX: &str = "tombstone/";

/// Part of the store's format: see `docs/store.md` before changing it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tombstone {
    pub(super) kind: Kind,
    /// The table, featureset or subscriber.
    pub(super) name: String,
    /// The column, feature or extractor, if it is only this part that is deleted.
    pub(super) part: Option<String>,
    id: Option<u64>,
    pub(super) flags: Flags,
}

impl Tombstone {
    /// Tables and featuresets share their names, and so do columns and features.
    fn family(&self) -> &str {
        match self.kind {
            Kind::Featureset => "table",
            Kind::Feature => "column",
            _ => self.kind.as_str(),
        }
    }

    fn key(&self) -> String {
        let names = [Some(self.name.clone()), self.part.as_deref().map(fold)];
        format!(
            "{PREFIX}{}/{}",
            self.family(),
            names.into_iter().flatten().collect::<serde_json::Value>()
        )
    }

    pub(crate) fn full_name(&self) -> String {
        self.part.as_ref().map_or_else(|| self.name.clone(), |part| format!("{}.{part}", self.name))
    }

    pub(crate) fn refusal(&self, what: &str) -> Error {
        let name = self.full_name();
        Error::project(format!("{what} was deleted, and cannot be live again"))
            .with_help(format!("choose another, or run `tablegate undelete {name}`"))
    }
}

/// Every object that a project declares, as the tombstone that it is or would be.
fn declared(model: &Model<'_>) -> Vec<(Tombstone, YamlPath)> {
    let mut objects = Vec::new();
    let mut add = |kind: &Kind,
                   name: &str,
                   part: Option<&String>,
                   id,
                   flags: &Flags,
                   yaml_path: &YamlPath| {
        let (kind, name, part, flags) =
            (kind.clone(), name.to_owned(), part.cloned(), flags.clone());
        objects.push((Tombstone { kind, name, part, id, flags }, yaml_path.clone()));
    };
    for (name, table) in &model.tables {
        let mut flags = table.flags.clone();
        let parent = table.derived_from.as_ref().map(|parent| &model.tables[parent]);
        flags.owner = flags.owner.or_else(|| parent?.flags.owner.clone());
        add(&table.kind, name, None, None, &flags, &table.yaml_path);
        let kind = if table.kind == Kind::Featureset { Kind::Feature } else { Kind::Column };
        for column in table.columns.iter().filter(|_| !flags.deleted) {
            add(&kind, name, Some(&column.name), column.id, &column.flags, &column.yaml_path);
        }
        for it in table.extractors.iter().filter(|_| !flags.deleted) {
            add(&Kind::Extractor, name, Some(&it.name), None, &it.flags, &it.yaml_path);
        }
    }
    for subscriber in &model.subscribers {
        add(
            &Kind::Subscriber,
            &subscriber.declared.name,
            None,
            None,
            &subscriber.flags,
            &subscriber.declared.yaml_path,
        );
    }
    objects
}

/// The tombstones of one version.
#[derive(Debug)]
pub(crate) struct Tombstones(pub(crate) Vec<Tombstone>);

impl Tombstones {
    pub(crate) fn of(snapshot: &Snapshot) -> Result<Self> {
        Ok(Self(all_stored(snapshot, PREFIX)?.into_iter().map(|(_, it)| it).collect()))
    }

    /// The tombstone of a table, or of one of its columns.
    pub(crate) fn find(&self, table: &str, column: Option<&str>) -> Option<&Tombstone> {
        let family = if column.is_some() { "column" } else { "table" };
        self.0.iter().find(|it| {
            it.name == table
                && it.family() == family
                && it.part.as_deref().map(fold) == column.map(fold)
        })
    }

    pub(crate) fn has(&self, kind: Kind, name: &str, part: Option<&str>) -> bool {
        self.0.iter().any(|it| it.kind == kind && it.name == name && it.part.as_deref() == part)
    }

    /// An error for each live object that has the name or the id of a tombstone.
    pub(crate) fn revivals(&self, model: &Model<'_>) -> Vec<Error> {
        let live = if self.0.is_empty() { Vec::new() } else { declared(model) };
        let revival = |(object, yaml_path): (Tombstone, YamlPath)| {
            let mut kin = self.0.iter().filter(|it| it.name == object.name);
            let error = if let Some(tombstone) = kin.clone().find(|it| it.key() == object.key()) {
                tombstone.refusal(&format!("`{}`", object.full_name()))
            } else {
                let id = object.id?;
                let tombstone = kin.find(|it| it.id == Some(id))?;
                let (old, new) = (tombstone.full_name(), object.full_name());
                tombstone.refusal(&format!("`{new}` has the id {id} of `{old}`, which"))
            };
            Some(error.at(yaml_path.place()))
        };
        live.into_iter().filter(|(object, _)| !object.flags.deleted).filter_map(revival).collect()
    }

    /// Adds to the transaction each new tombstone that the run covers, and returns whether there is one.
    pub(crate) fn commit(
        &self,
        model: &Model<'_>,
        scope: &Scope,
        stored: &Records,
        to: &Transaction,
    ) -> Result<bool> {
        let mut any = false;
        for (mut object, _) in declared(model) {
            let covered = match object.kind {
                Kind::Subscriber => object.flags.deleted,
                _ => scope.has_table(model, &object.name),
            };
            if !covered {
                continue;
            }
            let key = object.key();
            to.mark_metadata_read(&key);
            if !object.flags.deleted || to.base().metadata().contains_key(&key) {
                continue;
            }
            if let Some(part) = &object.part {
                let mut committed =
                    stored.get(&object.name).into_iter().flat_map(|record| &record.columns);
                let same =
                    committed.find(|column| column.name == *part && object.kind == Kind::Feature);
                object.id = object.id.or(same.and_then(|column| column.id));
            } else {
                Record::remove(&object.kind, &object.name, to);
                if object.kind != Kind::Subscriber {
                    to.remove_table(&object.name);
                    Ledger::remove(&object.name, to);
                }
            }
            any |= store(to, key, &object)?;
        }
        Ok(any)
    }

    /// Puts these in the place of `old`, in a transaction that has brought those back.
    pub(crate) fn replace(&self, old: &Self, transaction: &Transaction) -> Result<()> {
        old.0.iter().for_each(|tombstone| transaction.remove_metadata(&tombstone.key()));
        for tombstone in &self.0 {
            if tombstone.kind == Kind::Subscriber {
                Record::remove(&tombstone.kind, &tombstone.name, transaction);
            }
            store(transaction, tombstone.key(), tombstone)?;
        }
        Ok(())
    }

    /// Adds to the transaction the lifting of each tombstone of this name.
    pub(crate) fn lift(&self, name: &str, transaction: &Transaction) -> Result<()> {
        let mut names: Vec<_> = self.0.iter().map(Tombstone::full_name).collect();
        names.sort();
        names.dedup();
        let Match::One(at) = resolve(name, names.iter().map(String::as_str)) else {
            let error = Error::project(format!("the store has no tombstone `{name}`"));
            return Err(error.with_nearest(name, names.iter().map(String::as_str)));
        };
        let lifted = self.0.iter().filter(|it| it.full_name() == names[at]);
        lifted.for_each(|tombstone| transaction.remove_metadata(&tombstone.key()));
        Ok(())
    }

    /// A warning for each committed table or feature that the project has dropped in silence.
    pub(crate) fn suggest(model: &Model<'_>, base: &Snapshot, stored: &Records) -> Vec<Warning> {
        let tables =
            base.tables().map(|(name, _)| name).filter(|name| !model.tables.contains_key(*name));
        let featuresets = stored.iter().filter(|(_, record)| record.kind == Kind::Featureset);
        let features = featuresets.flat_map(|(name, record)| {
            let declared = model.tables.get(name).filter(|table| !table.flags.deleted);
            // A verdict column of a featureset is made by no extractor.
            let made = record.columns.iter().filter(|column| {
                record.extractors.iter().any(|extractor| extractor.features.contains(&column.name))
            });
            let dropped = made.filter(move |old| {
                declared.is_some_and(|table| {
                    let renamed = |id| old.id.is_some() && old.id == id;
                    !table.columns.iter().any(|new| new.name == old.name || renamed(new.id))
                })
            });
            dropped.map(move |column| format!("{name}.{}", column.name))
        });
        let warning = |name| {
            Warning::coded(
                Code::UndeclaredTable,
                format!(
                    "`{name}` is in the store and is not declared; to retire it, declare it with `deleted: true`"
                ),
            )
        };
        tables.map(str::to_owned).chain(features).map(warning).collect()
    }
}
