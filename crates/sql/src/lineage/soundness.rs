//! Runs generated queries, to show that nothing outside a column's lineage can change it.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, StringArray};
use datafusion::arrow::util::display::array_value_to_string;
use datafusion::error::Result;
use datafusion::prelude::{SessionConfig, SessionContext};
use proptest::array::uniform;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::{Source, trace};

const TABLES: [&str; 3] = ["a", "b", "c"];
const COLUMNS: [&str; 4] = ["p", "q", "r", "s"];

/// Each gives the columns `p`, `q`, `r` and `s`. `L` and `R` are relations, `@1` to `@6` any of
/// their columns, and `#` takes the digit that ends a value.
const SHAPES: [&str; 20] = [
    "SELECT @1 || @2 AS p, coalesce(@3, @4) AS q, @5 AS r, @6 AS s FROM L l",
    "SELECT CASE WHEN #@1 > '1' THEN @2 ELSE @3 END AS p, q, r, s FROM L l",
    "SELECT * FROM L l WHERE #@1 <> '1'",
    "SELECT * FROM L l ORDER BY #@1 LIMIT 3",
    "SELECT l.@1 AS p, r.@2 AS q, l.@3 AS r, r.@4 AS s FROM L l JOIN R r ON #l.@5 = #r.@6",
    "SELECT r.@1 AS p, l.@2 AS q, r.@3 AS r, l.@4 AS s FROM L l FULL JOIN R r ON #l.@5 = #r.@6",
    "SELECT r.* FROM L l RIGHT ANTI JOIN R r ON #l.@1 = #r.@2",
    "SELECT * FROM L l UNION ALL SELECT @1 AS p, @2 AS q, @3 AS r, @4 AS s FROM R r",
    "SELECT p, p AS q, p AS r, p AS s FROM (SELECT #@1 AS p FROM L l EXCEPT SELECT #@2 FROM R r) e",
    "SELECT p, q, q AS r, p AS s FROM (SELECT DISTINCT @1 AS p, #@2 AS q FROM L l) d",
    "SELECT DISTINCT ON (#@1) p, q, r, s FROM L l ORDER BY #@1, @2",
    "SELECT max(@1) AS p, min(@2) FILTER (WHERE #@3 > '0') AS q, count(*)::TEXT AS r, \
     first_value(@4 ORDER BY @5) AS s FROM L l GROUP BY #@6",
    "SELECT q AS p, p AS q, max(r) AS r, count(@1)::TEXT AS s FROM L l GROUP BY ROLLUP (p, q)",
    "SELECT lag(@1) OVER (PARTITION BY #@2 ORDER BY @3) AS p, q, r, s FROM L l",
    "SELECT * FROM L l WHERE #@1 IN (SELECT #@2 FROM R r)",
    "SELECT * FROM L l WHERE EXISTS (SELECT 1 FROM R r WHERE #r.@1 = #l.@2)",
    "SELECT p, (SELECT max(r.@1) FROM R r WHERE #r.@2 = #l.@3) AS q, r, s FROM L l",
    "SELECT p, q, unnest([@1, @2]) AS r, s FROM L l",
    "WITH w AS (SELECT * FROM L l) SELECT x.p, y.q, x.@1 AS r, y.@2 AS s FROM w x, w y \
     WHERE #x.@3 < #y.@4",
    "WITH RECURSIVE w AS (SELECT p, q, r, s, 0 AS n FROM c UNION ALL \
     SELECT @1 AS p, @2 AS q, @3 AS r, @4 AS s, n + 1 FROM w WHERE n < 2) SELECT p, q, r, s FROM w",
];

fn queries() -> impl Strategy<Value = String> {
    let shaped = |relation: BoxedStrategy<String>| {
        let columns = uniform::<_, 6>(select(&COLUMNS[..]));
        (select(&SHAPES[..]), columns, relation.clone(), relation).prop_map(
            |(shape, columns, l, r)| {
                let words = shape.split(' ').map(|word| match word.split_once('#') {
                    Some((before, rest)) => {
                        let (column, after) =
                            rest.split_at(rest.find([')', ',']).unwrap_or(rest.len()));
                        format!("{before}right({column}, 1){after}")
                    }
                    None => word.to_owned(),
                });
                let sql = words.collect::<Vec<_>>().join(" ");
                let sql =
                    (1..).zip(columns).fold(sql, |sql, (n, it)| sql.replace(&format!("@{n}"), it));
                let words = sql.split(' ').map(|word| match word {
                    "L" => &l,
                    "R" => &r,
                    word => word,
                });
                words.collect::<Vec<&str>>().join(" ")
            },
        )
    };
    let table = || select(&TABLES[..]).prop_map(str::to_owned);
    let nested = shaped(table().boxed()).prop_map(|sql| format!("({sql})"));
    shaped(prop_oneof![1 => table(), 2 => nested].boxed())
}

fn sources() -> impl Iterator<Item = Source> {
    let of =
        |table: &'static str| COLUMNS.map(|it| Source { table: table.into(), column: it.into() });
    TABLES.into_iter().flat_map(of)
}

/// Starts each value of a column, so that the value can be recognised in any output.
fn mark(source: &Source) -> String {
    format!("<{}{}>", source.table, source.column)
}

fn session(is_changed: impl Fn(&Source) -> bool) -> Result<SessionContext> {
    let session = SessionContext::new_with_config(SessionConfig::new().with_target_partitions(1));
    let columns: Vec<_> = (1..)
        .zip(sources())
        .map(|(seed, source): (u32, _)| {
            let seed = seed + if is_changed(&source) { 31 } else { 0 };
            let digit = |row: u32| (seed * (row + 3) * (row + seed) % 17 % 5) + 1;
            let cell = |row| (row != seed % 6).then(|| format!("{}{}", mark(&source), digit(row)));
            let values: ArrayRef = Arc::new((0..6).map(cell).collect::<StringArray>());
            (source.column, values)
        })
        .collect();
    for (table, columns) in TABLES.into_iter().zip(columns.chunks(COLUMNS.len())) {
        session.register_batch(table, RecordBatch::try_from_iter(columns.to_vec())?)?;
    }
    Ok(session)
}

/// The sorted values of each output column.
async fn run(session: &SessionContext, sql: &str) -> Result<[Vec<String>; 4]> {
    let mut columns: [Vec<String>; 4] = Default::default();
    for batch in session.sql(sql).await?.collect().await? {
        for (values, array) in columns.iter_mut().zip(batch.columns()) {
            for row in 0..array.len() {
                values.push(array_value_to_string(array, row)?);
            }
        }
    }
    columns.iter_mut().for_each(|values| values.sort());
    Ok(columns)
}

#[tokio::test]
async fn only_a_columns_lineage_can_change_it_and_only_direct_sources_show_in_it() -> Result<()> {
    const CASES: usize = 60;
    let (mut runner, queries) = (TestRunner::deterministic(), queries());
    let original = session(|_| false)?;
    let mut judged = 0;
    for _ in 0..CASES {
        let sql = queries.new_tree(&mut runner).unwrap().current();
        // DataFusion cannot run every nesting of these shapes.
        let Ok(before) = run(&original, &sql).await else { continue };
        judged += 1;
        let lineage = trace(&original.state().create_logical_plan(&sql).await?);
        for (at, direct) in lineage.columns.iter().enumerate() {
            let shown = |source: &Source| before[at].iter().any(|it| it.contains(&mark(source)));
            assert!(sources().filter(shown).all(|it| direct.contains(&it)), "column {at} of {sql}");
            let changed = session(|it| !direct.contains(it) && !lineage.indirect.contains(it))?;
            assert_eq!(run(&changed, &sql).await?[at], before[at], "column {at} of {sql}");
        }
    }
    assert!(judged > CASES * 8 / 10, "only {judged} queries ran");
    Ok(())
}
