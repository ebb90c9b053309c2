//! What bounds the time and the memory that one record takes. Below these limits both are linear in its size.

use super::{Read, unreadable};
use orcaferry_api::{Event, row_bytes};

/// A limit, and the reason that a record past it is given.
pub struct Limit {
    pub most: usize,
    pub reason: &'static str,
}

pub const RECORD: Limit = Limit {
    most: 64 << 20,
    reason: "the record is over the limit of 64 MiB; have the producer send one change a record, or leave out a LOB",
};

pub const SCHEMA: Limit =
    Limit { most: 4 << 20, reason: "the record's schema is over the limit of 4 MiB; check `[kafka] format`" };

pub const DEPTH: Limit = Limit {
    most: 64,
    reason: "the record or its schema is nested past the limit of 64 levels; check `[kafka] format`",
};

pub const FIELDS: Limit =
    Limit { most: 1 << 17, reason: "an object is over the limit of 131,072 fields; check `[kafka] format`" };

pub const CHANGES: Limit = Limit {
    most: 1 << 20,
    reason: "the record is over the limit of 1,048,576 changes; have the producer send one change a record",
};

/// An image is as wide as its table however little the event says, so a record's size alone does not bound its rows'.
pub const ROWS: Limit = Limit {
    most: 512 << 20,
    reason: "the record's rows are over the limit of 512 MiB in memory; have the producer send one change a record",
};

impl Limit {
    pub fn admit(&self, amount: usize) -> Read<()> {
        if amount > self.most { Err(unreadable(self.reason)) } else { Ok(()) }
    }
}

/// The events of a record that may have many.
#[derive(Default)]
pub struct Events {
    pub list: Vec<Event>,
    bytes: usize,
}

impl Events {
    pub fn push(&mut self, event: Event) -> Read<()> {
        self.bytes += event_bytes(&event);
        ROWS.admit(self.bytes)?;
        CHANGES.admit(self.list.len() + 1)?;
        self.list.push(event);
        Ok(())
    }
}

/// About how much memory an event takes.
pub fn event_bytes(event: &Event) -> usize {
    let rows = match event {
        Event::Edit(edit) => edit.before.iter().chain(&edit.after).map(|row| row_bytes(row)).sum(),
        _ => 0,
    };
    size_of::<Event>() + rows
}
