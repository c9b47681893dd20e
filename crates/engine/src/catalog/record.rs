//! These types are part of the store's format: see `docs/store.md` before changing one.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use tablegate_core::Result;
use tablegate_core::names::{Match, is_within, resolve};
use tablegate_metaflags::{Catalog, Flags, Kind, Object};
use tablegate_sql::lineage::Source;
use tablegate_store::{Snapshot, Transaction};

use super::{all_stored, store};
use crate::model::{DeclaredTable, ResolvedSubscriber};

const TABLE: &str = "table/";
const SUBSCRIBER: &str = "subscriber/";

pub(crate) type Records = IndexMap<String, Record>;

/// The flags and lineage of a table, a featureset or a subscriber.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Record {
    pub(crate) kind: Kind,
    pub(crate) flags: Flags,
    /// The tags in effect when it was committed. They outlive the objects that they came from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) tags: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) derived_from: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) reads: BTreeSet<String>,
    /// Each of its columns may depend on each column of all that it reads.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) opaque: bool,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) indirect: BTreeSet<Source>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) columns: Vec<ColumnRecord>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) extractors: Vec<ExtractorRecord>,
    /// The store holds nothing of the table but this record.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) external: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ColumnRecord {
    pub(crate) name: String,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub(crate) data_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) id: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) flags: Flags,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) tags: Vec<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) direct: BTreeSet<Source>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ExtractorRecord {
    pub(crate) name: String,
    pub(crate) flags: Flags,
    pub(crate) reads: BTreeSet<String>,
    pub(crate) indirect: BTreeSet<Source>,
    pub(crate) features: Vec<String>,
}

fn is_default(flags: &Flags) -> bool {
    *flags == Flags::default()
}

impl Record {
    fn new(kind: Kind, flags: Flags, reads: &[String]) -> Self {
        Self {
            kind,
            flags,
            tags: Vec::new(),
            derived_from: None,
            reads: reads.iter().cloned().collect(),
            opaque: true,
            indirect: BTreeSet::new(),
            columns: Vec::new(),
            extractors: Vec::new(),
            external: false,
        }
    }

    /// All that is known of a table before its schema is.
    pub(crate) fn declared(table: &DeclaredTable<'_>, inputs: &[String]) -> Self {
        let reads = table.derived_from.as_ref().map_or(inputs, std::slice::from_ref);
        let columns = table.columns.iter().map(|column| ColumnRecord {
            name: column.name.clone(),
            id: column.id,
            flags: column.flags.clone(),
            ..ColumnRecord::default()
        });
        let extractors = table.extractors.iter().map(|extractor| ExtractorRecord {
            name: extractor.name.clone(),
            flags: extractor.flags.clone(),
            ..ExtractorRecord::default()
        });
        Self {
            derived_from: table.derived_from.clone(),
            columns: columns.collect(),
            extractors: extractors.collect(),
            ..Self::new(table.kind.clone(), table.flags.clone(), reads)
        }
    }

    pub(crate) fn of_subscriber(subscriber: &ResolvedSubscriber<'_>) -> Self {
        Self::new(Kind::Subscriber, subscriber.flags.clone(), &subscriber.tables)
    }

    pub(crate) fn all_stored(snapshot: &Snapshot) -> Result<Records> {
        Ok(all_stored(snapshot, TABLE)?.into_iter().collect())
    }

    fn key(kind: &Kind, name: &str) -> String {
        format!("{}{name}", if *kind == Kind::Subscriber { SUBSCRIBER } else { TABLE })
    }

    pub(crate) fn store(
        mut self,
        name: &str,
        catalog: &Catalog,
        transaction: &Transaction,
    ) -> Result<bool> {
        let tags = |object: Option<Object<'_>>| {
            object.into_iter().flat_map(Object::tags).map(str::to_owned).collect()
        };
        if self.kind != Kind::Subscriber {
            self.tags = tags(catalog.get(name));
        }
        for column in &mut self.columns {
            column.tags = tags(catalog.child(name, &column.name));
        }
        self.store_as_it_is(name, transaction)
    }

    pub(crate) fn store_as_it_is(&self, name: &str, transaction: &Transaction) -> Result<bool> {
        store(transaction, Self::key(&self.kind, name), self)
    }

    pub(crate) fn remove(kind: &Kind, name: &str, transaction: &Transaction) {
        transaction.remove_metadata(&Self::key(kind, name));
    }

    /// The columns that are not deleted, without the entries for fields inside them.
    pub(crate) fn live_columns(&self) -> impl Iterator<Item = &ColumnRecord> {
        self.columns.iter().filter(|it| !it.flags.deleted && self.holders(it).next().is_none())
    }

    /// The columns that an entry such as `buyer.email` is inside. Such an entry has no type, which
    /// tells it from a column of that very name.
    pub(crate) fn holders<'a>(
        &'a self,
        entry: &'a ColumnRecord,
    ) -> impl Iterator<Item = &'a ColumnRecord> {
        let columns = if entry.data_type.is_none() { &self.columns[..] } else { &[] };
        columns.iter().filter(|it| it.data_type.is_some() && is_within(&entry.name, &it.name))
    }

    /// Its live columns, if their types are known.
    pub(crate) fn schema(&self) -> Option<SchemaRef> {
        let field = |column: &ColumnRecord| {
            Some(Field::new(&column.name, column.data_type.as_ref()?.parse().ok()?, true))
        };
        let fields: Vec<_> = self.live_columns().map(field).collect::<Option<_>>()?;
        (!fields.is_empty()).then(|| Arc::new(Schema::new(fields)))
    }

    /// This committed record under today's declaration.
    pub(crate) fn redeclared(mut self, mut declared: Self) -> Self {
        declared.keep_tags_of(&self);
        self.flags = declared.flags;
        for column in declared.columns {
            match self.column(&column.name) {
                Some(at) => self.columns[at].flags = column.flags,
                None => self.columns.push(column),
            }
        }
        self
    }

    /// Adds the tags that `committed` declares. They hold until the table is written again, whatever
    /// an older checkout says.
    pub(crate) fn keep_tags_of(&mut self, committed: &Self) {
        add_tags(&mut self.flags, &committed.flags.tags);
        for column in committed.columns.iter().filter(|column| !column.flags.tags.is_empty()) {
            if let Some(at) = self.column(&column.name) {
                add_tags(&mut self.columns[at].flags, &column.flags.tags);
            }
        }
    }

    /// Adds the lineage of rows that an earlier definition appended, and that are still there.
    pub(crate) fn keep_lineage_of(&mut self, earlier: &Self) {
        self.opaque |= earlier.opaque && self.reads == earlier.reads;
        self.indirect.extend(earlier.indirect.iter().cloned());
        for (column, earlier) in self.beside(earlier) {
            column.direct.extend(earlier.direct.iter().cloned());
        }
        self.keep_inherited_tags_of(earlier);
    }

    /// Keeps the tags that committed rows inherited. One that the table declared is its own to drop.
    pub(crate) fn keep_inherited_tags_of(&mut self, committed: &Self) {
        let inherited = |tags: &[String], own: &[String]| {
            tags.iter()
                .filter(|tag| !own.contains(tag) && !committed.flags.tags.contains(tag))
                .cloned()
                .collect()
        };
        self.tags = inherited(&committed.tags, &[]);
        for (column, earlier) in self.beside(committed) {
            column.tags = inherited(&earlier.tags, &earlier.flags.tags);
        }
    }

    /// Each of its columns that `other` has too, with that one.
    fn beside<'a>(
        &'a mut self,
        other: &'a Self,
    ) -> impl Iterator<Item = (&'a mut ColumnRecord, &'a ColumnRecord)> {
        let others: HashMap<_, _> =
            other.columns.iter().map(|column| (&column.name, column)).collect();
        self.columns
            .iter_mut()
            .filter_map(move |column| others.get(&column.name).map(|&other| (column, other)))
    }

    fn column(&self, name: &str) -> Option<usize> {
        match resolve(name, self.columns.iter().map(|column| column.name.as_str())) {
            Match::One(at) => Some(at),
            _ => None,
        }
    }
}

/// Adds tags that `flags` neither has nor stops.
pub(super) fn add_tags(flags: &mut Flags, tags: &[String]) {
    for tag in tags.iter().filter(|tag| !tag.starts_with('~')) {
        if !flags.tags.iter().any(|own| own.trim_start_matches('~') == tag) {
            flags.tags.push(tag.clone());
        }
    }
}
