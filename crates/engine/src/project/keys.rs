//! The keys of the maps that the loader reads one key at a time. It refuses any other, and the JSON
//! Schema is made from the same lists.

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::Map;
use tablegate_classifiers::Classifier;
use tablegate_connectors::{FileSource, Format};
use tablegate_core::{FailOn, Mode};
use tablegate_expectations::Expectation;
use tablegate_operators::Operator;
use tablegate_report::Alerts;

use super::OnSchemaChange;
use super::origin::Batch;

/// A key's name, the schema of its value, and what an editor says of it.
pub(crate) struct Key(&'static str, fn(&mut SchemaGenerator) -> Schema, &'static str);

/// All the keys of one kind of map, in groups that kinds may share.
pub(crate) type Keys = &'static [&'static [Key]];

pub(super) fn names(keys: &[&[Key]]) -> Vec<&'static str> {
    keys.iter().copied().flatten().map(|key| key.0).collect()
}

/// The schema of a map that has no other keys.
pub(crate) fn map(generator: &mut SchemaGenerator, keys: Keys) -> Schema {
    let properties = keys.iter().copied().flatten().map(|Key(name, value, description)| {
        let mut value = value(generator);
        value.insert("description".into(), (*description).into());
        ((*name).to_owned(), value.to_value())
    });
    let properties = Map::from_iter(properties);
    json_schema!({"type": "object", "properties": properties, "additionalProperties": false})
}

/// To the loader, a key with no value is a key that is left out.
fn of<T: JsonSchema>(generator: &mut SchemaGenerator) -> Schema {
    generator.subschema_for::<Option<T>>()
}

fn by_name(entry: Schema) -> Schema {
    json_schema!({"type": ["object", "null"], "additionalProperties": entry})
}

fn source(generator: &mut SchemaGenerator) -> Schema {
    let mut delta = map(generator, DELTA);
    delta.insert("required".into(), names(DELTA).into());
    let files = generator.subschema_for::<FileSource>();
    let postgres = generator.subschema_for::<tablegate_postgres::Source>();
    json_schema!({"anyOf": [files, postgres, delta, defined(SOURCE_KINDS)]})
}

fn subscriber(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({"anyOf": [map(generator, SUBSCRIBER), defined(SINK_KINDS)]})
}

/// The names of the definitions that list the registered connectors.
pub(crate) const SOURCE_KINDS: &str = "SourceKinds";
pub(crate) const SINK_KINDS: &str = "SinkKinds";

fn defined(name: &str) -> Schema {
    Schema::new_ref(format!("#/definitions/{name}"))
}

fn delta(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"const": "delta"})
}

pub(crate) const FILE: Keys = &[MODULE, SETTINGS];

const MODULE: &[Key] = &[
    Key("owner", of::<String>, "The email address of the default owner of all in this file."),
    Key("include", of::<Vec<String>>, "Paths or globs of further files, each with its `owner`."),
    Key("tables", |it| by_name(map(it, TABLE)), "Tables and their checks, by name."),
    Key("featuresets", |it| by_name(map(it, FEATURESET)), "Tables of features for one key."),
    Key("subscribers", |it| by_name(subscriber(it)), "Where tables go after a commit."),
    Key("expectation_files", of::<Vec<String>>, "Paths or globs of BigQuery CALL scripts."),
    Key("datasets", |it| by_name(of::<String>(it)), "A folder for each dataset of a script."),
];

/// The keys that belong in the main file only.
pub(super) const SETTINGS: &[Key] = &[
    Key("store", of::<String>, "A folder or `s3://bucket/prefix`. The default is `.tablegate`."),
    Key("time_zone", of::<String>, "Such as `Europe/Paris`; `UTC` by default. It sets the days."),
    Key("masked_tags", of::<Vec<String>>, "Tags that hide values in reports; `[PII]` by default."),
    Key(
        "fail_on",
        of::<Vec<FailOn>>,
        "The codes of warnings that fail a run, such as `unchecked`.",
    ),
    Key("alerts", of::<Alerts>, "How owners are told of failed checks."),
];

const FLAGS: &[Key] = &[
    Key("owner", of::<String>, "An email address. By default, its parent's or its file's."),
    Key("description", of::<String>, "Text for people."),
    Key("tags", of::<Vec<String>>, "Tags, which follow lineage. `~TAG` stops one here."),
    Key("deprecated", of::<bool>, "It still works, and each use is a warning."),
    Key("deleted", of::<bool>, "It is a tombstone, and each use is an error."),
];

const CHECKS: &[Key] = &[
    Key("classifiers", of::<Vec<Classifier>>, "Rules that judge each row."),
    Key("operators", of::<Vec<Operator>>, "What is done with the classifiers' verdicts."),
    Key("expect", of::<Vec<Expectation>>, "Checks on the table as a whole."),
];

/// A table has at most one of these.
pub(super) const ORIGINS: &[Key] = &[
    Key("source", source, "Files or a table of another system, copied into the store."),
    Key("stream", of::<FileSource>, "A watched folder, whose files are appended."),
    Key("external", source, "Files or a table of another system, read and checked in place."),
    Key("sql", of::<String>, "One query, in DataFusion's dialect, over the project's tables."),
];

pub(super) const DELTA: Keys = &[&[
    Key("path", of::<String>, "The folder of a Delta table."),
    Key("format", delta, "Reads a Delta table."),
]];

pub(super) const TABLE: Keys = &[
    ORIGINS,
    &[
        Key("mode", of::<Mode>, "What a run does with the rows that the table already has."),
        Key("incremental", of::<String>, "The input of which the query sees only new rows."),
        Key("replace_by", of::<Vec<String>>, "New rows replace those with the same values here."),
        Key("on_schema_change", of::<OnSchemaChange>, "What happens when new rows lack a column."),
        Key("batch", of::<Batch>, "When a stream commits what has arrived."),
        Key("columns", |it| by_name(map(it, COLUMN)), "Types and flags, by column."),
    ],
    CHECKS,
    FLAGS,
];

const TYPE: Key = Key("type", of::<String>, "Such as `STRING`, `INT64`, `NUMERIC(9, 2)`, `DATE`.");

pub(super) const COLUMN: Keys =
    &[&[TYPE, Key("optional", of::<bool>, "The table may lack this column.")], FLAGS];

pub(super) const FEATURESET: Keys = &[
    &[
        Key("key", of::<String>, "The feature that the extractors' rows are joined on."),
        Key("features", |it| by_name(map(it, FEATURE)), "The features, by name."),
        Key("extractors", |it| by_name(map(it, EXTRACTOR)), "The queries that make them."),
    ],
    CHECKS,
    FLAGS,
];

pub(super) const FEATURE: Keys =
    &[&[Key("id", of::<u64>, "A number that stays when the feature is renamed."), TYPE], FLAGS];

pub(super) const EXTRACTOR: Keys =
    &[&[Key("sql", of::<String>, "A query that gives the key and some features.")], FLAGS];

const SENT: Key = Key("table", of::<String>, "The table to send.");

/// The keys that a subscriber has beside its `kind` and its connector's settings.
pub(crate) const ANY_SUBSCRIBER: Keys = &[&[SENT], FLAGS];

/// The keys of a subscriber that has no `kind`.
pub(super) const SUBSCRIBER: Keys = &[
    &[
        SENT,
        Key("path", of::<String>, "The file to replace, or the folder of a Delta table."),
        Key(
            "format",
            |it| json_schema!({"anyOf": [of::<Format>(it), delta(it)]}),
            "By default the file's name tells.",
        ),
        Key("inert_formulas", of::<bool>, "Puts `'` before text that a spreadsheet would run."),
        Key("url", of::<String>, "A Postgres URL. `${VAR}` reads the environment."),
        Key("to_table", of::<String>, "The Postgres table, named as in SQL."),
        Key("mode", of::<Mode>, "Whether a Postgres or Delta table is replaced or appended to."),
    ],
    FLAGS,
];
