//! A route's `where`. It is evaluated here and not by the database, so that a row from Kafka is judged like one from Oracle.

mod bind;

use super::order;
use super::reason::{Reason, readable};
use jiff::tz::TimeZone;
use orcaferry_api::{Schema, Type, Value};
use sqlparser::ast::Expr;
use sqlparser::dialect::OracleDialect;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;
use std::cmp::Ordering;

/// A chain of ORs is a tree as deep as it is long.
const MOST_BYTES: usize = 4000;

#[derive(Clone, Debug)]
pub struct Condition {
    /// In one spelling, whatever the config's letter case and spaces.
    pub spelling: String,
    /// Each with its name.
    columns: Vec<(usize, String)>,
    test: Test,
}

#[derive(Clone, Debug)]
enum Test {
    All(Vec<Test>),
    Any(Vec<Test>),
    Not(Box<Test>),
    IsNull(usize),
    Compare {
        column: usize,
        ty: Type,
        holds: fn(Ordering) -> bool,
        other: Operand,
    },
    /// `None` is `%`, and `Some(None)` is `_`.
    Like(usize, Vec<Option<Option<char>>>),
}

#[derive(Clone, Debug)]
enum Operand {
    Column(usize),
    Literal(Value),
}

impl Condition {
    /// Reads the syntax alone.
    pub fn parse(text: &str) -> Result<Expr, String> {
        if text.len() > MOST_BYTES {
            return Err(format!("`where` has at most {MOST_BYTES} bytes"));
        }
        let read = || {
            let mut parser = Parser::new(&OracleDialect).try_with_sql(text)?;
            let parsed = parser.parse_expr()?;
            parser.expect_token(&Token::EOF).map(|_| parsed)
        };
        let parsed = read().map_err(|why| format!("`where` must be a condition in SQL: {why}"))?;
        bind::check_syntax(&parsed).map(|()| parsed)
    }

    /// `find` gives a column's position, or says why it cannot be used.
    pub fn bind(parsed: &Expr, schema: &Schema, find: &dyn Fn(&str) -> Result<usize, String>) -> Result<Self, String> {
        let mut binder = bind::Binder { schema, find, columns: Vec::new() };
        let test = binder.test(parsed)?;
        let columns = binder.columns.into_iter().map(|at| (at, schema.columns[at].name.clone())).collect();
        let outside_quotes =
            |(at, text): (usize, &str)| if at % 2 == 0 { text.to_uppercase() } else { text.to_owned() };
        let spelling = parsed.to_string().split('\'').enumerate().map(outside_quotes).collect::<Vec<_>>().join("'");
        Ok(Self { spelling, columns, test })
    }

    pub fn columns(&self) -> impl Iterator<Item = usize> {
        self.columns.iter().map(|(at, _)| *at)
    }

    pub fn holds(&self, row: &[Value], zone: &TimeZone) -> Result<bool, Reason> {
        self.columns.iter().try_for_each(|(at, name)| readable(&row[*at], name).map(drop))?;
        Ok(self.test.of(row, zone) == Some(true))
    }
}

impl Test {
    /// `None` is SQL's unknown.
    fn of(&self, row: &[Value], zone: &TimeZone) -> Option<bool> {
        let decided_by = |tests: &[Self], decisive: bool| {
            let mut rest = Some(!decisive);
            for test in tests {
                match test.of(row, zone) {
                    Some(result) if result == decisive => return Some(decisive),
                    other => rest = rest.and(other),
                }
            }
            rest
        };
        match self {
            Self::All(tests) => decided_by(tests, false),
            Self::Any(tests) => decided_by(tests, true),
            Self::Not(test) => test.of(row, zone).map(|result| !result),
            Self::IsNull(column) => Some(row[*column] == Value::Null),
            Self::Compare { column, ty, holds, other } => {
                let other = match other {
                    Operand::Column(at) => &row[*at],
                    Operand::Literal(value) => value,
                };
                Some(holds(order::compare(*ty, zone, row[*column].bytes()?, other.bytes()?)))
            }
            Self::Like(column, pattern) => Some(is_like(&String::from_utf8_lossy(row[*column].bytes()?), pattern)),
        }
    }
}

/// On a mismatch, the latest `%` takes one more character.
fn is_like(text: &str, pattern: &[Option<Option<char>>]) -> bool {
    let (mut rest, mut at, mut latest) = (text.chars(), 0, None);
    loop {
        let mut ahead = rest.clone();
        match (pattern.get(at), ahead.next()) {
            (None, None) => return true,
            (Some(None), _) => (at, latest) = (at + 1, Some((at + 1, rest.clone()))),
            (Some(Some(wanted)), Some(found)) if wanted.is_none_or(|wanted| wanted == found) => {
                (rest, at) = (ahead, at + 1)
            }
            _ => {
                let Some((after, from)) = &mut latest else { return false };
                if from.next().is_none() {
                    return false;
                }
                (rest, at) = (from.clone(), *after);
            }
        }
    }
}
