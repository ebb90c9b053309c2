//! A flat route: its events hold whole rows, its key holds the primary key, and it has no relatives. All changes to one
//! row then come in order on one partition, and a batch's last image of a row is all there is to know.

mod merge;

use super::batch::Lane;
use super::is_whole;
use super::session::Apply;
use crate::halt::{Halt, Result};
use crate::job::Job;
use crate::mapping::{Place, Route, Tree};
use crate::pipeline::settle::Writes;
use crate::pipeline::writer::if_lapsed;
use crate::state::{Lease, LeaseName, Letters, Position, Stored};
use indexmap::IndexMap;
use merge::{Merged, Pending, digest};
use orcaferry_api::{Partition, Row, Value};
use std::collections::{BTreeMap, HashMap};
use std::time::Duration;
use tokio::time::Instant;

/// How many recently written rows are remembered, over all partitions. Twice as many may be.
const REMEMBERED_ROWS: usize = 400_000;

pub struct Flat<'a> {
    job: &'a Job,
    tree: &'a Tree,
    leases: &'a BTreeMap<Partition, Lease>,
    memories: BTreeMap<Partition, Memory>,
    /// The number of dead letters when they were counted.
    letters: u64,
    /// When it last found no request waiting.
    looked: Option<Instant>,
}

/// What the reader of one partition knows.
struct Memory {
    letters: Letters,
    /// By the digest of an identity, that of the whole row which this reader wrote last: the newer ones, and the older.
    /// Only for such a row is it safe to write no more than has changed.
    written: [HashMap<u64, u64>; 2],
    room: usize,
}

impl Memory {
    fn forget(&mut self, identity: u64) -> Option<u64> {
        let [newer, older] = self.written.each_mut().map(|written| written.remove(&identity));
        newer.or(older)
    }

    fn remember(&mut self, identity: u64, row: u64) {
        if self.written[0].len() >= self.room {
            self.written.swap(0, 1);
            self.written[0].clear();
        }
        self.written[0].insert(identity, row);
    }
}

impl<'a> Flat<'a> {
    pub fn new(job: &'a Job, tree: &'a Tree, leases: &'a BTreeMap<Partition, Lease>) -> Self {
        Self { job, tree, leases, memories: BTreeMap::new(), letters: 0, looked: None }
    }

    /// Leaves the tree to whoever [serves the requests](crate::pipeline::turns::serve_requests), if there are any.
    async fn make_way(&mut self) -> Result<()> {
        let (state, now) = (self.job.state(), Instant::now());
        if self.looked.is_some_and(|looked| now < looked + Duration::from_secs(1)) {
            return Ok(());
        }
        if self.job.source.is_some() && state.has_requests(self.tree).await? {
            return Err(Halt::Superseded);
        }
        if self.looked.replace(now).is_none() {
            let ceiling = state.lease(&LeaseName::of(self.tree)).await?.map_or(0, |lease| lease.record.ceiling);
            self.leases.values().for_each(|lease| lease.start_above(ceiling));
            // Only now are the letters this reader's alone to write.
            self.restart().await?;
        } else if self.memories.values().any(|memory| memory.letters.is_outdated(self.job)) {
            self.restart().await?;
        }
        Ok(())
    }

    /// The count at the start, and what this member has changed since.
    fn letters(&self) -> u64 {
        let counted: u64 = self.memories.values().map(|memory| memory.letters.counts[0]).sum();
        (counted + self.letters).saturating_sub(self.letters * self.memories.len() as u64)
    }
}

impl Apply for Flat<'_> {
    type Merged = Merged;

    async fn restart(&mut self) -> Result<()> {
        if self.looked.is_none() {
            return Ok(());
        }
        let (letters, room) = (Letters::count(self.job.state(), self.tree).await?, REMEMBERED_ROWS / self.leases.len());
        let memory = |partition: &Partition| {
            (partition.clone(), Memory { letters: letters.clone(), written: Default::default(), room })
        };
        (self.memories, self.letters) = (self.leases.keys().map(memory).collect(), letters.counts[0]);
        Ok(())
    }

    async fn apply(&mut self, mut merged: Merged, lanes: &[Lane], from: &[Stored<Position>]) -> Result<()> {
        self.make_way().await?;
        let (job, tree, leases, before) = (self.job, self.tree, self.leases, self.letters());
        let mut memories: BTreeMap<_, _> = self.memories.iter_mut().collect();
        let mut writing = Vec::new();
        merged.lanes.resize_with(lanes.len(), IndexMap::new);
        for ((rows, lane), from) in merged.lanes.into_iter().zip(lanes).zip(from) {
            let partition = &from.record.partition;
            let (lease, memory) = (&leases[partition], memories.remove(partition).expect("each lease has one"));
            writing.push(async move {
                let verdicts = lane.verdicts(&from.record, &memory.letters);
                if rows.is_empty() && verdicts.is_empty() {
                    return lease.hold(job).await.map(drop);
                }
                let ended = write(job, lease, tree, memory, rows, verdicts).await;
                // No view can say what these rows should be, but reading the partition again does.
                let rewind = |job: Job| async move { job.state().rewind(tree, from, &from.record).await.map(drop) };
                if_lapsed(job, lease, tree, ended, rewind).await
            });
        }
        let ended: Result<()> = futures::future::join_all(writing).await.into_iter().collect();
        Letters::report(job, tree.root(), before, self.letters());
        ended
    }
}

async fn write(
    job: &Job,
    lease: &Lease,
    tree: &Tree,
    memory: &mut Memory,
    mut rows: IndexMap<Row, Pending>,
    verdicts: BTreeMap<Row, Option<crate::mapping::Reason>>,
) -> Result<()> {
    let route = tree.root();
    let mut moving = Writes::new(tree, lease.tick(job).await?);
    complete_from_hbase(job, route, &mut rows, &mut moving).await?;
    moving.carry_out(job, lease, &mut memory.letters).await?;

    let mut writes = Writes::new(tree, lease.tick(job).await?);
    writes.verdicts[0] = verdicts;
    displace_kept(job, route, &rows, &mut writes).await?;
    let kept: Vec<Row> = rows.iter().filter(|(_, it)| it.kept).map(|(identity, _)| identity.clone()).collect();
    for (identity, pending) in rows {
        plan(route, identity, pending, memory, &mut writes);
    }
    for identity in writes.carry_out(job, lease, &mut memory.letters).await? {
        memory.forget(digest(&identity));
    }
    // Only now is it known which of the deleted rows could not be written.
    let mut gone = Writes::new(tree, lease.tick(job).await?);
    gone.verdicts[0].extend(kept.into_iter().map(|identity| (identity, route.when_gone())));
    gone.carry_out(job, lease, &mut memory.letters).await.map(drop)
}

fn plan(route: &Route, identity: Row, pending: Pending, memory: &mut Memory, writes: &mut Writes) {
    let Pending { began_as, left, now, touched, mut letter, kept, .. } = pending;
    let own = digest(&identity);
    let is_known = memory.forget(own).is_some_and(|written| Some(written) == began_as) && left.is_empty();
    let mapped = now.map(|row| {
        let place = route.place(&row, None)?;
        let columns = if is_known { &touched } else { &route.cells };
        let put = route.put_columns(&row, &place, writes.tick, columns);
        put.inspect_err(|_| writes.weigh_place(route, &place, &route.cells, None)).map(|put| (row, place, put))
    });
    let wanted = |at: &Place| {
        let (row, place, _) = mapped.as_ref()?.as_ref().ok()?;
        ((&place.key, &place.prefix) == (&at.key, &at.prefix)).then_some((&row[..], place.time))
    };
    let stays = kept && matches!(mapped, Some(Err(_)));
    for place in left.iter().filter(|_| !stays).filter_map(|image| route.place(image, None).ok()) {
        writes.weigh_place(route, &place, &route.cells, wanted(&place));
    }
    let put = match mapped {
        Some(Ok((row, place, put))) => {
            writes.weigh_place(route, &place, &touched, Some((&row, place.time)));
            memory.remember(own, digest(&row));
            Some((place.prefix, put))
        }
        Some(Err(reason)) if reason.is_letter() => {
            letter.get_or_insert(reason);
            None
        }
        _ => None,
    };
    if letter.is_some() || (memory.letters.any[0] && (put.is_some() || !kept)) {
        writes.verdicts[0].insert(identity.clone(), letter);
    }
    if let Some((prefix, put)) = put {
        writes.put(route, identity, prefix, put);
    }
}

/// Erases what a new row would not overwrite of a kept one in its slot.
async fn displace_kept(job: &Job, route: &Route, rows: &IndexMap<Row, Pending>, writes: &mut Writes<'_>) -> Result<()> {
    let new = rows.values().filter(|pending| route.needs_asking() && (pending.inserted || !pending.left.is_empty()));
    let new: Vec<(&Row, Place)> = new
        .filter_map(|pending| pending.now.as_ref().and_then(|row| Some((row, route.place(row, None).ok()?))))
        .collect();
    let wanted: BTreeMap<_, _> =
        new.iter().map(|(row, at)| ((&at.key[..], &at.prefix[..]), (&row[..], at.time))).collect();
    let keys = wanted.keys().map(|&(key, _)| key).collect();
    writes.displace(job, route, keys, |key, prefix| wanted.get(&(key, prefix)).copied()).await
}

/// Takes the columns that events left out from the row's cells, at its old place or else at its new one. A row that
/// HBase lacks stays incomplete. One that moves is added to `moving`, so that it is never in neither place.
async fn complete_from_hbase(
    job: &Job,
    route: &Route,
    rows: &mut IndexMap<Row, Pending>,
    moving: &mut Writes<'_>,
) -> Result<()> {
    let mut partial = Vec::new();
    for (identity, Pending { now, origin, .. }) in rows {
        let Some(row) = now.as_mut().filter(|row| !is_whole(row)) else { continue };
        let places: Vec<Place> =
            origin.iter().chain([&*row]).filter_map(|image| route.place(image, None).ok()).collect();
        partial.push((identity, row, places));
    }
    let keys: Vec<&[u8]> = partial.iter().flat_map(|(.., places)| places).map(|place| &place.key[..]).collect();
    if keys.is_empty() {
        return Ok(());
    }
    let mut stored = job.get(&route.target, &keys).await?.into_iter();
    for (identity, row, places) in partial {
        let value = |cells: &[orcaferry_api::Cell], place: &Place, column| {
            let qualifier = route.qualifier(&place.prefix, column);
            cells.iter().find(|cell| cell.qualifier == qualifier).map(|cell| route.decode(column, &cell.value))
        };
        let found: Vec<_> = places.iter().zip(&mut stored).collect();
        let Some((from, found)) =
            found.iter().find(|(place, found)| route.cells.iter().any(|&at| value(&found.cells, place, at).is_some()))
        else {
            continue;
        };
        for (column, unknown) in row.iter_mut().enumerate().filter(|(_, value)| **value == Value::Unknown) {
            *unknown = value(&found.cells, from, column).unwrap_or_default();
        }
        if let Ok(to) = route.place(row, None)
            && (&to.key, &to.prefix) != (&from.key, &from.prefix)
            && let Ok(put) = route.put(row, &to, moving.tick)
        {
            moving.put(route, identity.clone(), to.prefix, put);
        }
    }
    Ok(())
}
