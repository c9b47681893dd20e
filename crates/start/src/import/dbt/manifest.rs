//! A whole dbt project, from `target/manifest.json`.
//!
//! Each node is put back into the form that a properties file gives it, and carried over as that
//! would be. A test that this would not carry over exactly is left to the database, as dbt's own SQL.

use std::collections::HashSet;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tablegate_core::{Error, Result};
use tablegate_yaml as yaml;

use super::checks::referred;
use super::warehouse::Warehouse;
use super::{Owner, Tables};
use crate::draft::Entry;
use crate::import::Importer;
use crate::import::measure::{query, quoted};
use crate::writer;

/// Version 7 came with dbt 1.3, and gave the keys that are read here their names.
const OLDEST_VERSION: u32 = 7;

#[derive(Deserialize)]
pub(in crate::import) struct Manifest {
    metadata: Metadata,
    #[serde(default)]
    nodes: IndexMap<String, Value>,
    #[serde(default)]
    sources: IndexMap<String, Value>,
    #[serde(default)]
    groups: IndexMap<String, Value>,
    #[serde(default)]
    disabled: Option<IndexMap<String, Value>>,
    #[serde(default)]
    unit_tests: IndexMap<String, Value>,
}

#[derive(Deserialize)]
struct Metadata {
    dbt_schema_version: String,
    adapter_type: Option<String>,
}

fn text<'a>(node: &'a Value, key: &str) -> &'a str {
    node[key].as_str().unwrap_or_default()
}

/// These keys of a map, less those that dbt writes though they say nothing.
fn only(node: &Value, keys: &[&str]) -> Map<String, Value> {
    let is_blank = |value: &Value| [json!(null), json!(""), json!([]), json!({})].contains(value);
    let kept = keys.iter().filter(|key| !is_blank(&node[key]));
    kept.map(|key| (key.to_string(), node[key].clone())).collect()
}

impl Manifest {
    /// `None` if the file is anything else.
    pub(in crate::import) fn at(path: &Path) -> Result<Option<Self>> {
        let Ok(file) = File::open(path) else { return Ok(None) };
        let manifest: Self = match serde_json::from_reader(BufReader::new(file)) {
            Ok(manifest) => manifest,
            Err(error) if path.ends_with("manifest.json") => {
                return Err(Error::project(format!(
                    "{} is not a dbt manifest: {error}",
                    path.display()
                )));
            }
            Err(_) => return Ok(None),
        };
        let version = manifest.metadata.dbt_schema_version.split_once("/manifest/v");
        match version.and_then(|it| it.1.trim_end_matches(".json").parse().ok()) {
            Some(OLDEST_VERSION..) => Ok(Some(manifest)),
            _ => Err(Error::project(format!(
                "{} is not a manifest of dbt 1.3 or later",
                path.display()
            ))
            .with_help("run `dbt compile`, and import `target/manifest.json`")),
        }
    }

    pub(in crate::import) fn read(&self, importer: &mut Importer<'_>) -> Result<()> {
        (importer.has_unlisted_columns, importer.is_manifest) = (true, true);
        let warehouse =
            Warehouse { adapter: self.metadata.adapter_type.as_deref().unwrap_or_default() };
        let mut reading = Reading {
            manifest: self,
            importer,
            warehouse,
            names: Tables::new(),
            seen: HashSet::new(),
            tables: IndexMap::new(),
        };
        let is_table = |node: &Value| {
            ["model", "seed", "snapshot", "source"].contains(&text(node, "resource_type"))
        };
        let mut nodes = Vec::from_iter(self.nodes.iter().chain(&self.sources));
        // dbt's order follows its file system's. Sources come last, so that models keep their names.
        nodes.sort_by_key(|(id, node)| (node["resource_type"] == "source", *id));
        if let Some((_, first)) = nodes.iter().find(|(_, node)| is_table(node)) {
            reading.warehouse.declare(reading.importer, text(first, "database"));
        }
        for (id, node) in nodes.iter().filter(|(_, node)| is_table(node)) {
            reading.table(id, node)?;
        }
        for (_, node) in nodes.iter().filter(|(_, node)| node["resource_type"] == "test") {
            reading.test(node)?;
        }
        for id in self.disabled.iter().flatten().map(|it| it.0) {
            importer.draft.warn(format!("`{id}` is left out, since it is disabled"));
        }
        for id in self.unit_tests.keys() {
            importer.draft.warn(format!(
                "`{id}` is not carried over: a unit test checks a model's SQL, and no data"
            ));
        }
        Ok(())
    }

    /// A table's `meta.owner`, or else its group's.
    fn meta<'a>(&'a self, node: &'a Value) -> Value {
        let group = self.groups.values().find(|group| group["name"] == node["config"]["group"]);
        let owners = [
            &node["meta"]["owner"],
            &node["config"]["meta"]["owner"],
            &node["source_meta"]["owner"],
        ];
        let mut owners = owners.into_iter().chain(group.map(|group| &group["owner"]["email"]));
        owners.find(|owner| owner.is_string()).map_or(json!({}), |owner| json!({"owner": owner}))
    }
}

struct Reading<'a, 'b> {
    manifest: &'a Manifest,
    importer: &'a mut Importer<'b>,
    warehouse: Warehouse<'a>,
    names: Tables,
    /// Those names, and the ones that more than one table has.
    seen: HashSet<(Option<String>, String)>,
    /// Each table's position and relation, by its node's id.
    tables: IndexMap<&'a str, (usize, &'a str)>,
}

impl<'a> Reading<'a, '_> {
    /// Carries over what a properties file would hold for a node, and gives what was lost.
    fn carry(
        &mut self,
        node: &Value,
        properties: &Value,
        work: impl FnOnce(&mut Importer<'_>, &mut Tables, &Arc<yaml::Node>),
    ) -> Result<Vec<String>> {
        let properties =
            yaml::parse(self.importer.contract, &writer::flow(properties), &mut Vec::new())?;
        self.importer.test_name =
            (node["resource_type"] == "test").then(|| text(node, "name").to_owned());
        work(self.importer, &mut self.names, &properties);
        self.importer.descriptive.clear();
        let misread = std::mem::take(&mut self.importer.reader).into_errors();
        let losses = self.importer.losses.drain(..).map(|it| it.1);
        Ok(losses.chain(misread.iter().map(|error| error.message().to_owned())).collect())
    }

    fn list(&mut self, node: &Value, loss: &str) {
        let (file, name) = (text(node, "original_file_path"), text(node, "name"));
        self.importer.draft.warn(format!("{file}: `{name}`: {loss}"));
    }

    fn table(&mut self, id: &'a str, node: &'a Value) -> Result<()> {
        let (name, relation) = (text(node, "name"), text(node, "relation_name"));
        if relation.is_empty() || node["config"]["materialized"] == "ephemeral" {
            self.list(node, "it is no table here, since dbt does not build it");
            return Ok(());
        }
        let source = node["source_name"].as_str().map(String::from);
        let version = node["version"].as_str().map_or(node["version"].to_string(), String::from);
        let longer = match &source {
            Some(source) => format!("{source}_{name}"),
            None if !node["version"].is_null() => format!("{name}_v{version}"),
            None => format!("{}_{name}", text(node, "package_name")),
        };
        let is_latest = node["version"].is_null() || node["version"] == node["latest_version"];
        let table = self.importer.add_table(&Vec::from_iter(
            is_latest.then(|| name.to_owned()).into_iter().chain([longer]),
        ));
        // Packages may each have a model of one name. Then only dbt's own SQL tells which is meant.
        let key = (source, name.to_owned());
        if is_latest && !self.seen.insert(key.clone()) {
            self.names.remove(&key);
        } else if is_latest {
            self.names.insert(key, table);
        }
        self.tables.insert(id, (table, relation));
        let made = &mut self.importer.draft.tables[table];
        (made.source, made.is_external) =
            (self.warehouse.relation(relation, text(node, "database")), true);

        let constraints = |node: &Value| {
            let all = node["constraints"].as_array().into_iter().flatten();
            Value::from_iter(all.map(|it| only(it, &["type", "columns", "expression"])))
        };
        // The database has given each column its type already, so none is declared.
        let column = |column: &Value| {
            let mut kept = only(column, &["name", "description", "tags", "quote"]);
            kept.extend([
                ("meta".into(), self.manifest.meta(column)),
                ("constraints".into(), constraints(column)),
            ]);
            kept
        };
        let mut properties = Value::from(only(
            node,
            &["name", "description", "tags", "freshness", "loaded_at_field"],
        ));
        (properties["meta"], properties["constraints"]) =
            (self.manifest.meta(node), constraints(node));
        properties["columns"] =
            node["columns"].as_object().into_iter().flatten().map(|it| column(it.1)).collect();
        let losses = self.carry(node, &properties, |importer, names, node| {
            let owner = Owner { node, source: None };
            importer.describe(table, owner);
            importer.checks_of(names, table, owner);
        })?;
        losses.iter().for_each(|loss| self.list(node, loss));
        Ok(())
    }

    fn test(&mut self, node: &'a Value) -> Result<()> {
        let depended =
            node["depends_on"]["nodes"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let model = text(&node["test_metadata"]["kwargs"], "model");
        let of_source = model
            .split_once("(source(")
            .and_then(|it| referred(&format!("source({})", it.1.split_once(')')?.0)));
        let own = match (node["attached_node"].as_str(), of_source) {
            (Some(id), _) => self.tables.get(id).map(|it| it.0),
            (None, Some(source)) => self.names.get(&source).copied(),
            (None, None) => {
                depended.clone().next_back().and_then(|id| self.tables.get(id)).map(|it| it.0)
            }
        };
        let sql = self.sql(node);
        let why = match own {
            _ if node["test_metadata"].is_null() => None,
            None => Some("its model is no table here".to_owned()),
            Some(table) => {
                let before = self.importer.draft.tables[table].expect.clone();
                let losses = self.generic(node, table)?;
                if losses.is_empty() || sql.is_none() {
                    losses.iter().for_each(|loss| self.list(node, loss));
                    return Ok(());
                }
                self.importer.draft.tables[table].expect = before;
                Some(losses.join("; "))
            }
        };
        let Some(sql) = sql else {
            self.list(node, "it is not carried over, since its SQL is a template; run `dbt compile`, and import again");
            return Ok(());
        };
        if let Some(why) = why {
            self.list(
                node,
                &format!(
                    "it is left to the database, as the SQL that dbt compiled. As a rule, {why}"
                ),
            );
        }
        self.in_database(node, &sql, own);
        Ok(())
    }

    /// Makes rules of a test that has arguments, and gives what they lose of it.
    fn generic(&mut self, node: &Value, table: usize) -> Result<Vec<String>> {
        let (test, config) = (&node["test_metadata"], &node["config"]);
        let name = test["namespace"]
            .as_str()
            .filter(|it| *it != "dbt")
            .into_iter()
            .chain([text(test, "name")]);
        let usual = format!(
            "macro.{}.test_{}",
            test["namespace"].as_str().unwrap_or("dbt"),
            text(test, "name")
        );
        let macros = node["depends_on"]["macros"].as_array().filter(|all| !all.is_empty());
        if macros.is_some_and(|all| !all.contains(&usual.into())) {
            return Ok(vec![
                "it is not carried over: it is a macro of the project or of a package".into(),
            ]);
        }
        let mut settings = test["kwargs"].as_object().cloned().unwrap_or_default();
        settings.retain(|key, value| key != "model" && !value.is_null());
        settings.extend(only(config, &["severity", "where", "warn_if", "error_if", "limit"]));
        if config["fail_calc"] != "count(*)" && test["namespace"].is_null() {
            settings.extend(only(config, &["fail_calc"]));
        }
        let properties = json!({"tests": [{Vec::from_iter(name).join("."): settings}]});
        self.carry(node, &properties, |importer, names, node| {
            importer.dbt_checks(names, table, node, None)
        })
    }

    /// A test's query: as dbt compiled it, or with its calls of `ref` and `source` filled in here.
    fn sql(&self, node: &Value) -> Option<String> {
        if let Some(compiled) = node["compiled_code"].as_str() {
            return Some(compiled.to_owned());
        }
        let raw =
            node["raw_code"].as_str().filter(|it| !it.contains("{%") && !it.contains("{#"))?;
        let mut pieces = raw.split("{{");
        let start = pieces.next()?.to_owned();
        pieces.try_fold(start, |sql, piece| {
            let (call, rest) = piece.split_once("}}")?;
            if call.trim_start().starts_with("config(") {
                return Some(sql + rest);
            }
            let table = *self.names.get(&referred(call)?)?;
            Some(sql + self.tables.values().find(|it| it.0 == table)?.1 + rest)
        })
    }

    /// A table of one row, which holds dbt's count of a test's failures. No offending row leaves the
    /// database, since no tag could follow it.
    fn in_database(&mut self, node: &Value, sql: &str, own: Option<usize>) {
        let config = &node["config"];
        let setting = |key, default| config[key].as_str().unwrap_or(default);
        let lines = sql.trim().trim_end_matches(';');
        let limit = config["limit"].as_u64().map(|it| format!(" LIMIT {it}")).unwrap_or_default();
        let counted = format!(
            "SELECT {} AS failures FROM ({lines}\n{limit}) dbt_test",
            setting("fail_calc", "count(*)")
        );
        let owner = own.and_then(|own| self.importer.draft.tables[own].flags.get("owner").cloned());
        let table = self.importer.add_table(&[text(node, "name").to_owned()]);
        let made = &mut self.importer.draft.tables[table];
        (made.source, made.is_external) = (self.warehouse.query(&counted), true);
        made.comment =
            format!("A test of {}, which the database runs.", text(node, "original_file_path"));
        made.flags.extend(owner.map(|owner| ("owner".to_owned(), owner)));
        let rule = |key| -> Entry {
            query(format!(
                "SELECT failures FROM {} WHERE failures {}",
                quoted(&made.name),
                setting(key, "!= 0")
            ))
        };
        let is_error = !setting("severity", "error").eq_ignore_ascii_case("warn");
        let warns = !is_error || config["warn_if"] != config["error_if"];
        let rules = [
            is_error.then(|| rule("error_if")),
            warns.then(|| rule("warn_if").with("criticality", "warning")),
        ];
        made.expect.extend(rules.into_iter().flatten().map(|rule| rule.named(text(node, "name"))));
    }
}
