//! Settling makes HBase agree with the source at the places that some changes name.
//!
//! A change is never replayed. It only says where to look: the rows are read again, as they are now, and the places that
//! they left are cleared of whatever nobody owns now. So the order of changes, and handling one twice, do not matter.
//!
//! The reads of one batch are made at different times, and may show a mix that never existed. That is safe, because
//! whatever changed after the poll has its own change still in the feed, whose batch comes later and mends the mix.

mod contest;
mod gather;
mod plan;
mod repair;
mod writes;

pub use writes::Writes;

use super::placer::{Lookup, Placer};
use super::sight::{self, Sight};
use super::stored::Room;
use super::writer::{file_if_lapsed, write};
use crate::halt::Result;
use crate::job::Job;
use crate::mapping::{Route, Tree};
use crate::state::{Image, Lease, Letters, Requests};
use gather::Gathered;
use orcaferry_api::{Change, Kind, System};
use repair::Asker;

/// The most bytes of rows that a batch of several marks may read. A larger one is halved.
const BATCH_BYTES: usize = 48 << 20;

/// The same for one mark, which cannot be halved.
const MOST_BYTES: usize = 512 << 20;

pub struct Mark {
    pub change: Change,
    /// Whether HBase may hold anything at the old place, and not only what this job's own writes would leave there.
    pub distrusted: bool,
}

impl Mark {
    /// For a row wherever it is now, and for the place of this image of it.
    pub fn distrusting(route: &Route, image: &Image) -> Self {
        Self { change: Change { table: route.index, before: Some(image.row(route)), after: None }, distrusted: true }
    }
}

pub async fn settle(job: &Job, lease: &Lease, tree: &Tree, letters: &mut Letters, marks: &[Mark]) -> Result<()> {
    let (mut batches, before) = (vec![marks], letters.counts.clone());
    while let Some(marks) = batches.pop() {
        let room = if marks.len() > 1 { BATCH_BYTES } else { MOST_BYTES };
        let done = match gather::gather(job, tree, marks, room).await? {
            Some(gathered) => apply(job, lease, tree, letters, &gathered, &Room::new(room)).await?,
            None => false,
        };
        match marks {
            _ if done => {}
            [mark] => {
                let name = &tree.routes[mark.change.table].name;
                let fault =
                    format!("a row of {name} has moved with over 512 MiB of descendants, too many for one step");
                return Err(System::Source.stale(fault).into());
            }
            _ => batches.extend([&marks[marks.len() / 2..], &marks[..marks.len() / 2]]),
        }
    }
    tree.routes.iter().for_each(|route| Letters::report(job, route, before[route.index], letters.counts[route.index]));
    Ok(())
}

/// Settles the rows that requests name, until none waits.
pub async fn settle_requests(job: &Job, lease: &Lease, tree: &Tree, letters: &mut Letters) -> Result<()> {
    loop {
        let requests = job.retry.unless_stopped(job.state().requests(tree)).await??;
        if requests.removals.is_empty() {
            return Ok(());
        }
        settle_some(job, lease, tree, letters, &requests).await?;
    }
}

/// Settles these requests, and withdraws them.
pub async fn settle_some(
    job: &Job,
    lease: &Lease,
    tree: &Tree,
    letters: &mut Letters,
    requests: &Requests,
) -> Result<()> {
    if !requests.images.is_empty() {
        // Whoever filed them may also have written dead letters behind this count's back.
        *letters = Letters::count(job.state(), tree).await?;
        let mark = |image: &Image| Mark::distrusting(&tree.routes[image.route()], image);
        settle(job, lease, tree, letters, &requests.images.iter().map(mark).collect::<Vec<_>>()).await?;
    }
    // A repair can hand a checked key to another row, and with it all that lies under the key.
    for (route, piece) in sight::pieces(tree, requests.repairs.iter().filter(|slot| tree.routes[slot.route].checked)) {
        let sight = Sight::of(job, tree, route, &piece.into_iter().map(|(_, slot)| slot).collect::<Vec<_>>()).await?;
        let rows =
            Lookup { route, columns: &route.placing, by: &route.identity, keys: sight.rows.into_keys().collect() };
        let marks: Vec<Mark> =
            rows.all(job).await?.iter().map(|row| Mark::distrusting(route, &Image::of(route, row))).collect();
        settle(job, lease, tree, letters, &marks).await?;
    }
    let before = letters.counts.clone();
    repair::repair(job, lease, tree, letters, &requests.repairs, Asker::Request).await?;
    tree.routes.iter().for_each(|route| Letters::report(job, route, before[route.index], letters.counts[route.index]));
    write(job, lease, &requests.removals.iter().collect::<Vec<_>>()).await?.all()
}

/// False if it would have had to read more of HBase than there is room for, and must be done again in parts.
async fn apply(
    job: &Job,
    lease: &Lease,
    tree: &Tree,
    letters: &mut Letters,
    gathered: &[Gathered],
    room: &Room,
) -> Result<bool> {
    // First, because their letters are all that knows where these cells are.
    for (route, gathered) in tree.routes.iter().zip(gathered).filter(|(route, _)| route.keeps && route.parent.is_some())
    {
        let slots = letters.kept_slots(job.state(), route, gathered.subjects.keys().collect()).await?;
        repair::repair(job, lease, tree, letters, &slots, Asker::Departure).await?;
    }
    let (mut placer, tick) = (Placer::new(job, tree), lease.tick(job).await?);
    let claims = async |kind| {
        write(job, lease, &gathered[0].contest.claims(job, tree.root(), kind, tick).iter().collect::<Vec<_>>())
            .await?
            .all()
    };
    claims(Kind::Put).await?;
    let (writes, doubted) = plan::plan(job, tree, &mut placer, gathered, tick, room).await?;
    if room.is_used_up() {
        return Ok(false);
    }
    let mut ended = writes.carry_out(job, lease, letters).await.map(drop);
    if ended.is_ok() {
        ended = repair::repair(job, lease, tree, letters, &doubted, Asker::Departure).await;
    }
    if ended.is_ok() {
        ended = claims(Kind::Erase).await;
    }
    let mut in_flight = placer.ancestors;
    if ended.is_err() {
        for (route, gathered) in tree.routes.iter().zip(gathered) {
            in_flight.extend(gathered.images().map(|row| Image::of(route, row)));
        }
    }
    file_if_lapsed(job, lease, tree, &in_flight, ended).await.map(|()| true)
}
