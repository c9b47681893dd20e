//! Which steps a run has and in what order, from a project that has no files.

use chrono::{DateTime, NaiveDate};
use tablegate_connectors::FileSource;
use tablegate_expectations::{Calendar, ForeignKey};

use super::{Model, Scope};
use crate::{Options, Project, Table};

/// The tables are declared against the order in which they must be made.
fn shop() -> Project {
    let orders = Table::sql("orders", "SELECT * FROM raw");
    Project::new("nowhere")
        .owner("data@example.com")
        .table(Table::sql("totals", "SELECT count(*) FROM orders"))
        .table(orders.expect(ForeignKey::new("buyer", "buyers", "id")))
        .table(Table::source("raw", FileSource::new("raw.csv")))
        .table(Table::source("buyers", FileSource::new("buyers.csv")))
}

/// The tables that the run makes and those that it leaves stale, or else what is wrong.
fn plan(project: &Project, targets: &[&str]) -> Result<(Vec<String>, Vec<String>), String> {
    let calendar = Calendar::new(DateTime::default(), NaiveDate::default(), chrono_tz::UTC);
    let (model, mut errors) = Model::build(project, calendar);
    let options = targets.iter().copied().fold(Options::default(), Options::table);
    let scope = Scope::new(&model, &options.selection, &mut errors);
    let made = scope.steps().flat_map(|at| model.steps[at].outputs.clone()).collect();
    errors.first().map_or_else(|| Ok((made, scope.stale(&model))), |error| Err(error.to_string()))
}

#[test]
fn each_table_comes_after_those_that_it_reads() {
    let (mut made, stale) = plan(&shop(), &[]).unwrap();
    made.retain(|table| table != "buyers");
    assert_eq!(made, ["raw", "orders", "totals"]);
    assert!(stale.is_empty());
}

#[test]
fn a_plus_adds_what_a_table_reads_or_what_reads_it() {
    for (target, wanted, stale) in [
        ("orders", &["orders"][..], &["totals"][..]),
        ("orders+", &["orders", "totals"], &[]),
        ("+orders", &["buyers", "orders", "raw"], &["totals"]),
    ] {
        let (mut made, left) = plan(&shop(), &[target]).unwrap();
        made.sort();
        assert_eq!(made, wanted);
        assert_eq!(left, stale);
    }
}

#[test]
fn a_misspelt_target_and_a_cycle_are_errors() {
    assert!(plan(&shop(), &["ordres"]).unwrap_err().contains("the nearest is `orders`"));
    let project =
        shop().table(Table::sql("a", "SELECT * FROM b")).table(Table::sql("b", "SELECT * FROM a"));
    assert!(plan(&project, &[]).unwrap_err().contains("cycle"));
}
