use std::collections::BTreeSet;

use arrow::datatypes::{DataType, Field, SchemaBuilder, SchemaRef};
use tablegate_classifiers::BoundVerdict;
use tablegate_core::{Error, Failure, Result, Warning};

use crate::{Criteria, Operator};

/// A table's checks, bound to its schema by [`Gate::bind`]. Many threads may share one.
#[derive(Debug)]
pub struct Gate {
    pub(crate) schema: SchemaRef,
    pub(crate) verdicts: Vec<BoundVerdict>,
    pub(crate) selections: Vec<Selection>,
    pub(crate) outputs: Vec<Output>,
    pub(crate) warnings: Vec<Warning>,
    pub(crate) stops: Vec<Failure>,
    /// The columns that warnings and stops speak of.
    pub(crate) mentioned: BTreeSet<usize>,
}

/// An operator's criteria, with the verdicts that it reads.
#[derive(Debug)]
pub(crate) struct Selection {
    pub(crate) operator: Operator,
    pub(crate) criteria: Criteria,
    pub(crate) verdicts: Vec<usize>,
}

/// A table that a gate writes.
#[derive(Debug, Clone)]
pub struct Output {
    pub(crate) table: String,
    pub(crate) schema: SchemaRef,
    pub(crate) operator: Option<&'static str>,
    pub(crate) rows: Rows,
    /// The verdicts that follow the data columns, or that a summary lists.
    pub(crate) verdicts: Vec<usize>,
    /// The text of each column that follows those.
    pub(crate) constants: Vec<String>,
}

/// Which rows an output holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rows {
    Kept,
    All,
    Selected(usize),
    Summary,
}

impl Output {
    /// The table's name.
    pub fn table(&self) -> &str {
        &self.table
    }

    /// Its columns: the gate's, then any verdicts; or those of a summary.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// The name of the operator that writes it, unless it is the checked table.
    pub fn operator(&self) -> Option<&str> {
        self.operator
    }
}

impl Gate {
    /// The checked table's name.
    pub fn table(&self) -> &str {
        &self.outputs[0].table
    }

    /// The checked table, then the derived ones in the order of their operators.
    pub fn outputs(&self) -> &[Output] {
        &self.outputs
    }

    /// Adds a last column to one output, with the same text in every row, such as a run's id.
    pub fn with_constant(mut self, table: &str, column: &str, text: &str) -> Result<Self> {
        let output = self.outputs.iter_mut().find(|output| output.table == table);
        let output =
            output.ok_or_else(|| Error::project(format!("no operator writes `{table}`")))?;
        if output.schema.column_with_name(column).is_some() {
            let error =
                Error::project(format!("`{table}` would have two columns named `{column}`"));
            return Err(error.with_help("rename the one that comes with its rows"));
        }
        let mut fields = SchemaBuilder::from(output.schema.as_ref());
        fields.push(Field::new(column, DataType::Utf8, true));
        output.schema = fields.finish().into();
        output.constants.push(text.to_owned());
        Ok(self)
    }

    /// What the schema keeps the checks from doing: skipped columns, literals that a column's type
    /// cannot take, and operators with nothing to judge.
    pub fn warnings(&self) -> Vec<Warning> {
        self.warnings.clone()
    }

    /// Whether it fails whatever the rows, because a column was skipped under the setting `fail`.
    pub fn is_stopped(&self) -> bool {
        !self.stops.is_empty()
    }

    /// Each verdict column's name, with that of the column that it judges. One that judges several
    /// together comes once for each.
    pub fn verdict_inputs(&self) -> Vec<(String, String)> {
        let pairs = self.verdicts.iter().flat_map(|verdict| {
            let columns = verdict.column_indices().iter().map(|&at| self.schema.field(at).name());
            columns.map(|column| (verdict.name().to_owned(), column.clone()))
        });
        pairs.collect()
    }

    /// The columns that decide which rows an output holds, in the table's order.
    pub fn selection_inputs(&self, table: &str) -> Vec<String> {
        self.columns_of(self.deciding(table))
    }

    /// The names of the verdicts that decide which rows an output holds.
    pub fn selection_verdicts(&self, table: &str) -> Vec<&str> {
        self.deciding(table).map(|at| self.verdicts[at].name()).collect()
    }

    fn deciding(&self, table: &str) -> impl Iterator<Item = usize> {
        let rows = self.outputs.iter().find(|output| output.table == table).map(|found| found.rows);
        let deciding: Vec<_> = match rows {
            Some(Rows::Kept) => self.filters().collect(),
            Some(Rows::Selected(selection)) => vec![selection],
            _ => Vec::new(),
        };
        deciding.into_iter().flat_map(|at| &self.selections[at].verdicts).copied()
    }

    /// The positions of the columns that the checks need, in order. A gate bound to only these
    /// gives the same counts, warnings and failures, but for the other columns of its samples.
    pub fn columns_judged(&self) -> Vec<usize> {
        let mut columns = self.mentioned.clone();
        columns.extend(self.verdicts.iter().flat_map(BoundVerdict::column_indices));
        columns.into_iter().collect()
    }

    /// The positions of the selections that remove rows.
    pub(crate) fn filters(&self) -> impl Iterator<Item = usize> {
        (0..self.selections.len()).filter(|at| self.selections[*at].operator.changes_table())
    }

    pub(crate) fn columns_of(&self, verdicts: impl Iterator<Item = usize>) -> Vec<String> {
        let columns: BTreeSet<_> =
            verdicts.flat_map(|at| self.verdicts[at].column_indices()).collect();
        columns.into_iter().map(|&column| self.schema.field(column).name().clone()).collect()
    }
}
