use std::collections::{BTreeSet, HashMap, HashSet};

use tablegate_core::Result;
use tablegate_metaflags::{Catalog, Dependency, Flags, Graph, Id, Kind, Object};
use tablegate_sql::lineage::Source;

use super::record::add_tags;
use super::{Record, Records, Tombstone};
use crate::model::ResolvedSubscriber;

/// One graph of tables, subscribers and tombstones.
///
/// Committed rows keep the tags that they were committed with, also when what those came from has
/// since gone or changed.
pub(crate) fn resolve(
    records: &Records,
    subscribers: &[ResolvedSubscriber<'_>],
    tombstones: &[Tombstone],
) -> Result<Catalog> {
    let catalog = build(records, subscribers, tombstones)?;
    let (mut records, mut any) = (records.clone(), false);
    let mut restore = |object: Option<Object<'_>>, committed: &[String], flags: &mut Flags| {
        let lost = committed.iter().filter(|tag| object.is_some_and(|object| !object.has_tag(tag)));
        let before = flags.tags.len();
        add_tags(flags, &lost.cloned().collect::<Vec<_>>());
        any |= flags.tags.len() > before;
    };
    for (name, record) in &mut records {
        restore(catalog.get(name), &record.tags, &mut record.flags);
        // A table that stops a tag stops it for its columns too.
        let stops =
            |tag: &String| record.flags.tags.iter().any(|own| own.strip_prefix('~') == Some(tag));
        for column in &mut record.columns {
            column.tags.retain(|tag| !stops(tag));
            restore(catalog.child(name, &column.name), &column.tags, &mut column.flags);
        }
    }
    if any { build(&records, subscribers, tombstones) } else { Ok(catalog) }
}

fn build(
    records: &Records,
    subscribers: &[ResolvedSubscriber<'_>],
    tombstones: &[Tombstone],
) -> Result<Catalog> {
    let live = || records.iter().filter(|(_, record)| !record.flags.deleted);
    let live_columns = live().flat_map(|(table, record)| {
        let columns = record.columns.iter().filter(|column| !column.flags.deleted);
        columns.map(move |column| (table.as_str(), column.name.as_str()))
    });
    let mut builder = Builder {
        graph: Graph::new(),
        records,
        live_columns: live_columns.collect(),
        tables: HashMap::new(),
        columns: HashMap::new(),
    };
    records.iter().try_for_each(|(name, record)| builder.add(name, record))?;
    live().try_for_each(|(name, record)| builder.link(name, record))?;
    for subscriber in subscribers {
        let id = builder.graph.add(
            &subscriber.declared.name,
            Kind::Subscriber,
            subscriber.flags.clone(),
        )?;
        builder.reads(id, &subscriber.tables);
        builder.depends_on_all(id, &subscriber.tables);
    }
    for Tombstone { name, part, kind, flags, .. } in tombstones {
        // One that is still declared is in the graph already, and adding it again is refused.
        let _ = match (part, builder.tables.get(name.as_str())) {
            (None, _) => builder.graph.add(name, kind.clone(), flags.clone()),
            (Some(part), Some(&table)) => {
                builder.graph.add_child(table, part, kind.clone(), flags.clone())
            }
            (Some(_), None) => continue,
        };
    }
    builder.graph.resolve()
}

struct Builder<'a> {
    graph: Graph,
    records: &'a Records,
    live_columns: HashSet<(&'a str, &'a str)>,
    tables: HashMap<&'a str, Id>,
    columns: HashMap<(&'a str, &'a str), Id>,
}

impl<'a> Builder<'a> {
    fn is_live(&self, table: &str) -> bool {
        self.records.get(table).is_some_and(|record| !record.flags.deleted)
    }

    fn add(&mut self, name: &'a str, record: &'a Record) -> Result<()> {
        let table = self.graph.add(name, record.kind.clone(), record.flags.clone())?;
        self.tables.insert(name, table);
        let kind = if record.kind == Kind::Featureset { Kind::Feature } else { Kind::Column };
        for column in &record.columns {
            let id =
                self.graph.add_child(table, &column.name, kind.clone(), column.flags.clone())?;
            self.columns.insert((name, &column.name), id);
        }
        Ok(())
    }

    fn link(&mut self, name: &'a str, record: &'a Record) -> Result<()> {
        let table = self.tables[name];
        if let Some(&parent) = record.derived_from.as_deref().and_then(|name| self.tables.get(name))
        {
            self.graph.inherit_owner(table, parent);
        }
        self.reads(table, &record.reads);
        self.depends(table, &record.indirect, Dependency::Indirect);
        for column in &record.columns {
            let Some(id) = self.column(name, &column.name) else { continue };
            self.depends(id, &column.direct, Dependency::Direct);
            // Lineage follows whole columns, so a column carries the tags of the fields inside it.
            for holder in record.holders(column) {
                if let Some(holder) = self.column(name, &holder.name) {
                    self.graph.depend(holder, id, Dependency::Direct);
                }
            }
            if record.opaque {
                self.depends_on_all(id, &record.reads);
            }
        }
        for extractor in &record.extractors {
            let id = self.graph.add_child(
                table,
                &extractor.name,
                Kind::Extractor,
                extractor.flags.clone(),
            )?;
            if extractor.flags.deleted {
                continue;
            }
            self.reads(id, &extractor.reads);
            self.depends(id, &extractor.indirect, Dependency::Indirect);
            for feature in &extractor.features {
                if let Some(feature) = self.column(name, feature) {
                    self.graph.made_by(feature, id);
                }
            }
        }
        Ok(())
    }

    fn column(&self, table: &'a str, column: &'a str) -> Option<Id> {
        self.columns.get(self.live_columns.get(&(table, column))?).copied()
    }

    fn reads<'n>(&mut self, reader: Id, tables: impl IntoIterator<Item = &'n String>) {
        for table in tables {
            if self.is_live(table) {
                self.graph.depend(reader, self.tables[table.as_str()], Dependency::Reads);
            }
        }
    }

    fn depends(&mut self, reader: Id, sources: &'a BTreeSet<Source>, dependency: Dependency) {
        for source in sources {
            if let Some(input) = self.column(&source.table, &source.column) {
                self.graph.depend(reader, input, dependency);
            }
        }
    }

    fn depends_on_all<'n>(&mut self, reader: Id, tables: impl IntoIterator<Item = &'n String>) {
        let records = self.records;
        for (table, record) in tables.into_iter().filter_map(|table| records.get_key_value(table)) {
            for column in &record.columns {
                if let Some(input) = self.column(table, &column.name) {
                    self.graph.depend(reader, input, Dependency::Direct);
                }
            }
        }
    }
}
