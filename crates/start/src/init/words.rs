//! What a name says about its column or its table.

/// The lower-case words of `orderID`, `order_id` or `Order ID`.
pub(super) fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for letter in name.chars() {
        if letter.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(letter);
    }
    let words = spaced.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.map(str::to_lowercase).collect()
}

/// Whether any of its words is one of `listed`, which has spaces between them.
pub(super) fn has(name: &str, listed: &str) -> bool {
    words(name).iter().any(|word| is_listed(word, listed))
}

pub(super) fn ends_with(name: &str, listed: &str) -> bool {
    words(name).last().is_some_and(|word| is_listed(word, listed))
}

pub(super) fn is_listed(word: &str, listed: &str) -> bool {
    listed.split_whitespace().any(|known| known == word)
}

const IDENTIFIERS: &str = "id key code no nr num number uuid guid sku ref pk fk sk index idx isbn";

/// Whether it names things rather than measures them.
pub(super) fn is_identifier(name: &str) -> bool {
    let words = words(name);
    let (Some(first), Some(last)) = (words.first(), words.last()) else { return false };
    let ends = |endings: &[&str]| endings.iter().any(|ending| last.ends_with(ending));
    is_listed(last, IDENTIFIERS)
        || is_listed(first, "id pk fk")
        || last.len() > 5 && ends(&["id", "key", "num", "code"]) && !ends(&["paid", "valid"])
}

/// Whether it could be the key of any table, as `id` could.
pub(super) fn is_generic(name: &str) -> bool {
    let is_generic = |word: &String| {
        is_listed(word, IDENTIFIERS)
            || is_listed(word, "name row column")
            || word.parse::<u32>().is_ok()
    };
    words(name).iter().all(is_generic)
}

/// Whether a column is named for a row of a table, as `customer` and `billing_customer_id` are for
/// `dim_customers`.
pub(super) fn refers_to(column: &str, table: &str) -> bool {
    let (mut column, table) = (words(column), words(table));
    column.retain(|word| !is_listed(word, IDENTIFIERS));
    let is_noun = |word: &&String| word.chars().all(char::is_alphabetic);
    column.last().zip(table.iter().rfind(is_noun)).is_some_and(|(thing, things)| {
        [thing, thing.strip_suffix("id").unwrap_or(thing)].into_iter().any(|thing| {
            things.strip_prefix(thing).is_some_and(|rest| ["", "s", "es"].contains(&rest))
                || thing.strip_suffix('y').is_some_and(|stem| *things == format!("{stem}ies"))
        })
    })
}

/// A table's name that SQL takes with no quotes, unless it starts with a digit.
pub(super) fn identifier(text: &str) -> String {
    let parts = text.split(|c: char| !c.is_alphanumeric()).filter(|part| !part.is_empty());
    let name = parts.collect::<Vec<_>>().join("_");
    if name.is_empty() { "data".into() } else { name }
}
