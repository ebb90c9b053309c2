use super::{Cause, Condition, Encoding, Key, Reason, Shapes, order};
use crate::words;
use jiff::tz::TimeZone;
use orcaferry_api::{Row, Schema, Target, Value};
use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::sync::Arc;

#[derive(Debug)]
pub struct Route {
    /// Its `source`, as the config spells it.
    pub name: String,
    /// Its name in the state, whatever the letter case of `source`.
    pub id: String,
    /// Its position in its tree.
    pub index: usize,
    pub schema: Arc<Schema>,
    pub target: Arc<Target>,
    pub zone: TimeZone,
    pub parent: Option<Link>,
    pub children: Vec<usize>,
    pub key: Key,
    pub fallback: Option<Key>,
    pub shapes: Shapes,
    pub prefix: Key,
    /// Its `where`.
    pub condition: Option<Condition>,
    /// That of the columns which have none of their own, and then one for each column of the table.
    pub encoding: Encoding,
    pub encodings: Vec<Encoding>,
    /// Whether two rows can have one key, which the one with the lowest identity then owns.
    pub checked: bool,
    /// Whether a row's cells stay when it is deleted.
    pub keeps: bool,
    /// What stands in for its table.
    pub query: Option<String>,
    pub time: CellTime,
    pub append_only: bool,
    /// Whether its cells are ever erased: it or an ancestor is not `append_only`, or a row can be displaced.
    pub mutable: bool,
    /// The columns that become cells, in the order of their names.
    pub cells: Vec<usize>,
    /// Those and the placing ones.
    pub read: Vec<usize>,
    /// The columns that name a row, in dead letters too.
    pub identity: Vec<usize>,
    /// Whether only the config says that the identity is unique.
    pub identity_declared: bool,
    /// The columns by which to ask who has taken a place that a row has left.
    pub owner: Vec<usize>,
    /// Whether the row key alone, without the prefix, belongs to one row.
    pub key_identifies: bool,
    /// The columns that decide which row this is, and where it and its children go, in the order of their names.
    pub placing: Vec<usize>,
}

#[derive(Clone, Debug)]
pub struct Link {
    pub route: usize,
    pub columns: Vec<usize>,
    pub parent_columns: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CellTime {
    /// The time of writing.
    Clock,
    Column(usize),
    /// The business time of the row's parent.
    Parent,
}

pub fn pick(row: &[Value], columns: &[usize]) -> Row {
    columns.iter().map(|&at| row[at].clone()).collect()
}

impl Route {
    pub(super) fn column_name(&self, at: usize) -> &str {
        &self.schema.columns[at].name
    }

    /// The column of its own that its key starts with, cleaned or reversed, and the country code if it is cleaned.
    pub fn phone(&self) -> Option<(usize, Option<&str>)> {
        let first = self.key.parts().next().filter(|_| self.parent.is_none())?;
        (first.country().is_some() || first.is_reversed_number()).then(|| (first.at, first.country()))
    }

    pub fn has_rowid(&self) -> bool {
        self.schema.columns.last().is_some_and(|column| column.is_rowid())
    }

    pub fn has_lobs(&self) -> bool {
        self.cells.iter().any(|&at| self.schema.columns[at].ty.is_large())
    }

    /// Whether a marker can be followed by a put at the same timestamp.
    pub fn needs_new_version_behavior(&self) -> bool {
        self.mutable && self.time != CellTime::Clock
    }

    /// Whether it is a child whose key does not extend its parent's.
    pub fn is_detached(&self) -> bool {
        self.parent.is_some() && !self.key.template.after_parent
    }

    /// Whether cells that a batch does not want may yet have to stay, so that their row must be asked for first: they
    /// may be kept, or belong to the child of another parent.
    pub fn needs_asking(&self) -> bool {
        self.mutable && (self.keeps || self.shapes.usual().anchor() > 0)
    }

    /// The verdict on a row that the source no longer has.
    pub fn when_gone(&self) -> Option<Reason> {
        self.keeps.then(|| Cause::Purged.of(""))
    }

    /// Of two identities, the lower owns a checked key.
    pub fn compare_identities(&self, a: &[Value], b: &[Value]) -> Ordering {
        let compare = |(&at, (a, b)): (&usize, (&Value, &Value))| match a.bytes().zip(b.bytes()) {
            Some((one, other)) => order::compare(self.schema.columns[at].ty, &self.zone, one, other).then(a.cmp(b)),
            None => a.cmp(b),
        };
        self.identity.iter().zip(a.iter().zip(b)).map(compare).fold(Ordering::Equal, Ordering::then)
    }

    /// Whether all changes to one of its places come in order on one partition, each with the whole row, given a
    /// producer that sends whole images and keys them by the primary key.
    pub fn can_be_flat(&self) -> bool {
        let schema = &self.schema;
        let is_primary = |columns: &[usize]| {
            schema.has_primary_key
                && columns.len() == schema.keys[0].len()
                && columns.iter().all(|at| schema.keys[0].contains(at))
        };
        let alone = self.parent.is_none() && self.children.is_empty() && !self.checked;
        let whole = self.read.iter().all(|&at| !schema.columns[at].ty.may_be_withheld());
        alone && whole && is_primary(&self.identity) && is_primary(&self.owner)
    }

    /// By the columns' names, for a report that a person has asked for.
    pub fn show_identity(&self, identity: &[Value]) -> BTreeMap<String, Option<String>> {
        let columns = self.identity.iter().map(|&at| &self.schema.columns[at]);
        columns
            .zip(identity)
            .map(|(column, value)| (column.name.clone(), value.bytes().map(|it| words::value(column.ty, it))))
            .collect()
    }

    /// Whether a row's cells alone give all that it was mapped from.
    pub fn describes_itself(&self) -> bool {
        let is_kept = |&at: &usize| self.encodings[at].keeps(self.schema.columns[at].ty, &self.zone);
        self.read.len() == self.cells.len() && self.placing.iter().all(is_kept)
    }
}
