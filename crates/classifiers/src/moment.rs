//! Literals that spell dates and times, as exact counts of a column's unit.

use arrow::array::timezone::Tz;
use arrow::datatypes::{DataType, TimeUnit};
use bigdecimal::{BigDecimal, ToPrimitive};
use chrono::{NaiveDate, NaiveDateTime, NaiveTime, Offset, TimeDelta, TimeZone, Timelike};

/// An ISO date, with or without a time and a zone. A date alone is its midnight.
pub(crate) struct Moment {
    clock: NaiveDateTime,
    fraction: BigDecimal,
    zone: Option<Tz>,
}

impl Moment {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let (date, rest) = NaiveDate::parse_and_remainder(text, "%Y-%m-%d").ok()?;
        // chrono would also take a code such as `1-2-3` for a date.
        if text.len() - rest.len() < "0000-00-00".len() {
            return None;
        }
        let (time, fraction, zone) = match rest {
            "" => (NaiveTime::MIN, BigDecimal::default(), ""),
            rest => clock(rest.strip_prefix(['T', 't', ' '])?)?,
        };
        let zone = match zone.trim_start() {
            "" => None,
            "Z" | "z" => Some("+00:00".parse().ok()?),
            zone => Some(zone.parse().ok()?),
        };
        Some(Self { clock: date.and_time(time), fraction, zone })
    }

    pub(crate) fn has_zone(&self) -> bool {
        self.zone.is_some()
    }

    /// Seconds since 1970 in UTC. A moment with no zone is read in `zone`.
    pub(crate) fn instant(&self, zone: Option<&Tz>) -> Option<BigDecimal> {
        Some(self.seconds(self.utc(zone)?))
    }

    /// Seconds since 1970 on the clocks of `zone`.
    fn wall_clock(&self, zone: chrono_tz::Tz) -> Option<BigDecimal> {
        if self.zone.is_none() {
            return Some(self.seconds(self.clock));
        }
        let utc = self.utc(None)?;
        Some(self.seconds(utc.checked_add_offset(zone.offset_from_utc_datetime(&utc).fix())?))
    }

    /// A time that the clocks repeat or skip is read with the offset from before the change.
    fn utc(&self, fallback: Option<&Tz>) -> Option<NaiveDateTime> {
        let Some(zone) = self.zone.as_ref().or(fallback) else { return Some(self.clock) };
        let offset = match zone.offset_from_local_datetime(&self.clock).earliest() {
            Some(offset) => offset,
            None => {
                zone.offset_from_utc_datetime(&self.clock.checked_sub_signed(TimeDelta::days(1))?)
            }
        };
        self.clock.checked_sub_offset(offset.fix())
    }

    fn seconds(&self, whole: NaiveDateTime) -> BigDecimal {
        BigDecimal::from(whole.and_utc().timestamp()) + &self.fraction
    }
}

/// Microseconds since 1970 on the clocks of `zone`, for a cell in ISO 8601.
pub(crate) fn local_micros(cell: &str, zone: chrono_tz::Tz) -> Option<i64> {
    match cell.parse::<NaiveDate>() {
        Ok(day) if cell.len() == "0000-00-00".len() => {
            Some(day.and_time(NaiveTime::MIN).and_utc().timestamp_micros())
        }
        _ => (Moment::parse(cell)?.wall_clock(zone)? * BigDecimal::from(1_000_000)).to_i64(),
    }
}

/// Seconds since midnight, for `HH:MM` with optional seconds.
pub(crate) fn time_of_day(text: &str) -> Option<BigDecimal> {
    let (time, fraction, rest) = clock(text.trim())?;
    rest.is_empty().then(|| BigDecimal::from(time.num_seconds_from_midnight()) + fraction)
}

/// The whole seconds, the fraction with all its digits, and the rest of the text.
fn clock(text: &str) -> Option<(NaiveTime, BigDecimal, &str)> {
    let Ok((time, rest)) = NaiveTime::parse_and_remainder(text, "%H:%M:%S") else {
        let (time, rest) = NaiveTime::parse_and_remainder(text, "%H:%M").ok()?;
        return (text.len() - rest.len() >= "0:00".len())
            .then(|| (time, BigDecimal::default(), rest));
    };
    let leap_second = time.nanosecond() / 1_000_000_000;
    let Some(digits) = rest.strip_prefix('.') else {
        return Some((time, leap_second.into(), rest));
    };
    let (digits, rest) = digits.split_at(digits.bytes().take_while(u8::is_ascii_digit).count());
    Some((time, format!("{leap_second}.{digits}").parse().ok()?, rest))
}

/// What a column of dates or times would store for `text`, if it could store fractions.
pub(crate) fn ticks(
    text: &str,
    data_type: &DataType,
    project: Option<chrono_tz::Tz>,
) -> Option<BigDecimal> {
    let wall_clock = || Moment::parse(text)?.wall_clock(project.unwrap_or(chrono_tz::UTC));
    let (seconds, unit) = match data_type {
        DataType::Date32 => return Some(wall_clock()? / 86_400),
        DataType::Date64 => (wall_clock()?, &TimeUnit::Millisecond),
        DataType::Timestamp(unit, None) => (wall_clock()?, unit),
        DataType::Timestamp(unit, Some(zone)) => {
            let zone = project.map_or(&**zone, |project| project.name());
            (Moment::parse(text)?.instant(Some(&zone.parse().ok()?))?, unit)
        }
        DataType::Time32(unit) | DataType::Time64(unit) => (time_of_day(text)?, unit),
        _ => return None,
    };
    let per_second = match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => 1_000_000_000,
    };
    Some(seconds * BigDecimal::from(per_second))
}
