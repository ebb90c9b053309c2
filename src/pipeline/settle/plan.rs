//! From gathered rows to what must be written.

use super::gather::{Departure, Gathered};
use super::writes::{Spot, Writes};
use crate::halt::Result;
use crate::job::Job;
use crate::mapping::{Cause, Place, Route, Tree};
use crate::pipeline::placer::Placer;
use crate::pipeline::stored::{self, Room};
use crate::state;
use orcaferry_api::{Mutation, Row, Value};
use std::collections::{BTreeMap, BTreeSet};

/// The rows to put, by route, row key and prefix.
#[derive(Default)]
struct Wanted<'a>(BTreeMap<(usize, Vec<u8>, Vec<u8>), Slot<'a>>);

struct Slot<'a> {
    identity: &'a Row,
    row: &'a Row,
    time: Option<i64>,
    put: Mutation,
}

impl<'a> Wanted<'a> {
    fn at(&self, route: &Route, key: &[u8], prefix: &[u8]) -> Option<(&'a [Value], Option<i64>)> {
        self.0.get(&(route.index, key.to_vec(), prefix.to_vec())).map(|slot| (&slot.row[..], slot.time))
    }
}

struct Planner<'a, 'b> {
    writes: Writes<'a>,
    wanted: Wanted<'b>,
    /// Slots that this batch does not want, of routes that [need asking](Route::needs_asking).
    doubted: BTreeSet<state::Slot>,
}

/// Gives the writes, and the slots whose rows must be asked for once those are done.
pub async fn plan<'a>(
    job: &Job,
    tree: &'a Tree,
    placer: &mut Placer<'a>,
    gathered: &[Gathered],
    tick: i64,
    room: &Room,
) -> Result<(Writes<'a>, Vec<state::Slot>)> {
    let mut planner = Planner { writes: Writes::new(tree, tick), wanted: Wanted::default(), doubted: BTreeSet::new() };
    let mut maybe_stored: Vec<(&Route, Place)> = Vec::new();
    for (route, gathered) in tree.routes.iter().zip(gathered) {
        let rows: Vec<&Row> = gathered.subjects.values().flat_map(|subject| &subject.rows).collect();
        let (mut places, mut arrivals) = (placer.places(route, &rows).await?.into_iter(), Vec::new());
        for (identity, subject) in &gathered.subjects {
            let mut verdict = subject.letter.clone().or(route.when_gone().filter(|_| subject.rows.is_empty()));
            for (row, place) in subject.rows.iter().zip(&mut places) {
                let mapped = match subject.rows.len() {
                    1 => place.clone().and_then(|place| Ok((route.put(row, &place, tick)?, place))),
                    _ => Err(Cause::SharedIdentity.of(route.schema.names(&route.identity).join(", "))),
                };
                maybe_stored
                    .extend(place.ok().filter(|_| subject.updated || mapped.is_err()).map(|place| (route, place)));
                match mapped {
                    Ok((put, Place { key, prefix, time })) => {
                        arrivals.extend((subject.arrived && route.needs_asking()).then(|| key.clone()));
                        planner.wanted.0.insert((route.index, key, prefix), Slot { identity, row, time, put });
                    }
                    Err(reason) => verdict = verdict.or(Some(reason)),
                }
            }
            planner.writes.verdicts[route.index].insert(identity.clone(), verdict);
        }
        let keys = arrivals.iter().map(Vec::as_slice).collect();
        planner.writes.displace(job, route, keys, |key, prefix| planner.wanted.at(route, key, prefix)).await?;
    }
    for (route, own) in tree.routes.iter().zip(gathered) {
        let mut to_read = [Vec::new(), own.contest.places.clone()];
        // An image without a place had no cells, or an ancestor's departure takes them along.
        let images: Vec<&Row> = own.departed.keys().collect();
        let places = match route.checked {
            true => Placer::unchecked(job, tree).places(route, &images).await?,
            false => placer.places(route, &images).await?,
        };
        for (place, (image, &Departure { distrusted, moved })) in places.into_iter().zip(&own.departed) {
            let to_read = &mut to_read[usize::from(moved)];
            to_read.extend(route.outposts(image, placer.parent(route, image)));
            match place {
                Ok(place) if route.checked && !route.falls_back(&place.key) => {}
                // Every timestamp that a row has had comes as a departure, so its own columns need no reading.
                Ok(place) if route.children.is_empty() && !distrusted && !route.needs_asking() => {
                    maybe_stored.push((route, place))
                }
                Ok(place) => to_read.push(place),
                Err(_) => {}
            }
        }
        let arrived = own.subjects.values().filter(|subject| subject.arrived).flat_map(|subject| &subject.rows);
        to_read[1].extend(arrived.flat_map(|row| route.outposts(row, placer.parent(route, row))));
        for (places, moved) in to_read.iter().zip([false, true]) {
            planner.writes.left.extend(places.iter().map(|place| state::Slot::at(route, place, None)));
            stored::under(job, tree, route, places, room, planner.found(moved)).await?;
        }
        if let Some(link) = route.parent.as_ref().filter(|_| route.is_detached()) {
            for moved in [false, true] {
                let left = gathered[link.route].departed.iter().filter(|(_, departure)| departure.moved == moved);
                let stems = left.filter_map(|(parent, _)| route.key.stem(parent, &route.zone)).collect();
                stored::from_stems(job, tree, route, &stems, room, planner.found(moved)).await?;
            }
        }
    }
    let Planner { mut writes, wanted, doubted } = planner;
    for (route, place) in maybe_stored {
        writes.weigh_place(route, &place, &route.cells, wanted.at(route, &place.key, &place.prefix));
    }
    for ((route, _, prefix), slot) in wanted.0 {
        writes.put(&tree.routes[route], slot.identity.clone(), prefix, slot.put);
    }
    Ok((writes, doubted.into_iter().collect()))
}

impl Planner<'_, '_> {
    /// Weighs a stored cell where a row has left, by an update if `moved`.
    fn found(&mut self, moved: bool) -> impl FnMut(&Route, &[u8], &[u8], usize, i64) {
        move |route, key, prefix, column, timestamp| match self.wanted.at(route, key, prefix) {
            None if route.keeps && !moved => {}
            None if route.needs_asking() => {
                let (key, prefix) = (key.to_vec(), prefix.to_vec());
                self.doubted.insert(state::Slot { route: route.index, key, prefix, identity: None });
            }
            wanted => self.writes.weigh(Spot { route, key, prefix, column }, Some(timestamp), wanted),
        }
    }
}
