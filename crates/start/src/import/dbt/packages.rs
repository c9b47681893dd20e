//! The tests of the packages `dbt_utils` and `dbt_expectations` that projects use most.

use serde_json::json;
use tablegate_core::Number;

use super::checks::Test;
use super::sql::Concat;
use super::subject::{Subject, condition};
use super::{Tables, is_false};
use crate::draft::Entry;
use crate::import::Importer;
use crate::import::measure::{Measure, quoted};

/// Why a test is lost. With `None`, it has been listed already.
type Lost = Option<&'static str>;

#[derive(Clone, Copy)]
enum Meaning {
    /// That of a built-in test.
    Same(&'static str),
    /// A condition that no row may make false. One that makes it null passes, as in dbt.
    Row(fn(&Arguments<'_>) -> Result<String, Lost>),
    /// A condition on the aggregates of all rows, which must not be false.
    Whole(fn(&Arguments<'_>) -> Result<String, Lost>),
    /// No combination of the columns in this argument repeats.
    Combination(&'static str),
    /// The table has as many rows as another.
    SameCount,
}

const FLAGS: [&str; 6] =
    ["inclusive", "strictly", "or_equal", "quote", "quote_values", "trim_whitespace"];
const LIMITS: [&str; 5] = ["min_value", "max_value", "value", "at_least", "at_most"];
const BOUNDS: &str = "min_value max_value strictly";

/// Each test of `dbt_utils`, with its own arguments.
const UTILS: [(&str, &str, Meaning); 10] = [
    (
        "unique_combination_of_columns",
        "combination_of_columns quote_columns",
        Meaning::Combination("combination_of_columns"),
    ),
    (
        "expression_is_true",
        "expression",
        Meaning::Row(|it| {
            Ok(format!("{} {}", it.column().unwrap_or_default(), it.needed("expression")?))
        }),
    ),
    (
        "accepted_range",
        "min_value max_value inclusive",
        Meaning::Row(|it| it.between(&it.column()?)),
    ),
    (
        "not_empty_string",
        "trim_whitespace",
        Meaning::Row(|it| {
            Ok(if it.is_off("trim_whitespace") {
                format!("{} != ''", it.column()?)
            } else {
                format!("TRIM({}) != ''", it.column()?)
            })
        }),
    ),
    (
        "not_accepted_values",
        "values quote",
        Meaning::Row(|it| Ok(format!("NOT {}", it.is_listed("values", "quote")?))),
    ),
    ("relationships_where", "to field from_condition", Meaning::Same("relationships")),
    ("at_least_one", "", Meaning::Whole(|it| Ok(format!("count({}) > 0", it.name()?)))),
    ("not_constant", "", Meaning::Whole(|it| Ok(format!("count(DISTINCT {}) != 1", it.name()?)))),
    (
        "not_null_proportion",
        "at_least at_most",
        Meaning::Whole(|it| {
            let (least, most) = (it.needed("at_least")?, it.given("at_most").unwrap_or("1".into()));
            Ok(format!(
                "count({}) / CAST(nullif(count(*), 0) AS DOUBLE) BETWEEN {least} AND {most}",
                it.name()?
            ))
        }),
    ),
    ("equal_rowcount", "compare_model", Meaning::SameCount),
];

/// Each test of `dbt_expectations` less its `expect_`, with its arguments besides `row_condition`.
const EXPECTATIONS: [(&str, &str, Meaning); 22] = [
    ("column_values_to_not_be_null", "", Meaning::Same("not_null")),
    ("column_values_to_be_unique", "", Meaning::Same("unique")),
    ("column_values_to_be_null", "", Meaning::Row(|it| Ok(format!("{} IS NULL", it.column()?)))),
    ("column_values_to_be_between", BOUNDS, Meaning::Row(|it| it.between(&it.column()?))),
    // Unlike `accepted_values`, it fails a null.
    (
        "column_values_to_be_in_set",
        "value_set quote_values",
        Meaning::Row(|it| Ok(format!("{} IS TRUE", it.is_listed("value_set", "quote_values")?))),
    ),
    (
        "column_values_to_not_be_in_set",
        "value_set quote_values",
        Meaning::Row(|it| Ok(format!("NOT {}", it.is_listed("value_set", "quote_values")?))),
    ),
    ("column_values_to_match_regex", "regex", Meaning::Row(|it| it.matches())),
    (
        "column_values_to_not_match_regex",
        "regex",
        Meaning::Row(|it| Ok(format!("NOT {}", it.matches()?))),
    ),
    (
        "column_values_to_match_like_pattern",
        "like_pattern",
        Meaning::Row(|it| Ok(format!("{} LIKE '{}'", it.column()?, it.needed("like_pattern")?))),
    ),
    (
        "column_value_lengths_to_be_between",
        BOUNDS,
        Meaning::Row(|it| it.between(&format!("LENGTH({})", it.column()?))),
    ),
    (
        "column_value_lengths_to_equal",
        "value",
        Meaning::Row(|it| Ok(format!("LENGTH({}) = {}", it.column()?, it.needed("value")?))),
    ),
    ("column_pair_values_to_be_equal", "column_A column_B", Meaning::Row(|it| it.pair("="))),
    (
        "column_pair_values_A_to_be_greater_than_B",
        "column_A column_B or_equal",
        Meaning::Row(|it| it.pair(if it.is_on("or_equal") { ">=" } else { ">" })),
    ),
    (
        "compound_columns_to_be_unique",
        "column_list quote_columns ignore_row_if",
        Meaning::Combination("column_list"),
    ),
    ("table_row_count_to_be_between", BOUNDS, Meaning::Whole(|it| it.between("count(*)"))),
    (
        "table_row_count_to_equal",
        "value",
        Meaning::Whole(|it| Ok(format!("count(*) = {}", it.needed("value")?))),
    ),
    ("table_row_count_to_equal_other_table", "compare_model", Meaning::SameCount),
    ("column_min_to_be_between", BOUNDS, Meaning::Whole(|it| it.statistic("min"))),
    ("column_max_to_be_between", BOUNDS, Meaning::Whole(|it| it.statistic("max"))),
    ("column_sum_to_be_between", BOUNDS, Meaning::Whole(|it| it.statistic("sum"))),
    ("column_mean_to_be_between", BOUNDS, Meaning::Whole(|it| it.statistic("avg"))),
    (
        "column_distinct_count_to_equal",
        "value",
        Meaning::Whole(|it| {
            Ok(format!("count(DISTINCT {}) = {}", it.name()?, it.needed("value")?))
        }),
    ),
];

fn find(test: &str) -> Option<(String, Meaning)> {
    let (known, name, shared) = match test.strip_prefix("dbt_utils.") {
        Some(name) => (&UTILS[..], name, ""),
        None => {
            (&EXPECTATIONS[..], test.strip_prefix("dbt_expectations.expect_")?, "row_condition")
        }
    };
    known
        .iter()
        .find(|it| it.0 == name)
        .map(|(_, own, meaning)| (format!("{own} {shared}"), *meaning))
}

/// The arguments that are carried over, with spaces between them, if the test is known.
pub(super) fn arguments(test: &str) -> Option<String> {
    find(test).map(|it| it.0)
}

/// The built-in test that means the same.
pub(super) fn same_as(test: &str) -> Option<&'static str> {
    let Meaning::Same(built_in) = find(test)?.1 else { return None };
    Some(built_in)
}

/// What a test counts among `rows`, which are those that meet `filter`. With `None`, the test has
/// been listed as lost.
pub(super) fn measure(
    importer: &mut Importer<'_>,
    tables: &mut Tables,
    test: &Test<'_>,
    column: Option<&str>,
    rows: &str,
    filter: Option<&str>,
) -> Option<Measure> {
    let clause = &test.clause;
    let mut measure = || -> Result<_, Lost> {
        let read = |it| Subject::read(importer, clause, it, Concat::GivesNull).ok_or(None);
        let subject = column.map(read).transpose()?;
        let arguments = Arguments { importer, test, subject };
        let is_plain = |flag: String| {
            ["true", "false", "yes", "no", "on", "off"].contains(&&*flag.to_lowercase())
        };
        if !FLAGS.into_iter().filter_map(|key| arguments.given(key)).all(is_plain) {
            return Err(Some("one of its switches is neither `true` nor `false`"));
        }
        match find(clause.key).ok_or(None)?.1 {
            Meaning::Row(met) => {
                let met = met(&arguments)?;
                let broken = format!("NOT ({})", condition(importer, clause, &met).ok_or(None)?);
                let among_rows = filter.map(|filter| format!("{broken} AND ({filter})"));
                Ok(Measure::rows_where(&among_rows.unwrap_or(broken)))
            }
            Meaning::Whole(met) => {
                let is_literal = |it: String| {
                    let text = it.strip_prefix('\'').and_then(|it| it.strip_suffix('\''));
                    it.parse::<Number>().is_ok() || text.is_some_and(|it| !it.contains(['\'', '{']))
                };
                match LIMITS.into_iter().filter_map(|key| arguments.given(key)).all(is_literal) {
                    true => Ok(Measure::whole(rows, &met(&arguments)?)),
                    false => Err(Some("a bound is SQL, which may mean something else here")),
                }
            }
            Meaning::Combination(key) => combination(importer, test, key, rows),
            Meaning::SameCount | Meaning::Same(_) => {
                let other = importer.referred_table(tables, test, "compare_model")?;
                let settings = json!({"target_table": importer.draft.tables[other].name});
                let rule = Entry::new("table_count_equal_other_table", settings);
                Ok(Measure::of_rule(
                    filter.into_iter().fold(rule, |rule, it| rule.with("where", it)),
                ))
            }
        }
    };
    measure().map_err(|why| why.map(|why| importer.give_up(clause, why))).ok()
}

fn combination(
    importer: &mut Importer<'_>,
    test: &Test<'_>,
    key: &str,
    rows: &str,
) -> Result<Measure, Lost> {
    let written: Vec<String> = importer.reader.get(test.holder(key), key).unwrap_or_default();
    let parts =
        written.iter().map(|it| Subject::read(importer, &test.clause, it, Concat::GivesNull));
    let parts: Vec<_> = parts.collect::<Option<_>>().ok_or(None)?;
    if parts.is_empty() || parts.iter().any(|part| part.is_expression) {
        return Err(Some("its columns are not a list of plain ones"));
    }
    let columns: Vec<_> = parts.into_iter().map(|part| part.text).collect();
    let joint = match importer.text(test.holder("ignore_row_if"), "ignore_row_if").as_deref() {
        _ if key != "column_list" => return Ok(Measure::repeated_combinations(rows, &columns)),
        Some("any_value_is_missing") => " OR ",
        None | Some("all_values_are_missing") => " AND ",
        Some(_) => return Err(Some("its `ignore_row_if` is not known")),
    };
    let ignored =
        Vec::from_iter(columns.iter().map(|it| format!("{} IS NULL", quoted(it)))).join(joint);
    Ok(Measure::repeated_combinations(
        &format!("(SELECT * FROM {rows} WHERE NOT ({ignored}))"),
        &columns,
    ))
}

/// A test's arguments as pieces of SQL.
struct Arguments<'a> {
    importer: &'a Importer<'a>,
    test: &'a Test<'a>,
    subject: Option<Subject>,
}

impl Arguments<'_> {
    fn given(&self, key: &str) -> Option<String> {
        self.importer.text(self.test.holder(key), key)
    }

    fn needed(&self, key: &str) -> Result<String, Lost> {
        self.given(key).ok_or(Some("an argument is missing"))
    }

    fn is_off(&self, key: &str) -> bool {
        is_false(self.test.holder(key), key)
    }

    fn is_on(&self, key: &str) -> bool {
        self.given(key).is_some() && !self.is_off(key)
    }

    /// In a row's condition.
    fn column(&self) -> Result<String, Lost> {
        self.subject.as_ref().map(Subject::operand).ok_or(Some("it has no `column_name`"))
    }

    /// In a query.
    fn name(&self) -> Result<String, Lost> {
        let plain = self.subject.as_ref().filter(|subject| !subject.is_expression);
        plain.map(|subject| quoted(&subject.text)).ok_or(Some("it names no plain column"))
    }

    fn between(&self, operand: &str) -> Result<String, Lost> {
        let or_equal = if self.is_off("inclusive") || self.is_on("strictly") { "" } else { "=" };
        let bounds =
            [("min_value", '>'), ("max_value", '<')].into_iter().filter_map(|(key, sign)| {
                Some(format!("{operand} {sign}{or_equal} {}", self.given(key)?))
            });
        bounds
            .reduce(|a, b| format!("{a} AND {b}"))
            .ok_or(Some("it has no `min_value` or `max_value`"))
    }

    fn statistic(&self, function: &str) -> Result<String, Lost> {
        // The column's type may not be known yet, and a sum takes only a number.
        let as_number = if function == "sum" || function == "avg" { " + 0" } else { "" };
        self.between(&format!("{function}({}{as_number})", self.name()?))
    }

    fn pair(&self, operator: &str) -> Result<String, Lost> {
        Ok(format!("{} {operator} {}", self.needed("column_A")?, self.needed("column_B")?))
    }

    fn is_listed(&self, key: &str, quotes: &str) -> Result<String, Lost> {
        let mut values: Vec<String> = self
            .importer
            .reader
            .get(self.test.holder(key), key)
            .ok_or(Some("it lists no values"))?;
        if !self.is_off(quotes) {
            values.iter_mut().for_each(|value| *value = format!("'{value}'"));
        }
        Ok(format!("({} IN ({}))", self.column()?, values.join(", ")))
    }

    fn matches(&self) -> Result<String, Lost> {
        let pattern = self.needed("regex")?;
        if pattern.contains('\\') {
            return Err(Some(
                "warehouses differ on backslashes; write a class such as `[0-9]` or `[.]`",
            ));
        }
        Ok(format!("REGEXP_CONTAINS({}, '{pattern}')", self.column()?))
    }
}
