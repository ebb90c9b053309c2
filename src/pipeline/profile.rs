//! What would become of the source's rows, found before anything is copied. Nothing here writes, or needs HBase's tables.

use super::placer::Placer;
use super::query::Found;
use super::sort::merge::Merge;
use super::sort::{Sorter, record, spill_failed};
use super::{snapshot, spawned};
use crate::halt::Result;
use crate::job::Job;
use crate::mapping::{Reason, Route, Tree, pick};
use futures::{StreamExt, TryStreamExt};
use orcaferry_api::{Cell, Chunk, Filter, Kind, Mutation, Row, Select, Value};
use std::collections::BTreeMap;
use std::sync::Arc;

/// Of the groups of rows that share a key, this many are named, each by so many of its rows.
const EXAMPLES: usize = 3;

#[derive(Default)]
pub struct Profile {
    pub rows: u64,
    pub left_out: u64,
    /// The rows that take their route's own `fallback_key`.
    pub fallbacks: u64,
    /// Of the phones in the key: those that are NULL, and those that are not plain national numbers.
    pub null_phones: u64,
    pub dirty_phones: u64,
    /// The rows that would be dead letters, but for those that share a key, with the identity of one.
    pub letters: BTreeMap<Reason, (u64, Row)>,
    /// By column, the largest value's size and its row's identity.
    pub largest: BTreeMap<usize, (usize, Row)>,
    /// The bytes that each region would get.
    pub regions: Vec<u64>,
    /// The rows that would lose a checked key to another, and some of the groups that share one.
    pub losers: u64,
    pub collisions: Vec<Vec<Row>>,
    pub false_identity: bool,
}

impl Profile {
    fn merge(&mut self, other: Self) {
        self.rows += other.rows;
        self.left_out += other.left_out;
        self.fallbacks += other.fallbacks;
        self.null_phones += other.null_phones;
        self.dirty_phones += other.dirty_phones;
        for (reason, (rows, example)) in other.letters {
            self.letters.entry(reason).or_insert((0, example)).0 += rows;
        }
        for (column, largest) in other.largest {
            let known = self.largest.entry(column).or_default();
            *known = largest.max(std::mem::take(known));
        }
        self.regions.iter_mut().zip(other.regions).for_each(|(sum, bytes)| *sum += bytes);
    }

    fn add(&mut self, route: &Route, row: &Row, put: Result<Mutation, Reason>, splits: &[Vec<u8>]) {
        let identity = || pick(row, &route.identity);
        self.rows += 1;
        match put {
            Err(reason) if !reason.is_letter() => return self.left_out += 1,
            Err(reason) => self.letters.entry(reason).or_insert_with(|| (0, identity())).0 += 1,
            Ok(put) => {
                self.fallbacks += u64::from(route.falls_back(put.row()));
                self.regions[splits.partition_point(|split| &split[..] <= put.row())] += put.cell_bytes() as u64;
            }
        }
        if let Some((column, country)) = route.phone() {
            let is_clean = |text: &str| match country {
                Some(country) => crate::mapping::phone::clean(text, country).as_deref() == Some(text),
                None => text.bytes().all(|byte| byte.is_ascii_digit()),
            };
            self.null_phones += u64::from(row[column] == Value::Null);
            self.dirty_phones += u64::from(row[column].text().is_some_and(|text| !is_clean(text)));
        }
        for &column in &route.cells {
            let size = row[column].bytes().map_or(0, <[u8]>::len);
            if self.largest.get(&column).map_or(0, |(largest, _)| *largest) < size {
                self.largest.insert(column, (size, identity()));
            }
        }
    }
}

/// Reads a chunk, and again from its start if that breaks. `each` folds its rows into a sum that starts afresh each time.
async fn fold<T>(
    job: &Job,
    route: &Route,
    chunk: &Chunk,
    start: impl Fn() -> T,
    mut each: impl FnMut(&mut T, &Row, Result<Mutation, Reason>),
    tree: &Tree,
) -> Result<T> {
    let mut attempts = job.retry.attempts();
    'attempt: loop {
        let (filter, mut sum) = (Filter::Chunk(chunk.clone()), start());
        let mut stream = job.read(Select { schema: route.schema.clone(), columns: route.read.clone(), filter })?;
        while let Some(rows) = job.retry.unless_stopped(stream.next()).await? {
            match rows {
                Ok(rows) => {
                    let puts = Placer::unchecked(job, tree).puts(route, &rows, 0).await?;
                    rows.iter().zip(puts).for_each(|(row, put)| each(&mut sum, row, put));
                }
                Err(error) => {
                    attempts.failed(error).await?;
                    continue 'attempt;
                }
            }
        }
        return Ok(sum);
    }
}

/// The rows that `where` does not leave out, and that have a value to store.
pub async fn count(job: &Job, tree: &Arc<Tree>, at: usize) -> Result<u64> {
    let task = |chunk: Chunk| {
        let (job, tree) = (job.clone(), tree.clone());
        let add = |sum: &mut u64, _: &Row, put: Result<Mutation, Reason>| {
            *sum += u64::from(put.as_ref().map_or_else(Reason::is_letter, |put| put.cell_count() > 0))
        };
        async move { fold(&job, &tree.routes[at], &chunk, || 0, add, &tree).await }
    };
    let tasks = snapshot::cut(job, &tree.routes[at]).await?.chunks.into_iter().map(task).collect();
    spawned(tasks, job.pace.workers).try_fold(0, async |sum, more| Ok(sum + more)).await
}

/// Reads the whole table. `splits` are where the regions of its HBase table start.
pub async fn profile(job: &Job, tree: &Arc<Tree>, at: usize, splits: &Arc<Vec<Vec<u8>>>) -> Result<Profile> {
    let (route, sorting) = (&tree.routes[at], &job.config.sorting);
    let failed = |why: std::io::Error| spill_failed(sorting, &why);
    let sorter = Arc::new(Sorter::new(&sorting.spill, sorting.memory).map_err(failed)?);
    let empty = |splits: &[_]| Profile { regions: vec![0; splits.len() + 1], ..Profile::default() };
    let task = |chunk: Chunk| {
        let (job, tree, splits, sorter) = (job.clone(), tree.clone(), splits.clone(), sorter.clone());
        async move {
            let (route, mut sorted) = (&tree.routes[at], Ok(()));
            let add = |sum: &mut Profile, row: &Row, put| {
                sum.add(route, row, put, &splits);
                if let Some(place) = route.claim(row).filter(|_| sorted.is_ok()) {
                    let mut claim = Mutation::new(&route.target, Kind::Put, &place.key, 0, 0);
                    claim.push(b"", &serde_json::to_vec(&pick(row, &route.identity)).expect("it is plain data"), b"");
                    sorted = sorter.add(&[claim]);
                }
            };
            let profile = fold(&job, route, &chunk, || empty(&splits), add, &tree).await?;
            sorted.map(|()| profile).map_err(|why| spill_failed(&job.config.sorting, &why))
        }
    };
    let tasks = snapshot::cut(job, route).await?.chunks.into_iter().map(task).collect();
    let (mut chunks, mut profile) = (spawned(tasks, job.pace.workers), empty(splits));
    while let Some(more) = chunks.try_next().await? {
        profile.merge(more);
    }
    let sorted = Arc::into_inner(sorter).expect("every task has ended").finish();
    let keys = record::key(0, b"")..record::key(1, b"");
    let mut claims = Merge::new(&sorted, &keys).map_err(failed)?;
    while claims.advance().map_err(failed)? {
        let mut cells = Vec::new();
        claims.cells(&mut cells);
        cells.dedup_by_key(|cell| cell.qualifier);
        profile.losers += cells.len() as u64 - 1;
        if cells.len() > 1 && profile.collisions.len() < EXAMPLES {
            let mut rows: Vec<Row> = cells.iter().filter_map(|it| serde_json::from_slice(it.qualifier).ok()).collect();
            rows.sort_by(|a, b| route.compare_identities(a, b));
            profile.collisions.push(rows.into_iter().take(EXAMPLES).collect());
        }
    }
    if route.identity_declared {
        let source = job.source()?;
        profile.false_identity = job.retry.run(|| source.has_duplicates(&route.schema, &route.identity)).await?;
    }
    Ok(profile)
}

/// A route's first rows that `where` does not leave out.
pub async fn preview<'a>(
    job: &Job,
    tree: &'a Tree,
    route: &'a Route,
    mut wanted: usize,
    (found, letters): (&mut Found<'a>, &mut Vec<(&'a Route, Row, Reason)>),
) -> Result<()> {
    let filter = Filter::Chunk(Chunk::Whole);
    let mut stream = job.read(Select { schema: route.schema.clone(), columns: route.read.clone(), filter })?;
    while wanted > 0
        && let Some(rows) = stream.try_next().await?
    {
        let puts = Placer::unchecked(job, tree).puts(route, &rows, (job.wall)()).await?;
        let shown = rows.iter().zip(puts).filter(|(_, put)| put.as_ref().err().is_none_or(Reason::is_letter));
        for (row, put) in shown.take(wanted) {
            wanted -= 1;
            match put {
                Err(reason) => letters.push((route, pick(row, &route.identity), reason)),
                Ok(put) => {
                    let cell = |(qualifier, value): (&[u8], &[u8])| {
                        let (column, timestamp) = (route.owns(qualifier)?.column, put.timestamp);
                        let [qualifier, value] = [qualifier, value].map(bytes::Bytes::copy_from_slice);
                        Some((route, column, Cell { qualifier, timestamp, value }))
                    };
                    found
                        .entry((&route.target.table, put.row().to_vec()))
                        .or_default()
                        .extend(put.cells().filter_map(cell));
                }
            }
        }
    }
    Ok(())
}
