//! dbt's properties files and manifests: models, seeds, snapshots and sources.

mod checks;
mod manifest;
mod packages;
mod sql;
mod subject;
mod warehouse;

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Map, Value, json};
use tablegate_core::names;
use tablegate_yaml::Node;

pub(super) use self::manifest::Manifest;
use self::sql::Concat;
use self::subject::{Subject, condition};
use super::rules::Clause;
use super::{At, Importer, items, sql_type};
use crate::draft::Entry;

pub(super) const SECTIONS: [&str; 4] = ["models", "seeds", "snapshots", "sources"];

const SETTINGS: &str = "tags meta freshness loaded_at_field enabled";
const DESCRIPTIVE: &str = "docs access group materialized database schema alias loader quoting \
                           quote persist_docs policy_tags latest_version external granularity";

/// The position of each table, by its source if it has one and by its name.
type Tables = HashMap<(Option<String>, String), usize>;

/// A table, and the source that it is in.
#[derive(Clone, Copy)]
struct Owner<'a> {
    node: At<'a>,
    source: Option<At<'a>>,
}

/// The map that has a setting, which dbt takes beside a name or under `config`.
fn holder<'a>(node: At<'a>, key: &str) -> Option<At<'a>> {
    node.get("config").into_iter().chain([node]).find(|map| map.get(key).is_some())
}

/// dbt's YAML also has `no` and `off`.
fn is_false(node: At<'_>, key: &str) -> bool {
    let text = holder(node, key).and_then(|map| map.get(key)?.text());
    text.is_some_and(|text| ["false", "no", "off"].contains(&text.to_lowercase().as_str()))
}

/// Without the quotes that keep a warehouse from changing its letter case.
fn unquoted(name: &str) -> &str {
    let inside = |quote| name.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or(inside('`')).filter(|it| !it.contains(['"', '`'])).unwrap_or(name)
}

pub(super) fn read(importer: &mut Importer<'_>, root: &Arc<Node>) {
    importer.has_unlisted_columns = true;
    importer.rest(
        root,
        "version models seeds snapshots sources",
        "exposures groups macros analyses",
    );
    let own = SECTIONS[..3].iter().flat_map(|section| items(root, section));
    let mut owners: Vec<_> = own.map(|node| Owner { node, source: None }).collect();
    for source in items(root, "sources") {
        importer.rest_with_config(source, "name tables", "description");
        owners.extend(
            items(source, "tables").iter().map(|node| Owner { node, source: Some(source) }),
        );
    }

    let (mut tables, mut live) = (Tables::new(), Vec::new());
    for owner in owners {
        let Some(name) = importer.name(owner.node) else { continue };
        if owner.source.into_iter().chain([owner.node]).any(|node| is_false(node, "enabled")) {
            importer.lose(
                owner.node,
                "name",
                format!("`{name}` is left out, since it is disabled"),
            );
            continue;
        }
        let source = owner.source.and_then(|source| importer.name(source));
        let table =
            importer.dbt_table(&mut tables, source, name, importer.text(owner.node, "identifier"));
        importer.describe(table, owner);
        live.push((table, owner));
    }
    live.into_iter().for_each(|(table, owner)| importer.checks_of(&mut tables, table, owner));
}

impl Importer<'_> {
    fn checks_of(&mut self, tables: &mut Tables, table: usize, owner: Owner<'_>) {
        for column in items(owner.node, "columns") {
            let is_quoted = column.get("quote").is_some() && !is_false(column, "quote");
            let name = self.text(column, "name");
            let name = name.map(|it| if is_quoted { format!("`{}`", unquoted(&it)) } else { it });
            self.dbt_checks(tables, table, column, name.as_deref());
        }
        self.dbt_checks(tables, table, owner.node, None);
        self.source_freshness(table, owner);
    }

    fn rest_with_config(&mut self, node: At<'_>, taken: &str, descriptive: &str) {
        self.rest(
            node,
            &format!("config {SETTINGS} {taken}"),
            &format!("{DESCRIPTIVE} {descriptive}"),
        );
        if let Some(config) = node.get("config") {
            self.rest(config, SETTINGS, DESCRIPTIVE);
        }
        for meta in node.get("config").into_iter().chain([node]).filter_map(|map| map.get("meta")) {
            let keys =
                self.reader.entries(meta).iter().filter(|(key, _)| key.text() != Some("owner"));
            let lines: Vec<_> = keys.map(|(key, _)| key.place().line).collect();
            if !lines.is_empty() {
                self.descriptive.entry("meta".into()).or_default().extend(lines);
            }
        }
    }

    fn dbt_table(
        &mut self,
        tables: &mut Tables,
        source: Option<String>,
        name: String,
        identifier: Option<String>,
    ) -> usize {
        let longer = source.as_ref().map(|source| format!("{source}_{name}"));
        let wanted: Vec<_> = [name.clone()].into_iter().chain(longer).collect();
        let table = self.add_table(&wanted);
        let given = self.draft.tables[table].name.clone();
        self.guess_source(
            table,
            &Vec::from_iter(identifier.as_deref().into_iter().chain([&*given])),
        );
        tables.insert((source, name), table);
        table
    }

    /// `nodes` are a table or a column, after whatever it takes tags and an owner from.
    fn dbt_flags(&mut self, nodes: &[At<'_>]) -> Map<String, Value> {
        let maps = nodes.iter().flat_map(|&node| [Some(node), node.get("config")]).flatten();
        let tags = maps.clone().filter_map(|map| self.reader.get::<Vec<String>>(map, "tags"));
        let mut flags = self.flags(nodes[nodes.len() - 1], tags.flatten().collect());
        let meta = maps.filter_map(|map| map.get("meta")).rfind(|meta| meta.get("owner").is_some());
        flags.extend(meta.and_then(|it| Some(("owner".into(), self.owner(it, "owner")?.into()))));
        flags
    }

    fn describe(&mut self, table: usize, Owner { node, source }: Owner<'_>) {
        let taken = "name description tests data_tests constraints";
        self.rest_with_config(node, &format!("{taken} columns identifier"), "");
        self.draft.tables[table].flags =
            self.dbt_flags(&Vec::from_iter(source.into_iter().chain([node])));
        let mut nested = Vec::new();
        for column in items(node, "columns") {
            self.rest_with_config(column, &format!("{taken} data_type"), "");
            let Some(name) = self.name(column) else { continue };
            let written = self.text(column, "data_type");
            let mut type_name = written.as_deref().and_then(sql_type);
            if let (Some(written), None) = (&written, &type_name) {
                let message = format!("the type `{written}` of `{name}` is not carried over");
                self.lose(column, "data_type", message);
            }
            let flags = self.dbt_flags(&[column]);
            let name = unquoted(&name);
            // The column takes the tags too, since dbt does not say where on the way there is a list.
            if let Some((parent, _)) = name.split_once('.') {
                let tags = flags.get("tags").map(|tags| ("tags".to_owned(), tags.clone()));
                self.add_column(table, column, parent, None, tags.into_iter().collect());
                nested.extend([name, parent].map(names::fold));
                if type_name.take().is_some() {
                    self.lose(column, "data_type", "the type of a nested field is not checked");
                }
            }
            self.add_column(table, column, name, type_name.as_deref(), flags);
        }
        // dbt does not mind a described column that is not there, unless a contract is enforced. A
        // rule on it still fails here, and so does a tag, lest a renamed column lose its masking.
        let contract = holder(node, "contract").and_then(|map| map.get("contract"));
        let is_enforced =
            contract.is_some_and(|it| it.get("enforced").is_some() && !is_false(it, "enforced"));
        for entry in &mut self.draft.tables[table].columns {
            let is_required = is_enforced || entry.value.get("tags").is_some();
            if !is_required || nested.contains(&names::fold(&entry.key)) {
                entry.value["optional"] = true.into();
            }
        }
    }

    fn source_freshness(&mut self, table: usize, Owner { node, source }: Owner<'_>) {
        let levels = || [node].into_iter().chain(source);
        let setting = |key| levels().filter_map(move |node| holder(node, key)?.get(key));
        // `freshness: null` switches off what the source sets.
        let maps: Vec<_> = setting("freshness").take_while(|map| map.text().is_none()).collect();
        for map in &maps {
            self.rest(map, "warn_after error_after filter", "");
        }
        let filter = maps.iter().find_map(|map| self.text(map, "filter"));
        for key in ["warn_after", "error_after"] {
            let Some(map) = maps.iter().find(|map| map.get(key).is_some()) else { continue };
            let age =
                map.get(key).and_then(|age| self.text(age, "count").zip(self.text(age, "period")));
            let Some((count, period)) = age else { continue };
            let clause = Clause { is_warning: key == "warn_after", ..Clause::new(table, map, key) };
            let Some(column) = setting("loaded_at_field")
                .next()
                .and_then(|it| self.reader.read::<Option<String>>(it)?)
            else {
                self.give_up(&clause, "there is no `loaded_at_field`");
                continue;
            };
            let Some(column) = Subject::read(self, &clause, &column, Concat::GivesNull) else {
                continue;
            };
            let settings = json!({"column": column.text, "max_age": format!("{count} {period}")});
            let rule = Entry::new("freshness", settings);
            match filter.as_ref().map(|written| condition(self, &clause, written)) {
                None => self.expect(&clause, rule),
                Some(Some(filter)) => self.expect(&clause, rule.with("where", filter)),
                Some(None) => {}
            }
        }
    }
}
