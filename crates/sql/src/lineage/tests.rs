use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::datasource::empty::EmptyTable;
use datafusion::logical_expr::{JoinType, LogicalPlan, LogicalPlanBuilder, Repartition};
use datafusion::prelude::{Partitioning, SessionContext, ident};

use super::{Source, trace};

fn session() -> SessionContext {
    let session = SessionContext::new();
    let wide = (0..2000).map(|at| format!("c{at}")).collect::<Vec<_>>().join(" ");
    for (table, columns) in [("a", "k x y"), ("b", "k v w"), ("wide", &wide)] {
        let fields = columns.split(' ').map(|name| Field::new(name, DataType::Int64, true));
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        session.register_table(table, Arc::new(EmptyTable::new(schema))).unwrap();
    }
    session
}

async fn plan(sql: &str) -> LogicalPlan {
    session()
        .state()
        .create_logical_plan(sql)
        .await
        .unwrap_or_else(|error| panic!("{sql}: {error}"))
}

/// Each output's direct sources, and after a bar the indirect ones.
fn spelled(plan: &LogicalPlan) -> String {
    let spell = |sources: &BTreeSet<Source>| {
        let names: Vec<_> =
            sources.iter().map(|it| format!("{}.{}", it.table, it.column)).collect();
        if names.is_empty() { "-".to_owned() } else { names.join(" ") }
    };
    let lineage = trace(plan);
    let columns: Vec<_> = lineage.columns.iter().map(spell).collect();
    format!("{} | {}", columns.join(", "), spell(&lineage.indirect))
}

const CASES: &str = "
SELECT * FROM a => a.k, a.x, a.y | -
SELECT x AS y, y AS x, x + y, 1 FROM a AS b => a.x, a.y, a.x a.y, - | -
SELECT q FROM (SELECT x, y FROM a) t(p, q) => a.y | -
SELECT CASE WHEN x > 0 THEN y END FROM a => a.x a.y | -
SELECT x FROM a WHERE y > 0 ORDER BY k LIMIT 1 => a.x | a.k a.y
SELECT k, count(*) FROM a WHERE x > 0 GROUP BY k => a.k, - | a.k a.x
SELECT sum(x) FROM a GROUP BY k + 1 HAVING max(y) > 0 => a.x | a.k a.y
SELECT array_agg(x ORDER BY k), count(*) FILTER (WHERE y > 0) FROM a => a.x, - | a.k a.y
SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY x) FROM a => a.x | a.x
SELECT x, k, sum(y) FROM a GROUP BY GROUPING SETS ((k), (x, k), ()) => a.x, a.k, a.y | a.k a.x
SELECT x, k, sum(y) FROM a GROUP BY k, ROLLUP (x) => a.x, a.k, a.y | a.k a.x
SELECT x, k, sum(y) FROM a GROUP BY CUBE (k, x) => a.x, a.k, a.y | a.k a.x
SELECT sum(x) OVER (PARTITION BY k ORDER BY y), rank() OVER (ORDER BY y) FROM a => a.x, - | a.k a.y
SELECT lag(x) OVER (), lag(y) OVER () FROM a => a.x, a.y | -
SELECT x FROM a QUALIFY row_number() OVER (PARTITION BY k) = 1 => a.x | a.k
SELECT count(*) FROM (SELECT DISTINCT x, y FROM a) => - | a.x a.y
SELECT DISTINCT ON (k) x FROM a ORDER BY k, y => a.x | a.k a.y
SELECT * FROM a JOIN b USING (k) => a.k, a.x, a.y, b.v, b.w | a.k b.k
SELECT a.k, b.k FROM a FULL JOIN b ON x < v => a.k, b.k | a.x b.v
SELECT l.x, r.y FROM a l, a r => a.x, a.y | -
SELECT * FROM a LEFT ANTI JOIN b ON x = v => a.k, a.x, a.y | a.x b.v
SELECT * FROM a RIGHT SEMI JOIN b ON x = v => b.k, b.v, b.w | a.x b.v
SELECT z FROM a, LATERAL (SELECT x + v AS z FROM b WHERE b.k = a.k) l => a.x b.v | a.k b.k
SELECT x, y FROM a UNION ALL SELECT v, 1 FROM b => a.x b.v, a.y | -
SELECT x FROM a UNION SELECT v FROM b => a.x b.v | a.x b.v
SELECT x AS p, y AS q FROM a UNION ALL BY NAME SELECT v AS q, w AS r FROM b => a.x, a.y b.v, b.w | -
SELECT x FROM a INTERSECT SELECT v FROM b => a.x b.v | a.x b.v
SELECT x FROM a EXCEPT SELECT v FROM b => a.x | a.x b.v
WITH b AS (SELECT x AS v, y FROM a) SELECT v FROM b => a.x | -
WITH RECURSIVE r(p, q, n) AS (SELECT x, y, k FROM a UNION ALL SELECT q, n, v FROM r, b WHERE w > 0) \
 SELECT p, n FROM r => a.k a.x a.y b.v, a.k b.v | b.w
WITH RECURSIVE a AS (SELECT x, y FROM public.a UNION ALL SELECT y, 1 FROM a) SELECT * FROM a \
 => a.x a.y, a.y | -
WITH RECURSIVE \"B\" AS (SELECT x FROM a UNION ALL SELECT w FROM b, \"B\" r) SELECT * FROM \"B\" \
 => a.x b.w | -
WITH RECURSIVE \"R.s\" AS (SELECT x FROM a UNION ALL SELECT x FROM \"R.s\") SELECT * FROM \"R.s\" => a.x | -
SELECT (SELECT max(v + a.y) FROM b WHERE b.k = a.k) FROM a => a.y b.v | a.k b.k
SELECT x FROM a WHERE k IN (SELECT v FROM b WHERE w > 0) => a.x | a.k b.v b.w
SELECT k IN (SELECT v FROM b) FROM a => a.k b.v | -
SELECT x FROM a WHERE k > ALL (SELECT v FROM b) => a.x | a.k b.v
SELECT x FROM a WHERE NOT EXISTS (SELECT * FROM b WHERE v = y) => a.x | a.y b.v
SELECT x FROM a WHERE EXISTS (SELECT 1 FROM b WHERE EXISTS (SELECT 1 FROM wide WHERE c1 = a.y)) \
 => a.x | a.y wide.c1
SELECT k, unnest([x, y]) FROM a => a.k, a.x a.y | a.x a.y
SELECT unnest(named_struct('p', x, 'q', 1)), k FROM a => a.x, a.x, a.k | -
SELECT * FROM (VALUES (1, 2), (3, 4)) => -, - | -
EXPLAIN ANALYZE SELECT x, y FROM a => a.x a.y, a.x a.y | a.x a.y";

#[tokio::test]
async fn each_construct_gives_exactly_its_sources() {
    let mut wrong = Vec::new();
    for (sql, expected) in CASES.lines().skip(1).map(|case| case.split_once(" => ").unwrap()) {
        let actual = spelled(&plan(sql).await);
        if actual != expected {
            wrong.push(format!("{sql} => {actual}"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[tokio::test]
async fn tables_are_those_scanned_anywhere_and_never_a_cte() {
    let sql = "WITH RECURSIVE r AS (SELECT 1 AS n FROM a UNION ALL SELECT n FROM r) \
               SELECT (SELECT count(*) FROM b) FROM r";
    assert_eq!(Vec::from_iter(trace(&plan(sql).await).tables), ["a", "b"]);
}

#[tokio::test]
async fn a_mark_is_computed_from_its_join_condition() {
    let (left, right) = (plan("SELECT x, y FROM a").await, plan("SELECT v, w FROM b").await);
    let on = [ident("x").eq(ident("v"))];
    let join = LogicalPlanBuilder::from(left).join_on(right, JoinType::LeftMark, on).unwrap();
    assert_eq!(spelled(join.plan()), "a.x, a.y, a.x b.v | a.x b.v");
}

#[tokio::test]
async fn a_wide_plan_keeps_its_columns_apart() {
    let lineage = trace(&plan("SELECT * FROM (SELECT * FROM wide WHERE c7 > 0)").await);
    assert_eq!(lineage.columns.len(), 2000);
    for (at, sources) in lineage.columns.iter().enumerate() {
        assert!(sources.iter().map(|source| &source.column).eq([&format!("c{at}")]));
    }
}

#[tokio::test]
async fn a_deep_plan_needs_no_deep_stack() {
    let mut levels = vec![Arc::new(plan("SELECT x FROM a").await)];
    for below in 0..20_000 {
        let partitioning_scheme = Partitioning::RoundRobinBatch(1);
        let node = Repartition { input: levels[below].clone(), partitioning_scheme };
        let alias = LogicalPlanBuilder::from(LogicalPlan::Repartition(node)).alias("t").unwrap();
        levels.push(Arc::new(alias.build().unwrap()));
    }
    assert_eq!(spelled(&levels[20_000]), "a.x | -");
    // From the top down, as dropping a plan does recurse.
    levels.into_iter().rev().for_each(drop);
}
