//! An event's fields as a row, and its rows as an edit.

use super::hints::{Hint, Hints};
use super::json::Members;
use super::tables::folded;
use super::values::Encoding;
use super::{Fault, Read, misshapen, unreadable};
use orcaferry_api::{Edit, Event, Followed, Operation, Row, Schema, Value};
use std::collections::HashMap;
use std::sync::Arc;

pub struct Table {
    pub at: usize,
    pub schema: Arc<Schema>,
    encoding: Encoding,
    wanted: Vec<bool>,
    exact: HashMap<String, usize>,
    /// Every other spelling of a column's name, in upper case. One that two columns share names neither.
    aliases: HashMap<String, Option<usize>>,
}

/// The images of a change as an event has them.
pub struct Images<'a> {
    pub before: Option<&'a Members<'a>>,
    pub after: Option<&'a Members<'a>>,
    pub hints: Option<&'a Hints>,
}

pub type Rows = (Option<Row>, Option<Row>);

pub fn unknown(_: usize) -> Value {
    Value::Unknown
}

impl Table {
    pub fn new(at: usize, followed: &Followed, encoding: Encoding) -> Self {
        let schema = followed.schema.clone();
        let (mut exact, mut aliases) = (HashMap::new(), HashMap::new());
        for (at, column) in schema.columns.iter().enumerate() {
            exact.insert(column.name.clone(), at);
            for alias in spellings(&column.name) {
                let named = aliases.entry(folded(&alias).collect()).or_insert(Some(at));
                *named = named.filter(|&other| other == at);
            }
        }
        let wanted = (0..schema.columns.len()).map(|at| followed.columns.contains(&at)).collect();
        Self { at, schema, encoding, wanted, exact, aliases }
    }

    pub fn column(&self, field: &str) -> Option<usize> {
        self.exact.get(field).copied().or_else(|| *self.aliases.get(&folded(field).collect::<String>())?)
    }

    /// `absent` gives the value of a column that has no field.
    pub fn image(&self, fields: &Members, hints: Option<&Hints>, absent: impl Fn(usize) -> Value) -> Read<Row> {
        let columns = &self.schema.columns;
        let mut row = vec![None; columns.len()];
        let mut next = 0;
        for (field, json) in &fields.0 {
            let in_order = columns.get(next).is_some_and(|column| column.name == *field).then_some(next);
            let Some(at) = in_order.or_else(|| self.column(field)) else {
                if is_pseudo_column(field) {
                    continue;
                }
                return Err(self.stranger(field));
            };
            next = at + 1;
            let column = &columns[at];
            let fault = |what: &str| unreadable(format!("{}.{} {what}", self.schema.table, column.name));
            let value = if self.wanted[at] {
                let hint = hints.and_then(|hints| hints.get(&**field)).copied().unwrap_or(Hint::None);
                self.encoding.value(column, hint, json).ok_or_else(|| fault(&self.encoding.misfit(column)))?
            } else {
                Value::Null
            };
            if row[at].replace(value).is_some() {
                return Err(fault("is in the event twice"));
            }
        }
        let fill = |at: usize| if self.wanted[at] { absent(at) } else { Value::Null };
        Ok(row.into_iter().enumerate().map(|(at, value)| value.unwrap_or_else(|| fill(at))).collect())
    }

    /// Reads the images that an operation has. `absent` is for an insert or a delete: in an update, a column that only
    /// `before` has is unchanged.
    pub fn rows(&self, operation: Operation, images: Images, absent: impl Fn(usize) -> Value) -> Read<Rows> {
        let read = |fields: Option<&Members>, absent: &dyn Fn(usize) -> Value| {
            let fields = fields.filter(|fields| !fields.0.is_empty());
            fields.map(|fields| self.image(fields, images.hints, absent)).transpose()
        };
        Ok(match operation {
            Operation::Insert => (None, read(images.after, &absent)?),
            Operation::Delete | Operation::Leave => (read(images.before, &absent)?, None),
            Operation::Update => {
                let before = read(images.before, &unknown)?;
                let after = read(images.after, &|at| before.as_ref().map_or(Value::Unknown, |row| row[at].clone()))?;
                (before, after)
            }
        })
    }

    pub fn edit(&self, operation: Operation, (before, after): Rows, time: Option<i64>, order: u128) -> Read<Event> {
        let table = &self.schema.table;
        match operation {
            Operation::Delete | Operation::Leave if !names_a_row(before.as_ref()) => Err(unreadable(format!(
                "a delete from {table} names no row; have the source log the table's key, and the producer send it"
            ))),
            Operation::Insert | Operation::Update if after.is_none() => {
                Err(misshapen(&format!("a change to {table} has no new row")))
            }
            _ => Ok(Event::Edit(Edit { table: self.at, operation, before, after, time, order })),
        }
    }

    fn stranger(&self, field: &str) -> Fault {
        // In a record of the wrong shape, a value may stand where a name should.
        let is_name = field.len() <= 128
            && field.starts_with(char::is_alphabetic)
            && field.chars().all(|char| char.is_alphanumeric() || matches!(char, '_' | '$' | '#'));
        let field = if is_name { format!("the field {field}") } else { "a field".into() };
        unreadable(format!(
            "{field} names no one column of {}; bring `[source] ddl` up to date, or restart to read the dictionary again",
            self.schema.table
        ))
    }
}

pub fn names_a_row(row: Option<&Row>) -> bool {
    row.is_some_and(|row| row.iter().any(|value| value.bytes().is_some()))
}

/// What the flattening transform adds, and the columns that Oracle keeps for itself.
fn is_pseudo_column(field: &str) -> bool {
    let hidden = field.starts_with("SYS_")
        && (field.ends_with('$') || field.starts_with("SYS_STU") || field.starts_with("SYS_STS"));
    hidden || field.starts_with("__") || matches!(field, "ROWID" | "ORA_ROWSCN" | "ORA_ARCHIVE_STATE")
}

/// A name, and what Debezium's `field.name.adjustment.mode` makes of it. Releases differ about a leading digit.
fn spellings(name: &str) -> [String; 5] {
    let adjusted = |replace: fn(char) -> String, digit_first: bool| -> String {
        let legal = |at, char: char| char.is_ascii_alphabetic() || (char.is_ascii_digit() && (at > 0 || digit_first));
        name.char_indices().map(|(at, char)| if legal(at, char) { char.into() } else { replace(char) }).collect()
    };
    let prefix = if name.starts_with(|char: char| char.is_ascii_digit()) { "_" } else { "" };
    let (plain, unicode) = (|_| "_".to_owned(), |char| format!("_u{:04x}", u32::from(char)));
    let prefixed = |replace| format!("{prefix}{}", adjusted(replace, true));
    [name.to_owned(), adjusted(plain, false), prefixed(plain), adjusted(unicode, false), prefixed(unicode)]
}
