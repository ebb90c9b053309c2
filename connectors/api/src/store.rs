use crate::{Compression, Error, Mutation, Result, Target};
use async_trait::async_trait;
use bytes::Bytes;
use std::time::Duration;
use tokio::time::Instant;

/// A store of cells with HBase's rules. Each method makes one attempt, in bounded time; the caller retries.
///
/// A reader sees a column's put with the highest timestamp, and the later of two with the same. A marker hides the puts
/// at or below its timestamp: all of them in a default family, and with `NEW_VERSION_BEHAVIOR` only those that were
/// written before it or in the same call. Of two markers for one column in one call, only the lower may
/// count. Calls that are in flight together have no order.
#[async_trait]
pub trait Store: Send + Sync {
    /// Gives one outcome for each mutation, in order. None may be empty. Nothing is sent after `send_by`.
    async fn write(&self, mutations: &[&Mutation], send_by: Instant) -> Vec<Outcome>;

    /// Gives one row for each key, in order. A row that does not exist has no cells.
    async fn get(&self, target: &Target, keys: &[&[u8]]) -> Result<Vec<StoredRow>>;

    /// Gives the first whole rows of the range, in key order.
    async fn scan(&self, target: &Target, scan: &Scan) -> Result<Page>;

    /// Writes one cell if it holds `expected` now, where `None` is no cell. After an error it may have been written.
    async fn compare_and_set(
        &self,
        target: &Target,
        row: &[u8],
        qualifier: &[u8],
        expected: Option<&[u8]>,
        value: &[u8],
    ) -> Result<bool>;

    /// How long after it was sent an unanswered write can still be applied.
    fn landing_window(&self) -> Duration;
}

#[derive(Clone, Debug)]
pub enum Outcome {
    /// Durable: in the write-ahead log.
    Applied,
    /// Not applied. The error says whether to try again.
    Failed(Error),
    /// Not applied, because of something in this very row.
    Rejected(Error),
    /// It may have been applied, or may yet be until the given time.
    Unknown(Error, Instant),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredRow {
    pub key: Bytes,
    /// In the order of their qualifiers.
    pub cells: Vec<Cell>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cell {
    pub qualifier: Bytes,
    pub timestamp: i64,
    pub value: Bytes,
}

#[derive(Clone, Debug, Default)]
pub struct Scan {
    pub start: Vec<u8>,
    /// The first key beyond the range. Empty for none.
    pub stop: Vec<u8>,
    /// The only columns wanted. Empty for all.
    pub qualifiers: Vec<Vec<u8>>,
    /// Whether the store may leave the values out.
    pub keys_only: bool,
    /// Whether the store may give only the first cell of each row.
    pub first_only: bool,
    /// Whether a row counts although all its cells are deleted, until a compaction removes their markers.
    pub with_markers: bool,
    /// The most rows wanted in a page.
    pub limit: Option<u32>,
}

impl Scan {
    /// The rows whose keys start with `prefix`.
    pub fn prefix(prefix: &[u8]) -> Self {
        let mut stop = prefix[..prefix.iter().rposition(|&byte| byte != u8::MAX).map_or(0, |at| at + 1)].to_vec();
        if let Some(last) = stop.last_mut() {
            *last += 1;
        }
        Self { start: prefix.to_vec(), stop, ..Self::default() }
    }
}

#[derive(Debug, Default)]
pub struct Page {
    /// May be empty although more follow.
    pub rows: Vec<StoredRow>,
    /// Where the next page starts, unless the range is exhausted.
    pub resume: Option<Vec<u8>>,
}

impl Page {
    /// A page that ends before its range does.
    pub fn unfinished(rows: Vec<StoredRow>) -> Self {
        let resume = rows.last().map(|row| [&row.key[..], &[0]].concat());
        Self { rows, resume }
    }
}

/// Looks at a store's tables, and makes them.
#[async_trait]
pub trait Admin: Send + Sync {
    async fn describe(&self, table: &str) -> Result<Option<Table>>;

    /// Creates the table and its namespace, or else adds the families that it lacks. Safe to repeat.
    async fn create(&self, table: &Table) -> Result<()>;

    /// Drops the table with all its rows, if it is there.
    async fn remove(&self, table: &str) -> Result<()>;

    async fn versioning(&self) -> Result<Versioning> {
        Ok(Versioning::Shown)
    }
}

/// What [`Family::new_version_behavior`] is worth.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Versioning {
    Shown,
    /// It can be neither read nor set, and is always false.
    Hidden,
    /// The store has no such behaviour, whatever a family's attributes say.
    Lacking,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table {
    pub name: String,
    pub families: Vec<Family>,
    /// The first key of each region but the first.
    pub splits: Vec<Vec<u8>>,
}

impl Table {
    pub fn family(&self, name: &str) -> Option<&Family> {
        self.families.iter().find(|family| family.name == name)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Family {
    pub name: String,
    pub new_version_behavior: bool,
    /// How long after its timestamp a cell disappears.
    pub ttl_seconds: Option<u64>,
    /// `None` for none, and for one that orcaferry cannot write.
    pub compression: Option<Compression>,
    pub replicated: bool,
    /// Whether its files spell out only what a cell's key does not share with the one before. A store may ignore it.
    pub encoded: bool,
}
