//! Any tree that is not flat: its events change the mirror, and the mirror is then settled like a source.
//!
//! Once an entry is overwritten, nothing else knows where its row used to be. So the old places are first filed as a
//! request, which a successor settles if this process dies. A row that moves is written under its new identity before
//! it is taken from the old, and a link before the entry that it leads to.

mod fold;

use super::batch::{Lane, Merge};
use super::group::topic_names;
use super::session::{Apply, Session};
use super::{group_name, is_whole};
use crate::halt::Result;
use crate::job::Job;
use crate::mapping::{Route, Subscription, Tree, pick};
use crate::pipeline::placer::{Lookup, Placer};
use crate::pipeline::settle::{Mark, Writes, settle, settle_some};
use crate::pipeline::sight;
use crate::pipeline::writer::{file_if_lapsed, write};
use crate::state::{Image, Lease, Letters, Life, Mirror, Position, Slot, Stored};
use fold::{Entries, Read, Touched, fold, identities};
use orcaferry_api::{Change, Edit, Mutation, Operation, Row, Value, row_bytes};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;
use tokio::time::Instant;

/// A step's rows are held several times over: as entries, as their records, and while they are settled.
const EDITS_A_STEP: usize = 10_000;

/// A small event can name a large row.
const EDITS_A_STEP_WITH_LOBS: usize = 50;

pub async fn lead(
    job: &Job,
    lease: &Lease,
    tree: &Arc<Tree>,
    subscription: &Subscription,
    base_time: i64,
    draining: bool,
) -> Result<()> {
    // The group is joined only so that other tools can see the offsets.
    let group = job.topics().join(&group_name(job, tree, base_time), &topic_names(job, subscription).await?)?;
    let commit = |offsets: Vec<_>| group.commit(&offsets);
    let session =
        Session { job, tree, subscription, partitions: None, draining, interrupt: Default::default(), commit: &commit };
    let mirror = Mirror::of(job, tree);
    let (mirror, view) = (&mirror, &mirror.view(job));
    let (letters, requests_due) = (Letters::count(job.state(), tree).await?, Instant::now());
    session.run(&mut Mirrored { job, view, lease, tree, subscription, mirror, letters, requests_due }).await
}

#[derive(Default)]
struct Edits {
    /// Each with its lane, and its place there.
    list: Vec<(usize, (i64, usize), Edit)>,
    bytes: usize,
}

impl Merge for Edits {
    fn add(&mut self, tree: &Tree, lane: usize, at: (i64, usize), edit: Edit) -> Result<(), String> {
        identities(&tree.routes[edit.table], &edit)?;
        self.bytes +=
            size_of::<Read>() + edit.before.iter().chain(&edit.after).map(|row| row_bytes(row)).sum::<usize>();
        self.list.push((lane, at, edit));
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.bytes
    }
}

struct Mirrored<'a> {
    job: &'a Job,
    /// The job, reading the mirror.
    view: &'a Job,
    lease: &'a Lease,
    tree: &'a Tree,
    subscription: &'a Subscription,
    mirror: &'a Mirror,
    letters: Letters,
    requests_due: Instant,
}

impl Apply for Mirrored<'_> {
    type Merged = Edits;

    async fn restart(&mut self) -> Result<()> {
        (self.letters, self.requests_due) = (Letters::count(self.job.state(), self.tree).await?, Instant::now());
        Ok(())
    }

    async fn apply(&mut self, edits: Edits, lanes: &[Lane], from: &[Stored<Position>]) -> Result<()> {
        let Self { job, lease, tree, .. } = *self;
        lease.hold(job).await?;
        if Instant::now() >= self.requests_due {
            if self.letters.is_outdated(job) {
                self.letters = Letters::count(job.state(), tree).await?;
            }
            self.serve_requests().await?;
            self.requests_due = Instant::now() + Duration::from_secs(1);
        }
        // A key change shares its step with no other edit of either key, so that a crash cannot lose what it moves.
        let (mut step, mut touched, mut moved) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
        let weights: Vec<usize> = tree
            .routes
            .iter()
            .map(|route| if route.has_lobs() { EDITS_A_STEP / EDITS_A_STEP_WITH_LOBS } else { 1 })
            .collect();
        let mut weight = 0;
        for (lane, at, mut edit) in edits.list {
            let route = &tree.routes[edit.table];
            let (identity, former) = identities(route, &edit).expect("it was checked when it was read");
            let names: Vec<_> =
                former.iter().chain([&identity]).map(|identity| (route.index, identity.clone())).collect();
            let taken = if former.is_some() { &touched } else { &moved };
            if weight >= EDITS_A_STEP || names.iter().any(|name| taken.contains(name)) {
                self.step(std::mem::take(&mut step), &[]).await?;
                (touched, moved, weight) = Default::default();
            }
            weight += weights[route.index];
            moved.extend(names.iter().filter(|_| former.is_some()).cloned());
            touched.extend(names);
            if self.subscription.invents_values {
                keep_only_changes(route, &mut edit);
            }
            let Position { partition, doubtful_until, .. } = &from[lane].record;
            step.push(Read {
                partition: partition.clone(),
                at,
                // An event that is retried comes after later ones.
                doubtful: at.0 < *doubtful_until || self.letters.events(partition, at.0..at.0 + 1).next().is_some(),
                edit,
                identity,
                former,
            });
        }
        self.step(step, &[]).await?;

        let verdicts: BTreeMap<_, _> =
            lanes.iter().zip(from).flat_map(|(lane, from)| lane.verdicts(&from.record, &self.letters)).collect();
        if !verdicts.is_empty() {
            let mut writes = Writes::new(tree, lease.tick(job).await?);
            writes.verdicts[0] = verdicts;
            writes.carry_out(job, lease, &mut self.letters).await?;
            job.metrics().set_dead_letters(tree.name(), Some(self.letters.counts[0]));
        }
        Ok(())
    }
}

/// For a column that was not logged, Debezium sends the same made-up value before and after.
fn keep_only_changes(route: &Route, edit: &mut Edit) {
    if let Edit { operation: Operation::Update, before: Some(before), after: Some(after), .. } = edit {
        for &at in route.read.iter().filter(|at| !route.identity.contains(at)) {
            if before[at] == after[at] {
                after[at] = Value::Unknown;
            }
        }
    }
}

impl Mirrored<'_> {
    async fn serve_requests(&mut self) -> Result<()> {
        let Self { job, view, lease, tree, .. } = *self;
        loop {
            let requests = job.retry.unless_stopped(job.state().requests(tree)).await??;
            if requests.removals.is_empty() {
                return Ok(());
            }
            // The fault that a repair is for may lie in the mirror.
            for (route, slots) in sight::pieces(tree, requests.repairs.iter().filter(|_| self.subscription.copied)) {
                let stored = sight::read(job, route, slots.iter().map(|(_, slot)| &slot.key[..]).collect()).await?;
                let named = |slot: &Slot| {
                    let cells = stored.get(&(slot.key.clone(), slot.prefix.clone()));
                    let there = cells.and_then(|cells| sight::identity_in(route, (&slot.key, &slot.prefix), cells));
                    slot.identity.clone().into_iter().chain(there)
                };
                let keys: BTreeSet<Row> = slots.iter().flat_map(|(_, slot)| named(slot)).collect();
                let mut doubted: Vec<_> = keys.iter().map(|identity| (route.index, identity.clone())).collect();
                // No verification sees an ancestor that `where` leaves out.
                if route.parent.is_some() && tree.is_selective(route) {
                    let rows = Lookup { route, columns: &route.placing, by: &route.identity, keys }.all(job).await?;
                    for reader in [job, view] {
                        let mut placer = Placer::unchecked(reader, tree);
                        placer.places(route, &rows.iter().collect::<Vec<_>>()).await?;
                        let identity = |it: &Image, above: &Route| (above.index, pick(&it.row(above), &above.identity));
                        doubted.extend(placer.ancestors.iter().map(|it| identity(it, &tree.routes[it.route()])));
                    }
                }
                self.step(Vec::new(), &doubted).await?;
            }
            settle_some(view, lease, tree, &mut self.letters, &requests).await?;
        }
    }

    /// `doubted` has the routes and identities of rows to read again from the source.
    async fn step(&mut self, reads: Vec<Read>, doubted: &[(usize, Row)]) -> Result<()> {
        if reads.is_empty() && doubted.is_empty() {
            return Ok(());
        }
        let Self { job, view, lease, tree, mirror, .. } = *self;
        job.state().require_current(tree).await?;
        let tick = lease.tick(job).await?;
        let (mut marks, mut journal) = (Vec::new(), Vec::new());
        let [mut links, mut arrivals, mut removals]: [Vec<Mutation>; 3] = Default::default();
        for route in &tree.routes {
            let reads: Vec<&Read> = reads.iter().filter(|read| read.edit.table == route.index).collect();
            let doubted: Vec<&Row> =
                doubted.iter().filter(|(at, _)| *at == route.index).map(|(_, identity)| identity).collect();
            let mut entries = self.load(route, &reads, &doubted).await?;
            doubted.iter().for_each(|&identity| entries.get_mut(identity).expect("it was loaded").doubted = true);
            reads.iter().for_each(|read| fold(route, &mut entries, read));
            if self.subscription.copied {
                read_again(job, route, &mut entries).await?;
            }
            for (identity, mut touched) in entries {
                // Written even if unchanged, so that it wins over whatever a paused predecessor still writes.
                let put = mirror.put(route, &identity, &mut touched.entry, tick, &mut links);
                if touched.entry.live().is_some() { &mut arrivals } else { &mut removals }.push(put);
                removals.extend(mirror.unlinks(route, &identity, touched.was.as_ref(), touched.entry.live(), tick));
                mark(route, &identity, &touched, &mut marks, &mut journal);
            }
        }
        let (filing, filed) = job.state().journal(tree, &journal, tick);
        let mirrored = async {
            write(job, lease, &filing.iter().chain(&links).collect::<Vec<_>>()).await?.all()?;
            write(job, lease, &arrivals.iter().collect::<Vec<_>>()).await?.all()?;
            write(job, lease, &removals.iter().collect::<Vec<_>>()).await?.all()
        };
        file_if_lapsed(job, lease, tree, &journal, mirrored.await).await?;
        drop((reads, links, arrivals, removals));
        settle(view, lease, tree, &mut self.letters, &marks).await?;
        write(job, lease, &filed.iter().collect::<Vec<_>>()).await?.all()
    }

    async fn load(&self, route: &Route, reads: &[&Read], others: &[&Row]) -> Result<Entries> {
        let named: BTreeSet<&Row> = reads
            .iter()
            .flat_map(|read| read.former.iter().chain([&read.identity]))
            .chain(others.iter().copied())
            .collect();
        let named: Vec<&Row> = named.into_iter().collect();
        if named.is_empty() {
            return Ok(Entries::new());
        }
        let entries = self.job.retry.run(|| self.mirror.entries(route, &named)).await?;
        let touched = |entry: crate::state::Entry| Touched { was: entry.live().cloned(), entry, ..Touched::default() };
        Ok(named.into_iter().cloned().zip(entries.into_iter().map(touched)).collect())
    }
}

/// Takes from the source the rows that events cannot make whole. It may be ahead of them, as a snapshot may.
async fn read_again(job: &Job, route: &Route, entries: &mut Entries) -> Result<()> {
    let wanting = entries.iter().filter(|(_, touched)| {
        touched.doubted || touched.entry.live().is_some_and(|row| touched.suspect || !is_whole(row))
    });
    let lookup = Lookup {
        route,
        columns: &route.read,
        by: &route.identity,
        keys: wanting.map(|(identity, _)| identity.clone()).collect(),
    };
    // No later event will say so if a row in doubt does not exist.
    entries.values_mut().filter(|touched| touched.doubted).for_each(|touched| touched.entry.life = Life::Gone);
    for row in lookup.all(job).await? {
        entries.get_mut(&pick(&row, &route.identity)).expect("it was asked for").entry.life = Life::Live(row.clone());
    }
    Ok(())
}

/// Adds the marks for an entry, and the images that a replay of its edits would no longer lead to.
fn mark(route: &Route, identity: &Row, touched: &Touched, marks: &mut Vec<Mark>, journal: &mut Vec<Image>) {
    for image in touched.entry.rivals.iter().map(|rival| Image::of(route, rival)) {
        marks.push(Mark::distrusting(route, &image));
        journal.push(image);
    }
    let (was, is) = (touched.was.as_ref(), touched.entry.live());
    let [old, new] = [was, is].map(|row| row.map(|row| Image::of(route, row)));
    let [before, after] = [&old, &new].map(|image| image.as_ref().map(|image| image.row(route)));
    // A row that is gone and was never seen may still have a dead letter.
    let bare = || orcaferry_api::spread(identity.iter().cloned(), &route.identity, route.schema.columns.len());
    let mut add =
        |before, after| marks.push(Mark { change: Change { table: route.index, before, after }, distrusted: false });
    if before != after {
        journal.extend(old.filter(|_| !route.append_only).into_iter().chain(new.filter(|_| {
            !route.children.is_empty() || route.checked || route.needs_asking() || route.fallback.is_some()
        })));
    }
    if !route.append_only {
        return add(before.or_else(|| after.is_none().then(bare)), after);
    }
    let altered = touched.altered || was.is_some_and(|was| Some(was) != is);
    if after.is_some() && (was.is_none() || !altered) {
        add(None, after.clone());
    }
    if altered {
        add(Some(bare()), after);
    }
}
