//! The real HBase, and its own Java client.

use super::{server, stack};
use orcaferry_hbase::{Cluster, HBase};
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::{Mutex, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::time::Duration;

static USE: RwLock<()> = RwLock::new(());
static CLIENT: Mutex<Option<Child>> = Mutex::new(None);

/// A test's right to the cluster. One that kills a server must have it alone.
pub struct Turn {
    _shared: Option<RwLockReadGuard<'static, ()>>,
    _alone: Option<RwLockWriteGuard<'static, ()>>,
}

pub fn share() -> Turn {
    Turn { _shared: Some(USE.read().unwrap_or_else(PoisonError::into_inner)), _alone: None }
}

pub fn take() -> Turn {
    Turn { _shared: None, _alone: Some(USE.write().unwrap_or_else(PoisonError::into_inner)) }
}

pub fn url() -> String {
    server("ORCAFERRY_TEST_HBASE")
}

pub fn quorum() -> String {
    url().split('/').nth(2).unwrap().to_owned()
}

pub fn native() -> HBase {
    HBase::new(Cluster {
        quorum: quorum(),
        parent: "/hbase".into(),
        timeout: Duration::from_secs(30),
        security: Default::default(),
        conf_dir: None,
    })
}

/// One of the commands that `tests/stack/client/Client.java` lists.
pub fn java(command: &str) -> Vec<String> {
    try_java(command).unwrap_or_else(|error| panic!("{command}: {error}"))
}

pub fn try_java(command: &str) -> Result<Vec<String>, String> {
    let mut client = CLIENT.lock().unwrap_or_else(PoisonError::into_inner);
    let start =
        || stack().arg("hbase").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let client = client.get_or_insert_with(start);
    writeln!(client.stdin.as_mut().unwrap(), "{command}").unwrap();
    let mut lines = Vec::new();
    for line in BufReader::new(client.stdout.as_mut().unwrap()).lines().map(Result::unwrap) {
        if line.starts_with("error") {
            return Err(line);
        }
        if line == "ok" {
            return Ok(lines);
        }
        lines.push(line);
    }
    panic!("HBase's Java client has ended: run the tests with tests/run");
}

/// One cell, as any reader sees it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Seen {
    pub row: Vec<u8>,
    pub family: String,
    pub qualifier: Vec<u8>,
    pub timestamp: i64,
    pub value: Vec<u8>,
}

pub fn dump(table: &str) -> Vec<Seen> {
    cells(&format!("dump {table}"))
}

pub fn get(table: &str, rows: &[&[u8]]) -> Vec<Seen> {
    cells(&format!("get {table} {}", rows.iter().map(hex::encode).collect::<Vec<_>>().join(" ")))
}

fn cells(command: &str) -> Vec<Seen> {
    let cell = |line: String| {
        let words: Vec<&str> = line.split(' ').collect();
        let [row, qualifier, value] = [0, 2, 4].map(|at| hex::decode(words[at].trim_matches('-')).unwrap());
        Seen { row, family: words[1].into(), qualifier, timestamp: words[3].parse().unwrap(), value }
    };
    java(command).into_iter().map(cell).collect()
}

/// The first key of each region, in hex.
pub fn regions(table: &str) -> Vec<String> {
    java(&format!("describe {table}"))
        .iter()
        .filter_map(|line| line.strip_prefix("region "))
        .map(String::from)
        .collect()
}
