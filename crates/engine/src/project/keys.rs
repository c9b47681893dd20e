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
use crate::OnRejected;

/// A key's name, the schema of its value, and what an editor says of it.
pub(crate) struct Property(&'static str, fn(&mut SchemaGenerator) -> Schema, &'static str);

/// All the keys of one kind of map, in groups that kinds may share.
pub(crate) type Properties = &'static [&'static [Property]];

pub(super) fn names(keys: &[&[Property]]) -> Vec<&'static str> {
    keys.iter().copied().flatten().map(|key| key.0).collect()
}

/// The schema of a map that has no other keys.
pub(crate) fn map(generator: &mut SchemaGenerator, keys: Properties) -> Schema {
    let properties = keys.iter().copied().flatten().map(|Property(name, value, description)| {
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

pub(crate) const FILE: Properties = &[MODULE, SETTINGS];

pub(super) const MODULE: &[Property] = &[
    Property("owner", of::<String>, "The email address of the default owner of all in this file."),
    Property(
        "include",
        of::<Vec<String>>,
        "Paths or globs of further files, each with its `owner`.",
    ),
    Property("tables", |it| by_name(map(it, TABLE)), "Tables and their checks, by name."),
    Property("featuresets", |it| by_name(map(it, FEATURESET)), "Tables of features for one key."),
    Property("subscribers", |it| by_name(subscriber(it)), "Where tables go after a commit."),
    Property(
        "rulesets",
        |it| by_name(map(it, RULESET)),
        "Rules that tables of any file can `use`.",
    ),
    Property("expectation_files", of::<Vec<String>>, "Paths or globs of BigQuery CALL scripts."),
    Property("datasets", |it| by_name(of::<String>(it)), "A folder for each dataset of a script."),
];

/// The keys that belong in the main file only.
pub(super) const SETTINGS: &[Property] = &[
    Property(
        "store",
        of::<String>,
        "A folder, or an `s3://`, `gs://` or `az://` URL. The default is `.tablegate`.",
    ),
    Property(
        "time_zone",
        of::<String>,
        "Such as `Europe/Paris`; `UTC` by default. It sets the days.",
    ),
    Property(
        "masked_tags",
        of::<Vec<String>>,
        "Tags that hide values in reports; `[PII]` by default.",
    ),
    Property(
        "fail_on",
        of::<Vec<FailOn>>,
        "The codes of warnings that fail a run, such as `unchecked`.",
    ),
    Property("vars", |_| by_name(true.into()), "Values for `${name}`, and for `$name` in SQL."),
    Property("environments", |it| by_name(map(it, ENVIRONMENT)), "What `--env NAME` changes."),
    Property("alerts", of::<Alerts>, "How owners are told of failed checks."),
];

pub(super) const ENVIRONMENT: Properties = &[&[
    Property("store", of::<String>, "The store, in place of the project's."),
    Property("vars", |_| by_name(true.into()), "Other values for the project's `vars`."),
    Property("subscribers", of::<bool>, "With `false`, nothing is delivered."),
    Property("alerts", of::<bool>, "With `false`, no alert is sent."),
]];

pub(super) const RULESET: Properties = &[CHECKS];

const USE: Property =
    Property("use", of::<Vec<String>>, "Rulesets whose rules come before its own.");

const FLAGS: &[Property] = &[
    Property("owner", of::<String>, "An email address. By default, its parent's or its file's."),
    Property("description", of::<String>, "Text for people."),
    Property("tags", of::<Vec<String>>, "Tags, which follow lineage. `~TAG` stops one here."),
    Property("deprecated", of::<bool>, "It still works, and each use is a warning."),
    Property("deleted", of::<bool>, "It is a tombstone, and each use is an error."),
];

const CHECKS: &[Property] = &[
    Property("classifiers", of::<Vec<Classifier>>, "Rules that judge each row."),
    Property("operators", of::<Vec<Operator>>, "What is done with the classifiers' verdicts."),
    Property("expect", of::<Vec<Expectation>>, "Checks on the table as a whole."),
];

/// A table has at most one of these.
pub(super) const ORIGINS: &[Property] = &[
    Property("source", source, "Files or a table of another system, copied into the store."),
    Property("stream", of::<FileSource>, "A watched folder, whose files are appended."),
    Property("external", source, "Files or a table of another system, read and checked in place."),
    Property("sql", of::<String>, "One query, in DataFusion's dialect, over the project's tables."),
    Property("sql_file", of::<String>, "A file that holds such a query."),
];

pub(super) const DELTA: Properties = &[&[
    Property("path", of::<String>, "The folder of a Delta table."),
    Property("format", delta, "Reads a Delta table."),
]];

pub(super) const TABLE: Properties = &[
    ORIGINS,
    &[
        Property("mode", of::<Mode>, "What a run does with the rows that the table already has."),
        Property("incremental", of::<String>, "The input of which the query sees only new rows."),
        Property(
            "replace_by",
            of::<Vec<String>>,
            "New rows replace those with the same values here.",
        ),
        Property(
            "on_schema_change",
            of::<OnSchemaChange>,
            "What happens when new rows lack a column.",
        ),
        Property(
            "on_rejected",
            of::<OnRejected>,
            "What becomes of a row whose update is rejected.",
        ),
        Property("batch", of::<Batch>, "When a stream commits what has arrived."),
        Property("columns", |it| by_name(map(it, COLUMN)), "Types and flags, by column."),
        USE,
    ],
    CHECKS,
    FLAGS,
];

const TYPE: Property =
    Property("type", of::<String>, "Such as `STRING`, `INT64`, `NUMERIC(9, 2)`, `DATE`.");

pub(super) const COLUMN: Properties =
    &[&[TYPE, Property("optional", of::<bool>, "The table may lack this column.")], FLAGS];

pub(super) const FEATURESET: Properties = &[
    &[
        Property("key", of::<String>, "The feature that the extractors' rows are joined on."),
        Property("features", |it| by_name(map(it, FEATURE)), "The features, by name."),
        Property("extractors", |it| by_name(map(it, EXTRACTOR)), "The queries that make them."),
        USE,
    ],
    CHECKS,
    FLAGS,
];

pub(super) const FEATURE: Properties = &[
    &[Property("id", of::<u64>, "A number that stays when the feature is renamed."), TYPE],
    FLAGS,
];

pub(super) const EXTRACTOR: Properties =
    &[&[Property("sql", of::<String>, "A query that gives the key and some features.")], FLAGS];

const SENT: Property = Property("table", of::<String>, "The table to send.");

/// The keys that a subscriber has beside its `kind` and its connector's settings.
pub(crate) const ANY_SUBSCRIBER: Properties = &[&[SENT], FLAGS];

/// The keys of a subscriber that has no `kind`.
pub(super) const SUBSCRIBER: Properties = &[
    &[
        SENT,
        Property("path", of::<String>, "The file to replace, or the folder of a Delta table."),
        Property(
            "format",
            |it| json_schema!({"anyOf": [of::<Format>(it), delta(it)]}),
            "By default the file's name tells.",
        ),
        Property(
            "inert_formulas",
            of::<bool>,
            "Puts `'` before text that a spreadsheet would run.",
        ),
        Property("url", of::<String>, "A Postgres URL. `${VAR}` reads the environment."),
        Property("to_table", of::<String>, "The Postgres table, named as in SQL."),
        Property(
            "mode",
            of::<Mode>,
            "Whether a Postgres or Delta table is replaced or appended to.",
        ),
    ],
    FLAGS,
];
