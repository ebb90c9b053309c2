use crate::{Result, Row, Schema, TableName, Value};
use async_trait::async_trait;
use futures::stream::BoxStream;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

/// A database of tables. Each read sees what was committed before it began, and nothing uncommitted.
#[async_trait]
pub trait Source: Send + Sync {
    async fn describe(&self, table: &TableName) -> Result<Option<Schema>>;

    /// Cuts a table into chunks of about `rows` rows. A row that does not change is in at least one of them, whenever
    /// each is read. `column` is the one to cut by if the table's storage is out of sight, and never changes unseen.
    async fn chunks(&self, schema: &Arc<Schema>, column: usize, rows: u64) -> Result<Plan>;

    /// Streams rows in no order, a bounded number of bytes at a time. Only a stream that ends without an error is whole.
    fn read(&self, select: Select) -> Rows;

    async fn count(&self, schema: &Arc<Schema>) -> Result<u64>;

    /// What can be learnt of a table without reading it.
    async fn facts(&self, schema: &Arc<Schema>) -> Result<Facts>;

    /// What tells of changes that no feed sees.
    async fn storage(&self, schema: &Arc<Schema>) -> Result<Storage>;

    /// Whether two rows agree in all these columns, none of which is NULL.
    async fn has_duplicates(&self, schema: &Arc<Schema>, columns: &[usize]) -> Result<bool>;

    /// The age of the database's oldest open transaction, or zero. `None` if this account cannot see them.
    async fn oldest_transaction(&self) -> Result<Option<Duration>> {
        Ok(None)
    }
}

/// `None` is for what this account cannot see.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Facts {
    /// About how many rows it has.
    pub rows: Option<u64>,
    /// Whether the database's log has every column of a row that changes.
    pub logs_all_columns: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Storage {
    /// The ids of the table's segments, unless they are out of sight. A truncate, and DDL on a partition, ends one.
    pub segments: Option<BTreeSet<u64>>,
    /// Those of them that their partitions were not made with, as after an exchange.
    pub rebuilt: BTreeSet<u64>,
    /// The columns that have a default or are computed, so that adding one gives every row a value.
    pub filled: Vec<String>,
    /// Whether a ROWID fails to stay with one row: the table has row movement, or is index-organized or clustered.
    pub moves: bool,
}

pub type Rows = BoxStream<'static, Result<Vec<Row>>>;

#[derive(Clone, Debug)]
pub struct Select {
    pub schema: Arc<Schema>,
    /// The columns to read. A row still has a place for every column of the schema, and the others are NULL.
    pub columns: Vec<usize>,
    pub filter: Filter,
}

#[derive(Clone, Debug)]
pub enum Filter {
    Chunk(Chunk),
    /// About one row in so many, from all over the table.
    Sample(u64),
    /// At least the rows whose `columns` equal one of the keys, where NULL equals NULL.
    Keys {
        columns: Vec<usize>,
        keys: Vec<Row>,
    },
}

#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub chunks: Vec<Chunk>,
    /// About how many rows they hold, where that is known.
    pub rows: Option<u64>,
}

/// A part of a table. Ranges are half-open, and `None` is an open end.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Chunk {
    Whole,
    Range {
        column: String,
        from: Option<Value>,
        to: Option<Value>,
    },
    Nulls {
        column: String,
    },
    /// ROWIDs of one segment. They mean nothing once the segment has another id.
    Segment {
        partition: Option<String>,
        subpartition: bool,
        id: Option<u64>,
        from: Option<String>,
        to: Option<String>,
    },
}
