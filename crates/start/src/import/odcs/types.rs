//! A property's `logicalType`, `physicalType` and `logicalTypeOptions`.

use datafusion::arrow::datatypes::DataType;
use serde_json::{Value, json};
use tablegate_connectors::parse_type;
use tablegate_core::Literal;

use crate::draft::Entry;
use crate::import::measure::{query, quoted};
use crate::import::rules::Clause;
use crate::import::{At, Importer, sql_type};

const UUID: &str = "^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$";
const BOUNDS: &str = "minimum maximum exclusiveMinimum exclusiveMaximum";

/// An ECMA-262 pattern for the `regex` crate, whose classes are not kept to ASCII and may nest.
pub(super) fn from_ecma(pattern: &str) -> String {
    let (mut ours, mut letters, mut in_class) = (String::new(), pattern.chars(), false);
    while let Some(letter) = letters.next() {
        match (letter, if letter == '\\' { letters.next() } else { None }) {
            (_, Some('d')) => ours += if in_class { "0-9" } else { "[0-9]" },
            (_, Some('w')) => ours += "[0-9A-Za-z_]",
            (_, Some('D')) => ours += "[^0-9]",
            (_, Some('W')) => ours += "[^0-9A-Za-z_]",
            (_, Some(edge @ ('b' | 'B'))) if !in_class => ours += &format!(r"(?-u:\{edge})"),
            (_, Some(plain @ ('<' | '>'))) => ours.push(plain),
            (_, Some(escaped)) => ours.extend(['\\', escaped]),
            ('[' | '&' | '~', _) if in_class => ours.extend(['\\', letter]),
            _ => {
                in_class = letter == '[' || in_class && letter != ']';
                ours.push(letter);
            }
        }
    }
    ours
}

impl Importer<'_> {
    fn logical_type(&self, node: At<'_>) -> String {
        self.text(node, "logicalType").unwrap_or_default().to_lowercase()
    }

    /// The physical type where it narrows the logical one, or else the logical.
    pub(super) fn column_type(&mut self, node: At<'_>, column: &str) -> Option<String> {
        let written = self.text(node, "physicalType");
        let options = node.get("logicalTypeOptions").unwrap_or(node);
        let format = self.text(options, "format");
        let has_time = format.as_ref().is_some_and(|it| it.contains(['H', 'h']));
        let is_local = self.reader.get(options, "timezone") == Some(false);
        let logical = self.logical_type(node);
        // Our `DATETIME` refuses an offset, and the standard's own example of one has offsets.
        let may_have_offset = self.is_set(options, "timezone")
            || !is_local && format.is_none_or(|it| it.contains(['Z', 'X', 'x', 'z', 'O', 'V']));
        let physical = written
            .as_deref()
            .and_then(sql_type)
            .map(|name| if may_have_offset { name.replace("DATETIME", "TIMESTAMP") } else { name });
        let (usual, narrows): (_, fn(&DataType) -> bool) = match logical.as_str() {
            "string" => ("STRING", DataType::is_string),
            "integer" => ("INT64", DataType::is_integer),
            "number" => ("FLOAT64", DataType::is_numeric),
            "boolean" => ("BOOL", |it| *it == DataType::Boolean),
            "time" => ("TIME", |it| matches!(it, DataType::Time64(_))),
            "timestamp" if is_local => return Some("DATETIME".into()),
            // Version 3.0 has only `date` for all of these.
            "date" if !has_time => ("DATE", DataType::is_temporal),
            "date" | "timestamp" => {
                ("TIMESTAMP", |it| matches!(it, DataType::Timestamp(..) | DataType::Time64(_)))
            }
            "array" | "object" => return None,
            other => {
                if let (None, Some(unknown)) =
                    (&physical, written.or((!other.is_empty()).then(|| other.into())))
                {
                    self.lose(
                        node,
                        "logicalType",
                        format!("the type `{unknown}` of `{column}` is not carried over"),
                    );
                }
                return physical;
            }
        };
        let narrower = physical.filter(|name| parse_type(name).is_ok_and(|it| narrows(&it)));
        if let (Some(written), None) = (written, &narrower) {
            let message =
                format!("`{column}` is read as {usual}, and not checked to be `{written}`");
            self.lose(node, "physicalType", message);
        }
        Some(narrower.unwrap_or(usual.into()))
    }

    pub(super) fn type_options(&mut self, table: usize, node: At<'_>, column: &str) {
        let (logical, data_type) = (self.logical_type(node), self.type_of(table, column));
        let length = self
            .text(node, "physicalType")
            .filter(|_| data_type.is_string())
            .and_then(|it| it.split_once('(')?.1.strip_suffix(')')?.trim().parse::<u64>().ok());
        if let Some(length) = length {
            let rule = Entry::new("has_length", json!({"max_len": length}));
            self.classify(&Clause::new(table, node, "physicalType"), column, rule);
        }
        if let Some((_, nested)) =
            [("array", "ARRAY"), ("object", "STRUCT")].into_iter().find(|it| it.0 == logical)
        {
            let settings = json!({"columns": {column: nested}, "allow_extra_columns": true});
            self.expect(&Clause::new(table, node, "logicalType"), Entry::new("schema", settings));
        }

        let Some(options) = node.get("logicalTypeOptions") else { return };
        let taken = if data_type.is_string() {
            self.text_options(table, options, column);
            "minLength maxLength pattern format".into()
        } else if data_type.is_numeric() {
            self.bounds(table, options, column);
            self.number_options(table, options, column);
            format!("{BOUNDS} multipleOf format")
        } else if data_type.is_temporal() {
            self.bounds(table, options, column);
            self.time_options(table, options, column);
            format!("{BOUNDS} format timezone defaultTimezone")
        } else if logical == "array" {
            self.list_options(table, options, column);
            "minItems maxItems uniqueItems".into()
        } else {
            String::new()
        };
        self.rest(options, &taken, "");
    }

    fn text_options(&mut self, table: usize, options: At<'_>, column: &str) {
        for (key, ours) in [("minLength", "min_len"), ("maxLength", "max_len")] {
            if let Some(length) = self.reader.get::<u64>(options, key) {
                let rule = Entry::new("has_length", json!({ours: length}));
                self.classify(&Clause::new(table, options, key), column, rule);
            }
        }
        let matches = |pattern: &str| Entry::new("matches", json!({"pattern": pattern}));
        if let Some(pattern) = self.text(options, "pattern") {
            self.classify(
                &Clause::new(table, options, "pattern"),
                column,
                matches(&from_ecma(&pattern)),
            );
        }
        let clause = Clause::new(table, options, "format");
        match self.text(options, "format").as_deref() {
            None | Some("password") => {}
            Some("uuid") => self.classify(&clause, column, matches(UUID)),
            Some("email") => {
                self.classify(&clause, column, matches(r"^[^@\s]+@[^@\s]+$"));
                let message =
                    format!("of the email addresses in `{column}`, only the `@` is checked");
                self.lose(options, "format", message);
            }
            Some(other) => self.give_up(&clause, &format!("there is no check for `{other}`")),
        }
    }

    /// An exclusive bound is a value in version 3.1, and in 3.0 a flag on the inclusive one.
    fn bounds(&mut self, table: usize, options: At<'_>, column: &str) {
        let sides = [
            ("minimum", "exclusiveMinimum", "min_val", "upper"),
            ("maximum", "exclusiveMaximum", "max_val", "lower"),
        ];
        for (inclusive, exclusive, ours, other_side) in sides {
            let [closed, open] =
                [inclusive, exclusive].map(|key| self.reader.get::<Literal>(options, key));
            let bounds = match open {
                Some(Literal::Bool(is_open)) => {
                    [(inclusive, closed, is_open), (exclusive, None, true)]
                }
                open => [(inclusive, closed, false), (exclusive, open, true)],
            };
            for (key, bound, is_open) in bounds {
                let Some(bound) = bound else { continue };
                let rule = Entry::new("is_between", json!({ours: bound}));
                let rule = if is_open { rule.with("closed_on", other_side) } else { rule };
                // The expectation of the same meaning tells whether the column's type takes the bound.
                let trial = json!({"column": column, "value": [bound, bound]});
                let clause = Clause::new(table, options, key);
                match self.bind(table, &Entry::new("values_to_be_between", trial)) {
                    Ok(()) => self.classify(&clause, column, rule),
                    Err(error) => self.give_up(&clause, error.message()),
                }
            }
        }
    }

    fn number_options(&mut self, table: usize, options: At<'_>, column: &str) {
        if let Some(step) = self.reader.get::<Literal>(options, "multipleOf") {
            let clause = Clause::new(table, options, "multipleOf");
            if self.type_of(table, column).is_floating() {
                self.give_up(
                    &clause,
                    "floats are no exact multiples; give a decimal `physicalType`",
                );
            } else {
                let breaks = format!("MOD(`{column}`, NUMERIC '{step}') != 0");
                let breaks = step
                    .to_string()
                    .parse::<u64>()
                    .map_or(breaks, |it| format!("MOD(`{column}`, {it}) != 0"));
                self.expect(
                    &clause,
                    Entry::new("table_count_equal", json!({"value": 0, "where": breaks})),
                );
            }
        }
        let clause = Clause::new(table, options, "format");
        let (low, high): (Value, Value) = match self.text(options, "format").as_deref() {
            None | Some("i64" | "f64") => return,
            Some("i8") => (i8::MIN.into(), i8::MAX.into()),
            Some("i16") => (i16::MIN.into(), i16::MAX.into()),
            Some("i32") => (i32::MIN.into(), i32::MAX.into()),
            Some("u8") => (0.into(), u8::MAX.into()),
            Some("u16") => (0.into(), u16::MAX.into()),
            Some("u32") => (0.into(), u32::MAX.into()),
            Some(other) => {
                let message = format!("`{column}` is read with 64 bits, and not as `{other}`");
                self.lose(options, "format", message);
                if !other.starts_with('u') {
                    return;
                }
                (0.into(), i64::MAX.into())
            }
        };
        self.classify(
            &clause,
            column,
            Entry::new("is_between", json!({"min_val": low, "max_val": high})),
        );
    }

    fn time_options(&mut self, table: usize, options: At<'_>, column: &str) {
        if self.is_set(options, "timezone") {
            let message =
                format!("a time in `{column}` with no offset is taken for UTC, and not refused");
            self.lose(options, "timezone", message);
        }
        if let Some(zone) = self.text(options, "defaultTimezone").filter(|it| !it.ends_with("UTC"))
        {
            let message =
                format!("a time in `{column}` with no offset is taken for UTC, and not {zone}");
            self.lose(options, "defaultTimezone", message);
        }
        let Some(format) = self.text(options, "format").filter(|it| it != "yyyy-MM-dd") else {
            return;
        };
        let is_iso = format.starts_with("yyyy-MM-dd") || format.starts_with("HH:mm");
        let advice = if is_iso { "" } else { "; for text files, set `date_format` on the source" };
        let message =
            format!("`{column}` is read in any ISO 8601 spelling, and not as `{format}`{advice}");
        let date = format.split(' ').next().unwrap_or_default();
        let is_simple = date.contains("yy") && date.chars().all(|c| "dMy./-".contains(c));
        let source = &mut self.draft.tables[table].source;
        let is_text = |it: &Entry| {
            it.key != "url"
                && !["parquet", "delta"].iter().any(|kind| it.value.to_string().contains(kind))
        };
        let pattern = [
            ("yyyy", "%Y"),
            ("yy", "%y"),
            ("MMM", "%b"),
            ("MM", "M"),
            ("M", "%m"),
            ("dd", "d"),
            ("d", "%d"),
        ];
        let setting = Entry::new(
            "date_format",
            pattern.iter().fold(date.to_owned(), |it, (from, to)| it.replace(from, to)),
        );
        let is_free = source.iter().all(|it| it.key != setting.key || it.value == setting.value);
        if !is_iso && is_simple && is_free && source.iter().all(is_text) {
            source.retain(|entry| entry.key != setting.key);
            source.push(setting);
            self.lose(
                options,
                "format",
                format!("`{column}` is read in ISO 8601 as well as `{format}`"),
            );
        } else {
            self.lose(options, "format", message);
        }
    }

    fn list_options(&mut self, table: usize, options: At<'_>, column: &str) {
        self.schemas[table].insert(column.into(), DataType::new_list(DataType::Utf8, true));
        let (rows, list) = (quoted(&self.draft.tables[table].name), quoted(column));
        let count = |key| self.reader.get::<u64>(options, key);
        let breaches = [
            (
                "minItems",
                count("minItems").filter(|&least| least > 0).map(|least| format!("< {least}")),
            ),
            ("maxItems", count("maxItems").map(|most| format!("> {most}"))),
            (
                "uniqueItems",
                self.is_set(options, "uniqueItems")
                    .then(|| format!("> array_length(array_distinct({list}))")),
            ),
        ];
        for (key, breach) in breaches.into_iter().filter_map(|(key, breach)| Some((key, breach?))) {
            let rule =
                query(format!("SELECT {list} FROM {rows} WHERE array_length({list}) {breach}"));
            self.expect(&Clause::new(table, options, key), rule);
        }
    }
}
