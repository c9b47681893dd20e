//! The keys of a project file that say where rows come from and where they go.

use std::num::NonZeroU64;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use tablegate_connectors::{DeltaSink, DeltaSource, FileSink, FileSource, PostgresSink};
use tablegate_core::{Error, Mode};
use tablegate_yaml::{Node, YamlPath};

use super::file::{Entry, File};
use super::keys::{DELTA, ORIGINS, names};
use super::{Batching, Origin, Sink, Source, Table};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Batch {
    /// A batch is cut at this many rows. The default is a million.
    rows: Option<NonZeroU64>,
    /// A batch is cut when its first rows have waited this long. The default is 5.
    seconds: Option<f64>,
    /// A file is taken once it has not changed for this long. The default is 2.
    quiet_seconds: Option<f64>,
}

fn is_delta(node: &Node) -> bool {
    node.get("format").and_then(|format| format.text()) == Some("delta")
}

impl File {
    pub(super) fn origin(&self, node: &Node, table: &mut Table, folder: &Path) {
        let origins = [
            node.get("source").and_then(|node| self.source(node)).map(|it| Origin::Source(it.0)),
            self.0.get(node, "stream").map(Origin::Folder),
            node.get("external")
                .and_then(|node| self.source(node))
                .map(|it| Origin::External(it.0)),
            self.0.get(node, "sql").map(Origin::Sql),
            self.sql_file(node, folder).map(Origin::Sql),
        ];
        table.origin = origins.into_iter().flatten().next().unwrap_or(Origin::Elsewhere);
        let given: Vec<_> =
            names(&[ORIGINS]).into_iter().filter(|key| node.get(key).is_some()).collect();
        if let [first, second, ..] = given[..] {
            let error = Error::project(format!("`{}` has `{first}` and `{second}`", table.name));
            self.refuse(
                &table.yaml_path,
                error.with_help("a table's rows come from one place").about(second),
            );
        }
        table.mode = self.0.get(node, "mode");
        table.incremental = self.0.get(node, "incremental");
        table.replace_by = self.0.get(node, "replace_by").unwrap_or_default();
        table.on_schema_change = self.0.get(node, "on_schema_change");
        table.on_rejected = self.0.get(node, "on_rejected");
        table.batching = self
            .0
            .get(node, "batch")
            .map(|batch| self.batching(&batch, &table.yaml_path.key("batch")));
    }

    fn batching(&self, batch: &Batch, yaml_path: &YamlPath) -> Batching {
        let duration = |key: &str, seconds: Option<f64>| {
            let wrong = |_| {
                Error::project(format!("`{key}` must be a number of seconds, 0 or more")).about(key)
            };
            self.keep(yaml_path, Duration::try_from_secs_f64(seconds?).map_err(wrong))
        };
        let mut batching = batch.rows.into_iter().fold(Batching::default(), Batching::rows);
        batching = duration("seconds", batch.seconds).into_iter().fold(batching, Batching::wait);
        duration("quiet_seconds", batch.quiet_seconds).into_iter().fold(batching, Batching::quiet)
    }

    /// With no `kind`, `format: delta` means Delta, a `url` means Postgres, and the rest is files.
    fn source(&self, node: &Arc<Node>) -> Option<Source> {
        if node.get("kind").is_some() {
            return self.1.sources.read(&self.0, node, &[]);
        }
        if is_delta(node) {
            self.0.fields(node, &names(DELTA));
            let path: String =
                self.required(&(Arc::clone(node.get("format")?), Arc::clone(node)), "path")?;
            return Some(DeltaSource::new(path).into());
        }
        if ["url", "table", "query"].iter().all(|key| node.get(key).is_none()) {
            return self.0.read::<FileSource>(node).map(Into::into);
        }
        self.0.read::<tablegate_postgres::Source>(node).map(Source::connector)
    }

    /// The destination of a subscriber that has no `kind`.
    pub(super) fn sink(&self, entry @ (name, node): &Entry) -> Option<Sink> {
        let (yaml_path, appends) =
            (YamlPath::entry(name, node), self.0.get(node, "mode") == Some(Mode::Append));
        let refuse_all = |keys: &[&str], kind: &str| {
            for key in keys.iter().filter(|key| node.get(key).is_some()) {
                self.refuse(
                    &yaml_path,
                    Error::project(format!("`{key}` does not apply to {kind}")).about(*key),
                );
            }
        };
        if node.get("url").is_some() {
            refuse_all(&["path", "format", "inert_formulas"], "a database");
            let sink = PostgresSink::new(
                self.required::<String>(entry, "url")?,
                self.required::<String>(entry, "to_table")?,
            );
            return Some(if appends { sink.append() } else { sink }.into());
        }
        let path = self.required::<String>(entry, "path")?;
        if is_delta(node) {
            refuse_all(&["to_table", "inert_formulas"], "a Delta table");
            let sink = DeltaSink::new(path);
            return Some(if appends { sink.append() } else { sink }.into());
        }
        refuse_all(&["to_table"], "a file");
        if appends {
            let error = Error::project("a file cannot keep a position, so it is always replaced");
            self.refuse(
                &yaml_path.key("mode"),
                error.with_help("append to a database or to `format: delta`"),
            );
        }
        let sink =
            self.0.get(node, "format").into_iter().fold(FileSink::new(path), FileSink::format);
        Some(
            self.0
                .get(node, "inert_formulas")
                .into_iter()
                .fold(sink, FileSink::inert_formulas)
                .into(),
        )
    }
}
