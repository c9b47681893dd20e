//! A draft as YAML, in which any text stays that text.

use serde_json::{Value, json};
use tablegate_core::Code;

use super::draft::{Draft, Entry, Table};

const WIDTH: usize = 100;
/// YAML looks no further than 1,024 characters for the colon after a key.
const LONGEST_PLAIN_KEY: usize = 1000;
/// Where a line may be broken. No scalar holds one unescaped.
const JOINT: char = '\n';

pub fn project(draft: &Draft, owner: &str) -> String {
    let mut out = Writer::default();
    out.comment(0, "", &draft.heading);
    if !draft.warnings.is_empty() {
        out.0 += "#\n# To look at:\n";
    }
    draft.warnings.iter().for_each(|warning| out.comment(0, "- ", &warning.to_string()));
    out.entry(0, "", &Entry::new("owner", owner));
    if !draft.masked_tags.is_empty() {
        let tags = ["PII"].into_iter().chain(draft.masked_tags.iter().map(String::as_str));
        out.entry(0, "", &Entry::new("masked_tags", tags.collect::<Value>()));
    }
    let strict = json!([Code::Unchecked, Code::Diluted]);
    let why =
        "A run fails if a rule could not judge its rows, or passed only thanks to other rows.";
    out.entry(0, "", &Entry::new("fail_on", strict).because(why));
    if !draft.variables.is_empty() {
        out.0 += "\nvars:\n";
    }
    draft.variables.iter().for_each(|variable| out.entry(2, "", variable));
    out.0 += "\ntables:";
    draft.tables.iter().for_each(|table| out.table(table));
    out.0
}

#[derive(Default)]
struct Writer(String);

impl Writer {
    fn table(&mut self, table: &Table) {
        self.0.push('\n');
        self.comment(2, "", &table.comment);
        self.entry(2, "", &Entry::new(&table.name, Value::Null));
        match &table.source[..] {
            [path] => self.entry(4, "", &Entry { key: "source".into(), ..path.clone() }),
            settings if table.is_external => self.section("external", "", settings),
            settings => self.section("source", "", settings),
        }
        for (key, value) in &table.flags {
            self.entry(4, "", &Entry::new(key, value.clone()));
        }
        self.section("columns", "", &table.columns);
        self.section("classifiers", "- ", &table.classifiers);
        if !table.classifiers.is_empty() {
            let mut lenient = json!({"none_is_ok": true});
            if table.nan_is_ok {
                lenient["nan_is_ok"] = true.into();
            }
            let fail = json!({"criteria": {"any_failed": lenient}, "threshold": {"rows": 1}});
            let why =
                "One failing row stops the run. A null fails `is_not_null` and no other rule.";
            self.section("operators", "- ", &[Entry::new("fail", fail).because(why)]);
        }
        self.section("expect", "- ", &table.expect);
    }

    fn section(&mut self, key: &str, dash: &str, entries: &[Entry]) {
        if !entries.is_empty() {
            self.entry(4, "", &Entry::new(key, Value::Null));
        }
        entries.iter().for_each(|entry| self.entry(6, dash, entry));
    }

    fn entry(&mut self, indent: usize, dash: &str, entry: &Entry) {
        self.comment(indent, "", &entry.comment);
        let margin = " ".repeat(indent) + if entry.is_off { "# " } else { "" };
        let mut key = scalar(&entry.key);
        if key.len() > LONGEST_PLAIN_KEY {
            self.0 += &format!("{margin}? {}\n", std::mem::take(&mut key));
        }
        let value = if entry.value.is_null() { String::new() } else { flow(&entry.value) };
        let text = format!("{dash}{key}: {value}");
        self.wrapped(&margin, &format!("{margin}    "), text.trim_end().split(JOINT));
    }

    fn comment(&mut self, indent: usize, dash: &str, text: &str) {
        if !text.is_empty() {
            let margin = " ".repeat(indent) + "# ";
            let text: String = text.chars().map(escaped).collect();
            let further = format!("{margin}{}", " ".repeat(dash.len()));
            self.wrapped(&(margin + dash), &further, text.split(' '));
        }
    }

    fn wrapped<'a>(
        &mut self,
        first: &str,
        further: &str,
        mut parts: impl Iterator<Item = &'a str>,
    ) {
        let mut line = format!("{first}{}", parts.next().unwrap_or_default());
        for part in parts {
            if line.chars().count() + 1 + part.chars().count() > WIDTH {
                self.0 += &std::mem::replace(&mut line, format!("{further}{part}"));
                self.0.push('\n');
            } else {
                line.extend([" ", part]);
            }
        }
        self.0.extend([&line, "\n"]);
    }
}

pub(super) fn flow(value: &Value) -> String {
    let joined = |parts: Vec<String>| parts.join(&format!(",{JOINT}"));
    match value {
        Value::String(text) => scalar(text),
        Value::Array(items) => format!("[{}]", joined(items.iter().map(flow).collect())),
        Value::Object(entries) => {
            let entry = |(key, value): (&String, _)| format!("{}: {}", scalar(key), flow(value));
            format!("{{{}}}", joined(entries.iter().map(entry).collect()))
        }
        other => other.to_string(),
    }
}

/// Plain only where no version of YAML reads it as anything but this text.
fn scalar(text: &str) -> String {
    const WORDS: [&str; 9] = ["null", "true", "false", "yes", "no", "on", "off", "y", "n"];
    let is_plain = text.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && text.chars().all(|c| c.is_alphanumeric() || "_-./*@".contains(c))
        && !text.ends_with('-')
        && !WORDS.iter().any(|word| word.eq_ignore_ascii_case(text));
    if is_plain {
        text.to_owned()
    } else if text.contains(['"', '\\']) && !text.contains(is_unprintable) {
        format!("'{}'", text.replace('\'', "''"))
    } else {
        let text = text.replace('\\', r"\\").replace('"', "\\\"");
        format!("\"{}\"", text.chars().map(escaped).collect::<String>())
    }
}

fn is_unprintable(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        || matches!(c, '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn escaped(c: char) -> String {
    match c {
        '\n' => r"\n".into(),
        '\t' => r"\t".into(),
        _ if is_unprintable(c) => format!("\\u{:04x}", u32::from(c)),
        _ => c.into(),
    }
}
