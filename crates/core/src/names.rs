//! How a name in a rule or a query finds its column.

/// What a name matched.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Match {
    /// The name at this position.
    One(usize),
    /// Nothing.
    Missing,
    /// The names at these positions, none better than another.
    Ambiguous(Vec<usize>),
}

/// Finds the exact name, or else the one that differs only in letter case or outer spaces.
pub fn resolve<'a, I>(wanted: &str, names: I) -> Match
where
    I: IntoIterator<Item = &'a str>,
    I::IntoIter: Clone,
{
    let names = names.into_iter();
    let positions = |same: &dyn Fn(&str) -> bool| -> Vec<usize> {
        names.clone().enumerate().filter(|(_, name)| same(name)).map(|(at, _)| at).collect()
    };
    let mut found = positions(&|name| name == wanted);
    if found.is_empty() {
        found = positions(&|name| folded(name).eq(folded(wanted)));
    }
    match found[..] {
        [] => Match::Missing,
        [one] => Match::One(one),
        _ => Match::Ambiguous(found),
    }
}

/// The spelling that all names share which differ only in letter case or outer spaces.
pub fn fold(name: &str) -> String {
    folded(name).collect()
}

fn folded(name: &str) -> impl Iterator<Item = char> {
    name.trim().chars().flat_map(char::to_lowercase)
}

/// Whether a path such as `buyer.email` or `items[].qty` leads inside the column of this name.
pub fn is_within(path: &str, column: &str) -> bool {
    fold(path).strip_prefix(&fold(column)).is_some_and(|rest| rest.starts_with(['.', '[']))
}

/// Whether one name could be a slip for the other, or a renaming of it.
pub fn is_close(a: &str, b: &str) -> bool {
    strsim::normalized_damerau_levenshtein(&fold(a), &fold(b)) >= 0.35
}

/// The candidate most like `wanted`, for a suggestion.
pub fn nearest<'a>(wanted: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let wanted = fold(wanted);
    let likeness = |name: &str| {
        let name = fold(name);
        strsim::jaro_winkler(&wanted, &name)
            + strsim::normalized_damerau_levenshtein(&wanted, &name)
    };
    let scored = candidates.into_iter().map(|name| (likeness(name), name));
    scored.min_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, name)| name)
}

/// Each type of a column with its names, of which the first is the one that messages use.
const TYPE_NAMES: &[&[&str]] = &[
    &["INT64", "INT", "INTEGER", "BIGINT", "SMALLINT", "TINYINT", "BYTEINT"],
    &["INT32"],
    &["FLOAT64", "FLOAT", "DOUBLE", "DOUBLE PRECISION"],
    &["FLOAT32", "REAL"],
    &["NUMERIC", "DECIMAL"],
    &["BIGNUMERIC", "BIGDECIMAL"],
    &["BOOL", "BOOLEAN"],
    &["STRING", "TEXT", "VARCHAR", "CHAR", "CHARACTER", "CHARACTER VARYING"],
    &["BYTES", "BINARY", "VARBINARY", "BYTEA", "BLOB"],
    &["DATE"],
    &["TIME"],
    &["DATETIME", "TIMESTAMP WITHOUT TIME ZONE"],
    &["TIMESTAMP", "TIMESTAMPTZ", "TIMESTAMP WITH TIME ZONE"],
];

/// Every name of a column's type, in capitals.
pub fn type_names() -> impl Iterator<Item = &'static str> {
    TYPE_NAMES.iter().copied().flatten().copied()
}

/// The name that messages use for a type that is named in capitals: `INT64` for `BIGINT`.
pub fn canonical_type(name: &str) -> Option<&'static str> {
    TYPE_NAMES.iter().find(|names| names.contains(&name)).map(|names| names[0])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exact_name_wins_and_two_loose_ones_are_ambiguous() {
        let names = ["id", "ID", "Größe "];
        assert_eq!(resolve("ID", names), Match::One(1));
        assert_eq!(resolve("größe", names), Match::One(2));
        assert_eq!(resolve("Id", names), Match::Ambiguous(vec![0, 1]));
        assert_eq!(resolve("size", names), Match::Missing);
    }

    #[test]
    fn the_nearest_name_survives_swapped_letters() {
        assert_eq!(nearest("amonut", ["nickname", "amount", "amounts_due"]), Some("amount"));
        assert_eq!(nearest("is_betwen", ["is_not_between", "is_between"]), Some("is_between"));
        assert_eq!(nearest("x", []), None);
    }
}
