//! The JSON Schema of the project file, and shell completions.

use std::collections::BTreeSet;
use std::process::Command;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tablegate::{Alerts, Classifier, Expectation, FileSource, Operator};

use crate::sandbox::{Ran, Sandbox};

struct Schema(Value);

impl Schema {
    fn printed() -> Self {
        Self(serde_json::from_str(&Sandbox::new("").run("schema", 0).stdout).unwrap())
    }

    /// A schema and all that it refers to or offers in its place.
    fn forms<'a>(&'a self, schema: &'a Value) -> Vec<&'a Value> {
        let target = schema["$ref"].as_str().map(|path| self.0.pointer(&path[1..]).unwrap());
        let listed = ["anyOf", "allOf"].into_iter().filter_map(|key| schema[key].as_array());
        let others = listed.flatten().chain(target).flat_map(|form| self.forms(form));
        others.chain([schema]).collect()
    }

    /// Gives `T` an unknown name below `path`, and compares those that it asks for with the schema's.
    /// Then does the same below each of them, and gives the number of lists compared.
    fn compare<T: DeserializeOwned>(&self, schema: &Value, path: &[&str]) -> usize {
        let forms = self.forms(schema);
        let keys = forms.iter().filter_map(|form| form["properties"].as_object()).flatten();
        let listed = forms.iter().filter_map(|form| form["enum"].as_array()).flatten();
        let names = listed.chain(forms.iter().map(|form| &form["const"])).filter_map(Value::as_str);
        let offered: BTreeSet<_> = keys.clone().map(|(key, _)| key.as_str()).chain(names).collect();

        let probe = path.iter().rfold(json!({"?": null}), |inner, key| json!({*key: inner}));
        let error = serde_json::from_value::<T>(probe).err().map(|error| error.to_string());
        let Some(error) = error.filter(|error| error.starts_with("unknown")) else { return 0 };
        let taken: BTreeSet<_> = error.split('`').skip(3).step_by(2).collect();
        assert_eq!(offered, taken, "below {path:?}");
        let below = keys.map(|(key, value)| {
            let is_explained = self.forms(value).iter().any(|it| it["description"].is_string());
            assert!(is_explained, "{path:?} {key} has no doc comment");
            self.compare::<T>(value, &[path, &[key.as_str()]].concat())
        });
        1 + below.sum::<usize>()
    }
}

/// The keys that the loader reads one at a time need no such test: one list serves both.
#[test]
fn the_schema_has_the_names_that_the_loader_takes() {
    let schema = Schema::printed();
    let of = |name: &str| &schema.0["definitions"][name];
    assert!(schema.compare::<Classifier>(of("Classifier"), &[]) > 90);
    assert!(schema.compare::<Operator>(of("Operator"), &[]) > 25);
    assert!(schema.compare::<Expectation>(of("Expectation"), &[]) > 50);
    assert!(schema.compare::<FileSource>(of("FileSource"), &[]) > 4);
    assert!(schema.compare::<Alerts>(of("Alerts"), &[]) > 3);
}

/// Projects that the loader reads, in every short form.
const RIGHT: &[&str] = &[
    "tables:",
    "{store: 7, include: , masked_tags: PII, datasets: {a.b: lake}, alerts: {webhook: 'https://a'}}",
    "tables: {t: , u: {source: {path: 2024, format: ndjson, null_values: [-999, null, false]}}}",
    "tables: {t: {source: {path: d, format: delta}, mode: {append: }, columns: {a: }}}",
    "tables: {t: {external: {url: u, query: q}, deprecated: , tags: 1}}",
    "tables: {t: {source: {kind: delta, path: d}}, u: {external: {kind: postgres, url: u, table: t}}}",
    "subscribers: {a: {table: t, kind: postgres, url: u, to_table: t, mode: append, tags: x}}",
    "tables: {t: {stream: in, batch: {seconds: 0.5}, on_schema_change: allow}}",
    "tables: {t: {source: {path: p, on_bad_record: fail, on_bad_file: {to_table: 1}}}}",
    "tables: {t: {classifiers: is_null, operators: summary, expect: schema}}",
    "tables: {t: {classifiers: [{is_null: }, {is_nan: 2024}, {is_zero: [a, [b], [c, d]]}]}}",
    "tables: {t: {classifiers: {is_in: {column_names: a, values: 1, tags: , prefix: }}}}",
    "tables: {t: {classifiers: {is_between: {min_val: 2025-01-01, max_val: {number: '1'}}}}}",
    "tables: {t: {classifiers: {custom: {name: n, settings: [{any: thing}]}}}}",
    "tables: {t: {classifiers: {scale_categorizer: {scale: {identity: {min_val: '0', max_val: 9}}}}}}",
    "tables: {t: {operators: [{enrich: }, {filter: {criteria: {all_ok: }, mode: }}]}}",
    "tables: {t: {operators: {filter: {criteria: {in_bins: {column_name: c, bins: [NaN, .nan, ~, 3]}}}}}}",
    "tables: {t: {expect: [{null: {column: 1}}, {everyday_increasing_since: {value: 2025-01-01}}]}}",
    "tables: {t: {expect: {foreignkey: {column: a, target_tablename: u, target_column: [b]}}}}",
    "tables: {t: {expect: [row_count_anomaly, {table_count_between: {value: ['1', 2e3]}}]}}",
    "tables: {t: &t {sql: q}, u: {<<: *t, tags: [a]}}",
    "featuresets: {f: {key: k, features: {k: {id: 1}, a: }, extractors: {e: {deleted: true}}}}",
    "subscribers: {a: {table: t, path: p, format: delta, mode: append}, b: {deleted: true}}",
];

/// Projects that the loader refuses for a key or a shape.
const WRONG: &[&str] = &[
    "tabels: {}",
    "tables: [t]",
    "store: [a]",
    "alerts: {smtp: {host: h}}",
    "alerts: {webhook: {uri: u}}",
    "tables: {t: {sorce: a.csv}}",
    "tables: {t: {source: {path: a.csv, delimeter: ';'}}}",
    "tables: {t: {source: {path: d, format: delta, sheet: s}}}",
    "tables: {t: {source: {url: u, table: t, path: p}}}",
    "tables: {t: {source: {path: p, on_bad_record: to_table}}}",
    "tables: {t: {source: {kind: detla, path: d}}}",
    "tables: {t: {source: {kind: delta, path: d, url: u}}}",
    "subscribers: {s: {table: t, kind: delta, path: p, to_table: t}}",
    "tables: {t: {mode: apend}}",
    "tables: {t: {deleted: yes}}",
    "tables: {t: {batch: {rows: 0}}}",
    "tables: {t: {columns: {a: {id: 1}}}}",
    "tables: {t: {classifiers: [is_nul]}}",
    "tables: {t: {classifiers: [is_in]}}",
    "tables: {t: {classifiers: [{matches: [a]}]}}",
    "tables: {t: {classifiers: [{is_null: {min_val: 1}}]}}",
    "tables: {t: {classifiers: [{is_null: [[a, b, c]]}]}}",
    "tables: {t: {classifiers: [{is_null: [a], is_nan: [a]}]}}",
    "tables: {t: {classifiers: [{is_between: {min_val: [1]}}]}}",
    "tables: {t: {classifiers: {scale_categorizer: {scale: {linear: {min_val: a, max_val: 9}}}}}}",
    "tables: {t: {operators: [filter]}}",
    "tables: {t: {operators: [{filter: {criteria: any_faild}}]}}",
    "tables: {t: {operators: {filter: {criteria: {in_bins: {column_name: c, bins: [over]}}}}}}",
    "tables: {t: {operators: [{fail: {criteria: all_ok, threshold: 1}}]}}",
    "tables: {t: {expect: [not_null]}}",
    "tables: {t: {expect: [{not_null: {column: a, criticality: warn}}]}}",
    "tables: {t: {expect: [{foreignkey: {column: a, target_column: b}}]}}",
    "tables: {t: {expect: [everyday_increasing_since]}}",
    "tables: {t: {expect: [{row_count_anomaly: {windw: 9}}]}}",
    "featuresets: {f: {key: k, extractors: {e: {query: q}}}}",
    "subscribers: {s: {table: t, path: p, format: excel}}",
];

#[test]
#[ignore = "needs Python with jsonschema and ruamel.yaml"]
fn a_validator_agrees_with_the_loader() {
    let sandbox = Sandbox::new("");
    for (projects, is_right) in [(RIGHT, true), (WRONG, false)] {
        for project in projects {
            sandbox.write("tablegate.yaml", project);
            let loaded = tablegate::Project::load(sandbox.path("tablegate.yaml"));
            assert_eq!(loaded.is_ok(), is_right, "{project}: {:?}", loaded.err());
        }
    }
    let cases = json!({"schema": Schema::printed().0, "right": RIGHT, "wrong": WRONG});
    sandbox.write("cases.json", cases.to_string());
    let mut python = Command::new(std::env::var_os("TABLEGATE_PYTHON").unwrap_or("python3".into()));
    python.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/editor.py"));
    python.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/cases"));
    Ran::of(python.arg(sandbox.path("cases.json")).output().unwrap(), 0);
}

#[test]
fn bash_completes_commands_options_and_values() {
    let sandbox = Sandbox::new("");
    sandbox.write("completions", sandbox.run("completions bash", 0).stdout);
    let complete = |words: &[&str]| {
        let script = r#"source ./completions; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
            _tablegate tablegate "${@: -1}" "${@: -2:1}"; echo -n "${COMPREPLY[*]}""#;
        let mut bash = Command::new("bash");
        bash.args(["-c", script, "bash", "tablegate"]).args(words).current_dir(sandbox.root());
        Ran::of(bash.output().unwrap(), 0).stdout
    };
    assert_eq!(complete(&["vali"]), "validate");
    assert_eq!(complete(&["run", "--memory"]), "--memory-limit");
    assert_eq!(complete(&["check", "--fail-on", "w"]), "warning warning_expectation");
    for shell in ["zsh", "fish", "elvish", "powershell"] {
        sandbox.run(&format!("completions {shell}"), 0).says(&["memory-limit"]);
    }
}
