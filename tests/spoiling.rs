//! One fault in the input of a strict project never lets a bad row through.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use tablegate::arrow::util::display::array_value_to_string;
use tablegate::{Options, Outcome, Project};

use crate::sandbox::Sandbox;

const HEADER: [&str; 6] = ["id", "qty", "price", "day", "paid", "code"];
const GOOD: [&str; 5] = ["3", "2.5", "2025-03-04", "true", "AB"];
/// For each column after `id`, a value that breaks its rule.
const BAD: [&str; 5] = ["-7", "900.5", "1999-01-01", "false", "zz"];
const RULES: &str = "
      - is_positive: [qty]
      - is_between: {column_names: [price], min_val: 0, max_val: 100}
      - is_between: {column_names: [day], min_val: 2025-01-01, max_val: 2025-12-31}
      - is_true: [paid]
      - matches: {column_names: [code], pattern: '^[A-Z]+$'}";

#[derive(Debug, Clone, Copy)]
enum Fault {
    /// One cell of the good row holds this.
    Cell(&'static str),
    /// A column has this name.
    Name(&'static str),
    /// Every cell of a column has this before and after it.
    Type(&'static str, &'static str),
    NoHeader,
}

fn faults() -> impl Strategy<Value = Fault> {
    let cells = ["n/a", "***", "oops", "C5363", "", "1e999", "NaN", "0000-00-00", "7", "1 000"];
    let affixes = [("$", ""), ("", " kg"), ("'", ""), ("#", "#"), ("0", "")];
    prop_oneof![
        4 => select(cells.to_vec()).prop_map(Fault::Cell),
        2 => select(["other", "", "Qty ", "id", "7"].to_vec()).prop_map(Fault::Name),
        2 => select(affixes.to_vec()).prop_map(|(before, after)| Fault::Type(before, after)),
        1 => Just(Fault::NoHeader),
    ]
}

/// The header, a good row, and a row that breaks each rule. The ids of bad rows begin with `bad`.
fn table(file: usize) -> Vec<Vec<String>> {
    let row = |id: String, broken: Option<usize>| {
        let cells = (0..GOOD.len()).map(|at| if broken == Some(at) { BAD[at] } else { GOOD[at] });
        [id].into_iter().chain(cells.map(str::to_owned)).collect()
    };
    let bad = (0..BAD.len()).map(|at| row(format!("bad{file}{at}"), Some(at)));
    [HEADER.map(str::to_owned).to_vec(), row(format!("good{file}"), None)]
        .into_iter()
        .chain(bad)
        .collect()
}

fn spoil(table: &mut Vec<Vec<String>>, column: usize, fault: Fault) {
    match fault {
        Fault::Cell(cell) => table[1][column] = cell.into(),
        Fault::Name(name) => table[0][column] = name.into(),
        Fault::Type(before, after) => {
            table[1..]
                .iter_mut()
                .for_each(|row| row[column] = format!("{before}{}{after}", row[column]));
        }
        Fault::NoHeader => drop(table.remove(0)),
    }
}

fn write(sandbox: &Sandbox, file: usize, table: &[Vec<String>], as_json: bool) {
    let object = |row: &Vec<String>| {
        let value = |cell: &String| cell.parse().unwrap_or_else(|_| serde_json::json!(cell));
        let entries = table[0].iter().cloned().zip(row.iter().map(value));
        format!("{}\n", serde_json::Value::Object(entries.collect()))
    };
    let (ending, text): (_, String) = match as_json {
        true => ("jsonl", table[1..].iter().map(object).collect()),
        false => ("csv", table.iter().map(|row| row.join(",") + "\n").collect()),
    };
    sandbox.write(&format!("in/{file}.{ending}"), text);
}

/// Runs the project, and gives whether it passed and every cell that is then published.
fn run(sandbox: &Sandbox) -> (bool, Vec<String>) {
    let (project, options) =
        (Project::load(sandbox.path("tablegate.yaml")).unwrap(), Options::default());
    if !project.run(&options).is_ok_and(|report| report.outcome == Outcome::Passed) {
        return (false, Vec::new());
    }
    let mut cells = Vec::new();
    for batch in project.reader(&options).unwrap().sql("SELECT * FROM t").unwrap() {
        for column in batch.unwrap().columns() {
            cells.extend((0..column.len()).map(|row| array_value_to_string(column, row).unwrap()));
        }
    }
    (true, cells)
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(13), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_row_that_broke_a_rule_is_never_published_after_one_fault(
        fault in faults(),
        column in 1..HEADER.len(),
        files in 1..=2_usize,
        mode in select(vec!["replace", "append", "append, on_schema_change: allow"]),
        (as_json, none_is_ok, on_second_night) in any::<(bool, bool, bool)>(),
    ) {
        let sandbox = Sandbox::new(&format!(
            "fail_on: [unchecked, diluted]\ntables:\n  t:\n    source: in\n    <<: {{mode: {mode}}}\n    \
             operators: [{{filter: {{criteria: {{any_failed: {{none_is_ok: {none_is_ok}}}}}}}}}]\n    \
             classifiers:{RULES}"
        ));
        if on_second_night {
            write(&sandbox, 0, &table(0), as_json);
            let (passed, cells) = run(&sandbox);
            prop_assert!(passed && cells == ["good0"].into_iter().chain(GOOD).collect::<Vec<_>>());
        }
        for file in 1..=files {
            let mut rows = table(file);
            if file == files {
                spoil(&mut rows, column, fault);
            }
            write(&sandbox, file, &rows, as_json);
        }
        let (_, cells) = run(&sandbox);
        prop_assert!(!cells.iter().any(|cell| cell.starts_with("bad")), "{cells:?}");
    }
}
