//! Checked keys. Whenever a row leaves one, or comes to one that another has claimed, all its claimants are settled
//! together, with their children. So the owner does not depend on the order in which they came.

use super::gather::Gathered;
use crate::halt::Result;
use crate::job::Job;
use crate::mapping::{Place, Route, pick};
use crate::pipeline::placer::Lookup;
use crate::state::claims;
use orcaferry_api::{Kind, Mutation, Row};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Default)]
pub struct Contest {
    /// The places that may change hands.
    pub places: Vec<Place>,
    /// Claims by key and identity: those to make, and those that have outlived their reason.
    made: Vec<(Vec<u8>, Row)>,
    void: Vec<(Vec<u8>, Row)>,
}

impl Contest {
    /// The puts go before the batch's cells, and the markers after them.
    pub fn claims(&self, job: &Job, route: &Route, kind: Kind, tick: i64) -> Vec<Mutation> {
        let claims = if kind == Kind::Put { &self.made } else { &self.void };
        claims.iter().map(|(key, identity)| claims::mutation(job, route, kind, key, identity, tick)).collect()
    }
}

/// Adds the other claimants to what has been gathered.
pub async fn gather(job: &Job, route: &Route, gathered: &mut Gathered) -> Result<Contest> {
    let claim = |row: &Row| Some((route.claim(row)?, pick(row, &route.identity)));
    let arrivals = gathered.subjects.values().filter(|subject| subject.arrived).flat_map(|subject| &subject.rows);
    let arrivals: Vec<(Place, Row)> = arrivals.filter_map(claim).collect();
    let mut places: BTreeMap<Vec<u8>, Place> = gathered
        .departed
        .keys()
        .filter_map(|image| route.claim(image))
        .map(|place| (place.key.clone(), place))
        .collect();
    let keys = arrivals.iter().map(|(place, _)| &place.key).chain(places.keys()).map(Vec::as_slice).collect();
    let mut claimants = claims::read(job, route, keys).await?;
    let mut contest = Contest::default();
    for (place, identity) in arrivals {
        let all = claimants.get_mut(&place.key).expect("it was asked for");
        if all.iter().any(|other| *other != identity) {
            places.insert(place.key.clone(), place.clone());
        }
        all.push(identity.clone());
        contest.made.push((place.key, identity));
    }
    claimants.retain(|key, _| places.contains_key(key));

    let keys = claimants.values().flatten().cloned().collect();
    let mut rivals = Lookup { route, columns: &route.read, by: &route.identity, keys }.all(job).await?;
    rivals.retain(|row| route.claim(row).is_some_and(|place| places.contains_key(&place.key)));
    let mut standing: BTreeSet<(Vec<u8>, Row)> = contest.made.iter().cloned().collect();
    standing.extend(rivals.iter().filter_map(claim).map(|(place, identity)| (place.key, identity)));
    gathered.absorb(route, rivals, true);

    let recorded = claimants.into_iter().flat_map(|(key, all)| all.into_iter().map(move |one| (key.clone(), one)));
    Ok(Contest {
        places: places.into_values().collect(),
        void: recorded.filter(|claim| !standing.contains(claim)).collect(),
        made: standing.into_iter().collect(),
    })
}
