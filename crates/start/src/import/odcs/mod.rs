//! The Open Data Contract Standard, versions 3.0 and 3.1.

mod quality;
mod servers;
mod types;

use std::sync::Arc;

use serde_json::json;
use tablegate_core::{Error, Result};
use tablegate_metaflags::validate_owner;
use tablegate_yaml::Node;

use super::measure::{Demand, Measure, quoted};
use super::rules::Clause;
use super::{At, Importer, items};
use crate::draft::{Entry, key};

/// Keys that any part of a contract may have, and that check nothing.
const DESCRIPTIVE: &str = "authoritativeDefinitions customProperties businessName";

/// An object of the contract's schema, or a property of one.
struct Element<'a> {
    node: At<'a>,
    id: Option<String>,
    name: String,
    /// Its name in the data.
    physical: String,
}

/// At the position of its table.
struct Object<'a> {
    own: Element<'a>,
    properties: Vec<Element<'a>>,
}

impl Element<'_> {
    fn is_called(&self, name: &str) -> bool {
        self.name == name || self.physical == name
    }
}

impl Object<'_> {
    fn column(&self, name: &str) -> Option<String> {
        let by_name = self.properties.iter().find(|property| property.name == name);
        by_name
            .or(self.properties.iter().find(|it| it.physical == name))
            .map(|it| it.physical.clone())
    }
}

/// The table and the column of `orders.id`, or by ids of `schema/orders_tbl/properties/id_col`.
fn resolve(objects: &[Object<'_>], reference: &str) -> Option<(usize, String)> {
    objects.iter().enumerate().find_map(|(table, object)| {
        let column = match reference.trim_start_matches('/').split('/').collect::<Vec<_>>()[..] {
            ["schema", id, "properties", property] => {
                let has =
                    |element: &Element<'_>, id| element.id.as_ref().unwrap_or(&element.name) == id;
                let found = object.properties.iter().find(|it| has(it, property));
                found.filter(|_| has(&object.own, id))?.physical.clone()
            }
            _ => {
                let mut names = [&object.own.name, &object.own.physical].into_iter();
                object.column(
                    names.find_map(|it| reference.strip_prefix(it.as_str())?.strip_prefix('.'))?,
                )?
            }
        };
        Some((table, column))
    })
}

pub(super) fn read(importer: &mut Importer<'_>, root: &Arc<Node>) -> Result<()> {
    let version = importer.text(root, "apiVersion").unwrap_or_default();
    let is_contract = importer.text(root, "kind").is_none_or(|kind| kind == "DataContract");
    if !is_contract || !version.trim_start_matches('v').starts_with('3') {
        let at = root.get(if is_contract { "apiVersion" } else { "kind" }).unwrap_or(root);
        return Err(Error::project("this is not a contract of ODCS version 3")
            .with_help("one has `kind: DataContract` and an `apiVersion` such as `v3.1.0`")
            .at(at.place()));
    }
    if !["3.0", "3.1"].iter().any(|known| version.trim_start_matches('v').starts_with(known)) {
        importer.lose(root, "apiVersion", format!("ODCS {version} is read as v3.1 would be"));
    }
    importer.rest(
        root,
        "apiVersion kind schema servers team tags slaProperties slaDefaultElement",
        &format!(
            "{DESCRIPTIVE} id name version status tenant domain dataProduct description support \
             price roles contractCreatedTs"
        ),
    );
    importer.team(root);

    let objects = items(root, "schema").iter().filter_map(|node| importer.object(node));
    let objects: Vec<_> = objects.collect();
    for object in &objects {
        importer.add_table(std::slice::from_ref(&object.own.name));
    }
    importer.servers(root, &objects);
    for (table, object) in objects.iter().enumerate() {
        importer.declare(table, object, root);
    }
    for (table, object) in objects.iter().enumerate() {
        importer.primary_key(table, object);
        for Element { node, physical, .. } in &object.properties {
            importer.constraints(table, node, physical);
            importer.type_options(table, node, physical);
            importer.relationships(&objects, table, node, Some(physical));
            importer.quality(&objects, table, node, Some(physical));
        }
        importer.relationships(&objects, table, object.own.node, None);
        importer.quality(&objects, table, object.own.node, None);
    }
    for agreement in items(root, "slaProperties") {
        importer.agreement(&objects, agreement, root);
    }
    Ok(())
}

impl Importer<'_> {
    fn element<'n>(&self, node: At<'n>) -> Option<Element<'n>> {
        let name = self.name(node)?;
        let physical = self.text(node, "physicalName").filter(|it| !it.trim().is_empty());
        Some(Element {
            node,
            id: self.text(node, "id"),
            physical: physical.unwrap_or(name.clone()),
            name,
        })
    }

    fn object<'n>(&self, node: At<'n>) -> Option<Object<'n>> {
        let properties = items(node, "properties").iter().filter_map(|it| self.element(it));
        Some(Object { own: self.element(node)?, properties: properties.collect() })
    }

    fn tags(&self, node: At<'_>) -> Vec<String> {
        self.reader.get(node, "tags").unwrap_or_default()
    }

    /// The owner is the current member in that role, or else the first with an email address.
    fn team(&mut self, root: At<'_>) {
        let Some(team) = root.get("team") else { return };
        let members =
            if team.get("members").is_some() { items(team, "members") } else { team.items() };
        let current = members.iter().filter(|member| self.text(member, "dateOut").is_none());
        let is_owner = |member: &At<'_>| {
            self.text(member, "role").is_some_and(|role| role.to_lowercase().contains("owner"))
        };
        let has_address = |member: &At<'_>| {
            self.text(member, "username").is_some_and(|name| validate_owner(&name).is_ok())
        };
        let owners = current.clone().filter(is_owner);
        let chosen = owners.clone().find(has_address).or(owners.clone().next());
        if let Some(member) = chosen.or(current.clone().find(has_address)) {
            self.draft.owner = self.owner(member, "username");
        }
        if members.len() > 1 || self.draft.owner.is_none() {
            self.descriptive.entry("team".into()).or_default().push(team.place().line);
        }
    }

    fn declare(&mut self, table: usize, object: &Object<'_>, root: At<'_>) {
        const TAKEN: &str =
            "id name physicalName logicalType description tags relationships quality";
        let node = object.own.node;
        let descriptive = format!("{DESCRIPTIVE} physicalType dataGranularityDescription");
        self.rest(node, &format!("{TAKEN} properties"), &descriptive);
        self.draft.tables[table].flags =
            self.flags(node, [self.tags(root), self.tags(node)].concat());

        let taken = format!(
            "{TAKEN} physicalType logicalTypeOptions required unique primaryKey primaryKeyPosition \
             classification properties items"
        );
        let descriptive = format!(
            "{DESCRIPTIVE} partitioned partitionKeyPosition criticalDataElement encryptedName \
             examples transformSourceObjects transformLogic transformDescription"
        );
        for Element { node, physical, .. } in &object.properties {
            self.rest(node, &taken, &descriptive);
            for key in
                ["properties", "items"].into_iter().filter(|key| !items(node, key).is_empty())
            {
                let message = format!(
                    "the nested `{key}` of `{physical}` and their rules are not carried over"
                );
                self.lose(node, key, message);
            }
            let tags = self.tags(node).into_iter().chain(self.text(node, "classification"));
            let flags = self.flags(node, tags.collect());
            let type_name = self.column_type(node, physical);
            self.add_column(table, node, physical, type_name.as_deref(), flags);
        }
    }

    fn primary_key(&mut self, table: usize, object: &Object<'_>) {
        let mut parts: Vec<_> =
            object.properties.iter().filter(|it| self.is_set(it.node, "primaryKey")).collect();
        parts.sort_by_key(|part| {
            self.reader
                .get::<i64>(part.node, "primaryKeyPosition")
                .filter(|at| *at > 0)
                .unwrap_or(i64::MAX)
        });
        if let Some(first) = parts.first() {
            let columns: Vec<_> = parts.iter().map(|part| &part.physical).collect();
            let rule = Entry::new("primarykey_named", json!({"column": key(&columns)}));
            self.expect(&Clause::new(table, first.node, "primaryKey"), rule);
        }
    }

    fn constraints(&mut self, table: usize, node: At<'_>, column: &str) {
        let rows = quoted(&self.draft.tables[table].name);
        let measures = [
            ("required", Measure::nulls(&rows, column)),
            ("unique", Measure::repeats(&rows, &[column.into()])),
        ];
        for (key, measure) in measures {
            if self.is_set(node, key) {
                self.demand(&Clause::new(table, node, key), &measure, &Demand::none());
            }
        }
    }

    fn relationships(
        &mut self,
        objects: &[Object<'_>],
        table: usize,
        node: At<'_>,
        column: Option<&str>,
    ) {
        for node in items(node, "relationships") {
            self.rest(node, "id type from to", &format!("{DESCRIPTIVE} description"));
            let clause = Clause::new(table, node, "relationships");
            let end = |key: &str| {
                let written = self.reader.get::<Vec<String>>(node, key).unwrap_or_default();
                if let (true, "from", Some(column)) = (written.is_empty(), key, column) {
                    return Ok((table, vec![column.to_owned()]));
                }
                let found = written.iter().map(|reference| {
                    resolve(objects, reference).ok_or(format!("this contract has no `{reference}`"))
                });
                let (tables, columns): (Vec<_>, Vec<_>) = found.collect::<Result<_, String>>()?;
                let one = tables.first().filter(|first| tables.iter().all(|it| it == *first));
                Ok((*one.ok_or(format!("`{key}` must name columns of one table"))?, columns))
            };
            let ends: Result<_, String> = end("from").and_then(|from| Ok((from, end("to")?)));
            match ends {
                _ if self.text(node, "type").is_some_and(|kind| kind != "foreignKey") => {
                    self.give_up(&clause, "its `type` is not `foreignKey`");
                }
                Ok(((table, columns), (target, targets))) => {
                    let target = &self.draft.tables[target].name;
                    let settings = json!({"column": key(&columns), "target_table": target, "target_column": key(&targets)});
                    self.expect(&Clause { table, ..clause }, Entry::new("foreignkey", settings));
                }
                Err(cause) => self.give_up(&clause, &cause),
            }
        }
    }

    fn agreement(&mut self, objects: &[Object<'_>], node: At<'_>, root: At<'_>) {
        let property = self.text(node, "property").unwrap_or_default();
        let lost =
            |cause: &str| format!("the service level `{property}` is not carried over: {cause}");
        if !["latency", "ly", "freshness"].contains(&property.to_lowercase().as_str()) {
            return self.lose(node, "property", lost("only latency and freshness can be checked"));
        }
        self.rest(node, "id property value unit element description", "driver scheduler schedule");
        let Some(elements) = self.text(node, "element").or(self.text(root, "slaDefaultElement"))
        else {
            return self.lose(node, "property", lost("it names no `element`"));
        };
        let [value, unit] = ["value", "unit"].map(|key| self.text(node, key).unwrap_or_default());
        // `m` is months in ISO 8601 and minutes elsewhere.
        let unit = match unit.to_lowercase().as_str() {
            "m" => return self.lose(node, "unit", lost("`m` could be minutes or months")),
            "yr" => "y".into(),
            unit => unit.to_owned(),
        };
        for element in elements.split(',').map(str::trim) {
            let bare =
                || Some((0, objects.first().filter(|_| objects.len() == 1)?.column(element)?));
            let Some((table, column)) = resolve(objects, element).or_else(bare) else {
                self.lose(node, "element", lost(&format!("this contract has no `{element}`")));
                continue;
            };
            let rule = Entry::new(
                "freshness",
                json!({"column": column, "max_age": format!("{value}{unit}")}),
            );
            self.expect(&Clause::new(table, node, &property), rule);
        }
    }
}
