//! A store behind HBase's Thrift gateways, of either version.
//!
//! A gateway is an HBase client that retries by itself, and nothing tells it to stop. So a write's answer is awaited for
//! as long as the gateway may try, and one whose connection breaks may land until then.

mod admin;
mod faults;
mod link;
mod one;
mod pool;
mod reply;
mod request;
#[cfg(test)]
mod tests;
mod two;
mod write;

use crate::errors::Fault;
use crate::{Security, limits};
use async_trait::async_trait;
use bytes::Bytes;
use orcaferry_api::{Family, Mutation, Outcome, Page, Result, Scan, Store, StoredRow, Table, Target};
use pool::Pool;
use reply::In;
use request::Out;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::time::Instant;

const KEYS_A_CALL: usize = 500;

/// More than a key's envelope takes in either protocol.
const KEY_FRAME: usize = 64;

/// A gateway counts a page only in rows, so each page's size tells how many to ask for next.
const PAGE_BYTES: usize = 2 << 20;
const FIRST_PAGE_ROWS: usize = 16;
const MOST_PAGE_ROWS: usize = 4000;

/// HBase's default `hbase.rpc.timeout`: how long the gateway waits for one attempt of its own.
const ATTEMPT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    One,
    Two,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    Buffered,
    Framed,
    Http,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gateways {
    /// Each is `HOST:PORT`.
    pub servers: Vec<String>,
    pub version: Version,
    pub transport: Transport,
    pub compact: bool,
    /// The largest frame that they take.
    pub frame_bytes: usize,
    /// Their `hbase.client.operation.timeout`.
    pub retrying: Duration,
}

impl Gateways {
    fn attempt(&self) -> Duration {
        self.retrying.min(ATTEMPT)
    }
}

/// Makes one call, and blocks until its result has come.
trait Line {
    fn call(&mut self, method: &str, arguments: &[(i16, Out)]) -> thrift::Result<In>;
}

/// What differs between the versions. Each call blocks.
trait Calls: Send + Sync {
    /// A call that does nothing, and that the other version lacks.
    fn greet(&self, line: &mut dyn Line) -> thrift::Result<()>;
    /// All are of one table and one kind, and for Thrift 1 of one timestamp.
    fn mutate(&self, line: &mut dyn Line, mutations: &[Mutation]) -> thrift::Result<()>;
    /// Rows that do not exist may be left out.
    fn get(&self, line: &mut dyn Line, target: &Target, keys: &[Bytes]) -> thrift::Result<Vec<StoredRow>>;
    /// Gives that many rows, unless the range has fewer.
    fn scan(&self, line: &mut dyn Line, target: &Target, scan: &Scan, rows: i32) -> thrift::Result<Vec<StoredRow>>;
    /// The empty value stands for no cell.
    fn check_and_put(&self, line: &mut dyn Line, put: &Mutation, expected: &[u8]) -> thrift::Result<bool>;
    fn families(&self, line: &mut dyn Line, table: &str) -> thrift::Result<Option<Vec<Family>>>;
    /// Where each region starts, in any order.
    fn starts(&self, line: &mut dyn Line, table: &str) -> thrift::Result<Vec<Vec<u8>>>;
    /// Makes the table, or if it `exists` adds these families to it.
    fn create(&self, line: &mut dyn Line, table: &Table, exists: bool) -> thrift::Result<()>;
    fn remove(&self, line: &mut dyn Line, table: &str) -> thrift::Result<()>;
}

fn filter(scan: &Scan) -> Option<&'static str> {
    if scan.first_only { Some("FirstKeyOnlyFilter()") } else { scan.keys_only.then_some("KeyOnlyFilter()") }
}

fn attributes(scan: &Scan) -> Out<'static> {
    Out::Map(if scan.with_markers { vec![(b"_raw_", &[0xFF])] } else { Vec::new() })
}

pub struct Gateway {
    pool: Arc<Pool>,
    page_rows: Mutex<HashMap<(Target, bool), usize>>,
}

impl Gateway {
    /// Connects to nothing until the first call. `timeout` is for all but writes.
    pub fn new(gateways: Gateways, security: Security, timeout: Duration) -> Self {
        Self { pool: Arc::new(Pool::new(gateways, security, timeout)), page_rows: Mutex::default() }
    }

    /// A call about a family.
    async fn ask<T: Send + 'static>(
        &self,
        target: &Target,
        call: impl FnOnce(&dyn Calls, &mut dyn Line, &Target) -> thrift::Result<T> + Send + 'static,
    ) -> Result<T> {
        let own = target.clone();
        match self.pool.ask(1, move |calls, line| call(calls, line, &own)).await {
            Ok(answer) => Ok(answer),
            Err(fault) => Err(self.explained(target, fault).await.error),
        }
    }
}

#[async_trait]
impl Store for Gateway {
    async fn write(&self, mutations: &[&Mutation], send_by: Instant) -> Vec<Outcome> {
        self.write_all(mutations, send_by).await
    }

    async fn get(&self, target: &Target, keys: &[&[u8]]) -> Result<Vec<StoredRow>> {
        let keys: Vec<Bytes> = keys.iter().map(|key| Bytes::copy_from_slice(key)).collect();
        let get = |keys: Vec<Bytes>| self.ask(target, move |calls, line, target| calls.get(line, target, &keys));
        let longest = KEY_FRAME + target.family.len() + keys.iter().map(Bytes::len).max().unwrap_or(0);
        let fitting = (self.most_bytes() / longest).clamp(1, KEYS_A_CALL);
        let found = futures::future::try_join_all(keys.chunks(fitting).map(<[_]>::to_vec).map(get)).await?;
        let found: HashMap<_, _> = found.into_iter().flatten().map(|row| (row.key, row.cells)).collect();
        Ok(keys.into_iter().map(|key| StoredRow { cells: found.get(&key).cloned().unwrap_or_default(), key }).collect())
    }

    async fn scan(&self, target: &Target, scan: &Scan) -> Result<Page> {
        let Some(range) = limits::range(scan) else { return Ok(Page::default()) };
        let kind = (target.clone(), scan.keys_only);
        let usual = self.page_rows.lock().unwrap().get(&kind).copied().unwrap_or(FIRST_PAGE_ROWS);
        let wanted = usual.min(scan.limit.map_or(usual, |limit| limit as usize));
        let rows = self.ask(target, move |calls, line, target| calls.scan(line, target, &range, wanted as i32)).await;
        // Rows that are too large for one page may be why it failed.
        let rows = rows.inspect_err(|_| _ = self.page_rows.lock().unwrap().insert(kind.clone(), usual.div_ceil(8)))?;
        if !limits::are_in_order(scan, &rows) {
            return Err(Fault::malformed("the Thrift gateway").error);
        }
        if rows.len() < wanted {
            return Ok(Page { rows, resume: None });
        }
        let bytes: usize =
            rows.iter().flat_map(|row| &row.cells).map(|cell| 20 + cell.qualifier.len() + cell.value.len()).sum();
        let fitting = (PAGE_BYTES * rows.len() / bytes.max(1)).clamp(1, MOST_PAGE_ROWS);
        self.page_rows.lock().unwrap().insert(kind, fitting.min(usual.max(wanted * 8)));
        Ok(Page::unfinished(rows))
    }

    async fn compare_and_set(
        &self,
        target: &Target,
        row: &[u8],
        qualifier: &[u8],
        expected: Option<&[u8]>,
        value: &[u8],
    ) -> Result<bool> {
        let (put, expected) = (crate::put_now(target, row, qualifier, value), expected.unwrap_or_default().to_vec());
        self.ask(target, move |calls, line, _| calls.check_and_put(line, &put, &expected)).await
    }

    fn landing_window(&self) -> Duration {
        self.pool.landing_window()
    }
}
