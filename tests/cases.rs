//! Runs the case files in `cases/`. A new case needs no Rust.
//!
//! A case gets an empty folder that holds its `project` as `tablegate.yaml`, and its `files`. The
//! cases in the subfolders also get a link named `data` to their inputs. Its [steps](Step) run in
//! that folder, in order.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;
use serde_json::Value;

use crate::sandbox::Sandbox;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
const TABLEGATE: &str = env!("CARGO_BIN_EXE_tablegate");

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: String,
    project: Option<String>,
    #[serde(default)]
    files: BTreeMap<String, String>,
    step: Vec<Step>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Step {
    /// Files to write first.
    write: BTreeMap<String, String>,
    /// Files to delete first.
    remove: Vec<String>,
    /// The command's arguments.
    run: String,
    /// A query, in place of `run`.
    sql: Option<String>,
    /// The query's result as CSV, without its header.
    rows: Option<String>,
    exit: i32,
    /// What the JSON output must contain. Lists must match item by item.
    json: Option<String>,
    /// Names that a JSON list of objects must hold, and must not.
    has: Vec<String>,
    lacks: Vec<String>,
    /// Text that standard output or error must hold, and must not.
    says: Vec<String>,
    hides: Vec<String>,
}

impl Step {
    fn wants_json(&self) -> bool {
        self.json.is_some() || !self.has.is_empty() || !self.lacks.is_empty()
    }

    fn arguments(&self) -> Vec<String> {
        let (words, format) = match &self.sql {
            Some(query) => (vec!["sql".to_owned(), query.clone()], Some("--format=csv")),
            None => {
                (shlex::split(&self.run).unwrap(), self.wants_json().then_some("--format=json"))
            }
        };
        words.into_iter().chain(format.map(str::to_owned)).collect()
    }

    /// Carries it out, and lists what is not as it says.
    fn faults(&self, program: &Path, sandbox: &Sandbox) -> Vec<String> {
        self.write.iter().for_each(|(name, text)| _ = sandbox.write(name, text));
        self.remove.iter().for_each(|name| std::fs::remove_file(sandbox.path(name)).unwrap());
        let mut command = Command::new(program);
        command.args(self.arguments()).current_dir(sandbox.root()).env("TABLEGATE", TABLEGATE);
        let output = command.output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        if output.status.code() != Some(self.exit) {
            return vec![format!("{}, and not {}: {err}", output.status, self.exit)];
        }

        let mut faults = Vec::new();
        if let Some(wanted) = self.rows.as_ref().filter(|it| records(it) != records(&out)[1..]) {
            faults.push(format!("it gives {out:?}, and not the rows {wanted:?}"));
        }
        if self.wants_json() {
            let report: Value = out.parse().unwrap();
            if let Some(wanted) = &self.json {
                compare(&wanted.parse().unwrap(), &report, "$", &mut faults);
            }
            let items = report.as_array().into_iter().flatten();
            let is_listed = |name: &String| items.clone().any(|item| item["name"] == *name);
            faults.extend(misplaced(&self.has, &self.lacks, is_listed));
        }
        let is_said = |text: &String| out.contains(text) || err.contains(text);
        faults.extend(misplaced(&self.says, &self.hides, is_said));
        faults
    }
}

fn misplaced(
    wanted: &[String],
    unwanted: &[String],
    is_there: impl Fn(&String) -> bool,
) -> Vec<String> {
    let missing = wanted.iter().filter(|it| !is_there(it)).map(|it| format!("{it:?} is missing"));
    let shown = unwanted.iter().filter(|it| is_there(it)).map(|it| format!("{it:?} is there"));
    missing.chain(shown).collect()
}

fn records(text: &str) -> Vec<csv::StringRecord> {
    let mut reader = csv::ReaderBuilder::new();
    let reader = reader.has_headers(false).flexible(true).from_reader(text.as_bytes());
    reader.into_records().map(Result::unwrap).collect()
}

fn compare(wanted: &Value, got: &Value, at: &str, faults: &mut Vec<String>) {
    match (wanted, got) {
        (Value::Object(wanted), Value::Object(got)) => {
            for (key, value) in wanted {
                match got.get(key) {
                    Some(got) => compare(value, got, &format!("{at}.{key}"), faults),
                    None => faults.push(format!("{at}.{key} is missing")),
                }
            }
        }
        (Value::Array(wanted), Value::Array(got)) if wanted.len() == got.len() => {
            for (index, (wanted, got)) in wanted.iter().zip(got).enumerate() {
                compare(wanted, got, &format!("{at}[{index}]"), faults);
            }
        }
        // `1` and `1.0` are one number.
        (Value::Number(wanted), Value::Number(got)) if wanted.as_f64() == got.as_f64() => {}
        _ if wanted == got => {}
        _ => faults.push(format!("{at} is {got}, and not {wanted}")),
    }
}

fn fault(case: &Case, program: &Path, data: Option<&Path>) -> Option<String> {
    let sandbox = Sandbox::empty();
    data.iter().for_each(|data| std::os::unix::fs::symlink(data, sandbox.path("data")).unwrap());
    case.files.iter().for_each(|(name, text)| _ = sandbox.write(name, text));
    case.project.iter().for_each(|project| _ = sandbox.write("tablegate.yaml", project));
    (1..).zip(&case.step).find_map(|(number, step)| {
        let faults = step.faults(program, &sandbox);
        (!faults.is_empty()).then(|| format!("{}, step {number}: {}", case.name, faults.join("; ")))
    })
}

/// Runs every case of these files, and fails with all that went wrong.
fn run(files: &[PathBuf], program: &Path, data: Option<&Path>) {
    let read = |file| toml::from_str(&std::fs::read_to_string(file).unwrap()).unwrap();
    let files = files.iter().map(read);
    let cases: Vec<Case> =
        files.flat_map(BTreeMap::<String, Vec<Case>>::into_values).flatten().collect();
    assert!(!cases.is_empty());
    let faults: Vec<_> = cases.iter().filter_map(|case| fault(case, program, data)).collect();
    assert!(
        faults.is_empty(),
        "{} of {} cases failed:\n{}",
        faults.len(),
        cases.len(),
        faults.join("\n")
    );
}

fn case_files(folder: &str) -> Vec<PathBuf> {
    let entries = Path::new(ROOT).join("tests/cases").join(folder).read_dir().unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|ending| ending == "toml")).collect()
}

fn public_data() -> PathBuf {
    Path::new(ROOT).join("../shared/data")
}

#[test]
#[cfg(feature = "delta")]
fn each_case_gives_its_known_answer() {
    run(&case_files(""), TABLEGATE.as_ref(), None);
}

#[test]
#[ignore = "needs the shared test data"]
fn each_case_on_public_data_gives_its_known_answer() {
    run(&case_files("public_data"), TABLEGATE.as_ref(), Some(&public_data()));
}

#[test]
#[cfg(feature = "delta")]
#[ignore = "needs Python with pyarrow, duckdb, openpyxl and xlsxwriter"]
fn each_case_on_files_that_other_programs_write_gives_its_known_answer() {
    let data = Sandbox::empty();
    let mut python = Command::new(std::env::var_os("TABLEGATE_PYTHON").unwrap_or("python3".into()));
    python.arg(format!("{ROOT}/tests/cases/made_data/make.py")).arg(data.root());
    assert!(python.status().unwrap().success());
    run(&case_files("made_data"), TABLEGATE.as_ref(), Some(data.root()));
}

#[cfg(all(feature = "cluster", feature = "delta"))]
mod on_a_cluster {
    use super::*;

    /// Runs each command embedded and on the cluster, and fails if the two differ.
    fn both_ways() -> PathBuf {
        Path::new(ROOT).join(".ci/on_cluster.py")
    }

    #[test]
    #[ignore = "needs a running cluster: source .ci/cluster"]
    fn rules_give_the_same_verdicts() {
        let file = |name| PathBuf::from(format!("{ROOT}/tests/cases/{name}.toml"));
        run(
            &["gate", "expectations", "trust", "growth", "nights", "metrics"].map(file),
            &both_ways(),
            None,
        );
    }

    #[test]
    #[ignore = "needs a running cluster, and the shared test data"]
    fn public_data_gives_the_same_verdicts() {
        run(&case_files("public_data"), &both_ways(), Some(&public_data()));
    }
}
