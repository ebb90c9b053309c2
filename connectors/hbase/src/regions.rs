//! Where each table's regions are, as `hbase:meta` last said.

use crate::errors::Fault;
use crate::proto::{self, RegionInfo, RegionSpecifier, TableState};
use crate::{HBase, listed_name, registry, shared};
use bytes::Bytes;
use orcaferry_api::{Result, Scan, StoredRow, System};
use prost::Message;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Its name and its ends are row keys, so it cannot be printed.
#[derive(Clone)]
pub(crate) struct Region {
    pub name: Bytes,
    pub start: Bytes,
    /// Empty for the last region.
    pub end: Bytes,
    pub server: Arc<str>,
}

impl Region {
    pub fn ends_after(&self, row: &[u8]) -> bool {
        self.end.is_empty() || row < &self.end[..]
    }

    pub fn specifier(&self) -> RegionSpecifier {
        RegionSpecifier { kind: proto::REGION_NAME, value: self.name.clone() }
    }
}

/// A table's regions in key order. While one splits or moves there may be a gap.
pub(crate) struct Regions {
    table: String,
    pub all: Vec<Region>,
    /// Set here and not in the cache, so that the many calls that fail on one old list cause one new look-up.
    outdated: AtomicBool,
}

impl Regions {
    /// From the table's rows of `hbase:meta`. Other replicas than the first have columns of their own, and are not read.
    fn new(table: &str, rows: &[StoredRow]) -> Self {
        let mut all: Vec<(u64, Region)> = rows.iter().filter_map(region).collect();
        // Where a scan caught both an old region and what replaced it, only the newer is kept.
        all.sort_by(|(a_id, a), (b_id, b)| (&a.start, b_id).cmp(&(&b.start, a_id)));
        all.dedup_by(|(_, older), (_, newer)| older.start == newer.start);
        let all = all.into_iter().map(|(_, region)| region).collect();
        Self { table: table.to_owned(), all, outdated: false.into() }
    }

    pub fn holding(&self, row: &[u8]) -> Result<&Region> {
        let last = self.all[..self.all.partition_point(|region| region.start <= row)].last();
        last.filter(|region| region.ends_after(row)).ok_or_else(|| {
            self.outdate();
            System::HBase.moved(format!("a region of table {} is not online", self.table))
        })
    }

    pub fn outdate(&self) {
        self.outdated.store(true, Relaxed);
    }

    /// Has the regions looked up again if a fault says that they may have moved.
    pub fn noting(&self, fault: Fault) -> Fault {
        if fault.relocates() {
            self.outdate();
        }
        fault
    }
}

impl HBase {
    pub(crate) async fn regions(&self, table: &str) -> Result<Arc<Regions>> {
        let known = shared(&self.tables, table.to_owned(), |regions| !regions.outdated.load(Relaxed));
        known.get_or_init(|| self.look_up(table)).await.clone()
    }

    pub(crate) fn forget(&self, table: &str) {
        self.tables.lock().unwrap().remove(table);
    }

    async fn look_up(&self, table: &str) -> Result<Arc<Regions>> {
        let known = self.meta_server.lock().unwrap().take();
        let server = match known {
            Some(server) => server,
            None => registry::server(&self.cluster, registry::META).await?.into(),
        };
        let meta = Region { name: "hbase:meta,,1".into(), start: Bytes::new(), end: Bytes::new(), server };
        let name = listed_name(table);

        // A table's own row holds its state, and is followed by a row `TABLE,START,ID` for each region.
        let own = Scan { start: name.into(), stop: format!("{name},,").into(), ..Scan::default() };
        let state = match self.scan_whole(&meta, "table", own).await {
            // HBase 1 keeps it in ZooKeeper.
            Err(fault) if fault.class == "NoSuchColumnFamilyException" => None,
            rows => rows?.pop().and_then(|row| cell(&row, "state")),
        };
        let listed = Scan { start: format!("{name},,").into(), stop: format!("{name} ,,").into(), ..Scan::default() };
        let rows = self.scan_whole(&meta, "info", listed).await?;
        *self.meta_server.lock().unwrap() = Some(meta.server);
        if rows.is_empty() && state.is_none() {
            return Err(System::HBase.refused(format!("HBase has no table {table}: run `orcaferry init`")));
        }
        if state.and_then(|state| TableState::decode(state).ok()).is_some_and(|table| table.state != 0) {
            return Err(System::HBase.moved(format!("HBase table {table} is disabled: enable it")));
        }
        Ok(Arc::new(Regions::new(table, &rows)))
    }
}

fn cell(row: &StoredRow, qualifier: &str) -> Option<Bytes> {
    row.cells.iter().find(|cell| cell.qualifier == qualifier).map(|cell| cell.value.clone())
}

fn region(row: &StoredRow) -> Option<(u64, Region)> {
    let info = RegionInfo::decode(cell(row, "regioninfo")?.strip_prefix(b"PBUF")?).ok()?;
    let server = String::from_utf8(cell(row, "server")?.into()).ok().filter(|server| !server.is_empty())?.into();
    let region = Region { name: Bytes::copy_from_slice(&row.key), start: info.start_key, end: info.end_key, server };
    (!info.offline && !info.split).then_some((info.region_id, region))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fuzz::{self, PHONE};
    use orcaferry_api::Cell;

    fn info(region_id: u64, start: &'static str, end: &'static str, split: bool) -> Vec<u8> {
        let info = RegionInfo { region_id, start_key: start.into(), end_key: end.into(), offline: split, split };
        [b"PBUF", &info.encode_to_vec()[..]].concat()
    }

    fn row(info: &[u8], server: &[u8]) -> StoredRow {
        let cells = [("regioninfo", info), ("server", server), ("server_0001", b"replica:1")];
        let cell = |(name, value): (&'static str, &[u8])| Cell {
            qualifier: name.into(),
            timestamp: 1,
            value: value.to_vec().into(),
        };
        StoredRow { key: format!("t,{PHONE},1").into(), cells: cells.map(cell).into() }
    }

    #[test]
    fn a_list_that_caught_a_split_and_a_merge_has_each_start_once() {
        let rows = [
            row(&info(1, "", "m", true), b"parent:1"),
            row(&info(2, "", "f", false), b"daughter:1"),
            row(&info(2, "f", "m", false), b""),
            row(&info(1, "m", "t", false), b"old:1"),
            row(&info(3, "m", "", false), b"merged:1"),
        ];
        let regions = Regions::new("t", &rows);
        assert_eq!(regions.all.iter().map(|region| &*region.server).collect::<Vec<_>>(), ["daughter:1", "merged:1"]);
        assert!(regions.holding(b"z").is_ok() && !regions.outdated.load(Relaxed));
        assert!(regions.holding(b"g").is_err() && regions.outdated.load(Relaxed));
    }

    #[test]
    fn fuzzed_rows_of_meta_never_give_a_region_that_lacks_the_row() {
        let first = row(&info(1, "", "1", false), b"rs:1");
        fuzz::run(30_000, &[[b"rs:2", &info(2, "1", "2", false)[..]].concat()], |input| {
            let (server, info) = input.split_at(input.len().min(4));
            let regions = Regions::new("t", &[first.clone(), row(info, server)]);
            let region = regions.holding(PHONE.as_bytes()).map_err(|error| error.to_string())?;
            assert!(region.start <= PHONE && (region.end.is_empty() || region.end > PHONE));
            Ok(())
        });
    }
}
