//! From a row to its cells, and back.

use super::reason::{Cause, Reason, readable};
use super::{Encoding, Place, Route};
use crate::words;
use orcaferry_api::{Kind, Mutation, Value};
use std::borrow::Cow;

/// A stored cell, as its route sees it.
pub struct Owned<'a> {
    pub prefix: &'a [u8],
    pub column: usize,
}

impl Route {
    /// The row's cells. `clock` is their timestamp if the route has no business time.
    pub fn put(&self, row: &[Value], place: &Place, clock: i64) -> Result<Mutation, Reason> {
        self.put_columns(row, place, clock, &self.cells)
    }

    pub fn put_columns(&self, row: &[Value], place: &Place, clock: i64, columns: &[usize]) -> Result<Mutation, Reason> {
        let mut room = 0;
        for &at in columns {
            let name = self.column_name(at);
            let size = |value: &[u8]| Mutation::CELL_OVERHEAD + place.prefix.len() + name.len() + value.len();
            room += readable(&row[at], name)?.map_or(0, size);
        }
        let mut put = Mutation::new(&self.target, Kind::Put, &place.key, place.time.unwrap_or(clock), room);
        for &at in columns {
            if let Some(value) = row[at].bytes() {
                put.push(&place.prefix, self.column_name(at).as_bytes(), &self.encode(at, value)?);
            }
        }
        Ok(put)
    }

    pub fn encode<'a>(&self, column: usize, value: &'a [u8]) -> Result<Cow<'a, [u8]>, Reason> {
        let (encoding, column) = (self.encodings[column], &self.schema.columns[column]);
        let misfit =
            || Cause::DoesNotFit.of(format!("{} does not fit the encoding `{}`", column.name, encoding.name()));
        encoding.encode(column, &self.zone, value).ok_or_else(misfit)
    }

    pub fn decode(&self, column: usize, cell: &[u8]) -> Value {
        let decoded = self.encodings[column].decode(&self.schema.columns[column], &self.zone, cell);
        decoded.unwrap_or_else(|| Value::unreadable(cell))
    }

    /// A cell for a person to read: binary in hex, and Java's forms as what they stand for.
    pub fn show(&self, column: usize, cell: &[u8]) -> String {
        match self.encodings[column] {
            Encoding::Sqoop => words::text(cell),
            _ => match self.decode(column, cell).bytes() {
                Some(value) => words::value(self.schema.columns[column].ty, value),
                None => hex::encode(cell),
            },
        }
    }

    pub fn qualifier(&self, prefix: &[u8], column: usize) -> Vec<u8> {
        [prefix, self.column_name(column).as_bytes()].concat()
    }

    /// Whether this route could have written the qualifier, in a row whose key it could have written.
    pub fn owns<'a>(&self, qualifier: &'a [u8]) -> Option<Owned<'a>> {
        let (prefix, name) = qualifier.split_at(self.prefix.pattern.take(qualifier, self.prefix.pattern.0.len())?);
        let found = self.cells.binary_search_by(|&at| self.column_name(at).as_bytes().cmp(name)).ok()?;
        Some(Owned { prefix, column: self.cells[found] })
    }

    /// A column that is a cell of every row that has cells.
    pub fn witness(&self) -> Option<usize> {
        let link = self.parent.iter().flat_map(|link| link.columns.iter().copied());
        let usual = self.key.columns(false).chain(link).filter(|_| self.fallback.is_none());
        let required = self.cells.iter().copied().filter(|&at| !self.schema.columns[at].nullable);
        usual.chain(self.prefix.columns(false)).chain(required).find(|at| self.cells.contains(at))
    }

    /// Whether a column's value can be read back from every row's key or prefix.
    pub fn spells(&self, column: usize) -> bool {
        let mut keys = self.fallback.iter().chain([&self.key]);
        let legible = |key: &super::Key| key.legible(column, &self.zone).is_some();
        legible(&self.prefix) || (!self.checked && keys.all(legible))
    }

    /// The value of such a column.
    pub fn spelled(&self, column: usize, key: &[u8], prefix: &[u8]) -> Option<Value> {
        let (part, pattern, skipped, bytes) = match self.prefix.legible(column, &self.zone) {
            Some(part) => (part, &self.prefix.pattern, 0, prefix),
            None => {
                let own = self.fallback.as_ref().filter(|_| self.falls_back(key)).unwrap_or(&self.key);
                let (part, pattern) = (own.legible(column, &self.zone)?, &self.shapes.of_key(key).pattern);
                (part, pattern, pattern.0.len().checked_sub(own.pattern.0.len())?, key)
            }
        };
        let [start, end] = [part.atoms.start, part.atoms.end].map(|atoms| pattern.take(bytes, skipped + atoms));
        part.read(&bytes[start?..end?], &self.zone)
    }
}
