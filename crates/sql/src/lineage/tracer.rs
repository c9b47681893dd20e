//! Links the cells of a plan from the top down, with a work list in place of recursion.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::rc::Rc;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema, NullEquality};
use datafusion::datasource::cte_worktable::CteWorkTable;
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::expr::Sort;
use datafusion::logical_expr::{
    Aggregate, Distinct, Expr, Join, JoinType, LogicalPlan, Partitioning, TableScan,
};

use super::cells::{Cell, Cells, EVERYTHING, ROWS};
use super::{PlanLineage, Source};

/// The output of a node, as the expressions above it see it.
struct Relation<'a> {
    schema: &'a DFSchema,
    cells: Range<Cell>,
    /// A schema finds a name by scanning, which is quadratic over a wide projection.
    by_name: OnceCell<HashMap<&'a str, Vec<usize>>>,
}

type Inputs<'a> = [Rc<Relation<'a>>];

impl Relation<'_> {
    fn cells(&self) -> Range<Cell> {
        self.cells.clone()
    }

    /// Every cell that the column could mean.
    fn find(&self, column: &Column) -> impl Iterator<Item = Cell> {
        let by_name = self.by_name.get_or_init(|| {
            let mut by_name = HashMap::<_, Vec<_>>::new();
            for (at, field) in self.schema.fields().iter().enumerate() {
                by_name.entry(field.name().as_str()).or_default().push(at);
            }
            by_name
        });
        let named = by_name.get(column.name()).into_iter().flatten();
        let fits = |&&at: &&usize| match (&column.relation, self.schema.qualified_field(at).0) {
            (Some(wanted), Some(actual)) => wanted.resolved_eq(actual),
            (wanted, _) => wanted.is_none(),
        };
        named.filter(fits).map(|at| self.cells.start + at)
    }
}

/// Something that a nested plan can refer to.
enum Binding<'a> {
    Outer(Vec<Rc<Relation<'a>>>),
    WorkTable(&'a str, Range<Cell>),
}

/// A position in [`Tracer::bindings`]: the innermost binding that is in sight.
type Scope = Option<usize>;

#[derive(Default)]
pub(super) struct Tracer<'a> {
    cells: Cells,
    tables: BTreeSet<String>,
    bindings: Vec<(Binding<'a>, Scope)>,
    /// The scope of the node in hand.
    scope: Scope,
    pending: Vec<(&'a LogicalPlan, Range<Cell>, Scope)>,
}

impl<'a> Tracer<'a> {
    pub(super) fn trace(mut self, plan: &'a LogicalPlan) -> PlanLineage {
        let output = self.input(plan);
        while let Some((plan, out, scope)) = self.pending.pop() {
            self.scope = scope;
            self.node(plan, out);
        }
        let columns = output.cells().map(|cell| self.cells.sources(cell)).collect();
        PlanLineage { columns, indirect: self.cells.sources(ROWS), tables: self.tables }
    }

    /// Gives a plan its output cells, to be linked later.
    fn input(&mut self, plan: &'a LogicalPlan) -> Rc<Relation<'a>> {
        let schema = plan.schema();
        let cells = self.cells.add(schema.fields().len());
        self.pending.push((plan, cells.clone(), self.scope));
        Rc::new(Relation { schema, cells, by_name: OnceCell::new() })
    }

    fn nested(&mut self, plan: &'a LogicalPlan, binding: Binding<'a>) -> Rc<Relation<'a>> {
        let outer = self.scope.replace(self.bindings.len());
        self.bindings.push((binding, outer));
        let relation = self.input(plan);
        self.scope = outer;
        relation
    }

    fn in_sight(&self) -> impl Iterator<Item = &Binding<'a>> {
        std::iter::successors(self.scope, |&at| self.bindings[at].1).map(|at| &self.bindings[at].0)
    }

    /// An input whose columns come out unchanged, at the start of `out`.
    fn passed(&mut self, plan: &'a LogicalPlan, out: &Range<Cell>) -> [Rc<Relation<'a>>; 1] {
        let input = self.input(plan);
        self.cells.pair(out.clone(), input.cells());
        [input]
    }

    fn node(&mut self, plan: &'a LogicalPlan, out: Range<Cell>) {
        match plan {
            LogicalPlan::TableScan(scan) => self.scan(scan, out),
            LogicalPlan::EmptyRelation(_) => {}
            LogicalPlan::Values(values) => {
                values.values.iter().for_each(|row| self.compute(out.clone().zip(row), &[]));
            }
            LogicalPlan::Projection(projection) => {
                let input = [self.input(&projection.input)];
                self.compute(out.zip(&projection.expr), &input);
            }
            LogicalPlan::SubqueryAlias(alias) => _ = self.passed(&alias.input, &out),
            LogicalPlan::Subquery(subquery) => _ = self.passed(&subquery.subquery, &out),
            LogicalPlan::Filter(filter) => {
                let input = self.passed(&filter.input, &out);
                self.choose_rows([&filter.predicate], &input);
            }
            LogicalPlan::Sort(sort) => {
                let input = self.passed(&sort.input, &out);
                self.choose_rows(keys(&sort.expr), &input);
            }
            LogicalPlan::Limit(limit) => {
                let input = self.passed(&limit.input, &out);
                self.choose_rows(limit.skip.iter().chain(&limit.fetch).map(AsRef::as_ref), &input);
            }
            LogicalPlan::Repartition(repartition) => {
                let input = self.passed(&repartition.input, &out);
                if let Partitioning::Hash(keys, _) | Partitioning::DistributeBy(keys) =
                    &repartition.partitioning_scheme
                {
                    self.choose_rows(keys, &input);
                }
            }
            LogicalPlan::Window(window) => {
                let input = self.passed(&window.input, &out);
                self.compute(out.rev().zip(window.window_expr.iter().rev()), &input);
            }
            LogicalPlan::Aggregate(aggregate) => self.aggregate(aggregate, out),
            LogicalPlan::Distinct(Distinct::All(input)) => {
                self.passed(input, &out);
                self.cells.link(ROWS, out);
            }
            LogicalPlan::Distinct(Distinct::On(distinct)) => {
                let input = [self.input(&distinct.input)];
                self.compute(out.zip(&distinct.select_expr), &input);
                let order = keys(distinct.sort_expr.as_deref().unwrap_or_default());
                self.choose_rows(distinct.on_expr.iter().chain(order), &input);
            }
            LogicalPlan::Union(union) => {
                union.inputs.iter().for_each(|input| _ = self.passed(input, &out));
            }
            LogicalPlan::Join(join) => self.join(join, out),
            LogicalPlan::Unnest(unnest) if unnest.dependency_indices.len() == out.len() => {
                let start = self.input(&unnest.input).cells.start;
                self.cells.pair(out, unnest.dependency_indices.iter().map(|at| start + at));
                self.cells.link(ROWS, unnest.list_type_columns.iter().map(|(at, _)| start + at));
            }
            LogicalPlan::RecursiveQuery(query) => {
                self.passed(&query.static_term, &out);
                let work_table = Binding::WorkTable(&query.name, out.clone());
                let next = self.nested(&query.recursive_term, work_table);
                self.cells.pair(out.clone(), next.cells());
                if query.is_distinct {
                    self.cells.link(ROWS, out);
                }
            }
            _ => self.opaque(plan, out),
        }
    }

    fn scan(&mut self, scan: &'a TableScan, out: Range<Cell>) {
        let work_table = self.in_sight().find_map(|binding| match binding {
            Binding::WorkTable(name, cells) if work_table_name(scan).as_deref() == Some(*name) => {
                Some(cells.clone())
            }
            _ => None,
        });
        if let Some(cells) = work_table {
            return match &scan.projection {
                Some(chosen) => self.cells.pair(out, chosen.iter().map(|at| cells.start + at)),
                None => self.cells.pair(out, cells),
            };
        }
        let table = scan.table_name.table();
        self.tables.insert(table.to_owned());
        let filters = scan.filters.iter().flat_map(Expr::column_refs).map(|it| (ROWS, it.name()));
        let fields = scan.projected_schema.fields().iter().map(|field| field.name().as_str());
        for (cell, column) in out.zip(fields).chain(filters) {
            self.cells.link_source(cell, Source { table: table.into(), column: column.into() });
        }
    }

    /// The output is the keys, then a grouping id if there are grouping sets, then the aggregates.
    fn aggregate(&mut self, aggregate: &'a Aggregate, out: Range<Cell>) {
        let input = [self.input(&aggregate.input)];
        let keys = match &aggregate.group_expr[..] {
            [Expr::GroupingSet(set)] => set.distinct_expr(),
            keys => keys.iter().collect(),
        };
        self.cells.link(ROWS, out.clone().take(keys.len()));
        self.compute(out.clone().zip(keys), &input);
        self.compute(out.rev().zip(aggregate.aggr_expr.iter().rev()), &input);
    }

    fn join(&mut self, join: &'a Join, out: Range<Cell>) {
        use JoinType::{
            Full, Inner, Left, LeftAnti, LeftMark, LeftSemi, Right, RightAnti, RightMark, RightSemi,
        };
        let left = self.input(&join.left);
        // The right side may be lateral.
        let right = self.nested(&join.right, Binding::Outer(vec![left.clone()]));
        let condition = self.cells.add(1);
        let (first, second) = match join.join_type {
            Inner | Left | Right | Full => (left.cells(), right.cells()),
            LeftSemi | LeftAnti | LeftMark => (left.cells(), condition.clone()),
            RightSemi | RightAnti | RightMark => (right.cells(), condition.clone()),
        };
        self.cells.pair(out.clone(), first.chain(second));
        if join.join_type == LeftSemi && join.null_equality == NullEquality::NullEqualsNull {
            // This is INTERSECT, whose values are as much the right side's as the left's.
            self.cells.pair(out, right.cells());
        }
        let terms = join.on.iter().flat_map(|(left, right)| [left, right]).chain(&join.filter);
        self.compute(terms.map(|term| (condition.start, term)), &[left, right]);
        self.cells.link(ROWS, condition);
    }

    /// Every output, and the choice of rows, depends on every input.
    fn opaque(&mut self, plan: &'a LogicalPlan, out: Range<Cell>) {
        let all = self.cells.add(1).start;
        out.chain([ROWS]).for_each(|cell| self.cells.link(cell, [all]));
        for input in plan.inputs() {
            let input = self.input(input);
            self.cells.link(all, input.cells());
        }
        if plan.contains_outer_reference() {
            self.cells.link(all, [EVERYTHING]);
        }
        // Such a node only lends its subqueries, so they cannot wait in the work list.
        _ = plan.apply_subqueries(|subquery| {
            let PlanLineage { tables, columns, indirect } = super::trace(subquery);
            self.tables.extend(tables);
            for source in columns.into_iter().flatten().chain(indirect) {
                self.cells.link_source(all, source);
            }
            Ok(TreeNodeRecursion::Continue)
        });
    }

    fn choose_rows(&mut self, exprs: impl IntoIterator<Item = &'a Expr>, inputs: &Inputs<'a>) {
        self.compute(exprs.into_iter().map(|expr| (ROWS, expr)), inputs);
    }

    /// Links each cell to what its expression reads.
    fn compute(&mut self, exprs: impl Iterator<Item = (Cell, &'a Expr)>, inputs: &Inputs<'a>) {
        let mut pending: Vec<_> = exprs.collect();
        while let Some((cell, expr)) = pending.pop() {
            let (subquery, arguments) = match expr {
                Expr::Column(column) => {
                    self.cells.link(cell, resolve(column, inputs));
                    continue;
                }
                Expr::OuterReferenceColumn(_, column) => {
                    let outer = self.in_sight().flat_map(|binding| match binding {
                        Binding::Outer(relations) => &relations[..],
                        Binding::WorkTable(..) => &[],
                    });
                    let found = resolve(column, outer);
                    self.cells.link(cell, found);
                    continue;
                }
                Expr::ScalarSubquery(subquery) => (Some(subquery), None),
                Expr::InSubquery(test) => (Some(&test.subquery), None),
                Expr::SetComparison(test) => (Some(&test.subquery), None),
                Expr::Exists(test) => {
                    self.nested(&test.subquery.subquery, Binding::Outer(inputs.to_vec()));
                    continue;
                }
                Expr::AggregateFunction(call) => (None, Some(call.params.args.len())),
                Expr::WindowFunction(call) => (None, Some(call.params.args.len())),
                _ => (None, None),
            };
            if let Some(subquery) = subquery {
                let result = self.nested(&subquery.subquery, Binding::Outer(inputs.to_vec()));
                self.cells.link(cell, result.cells());
            }
            // After a call's arguments come its PARTITION BY, ORDER BY and FILTER.
            let mut position = 0;
            _ = expr.apply_children(|child| {
                let is_value = arguments.is_none_or(|count| position < count);
                pending.push((if is_value { cell } else { ROWS }, child));
                position += 1;
                Ok(TreeNodeRecursion::Continue)
            });
        }
    }
}

/// The scan's own name will not do: it is lower-cased, and so may be that of a real table.
fn work_table_name(scan: &TableScan) -> Option<String> {
    let provider = source_as_provider(&scan.source).ok()?;
    Some(provider.downcast_ref::<CteWorkTable>()?.name().to_owned())
}

fn keys(sorts: &[Sort]) -> impl Iterator<Item = &Expr> {
    sorts.iter().map(|sort| &sort.expr)
}

fn resolve<'r, 'a: 'r>(
    column: &Column,
    relations: impl IntoIterator<Item = &'r Rc<Relation<'a>>>,
) -> Vec<Cell> {
    let found: Vec<_> = relations.into_iter().flat_map(|relation| relation.find(column)).collect();
    if found.is_empty() { vec![EVERYTHING] } else { found }
}
