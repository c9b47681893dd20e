use datafusion::sql::sqlparser::ast::Expr;
use serde::{Deserialize, Serialize};
use tablegate_core::{Criticality, Error, Result};

use crate::bigquery::parse;
use crate::rules::{Rule, Settings};
use crate::*;

macro_rules! expectations {
    ($($(#[$serde:meta])* $name:literal => $rule:ident,)*) => {
        /// A check on a table as a whole. Serialised, it is one item of a table's `expect:` list.
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
        #[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
        #[non_exhaustive]
        pub enum Expectation {$(
            #[doc = concat!("`", $name, "`.")]
            #[serde(rename = $name)]
            #[cfg_attr(feature = "schemars", schemars(description = ""))]
            $(#[$serde])*
            $rule($rule),
        )*}

        impl Expectation {
            /// The name that results and scripts use, such as `primarykey_named`.
            pub fn name(&self) -> &'static str {
                match self {
                    Self::AllNull(_) => "null",
                    $(#[allow(unreachable_patterns)] Self::$rule(_) => $name,)*
                }
            }

            pub(crate) fn parts(&self) -> (&dyn Rule, Settings<'_>) {
                match self {$(Self::$rule(rule) => (rule, rule.settings()),)*}
            }
        }

        $(impl From<$rule> for Expectation {
            fn from(rule: $rule) -> Self {
                Self::$rule(rule)
            }
        })*
    };
}

expectations! {
    "primarykey_named" => PrimaryKeyNamed,
    "primarykey" => PrimaryKey,
    "primarykey_where" => PrimaryKeyWhere,
    "foreignkey" => ForeignKey,
    "foreignkey_where" => ForeignKeyWhere,
    "everyday_since" => EveryDaySince,
    "everyweek_since" => EveryWeekSince,
    "everymonth_since" => EveryMonthSince,
    "everyday_increasing_since" => EveryDayIncreasingSince,
    "table_count_greater" => TableCountGreater,
    "table_count_between" => TableCountBetween,
    "table_count_equal" => TableCountEqual,
    "table_count_equal_other_table" => TableCountEqualOtherTable,
    "unique" => Unique,
    "not_null" => NotNull,
    #[serde(alias = "null")]
    #[cfg_attr(feature = "schemars", schemars(transform = crate::json_schema::alias("all_null", "null")))]
    "all_null" => AllNull,
    "type" => Type,
    "values_to_contain" => ValuesToContain,
    "values_to_be_between" => ValuesToBeBetween,
    "values_to_be_in_set" => ValuesToBeInSet,
    "values_to_not_be_in_set" => ValuesToNotBeInSet,
    "freshness" => Freshness,
    "row_count_anomaly" => RowCountAnomaly,
    "schema" => Schema,
    "sql" => Sql,
    "custom" => Custom,
    "metric" => Metric,
    "column_anomaly" => ColumnAnomaly,
}

impl Expectation {
    /// Reports all that is wrong with it and can be known without a schema.
    pub fn validate(&self) -> Result<()> {
        let (rule, Settings { threshold, scope, .. }) = self.parts();
        let threshold = (!(0.0..=1.0).contains(&threshold)).then(|| {
            Error::project(format!("the threshold {threshold} is not a fraction from 0 to 1"))
                .with_help("0.02 is 2%")
                .about("threshold")
        });
        let conditions = self.conditions().filter_map(|(_, parsed)| parsed.err());
        let reads_no_rows = rule.needs_history() || matches!(self, Self::Schema(_));
        let scope = (scope == RowScope::NewRows && reads_no_rows).then(|| {
            let message =
                format!("`{}` judges a table as a whole, and takes no `scope`", self.name());
            Error::project(message).about("scope")
        });
        let own = rule.validate().err();
        Error::all(threshold.into_iter().chain(scope).chain(conditions).chain(own))
    }

    /// Which rows of an appended table it judges.
    pub fn scope(&self) -> RowScope {
        self.parts().1.scope
    }

    /// Whether it rejects a row for repeating the key of another.
    pub fn compares_rows(&self) -> bool {
        use Expectation::{PrimaryKey, PrimaryKeyNamed, PrimaryKeyWhere, Unique};
        matches!(self, PrimaryKey(_) | PrimaryKeyNamed(_) | PrimaryKeyWhere(_) | Unique(_))
    }

    /// Whether it stops a run only at a share of rejected rows, which good rows can water down.
    pub fn can_be_diluted(&self) -> bool {
        let (_, Settings { threshold, criticality, .. }) = self.parts();
        let rejects_rows = self.compares_rows()
            || matches!(
                self,
                Self::ForeignKey(_)
                    | Self::ForeignKeyWhere(_)
                    | Self::NotNull(_)
                    | Self::AllNull(_)
                    | Self::Type(_)
                    | Self::ValuesToBeBetween(_)
                    | Self::ValuesToBeInSet(_)
                    | Self::ValuesToNotBeInSet(_)
                    | Self::Sql(_)
                    | Self::Custom(_)
            );
        rejects_rows && threshold > 0.0 && criticality == Criticality::Critical
    }

    /// The conditions that choose its rows, as written and as parsed.
    pub(crate) fn conditions(&self) -> impl Iterator<Item = (&str, Result<Expr>)> {
        let (rule, settings) = self.parts();
        let written = [rule.condition(), settings.filter].into_iter().flatten();
        written.filter_map(|text| Some((text, parse::condition(text).transpose()?)))
    }
}
