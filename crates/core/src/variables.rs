use std::env::VarError;

use crate::{Error, Result};

/// Replaces each `${NAME}` with that environment variable. A variable that is not set is an error.
pub fn expand_variables(text: &str) -> Result<String> {
    expand_variables_with(text, str::to_owned)
}

/// As [`expand_variables`], with each value passed through `quote`.
pub fn expand_variables_with(text: &str, quote: fn(&str) -> String) -> Result<String> {
    let mut expanded = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("${") {
        let unclosed = || Error::project("a `${` has no closing `}`").about("${");
        let (name, after) = after.split_once('}').ok_or_else(unclosed)?;
        let value = std::env::var(name).map_err(|error| {
            let fault = if error == VarError::NotPresent { "set" } else { "UTF-8" };
            Error::project(format!("the environment variable `{name}` is not {fault}")).about(name)
        })?;
        expanded.extend([before, &quote(&value)]);
        rest = after;
    }
    Ok(expanded + rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_expand_and_a_missing_one_is_named() {
        assert_eq!(expand_variables("$a/${CARGO_PKG_NAME}/b").unwrap(), "$a/tablegate-core/b");
        let error = expand_variables("${TABLEGATE_UNSET}").unwrap_err();
        assert_eq!(error.subject(), Some("TABLEGATE_UNSET"));
        assert!(expand_variables("${HOME").is_err());
    }
}
