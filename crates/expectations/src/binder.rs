//! What a rule is given to compile itself with.

use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::LogicalPlan;
use tablegate_classifiers::ColumnPath;
use tablegate_core::reading::Reading;
use tablegate_core::{Code, Error, ExpectationResult, Result};

use crate::bigquery::{Kind, Scope, Typed, check_comparisons, parse, unpacked};
use crate::functions::{self, library};
use crate::query::{Aggregate, Measure};
use crate::rules::rejected::Rejected;
use crate::table::{Table, Tables};
use crate::{Calendar, Check, History, sql};

/// A column, or an expression in its place.
#[derive(Debug, Clone)]
pub(crate) struct Operand {
    pub(crate) sql: String,
    /// Only text keeps a dictionary.
    pub(crate) data_type: DataType,
    /// The column as the table spells it, or the expression as it was written.
    pub(crate) label: String,
    /// The columns that it reads.
    pub(crate) columns: Vec<String>,
    /// Whether it is each element of a list. Its SQL then calls `unnest`.
    pub(crate) has_elements: bool,
    /// What a column of text holds, if its source has told.
    pub(crate) reading: Option<Reading>,
}

impl Operand {
    /// A column's name wins, and then a path into a column. Anything else is an expression, if it
    /// reads a column.
    pub(crate) fn new(text: &str, table: &Table, calendar: &Calendar) -> Result<Self> {
        let missing = match table.path(text) {
            Ok(Some(path)) => return Ok(Self::at(&path)),
            Ok(None) => table.missing(text),
            // `buyer.age + 1` begins as a path does.
            Err(error) if error.code() == Code::UnknownColumn => error,
            Err(ambiguous) => return Err(ambiguous),
        };
        let mut scope = Scope::new(calendar, Some(table), None);
        // Brackets mean a call, unless the table has such names as `Amount (EUR)`.
        let is_call = text.contains('(') && !missing.help().is_some_and(|near| near.contains('('));
        match parse::expression(text).and_then(|expression| scope.translate(&expression)) {
            Ok(Typed { sql, kind, .. }) if !scope.columns.is_empty() => Ok(Self {
                sql,
                data_type: kind.arrow(),
                label: text.to_owned(),
                columns: scope.columns,
                has_elements: false,
                reading: None,
            }),
            Err(error) if is_call || !scope.columns.is_empty() => Err(about(error, text)),
            _ => Err(missing),
        }
    }

    pub(crate) fn at(path: &ColumnPath) -> Self {
        let data_type = path.data_type().clone();
        let plain = match (&data_type, unpacked(&data_type)) {
            (DataType::Dictionary(..), values) if values.is_string() => data_type.clone(),
            (_, DataType::Null) => DataType::Utf8View,
            (_, DataType::Date64) => DataType::Date32,
            (_, values) => values.clone(),
        };
        let operand = Self {
            sql: functions::path::sql(path),
            data_type,
            label: path.name().to_owned(),
            columns: vec![path.column().name().clone()],
            has_elements: path.has_elements(),
            reading: Reading::of(path.field().metadata()),
        };
        operand.cast(&plain)
    }

    /// Refuses the elements of a list, for `what` takes one value of each row.
    pub(crate) fn check_single(&self, what: &str) -> Result<()> {
        if !self.has_elements {
            return Ok(());
        }
        let label = &self.label;
        Err(Error::project(format!(
            "a row may have many `{label}`, and {what} takes one value of each row"
        ))
        .with_help("give each element a row with `unnest`, in a table with `sql`, and check that")
        .about(label))
    }

    pub(crate) fn kind(&self) -> Kind {
        Kind::of(&self.data_type)
    }

    pub(crate) fn with(self, sql: String, kind: Kind) -> Self {
        Self { sql, data_type: kind.arrow(), ..self }
    }

    pub(crate) fn cast(self, to: &DataType) -> Self {
        if self.data_type == *to {
            return self;
        }
        Self { sql: sql::cast(&self.sql, to), data_type: to.clone(), ..self }
    }

    /// With one zero and one NaN.
    pub(crate) fn key(self) -> Self {
        if self.kind() != Kind::Float {
            return self;
        }
        let sql = library::FLOAT_KEY.sql(false, &[&self.sql], &[]);
        self.with(sql, Kind::Float)
    }

    /// The SQL of its date in a time zone.
    pub(crate) fn date(self, zone: &str) -> Result<String> {
        Ok(match self.data_type {
            DataType::Timestamp(unit, Some(_)) => {
                self.cast(&DataType::Timestamp(unit, Some(zone.into()))).cast(&DataType::Date32).sql
            }
            _ if self.kind().has_date() => self.cast(&DataType::Date32).sql,
            _ if self.kind() == Kind::Text => {
                let instant = library::CAST.sql(false, &[&self.sql], &["TIMESTAMP", zone]);
                library::CAST.sql(false, &[&instant], &["DATE", zone])
            }
            _ => return Err(self.wrong_type("a date or a timestamp")),
        })
    }

    pub(crate) fn wrong_type(&self, wanted: &str) -> Error {
        let message = format!("`{}` is {}, not {wanted}", self.label, self.kind());
        Error::project(message).about(&self.label)
    }
}

/// Points an error from within an expression at the expression, unless it names a part of it.
pub(crate) fn about(error: Error, text: &str) -> Error {
    if error.subject().is_some() {
        error
    } else {
        error.context(format!("in `{text}`")).about(text)
    }
}

/// All the values, or all the errors.
pub(crate) fn all<T>(results: impl IntoIterator<Item = Result<T>>) -> Result<Vec<T>> {
    let mut errors = Vec::new();
    let values = results.into_iter().filter_map(|result| result.map_err(|e| errors.push(e)).ok());
    let values = values.collect();
    Error::all(errors).map(|()| values)
}

/// Where a rule finds the value of one of its measures.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Slot(pub(crate) usize);

pub(crate) struct Binder<'a> {
    pub(crate) check: &'a Check,
    pub(crate) table: &'a Table,
    pub(crate) tables: &'a Tables,
    pub(crate) calendar: &'a Calendar,
    pub(crate) history: &'a History,
    /// The plan of an `sql` expectation.
    pub(crate) plan: Option<LogicalPlan>,
    /// The condition that chooses the rows under test.
    pub(crate) filter: Option<String>,
    pub(crate) filter_has_subquery: bool,
    pub(crate) measures: Vec<Measure>,
    /// How to find the rows that it rejects, if it rejects rows.
    pub(crate) rejected: Option<Rejected>,
    pub(crate) result: ExpectationResult,
}

impl<'a> Binder<'a> {
    pub(crate) fn new(
        check: &'a Check,
        tables: &'a Tables,
        calendar: &'a Calendar,
        history: &'a History,
    ) -> Result<Self> {
        let (table, result) = (tables.under_test(check)?, check.skipped());
        let (plan, filter, filter_has_subquery, measures) = (None, None, false, Vec::new());
        Ok(Self {
            check,
            table,
            tables,
            calendar,
            history,
            plan,
            filter,
            filter_has_subquery,
            measures,
            rejected: None,
            result,
        })
    }

    pub(crate) fn choose_rows(&mut self) -> Result<()> {
        let conditions = all(self.check.expectation.conditions().map(|(text, parsed)| {
            let mut scope = Scope::new(self.calendar, Some(self.table), Some(self.tables));
            let parsed = parsed?;
            let condition =
                check_comparisons(&parsed, self.table).and_then(|()| scope.condition(&parsed));
            let condition = condition.map_err(|error| about(error, text));
            self.filter_has_subquery |= scope.has_subquery;
            condition
        }))?;
        self.filter = (!conditions.is_empty()).then(|| sql::all(&conditions));
        Ok(())
    }

    /// The parts of what is under test, which the result then names.
    pub(crate) fn operands(&mut self, texts: &[String]) -> Result<Vec<Operand>> {
        let parts = all(texts.iter().map(|text| Operand::new(text, self.table, self.calendar)))?;
        let labels: Vec<&str> = parts.iter().map(|part| part.label.as_str()).collect();
        self.result.column = Some(labels.join(", "));
        for column in parts.iter().flat_map(|part| &part.columns) {
            if !self.result.columns.contains(column) {
                self.result.columns.push(column.clone());
            }
        }
        Ok(parts)
    }

    /// What is under test, for a rule that takes one value of each row.
    pub(crate) fn operand(&mut self, text: &str) -> Result<Operand> {
        let operand = self.operand_or_elements(text)?;
        operand.check_single(&format!("`{}`", self.check.expectation.name())).map(|()| operand)
    }

    /// What is under test, for a rule that can also judge each element of a list.
    pub(crate) fn operand_or_elements(&mut self, text: &str) -> Result<Operand> {
        Ok(self.operands(&[text.to_owned()])?.remove(0))
    }

    pub(crate) fn target(&self) -> Result<&'a Table> {
        self.tables.get(&self.check.target().unwrap_or_else(|| self.check.table.clone()))
    }

    pub(crate) fn zone(&self) -> &'static str {
        self.calendar.zone.name()
    }

    /// An aggregate function over the rows under test.
    pub(crate) fn aggregate(&self, call: String) -> Aggregate {
        let (filter, alone) = (self.filter.clone(), self.filter_has_subquery);
        Aggregate { filter, alone, ..Aggregate::new(self.table, call) }
    }

    pub(crate) fn add(&mut self, measure: impl Into<Measure>) -> Slot {
        self.measures.push(measure.into());
        Slot(self.measures.len() - 1)
    }

    pub(crate) fn measure(&mut self, call: String) -> Slot {
        self.add(self.aggregate(call))
    }

    pub(crate) fn rows(&mut self) -> Slot {
        self.measure("count(*)".to_owned())
    }
}
