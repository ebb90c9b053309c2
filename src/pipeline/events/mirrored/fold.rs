//! What one edit does to the mirror's entries.
//!
//! A partition's edits come in order, perhaps more than once. But a row that changes its key has edits on two
//! partitions, and then only their `order` tells which came first. An edit that comes too late to be applied as it is
//! never changes a newer value. Where it leaves a row in doubt, that row's columns become unknown: it is read again from
//! the source if there is one, and is a dead letter if not.

use crate::mapping::{Route, pick};
use crate::pipeline::events::{complete, is_whole};
use crate::state::{Entry, Life};
use orcaferry_api::{Edit, Operation, Partition, Row, Value};
use std::collections::BTreeMap;

/// An entry during a batch.
#[derive(Default)]
pub struct Touched {
    pub entry: Entry,
    /// The row before the batch.
    pub was: Option<Row>,
    /// An event said that it was updated or deleted.
    pub altered: bool,
    /// Its columns may be another row's, or out of date.
    pub suspect: bool,
    /// Even that it exists is in doubt.
    pub doubted: bool,
}

pub type Entries = BTreeMap<Row, Touched>;

/// An edit, with where it was read.
pub struct Read {
    pub partition: Partition,
    pub at: (i64, usize),
    /// Whether a later edit of its row may have been passed over, as one that the snapshot has seen.
    pub doubtful: bool,
    pub edit: Edit,
    /// The identity of the row afterwards, or of the one that is deleted.
    pub identity: Row,
    /// The identity that it had before, if that was another.
    pub former: Option<Row>,
}

/// The identities that an edit names.
pub fn identities(route: &Route, edit: &Edit) -> Result<(Row, Option<Row>), String> {
    let named = |row: &Option<Row>| {
        row.as_ref().map(|row| pick(row, &route.identity)).filter(|values| !values.contains(&Value::Unknown))
    };
    let (before, after) = (named(&edit.before), named(&edit.after));
    let identity = if edit.after.is_some() { after } else { before.clone() };
    let identity =
        identity.ok_or_else(|| format!("it names no row by {}", route.schema.names(&route.identity).join(", ")))?;
    Ok((identity.clone(), before.filter(|former| *former != identity)))
}

impl Touched {
    /// Notes that the edit has reached this entry. False if it had before, in a batch whose offsets were not stored.
    fn admits(&mut self, read: &Read) -> bool {
        let applied = &mut self.entry.applied;
        if applied.iter().any(|(partition, at)| *partition == read.partition && *at >= read.at) {
            return false;
        }
        applied.retain(|(partition, _)| *partition != read.partition);
        applied.push((read.partition.clone(), read.at));
        true
    }

    fn is_newer_than(&self, read: &Read) -> bool {
        self.entry
            .last
            .as_ref()
            .is_some_and(|(partition, order)| *partition != read.partition && *order > read.edit.order)
    }

    fn become_(&mut self, read: &Read, life: Life<Row>) -> Life<Row> {
        self.entry.last = Some((read.partition.clone(), read.edit.order));
        std::mem::replace(&mut self.entry.life, life)
    }

    /// The row that left this identity with this edit, as far as the mirror still has it.
    fn leaver(&self, read: &Read) -> Option<Row> {
        match (&self.entry.life, &self.entry.displaced) {
            (Life::Live(row), _) if read.edit.operation == Operation::Update && !self.is_newer_than(read) => {
                Some(row.clone())
            }
            // An insert's first half must have been read, or the row's earlier changes may not have been either.
            (Life::Moved(row), _) if !self.is_newer_than(read) => Some(row.clone()),
            (_, Some((row, order))) if self.is_newer_than(read) && *order <= read.edit.order => Some(row.clone()),
            _ => None,
        }
    }

    fn leave(&mut self, read: &Read, moves: bool) {
        if self.is_newer_than(read) {
            return;
        }
        if let (Life::Live(row), true) = (self.become_(read, Life::Gone), moves) {
            self.entry.life = Life::Moved(row);
        }
    }

    /// A row takes this identity, whatever had it.
    fn arrive(&mut self, read: &Read, row: Row) {
        if self.is_newer_than(read) {
            if let Life::Live(newer) = &mut self.entry.life {
                complete(newer, &row);
            }
            return;
        }
        let order = self.entry.last.as_ref().map(|(_, order)| *order);
        self.entry.displaced = match self.become_(read, Life::Live(row)) {
            Life::Live(row) | Life::Moved(row) => order.map(|order| (row, order)),
            Life::Gone => None,
        };
    }

    fn update(&mut self, route: &Route, read: &Read, mut row: Row) {
        if !self.is_newer_than(read) {
            self.entry.live().into_iter().for_each(|known| complete(&mut row, known));
            self.become_(read, Life::Live(row));
            return;
        }
        match &mut self.entry.life {
            Life::Gone => {}
            Life::Moved(_) if is_whole(&row) => {}
            Life::Live(newer) if is_whole(&row) => complete(newer, &row),
            life => {
                let known = |(at, value)| {
                    if route.read.contains(&at) && !route.identity.contains(&at) { Value::Unknown } else { value }
                };
                *life = Life::Live(row.into_iter().enumerate().map(known).collect());
                self.doubted = true;
            }
        }
    }
}

/// `entries` has the edit's identities.
pub fn fold(route: &Route, entries: &mut Entries, read: &Read) {
    apply(route, entries, read);
    for identity in read.former.iter().chain([&read.identity]).filter(|_| read.doubtful) {
        entries.get_mut(identity).expect("it was loaded").doubted = true;
    }
}

fn apply(route: &Route, entries: &mut Entries, read: &Read) {
    let (operation, mut row) = (read.edit.operation, read.edit.after.clone().unwrap_or_default());
    let was_whole = is_whole(&row);
    if let Some(former) = &read.former {
        let former = entries.get_mut(former).expect("it was loaded");
        former.leaver(read).into_iter().for_each(|known| complete(&mut row, &known));
        // A key change that comes as a delete and an insert has its own first half.
        if operation == Operation::Update && former.admits(read) {
            former.leave(read, true);
        }
        former.altered |= operation == Operation::Update;
    }
    let own = entries.get_mut(&read.identity).expect("it was loaded");
    own.altered |= operation != Operation::Insert && read.edit.before.is_some() && read.former.is_none();
    if !own.admits(read) {
        return;
    }
    match operation {
        Operation::Delete | Operation::Leave => own.leave(read, operation == Operation::Leave),
        _ if read.former.is_some() => {
            // The snapshot may have put a later row under the old key, and this is not all that tells the two apart.
            own.suspect |= !was_whole;
            own.arrive(read, row);
        }
        Operation::Update => own.update(route, read, row),
        Operation::Insert => {
            // A new row has nothing in a column that its event leaves out, and what the entry holds may be another's.
            for (value, column) in row.iter_mut().zip(&route.schema.columns) {
                if *value == Value::Unknown && !column.ty.may_be_withheld() {
                    *value = Value::Null;
                }
            }
            own.arrive(read, row);
        }
    }
}
