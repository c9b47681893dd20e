//! What one scan shows of each column, in memory that does not grow with the rows.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, make_array};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Field, Float64Type, Int64Type, TimeUnit};
use datafusion::arrow::error::ArrowError;
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use tablegate_connectors::FileTable;
use tablegate_core::{Error, Result};
use tablegate_runtime::parallel;
use tablegate_sql::Resources;

use super::personal::{self, Phone};
use super::words;

const LARGEST_SET: usize = 20;
const LONGEST_MEMBER: usize = 64;
const MOST_DAYS: usize = 40_000;
const SAMPLE_ROWS: usize = 8192;
const SAMPLE_CELLS: usize = 1 << 19;
/// Spellings of null that mean nothing else even among text, but for `NA` among codes.
const MARKERS: [&str; 8] = ["NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "\\N"];

pub(super) struct Column {
    pub(super) name: String,
    pub(super) data_type: DataType,
    pub(super) seen: Seen,
}

#[derive(Clone, Default)]
pub(super) struct Seen {
    /// The cells that are not null.
    pub(super) values: u64,
    pub(super) nulls: u64,
    pub(super) nans: u64,
    /// The least and the greatest number, day since 1970, or length of text in bytes.
    pub(super) extent: Option<(f64, f64)>,
    /// It has more than [`MOST_DAYS`] only if some were left out.
    days: BTreeSet<i64>,
    /// Each text, until there are too many for a set.
    members: BTreeMap<String, Member>,
    /// How many texts have been counted.
    texts: u64,
    is_open: bool,
    pub(super) markers: BTreeSet<&'static str>,
    /// Whether any text, markers aside, is more than a few capital letters.
    has_words: bool,
    pub(super) has_letters: bool,
    pub(super) has_spaces: bool,
    emails: u64,
    phones: u64,
    possible_phones: u64,
    /// For a column that could be in a key, a hash of each of the first rows. Null is 0.
    pub(super) sample: Vec<u64>,
}

#[derive(Clone, Copy)]
pub(super) struct Member {
    pub(super) rows: u64,
    /// How many texts came before its first.
    pub(super) first_at: u64,
}

/// The number of rows, and the columns that are `wanted`. The table must be settled.
pub(super) fn of(
    table: &FileTable,
    wanted: impl Fn(&Field) -> bool,
    resources: &Resources,
) -> Result<(u64, Vec<Column>)> {
    let (schema, threads) = (table.schema(), resources.thread_count());
    let wanted: Vec<_> =
        (0..schema.fields().len()).filter(|&at| wanted(schema.field(at))).collect();
    let width = wanted.len();
    let sampled = SAMPLE_ROWS.min(SAMPLE_CELLS / width.max(1));
    let scan = table.scan(resources.scan().partitions(threads).projection(wanted.clone()))?;
    let parts = parallel::try_map(scan.partitions(), threads, |partition, abandoned| {
        let (mut rows, mut columns) = (0, vec![Seen::default(); width]);
        for batch in scan.read(partition) {
            let batch = resources.keep_going().and(abandoned.check()).and(batch)?;
            rows += batch.num_rows() as u64;
            for (seen, array) in columns.iter_mut().zip(batch.columns()) {
                seen.add(array, sampled).map_err(|error| {
                    Error::compute("a column could not be profiled").with_detail(error)
                })?;
            }
        }
        Ok((rows, columns))
    })?;
    let columns = wanted.iter().map(|&at| schema.field(at)).enumerate().map(|(at, field)| {
        let mut seen = Seen::default();
        parts.iter().for_each(|(_, columns)| seen.merge(&columns[at]));
        seen.sample.truncate(sampled);
        Column { name: field.name().clone(), data_type: field.data_type().clone(), seen }
    });
    Ok((parts.iter().map(|(rows, _)| rows).sum(), columns.collect()))
}

fn units_in_a_day(data_type: &DataType) -> Option<i64> {
    Some(match data_type {
        DataType::Date32 => 1,
        DataType::Timestamp(TimeUnit::Second, _) => 86_400,
        DataType::Timestamp(TimeUnit::Millisecond, _) | DataType::Date64 => 86_400_000,
        DataType::Timestamp(TimeUnit::Microsecond, _) => 86_400_000_000,
        DataType::Timestamp(TimeUnit::Nanosecond, _) => 86_400_000_000_000,
        _ => return None,
    })
}

impl Seen {
    fn add(&mut self, array: &ArrayRef, sampled: usize) -> Result<(), ArrowError> {
        let (data_type, nulls) = (array.data_type(), array.logical_null_count());
        self.nulls += nulls as u64;
        self.values += (array.len() - nulls) as u64;
        let mut numbers = Arc::clone(array);
        if data_type.is_numeric() {
            for number in cast(array, &DataType::Float64)?.as_primitive::<Float64Type>() {
                match number {
                    Some(number) if number.is_nan() => self.nans += 1,
                    number => number.into_iter().for_each(|it| self.stretch((it, it))),
                }
            }
        } else if let Some(units) = units_in_a_day(data_type) {
            // As numbers, since a date past the year 262,000 cannot be written as text.
            numbers = cast(array, &DataType::Int64)?;
            for moment in numbers.as_primitive::<Int64Type>().iter().flatten() {
                let day = moment.div_euclid(units);
                self.stretch((day as f64, day as f64));
                if self.days.len() <= MOST_DAYS {
                    self.days.insert(day);
                }
            }
        } else {
            self.add_texts(array)?;
        }
        if self.sample.len() < sampled && is_keyable(data_type) {
            // As text, so that integers of any width and their digits agree.
            let cells = ArrayFormatter::try_new(&numbers, &FormatOptions::new())?;
            for row in 0..array.len().min(sampled - self.sample.len()) {
                let mut hasher = DefaultHasher::new();
                cells.value(row).try_to_string()?.hash(&mut hasher);
                self.sample.push(if array.is_null(row) { 0 } else { hasher.finish() });
            }
        }
        Ok(())
    }

    /// Also those inside lists and structs, which may be personal too.
    fn add_texts(&mut self, array: &ArrayRef) -> Result<(), ArrowError> {
        if array.data_type().is_string() {
            let texts = cast(array, &DataType::LargeUtf8)?;
            texts.as_string::<i64>().iter().flatten().for_each(|text| self.add_text(text));
        }
        let data = array.to_data();
        data.child_data().iter().try_for_each(|child| self.add_texts(&make_array(child.clone())))
    }

    fn add_text(&mut self, text: &str) {
        self.stretch((text.len() as f64, text.len() as f64));
        match MARKERS.iter().find(|marker| **marker == text.trim()) {
            Some(marker) => self.markers.extend([marker]),
            None => {
                self.has_words |= text.len() > 5 || !text.bytes().all(|it| it.is_ascii_uppercase())
            }
        }
        self.has_letters = self.has_letters || text.contains(char::is_alphabetic);
        self.has_spaces = self.has_spaces || text.contains(' ');
        self.emails += u64::from(personal::has_email(text));
        let phone = personal::phone(text);
        self.phones += u64::from(phone == Phone::Surely);
        self.possible_phones += u64::from(phone >= Phone::Perhaps);
        self.count(text, Member { rows: 1, first_at: 0 });
        self.texts += 1;
    }

    /// `found` is among texts that follow those which have been counted.
    fn count(&mut self, text: &str, found: Member) {
        if self.is_open {
            return;
        }
        if let Some(member) = self.members.get_mut(text) {
            member.rows += found.rows;
        } else if self.members.len() < LARGEST_SET && text.len() <= LONGEST_MEMBER {
            self.members
                .insert(text.to_owned(), Member { first_at: self.texts + found.first_at, ..found });
        } else {
            self.is_open = true;
        }
    }

    fn stretch(&mut self, (low, high): (f64, f64)) {
        let (least, greatest) = self.extent.unwrap_or((low, high));
        self.extent = Some((least.min(low), greatest.max(high)));
    }

    fn merge(&mut self, other: &Self) {
        self.values += other.values;
        self.nulls += other.nulls;
        self.nans += other.nans;
        other.extent.into_iter().for_each(|extent| self.stretch(extent));
        self.days.extend(&other.days);
        self.is_open |= other.is_open;
        other.members.iter().for_each(|(text, &found)| self.count(text, found));
        self.texts += other.texts;
        self.markers.extend(&other.markers);
        self.has_words |= other.has_words;
        self.has_letters |= other.has_letters;
        self.has_spaces |= other.has_spaces;
        self.emails += other.emails;
        self.phones += other.phones;
        self.possible_phones += other.possible_phones;
        self.sample.extend(&other.sample);
    }
}

fn is_keyable(data_type: &DataType) -> bool {
    use DataType::{Decimal64, Decimal128, Decimal256, FixedSizeBinary};
    data_type.is_integer()
        || data_type.is_string()
        || units_in_a_day(data_type).is_some()
        || matches!(
            data_type,
            Decimal64(_, 0) | Decimal128(_, 0) | Decimal256(_, 0) | FixedSizeBinary(16)
        )
}

impl Column {
    pub(super) fn is_text(&self) -> bool {
        self.data_type.is_string()
    }

    pub(super) fn has_dates(&self) -> bool {
        units_in_a_day(&self.data_type).is_some()
    }

    /// Floats are left out: they are unique by accident.
    pub(super) fn is_keyable(&self) -> bool {
        self.seen.values > 0 && is_keyable(&self.data_type)
    }

    /// Each day that it has, unless they are too many to keep.
    pub(super) fn days(&self) -> Option<&BTreeSet<i64>> {
        Some(&self.seen.days).filter(|days| days.len() <= MOST_DAYS)
    }

    /// Each of its texts, if they are few and not one of them is personal.
    pub(super) fn members(&self) -> Option<&BTreeMap<String, Member>> {
        (self.is_text() && !self.seen.is_open && self.may_show()).then_some(&self.seen.members)
    }

    pub(super) fn may_show(&self) -> bool {
        self.seen.emails + self.seen.phones == 0 && self.personal().is_none()
    }

    /// How many of its values look personal and like what, if enough do for the tag.
    pub(super) fn personal(&self) -> Option<(u64, &'static str)> {
        let Seen { values, emails, phones, possible_phones, extent, .. } = self.seen;
        let is_named = words::has(&self.name, "tel mobile cell fax msisdn whatsapp")
            || self.name.to_lowercase().contains("phone")
            || self.name.to_lowercase().contains("telefon");
        let has_digits = self.data_type.is_numeric()
            && extent.is_some_and(|(_, greatest)| (1e6..1e15).contains(&greatest));
        let phones = match is_named {
            true if has_digits => values,
            true => possible_phones,
            false if phones * 4 >= values => phones,
            false => 0,
        };
        [(emails, "email addresses"), (phones, "phone numbers")]
            .into_iter()
            .find(|&(count, _)| count > 0 && count * 10 >= values)
            .map(|(count, what)| (count.min(values), what))
    }

    /// Whether its `NA` could be Namibia, or North America beside `EU` and `APAC`.
    pub(super) fn has_na_among_codes(&self) -> bool {
        let Seen { markers, has_words, is_open, members, .. } = &self.seen;
        markers.contains("NA") && !has_words && (*is_open || members.len() > markers.len())
    }

    pub(super) fn is_named_by_its_data(&self) -> bool {
        let is_personal =
            personal::has_email(&self.name) || personal::phone(&self.name) == Phone::Surely;
        is_personal && self.personal().is_some()
    }
}
