//! A project from a contract. Each key of the contract is either carried over or listed.

mod dbt;
mod fit;
mod measure;
mod odcs;
mod rules;
mod sources;

use std::path::Path;
use std::sync::Arc;

use chrono::Utc;
use datafusion::arrow::datatypes::DataType;
use indexmap::{IndexMap, IndexSet};
use serde_json::{Map, Value, json};
use tablegate_connectors::parse_type;
use tablegate_core::{Error, Result, names};
use tablegate_expectations::Calendar;
use tablegate_metaflags::{Flags, validate_owner};
use tablegate_sql::{Resources, Session};
use tablegate_yaml::{self as yaml, Node, Reader, read_text};

use super::draft::{Draft, Entry, Table};

type At<'a> = &'a Arc<Node>;

/// Tags and classifications whose columns are masked, in any letter case.
const SENSITIVE: [&str; 6] = ["pii", "phi", "confidential", "restricted", "secret", "sensitive"];

struct Importer<'a> {
    contract: &'a Path,
    folder: &'a Path,
    reader: Reader,
    draft: Draft,
    /// For each of the draft's tables, the columns that are known, as `Null` if their type is not.
    schemas: Vec<IndexMap<String, DataType>>,
    /// Whether a table may have columns that the contract does not list.
    has_unlisted_columns: bool,
    /// Holds the tables with no rows, for rules to be tried on.
    session: Session,
    calendar: Calendar,
    /// The keys that only describe and have no counterpart, with their lines.
    descriptive: IndexMap<String, Vec<usize>>,
    /// By line.
    losses: Vec<(usize, String)>,
    placeholders: Vec<String>,
    /// Whether the contract is a dbt manifest, whose lines mean nothing.
    is_manifest: bool,
    /// The name of the manifest's test that is being carried over.
    test_name: Option<String>,
}

pub fn draft(contract: &Path, folder: &Path) -> Result<Draft> {
    let mut importer = Importer::new(contract, folder);
    if let Some(manifest) = dbt::Manifest::at(contract)? {
        manifest.read(&mut importer)?;
        return importer.finish("a dbt manifest");
    }
    let mut errors = Vec::new();
    let root = yaml::parse(contract, &read_text(contract)?, &mut errors)?;
    let has = |key: &&str| root.get(key).is_some();
    let kind = if ["apiVersion", "kind"].iter().any(has) {
        odcs::read(&mut importer, &root)?;
        "an ODCS contract"
    } else if dbt::SECTIONS.iter().any(has) {
        // dbt takes a file in which a key is repeated, so that is no reason to refuse one.
        for repeated in errors.drain(..) {
            let message = format!("{}, and only the first is carried over", repeated.message());
            importer.losses.push((repeated.place().map_or(0, |place| place.line), message));
        }
        dbt::read(&mut importer, &root);
        "a dbt properties file"
    } else {
        let error =
            Error::project("this is neither an ODCS contract nor a dbt `schema.yml` or manifest");
        let help =
            "a contract has `kind: DataContract`; dbt's file has `models`, `sources` or `seeds`";
        return Err(error.with_help(help).at(root.place()));
    };
    errors.extend(std::mem::take(&mut importer.reader).into_errors());
    yaml::in_file_order(errors)?;
    importer.finish(kind)
}

fn items<'a>(node: At<'a>, key: &str) -> &'a [Arc<Node>] {
    node.get(key).filter(|list| list.text() != Some("null")).map_or(&[], Node::items)
}

impl<'a> Importer<'a> {
    fn new(contract: &'a Path, folder: &'a Path) -> Self {
        let (now, zone) = (Utc::now(), chrono_tz::UTC);
        Self {
            contract,
            folder,
            reader: Reader::default(),
            draft: Draft::default(),
            schemas: Vec::new(),
            has_unlisted_columns: false,
            session: Session::new(&Resources::default(), now.date_naive(), zone),
            calendar: Calendar::new(now, now.date_naive(), zone),
            descriptive: IndexMap::new(),
            losses: Vec::new(),
            placeholders: Vec::new(),
            is_manifest: false,
            test_name: None,
        }
    }

    fn finish(mut self, kind: &str) -> Result<Draft> {
        let file = self.contract.display();
        if self.draft.tables.is_empty() {
            return Err(Error::project(format!("{file} describes no table")));
        }
        self.draft.heading = format!("Carried over by `tablegate import` from {file}, {kind}.");
        self.losses.sort_by_key(|(line, _)| *line);
        let mut losses = IndexMap::<_, IndexSet<_>>::new();
        for (line, loss) in &self.losses {
            losses.entry(loss).or_default().insert(line.to_string());
        }
        for (loss, lines) in losses {
            let lines = Vec::from_iter(lines);
            self.draft.warn(match lines[1..].join(", ").as_str() {
                "" => format!("{file}:{}: {loss}", lines[0]),
                others => format!("{file}:{}: {loss} (also by line: {others})", lines[0]),
            });
        }
        fit::to_found_files(&mut self);
        self.descriptive.values_mut().for_each(|lines| lines.sort_unstable());
        self.descriptive.sort_by(|_, a, _, b| a.cmp(b));
        let keys = self.descriptive.iter().map(|(key, lines)| {
            let lines: Vec<_> = lines.iter().map(usize::to_string).collect();
            format!("`{key}` ({})", lines.join(", "))
        });
        let keys = keys.collect::<Vec<_>>().join(", ");
        if !keys.is_empty() {
            self.draft.warn(format!(
                "{file}: these keys check nothing and are left out (by line): {keys}"
            ));
        }
        if !self.placeholders.is_empty() {
            let paths = self.placeholders.join(", ");
            self.draft.warn(format!(
                "{file} names no data that can be read here, so `source` is a placeholder; put \
                 files at {paths}, or change it"
            ));
        }
        Ok(self.draft)
    }

    fn text(&self, node: &Node, key: &str) -> Option<String> {
        self.reader.get(node, key)
    }

    fn name(&self, node: At<'_>) -> Option<String> {
        let name = self.text(node, "name").filter(|name| !name.trim().is_empty());
        if name.is_none() {
            self.reader.report(Error::project("`name` is missing here").at(node.place()));
        }
        name
    }

    fn is_set(&self, node: &Node, key: &str) -> bool {
        self.reader.get(node, key).unwrap_or(false)
    }

    /// Lists what is not carried over exactly, at the line of `key` if the node has it.
    fn lose(&mut self, node: At<'_>, key: &str, message: impl Into<String>) {
        let own = node.get(key).and_then(|_| {
            self.reader.entries(node).iter().find(|(name, _)| name.text() == Some(key))
        });
        self.losses.push((own.map_or(node, |(name, _)| name).place().line, message.into()));
    }

    /// Lists the keys of a map other than those `taken`. Both lists have spaces between the keys.
    fn rest(&mut self, node: At<'_>, taken: &str, descriptive: &str) {
        let is_in = |list: &str, key: &str| list.split_whitespace().any(|it| it == key);
        for (name, value) in self.reader.entries(node) {
            let key = name.text().unwrap_or_default();
            if is_in(taken, key) || value.items().is_empty() {
                continue;
            }
            if is_in(descriptive, key) {
                self.descriptive.entry(key.into()).or_default().push(name.place().line);
            } else {
                self.lose(node, key, format!("`{key}` is not carried over"));
            }
        }
    }

    /// A comment for a rule: where it comes from, and what the contract says of it.
    fn origin(&self, node: At<'_>, what: &str) -> String {
        let described = self
            .text(node, "description")
            .map(|text| format!(" {}", text.split_whitespace().collect::<Vec<_>>().join(" ")));
        format!("Line {}: {what}.{}", node.place().line, described.unwrap_or_default())
    }

    fn add_table(&mut self, names: &[String]) -> usize {
        let name = self.draft.free_name(names);
        self.draft.tables.push(Table { name, ..Table::default() });
        self.schemas.push(IndexMap::new());
        self.schemas.len() - 1
    }

    /// The `description` of a table or a column, and these tags.
    fn flags(&mut self, node: At<'_>, tags: Vec<String>) -> Map<String, Value> {
        let mut flags = Map::new();
        if let Some(text) = self.text(node, "description").filter(|it| !it.trim().is_empty()) {
            if text.contains("{{") {
                self.lose(node, "description", "the template in `description` is not filled in");
            }
            flags.insert("description".into(), text.trim_end().into());
        }
        let mut kept = Vec::new();
        for tag in tags {
            if tag.starts_with('~') || Flags::new().tag(&tag).validate().is_err() {
                self.lose(node, "tags", format!("`{tag}` is not carried over: it cannot be a tag"));
            } else if !kept.contains(&tag) {
                let is_sensitive = SENSITIVE.contains(&tag.to_lowercase().as_str());
                if is_sensitive && tag != "PII" && !self.draft.masked_tags.contains(&tag) {
                    self.draft.masked_tags.push(tag.clone());
                }
                kept.push(tag);
            }
        }
        if !kept.is_empty() {
            flags.insert("tags".into(), json!(kept));
        }
        flags
    }

    fn owner(&mut self, node: At<'_>, key: &str) -> Option<String> {
        let owner = node.get(key)?.text().unwrap_or_default();
        if validate_owner(owner).is_err() {
            let message =
                format!("the owner `{owner}` is not carried over: it is no email address");
            self.lose(node, key, message);
            return None;
        }
        Some(owner.to_owned())
    }

    /// A column that is described twice gets both descriptions' settings, and the later of two values.
    fn add_column(
        &mut self,
        table: usize,
        node: At<'_>,
        name: &str,
        type_name: Option<&str>,
        flags: Map<String, Value>,
    ) {
        // Warehouses fold the letter case of the names that dbt gives them.
        let is_same = |other: &&String| match self.has_unlisted_columns {
            true => names::fold(other) == names::fold(name),
            false => other.trim() == name.trim(),
        };
        let name = self.schemas[table].keys().find(is_same).map_or(name, |it| it).to_owned();
        let data_type = type_name.and_then(|name| parse_type(name).ok());
        let known = self.schemas[table].entry(name.clone()).or_insert(DataType::Null);
        *known = data_type.unwrap_or(known.clone());
        let declared = type_name.map(|name| ("type".to_owned(), Value::from(name)));
        let settings: Map<_, _> = declared.into_iter().chain(flags).collect();
        let columns = &mut self.draft.tables[table].columns;
        let Some(earlier) = columns.iter_mut().find(|entry| entry.key == name) else {
            if !settings.is_empty() || !self.has_unlisted_columns {
                columns.push(Entry::new(&name, settings));
            }
            return;
        };
        for key in merge(&mut earlier.value, settings) {
            let message = format!("`{name}` is described twice, and the later `{key}` is taken");
            self.lose(node, "name", message);
        }
    }

    fn type_of(&self, table: usize, column: &str) -> DataType {
        let mut columns = self.schemas[table].iter();
        let found = columns.find(|(name, _)| names::fold(name) == names::fold(column));
        let exact = self.schemas[table].get(column);
        exact.or(found.map(|it| it.1)).cloned().unwrap_or(DataType::Null)
    }
}

/// Adds settings to a column's own, and gives the keys whose values that replaced.
fn merge(own: &mut Value, settings: Map<String, Value>) -> Vec<String> {
    let mut replaced = Vec::new();
    for (key, value) in settings {
        match (&mut own[&key], value) {
            (Value::Array(tags), Value::Array(mut more)) => {
                more.retain(|tag| !tags.contains(tag));
                tags.extend(more);
            }
            (old, new) => {
                replaced.extend((!old.is_null() && *old != new).then_some(key));
                *old = new;
            }
        }
    }
    replaced
}

/// Our name for a warehouse's type, if we have the same.
fn sql_type(written: &str) -> Option<String> {
    let written = written.trim().to_uppercase();
    let (name, parameters) = written.split_at(written.find('(').unwrap_or(written.len()));
    let name = match name.trim() {
        "INT2" | "INT4" | "INT8" | "LONG" | "SERIAL" | "BIGSERIAL" => "INT64",
        "FLOAT4" | "FLOAT8" => "FLOAT64",
        // With no precision, Postgres and Oracle keep every digit, and our `NUMERIC` only nine decimals.
        "NUMERIC" | "DECIMAL" | "NUMBER" if parameters.is_empty() => "BIGNUMERIC",
        "NUMBER" => "NUMERIC",
        "NVARCHAR" | "NCHAR" | "VARCHAR2" | "UUID" => "STRING",
        "TIMESTAMP_NTZ" | "DATETIME2" => "DATETIME",
        "TIMESTAMP_TZ" | "TIMESTAMP_LTZ" => "TIMESTAMP",
        other => other,
    };
    let spelt = format!("{name}{parameters}");
    Some(if parse_type(&spelt).ok()?.is_string() { "STRING".into() } else { spelt })
}
