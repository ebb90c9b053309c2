//! From the syntax of a condition to its tests. Oracle would convert between types by the session's settings, so here
//! nothing is converted but a literal.

use super::{Holds, Operand, Test};
use orcaferry_api::{Schema, Time, Type, Value};
use sqlparser::ast::{self, BinaryOperator as Op, Expr, FunctionArguments, InTarget, UnaryOperator};
use std::cmp::Ordering;

fn unsupported(expr: &Expr) -> String {
    format!(
        "`where` cannot have `{expr}`: it compares columns with literals and each other, by =, <>, <, >, IN, BETWEEN, \
         LIKE and IS NULL, joined with AND, OR and NOT. A row's result must not change unless the row does"
    )
}

/// As it is, and with its sides swapped.
fn comparison(op: &Op) -> Option<[Holds; 2]> {
    Some(match op {
        Op::Eq => [Ordering::is_eq; 2],
        Op::NotEq => [Ordering::is_ne; 2],
        Op::Lt => [Ordering::is_lt, Ordering::is_gt],
        Op::LtEq => [Ordering::is_le, Ordering::is_ge],
        Op::Gt => [Ordering::is_gt, Ordering::is_lt],
        Op::GtEq => [Ordering::is_ge, Ordering::is_le],
        _ => return None,
    })
}

enum Literal {
    Null,
    Number(String),
    Text(String),
    Time(Time),
}

fn literal(expr: &Expr) -> Option<Literal> {
    Some(match expr {
        Expr::Nested(inner) => literal(inner)?,
        Expr::Value(value) => match &value.value {
            ast::Value::Null => Literal::Null,
            ast::Value::Number(digits, _) => Literal::Number(digits.to_string()),
            ast::Value::SingleQuotedString(text) | ast::Value::NationalStringLiteral(text) => {
                Literal::Text(text.clone())
            }
            _ => return None,
        },
        Expr::UnaryOp { op: UnaryOperator::Minus, expr } => match literal(expr)? {
            Literal::Number(digits) => Literal::Number(format!("-{digits}")),
            _ => return None,
        },
        Expr::TypedString(typed) if Type::parse(&typed.data_type.to_string()).is_time() => {
            Literal::Time(Time::parse(typed.value.clone().into_string()?.trim().as_bytes())?)
        }
        Expr::Function(call) if ["TO_DATE", "TO_TIMESTAMP"].contains(&&*call.name.to_string().to_uppercase()) => {
            let FunctionArguments::List(list) = &call.args else { return None };
            let texts: Vec<String> = list.args.iter().map(|argument| argument.to_string()).collect();
            let [text, format] = &texts[..] else { return None };
            let fields = [("YYYY", "%Y"), ("MM", "%m"), ("DD", "%d"), ("HH24", "%H"), ("MI", "%M"), ("SS", "%S")];
            let format = fields.iter().fold(format.to_uppercase(), |format, (its, ours)| format.replace(its, ours));
            Literal::Time(jiff::civil::DateTime::strptime(format, text).ok()?.into())
        }
        _ => return None,
    })
}

/// The name, if it is a column's. These few are written like one, and are not.
fn name(expr: &Expr) -> Option<&str> {
    let is_pseudo = |name: &str| ["SYSDATE", "SYSTIMESTAMP", "ROWNUM", "USER"].contains(&&*name.to_uppercase());
    match expr {
        Expr::Nested(inner) => name(inner),
        Expr::Identifier(name) if name.quote_style.is_some() || !is_pseudo(&name.value) => Some(&name.value),
        _ => None,
    }
}

pub(super) fn check_syntax(expr: &Expr) -> Result<(), String> {
    let operands: Vec<&Expr> = match expr {
        Expr::Nested(inner) | Expr::UnaryOp { op: UnaryOperator::Not, expr: inner } => return check_syntax(inner),
        Expr::BinaryOp { left, op: Op::And | Op::Or, right } => return check_syntax(left).and(check_syntax(right)),
        Expr::BinaryOp { left, op, right } if comparison(op).is_some() => vec![left, right],
        Expr::IsNull(inner) | Expr::IsNotNull(inner) => vec![inner],
        Expr::Between { expr, low, high, .. } => vec![expr, low, high],
        Expr::In { expr, target: InTarget::List(list), .. } => list.iter().chain([&**expr]).collect(),
        Expr::Like { expr, pattern, any: false, .. } => vec![expr, pattern],
        _ => return Err(unsupported(expr)),
    };
    let other = operands.into_iter().find(|operand| name(operand).is_none() && literal(operand).is_none());
    other.map_or(Ok(()), |other| Err(unsupported(other)))
}

pub(super) struct Binder<'a> {
    pub schema: &'a Schema,
    pub find: &'a dyn Fn(&str) -> Result<usize, String>,
    pub columns: Vec<usize>,
}

impl Binder<'_> {
    pub fn test(&mut self, expr: &Expr) -> Result<Test, String> {
        let unless = |negated: bool, test: Test| if negated { Test::Not(test.into()) } else { test };
        Ok(match expr {
            Expr::Nested(inner) => self.test(inner)?,
            Expr::UnaryOp { op: UnaryOperator::Not, expr } => unless(true, self.test(expr)?),
            Expr::BinaryOp { op: joint @ (Op::And | Op::Or), .. } => {
                let (mut rest, mut tests) = (expr, Vec::new());
                while let Expr::BinaryOp { left, op, right } = rest
                    && op == joint
                {
                    tests.push(self.test(right)?);
                    rest = left;
                }
                tests.push(self.test(rest)?);
                if *joint == Op::And { Test::All(tests) } else { Test::Any(tests) }
            }
            Expr::BinaryOp { left, op, right } => {
                let [holds, turned] = comparison(op).ok_or_else(|| unsupported(expr))?;
                if name(left).is_some() {
                    self.compare(left, holds, right)?
                } else {
                    self.compare(right, turned, left)?
                }
            }
            Expr::IsNull(inner) => Test::IsNull(self.column(inner)?),
            Expr::IsNotNull(inner) => unless(true, Test::IsNull(self.column(inner)?)),
            Expr::Between { expr, negated, low, high } => {
                let ends = vec![self.compare(expr, Ordering::is_ge, low)?, self.compare(expr, Ordering::is_le, high)?];
                unless(*negated, Test::All(ends))
            }
            Expr::In { expr, target: InTarget::List(list), negated, .. } => {
                let equals = list.iter().map(|item| self.compare(expr, Ordering::is_eq, item));
                unless(*negated, Test::Any(equals.collect::<Result<_, _>>()?))
            }
            Expr::Like { expr: subject, pattern, negated, escape_char, .. } => {
                let column = self.column(subject)?;
                let is_text = matches!(self.schema.columns[column].ty, Type::Varchar { .. } | Type::Char { .. });
                let (true, Some(Literal::Text(pattern))) = (is_text, literal(pattern)) else {
                    return Err(format!("in `{expr}`, LIKE needs a text column and a pattern in quotes"));
                };
                let escape = escape_char.as_ref().and_then(|escape| escape.to_string().chars().nth(1));
                let (mut rest, mut pieces) = (pattern.chars(), Vec::new());
                while let Some(c) = rest.next() {
                    pieces.push(match c {
                        _ if Some(c) == escape => Some(rest.next().or(Some(c))),
                        '%' => None,
                        _ => Some(Some(c).filter(|&c| c != '_')),
                    });
                }
                unless(*negated, Test::Like(column, pieces))
            }
            _ => return Err(unsupported(expr)),
        })
    }

    fn column(&mut self, expr: &Expr) -> Result<usize, String> {
        let at = (self.find)(name(expr).ok_or_else(|| format!("`where` needs a column in place of `{expr}`"))?)?;
        let column = &self.schema.columns[at];
        if column.ty.is_large() || column.ty == Type::Unsupported {
            return Err(format!("{} is a {}, which no trigger can log for `where`", column.name, column.declared));
        }
        self.columns.push(at);
        Ok(at)
    }

    fn compare(&mut self, left: &Expr, holds: Holds, right: &Expr) -> Result<Test, String> {
        let column = self.column(left)?;
        let (own, ty) = (&self.schema.columns[column], self.schema.columns[column].ty);
        let unlike = || {
            let example = match ty {
                Type::Varchar { .. } | Type::Char { .. } => "text in quotes",
                Type::Raw { .. } => "hex digits in quotes",
                _ if ty.is_time() => "a time such as DATE '2024-03-01'",
                _ => "a number",
            };
            format!("{} is a {}, so it cannot be compared with `{right}`: write {example}", own.name, own.declared)
        };
        let Some(literal) = literal(right) else {
            let other = self.column(right)?;
            let alike = ty.compares_with(self.schema.columns[other].ty);
            return alike
                .then_some(Test::Compare { column, ty, holds, other: Operand::Column(other) })
                .ok_or_else(unlike);
        };
        let is_zoned = matches!(ty, Type::TimestampTz | Type::TimestampLocalTz);
        let time = |time: Time| (ty.is_time() && (is_zoned || time.offset.is_none())).then(|| Value::time(time));
        let value = match (literal, ty) {
            (Literal::Text(text), _) if text.is_empty() => {
                return Err(format!(
                    "'' is NULL to Oracle, so no row would compare with it: write `{left} IS NOT NULL`"
                ));
            }
            (Literal::Null, _) => Some(Value::Null),
            (Literal::Number(text) | Literal::Text(text), Type::Number | Type::BinaryFloat | Type::BinaryDouble) => {
                Some(Value::decimal(&text)).filter(Value::is_readable)
            }
            (Literal::Text(text), Type::Varchar { .. }) => Some(Value::string(text)),
            (Literal::Text(text), Type::Char { .. }) => Some(Value::padded(&text)),
            (Literal::Text(text), Type::Raw { .. }) => hex::decode(text).ok().map(Value::string),
            (Literal::Text(text), _) => Time::parse(text.trim().as_bytes()).and_then(time),
            (Literal::Time(given), _) => time(given),
            (Literal::Number(_), _) => None,
        };
        Ok(Test::Compare { column, ty, holds, other: Operand::Literal(value.ok_or_else(unlike)?) })
    }
}
