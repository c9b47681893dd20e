//! SQL that would exhaust the stack or take minutes to plan is refused from its tokens.
//!
//! The parser limits nesting, but builds `a OR b OR ...` in a loop, into a tree as deep as the
//! chain is long.

use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer, TokenizerError};
use tablegate_core::{Error, Result, grouped};

const MAX_BYTES: usize = 1 << 20;
const MAX_CHAIN: usize = 2500;
/// The planner works out the type of a sum anew at each of its terms.
const MAX_TERMS: usize = 1500;
const MAX_NESTING: usize = 50;
/// The planner copies each argument of `coalesce` but the last, so each level doubles the work.
const MAX_DOUBLINGS: usize = 16;

/// The operators so far within one pair of brackets, from those that bind loosest.
#[derive(Default)]
struct Chain {
    tables: usize,
    logical: usize,
    others: usize,
    /// How many of the others are arithmetic.
    arithmetic: usize,
}

/// Refuses a query that is too long or too deep. One that is not SQL is left to the parser.
pub fn check_query_size(sql: &str) -> Result<()> {
    if sql.len() > MAX_BYTES {
        return Err(Error::project("the query is longer than 1 MiB"));
    }
    let tokens = Tokenizer::new(&GenericDialect, sql).tokenize_with_location().unwrap_or_default();
    check_depth(&tokens).map_err(|error| Error::project(error.message))
}

pub(crate) fn check_depth(tokens: &[TokenWithSpan]) -> Result<(), TokenizerError> {
    use Keyword::{AND, EXCEPT, INTERSECT, JOIN, NoKeyword, OR, UNION, WHEN};
    check_doublings(tokens)?;
    let (mut outer, mut chain) = (Vec::<Chain>::new(), Chain::default());
    for TokenWithSpan { token, span } in tokens {
        let keyword = if let Token::Word(word) = token { Some(word.keyword) } else { None };
        match (token, keyword) {
            (Token::LParen | Token::LBracket, _) => outer.push(std::mem::take(&mut chain)),
            (Token::RParen | Token::RBracket, _) => {
                chain = outer.pop().unwrap_or_default();
                chain.others += usize::from(*token == Token::RBracket);
            }
            (Token::SemiColon, _) => (outer, chain) = Default::default(),
            (Token::Comma, _) | (_, Some(WHEN)) => {
                chain = Chain { tables: chain.tables, ..Chain::default() }
            }
            (_, Some(UNION | EXCEPT | INTERSECT | JOIN)) => {
                chain = Chain { tables: chain.tables + 1, ..Chain::default() }
            }
            (_, Some(AND | OR)) => {
                chain = Chain { logical: chain.logical + 1, others: 0, arithmetic: 0, ..chain }
            }
            (Token::Plus | Token::Minus | Token::Mul | Token::Div | Token::Mod, _) => {
                chain.others += 1;
                chain.arithmetic += 1;
            }
            (Token::Whitespace(_) | Token::Number(..) | Token::SingleQuotedString(_), _)
            | (_, Some(NoKeyword)) => {}
            _ => chain.others += 1,
        }
        let length: usize =
            outer.iter().chain([&chain]).map(|it| it.tables + it.logical + it.others).sum();
        let message = if outer.len() > MAX_NESTING {
            format!("the SQL nests deeper than {MAX_NESTING} levels")
        } else if length > MAX_CHAIN {
            format!(
                "the SQL chains more than {} operators; use `IN`, or split it",
                grouped(MAX_CHAIN as u64)
            )
        } else if outer.iter().chain([&chain]).map(|it| it.arithmetic).sum::<usize>() > MAX_TERMS {
            format!(
                "the SQL chains more than {} arithmetic operators; split it over several columns",
                grouped(MAX_TERMS as u64)
            )
        } else {
            continue;
        };
        return Err(TokenizerError { message, location: span.start });
    }
    Ok(())
}

/// How often what is in one pair of brackets would be doubled.
#[derive(Default)]
struct Doublings {
    is_coalesce: bool,
    of_earlier_arguments: usize,
    of_this_argument: usize,
}

fn check_doublings(tokens: &[TokenWithSpan]) -> Result<(), TokenizerError> {
    let (mut outer, mut own, mut follows_coalesce) = (Vec::new(), Doublings::default(), false);
    for TokenWithSpan { token, span } in
        tokens.iter().filter(|it| !matches!(it.token, Token::Whitespace(_)))
    {
        match token {
            Token::LParen => {
                let inner = Doublings { is_coalesce: follows_coalesce, ..Doublings::default() };
                outer.push(std::mem::replace(&mut own, inner));
            }
            Token::Comma => {
                let ended =
                    std::mem::take(&mut own.of_this_argument) + usize::from(own.is_coalesce);
                own.of_earlier_arguments = own.of_earlier_arguments.max(ended);
            }
            Token::RParen => {
                let inner = own.of_earlier_arguments.max(own.of_this_argument);
                own = outer.pop().unwrap_or_default();
                own.of_this_argument = own.of_this_argument.max(inner);
            }
            _ => {}
        }
        if own.of_earlier_arguments > MAX_DOUBLINGS {
            let message = format!(
                "the SQL nests `coalesce` more than {MAX_DOUBLINGS} deep; give all the choices to one call"
            );
            return Err(TokenizerError { message, location: span.start });
        }
        follows_coalesce = matches!(token, Token::Word(word)
            if ["coalesce", "ifnull", "nvl"].iter().any(|it| word.value.eq_ignore_ascii_case(it)));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn coalesce_may_nest_deeply_only_in_its_last_argument() {
        let nested = |depth, start: &str, end: &str| {
            check_query_size(&format!("{}a{}", start.repeat(depth), end.repeat(depth)))
        };
        assert!(nested(16, "coalesce(", ", b)").is_ok() && nested(45, "coalesce(b, ", ")").is_ok());
        assert!(nested(17, "IFNULL (abs(", "), b)").unwrap_err().message().contains("coalesce"));
    }
}
