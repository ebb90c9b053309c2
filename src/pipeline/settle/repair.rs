//! Makes some slots what they should be, whatever they hold, and touches no other.

use super::writes::{Spot, Writes};
use crate::halt::Result;
use crate::job::Job;
use crate::mapping::{Reason, Route, Tree};
use crate::pipeline::sight::{self, Mapped, Sight};
use crate::pipeline::writer::if_lapsed;
use crate::state::{Lease, Letters, Slot};
use orcaferry_api::{Row, Value};

#[derive(Clone, Copy, PartialEq)]
pub enum Asker {
    /// It cannot tell a kept row from a stray one, and so erases neither.
    Request,
    /// A row has moved, and the slots are where it or its descendants may have been.
    Departure,
}

pub async fn repair(
    job: &Job,
    lease: &Lease,
    tree: &Tree,
    letters: &mut Letters,
    slots: &[Slot],
    asker: Asker,
) -> Result<()> {
    for (route, slots) in sight::pieces(tree, slots) {
        let slots: Vec<&Slot> = slots.into_iter().map(|(_, slot)| slot).collect();
        let sight = Sight::of(job, tree, route, &slots).await?;
        let (mut moving, mut writes) =
            (Writes::new(tree, lease.tick(job).await?), Writes::new(tree, lease.tick(job).await?));
        let mut written: Vec<Slot> = slots.iter().map(|&slot| slot.clone()).collect();
        for (slot, named) in slots.iter().zip(&sight.named) {
            let mut put = |writes: &mut Writes, identity: &Row, mapped: &Mapped| {
                let mut put = mapped.put.clone();
                put.timestamp = mapped.place.time.unwrap_or(writes.tick);
                written.push(Slot::at(route, &mapped.place, Some(identity.clone())));
                writes.put(route, identity.clone(), mapped.place.prefix.clone(), put);
            };
            let owner = sight.owner(slot);
            if asker == Asker::Request {
                judge(route, named, &sight, &mut writes);
            } else if sight.differences(route, slot).next().is_none() {
                continue;
            }
            if route.keeps && owner.is_none() && !slot.key.is_empty() {
                match fate(route, slot, &sight, asker) {
                    Fate::Stays => continue,
                    Fate::Waits(identity, why) => {
                        let kept_at = Some([&slot.key, &slot.prefix].map(Value::string).into());
                        writes.verdicts[route.index].insert(identity.clone(), Some(Reason { kept_at, ..why.clone() }));
                        continue;
                    }
                    // It must never be in neither place, for it may be deleted at any moment.
                    Fate::Moves(identity, mapped) => put(&mut moving, identity, mapped),
                    Fate::Goes => {}
                }
            }
            for (column, cell) in sight.stored(slot) {
                let spot = Spot { route, key: &slot.key, prefix: &slot.prefix, column: *column };
                writes.weigh(spot, Some(cell.timestamp), owner.map(|(_, it)| (&it.row[..], it.place.time)));
            }
            let wherever = slot.identity.as_ref().filter(|_| slot.key.is_empty());
            let wherever = wherever.and_then(|identity| Some((identity, sight.rows.get(identity)?.as_ref().ok()?)));
            if let Some((identity, mapped)) = owner.or(wherever) {
                put(&mut writes, identity, mapped);
                writes.verdicts[route.index].insert(identity.clone(), None);
            }
        }
        let mut ended = moving.carry_out(job, lease, letters).await;
        if ended.is_ok() {
            ended = writes.carry_out(job, lease, letters).await;
        }
        if_lapsed(job, lease, tree, ended, |job| async move { job.state().file_repairs(tree, &written).await }).await?;
    }
    Ok(())
}

/// What becomes of cells that no row wants, on a route that keeps deleted rows.
enum Fate<'a> {
    Stays,
    /// They are an orphan's, which may be about to be purged, or to get a place elsewhere.
    Waits(&'a Row, &'a Reason),
    Moves(&'a Row, &'a Mapped),
    Goes,
}

fn fate<'a>(route: &Route, slot: &Slot, sight: &'a Sight, asker: Asker) -> Fate<'a> {
    if asker == Asker::Request {
        return Fate::Stays;
    }
    // Cells that name no row are what a late write has left.
    let Some(occupant) = sight.occupant(route, slot) else { return Fate::Goes };
    match sight.rows.get_key_value(&occupant) {
        Some((identity, Ok(mapped))) => Fate::Moves(identity, mapped),
        Some((identity, Err(why))) if why.cause.is_orphanhood() => Fate::Waits(identity, why),
        Some(_) => Fate::Goes,
        None => Fate::Stays,
    }
}

/// Gives those of the rows that have no cells the dead letters that they should have.
fn judge(route: &Route, named: &[Row], sight: &Sight, writes: &mut Writes) {
    // No query can find a row by a value that is unreadable, and it must not pass for deleted.
    for identity in named.iter().filter(|identity| identity.iter().all(Value::is_readable)) {
        match sight.rows.get(identity) {
            Some(Err(reason)) => drop(writes.verdicts[route.index].insert(identity.clone(), Some(reason.clone()))),
            None => drop(writes.verdicts[route.index].insert(identity.clone(), route.when_gone())),
            Some(Ok(_)) => {}
        }
    }
}
