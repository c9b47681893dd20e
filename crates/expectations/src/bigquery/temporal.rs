//! Calls of date and time functions, and arithmetic on dates.

use chrono::{NaiveTime, SubsecRound};
use datafusion::sql::sqlparser::ast::{self, Expr};
use tablegate_core::{Error, Result};

use super::calls::count_arguments;
use super::dates::Part;
use super::translate::unsupported;
use super::{Kind, Scope, Typed, Value, patterns};
use crate::functions::library;

/// The kind that a family of date functions is named after.
fn family(word: &str) -> Option<Kind> {
    let kinds = [Kind::Date, Kind::Datetime, Kind::Timestamp, Kind::Time];
    kinds.into_iter().find(|kind| kind.to_string().eq_ignore_ascii_case(word))
}

/// Refuses a part that a value of this kind does not have, such as the hour of a date.
fn check_part(part: &str, kind: Kind, allowed: impl Fn(Part) -> bool) -> Result<()> {
    let fits = Part::read(part).is_some_and(|part| {
        allowed(part)
            && match kind {
                Kind::Date => !part.is_within_a_day(),
                Kind::Time => part.is_within_a_day(),
                kind => kind.has_date(),
            }
    });
    fits.then_some(())
        .ok_or_else(|| Error::project(format!("`{part}` does not apply to {kind} here")))
}

fn is_unit(part: Part) -> bool {
    !matches!(part, Part::DayOfWeek | Part::DayOfYear)
}

/// A call of a function of the family that is named after `kind`.
struct Call<'a> {
    name: &'a str,
    kind: Kind,
    safe: bool,
    arguments: &'a [&'a Expr],
}

impl Scope<'_> {
    /// `None` if no date or time function has this name.
    pub(super) fn temporal_call(
        &mut self,
        name: &str,
        safe: bool,
        arguments: &[&Expr],
    ) -> Option<Result<Typed>> {
        let (first, second) = name.split_once('_').unwrap_or((name, ""));
        let call = |kind| Call { name, kind, safe, arguments };
        Some(match (family(first), family(second)) {
            (Some(kind), _) if matches!(second, "add" | "sub" | "trunc" | "diff") => {
                self.date_arithmetic(call(kind))
            }
            (Some(kind), _) if second.is_empty() => self.construct(call(kind)),
            (_, Some(kind)) if first == "current" => self.current(call(kind)),
            (_, Some(kind)) if matches!(first, "format" | "parse") => self.formatted(call(kind)),
            _ if name == "last_day" => self.last_day(safe, arguments),
            _ => return None,
        })
    }

    fn last_day(&mut self, safe: bool, arguments: &[&Expr]) -> Result<Typed> {
        count_arguments("last_day", arguments.len(), 1..=2)?;
        let day = self.temporal(arguments[0], Kind::Date)?.cast("DATE", false, self.zone)?;
        let part = arguments.get(1).map_or("MONTH".to_owned(), ToString::to_string);
        check_part(&part, Kind::Date, |part| is_unit(part) && part != Part::IsoYear)?;
        Typed::call(&library::LAST_DAY, safe, &[day], &[&part])
    }

    /// A value of the family's kind, or of a kind with more detail.
    fn temporal(&mut self, value: &Expr, kind: Kind) -> Result<Typed> {
        let value = self.translate(value)?;
        if value.kind.common(kind) == Some(value.kind) {
            return Ok(value);
        }
        value.coerce(kind, self.zone)
    }

    fn zone_of(&mut self, argument: Option<&&Expr>) -> Result<String> {
        match argument {
            Some(zone) => Ok(self.translate(zone)?.constant_text("a time zone")?.to_owned()),
            None => Ok(self.zone.to_owned()),
        }
    }

    /// `+` and `-`.
    pub(super) fn sum(&mut self, left: &Expr, right: &Expr, subtract: bool) -> Result<Typed> {
        if let Expr::Interval(_) = right {
            let start = self.translate(left)?;
            let widen = matches!(start.kind, Kind::Date | Kind::Text);
            let start = if widen { start.coerce(Kind::Datetime, self.zone)? } else { start };
            return self.shift_by_interval(start, right, subtract, false);
        }
        let (left, right) = (self.translate(left)?, self.translate(right)?);
        match (left.kind, right.kind) {
            (Kind::Date, Kind::Int) => self.shift(left, right, "DAY", subtract, false),
            (Kind::Int, Kind::Date) if !subtract => self.shift(right, left, "DAY", false, false),
            (a, b) if a.has_date() || b.has_date() => {
                let sign = if subtract { '-' } else { '+' };
                Err(unsupported(format!("{a} {sign} {b}"))
                    .with_help("use DATE_ADD, DATE_SUB or DATE_DIFF"))
            }
            _ => self.library_call(
                if subtract { "subtract" } else { "add" },
                false,
                vec![left, right],
            ),
        }
    }

    fn shift_by_interval(
        &mut self,
        start: Typed,
        by: &Expr,
        back: bool,
        safe: bool,
    ) -> Result<Typed> {
        let Expr::Interval(ast::Interval {
            value,
            leading_field: Some(part),
            last_field: None,
            ..
        }) = by
        else {
            return Err(unsupported(by).with_help("write an interval such as `INTERVAL 7 DAY`"));
        };
        let count = self.translate(value)?.coerce(Kind::Int, self.zone)?;
        self.shift(start, count, &part.to_string(), back, safe)
    }

    fn shift(
        &self,
        start: Typed,
        count: Typed,
        part: &str,
        back: bool,
        safe: bool,
    ) -> Result<Typed> {
        check_part(part, start.kind, |part| is_unit(part) && part != Part::IsoYear)?;
        let count = self.library_call(
            "multiply",
            false,
            vec![count, Value::Int(if back { -1 } else { 1 }).into()],
        )?;
        Typed::call(&library::DATE_ADD, safe, &[start, count], &[part, self.zone])
    }

    fn date_arithmetic(&mut self, Call { name, kind, safe, arguments }: Call<'_>) -> Result<Typed> {
        let takes = |allowed| count_arguments(name, arguments.len(), allowed);
        if name.ends_with("trunc") {
            takes(2..=3)?;
            let (value, part) = (self.temporal(arguments[0], kind)?, arguments[1].to_string());
            check_part(&part, value.kind, is_unit)?;
            Typed::call(
                &library::DATE_TRUNC,
                safe,
                &[value],
                &[&part, &self.zone_of(arguments.get(2))?],
            )
        } else if name.ends_with("diff") {
            takes(3..=3)?;
            let both = Typed::unify(self.each(arguments[..2].iter().copied())?, kind, self.zone)?;
            let part = arguments[2].to_string();
            check_part(&part, both[0].kind, is_unit)?;
            Typed::call(&library::DATE_DIFF, safe, &both, &[&part, self.zone])
        } else {
            takes(2..=2)?;
            let start = self.temporal(arguments[0], kind)?;
            self.shift_by_interval(start, arguments[1], name.ends_with("sub"), safe)
        }
    }

    /// `DATE(...)`, `DATETIME(...)`, `TIME(...)` and `TIMESTAMP(...)`.
    fn construct(&mut self, Call { name, kind, safe, arguments }: Call<'_>) -> Result<Typed> {
        let to = kind.to_string();
        if matches!((kind, arguments.len()), (Kind::Date | Kind::Time, 3) | (Kind::Datetime, 6)) {
            let fields = self.each(arguments.iter().copied())?;
            let fields = fields.into_iter().map(|field| field.coerce(Kind::Int, self.zone));
            return Typed::call(
                &library::MAKE_DATE,
                safe,
                &fields.collect::<Result<Vec<_>>>()?,
                &[&to],
            );
        }
        count_arguments(name, arguments.len(), 1..=2)?;
        let (mut value, zone) = (self.translate(arguments[0])?, self.zone_of(arguments.get(1))?);
        // With a zone given, a time that has none is first placed in the project's.
        let through_instant =
            value.kind == Kind::Text && kind != Kind::Time || arguments.len() == 2;
        if through_instant && kind != Kind::Timestamp && value.kind != Kind::Date {
            value = value.cast("TIMESTAMP", safe, self.zone)?;
        }
        value.cast(&to, safe, &zone)
    }

    fn current(&mut self, Call { name, kind, arguments, .. }: Call<'_>) -> Result<Typed> {
        count_arguments(name, arguments.len(), 0..=1)?;
        let (calendar, zone) = (self.calendar, self.zone_of(arguments.first())?);
        let local = calendar.now.with_timezone(&calendar.zone);
        // A run for a given day has no real time of day, and that day is today in every zone.
        let is_live = local.date_naive() == calendar.today
            && NaiveTime::from_hms_opt(23, 59, 59).is_some_and(|end| local.time() < end);
        if kind == Kind::Date && (arguments.is_empty() || !is_live) {
            return Ok(Value::Date(calendar.today).into());
        }
        Typed::from(Value::Timestamp(calendar.now.trunc_subsecs(6))).cast(
            &kind.to_string(),
            false,
            &zone,
        )
    }

    /// `FORMAT_DATE`, `PARSE_DATE` and their like.
    fn formatted(&mut self, Call { name, kind, safe, arguments }: Call<'_>) -> Result<Typed> {
        count_arguments(name, arguments.len(), 2..=if kind == Kind::Timestamp { 3 } else { 2 })?;
        let (parsing, zone) = (name.starts_with("parse"), self.zone_of(arguments.get(2))?);
        let format = self.translate(arguments[0])?;
        let format =
            Value::text(patterns::date_format(format.constant_text("a format")?, parsing)?).into();
        if parsing {
            let text = self.translate(arguments[1])?;
            // A column of days such as 20250131 is text in BigQuery, and inferred as a number here.
            let text =
                if text.kind == Kind::Int { text.cast("STRING", false, &zone)? } else { text };
            let text = text.coerce(Kind::Text, &zone)?;
            Typed::call(&library::PARSE_DATE, safe, &[text, format], &[&kind.to_string(), &zone])
        } else {
            let value = self.temporal(arguments[1], kind)?;
            Typed::call(&library::FORMAT_DATE, safe, &[value, format], &[&zone])
        }
    }

    pub(super) fn extract(&mut self, part: &str, from: &Expr) -> Result<Typed> {
        let (value, zone) = match from {
            Expr::AtTimeZone { timestamp, time_zone } => {
                let value = self.translate(timestamp)?.coerce(Kind::Timestamp, self.zone)?;
                (value, self.zone_of(Some(&&**time_zone))?)
            }
            _ => (self.translate(from)?, self.zone.to_owned()),
        };
        let value =
            if value.kind == Kind::Text { value.coerce(Kind::Timestamp, &zone)? } else { value };
        if family(part).is_some() {
            return value.cast(part, false, &zone);
        }
        check_part(part, value.kind, |_| true)?;
        Typed::call(&library::EXTRACT, false, &[value], &[part, &zone])
    }
}
