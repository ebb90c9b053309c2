//! Tells a real difference from a change that is on its way.
//!
//! A suspect is looked at again and again, and between two looks all that had been committed is applied. If three looks
//! in a row find the very same difference and the log shows no write to the slot between their ends, then nothing was on
//! its way at the second: every change from before it had been applied, and any from during it would have been logged.

use super::catch_up::CatchUp;
use crate::halt::Result;
use crate::job::Job;
use crate::mapping::{Cause, Reason, Route, Tree};
use crate::pipeline::sight::{self, Sight};
use crate::state::{Basis, Counts, Mirror, Slot, TreeRecord};
use futures::{StreamExt, TryStreamExt, stream};
use orcaferry_api::Row;
use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

const LOOKS_TO_CONFIRM: usize = 3;
const MOST_LOOKS: usize = 8;
const LOOKS_AT_ONCE: usize = 3;

pub struct Judge {
    /// It reads whatever the tree is compared with.
    pub job: Job,
    pub tree: Arc<Tree>,
    pub record: TreeRecord,
    pub basis: Basis,
    pub catch_up: CatchUp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It is as it should be, or a dead letter says why not.
    Equal,
    Differs,
    Changing,
    Waiting,
}

/// A cell that is not as it should be. Without a column, a row that has neither a place nor a dead letter.
#[derive(Hash)]
pub struct Fault {
    pub column: Option<usize>,
    /// The timestamp, if it is a business time, and the value.
    pub wanted: Option<(Option<i64>, Vec<u8>)>,
    pub found: Option<(i64, Vec<u8>)>,
}

impl Fault {
    fn yields_to_a_put(&self) -> bool {
        let found = self.found.as_ref().map(|(at, _)| *at);
        self.wanted.as_ref().is_some_and(|(time, _)| time.is_none() || *time >= found)
    }

    pub fn kind(&self) -> &'static str {
        match (&self.wanted, &self.found) {
            (_, None) => "missing",
            (None, _) => "extra",
            (Some((_, wanted)), Some((_, found))) if wanted != found => "different",
            _ => "wrong_timestamp",
        }
    }
}

pub fn count(faults: &[Fault]) -> Counts {
    let [missing, extra, different, wrong_timestamp] = ["missing", "extra", "different", "wrong_timestamp"]
        .map(|kind| faults.iter().filter(|fault| fault.kind() == kind).count() as u64);
    let (differing, with_extra) = (u64::from(!faults.is_empty()), extra.min(1));
    Counts { missing, extra, different, wrong_timestamp, differing, with_extra, ..Counts::default() }
}

impl Judge {
    pub fn new(job: &Job, tree: &Arc<Tree>, record: TreeRecord, may_write: bool) -> Self {
        let (basis, reading) = match job.source {
            Some(_) => (Basis::Source, job.clone()),
            None if tree.is_mirrored() => (Basis::Mirror, Mirror::of(job, tree).view(job)),
            None => (Basis::Itself, job.clone()),
        };
        Self { job: reading, tree: tree.clone(), record, basis, catch_up: CatchUp::new(job, tree, may_write) }
    }

    /// One for each suspect.
    pub async fn verdicts(&self, suspects: &[Slot]) -> Result<Vec<Verdict>> {
        let mut verdicts = vec![Verdict::Changing; suspects.len()];
        // Each open suspect, what the last look saw of it, and how many in a row have.
        let mut open: Vec<(usize, u64, usize)> = (0..suspects.len()).map(|at| (at, 0, 0)).collect();
        for look in 0..MOST_LOOKS {
            if open.is_empty() {
                break;
            }
            if look > 0 && !self.catch_up.with_source().await? {
                open.iter().for_each(|&(at, ..)| verdicts[at] = Verdict::Waiting);
                break;
            }
            let pieces = sight::pieces(&self.tree, open.iter().map(|&(at, ..)| &suspects[at]).collect::<Vec<_>>());
            let looks: Vec<_> = pieces.iter().map(|(route, piece)| self.look(route, piece)).collect();
            let (mut looks, mut still) = (stream::iter(looks).buffered(LOOKS_AT_ONCE), Vec::new());
            while let Some(seen) = looks.try_next().await? {
                for (within, faults, written) in seen {
                    let ((at, before, times), mut seen) = (open[within], DefaultHasher::new());
                    (&faults, written).hash(&mut seen);
                    match if seen.finish() == before { times + 1 } else { 1 } {
                        _ if faults.is_empty() => verdicts[at] = Verdict::Equal,
                        LOOKS_TO_CONFIRM => verdicts[at] = Verdict::Differs,
                        times => still.push((at, seen.finish(), times)),
                    }
                }
            }
            open = still;
        }
        Ok(verdicts)
    }

    /// Gives each slot's position and its faults, and if it has any, when it was last written.
    async fn look(&self, route: &Route, piece: &[(usize, &Slot)]) -> Result<Vec<(usize, Vec<Fault>, Option<i64>)>> {
        let slots: Vec<&Slot> = piece.iter().map(|&(_, slot)| slot).collect();
        let faults = self.faults(route, &slots).await?;
        let faulty: Vec<&Slot> = slots.iter().zip(&faults).filter(|it| !it.1.is_empty()).map(|it| *it.0).collect();
        let mut written = self.job.state().written_at(&self.tree, &faulty).await?.into_iter();
        let seen = |(&(at, _), faults): (&(usize, &Slot), Vec<Fault>)| {
            let written = if faults.is_empty() { None } else { written.next().flatten() };
            (at, faults, written)
        };
        Ok(piece.iter().zip(faults).map(seen).collect())
    }

    /// One look at one of [`sight::pieces`].
    pub async fn faults(&self, route: &Route, slots: &[&Slot]) -> Result<Vec<Vec<Fault>>> {
        let sight = Sight::of(&self.job, &self.tree, route, slots).await?;
        let mut all: Vec<Vec<Fault>> = slots.iter().map(|slot| compare(route, &sight, slot)).collect();
        let faulty: Vec<usize> = (0..slots.len()).filter(|&at| !all[at].is_empty()).collect();
        // Only the row that a slot should hold, or failing that the one that it does, can answer for it.
        let answering = |&at: &usize| {
            let (slot, owner) = (slots[at], sight.owner(slots[at]).map(|(identity, _)| identity.clone()));
            let occupant = || sight.occupant(route, slot).filter(|_| !slot.key.is_empty());
            Some((at, owner.or_else(occupant).or_else(|| slot.identity.clone())?))
        };
        let (answered, rows): (Vec<usize>, Vec<Row>) = faulty.iter().filter_map(answering).unzip();
        let letters = self.job.state().letters_of(route, &rows.iter().collect::<Vec<_>>()).await?;
        for (at, filed) in answered.into_iter().zip(letters) {
            // A row that can be mapped now is excused only by a cause that mapping it does not show.
            let unseen =
                |cause| matches!(cause, Cause::Rejected | Cause::TooLarge) && sight.stored(slots[at]).is_empty();
            match filed.map(|filed| filed.letter.reason.cause) {
                // A row that has come back is excused only for what its former cells keep it from.
                Some(Cause::AppendOnlyDeleted) if sight.owner(slots[at]).is_some() => {
                    all[at].retain(Fault::yields_to_a_put)
                }
                Some(cause) if cause.is_lasting() || slots[at].key.is_empty() || unseen(cause) => all[at].clear(),
                _ => {}
            }
        }
        let ownerless = faulty.into_iter().filter(|&at| sight.owner(slots[at]).is_none() && !slots[at].key.is_empty());
        for at in self.kept(route, ownerless.map(|at| (at, slots[at])).collect()).await? {
            all[at].clear();
        }
        // A row that has lost its key to one whose claim was never recorded leaves no fault in the cells.
        let has_lost = |row: &&Row| matches!(sight.rows.get(*row), Some(Err(why)) if why.cause == Cause::KeyTaken);
        let placed = slots.iter().enumerate().filter(|(_, slot)| !slot.key.is_empty());
        let (losers, rows): (Vec<usize>, Vec<&Row>) =
            placed.filter_map(|(at, slot)| Some((at, slot.identity.as_ref().filter(has_lost)?))).unzip();
        for (at, filed) in losers.into_iter().zip(self.job.state().letters_of(route, &rows).await?) {
            all[at].extend(filed.is_none().then_some(Fault { column: None, wanted: None, found: None }));
        }
        Ok(all)
    }

    /// Those of the slots that lie under an `append_only` row which was changed, and whose cells stay with its own.
    async fn kept(&self, route: &Route, slots: Vec<(usize, &Slot)>) -> Result<Vec<usize>> {
        let (mut kept, mut link) = (Vec::new(), &route.parent);
        while let Some(above) = link.as_ref().map(|link| &self.tree.routes[link.route]) {
            link = &above.parent;
            let keys = slots.iter().filter_map(|&(at, slot)| Some((at, route.shapes.up_to(above.index, &slot.key)?)));
            let keys: Vec<(usize, &[u8])> = keys.filter(|_| above.append_only).collect();
            let stored = sight::read(&self.job, above, keys.iter().map(|&(_, key)| key).collect()).await?;
            let rows: Vec<_> = stored
                .iter()
                .filter_map(|((key, prefix), cells)| Some((&key[..], sight::identity_in(above, (key, prefix), cells)?)))
                .collect();
            let letters = self
                .job
                .state()
                .letters_of(above, &rows.iter().map(|(_, identity)| identity).collect::<Vec<_>>())
                .await?;
            let lasting = rows
                .iter()
                .zip(letters)
                .filter(|(_, filed)| filed.as_ref().is_some_and(|it| it.letter.reason.cause.is_lasting()));
            let lasting: BTreeSet<&[u8]> = lasting.map(|((key, _), _)| *key).collect();
            kept.extend(keys.iter().filter(|(_, key)| lasting.contains(key)).map(|&(at, _)| at));
        }
        Ok(kept)
    }
}

fn compare(route: &Route, sight: &Sight, slot: &Slot) -> Vec<Fault> {
    if slot.key.is_empty() {
        let unmappable = slot
            .identity
            .as_ref()
            .and_then(|identity| sight.rows.get(identity))
            .is_some_and(|row| row.as_ref().is_err_and(Reason::is_letter));
        return unmappable.then_some(Fault { column: None, wanted: None, found: None }).into_iter().collect();
    }
    if route.keeps && sight.owner(slot).is_none() {
        return Vec::new();
    }
    let fault = |(column, wanted, found): sight::Difference| Fault {
        column: Some(column),
        wanted: wanted.map(|(time, value)| (time, value.into())),
        found: found.map(|cell| (cell.timestamp, cell.value.to_vec())),
    };
    sight.differences(route, slot).map(fault).collect()
}
