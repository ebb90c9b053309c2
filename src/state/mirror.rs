//! The mirror: each row of a tree as its events have left it, in a table of the store. It stands in for the source
//! where an event alone does not tell what a row, its parent or its children are.
//!
//! A row key is a hex digit that spreads the load, a tag for the route, `i` or `l`, and a digest. An `i` row holds one
//! source row's entry. An `l` row stands for the values of some columns, and has an empty cell for each row that has
//! them. A link may outlive its reason, so what it leads to is always checked.
//!
//! Each claim on a chunk writes its entries under a qualifier of its own, and the sync under one that sorts last. The
//! last counts. A paused worker's entry can arrive after another has been copied to the target, and then the sync must
//! still know where that other one put its cells.

use super::{QUALIFIER, decode_cell, encode};
use crate::job::Job;
use crate::mapping::{Route, Tree, pick};
use futures::{StreamExt, TryStreamExt, stream};
use orcaferry_api::{
    Chunk, Filter, Kind, Mutation, Partition, Result, Row, Rows, Scan, Select, Store, StoredRow, Target, Value,
};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

const BUCKETS: &[u8; 16] = b"0123456789abcdef";

/// Below HBase's default limit for a cell.
const MOST_ENTRY_BYTES: usize = 9 << 20;
const ENTRIES_A_READ: usize = 2000;

/// `R` is a row: in the store, its values by name without the NULLs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Entry<R = Row> {
    pub life: Life<R>,
    /// The row that had this identity until another took it, and the order of its last change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub displaced: Option<(R, u128)>,
    /// What other claims on its chunk found, until the sync first writes it.
    #[serde(skip, default = "Vec::new")]
    pub rivals: Vec<R>,
    /// The last change that was applied here from each partition, by its offset and its number in the record.
    pub applied: Vec<(Partition, (i64, usize))>,
    /// The partition and the order of the change that made it what it is. The snapshot's rows have none.
    pub last: Option<(Partition, u128)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Life<R> {
    /// It was deleted, or never seen.
    #[default]
    Gone,
    Live(R),
    /// It took another identity, and this is what it was.
    Moved(R),
}

impl<R> Entry<R> {
    pub fn live(&self) -> Option<&R> {
        if let Life::Live(row) = &self.life { Some(row) } else { None }
    }

    fn map<S>(self, convert: impl Fn(R) -> S) -> Entry<S> {
        let life = match self.life {
            Life::Gone => Life::Gone,
            Life::Live(row) => Life::Live(convert(row)),
            Life::Moved(row) => Life::Moved(convert(row)),
        };
        Entry {
            life,
            displaced: self.displaced.map(|(row, order)| (convert(row), order)),
            rivals: Vec::new(),
            applied: self.applied,
            last: self.last,
        }
    }
}

#[derive(Clone)]
pub struct Mirror {
    store: Arc<dyn Store>,
    table: Arc<Target>,
    tree: Arc<Tree>,
    qualifier: Vec<u8>,
}

pub(super) fn digest(value: &impl Serialize) -> [u8; 16] {
    *Sha256::digest(serde_json::to_vec(value).expect("it is plain data")).first_chunk().expect("a digest is longer")
}

/// By the columns' names, so that their order does not matter.
fn values_digest(route: &Route, columns: &[usize], values: &[Value]) -> [u8; 16] {
    digest(&route.schema.names(columns).into_iter().zip(values).collect::<BTreeMap<_, _>>())
}

fn start(id: &str, bucket: u8) -> Vec<u8> {
    [&[bucket][..], &xxh3_64(id.as_bytes()).to_be_bytes()].concat()
}

pub(super) fn key(route: &Route, kind: u8, digest: &[u8]) -> Vec<u8> {
    [&start(&route.id, BUCKETS[usize::from(digest[0] >> 4)])[..], &[kind], digest].concat()
}

fn same_columns(a: &[usize], b: &[usize]) -> bool {
    a.len() == b.len() && a.iter().all(|at| b.contains(at))
}

impl Mirror {
    pub fn of(job: &Job, tree: &Arc<Tree>) -> Self {
        Self {
            store: job.store.clone(),
            table: job.mirror_table.clone(),
            tree: tree.clone(),
            qualifier: QUALIFIER.into(),
        }
    }

    /// The mirror as one worker's claim on a chunk writes it.
    pub fn for_claim(&self, worker: &str, chunk: usize) -> Self {
        Self {
            qualifier: format!("{:08x}", xxh3_64_with_seed(worker.as_bytes(), chunk as u64) as u32).into(),
            ..self.clone()
        }
    }

    /// Where to split a new mirror.
    pub fn splits() -> Vec<Vec<u8>> {
        BUCKETS[1..].iter().map(|&bucket| vec![bucket]).collect()
    }

    /// All the rows of the route with this id.
    pub fn ranges(id: &str) -> Vec<Scan> {
        BUCKETS.iter().map(|&bucket| Scan::prefix(&start(id, bucket))).collect()
    }

    /// The job, with the mirror in place of the source.
    pub fn view(&self, job: &Job) -> Job {
        Job { view: Some(self.clone()), ..job.clone() }
    }

    /// Cuts a route's entries into about this many chunks. Digests are spread evenly.
    pub fn chunks(route: &Route, count: u64) -> Vec<Chunk> {
        let parts = count.div_ceil(16).clamp(1, 1024) as u32;
        let range = |(bucket, part): (u32, u32)| {
            let start = |part: u32| key(route, b'i', &((bucket << 12) + (part << 12) / parts).to_be_bytes()[2..]);
            let to = if part + 1 < parts { start(part + 1) } else { key(route, b'j', &[(bucket << 4) as u8]) };
            Chunk::Range { column: String::new(), from: Some(Value::string(start(part))), to: Some(Value::string(to)) }
        };
        (0..16).flat_map(|bucket| (0..parts).map(move |part| (bucket, part))).map(range).collect()
    }

    pub async fn entries(&self, route: &Route, identities: &[&Row]) -> Result<Vec<Entry>> {
        let digests: Vec<_> =
            identities.iter().map(|identity| values_digest(route, &route.identity, identity)).collect();
        self.get(route, b'i', &digests).await?.iter().map(|row| entry(route, row)).collect()
    }

    async fn get(&self, route: &Route, kind: u8, digests: &[impl AsRef<[u8]>]) -> Result<Vec<StoredRow>> {
        let keys: Vec<Vec<u8>> = digests.iter().map(|digest| key(route, kind, digest.as_ref())).collect();
        self.store.get(&self.table, &keys.iter().map(Vec::as_slice).collect::<Vec<_>>()).await
    }

    /// Gives the entry, and adds its links. What would make it too large for a cell is left out, and makes the row a
    /// dead letter.
    pub fn put(
        &self,
        route: &Route,
        identity: &Row,
        entry: &mut Entry,
        timestamp: i64,
        links: &mut Vec<Mutation>,
    ) -> Mutation {
        let named = |row: Row| -> BTreeMap<&str, Value> {
            route
                .schema
                .columns
                .iter()
                .map(|column| &column.name[..])
                .zip(row)
                .filter(|(_, value)| *value != Value::Null)
                .collect()
        };
        let mut bytes = encode(&entry.clone().map(named));
        while bytes.len() > MOST_ENTRY_BYTES {
            if let (None, Life::Live(row) | Life::Moved(row)) = (entry.displaced.take(), &mut entry.life) {
                *row.iter_mut().max_by_key(|value| value.bytes().map(<[u8]>::len)).expect("a row has columns") =
                    Value::TooLarge;
            }
            bytes = encode(&entry.clone().map(named));
        }
        let own = values_digest(route, &route.identity, identity);
        let mut put = Mutation::new(&self.table, Kind::Put, &key(route, b'i', &own), timestamp, 0);
        put.push(b"", &self.qualifier, &bytes);
        links.extend(self.links(route, entry.live()).iter().map(|link| self.link(Kind::Put, link, &own, timestamp)));
        put
    }

    /// Markers for the links that a row had and has no longer.
    pub fn unlinks(
        &self,
        route: &Route,
        identity: &Row,
        was: Option<&Row>,
        is: Option<&Row>,
        timestamp: i64,
    ) -> Vec<Mutation> {
        let marker =
            |link: &Vec<u8>| self.link(Kind::Erase, link, &values_digest(route, &route.identity, identity), timestamp);
        self.links(route, was).difference(&self.links(route, is)).map(marker).collect()
    }

    fn link(&self, kind: Kind, key: &[u8], identity: &[u8], timestamp: i64) -> Mutation {
        let mut mutation = Mutation::new(&self.table, kind, key, timestamp, 0);
        mutation.push(b"", identity, b"");
        mutation
    }

    /// The keys under which a row can be asked for: by its parent, by its children, and as the owner of a place.
    fn links(&self, route: &Route, row: Option<&Row>) -> BTreeSet<Vec<u8>> {
        let from_below =
            route.children.iter().filter_map(|&child| Some(&self.tree.routes[child].parent.as_ref()?.parent_columns));
        let by = from_below.chain(route.parent.as_ref().map(|link| &link.columns)).chain([&route.owner]);
        let link = |by: &Vec<usize>| {
            let values = pick(row?, by);
            values
                .iter()
                .all(|value| value.bytes().is_some())
                .then(|| key(route, b'l', &values_digest(route, by, &values)))
        };
        by.filter(|by| !same_columns(by, &route.identity)).filter_map(link).collect()
    }

    /// The digests of the identities of at least the rows with these values.
    async fn find(&self, route: &Route, by: &[usize], keys: &[Row]) -> Result<Vec<Vec<u8>>> {
        let digests: Vec<Vec<u8>> = keys.iter().map(|values| values_digest(route, by, values).into()).collect();
        if same_columns(by, &route.identity) {
            return Ok(digests);
        }
        let links = self.get(route, b'l', &digests).await?;
        let found: BTreeSet<Vec<u8>> =
            links.iter().flat_map(|link| &link.cells).map(|cell| cell.qualifier.to_vec()).collect();
        Ok(found.into_iter().collect())
    }
}

fn entry(route: &Route, stored: &StoredRow) -> Result<Entry> {
    let row = |mut named: BTreeMap<String, Value>| {
        route.schema.columns.iter().map(|column| named.remove(&column.name).unwrap_or_default()).collect()
    };
    let decode = |cell| decode_cell::<Entry<BTreeMap<String, Value>>>(&stored.key, cell).map(|entry| entry.map(row));
    let Some((last, others)) = stored.cells.split_last() else { return Ok(Entry::default()) };
    let mut entry = decode(last)?;
    for other in others.iter().filter(|other| last.qualifier != QUALIFIER && other.value != last.value) {
        entry.rivals.extend(decode(other)?.live().cloned());
    }
    Ok(entry)
}

fn live_rows(route: &Route, stored: &[StoredRow]) -> Result<Vec<Row>> {
    let live = |entry: Entry| if let Life::Live(row) = entry.life { Some(row) } else { None };
    stored.iter().filter_map(|row| entry(route, row).map(live).transpose()).collect()
}

impl Mirror {
    /// As [`orcaferry_api::Source::read`], with every column.
    pub fn read(&self, Select { schema, filter, .. }: Select) -> Rows {
        let at = self
            .tree
            .routes
            .iter()
            .position(|route| route.schema.table == schema.table)
            .expect("it is one of the tree's");
        let mirror = self.clone();
        match filter {
            Filter::Keys { columns, keys } => {
                let found = async move {
                    let digests = mirror.find(&mirror.tree.routes[at], &columns, &keys).await?;
                    let pieces: Vec<_> =
                        digests.chunks(ENTRIES_A_READ).map(|piece| (mirror.clone(), piece.to_vec())).collect();
                    Result::<_>::Ok(stream::iter(pieces).then(move |(mirror, piece)| async move {
                        let route = &mirror.tree.routes[at];
                        live_rows(route, &mirror.get(route, b'i', &piece).await?)
                    }))
                };
                stream::once(found).try_flatten().boxed()
            }
            other => {
                let Filter::Chunk(Chunk::Range { from: Some(from), to: Some(to), .. }) = other else {
                    unreachable!("the mirror cuts itself")
                };
                let [start, stop] = [from, to].map(|bound| bound.bytes().unwrap_or_default().to_vec());
                let page = move |(mirror, scan): (Self, Option<Scan>)| async move {
                    let Some(scan) = scan else { return Ok(None) };
                    let page = mirror.store.scan(&mirror.table, &scan).await?;
                    let rows = live_rows(&mirror.tree.routes[at], &page.rows)?;
                    Ok(Some((rows, (mirror, page.resume.map(|start| Scan { start, ..scan })))))
                };
                stream::try_unfold((mirror, Some(Scan { start, stop, ..Scan::default() })), page).boxed()
            }
        }
    }
}
