"""The rules, under their Rust names. `generate_rules.py` writes this file from their definitions."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

from tablegate._errors import strict
from tablegate._values import (
    Classifier,
    Columns,
    Criteria,
    Day,
    Expectation,
    Names,
    Number,
    Operator,
    Scale,
    Threshold,
    Value,
    given,
)

__all__ = [
    "AllNull",
    "AllOk",
    "AnyFailed",
    "ColumnAnomaly",
    "DoesNotMatch",
    "Enrich",
    "EveryDayIncreasingSince",
    "EveryDaySince",
    "EveryMonthSince",
    "EveryWeekSince",
    "ExponentialScale",
    "Fail",
    "Filter",
    "ForeignKey",
    "ForeignKeyWhere",
    "Freshness",
    "HasLength",
    "IdentityScale",
    "InBins",
    "IsBetween",
    "IsFalse",
    "IsIn",
    "IsNan",
    "IsNegative",
    "IsNegativeOrZero",
    "IsNotBetween",
    "IsNotIn",
    "IsNotNan",
    "IsNotNull",
    "IsNotNullNorNan",
    "IsNotZero",
    "IsNull",
    "IsNullOrNan",
    "IsPositive",
    "IsPositiveOrZero",
    "IsTrue",
    "IsUnique",
    "IsZero",
    "LinearScale",
    "LogarithmicScale",
    "Matches",
    "Metric",
    "MonomialScale",
    "NotInBins",
    "NotNull",
    "PrimaryKey",
    "PrimaryKeyNamed",
    "PrimaryKeyWhere",
    "References",
    "RowCountAnomaly",
    "Satisfies",
    "ScaleCategorizer",
    "Schema",
    "Select",
    "Sql",
    "Summary",
    "TableCountBetween",
    "TableCountEqual",
    "TableCountEqualOtherTable",
    "TableCountGreater",
    "Type",
    "Unique",
    "ValuesToBeBetween",
    "ValuesToBeInSet",
    "ValuesToContain",
    "ValuesToNotBeInSet",
]


class IsNull(Classifier):
    """Passes nulls, in a column of any type. NaN is not null.

    Args:
        column_names: Names, or `[column, verdict column]` pairs. By default, all columns that fit.
        on_missing_column: What happens when the table lacks a named column.
        on_wrong_type: What happens when a named column's type is not supported.
        on_wrong_value: What happens when a cell cannot be evaluated.
        tags: What operators and criteria select the classifier by.
        prefix: What goes before each verdict's name, in place of `@td.dq.`.
    """

    @strict
    def __init__(
        self,
        column_names: Columns | None = None,
        *,
        on_missing_column: Literal["ignore", "fail"] | None = None,
        on_wrong_type: Literal["ignore", "fail"] | None = None,
        on_wrong_value: Literal["ignore", "fail"] | None = None,
        tags: Names | None = None,
        prefix: str | None = None,
    ) -> None:
        self._set(
            "is_null",
            given(
                column_names=column_names,
                on_missing_column=on_missing_column,
                on_wrong_type=on_wrong_type,
                on_wrong_value=on_wrong_value,
                tags=tags,
                prefix=prefix,
            ),
        )


class IsNotNull(Classifier):
    """Fails nulls, in a column of any type. NaN is not null.

    Args:
        column_names: Names, or `[column, verdict column]` pairs. By default, all columns that fit.
        on_missing_column: What happens when the table lacks a named column.
        on_wrong_type: What happens when a named column's type is not supported.
        on_wrong_value: What happens when a cell cannot be evaluated.
        tags: What operators and criteria select the classifier by.
        prefix: What goes before each verdict's name, in place of `@td.dq.`.
    """

    @strict
    def __init__(
        self,
        column_names: Columns | None = None,
        *,
        on_missing_column: Literal["ignore", "fail"] | None = None,
        on_wrong_type: Literal["ignore", "fail"] | None = None,
        on_wrong_value: Literal["ignore", "fail"] | None = None,
        tags: Names | None = None,
        prefix: str | None = None,
    ) -> None:
        self._set(
            "is_not_null",
            given(
                column_names=column_names,
                on_missing_column=on_missing_column,
                on_wrong_type=on_wrong_type,
                on_wrong_value=on_wrong_value,
                tags=tags,
                prefix=prefix,
            ),
        )


class IsNullOrNan(Classifier):
    """Passes nulls and NaNs, in a column of any type.

    Args:
        column_names: Names, or `[column, verdict column]` pairs. By default, all columns that fit.
        on_missing_column: What happens when the table lacks a named column.
        on_wrong_type: What happens when a named column's type is not supported.
        on_wrong_value: What happens when a cell cannot be evaluated.
        tags: What operators and criteria select the classifier by.
        prefix: What goes before each verdict's name, in place of `@td.dq.`.
    """

    @strict
    def __init__(
        self,
        column_names: Columns | None = None,
        *,
        on_missing_column: Literal["ignore", "fail"] | None = None,
        on_wrong_type: Literal["ignore", "fail"] | None = None,
        on_wrong_value: Literal["ignore", "fail"] | None = None,
        tags: Names | None = None,
        prefix: str | None = None,
    ) -> None:
        self._set(
            "is_null_or_nan",
            given(
                column_names=column_names,
                on_missing_column=on_missing_column,
                on_wrong_type=on_wrong_type,
                on_wrong_value=on_wrong_value,
                tags=tags,
                prefix=prefix,
            ),
        )


class IsNotNullNorNan(Classifier):
    """Fails nulls and NaNs, in a column of any type.

    Args:
        column_names: Names, or `[column, verdict column]` pairs. By default, all columns that fit.
        on_missing_column: What happens when the table lacks a named column.
        on_wrong_type: What happens when a named column's type is not supported.
        on_wrong_value: What happens when a cell cannot be evaluated.
        tags: What operators and criteria select the classifier by.
        prefix: What goes before each verdict's name, in place of `@td.dq.`.
    """

    @strict
    def __init__(
        self,
        column_names: Columns | None = None,
        *,
        on_missing_column: Literal["ignore", "fail"] | None = None,
        on_wrong_type: Literal["ignore", "fail"] | None = None,
        on_wrong_value: Literal["ignore", "fail"] | None = None,
        tags: Names | None = None,
        prefix: str | None = None,
    ) -> None:
        self._set(
            "is_not_null_nor_nan",
            given(
                column_names=column_names,
                on_missing_column=on_missing_column,
                on_wrong_type=on_wrong_type,
                on_wrong_value=on_wrong_value,
                tags=tags,
                prefix=prefix,
            ),
        )


class IsNan(Classifier):
    """Passes NaNs, in a column of floats. A null's verdict is null.

    Args:
        column_names: Names, or `[column, verdict column]` pairs. By default, all columns that fit.
        on_missing_column: What happens when the table lacks a named column.
        on_wrong_type: What happens when a named column's type is not supported.
        on_wrong_value: What happens when a cell cannot be evaluated.
        tags: What operators and criteria select the classifier by.
        prefix: What goes before each verdict's name, in place of `@td.dq.`.
    """

    @strict
    def __init__(
        self,
        column_names: Columns | None = None,
        *,
        on_missing_column: Literal["ignore", "fail"] | None = None,
        on_wrong_type: Literal["ignore", "fail"] | None = None,
        on_wrong_value: Literal["ignore", "fail"] | None = None,
        tags: Names | None = None,
        prefix: str | None = None,
    ) -> None:
        self._set(
            "is_nan",
            given(
                column_names=column_names,
                on_missing_column=on_missing_column,
                on_wrong_type=on_wrong_type,
                on_wrong_value=on_wrong_value,
                tags=tags,
                prefix=prefix,
            ),
        )


class IsNotNan(Classifier):
    """Fails NaNs, in a column of floats. A null's verdict is null.

    Args:
        column_names: Names, or `[column, verdict column]` pairs. By default, all columns that fit.
        on_missing_column: What happens when the table lacks a named column.
        on_wrong_type: What happens when a named column's type is not supported.
        on_wrong_value: What happens when a cell cannot be evaluated.
        tags: What operators and criteria select the classifier by.
        prefix: What goes before each verdict's name, in place of `@td.dq.`.
    """

    @strict
    def __init__(
        self,
        column_names: Columns | None = None,
        *,
        on_missing_column: Literal["ignore", "fail"] | None = None,
        on_wrong_type: Literal["ignore", "fail"] | None = None,
        on_wrong_value: Literal["ignore", "fail"] | None = None,
        tags: Names | None = None,
        prefix: str | None = None,
    ) -> None:
        self._set(
            "is_not_nan",
            given(
                column_names=column_names,
                on_missing_column=on_missing_column,
                on_wrong_type=on_wrong_type,
                on_wrong_value=on_wrong_value,
                tags=tags,
                prefix=prefix,
            ),
        )


class IsPositive(Classifier):
    """Passes numbers above zero.

    Args:
        column_names: Names, or `[column, verdict column]` pairs. By default, all columns that fit.
        on_missing_column: What happens when the table lacks a named column.
        on_wrong_type: What happens when a named column's type is not supported.
        on_wrong_value: What happens when a cell cannot be evaluated.
        tags: What operators and criteria select the classifier by.
        prefix: What goes before each verdict's name, in place of `@td.dq.`.
    """

    @strict
    def __init__(
        self,
        column_names: Columns | None = None,
        *,
        on_missing_column: Literal["ignore", "fail"] | None = None,
        on_wrong_type: Literal["ignore", "fail"] | None = None,
        on_wrong_value: Literal["ignore", "fail"] | None = None,
        tags: Names | None = None,
        prefix: str | None = None,
    ) -> None:
        self._set(
            "is_positive",
            given(
                column_names=column_names,
                on_missing_column=on_missing_column,
                on_wrong_type=on_wrong_type,
                on_wrong_value=on_wrong_value,
                tags=tags,
                prefix=prefix,
            ),
        )


class IsNegative(Classifier):
    """Passes numbers below zero.

    Args:
        column_names: Names, or `[column, verdict column]` pairs. By default, all columns that fit.
        on_missing_column: What happens when the table lacks a named column.
        on_wrong_type: What happens when a named column's type is not supported.
        on_wrong_value: What happens when a cell cannot be evaluated.
        tags: What operators and criteria select the classifier by.
        prefix: What goes before each verdict's name, in place of `@td.dq.`.
    """

    @strict
    def __init__(
        self,
        column_names: Columns | None = None,
        *,
        on_missing_column: Literal["ignore", "fail"] | None = None,
        on_wrong_type: Literal["ignore", "fail"] | None = None,
        on_wrong_value: Literal["ignore", "fail"] | None = None,
        tags: Names | None = None,
        prefix: str | None = None,
    ) -> None:
        self._set(
            "is_negative",
            given(
                column_names=column_names,
                on_missing_column=on_missing_column,
                on_wrong_type=on_wrong_type,
                on_wrong_value=on_wrong_value,
                tags=tags,
                prefix=prefix,
            ),
        )


class IsZero(Classifier):
    """Passes zero, of either sign.

    Args:
        column_names: Names, or `[column, verdict column]` pairs. By default, all columns that fit.
        on_missing_column: What happens when the table lacks a named column.
        on_wrong_type: What happens when a named column's type is not supported.
        on_wrong_value: What happens when a cell cannot be evaluated.
        tags: What operators and criteria select the classifier by.
        prefix: What goes before each verdict's name, in place of `@td.dq.`.
    """

    @strict
    def __init__(
        self,
        column_names: Columns | None = None,
        *,
        on_missing_column: Literal["ignore", "fail"] | None = None,
        on_wrong_type: Literal["ignore", "fail"] | None = None,
        on_wrong_value: Literal["ignore", "fail"] | None = None,
        tags: Names | None = None,
        prefix: str | None = None,
    ) -> None:
        self._set(
            "is_zero",
            given(
                column_names=column_names,
                on_missing_column=on_missing_column,
                on_wrong_type=on_wrong_type,
                on_wrong_value=on_wrong_value,
                tags=tags,
                prefix=prefix,
            ),
        )


class IsNotZero(Classifier):
    """Fails zero, of either sign.

    Args:
        column_names: Names, or `[column, verdict column]` pairs. By default, all columns that fit.
        on_missing_column: What happens when the table lacks a named column.
        on_wrong_type: What happens when a named column's type is not supported.
        on_wrong_value: What happens when a cell cannot be evaluated.
        tags: What operators and criteria select the classifier by.
        prefix: What goes before each verdict's name, in place of `@td.dq.`.
    """

    @strict
    def __init__(
        self,
        column_names: Columns | None = None,
        *,
        on_missing_column: Literal["ignore", "fail"] | None = None,
        on_wrong_type: Literal["ignore", "fail"] | None = None,
        on_wrong_value: Literal["ignore", "fail"] | None = None,
        tags: Names | None = None,
        prefix: str | None = None,
    ) -> None:
        self._set(
            "is_not_zero",
            given(
                column_names=column_names,
                on_missing_column=on_missing_column,
                on_wrong_type=on_wrong_type,
                on_wrong_value=on_wrong_value,
                tags=tags,
                prefix=prefix,
            ),
        )


class IsPositiveOrZero(Classifier):
    """Fails numbers below zero.

    Args:
        column_names: Names, or `[column, verdict column]` pairs. By default, all columns that fit.
        on_missing_column: What happens when the table lacks a named column.
        on_wrong_type: What happens when a named column's type is not supported.
        on_wrong_value: What happens when a cell cannot be evaluated.
        tags: What operators and criteria select the classifier by.
        prefix: What goes before each verdict's name, in place of `@td.dq.`.
    """

    @strict
    def __init__(
        self,
        column_names: Columns | None = None,
        *,
        on_missing_column: Literal["ignore", "fail"] | None = None,
        on_wrong_type: Literal["ignore", "fail"] | None = None,
        on_wrong_value: Literal["ignore", "fail"] | None = None,
        tags: Names | None = None,
        prefix: str | None = None,
    ) -> None:
        self._set(
            "is_positive_or_zero",
            given(
                column_names=column_names,
                on_missing_column=on_missing_column,
                on_wrong_type=on_wrong_type,
                on_wrong_value=on_wrong_value,
                tags=tags,
                prefix=prefix,
            ),
        )


class IsNegativeOrZero(Classifier):
    """Fails numbers above zero.

    Args:
        column_names: Names, or `[column, verdict column]` pairs. By default, all columns that fit.
        on_missing_column: What happens when the table lacks a named column.
        on_wrong_type: What happens when a named column's type is not supported.
        on_wrong_value: What happens when a cell cannot be evaluated.
        tags: What operators and criteria select the classifier by.
        prefix: What goes before each verdict's name, in place of `@td.dq.`.
    """

    @strict
    def __init__(
        self,
        column_names: Columns | None = None,
        *,
        on_missing_column: Literal["ignore", "fail"] | None = None,
        on_wrong_type: Literal["ignore", "fail"] | None = None,
        on_wrong_value: Literal["ignore", "fail"] | None = None,
        tags: Names | None = None,
        prefix: str | None = None,
    ) -> None:
        self._set(
            "is_negative_or_zero",
            given(
                column_names=column_names,
                on_missing_column=on_missing_column,
                on_wrong_type=on_wrong_type,
                on_wrong_value=on_wrong_value,
                tags=tags,
                prefix=prefix,
            ),
        )


class IsTrue(Classifier):
    """Passes `true`, in a column of booleans.

    Args:
        column_names: Names, or `[column, verdict column]` pairs. By default, all columns that fit.
        on_missing_column: What happens when the table lacks a named column.
        on_wrong_type: What happens when a named column's type is not supported.
        on_wrong_value: What happens when a cell cannot be evaluated.
        tags: What operators and criteria select the classifier by.
        prefix: What goes before each verdict's name, in place of `@td.dq.`.
    """

    @strict
    def __init__(
        self,
        column_names: Columns | None = None,
        *,
        on_missing_column: Literal["ignore", "fail"] | None = None,
        on_wrong_type: Literal["ignore", "fail"] | None = None,
        on_wrong_value: Literal["ignore", "fail"] | None = None,
        tags: Names | None = None,
        prefix: str | None = None,
    ) -> None:
        self._set(
            "is_true",
            given(
                column_names=column_names,
                on_missing_column=on_missing_column,
                on_wrong_type=on_wrong_type,
                on_wrong_value=on_wrong_value,
                tags=tags,
                prefix=prefix,
            ),
        )


class IsFalse(Classifier):
    """Passes `false`, in a column of booleans.

    Args:
        column_names: Names, or `[column, verdict column]` pairs. By default, all columns that fit.
        on_missing_column: What happens when the table lacks a named column.
        on_wrong_type: What happens when a named column's type is not supported.
        on_wrong_value: What happens when a cell cannot be evaluated.
        tags: What operators and criteria select the classifier by.
        prefix: What goes before each verdict's name, in place of `@td.dq.`.
    """

    @strict
    def __init__(
        self,
        column_names: Columns | None = None,
        *,
        on_missing_column: Literal["ignore", "fail"] | None = None,
        on_wrong_type: Literal["ignore", "fail"] | None = None,
        on_wrong_value: Literal["ignore", "fail"] | None = None,
        tags: Names | None = None,
        prefix: str | None = None,
    ) -> None:
        self._set(
            "is_false",
            given(
                column_names=column_names,
                on_missing_column=on_missing_column,
                on_wrong_type=on_wrong_type,
                on_wrong_value=on_wrong_value,
                tags=tags,
                prefix=prefix,
            ),
        )


class IsBetween(Classifier):
    """Passes numbers, dates, times or text within a range.

    Args:
        column_names: Names, or `[column, verdict column]` pairs. By default, all columns that fit.
        min_val: The lower bound. Leave it out for none.
        max_val: The upper bound. Leave it out for none.
        closed_on: Which bounds belong to the range.
        on_missing_column: What happens when the table lacks a named column.
        on_wrong_type: What happens when a named column's type is not supported.
        on_wrong_value: What happens when a cell cannot be evaluated.
        tags: What operators and criteria select the classifier by.
        prefix: What goes before each verdict's name, in place of `@td.dq.`.
    """

    @strict
    def __init__(
        self,
        column_names: Columns | None = None,
        *,
        min_val: Value | None = None,
        max_val: Value | None = None,
        closed_on: Literal["both", "lower", "upper", "none"] = "both",
        on_missing_column: Literal["ignore", "fail"] | None = None,
        on_wrong_type: Literal["ignore", "fail"] | None = None,
        on_wrong_value: Literal["ignore", "fail"] | None = None,
        tags: Names | None = None,
        prefix: str | None = None,
    ) -> None:
        self._set(
            "is_between",
            given(
                column_names=column_names,
                min_val=min_val,
                max_val=max_val,
                closed_on=closed_on,
                on_missing_column=on_missing_column,
                on_wrong_type=on_wrong_type,
                on_wrong_value=on_wrong_value,
                tags=tags,
                prefix=prefix,
            ),
        )


class IsNotBetween(Classifier):
    """Fails numbers, dates, times or text within a range.

    Args:
        column_names: Names, or `[column, verdict column]` pairs. By default, all columns that fit.
        min_val: The lower bound. Leave it out for none.
        max_val: The upper bound. Leave it out for none.
        closed_on: Which bounds belong to the range.
        on_missing_column: What happens when the table lacks a named column.
        on_wrong_type: What happens when a named column's type is not supported.
        on_wrong_value: What happens when a cell cannot be evaluated.
        tags: What operators and criteria select the classifier by.
        prefix: What goes before each verdict's name, in place of `@td.dq.`.
    """

    @strict
    def __init__(
        self,
        column_names: Columns | None = None,
        *,
        min_val: Value | None = None,
        max_val: Value | None = None,
        closed_on: Literal["both", "lower", "upper", "none"] = "both",
        on_missing_column: Literal["ignore", "fail"] | None = None,
        on_wrong_type: Literal["ignore", "fail"] | None = None,
        on_wrong_value: Literal["ignore", "fail"] | None = None,
        tags: Names | None = None,
        prefix: str | None = None,
    ) -> None:
        self._set(
            "is_not_between",
            given(
                column_names=column_names,
                min_val=min_val,
                max_val=max_val,
                closed_on=closed_on,
                on_missing_column=on_missing_column,
                on_wrong_type=on_wrong_type,
                on_wrong_value=on_wrong_value,
                tags=tags,
                prefix=prefix,
            ),
        )


class IsIn(Classifier):
    """Passes the listed numbers, dates, times, text or booleans. Null and NaN may be listed.

    Args:
        column_names: Names, or `[column, verdict column]` pairs. By default, all columns that fit.
        values: The members of the set.
        on_missing_column: What happens when the table lacks a named column.
        on_wrong_type: What happens when a named column's type is not supported.
        on_wrong_value: What happens when a cell cannot be evaluated.
        tags: What operators and criteria select the classifier by.
        prefix: What goes before each verdict's name, in place of `@td.dq.`.
    """

    @strict
    def __init__(
        self,
        column_names: Columns | None = None,
        *,
        values: Iterable[Value],
        on_missing_column: Literal["ignore", "fail"] | None = None,
        on_wrong_type: Literal["ignore", "fail"] | None = None,
        on_wrong_value: Literal["ignore", "fail"] | None = None,
        tags: Names | None = None,
        prefix: str | None = None,
    ) -> None:
        self._set(
            "is_in",
            given(
                column_names=column_names,
                values=values,
                on_missing_column=on_missing_column,
                on_wrong_type=on_wrong_type,
                on_wrong_value=on_wrong_value,
                tags=tags,
                prefix=prefix,
            ),
        )


class IsNotIn(Classifier):
    """Fails the listed numbers, dates, times, text or booleans. Null and NaN may be listed.

    Args:
        column_names: Names, or `[column, verdict column]` pairs. By default, all columns that fit.
        values: The members of the set.
        on_missing_column: What happens when the table lacks a named column.
        on_wrong_type: What happens when a named column's type is not supported.
        on_wrong_value: What happens when a cell cannot be evaluated.
        tags: What operators and criteria select the classifier by.
        prefix: What goes before each verdict's name, in place of `@td.dq.`.
    """

    @strict
    def __init__(
        self,
        column_names: Columns | None = None,
        *,
        values: Iterable[Value],
        on_missing_column: Literal["ignore", "fail"] | None = None,
        on_wrong_type: Literal["ignore", "fail"] | None = None,
        on_wrong_value: Literal["ignore", "fail"] | None = None,
        tags: Names | None = None,
        prefix: str | None = None,
    ) -> None:
        self._set(
            "is_not_in",
            given(
                column_names=column_names,
                values=values,
                on_missing_column=on_missing_column,
                on_wrong_type=on_wrong_type,
                on_wrong_value=on_wrong_value,
                tags=tags,
                prefix=prefix,
            ),
        )


class Matches(Classifier):
    """Passes text in which a pattern is found.

    Args:
        column_names: Names, or `[column, verdict column]` pairs. By default, all columns that fit.
        pattern: A regular expression, searched for anywhere in the value: anchor it with `^` and
            `$`.
        on_missing_column: What happens when the table lacks a named column.
        on_wrong_type: What happens when a named column's type is not supported.
        on_wrong_value: What happens when a cell cannot be evaluated.
        tags: What operators and criteria select the classifier by.
        prefix: What goes before each verdict's name, in place of `@td.dq.`.
    """

    @strict
    def __init__(
        self,
        column_names: Columns | None = None,
        *,
        pattern: str,
        on_missing_column: Literal["ignore", "fail"] | None = None,
        on_wrong_type: Literal["ignore", "fail"] | None = None,
        on_wrong_value: Literal["ignore", "fail"] | None = None,
        tags: Names | None = None,
        prefix: str | None = None,
    ) -> None:
        self._set(
            "matches",
            given(
                column_names=column_names,
                pattern=pattern,
                on_missing_column=on_missing_column,
                on_wrong_type=on_wrong_type,
                on_wrong_value=on_wrong_value,
                tags=tags,
                prefix=prefix,
            ),
        )


class DoesNotMatch(Classifier):
    """Fails text in which a pattern is found.

    Args:
        column_names: Names, or `[column, verdict column]` pairs. By default, all columns that fit.
        pattern: A regular expression, searched for anywhere in the value: anchor it with `^` and
            `$`.
        on_missing_column: What happens when the table lacks a named column.
        on_wrong_type: What happens when a named column's type is not supported.
        on_wrong_value: What happens when a cell cannot be evaluated.
        tags: What operators and criteria select the classifier by.
        prefix: What goes before each verdict's name, in place of `@td.dq.`.
    """

    @strict
    def __init__(
        self,
        column_names: Columns | None = None,
        *,
        pattern: str,
        on_missing_column: Literal["ignore", "fail"] | None = None,
        on_wrong_type: Literal["ignore", "fail"] | None = None,
        on_wrong_value: Literal["ignore", "fail"] | None = None,
        tags: Names | None = None,
        prefix: str | None = None,
    ) -> None:
        self._set(
            "does_not_match",
            given(
                column_names=column_names,
                pattern=pattern,
                on_missing_column=on_missing_column,
                on_wrong_type=on_wrong_type,
                on_wrong_value=on_wrong_value,
                tags=tags,
                prefix=prefix,
            ),
        )


class HasLength(Classifier):
    """Passes text whose number of Unicode code points is within a range.

    Args:
        column_names: Names, or `[column, verdict column]` pairs. By default, all columns that fit.
        min_len: The fewest Unicode code points.
        max_len: The most Unicode code points.
        on_missing_column: What happens when the table lacks a named column.
        on_wrong_type: What happens when a named column's type is not supported.
        on_wrong_value: What happens when a cell cannot be evaluated.
        tags: What operators and criteria select the classifier by.
        prefix: What goes before each verdict's name, in place of `@td.dq.`.
    """

    @strict
    def __init__(
        self,
        column_names: Columns | None = None,
        *,
        min_len: int | None = None,
        max_len: int | None = None,
        on_missing_column: Literal["ignore", "fail"] | None = None,
        on_wrong_type: Literal["ignore", "fail"] | None = None,
        on_wrong_value: Literal["ignore", "fail"] | None = None,
        tags: Names | None = None,
        prefix: str | None = None,
    ) -> None:
        self._set(
            "has_length",
            given(
                column_names=column_names,
                min_len=min_len,
                max_len=max_len,
                on_missing_column=on_missing_column,
                on_wrong_type=on_wrong_type,
                on_wrong_value=on_wrong_value,
                tags=tags,
                prefix=prefix,
            ),
        )


class ScaleCategorizer(Classifier):
    """Gives each number its bin on a `Scale`. Its verdicts are named `<column>_category`.

    Args:
        column_names: Names, or `[column, verdict column]` pairs. By default, all columns that fit.
        scale: How the numbers are cut into bins.
        on_missing_column: What happens when the table lacks a named column.
        on_wrong_type: What happens when a named column's type is not supported.
        on_wrong_value: What happens when a cell cannot be evaluated.
        tags: What operators and criteria select the classifier by.
        prefix: What goes before each verdict's name, in place of `@td.dq.`.
    """

    @strict
    def __init__(
        self,
        column_names: Columns | None = None,
        *,
        scale: Scale,
        on_missing_column: Literal["ignore", "fail"] | None = None,
        on_wrong_type: Literal["ignore", "fail"] | None = None,
        on_wrong_value: Literal["ignore", "fail"] | None = None,
        tags: Names | None = None,
        prefix: str | None = None,
    ) -> None:
        self._set(
            "scale_categorizer",
            given(
                column_names=column_names,
                scale=scale,
                on_missing_column=on_missing_column,
                on_wrong_type=on_wrong_type,
                on_wrong_value=on_wrong_value,
                tags=tags,
                prefix=prefix,
            ),
        )


class Satisfies(Classifier):
    """Passes a row for which an SQL condition is true. It works only in a project's run.

    Args:
        name: The verdict's name; for `custom`, the name under which the classifier is registered.
        condition: One SQL expression over the row's columns, such as `shipped >= ordered`.
        on_missing_column: What happens when the table lacks a named column.
        on_wrong_type: What happens when a named column's type is not supported.
        on_wrong_value: What happens when a cell cannot be evaluated.
        tags: What operators and criteria select the classifier by.
        prefix: What goes before each verdict's name, in place of `@td.dq.`.
    """

    @strict
    def __init__(
        self,
        name: str,
        condition: str,
        *,
        on_missing_column: Literal["ignore", "fail"] | None = None,
        on_wrong_type: Literal["ignore", "fail"] | None = None,
        on_wrong_value: Literal["ignore", "fail"] | None = None,
        tags: Names | None = None,
        prefix: str | None = None,
    ) -> None:
        self._set(
            "satisfies",
            given(
                name=name,
                condition=condition,
                on_missing_column=on_missing_column,
                on_wrong_type=on_wrong_type,
                on_wrong_value=on_wrong_value,
                tags=tags,
                prefix=prefix,
            ),
        )


class IsUnique(Classifier):
    """Passes the first row of each key, and fails the others. All the columns make one key. It
    works only in a project's run.

    Args:
        column_names: The columns that make the key together.
        name: The verdict's name; for `custom`, the name under which the classifier is registered.
        on_missing_column: What happens when the table lacks a named column.
        on_wrong_type: What happens when a named column's type is not supported.
        on_wrong_value: What happens when a cell cannot be evaluated.
        tags: What operators and criteria select the classifier by.
        prefix: What goes before each verdict's name, in place of `@td.dq.`.
    """

    @strict
    def __init__(
        self,
        column_names: Columns,
        *,
        name: str | None = None,
        on_missing_column: Literal["ignore", "fail"] | None = None,
        on_wrong_type: Literal["ignore", "fail"] | None = None,
        on_wrong_value: Literal["ignore", "fail"] | None = None,
        tags: Names | None = None,
        prefix: str | None = None,
    ) -> None:
        self._set(
            "is_unique",
            given(
                column_names=column_names,
                name=name,
                on_missing_column=on_missing_column,
                on_wrong_type=on_wrong_type,
                on_wrong_value=on_wrong_value,
                tags=tags,
                prefix=prefix,
            ),
        )


class References(Classifier):
    """Passes a row whose key is in another table. It works only in a project's run.

    Args:
        column: A column, or a list of them for a compound key.
        target_table: The table that must hold each key.
        target_column: Its key, with as many parts as `column`.
        name: The verdict's name; for `custom`, the name under which the classifier is registered.
        on_missing_column: What happens when the table lacks a named column.
        on_wrong_type: What happens when a named column's type is not supported.
        on_wrong_value: What happens when a cell cannot be evaluated.
        tags: What operators and criteria select the classifier by.
        prefix: What goes before each verdict's name, in place of `@td.dq.`.
    """

    @strict
    def __init__(
        self,
        column: Names,
        target_table: str,
        target_column: Names,
        *,
        name: str | None = None,
        on_missing_column: Literal["ignore", "fail"] | None = None,
        on_wrong_type: Literal["ignore", "fail"] | None = None,
        on_wrong_value: Literal["ignore", "fail"] | None = None,
        tags: Names | None = None,
        prefix: str | None = None,
    ) -> None:
        self._set(
            "references",
            given(
                column=column,
                target_table=target_table,
                target_column=target_column,
                name=name,
                on_missing_column=on_missing_column,
                on_wrong_type=on_wrong_type,
                on_wrong_value=on_wrong_value,
                tags=tags,
                prefix=prefix,
            ),
        )


class LinearScale(Scale):
    """Bins of one width.

    Args:
        min_val: Where the first bin starts.
        max_val: Where the last bin ends.
        bins: The number of bins, from 1 to 100.
        use_bin_zero: Puts the minimum alone in bin 0.
    """

    @strict
    def __init__(
        self, min_val: Number, max_val: Number, *, bins: int = 100, use_bin_zero: bool = False
    ) -> None:
        self._set(
            "linear", given(min_val=min_val, max_val=max_val, bins=bins, use_bin_zero=use_bin_zero)
        )


class IdentityScale(Scale):
    """A bin for each integer.

    Args:
        min_val: Where the first bin starts.
        max_val: Where the last bin ends.
        use_bin_zero: Puts the minimum alone in bin 0.
    """

    @strict
    def __init__(self, min_val: Number, max_val: Number, *, use_bin_zero: bool = False) -> None:
        self._set("identity", given(min_val=min_val, max_val=max_val, use_bin_zero=use_bin_zero))


class MonomialScale(Scale):
    """Bins of one width after taking a root.

    Args:
        min_val: Where the first bin starts.
        max_val: Where the last bin ends.
        power: Which root is taken. It must be above zero.
        bins: The number of bins, from 1 to 100.
        use_bin_zero: Puts the minimum alone in bin 0.
    """

    @strict
    def __init__(
        self,
        min_val: Number,
        max_val: Number,
        power: Number,
        *,
        bins: int = 100,
        use_bin_zero: bool = False,
    ) -> None:
        self._set(
            "monomial",
            given(
                min_val=min_val, max_val=max_val, bins=bins, power=power, use_bin_zero=use_bin_zero
            ),
        )


class ExponentialScale(Scale):
    """Bins that widen upward by one ratio.

    Args:
        min_val: Where the first bin starts.
        max_val: Where the last bin ends.
        bins: The number of bins, from 1 to 100.
        use_bin_zero: Puts the minimum alone in bin 0.
    """

    @strict
    def __init__(
        self, min_val: Number, max_val: Number, *, bins: int = 100, use_bin_zero: bool = False
    ) -> None:
        self._set(
            "exponential",
            given(min_val=min_val, max_val=max_val, bins=bins, use_bin_zero=use_bin_zero),
        )


class LogarithmicScale(Scale):
    """Bins that narrow upward.

    Args:
        min_val: Where the first bin starts.
        max_val: Where the last bin ends.
        bins: The number of bins, from 1 to 100.
        base: Above 0 and not 1. The default is e.
        use_bin_zero: Puts the minimum alone in bin 0.
    """

    @strict
    def __init__(
        self,
        min_val: Number,
        max_val: Number,
        *,
        bins: int = 100,
        base: Number | None = None,
        use_bin_zero: bool = False,
    ) -> None:
        self._set(
            "logarithmic",
            given(
                min_val=min_val, max_val=max_val, bins=bins, base=base, use_bin_zero=use_bin_zero
            ),
        )


class AllOk(Criteria):
    """Selects a row when every boolean verdict in scope passes.

    Args:
        tags: Reads only the classifiers that carry one of these tags.
        none_is_ok: Counts a null verdict as a pass.
        nan_is_ok: Counts a NaN verdict as a pass.
    """

    @strict
    def __init__(
        self, *, tags: Names | None = None, none_is_ok: bool = False, nan_is_ok: bool = False
    ) -> None:
        self._set("all_ok", given(tags=tags, none_is_ok=none_is_ok, nan_is_ok=nan_is_ok))


class AnyFailed(Criteria):
    """Selects a row when some boolean verdict in scope does not pass.

    Args:
        tags: Reads only the classifiers that carry one of these tags.
        none_is_ok: Counts a null verdict as a pass.
        nan_is_ok: Counts a NaN verdict as a pass.
    """

    @strict
    def __init__(
        self, *, tags: Names | None = None, none_is_ok: bool = False, nan_is_ok: bool = False
    ) -> None:
        self._set("any_failed", given(tags=tags, none_is_ok=none_is_ok, nan_is_ok=nan_is_ok))


class InBins(Criteria):
    """Selects a row when its bin is listed.

    Args:
        column_name: A categorizer's verdict, with or without its prefix.
        bins: Numbers from 0 to 100, `none`, `nan`, `underflow` and `overflow`.
        tags: Reads only the classifiers that carry one of these tags.
    """

    @strict
    def __init__(
        self,
        column_name: str,
        bins: Iterable[Literal["none", "nan", "underflow", "overflow"]],
        *,
        tags: Names | None = None,
    ) -> None:
        self._set("in_bins", given(column_name=column_name, bins=bins, tags=tags))


class NotInBins(Criteria):
    """Selects a row when its bin is not listed.

    Args:
        column_name: A categorizer's verdict, with or without its prefix.
        bins: Numbers from 0 to 100, `none`, `nan`, `underflow` and `overflow`.
        tags: Reads only the classifiers that carry one of these tags.
    """

    @strict
    def __init__(
        self,
        column_name: str,
        bins: Iterable[Literal["none", "nan", "underflow", "overflow"]],
        *,
        tags: Names | None = None,
    ) -> None:
        self._set("not_in_bins", given(column_name=column_name, bins=bins, tags=tags))


class Enrich(Operator):
    """Adds the verdict columns to the checked table.

    Args:
        mode: Whether runs replace the derived table or append to it. By default, as the checked
            table.
        to_table: Writes all rows with their verdicts here, and leaves the checked table as it is.
        tags: Reads only the classifiers that carry one of these tags.
    """

    @strict
    def __init__(
        self,
        *,
        mode: Literal["replace", "append"] | None = None,
        to_table: str | None = None,
        tags: Names | None = None,
    ) -> None:
        self._set("enrich", given(mode=mode, to_table=to_table, tags=tags))


class Summary(Operator):
    """Writes a table of counts, with a row for each verdict column.

    Args:
        mode: Whether runs replace the derived table or append to it. By default, as the checked
            table.
        table: Its name, which by default is `<checked table>_dq_summary`.
        tags: Reads only the classifiers that carry one of these tags.
    """

    @strict
    def __init__(
        self,
        *,
        mode: Literal["replace", "append"] | None = None,
        table: str | None = None,
        tags: Names | None = None,
    ) -> None:
        self._set("summary", given(mode=mode, table=table, tags=tags))


class Filter(Operator):
    """Removes the selected rows from the checked table.

    Args:
        criteria: Which rows are removed.
        mode: Whether runs replace the derived table or append to it. By default, as the checked
            table.
        to_table: Keeps the removed rows in this table.
        include_quality_columns: Which verdict columns follow the data columns in `to_table`.
        tags: Reads only the classifiers that carry one of these tags.
    """

    @strict
    def __init__(
        self,
        criteria: Criteria,
        *,
        mode: Literal["replace", "append"] | None = None,
        to_table: str | None = None,
        include_quality_columns: Literal["none", "criteria", "all"] = "none",
        tags: Names | None = None,
    ) -> None:
        self._set(
            "filter",
            given(
                mode=mode,
                criteria=criteria,
                to_table=to_table,
                include_quality_columns=include_quality_columns,
                tags=tags,
            ),
        )


class Select(Operator):
    """Copies the selected rows to another table.

    Args:
        criteria: Which rows are copied.
        to_table: The table that they are copied to.
        mode: Whether runs replace the derived table or append to it. By default, as the checked
            table.
        include_quality_columns: Which verdict columns follow the data columns in `to_table`.
        tags: Reads only the classifiers that carry one of these tags.
    """

    @strict
    def __init__(
        self,
        criteria: Criteria,
        to_table: str,
        *,
        mode: Literal["replace", "append"] | None = None,
        include_quality_columns: Literal["none", "criteria", "all"] = "none",
        tags: Names | None = None,
    ) -> None:
        self._set(
            "select",
            given(
                mode=mode,
                criteria=criteria,
                to_table=to_table,
                include_quality_columns=include_quality_columns,
                tags=tags,
            ),
        )


class Fail(Operator):
    """Stops the whole transaction when too many rows are selected.

    Args:
        criteria: Which rows are counted.
        threshold: How many of them stop the transaction.
        per: With `file`, the threshold also applies to each input file by itself.
        tags: Reads only the classifiers that carry one of these tags.
    """

    @strict
    def __init__(
        self,
        criteria: Criteria,
        threshold: Threshold,
        *,
        per: Literal["table", "file"] | None = None,
        tags: Names | None = None,
    ) -> None:
        self._set("fail", given(criteria=criteria, threshold=threshold, per=per, tags=tags))


class PrimaryKeyNamed(Expectation):
    """A key is never null and never repeats.

    Args:
        column: A column or a BigQuery expression, or a list of them for a compound key.
        name: What reports and offending rows call it.
        where: A condition in BigQuery's SQL that chooses the rows under test.
        threshold: It passes while `rejected / total` is less than this fraction: 0.02 is 2%.
        criticality: What a failure does to the transaction.
        scope: Whether it judges all the rows of an appended table, or only those that a run adds.
    """

    @strict
    def __init__(
        self,
        column: Names,
        *,
        name: str | None = None,
        where: str | None = None,
        threshold: float = 0.0,
        criticality: Literal["critical", "warning"] = "critical",
        scope: Literal["all_rows", "new_rows"] | None = None,
    ) -> None:
        self._set(
            "primarykey_named",
            given(
                column=column,
                name=name,
                where=where,
                threshold=threshold,
                criticality=criticality,
                scope=scope,
            ),
        )


class PrimaryKey(Expectation):
    """As `PrimaryKeyNamed`, for the column whose name starts with `PK` or whose `description`, in
    its Arrow field's metadata, holds `#PK`.

    Args:
        name: What reports and offending rows call it.
        where: A condition in BigQuery's SQL that chooses the rows under test.
        threshold: It passes while `rejected / total` is less than this fraction: 0.02 is 2%.
        criticality: What a failure does to the transaction.
        scope: Whether it judges all the rows of an appended table, or only those that a run adds.
    """

    @strict
    def __init__(
        self,
        *,
        name: str | None = None,
        where: str | None = None,
        threshold: float = 0.0,
        criticality: Literal["critical", "warning"] = "critical",
        scope: Literal["all_rows", "new_rows"] | None = None,
    ) -> None:
        self._set(
            "primarykey",
            given(
                name=name, where=where, threshold=threshold, criticality=criticality, scope=scope
            ),
        )


class PrimaryKeyWhere(Expectation):
    """As `PrimaryKey`, among the rows that meet a condition.

    Args:
        where_clause: Chooses the rows, as `WHERE kg > 0` does.
        name: What reports and offending rows call it.
        where: A condition in BigQuery's SQL that chooses the rows under test.
        threshold: It passes while `rejected / total` is less than this fraction: 0.02 is 2%.
        criticality: What a failure does to the transaction.
        scope: Whether it judges all the rows of an appended table, or only those that a run adds.
    """

    @strict
    def __init__(
        self,
        where_clause: str,
        *,
        name: str | None = None,
        where: str | None = None,
        threshold: float = 0.0,
        criticality: Literal["critical", "warning"] = "critical",
        scope: Literal["all_rows", "new_rows"] | None = None,
    ) -> None:
        self._set(
            "primarykey_where",
            given(
                where_clause=where_clause,
                name=name,
                where=where,
                threshold=threshold,
                criticality=criticality,
                scope=scope,
            ),
        )


class ForeignKey(Expectation):
    """Every key without a null part is in another table.

    Args:
        column: A column or a BigQuery expression, or a list of them for a compound key.
        target_table: The table that must hold each key.
        target_column: Its key, with as many parts as `column`.
        name: What reports and offending rows call it.
        where: A condition in BigQuery's SQL that chooses the rows under test.
        threshold: It passes while `rejected / total` is less than this fraction: 0.02 is 2%.
        criticality: What a failure does to the transaction.
        scope: Whether it judges all the rows of an appended table, or only those that a run adds.
    """

    @strict
    def __init__(
        self,
        column: Names,
        target_table: str,
        target_column: Names,
        *,
        name: str | None = None,
        where: str | None = None,
        threshold: float = 0.0,
        criticality: Literal["critical", "warning"] = "critical",
        scope: Literal["all_rows", "new_rows"] | None = None,
    ) -> None:
        self._set(
            "foreignkey",
            given(
                column=column,
                target_table=target_table,
                target_column=target_column,
                name=name,
                where=where,
                threshold=threshold,
                criticality=criticality,
                scope=scope,
            ),
        )


class ForeignKeyWhere(Expectation):
    """As `ForeignKey`, among the rows that meet a condition.

    Args:
        column: A column or a BigQuery expression, or a list of them for a compound key.
        filter_condition: Chooses the rows, as `and kg > 0` does.
        target_table: The table that must hold each key.
        target_column: Its key, with as many parts as `column`.
        name: What reports and offending rows call it.
        where: A condition in BigQuery's SQL that chooses the rows under test.
        threshold: It passes while `rejected / total` is less than this fraction: 0.02 is 2%.
        criticality: What a failure does to the transaction.
        scope: Whether it judges all the rows of an appended table, or only those that a run adds.
    """

    @strict
    def __init__(
        self,
        column: Names,
        filter_condition: str,
        target_table: str,
        target_column: Names,
        *,
        name: str | None = None,
        where: str | None = None,
        threshold: float = 0.0,
        criticality: Literal["critical", "warning"] = "critical",
        scope: Literal["all_rows", "new_rows"] | None = None,
    ) -> None:
        self._set(
            "foreignkey_where",
            given(
                column=column,
                filter_condition=filter_condition,
                target_table=target_table,
                target_column=target_column,
                name=name,
                where=where,
                threshold=threshold,
                criticality=criticality,
                scope=scope,
            ),
        )


class EveryDaySince(Expectation):
    """Every day has rows.

    Args:
        column: A column of dates or timestamps, or a BigQuery expression.
        start_date: The first day: `2025-01-31`, or such as `current_date - 30`.
        end_date: The last day, in place of today.
        exception: Days that are not checked.
        minimum: The fewest rows that a day may have. The default is 1.
        name: What reports and offending rows call it.
        where: A condition in BigQuery's SQL that chooses the rows under test.
        threshold: It passes while `rejected / total` is less than this fraction: 0.02 is 2%.
        criticality: What a failure does to the transaction.
        scope: Whether it judges all the rows of an appended table, or only those that a run adds.
    """

    @strict
    def __init__(
        self,
        column: str,
        start_date: Day,
        *,
        end_date: Day | None = None,
        exception: Iterable[Day] | None = None,
        minimum: int | None = None,
        name: str | None = None,
        where: str | None = None,
        threshold: float = 0.0,
        criticality: Literal["critical", "warning"] = "critical",
        scope: Literal["all_rows", "new_rows"] | None = None,
    ) -> None:
        self._set(
            "everyday_since",
            given(
                column=column,
                start_date=start_date,
                end_date=end_date,
                exception=exception,
                minimum=minimum,
                name=name,
                where=where,
                threshold=threshold,
                criticality=criticality,
                scope=scope,
            ),
        )


class EveryWeekSince(Expectation):
    """Every seventh day has rows, and no other day has.

    Args:
        column: A column of dates or timestamps, or a BigQuery expression.
        start_date: The first day: `2025-01-31`, or such as `current_date - 30`.
        end_date: The last day, in place of today.
        exception: Days that are not checked.
        minimum: The fewest rows that a day may have. The default is 1.
        name: What reports and offending rows call it.
        where: A condition in BigQuery's SQL that chooses the rows under test.
        threshold: It passes while `rejected / total` is less than this fraction: 0.02 is 2%.
        criticality: What a failure does to the transaction.
        scope: Whether it judges all the rows of an appended table, or only those that a run adds.
    """

    @strict
    def __init__(
        self,
        column: str,
        start_date: Day,
        *,
        end_date: Day | None = None,
        exception: Iterable[Day] | None = None,
        minimum: int | None = None,
        name: str | None = None,
        where: str | None = None,
        threshold: float = 0.0,
        criticality: Literal["critical", "warning"] = "critical",
        scope: Literal["all_rows", "new_rows"] | None = None,
    ) -> None:
        self._set(
            "everyweek_since",
            given(
                column=column,
                start_date=start_date,
                end_date=end_date,
                exception=exception,
                minimum=minimum,
                name=name,
                where=where,
                threshold=threshold,
                criticality=criticality,
                scope=scope,
            ),
        )


class EveryMonthSince(Expectation):
    """The same day of every month has rows, and no other day has. A month that is too short for
    that day has them on its last.

    Args:
        column: A column of dates or timestamps, or a BigQuery expression.
        start_date: The first day: `2025-01-31`, or such as `current_date - 30`.
        end_date: The last day, in place of today.
        exception: Days that are not checked.
        minimum: The fewest rows that a day may have. The default is 1.
        name: What reports and offending rows call it.
        where: A condition in BigQuery's SQL that chooses the rows under test.
        threshold: It passes while `rejected / total` is less than this fraction: 0.02 is 2%.
        criticality: What a failure does to the transaction.
        scope: Whether it judges all the rows of an appended table, or only those that a run adds.
    """

    @strict
    def __init__(
        self,
        column: str,
        start_date: Day,
        *,
        end_date: Day | None = None,
        exception: Iterable[Day] | None = None,
        minimum: int | None = None,
        name: str | None = None,
        where: str | None = None,
        threshold: float = 0.0,
        criticality: Literal["critical", "warning"] = "critical",
        scope: Literal["all_rows", "new_rows"] | None = None,
    ) -> None:
        self._set(
            "everymonth_since",
            given(
                column=column,
                start_date=start_date,
                end_date=end_date,
                exception=exception,
                minimum=minimum,
                name=name,
                where=where,
                threshold=threshold,
                criticality=criticality,
                scope=scope,
            ),
        )


class EveryDayIncreasingSince(Expectation):
    """The table's row count never drops from one day to the next.

    Args:
        start_date: The first day: `2025-01-31`, or such as `current_date - 30`.
        value: The first day: `2025-01-31`, or such as `current_date - 30`.
        column: Compares the rows of the dates in this column, in place of earlier runs.
        name: What reports and offending rows call it.
        where: A condition in BigQuery's SQL that chooses the rows under test.
        threshold: It passes while `rejected / total` is less than this fraction: 0.02 is 2%.
        criticality: What a failure does to the transaction.
        scope: Whether it judges all the rows of an appended table, or only those that a run adds.
    """

    @strict
    def __init__(
        self,
        start_date: Day,
        value: Day,
        *,
        column: str | None = None,
        name: str | None = None,
        where: str | None = None,
        threshold: float = 0.0,
        criticality: Literal["critical", "warning"] = "critical",
        scope: Literal["all_rows", "new_rows"] | None = None,
    ) -> None:
        self._set(
            "everyday_increasing_since",
            given(
                start_date=start_date,
                column=column,
                name=name,
                where=where,
                threshold=threshold,
                criticality=criticality,
                scope=scope,
                value=value,
            ),
        )


class TableCountGreater(Expectation):
    """The table has at least so many rows.

    Args:
        value: The fewest rows.
        name: What reports and offending rows call it.
        where: A condition in BigQuery's SQL that chooses the rows under test.
        threshold: It passes while `rejected / total` is less than this fraction: 0.02 is 2%.
        criticality: What a failure does to the transaction.
        scope: Whether it judges all the rows of an appended table, or only those that a run adds.
    """

    @strict
    def __init__(
        self,
        value: int,
        *,
        name: str | None = None,
        where: str | None = None,
        threshold: float = 0.0,
        criticality: Literal["critical", "warning"] = "critical",
        scope: Literal["all_rows", "new_rows"] | None = None,
    ) -> None:
        self._set(
            "table_count_greater",
            given(
                value=value,
                name=name,
                where=where,
                threshold=threshold,
                criticality=criticality,
                scope=scope,
            ),
        )


class TableCountBetween(Expectation):
    """The row count lies between two bounds, both included.

    Args:
        value: The fewest rows and the most.
        name: What reports and offending rows call it.
        where: A condition in BigQuery's SQL that chooses the rows under test.
        threshold: It passes while `rejected / total` is less than this fraction: 0.02 is 2%.
        criticality: What a failure does to the transaction.
        scope: Whether it judges all the rows of an appended table, or only those that a run adds.
    """

    @strict
    def __init__(
        self,
        value: Iterable[int],
        *,
        name: str | None = None,
        where: str | None = None,
        threshold: float = 0.0,
        criticality: Literal["critical", "warning"] = "critical",
        scope: Literal["all_rows", "new_rows"] | None = None,
    ) -> None:
        self._set(
            "table_count_between",
            given(
                value=value,
                name=name,
                where=where,
                threshold=threshold,
                criticality=criticality,
                scope=scope,
            ),
        )


class TableCountEqual(Expectation):
    """The table has exactly so many rows.

    Args:
        value: The number of rows.
        name: What reports and offending rows call it.
        where: A condition in BigQuery's SQL that chooses the rows under test.
        threshold: It passes while `rejected / total` is less than this fraction: 0.02 is 2%.
        criticality: What a failure does to the transaction.
        scope: Whether it judges all the rows of an appended table, or only those that a run adds.
    """

    @strict
    def __init__(
        self,
        value: int,
        *,
        name: str | None = None,
        where: str | None = None,
        threshold: float = 0.0,
        criticality: Literal["critical", "warning"] = "critical",
        scope: Literal["all_rows", "new_rows"] | None = None,
    ) -> None:
        self._set(
            "table_count_equal",
            given(
                value=value,
                name=name,
                where=where,
                threshold=threshold,
                criticality=criticality,
                scope=scope,
            ),
        )


class TableCountEqualOtherTable(Expectation):
    """The table has as many rows as another.

    Args:
        target_table: The table that it is compared with.
        name: What reports and offending rows call it.
        where: A condition in BigQuery's SQL that chooses the rows under test.
        threshold: It passes while `rejected / total` is less than this fraction: 0.02 is 2%.
        criticality: What a failure does to the transaction.
        scope: Whether it judges all the rows of an appended table, or only those that a run adds.
    """

    @strict
    def __init__(
        self,
        target_table: str,
        *,
        name: str | None = None,
        where: str | None = None,
        threshold: float = 0.0,
        criticality: Literal["critical", "warning"] = "critical",
        scope: Literal["all_rows", "new_rows"] | None = None,
    ) -> None:
        self._set(
            "table_count_equal_other_table",
            given(
                target_table=target_table,
                name=name,
                where=where,
                threshold=threshold,
                criticality=criticality,
                scope=scope,
            ),
        )


class Unique(Expectation):
    """No value of a column repeats, null being one value.

    Args:
        column: A column, or a BigQuery expression.
        name: What reports and offending rows call it.
        where: A condition in BigQuery's SQL that chooses the rows under test.
        threshold: It passes while `rejected / total` is less than this fraction: 0.02 is 2%.
        criticality: What a failure does to the transaction.
        scope: Whether it judges all the rows of an appended table, or only those that a run adds.
    """

    @strict
    def __init__(
        self,
        column: str,
        *,
        name: str | None = None,
        where: str | None = None,
        threshold: float = 0.0,
        criticality: Literal["critical", "warning"] = "critical",
        scope: Literal["all_rows", "new_rows"] | None = None,
    ) -> None:
        self._set(
            "unique",
            given(
                column=column,
                name=name,
                where=where,
                threshold=threshold,
                criticality=criticality,
                scope=scope,
            ),
        )


class NotNull(Expectation):
    """A column has no nulls.

    Args:
        column: A column, or a BigQuery expression.
        name: What reports and offending rows call it.
        where: A condition in BigQuery's SQL that chooses the rows under test.
        threshold: It passes while `rejected / total` is less than this fraction: 0.02 is 2%.
        criticality: What a failure does to the transaction.
        scope: Whether it judges all the rows of an appended table, or only those that a run adds.
    """

    @strict
    def __init__(
        self,
        column: str,
        *,
        name: str | None = None,
        where: str | None = None,
        threshold: float = 0.0,
        criticality: Literal["critical", "warning"] = "critical",
        scope: Literal["all_rows", "new_rows"] | None = None,
    ) -> None:
        self._set(
            "not_null",
            given(
                column=column,
                name=name,
                where=where,
                threshold=threshold,
                criticality=criticality,
                scope=scope,
            ),
        )


class AllNull(Expectation):
    """A column has nothing but nulls.

    Args:
        column: A column, or a BigQuery expression.
        name: What reports and offending rows call it.
        where: A condition in BigQuery's SQL that chooses the rows under test.
        threshold: It passes while `rejected / total` is less than this fraction: 0.02 is 2%.
        criticality: What a failure does to the transaction.
        scope: Whether it judges all the rows of an appended table, or only those that a run adds.
    """

    @strict
    def __init__(
        self,
        column: str,
        *,
        name: str | None = None,
        where: str | None = None,
        threshold: float = 0.0,
        criticality: Literal["critical", "warning"] = "critical",
        scope: Literal["all_rows", "new_rows"] | None = None,
    ) -> None:
        self._set(
            "all_null",
            given(
                column=column,
                name=name,
                where=where,
                threshold=threshold,
                criticality=criticality,
                scope=scope,
            ),
        )


class Type(Expectation):
    """BigQuery's `SAFE_CAST` would take every value, and none has a fraction that an integer type
    would lose.

    Args:
        column: A column, or a BigQuery expression.
        type: A BigQuery type, such as `INT64` or `NUMERIC(5, 2)`.
        name: What reports and offending rows call it.
        where: A condition in BigQuery's SQL that chooses the rows under test.
        threshold: It passes while `rejected / total` is less than this fraction: 0.02 is 2%.
        criticality: What a failure does to the transaction.
        scope: Whether it judges all the rows of an appended table, or only those that a run adds.
    """

    @strict
    def __init__(
        self,
        column: str,
        type: str,
        *,
        name: str | None = None,
        where: str | None = None,
        threshold: float = 0.0,
        criticality: Literal["critical", "warning"] = "critical",
        scope: Literal["all_rows", "new_rows"] | None = None,
    ) -> None:
        self._set(
            "type",
            given(
                column=column,
                type=type,
                name=name,
                where=where,
                threshold=threshold,
                criticality=criticality,
                scope=scope,
            ),
        )


class ValuesToContain(Expectation):
    """At least so many rows have a value.

    Args:
        column: A column, or a BigQuery expression.
        value: The value to count.
        minimum: The fewest rows that must have it.
        name: What reports and offending rows call it.
        where: A condition in BigQuery's SQL that chooses the rows under test.
        threshold: It passes while `rejected / total` is less than this fraction: 0.02 is 2%.
        criticality: What a failure does to the transaction.
        scope: Whether it judges all the rows of an appended table, or only those that a run adds.
    """

    @strict
    def __init__(
        self,
        column: str,
        value: Value,
        minimum: int,
        *,
        name: str | None = None,
        where: str | None = None,
        threshold: float = 0.0,
        criticality: Literal["critical", "warning"] = "critical",
        scope: Literal["all_rows", "new_rows"] | None = None,
    ) -> None:
        self._set(
            "values_to_contain",
            given(
                column=column,
                value=value,
                minimum=minimum,
                name=name,
                where=where,
                threshold=threshold,
                criticality=criticality,
                scope=scope,
            ),
        )


class ValuesToBeBetween(Expectation):
    """Every value lies between two bounds, both included.

    Args:
        column: A column, or a BigQuery expression.
        value: The lower bound and the upper.
        name: What reports and offending rows call it.
        where: A condition in BigQuery's SQL that chooses the rows under test.
        threshold: It passes while `rejected / total` is less than this fraction: 0.02 is 2%.
        criticality: What a failure does to the transaction.
        scope: Whether it judges all the rows of an appended table, or only those that a run adds.
    """

    @strict
    def __init__(
        self,
        column: str,
        value: Iterable[Value],
        *,
        name: str | None = None,
        where: str | None = None,
        threshold: float = 0.0,
        criticality: Literal["critical", "warning"] = "critical",
        scope: Literal["all_rows", "new_rows"] | None = None,
    ) -> None:
        self._set(
            "values_to_be_between",
            given(
                column=column,
                value=value,
                name=name,
                where=where,
                threshold=threshold,
                criticality=criticality,
                scope=scope,
            ),
        )


class ValuesToBeInSet(Expectation):
    """Every value is listed.

    Args:
        column: A column, or a BigQuery expression.
        value: The members of the set.
        name: What reports and offending rows call it.
        where: A condition in BigQuery's SQL that chooses the rows under test.
        threshold: It passes while `rejected / total` is less than this fraction: 0.02 is 2%.
        criticality: What a failure does to the transaction.
        scope: Whether it judges all the rows of an appended table, or only those that a run adds.
    """

    @strict
    def __init__(
        self,
        column: str,
        value: Iterable[Value],
        *,
        name: str | None = None,
        where: str | None = None,
        threshold: float = 0.0,
        criticality: Literal["critical", "warning"] = "critical",
        scope: Literal["all_rows", "new_rows"] | None = None,
    ) -> None:
        self._set(
            "values_to_be_in_set",
            given(
                column=column,
                value=value,
                name=name,
                where=where,
                threshold=threshold,
                criticality=criticality,
                scope=scope,
            ),
        )


class ValuesToNotBeInSet(Expectation):
    """No value is listed.

    Args:
        column: A column, or a BigQuery expression.
        value: The members of the set.
        name: What reports and offending rows call it.
        where: A condition in BigQuery's SQL that chooses the rows under test.
        threshold: It passes while `rejected / total` is less than this fraction: 0.02 is 2%.
        criticality: What a failure does to the transaction.
        scope: Whether it judges all the rows of an appended table, or only those that a run adds.
    """

    @strict
    def __init__(
        self,
        column: str,
        value: Iterable[Value],
        *,
        name: str | None = None,
        where: str | None = None,
        threshold: float = 0.0,
        criticality: Literal["critical", "warning"] = "critical",
        scope: Literal["all_rows", "new_rows"] | None = None,
    ) -> None:
        self._set(
            "values_to_not_be_in_set",
            given(
                column=column,
                value=value,
                name=name,
                where=where,
                threshold=threshold,
                criticality=criticality,
                scope=scope,
            ),
        )


class Freshness(Expectation):
    """The newest value of a column is at most so old. A table with none fails.

    Args:
        column: A column of dates or timestamps, or a BigQuery expression.
        max_age: Such as `36h` or `2d`.
        name: What reports and offending rows call it.
        where: A condition in BigQuery's SQL that chooses the rows under test.
        threshold: It passes while `rejected / total` is less than this fraction: 0.02 is 2%.
        criticality: What a failure does to the transaction.
        scope: Whether it judges all the rows of an appended table, or only those that a run adds.
    """

    @strict
    def __init__(
        self,
        column: str,
        max_age: str,
        *,
        name: str | None = None,
        where: str | None = None,
        threshold: float = 0.0,
        criticality: Literal["critical", "warning"] = "critical",
        scope: Literal["all_rows", "new_rows"] | None = None,
    ) -> None:
        self._set(
            "freshness",
            given(
                column=column,
                max_age=max_age,
                name=name,
                where=where,
                threshold=threshold,
                criticality=criticality,
                scope=scope,
            ),
        )


class RowCountAnomaly(Expectation):
    """The row count is near the median of recent runs. For a table that is appended to, the count
    is the rows that a run adds.

    Args:
        window: How many of the latest runs are compared.
        min_runs: With fewer runs than this it uses `expected`, or else passes with a warning.
        deviations: How far from the median the count may lie, in robust standard deviations.
        tolerance: The fraction of the median by which the count may always differ: 0.1 is 10%.
        same_weekday: Compares only runs that fell on this run's day of the week.
        start_date: Leaves out the runs before this day, as after a real change of level.
        expected: The count that stands for the median until there are `min_runs` runs.
        name: What reports and offending rows call it.
        where: A condition in BigQuery's SQL that chooses the rows under test.
        threshold: It passes while `rejected / total` is less than this fraction: 0.02 is 2%.
        criticality: What a failure does to the transaction.
        scope: Whether it judges all the rows of an appended table, or only those that a run adds.
    """

    @strict
    def __init__(
        self,
        *,
        window: int = 30,
        min_runs: int = 5,
        deviations: float = 3.5,
        tolerance: float = 0.1,
        same_weekday: bool = False,
        start_date: Day | None = None,
        expected: int | None = None,
        name: str | None = None,
        where: str | None = None,
        threshold: float = 0.0,
        criticality: Literal["critical", "warning"] = "critical",
        scope: Literal["all_rows", "new_rows"] | None = None,
    ) -> None:
        self._set(
            "row_count_anomaly",
            given(
                window=window,
                min_runs=min_runs,
                deviations=deviations,
                tolerance=tolerance,
                same_weekday=same_weekday,
                start_date=start_date,
                expected=expected,
                name=name,
                where=where,
                threshold=threshold,
                criticality=criticality,
                scope=scope,
            ),
        )


class Schema(Expectation):
    """The columns and their types are as declared; or, with none declared, no column was lost or
    retyped since the last commit.

    Args:
        columns: Each column's type, such as `label: STRING`.
        allow_extra_columns: Passes columns that are not declared.
        name: What reports and offending rows call it.
        where: A condition in BigQuery's SQL that chooses the rows under test.
        threshold: It passes while `rejected / total` is less than this fraction: 0.02 is 2%.
        criticality: What a failure does to the transaction.
        scope: Whether it judges all the rows of an appended table, or only those that a run adds.
    """

    @strict
    def __init__(
        self,
        *,
        columns: Mapping[str, Any] | None = None,
        allow_extra_columns: bool = False,
        name: str | None = None,
        where: str | None = None,
        threshold: float = 0.0,
        criticality: Literal["critical", "warning"] = "critical",
        scope: Literal["all_rows", "new_rows"] | None = None,
    ) -> None:
        self._set(
            "schema",
            given(
                columns=columns,
                allow_extra_columns=allow_extra_columns,
                name=name,
                where=where,
                threshold=threshold,
                criticality=criticality,
                scope=scope,
            ),
        )


class Sql(Expectation):
    """A query in DataFusion's dialect gives no rows.

    Args:
        query: One `SELECT`, which may read other tables. Each of its rows is rejected.
        name: What reports and offending rows call it.
        where: A condition in BigQuery's SQL that chooses the rows under test.
        threshold: It passes while `rejected / total` is less than this fraction: 0.02 is 2%.
        criticality: What a failure does to the transaction.
        scope: Whether it judges all the rows of an appended table, or only those that a run adds.
    """

    @strict
    def __init__(
        self,
        query: str,
        *,
        name: str | None = None,
        where: str | None = None,
        threshold: float = 0.0,
        criticality: Literal["critical", "warning"] = "critical",
        scope: Literal["all_rows", "new_rows"] | None = None,
    ) -> None:
        self._set(
            "sql",
            given(
                query=query,
                name=name,
                where=where,
                threshold=threshold,
                criticality=criticality,
                scope=scope,
            ),
        )


class Metric(Expectation):
    """A statistic of a column lies within bounds, or equals that of another table.

    Args:
        of: The statistic.
        column: A column or a BigQuery expression. Only `count` needs none.
        q: For `quantile`, a share from 0 to 1.
        min_val: The least that it may be.
        max_val: The most that it may be.
        group_by: Columns whose values divide the rows into groups, each of which is judged by
            itself.
        equal_to: The `table`, and perhaps its `column`, whose statistic must be the same.
        tolerance: The fraction of the other table's statistic by which the two may differ: 0.001 is
            0.1%.
        name: What reports and offending rows call it.
        where: A condition in BigQuery's SQL that chooses the rows under test.
        threshold: It passes while `rejected / total` is less than this fraction: 0.02 is 2%.
        criticality: What a failure does to the transaction.
        scope: Whether it judges all the rows of an appended table, or only those that a run adds.
    """

    @strict
    def __init__(
        self,
        of: Literal[
            "mean",
            "median",
            "quantile",
            "sum",
            "min",
            "max",
            "stddev",
            "distinct",
            "null_share",
            "count",
        ],
        *,
        column: str | None = None,
        q: float | None = None,
        min_val: Number | None = None,
        max_val: Number | None = None,
        group_by: Names | None = None,
        equal_to: Mapping[str, Any] | None = None,
        tolerance: float = 0.0,
        name: str | None = None,
        where: str | None = None,
        threshold: float = 0.0,
        criticality: Literal["critical", "warning"] = "critical",
        scope: Literal["all_rows", "new_rows"] | None = None,
    ) -> None:
        self._set(
            "metric",
            given(
                of=of,
                column=column,
                q=q,
                min_val=min_val,
                max_val=max_val,
                group_by=group_by,
                equal_to=equal_to,
                tolerance=tolerance,
                name=name,
                where=where,
                threshold=threshold,
                criticality=criticality,
                scope=scope,
            ),
        )


class ColumnAnomaly(Expectation):
    """The columns of a batch are like those of earlier batches, in their nulls, sizes, lengths,
    kinds of character and frequent values.

    Args:
        by: A column of dates. The batch is then the rows of the logical date, and the table's
            earlier dates are its history. Without it, the batch is the rows that a run brings.
        columns: The columns to watch. The default is all.
        exclude: Columns that are not watched.
        window: How many of the latest batches are compared.
        min_runs: With fewer earlier batches than this it passes with a warning.
        false_alarms: The share of ordinary batches that may fail, for the whole table: 0.01 is 1%.
        name: What reports and offending rows call it.
        where: A condition in BigQuery's SQL that chooses the rows under test.
        threshold: It passes while `rejected / total` is less than this fraction: 0.02 is 2%.
        criticality: What a failure does to the transaction.
        scope: Whether it judges all the rows of an appended table, or only those that a run adds.
    """

    @strict
    def __init__(
        self,
        *,
        by: str | None = None,
        columns: Names | None = None,
        exclude: Names | None = None,
        window: int = 56,
        min_runs: int = 14,
        false_alarms: float = 0.01,
        name: str | None = None,
        where: str | None = None,
        threshold: float = 0.0,
        criticality: Literal["critical", "warning"] = "critical",
        scope: Literal["all_rows", "new_rows"] | None = None,
    ) -> None:
        self._set(
            "column_anomaly",
            given(
                by=by,
                columns=columns,
                exclude=exclude,
                window=window,
                min_runs=min_runs,
                false_alarms=false_alarms,
                name=name,
                where=where,
                threshold=threshold,
                criticality=criticality,
                scope=scope,
            ),
        )
