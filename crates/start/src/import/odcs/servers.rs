//! A contract's servers as sources.

use serde_json::Value;
use tablegate_connectors::{DeltaSource, FileSource, PostgresSource, SystemSource};

use super::{DESCRIPTIVE, Object};
use crate::draft::Entry;
use crate::import::measure::quoted;
use crate::import::{At, Importer, items};
use crate::paths::{self, literal};

const URL: &str = "${DATABASE_URL}";
const TABLE_NAMES: [&str; 3] = ["{model}", "{object}", "{table}"];

impl Importer<'_> {
    /// Takes the first server that can be read, one in production before the others.
    pub(super) fn servers(&mut self, root: At<'_>, objects: &[Object<'_>]) {
        let mut servers: Vec<_> = items(root, "servers").iter().collect();
        servers.sort_by_key(|it| {
            !self.text(it, "environment").is_some_and(|it| it.starts_with("prod"))
        });
        let mut is_found = false;
        for server in servers {
            let sources = objects.iter().map(|object| match is_found {
                true => Err("a project reads from one".into()),
                false => self.source(server, &object.own.physical, objects.len()),
            });
            let name = self.text(server, "server").unwrap_or_default();
            match sources.collect::<Result<Vec<_>, String>>() {
                Ok(sources) => {
                    is_found = true;
                    if sources.iter().flatten().any(|entry| entry.key == "url") {
                        let message = format!(
                            "set {URL} to the URL of the server `{name}`, with its credentials"
                        );
                        self.lose(server, "server", message);
                    }
                    let descriptive =
                        format!("{DESCRIPTIVE} description environment roles host port database");
                    self.rest(
                        server,
                        "id server type path location format delimiter schema",
                        &descriptive,
                    );
                    self.draft
                        .tables
                        .iter_mut()
                        .zip(sources)
                        .for_each(|(table, it)| table.source = it);
                }
                Err(cause) => {
                    self.lose(server, "server", format!("the server `{name}` is not used: {cause}"))
                }
            }
        }
        for (table, object) in objects.iter().enumerate().filter(|_| !is_found) {
            self.guess_source(table, &[&object.own.physical, &object.own.name]);
        }
    }

    fn source(&self, server: At<'_>, table: &str, tables: usize) -> Result<Vec<Entry>, String> {
        let text = |key| self.text(server, key);
        let message = |error: tablegate_core::Error| error.message().to_owned();
        let kind = text("type").unwrap_or_default();
        if kind.starts_with("postgres") {
            let parts = text("schema").into_iter().chain([table.to_owned()]);
            let is_plain = |it: &str| it.chars().all(|c| c.is_ascii_lowercase() || c == '_');
            let parts: Vec<_> =
                parts.map(|it| if is_plain(&it) { it } else { quoted(&it) }).collect();
            SystemSource::Postgres(PostgresSource::table(URL, parts.join(".")))
                .validate()
                .map_err(message)?;
            return Ok(vec![Entry::new("url", URL), Entry::new("table", parts.join("."))]);
        }

        let path = text("path").or(text("location")).filter(|_| kind == "local" || kind == "s3");
        let path = path.ok_or(format!("a `{kind}` server cannot be read"))?;
        if tables > 1 && !TABLE_NAMES.iter().any(|name| path.contains(name)) {
            return Err("its one path has no `{object}` to tell the tables apart".into());
        }
        let path = match path.contains("://") || path.starts_with(['/', '$']) {
            true => path,
            false => paths::relative(&self.beside_contract(&path), self.folder).map_err(message)?,
        };
        let path = TABLE_NAMES.iter().fold(path, |path, name| path.replace(name, &literal(table)));
        let mut source = vec![Entry::new("path", path.as_str())];
        source.extend(text("format").map(|format| Entry::new("format", format.to_lowercase())));
        if source.last().is_some_and(|format| format.value == "delta") {
            SystemSource::Delta(DeltaSource::new(path)).validate().map_err(message)?;
            return Ok(source);
        }
        source.extend(
            text("delimiter").filter(|it| it.len() == 1).map(|it| Entry::new("delimiter", it)),
        );
        let settings = source.iter().map(|entry| (entry.key.clone(), entry.value.clone()));
        let read = serde_json::from_value::<FileSource>(Value::Object(settings.collect()));
        read.or(Err("its `format` cannot be read"))?.validate().map_err(message)?;
        Ok(source)
    }
}
