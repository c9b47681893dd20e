//! Finds how each column of a file spells its numbers and dates.

use arrow::datatypes::DataType;
use tablegate_core::Result;
use tablegate_core::reading::Notation;

use super::file::CsvFile;
use super::survey::BLOCK_ROWS;
use super::text_columns::count;
use crate::census::{Census, Habit, QUORUM};
use crate::infer::{Evidence, is_marker};
use crate::settings::Options;
use crate::spelling::{Mark, Spelling, iso_date};
use crate::text::END;
use crate::values::Moment;

/// Which kinds of cell a column has.
#[derive(Debug, Clone, Copy, Default)]
struct Votes {
    /// `1.5` and `1,234.5`.
    point: bool,
    /// `1,5` and `1.234,5`.
    comma: bool,
    /// `1.234`, which is a number by either mark.
    open_point: bool,
    /// `1,234`.
    open_comma: bool,
    /// A number that cannot be read as it stands.
    grouped: bool,
    not_number: bool,
    date: bool,
    not_date: bool,
}

impl Votes {
    fn add(&mut self, cell: &[u8], options: &Options) {
        if let Some(format) = options.date_format.as_ref().filter(|_| !self.not_date) {
            let is_date = iso_date(cell, |cell| format.plain(cell)).is_some();
            self.date |= is_date;
            self.not_date |= !is_date && Moment::timestamp(cell).is_none();
        }
        let is_digits = |part: &[u8]| part.iter().all(u8::is_ascii_digit);
        let mut parts = cell.strip_prefix(b"-").unwrap_or(cell).splitn(2, |&byte| byte == b'.');
        // The cells of a clean file need no second spelling.
        match (parts.next().is_some_and(is_digits), parts.next()) {
            (true, None) => return,
            (true, Some(fraction)) if fraction.len() != 3 && is_digits(fraction) => {
                return self.point = true;
            }
            _ => {}
        }
        let [point, comma] = [Mark::Point, Mark::Comma].map(|mark| mark.plain(cell));
        let (has_point, has_comma) = (cell.contains(&b'.'), cell.contains(&b','));
        self.grouped |= point.as_ref().is_some_and(|plain| plain != cell)
            && (has_point || has_comma || !cell.is_ascii());
        match (point.is_some(), comma.is_some()) {
            (false, false) => self.not_number |= !Evidence::of([cell]).may_be_number(),
            (true, false) if has_point => self.point = true,
            (false, true) if has_comma => self.comma = true,
            _ => {
                (self.open_point, self.open_comma) =
                    (self.open_point | has_point, self.open_comma | has_comma)
            }
        }
    }
}

impl CsvFile {
    /// Sets the spellings by the records that start before `limit`. `declared` is by position,
    /// and so is `wants_dates`, which tells where a rule or a type calls for dates.
    pub(super) fn find_spellings(
        &mut self,
        declared: &[Option<&DataType>],
        wants_dates: &[bool],
        options: &Options,
        limit: u64,
    ) -> Result<()> {
        let mut votes = vec![Votes::default(); self.width];
        let mut censuses = vec![Census::default(); self.width];
        let mut records = self.records(self.body..END)?.lenient();
        // The survey that follows names whatever stops this.
        while records.end() < limit
            && let Ok(rows) = records.advance(BLOCK_ROWS)
            && (rows > 0 || records.has_skipped())
        {
            options.allowance.keep_going()?;
            for (position, census) in censuses.iter_mut().enumerate() {
                let may_be_text = declared[position].is_none_or(DataType::is_string);
                if wants_dates[position] || may_be_text && census.votes() < QUORUM {
                    count(&records, position, census, options);
                }
            }
            for (position, votes) in votes.iter_mut().enumerate() {
                let is_open = |votes: &Votes| match declared[position] {
                    Some(declared) => declared.is_numeric(),
                    None => !votes.not_number || options.date_format.is_some() && !votes.not_date,
                };
                for cell in records.column(position).flatten().map(<[u8]>::trim_ascii) {
                    if !is_open(votes) {
                        break;
                    }
                    if !cell.is_empty() && !is_marker(cell) {
                        votes.add(cell, options);
                    }
                }
            }
        }
        let is_number = |position: usize| {
            declared[position].map_or(!votes[position].not_number, DataType::is_numeric)
        };
        let numbers = || {
            (0..self.width).filter(|&position| is_number(position)).map(|position| votes[position])
        };
        let (points, commas) = (numbers().any(|it| it.point), numbers().any(|it| it.comma));
        // Programs that write decimal commas use another delimiter, so it says which way to lean.
        let favours_points = self.dialect.delimiter == b',';
        let spelling = |position: usize| {
            let it = votes[position];
            let is_date = declared[position].map_or(it.date && !it.not_date, DataType::is_temporal);
            let mark = match (it.point, it.comma) {
                _ if options.decimal.is_some() => options.decimal,
                (true, false) if it.grouped => Some(Mark::Point),
                (false, true) if !(favours_points && it.open_point) => Some(Mark::Comma),
                (false, false) if favours_points && points && !commas && it.open_comma => {
                    Some(Mark::Point)
                }
                (false, false)
                    if !favours_points && commas && !points && (it.open_comma || it.open_point) =>
                {
                    Some(Mark::Comma)
                }
                (false, false) if it.grouped && !it.open_comma && !it.open_point => {
                    Some(Mark::Point)
                }
                _ => None,
            };
            match (&options.date_format, mark) {
                (Some(format), _) if is_date => Spelling::Date(Notation::Pattern(format.clone())),
                (None, _) if wants_dates[position] && censuses[position].has_local_dates() => {
                    match censuses[position].date_order() {
                        Notation::Mixed => Spelling::Plain,
                        order => Spelling::Date(order),
                    }
                }
                (_, Some(mark)) if is_number(position) => Spelling::Number(mark),
                _ => Spelling::Plain,
            }
        };
        self.spellings = (0..self.width).map(spelling).collect();
        self.censuses = censuses;
        let mark = match (points, commas) {
            (true, false) if favours_points => Some(Mark::Point),
            (false, true) if !favours_points => Some(Mark::Comma),
            _ => None,
        };
        self.habit = Habit { mark, suits_commas: !favours_points };
        let may_be_thousands =
            options.decimal.is_none() && (commas || self.dialect.delimiter == b';' && !points);
        self.unsure = (0..self.width)
            .filter(|&at| {
                may_be_thousands && is_number(at) && self.spellings[at] == Spelling::Plain
            })
            .filter(|&at| votes[at].open_point && !votes[at].point && !votes[at].open_comma)
            .collect();
        Ok(())
    }
}
