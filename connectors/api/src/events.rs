//! Change events in topics, whatever their format.

use crate::{Result, Row, Schema};
use async_trait::async_trait;
use futures::stream::BoxStream;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

/// Logs of committed events. A partition's records keep their order; those of two partitions have none.
#[async_trait]
pub trait Topics: Send + Sync {
    /// Those of the topics that exist, as they are now. One attempt, in bounded time, and it creates none.
    async fn describe(&self, topics: &[String]) -> Result<Vec<Topic>>;

    /// How long each of a topic's records is safe from deletion and compaction, if there is a limit and this account may ask.
    async fn retention(&self, topic: &str) -> Result<Option<Duration>>;

    /// Joins a consumer group, only to be told which partitions are ours. Dropping it leaves the group.
    fn join(&self, group: &str, topics: &[String]) -> Result<Box<dyn Group>>;

    /// Reads each partition from its offset, for ever, a bounded number of bytes ahead. No record is ever skipped: an
    /// error ends the stream, and an offset that the broker no longer has is a [`Stale`](crate::Next::Stale) one.
    fn read(&self, tables: &[Followed], from: &[(Partition, i64)]) -> BoxStream<'static, Result<Delivery>>;
}

#[async_trait]
pub trait Group: Send + Sync {
    /// Waits until our partitions differ from those last given, and gives them all. Safe to cancel.
    async fn reassigned(&mut self) -> Result<BTreeSet<Partition>>;

    /// Tells the broker how far we are, for other tools to see. Nothing depends on it, so it may fail unseen.
    fn commit(&self, offsets: &[(Partition, i64)]);
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Partition {
    pub topic: Arc<str>,
    pub number: i32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Topic {
    pub name: String,
    /// Differs once the topic has been deleted and made again. An old broker has none.
    pub id: Option<String>,
    /// For each partition, from its first offset to the one after its last committed record.
    pub offsets: Vec<Range<i64>>,
}

/// A table whose events are wanted.
#[derive(Clone, Debug)]
pub struct Followed {
    pub schema: Arc<Schema>,
    /// The columns to decode. The others are NULL in every image, whatever the event holds.
    pub columns: Vec<usize>,
}

/// The next records of one partition.
#[derive(Debug)]
pub struct Delivery {
    /// The partition's position among those that are read.
    pub partition: usize,
    /// May be empty, where only transaction markers or aborted records were passed.
    pub records: Vec<Record>,
    /// The offset to go on from, once these records are handled.
    pub next: i64,
    /// Whether the partition had no more.
    pub at_end: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub offset: i64,
    /// The producer's or the broker's, which never changes.
    pub timestamp: i64,
    /// All that it holds, in order, or else none of it.
    pub events: Result<Vec<Event>, Unreadable>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Edit(Edit),
    /// The table's position among those that are followed.
    Truncate(usize),
    /// The producer was alive and up to date at this time, in milliseconds since 1970.
    Heartbeat(i64),
    Skipped(Skipped),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Skipped {
    Tombstone,
    /// A schema change, a transaction's begin or end, and the like.
    Control,
    OtherTable,
}

/// One row's change. An image has a place for every column, with [`Unknown`](crate::Value::Unknown) where the event does
/// not say. What a format leaves out because it is NULL or unchanged has been filled in wherever the event allows.
#[derive(Clone, Debug, PartialEq)]
pub struct Edit {
    /// The table's position among those that are followed.
    pub table: usize,
    pub operation: Operation,
    /// A delete always has one, although it may hold no more than the key. An insert has one only if it is the second
    /// half of a key change, and then it holds the old key.
    pub before: Option<Row>,
    /// Every operation but a delete has one.
    pub after: Option<Row>,
    /// When the source made the change, in milliseconds since 1970, if the event says so beyond doubt.
    pub time: Option<i64>,
    /// Never lower for a later change, across partitions too: the source's position if the format has one that is
    /// ordered, and otherwise the record's timestamp.
    pub order: u128,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// Also a row of the producer's own snapshot.
    Insert,
    /// Also a flattened row, which does not say whether it is new.
    Update,
    Delete,
    /// The first half of a key change that is sent as a delete and an insert.
    Leave,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unreadable {
    /// Names the column and the setting, and never a value or an offset, so that like faults read alike.
    pub why: String,
    /// The `format` that the record seems to have, if that is another than the one set.
    pub looks_like: Option<&'static str>,
}
