//! Writes `docs/rules.md` from the JSON Schemas of the rules, which hold their doc comments.

use std::fmt::Write as _;

use schemars::{JsonSchema, schema_for};
use serde_json::Value;
use tablegate::{Classifier, Criteria, Expectation, Operator, Scale};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/rules.md");
const REWRITE: &str = "TABLEGATE_REWRITE=1 cargo test --workspace --test it rule_reference";

#[test]
fn the_rule_reference_is_up_to_date() {
    let sections = [
        section::<Classifier>(
            "Classifiers",
            "A classifier gives each row a verdict. Unless its description says otherwise, a null \
             gets a null verdict\nand a NaN gets a NaN verdict. [Classifiers](classifiers.md) \
             explains verdicts, types and the defaults of the shared settings.",
        ),
        section::<Scale>(
            "Scales",
            "A scale is the `scale` of a `scale_categorizer`. [Scales](classifiers.md#scales) says \
             where each bin ends.",
        ),
        section::<Operator>(
            "Operators",
            "An operator acts on the verdicts of a table's classifiers. \
             [Operators](operators.md) shows them at work.",
        ),
        section::<Criteria>(
            "Criteria",
            "An operator's `criteria` choose the rows that it acts on.",
        ),
        section::<Expectation>(
            "Expectations",
            "An expectation judges a table as a whole. [Expectations](expectations.md) says what \
             each one counts as rejected.",
        ),
    ];
    let page = format!(
        "# Rule reference\n\n<!-- Generated from the rules' doc comments. Edit those, and then run: \
         {REWRITE} -->\n\nThis page lists every rule with its settings: [classifiers](#classifiers), \
         [scales](#scales),\n[operators](#operators), [criteria](#criteria) and \
         [expectations](#expectations).\n{}",
        sections.concat()
    );
    if std::env::var_os("TABLEGATE_REWRITE").is_some() {
        std::fs::write(PAGE, &page).unwrap();
    }
    let is_current = std::fs::read_to_string(PAGE).is_ok_and(|it| it.replace('\r', "") == page);
    assert!(is_current, "docs/rules.md is stale. Rewrite it with:\n\n    {REWRITE}\n");
}

struct Rule {
    name: String,
    description: String,
    /// The key of each setting, and its row in a table.
    settings: Vec<(String, String)>,
}

/// Describes each variant of an enum. In a long list, the settings that most take come first, once.
fn section<T: JsonSchema>(title: &str, introduction: &str) -> String {
    let root = schema_for!(T).to_value();
    let rules: Vec<_> = list(&root["oneOf"]).iter().map(|variant| rule(&root, variant)).collect();
    let is_shared = |setting: &(String, String)| {
        let takers = rules.iter().filter(|rule| rule.settings.contains(setting)).count();
        takers >= 10 && takers * 2 > rules.len()
    };
    let shared: Vec<_> = rules[0].settings.iter().filter(|it| is_shared(it)).collect();
    let mut text = format!("\n## {title}\n\n{introduction}\n");
    if !shared.is_empty() {
        text += "\nEach of them takes these settings, besides its own.\n";
        text += &table(shared.iter().copied());
    }
    for Rule { name, description, settings } in &rules {
        write!(text, "\n### `{name}`\n\n{description}").unwrap();
        for (key, _) in shared.iter().filter(|it| settings.iter().all(|own| own.0 != it.0)) {
            write!(text, " It takes no `{key}`.").unwrap();
        }
        text += "\n";
        text += &table(settings.iter().filter(|it| !shared.contains(it)));
    }
    text
}

fn rule(root: &Value, variant: &Value) -> Rule {
    let (name, settings) = variant["properties"].as_object().unwrap().iter().next().unwrap();
    // The map of settings comes before the short form, where there is one.
    let map = resolve(root, settings);
    let map = if map["properties"].is_object() { map } else { &map["anyOf"][0] };
    let described = [variant, map].into_iter().map(|schema| prose(&schema["description"]));
    let mut described = described.filter(|text| !text.is_empty() && !text.starts_with("See "));
    let description = described.next().unwrap_or_else(|| panic!("`{name}` has no doc comment"));
    let settings = map["properties"].as_object().into_iter().flatten().map(|(key, setting)| {
        let default = match &setting["default"] {
            _ if list(&map["required"]).contains(&key.as_str().into()) => "required".to_owned(),
            Value::Null => String::new(),
            Value::String(text) => format!("`{text}`"),
            other => format!("`{other}`"),
        };
        let meaning = prose(&setting["description"]) + &choices(resolve(root, setting));
        (key.clone(), format!("| `{key}` | {default} | {} |\n", meaning.replace('|', "\\|")))
    });
    Rule { name: name.clone(), description, settings: settings.collect() }
}

/// The words that a setting may be, as a sentence, if it takes nothing else.
fn choices(schema: &Value) -> String {
    let described = list(&schema["oneOf"]).iter().map(|variant| &variant["const"]);
    let words =
        described.chain(list(&schema["enum"])).map(|it| Some(format!("`{}`", it.as_str()?)));
    match words.collect::<Option<Vec<_>>>().as_deref() {
        Some([others @ .., last]) if !others.is_empty() => {
            format!(" It is {} or {last}.", others.join(", "))
        }
        _ => String::new(),
    }
}

fn table<'a>(settings: impl Iterator<Item = &'a (String, String)>) -> String {
    let rows: String = settings.map(|(_, row)| row.as_str()).collect();
    if rows.is_empty() {
        rows
    } else {
        format!("\n| Setting | Default | Meaning |\n|---|---|---|\n{rows}")
    }
}

/// The first paragraph of a doc comment, on one line and with no links to Rust items.
fn prose(doc: &Value) -> String {
    let first = doc.as_str().and_then(|doc| doc.split("\n\n").next()).unwrap_or_default();
    Vec::from_iter(first.split_whitespace()).join(" ").replace("[`", "`").replace("`]", "`")
}

fn resolve<'a>(root: &'a Value, schema: &'a Value) -> &'a Value {
    schema["$ref"].as_str().and_then(|path| root.pointer(&path[1..])).unwrap_or(schema)
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
