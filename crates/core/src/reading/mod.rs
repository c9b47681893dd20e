//! How rules read a column that is stored as text and holds numbers, dates or booleans.
//!
//! One cell such as `n/a` makes a whole column of a file text. The file's reader then notes what
//! the other cells are, and how they are written, as a [`Reading`] in the metadata of the column's
//! field. That goes wherever the schema goes: into the store, through queries and to executors.
//! A rule that needs values reads the cells by it. This module is not a stable interface.

mod dates;
mod mark;

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;

use serde::{Deserialize, Serialize};

pub use self::dates::{DateFormat, LocalDate};
pub use self::mark::{Mark, normalized};

/// What is known of the values in a column of text.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    /// What at least half of them are. `None` if the column has only nulls and markers.
    pub kind: Option<ValueKind>,
    /// What the other cells say of the column.
    pub certainty: Certainty,
    /// How the values are written.
    pub notation: Notation,
}

/// What the cells of a text column can spell.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ValueKind {
    /// Integers and fractions.
    Number,
    /// Dates, with or without a time.
    Date,
    /// `true` and `false`.
    Boolean,
}

/// Whether a rule that names no column means this one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Certainty {
    /// It does: the column is text only because of words such as `n/a`, or of its notation.
    Values,
    /// It does not: cells such as `C5363` or `00501` suggest that the numbers are codes too.
    Codes,
    /// It does not, though no cell tells: the column is text for another reason, as `"12"` in JSON is.
    Unknown,
}

/// How one column writes its numbers or its dates.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub enum Notation {
    /// No cell has told, so a cell is read as it stands, or else if it has only one reading.
    #[default]
    Open,
    /// Cells or files disagree, so a cell is read only if it has one reading.
    Mixed,
    /// Numbers with this decimal mark.
    Decimal(Mark),
    /// `04/03/2025` is in March.
    DayFirst,
    /// `04/03/2025` is in April.
    MonthFirst,
    /// Dates in the pattern that the source sets.
    Pattern(DateFormat),
}

impl ValueKind {
    /// Every kind.
    pub const ALL: [Self; 3] = [Self::Number, Self::Date, Self::Boolean];

    /// What a message calls such values.
    pub fn plural(self) -> &'static str {
        match self {
            Self::Number => "numbers",
            Self::Date => "dates",
            Self::Boolean => "booleans",
        }
    }
}

impl Notation {
    /// The notation that is safe for the cells of both.
    #[must_use]
    pub fn merge(self, other: Self) -> Self {
        match (self, other) {
            (Self::Open, only) | (only, Self::Open) => only,
            (one, other) if one == other => one,
            _ => Self::Mixed,
        }
    }

    /// A trimmed cell as Rust and SQL write a value of this kind. `None` if it is not one.
    ///
    /// A date is only respelt, so the caller finds out whether it is one when it parses the result.
    pub fn plain<'a>(&self, kind: ValueKind, cell: &'a str) -> Option<Cow<'a, str>> {
        match kind {
            ValueKind::Number => self
                .number(cell)
                .or_else(|| Some(self.number(&normalized(cell)?)?.into_owned().into())),
            ValueKind::Date => Some(self.date(cell).map_or(cell.into(), Cow::Owned)),
            ValueKind::Boolean => ["true", "false"]
                .into_iter()
                .find(|it| it.eq_ignore_ascii_case(cell))
                .map(Cow::from),
        }
    }

    fn number<'a>(&self, cell: &'a str) -> Option<Cow<'a, str>> {
        let is_plain = cell.parse::<f64>().is_ok();
        let may_be_thousands = matches!(self, Self::Mixed | Self::Decimal(Mark::Comma));
        if is_plain && !(may_be_thousands && cell.contains('.')) {
            return Some(cell.into());
        }
        let by = |mark: Mark| String::from_utf8(mark.plain(cell.as_bytes())?).ok().map(Cow::Owned);
        if let Self::Decimal(mark) = self {
            return by(*mark);
        }
        match (by(Mark::Point), by(Mark::Comma)) {
            (Some(one), Some(other)) => (one == other).then_some(one),
            (one, other) => one.or(other).or(is_plain.then_some(cell.into())),
        }
    }

    /// A trimmed cell in ISO 8601, if it is a date in this notation.
    pub fn date(&self, cell: &str) -> Option<String> {
        if let Self::Pattern(format) = self {
            return format.plain(cell);
        }
        let date = LocalDate::parse(cell)?;
        let day = match self {
            Self::DayFirst => date.day_first,
            Self::MonthFirst => date.month_first,
            _ => date.evident(),
        };
        day.map(|day| date.on(day))
    }
}

/// The words in which a reading is stored. They are part of the store's format.
const CERTAINTIES: [(&str, Certainty); 3] =
    [("values", Certainty::Values), ("codes", Certainty::Codes), ("unknown", Certainty::Unknown)];
const NOTATIONS: [(&str, Notation); 6] = [
    ("open", Notation::Open),
    ("mixed", Notation::Mixed),
    ("point", Notation::Decimal(Mark::Point)),
    ("comma", Notation::Decimal(Mark::Comma)),
    ("day_first", Notation::DayFirst),
    ("month_first", Notation::MonthFirst),
];

impl Reading {
    /// Its key in a field's metadata.
    pub const KEY: &str = "tablegate.reading";

    /// That of a column with no values, which any rule may turn out to fit.
    pub const BLANK: Self =
        Self { kind: None, certainty: Certainty::Unknown, notation: Notation::Open };

    /// The reading in a field's metadata.
    pub fn of(metadata: &HashMap<String, String>) -> Option<Self> {
        Self::parse(metadata.get(Self::KEY)?)
    }

    /// Reads what [`Display`](fmt::Display) writes, such as `numbers values comma`.
    pub fn parse(text: &str) -> Option<Self> {
        if text == "blank" {
            return Some(Self::BLANK);
        }
        let mut words = text.splitn(3, ' ');
        let (kind, certainty, notation) = (words.next()?, words.next()?, words.next()?);
        Some(Self {
            kind: Some(ValueKind::ALL.into_iter().find(|it| it.plural() == kind)?),
            certainty: CERTAINTIES.into_iter().find(|(word, _)| *word == certainty)?.1,
            notation: match NOTATIONS.into_iter().find(|(word, _)| *word == notation) {
                Some((_, known)) => known,
                None => Notation::Pattern(DateFormat::parse(notation).ok()?),
            },
        })
    }

    /// The reading of a column once `later` rows are added to it. What the earlier rows showed
    /// holds, so that one night's file cannot switch a rule off.
    #[must_use]
    pub fn followed_by(self, later: Option<Self>) -> Option<Self> {
        let Some(later) = later else { return self.kind.is_some().then_some(self) };
        Some(match (self.kind, later.kind) {
            (_, None) => self,
            // These are the first values, and the column is text only because it had none.
            (None, _) if later.certainty == Certainty::Unknown => {
                Self { certainty: Certainty::Values, ..later }
            }
            (earlier, kind) if earlier == kind => Self {
                kind,
                certainty: match self.certainty {
                    Certainty::Unknown => later.certainty,
                    known => known,
                },
                notation: self.notation.merge(later.notation),
            },
            _ if self.certainty == Certainty::Values => self,
            _ => later,
        })
    }
}

impl fmt::Display for Reading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn word<T: PartialEq>(words: &[(&'static str, T)], meaning: &T) -> &'static str {
            words.iter().find(|(_, it)| it == meaning).map_or("", |(word, _)| word)
        }
        let Some(kind) = self.kind else { return f.write_str("blank") };
        write!(f, "{} {} ", kind.plural(), word(&CERTAINTIES, &self.certainty))?;
        match &self.notation {
            Notation::Pattern(format) => f.write_str(&String::from(format.clone())),
            other => f.write_str(word(&NOTATIONS, other)),
        }
    }
}
