//! A column that is text, though most of its cells are numbers, dates or booleans.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Field, Schema};
use serde::{Deserialize, Serialize};
use tablegate_core::names::fold;
use tablegate_core::reading::{Certainty, Notation, Reading, ValueKind};
use tablegate_core::{Code, Result, Warning, counted};

use crate::census::{Census, Habit};
use crate::scan;
use crate::settings::Options;
use crate::spelling::Spelling;

/// What a project knows of a source's columns, besides the types that it declares.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Hints {
    /// The folded names of those that must stay text, though nobody declared them to be.
    pub(crate) text: BTreeSet<String>,
    /// The folded names of those that a rule compares with dates.
    pub(crate) dates: BTreeSet<String>,
}

impl Hints {
    pub(crate) fn stays_text(&self, column: &str) -> bool {
        !self.text.is_empty() && self.text.contains(&fold(column))
    }

    pub(crate) fn wants_dates(&self, column: &str) -> bool {
        !self.dates.is_empty() && self.dates.contains(&fold(column))
    }
}

/// What the censuses of all files say of one text column.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct TextColumn {
    reading: Reading,
    /// For each file, the notation of its own cells.
    notations: Vec<Notation>,
    odd_cells: u64,
    is_ambiguous: bool,
}

impl TextColumn {
    /// Takes each file's census and habit. `None` for a column of ordinary text.
    pub(crate) fn of(files: &[(Census, Habit)], options: &Options) -> Option<Self> {
        let mut total = Census::default();
        files.iter().for_each(|(census, _)| total.merge(census));
        let Some(kind) = total.kind() else {
            let (reading, notations) = (Reading::BLANK, vec![Notation::Open; files.len()]);
            let blank = Self { reading, notations, odd_cells: 0, is_ambiguous: false };
            return (total.votes() == 0).then_some(blank);
        };
        let own = files.iter().map(|(census, habit)| census.notation(kind, *habit, options));
        let mut notations: Vec<_> = own.collect();
        let shared = notations.iter().cloned().fold(Notation::Open, Notation::merge);
        // A file whose own cells do not tell follows the others, if those agree.
        if shared != Notation::Mixed {
            notations.fill(shared.clone());
        }
        let is_ambiguous =
            files.iter().zip(&notations).any(|((census, _), own)| census.is_ambiguous(kind, own));
        let reading =
            Reading { kind: Some(kind), certainty: total.certainty(kind), notation: shared };
        Some(Self { reading, notations, odd_cells: total.odd_cells(kind), is_ambiguous })
    }

    /// The same column in only these files.
    pub(crate) fn of_files(&self, files: std::ops::Range<usize>) -> Self {
        Self { reading: self.reading.clone(), notations: self.notations[files].to_vec(), ..*self }
    }

    /// The field, with the reading that is safe for all files.
    pub(crate) fn describe(&self, field: Field) -> Field {
        described(field, &self.reading)
    }

    /// The reading of one file's cells, if it differs from that.
    pub(crate) fn in_file(&self, file: usize) -> Option<Reading> {
        let notation = self.notations.get(file).filter(|it| **it != self.reading.notation)?;
        Some(Reading { notation: notation.clone(), ..self.reading.clone() })
    }

    /// How one file spells the column's values.
    pub(crate) fn spelling(&self, file: usize) -> Spelling {
        match &self.notations[file] {
            Notation::Decimal(mark) => Spelling::Number(*mark),
            other => Spelling::Date(other.clone()),
        }
    }

    /// Tells of values that have two readings, or of the words that made the column text.
    pub(crate) fn warning(&self, name: &str) -> Option<Warning> {
        let kind = self.reading.kind.filter(|_| self.reading.certainty == Certainty::Values)?;
        let (cause, setting) = match kind {
            ValueKind::Date if self.is_ambiguous => (AMBIGUOUS_DATES.to_owned(), "date_format"),
            _ if self.is_ambiguous => (AMBIGUOUS_NUMBERS.to_owned(), "decimal"),
            _ if self.odd_cells == 0 => return None,
            _ => {
                let (cells, others) = (counted(self.odd_cells, "cell"), kind.plural());
                let cause = format!(
                    "only because of {cells} with no digit among {others}; list what means null \
                     in `null_values`, or declare it as STRING"
                );
                (cause, "null_values")
            }
        };
        Some(text_warning(name, &cause, setting))
    }
}

pub(crate) const AMBIGUOUS_NUMBERS: &str = "because it is ambiguous whether its commas and points \
    mark decimals or thousands; set `decimal` to `comma` or `point`, or declare it as STRING";

pub(crate) const AMBIGUOUS_DATES: &str = "because its dates are not ISO 8601, and the order of day \
    and month can be ambiguous; set `date_format` to fit them all, such as `%d/%m/%Y` or \
    `%m/%d/%Y`, or declare it as STRING";

/// Says why a column is text, and which setting would give it a type.
pub(crate) fn text_warning(name: &str, cause: &str, setting: &str) -> Warning {
    Warning::coded(Code::DoubtfulInput, format!("`{name}` is text {cause}"))
        .on_column(name)
        .settled_by(setting)
}

/// The batch with these readings on the fields of these names.
pub(crate) fn with_readings(
    batch: RecordBatch,
    readings: &[(&str, Reading)],
) -> Result<RecordBatch> {
    if readings.is_empty() {
        return Ok(batch);
    }
    let (schema, columns, rows) = batch.into_parts();
    let fields = schema.fields().iter().map(|field| {
        let own = readings.iter().find(|(name, _)| name == field.name());
        own.map_or(field.clone(), |(_, reading)| described(Field::clone(field), reading).into())
    });
    scan::batch(&Arc::new(Schema::new(Vec::from_iter(fields))), columns, rows)
}

fn described(field: Field, reading: &Reading) -> Field {
    field.with_metadata([(Reading::KEY.to_owned(), reading.to_string())].into())
}
