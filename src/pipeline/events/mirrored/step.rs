//! Writes some edits into the mirror, and settles what they have changed.
//!
//! Once an entry is overwritten, nothing else knows where its row used to be. So the old places are first filed as a
//! request, which a successor settles if this process dies. A row that moves is written under its new identity before
//! it is taken from the old, and a link before the entry that it leads to.

use super::Mirrored;
use super::fold::{Entries, Read, Touched, fold};
use crate::halt::Result;
use crate::job::Job;
use crate::mapping::{Route, pick};
use crate::pipeline::events::is_whole;
use crate::pipeline::placer::{Lookup, Placer};
use crate::pipeline::settle::{Mark, settle, settle_some};
use crate::pipeline::sight;
use crate::pipeline::writer::{file_if_lapsed, write};
use crate::state::{Image, Life, Slot};
use orcaferry_api::{Change, Mutation, Row};
use std::collections::BTreeSet;

impl Mirrored<'_> {
    pub async fn serve_requests(&mut self) -> Result<()> {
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
                // A fault in an ancestor that has no cells shows only here.
                if route.parent.is_some() {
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
    pub async fn step(&mut self, reads: Vec<Read>, doubted: &[(usize, Row)]) -> Result<()> {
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
