//! A batch's puts, markers and dead letters, and the order in which they are written. There is one rule for markers: a
//! cell that is stored, or may be, is erased if no row wants it, or if its timestamp would win over the wanted one.

use crate::halt::Result;
use crate::health::gate;
use crate::job::Job;
use crate::mapping::{Cause, CellTime, Place, Reason, Route, Tree};
use crate::pipeline::sight;
use crate::pipeline::writer::{if_lapsed, write, write_unleased};
use crate::state::{Lease, Letters, Phase, Slot};
use orcaferry_api::{Kind, Mutation, Row, Value};
use std::collections::BTreeMap;

/// A cell of a route.
#[derive(Clone, Copy)]
pub struct Spot<'a> {
    pub route: &'a Route,
    pub key: &'a [u8],
    pub prefix: &'a [u8],
    pub column: usize,
}

struct Put {
    route: usize,
    identity: Row,
    prefix: Vec<u8>,
    mutation: Mutation,
}

pub struct Writes<'a> {
    tree: &'a Tree,
    pub tick: i64,
    puts: Vec<Put>,
    /// For each slot, each column's highest marker. Of two in one call HBase would keep the lower.
    markers: BTreeMap<Slot, BTreeMap<usize, i64>>,
    /// Places that rows have left, which are logged even if nothing is there.
    pub left: Vec<Slot>,
    markers_cover_puts: bool,
    /// By route and identity, the dead letter that each row should have.
    pub verdicts: Vec<BTreeMap<Row, Option<Reason>>>,
}

impl<'a> Writes<'a> {
    pub fn new(tree: &'a Tree, tick: i64) -> Self {
        let verdicts = vec![BTreeMap::new(); tree.routes.len()];
        Self {
            tree,
            tick,
            puts: Vec::new(),
            markers: BTreeMap::new(),
            left: Vec::new(),
            markers_cover_puts: false,
            verdicts,
        }
    }

    pub fn put(&mut self, route: &Route, identity: Row, prefix: Vec<u8>, mutation: Mutation) {
        if mutation.cell_count() > 0 {
            self.puts.push(Put { route: route.index, identity, prefix, mutation });
        }
    }

    /// Weighs a cell that may be stored at this time against the row that is to be put in its slot, if there is one,
    /// and that row's business time.
    pub fn weigh(&mut self, spot: Spot, stored_at: Option<i64>, wanted: Option<(&[Value], Option<i64>)>) {
        let Spot { route, key, prefix, column } = spot;
        let by_clock = route.time == CellTime::Clock;
        let wanted = wanted.filter(|(row, _)| row[column].bytes().is_some());
        if !route.mutable || wanted.is_some_and(|(_, time)| by_clock || time >= stored_at) {
            return;
        }
        self.markers_cover_puts |= wanted.is_some();
        let slot = Slot { route: route.index, key: key.to_vec(), prefix: prefix.to_vec(), identity: None };
        let marker = self.markers.entry(slot).or_default().entry(column).or_default();
        *marker = stored_at.filter(|_| !by_clock).unwrap_or(self.tick).max(*marker);
    }

    /// The same for these columns of a place.
    pub fn weigh_place(
        &mut self,
        route: &Route,
        place: &Place,
        columns: &[usize],
        wanted: Option<(&[Value], Option<i64>)>,
    ) {
        for &column in columns {
            self.weigh(Spot { route, key: &place.key, prefix: &place.prefix, column }, place.time, wanted);
        }
    }

    /// Weighs what these rows hold in the slots that are wanted. Where no departure clears a slot for sure, the row that
    /// arrives must.
    pub async fn displace<'r>(
        &mut self,
        job: &Job,
        route: &Route,
        keys: Vec<&[u8]>,
        wanted: impl Fn(&[u8], &[u8]) -> Option<(&'r [Value], Option<i64>)>,
    ) -> Result<()> {
        for keys in keys.chunks(sight::slots_a_sight(route)) {
            for ((key, prefix), cells) in sight::read(job, route, keys.to_vec()).await? {
                let Some(wanted) = wanted(&key, &prefix) else { continue };
                for (column, cell) in cells {
                    self.weigh(Spot { route, key: &key, prefix: &prefix, column }, Some(cell.timestamp), Some(wanted));
                }
            }
        }
        Ok(())
    }

    fn take_markers(&mut self) -> Vec<Mutation> {
        let mut mutations = Vec::new();
        for (slot, markers) in std::mem::take(&mut self.markers) {
            let (route, mut by_time) = (&self.tree.routes[slot.route], BTreeMap::new());
            for (column, at) in markers {
                let new = || Mutation::new(&route.target, Kind::Erase, &slot.key, at, 0);
                by_time.entry(at).or_insert_with(new).push(
                    &slot.prefix,
                    route.schema.columns[column].name.as_bytes(),
                    b"",
                );
            }
            mutations.extend(by_time.into_values());
            self.left.push(slot);
        }
        mutations
    }

    /// Every slot that the batch acts on, once, with its row where that is known.
    fn slots(&self, puts: &[Put]) -> Vec<Slot> {
        let put = |Put { route, identity, prefix, mutation }: &Put| Slot {
            route: *route,
            key: mutation.row().to_vec(),
            prefix: prefix.clone(),
            identity: Some(identity.clone()),
        };
        let mut slots: Vec<Slot> = puts.iter().map(put).chain(self.left.iter().cloned()).collect();
        slots.sort_by(|a, b| (a.route, &a.key, &a.prefix).cmp(&(b.route, &b.key, &b.prefix)));
        slots.dedup_by(|a, b| (a.route, &a.key, &a.prefix) == (b.route, &b.key, &b.prefix));
        for (route, verdicts) in self.tree.routes.iter().zip(&self.verdicts) {
            let of_rows = verdicts.iter().filter(|(_, reason)| {
                reason.as_ref().is_some_and(|it| !matches!(it.cause, Cause::UnreadableEvent | Cause::Purged))
            });
            slots.extend(of_rows.map(|(identity, _)| Slot::of_row(route, identity.clone())));
        }
        slots
    }

    /// Gives the identities of the rows that HBase rejected. They are dead letters now, and have no cells.
    pub async fn carry_out(mut self, job: &Job, lease: &Lease, letters: &mut Letters) -> Result<Vec<Row>> {
        let verdicts = self.verdicts.iter_mut().flat_map(BTreeMap::values_mut);
        verdicts.for_each(|verdict| *verdict = verdict.take().filter(Reason::is_letter));
        let (markers, puts, tree, tick) = (self.take_markers(), std::mem::take(&mut self.puts), self.tree, self.tick);
        if puts.is_empty() && self.left.is_empty() && self.verdicts.iter().all(BTreeMap::is_empty) {
            return Ok(Vec::new());
        }
        // Read after the changes were, so that every change from after a verification began is logged.
        if job.state().require_current(tree).await?.logging {
            write(job, lease, &job.state().log(tree, &self.slots(&puts), tick, false).iter().collect::<Vec<_>>())
                .await?
                .all()?;
        }
        let ended = self.send(job, lease, letters, &puts, markers).await;
        let (this, puts) = (&self, &puts);
        // The log first: either a release that comes now finds it there, or this finds the release.
        let confess = |job: Job| async move {
            let slots = this.slots(puts);
            write_unleased(&job, &job.state().log(tree, &slots, tick, true)).await?;
            if job.state().tree(&tree.root().id).await?.is_some_and(|record| record.phase == Phase::Released) {
                gate::late_writes(&job, tree).await?.into_iter().for_each(|message| tracing::error!("{message}"));
            }
            Ok(())
        };
        if_lapsed(job, lease, tree, ended, confess).await
    }

    async fn send(
        &mut self,
        job: &Job,
        lease: &Lease,
        letters: &mut Letters,
        puts: &[Put],
        mut markers: Vec<Mutation>,
    ) -> Result<Vec<Row>> {
        if self.markers_cover_puts {
            // In one call the marker would hide the put, whichever came first.
            write(job, lease, &markers.iter().collect::<Vec<_>>()).await?.all()?;
            markers.clear();
        }
        let together: Vec<&Mutation> = puts.iter().map(|put| &put.mutation).chain(&markers).collect();
        let mut rejected = Vec::new();
        for (at, error) in write(job, lease, &together).await?.rejected() {
            let Some(Put { route, identity, prefix, mutation }) = puts.get(at) else { return Err(error.into()) };
            let place = Place { key: mutation.row().into(), prefix: prefix.clone(), time: Some(mutation.timestamp) };
            self.verdicts[*route]
                .entry(identity.clone())
                .or_default()
                .get_or_insert(Cause::Rejected.of(&*error.message));
            let route = &self.tree.routes[*route];
            self.weigh_place(route, &place, &route.cells, None);
            rejected.push(identity.clone());
        }
        let mut rest = self.take_markers();
        for (route, verdicts) in self.tree.routes.iter().zip(&self.verdicts) {
            rest.extend(letters.revise(job.state(), route, verdicts, self.tick).await?);
        }
        write(job, lease, &rest.iter().collect::<Vec<_>>()).await?.all().map(|()| rejected)
    }
}
