//! Puts values in the place of `$name` in SQL, as literals that no value can break out of.

use datafusion::sql::sqlparser::dialect::{BigQueryDialect, Dialect, GenericDialect};
use datafusion::sql::sqlparser::tokenizer::{Token, Tokenizer};
use tablegate_core::{Error, Literal, Result};

/// Who will read the SQL, which decides what a backslash in text means.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Reader {
    DataFusion,
    BigQuery,
    /// A database of any make.
    Database,
}

/// The SQL with each parameter replaced by its values, with commas between them. `$name` inside a
/// string, a quoted name or a comment is no parameter.
pub fn bind_parameters(
    sql: &str,
    reader: Reader,
    values: impl Fn(&str) -> Result<Vec<Literal>>,
) -> Result<String> {
    let dialect: &dyn Dialect =
        if reader == Reader::BigQuery { &BigQueryDialect } else { &GenericDialect };
    // Whatever reads the SQL has the better words for what is wrong with it.
    let Ok(tokens) = Tokenizer::new(dialect, sql).tokenize_with_location() else {
        return Ok(sql.to_owned());
    };
    let mut bound = sql.to_owned();
    for token in tokens.iter().rev() {
        let Token::Placeholder(written) = &token.token else { continue };
        let Some(name) = written
            .strip_prefix('$')
            .filter(|it| it.starts_with(|it: char| it.is_alphabetic() || it == '_'))
        else {
            continue;
        };
        let line: usize =
            sql.split_inclusive('\n').take(token.span.start.line as usize - 1).map(str::len).sum();
        let start = line
            + sql[line..]
                .chars()
                .take(token.span.start.column as usize - 1)
                .map(char::len_utf8)
                .sum::<usize>();
        let literals = values(name)?
            .iter()
            .map(|value| literal(name, value, reader))
            .collect::<Result<Vec<_>>>()?;
        bound.replace_range(start..start + written.len(), &format!(" {} ", literals.join(", ")));
    }
    Ok(bound)
}

fn literal(name: &str, value: &Literal, reader: Reader) -> Result<String> {
    let refused = |why: &str| Error::project(format!("the variable `{name}` {why}")).about(name);
    Ok(match (value, reader) {
        (Literal::Text(text), Reader::BigQuery) => {
            format!(
                "'{}'",
                text.replace('\\', "\\\\")
                    .replace('\'', "\\'")
                    .replace('\n', "\\n")
                    .replace('\r', "\\r")
            )
        }
        (Literal::Text(text), Reader::Database) if text.contains('\\') => {
            return Err(refused("holds a backslash, which databases read in different ways"));
        }
        (Literal::Text(text), _) => format!("'{}'", text.replace('\'', "''")),
        (Literal::Number(number), _) if number.to_f64() < 0.0 && number.to_f64().is_finite() => {
            format!("({number})")
        }
        (Literal::Number(number), _) if number.to_f64().is_finite() => number.to_string(),
        (Literal::Bool(truth), _) => truth.to_string(),
        (Literal::Null, _) => "NULL".into(),
        _ => return Err(refused("has a value that SQL has no literal for")),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_stays_a_value_and_only_a_parameter_is_one() {
        let bound = |sql, reader| bind_parameters(sql, reader, |_| Ok(vec!["é\\' OR ''='".into()]));
        assert_eq!(
            bound("'é$a' -- $a\n= $a", Reader::DataFusion).unwrap(),
            "'é$a' -- $a\n=  'é\\'' OR ''''=''' "
        );
        assert_eq!(
            bound("`$a` = $a", Reader::BigQuery).unwrap(),
            "`$a` =  'é\\\\\\' OR \\'\\'=\\'' "
        );
        assert!(bound("$a", Reader::Database).is_err());
    }
}
