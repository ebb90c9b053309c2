use super::dictionary;
use crate::{BUSY_TIMEOUT, classify};
use orcaferry_api::{Column, Row, System, Time, Type, Value};
use orcaferry_sql::{Failure, Session, Statement, Typed, enclosed, quoted};
use rusqlite::functions::FunctionFlags;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags, OptionalExtension, TransactionBehavior, params_from_iter};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

/// An SQL function that gives a time's one spelling. Its second argument says whether the type has a local zone.
pub(super) const SPELLED_TIME: &str = "orcaferry_time";

pub(super) struct SqliteSession {
    connection: Connection,
    path: PathBuf,
}

impl SqliteSession {
    pub fn open(path: &Path) -> Result<Self, Failure> {
        let open = || {
            let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
            let connection = Connection::open_with_flags(path, flags)?;
            connection.busy_timeout(BUSY_TIMEOUT)?;
            connection.set_prepared_statement_cache_capacity(64);
            connection.create_scalar_function(SPELLED_TIME, 2, FunctionFlags::SQLITE_DETERMINISTIC, |call| {
                let ty = if call.get(1)? { Type::TimestampLocalTz } else { Type::Timestamp { digits: 9 } };
                Ok(decode(ty, call.get_raw(0)).text().map(str::to_owned))
            })?;
            Ok(connection)
        };
        let connection = open().map_err(|error| classify(System::Source, path, &error))?;
        Ok(Self { connection, path: path.to_owned() })
    }

    fn run<T>(&mut self, work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>) -> Result<T, Failure> {
        work(&mut self.connection).map_err(|error| {
            // A script that failed half-way has left its transaction open; otherwise there is nothing to undo.
            let _ = self.connection.execute_batch("ROLLBACK");
            classify(System::Source, &self.path, &error).into()
        })
    }
}

impl Session for SqliteSession {
    fn query(&mut self, statement: &Statement, each: &mut dyn FnMut(Row) -> ControlFlow<()>) -> Result<(), Failure> {
        self.run(|connection| {
            let mut prepared = connection.prepare_cached(&statement.sql)?;
            let mut rows = prepared.query(params_from_iter(statement.binds.iter().map(encode)))?;
            while let Some(row) = rows.next()? {
                let values = statement.outputs.iter().enumerate().map(|(at, &ty)| decode(ty, row.get_ref_unwrap(at)));
                if each(values.collect()).is_break() {
                    break;
                }
            }
            Ok(())
        })
    }

    fn execute(&mut self, statement: &Statement) -> Result<(), Failure> {
        self.run(|connection| connection.execute_batch(&statement.sql))
    }

    fn execute_each(&mut self, sql: &str, pairs: &[[i64; 2]]) -> Result<(), Failure> {
        self.run(|connection| {
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let mut prepared = transaction.prepare_cached(sql)?;
            pairs.iter().try_for_each(|pair| prepared.execute(*pair).map(drop))?;
            drop(prepared);
            transaction.commit()
        })
    }

    /// An expression declares no type, so it has that of its first value.
    fn describe(&mut self, query: &str) -> Result<Vec<Column>, Failure> {
        let table = enclosed(query);
        self.run(|connection| {
            let column = |column: rusqlite::Column| {
                let name = quoted(column.name());
                let declared = match column.decl_type() {
                    Some(declared) => declared,
                    None => {
                        let sql = format!("SELECT typeof(t.{name}) FROM {table} t WHERE t.{name} IS NOT NULL LIMIT 1");
                        match connection.query_row(&sql, [], |row| row.get::<_, String>(0)).optional()?.as_deref() {
                            Some("integer" | "real") => "NUMBER",
                            Some("blob") => "RAW(2000)",
                            _ => "TEXT",
                        }
                    }
                };
                Ok(dictionary::column(column.name(), declared, true))
            };
            connection.prepare(&format!("SELECT * FROM {table} t"))?.columns().map(column).collect()
        })
    }
}

fn encode((ty, value): &Typed) -> ValueRef<'_> {
    let number = || value.parse().map(ValueRef::Integer).or_else(|| value.parse().map(ValueRef::Real));
    match (ty, value.bytes()) {
        (_, None) => ValueRef::Null,
        (Type::Number, Some(digits)) => number().unwrap_or(ValueRef::Text(digits)),
        (Type::Raw { .. }, Some(bytes)) => ValueRef::Blob(bytes),
        (_, Some(text)) => ValueRef::Text(text),
    }
}

/// SQLite lets any column hold anything. What is not of the declared type is unreadable, and never guessed at.
fn decode(ty: Type, stored: ValueRef) -> Value {
    match stored {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => decode_number(ty, Value::integer(number), number as f64),
        ValueRef::Real(number) => decode_number(ty, Value::double(number), number),
        ValueRef::Blob(bytes) => match ty {
            Type::Blob => Value::lob(bytes.to_vec()),
            Type::Raw { .. } | Type::LongRaw => Value::string(bytes),
            _ => Value::unreadable(bytes),
        },
        ValueRef::Text(bytes) => str::from_utf8(bytes)
            .ok()
            .and_then(|text| decode_text(ty, text))
            .unwrap_or_else(|| Value::unreadable(bytes)),
    }
}

fn decode_number(ty: Type, spelled: Value, number: f64) -> Value {
    match ty {
        Type::BinaryFloat => Value::float(number as f32),
        Type::Number if number.is_finite() => spelled,
        Type::BinaryDouble | Type::Varchar { .. } => spelled,
        _ => Value::unreadable(number.to_be_bytes()),
    }
}

fn decode_text(ty: Type, text: &str) -> Option<Value> {
    Some(match ty {
        Type::Clob | Type::Xml | Type::Blob => Value::lob(text.into()),
        _ if text.is_empty() => Value::Null,
        Type::Varchar { .. } | Type::Long => Value::string(text),
        Type::Char { .. } => Value::padded(text),
        Type::BinaryFloat => Value::float(text.parse().ok()?),
        Type::BinaryDouble => Value::double(text.parse().ok()?),
        Type::Date => zoneless(text, 0)?,
        Type::Timestamp { digits } => zoneless(text, digits.into())?,
        Type::TimestampTz => Value::time(time(text).filter(|time| time.offset.is_some())?),
        Type::TimestampLocalTz => Value::time(time(text)?.in_utc()?),
        // The column's affinity has already turned every text that is a number into one.
        Type::Number | Type::Raw { .. } | Type::LongRaw | Type::Unsupported => return None,
    })
}

/// A key's format need keep no more digits of a second than the type has, so a value with more could lose its row.
fn zoneless(text: &str, digits: u32) -> Option<Value> {
    let fits = |time: &Time| time.offset.is_none() && time.nanosecond.is_multiple_of(10u32.pow(9 - digits));
    time(text).filter(fits).map(Value::time)
}

fn time(text: &str) -> Option<Time> {
    Time::parse(text.trim().as_bytes())
}
