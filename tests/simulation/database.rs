//! Committed rows, triggers and change tables. A change draws its number when it is made, and shows at its commit.

use super::broker::Broker;
use super::shape::{Feed, Record, Shape, collide};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Debug)]
pub struct Edit {
    pub table: usize,
    pub before: Option<Record>,
    pub after: Option<Record>,
}

/// An edit that is not committed yet, with its number if a trigger saw it.
pub struct Open(pub Edit, Option<i64>);

#[derive(Default)]
pub struct Database {
    pub shape: Shape,
    pub broker: Broker,
    pub tables: [BTreeMap<u8, Record>; 5],
    pub triggers: [bool; 5],
    pub readers: [Option<i64>; 5],
    /// Each edit with the time of its commit.
    pub queue: BTreeMap<i64, (Edit, tokio::time::Instant)>,
    /// The one long transaction, if there is one, and how many there have been.
    pub open: Option<Open>,
    pub opened: u64,
    /// No feed sees what commits meanwhile.
    pub unseen: bool,
    /// The tables and ids of the rows that have been deleted, or have taken another id.
    pub ended: BTreeSet<(usize, u8)>,
    sequence: i64,
}

impl Database {
    pub fn make(&mut self, edit: Edit) -> Open {
        self.sequence += 1;
        let number = self.triggers[edit.table].then_some(self.sequence);
        Open(edit, number)
    }

    /// Rolls back instead if the row has changed meanwhile, or a unique key would break.
    pub fn commit(&mut self, Open(edit, number): Open) -> bool {
        let rows = &mut self.tables[edit.table];
        let unchanged = edit.before.as_ref().is_none_or(|before| rows.get(&before.id) == Some(before));
        let mut others = rows.values().filter(|&row| Some(row) != edit.before.as_ref());
        if !unchanged || edit.after.as_ref().is_some_and(|after| others.any(|row| collide(edit.table, row, after))) {
            return false;
        }
        rows.retain(|_, row| Some(&*row) != edit.before.as_ref());
        rows.extend(edit.after.iter().map(|after| (after.id, after.clone())));
        let [was, is] = [&edit.before, &edit.after].map(|record| record.as_ref().map(|record| (edit.table, record.id)));
        self.ended.extend(was.filter(|_| was != is));
        if self.unseen {
            return true;
        }
        if self.shape.feed != Feed::Triggers {
            self.broker.produce(&self.shape, edit.clone());
        }
        self.queue.extend(number.map(|number| (number, (edit, tokio::time::Instant::now()))));
        true
    }

    /// Inserts, updates or deletes the row with this id, and commits.
    pub fn set(&mut self, table: usize, id: u8, after: Option<Record>) -> bool {
        let before = self.tables[table].get(&id).cloned();
        (before.is_some() || after.is_some()) && {
            let open = self.make(Edit { table, before, after });
            self.commit(open)
        }
    }
}
